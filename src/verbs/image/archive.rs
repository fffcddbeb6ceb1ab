//! Images and containers as tar files: `save`, `export` and `load`.

use crate::base::units::format_size;
use crate::base::{Error, Json, Result};
use crate::effect::{ImageLoad, PlanBuilder};
use crate::gate::{ClearedActions, Limit};
use crate::output::Output;
use crate::services::docker_cli::{open_input, with_progress};
use crate::syntax::{Flag, ImageVerb};
use crate::verbs::{CommandContext, Execute, Executor, plain_change};

/// `save` or `export`. Docker itself puts the `--output` file in place only once it is complete.
struct Save;

/// dtool sends the archive through the Engine API, so that it loads the very file that was judged.
struct Load;

pub async fn plan_save(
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
        let container = ctx.engine.container(command.operand(0)).await?;
        command.operands = vec![container.id];
    }
    plan.actions.cli = Some(ctx.cli().change_call(&command).await?);
    Ok(Save.into())
}

impl Execute for Save {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let output = ctx.run_cli(&mut actions, out).await?;
        if let Some(status) = output.report_failure(ctx.cli(), out).await {
            return Ok(status);
        }
        if let Some(file) = ctx.command.flags.value(Flag::Output) {
            let metadata = ctx
                .sandbox
                .cwd
                .join(file)
                .metadata()
                .map_err(Error::failed)?;
            out.note(format!(
                "wrote {file} {}",
                format_size(metadata.len().cast_signed())
            ));
        }
        Ok(0)
    }
}

pub async fn plan_load(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    if ctx.command.flags.has(Flag::Platform) {
        return plain_change::plan(ctx.command, ctx, plan).await;
    }
    let archive = match ctx.command.flags.value(Flag::Input) {
        Some(file) => Some(open_input(&ctx.sandbox.cwd.join(file))?.into()),
        None => ctx.cli().input().await?,
    };
    let archive = archive.ok_or(Error::failed("docker load needs an archive: -i FILE"))?;
    plan.actions.load = Some(ImageLoad { archive });
    Ok(Load.into())
}

impl Execute for Load {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let load = actions
            .load
            .ok_or(Error::failed("no archive was cleared"))?;
        let loading = with_progress(ctx.caller, || "loading".into(), ctx.engine.load(load));
        let loading = tokio::time::timeout(ctx.gate.policy.time(Limit::WorkSeconds), loading);
        let Some(Ok(messages)) = ctx.caller.cancel.run_until_cancelled(loading).await else {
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
