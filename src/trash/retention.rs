//! Keeps the checkpoints within their budget, and thins them out with age.
//!
//! Only checkpoints that were made as a precaution are discarded early. Any other backup stays for
//! its whole time, and so does the newest checkpoint of each volume and directory.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::chunks::{ChunkStore, Compaction};
use super::{Backup, Outcome, Trash};
use crate::base::{file_age, replace_file, time};
use crate::effect::{Asset, BackupPurpose};

const STORE_DIR: &str = "chunks";
/// Its modification time is the time of the last thinning.
const LAST_THINNING_FILE: &str = "thinned";
const THINNING_INTERVAL: Duration = Duration::from_secs(3600);
const HOUR_SECONDS: i64 = 3600;
const DAY_SECONDS: i64 = 24 * HOUR_SECONDS;

impl Trash {
    pub(super) fn store_dir(&self) -> PathBuf {
        self.dir.join(STORE_DIR)
    }

    /// Waits until no other process uses the chunk store, and opens it.
    pub fn open_store(&self) -> io::Result<ChunkStore> {
        ChunkStore::open(self.store_dir(), self.lock(STORE_DIR)?)
    }

    /// Returns `None` if there is no store, or another process is using it.
    fn try_open_store(&self) -> Option<ChunkStore> {
        if !self.store_dir().is_dir() {
            return None;
        }
        let lock: File = self.lock_file(STORE_DIR).ok()?;
        lock.try_lock().ok()?;
        ChunkStore::open(self.store_dir(), lock).ok()
    }

    /// Thins out the checkpoints and frees their chunks, if that is due or `is_forced`.
    pub(super) fn thin_checkpoints(&self, is_forced: bool) {
        let marker = self.dir.join(LAST_THINNING_FILE);
        let is_due = is_forced || file_age(&marker).is_none_or(|age| age > THINNING_INTERVAL);
        let Some(mut store) = is_due.then(|| self.try_open_store()).flatten() else {
            return;
        };
        let _ = replace_file(&marker, b"");
        let backups: Vec<Backup> = self.backups().collect();
        let result = self
            .discard_checkpoints(thinned_out(&backups, time::now()))
            .and_then(|()| self.free_unused_chunks(&mut store, Compaction::Quick));
        if let Err(error) = result {
            tracing::warn!("old checkpoints are not removed: {error}");
        }
    }

    /// Discards the oldest checkpoints until the store holds at most `max_bytes`, or none may go.
    pub fn shrink_store(&self, store: &mut ChunkStore, max_bytes: u64) -> io::Result<()> {
        loop {
            self.free_unused_chunks(store, Compaction::Complete)?;
            let backups: Vec<Backup> = self.backups().collect();
            let mut candidates = discardable(&backups);
            candidates.retain(|backup| self.is_unlocked(backup.id));
            if store.size() <= max_bytes || candidates.is_empty() {
                return Ok(());
            }
            // The agent was told the IDs of those that precede a loss, so they go last.
            candidates.sort_by_key(|backup| (backup.outcome == Outcome::Lost, backup.id));
            candidates.truncate(candidates.len().div_ceil(2));
            self.discard_checkpoints(candidates)?;
        }
    }

    /// Removes the volumes and directories from these backups. What a step removed stays.
    fn discard_checkpoints(&self, backups: Vec<&Backup>) -> io::Result<()> {
        for backup in backups {
            if self.is_unlocked(backup.id) {
                let others = backup.items.iter().filter(|item| item.tree.is_none());
                backup.clone().retain_only(others.cloned().collect())?;
            }
        }
        Ok(())
    }

    /// Removes the chunks that no backup needs. Fails if a later release has made one of the backups.
    pub(super) fn free_unused_chunks(
        &self,
        store: &mut ChunkStore,
        compaction: Compaction,
    ) -> io::Result<()> {
        let mut roots = Vec::new();
        for id in self.ids() {
            match Backup::read(id, self.backup_dir(id)) {
                Ok(backup) => roots.extend(backup.trees().map(|(_, tree)| tree.root)),
                Err(error) if is_incomplete_or_damaged(&error) => {}
                Err(error) => return Err(error),
            }
        }
        store.compact(roots, compaction)
    }
}

fn is_incomplete_or_damaged(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    matches!(error.kind(), NotFound | InvalidData | UnexpectedEof)
}

/// Returns what identifies each volume and directory of a backup.
fn sources(backup: &Backup) -> impl Iterator<Item = (&str, &Asset)> {
    let trees = backup.trees();
    trees.map(|(item, _)| (backup.engine.as_str(), &item.asset))
}

/// Returns the checkpoints that may be discarded early. `backups` and the result have the newest first.
fn discardable(backups: &[Backup]) -> Vec<&Backup> {
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for backup in backups {
        let mut is_newest_of_a_source = false;
        for source in sources(backup) {
            is_newest_of_a_source |= seen.insert(source);
        }
        let is_precaution = backup.purpose == BackupPurpose::Precaution;
        if is_precaution && !is_newest_of_a_source && backup.trees().next().is_some() {
            found.push(backup);
        }
    }
    found
}

/// Returns the checkpoints that are too close to others for their age.
///
/// All of the last hour stay, the first of each hour for a day, and after that the first of each day.
/// One that precedes a loss stays too.
pub(super) fn thinned_out(backups: &[Backup], now: i64) -> Vec<&Backup> {
    let mut periods_with_one = HashSet::new();
    let mut surplus = Vec::new();
    for backup in discardable(backups).into_iter().rev() {
        let period_length = match now.saturating_sub(backup.time) {
            ..HOUR_SECONDS => continue,
            HOUR_SECONDS..DAY_SECONDS => HOUR_SECONDS,
            _ => DAY_SECONDS,
        };
        let period = (period_length, backup.time / period_length);
        let mut is_first_of_period = false;
        for source in sources(backup) {
            is_first_of_period |= periods_with_one.insert((source, period));
        }
        if !is_first_of_period && backup.outcome != Outcome::Lost {
            surplus.push(backup);
        }
    }
    surplus
}
