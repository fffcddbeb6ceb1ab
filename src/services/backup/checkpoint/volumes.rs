//! Checkpoints volumes and data directories.
//!
//! Those with a common writer are copied as a *group*, since a database may spread its files over
//! several. A *round* updates the copy of each one in the group.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;

use super::copy::{RunningCopy, SharedStore};
use super::reader::{Access, VolumeReader};
use super::{latest_tree, pause, postgres};
use crate::base::{Error, Result, run_blocking};
use crate::effect::{Omission, is_mount_of};
use crate::engine::{HelperContainers, Query};
use crate::model::{Container, ContainerSummary, mount_containing};
use crate::services::backup::object::BackupObject;
use crate::services::backup::redis::RedisServer;
use crate::services::backup::writer::{BackupError, BackupResult, BackupWriter};
use crate::trash::directory::{FilesToRead, Scan, holds_state};
use crate::trash::{Dump, StoredTree, TrashItem, write_durably};

/// After this many rounds with changes, the writers are paused.
const MAX_ROUNDS: usize = 4;

/// One volume or data directory that is being copied.
pub(super) struct VolumeCopy<'a> {
    writer: &'a BackupWriter<'a>,
    store: &'a SharedStore,
    item: &'a mut TrashItem,
    pub reader: VolumeReader<'a>,
    previous: Option<StoredTree>,
    /// A scan that no round has used yet.
    unused_scan: Option<Scan>,
    /// `None` for as long as the files are exactly those of `previous`.
    copy: Option<RunningCopy>,
    redis_keys: u64,
}

/// Gives the item of each object its tree.
pub(super) async fn copy(
    writer: &BackupWriter<'_>,
    store: &SharedStore,
    objects: Vec<&mut BackupObject>,
) -> BackupResult<()> {
    if objects.is_empty() {
        return Ok(());
    }
    let ctx = writer.ctx;
    let helpers = ctx.engine.helper_containers(&ctx.state.cleanup);
    let running = ctx.engine.containers(&Query::default()).await?;
    let mut dumps = Vec::new();

    let result = async {
        let mut copies = Vec::new();
        for object in objects {
            let asset = object.item.asset.clone();
            let found = VolumeCopy::new(writer, store, &helpers, &running, object).await;
            copies.push(found.map_err(|error| BackupError::of(&asset, error))?);
        }
        Box::pin(save_redis_keys(writer, &mut copies, &mut dumps)).await?;
        let first_scans = join_all(copies.iter_mut().map(VolumeCopy::scan_first)).await;
        first_scans.into_iter().collect::<BackupResult<()>>()?;
        for group in group_by_writers(copies) {
            let assets = group.iter().map(|copy| copy.item.asset.clone()).collect();
            let copied = Box::pin(copy_group(writer, group)).await;
            copied.map_err(|error| BackupError { assets, error })?;
        }
        Ok(())
    }
    .await;

    for (container, dump) in dumps {
        if let Some(server) = RedisServer::of(ctx, &container)
            && let Err(error) = server.remove_dump(writer.plan, &dump).await
        {
            tracing::warn!("{} stays: {error}", dump.path);
        }
    }
    helpers.remove_all().await;
    result
}

