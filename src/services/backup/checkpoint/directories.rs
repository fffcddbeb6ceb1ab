//! Checkpoints a host directory.
//!
//! People edit its files all the time, so only its file sets, such as databases, must be consistent.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::copy::{RunningCopy, SharedStore};
use super::{latest_tree, pause};
use crate::base::{Error, Result};
use crate::effect::{Asset, AssetKind, exposes};
use crate::engine::Query;
use crate::model::ContainerSummary;
use crate::services::backup::PlannedDirectory;
use crate::services::backup::host_dirs::scan_directory;
use crate::services::backup::listing_thread::on_listing_thread;
use crate::services::backup::writer::BackupWriter;
use crate::trash::directory::{FileSet, FileSets, Listing, Scan, holds_state};
use crate::trash::{StoredPath, StoredTree};

/// After this many rounds in which a database has changed, the containers that mount it are paused.
const MAX_ROUNDS: usize = 3;
/// The scan from planning is made again if it is older, as after a wait for the store.
const MAX_SCAN_AGE: Duration = Duration::from_secs(1);

struct DirectoryCopy {
    copy: RunningCopy,
    root: PathBuf,
    excluded: Arc<BTreeSet<PathBuf>>,
    sets: Arc<FileSets>,
}

pub(super) async fn copy(
    writer: &BackupWriter<'_>,
    store: &SharedStore,
    asset: &Asset,
    planned: &[PlannedDirectory],
) -> Result<StoredTree> {
    let planned = planned
        .iter()
        .find(|directory| directory.scan.top == asset.path())
        .ok_or(Error::failed("it was not scanned"))?;
    let scan = if planned.scan.age() > MAX_SCAN_AGE {
        Arc::new(scan_directory(writer.ctx, asset).await?)
    } else {
        planned.scan.clone()
    };
    let previous = store.if_complete(latest_tree(writer.ctx, asset));
    if let Some(tree) = store.reuse(previous.as_ref(), &scan) {
        return Ok(tree);
    }

    let copy = RunningCopy::start(store, &writer.progress, previous.as_ref()).await?;
    let scanned = scan.clone();
    let sets = on_listing_thread(move || FileSets::find(scanned.entries())).await?;
    let mut copy = DirectoryCopy {
        copy,
        root: scan.root.clone(),
        excluded: Arc::new(planned.excluded.clone()),
        sets: Arc::new(sets),
    };
    let mut changing = copy.update_all(scan).await?;
    for _ in 0..MAX_ROUNDS {
        changing = copy.update_sets(changing).await?;
    }
    if changing.iter().any(FileSet::is_database) {
        changing = update_while_paused(writer, &mut copy, changing).await?;
    }
    if writer.plan.replaces_approval
        && let Some(database) = changing.iter().find(|set| set.is_database())
    {
        let path = database.path.display();
        return Err(Error::Failed(format!(
            "a program on the host keeps writing to {path}"
        )));
    }
    copy.finish(changing).await
}

/// Pauses the containers that can write to the databases. Returns the sets that change even then.
async fn update_while_paused(
    writer: &BackupWriter<'_>,
    copy: &mut DirectoryCopy,
    sets: Vec<FileSet>,
) -> Result<Vec<FileSet>> {
    let databases: Vec<Asset> = sets
        .iter()
        .filter(|set| set.is_database())
        .map(|set| Asset::at_path(AssetKind::Directory, &copy.root.join(&set.path)))
        .collect();
    let can_write = |container: &&ContainerSummary| {
        let mut writable = container.mounts.iter().filter(|mount| mount.writable);
        writable.any(|mount| databases.iter().any(|database| exposes(mount, database)))
    };
    let engine = writer.ctx.engine;
    let running = engine.containers(&Query::default()).await?;
    let writers: Vec<&ContainerSummary> = running.iter().filter(can_write).collect();
    let writers = engine.inspect_containers(writers).await?;

    // The second round shows whether a program on the host is writing too.
    let two_rounds = async {
        let changing = copy.update_sets(sets).await?;
        copy.update_sets(changing).await
    };
    pause::while_paused(writer, &writers, two_rounds).await
}

