//! The human at the terminal: progress, prompts, and Ctrl-C.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use dialoguer::Input;
use dialoguer::console::Term;

use super::agents::agent_client;
use super::worker;
use crate::answer::{Event, Job, Reply};
use crate::base::units::age;
use crate::base::{Error, Result, one_line, prefix, when};
use crate::gate::{APPROVAL_LIFE, Answer, Channel, Filed, Pending, Question, always_hint};
use crate::session::Dtool;

/// Piped input is not a human, whatever it says.
fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// What was typed before a question showed is no answer to it.
fn discard_type_ahead() {
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
}

/// Shows a preview and asks. Gives `yes`, `no` or `always`, and `None` when the terminal is gone.
///
/// It reads a whole line: a prompt that reads single keys takes "no way" for a yes.
fn prompt(preview: &str, question: &str, always: Option<String>) -> Option<&'static str> {
    let (term, offer) = (Term::stderr(), always.map(|hint| format!("Type {hint}.")));
    for line in preview.lines().chain(offer.as_deref()) {
        term.write_line(&one_line(line)).ok()?;
    }
    discard_type_ahead();
    let typed: String = Input::new()
        .with_prompt(format!("{question} [y/N]"))
        .allow_empty(true)
        .interact_on(&term)
        .ok()?;
    Some(match typed.trim().to_lowercase().as_str() {
        "y" | "yes" => "yes",
        "always" if offer.is_some() => "always",
        _ => "no",
    })
}

/// Ready when the user or the system asks dtool to stop.
pub async fn interrupted() {
    match worker::is_worker() {
        true => worker::interrupted().await,
        false => signalled().await,
    }
}

pub async fn signalled() {
    use tokio::signal::unix::{SignalKind, signal};
    match [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ]
    .map(signal)
    {
        [Ok(mut interrupt), Ok(mut terminate), Ok(mut hangup)] => {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hangup.recv() => {} }
        }
        _ => drop(tokio::signal::ctrl_c().await),
    }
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
                let width = usize::from(term.size().1).saturating_sub(1);
                has_progress = write!(&term, "{}", prefix(&one_line(&text), width)).is_ok();
            }
            Event::Question(_) if !has_terminal() => {}
            Event::Question(_) if let Some(client) = agent_client() => {
                let _ = term.write_line(&no_prompt_under(client));
            }
            Event::Question(asking) => {
                let Question { preview, always } = asking.question.clone();
                let typed =
                    tokio::task::spawn_blocking(move || prompt(&preview, "Go ahead?", always));
                let typed = tokio::select! {
                    typed = typed => typed,
                    () = interrupted() => Ok(None),
                };
                if let Ok(Some(text)) = typed {
                    asking.answer(Answer {
                        text: text.into(),
                        via: "the user, at the terminal",
                    });
                }
            }
            Event::Progress(_) => {}
        }
    }
}

fn no_prompt_under(client: &str) -> String {
    format!("dtool offers no prompt under {client}, since only a human may approve.")
}

pub fn approve(dtool: &Dtool) -> Result<String> {
    if let Some(client) = agent_client() {
        return Err(Error::NotConfirmed(format!(
            "{} The user can run `dtool approve` in their own terminal; then repeat the command that was not confirmed.",
            no_prompt_under(client)
        )));
    }
    if !has_terminal() {
        return Err(Error::NotConfirmed(
            "dtool approve needs a terminal, since only a human may approve".into(),
        ));
    }
    let (requests, listed) = (dtool.gate.waiting.requests(), Instant::now());
    if requests.is_empty() {
        return Ok("No request is waiting.".into());
    }
    for pending in requests {
        let history = history(&pending, listed.elapsed());
        let preview = format!("{}\n{history}", pending.request.preview);
        let always = always_hint(&pending.request.offers);
        let Some(typed) = prompt(&preview, "Approve?", always) else {
            break;
        };
        let filed = Filed::new(pending.request, &dtool.gate);
        let outcome = settle(&filed, typed)
            .map_err(|error| Error::Failed(format!("cannot record the answer: {error}")))?;
        let _ = Term::stderr().write_line(&format!("{outcome}\n"));
    }
    Ok(String::new())
}

/// `since` is the time that has passed since the request was read.
fn history(pending: &Pending, since: Duration) -> String {
    let ago = |time: Duration| age((time + since).as_secs().try_into().unwrap_or(i64::MAX));
    let asked = format!("Asked {} ago.", ago(pending.age));
    match &pending.declined {
        Some((via, time)) if via == Channel::Form.credit() => {
            format!(
                "{asked} Its form was declined {} ago, in the MCP client.",
                ago(*time)
            )
        }
        Some((via, time)) => format!("{asked} It was declined {} ago, by {via}.", ago(*time)),
        None => asked,
    }
}

/// Records the answer to a waiting request, and says what follows from it.
fn settle(filed: &Filed, typed: &str) -> std::io::Result<String> {
    Ok(if typed == "no" {
        filed.refuse()?;
        "Not approved.".into()
    } else if filed.approve(Channel::ApproveCommand, typed == "always")? {
        format!(
            "Approved. The agent may run this command once in the next {} minutes.{}",
            APPROVAL_LIFE.as_secs() / 60,
            when(
                typed == "always",
                " `dtool approve --list` shows what now stands."
            )
        )
    } else {
        "Not approved: this request has expired, or was answered elsewhere.".into()
    })
}
