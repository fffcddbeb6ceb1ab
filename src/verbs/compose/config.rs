//! `compose config`.

use futures_util::FutureExt;

use crate::base::{Result, labelled};
use crate::effect::{CliCall, PlanBuilder};
use crate::engine::Stream;
use crate::gate::ClearedActions;
use crate::output::Output;
use crate::services::docker_cli::{CliOutput, read};
use crate::syntax::Flag;
use crate::verbs::{CommandContext, Execute, Executor};

/// With these, it needs the project's own files.
const UNRESOLVED_FLAGS: [Flag; 7] = [
    Flag::Environment,
    Flag::Hash,
    Flag::Variables,
    Flag::NoInterpolate,
    Flag::NoNormalize,
    Flag::NoPathResolution,
    Flag::NoEnvResolution,
];

/// With `--output`.
struct Writing;

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    if ctx.command.is_read() {
        return Ok(Executor::read(|ctx, out| show(ctx, out).boxed()));
    }
    plan.actions.cli = ctx.cli().long_call(ctx.command).await?;
    Ok(Writing.into())
}

impl Execute for Writing {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
        let failure = transcript.report_failure(ctx.cli(), out).await;
        if failure.is_none() && !transcript.was_shown {
            out.print(labelled(
                "written to",
                ctx.command.flags.value(Flag::Output),
            ));
            transcript.report_warnings(ctx.cli(), out);
        }
        Ok(failure.unwrap_or(0))
    }
}

/// Compose prints a configuration whose secrets are masked already, so no layout of them can slip through.
async fn show(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let (project, mut command) = (ctx.project().await?, ctx.command.clone());
    let cli = if command.flags.has_any(&UNRESOLVED_FLAGS) {
        command.compose = project.on_own_files(&command.compose);
        CliCall::new(command, ctx.sandbox.cwd)
    } else {
        for warning in &project.warnings {
            let _ = out.write(Stream::Err, &format!("{warning}\n"));
        }
        let mut masked = project.config.clone();
        if !ctx.mode.is_data {
            out.masker().json(&mut masked);
        }
        project.cli_on(masked, &command)
    };
    let mut take = |stream, line: &str| out.write(stream, line);
    let ended = ctx.engine.read_without_engine(&cli, &mut take).await?;
    Ok(read::status(ended, out))
}