/// Has each Redis server among the writers save its keys. Adds to `dumps` those that are temporary.
async fn save_redis_keys(
    writer: &BackupWriter<'_>,
    copies: &mut [VolumeCopy<'_>],
    dumps: &mut Vec<(Container, Dump)>,
) -> BackupResult<()> {
    for container in writers_of(copies) {
        let Some(server) = RedisServer::of(writer.ctx, &container) else {
            continue;
        };
        let mut written: Vec<&mut VolumeCopy<'_>> = copies
            .iter_mut()
            .filter(|copy| copy.is_written_by(&container))
            .collect();
        let assets = written.iter().map(|copy| copy.item.asset.clone()).collect();
        let saved = server.save_if_needed(writer.plan).await;
        let (keys, dump) = saved.map_err(|error| BackupError { assets, error })?;

        for copy in &mut written {
            copy.redis_keys += keys;
            if let Some(dump) = &dump
                && let Some(mount) = mount_containing(&container.mounts, dump.path.as_ref())
                && is_mount_of(mount, &copy.item.asset)
            {
                copy.item.dumps.push(dump.clone());
            }
        }
        dumps.extend(dump.map(|dump| (container.clone(), dump)));
    }
    Ok(())
}

/// Returns the writers of any of the copies, each once.
fn writers_of(copies: &[VolumeCopy<'_>]) -> Vec<Container> {
    let mut writers: Vec<Container> = Vec::new();
    for writer in copies.iter().flat_map(|copy| copy.reader.writers()) {
        if writers.iter().all(|known| known.id != writer.id) {
            writers.push(writer.clone());
        }
    }
    writers
}

fn group_by_writers(copies: Vec<VolumeCopy<'_>>) -> Vec<Vec<VolumeCopy<'_>>> {
    let mut groups: Vec<Vec<VolumeCopy<'_>>> = Vec::new();
    for copy in copies {
        let shares_a_writer = |group: &mut Vec<VolumeCopy<'_>>| {
            let writers = writers_of(group);
            writers.iter().any(|writer| copy.is_written_by(writer))
        };
        let mut merged: Vec<_> = groups.extract_if(.., shares_a_writer).flatten().collect();
        merged.push(copy);
        groups.push(merged);
    }
    groups
}

async fn copy_group(writer: &BackupWriter<'_>, mut group: Vec<VolumeCopy<'_>>) -> Result<()> {
    let writers = writers_of(&group);
    if !copy_while_running(writer, &mut group, &writers).await? {
        // No program can be started in a paused container.
        for copy in &mut group {
            if matches!(copy.reader.access, Access::Container(_)) {
                copy.unused_scan = copy.reader.switch_to_helper().await?;
                // This catches up on the time that the helper took to start.
                copy.update(|_| true).await?;
            }
        }
        let last_round = async {
            for copy in &mut group {
                copy.update_at_rest().await?;
            }
            Ok(())
        };
        pause::while_paused(writer, &writers, Box::pin(last_round)).await?;
    }
    for copy in group {
        copy.finish().await?;
    }
    Ok(())
}

/// Returns whether the copies have become consistent without a pause.
async fn copy_while_running(
    writer: &BackupWriter<'_>,
    group: &mut [VolumeCopy<'_>],
    writers: &[Container],
) -> Result<bool> {
    for _ in 0..MAX_ROUNDS {
        let mut changes = Vec::new();
        for copy in group.iter_mut() {
            match copy.update(|_| true).await {
                Ok(paths) => changes.extend(paths),
                // A container can stop, and some `tar` programs give up on a file that shrinks.
                Err(Error::Failed(_) | Error::NotFound(_)) if copy.can_try_again() => {
                    return Ok(false);
                }
                Err(error) => return Err(error),
            }
        }
        let is_slow_to_check =
            |copy: &VolumeCopy<'_>| matches!(copy.reader.access, Access::Archive);
        if changes.is_empty() || (writers.is_empty() && group.iter().any(is_slow_to_check)) {
            return Ok(true);
        }
        if let ([copy], [server]) = (&mut *group, writers)
            && postgres::complete_with_log(writer, copy, server, &changes).await?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl<'a> VolumeCopy<'a> {
    async fn new(
        writer: &'a BackupWriter<'a>,
        store: &'a SharedStore,
        helpers: &'a HelperContainers<'a>,
        running: &[ContainerSummary],
        object: &'a mut BackupObject,
    ) -> Result<Self> {
        let item = &mut object.item;
        item.dumps.clear();
        let settings_file = writer.backup.settings(item);
        let settings = object.settings.to_string();
        run_blocking(move || write_durably(&settings_file, settings.as_bytes()))
            .await?
            .map_err(Error::failed)?;

        let previous = latest_tree(writer.ctx, &item.asset);
        let known_image = previous.as_ref().and_then(|tree| tree.image.clone());
        let reader =
            VolumeReader::find(writer.ctx, helpers, &item.asset, running, known_image).await?;
        Ok(Self {
            writer,
            store,
            item,
            reader: reader.ok_or(Error::failed("it is gone"))?,
            previous: store.if_complete(previous),
            unused_scan: None,
            copy: None,
            redis_keys: 0,
        })
    }

    fn is_written_by(&self, container: &Container) -> bool {
        self.reader
            .writers()
            .any(|writer| writer.id == container.id)
    }

    /// Whether the failure of an update may be due to a writer, and not to the store.
    fn can_try_again(&self) -> bool {
        !self.store.may_work_if_reopened()
            && !self.writer.ctx.caller.cancel.is_cancelled()
            && !matches!(self.reader.access, Access::Disk(_))
    }

    async fn scan_first(&mut self) -> BackupResult<()> {
        let failure = |error| BackupError::of(&self.item.asset, error);
        let scan = self.reader.first_scan().await.map_err(failure)?;
        if let Some(scan) = &scan {
            if scan.is_truncated {
                return Err(failure(Error::failed("too many files")));
            }
            if scan.size() > self.store.limit {
                return Err(failure(Error::failed("too large for the trash")));
            }
        }
        self.unused_scan = scan;
        Ok(())
    }

    /// Whether the copy has a path that `is_wanted` accepts.
    pub fn has_path(&self, is_wanted: impl Fn(&Path) -> bool) -> bool {
        self.copy.as_ref().is_some_and(|copy| {
            copy.with_listing(|listing| listing.entries().any(|(path, _)| is_wanted(path)))
        })
    }

    /// Updates the paths that `is_wanted` accepts. Returns those that hold state and have changed.
    pub async fn update(&mut self, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
        let scan = match self.unused_scan.take() {
            Some(scan) => Some(scan),
            None => self.reader.scan().await?,
        };
        let is_as_before = |scan| self.store.reuse(self.previous.as_ref(), scan).is_some();
        if self.copy.is_none() && scan.as_ref().is_some_and(is_as_before) {
            return Ok(Vec::new());
        }
        let mut copy = match self.copy.take() {
            Some(copy) => copy,
            None => {
                RunningCopy::start(self.store, &self.writer.progress, self.previous.as_ref())
                    .await?
            }
        };
        copy.fingerprint = None;
        let result = self.apply(&mut copy, scan, is_wanted).await;
        let mut changes = copy.take_changes();
        self.copy = Some(copy);
        result?;
        changes.retain(|path| holds_state(path));
        Ok(changes)
    }

    /// Updates a volume that nothing writes to. Fails if a file could not be read.
    async fn update_at_rest(&mut self) -> Result<()> {
        self.unused_scan = self.reader.scan().await?;
        let scanned_count = self.unused_scan.as_ref().map(|scan| scan.files.len());
        self.update(|_| true).await?;
        let count_files = |copy: &RunningCopy| copy.with_listing(|listing| listing.files.len());
        match (scanned_count, self.copy.as_ref().map(count_files)) {
            (Some(scanned), Some(copied)) if scanned != copied => {
                Err(Error::failed("some of its files cannot be read"))
            }
            _ => Ok(()),
        }
    }

    async fn apply(
        &self,
        copy: &mut RunningCopy,
        scan: Option<Scan>,
        is_wanted: fn(&Path) -> bool,
    ) -> Result<()> {
        let Some(scan) = scan.map(Arc::new) else {
            let tar = self.reader.whole_archive().await?;
            return copy
                .run_streaming(|copy, destination| copy.read_whole_tar(tar, destination))
                .await;
        };
        let applied_scan = scan.clone();
        let files = copy
            .run(move |copy, _| Ok(copy.apply_scan(&applied_scan, is_wanted)))
            .await?;
        self.read(copy, files).await?;
        if scan.entries().all(|(path, _)| is_wanted(path)) {
            copy.fingerprint = Some(scan.fingerprint.clone());
        }
        Ok(())
    }

    async fn read(&self, copy: &RunningCopy, files: FilesToRead) -> Result<()> {
        match self.reader.access.clone() {
            Access::Disk(dir) => {
                copy.run(move |copy, destination| {
                    copy.read_directory_metadata(&dir);
                    copy.read_from_disk(&dir, files, destination)
                })
                .await
            }
            Access::Container(mounted) | Access::Helper(mounted, _) if !files.is_empty() => {
                let paths: Vec<&Path> = files.iter().map(|(path, _)| path.as_path()).collect();
                let tar = self
                    .writer
                    .ctx
                    .engine
                    .archive_of_files(&mounted, &paths)
                    .await?;
                copy.run_streaming(|copy, destination| copy.read_from_tar(tar, files, destination))
                    .await
            }
            _ => Ok(()),
        }
    }

    async fn finish(self) -> Result<()> {
        let tree = match (self.copy, self.previous) {
            (Some(copy), _) => copy.finish().await?,
            (None, Some(previous)) => self.store.tree(previous.root, previous.fingerprint),
            (None, None) => return Err(Error::failed("it was not copied")),
        };
        self.item.tree = Some(StoredTree {
            image: self.reader.image(),
            redis_keys: self.redis_keys,
            ..tree
        });
        self.item.omissions.clear();
        if !matches!(self.reader.access, Access::Disk(_)) {
            self.item.omissions.push(Omission::FileMetadata);
        }
        Ok(())
    }
}
