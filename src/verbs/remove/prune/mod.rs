//! The objects that docker's own prunes would take, worked out from its lists.

mod cache;
mod filters;
mod images;

use std::collections::{BTreeSet, HashSet};

use filters::Filters;

use crate::base::Result;
use crate::effect::{Badge, Loss, ObjectKind, Plan, REMOVE, Summary};
use crate::engine::{ApiVersion, Query};
use crate::syntax::Flag;
use crate::verbs::shared::Call;

/// From this version on, a volume prune takes only anonymous volumes unless it is told otherwise.
const SPARES_NAMED_VOLUMES: ApiVersion = ApiVersion(1, 42);

pub async fn plan(call: &Call<'_>, kinds: &[ObjectKind], plan: &mut Plan) -> Result<()> {
    let mut kinds = kinds.to_vec();
    kinds.extend(
        call.command
            .flags
            .has(Flag::Volumes)
            .then_some(ObjectKind::Volume),
    );
    let filters = Filters::of(call.command, &kinds)?;
    let all = call.engine.containers(&Query::all()).await?;
    let mut survivors: Vec<&Summary> = all.iter().collect();
    if kinds.contains(&ObjectKind::Container) {
        survivors = containers(call, &filters, &all, plan).await?;
    }
    if kinds.contains(&ObjectKind::Network) {
        networks(call, &filters, &survivors, plan).await?;
    }
    if kinds.contains(&ObjectKind::Volume) {
        // The -a of a system prune is about images.
        let named_too = filters.all && kinds.len() == 1;
        volumes(call, &filters, named_too, &all, &survivors, plan).await?;
    }
    if kinds.contains(&ObjectKind::Image) {
        plan.losses
            .extend(images::losses(call.engine, &filters, &survivors).await?);
    }
    if kinds.contains(&ObjectKind::BuildCache) {
        plan.losses
            .extend(cache::losses(call.engine, &filters).await?);
    }
    plan.remarks
        .extend(stranded(&plan.losses, &all, &survivors));
    Ok(())
}

/// Says which volumes lose their last container and stay.
fn stranded(losses: &[Loss], all: &[Summary], survivors: &[&Summary]) -> Option<String> {
    let pruned: HashSet<&str> = losses.iter().map(|loss| loss.id.as_str()).collect();
    let used: HashSet<&str> = survivors.iter().flat_map(|it| it.volumes()).collect();
    let names: BTreeSet<&str> = all
        .iter()
        .flat_map(Summary::volumes)
        .filter(|name| !pruned.contains(name) && !used.contains(name))
        .collect();
    (!names.is_empty()).then(|| {
        format!(
            "{} volume(s) stay behind, stranded with no container: {}",
            names.len(),
            Vec::from_iter(names).join(" ")
        )
    })
}

/// Returns the containers that stay.
async fn containers<'a>(
    call: &Call<'_>,
    filters: &Filters,
    all: &'a [Summary],
    plan: &mut Plan,
) -> Result<Vec<&'a Summary>> {
    let mut survivors = Vec::new();
    for container in all {
        let exact = async {
            Ok(call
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
            survivors.extend((!take(call, loss, plan)).then_some(container));
        }
    }
    Ok(survivors)
}

async fn networks(
    call: &Call<'_>,
    filters: &Filters,
    survivors: &[&Summary],
    plan: &mut Plan,
) -> Result<()> {
    let mut listed = call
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
        && call.engine.is_swarm_manager().await?
    {
        services = call.engine.json("/services").await?.to_string();
    }
    // Only a closer look shows a network's members.
    let networks = call
        .engine
        .each(&listed, |network| call.engine.network_if_any(&network.id))
        .await?;
    let unused = networks
        .iter()
        .flatten()
        .filter(|network| network.containers.is_empty() && !services.contains(&network.id));
    for network in unused {
        // A stopped container does not hold its network, but cannot start without it.
        let mut users = survivors.to_vec();
        users.retain(|user| user.network_settings.networks.contains_key(&network.name));
        let is_protected = |it: &&&Summary| {
            call.policy
                .protects(&Badge::new(ObjectKind::Container, it.name(), &it.labels))
        };
        match users.iter().find(is_protected) {
            Some(user) => plan.remarks.push(format!(
                "the network {} of the protected container {} is passed over",
                network.name,
                user.name()
            )),
            None => plan.losses.push(Loss::network(network).used_by(&users)),
        }
    }
    Ok(())
}

async fn volumes(
    call: &Call<'_>,
    filters: &Filters,
    named_too: bool,
    all: &[Summary],
    survivors: &[&Summary],
    plan: &mut Plan,
) -> Result<()> {
    let named_too = named_too || call.engine.api_version().await? < SPARES_NAMED_VOLUMES;
    let used: HashSet<&str> = survivors
        .iter()
        .flat_map(|container| container.volumes())
        .collect();
    for volume in call.engine.volumes(&Query::default()).await? {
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
        take(call, Loss::volume(&volume, all, REMOVE), plan);
    }
    Ok(())
}

/// The gate would deny a prune that took a protected object, so that one is passed over.
fn take(call: &Call<'_>, loss: Loss, plan: &mut Plan) -> bool {
    let is_protected = loss.badges.iter().any(|it| call.policy.protects(it));
    match is_protected {
        true => (plan.remarks).push(format!("the protected {} is passed over", loss.title())),
        false => plan.losses.push(loss),
    }
    !is_protected
}