impl DirectoryCopy {
    /// Updates the whole copy. Returns the sets that are not yet known to be consistent.
    async fn update_all(&mut self, scan: Arc<Scan>) -> Result<Vec<FileSet>> {
        let root = StoredPath(self.root.clone());
        let left_out = scan.unreadable.iter().chain(&*self.excluded);
        let left_out = left_out.cloned().map(StoredPath).collect();
        let inconsistent_before = self.copy.with_listing(|listing| {
            // The paths in a listing mean other files under another root.
            if listing.root != root {
                *listing = Listing::default();
            }
            listing.root = root;
            listing.left_out = left_out;
            if !self.excluded.is_empty() {
                listing
                    .files
                    .retain(|path, _| !is_below_any(&path.0, &self.excluded));
            }
            std::mem::take(&mut listing.inconsistent_sets)
        });

        self.copy.fingerprint = self.excluded.is_empty().then(|| scan.fingerprint.clone());
        self.update(scan, None).await?;
        let root = self.root.clone();
        self.copy
            .run(move |copy, _| {
                copy.read_directory_metadata(&root);
                Ok(())
            })
            .await?;

        let mut changes = self.copy.take_changes();
        changes.extend(inconsistent_before.into_iter().map(|path| path.0));
        Ok(self.sets_with(&changes))
    }

    /// Updates these sets. Returns those that have changed again.
    async fn update_sets(&mut self, sets: Vec<FileSet>) -> Result<Vec<FileSet>> {
        if sets.is_empty() {
            return Ok(sets);
        }
        let tops: BTreeSet<PathBuf> = sets.iter().flat_map(FileSet::top_paths).collect();
        let full_paths: Vec<PathBuf> = tops.iter().map(|top| self.root.join(top)).collect();
        let root = self.root.clone();
        let scan_tops = move || {
            let scans = full_paths
                .iter()
                .map(|top| Scan::of(&root, top, Path::new("")));
            Scan::from_files(scans.flat_map(|scan| scan.files).collect())
        };
        self.update(Arc::new(on_listing_thread(scan_tops).await?), Some(tops))
            .await?;

        let changes = self.copy.take_changes();
        if !changes.is_empty() {
            self.copy.fingerprint = None;
        }
        Ok(self.sets_with(&changes))
    }

    /// Updates what is at or below `tops`, or else everything.
    async fn update(&self, scan: Arc<Scan>, tops: Option<BTreeSet<PathBuf>>) -> Result<()> {
        let root = self.root.clone();
        let excluded = self.excluded.clone();
        let is_wanted = move |path: &Path| {
            tops.as_ref().is_none_or(|tops| is_below_any(path, tops))
                && !is_below_any(path, &excluded)
        };
        self.copy
            .run(move |copy, destination| {
                let files = copy.apply_scan(&scan, is_wanted);
                copy.read_from_disk(&root, files, destination)
            })
            .await
    }

    fn sets_with(&self, paths: &[PathBuf]) -> Vec<FileSet> {
        let mut sets = BTreeSet::new();
        for path in paths {
            sets.extend(self.sets.of(path).filter(|_| holds_state(path)));
        }
        sets.into_iter().cloned().collect()
    }

    async fn finish(mut self, inconsistent: Vec<FileSet>) -> Result<StoredTree> {
        if !inconsistent.is_empty() {
            self.copy.fingerprint = None;
        }
        let paths = inconsistent.into_iter().map(|set| StoredPath(set.path));
        self.copy
            .with_listing(|listing| listing.inconsistent_sets = paths.collect());
        self.copy.finish().await
    }
}

fn is_below_any(path: &Path, tops: &BTreeSet<PathBuf>) -> bool {
    !tops.is_empty() && path.ancestors().any(|above| tops.contains(above))
}
