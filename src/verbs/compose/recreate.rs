//! Finds what `compose up` would remove or replace on its way, since that can lose data too.

use std::collections::BTreeSet;

use serde_json::Value;

use super::replacement_volumes;
use crate::base::{Json, Result};
use crate::effect::{Asset, Effect, Loss, ObjectIdentity, Operation, PlanBuilder};
use crate::engine::project::replica_number;
use crate::engine::{Project, Query};
use crate::model::{Container, ContainerSummary, qualified_name};
use crate::services::compose::outdated;
use crate::services::containers::add_containers;
use crate::services::exposure;
use crate::services::sizing::has_own_files;
use crate::syntax::{Flag, Invocation};
use crate::verbs::CommandContext;

/// With any of these, compose may replace every container.
const RECREATE_FLAGS: [Flag; 4] = [
    Flag::ForceRecreate,
    Flag::AlwaysRecreateDeps,
    Flag::RenewAnonVolumes,
    Flag::Yes,
];

/// The project's containers that the command can affect.
pub struct ExistingContainers {
    /// The replicas that the services are to keep. Compose may still replace them.
    pub wanted: Vec<ContainerSummary>,
    /// The replicas beyond the number that their service is to have.
    excess: Vec<ContainerSummary>,
    /// Those that `--remove-orphans` removes.
    orphans: Vec<ContainerSummary>,
}

impl ExistingContainers {
    /// `services` are those that the command brings up.
    pub async fn find(ctx: &CommandContext<'_>, services: &[String]) -> Result<Self> {
        let project = ctx.project().await?;
        let mut all = ctx.engine.project_containers(&project.name).await?;
        let replicas = if services.is_empty() {
            Vec::new()
        } else {
            project.select_containers(&all, services)?
        };
        let (excess, wanted) = replicas
            .iter()
            .cloned()
            .partition(|replica| is_excess(project, ctx.command, replica, &replicas));

        let removes_orphans = ctx.command.flags.has(Flag::RemoveOrphans);
        all.retain(|container| removes_orphans && project.is_orphan(container));
        Ok(Self {
            wanted,
            excess,
            orphans: all,
        })
    }

    /// Adds the losses of the containers that are removed, and not replaced.
    pub async fn add_removals(
        &self,
        ctx: &CommandContext<'_>,
        plan: &mut PlanBuilder,
    ) -> Result<()> {
        let removed = self.excess.iter().chain(&self.orphans);
        let mut removals = Vec::new();
        for container in ctx.engine.inspect_containers(removed).await? {
            let loss = Loss::container(&container, Operation::SideEffect);
            removals.push((container, loss));
        }
        add_containers(ctx.compose(), plan, removals, false).await
    }

    /// Adds what replacing containers would lose. `wanted` is [`Self::wanted`], inspected.
    pub async fn add_replacements(
        &self,
        ctx: &CommandContext<'_>,
        mut wanted: Vec<Container>,
        plan: &mut PlanBuilder,
    ) -> Result<()> {
        if ctx.command.flags.has(Flag::NoRecreate) {
            // The containers start as they were created, whatever the files say now.
            plan.containers = wanted;
            return exposure::check_containers(ctx.exposure(), &[], plan).await;
        }

        let recreated = self.recreated_services(ctx).await?;
        wanted.retain(|container| {
            recreated.contains(container.config.labels.service().unwrap_or_default())
        });
        add_replaced(ctx, &wanted, plan).await
    }

    /// Returns the services whose containers compose would replace, or might after a build or a pull.
    async fn recreated_services(&self, ctx: &CommandContext<'_>) -> Result<BTreeSet<String>> {
        let existing = outdated::services(self.wanted.iter());
        if existing.is_empty() || ctx.command.flags.has_any(&RECREATE_FLAGS) {
            return Ok(existing);
        }

        let project = ctx.project().await?;
        let changing_images = images_that_may_change(ctx, project).await?;
        let mut recreated = existing.clone();
        recreated.retain(|service| {
            images_of(project, service).any(|image| changing_images.contains(&image))
        });
        add_dependents(project, &mut recreated);

        // For the other services, only compose can tell whether their configuration has changed.
        let undecided: Vec<ContainerSummary> = self
            .wanted
            .iter()
            .chain(&self.excess)
            .filter(|container| {
                let service = container.labels.service().unwrap_or_default();
                existing.contains(service) && !recreated.contains(service)
            })
            .cloned()
            .collect();
        recreated.extend(outdated::outdated(ctx.compose(), &undecided).await?);
        add_dependents(project, &mut recreated);
        Ok(recreated)
    }
}

/// Each replaced container is backed up. It counts as a loss only if it has files of its own.
async fn add_replaced(
    ctx: &CommandContext<'_>,
    replaced: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let check = |container| has_own_files(ctx.engine, ctx.state.project.get(), container);
    let have_own_files = ctx.engine.for_each_concurrently(replaced, check).await?;

    for (container, has_own_files) in replaced.iter().zip(have_own_files) {
        let identity = ObjectIdentity::container(container);
        plan.findings.push(Effect::Recreates(identity));
        plan.at_risk
            .push(Asset::container(container).object_at_risk());
        if has_own_files {
            let loss = Loss::container(container, Operation::SideEffect);
            plan.add_loss(loss.with_note("replaced by a new container"));
        }
    }
    replacement_volumes::add_left_behind(ctx, replaced, plan).await
}

