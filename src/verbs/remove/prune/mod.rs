//! Plans a prune: applies docker's rules to the engine's lists, to find the objects that it would remove.
//!
//! dtool never calls the engine's own prune, since that cannot be previewed or told to skip an object.

mod cache;
mod filters;
mod images;

use std::collections::{BTreeSet, HashSet};

use crate::base::Result;
use crate::effect::{Loss, ObjectIdentity, PlanBuilder, REMOVE};
use crate::engine::{ApiVersion, Query};
use crate::model::{ContainerSummary, Network, ObjectKind};
use crate::syntax::Flag;
use crate::verbs::CommandContext;
use filters::Filters;

/// From this version on, a volume prune takes only anonymous volumes unless it is given `--all`.
const KEEPS_NAMED_VOLUMES_SINCE: ApiVersion = ApiVersion(1, 42);

pub async fn plan(
    ctx: &CommandContext<'_>,
    kinds: &[ObjectKind],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let mut kinds = kinds.to_vec();
    if ctx.command.flags.has(Flag::Volumes) {
        kinds.push(ObjectKind::Volume);
    }
    let filters = Filters::parse(ctx.command, &kinds)?;
    let all_containers = ctx.engine.containers(&Query::all()).await?;
    let mut prune = Prune {
        ctx,
        filters: &filters,
        all_containers: &all_containers,
        remaining: all_containers.iter().collect(),
    };

    if kinds.contains(&ObjectKind::Container) {
        prune.add_containers(plan).await?;
    }
    if kinds.contains(&ObjectKind::Network) {
        prune.add_networks(plan).await?;
    }
    if kinds.contains(&ObjectKind::Volume) {
        // In a system prune, `--all` is only about images.
        let includes_named = filters.all && kinds == [ObjectKind::Volume];
        prune.add_volumes(includes_named, plan).await?;
    }
    if kinds.contains(&ObjectKind::Image) {
        let losses = images::losses(ctx.engine, &filters, &prune.remaining).await?;
        plan.losses.extend(losses);
    }
    if kinds.contains(&ObjectKind::BuildCache) {
        plan.losses
            .extend(cache::losses(ctx.engine, &filters).await?);
    }
    prune.note_unused_volumes(plan);
    Ok(())
}

struct Prune<'a> {
    ctx: &'a CommandContext<'a>,
    filters: &'a Filters,
    all_containers: &'a [ContainerSummary],
    /// The containers that the prune does not remove.
    remaining: Vec<&'a ContainerSummary>,
}

impl Prune<'_> {
    async fn add_containers(&mut self, plan: &mut PlanBuilder) -> Result<()> {
        let mut remaining = Vec::new();
        for container in self.all_containers {
            let exact_time = async {
                let inspected = self.ctx.engine.container_if_any(&container.id).await?;
                Ok(inspected.map(|container| container.created))
            };
            let is_prunable = !container.is_running()
                && self.filters.matches_labels(&container.labels)
                && self
                    .filters
                    .matches_created(container.created, exact_time)
                    .await?;

            let is_removed =
                is_prunable && self.add_unless_protected(container_loss(container), plan);
            if !is_removed {
                remaining.push(container);
            }
        }
        self.remaining = remaining;
        Ok(())
    }

    async fn add_networks(&self, plan: &mut PlanBuilder) -> Result<()> {
        for network in self.unused_networks().await? {
            // A stopped container does not keep its network from being pruned, but cannot start without it.
            let mut users = self.remaining.clone();
            users.retain(|user| user.network_settings.networks.contains_key(&network.name));

            match users.iter().find(|user| self.is_protected_container(user)) {
                Some(user) => plan.notes.push(format!(
                    "the network {} of the protected container {} is skipped",
                    network.name,
                    user.name()
                )),
                None => plan.losses.push(Loss::network(&network).used_by(&users)),
            }
        }
        Ok(())
    }

    /// Returns the networks that pass the filters, and that no running container or swarm service uses.
    async fn unused_networks(&self) -> Result<Vec<Network>> {
        let engine = self.ctx.engine;
        let mut listed = engine
            .networks(&Query::default().filter("type", "custom"))
            .await?;
        listed.retain(|network| {
            !network.config_only
                && !network.ingress
                && self.filters.matches_labels(&network.labels)
                && self.filters.matches_time(&network.created)
        });

        let has_swarm_network = listed.iter().any(|network| network.scope == "swarm");
        let services_json = if has_swarm_network && engine.is_swarm_manager().await? {
            engine.json("/services").await?.to_string()
        } else {
            String::new()
        };
        // The list does not show a network's containers.
        let inspected = engine
            .for_each_concurrently(&listed, |network| engine.network_if_any(&network.id))
            .await?;
        Ok(inspected
            .into_iter()
            .flatten()
            .filter(|network| network.containers.is_empty() && !services_json.contains(&network.id))
            .collect())
    }

    async fn add_volumes(&self, includes_named: bool, plan: &mut PlanBuilder) -> Result<()> {
        let engine = self.ctx.engine;
        let includes_named =
            includes_named || engine.api_version().await? < KEEPS_NAMED_VOLUMES_SINCE;
        let used = self.volumes_still_used();

        for volume in engine.volumes(&Query::default()).await? {
            // The engine never prunes a volume that has options or another driver.
            let is_plain = volume.driver == "local" && volume.options.is_empty();
            let is_anonymous = volume.labels.matches("com.docker.volume.anonymous");
            if is_plain
                && (is_anonymous || includes_named)
                && !used.contains(volume.name.as_str())
                && self.filters.matches_labels(&volume.labels)
            {
                self.add_unless_protected(Loss::volume(&volume, self.all_containers, REMOVE), plan);
            }
        }
        Ok(())
    }

    /// Notes the volumes that lose their last container, but are not removed themselves.
    fn note_unused_volumes(&self, plan: &mut PlanBuilder) {
        let removed: HashSet<&str> = plan.losses.iter().map(|loss| loss.id.as_str()).collect();
        let used = self.volumes_still_used();
        let left_behind: BTreeSet<&str> = self
            .all_containers
            .iter()
            .flat_map(ContainerSummary::volumes)
            .filter(|name| !removed.contains(name) && !used.contains(name))
            .collect();

        let names: Vec<&str> = left_behind.into_iter().collect();
        if !names.is_empty() {
            plan.notes.push(format!(
                "{} volume(s) stay behind with no container: {}",
                names.len(),
                names.join(" ")
            ));
        }
    }

    fn volumes_still_used(&self) -> HashSet<&str> {
        self.remaining
            .iter()
            .flat_map(|container| container.volumes())
            .collect()
    }

    /// Returns whether the loss was added. The gate would deny a whole prune that took a protected
    /// object, so such an object is skipped with a note.
    fn add_unless_protected(&self, loss: Loss, plan: &mut PlanBuilder) -> bool {
        let policy = &self.ctx.gate.policy;
        if loss
            .identities
            .iter()
            .any(|identity| policy.protects(identity))
        {
            plan.notes
                .push(format!("the protected {} is skipped", loss.title()));
            return false;
        }
        plan.losses.push(loss);
        true
    }

    fn is_protected_container(&self, container: &ContainerSummary) -> bool {
        let identity =
            ObjectIdentity::new(ObjectKind::Container, container.name(), &container.labels);
        self.ctx.gate.policy.protects(&identity)
    }
}

fn container_loss(container: &ContainerSummary) -> Loss {
    let ContainerSummary { id, labels, .. } = container;
    Loss::new(ObjectKind::Container, id, container.name(), labels, REMOVE)
}
