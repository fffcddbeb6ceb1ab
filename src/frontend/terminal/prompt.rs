//! Asks the user for approval at the terminal.
//!
//! Only a human may approve. So dtool does not prompt if its input is piped, or if it runs under an
//! agent client, where a model could type the answer.

use std::io::{IsTerminal, Write};

use dialoguer::Input;
use dialoguer::console::Term;
use rustix::termios::{QueueSelector, tcflush};

use crate::base::{Error, Result, one_line};
use crate::frontend::agents::agent_client;
use crate::frontend::shim::shell_info::ShellInfo;
use crate::gate::Consent;

/// How the audit log names whoever answers at the terminal.
pub const TERMINAL_APPROVER: &str = "the user, at the terminal";

const GO_AHEAD: &str = "Go ahead?";

/// Whether both stdin and stderr are a terminal.
pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Returns the name of the agent client or the `dtool shell` that this process runs under.
///
/// If there is one, a model may control the terminal.
pub fn controlling_agent() -> Option<&'static str> {
    agent_client().or_else(|| ShellInfo::from_environment().map(|_| "dtool shell"))
}

/// Whether a person, and no model, is at the terminal.
pub fn has_user() -> bool {
    has_terminal() && controlling_agent().is_none()
}

pub fn no_prompt_message(client: &str) -> String {
    format!("dtool offers no prompt under {client}, since only a human may approve.")
}

/// Shows a preview and a question. Returns the line that was typed, or `None` if the terminal is gone.
///
/// It reads a whole line, since a prompt that reads single keys would take the `y` in "no way" for yes.
pub fn prompt(preview: &str, question: &str, always_hint: Option<String>) -> Option<String> {
    let term = Term::stderr();
    let always_line = always_hint.map(|hint| format!("Type {hint}."));
    for line in preview.lines().chain(always_line.as_deref()) {
        term.write_line(&one_line(line)).ok()?;
    }
    // Whatever was typed before the question appeared is not an answer to it.
    let _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
    Input::new()
        .with_prompt(format!("{question} [y/N]"))
        .allow_empty(true)
        .interact_on(&term)
        .ok()
}

/// Asks the user to confirm a change, and returns whether to go ahead.
///
/// If no user can be asked, it prints the preview, and running the command counts as the confirmation.
pub fn confirm(preview: &str) -> bool {
    if has_user() {
        ask_yes_or_no(preview, GO_AHEAD)
    } else {
        writeln!(std::io::stdout(), "{preview}").is_ok()
    }
}

/// Asks the user to approve a deletion. Fails with [`Error::NotConfirmed`] unless they type yes.
pub fn require_approval(preview: &str) -> Result<()> {
    if let Some(client) = controlling_agent() {
        return Err(Error::NotConfirmed(no_prompt_message(client)));
    }
    if !has_terminal() {
        return Err(Error::NotConfirmed(
            "this needs a terminal, since only a human may approve".into(),
        ));
    }
    if !ask_yes_or_no(preview, GO_AHEAD) {
        return Err(Error::NotConfirmed("nothing was deleted".into()));
    }
    Ok(())
}

pub fn ask_yes_or_no(preview: &str, question: &str) -> bool {
    let typed = prompt(preview, question, None);
    typed.is_some_and(|typed| Consent::parse(&typed, false) == Consent::Yes)
}
