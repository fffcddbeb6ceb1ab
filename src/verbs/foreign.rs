//! Reads that dtool has no view of its own for. The answer is docker's text without its padding.

use super::shared::{Call, passthrough};
use crate::answer::Output;
use crate::base::Result;
use crate::engine::Ended;
use crate::gate::Limit;
use crate::syntax::ForeignVerb;

pub async fn read(verb: ForeignVerb, call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let mut cli = call.cli(call.command).await?;
    cli.deadline = call.policy.time(match verb {
        ForeignVerb::ComposeEvents => Limit::FollowSeconds,
        _ => Limit::WaitSeconds,
    });
    let mut take = |stream, line: &str| passthrough::squeeze(call, stream, line, out);
    let ended = call.engine.read_freely(&cli, &mut take).await?;
    Ok(match ended {
        Ended::TimedOut(time) if verb == ForeignVerb::ComposeEvents => {
            out.note(format!("[watched {}s]", time.as_secs()));
            0
        }
        ended => passthrough::status(ended, out),
    })
}
