//! Inspects the targets of a backup, before anything is stopped or copied.
//!
//! A target is an [`Asset`] that the plan has [`AtRisk`]. While it is copied, it is a
//! [`BackupObject`]. What remains of that in the trash is its [`TrashItem`].

use std::collections::HashMap;

use serde_json::Value;

use super::BackupContext;
use super::data_locations::has_external_storage;
use crate::base::{Result, none_if_not_found};
use crate::effect::{Asset, AssetKind, AtRisk, Operation};
use crate::engine::{CreateRequest, HelperContainers, Query, from_json};
use crate::gate::ClearedActions;
use crate::model::{Container, Volume};
use crate::trash::TrashItem;

/// A target that is being backed up.
pub(super) struct BackupObject {
    /// Its entry in the backup's record, which is filled in as the backup proceeds.
    pub item: TrashItem,
    /// Its `inspect` output from before anything was stopped.
    pub settings: Value,
    pub gets_checkpoint: bool,
}

impl BackupObject {
    pub fn id(&self) -> &str {
        &self.item.asset.id
    }

    /// Parses the settings as those of a container.
    pub fn as_container(&self) -> Container {
        CreateRequest::container_in(&self.settings)
    }

    /// Returns the volume, if this is one whose files are stored by the engine.
    pub fn volume_with_files(&self) -> Option<Volume> {
        if !self.item.is(AssetKind::Volume) {
            return None;
        }
        let volume = from_json(self.settings.clone()).unwrap_or_default();
        (!has_external_storage(&volume)).then_some(volume)
    }
}

#[derive(Default)]
pub(super) struct InspectedTargets {
    pub needed: Vec<BackupObject>,
    /// The targets that are already gone, or that the engine will refuse to remove.
    pub not_needed: Vec<Asset>,
}

/// What the step does to each object that it loses, by the object's ID.
type Operations<'a> = HashMap<&'a str, &'a Operation>;

pub(super) async fn inspect_targets(
    ctx: BackupContext<'_>,
    targets: &[AtRisk],
    actions: &ClearedActions,
) -> Result<InspectedTargets> {
    let operations: Operations<'_> = actions
        .losses
        .iter()
        .map(|loss| (loss.id.as_str(), &loss.operation))
        .collect();
    let objects = ctx
        .engine
        .for_each_concurrently(targets.iter().enumerate(), |(index, target)| {
            inspect_target(ctx, index + 1, target, actions, &operations)
        })
        .await?;

    let mut inspected = InspectedTargets::default();
    for (object, target) in objects.into_iter().zip(targets) {
        match object {
            Some(object) => inspected.needed.push(object),
            None => inspected.not_needed.push(target.asset.clone()),
        }
    }
    Ok(inspected)
}

/// Returns `None` if the target needs no backup.
async fn inspect_target(
    ctx: BackupContext<'_>,
    number: usize,
    target: &AtRisk,
    actions: &ClearedActions,
    operations: &Operations<'_>,
) -> Result<Option<BackupObject>> {
    let mut item = TrashItem::new(number, target.clone());
    let asset = &target.asset;
    let is_removed = matches!(operations.get(&*asset.id), Some(Operation::Remove { .. }));
    // The engine refuses to remove a volume that is in use, so its users need not be paused.
    if item.is(AssetKind::Volume) && is_removed && stays_in_use(ctx, asset, operations).await? {
        return Ok(None);
    }

    if item.is(AssetKind::DataDirectory) && !asset.path().is_dir() {
        return Ok(None);
    }
    let Some(mut settings) = none_if_not_found(ctx.engine.inspect_json(asset).await)? else {
        return Ok(None);
    };
    if let Some(project) = ctx.project {
        CreateRequest::add_declared_macs(&mut settings, &project.config);
    }

    // A hook may have stopped the container since the step was planned.
    let was_running_when_planned = actions
        .containers
        .iter()
        .any(|container| container.id == asset.id && container.state.running);
    item.was_running = was_running_when_planned || settings["State"]["Running"] == true;
    Ok(Some(BackupObject {
        item,
        settings,
        gets_checkpoint: target.gets_checkpoint(),
    }))
}

/// Whether a volume is used by a container that is sure to outlast the step.
async fn stays_in_use(
    ctx: BackupContext<'_>,
    volume: &Asset,
    operations: &Operations<'_>,
) -> Result<bool> {
    let query = Query::all().filter("volume", &volume.id);
    let users = ctx.engine.containers(&query).await?;
    let remaining = users
        .iter()
        .filter(|user| !operations.contains_key(&*user.id));
    let remaining = ctx.engine.inspect_containers(remaining).await?;
    Ok(remaining
        .iter()
        .any(|user| !user.host_config.auto_remove && !HelperContainers::is_helper(user)))
}
