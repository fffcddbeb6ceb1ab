//! The verbs that remove or kill: `rm`, `rmi`, `kill`, the prunes, `compose down` and their like.
//!
//! Planning turns the command into a list of losses, one for each object ([`named`], [`prune`],
//! [`down`], [`leftovers`]). Once the gate has cleared those and they are backed up, [`delete`] removes them
//! through the Engine API, and [`report`] says what became of each.

mod delete;
mod down;
mod leftovers;
mod named;
mod prune;
mod report;
pub mod wait_then_down;

use std::ops::ControlFlow;

use super::{CommandContext, Execute, Executor, plain_change};
use crate::base::Result;
use crate::effect::{CliCall, Effect, Loss, ObjectIdentity, Operation, PlanBuilder};
use crate::gate::{Clearance, ClearedActions};
use crate::model::{Container, ObjectKind};
use crate::output::Output;
use crate::services::containers::stop_hooks;
use crate::services::created::is_default_stack;
use crate::services::docker_cli::{CliOutput, RealDocker};
use crate::syntax::{Flag, LifecycleVerb, RemoveVerb, VerbKind};
use report::{Report, ReportStyle};

pub async fn plan(
    verb: RemoveVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    add_losses(verb, ctx, plan).await?;

    // With a flag such as `--keep-storage`, only docker can tell which of the losses it takes.
    if ctx.command.no_preview_warning().is_some() {
        let mut command = ctx.command.clone();
        if verb == RemoveVerb::PruneCache {
            command.flags.switch(Flag::Force);
        }
        return plain_change::plan(&command, ctx, plan).await;
    }
    Ok(Removal::plan(verb, ctx, plan).await?.into())
}

