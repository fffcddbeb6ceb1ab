//! Analyzes an app's directory and generates a Dockerfile for it. Nothing here writes a file or
//! runs a program.
//!
//! [`analyze`] asks one detector per language (`python`, `node`, `go`, `rust`, `site`) whether it
//! recognizes the directory. The detector answers with a build plan, which [`recipe`] renders.
//!
//! A plan's start command, output directory, programs and libraries must each follow from something
//! in the app's files. Otherwise the detector *declines* the app: the analysis still succeeds, but
//! holds a reason in place of a plan. A broken manifest is an [`Error`] instead.

mod app_dir;
mod binary;
mod command;
mod detect;
mod dockerfile;
mod dockerfile_port;
mod go;
mod ignore;
mod members;
mod node;
mod path;
mod port;
mod python;
mod rust;
mod shell;
mod site;
mod system;
mod text;
mod toml_document;
mod unsupported;
mod version;

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use app_dir::AppDir;
use detect::{BuildPlan, DeclineReason, Detection};
use dockerfile::Dockerfile;
pub use dockerfile_port::{exposed_port, likeliest_port, other_ports, port_in_dockerfile};
use ignore::IgnoreRules;

/// Files that an analysis lists if they exist, besides the Dockerfile.
const ADDITIONAL_FILES: [&str; 11] = [
    ".dockerignore",
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
    ".env",
    ".env.example",
    ".env.sample",
    ".env.template",
    "Procfile",
    "Makefile",
];

const DECLINED_ADVICE: &str = "no Dockerfile is written; pass your own as dockerize's `dockerfile`, or put one in the directory";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", file.to_string_lossy().replace(char::is_control, "?"))]
    File { file: PathBuf, cause: String },
    #[error("{0:?} cannot be written in a Dockerfile; rename it, or write the Dockerfile yourself")]
    Unwritable(String),
    #[error("{0:?} is not an image name")]
    BaseImage(String),
    #[error("cannot write a Dockerfile: {0}")]
    NoRecipe(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AppType {
    Flask,
    Django,
    Fastapi,
    Python,
    Express,
    Nextjs,
    React,
    Node,
    Go,
    Rust,
    Static,
    Unknown,
}

impl fmt::Display for AppType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Serialize for AppType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What [`analyze`] found in an app's directory.
#[derive(Debug, Clone, Serialize)]
pub struct Analysis {
    pub app_type: AppType,
    pub entry_point: Option<String>,
    /// The manifest that lists the app's dependencies.
    pub dependencies: Option<String>,
    /// The port that the app listens on in the container.
    pub port: Option<u16>,
    pub additional_files: Vec<String>,
    /// What the user should know before building, one line per note.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The build context: the app's directory, or the workspace root that holds the lockfile.
    #[serde(skip)]
    pub context: PathBuf,
    #[serde(skip)]
    pub existing_dockerfile: Option<PathBuf>,
    #[serde(skip)]
    is_workspace_member: bool,
    #[serde(skip)]
    plan: BuildPlan,
    #[serde(skip)]
    ignore: IgnoreRules,
}

impl Analysis {
    /// Whether the app has no Dockerfile and will get none. The notes say why.
    pub fn is_declined(&self) -> bool {
        self.existing_dockerfile.is_none() && matches!(self.plan, BuildPlan::Declined(_))
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        if let Some(entry_point) = &self.entry_point {
            lines.push(format!("entry {entry_point}"));
        }
        if let Some(manifest) = &self.dependencies {
            lines.push(format!("dependencies {manifest}"));
        }
        if let Some(port) = self.port {
            lines.push(format!("port {port}"));
        }
        let files = self.additional_files.join(" ");
        if !files.is_empty() {
            lines.push(format!("also {files}"));
        }

        write!(out, "{}", self.app_type)?;
        for line in lines.iter().chain(&self.notes) {
            write!(out, "\n{}", line.replace(char::is_control, "?"))?;
        }
        Ok(())
    }
}

/// The user's choices for a generated Dockerfile.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub base_image: Option<String>,
    /// Text for a comment at the top of the file.
    pub copyright: Option<String>,
}

/// The generated files for an app.
#[derive(Debug, Clone)]
pub struct Recipe {
    pub dockerfile: String,
    pub dockerignore: String,
    /// The variables that `docker run` should set for a run on this machine.
    pub env: Vec<(String, String)>,
}

