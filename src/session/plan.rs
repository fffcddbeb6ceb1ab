//! The plan and judge stages: what each step would do, and what the policy says to that.
//!
//! Nothing here changes the engine or asks the user.

use crate::base::{Error, Result};
use crate::gate::{ApprovalNeeds, JudgedPlan};
use crate::model::ObjectKind;
use crate::syntax::Pipeline;
use crate::verbs::{self, CommandContext, Executor};

/// A step that the policy does not deny, with the code that runs it.
pub struct PlannedStep {
    pub judged: JudgedPlan,
    pub executor: Executor,
}

pub struct BatchPlan {
    /// How many steps belong to the batch.
    pub step_count: usize,
    /// All that the user must approve for these steps.
    pub needs: ApprovalNeeds,
    /// The result of planning the first step, if the user need not be asked. Any other plan may be
    /// out of date by the time its step runs, and is made again then.
    pub first_plan: Option<Result<PlannedStep>>,
}

/// Plans and judges steps from the first on, up to one that has to wait for the earlier ones.
///
/// Fails if the gate refuses any of them. Another error fails only its own step, when that is run.
pub async fn plan_batch(
    steps: &[Pipeline],
    contexts: &[Option<CommandContext<'_>>],
) -> Result<BatchPlan> {
    let mut batch = BatchPlan {
        step_count: steps.len(),
        needs: ApprovalNeeds::default(),
        first_plan: None,
    };
    for (index, ctx) in contexts.iter().enumerate() {
        let Some(ctx) = ctx else { continue };
        let earlier = steps.get(..index).unwrap_or_default();
        let Some(planned) = plan_ahead(ctx, earlier).await else {
            batch.step_count = index;
            break;
        };

        match &planned {
            Ok(step) => batch.needs.add(&step.judged),
            Err(error) if error.is_refusal() => return Err(error.clone()),
            // An earlier step may create the missing object, so this one is judged by its text.
            Err(Error::NotFound(_)) if ctx.gate_context.follows_creation => {
                let plan = verbs::plan_without_engine(ctx);
                let judged = ctx.gate.judge(plan, &ctx.gate_context)?;
                batch.needs.add(&judged);
            }
            Err(_) => {}
        }
        if index == 0 {
            batch.first_plan = Some(planned);
        }
    }

    if !batch.needs.is_empty() {
        batch.first_plan = None;
    }
    Ok(batch)
}

/// Plans a step before the `earlier` ones have run. Returns `None` if it has to wait for them.
async fn plan_ahead(ctx: &CommandContext<'_>, earlier: &[Pipeline]) -> Option<Result<PlannedStep>> {
    // The commands that supply a step's arguments or input have run only for the first step.
    let awaits_sources = !earlier.is_empty() && ctx.step.with_sources().len() > 1;
    if awaits_sources || verbs::must_wait(ctx.step, earlier, false) {
        return None;
    }

    let planned = plan_and_judge(ctx).await;
    let is_target_missing = matches!(planned, Err(Error::NotFound(_)));
    if !ctx.gate_context.follows_creation {
        return Some(planned);
    }
    if is_target_missing && verbs::must_wait(ctx.step, earlier, is_target_missing) {
        return None;
    }
    // Whether an approval in advance covers an object shows only once that exists.
    let may_act_on_new_objects = is_target_missing || ctx.command.route().is_removal();
    if may_act_on_new_objects && ctx.gate.has_advance_approval(&ctx.gate_context) {
        return None;
    }
    Some(planned)
}

/// Has the step's verb make a plan from the engine's present state, and has the gate judge it.
pub async fn plan_and_judge(ctx: &CommandContext<'_>) -> Result<PlannedStep> {
    let planning = Box::pin(verbs::plan(ctx));
    let Some(planned) = ctx.caller.cancel.run_until_cancelled(planning).await else {
        return Err(Error::failed("cancelled before it began"));
    };
    let (plan, executor) = planned?;

    // After the word `secret`, the masker could take the name of a swarm secret for its value.
    for loss in plan.losses() {
        if loss.kind == ObjectKind::Secret {
            ctx.engine.learn(|secrets| secrets.learn_name(&loss.name));
        }
    }

    let judged = ctx.gate.judge(plan, &ctx.gate_context)?;
    Ok(PlannedStep { judged, executor })
}
