//! Tells what a compose command has done to the project's containers, where its own output does not.

use crate::base::{Result, join_lines, labelled};
use crate::model::ContainerSummary;
use crate::output::Output;
use crate::services::compose::stale;
use crate::services::containers::name_conflict;
use crate::services::watch::report_failures;
use crate::syntax::Flag;
use crate::verbs::CommandContext;

/// Returns a line for the containers that were recreated, and one for those that were removed.
pub fn describe_replaced(before: &[ContainerSummary], after: &[ContainerSummary]) -> String {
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

pub fn was_running(container: &ContainerSummary, before: &[ContainerSummary]) -> bool {
    before
        .iter()
        .any(|old| old.id == container.id && old.state == "running")
}

/// Notes which containers were replaced since `before`, and why any of the `dependencies` that the
/// command has started is down. Notes never mix with a program's output.
pub async fn note_changes(
    ctx: &CommandContext<'_>,
    before: &[ContainerSummary],
    dependencies: &[String],
    out: &mut Output,
) -> Result<()> {
    let project = ctx.project().await?;
    let after = ctx.engine.project_containers(&project.name).await?;
    let mut before = before.to_vec();
    if !ctx.command.flags.has(Flag::RemoveOrphans) {
        // The container of another `compose run --rm` may have ended by itself meanwhile.
        before.retain(|old| !old.labels.is_one_off());
    }
    for line in describe_replaced(&before, &after).lines() {
        out.note(format!("[{line}]"));
    }
    out.note(stale::left_behind(&before, &after));
    if dependencies.is_empty() || ctx.caller.cancel.is_cancelled() {
        return Ok(());
    }

    out.note(stale::volumes(ctx.compose(), dependencies).await?);
    let mut started = project.select_containers(&after, dependencies)?;
    started.retain(|container| !was_running(container, &before));
    let started = ctx.engine.inspect_containers(&started).await?;
    report_failures(ctx.watcher(), ctx.evidence(), &started, out).await?;
    Ok(())
}

/// Notes each `container_name` of the `services` that a container of another project has. Docker's
/// own error says to remove that container, and not whose it is.
pub async fn note_name_conflicts(
    ctx: &CommandContext<'_>,
    services: &[String],
    out: &mut Output,
) -> Result<()> {
    let project = ctx.project().await?;
    for service in services {
        if let Some(name) = project.service(service)["container_name"].as_str()
            && let Some(existing) = ctx.engine.container_if_any(name).await?
            && existing.config.labels.project() != Some(&project.name)
        {
            out.note(name_conflict(ctx.command, name, Some(&existing)));
        }
    }
    Ok(())
}
