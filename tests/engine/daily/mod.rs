//! An agent's day: run, exec, build and compose, inside the sandbox and at its edge.

mod build;
mod compose;
mod containers;
mod copied_mask;
mod current;
mod databases;
mod day;
mod exec;
mod files;
mod frozen;
mod hidden_losses;
mod interruptions;
mod long_jobs;
mod looking;
mod lossless;
mod orphans;
mod owners;
mod sandbox;
mod shell;
mod side_effects;
mod standing;
mod true_answers;

use serde_json::json;

use crate::support::{Answer, BUSYBOX, Case, Mcp, accept, yes};

/// A service that stays up, and that stops at once when told to.
pub const IDLE: &str = "image: 'lab/busybox:1', command: sleep 600, init: true";

/// Runs a line that must succeed with no question.
#[track_caller]
fn unasked(mcp: &mut Mcp, line: &str) -> Answer {
    let answer = mcp.bash(line);
    assert!(answer.questions.is_empty(), "{line} asked: {}", answer.text);
    assert!(!answer.is_error, "{line} failed: {}", answer.text);
    answer
}

/// Declines a line that must ask once, and checks that the question names `reason`.
#[track_caller]
fn asks(mcp: &mut Mcp, line: &str, reason: &str) {
    let answer = mcp.bash(line);
    let [question] = answer.questions.as_slice() else {
        panic!("{line} did not ask once: {}", answer.text);
    };
    // A question starts with the command, which must not pass for the reason.
    let (_, reasons) = question.message.split_once('\n').unwrap();
    assert!(
        reasons.contains(reason),
        "no {reason:?} in:\n{}",
        question.message
    );
    answer.assert_error().assert_has("not confirmed");
}

/// Approves a line that must ask once and then succeed.
#[track_caller]
fn approved(mcp: &mut Mcp, line: &str) -> Answer {
    let answer = mcp.bash_answering(line, |_| yes());
    assert_eq!(answer.questions.len(), 1, "{line}: {}", answer.text);
    answer.assert_ok();
    answer
}

/// Answers `always` to a line that must ask once and then succeed.
#[track_caller]
fn always(mcp: &mut Mcp, line: &str) -> Answer {
    let answer = mcp.bash_answering(line, |_| accept(json!({"confirm": "always"})));
    assert_eq!(answer.questions.len(), 1, "{line}: {}", answer.text);
    answer.assert_ok();
    answer
}

/// Writes `compose.yaml`. Each service is the inside of a YAML flow mapping.
/// Networks are slow to set up, so a service gets none unless it names one.
fn write_services(case: &Case, services: &[(&str, &str)], rest: &str) {
    let entry = |(name, body): &(&str, &str)| match body.contains("network") {
        true => format!("  {name}: {{{body}}}\n"),
        false => format!("  {name}: {{{body}, network_mode: none}}\n"),
    };
    let services: String = services.iter().map(entry).collect();
    case.write("compose.yaml", format!("services:\n{services}{rest}\n"));
}

/// The name of a service's first container.
pub fn replica(case: &Case, service: &str) -> String {
    format!("{}-{service}-1", case.name("app"))
}

fn id(case: &Case, name: &str) -> String {
    case.inspect(name, "{{.Id}}")
}

fn is_running(case: &Case, name: &str) -> bool {
    case.inspect(name, "{{.State.Running}}") == "true"
}

/// `docker run` of the test image, with no network to set up.
fn run(flags: &str, command: &str) -> String {
    format!("docker run --network none {flags} {BUSYBOX} {command}")
}

fn allow_exec(case: &Case, more: &str) {
    case.write_policy(&format!(
        "version = 1\n[verbs]\nallow = ['exec', 'compose exec', 'compose run']\n{more}"
    ));
}
