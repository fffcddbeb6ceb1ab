//! Runs the docker CLI for a command that dtool has parsed, always with an argv and never in a shell.
//!
//! A change needs a [`Cleared`] call. A read needs none, and is kept from changing anything in one
//! of two ways: it goes through a read-only [`Proxy`], or else its verb must be one that only reads.

use std::fs::File;
use std::io::Seek;
use std::ops::ControlFlow;
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::address::{Address, DEFAULT_CONTEXT};
use super::cli_process::KILLED_STATUS;
use super::docker_config::selected_builder;
use super::lines::Stream;
use super::pipe::LineHandler;
use super::process::Child;
use super::programs::command_for;
use super::proxy::{Proxy, ProxyMode};
use super::{CliProcess, Engine, ExitReason};
use crate::base::{Error, Result};
use crate::effect::CliCall;
use crate::gate::Cleared;

pub(super) const BUILDER_ENV: &str = "BUILDX_BUILDER";
const MAX_CAPTURED_BYTES: usize = 64 << 20;
/// How Go's runtime starts the trace of a program that has run out of memory or stack.
const GO_CRASH_PREFIXES: [&str; 3] = ["fatal error: ", "runtime: ", "runtime/cgo: "];

/// Variables that could make the CLI or a plugin delete, write or print other than dtool expects.
///
/// `None` removes a variable. The others get a value, since only that overrides a project's `.env`.
const PINNED_ENV: [(&str, Option<&str>); 13] = [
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

/// A file to which the CLI writes its output directly, so that it does not pass through dtool.
#[derive(Clone)]
pub struct DirectOutput {
    pub file: Arc<File>,
    /// Stderr goes to the file too.
    pub with_stderr: bool,
}

/// Who gets the output of a read.
pub enum Audience {
    /// The agent or the user. The CLI sees only masked data.
    Reader,
    /// A program or a file, for which nothing is masked.
    Program(Option<DirectOutput>),
}

impl Engine {
    /// Runs a command through a read-only proxy, and calls `on_line` with each line of its output.
    pub async fn read_with_cli(
        &self,
        cli: &CliCall,
        audience: Audience,
        on_line: &mut LineHandler<'_>,
    ) -> Result<ExitReason> {
        self.check_reachable().await?;
        let (masker, direct_output) = match &audience {
            Audience::Reader => (Some(self.masker()), None),
            Audience::Program(direct_output) => (None, direct_output.as_ref()),
        };

        let proxy = Proxy::start(self.transport.clone(), ProxyMode::ReadOnly(masker))?;
        let mut docker = build_command(cli, direct_output)?;
        connect_through_proxy(&mut docker, &proxy);
        let child = Child::spawn(&mut docker)?;
        self.finish_read(cli, child, on_line).await
    }

    /// Runs a read that needs no daemon, such as `compose config`. Fails if the verb is no read.
    pub async fn read_without_engine(
        &self,
        cli: &CliCall,
        on_line: &mut LineHandler<'_>,
    ) -> Result<ExitReason> {
        let child = spawn_read(cli)?;
        self.finish_read(cli, child, on_line).await
    }

    /// Runs a read that the read-only proxy cannot serve, such as one that talks to a builder.
    ///
    /// Fails if the verb is no read.
    pub async fn read_without_proxy(
        &self,
        cli: &CliCall,
        on_line: &mut LineHandler<'_>,
    ) -> Result<ExitReason> {
        check_is_read(cli)?;
        let mut process = self.spawn_with_full_access(cli, None).await?;
        process.follow(&CancellationToken::new(), on_line).await
    }

    /// Starts a command that the gate has cleared.
    pub async fn start_cli(
        &self,
        cli: Cleared<CliCall>,
        direct_output: Option<DirectOutput>,
    ) -> Result<CliProcess> {
        self.spawn_with_full_access(&cli, direct_output).await
    }

    /// Fails with dtool's own message if the daemon has never been reached and cannot be now.
    async fn check_reachable(&self) -> Result<()> {
        self.api_version().await?;
        Ok(())
    }

    async fn spawn_with_full_access(
        &self,
        cli: &CliCall,
        direct_output: Option<DirectOutput>,
    ) -> Result<CliProcess> {
        self.check_reachable().await?;
        let proxy = match self.address() {
            Address::Ssh { .. } => Some(Proxy::start(self.transport.clone(), ProxyMode::Tunnel)?),
            _ => None,
        };

        let mut docker = build_command(cli, direct_output.as_ref())?;
        match &proxy {
            Some(proxy) => connect_through_proxy(&mut docker, proxy),
            None => self.connect_directly(&mut docker),
        }
        // Compose 5 gives buildx the daemon's address in place of the context, so buildx would not
        // find the builder that the user has selected.
        if cli.command.verb.is_compose()
            && std::env::var_os(BUILDER_ENV).is_none()
            && let Some(builder) = self.context.as_deref().and_then(selected_builder)
        {
            docker.env(BUILDER_ENV, builder);
        }

        let child = Child::spawn(&mut docker)?.with_watchdog(&self.dtool_binary);
        Ok(CliProcess::new(cli, child, proxy))
    }

    /// Points a docker command at this daemon, by its context if it has one.
    fn connect_directly(&self, docker: &mut Command) {
        let Some(context) = &self.context else {
            self.address().set_docker_env(docker);
            return;
        };
        docker.env("DOCKER_CONTEXT", context);
        // The default context is defined by `DOCKER_HOST`, so there the variable must stay.
        if context != DEFAULT_CONTEXT {
            docker.env_remove("DOCKER_HOST");
        }
    }

    /// Reads the output of a started read until it exits.
    ///
    /// A Go template is a program. A command with one therefore gets limited time and memory, and a
    /// watchdog. If it exceeds a limit, an error takes the place of Go's crash trace.
    async fn finish_read(
        &self,
        cli: &CliCall,
        child: Child,
        on_line: &mut LineHandler<'_>,
    ) -> Result<ExitReason> {
        let never_cancelled = CancellationToken::new();
        let has_template = cli.command.argv().iter().any(|arg| arg.contains("{{"));
        if !has_template {
            return CliProcess::new(cli, child, None)
                .follow(&never_cancelled, on_line)
                .await;
        }

        child.limit_resources();
        let mut process = CliProcess::new(cli, child.with_watchdog(&self.dtool_binary), None);
        let mut has_crashed = false;
        let mut until_crash = |stream, line: &str| {
            has_crashed |= stream == Stream::Err && starts_go_crash(line);
            if has_crashed {
                return ControlFlow::Break(());
            }
            on_line(stream, line)
        };
        let reason = process.follow(&never_cancelled, &mut until_crash).await?;

        if has_crashed || reason == ExitReason::Exited(KILLED_STATUS) {
            return Err(Error::failed(
                "the template took too much time or memory; simplify it",
            ));
        }
        Ok(reason)
    }
}

fn starts_go_crash(line: &str) -> bool {
    GO_CRASH_PREFIXES
        .iter()
        .any(|prefix| line.starts_with(prefix))
}

/// Runs a read that needs no daemon, and returns its stdout and stderr.
///
/// If the command fails, its stderr is the error. Also fails if the verb is no read, or if the
/// command times out or prints too much.
pub async fn capture_output(cli: &CliCall) -> Result<(String, String)> {
    let mut stdout = String::new();
    let mut stderr = String::new();
    let mut capture = |stream, line: &str| {
        let text = match stream {
            Stream::Out => &mut stdout,
            Stream::Err => &mut stderr,
        };
        text.push_str(line);
        if text.len() > MAX_CAPTURED_BYTES {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };

    let name = cli.command.verb.name();
    let mut process = CliProcess::new(cli, spawn_read(cli)?, None);
    match process
        .follow(&CancellationToken::new(), &mut capture)
        .await?
    {
        ExitReason::Exited(0) => Ok((stdout, stderr)),
        ExitReason::Exited(_) => Err(Error::failed(stderr.trim())),
        _ => Err(Error::Failed(format!("docker {name} did not finish"))),
    }
}

/// Points a docker command at a proxy.
///
/// Buildx forgets the user's selected builder when it looks for that of another address, so it is
/// told which builder to use.
pub(super) fn connect_through_proxy(docker: &mut Command, proxy: &Proxy) {
    Address::Socket(proxy.socket.clone()).set_docker_env(docker);
    if std::env::var_os(BUILDER_ENV).is_none() {
        docker.env(BUILDER_ENV, DEFAULT_CONTEXT);
    }
}

/// Guards a call that is not cleared, and that no proxy keeps from changing the user's daemon.
fn check_is_read(cli: &CliCall) -> Result<()> {
    if !cli.command.is_read() {
        return Err(Error::Denied("a change must pass the gate".into()));
    }
    Ok(())
}

fn spawn_read(cli: &CliCall) -> Result<Child> {
    check_is_read(cli)?;
    Child::spawn(&mut build_command(cli, None)?)
}

/// Returns the command with its streams, directory and environment, but not yet pointed at a daemon.
fn build_command(cli: &CliCall, direct_output: Option<&DirectOutput>) -> Result<Command> {
    if let Some(input) = &cli.input {
        input.as_ref().rewind().map_err(Error::failed)?;
    }
    let stdout_file = direct_output.map(|output| &output.file);
    let stderr_file = direct_output
        .filter(|output| output.with_stderr)
        .map(|output| &output.file);

    let mut docker = Command::from(command_for(&cli.command, &cli.command.argv())?);
    docker.stdin(file_or_pipe(cli.input.as_ref())?);
    docker.stdout(file_or_pipe(stdout_file)?);
    docker.stderr(file_or_pipe(stderr_file)?);
    docker.current_dir(&cli.cwd).env("PWD", &cli.cwd);

    let call_env = cli
        .env
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_deref()));
    for (name, value) in call_env.chain(PINNED_ENV) {
        match value {
            Some(value) => docker.env(name, value),
            None => docker.env_remove(name),
        };
    }
    Ok(docker)
}

fn file_or_pipe(file: Option<&Arc<File>>) -> Result<Stdio> {
    match file {
        Some(file) => file.try_clone().map(Stdio::from).map_err(Error::failed),
        None => Ok(Stdio::piped()),
    }
}
