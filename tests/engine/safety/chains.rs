//! A command line with several steps asks once, and no step removes more than the prompt showed.

use super::*;
use crate::support::Lab;

#[test]
fn no_step_runs_before_approval() {
    let case = Lab::shared().case();
    let web = case.container("web", "", "sleep 600");
    let line = format!("docker stop -t0 {web} && docker rm {web}");
    preview_of(&case, &line);
    assert_eq!(case.inspect(&web, "{{.State.Status}}"), "running");
    run_approved(&case, &line).assert_ok();
    assert!(!case.exists("container", &web));
}

#[test]
fn a_volume_is_removed_after_its_containers_last_write() {
    let case = Lab::shared().case();
    let data = create_volume(&case, "data", "");
    let script = "trap 'sleep 1; touch /data/clean; exit' TERM; while :; do sleep 0.1; done";
    let db = case.container("db", &format!("-v {data}:/data"), script);
    let line = format!("docker stop -t9 {db} && docker rm {db} && docker volume rm {data}");
    run_approved(&case, &line).assert_ok();
    assert!(!case.exists("volume", &data));
}

#[test]
fn a_line_can_remove_what_it_creates() {
    let case = Lab::shared().case();
    let job = case.name("t");
    let data = create_volume(&case, "data", "");
    let line = format!("docker run --name {job} -v /data {BUSYBOX} echo hello; docker rm -v {job}");
    run_approved(&case, &line)
        .assert_ok()
        .assert_has("hello")
        .assert_has("removed volume");
    assert!(!case.exists("container", &job));

    let line =
        format!("docker volume rm {data}; docker volume create {data}; docker volume rm {data}");
    run_approved(&case, &line).assert_ok();
    assert!(!case.exists("volume", &data));
}

#[test]
fn an_object_that_someone_else_creates_meanwhile_is_not_covered() {
    let case = Lab::shared().case();
    let job = case.name("t");
    let line = format!("docker create --name {job} {BUSYBOX}; docker rm -f {job}");
    run_approved_after(&case, &line, || drop(create_container(&case, "t", ""))).assert_error();
    assert!(case.exists("container", &job));

    let data = create_volume(&case, "data", "");
    let line = format!("docker volume create {data}-2; docker volume rm {data}");
    let answer = run_approved_after(&case, &line, || {
        case.docker(&format!("volume rm {data}"));
        create_volume(&case, "data", "");
    });
    answer.assert_error();
    assert!(case.exists("volume", &data));
}

#[test]
fn a_rename_does_not_extend_the_approval_to_another_container() {
    let case = Lab::shared().case();
    let db = create_container(&case, "db", "");
    let job = case.name("t");
    let line =
        format!("docker create --name {job}2 {BUSYBOX}; docker rename {db} {job}; docker rm {job}");
    run_approved(&case, &line)
        .assert_error()
        .assert_has("not confirmed");
    assert!(case.exists("container", &job));
}

#[test]
fn a_prune_does_not_remove_what_an_earlier_step_left_unused() {
    let case = Lab::shared().case();
    start_project(&case);
    let data = case.name("app_data");
    let filter = format!("label=com.docker.compose.project={}", case.name("app"));
    let prune = format!("docker volume prune -af --filter {filter}");

    let answer = run_approved(
        &case,
        &format!("docker compose down -v web && docker compose down && {prune}"),
    );
    assert!(!answer.questions[0].message.contains(&data));
    answer
        .assert_error()
        .assert_has("not confirmed")
        .assert_has(&data);
    assert!(case.exists("volume", &data));

    run_approved(&case, &prune).assert_ok();
    assert!(!case.exists("volume", &data));
}

#[test]
fn a_prune_after_a_stop_asks() {
    let case = Lab::shared().case();
    let mine = case.name("mine");
    let web = case.container("web", &format!("-l {mine}"), "sleep 600");
    let line =
        format!("docker stop -t0 {web}; docker container prune -f --filter label={mine} || true");
    case.bash(&line)
        .assert_status(77)
        .assert_lacks("nothing to remove");
    assert!(case.exists("container", &web));
}
