//! Child processes that never outlive their handle.

use std::path::Path;
use std::process::{ExitCode, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;

use crate::base::{Error, Result};

/// The argument that makes the dtool binary run [`guard`].
pub const GUARD: &str = "guard";

pub struct Child {
    pub process: tokio::process::Child,
    guard: Option<tokio::process::Child>,
}

pub fn not_on_path(program: &str) -> Error {
    Error::Failed(format!(
        "this needs the {program} CLI, which is not on PATH; install it, or add its directory to PATH"
    ))
}

impl Child {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // The docker CLI starts plugins, and ssh starts proxies. One group ends them all.
        Self::spawn_beside(command.process_group(0))
    }

    /// In dtool's own process group, where it can use the terminal.
    pub fn spawn_beside(command: &mut Command) -> Result<Self> {
        command
            .kill_on_drop(true)
            .spawn()
            .map(|process| Self {
                process,
                guard: None,
            })
            .map_err(|error| {
                let program = command.as_std().get_program().to_string_lossy();
                match error.kind() {
                    std::io::ErrorKind::NotFound => not_on_path(&program),
                    _ => Error::Failed(format!("cannot start {program}: {error}")),
                }
            })
    }

    /// There is no ID once the child has been waited for, so a reused one is never signalled.
    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.process.id()?.try_into().ok()?)
    }

    pub fn signal(&self, signal: Signal) {
        // It may just have ended.
        let _ = self
            .pid()
            .map(|pid| rustix::process::kill_process(pid, signal));
    }

    /// Has the child ended even if dtool is killed. Without `binary`, the work goes on unguarded.
    pub fn guarded_by(mut self, binary: &Path) -> Self {
        if let Some(group) = self.pid() {
            self.guard = Command::new(binary)
                .arg(GUARD)
                .process_group(group.as_raw_pid())
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .ok();
        }
        self
    }

    /// Caps memory and CPU time. Only on Linux can one process limit another.
    pub fn confine(&self) {
        #[cfg(target_os = "linux")]
        if let Some(pid) = self.pid() {
            use rustix::process::{Resource, Rlimit, prlimit};
            for (resource, most) in [(Resource::Data, 1 << 30), (Resource::Cpu, 10)] {
                let limit = Rlimit {
                    current: Some(most),
                    maximum: Some(most),
                };
                // It fails only where the limit is lower already, or the child has ended.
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
        // A child that ended by itself may have started a helper that is meant to stay.
        if let Some(guard) = &mut self.guard {
            let _ = guard.start_kill();
        }
    }
}

/// Ends its own process group once its input closes, which happens however dtool dies.
pub fn guard() -> ExitCode {
    use rustix::process::{getpgid, getpgrp, getpid, getppid, kill_current_process_group};
    // Started by hand, it would share the group of the caller's shell or script.
    let is_in_a_childs_group = getpgrp() != getpid() && getpgid(getppid()) != Ok(getpgrp());
    if is_in_a_childs_group {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        let _ = kill_current_process_group(Signal::KILL);
    }
    ExitCode::FAILURE
}
