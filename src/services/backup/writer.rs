//! Writes a backup into the trash: first its objects, then its checkpoints, and last its record.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::object::{BackupObject, inspect_targets};
use super::object_copy::copy_objects;
use super::quiesce::Quiesce;
use super::{AssetKey, BackupContext, SavedBackup, Survey, checkpoint};
use crate::base::{Error, Result, resolve_links, run_blocking, time, truncate};
use crate::effect::{Asset, BackupPlan};
use crate::gate::{Cleared, ClearedActions, Limit};
use crate::trash::{Backup, CopyProgress, DAY_SECONDS, TrashItem};

const MAX_COMMAND_BYTES: usize = 200;

/// Why a backup failed.
pub(super) struct BackupError {
    /// What could not be backed up. Empty if the error is not specific to any asset.
    pub assets: Vec<Asset>,
    pub error: Error,
}

impl BackupError {
    pub fn of(asset: &Asset, error: Error) -> Self {
        Self {
            assets: vec![asset.clone()],
            error,
        }
    }

    pub fn of_all(plan: &BackupPlan, error: Error) -> Self {
        let assets = plan.targets.iter().map(|target| target.asset.clone());
        Self {
            assets: assets.collect(),
            error,
        }
    }
}

impl From<Error> for BackupError {
    fn from(error: Error) -> Self {
        Self {
            assets: Vec::new(),
            error,
        }
    }
}

pub(super) type BackupResult<T> = std::result::Result<T, BackupError>;

/// A backup that is being written.
pub(super) struct BackupWriter<'a> {
    pub ctx: BackupContext<'a>,
    pub plan: &'a Cleared<BackupPlan>,
    pub backup: Backup,
    pub progress: Arc<CopyProgress>,
}

impl BackupWriter<'_> {
    /// Writes the whole backup. After a failure, the caller must roll `quiesce` back.
    ///
    /// `lock` is the one on the backup's directory.
    pub async fn write(
        mut self,
        actions: &ClearedActions,
        survey: Survey,
        quiesce: &mut Quiesce<'_>,
        lock: File,
    ) -> BackupResult<SavedBackup> {
        let targets = inspect_targets(self.ctx, &self.plan.targets, actions).await?;
        let (mut checkpointed, mut objects): (Vec<_>, Vec<_>) = targets
            .needed
            .into_iter()
            .partition(|target| target.gets_checkpoint);
        for BackupObject { item, .. } in &mut objects {
            let omissions = survey.omissions.get(&AssetKey::of(&item.asset));
            item.omissions = omissions.cloned().unwrap_or_default();
        }

        if !objects.is_empty() {
            copy_objects(&self, &mut objects, actions, quiesce).await?;
        }
        let mut store_lock = None;
        if !checkpointed.is_empty() {
            let creating = checkpoint::create(&self, &mut checkpointed, &survey.directories);
            store_lock = Some(creating.boxed().await?);
        }
        if self.ctx.caller.cancel.is_cancelled() {
            return Err(Error::failed("cancelled").into());
        }

        let has_auto_remove = objects
            .iter()
            .any(|object| object.settings["HostConfig"]["AutoRemove"] == true);
        let copied = checkpointed.into_iter().chain(objects);
        let items = copied.map(|object| object.item).collect();
        self.backup.purpose = self.plan.purpose;
        let saved = save_record(self.ctx, self.backup, items).await;
        let backup = saved.map_err(|error| BackupError::of_all(self.plan, error))?;
        let bytes_in_store = store_lock.map_or(0, |store| store.bytes_added);
        Ok(SavedBackup {
            backup,
            bytes_written: self.progress.bytes_written() + bytes_in_store,
            _lock: lock,
            has_auto_remove,
            not_needed: targets.not_needed,
        })
    }
}

/// Fills in the backup's record and writes it, which completes the backup.
async fn save_record(
    ctx: BackupContext<'_>,
    mut backup: Backup,
    items: Vec<TrashItem>,
) -> Result<Backup> {
    backup.items = items;
    backup.time = time::now();
    backup.expires = backup
        .time
        .saturating_add_unsigned(retention(ctx).as_secs());
    backup.engine = ctx.engine.address().identity();

    let cwd = resolve_links(ctx.sandbox.cwd).unwrap_or_default();
    backup.cwd = cwd.to_string_lossy().into();
    backup.session = ctx.session.cloned();
    let command = ctx.step.text();
    backup.command = truncate(&ctx.engine.masker().text(&command), MAX_COMMAND_BYTES);

    let save = move || backup.save().map(|()| backup);
    run_blocking(save).await?.map_err(Error::failed)
}

/// Returns how long a backup stays in the trash.
fn retention(ctx: BackupContext<'_>) -> Duration {
    Duration::from_secs(ctx.policy.limit(Limit::TrashDays) * DAY_SECONDS)
}
