//! The audit log, which records changes, refusals and approvals.

use super::*;
use crate::support::{Lab, Run};

const VERSION_1: &str = include_str!("audit-v1.jsonl");

/// Returns the lines of `dtool audit`, without their timestamps and their sessions.
fn actions(case: &Case) -> Vec<String> {
    let shown = case.dtool(&["audit"]).succeed();
    let session = format!(" | no-id in {}", case.dir().display());
    let action = |line: &str| line[20..].trim_end_matches(&session).to_owned();
    shown.lines().map(action).collect()
}

#[test]
fn the_log_records_changes_refusals_and_approvals_masked_and_no_reads() {
    let case = Lab::shared().case();
    let web = case.name("web");
    case.bash("docker ps").assert_status(0);
    let create = format!("docker create --name {web} -e DB_PASSWORD=hunter2hunter2 {BUSYBOX}");
    case.bash(&create).assert_status(0);
    let id = case.inspect(&web, "{{.Id}}");
    case.bash("docker login --password hunter2hunter2")
        .assert_status(77);
    run_approved(&case, &format!("docker rm {web}")).assert_ok();

    assert_eq!(
        audit_events(&case),
        [
            "intent", "result", "refused", "approved", "intent", "result"
        ]
    );
    let log = audit_log(&case);
    assert!(log.iter().all(|entry| entry["version"] == 1));
    assert!(!format!("{log:?}").contains("hunter2"), "{log:?}");
    assert_eq!(log[0]["by"], "policy");
    assert_eq!(log[4]["by"], "the user, in the MCP client");
    assert_eq!(log[4]["targets"][0], format!("container {web} {id}"));
    assert_eq!(log[4]["id"], log[5]["id"]);
    let removal = format!("done       docker rm {web} | allowed by the user, in the MCP client");
    assert_eq!(actions(&case)[2..], [format!("{removal} | dtool undo 1")]);
    case.dtool(&["undo", "1"]).succeed();
    let undo = "done       docker undo 1 | allowed by policy";
    assert_eq!(actions(&case)[2..], [&format!("{removal} | undone"), undo]);
}

#[test]
fn an_approval_in_a_terminal_is_recorded_even_if_never_used() {
    let case = Lab::shared().case();
    let line = format!("docker rm {}", create_container(&case, "web", ""));
    case.bash(&line);
    assert_eq!(
        actions(&case),
        [format!("refused    {line} | not confirmed")]
    );
    approve_in_terminal(&case);
    assert_eq!(audit_events(&case), ["refused", "approved"]);
    let allowed = format!("{line} | allowed by the user, with dtool approve");
    assert_eq!(actions(&case), [format!("approved   {allowed}")]);
    case.bash(&line).assert_status(0);
    assert_eq!(
        actions(&case),
        [format!("done       {allowed} | dtool undo 1")]
    );
}

#[test]
fn a_version_1_log_can_still_be_read() {
    let case = Lab::shared().case();
    case.write(case.state_dir().join("audit.jsonl"), VERSION_1);
    let shown = case.dtool(&["audit"]).env("TZ", "EST5").succeed();
    assert_eq!(
        shown.trim_end(),
        "2026-03-02 04:14:41 done       docker volume rm shop_data | allowed by the user, with dtool approve"
    );
}

#[test]
fn a_truncated_last_line_does_not_break_the_log() {
    let case = Lab::shared().case();
    case.write(
        case.state_dir().join("audit.jsonl"),
        &VERSION_1[..VERSION_1.len() - 40],
    );
    case.bash("docker plugin rm x").assert_status(77);
    let shown = case.dtool(&["audit"]).succeed();
    let lines: Vec<&str> = shown.lines().collect();
    assert_eq!(lines.len(), 3, "{shown}");
    assert_shows(lines[0], &["unfinished docker volume rm shop_data"]);
    assert_shows(lines[1], &["line 4", "cannot be read"]);
    assert_shows(lines[2], &["docker plugin rm x"]);
}

#[test]
fn several_processes_write_at_once() {
    let case = Lab::shared().case();
    let line = format!("docker plugin rm {}", "long ".repeat(2000));
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                let mut mcp = case.mcp();
                for call in [(); 10].map(|()| mcp.send_bash(&line)) {
                    mcp.wait(call).assert_has("denied");
                }
            });
        }
    });
    assert_eq!(audit_events(&case), ["refused"; 40]);
}

#[test]
fn a_writer_that_never_releases_the_lock_blocks_no_other() {
    let case = Lab::shared().case();
    let log = std::fs::File::open(case.write(case.state_dir().join("audit.jsonl"), "")).unwrap();
    log.lock().unwrap();
    case.bash("docker plugin rm x").assert_status(77);
    assert_eq!(audit_events(&case), ["refused"]);
}
