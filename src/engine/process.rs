//! Child processes that never outlive their handle.
//!
//! Dropping a [`Child`] kills its process group. No destructor runs if dtool itself is killed, so a
//! child can also get a *watchdog*: a second dtool process in the child's group, which reads a pipe
//! from dtool and kills the group when that pipe closes.

use std::io;
use std::path::Path;
use std::process::{ExitCode, Stdio};

use rustix::process::{
    Pid, Signal, getpgid, getpgrp, getpid, getppid, kill_current_process_group, kill_process,
    kill_process_group,
};
use tokio::process::Command;

use crate::base::{Error, Result};

/// The argument that makes the dtool binary run as a watchdog.
pub const WATCHDOG_ARGUMENT: &str = "guard";

pub struct Child {
    pub process: tokio::process::Child,
    watchdog: Option<tokio::process::Child>,
}

impl Child {
    /// Starts a command in a new process group.
    ///
    /// The docker CLI starts plugins and ssh starts proxies. Killing the group ends those too.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_in_same_group(command.process_group(0))
    }

    /// Starts a command in dtool's process group, where it can use the terminal.
    pub fn spawn_in_same_group(command: &mut Command) -> Result<Self> {
        match command.kill_on_drop(true).spawn() {
            Ok(process) => Ok(Self {
                process,
                watchdog: None,
            }),
            Err(error) => Err(spawn_error(command, &error)),
        }
    }

    /// Returns `None` once the child has been waited for, so a reused PID is never signalled.
    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.process.id()?.try_into().ok()?)
    }

    /// Sends a signal to the child alone. Errors are ignored, since it may just have exited.
    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = self.pid() {
            let _ = kill_process(pid, signal);
        }
    }

    /// Starts a watchdog for the child. If that fails, the child runs without one.
    pub fn with_watchdog(mut self, dtool_binary: &Path) -> Self {
        if let Some(group) = self.pid() {
            self.watchdog = Command::new(dtool_binary)
                .arg(WATCHDOG_ARGUMENT)
                .process_group(group.as_raw_pid())
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .ok();
        }
        self
    }

    /// Limits the child's memory and CPU time. Only on Linux can one process limit another.
    pub fn limit_resources(&self) {
        #[cfg(target_os = "linux")]
        if let Some(pid) = self.pid() {
            use rustix::process::{Resource, Rlimit, prlimit};
            const MAX_DATA_BYTES: u64 = 1 << 30;
            const MAX_CPU_SECONDS: u64 = 10;

            for (resource, max) in [
                (Resource::Data, MAX_DATA_BYTES),
                (Resource::Cpu, MAX_CPU_SECONDS),
            ] {
                let limit = Rlimit {
                    current: Some(max),
                    maximum: Some(max),
                };
                // This fails only if the limit is lower already, or if the child has exited.
                let _ = prlimit(Some(pid), resource, limit);
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(group) = self.pid() {
            let _ = kill_process_group(group, Signal::KILL);
        }
        // A child that exited by itself may have started a helper that is meant to keep running,
        // so the watchdog must not get to kill the group.
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.start_kill();
        }
    }
}

/// Runs the watchdog: waits until stdin closes, which it does however dtool dies, and then kills
/// its own process group.
pub fn run_watchdog() -> ExitCode {
    // If someone starts it by hand, it leads its own group or shares that of the calling script.
    let is_in_childs_group = getpgrp() != getpid() && getpgid(getppid()) != Ok(getpgrp());
    if is_in_childs_group {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = kill_current_process_group(Signal::KILL);
    }
    ExitCode::FAILURE
}

fn spawn_error(command: &Command, error: &io::Error) -> Error {
    let program = command.as_std().get_program().to_string_lossy();
    match error.kind() {
        io::ErrorKind::NotFound => not_on_path_error(&program),
        _ => Error::Failed(format!("cannot start {program}: {error}")),
    }
}

pub fn not_on_path_error(program: &str) -> Error {
    Error::Failed(format!(
        "this needs the {program} CLI, which is not on PATH; install it, or add its directory to PATH"
    ))
}
