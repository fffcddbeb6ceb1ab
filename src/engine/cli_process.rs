//! A running docker CLI: reads its output line by line, and waits for it to exit.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::TempPath;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Stream;
use super::pipe::{LineHandler, Pipe};
use super::process::Child;
use super::proxy::Proxy;
use super::pty::copy_window_size;
use crate::base::{Error, Result};
use crate::effect::CliCall;

/// The exit status that is reported for a CLI that any signal has killed.
pub const KILLED_STATUS: i32 = 137;

/// Why dtool has stopped reading a CLI's output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitReason {
    Exited(i32),
    TimedOut(Duration),
    Cancelled,
    /// The receiver of the output wanted no more, as after `| head`.
    OutputClosed,
}

/// A docker CLI that has been started. Dropping this value kills it.
pub struct CliProcess {
    child: Child,
    stdout: Pipe,
    stderr: Pipe,
    pub(super) proxy: Option<Proxy>,
    started: Instant,
    timeout: Duration,
    /// A file that the command names, and that must exist for as long as it runs.
    _temp_file: Option<Arc<TempPath>>,
    /// The signal that killed the CLI, once it has exited.
    pub killed_by: Option<i32>,
    /// The CLI is in dtool's process group, in the foreground of a terminal.
    pub(super) shares_terminal: bool,
    /// dtool's end of the pseudo-terminal that the CLI has in place of the caller's terminal.
    pub(super) pty_master: Option<OwnedFd>,
}

impl CliProcess {
    /// Wraps a started CLI. If its stdin is a pipe, the call's input is written to it in the background.
    pub(super) fn new(cli: &CliCall, mut child: Child, proxy: Option<Proxy>) -> Self {
        if let Some(mut stdin) = child.process.stdin.take() {
            let input = cli.stdin.clone();
            // An error is ignored: a command that fails early never reads its input, and says why.
            tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        }
        Self {
            child,
            stdout: Pipe::new(Stream::Out),
            stderr: Pipe::new(Stream::Err),
            proxy,
            started: Instant::now(),
            timeout: cli.timeout,
            _temp_file: cli.temp_file.clone(),
            killed_by: None,
            shares_terminal: false,
            pty_master: None,
        }
    }

    /// Calls `on_line` with each line of output, until the CLI exits, times out or is cancelled.
    ///
    /// This is cancel safe: if the future is dropped, a later call continues where it stopped.
    pub async fn follow(
        &mut self,
        cancel: &CancellationToken,
        on_line: &mut LineHandler<'_>,
    ) -> Result<ExitReason> {
        let timeout = self.timeout;
        let deadline = self.started + timeout;
        let read_to_end = async {
            loop {
                if let Some(reason) = self.advance(on_line).await? {
                    return Ok(reason);
                }
            }
        };

        let result = tokio::select! {
            biased;
            () = cancel.cancelled() => Ok(ExitReason::Cancelled),
            () = tokio::time::sleep_until(deadline) => Ok(ExitReason::TimedOut(timeout)),
            result = read_to_end => result,
        };
        self.flush(on_line);
        result
    }

    /// Reads one chunk of output, and calls `on_line` with its lines. Once both streams are closed,
    /// waits for the CLI to exit instead.
    ///
    /// Returns `None` while there is more to come. The call's timeout does not apply.
    pub async fn advance(&mut self, on_line: &mut LineHandler<'_>) -> Result<Option<ExitReason>> {
        // A program that never stops printing must not keep a timeout or a signal from being noticed.
        tokio::task::yield_now().await;

        let process = &mut self.child.process;
        let stdout = &mut self.stdout;
        let stderr = &mut self.stderr;
        let killed_by = &mut self.killed_by;
        let next_chunk = async {
            let flow = tokio::select! {
                count = read_pipe(&mut process.stdout, &mut stdout.buffer), if stdout.is_open => {
                    stdout.deliver(count, on_line)
                }
                count = read_pipe(&mut process.stderr, &mut stderr.buffer), if stderr.is_open => {
                    stderr.deliver(count, on_line)
                }
                else => {
                    let status = process.wait().await.map_err(Error::failed)?;
                    *killed_by = status.signal();
                    return Ok(Some(ExitReason::Exited(status.code().unwrap_or(KILLED_STATUS))));
                }
            };
            Ok(flow.is_break().then_some(ExitReason::OutputClosed))
        };

        match &self.proxy {
            Some(proxy) => proxy.while_connected(next_chunk).await,
            None => next_chunk.await,
        }
    }

    /// Forwards a signal that dtool has received.
    pub fn signal(&self, signal: Signal) {
        if signal == Signal::WINCH
            && let Some(pty_master) = &self.pty_master
        {
            copy_window_size(pty_master);
        }

        // A terminal sends these to the whole foreground group, so the CLI has them already.
        let is_delivered = self.shares_terminal && [Signal::INT, Signal::QUIT].contains(&signal);
        if !is_delivered {
            self.child.signal(signal);
        }
    }

    /// Calls `on_line` with the last line of each stream, if that has no newline yet.
    pub fn flush(&mut self, on_line: &mut LineHandler<'_>) {
        let _ = self.stdout.flush(on_line);
        let _ = self.stderr.flush(on_line);
    }
}

/// A stream that goes straight to a file has no pipe, and reads as empty.
async fn read_pipe(
    pipe: &mut Option<impl AsyncRead + Unpin>,
    buffer: &mut [u8],
) -> io::Result<usize> {
    match pipe {
        Some(pipe) => pipe.read(buffer).await,
        None => Ok(0),
    }
}
