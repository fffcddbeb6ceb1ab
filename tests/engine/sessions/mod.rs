//! What a session owns, the approvals that the user gives in advance, and how the user stays informed.

mod dialog;
mod leftovers;
mod own_objects;
mod real_tools;
mod unattended;

use crate::support::{BUSYBOX, Case};

/// Makes a container that runs until it is told to stop.
const SLEEPER: &str = "--init --network none";

fn allow_own_objects(case: &Case) {
    case.write_policy("version = 1\n[approvals]\nown-objects = 'allow'");
}

/// Answers the newest request in the user's terminal, and returns what was shown.
fn answer(case: &Case, typed: &str) -> String {
    let mut terminal = case.terminal(&["approve", "--watch"]);
    terminal.expect("Approve? [y/N]");
    terminal.press(&format!("{typed}\n"));
    terminal.expect("Approved.")
}

/// Writes a project of one service, `db`, with a named and an anonymous volume.
fn write_project(case: &Case) {
    let service = format!(
        "image: '{BUSYBOX}', init: true, command: sleep 600, volumes: ['data:/data', '/scratch']"
    );
    case.write(
        "compose.yaml",
        format!("services: {{db: {{{service}}}}}\nvolumes: {{data: {{}}}}\n"),
    );
}
