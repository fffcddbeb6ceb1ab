//! A docker CLI that has been started. It ends when this is dropped.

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
use super::pipe::{Pipe, Take};
use super::process::Child;
use super::proxy::Proxy;
use crate::base::{Error, Result};
use crate::effect::CliCall;

/// The status of a CLI that a signal ended.
pub const KILLED: i32 = 137;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitReason {
    Exited(i32),
    TimedOut(Duration),
    Cancelled,
    /// The reader wanted no more, as after `| head`.
    OutputClosed,
}

pub struct CliProcess {
    child: Child,
    pipes: [Pipe; 2],
    pub(super) relay: Option<Proxy>,
    started: Instant,
    limit: Duration,
    _loan: Option<Arc<TempPath>>,
    /// The signal that ended the CLI.
    pub killed_by: Option<i32>,
    /// It is in dtool's process group, in the foreground of a terminal.
    pub(super) shares_terminal: bool,
    /// The terminal that it takes for the caller's.
    pub(super) screen: Option<OwnedFd>,
}

impl CliProcess {
    pub(super) fn new(cli: &CliCall, mut child: Child, relay: Option<Proxy>) -> Self {
        if let Some(mut stdin) = child.process.stdin.take() {
            let input = cli.stdin.clone();
            // A command that fails early never reads it, and says why by itself.
            tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        }
        Self {
            child,
            pipes: [Stream::Out, Stream::Err].map(Pipe::new),
            relay,
            started: Instant::now(),
            limit: cli.timeout,
            _loan: cli.temp_file.clone(),
            killed_by: None,
            shares_terminal: false,
            screen: None,
        }
    }

    /// Hands over each line until the CLI ends. If the future is dropped, a later call goes on from there.
    pub async fn follow(
        &mut self,
        cancel: &CancellationToken,
        take: &mut Take<'_>,
    ) -> Result<ExitReason> {
        let (deadline, limit) = (self.started + self.limit, self.limit);
        let whole = async {
            loop {
                if let Some(ended) = self.advance(take).await? {
                    return Ok(ended);
                }
            }
        };
        let ended = tokio::select! {
            biased;
            () = cancel.cancelled() => Ok(ExitReason::Cancelled),
            () = tokio::time::sleep_until(deadline) => Ok(ExitReason::TimedOut(limit)),
            ended = whole => ended,
        };
        self.flush(take);
        ended
    }

    /// Hands over the lines of the next piece of output, or else waits for the end. It has no deadline.
    pub async fn advance(&mut self, take: &mut Take<'_>) -> Result<Option<ExitReason>> {
        // A program that never stops printing must not keep a deadline or a signal from being seen.
        tokio::task::yield_now().await;
        let (process, [out, err]) = (&mut self.child.process, &mut self.pipes);
        let killed_by = &mut self.killed_by;
        let next = async {
            let flow = tokio::select! {
                count = read(&mut process.stdout, &mut out.buffer), if out.is_open => out.deliver(count, take),
                count = read(&mut process.stderr, &mut err.buffer), if err.is_open => err.deliver(count, take),
                else => {
                    let status = process.wait().await.map_err(Error::failed)?;
                    *killed_by = status.signal();
                    return Ok(Some(ExitReason::Exited(status.code().unwrap_or(KILLED))));
                }
            };
            Ok(flow.is_break().then_some(ExitReason::OutputClosed))
        };
        match &self.relay {
            Some(relay) => relay.watch(next).await,
            None => next.await,
        }
    }

    /// Passes on a signal that dtool got.
    pub fn signal(&self, signal: Signal) {
        if let Some(screen) = self.screen.as_ref().filter(|_| signal == Signal::WINCH) {
            super::pty::copy_window_size(screen);
        }
        // A terminal sends these to both.
        if !(self.shares_terminal && [Signal::INT, Signal::QUIT].contains(&signal)) {
            self.child.signal(signal);
        }
    }

    /// Hands over the last lines, which have no newline.
    pub fn flush(&mut self, take: &mut Take<'_>) {
        for pipe in &mut self.pipes {
            pipe.flush(take);
        }
    }
}

/// A stream that goes to a file has no pipe.
async fn read(
    pipe: &mut Option<impl AsyncRead + Unpin>,
    buffer: &mut [u8],
) -> std::io::Result<usize> {
    match pipe {
        Some(pipe) => pipe.read(buffer).await,
        None => Ok(0),
    }
}
