//! Timeouts, cancellations and disconnects: dtool reports what is still running, and leaves no
//! docker CLI process behind.

use std::fs;

use super::{
    IDLE, allow_exec, docker_run, is_running, replica, run_without_approval, write_services,
};
use crate::support::{BUSYBOX, Case, Lab, Run, wait_until};

const SHORT_WAIT: &str = "[limits]\nwait-seconds = 2";

/// Counts the docker CLIs and plugins that run in the case's directory, including orphaned ones.
fn docker_processes(case: &Case) -> usize {
    let processes = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| entry.path());
    processes
        .filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == case.dir()))
        .filter(|process| {
            fs::read_to_string(process.join("comm")).is_ok_and(|name| name.starts_with("docker"))
        })
        .count()
}

#[track_caller]
fn assert_no_child_is_left(case: &Case) {
    wait_until("no docker process is left", || docker_processes(case) == 0);
}

#[test]
fn a_run_that_never_stops_printing_keeps_running_after_the_timeout() {
    let case = Lab::shared().case();
    allow_exec(&case, SHORT_WAIT);
    let web = case.name("web");
    let mut mcp = case.mcp();
    let flood = "sh -c 'while true; do seq 5000; sleep 0.05; done'";
    let answer = mcp.bash(&docker_run(
        &format!("--name {web} --log-driver none"),
        flood,
    ));
    answer
        .assert_error()
        .assert_has("after 2s")
        .assert_has(&format!("{web} keeps running"));
    assert!(answer.text.len() <= 8192 && !answer.progress.is_empty());
    run_without_approval(&mut mcp, &format!("docker exec {web} true"));
    mcp.disconnect();
    assert_no_child_is_left(&case);
    assert!(is_running(&case, &web));
}

#[test]
fn an_exec_that_times_out_reports_that_it_still_runs() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    allow_exec(&case, SHORT_WAIT);
    let mut mcp = case.mcp();
    let silent = mcp.bash(&format!("docker exec {web} sleep 500"));
    silent.assert_error().assert_has("after 2s");
    wait_until("the program runs", || {
        case.docker(&format!("top {web}")).contains("sleep 500")
    });
    let flood = mcp.bash(&format!("docker exec {web} yes"));
    assert!(
        flood
            .assert_error()
            .assert_has("after 2s")
            .assert_has("running in")
            .text
            .len()
            <= 8192
    );
    mcp.disconnect();
    assert_no_child_is_left(&case);
}

#[test]
fn a_pipe_that_closes_early_reports_what_still_runs() {
    let case = Lab::shared().case();
    allow_exec(&case, "");
    let web = case.name("web");
    let mut mcp = case.mcp();
    let answer = run_without_approval(
        &mut mcp,
        &(docker_run(&format!("--name {web}"), "sh -c 'seq 9; sleep 600'") + " | head -2"),
    );
    answer
        .assert_has("1\n2\n")
        .assert_has(&format!("{web} keeps running"));
    let answer = run_without_approval(
        &mut mcp,
        &format!("docker exec {web} sh -c 'seq 9; sleep 600' | head -2"),
    );
    answer.assert_has(&format!("sh keeps running in {web}"));
    assert_no_child_is_left(&case);
}

#[test]
fn a_cancellation_or_a_disconnect_stops_a_foreground_run() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let [first, second] = ["first", "second"].map(|role| case.name(role));
    let calls = [&first, &second].map(|name| {
        let call = mcp.send_bash(&docker_run(&format!("--init --name {name}"), "sleep 600"));
        wait_until("it runs", || {
            case.exists("container", name) && is_running(&case, name)
        });
        call
    });
    mcp.cancel(calls[0]);
    case.wait_for(&first, "{{.State.Status}}", "exited");
    run_without_approval(&mut mcp, &format!("docker exec {second} true"));
    mcp.disconnect();
    case.wait_for(&second, "{{.State.Status}}", "exited");
    assert_no_child_is_left(&case);
}

#[test]
fn a_build_ends_on_a_cancellation_a_disconnect_and_a_deadline() {
    let case = Lab::shared().case();
    let image = case.name("api");
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nRUN sleep 600; echo {image}\n"),
    );
    let build = format!("docker build -t {image} .");
    let mut mcp = case.mcp();
    let call = mcp.send_bash(&build);
    mcp.wait_for_progress(call);
    assert!(docker_processes(&case) > 0);
    mcp.cancel(call);
    assert_no_child_is_left(&case);

    let call = mcp.send_bash(&build);
    mcp.wait_for_progress(call);
    mcp.disconnect();
    assert_no_child_is_left(&case);

    allow_exec(&case, "[limits]\nwork-seconds = 2");
    case.bash(&build)
        .assert_status(124)
        .assert_has("after 2s")
        .assert_has("no image changed");
    assert_no_child_is_left(&case);
    assert!(!case.exists("image", &image));
}

fn write_a_project_that_never_comes_up(case: &Case) {
    let db = format!("{IDLE}, healthcheck: {{test: 'false', interval: 1h}}");
    let web = format!("{IDLE}, depends_on: {{db: {{condition: service_healthy}}}}");
    write_services(case, &[("db", &db), ("web", &web)], "");
}

#[test]
fn killing_dtool_ends_the_docker_cli_and_its_plugin() {
    let case = Lab::shared().case();
    write_a_project_that_never_comes_up(&case);
    let db = replica(&case, "db");
    let dtool = case.dtool(&["bash", "docker compose up -d"]).background();
    wait_until("compose waits", || {
        case.exists("container", &db) && is_running(&case, &db)
    });
    assert!(docker_processes(&case) > 0);
    drop(dtool);
    assert_no_child_is_left(&case);
}

#[test]
fn an_interrupted_up_gives_the_state_of_each_service() {
    let case = Lab::shared().case();
    write_a_project_that_never_comes_up(&case);
    let mut terminal = case.terminal(&["bash", "docker compose up -d"]);
    terminal.expect("Waiting");
    terminal.press("\x03");
    terminal
        .finish()
        .assert_has("cancelled")
        .assert_has("created: web")
        .assert_has("health starting: db");
    assert!(!is_running(&case, &replica(&case, "web")));
    assert_no_child_is_left(&case);
}

#[test]
fn a_build_does_not_count_against_the_wait_for_a_program() {
    let case = Lab::shared().case();
    allow_exec(&case, SHORT_WAIT);
    write_services(&case, &[("job", "build: .")], "");
    case.write(
        "Dockerfile",
        format!(
            "FROM {BUSYBOX}\nRUN sleep 3; echo {} >/name\n",
            case.name("")
        ),
    );
    let reply = case.bash("docker compose run job sleep 600");
    reply.assert_status(124).assert_has("-job-run-");
    // dtool stops collecting the output when the program ends.
    case.docker("compose down -t0 --remove-orphans");
    assert_no_child_is_left(&case);
}

#[test]
fn a_template_that_fills_memory_is_ended() {
    let case = Lab::shared().case();
    let doubling = "{{$a = print $a $a $a $a}}".repeat(20);
    let reply = case.bash(&format!(
        "docker version --format '{{{{$a := \"x\"}}}}{doubling}'"
    ));
    reply
        .assert_status(1)
        .assert_has("too much time or memory")
        .assert_lacks("goroutine");
    assert_no_child_is_left(&case);
}
