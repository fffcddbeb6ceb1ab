//! Finds what an undo must remove or overwrite to make room for what it restores.
//!
//! These are losses like those of any other command, so they are shown for approval and backed up.

use super::directory::DirRestore;
use super::selection::Selection;
use super::{describe_backup, restarts};
use crate::base::{Result, truncate};
use crate::effect::{
    Asset, AssetKind, Effect, Loss, Operation, PlanBuilder, REMOVE, Replacement, StopOptions,
    is_mount_of,
};
use crate::engine::Query;
use crate::model::{Container, ContainerSummary, ObjectKind};
use crate::services::backup;
use crate::services::containers::in_stop_order;
use crate::trash::directory::{Item, SetKind};
use crate::verbs::CommandContext;

/// How many of the files to overwrite are named in the request for approval.
const MAX_NAMED_FILES: usize = 12;
const MAX_PATH_BYTES: usize = 120;

/// The containers that an undo interrupts, although it does not restore them.
pub struct AffectedContainers {
    /// These are removed, and then created again unchanged. A removed volume gets its old settings
    /// back too, so one with its name is removed first, along with the containers that use it.
    pub recreated: Vec<Container>,
    /// These are stopped, and then started again. See [`restarts`].
    pub restarted: Vec<Container>,
}

/// Adds the conflicts to the plan, and sets `plan.containers` to the containers to remove.
pub async fn plan(
    ctx: &CommandContext<'_>,
    selection: &Selection,
    plan: &mut PlanBuilder,
) -> Result<AffectedContainers> {
    let engine = ctx.engine;
    let all = engine.containers(&Query::all()).await?;
    let mut conflicting = plan_objects(ctx, selection, &all, plan).await?;

    let directly_affected: Vec<&ContainerSummary> = all
        .iter()
        .filter(|container| restarts::is_needed(container, selection))
        .collect();
    // A restart gives a container a new network, which those that share it would not get. They stop first.
    let mut to_restart: Vec<&ContainerSummary> = all
        .iter()
        .filter(|container| container.is_running() && !restarts::is_needed(container, selection))
        .filter(|container| {
            directly_affected
                .iter()
                .any(|owner| shares_network(container, owner))
        })
        .collect();
    to_restart.extend(directly_affected);
    let mut restarted = engine.inspect_containers(to_restart).await?;
    for container in &restarted {
        // A stop deletes a container that was started with `--rm`, so it must be recreated instead.
        if container.host_config.auto_remove {
            conflicting.extend(all.iter().find(|summary| summary.id == container.id));
        }
    }

    // A container that shares the network of a removed one would lose its connection.
    let to_remove: Vec<&ContainerSummary> = all
        .iter()
        .filter(|container| {
            let mut others = conflicting.iter();
            others.any(|other| container.id == other.id || shares_network(container, other))
        })
        .collect();
    plan.containers = engine.inspect_containers(to_remove).await?;

    plan_container_removals(selection, plan);
    for directory in &selection.directories {
        plan_directory(directory, plan);
    }

    let removed = &plan.containers;
    restarted.retain(|container| removed.iter().all(|other| other.id != container.id));
    let recreated = removed
        .iter()
        .filter(|container| !is_replaced(container, selection))
        .cloned()
        .collect();
    Ok(AffectedContainers {
        recreated,
        restarted,
    })
}

/// Adds to the plan what the selected objects replace. Returns the containers that have the name of
/// a container to restore, or that mount data to restore.
async fn plan_objects<'a>(
    ctx: &CommandContext<'_>,
    selection: &Selection,
    all: &'a [ContainerSummary],
    plan: &mut PlanBuilder,
) -> Result<Vec<&'a ContainerSummary>> {
    let mut conflicting = Vec::new();
    for item in &selection.objects {
        let asset = &item.asset;
        if item.tree.is_some() {
            plan_rewrite(ctx, selection, asset, all, plan).await?;
            continue;
        }
        let replaced_kind = match asset.kind {
            AssetKind::Volume => {
                let Some(volume) = ctx.engine.volume_if_any(&asset.id).await? else {
                    continue;
                };
                plan.add_loss(Loss::volume(&volume, all, REMOVE));
                Some(ObjectKind::Volume)
            }
            AssetKind::DataDirectory => {
                if asset.path().exists() {
                    plan.at_risk.push(asset.clone().content_at_risk());
                }
                None
            }
            AssetKind::Container => {
                let Some(same_name) = all.iter().find(|other| other.name() == asset.name) else {
                    continue;
                };
                conflicting.push(same_name);
                Some(ObjectKind::Container)
            }
            AssetKind::File => {
                plan_file(ctx, asset, plan).await?;
                continue;
            }
            AssetKind::Network | AssetKind::Directory => continue,
        };

        for container in all {
            if container
                .mounts
                .iter()
                .any(|mount| is_mount_of(mount, asset))
            {
                conflicting.push(container);
            }
        }
        plan.findings.push(Effect::Replaces(Replacement::Object {
            kind: replaced_kind,
            backup_id: selection.backup.id,
            origin: describe_backup(&selection.backup),
        }));
    }
    Ok(conflicting)
}

