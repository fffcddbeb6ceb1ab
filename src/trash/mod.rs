//! What was kept so that it can be taken back: a private folder with one numbered [`Backup`] for each step.
//!
//! A bundle counts once its record is on disk, and that is written last. So whenever dtool dies,
//! a bundle is whole or is swept away.

mod archive;
mod backup;
pub mod directory;
mod members;
mod metadata;
mod stored_path;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use archive::{CopyProgress, GzipWriter, in_one_member, verify_archive};
pub use backup::{Backup, Dump, TrashItem, write_durably};
pub use members::{TarMember, each_member};
pub use metadata::{FileMetadata, TreeMetadata};
pub use stored_path::StoredPath;

use crate::base::{
    create_private_dir, file_age, file_sizes, hash_key, private_file_options, read_file,
    replace_file, time,
};
use crate::effect::Asset;
use crate::gate::{Limit, Policy, REQUEST_LIFE};

pub const DAY_SECONDS: u64 = 86_400;
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct Trash {
    pub dir: PathBuf,
}

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// What the trash may hold.
    pub most: u64,
    pub left: u64,
    /// Of what is left.
    claimed: u64,
}

impl Space {
    /// Takes the room for so many bytes, or says why there is none.
    pub fn claim(&mut self, bytes: u64) -> Result<(), &'static str> {
        match self.claimed.saturating_add(bytes) {
            all if all <= self.left => self.claimed = all,
            _ if bytes > self.most => return Err("too large for the trash"),
            _ => return Err("no space in the trash"),
        }
        Ok(())
    }
}

impl Trash {
    pub fn in_state_dir(state: &Path) -> Self {
        let folder = state.join("trash");
        Self { dir: folder }
    }

    pub fn size(&self) -> u64 {
        bytes_in(&self.dir)
    }

    /// What the trash holds counts as free, or the limit would shrink as it fills.
    pub fn space(&self, policy: &Policy) -> Space {
        self.sweep();
        let disk = (self.dir.ancestors()).find_map(|it| rustix::fs::statvfs(it).ok());
        let free = disk.map_or(0, |it| it.f_bavail.saturating_mul(it.f_frsize));
        let held = self.size();
        let share = free.saturating_add(held) / 100 * policy.limit(Limit::TrashPercent);
        let most = share.min(policy.limit(Limit::TrashMegabytes) * 1_000_000);
        let left = most.saturating_sub(held);
        Space {
            most,
            left,
            claimed: 0,
        }
    }

    /// Newest first.
    pub fn ids(&self) -> Vec<u64> {
        let names = self.dir.read_dir().into_iter().flatten().flatten();
        let mut ids = Vec::from_iter(names.filter_map(|it| it.file_name().to_str()?.parse().ok()));
        ids.sort_unstable_by(|a: &u64, b| b.cmp(a));
        ids
    }

    fn place_of(&self, id: u64) -> PathBuf {
        self.dir.join(id.to_string())
    }

    /// `NotFound` also for one that is past its day, or not yet whole.
    pub fn backup(&self, id: u64) -> io::Result<Backup> {
        let bundle = Backup::read(id, self.place_of(id))?;
        let is_current = bundle.until > time::now();
        is_current
            .then_some(bundle)
            .ok_or(io::ErrorKind::NotFound.into())
    }

    /// Newest first.
    pub fn backups(&self) -> impl Iterator<Item = Backup> {
        self.ids().into_iter().filter_map(|id| self.backup(id).ok())
    }

    /// Waits until no other process has this turn. It lasts as long as the file.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        create_private_dir(&self.dir)?;
        let file = private_file_options()
            .append(true)
            .open(self.dir.join(format!("{name}.lock")))?;
        file.lock()?;
        Ok(file)
    }

    /// An empty bundle, under a number that none has had. No sweep takes it while the file is open.
    pub fn begin(&self) -> io::Result<(Backup, File)> {
        let (_turn, counter) = (self.lock("numbers")?, self.dir.join("last"));
        let last = read_file(&counter)
            .ok()
            .and_then(|it| it.trim().parse().ok());
        let id = last
            .max(self.ids().first().copied())
            .unwrap_or(0_u64)
            .saturating_add(1);
        replace_file(&counter, id.to_string().as_bytes())?;
        let folder = self.place_of(id);
        create_private_dir(&folder)?;
        let claim = File::open(&folder)?;
        claim.lock()?;
        Ok((Backup::new(id, folder), claim))
    }

    /// Drops what is past its day or was never finished. A record that cannot be read may be a later release's, and stays.
    pub fn sweep(&self) {
        let Some(_turn) = self
            .dir
            .is_dir()
            .then(|| self.lock("numbers").ok())
            .flatten()
        else {
            return;
        };
        for id in self.ids() {
            let is_over =
                || (self.backup(id)).is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
            // Its maker may finish between the first look and the lock.
            if is_over()
                && File::open(self.place_of(id)).is_ok_and(|it| it.try_lock().is_ok())
                && is_over()
            {
                let _ = self.discard(id);
            }
        }
        directory::sweep_shelves(self);
        let failures = self
            .dir
            .join("failed")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        for old in failures.filter(|it| file_age(&it.path()) > Some(REQUEST_LIFE)) {
            let _ = fs::remove_file(old.path());
        }
        let _ = replace_file(&self.dir.join("swept"), b"");
    }

    pub fn sweep_now_and_then(&self) {
        if file_age(&self.dir.join("swept")).is_none_or(|age| age > SWEEP_INTERVAL) {
            self.sweep();
        }
    }

    pub fn discard(&self, id: u64) -> io::Result<()> {
        Backup::discard(&self.place_of(id))
    }

    /// Drops these bundles, and the copies of folders that only speed up the next one.
    pub fn empty(&self, ids: &[u64]) -> io::Result<()> {
        ids.iter().try_for_each(|id| self.discard(*id))?;
        directory::clear_shelves(self);
        Ok(())
    }

    fn failure_file(&self, engine: &str, asset: &Asset) -> PathBuf {
        self.dir.join("failed").join(hash_key(&(engine, asset)))
    }

    /// Otherwise each retry would promise the same, and fail the same way.
    pub fn note_failure(&self, engine: &str, asset: &Asset, cause: &str) {
        let file = self.failure_file(engine, asset);
        let _ = create_private_dir(&self.dir.join("failed"))
            .and_then(|()| replace_file(&file, cause.as_bytes()));
    }

    /// Why it could not be kept a short while ago.
    pub fn failure(&self, engine: &str, asset: &Asset) -> Option<String> {
        let file = self.failure_file(engine, asset);
        read_file(&file)
            .ok()
            .filter(|_| file_age(&file) < Some(REQUEST_LIFE))
    }
}

/// Passes over what goes while it counts.
pub fn bytes_in(folder: &Path) -> u64 {
    file_sizes(folder).flatten().sum()
}
