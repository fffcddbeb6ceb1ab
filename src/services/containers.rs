//! Finds the containers that a command names, and plans what their removal takes with it.

use std::collections::{BTreeSet, HashSet};

use super::compose::ProjectContext;
use crate::base::{Result, one_line, time, truncate};
use crate::effect::{
    AccessRequest, Actor, ApprovalLifetime, Loss, Operation, PlanBuilder, REMOVE, hook_requests,
};
use crate::engine::Query;
use crate::model::{Container, ContainerSummary, Labels};
use crate::render::container::state;
use crate::syntax::{Flag, Invocation};

const MAX_OWNER_BYTES: usize = 400;

/// Puts the named containers into the plan, each once. For a compose command, the names are services.
///
/// A container that does not exist is recorded in the plan as not found.
pub async fn find_containers(
    ctx: ProjectContext<'_>,
    names: &[String],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let flags = &ctx.command.flags;
    if ctx.command.verb.is_compose() {
        let project = ctx.project().await?;
        let all = ctx.engine.project_containers(&project.name).await?;
        let mut selected = project.select_containers(&all, names)?;
        if flags.has(Flag::RemoveOrphans) {
            selected.extend(all.into_iter().filter(|listed| project.is_orphan(listed)));
        }
        plan.containers = ctx.engine.inspect_containers(&selected).await?;
        return Ok(());
    }

    for name in names {
        let lookup = ctx.engine.container(name).await;
        if let Some(container) = plan.found_or_record(lookup, flags.has(Flag::Force))?
            && plan.containers.iter().all(|known| known.id != container.id)
        {
            plan.containers.push(container);
        }
    }
    Ok(())
}

/// Returns the message for a container name that is taken, which says who owns the `existing` container.
///
/// It never suggests a removal, since that container may be someone's live database.
pub fn name_conflict(command: &Invocation, name: &str, existing: Option<&Container>) -> String {
    let mut text = format!("a container named {name} exists");
    if let Some(existing) = existing {
        text += &format!(" ({})", state(existing, time::now()));
        if let Some(owner) = describe_owner(&existing.config.labels) {
            text += &format!(" and belongs to {}", truncate(&owner, MAX_OWNER_BYTES));
        }
    }

    let advice = if command.verb.is_compose() && !command.flags.has(Flag::Name) {
        "give this service another container_name, or none"
    } else {
        "pick another name"
    };
    one_line(&format!("{text}; {advice}"))
}

/// Names the compose project or the dockerized app that a container with these labels belongs to.
fn describe_owner(labels: &Labels) -> Option<String> {
    let Some(project) = labels.project() else {
        return Some(format!("the app in {}", labels.get(Labels::APP)?));
    };
    let mut owner = format!("project {project}");
    if let Some(service) = labels.service() {
        owner = format!("service {service} of {owner}");
    }
    if let Some(dir) = labels.compose("project.working_dir") {
        owner = format!("{owner} in {dir}");
    }
    Some(owner)
}

/// Adds the loss of each container to the plan, and accounts for its anonymous volumes.
///
/// An anonymous volume that no remaining container uses is a loss too, if `with_volumes` is set or
/// `--rm` removes it. Otherwise the plan notes that it stays behind.
pub async fn add_containers(
    ctx: ProjectContext<'_>,
    plan: &mut PlanBuilder,
    removals: Vec<(Container, Loss)>,
    with_volumes: bool,
) -> Result<()> {
    let has_anonymous_volumes = removals
        .iter()
        .any(|(container, _)| container.anonymous_volumes().next().is_some());
    let all_containers = if has_anonymous_volumes {
        ctx.engine.containers(&Query::all()).await?
    } else {
        Vec::new()
    };
    let still_used: HashSet<&str> = all_containers
        .iter()
        .filter(|listed| removals.iter().all(|(removed, _)| removed.id != listed.id))
        .flat_map(ContainerSummary::volumes)
        .collect();

    for (container, loss) in &removals {
        if matches!(loss.operation, Operation::StopAndRemove(_)) {
            add_stop_hook_escapes(ctx, container, plan);
        }
        plan.add_loss(loss.clone());

        // The removal by `--rm` takes the anonymous volumes along. A forced removal comes before it.
        let is_auto_removed =
            is_removed_on_stop(container) && loss.operation != Operation::Remove { force: true };
        for volume in container.anonymous_volumes() {
            if still_used.contains(volume) {
                continue;
            }
            if !with_volumes && !is_auto_removed {
                let name = container.name();
                plan.notes.push(format!(
                    "the anonymous volume {volume} stays behind, unused without {name}"
                ));
            } else if let Some(volume) = ctx.engine.volume_if_any(volume).await? {
                let operation = if is_auto_removed {
                    Operation::SideEffect
                } else {
                    REMOVE
                };
                plan.add_loss(Loss::volume(&volume, &all_containers, operation));
            }
        }
    }
    Ok(())
}

fn add_stop_hook_escapes(ctx: ProjectContext<'_>, container: &Container, plan: &mut PlanBuilder) {
    for request in stop_hooks(ctx, container) {
        if let Some(escape) = ctx.sandbox.check(&request) {
            let actor = Actor::Container(container.name().into());
            plan.findings.push(escape.by(actor, ApprovalLifetime::Step));
        }
    }
}

/// Returns the access of the `pre_stop` hooks that compose would run in a container before stopping it.
pub fn stop_hooks(ctx: ProjectContext<'_>, container: &Container) -> Vec<AccessRequest> {
    if container.state.running
        && let Some(project) = ctx.project.get()
        && let Some(service) = container.config.labels.service()
    {
        return hook_requests(project.service(service), &["pre_stop"]);
    }
    Vec::new()
}

/// Adds a loss for each of the plan's containers that the engine removes when it stops.
pub async fn add_auto_removals(ctx: ProjectContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let mut removals = Vec::new();
    for container in &plan.containers {
        if is_removed_on_stop(container) {
            let loss = Loss::container(container, Operation::SideEffect)
                .with_note("started with --rm, so ending it deletes it");
            removals.push((container.clone(), loss));
        }
    }
    add_containers(ctx, plan, removals, true).await
}

/// Whether the container is running and was started with `--rm`.
fn is_removed_on_stop(container: &Container) -> bool {
    container.host_config.auto_remove && container.state.running
}

/// Sorts containers so that each comes before those that it depends on: an app before its database.
///
/// Each gets a rank. Containers of one rank can be stopped at the same time.
pub fn in_stop_order(mut remaining: Vec<Container>) -> Vec<(usize, Container)> {
    let mut ranked = Vec::new();
    for rank in 0..remaining.len() {
        let depended_on: BTreeSet<String> = remaining
            .iter()
            .flat_map(|container| container.config.labels.dependencies())
            .map(|(service, _)| service.into())
            .collect();
        let can_stop = |container: &mut Container| {
            let service = container.config.labels.service();
            service.is_none_or(|name| !depended_on.contains(name))
        };
        for container in remaining.extract_if(.., can_stop) {
            ranked.push((rank, container));
        }
    }

    // The rest are in a dependency cycle, or a container in one depends on them.
    for container in remaining {
        ranked.push((usize::MAX, container));
    }
    ranked
}
