//! Tells what a compose command did to the project's containers, where its own output does not.

use crate::base::{Result, join_lines, labelled};
use crate::model::ContainerSummary;
use crate::output::Output;
use crate::services::compose::stale;
use crate::services::containers::name_conflict;
use crate::services::watch::report_trouble;
use crate::syntax::Flag;
use crate::verbs::CommandContext;

/// The containers that were recreated, and those that were removed.
pub fn replaced(before: &[ContainerSummary], after: &[ContainerSummary]) -> String {
    let gone = before
        .iter()
        .filter(|old| after.iter().all(|new| new.id != old.id))
        .map(ContainerSummary::name);
    let (recreated, removed): (Vec<_>, Vec<_>) =
        gone.partition(|name| after.iter().any(|new| new.name() == *name));
    join_lines([
        labelled("recreated:", recreated),
        labelled("removed:", removed),
    ])
}

/// Notes what went since `before`, and why any of the `dependencies` that the command started is
/// down. They are notes, so that they never mix with a program's output.
pub async fn report(
    ctx: &CommandContext<'_>,
    before: &[ContainerSummary],
    dependencies: &[String],
    out: &mut Output,
) -> Result<()> {
    let project = ctx.project().await?;
    let after = ctx.engine.project_containers(&project.name).await?;
    // The container of another `compose run --rm` may have ended by itself meanwhile.
    let removes_one_offs = ctx.command.flags.has(Flag::RemoveOrphans);
    let mut before = before.to_vec();
    before.retain(|old| removes_one_offs || !old.labels.is_one_off());
    for line in replaced(&before, &after).lines() {
        out.note(format!("[{line}]"));
    }
    out.note(stale::left_behind(&before, &after));
    if dependencies.is_empty() || ctx.caller.cancel.is_cancelled() {
        return Ok(());
    }
    out.note(stale::volumes(ctx.compose(), dependencies).await?);
    let mut started = project.pick(&after, dependencies)?;
    started.retain(|new| {
        let was_up = |old: &ContainerSummary| old.id == new.id && old.state == "running";
        !before.iter().any(was_up)
    });
    let started = ctx.engine.inspect_containers(&started).await?;
    report_trouble(ctx.watcher(), ctx.evidence(), &started, out).await?;
    Ok(())
}

/// Notes each `container_name` of the `services` that a container of another project has. Docker's
/// own error says to remove that container, and not whose it is.
pub async fn report_taken_names(
    ctx: &CommandContext<'_>,
    services: &[String],
    out: &mut Output,
) -> Result<()> {
    let project = ctx.project().await?;
    for service in services {
        let Some(name) = project.service(service)["container_name"].as_str() else {
            continue;
        };
        if let Some(holder) = ctx.engine.container_if_any(name).await?
            && holder.config.labels.project() != Some(&project.name)
        {
            out.note(name_conflict(ctx.command, name, Some(&holder)));
        }
    }
    Ok(())
}
