//! Verbs whose whole job is to destroy. Each one's plan is a list of losses, which the engine takes one by one.

pub mod after_wait;
mod down;
mod named;
mod prune;
mod report;

use super::{CommandContext, Execute, Executor, plain_change};
use crate::base::Result;
use crate::effect::{CliCall, Effect, ObjectIdentity, Operation, PlanBuilder};
use crate::gate::{Clearance, ClearedActions};
use crate::model::{Container, ObjectKind};
use crate::output::Output;
use crate::services::containers::stop_hooks;
use crate::services::docker_cli::{CliOutput, RealDocker};
use crate::services::volume_owners;
use crate::syntax::{Flag, LifecycleVerb, RemoveVerb, VerbKind};
use std::ops::ControlFlow;

/// A removal that dtool has planned object by object.
struct Removing {
    verb: RemoveVerb,
    has_stop_hooks: bool,
}

pub async fn plan(
    verb: RemoveVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    add_losses(verb, ctx, plan).await?;
    // Only docker can tell which part of the losses such a command takes.
    if ctx.command.no_preview().is_some() {
        let mut command = ctx.command.clone();
        if verb == RemoveVerb::PruneCache {
            command.flags.switch(Flag::Force);
        }
        return plain_change::plan(&command, ctx, plan).await;
    }
    Ok(Removing::plan(verb, ctx, plan).await?.into())
}

async fn add_losses(
    verb: RemoveVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<()> {
    use ObjectKind::{BuildCache, Container, Image, Network, Volume};
    use RemoveVerb::*;
    match verb {
        Containers if ctx.command.flags.has(Flag::Link) => guard_links(ctx, plan).await?,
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
    }
    volume_owners::add_owners(ctx.volume_owners(), &mut plan.losses).await?;
    for loss in plan.losses.iter_mut().filter(|_| verb == ComposeDown) {
        let is_stray = loss.is_volume() && loss.project_dir.is_none();
        loss.notes
            .extend(is_stray.then(|| "of no known directory".into()));
    }
    Ok(())
}

/// A link is one of a container's names, so a protected container keeps its links.
async fn guard_links(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    for name in &ctx.command.operands {
        if let Some(container) = ctx.engine.container_if_any(name).await? {
            plan.findings
                .push(Effect::Renames(ObjectIdentity::container(&container)));
        }
    }
    Ok(())
}

/// Only compose runs a `pre_stop` hook, which may be what saves the data.
async fn hook_runner(ctx: &CommandContext<'_>, plan: &PlanBuilder) -> Result<Option<CliCall>> {
    let is_stopped = |container: &&Container| {
        let mut losses = plan.losses.iter();
        losses
            .any(|it| it.id == container.id && matches!(it.operation, Operation::StopAndRemove(_)))
    };
    let stopped: Vec<&Container> = plan.containers.iter().filter(is_stopped).collect();
    if stopped
        .iter()
        .all(|it| stop_hooks(ctx.compose(), it).is_empty())
    {
        return Ok(None);
    }
    let project = ctx.project().await?;
    let mut stop = ctx.command.sibling(LifecycleVerb::ComposeStop);
    (stop.flags).set_all(Flag::Timeout, ctx.command.flags.value(Flag::Timeout));
    let services = stopped.iter().filter_map(|it| it.config.labels.service());
    let declared = services.filter(|name| !project.service(name).is_null());
    stop.operands = declared.map(String::from).collect();
    ctx.cli().long_call(&stop).await
}

impl Removing {
    /// Completes a plan that has its losses.
    async fn plan(
        verb: RemoveVerb,
        ctx: &CommandContext<'_>,
        plan: &mut PlanBuilder,
    ) -> Result<Self> {
        plan.actions.stop_hooks = hook_runner(ctx, plan).await?;
        Ok(Self {
            verb,
            has_stop_hooks: plan.actions.stop_hooks.is_some(),
        })
    }
}

impl Execute for Removing {
    /// Records who writes to the containers' volumes, and runs the stop hooks.
    async fn prepare(
        &mut self,
        ctx: &CommandContext<'_>,
        clearance: &mut Clearance,
        out: &mut Output,
    ) -> Result<ControlFlow<i32>> {
        let stop_hooks = clearance.stop_hooks.take();
        let containers = &clearance.actions().containers;
        let is_compose = ctx.command.verb.is_compose();
        volume_owners::remember_before_removing(ctx.volume_owners(), containers, is_compose)
            .await?;
        if let Some(stop_hooks) = stop_hooks {
            let output = CliOutput::of(ctx.cli(), stop_hooks, containers, out).await?;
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
        let lost = actions.lost();
        let status = report::remove(self.verb, ctx, actions, report::Format::Dtool, out).await;
        volume_owners::settle(ctx.volume_owners(), &[], &lost).await;
        status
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
        let dtool_removes = (is_prune || self.has_stop_hooks) && ctx.command.unknown().is_none();
        let lost = actions.lost();
        let status = if dtool_removes {
            report::remove(self.verb, ctx, actions, report::Format::Docker, out).await
        } else {
            Box::pin(docker.run(&mut actions, out)).await
        };
        volume_owners::settle(ctx.volume_owners(), &[], &lost).await;
        status
    }
}