/// With `--yes`, compose recreates a volume whose settings have changed. So each counts as a loss.
pub async fn add_recreated_volumes(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let project = ctx.project().await?;
    let containers = ctx.engine.containers(&Query::all()).await?;
    for (_, declared) in project.config["volumes"].entries() {
        if declared["external"] != true
            && let Some(volume) = ctx.engine.volume_if_any(&declared["name"].text()).await?
        {
            plan.add_loss(Loss::volume(&volume, &containers, Operation::SideEffect));
            plan.notes.push(format!(
                "with --yes, compose wipes {} if its settings have changed",
                volume.name
            ));
        }
    }
    Ok(())
}

/// Whether a replica is beyond the number that its service is to have. Compose keeps the lowest numbers.
fn is_excess(
    project: &Project,
    command: &Invocation,
    replica: &ContainerSummary,
    all_replicas: &[ContainerSummary],
) -> bool {
    let service = replica.labels.service().unwrap_or_default();
    let lower_replicas = all_replicas
        .iter()
        .filter(|other| other.labels.service() == Some(service))
        .filter(|other| replica_number(other) < replica_number(replica));
    lower_replicas.count() >= wanted_replicas(project, command, service)
}

fn wanted_replicas(project: &Project, command: &Invocation, name: &str) -> usize {
    let parse_scale = |value: &str| {
        let count = value.strip_prefix(name)?.strip_prefix('=')?;
        count.trim().parse::<i64>().ok()
    };
    let from_flag = command
        .flags
        .values(Flag::Scale)
        .filter_map(parse_scale)
        .last();
    let service = project.service(name);
    let count = from_flag
        .or(service["scale"].as_i64())
        .or(service["deploy"]["replicas"].as_i64())
        .unwrap_or(1);
    usize::try_from(count).unwrap_or(0)
}

/// Returns the normalized names of the images that a service runs or mounts.
fn images_of(project: &Project, service: &str) -> impl Iterator<Item = String> + use<> {
    let mut images = vec![project.image(service)];
    for mount in project.service(service)["volumes"].items() {
        if mount["type"] == "image" {
            // The source is an image, or the service that builds one.
            let source = mount["source"].text();
            images.push(project.image(&source));
            images.push(source);
        }
    }
    images.into_iter().map(|image| normalize_image_name(&image))
}

/// Returns the normalized names that a build or a pull may move to another image.
async fn images_that_may_change(
    ctx: &CommandContext<'_>,
    project: &Project,
) -> Result<BTreeSet<String>> {
    let flags = &ctx.command.flags;
    let mut names = BTreeSet::new();
    for (name, service) in project.services() {
        let image = project.image(name);
        let extra_tags = &service["build"]["tags"];
        let pull_policy = flags
            .value(Flag::Pull)
            .filter(|policy| *policy != "policy")
            .or(service["pull_policy"].as_str())
            .unwrap_or("missing");

        let is_rebuilt = flags.has(Flag::Build) && service.get("build").is_some();
        let is_pulled = !matches!(pull_policy, "missing" | "if_not_present" | "never");
        // Building a missing image also moves its extra tags, which another service may run.
        let may_change = is_rebuilt
            || is_pulled
            || (!extra_tags.is_null() && ctx.engine.image_if_any(&image).await?.is_none());
        if may_change {
            names.insert(normalize_image_name(&image));
            names.extend(
                extra_tags
                    .items()
                    .map(|tag| normalize_image_name(&tag.text())),
            );
        }
    }
    Ok(names)
}

/// Returns one spelling for all names of an image. Compose joins the names that it makes up with `-` or `_`.
fn normalize_image_name(image: &str) -> String {
    let name = qualified_name(image);
    let without_latest = name.strip_suffix(":latest").unwrap_or(&name);
    without_latest.replace('_', "-")
}

/// Adds the services that use the namespaces or volumes of a `recreated` one, since compose replaces them too.
fn add_dependents(project: &Project, recreated: &mut BTreeSet<String>) {
    loop {
        let dependent = project.services().find(|(name, service)| {
            !recreated.contains(*name)
                && shared_services(service).any(|other| recreated.contains(other))
        });
        match dependent {
            Some((name, _)) => recreated.insert(name.clone()),
            None => return,
        };
    }
}

/// Returns the services whose namespaces or volumes this one uses.
fn shared_services(service: &Value) -> impl Iterator<Item = &str> {
    let namespaces = ["network_mode", "pid", "ipc"]
        .into_iter()
        .filter_map(|key| service[key].as_str()?.strip_prefix("service:"));
    let volumes = service["volumes_from"]
        .items()
        .filter_map(|source| source.as_str()?.split(':').next());
    namespaces.chain(volumes)
}
