//! The part of a file's `stat` that a copy records.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};
use tar::EntryType;

use crate::trash::TarMember;

/// The system's own type for these is narrower on macOS.
type ModeBits = u32;

/// Changes whenever the file does. For a directory, only the mode and owner are set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileStat {
    pub mode: ModeBits,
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
        let stat = Self {
            mode: metadata.mode(),
            uid: metadata.uid(),
            gid: metadata.gid(),
            size: metadata.len(),
            modified: unix_nanos(metadata.mtime(), metadata.mtime_nsec()),
            changed: unix_nanos(metadata.ctime(), metadata.ctime_nsec()),
            inode: metadata.ino(),
        };
        stat.without_directory_details()
    }

    /// Returns the stat that a tar header gives, or `None` for a hard link or a special file.
    ///
    /// It has no ctime. Its inode is made up from the path, so that only hard links share one.
    pub(super) fn of_member(member: &TarMember) -> io::Result<Option<Self>> {
        let header = &member.header;
        let kind = match header.entry_type() {
            EntryType::Directory => FileType::Directory,
            EntryType::Symlink => FileType::Symlink,
            EntryType::Regular => FileType::RegularFile,
            _ => return Ok(None),
        };
        let path_hash = blake3::hash(member.path.as_os_str().as_encoded_bytes());
        let stat = Self {
            mode: (header.mode()? & 0o7777) | kind.as_raw_mode() as ModeBits,
            uid: header.uid()?.try_into().map_err(io::Error::other)?,
            gid: header.gid()?.try_into().map_err(io::Error::other)?,
            size: header.entry_size()? + member.target.as_os_str().len() as u64,
            modified: unix_nanos(header.mtime()?.cast_signed(), 0),
            changed: 0,
            inode: path_hash
                .as_bytes()
                .first_chunk()
                .map_or(0, |bytes| u64::from_le_bytes(*bytes)),
        };
        Ok(Some(stat.without_directory_details()))
    }

    /// A directory's size and times change with its entries, which are listed by themselves.
    pub fn without_directory_details(self) -> Self {
        if !self.is_dir() {
            return self;
        }
        Self {
            mode: self.mode,
            uid: self.uid,
            gid: self.gid,
            ..Self::default()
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
