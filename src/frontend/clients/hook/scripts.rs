//! Finds out whether a line runs docker through one of the project's files, such as a script or a
//! Makefile. The hook needs to know that only if the shell lacks the shim.

use std::path::Path;

use serde_json::Value;

use crate::base::{Json, read_file};
use crate::syntax::bash::{ProgramCall, SHELLS, program_calls};

/// Like a shell, each of these runs the file that is its first operand.
const INTERPRETERS: [&str; 6] = ["source", ".", "python", "python3", "node", "ruby"];
/// The operands of these may name scripts in `package.json`.
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// Examines the files that the line itself runs, and not those that they run in turn.
pub fn runs_docker(line: &str, cwd: &Path) -> bool {
    let home = std::env::home_dir().unwrap_or_default();
    let calls = program_calls(line, cwd, &home).unwrap_or_default();
    calls
        .iter()
        .flat_map(scripts_run_by)
        .any(|script| mentions_docker(&script))
}

/// The text of each script that a call runs, as far as it can be read.
fn scripts_run_by(call: &ProgramCall) -> Vec<String> {
    let Some((program, arguments)) = call.argv.split_first() else {
        return Vec::new();
    };
    let read = |file: &str| read_file(&call.cwd.join(file)).ok();
    let name = program.rsplit('/').next().unwrap_or_default();
    let mut operands = arguments
        .iter()
        .filter(|argument| !argument.starts_with('-'));
    if PACKAGE_MANAGERS.contains(&name) {
        let package_text = read("package.json").unwrap_or_default();
        let package: Value = serde_json::from_str(&package_text).unwrap_or_default();
        return operands
            .map(|operand| package["scripts"][operand].text())
            .collect();
    }
    let script = if SHELLS.contains(&name) || INTERPRETERS.contains(&name) {
        operands.next().and_then(|file| read(file))
    } else if let Some(files) = task_runner_files(name) {
        files.iter().find_map(|file| read(file))
    } else if program.contains('/') && call.cwd.join(program).starts_with(&call.cwd) {
        // A compiled program is skipped, since it may contain any word.
        read(program).filter(|text| !text.contains('\0'))
    } else {
        None
    };
    script.into_iter().collect()
}

/// The files in which a task runner looks for its tasks, in order. `None` for any other program.
fn task_runner_files(program_name: &str) -> Option<&'static [&'static str]> {
    match program_name {
        "make" => Some(&["GNUmakefile", "makefile", "Makefile"]),
        "just" => Some(&["justfile", "Justfile"]),
        "task" => Some(&["Taskfile.yml", "Taskfile.yaml"]),
        _ => None,
    }
}

fn mentions_docker(script: &str) -> bool {
    // `docker` or `docker-compose` as a command: before whitespace, a quote, `}` or the end of the line.
    // That leaves out file names such as `docker-compose.yml` and `docker/entrypoint.sh`.
    let is_match =
        |line: &str| pattern!(r#"(?-u)\bdocker(?:-compose)?(?:[\s"'}]|$)"#).is_match(line);
    let is_comment = |line: &str| line.trim_start().starts_with('#');
    script
        .lines()
        .any(|line| !is_comment(line) && is_match(line))
}
