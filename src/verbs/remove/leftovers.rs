//! Plans `dtool clean`, which removes what sessions have created and left behind.

use crate::base::Result;
use crate::effect::{Loss, Operation, PlanBuilder, StopOptions};
use crate::model::{ObjectKind, SessionFilter, session_label};
use crate::services::containers::{add_containers, in_stop_order};
use crate::services::ownership::leftovers::{self, Leftover};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let flags = &ctx.command.flags;
    let filter = SessionFilter {
        project: flags.value(Flag::Project).map(Into::into),
        session: flags.value(Flag::Session).map(Into::into),
    };
    let found = leftovers::find(ctx.created(), &filter, &ctx.gate.policy, ctx.sandbox).await?;
    let (staying, removed): (Vec<_>, Vec<_>) = found
        .into_iter()
        .partition(|leftover| leftover.stays_because.is_some());
    let (containers, others): (Vec<_>, Vec<_>) = removed
        .into_iter()
        .partition(|leftover| leftover.loss.kind == ObjectKind::Container);

    add_leftover_containers(ctx, &containers, plan).await?;
    for leftover in others {
        // The engine removes the anonymous volumes of a `--rm` container by itself.
        let is_side_effect = |known: &Loss| known.is_volume() && known.id == leftover.loss.id;
        if !plan.losses.iter().any(is_side_effect) {
            let note = creator_note(&leftover);
            plan.losses.push(leftover.loss.with_note(note));
        }
    }

    // This replaces the notes on anonymous volumes, most of which do not stay here.
    plan.notes.clear();
    for leftover in staying {
        let title = leftover.loss.title();
        let cause = leftover.stays_because.unwrap_or_default();
        plan.notes.push(format!("the {title} stays: {cause}"));
    }
    Ok(())
}

async fn add_leftover_containers(
    ctx: &CommandContext<'_>,
    leftovers: &[Leftover],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let ids = leftovers.iter().map(|leftover| leftover.loss.id.as_str());
    let inspect = |id| ctx.engine.container_if_any(id);
    let containers = ctx.engine.for_each_concurrently(ids, inspect).await?;
    plan.containers = containers.into_iter().flatten().collect();

    let mut removals = Vec::new();
    for (rank, container) in in_stop_order(plan.containers.clone()) {
        let stop_options = StopOptions::default().for_container(&container);
        let mut loss = Loss::container(&container, Operation::StopAndRemove(stop_options));
        loss.stop_order = rank;
        let leftover = leftovers.iter().find(|left| left.loss.id == container.id);
        loss.notes.extend(leftover.map(creator_note));
        removals.push((container, loss));
    }
    add_containers(ctx.compose(), plan, removals, false).await
}

fn creator_note(leftover: &Leftover) -> String {
    format!(
        "by {}",
        session_label(leftover.record.session.id.as_deref())
    )
}
