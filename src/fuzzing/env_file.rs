//! A fault of an env file is on one of its lines, and any value comes back whole from its quoted form.

use super::{FuzzTarget, cases};
use crate::engine::project::sources::env_file::{EnvFile, docker_fault};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "env_file",
    check,
    seeds,
};

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = cases::files("tests/incidents/*/*.env");
    seeds.extend(cases::files("tests/apps/*/.env*"));
    seeds.push(
        "export A = two words # note\r\nB: 'a$A\\'b'\nC=\"$A\\n\\$A\"\nD=${NO:-${OUTER}}${A:+x}\n"
            .into(),
    );
    seeds
}

pub(super) fn parse(bytes: &[u8]) -> EnvFile {
    EnvFile::from_bytes(bytes, &|name| (name == "OUTER").then(|| "out".into()))
}

fn check(data: &[u8]) {
    let lines = data.split(|byte| *byte == b'\n').count();
    for fault in [parse(data).fault, docker_fault(data)]
        .into_iter()
        .flatten()
    {
        assert!((1..=lines).contains(&fault.line), "{fault:?}");
    }

    let value = String::from_utf8_lossy(data);
    let escaped = value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('$', "\\$");
    let file = parse(format!("FIRST=\"{escaped}\" # note\nCOPY=${{FIRST}}\n").as_bytes());
    assert_eq!(file.fault, None);
    let values: Vec<&str> = file
        .variables
        .iter()
        .map(|variable| &*variable.value)
        .collect();
    assert_eq!(values, [&value, &value]);
}
