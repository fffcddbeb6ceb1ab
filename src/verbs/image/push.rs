//! `push` and `compose push`, answered with the names that were pushed.

use crate::base::{Result, labelled};
use crate::effect::PlanBuilder;
use crate::gate::ClearedActions;
use crate::output::Output;
use crate::services::docker_cli::CliOutput;
use crate::verbs::{CommandContext, Execute, Executor};

struct Push {
    names: Vec<String>,
}

pub async fn plan(
    names: Vec<String>,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    plan.actions.cli = Some(ctx.cli().change_call(ctx.command).await?);
    Ok(Push { names }.into())
}

impl Execute for Push {
    async fn execute(
        mut self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let output = ctx.run_cli(&mut actions, out).await?;
        if let Some(status) = output.report_failure(ctx.cli(), out).await {
            return Ok(status);
        }
        if output.was_printed {
            return Ok(0);
        }

        if ctx.command.verb.is_compose() {
            self.names
                .retain(|name| was_pushed_by_compose(&output, name));
        }
        if self.names.is_empty() {
            out.print("nothing to push");
        } else {
            out.print(labelled("pushed", &self.names));
        }
        Ok(0)
    }
}

/// Compose skips a service that has no image name or no build.
fn was_pushed_by_compose(output: &CliOutput, image: &str) -> bool {
    output
        .lines()
        .any(|line| line.contains(image) && !line.contains("Skipped"))
}
