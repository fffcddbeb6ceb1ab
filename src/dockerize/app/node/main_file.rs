//! Checks that a server's main file will be in the image, and that Node can run it there.

use super::package::Package;
use super::project::Project;
use super::start::StartCommand;
use crate::dockerize::app::DeclineReason;
use crate::dockerize::app::path::{join, parent};
use crate::dockerize::app::shell::Invocation;
use crate::dockerize::app::text::WordList;

/// Programs that write no main file, unless they are told to build.
const NON_BUILD_PROGRAMS: WordList =
    WordList("node npm pnpm yarn bun cross-env dotenv echo husky nodemon patch-package prisma");

const NITRO_PACKAGES: [&str; 4] = ["nitro", "nitropack", "nuxt", "vinxi"];

/// Declines an app whose main file will be missing, will lack its packages, or is TypeScript that
/// Node cannot run.
pub fn check_runnable(
    project: Project,
    start: &StartCommand,
    build_trace: &[Invocation],
) -> Result<(), DeclineReason> {
    let Some(file) = &start.main_file else {
        return Ok(());
    };
    if !project.app.has_file(file) && !file.starts_with("node_modules/") {
        check_is_built(project, file, start, build_trace)?;
    }
    if !build_trace
        .iter()
        .chain(&start.trace)
        .any(installs_packages)
    {
        check_nested_package(project, file)?;
    }

    let runs_on_plain_node = start
        .trace
        .last()
        .is_some_and(|last| last.program == "node" && last.arguments.len() == 1);
    if runs_on_plain_node && file.ends_with("ts") && !can_node_run_typescript(project, file) {
        return Err(format!(
            "node cannot run {file} as it is; add a start script that uses tsx or the build's output"
        ));
    }
    Ok(())
}

/// Declines a missing main file that neither the build nor the start command may write.
fn check_is_built(
    project: Project,
    file: &str,
    start: &StartCommand,
    build_trace: &[Invocation],
) -> Result<(), DeclineReason> {
    let before_server = start
        .trace
        .split_last()
        .map(|(_, earlier)| earlier)
        .unwrap_or_default();
    let has_build = project.package.has_script("build")
        || build_trace.iter().chain(before_server).any(may_write_files);
    if !has_build {
        return Err(format!(
            "{file} does not exist, and no build script makes it"
        ));
    }

    let has_nitro = NITRO_PACKAGES
        .iter()
        .any(|name| project.install.provides(name));
    if file.starts_with(".output/") && !has_nitro {
        return Err(format!("{file} is made by Nitro, which is no dependency"));
    }
    Ok(())
}

fn may_write_files(invocation: &Invocation) -> bool {
    !NON_BUILD_PROGRAMS.contains(&invocation.program)
        || invocation
            .arguments
            .iter()
            .any(|argument| argument.contains("build"))
}

fn installs_packages(invocation: &Invocation) -> bool {
    let is_install = |argument: &String| matches!(argument.as_str(), "install" | "ci" | "i");
    invocation.program == "yarn" || invocation.arguments.iter().any(is_install)
}

/// Declines a main file that belongs to a package in a subdirectory, if the app's install lacks one
/// of that package's dependencies.
fn check_nested_package(project: Project, file: &str) -> Result<(), DeclineReason> {
    let mut dir = parent(file);
    while !dir.is_empty() && !project.app.has_file(&join(dir, "package.json")) {
        dir = parent(dir);
    }
    if dir.is_empty() {
        return Ok(());
    }
    let nested = Package::read_or_default(project.app, dir);
    match nested
        .dependencies
        .keys()
        .find(|name| !project.install.provides(name))
    {
        Some(name) => Err(format!(
            "{dir}/package.json needs {name}, and nothing installs it"
        )),
        None => Ok(()),
    }
}

/// Node only strips the types, and resolves no import that lacks its real extension.
fn can_node_run_typescript(project: Project, file: &str) -> bool {
    let code = project.app.read_or_empty(file);
    let relative_import = pattern!(r#"(?m)^import (type )?[^'"]*["'](\.[^"']*)"#);
    let mut value_imports = relative_import
        .groups(&code)
        .filter(|[type_keyword, _]| type_keyword.is_empty());
    // An enum, a namespace or a decorator.
    let needs_compiler = pattern!(r"(?m)^(export )?(enum|namespace) |^\s*@\w+\(");

    project.install.node_strips_types()
        && value_imports.all(|[_, path]| project.app.has_file(&join(parent(file), path)))
        && !needs_compiler.is_match(&code)
}
