//! What is lost comes back, and what cannot is said to be final.

mod containers;
mod databases;
mod folders;
mod kills;
mod trash;
mod trees;

use std::path::PathBuf;

use regex::Regex;

use crate::daily::{IDLE, replica};
use crate::support::{Answer, BUSYBOX, Case, Mcp, yes};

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
