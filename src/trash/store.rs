//! Creates, lists and removes the backups in the trash directory.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Backup;
use super::chunks::Compaction;
use super::files::dir_entries;
use crate::base::{
    create_private_dir, file_age, private_file_options, read_file, replace_file, time,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
/// Holds the highest ID so far, so that the ID of a removed backup is never used again.
const LAST_ID_FILE: &str = "last";
/// Its modification time is the time of the last sweep.
const LAST_SWEEP_FILE: &str = "swept";
/// Held hard links to the files of directory backups, only to speed up the next one.
const VERSION_1_CACHE_DIR: &str = "shelves";
/// Held while an ID is assigned, and during a sweep.
const ID_LOCK: &str = "numbers";

/// A handle to the trash directory, which need not exist yet. Several processes may share it.
#[derive(Clone, Debug)]
pub struct Trash {
    pub dir: PathBuf,
}

impl Trash {
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("trash"),
        }
    }

    /// Returns the IDs of all backups, newest first, including expired and incomplete ones.
    pub fn ids(&self) -> Vec<u64> {
        let mut ids: Vec<u64> = dir_entries(&self.dir)
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids
    }

    pub(super) fn backup_dir(&self, id: u64) -> PathBuf {
        self.dir.join(id.to_string())
    }

    /// Reads a backup. Fails with `NotFound` if it is missing, expired or not yet complete.
    pub fn backup(&self, id: u64) -> io::Result<Backup> {
        let backup = Backup::read(id, self.backup_dir(id))?;
        if backup.expires <= time::now() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(backup)
    }

    /// Returns the backups of one engine that can be restored, newest first.
    pub fn backups_of(&self, engine: String) -> impl Iterator<Item = Backup> {
        self.backups().filter(move |backup| backup.engine == engine)
    }

    /// Returns the backups that can be restored, newest first.
    pub fn backups(&self) -> impl Iterator<Item = Backup> {
        self.ids().into_iter().filter_map(|id| self.backup(id).ok())
    }

    /// Waits for the cross-process lock with this name. Dropping the file releases it.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        let file = self.lock_file(name)?;
        file.lock()?;
        Ok(file)
    }

    pub(super) fn lock_file(&self, name: &str) -> io::Result<File> {
        create_private_dir(&self.dir)?;
        let path = self.dir.join(format!("{name}.lock"));
        private_file_options().append(true).open(path)
    }

    /// Keeps a backup from being given up for as long as the returned file is open.
    ///
    /// Returns `None` if the process that made the backup still holds it.
    pub fn hold(&self, backup: &Backup) -> Option<File> {
        let dir = File::open(&backup.dir).ok()?;
        dir.try_lock_shared().ok()?;
        Some(dir)
    }

    /// Creates an empty backup under a new ID.
    ///
    /// Also returns a lock on its directory, which stops a sweep from removing it as incomplete.
    pub fn begin(&self) -> io::Result<(Backup, File)> {
        let _id_lock = self.lock(ID_LOCK)?;
        let id = self.assign_id()?;

        let dir = self.backup_dir(id);
        create_private_dir(&dir)?;
        let dir_lock = File::open(&dir)?;
        dir_lock.lock()?;
        Ok((Backup::new(id, dir), dir_lock))
    }

    /// The caller must hold [`ID_LOCK`].
    fn assign_id(&self) -> io::Result<u64> {
        let file = self.dir.join(LAST_ID_FILE);
        let recorded: Option<u64> = read_file(&file)
            .ok()
            .and_then(|text| text.trim().parse().ok());
        let newest = self.ids().first().copied();

        let id = recorded.max(newest).unwrap_or(0).saturating_add(1);
        replace_file(&file, id.to_string().as_bytes())?;
        Ok(id)
    }

    /// Removes everything that has expired, and the backups that were never completed.
    ///
    /// A backup with an unreadable record stays, since a later release may have written it.
    pub fn sweep(&self) {
        if !self.dir.is_dir() {
            return;
        }
        let Ok(_id_lock) = self.lock(ID_LOCK) else {
            return;
        };

        let mut has_discarded = false;
        for id in self.ids() {
            // The process that writes it may finish between the first check and the lock.
            if self.is_expired_or_incomplete(id)
                && self.is_unlocked(id)
                && self.is_expired_or_incomplete(id)
            {
                has_discarded |= self.discard(id).is_ok();
            }
        }
        let _ = std::fs::remove_dir_all(self.dir.join(VERSION_1_CACHE_DIR));
        self.thin_checkpoints(has_discarded);
        self.remove_expired_failures();
        let _ = replace_file(&self.dir.join(LAST_SWEEP_FILE), b"");
    }

    fn is_expired_or_incomplete(&self, id: u64) -> bool {
        self.backup(id)
            .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// Whether no process holds the lock from [`Self::begin`] or [`Self::hold`] for this backup.
    pub fn is_unlocked(&self, id: u64) -> bool {
        File::open(self.backup_dir(id)).is_ok_and(|dir| dir.try_lock().is_ok())
    }

    /// Sweeps unless the last sweep was within the past hour.
    pub fn sweep_if_due(&self) {
        let since_last_sweep = file_age(&self.dir.join(LAST_SWEEP_FILE));
        if since_last_sweep.is_none_or(|age| age > SWEEP_INTERVAL) {
            self.sweep();
        }
    }

    /// Removes one backup.
    pub fn discard(&self, id: u64) -> io::Result<()> {
        Backup::remove_dir(&self.backup_dir(id))
    }

    /// Removes these backups, and all chunks that only they needed.
    pub fn empty(&self, ids: &[u64]) -> io::Result<()> {
        for &id in ids {
            self.discard(id)?;
        }
        if !self.store_dir().is_dir() {
            return Ok(());
        }
        self.free_unused_chunks(&mut self.open_store()?, Compaction::Complete)
    }
}
