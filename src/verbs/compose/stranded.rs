//! Which of a container's volumes its replacement gets, and which stay behind with their data.

use std::path::Path;

use crate::base::{Json, Result, hash_key};
use crate::effect::{Actor, ApprovalLifetime, PlanBuilder, SandboxEscape};
use crate::engine::Project;
use crate::model::{Container, Mount, is_generated_name};
use crate::services::sizing::hold_data;
use crate::services::sizing::is_for_data;
use crate::syntax::{ComposeVerb, Flag};
use crate::verbs::CommandContext;

#[derive(PartialEq)]
enum Handover {
    /// The compose file names it.
    Declared,
    /// Compose hands it over, as it does where a path has a volume and no source.
    Inherited,
    /// Something else is mounted at its path.
    Displaced,
    Dropped,
}

async fn fates<'a>(
    ctx: &CommandContext<'_>,
    project: &Project,
    container: &'a Container,
) -> Result<Vec<(&'a Mount, Handover)>> {
    let mounts: Vec<&Mount> = (container.mounts.iter())
        .filter(|mount| is_for_data(mount))
        .collect();
    if mounts.is_empty() {
        return Ok(Vec::new());
    }
    let name = container.config.labels.service().unwrap_or_default();
    let service = project.service(name);
    // An image that is still to be pulled or built is taken to be like the present one.
    let image = ctx.engine.image_if_any(&project.image(name)).await?;
    let declared = image.as_ref().map_or(&container.config, |it| &it.config);
    // `compose run` recreates a service's dependencies as `up --renew-anon-volumes` would.
    let renews = ctx.command.flags.has(Flag::RenewAnonVolumes) || ctx.command.is(ComposeVerb::Run);
    let fate = |mount: &Mount| {
        let is_here = |path: &str| Path::new(path) == Path::new(&mount.destination);
        let is_tmpfs = |entry| is_here(Json::text(entry).split(':').next().unwrap_or_default());
        let mut entries = service["volumes"].items();
        match entries.find(|entry| is_here(&entry["target"].text())) {
            _ if project.volumes(name).any(|(name, _)| name == mount.name) => Handover::Declared,
            _ if service["tmpfs"].items().any(is_tmpfs) => Handover::Displaced,
            Some(entry) if entry["type"] != "volume" || !entry["source"].is_null() => {
                Handover::Displaced
            }
            None if !service["volumes_from"].is_null() => Handover::Declared,
            None if !declared.volumes.keys().any(|path| is_here(path)) => Handover::Dropped,
            _ if renews => Handover::Displaced,
            _ => Handover::Inherited,
        }
    };
    Ok(mounts.into_iter().map(|it| (it, fate(it))).collect())
}

/// The volumes that a replacement would get though the compose file does not name them.
pub async fn inherited(
    ctx: &CommandContext<'_>,
    project: &Project,
    container: &Container,
) -> Result<Vec<String>> {
    let fates = fates(ctx, project, container).await?.into_iter();
    Ok(fates
        .filter(|(_, fate)| *fate == Handover::Inherited)
        .map(|(mount, _)| mount.name.clone())
        .collect())
}

/// Asks where a container's replacement would start without the data that it has now.
pub async fn plan(
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
    replaced: &[Container],
) -> Result<()> {
    let project = ctx.project().await?;
    let mut left = Vec::new();
    for container in replaced {
        for (mount, fate) in fates(ctx, project, container).await? {
            // A named volume that is merely taken off a service is neither hidden nor hard to find.
            if fate == Handover::Displaced
                || fate == Handover::Dropped && is_generated_name(&mount.name)
            {
                let volume = ctx.engine.volume_if_any(&mount.name).await?;
                left.extend(volume.map(|volume| (container, mount, volume)));
            }
        }
    }
    let full = hold_data(ctx.engine, left.iter().map(|(.., volume)| volume)).await;
    for (container, mount, _) in left.iter().filter(|it| full.contains(&it.1.name)) {
        let (path, volume) = (&mount.destination, &mount.name);
        let what = SandboxEscape::StrandedVolume {
            path: path.clone(),
            volume: volume.clone(),
        };
        // That flag asks for just this, and has a verdict of its own.
        if ctx.command.flags.has(Flag::RenewAnonVolumes) && is_generated_name(&mount.name) {
            plan.notes.push(format!("{} {what}", container.name()));
        } else {
            let span = ApprovalLifetime::Once(hash_key(&("stranded", &container.id, &mount.name)));

            plan.findings
                .push(what.by(Actor::Container(container.name().into()), span));
        }
    }
    Ok(())
}
