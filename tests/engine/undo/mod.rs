//! `docker undo` restores what a command removed, and dtool says so when it cannot.

mod checkpoints;
mod containers;
mod crashes;
mod databases;
mod directories;
mod file_groups;
mod file_trees;
mod memory;
mod metadata;
mod mounts;
mod property;
mod trash;

use std::path::PathBuf;

use regex::Regex;

use crate::daily::{IDLE, replica};
use crate::support::{Answer, BUSYBOX, Case, Mcp, wait_until, yes};

/// Runs and approves a command line. Checks that it succeeds and asks exactly `questions` times.
#[track_caller]
fn run_approved(mcp: &mut Mcp, line: &str, questions: usize) -> Answer {
    let answer = mcp.bash_answering(line, |_| yes());
    let asked: Vec<_> = answer
        .questions
        .iter()
        .map(|question| &question.message)
        .collect();
    assert_eq!(
        asked.len(),
        questions,
        "{line}\n{asked:#?}\n{}",
        answer.text
    );
    answer.assert_ok();
    answer
}

#[track_caller]
fn assert_prompt_shows(answer: &Answer, parts: &[&str]) {
    let question = &answer.questions.first().expect(&answer.text).message;
    for part in parts {
        assert!(question.contains(part), "no {part:?} in:\n{question}");
    }
}

/// Returns the `docker undo N` command that an answer offers.
#[track_caller]
fn undo_command(text: &str) -> String {
    let hint = Regex::new(r"undo: (docker undo \d+)\]").unwrap();
    hint.captures(text).expect(text)[1].into()
}

fn trash_directory(case: &Case) -> PathBuf {
    case.state_dir().join("trash")
}

/// Runs a script with the real docker, on a volume at `/v`.
#[track_caller]
fn on_volume(case: &Case, volume: &str, script: &str) -> String {
    let script = shell_words::quote(script);
    case.docker(&format!(
        "run --rm --network none -v {volume}:/v -w /v {BUSYBOX} sh -c {script}"
    ))
}

/// Runs a script with the real docker, in a container.
#[track_caller]
fn in_container(case: &Case, container: &str, script: &str) -> String {
    case.docker(&format!(
        "exec {container} sh -c {}",
        shell_words::quote(script)
    ))
}

/// Repeats a client command until it succeeds, and returns its output.
#[track_caller]
fn query(case: &Case, service: &str, client: &str) -> String {
    let mut output = String::new();
    wait_until(&format!("{client} answers"), || {
        let reply = case.try_docker(&format!("exec {} {client}", replica(case, service)));
        output = reply.stdout.trim().into();
        reply.status == 0
    });
    output
}

fn read_file(case: &Case, file: &str) -> String {
    std::fs::read_to_string(case.dir().join(file)).unwrap_or_default()
}

/// Returns a command that runs a script on the project directory, in a way that dtool cannot
/// analyze.
fn script_on_project(case: &Case, script: &str) -> String {
    case.write("job", script);
    format!("docker run --rm --network none -v .:/app -w /app {BUSYBOX} env sh job")
}
