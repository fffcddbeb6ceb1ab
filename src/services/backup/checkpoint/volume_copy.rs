//! Updates the copy of one volume or data directory from its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::copy::{RunningCopy, SharedStore};
use super::latest_tree;
use super::reader::{Access, VolumeReader};
use crate::base::{Error, Result, run_blocking};
use crate::effect::Omission;
use crate::engine::HelperContainers;
use crate::model::{Container, ContainerSummary};
use crate::services::backup::object::BackupObject;
use crate::services::backup::writer::{BackupError, BackupResult, BackupWriter};
use crate::trash::directory::{FilesToRead, Scan, holds_state};
use crate::trash::{StoredTree, TrashItem, write_durably};

/// One volume or data directory that is being copied.
pub(super) struct VolumeCopy<'a> {
    writer: &'a BackupWriter<'a>,
    store: &'a SharedStore,
    pub item: &'a mut TrashItem,
    pub reader: VolumeReader<'a>,
    previous: Option<StoredTree>,
    /// A scan that no round has used yet.
    unused_scan: Option<Scan>,
    /// `None` for as long as the files are exactly those of `previous`.
    copy: Option<RunningCopy>,
    pub redis_keys: u64,
}

impl<'a> VolumeCopy<'a> {
    pub async fn new(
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

    pub fn is_written_by(&self, container: &Container) -> bool {
        self.reader
            .writers()
            .any(|writer| writer.id == container.id)
    }

    /// Whether the failure of an update may be due to a writer, and not to the store.
    pub fn can_try_again(&self) -> bool {
        !self.store.may_work_if_reopened()
            && !self.writer.ctx.caller.cancel.is_cancelled()
            && !matches!(self.reader.access, Access::Disk(_))
    }

    pub async fn scan_first(&mut self) -> BackupResult<()> {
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

    /// Stops using the volume's own container to read it.
    pub async fn switch_to_helper(&mut self) -> Result<()> {
        self.unused_scan = self.reader.switch_to_helper().await?;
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
    pub async fn update_at_rest(&mut self) -> Result<()> {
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

    pub async fn finish(self) -> Result<()> {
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
