//! Lets a program outlast the `dtool bash` command that started it.
//!
//! `dtool bash` exits once it has printed its reply, but a `docker exec` may still be running then.
//! So a line that may attach to a program is run by a second dtool process, the *worker*. It sends
//! its reply to the parent as JSON on stdout, detaches, and stays to save the program's output.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, getppid, kill_process};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use super::terminal::{self, INTERRUPTED_STATUS, STOP_SIGNALS};
use crate::base::{Error, Result};
use crate::job::Reply;
use crate::session::Dtool;
use crate::syntax::{ComposeVerb, Flag, Invocation, Route, Script};

/// The first argument of a worker. The parent's own arguments follow it.
const WORKER_ARGUMENT: &str = "bash-worker";
const PARENT_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The exit status that a shell reports after SIGKILL.
const KILLED_STATUS: i32 = 137;

/// The worker's parent, for as long as that waits for the reply.
static WAITING_PARENT: Mutex<Option<Pid>> = Mutex::new(None);

/// Whether this process is a worker.
pub fn is_worker() -> bool {
    std::env::args_os()
        .nth(1)
        .is_some_and(|argument| argument == WORKER_ARGUMENT)
}

/// Whether this process must hand a line to a worker.
pub fn is_needed(line: &str) -> bool {
    if is_worker() {
        return false;
    }
    Script::parse(line, "/".as_ref()).is_ok_and(|script| script.invocations().any(may_attach))
}

fn may_attach(command: &Invocation) -> bool {
    let runs_program = command.takes_input() && !matches!(command.route(), Route::Image(_));
    (runs_program || command.is(ComposeVerb::Up)) && !command.flags.has(Flag::Detach)
}

/// In the parent: runs this process's command in a worker, and returns its reply.
pub async fn run_in_worker() -> Result<Reply> {
    let mut worker = Command::new(std::env::current_exe().map_err(Error::failed)?)
        .arg(WORKER_ARGUMENT)
        .args(std::env::args_os().skip(1))
        .stdout(Stdio::piped())
        .spawn()
        .map_err(Error::failed)?;
    let output = read_stdout(&mut worker).await?;
    if let Ok((text, status)) = serde_json::from_slice(&output) {
        return Ok(Reply { text, status });
    }

    // The worker has printed on stderr why there is no reply.
    let exit_status = worker.wait().await.map_err(Error::failed)?;
    Ok(Reply {
        text: String::new(),
        status: exit_status.code().unwrap_or(INTERRUPTED_STATUS),
    })
}

/// Reads the worker's stdout to its end. Meanwhile it forwards each interrupt as SIGUSR1.
async fn read_stdout(worker: &mut Child) -> Result<Vec<u8>> {
    let pid = worker
        .id()
        .and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let mut stdout = worker
        .stdout
        .take()
        .ok_or(Error::failed("no pipe to the worker"))?;
    let mut output = Vec::new();
    loop {
        tokio::select! {
            read = stdout.read_buf(&mut output) => {
                if read.map_err(Error::failed)? == 0 {
                    return Ok(output);
                }
            }
            () = terminal::wait_for_interrupt() => {
                if let Some(pid) = pid {
                    let _ = kill_process(pid, Signal::USR1);
                }
            }
        }
    }
}

/// In the worker: exits if the parent dies before it has the reply.
///
/// The caller knows only the parent, and expects that killing it stops the command.
pub fn exit_with_parent() {
    *WAITING_PARENT.lock() = getppid();
    std::thread::spawn(|| {
        loop {
            // The lock is held during the check, so that the reply cannot be sent in between.
            match *WAITING_PARENT.lock() {
                Some(parent) if getppid() != Some(parent) => std::process::exit(KILLED_STATUS),
                Some(_) => {}
                None => break,
            }
            std::thread::sleep(PARENT_POLL_INTERVAL);
        }
    });
}

/// In the worker: waits until the parent forwards an interrupt.
pub async fn forwarded_interrupt() {
    // A terminal signals both processes, and that must count only once.
    let _ignored_signals = STOP_SIGNALS.map(signal);
    match signal(SignalKind::user_defined1()) {
        Ok(mut forwarded) => {
            forwarded.recv().await;
        }
        Err(_) => std::future::pending().await,
    }
}

/// In the worker: sends the reply to the parent, and then waits for the programs that still run.
///
/// Returns what this process has yet to print, which outside a worker is the whole reply.
pub async fn send_reply_and_wait(dtool: &Dtool, reply: Reply) -> Reply {
    if !is_worker() {
        return reply;
    }
    *WAITING_PARENT.lock() = None;
    let _ = rustix::process::setsid();

    let message = serde_json::json!([reply.text, reply.status]);
    let mut stdout = std::io::stdout();
    let _ = write!(stdout, "{message}").and_then(|()| stdout.flush());
    release_standard_streams();

    tokio::select! {
        () = dtool.wait_for_background() => {}
        _ = terminal::wait_for_signal() => dtool.close().await,
    }
    Reply {
        text: String::new(),
        status: reply.status,
    }
}

/// Whoever reads the inherited streams sees their end only once every process has closed them.
fn release_standard_streams() {
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else {
        return;
    };
    let _ = rustix::stdio::dup2_stdin(&null);
    let _ = rustix::stdio::dup2_stderr(&null);
    let _ = rustix::stdio::dup2_stdout(&null);
}
