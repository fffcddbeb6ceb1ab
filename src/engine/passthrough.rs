//! The real docker on the caller's own streams. Only those that must be masked pass through dtool.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Arc;

use rustix::termios;
use tokio::process::{ChildStdout, Command};

use super::address::DEFAULT_CONTEXT;
use super::cli::{BUILDER, aim_at_relay};
use super::process::Child;
use super::programs::program_for;
use super::proxy::{Proxy, ProxyMode};
use super::request_filter::{ReadAccess, RequestFilter};
use super::{Address, CliProcess, Engine};
use crate::base::{Error, Result};
use crate::effect::{Loss, OutputTarget, Passthrough};
use crate::gate::Cleared;
use crate::model::Container;
use crate::syntax::{Flag, LifecycleVerb, RemoveVerb, Route};

impl Engine {
    /// A removal gets to take only the `losses`. The `containers` are those that it names.
    pub fn start_passthrough(
        &self,
        typed: &Cleared<Passthrough>,
        losses: &[Cleared<Loss>],
        containers: &[Container],
    ) -> Result<CliProcess> {
        let command = &typed.cli.command;
        let mode = match command.route() {
            // The builder has a protocol of its own.
            Route::Remove(RemoveVerb::PruneCache) => None,
            // The engine then removes no container.
            Route::Remove(RemoveVerb::Containers) if command.flags.has(Flag::Link) => None,
            Route::Remove(verb) => {
                // Docker says best why a container that has ended cannot be killed.
                let ended = containers
                    .iter()
                    .filter(|it| verb == RemoveVerb::Kill && !it.state.running);
                let ids = losses.iter().map(|it| &it.id).chain(ended.map(|it| &it.id));
                let cause =
                    "the user has not approved this removal; run the command again to ask".into();
                Some(ProxyMode::Fenced(Arc::new(RequestFilter {
                    sight: ReadAccess::Descriptions,
                    doomed: ids.cloned().collect(),
                    cause,
                })))
            }
            _ if typed.sees_masked_data() => Some(ProxyMode::Held),
            _ => None,
        };
        let over_ssh = matches!(self.address(), Address::Ssh { .. }).then_some(ProxyMode::Plain);
        self.spawn_typed(typed, mode.or(over_ssh))
    }

    /// Lets a docker that is to see masked data go on, now that the secrets are known.
    pub fn release_proxy(&self, docker: &CliProcess) {
        docker
            .relay
            .iter()
            .for_each(|relay| relay.release(self.masker()));
    }

    /// For a command that is bound to fail, so that it does in docker's own words. It can change nothing.
    pub fn start_to_fail(
        &self,
        typed: &Passthrough,
        cause: String,
        sight: ReadAccess,
    ) -> Result<CliProcess> {
        let fence = RequestFilter {
            sight,
            cause,
            ..RequestFilter::default()
        };
        // Any other builder is reached without the engine.
        let mut typed = typed.clone();
        typed
            .cli
            .env
            .push((BUILDER.into(), Some(DEFAULT_CONTEXT.into())));
        self.spawn_typed(&typed, Some(ProxyMode::Fenced(fence.into())))
    }

    fn spawn_typed(
        &self,
        Passthrough { cli, argv, targets }: &Passthrough,
        mode: Option<ProxyMode>,
    ) -> Result<CliProcess> {
        let relay = mode
            .map(|mode| Proxy::open(self.transport.clone(), mode))
            .transpose()?;
        let mut docker = Command::from(program_for(&cli.command, argv)?);
        docker.envs(
            cli.env
                .iter()
                .filter_map(|(name, value)| Some((name, value.as_ref()?))),
        );
        if let Some(relay) = &relay {
            aim_at_relay(&mut docker, relay);
        }
        let mut wire = || {
            if let Some(input) = &cli.input {
                input.as_ref().rewind()?;
                docker.stdin(input.try_clone()?);
            }
            let stream = |ear| match ear {
                OutputTarget::Program => Stdio::inherit(),
                OutputTarget::Filter | OutputTarget::Reader => Stdio::piped(),
            };
            docker
                .stdout(stream(targets.stdout))
                .stderr(stream(targets.stderr));
            let (ours, theirs) = match targets.stdout {
                OutputTarget::Reader if targets.are_interactive => super::pty::open_pty()?,
                // Only one pipe keeps the order of the two.
                OutputTarget::Filter if targets.are_joined => {
                    io::pipe().map(|(read, write)| (read.into(), write.into()))?
                }
                _ => return Ok(None),
            };
            if targets.are_joined {
                docker.stderr(theirs.try_clone()?);
            }
            docker.stdout(theirs);
            io::Result::Ok(Some::<OwnedFd>(ours))
        };
        let ours = wire().map_err(Error::failed)?;
        let shares_terminal = is_in_the_foreground();
        let mut child = match shares_terminal {
            true => Child::spawn_beside(&mut docker)?,
            // A plain read ends by itself in a moment.
            false
                if cli.command.is_read()
                    && !cli.command.follows()
                    && !cli.command.is(LifecycleVerb::Wait) =>
            {
                Child::spawn(&mut docker)?
            }
            false => Child::spawn(&mut docker)?.guarded_by(&self.binary),
        };
        let screen = ours
            .as_ref()
            .filter(|_| targets.are_interactive)
            .and_then(|it| it.try_clone().ok());
        if let Some(ours) = ours {
            child.process.stdout = Some(ChildStdout::from_std(ours.into()).map_err(Error::failed)?);
        }
        let mut running = CliProcess::new(cli, child, relay);
        (running.shares_terminal, running.screen) = (shares_terminal, screen);
        Ok(running)
    }
}

fn is_in_the_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|it| termios::tcgetpgrp(it) == Ok(rustix::process::getpgrp()))
}
