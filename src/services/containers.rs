//! The containers that a command names, and what goes with one that is deleted.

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

/// Resolves names, which are those of containers or of compose services.
pub async fn find_containers(
    ctx: ProjectContext<'_>,
    names: &[String],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let flags = &ctx.command.flags;
    if ctx.command.verb.is_compose() {
        let project = ctx.project().await?;
        let all = ctx.engine.project_containers(&project.name).await?;
        let mut picked = project.pick(&all, names)?;
        let orphans = all.into_iter().filter(|it| project.is_orphan(it));
        picked.extend(orphans.filter(|_| flags.has(Flag::RemoveOrphans)));
        plan.containers = ctx.engine.inspect_containers(&picked).await?;
        return Ok(());
    }
    for name in names {
        let found =
            plan.unless_missing(ctx.engine.container(name).await, flags.has(Flag::Force))?;
        let is_new = |new: &Container| plan.containers.iter().all(|known| known.id != new.id);
        plan.containers.extend(found.filter(is_new));
    }
    Ok(())
}

/// Says whose container has a name. It never suggests a removal, since that may be someone's live database.
pub fn name_conflict(command: &Invocation, name: &str, holder: Option<&Container>) -> String {
    let mut text = format!("a container named {name} exists");
    if let Some(holder) = holder {
        text += &format!(" ({})", state(holder, time::now()));
        if let Some(owner) = owner(&holder.config.labels) {
            text += &format!(" and belongs to {}", truncate(&owner, 400));
        }
    }
    let advice = if command.verb.is_compose() && !command.flags.has(Flag::Name) {
        "give this service another container_name, or none"
    } else {
        "pick another name"
    };
    one_line(&format!("{text}; {advice}"))
}

fn owner(labels: &Labels) -> Option<String> {
    let Some(project) = labels.project() else {
        return Some(format!("the app in {}", labels.get(Labels::APP)?));
    };
    let mut owner = format!("project {project}");
    if let Some(service) = labels.service() {
        owner = format!("service {service} of {owner}");
    }
    if let Some(folder) = labels.compose("project.working_dir") {
        owner = format!("{owner} in {folder}");
    }
    Some(owner)
}

/// Adds containers as losses, with the anonymous volumes that go with them or are stranded.
pub async fn add_containers(
    ctx: ProjectContext<'_>,
    plan: &mut PlanBuilder,
    doomed: Vec<(Container, Loss)>,
    with_volumes: bool,
) -> Result<()> {
    let mut anonymous = doomed.iter().flat_map(|(it, _)| it.anonymous_volumes());
    let all = match anonymous.any(|_| true) {
        true => ctx.engine.containers(&Query::all()).await?,
        false => Vec::new(),
    };
    let is_doomed = |listed: &ContainerSummary| doomed.iter().any(|(it, _)| it.id == listed.id);
    let survivors = all.iter().filter(|listed| !is_doomed(listed));
    let held: HashSet<&str> = survivors.flat_map(ContainerSummary::volumes).collect();
    for (container, loss) in &doomed {
        let name = container.name();
        // A forced removal forestalls that of --rm, which alone takes the volumes along.
        let removes_itself = container.host_config.auto_remove
            && container.state.running
            && loss.operation != Operation::Remove { force: true };
        if matches!(loss.operation, Operation::StopAndRemove(_)) {
            let hooks = stop_hooks(ctx, container).into_iter();
            let reaches = hooks.filter_map(|hook| ctx.sandbox.check(&hook));
            plan.findings.extend(
                reaches.map(|it| it.by(Actor::Container(name.into()), ApprovalLifetime::Step)),
            );
        }
        plan.add_loss(loss.clone());
        for volume in container
            .anonymous_volumes()
            .filter(|it| !held.contains(it))
        {
            if !with_volumes && !removes_itself {
                plan.notes.push(format!(
                    "the anonymous volume {volume} stays behind, unused without {name}"
                ));
            } else if let Some(volume) = ctx.engine.volume_if_any(volume).await? {
                let act = if removes_itself {
                    Operation::SideEffect
                } else {
                    REMOVE
                };
                plan.add_loss(Loss::volume(&volume, &all, act));
            }
        }
    }
    Ok(())
}

/// What compose would run in a container before it stops it.
pub fn stop_hooks(ctx: ProjectContext<'_>, container: &Container) -> Vec<AccessRequest> {
    let service = ctx.project.get().zip(container.config.labels.service());
    let service = service.filter(|_| container.state.running);
    service.map_or(Vec::new(), |(project, name)| {
        hook_requests(project.service(name), &["pre_stop"])
    })
}

/// A container that was started with `--rm` is deleted when it ends.
pub async fn self_removing(ctx: ProjectContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let is_fleeting = |it: &&Container| it.host_config.auto_remove && it.state.running;
    let doomed = plan.containers.iter().filter(is_fleeting).map(|container| {
        let fact = "started with --rm, so ending it deletes it";
        let loss = Loss::container(container, Operation::SideEffect).with_note(fact);
        (container.clone(), loss)
    });
    let doomed = doomed.collect();
    add_containers(ctx, plan, doomed, true).await
}

/// Numbers the containers so that an app is stopped before its database.
pub fn in_stop_order(mut left: Vec<Container>) -> Vec<(usize, Container)> {
    let mut numbered = Vec::new();
    for wave in 0..left.len() {
        let needed: BTreeSet<String> = left
            .iter()
            .flat_map(|other| other.config.labels.dependencies())
            .map(|(name, _)| name.into())
            .collect();
        let is_free = |container: &mut Container| {
            let service = container.config.labels.service();
            service.is_none_or(|name| !needed.contains(name))
        };
        numbered.extend(left.extract_if(.., is_free).map(|it| (wave, it)));
    }
    // What is left depends on itself in a circle.
    numbered.extend(left.into_iter().map(|container| (usize::MAX, container)));
    numbered
}
