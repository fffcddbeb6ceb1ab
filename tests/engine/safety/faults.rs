//! When something breaks, nothing more is destroyed and nothing untrue is reported.

use super::*;
use crate::support::proxy::{Handling, Proxy};
use crate::support::{Lab, Mcp, Run, wait_until};

/// Creates three volumes, and a proxy that intercepts the removal of the second.
fn volumes_behind_proxy(case: &Case, handling: Handling) -> ([String; 3], Proxy) {
    let names = ["first", "second", "third"].map(|role| create_volume(case, role, ""));
    (
        names,
        Proxy::start(case, handling, |request| request.contains("second")),
    )
}

#[test]
fn dtool_killed_during_a_removal_leaves_an_intent_and_no_approval() {
    let case = Lab::shared().case();
    let (names, proxy) = volumes_behind_proxy(&case, Handling::Hold);
    let line = format!("docker volume rm {}", names.join(" "));
    proxy.dtool(&case, &["bash", &line]).run().assert_status(77);
    approve_in_terminal(&case);

    let deleting = proxy.dtool(&case, &["bash", &line]).background();
    wait_until("the deletion is under way", || !proxy.take().is_empty());
    drop(deleting);

    let last = audit_log(&case).pop().unwrap();
    assert_eq!(last["event"], "intent");
    assert_eq!(last["targets"].as_array().unwrap().len(), 3);
    proxy.dtool(&case, &["bash", &line]).run().assert_status(77);
    assert_eq!(
        names.map(|name| case.exists("volume", &name)),
        [false, true, true]
    );
}

#[test]
fn a_lost_connection_is_an_unknown_outcome_and_ends_the_deletion() {
    let case = Lab::shared().case();
    let ([first, second, third], proxy) = volumes_behind_proxy(&case, Handling::HangUp);
    let mut mcp = Mcp::start(proxy.dtool(&case, &["mcp"]));
    mcp.bash_answering(
        &format!("docker volume rm {first} {second} {third}"),
        |_| yes(),
    )
    .assert_error()
    .assert_has(&format!("removed volume {first}"))
    .assert_has(&format!("{second}: outcome unknown"))
    .assert_has(&format!("{third} kept: not tried"));
    assert_eq!(proxy.take().len(), 1);
    mcp.bash("docker volume ls").assert_ok();
}

#[test]
fn nothing_changes_while_the_audit_log_cannot_be_written() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let log = case.state_dir().join("audit.jsonl");
    // Permissions would not stop root.
    std::fs::create_dir_all(&log).unwrap();
    let mut mcp = case.mcp();
    for line in [format!("docker rm {web}"), format!("docker start {web}")] {
        let answer = mcp.bash_answering(&line, |_| yes());
        answer
            .assert_error()
            .assert_has("nothing ran")
            .assert_has("audit.jsonl");
    }
    assert_eq!(case.inspect(&web, "{{.State.Status}}"), "created");
    mcp.bash(&format!("docker inspect {web}")).assert_ok();

    std::fs::remove_dir(log).unwrap();
    mcp.bash_answering(&format!("docker rm {web}"), |_| yes())
        .assert_ok();
}

#[test]
fn fifty_calls_are_served_while_one_waits_for_the_user() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let mut mcp = case.mcp();
    let waiting = mcp.send_bash(&format!("docker rm {web}"));
    let question = mcp.next_question();
    let lines = [
        format!("docker ps -a -f name={web}"),
        format!("docker volume create {web}"),
    ];
    let calls: Vec<u64> = lines
        .iter()
        .cycle()
        .take(50)
        .map(|line| mcp.send_bash(line))
        .collect();
    for call in calls {
        mcp.wait(call).assert_ok().assert_has(&web);
    }
    mcp.answer(&question, yes());
    mcp.wait(waiting).assert_ok();
    assert!(!case.exists("container", &web));
}

#[test]
fn each_answer_applies_to_its_own_question() {
    let case = Lab::shared().case();
    let [web, db] = ["web", "db"].map(|role| create_container(&case, role, ""));
    let mut mcp = case.mcp();
    let [(first, about_web), (second, about_db)] = [&web, &db].map(|name| {
        (
            mcp.send_bash(&format!("docker rm {name}")),
            mcp.next_question(),
        )
    });
    mcp.answer(&about_db, yes());
    mcp.wait(second).assert_ok();
    mcp.answer(&about_web, crate::support::decline());
    mcp.wait(first).assert_error();
    assert_eq!(
        [web, db].map(|name| case.exists("container", &name)),
        [true, false]
    );
}

#[test]
fn an_approval_after_a_cancel_deletes_nothing() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let mut mcp = case.mcp();
    let call = mcp.send_bash(&format!("docker rm {web}"));
    let question = mcp.next_question();
    mcp.cancel(call);
    mcp.answer(&question, yes());
    wait_until("the call has ended", || !audit_events(&case).is_empty());
    mcp.bash("docker version").assert_ok();
    mcp.disconnect();
    assert!(case.exists("container", &web));
}

#[test]
fn a_disconnect_ends_the_server_and_leaves_the_request_waiting() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let mut mcp = case.mcp();
    mcp.send_bash(&format!("docker rm {web}"));
    mcp.next_question();
    mcp.disconnect();
    assert!(case.exists("container", &web));
    assert_eq!(audit_events(&case), ["refused"]);
    assert_shows(&approve_in_terminal(&case), &[&web]);
}
