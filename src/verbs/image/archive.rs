//! Images and containers as tar files: `save`, `export` and `load`.

use crate::base::units::size;
use crate::base::{Error, Json, Result};
use crate::effect::{ImageLoad, PlanBuilder};
use crate::gate::{ClearedActions, Limit};
use crate::output::Output;
use crate::services::docker_cli::captured::with_progress;
use crate::services::docker_cli::{CliOutput, open};
use crate::syntax::{Flag, ImageVerb};
use crate::verbs::{CommandContext, Execute, Executor, plain_change};

struct Saving;
struct Loading;

pub async fn saving(
    verb: ImageVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    let mut command = ctx.command.clone();
    if !command.flags.has(Flag::Output) && !ctx.mode.accepts_binary {
        return Err(Error::failed(
            "an archive is not text; write it to a file with -o FILE",
        ));
    }
    if verb == ImageVerb::Export {
        command.operands = vec![ctx.engine.container(command.operand(0)).await?.id];
    }
    plan.actions.cli = ctx.cli().long_call(&command).await?;
    Ok(Saving.into())
}

impl Execute for Saving {
    /// Docker puts its `--output` in place only once that is whole.
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
        let failure = transcript.report_failure(ctx.cli(), out).await;
        if let (None, Some(file)) = (failure, ctx.command.flags.value(Flag::Output)) {
            let bytes = ctx
                .sandbox
                .cwd
                .join(file)
                .metadata()
                .map_err(Error::failed)?
                .len();
            out.note(format!("wrote {file} {}", size(bytes.cast_signed())));
        }
        Ok(failure.unwrap_or(0))
    }
}

pub async fn loading(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    if ctx.command.flags.has(Flag::Platform) {
        return plain_change::plan(ctx.command, ctx, plan).await;
    }
    let archive = match ctx.command.flags.value(Flag::Input) {
        Some(file) => Some(open(&ctx.sandbox.cwd.join(file))?.into()),
        None => ctx.cli().input().await?,
    };
    let archive = archive.ok_or(Error::failed("docker load needs an archive: -i FILE"))?;
    plan.actions.load = Some(ImageLoad { archive });
    Ok(Loading.into())
}

impl Execute for Loading {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let load = actions
            .load
            .ok_or(Error::failed("no archive was cleared"))?;
        let sent = with_progress(ctx.caller, || "loading".into(), ctx.engine.load(load));
        let sent = tokio::time::timeout(ctx.gate.policy.time(Limit::WorkSeconds), sent);
        let Some(Ok(messages)) = ctx.caller.cancel.run_until_cancelled(sent).await else {
            return Err(Error::outcome_unknown("the load was interrupted"));
        };
        for message in messages? {
            if let Some(cause) = message.pointer("/errorDetail/message") {
                return Err(Error::Failed(cause.text()));
            }
            out.print(message["stream"].text());
        }
        Ok(0)
    }
}
