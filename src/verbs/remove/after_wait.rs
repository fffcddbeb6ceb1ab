//! `compose wait --down-project`: a wait, and then a `compose down` like any other.

use std::time::Duration;

use crate::answer::Output;
use crate::base::Result;
use crate::effect::Plan;
use crate::engine::{Ended, Stream};
use crate::gate::{Clearance, Limit};
use crate::syntax::{Flag, Invocation, RemoveVerb};
use crate::verbs::shared::{Call, Deed, Work, passthrough};

struct DownAfterWait {
    down: Invocation,
    removal: Work,
}

pub async fn plan(down: Invocation, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    let down_call = Call {
        command: &down,
        ..*call
    };
    let removal = super::plan(RemoveVerb::ComposeDown, &down_call, plan).await?;
    Ok(DownAfterWait { down, removal }.into())
}

impl Deed for DownAfterWait {
    // The copies must hold what the containers write during the wait.
    const KEEPS_LATER: bool = true;

    /// Returns the status of the container that ended, unless the removal fails.
    async fn act(self, call: &Call<'_>, clearance: Clearance, out: &mut Output) -> Result<i32> {
        let mut wait = call.command.clone();
        wait.flags.remove(&[Flag::DownProject]);
        let mut cli = call.cli(&wait).await?;
        cli.deadline = match call.shim {
            Some(_) => Duration::from_secs(u32::MAX.into()),
            None => call.policy.time(Limit::WaitSeconds),
        };
        // Compose reports a container's end on stdout, and its own failure only on stderr.
        let mut has_ended = false;
        let mut take = |stream, line: &str| {
            has_ended |= stream == Stream::Out;
            out.write(stream, line)
        };
        let waiting = call.engine.read_freely(&cli, &mut take);
        let ended = call.caller.cancel.run_until_cancelled(waiting).await;
        let ended = ended.transpose()?.unwrap_or(Ended::Cancelled);
        let status = passthrough::status(ended, out);
        if !has_ended {
            out.note("nothing was removed");
            return Ok(status);
        }
        let down_call = Call {
            command: &self.down,
            ..*call
        };
        match self.removal.carry_out(&down_call, clearance, out).await? {
            0 => Ok(status),
            failure => Ok(failure),
        }
    }
}