/// Adds to the plan every object that the command would remove or signal.
async fn add_losses(
    verb: RemoveVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<()> {
    use ObjectKind::{BuildCache, Container, Image, Network, Volume};
    use RemoveVerb::*;
    match verb {
        Containers if ctx.command.flags.has(Flag::Link) => plan_link_removal(ctx, plan).await?,
        // The engine knows nothing of another builder's cache.
        PruneCache if ctx.command.other_builder().is_some() => {}
        Containers | ComposeContainers => named::containers(ctx, plan).await?,
        Kill | ComposeKill => named::kill(ctx, plan).await?,
        Images => named::images(ctx, plan).await?,
        Volumes => named::volumes(ctx, plan).await?,
        Networks => named::networks(ctx, plan).await?,
        Services => named::services(ctx, plan).await?,
        Stacks => named::stacks(ctx, plan).await?,
        PruneContainers => prune::plan(ctx, &[Container], plan).await?,
        PruneImages => prune::plan(ctx, &[Image], plan).await?,
        PruneVolumes => prune::plan(ctx, &[Volume], plan).await?,
        PruneNetworks => prune::plan(ctx, &[Network], plan).await?,
        PruneCache => prune::plan(ctx, &[BuildCache], plan).await?,
        PruneSystem => prune::plan(ctx, &[Container, Network, Image, BuildCache], plan).await?,
        ComposeDown => down::plan(ctx, plan).await?,
        Leftovers => leftovers::plan(ctx, plan).await?,
    }

    ctx.volume_owners().add_owners(&mut plan.losses).await?;
    if verb == ComposeDown {
        // Such a volume may belong to another project with the same name.
        for loss in &mut plan.losses {
            if loss.is_volume() && loss.project_dir.is_none() {
                loss.notes.push("of no known directory".into());
            }
        }
    }
    Ok(())
}

/// `rm --link` removes one of a container's names, so it is judged as a rename.
async fn plan_link_removal(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    for name in &ctx.command.operands {
        if let Some(container) = ctx.engine.container_if_any(name).await? {
            let identity = ObjectIdentity::container(&container);
            plan.findings.push(Effect::Renames(identity));
        }
    }
    Ok(())
}

/// Returns a `compose stop` for the containers that the plan stops, if any has a `pre_stop` hook.
///
/// Only compose can run such a hook, and it may be what saves the data.
async fn plan_stop_hooks(ctx: &CommandContext<'_>, plan: &PlanBuilder) -> Result<Option<CliCall>> {
    let is_stopped = |container: &&Container| {
        plan.losses.iter().any(|loss| {
            loss.id == container.id && matches!(loss.operation, Operation::StopAndRemove(_))
        })
    };
    let stopped: Vec<&Container> = plan.containers.iter().filter(is_stopped).collect();
    let has_hooks = |container: &&Container| !stop_hooks(ctx.compose(), container).is_empty();
    if !stopped.iter().any(has_hooks) {
        return Ok(None);
    }

    let project = ctx.project().await?;
    let mut stop = ctx.command.with_verb(LifecycleVerb::ComposeStop);
    let timeout = ctx.command.flags.value(Flag::Timeout);
    stop.flags.set_all(Flag::Timeout, timeout);
    stop.operands = stopped
        .iter()
        .filter_map(|container| container.config.labels.service())
        .filter(|service| !project.service(service).is_null())
        .map(String::from)
        .collect();
    Ok(Some(ctx.cli().change_call(&stop).await?))
}

/// A removal whose losses are all in the plan.
struct Removal {
    verb: RemoveVerb,
    has_stop_hooks: bool,
}

impl Removal {
    /// Completes a plan that has its losses.
    async fn plan(
        verb: RemoveVerb,
        ctx: &CommandContext<'_>,
        plan: &mut PlanBuilder,
    ) -> Result<Self> {
        plan.actions.stop_hooks = plan_stop_hooks(ctx, plan).await?;
        Ok(Self {
            verb,
            has_stop_hooks: plan.actions.stop_hooks.is_some(),
        })
    }

    /// Removes the cleared objects through the Engine API, and prints the report.
    async fn delete_and_report(
        &self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        style: ReportStyle,
        out: &mut Output,
    ) -> i32 {
        let losses = std::mem::take(&mut actions.losses);
        let report = Report {
            verb: self.verb,
            style,
            had_nothing_to_do: losses.is_empty() && actions.not_found.is_empty(),
            results: delete::delete_all(ctx, losses, &actions.containers).await,
            skipped: &actions.skipped,
            notes: &actions.notes,
        };
        report.print(ctx, out)
    }
}

impl Execute for Removal {
    /// Records who writes to the containers' volumes and whose names they have, and runs the stop hooks.
    async fn prepare(
        &mut self,
        ctx: &CommandContext<'_>,
        clearance: &mut Clearance,
        out: &mut Output,
    ) -> Result<ControlFlow<i32>> {
        let stop_hooks = clearance.stop_hooks.take();
        let containers = &clearance.actions().containers;
        let is_compose = ctx.command.verb.is_compose();
        ctx.volume_owners()
            .record_before_removal(containers, is_compose)
            .await?;
        if let Some(project) = ctx.state.project.get()
            && is_default_stack(ctx.command, project, ctx.sandbox)
        {
            let losses = clearance.actions().copy_losses();
            ctx.created()
                .record_removed_names(&losses, &project.location().dir);
        }

        if let Some(stop_hooks) = stop_hooks {
            let output = CliOutput::capture(ctx.cli(), stop_hooks, containers, out).await?;
            if let Some(status) = output.report_failure(ctx.cli(), out).await {
                out.note("nothing was removed");
                return Ok(ControlFlow::Break(status));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let losses = actions.copy_losses();
        let status = self
            .delete_and_report(ctx, actions, ReportStyle::Terse, out)
            .await;
        forget_removed(ctx, &losses).await;
        Ok(status)
    }

    async fn pass_through(
        self,
        ctx: &CommandContext<'_>,
        docker: RealDocker<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        // Docker's own prune would take protected objects, and the request filter would keep a
        // hook from running. So dtool removes in these cases, unless it does not know a flag.
        let is_prune = ctx.command.verb.kind == VerbKind::Prunes;
        let dtool_removes =
            (is_prune || self.has_stop_hooks) && ctx.command.unknown_parts().is_none();

        let losses = actions.copy_losses();
        let status = if dtool_removes {
            Ok(self
                .delete_and_report(ctx, actions, ReportStyle::Docker, out)
                .await)
        } else {
            Box::pin(docker.run(&mut actions, out)).await
        };
        forget_removed(ctx, &losses).await;
        status
    }
}

/// Updates the stored records of the objects that the step was to remove.
async fn forget_removed(ctx: &CommandContext<'_>, losses: &[Loss]) {
    ctx.volume_owners().record_change(&[], losses).await;
    ctx.created().forget_removed(losses).await;
}
