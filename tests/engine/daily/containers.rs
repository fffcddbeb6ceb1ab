//! Commands on single containers, and on their networks, volumes and files.

use std::fs;

use super::{assert_asks, docker_run, is_running, run_without_approval};
use crate::support::{BUSYBOX, Lab, Run};

#[test]
fn routine_container_commands_need_no_approval() {
    let case = Lab::shared().case();
    let web = case.name("web");
    let net = case.name("net");
    let mut mcp = case.mcp();
    let create = format!(
        "docker create --name {web} --init -e MODE=dev -v $PWD:/app -w /app {BUSYBOX} sleep 600"
    );
    for (line, state) in [
        (create, format!("{web} created")),
        (format!("docker start {web}"), format!("{web} up")),
        (format!("docker pause {web}"), format!("{web} paused")),
        (format!("docker unpause {web}"), format!("{web} up")),
        (
            format!("docker network create {net}"),
            format!("{net} created"),
        ),
        (
            format!("docker network connect {net} {web}"),
            format!(" {net} "),
        ),
        (format!("docker restart {web}"), format!("{web} up")),
    ] {
        run_without_approval(&mut mcp, &line).assert_has(&state);
    }
    run_without_approval(&mut mcp, &format!("docker network disconnect {net} {web}"))
        .assert_lacks(&net);
    run_without_approval(&mut mcp, &format!("docker stop {web}")).assert_has("stopped");
    assert!(!is_running(&case, &web));

    let volume = case.name("data");
    let alias = case.name("alias");
    run_without_approval(
        &mut mcp,
        &format!("docker volume create {volume} && docker tag {BUSYBOX} {alias}"),
    );
    assert!(case.exists("volume", &volume) && case.exists("image", &alias));
}

#[test]
fn a_foreground_run_gives_the_programs_own_text_and_status() {
    let case = Lab::shared().case();
    case.write("src/a.txt", "from the project\n");
    let script = "sh -c 'cat a.txt; echo cache Pulled >&2; echo after >&2; exit 3'";
    let reply = case.bash(&docker_run(
        "--rm -it -v \"$(pwd)/src\":/src:ro -w /src",
        script,
    ));
    reply
        .assert_status(3)
        .assert_has("from the project\ncache Pulled\nafter");
    case.bash(&docker_run("--rm", "nope"))
        .assert_status(127)
        .assert_has("not found");
}

#[test]
fn a_secret_from_an_env_file_is_masked_in_the_programs_output() {
    let case = Lab::shared().case();
    case.write("app.env", "DB_PASSWORD=plum-otter-4471\n");
    let reply = case.bash(&docker_run(
        "--rm --env-file app.env",
        "sh -c 'echo using $DB_PASSWORD'",
    ));
    reply
        .assert_status(0)
        .assert_has("using")
        .assert_lacks("plum-otter");
}

#[test]
fn a_shell_that_wants_a_terminal_ends_and_says_why() {
    let case = Lab::shared().case();
    let web = case.name("web");
    let mut mcp = case.mcp();
    run_without_approval(&mut mcp, &docker_run("--rm -it", "sh")).assert_has("no terminal");
    run_without_approval(&mut mcp, &docker_run(&format!("-dit --name {web}"), "sh"))
        .assert_has(&format!("{web} up"));
}

#[test]
fn a_detached_run_that_dies_gives_the_cause() {
    let case = Lab::shared().case();
    let job = case.name("job");
    let mut mcp = case.mcp();
    let dies = "sh -c 'echo FATAL: no database; exit 3'";
    let answer = mcp.bash(&docker_run(&format!("-d --name {job}"), dies));
    answer
        .assert_error()
        .assert_has("exit 3")
        .assert_has("FATAL: no database");
    mcp.bash(&docker_run("-d --rm", dies))
        .assert_error()
        .assert_has("exit 3");
    let again = mcp.bash(&docker_run(&format!("-d --name {job}"), "true"));
    again
        .assert_error()
        .assert_has(&format!("named {job} exists"));
}

#[test]
fn a_busy_port_names_the_container_that_holds_it() {
    let case = Lab::shared().case();
    let old = case.container("old", "-p 127.0.0.1::80", "sleep 600");
    let new = case.name("new");
    let address = case.docker(&format!("port {old} 80"));
    for flags in ["--rm".to_owned(), format!("-d --name {new}")] {
        let reply = case.bash(&format!(
            "docker run {flags} -p {address}:80 {BUSYBOX} true"
        ));
        reply
            .assert_status(125)
            .assert_has(&format!("in use by container {old}"));
    }
    case.bash(&format!("docker start {new}"))
        .assert_status(1)
        .assert_has(&old);
}

#[test]
fn copies_go_both_ways_and_ask_before_they_overwrite() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    let mut mcp = case.mcp();
    case.write("a.txt", "first");
    run_without_approval(
        &mut mcp,
        &format!("docker cp a.txt {web}:/tmp/ && docker cp {web}:/tmp/a.txt b.txt"),
    );
    assert_eq!(
        fs::read_to_string(case.dir().join("b.txt")).unwrap(),
        "first"
    );

    case.write("a.txt", "second");
    assert_asks(
        &mut mcp,
        &format!("docker cp a.txt {web}:/tmp"),
        "overwrites /tmp/a.txt",
    );
    assert_asks(
        &mut mcp,
        &format!("docker cp a.txt {web}:/bin/"),
        "system file",
    );
    assert_asks(
        &mut mcp,
        &format!("docker cp {web}:/tmp/a.txt ../out.txt"),
        "outside the roots",
    );
    assert_eq!(case.docker(&format!("exec {web} cat /tmp/a.txt")), "first");
}

#[test]
fn wait_gives_no_exit_code_for_a_container_that_has_not_ended() {
    let case = Lab::shared().case();
    let job = case.container("job", "--network none", "sleep 600");
    let short = case.write("short.toml", "version = 1\n[limits]\nwait-seconds = 1");
    let wait = format!("docker wait {job}");
    case.docker(&format!("pause {job}"));
    let reply = case
        .dtool(&["--policy", short.to_str().unwrap(), "bash", &wait])
        .run();
    case.docker(&format!("unpause {job}"));
    reply.assert_status(124).assert_has("still paused");
}
