//! A compose change with `--dry-run`. Compose's own promise is not relied on: the engine takes only reads.

use futures_util::FutureExt;

use super::shared::{Call, Work, passthrough};
use crate::answer::Output;
use crate::base::{Error, Result};
use crate::engine::Audience;
use crate::gate::Limit;
use crate::syntax::Flag;

/// For a service with one of these keys, compose starts a program on the host.
const HOST_PROGRAMS: [&str; 2] = ["provider", "models"];

pub async fn plan(call: &Call<'_>) -> Result<Work> {
    for (name, service) in call.project().await?.services() {
        if let Some(key) = HOST_PROGRAMS.iter().find(|key| service.get(key).is_some()) {
            return Err(Error::Denied(format!(
                "compose runs a program on the host for the {key} of service {name}, even in a dry run; the user must run this project"
            )));
        }
    }
    Ok(Work::read(|call, out| run(call, out).boxed()))
}

async fn run(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let mut command = call.command.clone();
    command.flags.remove(&[Flag::Builder, Flag::Watch]);
    let mut cli = call.cli(&command).await?;
    // Any other builder is reached without the engine.
    cli.env
        .push(("BUILDX_BUILDER".into(), Some("default".into())));
    cli.deadline = call.policy.time(Limit::WaitSeconds);
    let mut take = |stream, line: &str| passthrough::squeeze(call, stream, line, out);
    let ended = call
        .engine
        .read_with_cli(&cli, Audience::Reader, &mut take)
        .await?;
    let status = passthrough::status(ended, out);
    if !call.wants_docker_text() {
        out.note("[dry run: nothing was changed]");
    }
    Ok(status)
}
