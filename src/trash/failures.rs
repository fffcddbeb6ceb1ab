//! Remembers for a short time that the backup of an object failed.
//!
//! Without this, each retry of the command would plan the same backup and fail in the same way.
//! With it, the retry asks the user whether to continue without a backup.

use std::fs;
use std::path::PathBuf;

use super::Trash;
use super::files::dir_entries;
use crate::base::{create_private_dir, file_age, hash_key, read_file, replace_file};
use crate::effect::Asset;
use crate::gate::REQUEST_LIFETIME;

impl Trash {
    /// Records why an asset could not be backed up. Does nothing if the trash cannot be written.
    pub fn record_failure(&self, engine: &str, asset: &Asset, cause: &str) {
        if create_private_dir(&self.failures_dir()).is_ok() {
            let _ = replace_file(&self.failure_file(engine, asset), cause.as_bytes());
        }
    }

    /// Returns why the backup of an asset failed, if that was within [`REQUEST_LIFETIME`].
    pub fn recent_failure(&self, engine: &str, asset: &Asset) -> Option<String> {
        let file = self.failure_file(engine, asset);
        let cause = read_file(&file).ok()?;
        let is_recent = file_age(&file).is_none_or(|age| age < REQUEST_LIFETIME);
        is_recent.then_some(cause)
    }

    pub(super) fn remove_expired_failures(&self) {
        for entry in dir_entries(&self.failures_dir()) {
            let file = entry.path();
            if file_age(&file).is_some_and(|age| age > REQUEST_LIFETIME) {
                let _ = fs::remove_file(file);
            }
        }
    }

    fn failures_dir(&self) -> PathBuf {
        self.dir.join("failed")
    }

    fn failure_file(&self, engine: &str, asset: &Asset) -> PathBuf {
        self.failures_dir().join(hash_key(&(engine, asset)))
    }
}
