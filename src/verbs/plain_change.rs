//! A change that dtool has no report of its own for. The docker CLI makes it, and its text is the answer.

use super::{CommandContext, Execute, Executor};
use crate::base::Result;
use crate::effect::PlanBuilder;
use crate::gate::ClearedActions;
use crate::output::Output;
use crate::syntax::Invocation;

struct PlainChange;

pub async fn plan(
    command: &Invocation,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    plan.actions.cli = Some(ctx.cli().change_call(command).await?);
    Ok(PlainChange.into())
}

impl Execute for PlainChange {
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
            for line in output.lines() {
                out.print(line);
            }
        }
        Ok(0)
    }
}
