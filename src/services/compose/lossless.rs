//! Whether taking a project's containers down, or replacing them, loses anything.

use std::time::Duration;

use super::ProjectContext;
use crate::base::Result;
use crate::effect::{Loss, Operation, PlanBuilder};
use crate::model::{Container, ObjectKind};
use crate::services::sizing::{has_own_files, is_for_data};
use crate::syntax::{Flag, Invocation, Route};

/// Past this, a container counts as having files of its own.
const PATIENCE: Duration = Duration::from_secs(20);

/// Whether the command is of a kind that can lose nothing. With these flags, losing is its aim.
pub fn may_be_lossless(command: &Invocation) -> bool {
    let takes_containers =
        command.route().is_removal() || matches!(command.route(), Route::Compose(_));
    takes_containers && !command.flags.has_any(&[Flag::Volumes, Flag::Rmi])
}

/// Whether all that the plan takes belongs to the project at hand, which can make it again as it is.
pub async fn is_lossless(ctx: ProjectContext<'_>, plan: &PlanBuilder) -> Result<bool> {
    let Some(project) = ctx.project.get().filter(|_| may_be_lossless(ctx.command)) else {
        return Ok(false);
    };
    let is_own = |it: &Container| {
        let labels = &it.config.labels;
        let is_declared = labels
            .service()
            .is_some_and(|name| project.config.is_null() || !project.service(name).is_null());
        is_declared && !labels.is_one_off() && ctx.approval_scope(it).is_current_project
    };
    let is_at_hand = match project.config.is_null() {
        true => !plan.containers.is_empty(),
        false => ctx.is_current_project(&project.location().dir),
    };
    let is_examined = |loss: &Loss| match loss.operation {
        Operation::Signal(_) => false,
        _ => loss.kind == ObjectKind::Network || plan.containers.iter().any(|it| it.id == loss.id),
    };
    if !is_at_hand || !plan.containers.iter().all(is_own) || !plan.losses.iter().all(is_examined) {
        return Ok(false);
    }
    let loses = |it| async move {
        Ok(strands_data(it) || has_own_files(ctx.engine, Some(project), it).await?)
    };
    let doomed =
        (plan.containers.iter()).filter(|it| plan.losses.iter().any(|loss| loss.id == it.id));
    let losses = tokio::time::timeout(PATIENCE, ctx.engine.for_each_concurrently(doomed, loses));
    Ok(!losses.await.unwrap_or(Ok(vec![true]))?.contains(&true))
}

/// Nothing leads back to an anonymous volume once its container is gone. Even an empty one counts,
/// since a server such as Redis fills its own only as it stops.
fn strands_data(container: &Container) -> bool {
    let mut mounts = container.mounts.iter().filter(|it| is_for_data(it));
    mounts.any(|it| container.anonymous_volumes().any(|name| name == it.name))
}
