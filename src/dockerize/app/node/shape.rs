//! Tells a server from a site, and either from a package that a container cannot serve.

use super::bundle::{Bundle, config};
use super::launch::Launch;
use super::needs::Project;
use super::{Output, SERVERS, bundle, launch, listen_call};
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::join;
use crate::dockerize::app::steps::Step;
use crate::dockerize::app::{AppType, Reason};

/// What kind of app a package is, and what its build leaves to run.
pub struct Shape {
    pub app_type: AppType,
    pub output: Result<Output, Reason>,
    /// Builds it when it has no build script.
    pub tool: Option<&'static str>,
}

pub fn shape(project: &Project, procfile: Option<&str>, build: &[Step]) -> Option<Shape> {
    let Project {
        app,
        package,
        install,
    } = *project;
    let declared = launch::declared_command(package, procfile);
    let development =
        (declared.as_deref()).and_then(|line| launch::development_server(project, line, build));
    let declared = declared.filter(|_| development.is_none());
    let launch = Launch::choose(app, package, install.manager, declared.as_deref());
    let bundler = bundle::bundler(package);
    let is_built = bundler.is_some() && package.script("build").is_some();
    let is_express = package.dependencies.contains_key("express");
    let has_server = is_express || SERVERS.iter().any(|server| package.uses(server));
    // Such a tool's main file is its own to load.
    let launch = launch.filter(|it| {
        let listens = |file: &String| {
            !app.has_file(file) && has_server || app.any_has(&[file], listen_call())
        };
        development.is_none() || it.file.as_ref().is_some_and(listens)
    });
    let serves_itself = launch
        .as_ref()
        .is_some_and(|it| it.is_declared || has_server)
        && !bundle::is_router_without_server(app);
    let generates = |step: &Step| {
        step.program.starts_with("nux") && step.arguments.first().is_some_and(|it| it == "generate")
    };
    let no_start = || match &development {
        Some(tool) => format!("the start script runs {tool}, which is for development"),
        None => "package.json has no start script or main file".to_owned(),
    };
    let is_plain_site = app.find("index.html").is_some() && package.script("build").is_none();
    let mut tool = None;
    let (app_type, output) = if package.uses("next") {
        tool = Some("next build");
        (
            AppType::Nextjs,
            next_output(app, launch.filter(|it| it.is_declared), build),
        )
    } else if package.uses("@sveltejs/kit")
        && launch.is_none()
        && !package.uses("@sveltejs/adapter-static")
    {
        let reason = "SvelteKit needs adapter-node or adapter-static in a container";
        (AppType::Node, Err(reason.into()))
    } else if !serves_itself && package.uses("@tanstack/react-start") {
        let reason = "TanStack Start needs Nitro, or a start script, in a container";
        (AppType::Node, Err(reason.into()))
    } else if build.iter().any(generates) && !launch.as_ref().is_some_and(|it| it.is_declared) {
        (
            AppType::Static,
            Ok(Output::Site(Bundle::pages(".output/public"))),
        )
    } else if !serves_itself && (package.uses("react") || is_built) {
        tool = bundler.as_ref().map(|it| it.command);
        let output = match (&bundler, package.script("build")) {
            _ if development
                .as_ref()
                .is_some_and(|it| it.starts_with("electron")) =>
            {
                Err(no_start())
            }
            (None, None) if development.is_some() => Err(no_start()),
            (None, None) => Err("package.json has no build script".into()),
            _ => Bundle::read(app, package, build)
                .map(Output::Site)
                .map_err(|reason| match development {
                    Some(_) => format!("{}; {reason}", no_start()),
                    None => reason,
                }),
        };
        (
            if package.uses("react") {
                AppType::React
            } else {
                AppType::Static
            },
            output,
        )
    } else if is_express || package.uses("express") && launch.is_some() {
        (
            AppType::Express,
            launch.map(Output::Server).ok_or_else(no_start),
        )
    } else if launch.is_some() || has_server || development.is_some() && !is_plain_site {
        (
            AppType::Node,
            launch.map(Output::Server).ok_or_else(no_start),
        )
    } else {
        return None;
    };
    Some(Shape {
        app_type,
        output,
        tool,
    })
}

fn next_output(app: &Folder, launch: Option<Launch>, build: &[Step]) -> Result<Output, Reason> {
    let has_pages = ["app", "pages", "src/app", "src/pages"]
        .iter()
        .any(|it| app.has_folder(it));
    let is_next = |step: &Step, verb: &str| step.line().starts_with(&format!("next {verb}"));
    // A custom server is kept, and so are steps that prepare the start, other than a second build.
    let launch = launch.filter(|it| {
        let is_prepared =
            it.steps.len() > 1 && it.steps.last().is_some_and(|it| is_next(it, "start"));
        it.file.is_some()
            || !has_pages
            || is_prepared && !it.steps.iter().any(|it| is_next(it, "build"))
    });
    if !has_pages {
        let names_folder =
            |step: &Step| step.arguments.get(1).is_some_and(|it| !it.starts_with('-'));
        let builds_elsewhere = build.iter().any(|it| {
            is_next(it, "build") && (names_folder(it) || !it.folder.is_empty())
                || it.program == "turbo"
                || it
                    .arguments
                    .iter()
                    .any(|it| it.starts_with("--filter") || it.starts_with("--workspace"))
        });
        return (launch.filter(|_| builds_elsewhere).map(Output::Server))
            .ok_or("found no app or pages directory for Next.js".into());
    }
    let config = config(app, "next");
    let folder = pattern!(r#"\bdistDir\s*:\s*["']([^"']+)"#).first(&config);
    Ok(match bundle::output_mode(&config) {
        Some("export") => Output::Site(Bundle::pages(&join("", folder.unwrap_or("out")))),
        Some("standalone") if folder.is_none() => Output::NextStandalone {
            has_public: app.has_folder("public"),
        },
        _ => Output::Server(launch.unwrap_or_else(|| Launch::of_words(app, &["next", "start"]))),
    })
}
