//! Follows a command line into the package scripts that it runs.

use super::package::Package;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::join;
use crate::dockerize::app::shell::{self, Invocation, NestedCommand};

/// The invocations of a command line, including those of the package scripts that it runs.
pub fn trace(app: &AppDir, line: &str) -> Vec<Invocation> {
    shell::trace(app, line, &|invocation| nested_commands(app, invocation))
}

/// The command lines that a package manager or a script runner runs for this invocation.
fn nested_commands(app: &AppDir, invocation: &Invocation) -> Vec<NestedCommand> {
    let arguments = invocation.arguments.join(" ");
    let dir_option = pattern!(r"(?:^| )(?:--prefix|--cwd|--dir|-C)[= ](\S+)");
    let dir = match dir_option.first_capture(&arguments) {
        Some(other_dir) => join(&invocation.dir, other_dir),
        None => invocation.dir.clone(),
    };
    let arguments = dir_option.replace(&arguments, "");

    // The scripts of other workspace members are not followed.
    let selects_members = pattern!(r"(^| )(--workspaces?|-ws?|--filter|-F|-r|--recursive)\b");
    if selects_members.is_match(&arguments) {
        return Vec::new();
    }

    let operands = arguments
        .split(' ')
        .filter(|word| !word.is_empty() && !word.starts_with('-'));
    let script_names: Vec<&str> = match invocation.program.as_str() {
        "npm" | "pnpm" | "yarn" | "bun" => operands
            .filter(|word| !["run", "run-script"].contains(word))
            .take(1)
            .collect(),
        "run-s" | "run-p" | "npm-run-all" => operands.collect(),
        "concurrently" => return concurrent_commands(&dir, &invocation.arguments),
        _ => Vec::new(),
    };
    if script_names.is_empty() {
        return Vec::new();
    }
    scripts_with_hooks(&Package::read_or_default(app, &dir), &dir, &script_names)
}

/// The commands among the arguments of `concurrently`, where `npm:x` is short for `npm run x`.
fn concurrent_commands(dir: &str, arguments: &[String]) -> Vec<NestedCommand> {
    arguments
        .iter()
        .filter(|argument| argument.contains(' ') || argument.starts_with("npm:"))
        .map(|command| NestedCommand {
            dir: dir.to_owned(),
            line: command.replacen("npm:", "npm run ", 1),
        })
        .collect()
}

/// The named scripts that exist, each between its `pre` and `post` hooks.
fn scripts_with_hooks(package: &Package, dir: &str, names: &[&str]) -> Vec<NestedCommand> {
    let mut commands = Vec::new();
    for &name in names.iter().filter(|name| package.has_script(name)) {
        for script in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            if let Some(line) = package.script(&script) {
                commands.push(NestedCommand {
                    dir: dir.to_owned(),
                    line: line.to_owned(),
                });
            }
        }
    }
    commands
}
