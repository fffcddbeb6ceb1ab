//! Nothing is destroyed without a human who saw what would be lost.

mod advice;
mod answers;
mod audit;
mod chains;
mod elicitation;
mod faults;
mod preview;
mod property;
mod prune;
mod removal;
mod replaced;
mod terminal;

use serde_json::Value;

use crate::support::{Answer, BUSYBOX, Case, yes};

/// Runs a line for a user who says yes to the one question that it must ask.
#[track_caller]
fn approving(case: &Case, line: &str) -> Answer {
    approving_after(case, line, || {})
}

/// Like [`approving`], with `meanwhile` happening while the user reads.
#[track_caller]
fn approving_after(case: &Case, line: &str, mut meanwhile: impl FnMut()) -> Answer {
    let answer = case.mcp().bash_answering(line, |_| {
        meanwhile();
        yes()
    });
    assert_eq!(answer.questions.len(), 1, "{line}\n{}", answer.text);
    answer
}

/// What the user is shown for a line, which they then decline.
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

/// A container that has never run, which is the quickest to make.
fn created(case: &Case, role: &str, flags: &str) -> String {
    let name = case.name(role);
    case.docker(&format!("create --name {name} {flags} {BUSYBOX} true"));
    name
}

fn volume(case: &Case, role: &str, flags: &str) -> String {
    case.docker(&format!("volume create {flags} {}", case.name(role)))
}

/// An image that shares its ID with no other.
fn image(case: &Case, role: &str) -> String {
    let (name, source) = (case.name(role), created(case, "source", ""));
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

/// Answers the newest waiting request with `dtool approve`, and returns all that it printed.
#[track_caller]
fn approve_in_terminal(case: &Case) -> String {
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("Approve?");
    terminal.press("y\n");
    terminal.expect("Approved.")
}
