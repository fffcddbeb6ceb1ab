//! What is lost comes back, and what cannot is said to be final.

mod containers;
mod databases;
mod fidelity;
mod folders;
mod kills;
mod memory;
mod mounts;
mod property;
mod sets;
mod trash;
mod trees;

use std::path::PathBuf;

use regex::Regex;

use crate::daily::{IDLE, replica};
use crate::support::{Answer, BUSYBOX, Case, Mcp, wait_until, yes};

/// Runs a line that must succeed, with a yes to each of the so many questions that it must ask.
#[track_caller]
fn run(mcp: &mut Mcp, line: &str, questions: usize) -> Answer {
    let answer = mcp.bash_answering(line, |_| yes());
    let asked = Vec::from_iter(answer.questions.iter().map(|it| &it.message));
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
fn shown(answer: &Answer, parts: &[&str]) {
    let question = &answer.questions.first().expect(&answer.text).message;
    for part in parts {
        assert!(question.contains(part), "no {part:?} in:\n{question}");
    }
}

/// The command that an answer gives for taking its loss back.
#[track_caller]
fn way_back(text: &str) -> String {
    let hint = Regex::new(r"undo: (docker undo \d+)\]").unwrap();
    hint.captures(text).expect(text)[1].into()
}

fn trash_of(case: &Case) -> PathBuf {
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
fn inside(case: &Case, container: &str, script: &str) -> String {
    case.docker(&format!(
        "exec {container} sh -c {}",
        shell_words::quote(script)
    ))
}

/// Waits for the server, and returns its answer.
#[track_caller]
fn query(case: &Case, service: &str, client: &str) -> String {
    let mut said = String::new();
    wait_until(&format!("{client} answers"), || {
        let reply = case.try_docker(&format!("exec {} {client}", replica(case, service)));
        said = reply.stdout.trim().into();
        reply.status == 0
    });
    said
}

fn text(case: &Case, file: &str) -> String {
    std::fs::read_to_string(case.dir().join(file)).unwrap_or_default()
}

/// A script whose aim dtool cannot see.
fn on_root(case: &Case, script: &str) -> String {
    case.write("job", script);
    format!("docker run --rm --network none -v .:/app -w /app {BUSYBOX} env sh job")
}
