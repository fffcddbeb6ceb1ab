//! The human at the terminal: progress, prompts, and Ctrl-C.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use dialoguer::Input;
use dialoguer::console::Term;

use super::agents::agent_client;
use super::shim::mark::Mark;
use super::worker;
use crate::base::units::age;
use crate::base::{Error, Result, byte_prefix, one_line, text_if};
use crate::gate::{
    APPROVAL_LIFE, Answer, Channel, Consent, OpenRequest, PendingRequest, Question, always_hint,
};
use crate::job::{Asking, Event, Job, Reply};
use crate::session::Dtool;

pub const AT_THE_TERMINAL: &str = "the user, at the terminal";
/// A client may end a command that says nothing for minutes.
const HEARTBEAT: Duration = Duration::from_secs(60);
const WATCH_POLL: Duration = Duration::from_millis(100);

/// Piped input is not a human, whatever it says.
fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// What was typed before a question showed is no answer to it.
fn discard_type_ahead() {
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
}

/// Shows a preview and asks. Gives the line that was typed, or `None` when the terminal is gone.
///
/// It reads a whole line: a prompt that reads single keys takes "no way" for a yes.
fn prompt(preview: &str, question: &str, always: Option<String>) -> Option<String> {
    let (term, offer) = (Term::stderr(), always.map(|hint| format!("Type {hint}.")));
    for line in preview.lines().chain(offer.as_deref()) {
        term.write_line(&one_line(line)).ok()?;
    }
    discard_type_ahead();
    Input::new()
        .with_prompt(format!("{question} [y/N]"))
        .allow_empty(true)
        .interact_on(&term)
        .ok()
}

fn says_yes(preview: &str) -> bool {
    let typed = prompt(preview, "Go ahead?", None);
    typed.is_some_and(|typed| Consent::parse(&typed, false) == Consent::Yes)
}

/// Ready when the user or the system asks dtool to stop.
pub async fn interrupted() {
    match worker::is_worker() {
        true => worker::interrupted().await,
        false => drop(signalled().await),
    }
}

/// Returns the signal's number.
pub async fn signalled() -> i32 {
    use tokio::signal::unix::{SignalKind, signal};
    let heard = |kind: SignalKind| {
        Box::pin(async move {
            match signal(kind) {
                Ok(mut listener) => listener.recv().await,
                Err(_) => std::future::pending().await,
            };
            kind.as_raw_value()
        })
    };
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    futures_util::future::select_all(kinds.map(heard)).await.0
}

/// A server needs a thread for its jobs. One command starts faster without.
pub fn on_runtime<T>(has_worker: bool, work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut runtime = match has_worker {
        true => tokio::runtime::Builder::new_multi_thread(),
        false => tokio::runtime::Builder::new_current_thread(),
    };
    // The work is waiting. A second worker only adds a hand-over between threads for each log line.
    let runtime = runtime
        .worker_threads(1)
        .enable_all()
        .build()
        .map_err(Error::failed)?;
    let outcome = runtime.block_on(work);
    // Dropping the tasks ends their children. A read of stdin cannot be ended, so it is not waited for.
    runtime.shutdown_timeout(Duration::from_millis(50));
    outcome
}

/// A first interrupt lets the work say what state it leaves. A second does not wait for that.
pub async fn until_interrupted(
    dtool: &Dtool,
    work: impl Future<Output = Result<Reply>>,
) -> Result<Reply> {
    let twice = async {
        interrupted().await;
        dtool.shutdown.cancel();
        let _ = tokio::time::timeout(Duration::from_secs(5), interrupted()).await;
    };
    tokio::select! {
        biased;
        () = twice => Ok(Reply { text: "interrupted; check the current state before you retry".into(), status: 130 }),
        reply = work => reply,
    }
}

/// Runs a job to its end with no prompt. `is_heard` is whether stderr leads to a reader.
pub async fn overhear(mut job: Job, is_heard: bool) -> Reply {
    let mut silent_since = Instant::now();
    loop {
        match job.next().await {
            Event::Done(reply) => return reply,
            Event::Question(asking) => leave_to_watcher(asking, is_heard).await,
            Event::Progress(text) if is_heard && silent_since.elapsed() > HEARTBEAT => {
                let _ = writeln!(std::io::stderr(), "[{}]", byte_prefix(&one_line(&text), 80));
                silent_since = Instant::now();
            }
            Event::Progress(_) => {}
        }
    }
}

async fn leave_to_watcher(asking: Asking, is_heard: bool) {
    if asking.is_watched() {
        if is_heard {
            let _ = writeln!(std::io::stderr(), "[{}]", asking.watcher_notice());
        }
        asking.leave_to_watcher().await;
    }
}

