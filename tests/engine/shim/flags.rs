//! Flags that make a command do more than its verb suggests, or that only a newer docker has.

use std::os::unix::fs::symlink;
use std::sync::mpsc;
use std::thread;

use super::approve;
use crate::support::proxy::{Handling, Proxy};
use crate::support::{BUSYBOX, Lab, Run, TIMEOUT, tools};

#[test]
fn wait_with_down_project_is_judged_and_backed_up_like_down() {
    let case = Lab::shared().case();
    let program = "until [ -e /go ]; do sleep 0.1; done; exit 3";
    let service = format!(
        "image: '{BUSYBOX}', init: true, network_mode: none, command: [sh, -c, '{program}']"
    );
    case.write("compose.yaml", format!("services: {{job: {{{service}}}}}"));
    case.docker("compose up -d");
    let job = format!("{}-job-1", case.name("app"));
    case.docker(&format!("exec {job} touch /note"));
    let (sender, waits) = mpsc::channel();
    let proxy = Proxy::start(&case, Handling::Refuse, move |request| {
        if request.contains("/wait") {
            sender.send(()).unwrap();
        }
        false
    });
    let mut wait = proxy.dtool(
        &case,
        &["shell", "-c", "docker compose wait --down-project job"],
    );
    wait.run().assert_status(77);
    assert!(approve(&case).contains(&job));

    let waiting = thread::spawn(move || wait.run());
    waits.recv_timeout(TIMEOUT).unwrap();
    case.docker(&format!(
        "exec -d {job} sh -c 'echo late >/note; touch /go'"
    ));
    waiting.join().unwrap().assert_status(3).assert_has("undo");
    assert!(!case.exists("container", &job));
    proxy.dtool(&case, &["undo"]).run().assert_has("restored");
    assert_eq!(
        case.sh(&format!("docker cp {job}:/note - | tar -xO")).text,
        "late"
    );
}

#[test]
fn removing_a_link_asks_and_leaves_both_containers() {
    let case = Lab::shared().case();
    let db = case.container("db", "", "sleep 600");
    let web = case.container("web", &format!("--link {db}:a --link {db}:b"), "sleep 600");
    let line = |alias: &str| format!("docker rm -f --link {web}/{alias}");
    case.bash(&line("a")).assert_status(77);
    assert!(approve(&case).contains("removes links"));
    case.bash(&line("a")).assert_status(0);
    let piped = format!("{} >f", line("b"));
    case.shell(&piped).assert_status(77);
    approve(&case);
    case.shell(&piped).assert_status(0);
    let names = case.docker(&format!(
        "ps --no-trunc --format '{{{{.Names}}}}' -f name={}",
        case.name("")
    ));
    assert_eq!(names.lines().collect::<Vec<_>>(), [web, db]);
}

#[test]
#[ignore = "needs micromamba"]
fn flags_of_the_newest_cli_act_as_they_do_in_compose() {
    let case = Lab::shared().case();
    let plugin = case.home().join(".docker/cli-plugins/docker-compose");
    std::fs::remove_file(&plugin).unwrap();
    symlink(tools::fetched("newest-cli").join("docker-compose"), plugin).unwrap();
    let service = format!("image: '{BUSYBOX}', init: true, network_mode: none, command: sleep 600");
    case.write(
        "compose.yaml",
        format!("services: {{web: {{{service}}}}}\nvolumes: {{spare: {{}}}}"),
    );
    case.bash("docker compose --all-resources create && docker compose start --wait")
        .assert_status(0)
        .assert_has("-web-1 up");
    case.bash("docker compose --all-resources down -v")
        .assert_status(77);
    assert!(approve(&case).contains(&format!("{}_spare", case.name("app"))));

    case.bash("docker compose cp --all compose.yaml web:/new")
        .assert_status(0);
    let one_off = case.name("once");
    case.docker(&format!("compose run -d --name {one_off} web"));
    case.shell("docker compose cp --all compose.yaml web:/other >f")
        .assert_status(1)
        .assert_has("use docker cp");
    assert_ne!(
        case.try_docker(&format!("exec {one_off} ls /other")).status,
        0
    );
}
