//! The search of a bash line finds each docker command that dtool's own, stricter parser finds in it.

use super::{FuzzTarget, cases};
use crate::syntax::Script;
use crate::syntax::bash::{DockerCall, docker_calls};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "bash",
    check,
    seeds,
};

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = cases::docker_lines();
    seeds.extend(super::nested::each_way_to_run("sudo docker ps"));
    seeds
}

pub(super) fn search(line: &str) -> Result<Vec<DockerCall>, String> {
    docker_calls(line, "/project".as_ref(), "/home/user".as_ref())
}

fn check(data: &[u8]) {
    let line = String::from_utf8_lossy(data);
    let Ok(found) = search(&line) else {
        return;
    };
    let Ok(script) = Script::parse(&line, "/project".as_ref()) else {
        return;
    };
    let expected = script.invocations().count();
    assert!(found.len() >= expected, "{line:?} gives {found:?}");
}
