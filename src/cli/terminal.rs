//! The human at the terminal: progress, prompts, and Ctrl-C.

use std::io::{IsTerminal, Write};

use dialoguer::Confirm;
use dialoguer::console::Term;

use crate::confirm::{APPROVAL_LIFE, Answer};
use crate::error::{Error, Result};
use crate::job::{Event, Job, Reply};
use crate::session::Dtool;
use crate::text::{one_line, prefix};

/// Piped input is not a human, whatever it says.
fn has_human() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Shows a preview and asks. The default is no.
fn prompt(preview: &str, question: &str) -> bool {
    preview
        .lines()
        .for_each(|line| eprintln!("{}", one_line(line)));
    let answer = Confirm::new()
        .with_prompt(question)
        .default(false)
        .wait_for_newline(true)
        .interact_opt();
    // An interrupted prompt leaves the cursor hidden.
    let _ = Term::stderr().show_cursor();
    matches!(answer, Ok(Some(true)))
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
                let agreed = tokio::task::spawn_blocking(move || prompt(&preview, "Go ahead?"))
                    .await
                    .unwrap_or(false);
                asking.answer(Answer {
                    text: if agreed { "yes" } else { "no" }.into(),
                    via: "the user, at the terminal",
                });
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
    for request in &requests {
        if prompt(&request.preview, "Approve?") {
            dtool
                .waiting
                .approve(&request.fingerprint)
                .map_err(|error| Error::Failed(format!("cannot store the approval: {error}")))?;
            eprintln!(
                "Approved. The agent may repeat this command once in the next {} minutes.\n",
                APPROVAL_LIFE.as_secs() / 60
            );
        } else {
            dtool.waiting.withdraw(&request.fingerprint);
            eprintln!("Not approved.\n");
        }
    }
    Ok(if requests.is_empty() {
        "No request is waiting."
    } else {
        ""
    }
    .into())
}
