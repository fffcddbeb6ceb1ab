//! An agent's everyday commands (run, exec, build and compose), and when they need approval.

mod accurate_output;
mod build;
mod child_processes;
mod compose;
mod compose_down;
mod containers;
mod copied_mask;
mod databases;
mod exec;
mod files;
mod hidden_losses;
mod interruptions;
mod long_jobs;
mod read_only_exec;
mod recent_docker;
mod resolved_project;
mod sandbox;
mod shell;
mod side_effects;
mod stored_approvals;
mod volume_owners;
mod working_day;

use serde_json::json;

use crate::support::{Answer, BUSYBOX, Case, Mcp, accept, yes};

/// A service that stays up, and that stops immediately on SIGTERM.
pub const IDLE: &str = "image: 'lab/busybox:1', command: sleep 600, init: true";

/// Runs a command line, and checks that it succeeds without asking for approval.
#[track_caller]
fn run_without_approval(mcp: &mut Mcp, line: &str) -> Answer {
    let answer = mcp.bash(line);
    assert!(answer.questions.is_empty(), "{line} asked: {}", answer.text);
    assert!(!answer.is_error, "{line} failed: {}", answer.text);
    answer
}

/// Checks that a command line asks for approval once and names `reason`, and declines it.
#[track_caller]
fn assert_asks(mcp: &mut Mcp, line: &str, reason: &str) {
    let answer = mcp.bash(line);
    let [question] = answer.questions.as_slice() else {
        panic!("{line} did not ask once: {}", answer.text);
    };
    // The first line is the command itself, which could contain `reason` by chance.
    let (_, reasons) = question.message.split_once('\n').unwrap();
    assert!(
        reasons.contains(reason),
        "no {reason:?} in:\n{}",
        question.message
    );
    answer.assert_error().assert_has("not confirmed");
}

/// Approves a command line, and checks that it asked once and succeeded.
#[track_caller]
fn run_approved(mcp: &mut Mcp, line: &str) -> Answer {
    let answer = mcp.bash_answering(line, |_| yes());
    assert_eq!(answer.questions.len(), 1, "{line}: {}", answer.text);
    answer.assert_ok();
    answer
}

/// Answers `always` to a command line, and checks that it asked once and succeeded.
#[track_caller]
fn run_approved_always(mcp: &mut Mcp, line: &str) -> Answer {
    let answer = mcp.bash_answering(line, |_| accept(json!({"confirm": "always"})));
    assert_eq!(answer.questions.len(), 1, "{line}: {}", answer.text);
    answer.assert_ok();
    answer
}

/// Writes `compose.yaml`. Each service is the inside of a YAML flow mapping.
/// Networks are slow to set up, so a service gets none unless it names one.
fn write_services(case: &Case, services: &[(&str, &str)], rest: &str) {
    let entry = |(name, body): &(&str, &str)| {
        if body.contains("network") {
            format!("  {name}: {{{body}}}\n")
        } else {
            format!("  {name}: {{{body}, network_mode: none}}\n")
        }
    };
    let services: String = services.iter().map(entry).collect();
    case.write("compose.yaml", format!("services:\n{services}{rest}\n"));
}

/// Returns the name of a service's first container.
pub fn replica(case: &Case, service: &str) -> String {
    format!("{}-{service}-1", case.name("app"))
}

fn id_of(case: &Case, name: &str) -> String {
    case.inspect(name, "{{.Id}}")
}

fn is_running(case: &Case, name: &str) -> bool {
    case.inspect(name, "{{.State.Running}}") == "true"
}

/// Returns a `docker run` command for the test image, with no network to set up.
fn docker_run(flags: &str, command: &str) -> String {
    format!("docker run --network none {flags} {BUSYBOX} {command}")
}

/// Sets a policy under which a program that may write asks, despite its checkpoint.
fn confirm_exec(case: &Case) {
    case.write_policy("version = 1\n[verbs]\nconfirm = ['exec']");
}

fn allow_exec(case: &Case, more: &str) {
    case.write_policy(&format!(
        "version = 1\n[verbs]\nallow = ['exec', 'compose exec', 'compose run']\n{more}"
    ));
}
