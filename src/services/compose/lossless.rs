//! Decides whether removing or recreating a project's containers is *lossless*: `compose up` can
//! bring back all that it removes. The policy can allow such a command without approval.

use std::time::Duration;

use super::ProjectContext;
use crate::base::Result;
use crate::effect::{Loss, Operation, PlanBuilder};
use crate::engine::Project;
use crate::model::{Container, ObjectKind};
use crate::services::sizing::{has_own_files, is_data_volume};
use crate::syntax::{ComposeVerb, Flag, Invocation, Route};

/// If examining the containers takes longer, they count as holding data.
const EXAMINE_TIMEOUT: Duration = Duration::from_secs(20);

/// Whether the command is of a kind that can be lossless. With `--volumes` or `--rmi` it never is.
pub fn may_be_lossless(command: &Invocation) -> bool {
    // What the program of a `compose run` loses is a matter of its checkpoint.
    let recreates = matches!(command.route(), Route::Compose(verb) if verb != ComposeVerb::Run);
    let removes_containers = command.route().is_removal() || recreates;
    removes_containers && !command.flags.has_any(&[Flag::Volumes, Flag::Rmi])
}

/// Whether the plan removes only networks and containers of the current project, and none of those
/// containers holds data.
pub async fn is_lossless(ctx: ProjectContext<'_>, plan: &PlanBuilder) -> Result<bool> {
    let Some(project) = ctx.project.get() else {
        return Ok(false);
    };
    if !may_be_lossless(ctx.command) || !stays_in_current_project(ctx, project, plan) {
        return Ok(false);
    }

    let is_removed =
        |container: &&Container| plan.losses.iter().any(|loss| loss.id == container.id);
    let removed = plan.containers.iter().filter(is_removed);
    let examining = ctx
        .engine
        .for_each_concurrently(removed, |container| async move {
            Ok(has_anonymous_data_volume(container)
                || has_own_files(ctx.engine, Some(project), container).await?)
        });
    match tokio::time::timeout(EXAMINE_TIMEOUT, examining).await {
        Ok(holds_data) => Ok(!holds_data?.contains(&true)),
        Err(_) => Ok(false),
    }
}

/// Whether the plan acts only on what the current project can recreate.
fn stays_in_current_project(
    ctx: ProjectContext<'_>,
    project: &Project,
    plan: &PlanBuilder,
) -> bool {
    // Without a compose file, only the containers' labels show where the project is.
    let is_current = if project.config.is_null() {
        !plan.containers.is_empty()
    } else {
        ctx.is_current_project(&project.location().dir)
    };
    let is_service_container = |container: &Container| {
        let labels = &container.config.labels;
        let is_declared = labels
            .service()
            .is_some_and(|name| project.config.is_null() || !project.service(name).is_null());
        is_declared && !labels.is_one_off() && ctx.approval_scope(container).is_current_project
    };
    let removes_network_or_container = |loss: &Loss| {
        let mut containers = plan.containers.iter();
        !matches!(loss.operation, Operation::Signal(_))
            && (loss.kind == ObjectKind::Network
                || containers.any(|container| container.id == loss.id))
    };

    is_current
        && plan.containers.iter().all(is_service_container)
        && plan.losses.iter().all(removes_network_or_container)
}

/// No new container finds an anonymous volume once its container is gone. Even an empty one counts,
/// since a server such as Redis writes its data only as it stops.
fn has_anonymous_data_volume(container: &Container) -> bool {
    let mut data_mounts = container
        .mounts
        .iter()
        .filter(|mount| is_data_volume(mount));
    data_mounts.any(|mount| container.anonymous_volumes().any(|name| name == mount.name))
}
