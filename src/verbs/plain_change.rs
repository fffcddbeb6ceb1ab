//! A change that dtool has no report of its own for: the docker CLI makes it, and its text is the answer.

use super::{CommandContext, Execute, Executor};
use crate::base::Result;
use crate::effect::PlanBuilder;
use crate::gate::ClearedActions;
use crate::output::Output;
use crate::services::docker_cli::CliOutput;
use crate::syntax::Invocation;

struct PlainChange;

pub async fn plan(
    command: &Invocation,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    plan.actions.cli = ctx.cli().long_call(command).await?;
    Ok(PlainChange.into())
}

impl Execute for PlainChange {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let transcript = CliOutput::of(ctx.cli(), actions.cli()?, &actions.containers, out).await?;
        if let Some(status) = transcript.report_failure(ctx.cli(), out).await {
            return Ok(status);
        }
        if !transcript.was_shown {
            transcript.lines().for_each(|line| out.print(line));
        }
        Ok(0)
    }
}
