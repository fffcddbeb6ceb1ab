//! Property: the search for docker commands in a bash line finds at least as many as dtool's own,
//! stricter parser does.

use super::{FuzzTarget, cases, nested};
use crate::syntax::Script;
use crate::syntax::bash::{DockerCall, docker_calls};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "bash",
    check,
    seeds,
};

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = cases::docker_lines();
    seeds.extend(nested::wrap_in_each_construct("sudo docker ps"));
    seeds
}

pub(super) fn find_docker_calls(line: &str) -> Result<Vec<DockerCall>, String> {
    docker_calls(line, "/project".as_ref(), "/home/user".as_ref())
}

fn check(data: &[u8]) {
    let line = String::from_utf8_lossy(data);
    let Ok(found) = find_docker_calls(&line) else {
        return;
    };
    let Ok(script) = Script::parse(&line, "/project".as_ref()) else {
        return;
    };
    let expected = script.invocations().count();
    assert!(found.len() >= expected, "{line:?} gives {found:?}");
}
