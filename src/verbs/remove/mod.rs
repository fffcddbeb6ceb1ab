//! Verbs whose whole job is to destroy. Each one's plan is a list of losses, which the engine takes one by one.

pub mod after_wait;
mod down;
mod named;
mod prune;
mod report;

use super::{CommandContext, Execute, Executor, plain_change};
use crate::base::Result;
use crate::effect::{CliCall, Effect, ObjectIdentity, Operation, Plan};
use crate::gate::Clearance;
use crate::model::{Container, ObjectKind};
use crate::output::Output;
use crate::services::containers::stop_hooks;
use crate::services::docker_cli::{CliOutput, passthrough};
use crate::services::{backup, volume_owners};
use crate::syntax::{Flag, LifecycleVerb, RemoveVerb, VerbKind};

struct Removing(RemoveVerb);

pub async fn plan(verb: RemoveVerb, ctx: &CommandContext<'_>, plan: &mut Plan) -> Result<Executor> {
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
    volume_owners::add_owners(ctx, &mut plan.losses).await?;
    for loss in plan.losses.iter_mut().filter(|_| verb == ComposeDown) {
        let is_stray = loss.is_volume() && loss.project_dir.is_none();
        loss.notes
            .extend(is_stray.then(|| "of no known folder".into()));
    }
    // Only docker can tell which part of the losses such a command takes.
    if ctx.command.no_preview().is_some() {
        let mut command = ctx.command.clone();
        if verb == PruneCache {
            command.flags.switch(Flag::Force);
        }
        return plain_change::plan(&command, ctx, plan).await;
    }
    plan.actions.cli = hook_runner(ctx, plan).await?;
    Ok(Removing(verb).into())
}

/// A link is one of a container's names, so a protected container keeps its links.
async fn guard_links(ctx: &CommandContext<'_>, plan: &mut Plan) -> Result<()> {
    for name in &ctx.command.operands {
        if let Some(container) = ctx.engine.container_if_any(name).await? {
            plan.effects
                .push(Effect::Renames(ObjectIdentity::container(&container)));
        }
    }
    Ok(())
}

/// Only compose runs a `pre_stop` hook, which may be what saves the data.
async fn hook_runner(ctx: &CommandContext<'_>, plan: &Plan) -> Result<Option<CliCall>> {
    let is_stopped = |container: &&Container| {
        let mut losses = plan.losses.iter();
        losses
            .any(|it| it.id == container.id && matches!(it.operation, Operation::StopAndRemove(_)))
    };
    let stopped: Vec<&Container> = plan.containers.iter().filter(is_stopped).collect();
    if stopped.iter().all(|it| stop_hooks(ctx, it).is_empty()) {
        return Ok(None);
    }
    let project = ctx.project().await?;
    let mut stop = ctx.command.sibling(LifecycleVerb::ComposeStop);
    (stop.flags).set_all(Flag::Timeout, ctx.command.flags.value(Flag::Timeout));
    let services = stopped.iter().filter_map(|it| it.config.labels.service());
    let declared = services.filter(|name| !project.service(name).is_null());
    stop.operands = declared.map(String::from).collect();
    ctx.long_cli(&stop).await
}

impl Execute for Removing {
    const ACTS_NATIVELY: bool = true;
    const KEEPS_LATER: bool = true;

    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut clearance: Clearance,
        out: &mut Output,
    ) -> Result<i32> {
        Box::pin(volume_owners::remember_before_removing(
            ctx,
            &clearance.containers,
        ))
        .await?;
        // Docker's own prune would take what is protected, and the fence would keep a hook from running.
        let is_left_to_docker = ctx.is_native()
            && (ctx.command.verb.kind != VerbKind::Prunes && !clearance.has_cli()
                || ctx.command.unknown().is_some());
        if clearance.has_cli() {
            let hooks = CliOutput::of(ctx, &mut clearance, out).await?;
            if let Some(status) = hooks.report_failure(ctx, out).await {
                out.note("nothing was removed");
                return Ok(status);
            }
        }
        Box::pin(backup::create(ctx, &mut clearance, out)).await?;
        let lost = clearance.lost();
        let status = match is_left_to_docker {
            true => Box::pin(passthrough::run(ctx, &mut clearance, out)).await,
            false => report::remove(self.0, ctx, clearance, out).await,
        };
        volume_owners::settle(ctx, &[], &lost).await;
        status
    }
}
