//! Child processes that never outlive their handle.

use std::process::Stdio;

use tokio::process::Command;

use crate::error::{Error, Result};

pub struct Child {
    pub process: tokio::process::Child,
}

impl Child {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // The docker CLI starts plugins, and ssh starts proxies. One group ends them all.
        #[cfg(unix)]
        command.process_group(0);
        command.spawn().map(|process| Self { process }).map_err(|error| {
            let program = command.as_std().get_program().to_string_lossy();
            Error::Failed(match error.kind() {
                std::io::ErrorKind::NotFound => format!("this needs the {program} CLI, which is not on PATH; install it, or add its folder to PATH"),
                _ => format!("cannot start {program}: {error}"),
            })
        })
    }
}

#[cfg(unix)]
impl Drop for Child {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        // There is no ID once the child has been waited for, so a reused one is never signalled.
        if let Some(group) = self
            .process
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
