//! Verbs whose whole job is to destroy. Each one's plan is a list of losses, which the engine takes one by one.

pub mod after_wait;
mod down;
mod named;
mod prune;
mod report;

use super::shared::containers::stop_hooks;
use super::shared::{Call, Deed, Transcript, Work, keep, ledger, native, plain};
use crate::answer::Output;
use crate::base::Result;
use crate::effect::{Act, Badge, Cli, Container, Effect, ObjectKind, Plan};
use crate::gate::Clearance;
use crate::syntax::{Flag, LifecycleVerb, Nature, RemoveVerb};

struct Removing(RemoveVerb);

pub async fn plan(verb: RemoveVerb, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    use ObjectKind::{BuildCache, Container, Image, Network, Volume};
    use RemoveVerb::*;
    match verb {
        Containers if call.command.flags.has(Flag::Link) => guard_links(call, plan).await?,
        PruneCache if call.command.other_builder().is_some() => {}
        Containers | ComposeContainers => named::containers(call, plan).await?,
        Kill | ComposeKill => named::kill(call, plan).await?,
        Images => named::images(call, plan).await?,
        Volumes => named::volumes(call, plan).await?,
        Networks => named::networks(call, plan).await?,
        Services => named::services(call, plan).await?,
        Stacks => named::stacks(call, plan).await?,
        PruneContainers => prune::plan(call, &[Container], plan).await?,
        PruneImages => prune::plan(call, &[Image], plan).await?,
        PruneVolumes => prune::plan(call, &[Volume], plan).await?,
        PruneNetworks => prune::plan(call, &[Network], plan).await?,
        PruneCache => prune::plan(call, &[BuildCache], plan).await?,
        PruneSystem => prune::plan(call, &[Container, Network, Image, BuildCache], plan).await?,
        ComposeDown => down::plan(call, plan).await?,
    }
    ledger::add_owners(call, &mut plan.losses).await?;
    for loss in plan.losses.iter_mut().filter(|_| verb == ComposeDown) {
        let is_stray = loss.is_volume() && loss.folder.is_none();
        loss.facts
            .extend(is_stray.then(|| "of no known folder".into()));
    }
    // Only docker can tell which part of the losses such a command takes.
    if call.command.no_preview().is_some() {
        let mut command = call.command.clone();
        if verb == PruneCache {
            command.flags.switch(Flag::Force);
        }
        return plain::plan(&command, call, plan).await;
    }
    plan.actions.cli = hook_runner(call, plan).await?;
    Ok(Removing(verb).into())
}

/// A link is one of a container's names, so a protected container keeps its links.
async fn guard_links(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    for name in &call.command.operands {
        if let Some(container) = call.engine.container_if_any(name).await? {
            plan.effects
                .push(Effect::Renames(Badge::container(&container)));
        }
    }
    Ok(())
}

/// Only compose runs a `pre_stop` hook, which may be what saves the data.
async fn hook_runner(call: &Call<'_>, plan: &Plan) -> Result<Option<Cli>> {
    let is_stopped = |container: &&Container| {
        let mut losses = plan.losses.iter();
        losses.any(|it| it.id == container.id && matches!(it.act, Act::StopAndRemove(_)))
    };
    let stopped: Vec<&Container> = plan.containers.iter().filter(is_stopped).collect();
    if stopped.iter().all(|it| stop_hooks(call, it).is_empty()) {
        return Ok(None);
    }
    let project = call.project().await?;
    let mut stop = call.command.sibling(LifecycleVerb::ComposeStop);
    (stop.flags).set_all(Flag::Timeout, call.command.flags.value(Flag::Timeout));
    let services = stopped.iter().filter_map(|it| it.config.labels.service());
    let declared = services.filter(|name| !project.service(name).is_null());
    stop.operands = declared.map(String::from).collect();
    call.long_cli(&stop).await
}

impl Deed for Removing {
    const ACTS_NATIVELY: bool = true;
    const KEEPS_LATER: bool = true;

    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        Box::pin(ledger::remember_before_removing(
            call,
            &clearance.containers,
        ))
        .await?;
        // Docker's own prune would take what is protected, and the fence would keep a hook from running.
        let is_left_to_docker = call.is_native()
            && (call.command.verb.nature != Nature::Prunes && !clearance.has_cli()
                || call.command.unknown().is_some());
        if clearance.has_cli() {
            let hooks = Transcript::of(call, &mut clearance, out).await?;
            if let Some(status) = hooks.report_failure(call, out).await {
                out.note("nothing was removed");
                return Ok(status);
            }
        }
        Box::pin(keep::before(call, &mut clearance, out)).await?;
        let lost = clearance.lost();
        let status = match is_left_to_docker {
            true => Box::pin(native::run(call, &mut clearance, out)).await,
            false => report::remove(self.0, call, clearance, out).await,
        };
        ledger::settle(call, &[], &lost).await;
        status
    }
}
