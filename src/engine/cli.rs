//! The docker CLI, started with an argv and never through a shell.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::endpoint::Endpoint;
use super::lines::{Lines, Stream};
use super::process::Child;
use super::relay::{Mode, Relay};
use crate::confirm::Cleared;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct Cli {
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub stdin: String,
    /// `None` removes a variable.
    pub env: Vec<(String, Option<String>)>,
    pub deadline: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ended {
    Exited(i32),
    TimedOut(Duration),
    Cancelled,
    /// The reader wanted no more, as after `| head`.
    Unwanted,
}

type Take<'a> = dyn FnMut(Stream, &str) -> ControlFlow<()> + Send + 'a;

/// Points a docker command at an endpoint that the CLI can reach by itself.
pub(super) fn aim(docker: &mut Command, endpoint: &Endpoint) {
    match endpoint {
        Endpoint::Dialed {
            context: Some(name),
            ..
        } => docker.env("DOCKER_CONTEXT", name).env_remove("DOCKER_HOST"),
        Endpoint::Dialed { address, .. } => docker
            .env("DOCKER_HOST", address)
            .env_remove("DOCKER_CONTEXT"),
        _ => docker
            .env("DOCKER_HOST", endpoint.to_string())
            .env_remove("DOCKER_CONTEXT")
            .env_remove("DOCKER_TLS_VERIFY")
            .env_remove("DOCKER_TLS"),
    };
}

impl Engine {
    /// Runs a command that can only read, and sees only masked data.
    pub async fn read_with_cli(&self, cli: &Cli, take: &mut Take<'_>) -> Result<Ended> {
        self.api_version().await?;
        let relay = Relay::open(self.transport.clone(), Mode::Masking(self.masker()))?;
        cli.run(
            Some(&Endpoint::Socket(relay.socket.clone())),
            &CancellationToken::new(),
            take,
        )
        .await
    }

    pub async fn change_with_cli(
        &self,
        _: &Cleared,
        cli: &Cli,
        cancel: &CancellationToken,
        take: &mut Take<'_>,
    ) -> Result<Ended> {
        self.api_version().await?;
        if let Endpoint::Ssh { .. } = self.endpoint() {
            let relay = Relay::open(self.transport.clone(), Mode::Plain)?;
            return cli
                .run(Some(&Endpoint::Socket(relay.socket.clone())), cancel, take)
                .await;
        }
        cli.run(Some(self.endpoint()), cancel, take).await
    }
}

impl Cli {
    pub fn new(args: Vec<String>, cwd: &Path) -> Self {
        Self {
            args,
            cwd: cwd.to_owned(),
            stdin: String::new(),
            env: Vec::new(),
            deadline: Duration::from_secs(40),
        }
    }

    /// Runs a command that needs no engine, such as `compose config`.
    pub async fn run_alone(&self, take: &mut Take<'_>) -> Result<Ended> {
        self.run(None, &CancellationToken::new(), take).await
    }

    /// The output of a command that needs no engine, or its complaint.
    pub async fn output(&self) -> Result<String> {
        let (mut out, mut err) = (String::new(), String::new());
        let mut take = |stream, line: &str| {
            let text = if stream == Stream::Out {
                &mut out
            } else {
                &mut err
            };
            text.push_str(line);
            if text.len() > 64 << 20 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        match self.run_alone(&mut take).await? {
            Ended::Exited(0) => Ok(out),
            Ended::Exited(_) => Err(Error::failed(err.trim())),
            _ => Err(Error::Failed(format!(
                "docker {} did not finish",
                self.args.first().map_or("", String::as_str)
            ))),
        }
    }

    fn command(&self, endpoint: Option<&Endpoint>) -> Command {
        let mut docker = Command::new("docker");
        docker
            .args(&self.args)
            .current_dir(&self.cwd)
            .stdin(Stdio::piped());
        docker
            .env("PWD", &self.cwd)
            .env("DOCKER_CLI_HINTS", "false")
            .env("BUILDKIT_PROGRESS", "plain");
        for (name, value) in &self.env {
            match value {
                Some(value) => docker.env(name, value),
                None => docker.env_remove(name),
            };
        }
        if let Some(endpoint) = endpoint {
            aim(&mut docker, endpoint);
        }
        docker
    }

    async fn run(
        &self,
        endpoint: Option<&Endpoint>,
        cancel: &CancellationToken,
        take: &mut Take<'_>,
    ) -> Result<Ended> {
        let mut child = Child::spawn(&mut self.command(endpoint))?;
        let process = &mut child.process;
        let (Some(mut stdin), Some(mut stdout), Some(mut stderr)) = (
            process.stdin.take(),
            process.stdout.take(),
            process.stderr.take(),
        ) else {
            return Err(Error::failed("cannot open pipes to the docker CLI"));
        };
        let input = self.stdin.clone();
        // A command that fails early never reads it, and says why by itself.
        tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        let (mut out, mut err) = (Pipe::new(Stream::Out), Pipe::new(Stream::Err));
        let whole = async {
            while out.is_open || err.is_open {
                let flow = tokio::select! {
                    count = stdout.read(&mut out.buffer), if out.is_open => out.deliver(count, take),
                    count = stderr.read(&mut err.buffer), if err.is_open => err.deliver(count, take),
                };
                if flow.is_break() {
                    return Ok(Ended::Unwanted);
                }
            }
            Ok(Ended::Exited(
                process
                    .wait()
                    .await
                    .map_err(Error::failed)?
                    .code()
                    .unwrap_or(137),
            ))
        };
        let ended = tokio::select! {
            biased;
            () = cancel.cancelled() => Ok(Ended::Cancelled),
            () = tokio::time::sleep(self.deadline) => Ok(Ended::TimedOut(self.deadline)),
            ended = whole => ended,
        };
        for pipe in [&mut out, &mut err] {
            let _ = pipe.deliver(Ok(0), take);
        }
        ended
    }
}

struct Pipe {
    stream: Stream,
    buffer: Vec<u8>,
    lines: Lines,
    is_open: bool,
}

impl Pipe {
    fn new(stream: Stream) -> Self {
        Self {
            stream,
            buffer: vec![0; 32 << 10],
            lines: Lines::default(),
            is_open: true,
        }
    }

    fn deliver(&mut self, count: std::io::Result<usize>, take: &mut Take<'_>) -> ControlFlow<()> {
        let mut take = |line: &[u8]| take(self.stream, &String::from_utf8_lossy(line));
        match self.buffer.get(..count.unwrap_or(0)).unwrap_or_default() {
            [] => {
                self.is_open = false;
                self.lines.flush(&mut take)
            }
            data => self.lines.push(data, &mut take),
        }
    }
}
