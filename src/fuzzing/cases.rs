//! Seeds from the cases of the other tests.

use std::fs;

use super::in_repository;

/// The content of each file that a pattern matches.
pub fn files(pattern: &str) -> Vec<Vec<u8>> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let paths = glob::glob(&format!("{root}/{pattern}")).unwrap();
    paths.map(|path| fs::read(path.unwrap()).unwrap()).collect()
}

/// The cases of a file that has one on each line, with `⏎` for a line break.
pub fn lines(path: &str) -> Vec<String> {
    let text = fs::read_to_string(in_repository(path)).unwrap();
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with(['#', '=']))
        .map(|line| line.replace('⏎', "\n"))
        .collect()
}

pub fn docker_lines() -> Vec<Vec<u8>> {
    let text = fs::read_to_string(in_repository("tests/cases/verdicts.toml")).unwrap();
    let kinds: toml::Table = text.parse().unwrap();
    kinds
        .values()
        .flat_map(|kind| kind.as_table().unwrap().values())
        .flat_map(|lines| lines.as_array().unwrap())
        .map(|line| line.as_str().unwrap().into())
        .collect()
}

/// Command lines for a container. ` <<< ` comes before a program's input.
pub fn container_commands() -> Vec<String> {
    lines("src/program/cases.txt")
}

/// The input of a container's command, or else its last word, which is as a rule its script.
pub fn script_of(command: &str) -> Vec<u8> {
    match command.split_once(" <<< ") {
        Some((_, input)) => input.into(),
        None => shell_words::split(command).unwrap().pop().unwrap().into(),
    }
}
