//! Shows a request to the user in a dialog on their desktop.
//!
//! The dialog belongs to a dtool process of its own, which answers the stored request as
//! `dtool approve` would. So it stays open after the command has stopped waiting, and a late answer
//! counts when the command is repeated. A desktop shows one dialog at a time.

mod keyboard;
mod program;

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::base::{UserDirs, hash_key, own_binary, private_file_options};
use crate::gate::{Channel, Consent, Gate, OpenRequest, Policy, always_hint};
use keyboard::KeyboardGrab;
pub use program::{DialogProgram, has_desktop};

/// The first argument of the process that shows a dialog. The request's fingerprint follows it.
pub const DIALOG_ARGUMENT: &str = "approval-dialog";
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A click this soon after the window has appeared was meant for what was there before.
const MIN_READING_TIME: Duration = Duration::from_millis(700);

/// Starts a dialog for the request, if there is a desktop and the request has none yet.
pub fn open(request: &OpenRequest) {
    if !request.may_open_dialog() || DialogProgram::find().is_none() {
        return;
    }
    if let Err(error) = start_process(request) {
        tracing::error!("cannot open a dialog: {error}");
    }
}

fn start_process(request: &OpenRequest) -> io::Result<()> {
    let Some(lock) = request.lock_dialog()? else {
        return Ok(());
    };
    // The lock is the process's stdin, and so lasts just as long as the process.
    let mut process = Command::new(own_binary()?)
        .args([DIALOG_ARGUMENT, request.fingerprint()])
        .current_dir("/")
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    std::thread::spawn(move || process.wait());
    Ok(())
}

/// The dialog's own process: shows the request with this fingerprint, and records the answer.
pub fn run(fingerprint: &str) -> io::Result<()> {
    let state_dir = UserDirs::of_user().map_err(io::Error::other)?.state;
    // Recording an answer does not depend on the policy.
    let gate = Gate::new(Policy::default(), &state_dir);
    let _turn = wait_for_turn(&state_dir)?;
    let Some(pending) = gate.requests.request(fingerprint) else {
        return Ok(());
    };
    let Some(program) = DialogProgram::find() else {
        return Ok(());
    };

    let request = OpenRequest::new(&pending.request, &gate);
    let hint = always_hint(&pending.request.offers);
    let mut text = pending.request.preview.clone();
    if let Some(hint) = &hint {
        text += &format!("\n\nChoose {hint}.");
    }
    match ask(&program, &text, hint.is_some(), &request)? {
        None => Ok(()),
        Some(Consent::No) => request.refuse(Channel::Dialog),
        Some(consent) => {
            request.approve(Channel::Dialog, consent == Consent::Always)?;
            Ok(())
        }
    }
}

fn wait_for_turn(state_dir: &Path) -> io::Result<File> {
    let desktop = hash_key(&std::env::var("DISPLAY").ok());
    let path = state_dir.join(format!("dialog-{desktop}.lock"));
    let lock = private_file_options().append(true).open(path)?;
    lock.lock()?;
    Ok(lock)
}

/// Returns `None` if the dialog is closed without an answer, or the request is answered elsewhere.
fn ask(
    program: &DialogProgram,
    text: &str,
    offers_always: bool,
    request: &OpenRequest,
) -> io::Result<Option<Consent>> {
    while request.is_open() {
        let mut grab = program
            .takes_keys()
            .then(KeyboardGrab::connect)
            .transpose()?;
        let mut dialog = program.show(text, offers_always)?;
        let started_at = Instant::now();

        while !dialog.has_ended()? {
            if !request.is_open() {
                return Ok(None);
            }
            if let Some(grab) = &mut grab {
                grab.take_keys_of(dialog.pid())?;
            }
            std::thread::sleep(POLL_INTERVAL);
        }

        let shown_at = match &grab {
            Some(grab) => grab.visible_since(),
            None => Some(started_at),
        };
        // A window whose keys were never taken may have been answered by one.
        let Some(shown_at) = shown_at else {
            return Ok(None);
        };
        let answer = dialog.answer(offers_always)?;
        if answer.is_none() || shown_at.elapsed() >= MIN_READING_TIME {
            return Ok(answer);
        }
    }
    Ok(None)
}
