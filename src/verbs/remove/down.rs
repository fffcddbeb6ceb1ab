//! Plans `compose down`: finds the containers, networks, volumes and images that it removes.

use std::collections::BTreeSet;

use super::named::image_loss;
use crate::base::{Error, Json, Result};
use crate::effect::{Loss, Operation, PlanBuilder, REMOVE, StopOptions};
use crate::engine::{Project, Query};
use crate::model::{Container, ContainerSummary, Labels};
use crate::services::containers::{add_containers, find_containers, in_stop_order};
use crate::syntax::Flag;
use crate::verbs::CommandContext;

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let project = ctx.project().await?;
    add_project_containers(ctx, project, plan).await?;

    let down = Down {
        ctx,
        project,
        all_containers: ctx.engine.containers(&Query::all()).await?,
        services: project.select(&ctx.command.operands, false)?,
    };
    down.add_networks(plan).await?;
    if ctx.command.flags.has(Flag::Volumes) {
        down.add_volumes(plan).await?;
    }
    if let Some(which) = ctx.command.flags.value(Flag::Rmi) {
        down.add_images(which, plan).await?;
    }
    Ok(())
}

/// Adds the containers in the order in which they are stopped. With `-v`, their anonymous volumes go too.
async fn add_project_containers(
    ctx: &CommandContext<'_>,
    project: &Project,
    plan: &mut PlanBuilder,
) -> Result<()> {
    find_containers(ctx.compose(), &ctx.command.operands, plan).await?;
    let hooks = find_hook_containers(ctx, project, &plan.containers).await?;
    plan.containers.extend(hooks);

    let stop_options = StopOptions::from_flags(ctx.command)?;
    let mut removals = Vec::new();
    for (rank, container) in in_stop_order(plan.containers.clone()) {
        let operation = Operation::StopAndRemove(stop_options.for_container(&container));
        let mut loss = Loss::container(&container, operation);
        loss.stop_order = rank;
        removals.push((container, loss));
    }
    let with_volumes = ctx.command.flags.has(Flag::Volumes);
    add_containers(ctx.compose(), plan, removals, with_volumes).await
}

/// Returns the containers that compose has made to run the services' hooks, unless they are `known`.
async fn find_hook_containers(
    ctx: &CommandContext<'_>,
    project: &Project,
    known: &[Container],
) -> Result<Vec<Container>> {
    let named = &ctx.command.operands;
    let mut hooks = ctx.engine.project_containers(&project.name).await?;
    hooks.retain(|container| {
        let service = container.labels.service();
        let is_selected = named.is_empty() || named.iter().any(|name| service == Some(name));
        let is_known = known.iter().any(|other| other.id == container.id);
        container.labels.hook().is_some() && is_selected && !is_known
    });
    ctx.engine.inspect_containers(&hooks).await
}

/// Plans the part of `compose down` that follows the containers.
struct Down<'a> {
    ctx: &'a CommandContext<'a>,
    project: &'a Project,
    /// The services that the command names, or else all active ones.
    services: BTreeSet<String>,
    /// Every container of the engine.
    all_containers: Vec<ContainerSummary>,
}

impl Down<'_> {
    async fn add_networks(&self, plan: &mut PlanBuilder) -> Result<()> {
        let mut networks = self.ctx.engine.networks(&self.project_label()).await?;
        if self.has_files() {
            let declared = self.declared_names("networks");
            networks.retain(|network| declared.contains(&network.name));
        }

        for network in networks {
            self.add_unless_used(Loss::network(&network), plan, |container| {
                let attachments = &container.network_settings.networks;
                container.is_running() && attachments.contains_key(&network.name)
            });
        }
        Ok(())
    }

    async fn add_volumes(&self, plan: &mut PlanBuilder) -> Result<()> {
        // Compose removes a declared volume by its name, even if it lacks the project's label.
        let volumes = if self.has_files() {
            let declared = self.declared_names("volumes");
            let mut volumes = self.ctx.engine.volumes(&Query::default()).await?;
            volumes.retain(|volume| declared.contains(&volume.name));
            volumes
        } else {
            self.ctx.engine.volumes(&self.project_label()).await?
        };

        for volume in volumes {
            let loss = Loss::volume(&volume, &self.all_containers, REMOVE);
            self.add_unless_used(loss, plan, |container| {
                container.volumes().any(|name| name == volume.name)
            });
        }
        Ok(())
    }

    /// `which` is the value of `--rmi`.
    async fn add_images(&self, which: &str, plan: &mut PlanBuilder) -> Result<()> {
        for name in self.image_names(which, &plan.containers)? {
            if let Some(image) = self.ctx.engine.image_if_any(&name).await? {
                let loss = image_loss(&image, &name, Operation::untag, &[]);
                self.add_unless_used(loss, plan, |container| container.image_id == image.id);
            }
        }
        Ok(())
    }

    fn image_names(&self, which: &str, removed: &[Container]) -> Result<BTreeSet<String>> {
        let services = self.services.iter();
        let image_of = |service: &String| self.project.image(service);
        match which {
            "all" => {
                let in_use = removed
                    .iter()
                    .map(|container| container.config.image.clone());
                Ok(services.map(image_of).chain(in_use).collect())
            }
            // These are the images that compose has named itself.
            "local" => Ok(services
                .filter(|service| self.project.service(service).get("image").is_none())
                .map(image_of)
                .collect()),
            _ => Err(Error::Failed(format!(
                "--rmi takes local or all, not {which}"
            ))),
        }
    }

    /// Adds the loss, unless a container that is not removed `uses` the object. Then it adds a note.
    fn add_unless_used(
        &self,
        loss: Loss,
        plan: &mut PlanBuilder,
        uses: impl Fn(&ContainerSummary) -> bool,
    ) {
        let is_removed = |id: &str| plan.containers.iter().any(|removed| removed.id == id);
        let user = self
            .all_containers
            .iter()
            .find(|container| uses(container) && !is_removed(&container.id));
        match user {
            Some(user) => {
                let note = format!("the {} stays: {} uses it", loss.title(), user.name());
                plan.notes.push(note);
            }
            None => plan.add_loss(loss),
        }
    }

    /// A project that is given by `-p` alone has no files. Its objects are found by their label.
    fn has_files(&self) -> bool {
        !self.project.config.is_null()
    }

    fn project_label(&self) -> Query {
        Query::default().label(Labels::PROJECT, &self.project.name)
    }

    /// Returns the engine's names for the `networks` or `volumes` that the services use, apart from
    /// external ones.
    fn declared_names(&self, section: &str) -> BTreeSet<String> {
        let declarations = &self.project.config[section];
        let mut keys = self.project.keys_used(&self.services, section);
        let command = self.ctx.command;
        if command.compose.has(Flag::AllResources) && command.operands.is_empty() {
            keys.extend(declarations.entries().map(|(key, _)| key.clone()));
        }

        keys.iter()
            .map(|key| &declarations[key])
            .filter(|declared| {
                declared
                    .get("external")
                    .is_none_or(|external| *external == false)
            })
            .map(|declared| declared["name"].text())
            .collect()
    }
}
