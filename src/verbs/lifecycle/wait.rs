//! `docker wait`, for as long as the policy waits.

use std::time::Instant;

use crate::answer::Output;
use crate::base::{Error, Result};
use crate::gate::Limit;
use crate::verbs::shared::Call;
use crate::verbs::shared::transcript::INTERRUPTED;
use crate::verbs::shared::watch::{POLL, last_exit_code};

pub async fn wait(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let (limit, started) = (call.policy.time(Limit::WaitSeconds), Instant::now());
    for name in &call.command.operands {
        let id = call.engine.container(name).await?.id;
        let code = loop {
            match call.engine.container_if_any(&id).await? {
                Some(container) if !container.state.running => {
                    break Some(container.state.exit_code);
                }
                Some(_) if started.elapsed() < limit => tokio::time::sleep(POLL).await,
                Some(container) => {
                    let (state, seconds) = (container.state.status, limit.as_secs());
                    out.note(format!("{name} is still {state} after {seconds}s"));
                    return Ok(INTERRUPTED);
                }
                None => break last_exit_code(call, &id).await,
            }
        };
        let lost = || {
            Error::Failed(format!(
                "{name} ended and was deleted, and its exit code with it"
            ))
        };
        out.say(code.ok_or_else(lost)?.to_string());
    }
    Ok(0)
}
