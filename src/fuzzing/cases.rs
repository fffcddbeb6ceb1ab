//! Reads the case files of the other tests, which the fuzz targets use as seeds.

use std::fs;

use super::repository_path;

/// Returns the content of each file in the repository that matches a glob pattern.
pub fn read_files(pattern: &str) -> Vec<Vec<u8>> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let paths = glob::glob(&format!("{root}/{pattern}")).unwrap();
    paths.map(|path| fs::read(path.unwrap()).unwrap()).collect()
}

/// Reads a file that has one case on each line, with `⏎` for a line break within a case.
/// Comments and headings are skipped.
pub fn read_lines(path: &str) -> Vec<String> {
    let text = fs::read_to_string(repository_path(path)).unwrap();
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with(['#', '=']))
        .map(|line| line.replace('⏎', "\n"))
        .collect()
}

/// Returns every command line from the tests of the gate's verdicts.
pub fn docker_lines() -> Vec<Vec<u8>> {
    let text = fs::read_to_string(repository_path("tests/cases/verdicts.toml")).unwrap();
    let sections: toml::Table = text.parse().unwrap();
    sections
        .values()
        .flat_map(|section| section.as_table().unwrap().values())
        .flat_map(|lines| lines.as_array().unwrap())
        .map(|line| line.as_str().unwrap().into())
        .collect()
}

/// Returns commands to run in a container. In each, any text after ` <<< ` is the program's stdin.
pub fn container_commands() -> Vec<String> {
    read_lines("src/program/cases.txt")
}

/// Returns the stdin of such a command, or else its last argument, which is usually its script.
pub fn extract_script(command: &str) -> Vec<u8> {
    match command.split_once(" <<< ") {
        Some((_, input)) => input.into(),
        None => shell_words::split(command).unwrap().pop().unwrap().into(),
    }
}
