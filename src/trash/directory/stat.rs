//! The part of a file's `stat` that a copy records.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

/// Changes whenever the file does. For a directory, only the mode and owner are set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileStat {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// The mtime, in Unix nanoseconds.
    pub modified: i64,
    /// The ctime, in Unix nanoseconds.
    pub changed: i64,
    pub inode: u64,
}

impl FileStat {
    pub fn of(metadata: &Metadata) -> Self {
        let mode_and_owner = Self {
            mode: metadata.mode(),
            uid: metadata.uid(),
            gid: metadata.gid(),
            ..Self::default()
        };
        if metadata.is_dir() {
            return mode_and_owner;
        }
        Self {
            size: metadata.len(),
            modified: unix_nanos(metadata.mtime(), metadata.mtime_nsec()),
            changed: unix_nanos(metadata.ctime(), metadata.ctime_nsec()),
            inode: metadata.ino(),
            ..mode_and_owner
        }
    }

    /// Returns `None` if the path is missing or inaccessible. Does not follow a symlink.
    pub fn at(path: &Path) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        Some(Self::of(&metadata))
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub fn is_dir(&self) -> bool {
        self.kind().is_dir()
    }

    /// Ignores the times, which a mere `touch` changes, and the inode.
    pub(super) fn has_same_mode_owner_and_size(&self, other: &Self) -> bool {
        self.mode == other.mode
            && self.uid == other.uid
            && self.gid == other.gid
            && self.size == other.size
    }
}

fn unix_nanos(seconds: i64, nanos: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(nanos)
}
