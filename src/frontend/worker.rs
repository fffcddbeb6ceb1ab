//! `dtool bash` ends with its answer, but a program may outlast that. So a line that runs one is
//! given to a second dtool process, which hands its reply back and stays to keep the program's output.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, getppid, kill_process};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use super::terminal;
use crate::base::{Error, Result};
use crate::job::Reply;
use crate::session::Dtool;
use crate::syntax::{ComposeVerb, Flag, Invocation, Route, Script};

/// The first argument of that process.
pub const WORKER: &str = "bash-worker";
const POLL: Duration = Duration::from_millis(50);

/// Set while the worker still owes its reply.
static PARENT: Mutex<Option<Pid>> = Mutex::new(None);

pub fn is_worker() -> bool {
    std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == WORKER)
}

pub fn is_needed(line: &str) -> bool {
    let may_attach = |command: &Invocation| {
        command.takes_input()
            && !matches!(command.route(), Route::Image(_))
            && !command.flags.has(Flag::Detach)
            || command.is(ComposeVerb::Up) && !command.flags.has(Flag::Detach)
    };
    !is_worker()
        && Script::parse(line, "/".as_ref()).is_ok_and(|it| it.invocations().any(may_attach))
}

/// Until it has replied, the worker dies with the process that the caller knows.
pub fn begin() {
    *PARENT.lock() = getppid();
    std::thread::spawn(|| {
        loop {
            match *PARENT.lock() {
                Some(parent) if getppid() != Some(parent) => std::process::exit(137),
                Some(_) => {}
                None => break,
            }
            std::thread::sleep(POLL);
        }
    });
}

/// Ready when the parent passes an interrupt on. A terminal signals both, and that must count once.
pub async fn interrupted() {
    let _ignored = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ]
    .map(signal);
    match signal(SignalKind::user_defined1()) {
        Ok(mut passed_on) => drop(passed_on.recv().await),
        Err(_) => std::future::pending().await,
    }
}

pub async fn delegate() -> Result<Reply> {
    let mut worker = tokio::process::Command::new(std::env::current_exe().map_err(Error::failed)?);
    worker.arg(WORKER).args(std::env::args_os().skip(1));
    let mut worker = worker
        .stdout(Stdio::piped())
        .spawn()
        .map_err(Error::failed)?;
    let pid = worker
        .id()
        .and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let mut pipe = worker
        .stdout
        .take()
        .ok_or(Error::failed("no pipe to the worker"))?;
    let mut said = Vec::new();
    loop {
        tokio::select! {
            read = pipe.read_buf(&mut said) => if read.map_err(Error::failed)? == 0 { break },
            () = terminal::interrupted() => drop(pid.map(|pid| kill_process(pid, Signal::USR1))),
        }
    }
    Ok(match serde_json::from_slice(&said) {
        Ok((text, status)) => Reply { text, status },
        // It has said on stderr why there is no reply.
        Err(_) => Reply {
            text: String::new(),
            status: worker
                .wait()
                .await
                .map_err(Error::failed)?
                .code()
                .unwrap_or(130),
        },
    })
}

/// Returns what is left to print.
pub async fn deliver(dtool: &Dtool, reply: Reply) -> Reply {
    if !is_worker() {
        return reply;
    }
    *PARENT.lock() = None;
    let _ = rustix::process::setsid();
    let mut stdout = std::io::stdout();
    let _ = write!(stdout, "{}", serde_json::json!([reply.text, reply.status]))
        .and_then(|()| stdout.flush());
    // Whoever reads the caller's streams waits until all who hold them have let go.
    if let Ok(null) = std::fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")
    {
        let _ = [
            rustix::stdio::dup2_stdin(&null),
            rustix::stdio::dup2_stderr(&null),
            rustix::stdio::dup2_stdout(&null),
        ];
    }
    tokio::select! {
        () = dtool.linger() => {}
        _ = terminal::signalled() => dtool.close().await,
    }
    Reply {
        text: String::new(),
        ..reply
    }
}
