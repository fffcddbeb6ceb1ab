//! `docker wait`, for as long as the policy waits.

use std::time::Instant;

use crate::base::{Error, Result};
use crate::gate::Limit;
use crate::output::Output;
use crate::services::docker_cli::captured::INTERRUPTED;
use crate::services::watch::{POLL, last_exit_code};
use crate::verbs::CommandContext;

pub async fn wait(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let (limit, started) = (ctx.gate.policy.time(Limit::WaitSeconds), Instant::now());
    for name in &ctx.command.operands {
        let id = ctx.engine.container(name).await?.id;
        let code = loop {
            match ctx.engine.container_if_any(&id).await? {
                Some(container) if !container.state.running => {
                    break Some(container.state.exit_code);
                }
                Some(_) if started.elapsed() < limit => tokio::time::sleep(POLL).await,
                Some(container) => {
                    let (state, seconds) = (container.state.status, limit.as_secs());
                    out.note(format!("{name} is still {state} after {seconds}s"));
                    return Ok(INTERRUPTED);
                }
                None => break last_exit_code(ctx.watcher(), &id).await,
            }
        };
        let lost = || {
            Error::Failed(format!(
                "{name} ended and was deleted, and its exit code with it"
            ))
        };
        out.print(code.ok_or_else(lost)?.to_string());
    }
    Ok(0)
}
