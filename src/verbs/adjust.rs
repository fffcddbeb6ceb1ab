//! Small changes: a copy, a new network or volume, a container's settings, a written configuration.

use super::Work;
use super::transcript::Transcript;
use crate::access::Copy;
use crate::answer::Output;
use crate::answer::render::container;
use crate::base::{Result, labelled, time, words};
use crate::engine::model::short_name;
use crate::syntax::{Invocation, Route};

pub async fn change(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (call, command) = (work.call, pinned(work));
    let transcript = Transcript::of(work, &command, out).await?;
    if let Some(status) = transcript.report_failure(call, out).await {
        return Ok(status);
    }
    let (first, second) = (call.command.operand(0), call.command.operand(1));
    let outcome = match command.verb.name() {
        _ if transcript.was_shown => return Ok(0),
        "cp" => format!("copied to {second}"),
        "network create" => format!("network {first} created"),
        "volume create" => format!(
            "volume {} ready",
            short_name(transcript.last_result().unwrap_or(first))
        ),
        "network connect" | "network disconnect" => {
            let networks = call
                .engine
                .container(second)
                .await?
                .network_settings
                .networks;
            let joined = words(
                networks
                    .iter()
                    .map(|(name, network)| words([name, &network.ip_address])),
            );
            format!(
                "{second} on {}",
                if joined.is_empty() {
                    "no network"
                } else {
                    &joined
                }
            )
        }
        "rename" => container::row(&call.engine.container(second).await?, "", time::now()),
        "update" => labelled("updated", &command.operands),
        _ => labelled("written to", command.flags.value("output")),
    };
    out.say(outcome);
    transcript.report_warnings(call, out);
    Ok(0)
}

/// A copy goes to the container that was judged, even if its name has moved on.
fn pinned(work: Work<'_>) -> Invocation {
    let mut command = work.plan.command.clone();
    if let (Route::Copy, Some(copy), Some(container)) = (
        command.route(),
        Copy::of(&work.plan.command),
        work.plan.containers.first(),
    ) && let Some(end) = command.operands.get_mut(usize::from(copy.into_container))
    {
        *end = format!("{}:{}", container.id, copy.inside);
    }
    command
}
