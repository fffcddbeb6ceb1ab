//! Nothing is destroyed unless the user has seen what would be lost, and has approved it.

mod audit;
mod chains;
mod concurrent_changes;
mod elicitation;
mod faults;
mod preview;
mod property;
mod prune;
mod removal;
mod saved_output;
mod terminal;
mod user_answers;

use serde_json::Value;

use crate::support::{Answer, BUSYBOX, Case, yes};

/// Runs a command line, checks that it asks once, and approves it.
#[track_caller]
fn run_approved(case: &Case, line: &str) -> Answer {
    run_approved_after(case, line, || {})
}

/// Like [`run_approved`], but calls `meanwhile` between the question and the approval.
#[track_caller]
fn run_approved_after(case: &Case, line: &str, mut meanwhile: impl FnMut()) -> Answer {
    let answer = case.mcp().bash_answering(line, |_| {
        meanwhile();
        yes()
    });
    assert_eq!(answer.questions.len(), 1, "{line}\n{}", answer.text);
    answer
}

/// Declines a command line, and returns the preview that the user was shown.
#[track_caller]
fn preview_of(case: &Case, line: &str) -> String {
    let answer = case.mcp().bash(line);
    answer.assert_error().assert_has("not confirmed");
    assert_eq!(answer.questions.len(), 1, "{line}\n{}", answer.text);
    answer.questions[0].message.clone()
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Creates a container without starting it, which is the quickest way to get one.
fn create_container(case: &Case, role: &str, flags: &str) -> String {
    let name = case.name(role);
    case.docker(&format!("create --name {name} {flags} {BUSYBOX} true"));
    name
}

fn create_volume(case: &Case, role: &str, flags: &str) -> String {
    case.docker(&format!("volume create {flags} {}", case.name(role)))
}

/// Creates an image that shares its ID with no other.
fn create_image(case: &Case, role: &str) -> String {
    let name = case.name(role);
    let source = create_container(case, "source", "");
    case.docker(&format!("commit -c 'LABEL role={name}' {source} {name}"));
    case.docker(&format!("rm {source}"));
    name
}

fn first_volume_of(case: &Case, container: &str) -> String {
    case.inspect(container, "{{(index .Mounts 0).Name}}")
}

/// Starts the case's compose project. `db` has the named volume `data`, and `web` an anonymous one.
fn start_project(case: &Case) {
    let service = format!("image: {BUSYBOX}, command: sleep 600, stop_grace_period: 0s");
    case.write(
        "compose.yaml",
        format!(
            "services:\n  db: {{{service}, volumes: ['data:/data']}}\n  \
             web: {{{service}, volumes: [/cache], depends_on: [db]}}\nvolumes:\n  data:\n"
        ),
    );
    case.docker("compose up -d");
}

fn audit_log(case: &Case) -> Vec<Value> {
    let text = std::fs::read_to_string(case.state_dir().join("audit.jsonl")).unwrap_or_default();
    let entries = text.lines().map(|line| serde_json::from_str(line).unwrap());
    entries.collect()
}

fn audit_events(case: &Case) -> Vec<String> {
    let event = |entry: &Value| entry["event"].as_str().unwrap().to_owned();
    audit_log(case).iter().map(event).collect()
}

/// Approves the newest pending request with `dtool approve`, and returns all that it printed.
#[track_caller]
fn approve_in_terminal(case: &Case) -> String {
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("Approve?");
    terminal.press("y\n");
    terminal.expect("Approved.")
}
