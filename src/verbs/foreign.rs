//! Reads that dtool has no view of its own for. The answer is docker's text without its padding.

use super::CommandContext;
use crate::base::Result;
use crate::engine::ExitReason;
use crate::gate::Limit;
use crate::output::Output;
use crate::services::docker_cli::read;
use crate::syntax::ForeignVerb;

pub async fn read(verb: ForeignVerb, ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let mut cli = ctx.cli().call(ctx.command).await?;
    cli.timeout = ctx.gate.policy.time(match verb {
        ForeignVerb::ComposeEvents => Limit::FollowSeconds,
        _ => Limit::WaitSeconds,
    });
    let mut take = |stream, line: &str| read::squeeze(ctx.cli(), stream, line, out);
    let ended = ctx.engine.read_without_proxy(&cli, &mut take).await?;
    Ok(match ended {
        ExitReason::TimedOut(time) if verb == ForeignVerb::ComposeEvents => {
            out.note(format!("[watched {}s]", time.as_secs()));
            0
        }
        ended => read::status(ended, out),
    })
}
