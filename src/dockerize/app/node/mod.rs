//! Detects a Node app and writes its Dockerfile.
//!
//! A Node app is either a server or a front end that is built into static files. Detection has
//! three steps:
//!
//! 1. `install` works out how the packages are installed.
//! 2. `classify` decides what the build produces: a server with a `start` command, or a `bundle`.
//! 3. `requirements` finds a source for each program that the build and the server run.
//!
//! The result is a [`NodeBuild`], which `render` turns into a Dockerfile.

mod assets;
mod bundle;
mod classify;
mod config;
mod install;
mod main_file;
mod manager;
mod next;
mod package;
mod project;
mod render;
mod requirements;
mod scripts;
mod server;
mod stages;
mod start;
mod workspace;

use super::app_dir::AppDir;
use super::command::read_procfile_command;
use super::shell::Invocation;
use super::{AppType, BuildPlan, DeclineReason, Detection, Error, port, site};
pub use assets::AssetBuild;
use bundle::Bundle;
use classify::{Classification, classify};
use install::Install;
use package::Package;
use project::Project;
use requirements::StageRequirements;
use start::StartCommand;
use workspace::Workspace;

const DEFAULT_PORT: u16 = 3000;

const SOURCE_EXTENSIONS: [&str; 5] = [".js", ".mjs", ".cjs", ".ts", ".mts"];

#[derive(Debug, Clone)]
pub struct NodeBuild {
    install: Install,
    /// The commands that run from the root of the context, after the install.
    build_commands: Vec<String>,
    build_requirements: StageRequirements,
    /// What the final stage of a server needs.
    runtime_requirements: StageRequirements,
    output: BuildOutput,
}

impl NodeBuild {
    pub fn install_inputs(&self) -> &[String] {
        &self.install.inputs
    }

    pub fn is_site(&self) -> bool {
        matches!(self.output, BuildOutput::Site(_))
    }
}

/// What the build leaves for the final stage to run.
#[derive(Debug, Clone)]
enum BuildOutput {
    Server(StartCommand),
    /// The self-contained server that Next.js writes with `output: "standalone"`.
    NextStandalone {
        has_public_dir: bool,
    },
    Site(Bundle),
}

/// Like [`detect_any`], but recognizes only Express, Next.js and React.
pub fn detect_framework(app: &AppDir) -> Result<Option<Detection>, Error> {
    let detection = detect_any(app)?;
    Ok(
        detection
            .filter(|detection| !matches!(detection.app_type, AppType::Node | AppType::Static)),
    )
}

/// Recognizes a directory whose `package.json` has something to start or to serve.
pub fn detect_any(app: &AppDir) -> Result<Option<Detection>, Error> {
    let Some(package) = Package::read(app, "")? else {
        return Ok(None);
    };
    let workspace = Workspace::find(app)?;
    let install = Install::read(app, &package, workspace.as_ref())?;
    let project = Project {
        app,
        package: &package,
        install: &install,
    };
    let procfile = read_procfile_command(app)?;
    let build_trace = project.trace_build("build");
    let Some(classification) = classify(project, procfile.as_deref(), &build_trace) else {
        return Ok(None);
    };

    let app_type = classification.app_type;
    let main_file = classification
        .start_command()
        .and_then(|start| start.main_file.clone());
    let sources = server::source_files(app, main_file.as_deref())?;
    let entry_point = match &main_file {
        None if !matches!(app_type, AppType::Node | AppType::Express) => find_first_page(app)?,
        _ => main_file.clone(),
    };
    let port = find_port(project, &classification, procfile.as_deref(), &sources);
    let build_commands = project.build_commands(classification.default_build_command);

    let mut notes = Vec::new();
    notes.extend(install.outdated_lockfile_note.clone());
    if !build_commands.is_empty() && app.has_file(".env.production") {
        let note = ".env.production stays out of the build; set what the build needs with ENV";
        notes.push(note.into());
    }

    let plan = match plan_build(
        project,
        classification,
        build_commands,
        &build_trace,
        &sources,
    ) {
        Ok(build) => BuildPlan::Node(Box::new(build)),
        Err(reason) => BuildPlan::Declined(reason),
    };
    Ok(Some(Detection {
        app_type,
        entry_point,
        manifest: app.find_file("package.json"),
        port,
        workspace_root: workspace.map(|workspace| workspace.root),
        notes,
        plan,
    }))
}

/// The file that stands for the entry point of a front end.
fn find_first_page(app: &AppDir) -> Result<Option<String>, Error> {
    let page = pattern!(r"^(src/)?(app/page|pages/index)\.[jt]sx?$|^src/(main|index)\.[jt]sx?$");
    let found = app.files()?.iter().find(|file| page.is_match(file));
    Ok(found.cloned().or_else(|| app.find_file("index.html")))
}

fn find_port(
    project: Project,
    classification: &Classification,
    procfile: Option<&str>,
    sources: &[&str],
) -> Option<u16> {
    let app_type = classification.app_type;
    match &classification.output {
        Ok(BuildOutput::Site(_)) => Some(site::DEFAULT_PORT),
        Err(_) if matches!(app_type, AppType::React | AppType::Static) => Some(site::DEFAULT_PORT),
        Ok(BuildOutput::Server(start))
            if app_type != AppType::Nextjs || start.main_file.is_some() =>
        {
            let is_server = app_type != AppType::Node
                || procfile.is_some()
                || server::appears_to_serve(project, start, sources);
            server::configured_port(project.app, start, sources)
                .or(is_server.then_some(DEFAULT_PORT))
        }
        _ => {
            let start_script = project.package.script("start");
            start_script
                .and_then(port::in_command)
                .or(Some(DEFAULT_PORT))
        }
    }
}

fn plan_build(
    project: Project,
    classification: Classification,
    build_commands: Vec<String>,
    build_trace: &[Invocation],
    sources: &[&str],
) -> Result<NodeBuild, DeclineReason> {
    let Project {
        app,
        package,
        install,
    } = project;
    let output = classification.output?;
    let runtime_requirements = match &output {
        BuildOutput::Server(start) => {
            let mut requirements = StageRequirements::for_server(project, start, sources)?;
            main_file::check_runnable(project, start, build_trace)?;
            server::check_listens(app, start, sources)?;
            requirements.needs_dev_packages |= match classification.app_type {
                // Next loads TypeScript to read such a config when it starts.
                AppType::Nextjs => app.has_file("next.config.ts"),
                _ => package.is_dev_only("express"),
            };
            requirements
        }
        BuildOutput::NextStandalone { .. } => {
            let start = StartCommand::from_argv(app, &["node"]);
            StageRequirements::for_server(project, &start, sources)?
        }
        BuildOutput::Site(_) => StageRequirements::default(),
    };
    let build_requirements = StageRequirements::for_build(project, build_trace)?;
    runtime_requirements.check_installable(install)?;
    build_requirements.check_installable(install)?;

    Ok(NodeBuild {
        install: install.clone(),
        build_commands,
        build_requirements,
        runtime_requirements,
        output,
    })
}
