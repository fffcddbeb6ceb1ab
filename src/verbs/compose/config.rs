//! `compose config`: prints the project's configuration with its secrets masked, or writes it to a file.

use futures_util::FutureExt;

use crate::base::{Result, labelled};
use crate::effect::{CliCall, PlanBuilder};
use crate::engine::Stream;
use crate::gate::ClearedActions;
use crate::output::Output;
use crate::services::docker_cli::exit_status;
use crate::syntax::Flag;
use crate::verbs::{CommandContext, Execute, Executor};

/// These show what the resolved configuration no longer has, so compose needs the project's own files.
const FLAGS_THAT_NEED_FILES: [Flag; 7] = [
    Flag::Environment,
    Flag::Hash,
    Flag::Variables,
    Flag::NoInterpolate,
    Flag::NoNormalize,
    Flag::NoPathResolution,
    Flag::NoEnvResolution,
];

/// `compose config --output FILE`
struct WriteConfig;

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    if ctx.command.is_read() {
        return Ok(Executor::read(|ctx, out| print_config(ctx, out).boxed()));
    }
    plan.actions.cli = Some(ctx.cli().change_call(ctx.command).await?);
    Ok(WriteConfig.into())
}

impl Execute for WriteConfig {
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
        if !output.was_printed {
            out.print(labelled(
                "written to",
                ctx.command.flags.value(Flag::Output),
            ));
            output.report_warnings(ctx.cli(), out);
        }
        Ok(0)
    }
}

async fn print_config(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let project = ctx.project().await?;
    let mut command = ctx.command.clone();
    let cli = if command.flags.has_any(&FLAGS_THAT_NEED_FILES) {
        command.compose = project.flags_for_files(&command.compose);
        CliCall::new(command, ctx.sandbox.cwd)
    } else {
        for warning in &project.warnings {
            let _ = out.write(Stream::Err, &format!("{warning}\n"));
        }
        // Compose gets a configuration that is masked already, so no way of formatting it can show a secret.
        let mut config = project.config.clone();
        if !ctx.mode.is_data {
            out.masker().json(&mut config);
        }
        project.cli_with_config(config, &command)
    };

    let mut on_line = |stream, line: &str| out.write(stream, line);
    let reason = ctx.engine.read_without_engine(&cli, &mut on_line).await?;
    Ok(exit_status(reason, out))
}
