//! Whether a line runs docker through one of the project's files. Asked only where the shell lacks the shim.

use std::path::Path;

use serde_json::Value;

use crate::base::{Json, read_file};
use crate::syntax::bash::{ProgramCall, SHELLS, program_calls};

const INTERPRETERS: [&str; 6] = ["source", ".", "python", "python3", "node", "ruby"];
const TASK_RUNNERS: [(&str, &[&str]); 3] = [
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
];
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// Looks at the files that the line itself runs, and not at what those run in turn.
pub fn runs_docker(line: &str, cwd: &Path) -> bool {
    let home = std::env::home_dir().unwrap_or_default();
    let calls = program_calls(line, cwd, &home).unwrap_or_default();
    let mut texts = calls.iter().flat_map(script_texts);
    texts.any(|text| names_docker(&text))
}

fn script_texts(call: &ProgramCall) -> Vec<String> {
    let Some((program, arguments)) = call.argv.split_first() else {
        return Vec::new();
    };
    let read = |file: &str| read_file(&call.cwd.join(file)).ok();
    let name = program.rsplit('/').next().unwrap_or_default();
    let mut operands = arguments.iter().filter(|word| !word.starts_with('-'));
    if SHELLS.contains(&name) || INTERPRETERS.contains(&name) {
        return Vec::from_iter(operands.next().and_then(|file| read(file)));
    }
    if let Some((_, files)) = TASK_RUNNERS.iter().find(|(runner, _)| *runner == name) {
        return Vec::from_iter(files.iter().find_map(|file| read(file)));
    }
    if PACKAGE_MANAGERS.contains(&name) {
        let package = read("package.json").unwrap_or_default();
        let package: Value = serde_json::from_str(&package).unwrap_or_default();
        return operands
            .map(|word| package["scripts"][word].text())
            .collect();
    }
    let is_in_project = call.cwd.join(program).starts_with(&call.cwd);
    let text = (program.contains('/') && is_in_project).then(|| read(program));
    // A compiled program may hold any word.
    Vec::from_iter(text.flatten().filter(|text| !text.contains('\0')))
}

fn names_docker(text: &str) -> bool {
    let mut code = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    code.any(|line| pattern!(r#"(?-u)\bdocker(?:-compose)?(?:[\s"'}]|$)"#).is_match(line))
}
