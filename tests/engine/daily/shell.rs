//! The shell syntax that agents use around docker commands.

use super::{docker_run, run_approved, run_without_approval};
use crate::support::{BUSYBOX, Lab};

#[test]
fn lines_mean_what_they_mean_in_a_shell() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "echo one; echo two >&2; sleep 600");
    case.write("sub/here.txt", "");
    for line in [
        format!("docker exec {web} ls /nope 2>/dev/null || echo missing"),
        format!("docker exec {web} ls /nope >/dev/null 2>&1 && echo found"),
        format!("docker exec {web} ls /nope 2>&1 | wc -l; echo $?"),
        format!(
            "# look\ndocker exec {web} ls /bin | grep '^s' | sort -r | head -3 # few\nsleep 0.1; true"
        ),
        format!(
            "cd sub && {}",
            docker_run("--rm -v $(pwd):/a -v \"$PWD\":/b", "ls /a /b")
        ),
        format!("docker inspect {web} | grep -c NoSuchKey"),
    ] {
        let ours = case.bash(&line);
        let real = case.sh(&line);
        assert_eq!((ours.text, ours.status), (real.text, real.status), "{line}");
    }
}

#[test]
fn a_line_asks_once_and_before_any_part_runs() {
    let case = Lab::shared().case();
    let web = case.name("web");
    let net = case.name("net");
    let mut mcp = case.mcp();
    let line = format!(
        "docker network create {net} && docker run -d --name {web} --network {net} --cap-add NET_RAW {BUSYBOX} sleep 600 \
         && docker exec {web} cat /etc/hosts && docker rm -f {web}"
    );
    assert_eq!(mcp.bash(&line).assert_error().questions.len(), 1);
    assert!(!case.exists("network", &net));
    run_approved(&mut mcp, &line).assert_has("localhost");
    assert!(!case.exists("container", &web));
}

#[test]
fn a_volume_that_the_line_creates_can_be_written_without_approval() {
    let case = Lab::shared().case();
    let volume = case.name("data");
    let mount = format!("--rm -v {volume}:/d");
    let line = format!(
        "docker volume create {volume} && {} && {}",
        docker_run(&mount, "touch /d/rows"),
        docker_run(&mount, "ls /d")
    );
    run_without_approval(&mut case.mcp(), &line).assert_has("rows");
}
