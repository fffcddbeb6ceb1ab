//! `docker why` on the reference scene and on simple failures.

use crate::support::tokens::Tokens;
use crate::support::{BUSYBOX, Lab, wait_until};

#[test]
#[ignore = "needs a throwaway engine"]
fn the_scene_is_diagnosed_in_one_call() {
    let case = Lab::scene().case();
    let worker = case.bash("docker why shop-worker-1");
    assert_eq!(
        worker.text.matches("KeyError: 'BROKER_URL'").count(),
        1,
        "{}",
        worker.text
    );
    assert!(Tokens::of(&worker.text).o200k <= 160);
    case.bash("docker why worker")
        .assert_has("shop-worker-1 restarting");

    let all = case.bash("docker why");
    all.assert_has("BROKER_URL")
        .assert_has("memory limit of 16MiB")
        .assert_has("Connection refused")
        .assert_lacks("migrate")
        .assert_lacks("FAKE");
    assert!(Tokens::of(&all.text).o200k <= 350);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_healthy_host_is_reported_as_healthy() {
    let lab = Lab::private();
    let case = lab.case();
    case.container("web", "", "sleep 600");
    case.exited_container("job", "", "echo 'ERROR recovered'; exit 0");
    assert_eq!(
        case.bash("docker why").text,
        "nothing is wrong: 1 of 2 containers running"
    );
}

#[test]
fn a_start_error_and_an_exit_code_are_explained() {
    let case = Lab::shared().case();
    let unstartable = case.name("unstartable");
    assert_ne!(
        case.try_docker(&format!(
            "run -d --name {unstartable} {BUSYBOX} /no/such/program"
        ))
        .status,
        0
    );
    case.bash(&format!("docker why {unstartable}"))
        .assert_has("failed to start")
        .assert_has("/no/such/program");
    let lost = case.exited_container("lost", "", "gunicorn");
    case.bash(&format!("docker why {lost}"))
        .assert_has("exit 127")
        .assert_has("gunicorn: not found");
    let mute = case.exited_container("mute", "--log-driver none", "exit 2");
    case.bash(&format!("docker why {mute}"))
        .assert_status(0)
        .assert_has("exit 2")
        .assert_has("unreadable");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_container_that_is_up_again_says_how_its_last_run_ended() {
    // An engine keeps only its latest events, so other tests must not add theirs.
    let case = Lab::private().case();
    let greedy = "sleep 1; rows=x; while true; do rows=$rows$rows; done";
    for (role, first_run, cause) in [
        ("failed", "exit 3", "exit 3: its program failed"),
        (
            "greedy",
            greedy,
            "exit 137: killed at its memory limit of 16MiB",
        ),
    ] {
        let name = case.container(
            role,
            "--restart always --memory 16m --memory-swap 16m",
            &format!("if mkdir /once; then {first_run}; fi; sleep 600"),
        );
        wait_until("it is up again", || {
            case.inspect(&name, "{{.State.Status}} {{.RestartCount}}") == "running 1"
        });
        // The engine sometimes fails to report an OOM kill.
        let events = case.docker(&format!("events --since 1 --until 0s -f container={name}"));
        let is_known = role == "failed" || events.contains(" oom ");
        case.bash(&format!("docker why {name}"))
            .assert_has("its last run ended with exit")
            .assert_has(if is_known { cause } else { "exit 137" });
    }
}

#[test]
fn a_dependency_that_is_down_is_named() {
    let case = Lab::shared().case();
    let service = format!("image: {BUSYBOX}, command: sleep 600, stop_grace_period: 0s");
    case.write(
        "compose.yaml",
        format!("services:\n  db: {{{service}}}\n  api: {{{service}, depends_on: [db]}}\n"),
    );
    case.docker("compose up -d");
    let api = case.name("app-api-1");
    let db = case.name("app-db-1");
    case.bash(&format!("docker why {api}"))
        .assert_has("nothing wrong");
    case.docker(&format!("stop {db}"));
    case.bash(&format!("docker why {api}"))
        .assert_has(&format!("{db} exit 137"))
        .assert_has(&format!("it was stopped, and {api} needs it"))
        .assert_lacks("nothing wrong");
}

#[test]
fn a_misspelled_file_is_not_blamed_on_another_services_mount() {
    let case = Lab::shared().case();
    let script = "mkdir /app; touch /app/config.json; cat /app/confg.json";
    case.write(
        "compose.yaml",
        format!(
            "services:\n  \
               job: {{image: '{BUSYBOX}', command: sh -c '{script}'}}\n  \
               web: {{image: '{BUSYBOX}', command: sleep 600, init: true, volumes: ['code:/app']}}\n\
             volumes: {{code: }}"
        ),
    );
    case.docker("compose up -d");
    let job = format!("{}-job-1", case.name("app"));
    case.docker(&format!("wait {job}"));

    case.bash(&format!("docker why {job}"))
        .assert_has("there is config.json")
        .assert_lacks("does not mount it");
}
