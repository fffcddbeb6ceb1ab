//! Has the real docker run a command from the shim as it was typed, for as long as it takes.
//!
//! This is used where dtool has no terse answer to give, or where a program reads the output.

mod argv;
mod redactor;
mod relay;

use std::ffi::OsString;

use super::CliContext;
use crate::base::{Error, Result};
use crate::effect::{CliCall, OutputTarget, OutputTargets, Passthrough};
use crate::engine::ReadAccess;
use crate::gate::ClearedActions;
use crate::output::Output;
use crate::services::mode::ShimCall;
use crate::syntax::{Flag, Invocation, RunVerb};
use relay::relay;

const TERMINAL_WARNING: &str = "warning: -t put the output through a terminal, which turns each \\n into \\r\\n and mixes stderr in. \
    A dump or an archive is corrupt: run it again without -t";

/// The real docker CLI, running the shim's command on the shim's own streams.
#[derive(Clone, Copy)]
pub struct RealDocker<'a> {
    ctx: CliContext<'a>,
    shim: &'a ShimCall,
}

impl<'a> RealDocker<'a> {
    pub fn new(ctx: CliContext<'a>, shim: &'a ShimCall) -> Self {
        Self { ctx, shim }
    }

    /// Returns the action for a plan: the typed arguments, with the changes of the `planned` call.
    pub async fn action(self, planned: Option<&CliCall>) -> Result<Passthrough> {
        let command = self.ctx.command;
        let mut argv = self.shim.argv.clone();
        let mut cli = CliCall::new(command.clone(), self.ctx.sandbox.cwd);
        cli.input = self.ctx.input().await?;
        if let Some(planned) = planned {
            argv::apply_plan(&mut argv, command, planned);
            cli.is_read_only = planned.is_read_only;
        }

        if command.verb.is_compose() {
            // Otherwise a project's `.env` could turn on a removal that the plan does not have.
            let removes_orphans = command.flags.has(Flag::RemoveOrphans);
            let value = u8::from(removes_orphans).to_string();
            cli.env.push(("COMPOSE_REMOVE_ORPHANS".into(), Some(value)));
        }
        Ok(Passthrough {
            cli,
            argv,
            targets: self.shim.targets,
        })
    }

    /// Runs the cleared command, and returns docker's exit status.
    pub async fn run(self, actions: &mut ClearedActions, out: &mut Output) -> Result<i32> {
        let action = actions.passthrough.take();
        let action = action.ok_or(Error::failed("no command was cleared"))?;
        let engine = self.ctx.engine;
        let docker = engine.start_passthrough(&action, &actions.losses, &actions.containers)?;

        let status = relay(self.ctx, self.shim, &action, docker, out).await?;
        if writes_data_through_terminal(self.ctx.command, action.targets) {
            out.note(TERMINAL_WARNING);
        }
        Ok(status)
    }

    /// Runs a command that dtool could not plan, so that docker reports the error in its own words.
    ///
    /// The engine answers only the requests that `access` allows, and refuses the rest with `cause`.
    pub async fn fail(self, cause: String, access: ReadAccess, out: &mut Output) -> Result<i32> {
        let action = self.action(None).await?;
        let docker = self.ctx.engine.start_read_only(&action, cause, access)?;
        relay(self.ctx, self.shim, &action, docker, out).await
    }

    /// Whether the command asks for docker's list of all verbs, and the reader gets it.
    pub fn lists_verbs_for_reader(self) -> bool {
        let is_help_word = |word: &OsString| word == "help" || word == "--help" || word == "-h";
        self.shim.targets.stdout != OutputTarget::Program && self.shim.argv.iter().all(is_help_word)
    }
}

/// Whether to warn that `-t` has altered what a file or a program got. There is no warning if a
/// program also reads stderr, since that expects only docker's own text.
fn writes_data_through_terminal(command: &Invocation, targets: OutputTargets) -> bool {
    // `compose exec` ignores the flag.
    let has_terminal = command.runs_attached()
        && command.flags.has(Flag::Tty)
        && !command.is(RunVerb::ComposeExec);
    has_terminal
        && targets.stdout == OutputTarget::Program
        && !targets.is_stdout_null
        && targets.stderr != OutputTarget::Program
}
