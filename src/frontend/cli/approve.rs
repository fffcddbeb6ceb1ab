//! `dtool approve`: the user answers, in their own terminal, the requests that agents have left waiting.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use dialoguer::console::Term;

use crate::base::units::format_age;
use crate::base::{Error, Result, can_be_project, one_line, text_if};
use crate::frontend::terminal;
use crate::gate::{
    APPROVAL_LIFETIME, Channel, Consent, Gate, Limit, OpenRequest, PendingRequest, always_hint,
};
use crate::session::Session;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Prompts for each request that is waiting, and returns the text to print afterwards.
pub fn answer_waiting(gate: &Gate) -> Result<String> {
    check_user_is_present()?;
    let requests = gate.requests.requests();
    if requests.is_empty() {
        return Ok("No request is waiting.".into());
    }
    let listed_at = Instant::now();
    for pending in requests {
        if answer_request(&pending, listed_at.elapsed(), gate)?.is_break() {
            break;
        }
    }
    Ok(String::new())
}

/// Prompts for requests as they arrive, until the terminal is gone.
pub fn watch(gate: &Gate) -> Result<()> {
    check_user_is_present()?;
    let _watcher_lock = gate
        .requests
        .watch()
        .map_err(|error| Error::Failed(format!("cannot watch for requests: {error}")))?;
    let _ = Term::stderr().write_line("Watching for requests. Ctrl-C ends this.");
    loop {
        // The list is read again after each answer, so that the newest request, which an agent
        // is waiting for, always comes next.
        let mut newest_first = gate.requests.requests().into_iter();
        if let Some(pending) = newest_first.find(|pending| !pending.is_surely_declined())
            && answer_request(&pending, Duration::ZERO, gate)?.is_break()
        {
            return Ok(());
        }
        if !terminal::has_terminal() {
            return Ok(());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Approves in advance whatever can be undone in the session's project. Returns the text to print.
pub fn approve_unattended(session: &Session, lifetime: Duration) -> Result<String> {
    check_user_is_present()?;
    let gate = &session.dtool.gate;
    let project = &session.agent.project;
    if !can_be_project(project) {
        return Err(Error::Failed(format!(
            "{} is no project; run this in the directory where the agent works",
            project.display()
        )));
    }
    if gate.policy.limit(Limit::TrashDays) == 0 {
        return Err(Error::failed(
            "the policy turns backups off, so nothing can be undone and this would approve nothing",
        ));
    }
    gate.approve_unattended(&session.agent, lifetime)
        .map_err(|error| Error::Failed(format!("cannot store the approval: {error}")))?;

    let place = one_line(&project.to_string_lossy());
    let worktrees = text_if(project.join(".git").is_dir(), " and its git worktrees");
    let time = format_age(lifetime.as_secs().cast_signed());
    Ok(format!(
        "For {time}, agents in {place}{worktrees} may do whatever can be undone there.\n\
         They still ask for what cannot be undone, is protected, is another project's or leaves the sandbox.\n\
         `dtool approve --revoke unattended` ends this, and `dtool status` shows what they have left."
    ))
}

fn check_user_is_present() -> Result<()> {
    if let Some(client) = terminal::controlling_agent() {
        return Err(Error::NotConfirmed(format!(
            "{} The user can run `dtool approve` in their own terminal; then repeat the command that was not confirmed.",
            terminal::no_prompt_message(client)
        )));
    }
    if !terminal::has_terminal() {
        return Err(Error::NotConfirmed(
            "dtool approve needs a terminal, since only a human may approve".into(),
        ));
    }
    Ok(())
}

/// Prompts for one request, and records the answer. Returns `Break` if the terminal is gone.
fn answer_request(
    pending: &PendingRequest,
    since_listed: Duration,
    gate: &Gate,
) -> Result<ControlFlow<()>> {
    let history = describe_history(pending, since_listed);
    let preview = format!("{}\n{history}", pending.request.preview);
    let hint = always_hint(&pending.request.offers);
    let offers_always = hint.is_some();
    let Some(typed) = terminal::prompt(&preview, "Approve?", hint) else {
        return Ok(ControlFlow::Break(()));
    };

    let request = OpenRequest::new(&pending.request, gate);
    let outcome = record_answer(&request, Consent::parse(&typed, offers_always))
        .map_err(|error| Error::Failed(format!("cannot record the answer: {error}")))?;
    let _ = Term::stderr().write_line(&format!("{outcome}\n"));
    Ok(ControlFlow::Continue(()))
}

/// Says when a request was made, and when it was declined. Its times are as of `since_listed` ago.
fn describe_history(pending: &PendingRequest, since_listed: Duration) -> String {
    let ago = |age_when_listed: Duration| {
        let seconds = (age_when_listed + since_listed).as_secs();
        format_age(seconds.try_into().unwrap_or(i64::MAX))
    };
    let asked = format!("Asked {} ago.", ago(pending.age));
    let Some((decline, decline_age)) = &pending.declined else {
        return asked;
    };
    let when = ago(*decline_age);
    if decline.is_certain() {
        format!("{asked} It was declined {when} ago, by {}.", decline.via)
    } else {
        format!("{asked} Its form was declined {when} ago, in the MCP client.")
    }
}

/// Records the answer to a request, and returns a message that says what follows from it.
fn record_answer(request: &OpenRequest, consent: Consent) -> std::io::Result<String> {
    if consent == Consent::No {
        request.refuse(Channel::ApproveCommand)?;
        return Ok("Not approved. The agent is told not to retry. To change your mind, have it repeat the command and then run `dtool approve`.".into());
    }
    let is_always = consent == Consent::Always;
    if !request.approve(Channel::ApproveCommand, is_always)? {
        return Ok("Not approved: this request has expired, or was answered elsewhere.".into());
    }
    let minutes = APPROVAL_LIFETIME.as_secs() / 60;
    let list_hint = text_if(
        is_always,
        " `dtool approve --list` shows the stored approvals.",
    );
    Ok(format!(
        "Approved. The agent may run this command once in the next {minutes} minutes.{list_hint}"
    ))
}