/// Analyzes the app in `dir`, which must be a canonical path. Reads nothing outside `boundary`.
/// A given `port` overrides the detected one.
///
/// Fails if the directory or a manifest cannot be read. An app that cannot get a Dockerfile is no
/// error; see [`Analysis::is_declined`].
pub fn analyze(dir: &Path, boundary: &Path, port: Option<u16>) -> Result<Analysis, Error> {
    let app = AppDir::open(dir, boundary)?;
    let dockerfile_name = app.find_file("Dockerfile");
    let dockerfile = app.read("Dockerfile")?;
    let detection = match detect::detect(&app) {
        Ok(detection) => detection,
        // The app's own Dockerfile builds without any help from its manifests.
        Err(error) if dockerfile.is_some() => Detection::unknown(error.to_string()),
        Err(error) => return Err(error),
    };
    let context = detection.workspace_root.as_ref().unwrap_or(&app);
    let notes = collect_notes(&app, &detection, dockerfile.as_deref(), port);
    let port = port
        .or_else(|| port_in_dockerfile(dockerfile.as_deref()?))
        .or(detection.port);
    let mut additional_files: Vec<String> = dockerfile_name.iter().cloned().collect();
    additional_files.extend(
        ADDITIONAL_FILES
            .iter()
            .filter_map(|name| app.find_file(name)),
    );

    Ok(Analysis {
        app_type: detection.app_type,
        entry_point: detection.entry_point,
        dependencies: detection.manifest,
        port,
        additional_files,
        notes,
        context: context.path().to_owned(),
        existing_dockerfile: dockerfile_name.map(|name| dir.join(name)),
        ignore: IgnoreRules::read(&app, context)?,
        is_workspace_member: detection.workspace_root.is_some(),
        plan: detection.plan,
    })
}

/// The notes of an analysis. `dockerfile` is the text of the app's own Dockerfile.
fn collect_notes(
    app: &AppDir,
    detection: &Detection,
    dockerfile: Option<&str>,
    requested_port: Option<u16>,
) -> Vec<String> {
    let mut notes = Vec::new();
    // A detector's notes are about the generated Dockerfile.
    if dockerfile.is_none() {
        notes.clone_from(&detection.notes);
    }
    if let BuildPlan::Declined(reason) = &detection.plan {
        if dockerfile.is_none() {
            return vec![reason.clone(), DECLINED_ADVICE.to_owned()];
        }
        if detection.app_type == AppType::Unknown {
            notes.push(reason.clone());
        }
    }
    if !detection.plan.sets_port()
        && let Some(entry) = &detection.entry_point
        && let Some(requested_port) = requested_port
        && let Some(hardcoded) = port::hardcoded_in(app, entry)
        && hardcoded != requested_port
    {
        notes.push(format!(
            "{entry} always listens on {hardcoded}; make it read PORT"
        ));
    }
    if requested_port.is_none() {
        notes.extend(dockerfile.and_then(other_ports));
    }
    notes
}

/// Generates the Dockerfile for the app, whether or not it has one of its own.
///
/// Fails if the app was declined, if the base image does not suit it, or if one of its paths
/// cannot be written in a Dockerfile.
pub fn recipe(analysis: &Analysis, options: &Options) -> Result<Recipe, Error> {
    let mut dockerfile = Dockerfile::new(options)?;
    if analysis.is_workspace_member {
        dockerfile.line(dockerfile::WORKSPACE_COMMENT)?;
    }
    let port = analysis.port;
    let mut env = Vec::new();
    match &analysis.plan {
        BuildPlan::Python(build) => {
            build.render(&mut dockerfile, port)?;
            env.clone_from(&build.run_env);
        }
        BuildPlan::Node(build) => build.render(&mut dockerfile, port)?,
        BuildPlan::Go(build) => build.render(&mut dockerfile, port)?,
        BuildPlan::Rust(build) => build.render(&mut dockerfile, port)?,
        BuildPlan::Site(build) => build.render(&mut dockerfile, port)?,
        BuildPlan::Declined(reason) => return Err(Error::NoRecipe(reason.clone())),
    }
    Ok(Recipe {
        dockerfile: dockerfile.finish(),
        dockerignore: analysis.ignore.for_generated_dockerfile(analysis.app_type),
        env,
    })
}

/// The context's own `.dockerignore`, plus the rules that it lacks to keep secrets out of the image.
pub fn dockerignore(analysis: &Analysis) -> String {
    analysis.ignore.for_any_dockerfile()
}

/// The ignore file `rules`, plus the rules that it lacks to keep secrets out of the image.
pub fn with_secrets_ignored(analysis: &Analysis, rules: &str) -> String {
    analysis.ignore.append_missing(rules, &[])
}

/// Whether the ignore file `rules` lets the build see a secret file that exists in the context.
///
/// A generated Dockerfile must not see the host's `node_modules` either, which would replace the
/// packages that it installs.
pub fn exposes_secret_file(analysis: &Analysis, rules: &str, is_generated: bool) -> bool {
    let unwanted: &[&str] = if is_generated {
        &["**/node_modules"]
    } else {
        &[]
    };
    analysis
        .ignore
        .exposes_any(&analysis.context, rules, unwanted)
}
