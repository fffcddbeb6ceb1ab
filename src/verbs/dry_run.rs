//! A compose change with `--dry-run`.
//!
//! dtool does not rely on compose to change nothing. It runs it behind a proxy that passes only reads.

use futures_util::FutureExt;

use super::{CommandContext, Executor};
use crate::base::{Error, Result};
use crate::engine::Audience;
use crate::gate::Limit;
use crate::output::Output;
use crate::services::docker_cli::exit_status;
use crate::services::docker_cli::read::write_unpadded;
use crate::syntax::Flag;

/// For a service with one of these keys, compose starts a program on the host.
const HOST_PROGRAM_KEYS: [&str; 2] = ["provider", "models"];

pub async fn plan(ctx: &CommandContext<'_>) -> Result<Executor> {
    for (name, service) in ctx.project().await?.services() {
        if let Some(key) = HOST_PROGRAM_KEYS
            .iter()
            .find(|key| service.get(key).is_some())
        {
            return Err(Error::cannot_judge(
                format!(
                    "compose runs a program on the host for the {key} of service {name}, even in a dry run"
                ),
                "the user must run this project",
            ));
        }
    }
    Ok(Executor::read(|ctx, out| run(ctx, out).boxed()))
}

async fn run(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let mut command = ctx.command.clone();
    command.flags.remove(&[Flag::Builder, Flag::Watch]);
    let mut cli = ctx.cli().call(&command).await?;
    // Any other builder is reached without the engine, and so without the proxy.
    cli.env
        .push(("BUILDX_BUILDER".into(), Some("default".into())));
    cli.timeout = ctx.gate.policy.time(Limit::WaitSeconds);

    let mut on_line = |stream, line: &str| write_unpadded(ctx.cli(), stream, line, out);
    let reason = ctx
        .engine
        .read_with_cli(&cli, Audience::Reader, &mut on_line)
        .await?;
    let status = exit_status(reason, out);
    if !ctx.wants_docker_text() {
        out.note("[dry run: nothing was changed]");
    }
    Ok(status)
}
