//! Finds which of a container's volumes its replacement gets, and which are left behind with their data.
//!
//! A volume that is left behind is not removed. But the service starts without its data, which looks
//! just like a loss, so that needs approval.

use std::path::Path;

use serde_json::Value;

use crate::base::{Json, Result, hash_key};
use crate::effect::{Actor, ApprovalLifetime, PlanBuilder, SandboxEscape};
use crate::engine::Project;
use crate::model::{Container, ContainerConfig, Mount, is_generated_name};
use crate::services::sizing::{is_data_volume, non_empty_volumes};
use crate::syntax::{ComposeVerb, Flag};
use crate::verbs::CommandContext;

/// What happens to a mounted volume when its container is replaced.
#[derive(PartialEq)]
enum VolumeFate {
    /// The compose file names it.
    Declared,
    /// Compose passes it on, as it does where a path has a volume without a source.
    Inherited,
    /// Something else is mounted at its path.
    Displaced,
    /// Nothing is mounted at its path any more.
    Dropped,
}

/// Returns the volumes that a replacement would get although the compose file does not name them.
pub async fn inherited(ctx: &CommandContext<'_>, container: &Container) -> Result<Vec<String>> {
    Ok(volume_fates(ctx, container)
        .await?
        .into_iter()
        .filter(|(_, fate)| *fate == VolumeFate::Inherited)
        .map(|(mount, _)| mount.name.clone())
        .collect())
}

/// Adds a finding for each volume with data that the replacement of a container would not get.
pub async fn add_left_behind(
    ctx: &CommandContext<'_>,
    replaced: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let mut left_behind = Vec::new();
    for container in replaced {
        for (mount, fate) in volume_fates(ctx, container).await? {
            let is_hidden = match fate {
                VolumeFate::Displaced => true,
                // A named volume that is merely taken off a service is easy to find again.
                VolumeFate::Dropped => is_generated_name(&mount.name),
                VolumeFate::Declared | VolumeFate::Inherited => false,
            };
            if is_hidden && let Some(volume) = ctx.engine.volume_if_any(&mount.name).await? {
                left_behind.push((container, mount, volume));
            }
        }
    }

    let volumes = left_behind.iter().map(|(_, _, volume)| volume);
    let with_data = non_empty_volumes(ctx.engine, volumes).await;
    for (container, mount, _) in &left_behind {
        if with_data.contains(&mount.name) {
            add_finding(ctx, container, mount, plan);
        }
    }
    Ok(())
}

fn add_finding(
    ctx: &CommandContext<'_>,
    container: &Container,
    mount: &Mount,
    plan: &mut PlanBuilder,
) {
    let escape = SandboxEscape::StrandedVolume {
        path: mount.destination.clone(),
        volume: mount.name.clone(),
    };
    // That flag asks for just this, and has a verdict of its own.
    if ctx.command.flags.has(Flag::RenewAnonVolumes) && is_generated_name(&mount.name) {
        plan.notes.push(format!("{} {escape}", container.name()));
        return;
    }
    let lifetime = ApprovalLifetime::Once(hash_key(&("stranded", &container.id, &mount.name)));
    let actor = Actor::Container(container.name().into());
    plan.findings.push(escape.by(actor, lifetime));
}

async fn volume_fates<'a>(
    ctx: &CommandContext<'_>,
    container: &'a Container,
) -> Result<Vec<(&'a Mount, VolumeFate)>> {
    let mounts: Vec<&Mount> = container
        .mounts
        .iter()
        .filter(|mount| is_data_volume(mount))
        .collect();
    if mounts.is_empty() {
        return Ok(Vec::new());
    }

    let project = ctx.project().await?;
    let service = container.config.labels.service().unwrap_or_default();
    let image = ctx.engine.image_if_any(&project.image(service)).await?;
    let replacement = Replacement {
        project,
        service,
        // An image that is still to be pulled or built is taken to be like the current one.
        image_config: image
            .as_ref()
            .map_or(&container.config, |image| &image.config),
        // `compose run` recreates a service's dependencies as `up --renew-anon-volumes` would.
        renews_anonymous: ctx.command.flags.has(Flag::RenewAnonVolumes)
            || ctx.command.is(ComposeVerb::Run),
    };
    Ok(mounts
        .into_iter()
        .map(|mount| (mount, replacement.fate_of(mount)))
        .collect())
}

/// What decides the mounts of a service's new container.
struct Replacement<'a> {
    project: &'a Project,
    service: &'a str,
    image_config: &'a ContainerConfig,
    renews_anonymous: bool,
}

impl Replacement<'_> {
    fn fate_of(&self, mount: &Mount) -> VolumeFate {
        let mut named_volumes = self.project.volumes(self.service);
        if named_volumes.any(|(name, _)| name == mount.name) {
            return VolumeFate::Declared;
        }

        let service = self.project.service(self.service);
        let is_same_path = |path: &str| Path::new(path) == Path::new(&mount.destination);
        // An entry of `tmpfs` is a path, with options after a colon.
        let is_tmpfs_here =
            |entry: &Value| is_same_path(entry.text().split(':').next().unwrap_or_default());
        if service["tmpfs"].items().any(is_tmpfs_here) {
            return VolumeFate::Displaced;
        }

        let mut entries = service["volumes"].items();
        match entries.find(|entry| is_same_path(&entry["target"].text())) {
            Some(entry) if entry["type"] != "volume" || !entry["source"].is_null() => {
                VolumeFate::Displaced
            }
            None if !service["volumes_from"].is_null() => VolumeFate::Declared,
            None if !self
                .image_config
                .volumes
                .keys()
                .any(|path| is_same_path(path)) =>
            {
                VolumeFate::Dropped
            }
            // The compose file or the image has an anonymous volume at this path.
            _ if self.renews_anonymous => VolumeFate::Displaced,
            _ => VolumeFate::Inherited,
        }
    }
}
