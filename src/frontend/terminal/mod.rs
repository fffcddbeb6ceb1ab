//! Runs a job from a terminal or a shell: shows its progress, and gets the user's approval.

mod prompt;
mod runtime;
mod signals;

use std::io::Write;
use std::time::{Duration, Instant};

use dialoguer::console::Term;

use super::agents;
use super::waiting::ApprovalUi;
use crate::base::{byte_prefix, one_line};
use crate::gate::{APPROVAL_LIFETIME, Answer};
use crate::job::{Asking, Event, Job, Reply};
pub use prompt::{
    TERMINAL_APPROVER, ask_yes_or_no, confirm, controlling_agent, has_terminal, has_user,
    no_prompt_message, prompt, require_approval,
};
pub use runtime::block_on;
pub use signals::{
    INTERRUPTED_STATUS, STOP_SIGNALS, until_interrupted, wait_for_interrupt, wait_for_signal,
};

/// An agent client may kill a command that prints nothing for minutes.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(60);
const MAX_HEARTBEAT_BYTES: usize = 80;

/// Runs a job to its end. If a user is at the terminal, it shows progress and prompts there.
pub async fn run_interactively(mut job: Job) -> Reply {
    let term = Term::stderr();
    let mut shows_progress = false;
    loop {
        let event = job.next().await;
        if shows_progress {
            let _ = term.clear_line();
            shows_progress = false;
        }
        match event {
            Event::Done(reply) => return reply,
            Event::Progress(text) if term.is_term() => {
                let (_rows, columns) = term.size();
                let width = usize::from(columns).saturating_sub(1);
                let line = one_line(&text);
                shows_progress = write!(&term, "{}", byte_prefix(&line, width)).is_ok();
            }
            Event::Progress(_) => {}
            Event::Question(asking) if !has_terminal() => wait_for_answer(asking, true).await,
            Event::Question(asking) if let Some(client) = controlling_agent() => {
                let _ = term.write_line(&no_prompt_message(client));
                wait_for_answer(asking, true).await;
            }
            Event::Question(asking) => ask_at_terminal(asking).await,
        }
    }
}

/// Runs a job to its end without prompting, so only `dtool approve --watch` or a dialog can approve.
///
/// If `stderr_has_reader`, it prints a line of progress there about once a minute.
pub async fn run_without_prompt(mut job: Job, stderr_has_reader: bool) -> Reply {
    let mut last_heartbeat = Instant::now();
    loop {
        match job.next().await {
            Event::Done(reply) => return reply,
            Event::Question(asking) => wait_for_answer(asking, stderr_has_reader).await,
            Event::Progress(text) => {
                if stderr_has_reader && last_heartbeat.elapsed() > HEARTBEAT_INTERVAL {
                    let line = one_line(&text);
                    let line = byte_prefix(&line, MAX_HEARTBEAT_BYTES);
                    let _ = writeln!(std::io::stderr(), "[{line}]");
                    last_heartbeat = Instant::now();
                }
            }
        }
    }
}

/// Prompts the user. An interrupt leaves the prompt unanswered.
async fn ask_at_terminal(asking: Asking) {
    // A terminal can scroll, so it gets the whole preview.
    let preview = asking.question.whole.clone();
    let always_hint = asking.question.always.clone();
    let prompting = tokio::task::spawn_blocking(move || prompt(&preview, "Go ahead?", always_hint));
    let typed = tokio::select! {
        typed = prompting => typed.ok().flatten(),
        () = wait_for_interrupt() => None,
    };
    if let Some(text) = typed {
        asking.answer(Answer {
            text,
            via: TERMINAL_APPROVER,
        });
    }
}

/// Waits for an answer from `dtool approve --watch` or a dialog. With neither, the prompt goes unanswered.
async fn wait_for_answer(asking: Asking, stderr_has_reader: bool) {
    let Some(ui) = ApprovalUi::offer(&asking) else {
        return;
    };
    if stderr_has_reader {
        let _ = writeln!(std::io::stderr(), "[{}]", ui.notice(&asking));
    }
    let timeout = match ui {
        ApprovalUi::Watcher => APPROVAL_LIFETIME,
        ApprovalUi::Dialog => agents::longest_wait(),
    };
    ui.wait(asking, timeout).await;
}