/// Adds the rewriting of a volume or data directory from its checkpoint, if it still exists.
async fn plan_rewrite(
    ctx: &CommandContext<'_>,
    selection: &Selection,
    asset: &Asset,
    all: &[ContainerSummary],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let volume = match asset.kind {
        AssetKind::Volume => ctx.engine.volume_if_any(&asset.id).await?,
        _ => None,
    };
    let is_existing_dir = asset.kind == AssetKind::DataDirectory && asset.path().exists();
    if volume.is_none() && !is_existing_dir {
        return Ok(());
    }
    plan.at_risk.push(asset.clone().content_at_risk());
    plan.findings.push(Effect::Replaces(Replacement::Data {
        title: asset.title(),
        backup_id: selection.backup.id,
        origin: describe_backup(&selection.backup),
    }));

    let is_user = |container: &&ContainerSummary| {
        let mut mounts = container.mounts.iter();
        mounts.any(|mount| mount.writable && is_mount_of(mount, asset))
    };
    let users: Vec<&ContainerSummary> = all.iter().filter(is_user).collect();
    let users = ctx.engine.inspect_containers(users).await?;
    let (own, foreign): (Vec<_>, Vec<_>) = users
        .iter()
        .partition(|user| ctx.project_data().is_current(user));
    let mut foreign_names: Vec<&str> = foreign
        .iter()
        .filter(|user| user.state.running)
        .map(|user| user.name())
        .collect();
    if let Some(volume) = volume.filter(|_| own.is_empty()) {
        let owner = ctx.volume_owners().ownership(&volume).await?.record.owner;
        if !owner.is_some_and(|dir| ctx.compose().is_current_project(&dir)) {
            foreign_names.push(&asset.name);
        }
    }
    for name in foreign_names {
        let explanation = format!("{name} is not in this project");
        plan.findings.push(Effect::ExceedsCheckpoint(explanation));
    }
    Ok(())
}

/// Adds the overwriting of a file in a container, if the container has such a file now.
async fn plan_file(ctx: &CommandContext<'_>, file: &Asset, plan: &mut PlanBuilder) -> Result<()> {
    let (container, path) = file.container_and_path();
    if ctx.engine.stat(container, path).await?.is_some() {
        plan.at_risk.push(file.clone().content_at_risk());
        plan.findings.push(Effect::Replaces(Replacement::Files {
            paths: vec![file.name.clone()],
            summary: file.name.clone(),
        }));
    }
    Ok(())
}

/// Whether `container` was started with `--network container:OWNER`.
fn shares_network(container: &ContainerSummary, owner: &ContainerSummary) -> bool {
    let network_mode = &container.host_config.network_mode;
    network_mode
        .strip_prefix("container:")
        .is_some_and(|reference| reference == owner.id || reference == owner.name())
}

/// Whether the undo restores a container of the same name.
fn is_replaced(container: &Container, selection: &Selection) -> bool {
    let mut objects = selection.objects.iter();
    objects.any(|item| item.is(AssetKind::Container) && item.asset.name == container.name())
}

/// Adds a loss for each of `plan.containers`.
fn plan_container_removals(selection: &Selection, plan: &mut PlanBuilder) {
    for (stop_order, container) in in_stop_order(plan.containers.clone()) {
        // After a stop, the engine would delete a `--rm` container with its anonymous volumes.
        let operation = if container.host_config.auto_remove {
            Operation::Remove { force: true }
        } else {
            Operation::StopAndRemove(StopOptions::default().for_container(&container))
        };
        let mut loss = Loss {
            stop_order,
            ..Loss::container(&container, operation)
        };
        if !is_replaced(&container, selection) {
            loss.notes.push("recreated unchanged".into());
        }
        plan.add_loss(loss);
    }
}

/// Has a directory backed up if the undo touches files that exist there, and adds those whose
/// content it replaces.
fn plan_directory(directory: &DirRestore, plan: &mut PlanBuilder) {
    let mut changes = directory.plan.items.iter().flat_map(|item| &item.changes);
    if changes.any(|(_, current)| current.is_some()) {
        let asset = directory.item.asset.clone();
        plan.at_risk.push(asset.content_at_risk());
    }

    let replaced: Vec<&Item> = directory.plan.replacements().collect();
    if !replaced.is_empty() {
        let paths = replaced
            .iter()
            .map(|item| item.path.display().to_string())
            .collect();
        plan.findings.push(Effect::Replaces(Replacement::Files {
            paths,
            summary: summarize_files(replaced),
        }));
    }
}

/// Names the first few items. Databases and repositories come first, since they hold the most.
fn summarize_files(mut items: Vec<&Item>) -> String {
    items.sort_by_key(|item| item.set.is_none());
    let first_items = items.iter().take(MAX_NAMED_FILES);
    let names: Vec<String> = first_items.map(|item| describe_item(item)).collect();
    let names = names.join(", ");
    match items.len().saturating_sub(MAX_NAMED_FILES) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

fn describe_item(item: &Item) -> String {
    let path = truncate(&item.path.to_string_lossy(), MAX_PATH_BYTES);
    match item.set.as_ref().map(|set| set.kind) {
        Some(SetKind::Repository) => format!("{path} (its branches and index)"),
        Some(SetKind::DatabaseFile | SetKind::DatabaseDirectory) => {
            format!("{path} (the whole database)")
        }
        None => path,
    }
}

/// Plans the backup of the conflicts, and exempts some of them from the policy's protection.
///
/// Protection is there to prevent an object's loss. An object that is backed up and then at once
/// recreated as itself is not lost.
pub async fn plan_backup(
    ctx: &CommandContext<'_>,
    selection: &Selection,
    recreated: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    backup::plan(ctx.backup(), plan).await?;

    for loss in plan.losses.iter_mut().filter(|loss| loss.is_backed_up()) {
        let is_rolled_back = selection
            .objects
            .iter()
            .any(|item| item.object_remains && item.asset.has_name(&loss.name));
        let is_recreated = recreated.iter().any(|container| container.id == loss.id);
        if is_rolled_back || is_recreated {
            // Protection rules are matched against these.
            loss.identities.clear();
        }
    }
    Ok(())
}
