//! Writes a backup into the trash: first its objects, then its directories, and last its record.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::host_dirs::scan_directory;
use super::object::{BackupObject, inspect_targets};
use super::object_copy::copy_objects;
use super::quiesce::Quiesce;
use super::{AssetKey, BackupContext, PlannedDirectory, SavedBackup, Survey};
use crate::base::{Error, Result, resolve_links, run_blocking, time, truncate};
use crate::effect::{Asset, AssetKind, BackupPlan};
use crate::gate::{Cleared, ClearedActions, Limit};
use crate::trash::directory::{Consistency, LatestCopy, Scan};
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

struct DirectoryCopy {
    consistency: Consistency,
    /// The fingerprint of the scan that was copied.
    fingerprint: String,
}

impl BackupWriter<'_> {
    /// Writes the whole backup. After a failure, the caller must roll `quiesce` back.
    pub async fn write(
        self,
        actions: &ClearedActions,
        survey: Survey,
        quiesce: &mut Quiesce<'_>,
    ) -> BackupResult<SavedBackup> {
        let targets = inspect_targets(self.ctx, &self.plan.targets, actions).await?;
        let (directories, mut objects): (Vec<_>, Vec<_>) = targets
            .needed
            .into_iter()
            .partition(|target| target.item.is(AssetKind::Directory));

        for BackupObject { item, .. } in &mut objects {
            let omissions = survey.omissions.get(&AssetKey::of(&item.asset));
            item.omissions = omissions.cloned().unwrap_or_default();
        }
        if !objects.is_empty() {
            copy_objects(&self, &mut objects, actions, quiesce).await?;
        }
        let fingerprints = self
            .copy_directories(&directories, survey.directories)
            .await?;
        if self.ctx.caller.cancel.is_cancelled() {
            return Err(Error::failed("cancelled").into());
        }

        let has_auto_remove = objects
            .iter()
            .any(|object| object.settings["HostConfig"]["AutoRemove"] == true);
        let copied = directories.into_iter().chain(objects);
        let items = copied.map(|object| object.item).collect();
        let backup = save_record(self.ctx, self.backup, items).await?;
        Ok(SavedBackup {
            backup,
            bytes_written: self.progress.bytes_written(),
            fingerprints,
            has_auto_remove,
            not_needed: targets.not_needed,
        })
    }

    /// Returns the fingerprint of each directory's copy.
    async fn copy_directories(
        &self,
        directories: &[BackupObject],
        mut planned: Vec<PlannedDirectory>,
    ) -> BackupResult<Vec<String>> {
        let mut fingerprints = Vec::new();
        for BackupObject { item, .. } in directories {
            let index = planned
                .iter()
                .position(|directory| directory.scan.top == item.asset.path())
                .ok_or(Error::failed("a directory was not scanned"))?;
            let fingerprint = self
                .copy_directory(item, planned.swap_remove(index))
                .await
                .map_err(|error| BackupError::of(&item.asset, error))?;
            fingerprints.push(fingerprint);
        }
        Ok(fingerprints)
    }

    /// Copies a directory, and tries once more if a file set changed meanwhile.
    ///
    /// Returns the fingerprint of the copy, even if the second one is inconsistent too.
    async fn copy_directory(&self, item: &TrashItem, planned: PlannedDirectory) -> Result<String> {
        let excluded = Arc::new(planned.excluded);
        let first = self.copy_scan(item, planned.scan, excluded.clone()).await?;
        if first.consistency == Consistency::Consistent {
            return Ok(first.fingerprint);
        }

        // A second copy reads only what has changed, and so has a better chance between two writes.
        std::fs::remove_dir_all(self.backup.directory_copy(item)).map_err(Error::failed)?;
        let scan = scan_directory(self.ctx, &item.asset).await?;
        let second = self.copy_scan(item, scan, excluded).await?;
        Ok(second.fingerprint)
    }

    async fn copy_scan(
        &self,
        item: &TrashItem,
        scan: Scan,
        excluded: Arc<BTreeSet<PathBuf>>,
    ) -> Result<DirectoryCopy> {
        let latest_copy = LatestCopy::of(&self.ctx.state.trash, &scan);
        let copy_dir = self.backup.directory_copy(item);
        let progress = self.progress.clone();
        let retention = retention(self.ctx);
        let copy = move || {
            let consistency =
                latest_copy.create_next(&scan, &excluded, &copy_dir, progress, retention)?;
            io::Result::Ok(DirectoryCopy {
                consistency,
                fingerprint: scan.fingerprint,
            })
        };
        run_blocking(copy).await?.map_err(Error::failed)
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
    let command = ctx.step.text();
    backup.command = truncate(&ctx.engine.masker().text(&command), MAX_COMMAND_BYTES);

    let save = move || backup.save().map(|()| backup);
    run_blocking(save).await?.map_err(Error::failed)
}

/// Returns how long a backup stays in the trash.
fn retention(ctx: BackupContext<'_>) -> Duration {
    Duration::from_secs(ctx.policy.limit(Limit::TrashDays) * DAY_SECONDS)
}
