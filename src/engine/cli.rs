//! The docker CLI, started with an argv and never through a shell.

use std::fs::File;
use std::io::Seek;
use std::ops::ControlFlow;

use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::address::aim;
use super::address::{Address, DEFAULT_CONTEXT, config_folder, read_json};
use super::cli_process::KILLED;
use super::lines::Stream;
use super::pipe::Take;
use super::process::Child;
use super::programs::program_for;
use super::proxy::{Proxy, ProxyMode};
use super::{CliProcess, Engine, ExitReason};
use crate::base::{Error, Json, Result};
use crate::effect::CliCall;
use crate::gate::Cleared;

pub(super) const BUILDER: &str = "BUILDX_BUILDER";
const MAX_OUTPUT_BYTES: usize = 64 << 20;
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

/// Buildx forgets the user's chosen builder when it looks for that of another address, so it is told one.
pub(super) fn aim_at_relay(docker: &mut Command, relay: &Proxy) {
    aim(docker, &Address::Socket(relay.socket.clone()));
    if std::env::var_os(BUILDER).is_none() {
        docker.env(BUILDER, DEFAULT_CONTEXT);
    }
}

/// What `buildx use` chose for a context, unless the variable overrules that.
fn chosen_builder(context: &str) -> Option<String> {
    let folder =
        std::env::var_os("BUILDX_CONFIG").map_or(config_folder().join("buildx"), Into::into);
    let choice = read_json(&folder.join("current")).filter(|it| it["Key"] == context)?;
    Some(choice["Name"].text()).filter(|it| !it.is_empty() && std::env::var_os(BUILDER).is_none())
}

/// A file that gets a CLI's output as it is, in place of the reader.
#[derive(Clone)]
pub struct DirectOutput {
    pub file: Arc<File>,
    pub with_stderr: bool,
}

/// Who a read is for.
pub enum Audience {
    /// The CLI sees only masked data.
    Reader,
    Program(Option<DirectOutput>),
}

impl Audience {
    fn direct(&self) -> Option<&DirectOutput> {
        match self {
            Self::Reader => None,
            Self::Program(direct) => direct.as_ref(),
        }
    }
}

impl Engine {
    /// Runs a command that can only read.
    pub async fn read_with_cli(
        &self,
        cli: &CliCall,
        audience: Audience,
        take: &mut Take<'_>,
    ) -> Result<ExitReason> {
        self.api_version().await?;
        let masker = matches!(audience, Audience::Reader).then(|| self.masker());
        let relay = Proxy::open(self.transport.clone(), ProxyMode::Reading(masker))?;
        let mut docker = command(cli, audience.direct())?;
        aim_at_relay(&mut docker, &relay);
        self.read(cli, Child::spawn(&mut docker)?, take).await
    }

    /// Runs a read that needs no engine, such as `compose config`.
    pub async fn read_without_engine(
        &self,
        cli: &CliCall,
        take: &mut Take<'_>,
    ) -> Result<ExitReason> {
        self.read(cli, spawn_read(cli)?, take).await
    }

    /// Runs a read that the reading relay cannot serve, such as one that talks to a builder.
    pub async fn read_without_proxy(
        &self,
        cli: &CliCall,
        take: &mut Take<'_>,
    ) -> Result<ExitReason> {
        only_reads(cli)?;
        let mut running = self.launch(cli, None).await?;
        running.follow(&CancellationToken::new(), take).await
    }

    pub async fn start_cli(
        &self,
        cli: Cleared<CliCall>,
        direct: Option<DirectOutput>,
    ) -> Result<CliProcess> {
        self.launch(&cli, direct).await
    }

