//! Reads a Node server's source files to tell whether it listens, and on which port.

use super::SOURCE_EXTENSIONS;
use super::package::Package;
use super::project::Project;
use super::start::{StartCommand, has_listen_call};
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::{DeclineReason, Error, port};

/// The server frameworks other than Express, which has an app type of its own.
const SERVER_PACKAGES: [&str; 12] = [
    "@astrojs/node",
    "@tanstack/react-start",
    "nitro",
    "nitropack",
    "fastify",
    "koa",
    "hono",
    "@hapi/hapi",
    "@nestjs/core",
    "restify",
    "nuxt",
    "@sveltejs/adapter-node",
];

pub fn has_server_dependency(package: &Package) -> bool {
    package.is_production_dependency("express")
        || SERVER_PACKAGES
            .iter()
            .any(|server| package.depends_on(server))
}

/// The main file, then the other files that may run on the server.
pub fn source_files<'a>(
    app: &'a AppDir,
    main_file: Option<&'a str>,
) -> Result<Vec<&'a str>, Error> {
    let not_server_code = pattern!(r"^(public|static|dist|build|client|scripts)/|^[^/]*\.config\.");
    let mut sources = app.source_files(&SOURCE_EXTENSIONS)?;
    sources.retain(|file| !not_server_code.is_match(file));
    if let Some(main_file) = main_file {
        sources.insert(0, main_file);
    }
    Ok(sources)
}

/// The port that the start command, the code or the template for `.env` names.
pub fn configured_port(app: &AppDir, start: &StartCommand, sources: &[&str]) -> Option<u16> {
    let listening_files = sources
        .iter()
        .copied()
        .filter(|file| has_listen_call(&app.read_or_empty(file)));
    start
        .port
        .or_else(|| port::in_sources(app, start.main_file.as_deref()))
        .or_else(|| port::in_sources(app, listening_files))
        .or_else(|| port::in_env_template(app))
}

/// Whether anything shows that the app is a server, rather than a worker or a script.
pub fn appears_to_serve(project: Project, start: &StartCommand, sources: &[&str]) -> bool {
    let Project { app, package, .. } = project;
    let main_file = start.main_file.as_deref();

    // A server package counts only if the code mentions it, or if it generates the main file.
    let is_main_file_generated = main_file.is_some_and(|file| !app.has_file(file));
    let is_used = |server: &str| {
        let may_generate_main_file = pattern!(r"^(@|nitro|nuxt)").is_match(server);
        (is_main_file_generated && may_generate_main_file)
            || sources
                .iter()
                .any(|file| app.read_or_empty(file).contains(server))
    };
    let uses_server_package = SERVER_PACKAGES
        .iter()
        .any(|server| package.depends_on(server) && is_used(server));
    // Bun serves what a main file exports.
    let is_served_by_bun =
        start.runs_on_bun() && main_file.is_some_and(|file| has_default_export(app, file));

    uses_server_package
        || is_served_by_bun
        || any_file_listens(app, sources)
        || start.ends_in_framework_command()
}

/// Declines a handler for a serverless host. Node would load it and exit.
pub fn check_listens(
    app: &AppDir,
    start: &StartCommand,
    sources: &[&str],
) -> Result<(), DeclineReason> {
    let Some(file) = start.main_file.as_deref() else {
        return Ok(());
    };
    let exports_app = pattern!(
        r"(?ms)\b(express|new Hono|new Koa|[fF]astify)\b[^\n]*\(.*^(export default|module\.exports)\b"
    );
    let is_handler = app.file_matches(file, exports_app)
        || (!start.is_declared && has_default_export(app, file));
    if is_handler && !start.runs_on_bun() && !any_file_listens(app, sources) {
        return Err(format!(
            "{file} exports its app, and nothing listens on a port"
        ));
    }
    Ok(())
}

fn any_file_listens(app: &AppDir, sources: &[&str]) -> bool {
    sources
        .iter()
        .any(|file| has_listen_call(&app.read_or_empty(file)))
}

fn has_default_export(app: &AppDir, file: &str) -> bool {
    app.file_matches(file, pattern!(r"(?m)^export default\b"))
}
