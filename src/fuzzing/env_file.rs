//! Properties: a syntax error in an env file is reported on a line that the file has, and any value
//! that is quoted parses back unchanged.

use super::{FuzzTarget, cases};
use crate::engine::project::sources::env_file::{EnvFile, docker_format_error};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "env_file",
    check,
    seeds,
};

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = cases::read_files("tests/incidents/*/*.env");
    seeds.extend(cases::read_files("tests/apps/*/.env*"));
    seeds.push(
        "export A = two words # note\r\nB: 'a$A\\'b'\nC=\"$A\\n\\$A\"\nD=${NO:-${OUTER}}${A:+x}\n"
            .into(),
    );
    seeds
}

/// Parses an env file in an environment whose only variable is `OUTER`.
pub(super) fn parse(bytes: &[u8]) -> EnvFile {
    EnvFile::from_bytes(bytes, &|name| (name == "OUTER").then(|| "out".into()))
}

fn check(data: &[u8]) {
    check_error_lines(data);
    check_quoted_value(data);
}

/// Treats the input as a whole file.
fn check_error_lines(data: &[u8]) {
    let line_count = data.split(|byte| *byte == b'\n').count();
    let errors = [parse(data).error, docker_format_error(data)];
    for error in errors.into_iter().flatten() {
        assert!((1..=line_count).contains(&error.line), "{error:?}");
    }
}

/// Treats the input as the value of one variable, which a second variable copies.
fn check_quoted_value(data: &[u8]) {
    let value = String::from_utf8_lossy(data);
    let escaped = value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('$', "\\$");
    let file = parse(format!("FIRST=\"{escaped}\" # note\nCOPY=${{FIRST}}\n").as_bytes());
    assert_eq!(file.error, None);
    let values: Vec<&str> = file
        .variables
        .iter()
        .map(|variable| variable.value.as_str())
        .collect();
    assert_eq!(values, [&value, &value]);
}