    async fn launch(&self, cli: &CliCall, direct: Option<DirectOutput>) -> Result<CliProcess> {
        self.api_version().await?;
        let relay = match self.address() {
            Address::Ssh { .. } => Some(Proxy::open(self.transport.clone(), ProxyMode::Plain)?),
            _ => None,
        };
        let mut docker = command(cli, direct.as_ref())?;
        match (&relay, &self.context) {
            (Some(relay), _) => aim_at_relay(&mut docker, relay),
            (None, Some(name)) => {
                docker.env("DOCKER_CONTEXT", name);
                // The default context is whatever that variable says.
                if name != DEFAULT_CONTEXT {
                    docker.env_remove("DOCKER_HOST");
                }
            }
            (None, None) => aim(&mut docker, self.address()),
        }
        // Compose 5 gives buildx the engine's address in place of the context.
        let chosen = self
            .context
            .as_deref()
            .filter(|_| cli.command.verb.is_compose());
        docker.envs(chosen.and_then(chosen_builder).map(|name| (BUILDER, name)));
        let child = Child::spawn(&mut docker)?;
        Ok(CliProcess::new(cli, child.guarded_by(&self.binary), relay))
    }

    /// A read's template is a program, so it gets only so much time and memory, and ends with dtool.
    async fn read(&self, cli: &CliCall, child: Child, take: &mut Take<'_>) -> Result<ExitReason> {
        let never = CancellationToken::new();
        if !cli.command.argv().iter().any(|arg| arg.contains("{{")) {
            return CliProcess::new(cli, child, None).follow(&never, take).await;
        }
        child.confine();
        let mut running = CliProcess::new(cli, child.guarded_by(&self.binary), None);
        let mut has_crashed = false;
        let mut until_crash = |stream, line: &str| {
            has_crashed |=
                stream == Stream::Err && GO_CRASHES.iter().any(|start| line.starts_with(start));
            match has_crashed {
                true => ControlFlow::Break(()),
                false => take(stream, line),
            }
        };
        let ended = running.follow(&never, &mut until_crash).await?;
        if has_crashed || ended == ExitReason::Exited(KILLED) {
            return Err(Error::failed(
                "the template took too much time or memory; simplify it",
            ));
        }
        Ok(ended)
    }
}

/// The stdout and stderr of a read that needs no engine, or its complaint.
pub async fn capture_output(cli: &CliCall) -> Result<(String, String)> {
    let (mut out, mut err) = (String::new(), String::new());
    let mut take = |stream, line: &str| {
        let text = match stream {
            Stream::Out => &mut out,
            Stream::Err => &mut err,
        };
        text.push_str(line);
        match text.len() > MAX_OUTPUT_BYTES {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    };
    let name = cli.command.verb.name();
    let mut running = CliProcess::new(cli, spawn_read(cli)?, None);
    match running.follow(&CancellationToken::new(), &mut take).await? {
        ExitReason::Exited(0) => Ok((out, err)),
        ExitReason::Exited(_) => Err(Error::failed(err.trim())),
        _ => Err(Error::Failed(format!("docker {name} did not finish"))),
    }
}

/// Nothing stands between this CLI and the user's engine, so its verb must be one that reads.
fn only_reads(cli: &CliCall) -> Result<()> {
    match cli.command.is_read() {
        true => Ok(()),
        false => Err(Error::Denied("a change must pass the gate".into())),
    }
}

fn spawn_read(cli: &CliCall) -> Result<Child> {
    only_reads(cli)?;
    Child::spawn(&mut command(cli, None)?)
}

fn command(cli: &CliCall, direct: Option<&DirectOutput>) -> Result<Command> {
    let stream = |file: Option<&Arc<File>>| match file {
        Some(file) => file.try_clone().map(Stdio::from).map_err(Error::failed),
        None => Ok(Stdio::piped()),
    };
    if let Some(input) = &cli.input {
        input.as_ref().rewind().map_err(Error::failed)?;
    }
    let mut docker = Command::from(program_for(&cli.command, &cli.command.argv())?);
    docker.stdin(stream(cli.input.as_ref())?);
    docker.stdout(stream(direct.map(|it| &it.file))?);
    docker.stderr(stream(
        direct.filter(|it| it.with_stderr).map(|it| &it.file),
    )?);
    docker.current_dir(&cli.cwd).env("PWD", &cli.cwd);
    let given = (cli.env.iter()).map(|(name, value)| (name.as_str(), value.as_deref()));
    for (name, value) in given.chain(PINNED) {
        match value {
            Some(value) => docker.env(name, value),
            None => docker.env_remove(name),
        };
    }
    Ok(docker)
}
