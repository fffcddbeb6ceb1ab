//! The human at the terminal: progress, prompts, and Ctrl-C.

use std::io::{IsTerminal, Write};

use dialoguer::Input;
use dialoguer::console::Term;

use crate::audit::{self, Entry};
use crate::confirm::{APPROVAL_LIFE, Answer, BY_APPROVE_COMMAND, Request};
use crate::error::{Error, Result};
use crate::job::{Event, Job, Reply};
use crate::session::Dtool;
use crate::text::{one_line, prefix};

/// Piped input is not a human, whatever it says.
fn has_human() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Shows a preview and asks. `None` when the terminal is gone.
///
/// It reads a whole line: a prompt that reads single keys takes "no way" for a yes.
fn prompt(preview: &str, question: &str) -> Option<bool> {
    let term = Term::stderr();
    for line in preview.lines() {
        term.write_line(&one_line(line)).ok()?;
    }
    let typed: String = Input::new()
        .with_prompt(format!("{question} [y/N]"))
        .allow_empty(true)
        .interact_on(&term)
        .ok()?;
    Some(matches!(typed.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Ready when the user or the system asks dtool to stop.
pub async fn interrupted() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        if let (Ok(mut interrupt), Ok(mut terminate), Ok(mut hangup)) = (
            signal(SignalKind::interrupt()),
            signal(SignalKind::terminate()),
            signal(SignalKind::hangup()),
        ) {
            return tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hangup.recv() => {} };
        }
    }
    let _ = tokio::signal::ctrl_c().await;
}

/// Runs a job to its end for the person at the terminal, if there is one.
pub async fn attend(mut job: Job) -> Reply {
    let term = Term::stderr();
    let mut has_progress = false;
    loop {
        let event = job.next().await;
        if std::mem::take(&mut has_progress) {
            let _ = term.clear_line();
        }
        match event {
            Event::Done(reply) => return reply,
            Event::Progress(text) if term.is_term() => {
                has_progress = write!(
                    &term,
                    "{}",
                    prefix(
                        &one_line(&text),
                        usize::from(term.size().1).saturating_sub(1)
                    )
                )
                .is_ok();
            }
            Event::Question(asking) if has_human() => {
                let preview = asking.question.preview.clone();
                let typed = tokio::task::spawn_blocking(move || prompt(&preview, "Go ahead?"));
                let typed = tokio::select! {
                    typed = typed => typed,
                    () = interrupted() => Ok(None),
                };
                if matches!(typed, Ok(Some(true))) {
                    asking.answer(Answer {
                        text: "yes".into(),
                        via: "the user, at the terminal",
                    });
                }
            }
            Event::Progress(_) | Event::Question(_) => {}
        }
    }
}

pub fn approve(dtool: &Dtool) -> Result<String> {
    if !has_human() {
        return Err(Error::NotConfirmed(
            "dtool approve needs a terminal, since only a human may approve".into(),
        ));
    }
    let requests = dtool.waiting.requests();
    if requests.is_empty() {
        return Ok("No request is waiting.".into());
    }
    for request in requests {
        let Some(agreed) = prompt(&request.preview, "Approve?") else {
            break;
        };
        let outcome = settle(dtool, request, agreed)?;
        let _ = Term::stderr().write_line(&format!("{outcome}\n"));
    }
    Ok(String::new())
}

/// Records the answer to a waiting request, and says what follows from it.
fn settle(dtool: &Dtool, request: Request, agreed: bool) -> Result<String> {
    let Request {
        fingerprint, about, ..
    } = request;
    let failed = |error| Error::Failed(format!("cannot record the answer: {error}"));
    if !agreed {
        dtool.waiting.withdraw(&fingerprint);
        let refusal = Entry {
            event: audit::Event::Refused,
            detail: Some(format!("declined by {BY_APPROVE_COMMAND}")),
            ..about
        };
        dtool.audit.append(refusal).map_err(failed)?;
        return Ok("Not approved.".into());
    }
    if !dtool.waiting.is_open(&fingerprint) {
        return Ok("Not approved: this request has expired, or was answered elsewhere.".into());
    }
    let approval = Entry {
        by: Some(BY_APPROVE_COMMAND.into()),
        detail: Some("waits for the command to be repeated".into()),
        ..about
    };
    dtool.audit.append(approval).map_err(failed)?;
    dtool.waiting.approve(&fingerprint).map_err(failed)?;
    Ok(format!(
        "Approved. The agent may repeat this command once in the next {} minutes.",
        APPROVAL_LIFE.as_secs() / 60
    ))
}
