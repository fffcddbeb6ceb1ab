//! Runs the real docker just as it was typed, on the caller's own stdin, stdout and stderr.
//!
//! Only an output stream that must be masked passes through dtool. Where the CLI must not see a
//! secret, or must not change more than was cleared, it reaches the daemon through a [`Proxy`].

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Arc;

use rustix::termios;
use tokio::process::{ChildStdout, Command};

use super::address::DEFAULT_CONTEXT;
use super::cli::{BUILDER_ENV, connect_through_proxy};
use super::process::Child;
use super::programs::command_for;
use super::proxy::{Proxy, ProxyMode, ReadAccess, RequestFilter};
use super::pty::Pty;
use super::{Address, CliProcess, Engine};
use crate::base::{Error, Result};
use crate::effect::{Loss, OutputTarget, OutputTargets, Passthrough};
use crate::gate::Cleared;
use crate::model::Container;
use crate::syntax::{Flag, Invocation, LifecycleVerb, RemoveVerb, Route};

impl Engine {
    /// Starts the real docker. `containers` are those that the command names.
    ///
    /// A removal can remove only the `losses`. A command that is to see masked data waits until the
    /// caller lets it go on.
    pub fn start_passthrough(
        &self,
        passthrough: &Cleared<Passthrough>,
        losses: &[Cleared<Loss>],
        containers: &[Container],
    ) -> Result<CliProcess> {
        let command = &passthrough.cli.command;
        let mut proxy_mode = match command.route() {
            // The builder has a protocol of its own, which the filter cannot read.
            Route::Remove(RemoveVerb::PruneCache) => None,
            // With `--link`, the daemon removes no container.
            Route::Remove(RemoveVerb::Containers) if command.flags.has(Flag::Link) => None,
            Route::Remove(verb) => {
                let filter = removal_filter(verb, losses, containers);
                Some(ProxyMode::Filtered(Arc::new(filter)))
            }
            _ if passthrough.sees_masked_data() => Some(ProxyMode::AwaitingMasker),
            _ => None,
        };
        if proxy_mode.is_none() && matches!(self.address(), Address::Ssh { .. }) {
            proxy_mode = Some(ProxyMode::Tunnel);
        }
        self.spawn_passthrough(passthrough, proxy_mode)
    }

    /// Lets a docker that is to see masked data go on. Call this once the secrets are learned.
    pub fn release_proxy(&self, docker: &CliProcess) {
        if let Some(proxy) = &docker.proxy {
            proxy.provide_masker(self.masker());
        }
    }

    /// Starts a command that is bound to fail, so that it fails with docker's own message.
    ///
    /// It cannot change anything. Requests beyond `read_access` are refused with `refusal_message`.
    pub fn start_read_only(
        &self,
        passthrough: &Passthrough,
        refusal_message: String,
        read_access: ReadAccess,
    ) -> Result<CliProcess> {
        let filter = RequestFilter {
            read_access,
            refusal_message,
            ..RequestFilter::default()
        };

        // Buildx would reach any builder but the default one without going through the proxy.
        let mut passthrough = passthrough.clone();
        let default_builder = Some(DEFAULT_CONTEXT.into());
        passthrough
            .cli
            .env
            .push((BUILDER_ENV.into(), default_builder));

        self.spawn_passthrough(&passthrough, Some(ProxyMode::Filtered(Arc::new(filter))))
    }

    fn spawn_passthrough(
        &self,
        passthrough: &Passthrough,
        proxy_mode: Option<ProxyMode>,
    ) -> Result<CliProcess> {
        let Passthrough { cli, argv, targets } = passthrough;
        let proxy = match proxy_mode {
            Some(mode) => Some(Proxy::start(self.transport.clone(), mode)?),
            None => None,
        };

        let mut docker = Command::from(command_for(&cli.command, argv)?);
        for (name, value) in &cli.env {
            if let Some(value) = value {
                docker.env(name, value);
            }
        }
        if let Some(proxy) = &proxy {
            connect_through_proxy(&mut docker, proxy);
        }
        if let Some(input) = &cli.input {
            input.as_ref().rewind().map_err(Error::failed)?;
            docker.stdin(input.try_clone().map_err(Error::failed)?);
        }
        let output_reader = redirect_output(&mut docker, targets).map_err(Error::failed)?;

        let shares_terminal = is_in_terminal_foreground();
        let mut child = if shares_terminal {
            Child::spawn_in_same_group(&mut docker)?
        } else if ends_promptly(&cli.command) {
            Child::spawn(&mut docker)?
        } else {
            Child::spawn(&mut docker)?.with_watchdog(&self.dtool_binary)
        };

        let mut pty_master = None;
        if let Some(reader) = output_reader {
            if targets.are_interactive {
                pty_master = reader.try_clone().ok();
            }
            let stdout = ChildStdout::from_std(reader.into()).map_err(Error::failed)?;
            child.process.stdout = Some(stdout);
        }

        let mut process = CliProcess::new(cli, child, proxy);
        process.shares_terminal = shares_terminal;
        process.pty_master = pty_master;
        Ok(process)
    }
}

fn removal_filter(
    verb: RemoveVerb,
    losses: &[Cleared<Loss>],
    containers: &[Container],
) -> RequestFilter {
    let mut filter = RequestFilter {
        read_access: ReadAccess::Descriptions,
        removable_ids: losses.iter().map(|loss| loss.id.clone()).collect(),
        refusal_message: "the user has not approved this removal; run the command again to ask"
            .into(),
    };
    // Killing a container that is not running fails, and docker has the best wording for that.
    if verb == RemoveVerb::Kill {
        let stopped = containers
            .iter()
            .filter(|container| !container.state.running);
        filter
            .removable_ids
            .extend(stopped.map(|container| container.id.clone()));
    }
    filter
}

/// Sets the command's stdout and stderr.
///
/// If stdout needs a pseudo-terminal, or a pipe that it shares with stderr, returns the end from
/// which dtool reads.
fn redirect_output(docker: &mut Command, targets: &OutputTargets) -> io::Result<Option<OwnedFd>> {
    docker.stdout(stdio_for(targets.stdout));
    docker.stderr(stdio_for(targets.stderr));

    let (reader, writer) = match targets.stdout {
        OutputTarget::Reader if targets.are_interactive => {
            let pty = Pty::open()?;
            (pty.master, pty.slave)
        }
        // Only a single pipe keeps the two streams in order.
        OutputTarget::Filter if targets.are_joined => {
            let (reader, writer) = io::pipe()?;
            (reader.into(), writer.into())
        }
        _ => return Ok(None),
    };
    if targets.are_joined {
        docker.stderr(writer.try_clone()?);
    }
    docker.stdout(writer);
    Ok(Some(reader))
}

fn stdio_for(target: OutputTarget) -> Stdio {
    match target {
        OutputTarget::Program => Stdio::inherit(),
        OutputTarget::Filter | OutputTarget::Reader => Stdio::piped(),
    }
}

/// Whether the command is a plain read, which ends by itself in a moment and needs no watchdog.
fn ends_promptly(command: &Invocation) -> bool {
    command.is_read() && !command.follows() && !command.is(LifecycleVerb::Wait)
}

/// Whether dtool's process group is in the foreground of its controlling terminal.
fn is_in_terminal_foreground() -> bool {
    File::open("/dev/tty")
        .is_ok_and(|tty| termios::tcgetpgrp(tty) == Ok(rustix::process::getpgrp()))
}
