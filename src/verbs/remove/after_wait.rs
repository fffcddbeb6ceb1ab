//! `compose wait --down-project`: a wait, and then a `compose down` like any other.

use std::time::Duration;

use super::Removing;
use crate::base::Result;
use crate::effect::PlanBuilder;
use crate::engine::{ExitReason, Stream};
use crate::gate::{Clearance, ClearedActions, Limit};
use crate::output::Output;
use crate::services::docker_cli::read;
use crate::syntax::{Flag, Invocation, RemoveVerb};
use crate::verbs::{CommandContext, Execute, Executor};
use std::ops::ControlFlow;

struct DownAfterWait {
    down: Invocation,
    removal: Removing,
    /// The exit status of the container that ended.
    wait_status: i32,
}

pub async fn plan(
    down: Invocation,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    let down_call = CommandContext {
        command: &down,
        ..*ctx
    };
    super::add_losses(RemoveVerb::ComposeDown, &down_call, plan).await?;
    let removal = Removing::plan(RemoveVerb::ComposeDown, &down_call, plan).await?;
    Ok(DownAfterWait {
        down,
        removal,
        wait_status: 0,
    }
    .into())
}

impl Execute for DownAfterWait {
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
        cli.timeout = match ctx.mode.may_wait_forever {
            true => Duration::from_secs(u32::MAX.into()),
            false => ctx.gate.policy.time(Limit::WaitSeconds),
        };
        // Compose reports a container's end on stdout, and its own failure only on stderr.
        let mut has_ended = false;
        let mut take = |stream, line: &str| {
            has_ended |= stream == Stream::Out;
            out.write(stream, line)
        };
        let waiting = ctx.engine.read_without_proxy(&cli, &mut take);
        let ended = ctx.caller.cancel.run_until_cancelled(waiting).await;
        let ended = ended.transpose()?.unwrap_or(ExitReason::Cancelled);
        let status = read::status(ended, out);
        if !has_ended {
            out.note("nothing was removed");
            return Ok(ControlFlow::Break(status));
        }
        self.wait_status = status;
        let down_call = CommandContext {
            command: &self.down,
            ..*ctx
        };
        Box::pin(self.removal.prepare(&down_call, clearance, out)).await
    }

    /// Returns the status of the container that ended, unless the removal fails.
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let down_call = CommandContext {
            command: &self.down,
            ..*ctx
        };
        match self.removal.execute(&down_call, actions, out).await? {
            0 => Ok(self.wait_status),
            failure => Ok(failure),
        }
    }
}
