//! `docker wait`: prints each container's exit code once it has stopped, within the policy's time to wait.

use std::time::Instant;

use crate::base::{Error, Result};
use crate::gate::Limit;
use crate::output::Output;
use crate::services::docker_cli::TIMED_OUT_STATUS;
use crate::services::watch::{POLL_INTERVAL, last_exit_code};
use crate::verbs::CommandContext;

pub async fn wait(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let timeout = ctx.gate.policy.time(Limit::WaitSeconds);
    let started = Instant::now();
    for name in &ctx.command.operands {
        let id = ctx.engine.container(name).await?.id;
        let exit_code = loop {
            let Some(container) = ctx.engine.container_if_any(&id).await? else {
                break last_exit_code(ctx.watcher(), &id).await;
            };
            if !container.state.running {
                break Some(container.state.exit_code);
            }
            if started.elapsed() >= timeout {
                let state = container.state.status;
                out.note(format!(
                    "{name} is still {state} after {}s",
                    timeout.as_secs()
                ));
                return Ok(TIMED_OUT_STATUS);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        };

        let Some(exit_code) = exit_code else {
            return Err(Error::Failed(format!(
                "{name} ended and was deleted, and its exit code with it"
            )));
        };
        out.print(exit_code.to_string());
    }
    Ok(0)
}
