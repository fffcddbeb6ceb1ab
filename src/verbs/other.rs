//! The reads that dtool has no view of its own for, such as `search`. The answer is docker's text
//! without its padding.

use super::CommandContext;
use crate::base::Result;
use crate::engine::ExitReason;
use crate::gate::Limit;
use crate::output::Output;
use crate::services::docker_cli::exit_status;
use crate::services::docker_cli::read::write_unpadded;
use crate::syntax::OtherVerb;

pub async fn read(verb: OtherVerb, ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    // This one never ends by itself, so its timeout is no failure.
    let is_stream = verb == OtherVerb::ComposeEvents;
    let limit = if is_stream {
        Limit::FollowSeconds
    } else {
        Limit::WaitSeconds
    };
    let mut cli = ctx.cli().call(ctx.command).await?;
    cli.timeout = ctx.gate.policy.time(limit);

    let mut on_line = |stream, line: &str| write_unpadded(ctx.cli(), stream, line, out);
    match ctx.engine.read_without_proxy(&cli, &mut on_line).await? {
        ExitReason::TimedOut(time) if is_stream => {
            out.note(format!("[watched {}s]", time.as_secs()));
            Ok(0)
        }
        reason => Ok(exit_status(reason, out)),
    }
}
