//! A line with several steps gets one question, and no step takes more than it showed.

use super::*;
use crate::support::Lab;

#[test]
fn no_step_runs_before_the_yes() {
    let case = Lab::shared().case();
    let web = case.container("web", "", "sleep 600");
    let line = format!("docker stop -t0 {web} && docker rm {web}");
    preview_of(&case, &line);
    assert_eq!(case.inspect(&web, "{{.State.Status}}"), "running");
    approving(&case, &line).assert_ok();
    assert!(!case.exists("container", &web));
}

#[test]
fn a_volume_goes_after_its_containers_last_write() {
    let case = Lab::shared().case();
    let data = volume(&case, "data", "");
    let script = "trap 'sleep 1; touch /data/clean; exit' TERM; while :; do sleep 0.1; done";
    let db = case.container("db", &format!("-v {data}:/data"), script);
    let line = format!("docker stop -t9 {db} && docker rm {db} && docker volume rm {data}");
    approving(&case, &line).assert_ok();
    assert!(!case.exists("volume", &data));
}

#[test]
fn a_line_can_remove_what_it_creates() {
    let case = Lab::shared().case();
    let (t, data) = (case.name("t"), volume(&case, "data", ""));
    let line = format!("docker run --name {t} -v /data {BUSYBOX} echo hello; docker rm -v {t}");
    approving(&case, &line)
        .assert_ok()
        .assert_has("hello")
        .assert_has("removed volume");
    assert!(!case.exists("container", &t));

    let line =
        format!("docker volume rm {data}; docker volume create {data}; docker volume rm {data}");
    approving(&case, &line).assert_ok();
    assert!(!case.exists("volume", &data));
}

#[test]
fn what_another_creates_meanwhile_does_not_pass_for_the_lines_own() {
    let case = Lab::shared().case();
    let t = case.name("t");
    let line = format!("docker create --name {t} {BUSYBOX}; docker rm -f {t}");
    approving_after(&case, &line, || drop(created(&case, "t", ""))).assert_error();
    assert!(case.exists("container", &t));

    let data = volume(&case, "data", "");
    let line = format!("docker volume create {data}-2; docker volume rm {data}");
    let answer = approving_after(&case, &line, || {
        case.docker(&format!("volume rm {data}"));
        volume(&case, "data", "");
    });
    answer.assert_error();
    assert!(case.exists("volume", &data));
}

#[test]
fn a_rename_cannot_slip_another_container_under_the_yes() {
    let case = Lab::shared().case();
    let (db, t) = (created(&case, "db", ""), case.name("t"));
    let line =
        format!("docker create --name {t}2 {BUSYBOX}; docker rename {db} {t}; docker rm {t}");
    approving(&case, &line)
        .assert_error()
        .assert_has("not confirmed");
    assert!(case.exists("container", &t));
}

#[test]
fn a_prune_does_not_take_what_an_earlier_step_sets_free() {
    let case = Lab::shared().case();
    start_project(&case);
    let data = case.name("app_data");
    let filter = format!("label=com.docker.compose.project={}", case.name("app"));
    let prune = format!("docker volume prune -af --filter {filter}");

    let answer = approving(
        &case,
        &format!("docker compose down -v web && docker compose down && {prune}"),
    );
    assert!(!answer.questions[0].message.contains(&data));
    answer
        .assert_error()
        .assert_has("not confirmed")
        .assert_has(&data);
    assert!(case.exists("volume", &data));

    approving(&case, &prune).assert_ok();
    assert!(!case.exists("volume", &data));
}

#[test]
fn a_stop_does_not_feed_a_prune_unasked() {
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
