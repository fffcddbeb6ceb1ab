//! `start`, `stop`, `restart`, `pause`, `unpause` and `wait`, and their compose forms.
//!
//! The answer gives the state that each container ends up in, and not just its name as docker does.

mod execute;
mod wait;

use futures_util::FutureExt;

use super::{CommandContext, Executor};
use crate::base::Result;
use crate::effect::{
    AtRisk, BackupPurpose, ContainerRef, HOOKS, PlanBuilder, StateChange, StopOptions, Transition,
    hook_requests,
};
use crate::engine::Project;
use crate::model::{Container, Labels};
use crate::services::backup::volatile;
use crate::services::compose::escapes;
use crate::services::containers::{add_auto_removals, find_containers};
use crate::services::docker_cli::attached;
use crate::services::exposure;
use crate::syntax::{Flag, LifecycleVerb};
use execute::{ChangeState, StartAttached};

pub async fn plan(
    verb: LifecycleVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    use LifecycleVerb::*;
    let transition = match verb {
        Wait => return Ok(Executor::read(|ctx, out| wait::wait(ctx, out).boxed())),
        Start | ComposeStart => Transition::Start,
        Stop | ComposeStop => Transition::Stop,
        Restart | ComposeRestart => Transition::Restart,
        Pause | ComposePause => Transition::Pause,
        Unpause | ComposeUnpause => Transition::Unpause,
    };

    let command = ctx.command;
    if command.verb.is_compose() {
        add_hook_escapes(ctx, transition, plan).await?;
    }
    let mut names = command.operands.clone();
    if verb == ComposeStart && !names.is_empty() {
        // Compose also starts what the services depend on.
        names = ctx
            .project()
            .await?
            .select(&names, true)?
            .into_iter()
            .collect();
    }
    find_containers(ctx.compose(), &names, plan).await?;
    add_consequences(ctx, transition, plan).await?;

    if command.flags.has(Flag::Attach) && !plan.containers.is_empty() {
        let mut by_id = command.clone();
        by_id.operands = plan
            .containers
            .iter()
            .map(|container| container.id.clone())
            .collect();
        plan.actions.cli = Some(attached::call(ctx.cli(), by_id).await?);
        return Ok(StartAttached.into());
    }
    if command.verb.is_compose() {
        plan.actions.cli = Some(ctx.cli().change_call(command).await?);
    } else {
        let stop_options = StopOptions::from_flags(command)?;
        for container in &plan.containers {
            plan.actions.state_changes.push(StateChange {
                container: ContainerRef::Name(container.id.clone()),
                transition,
                stop_options: stop_options.for_container(container),
            });
        }
    }
    Ok(ChangeState { transition }.into())
}

/// Compose runs a service's lifecycle hooks as it starts or stops it, and those may be privileged.
async fn add_hook_escapes(
    ctx: &CommandContext<'_>,
    transition: Transition,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let hooks: &[&str] = match transition {
        Transition::Pause | Transition::Unpause => &[],
        Transition::Start | Transition::Stop | Transition::Restart => &HOOKS,
    };
    let requests_of = |project: &Project, name: &str| hook_requests(project.service(name), hooks);
    escapes::services(ctx.compose(), ctx.exposure(), plan, requests_of).await
}

/// Adds the access that a start gives the containers, the data that they can then change, and what a
/// stop loses.
async fn add_consequences(
    ctx: &CommandContext<'_>,
    transition: Transition,
    plan: &mut PlanBuilder,
) -> Result<()> {
    if matches!(transition, Transition::Start | Transition::Restart) {
        let others = also_started_by_compose(ctx, transition, &plan.containers).await?;
        exposure::check_containers(ctx.exposure(), &others, plan).await?;
        // A container may start with new code, from a mount.
        plan.backup_purpose = BackupPurpose::Precaution;
        let data = ctx.project_data().around(&plan.containers).await?;
        plan.at_risk
            .extend(data.into_iter().filter(AtRisk::gets_checkpoint));
    }
    if transition == Transition::Stop {
        add_auto_removals(ctx.compose(), plan).await?;
    }
    if matches!(transition, Transition::Stop | Transition::Restart) {
        Box::pin(volatile::plan_stop(ctx.backup(), plan)).await?;
    }
    Ok(())
}

/// Returns the containers that compose starts or restarts besides the `named` ones.
async fn also_started_by_compose(
    ctx: &CommandContext<'_>,
    transition: Transition,
    named: &[Container],
) -> Result<Vec<Container>> {
    let command = ctx.command;
    if !command.verb.is_compose() || command.operands.is_empty() || command.flags.has(Flag::NoDeps)
    {
        return Ok(Vec::new());
    }
    let project = ctx.project().await?;
    let mut candidates = ctx.engine.project_containers(&project.name).await?;
    candidates.retain(|candidate| {
        !candidate.labels.is_one_off() && named.iter().all(|container| container.id != candidate.id)
    });

    let mut pending: Vec<Labels> = named
        .iter()
        .map(|container| container.config.labels.clone())
        .collect();
    let mut found = Vec::new();
    while let Some(labels) = pending.pop() {
        for other in candidates.extract_if(.., |other| follows(transition, &labels, &other.labels))
        {
            pending.push(other.labels.clone());
            found.push(other);
        }
    }
    ctx.engine.inspect_containers(&found).await
}

/// Whether compose applies the transition of one container to an `other` one too.
///
/// A start also starts the dependencies. A restart also restarts the dependents that have `restart: true`.
fn follows(transition: Transition, container: &Labels, other: &Labels) -> bool {
    if transition == Transition::Start {
        let mut dependencies = container.dependencies();
        dependencies.any(|(service, _)| other.service() == Some(service))
    } else {
        other.dependencies().any(|(service, condition)| {
            container.service() == Some(service) && condition.ends_with(":true")
        })
    }
}