/// What this process runs under, if a model may hold its terminal.
pub fn overseer() -> Option<&'static str> {
    agent_client().or_else(|| Mark::inherited().map(|_| "dtool shell"))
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
                has_progress = write!(&term, "{}", byte_prefix(&one_line(&text), width)).is_ok();
            }
            Event::Question(asking) if !has_terminal() => leave_to_watcher(asking, true).await,
            Event::Question(asking) if let Some(client) = overseer() => {
                let _ = term.write_line(&no_prompt_under(client));
                leave_to_watcher(asking, true).await;
            }
            Event::Question(asking) => {
                // A terminal can scroll.
                let Question { whole, always, .. } = asking.question.clone();
                let typed =
                    tokio::task::spawn_blocking(move || prompt(&whole, "Go ahead?", always));
                let typed = tokio::select! {
                    typed = typed => typed,
                    () = interrupted() => Ok(None),
                };
                if let Ok(Some(text)) = typed {
                    asking.answer(Answer {
                        text,
                        via: AT_THE_TERMINAL,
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

/// Whether a person agrees to a change. Where there is none to ask, the command itself is the yes.
pub fn agrees(preview: &str) -> bool {
    match has_terminal() && overseer().is_none() {
        true => says_yes(preview),
        false => writeln!(std::io::stdout(), "{preview}").is_ok(),
    }
}

/// Succeeds only after a person's yes.
pub fn insist(preview: &str) -> Result<()> {
    let cause = match overseer() {
        Some(client) => no_prompt_under(client),
        None if !has_terminal() => "this needs a terminal, since only a human may approve".into(),
        None if says_yes(preview) => return Ok(()),
        None => "nothing was deleted".into(),
    };
    Err(Error::NotConfirmed(cause))
}

pub fn approve(dtool: &Dtool, stays: bool) -> Result<String> {
    if let Some(client) = overseer() {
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
    let waiting = &dtool.gate.requests;
    if !stays {
        let requests = waiting.requests();
        let none = text_if(requests.is_empty(), "No request is waiting.");
        return answer(requests, dtool).map(|_| none);
    }
    let _watching = waiting
        .watch()
        .map_err(|error| Error::Failed(format!("cannot watch for requests: {error}")))?;
    let _ = Term::stderr().write_line("Watching for requests. Ctrl-C ends this.");
    // One at a time, so that the newest, which someone waits for, is always next.
    let newest = || {
        let mut requests = waiting.requests().into_iter();
        requests.find(|pending| !pending.is_surely_declined())
    };
    while answer(newest(), dtool)? && has_terminal() {
        std::thread::sleep(WATCH_POLL);
    }
    Ok(String::new())
}

/// False once the terminal is gone.
fn answer(requests: impl IntoIterator<Item = PendingRequest>, dtool: &Dtool) -> Result<bool> {
    let listed = Instant::now();
    for pending in requests {
        let history = history(&pending, listed.elapsed());
        let preview = format!("{}\n{history}", pending.request.preview);
        let always = always_hint(&pending.request.offers);
        let offers_always = always.is_some();
        let Some(typed) = prompt(&preview, "Approve?", always) else {
            return Ok(false);
        };
        let filed = OpenRequest::new(&pending.request, &dtool.gate);
        let outcome = settle(&filed, Consent::parse(&typed, offers_always))
            .map_err(|error| Error::Failed(format!("cannot record the answer: {error}")))?;
        let _ = Term::stderr().write_line(&format!("{outcome}\n"));
    }
    Ok(true)
}

/// `since` is the time that has passed since the request was read.
fn history(pending: &PendingRequest, since: Duration) -> String {
    let ago = |time: Duration| age((time + since).as_secs().try_into().unwrap_or(i64::MAX));
    let asked = format!("Asked {} ago.", ago(pending.age));
    match &pending.declined {
        Some((decline, time)) if !decline.is_certain() => {
            format!(
                "{asked} Its form was declined {} ago, in the MCP client.",
                ago(*time)
            )
        }
        Some((decline, time)) => format!(
            "{asked} It was declined {} ago, by {}.",
            ago(*time),
            decline.via
        ),
        None => asked,
    }
}

/// Records the answer to a waiting request, and says what follows from it.
fn settle(filed: &OpenRequest, consent: Consent) -> std::io::Result<String> {
    Ok(if consent == Consent::No {
        filed.refuse()?;
        "Not approved. The agent is told not to retry. To change your mind, have it repeat the command and then run `dtool approve`.".into()
    } else if filed.approve(Channel::ApproveCommand, consent == Consent::Always)? {
        format!(
            "Approved. The agent may run this command once in the next {} minutes.{}",
            APPROVAL_LIFE.as_secs() / 60,
            text_if(
                consent == Consent::Always,
                " `dtool approve --list` shows the stored approvals."
            )
        )
    } else {
        "Not approved: this request has expired, or was answered elsewhere.".into()
    })
}
