//! The objects that docker's own prunes would take, worked out from its lists.

mod cache;
mod filters;
mod images;

use std::collections::{BTreeSet, HashSet};

use crate::base::Result;
use crate::effect::{Loss, ObjectIdentity, PlanBuilder, REMOVE};
use crate::engine::{ApiVersion, Query};
use crate::model::{ContainerSummary, ObjectKind};
use crate::syntax::Flag;
use crate::verbs::CommandContext;
use filters::Filters;

/// From this version on, a volume prune takes only anonymous volumes unless it is told otherwise.
const SPARES_NAMED_VOLUMES: ApiVersion = ApiVersion(1, 42);

pub async fn plan(
    ctx: &CommandContext<'_>,
    kinds: &[ObjectKind],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let mut kinds = kinds.to_vec();
    kinds.extend(
        ctx.command
            .flags
            .has(Flag::Volumes)
            .then_some(ObjectKind::Volume),
    );
    let filters = Filters::of(ctx.command, &kinds)?;
    let all = ctx.engine.containers(&Query::all()).await?;
    let mut survivors: Vec<&ContainerSummary> = all.iter().collect();
    if kinds.contains(&ObjectKind::Container) {
        survivors = containers(ctx, &filters, &all, plan).await?;
    }
    if kinds.contains(&ObjectKind::Network) {
        networks(ctx, &filters, &survivors, plan).await?;
    }
    if kinds.contains(&ObjectKind::Volume) {
        // The -a of a system prune is about images.
        let named_too = filters.all && kinds.len() == 1;
        volumes(ctx, &filters, named_too, &all, &survivors, plan).await?;
    }
    if kinds.contains(&ObjectKind::Image) {
        plan.losses
            .extend(images::losses(ctx.engine, &filters, &survivors).await?);
    }
    if kinds.contains(&ObjectKind::BuildCache) {
        plan.losses
            .extend(cache::losses(ctx.engine, &filters).await?);
    }
    plan.notes.extend(stranded(&plan.losses, &all, &survivors));
    Ok(())
}

/// Says which volumes lose their last container and stay.
fn stranded(
    losses: &[Loss],
    all: &[ContainerSummary],
    survivors: &[&ContainerSummary],
) -> Option<String> {
    let pruned: HashSet<&str> = losses.iter().map(|loss| loss.id.as_str()).collect();
    let used: HashSet<&str> = survivors.iter().flat_map(|it| it.volumes()).collect();
    let names: BTreeSet<&str> = all
        .iter()
        .flat_map(ContainerSummary::volumes)
        .filter(|name| !pruned.contains(name) && !used.contains(name))
        .collect();
    (!names.is_empty()).then(|| {
        format!(
            "{} volume(s) stay behind with no container: {}",
            names.len(),
            Vec::from_iter(names).join(" ")
        )
    })
}

/// Returns the containers that stay.
async fn containers<'a>(
    ctx: &CommandContext<'_>,
    filters: &Filters,
    all: &'a [ContainerSummary],
    plan: &mut PlanBuilder,
) -> Result<Vec<&'a ContainerSummary>> {
    let mut survivors = Vec::new();
    for container in all {
        let exact = async {
            Ok(ctx
                .engine
                .container_if_any(&container.id)
                .await?
                .map(|found| found.created))
        };
        if container.is_running()
            || !filters.take_labels(&container.labels)
            || !filters.take_age(container.created, exact).await?
        {
            survivors.push(container);
        } else {
            let (id, name, labels) = (&container.id, container.name(), &container.labels);
            let loss = Loss::new(ObjectKind::Container, id, name, labels, REMOVE);
            survivors.extend((!take(ctx, loss, plan)).then_some(container));
        }
    }
    Ok(survivors)
}

async fn networks(
    ctx: &CommandContext<'_>,
    filters: &Filters,
    survivors: &[&ContainerSummary],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let mut listed = ctx
        .engine
        .networks(&Query::default().filter("type", "custom"))
        .await?;
    listed.retain(|network| {
        !network.config_only
            && !network.ingress
            && filters.take_labels(&network.labels)
            && filters.take_time(&network.created)
    });
    let mut services = String::new();
    if listed.iter().any(|network| network.scope == "swarm")
        && ctx.engine.is_swarm_manager().await?
    {
        services = ctx.engine.json("/services").await?.to_string();
    }
    // Only a closer look shows a network's members.
    let networks = ctx
        .engine
        .for_each_concurrently(&listed, |network| ctx.engine.network_if_any(&network.id))
        .await?;
    let unused = networks
        .iter()
        .flatten()
        .filter(|network| network.containers.is_empty() && !services.contains(&network.id));
    for network in unused {
        // A stopped container does not hold its network, but cannot start without it.
        let mut users = survivors.to_vec();
        users.retain(|user| user.network_settings.networks.contains_key(&network.name));
        let is_protected = |it: &&&ContainerSummary| {
            ctx.gate.policy.protects(&ObjectIdentity::new(
                ObjectKind::Container,
                it.name(),
                &it.labels,
            ))
        };
        match users.iter().find(is_protected) {
            Some(user) => plan.notes.push(format!(
                "the network {} of the protected container {} is skipped",
                network.name,
                user.name()
            )),
            None => plan.losses.push(Loss::network(network).used_by(&users)),
        }
    }
    Ok(())
}

async fn volumes(
    ctx: &CommandContext<'_>,
    filters: &Filters,
    named_too: bool,
    all: &[ContainerSummary],
    survivors: &[&ContainerSummary],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let named_too = named_too || ctx.engine.api_version().await? < SPARES_NAMED_VOLUMES;
    let used: HashSet<&str> = survivors
        .iter()
        .flat_map(|container| container.volumes())
        .collect();
    for volume in ctx.engine.volumes(&Query::default()).await? {
        // The engine never prunes a volume that has options or another driver.
        let is_plain = volume.driver == "local" && volume.options.is_empty();
        let is_in_scope = named_too || volume.labels.satisfy("com.docker.volume.anonymous");
        if !is_plain
            || !is_in_scope
            || used.contains(volume.name.as_str())
            || !filters.take_labels(&volume.labels)
        {
            continue;
        }
        take(ctx, Loss::volume(&volume, all, REMOVE), plan);
    }
    Ok(())
}

/// The gate would deny a prune that took a protected object, so that one is passed over.
fn take(ctx: &CommandContext<'_>, loss: Loss, plan: &mut PlanBuilder) -> bool {
    let is_protected = loss
        .identities
        .iter()
        .any(|it| ctx.gate.policy.protects(it));
    match is_protected {
        true => (plan.notes).push(format!("the protected {} is skipped", loss.title())),
        false => plan.losses.push(loss),
    }
    !is_protected
}
