//! `compose wait --down-project`: waits for a container to exit, and then runs a `compose down`.

use std::ops::ControlFlow;

use super::Removal;
use crate::base::Result;
use crate::effect::PlanBuilder;
use crate::engine::{ExitReason, Stream};
use crate::gate::{Clearance, ClearedActions, Limit};
use crate::output::Output;
use crate::services::docker_cli::{NO_TIMEOUT, exit_status};
use crate::syntax::{Flag, Invocation, RemoveVerb};
use crate::verbs::{CommandContext, Execute, Executor};

struct WaitThenDown {
    down: Invocation,
    removal: Removal,
    /// The exit status of the container that was waited for.
    wait_status: i32,
}

/// `down` is the `compose down` that the command implies.
pub async fn plan(
    down: Invocation,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    let down_ctx = ctx.with_command(&down);
    super::add_losses(RemoveVerb::ComposeDown, &down_ctx, plan).await?;
    let removal = Removal::plan(RemoveVerb::ComposeDown, &down_ctx, plan).await?;
    let change = WaitThenDown {
        down,
        removal,
        wait_status: 0,
    };
    Ok(change.into())
}

impl Execute for WaitThenDown {
    /// Waits first, since the backup must hold what the containers write meanwhile.
    async fn prepare(
        &mut self,
        ctx: &CommandContext<'_>,
        clearance: &mut Clearance,
        out: &mut Output,
    ) -> Result<ControlFlow<i32>> {
        let mut wait = ctx.command.clone();
        wait.flags.remove(&[Flag::DownProject]);
        let mut cli = ctx.cli().call(&wait).await?;
        cli.timeout = if ctx.mode.may_wait_forever {
            NO_TIMEOUT
        } else {
            ctx.gate.policy.time(Limit::WaitSeconds)
        };

        // Compose reports a container's exit on stdout, and its own failure only on stderr.
        let mut has_exited = false;
        let mut on_line = |stream, line: &str| {
            has_exited |= stream == Stream::Out;
            out.write(stream, line)
        };
        let waiting = ctx.engine.read_without_proxy(&cli, &mut on_line);
        let reason = match ctx.caller.cancel.run_until_cancelled(waiting).await {
            Some(result) => result?,
            None => ExitReason::Cancelled,
        };
        let status = exit_status(reason, out);
        if !has_exited {
            out.note("nothing was removed");
            return Ok(ControlFlow::Break(status));
        }

        self.wait_status = status;
        let down_ctx = ctx.with_command(&self.down);
        Box::pin(self.removal.prepare(&down_ctx, clearance, out)).await
    }

    /// Returns the container's exit status, unless the removal fails.
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let down_ctx = ctx.with_command(&self.down);
        match self.removal.execute(&down_ctx, actions, out).await? {
            0 => Ok(self.wait_status),
            failure => Ok(failure),
        }
    }
}
