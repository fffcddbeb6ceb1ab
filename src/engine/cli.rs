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
use super::lines::Stream;
use super::pipe::{Pipe, Take};
use super::process::Child;
use super::relay::{Mode, Relay};
use crate::base::{Error, Result};
use crate::confirm::Cleared;

const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The status of a CLI that a signal ended.
const KILLED: i32 = 137;
/// How Go's runtime starts the trace of a program that is out of memory or stack.
const GO_CRASHES: [&str; 3] = ["fatal error: ", "runtime: ", "runtime/cgo: "];

/// The variables that would make the CLI or a plugin delete, write or print other than dtool expects.
/// They are set, where that is needed to overrule a project's `.env`.
const PINNED: [(&str, Option<&str>); 13] = [
    ("COMPOSE_REMOVE_ORPHANS", Some("0")),
    ("COMPOSE_PROGRESS", Some("plain")),
    ("COMPOSE_ANSI", Some("never")),
    ("COMPOSE_STATUS_STDOUT", Some("0")),
    ("COMPOSE_MENU", Some("0")),
    ("COMPOSE_EXPERIMENTAL_GIT_REMOTE", Some("0")),
    ("COMPOSE_EXPERIMENTAL_OCI_REMOTE", Some("0")),
    ("BUILDKIT_PROGRESS", Some("plain")),
    ("DOCKER_CLI_HINTS", Some("false")),
    ("DOCKER_CLI_HOOKS", Some("false")),
    ("BUILDX_BAKE_FILE", None),
    ("BUILDX_CPU_PROFILE", None),
    ("BUILDX_MEM_PROFILE", None),
];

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
        let socket = Endpoint::Socket(relay.socket.clone());
        cli.read(Some(&socket), &self.binary, take).await
    }

    /// Runs a command that needs no engine, such as `compose config`.
    pub async fn read_alone(&self, cli: &Cli, take: &mut Take<'_>) -> Result<Ended> {
        cli.read(None, &self.binary, take).await
    }

    pub async fn change_with_cli(
        &self,
        _: &Cleared,
        cli: &Cli,
        cancel: &CancellationToken,
        take: &mut Take<'_>,
    ) -> Result<Ended> {
        self.api_version().await?;
        let run = |endpoint: Endpoint| async move {
            let child = Child::spawn(&mut cli.command(Some(&endpoint)))?;
            cli.follow(child.guarded_by(&self.binary), cancel, take)
                .await
        };
        if let Endpoint::Ssh { .. } = self.endpoint() {
            let relay = Relay::open(self.transport.clone(), Mode::Plain)?;
            let socket = Endpoint::Socket(relay.socket.clone());
            return relay.watch(run(socket)).await;
        }
        run(self.endpoint().clone()).await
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

    /// A read's template is a program, so it gets only so much time and memory, and ends with dtool.
    async fn read(
        &self,
        endpoint: Option<&Endpoint>,
        binary: &Path,
        take: &mut Take<'_>,
    ) -> Result<Ended> {
        let (child, never) = (
            Child::spawn(&mut self.command(endpoint))?,
            CancellationToken::new(),
        );
        if !self.args.iter().any(|arg| arg.contains("{{")) {
            return self.follow(child, &never, take).await;
        }
        child.confine();
        let child = child.guarded_by(binary);
        let mut has_crashed = false;
        let mut until_crash = |stream, line: &str| {
            has_crashed |=
                stream == Stream::Err && GO_CRASHES.iter().any(|start| line.starts_with(start));
            if has_crashed {
                ControlFlow::Break(())
            } else {
                take(stream, line)
            }
        };
        let ended = self.follow(child, &never, &mut until_crash).await?;
        if has_crashed || ended == Ended::Exited(KILLED) {
            return Err(Error::failed(
                "the template took too much time or memory; simplify it",
            ));
        }
        Ok(ended)
    }

    /// The output of a command that needs no engine, or its complaint.
    pub async fn output(&self) -> Result<String> {
        Ok(self.both_streams().await?.0)
    }

    /// Like `output`, with what the command said on stderr as well.
    pub async fn both_streams(&self) -> Result<(String, String)> {
        let (mut out, mut err) = (String::new(), String::new());
        let mut take = |stream, line: &str| {
            let text = if stream == Stream::Out {
                &mut out
            } else {
                &mut err
            };
            text.push_str(line);
            if text.len() > MAX_OUTPUT_BYTES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let child = Child::spawn(&mut self.command(None))?;
        match self
            .follow(child, &CancellationToken::new(), &mut take)
            .await?
        {
            Ended::Exited(0) => Ok((out, err)),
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
        docker.env("PWD", &self.cwd);
        let given = self.env.iter();
        for (name, value) in given
            .map(|(name, value)| (name.as_str(), value.as_deref()))
            .chain(PINNED)
        {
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

    async fn follow(
        &self,
        mut child: Child,
        cancel: &CancellationToken,
        take: &mut Take<'_>,
    ) -> Result<Ended> {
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
                // A program that never stops printing must not keep the deadline from being seen.
                tokio::task::yield_now().await;
            }
            Ok(Ended::Exited(
                process
                    .wait()
                    .await
                    .map_err(Error::failed)?
                    .code()
                    .unwrap_or(KILLED),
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
