//! A docker CLI that has been started. It ends when this is dropped.

use std::sync::Arc;
use std::time::Duration;

use tempfile::TempPath;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Stream;
use super::pipe::{Pipe, Take};
use super::process::Child;
use super::relay::Relay;
use crate::base::{Error, Result};
use crate::effect::Cli;

/// The status of a CLI that a signal ended.
pub const KILLED: i32 = 137;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ended {
    Exited(i32),
    TimedOut(Duration),
    Cancelled,
    /// The reader wanted no more, as after `| head`.
    Unwanted,
}

pub struct Running {
    child: Child,
    pipes: [Pipe; 2],
    relay: Option<Relay>,
    started: Instant,
    limit: Duration,
    _loan: Option<Arc<TempPath>>,
}

impl Running {
    pub(super) fn new(cli: &Cli, mut child: Child, relay: Option<Relay>) -> Self {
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
            limit: cli.deadline,
            _loan: cli.loan.clone(),
        }
    }

    /// Hands over each line until the CLI ends. If the future is dropped, a later call goes on from there.
    pub async fn follow(
        &mut self,
        cancel: &CancellationToken,
        take: &mut Take<'_>,
    ) -> Result<Ended> {
        let (process, [out, err]) = (&mut self.child.process, &mut self.pipes);
        let whole = async {
            while out.is_open || err.is_open {
                let flow = tokio::select! {
                    count = read(&mut process.stdout, &mut out.buffer), if out.is_open => out.deliver(count, take),
                    count = read(&mut process.stderr, &mut err.buffer), if err.is_open => err.deliver(count, take),
                };
                if flow.is_break() {
                    return Ok(Ended::Unwanted);
                }
                // A program that never stops printing must not keep the deadline from being seen.
                tokio::task::yield_now().await;
            }
            let status = process.wait().await.map_err(Error::failed)?;
            Ok(Ended::Exited(status.code().unwrap_or(KILLED)))
        };
        let watched = async {
            match &self.relay {
                Some(relay) => relay.watch(whole).await,
                None => whole.await,
            }
        };
        let ended = tokio::select! {
            biased;
            () = cancel.cancelled() => Ok(Ended::Cancelled),
            () = tokio::time::sleep_until(self.started + self.limit) => Ok(Ended::TimedOut(self.limit)),
            ended = watched => ended,
        };
        self.flush(take);
        ended
    }

    /// Hands over the last lines, which have no newline.
    pub fn flush(&mut self, take: &mut Take<'_>) {
        for pipe in &mut self.pipes {
            let _ = pipe.deliver(Ok(0), take);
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
