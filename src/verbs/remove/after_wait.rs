//! `compose wait --down-project`: a wait, and then a `compose down` like any other.

use std::time::Duration;

use crate::base::Result;
use crate::effect::Plan;
use crate::engine::{ExitReason, Stream};
use crate::gate::{Clearance, Limit};
use crate::output::Output;
use crate::services::docker_cli::read;
use crate::syntax::{Flag, Invocation, RemoveVerb};
use crate::verbs::{CommandContext, Execute, Executor};

struct DownAfterWait {
    down: Invocation,
    removal: Executor,
}

pub async fn plan(down: Invocation, ctx: &CommandContext<'_>, plan: &mut Plan) -> Result<Executor> {
    let down_call = CommandContext {
        command: &down,
        ..*ctx
    };
    let removal = super::plan(RemoveVerb::ComposeDown, &down_call, plan).await?;
    Ok(DownAfterWait { down, removal }.into())
}

impl Execute for DownAfterWait {
    // The copies must hold what the containers write during the wait.
    const KEEPS_LATER: bool = true;

    /// Returns the status of the container that ended, unless the removal fails.
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        clearance: Clearance,
        out: &mut Output,
    ) -> Result<i32> {
        let mut wait = ctx.command.clone();
        wait.flags.remove(&[Flag::DownProject]);
        let mut cli = ctx.cli(&wait).await?;
        cli.timeout = match ctx.shim {
            Some(_) => Duration::from_secs(u32::MAX.into()),
            None => ctx.policy.time(Limit::WaitSeconds),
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
            return Ok(status);
        }
        let down_call = CommandContext {
            command: &self.down,
            ..*ctx
        };
        match self.removal.run(&down_call, clearance, out).await? {
            0 => Ok(status),
            failure => Ok(failure),
        }
    }
}
