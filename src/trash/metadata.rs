//! Backs up and restores extended attributes and the holes of sparse files.
//!
//! The engine's archives carry neither, so dtool reads and applies them itself where it has direct
//! access to the files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{XattrFlags, lgetxattr, lgetxattr_query, llistxattr, llistxattr_query, lsetxattr};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::stored_path::StoredPath;

/// The attributes to back up. The others are labels that the system assigns by itself.
const ATTRIBUTE_PREFIXES: [&str; 4] = [
    "user.",
    "trusted.",
    "system.posix_acl_",
    "security.capability",
];
const BLOCK_BYTES: u64 = 4096;

/// What a file has besides its content, owner and mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileMetadata {
    /// Extended attributes, with their values in hex.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_sparse: bool,
}

/// The metadata of a directory's files, by relative path. Files that have none are left out.
pub type TreeMetadata = BTreeMap<StoredPath, FileMetadata>;

impl FileMetadata {
    /// Returns `None` for a file that has neither attributes nor holes. Does not follow symlinks.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        let file = path.symlink_metadata()?;
        let unallocated = file.len().saturating_sub(file.blocks().saturating_mul(512));
        let metadata = Self {
            attributes: read_attributes(path)?,
            is_sparse: cfg!(target_os = "linux") && file.is_file() && unallocated >= BLOCK_BYTES,
        };
        Ok((metadata != Self::default()).then_some(metadata))
    }

    /// Reads the metadata of everything under `dir`. Fails if any part cannot be read.
    pub fn read_tree(dir: &Path) -> io::Result<TreeMetadata> {
        let mut tree = TreeMetadata::new();
        for entry in walkdir::WalkDir::new(dir) {
            let entry = entry.map_err(io::Error::other)?;
            if let Some(metadata) = Self::read(entry.path())? {
                let path = entry.path().strip_prefix(dir).map_err(io::Error::other)?;
                tree.insert(StoredPath(path.into()), metadata);
            }
        }
        Ok(tree)
    }

    /// Applies the metadata to a file, without changing its content or its modification time.
    pub fn apply(&self, path: &Path) -> io::Result<()> {
        if self.is_sparse && path.symlink_metadata()?.is_file() {
            let file = fs::OpenOptions::new().read(true).write(true).open(path)?;
            let modified = file.metadata()?.modified()?;
            punch_holes(&file)?;
            file.set_modified(modified)?;
        }

        for (name, value) in &self.attributes {
            let value = hex::decode(value).map_err(io::Error::other)?;
            lsetxattr(path, name, &value, XattrFlags::empty())?;
        }
        Ok(())
    }
}

fn read_attributes(path: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut attributes = BTreeMap::new();
    let mut names = match llistxattr_query(path) {
        Ok(0) | Err(Errno::NOTSUP) => return Ok(attributes),
        size => vec![0; size?],
    };
    llistxattr(path, &mut names)?;

    for name in names.split(|byte| *byte == 0).flat_map(str::from_utf8) {
        if ATTRIBUTE_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        {
            let mut value = vec![0; lgetxattr_query(path, name)?];
            lgetxattr(path, name, &mut value)?;
            attributes.insert(name.into(), hex::encode(value));
        }
    }
    Ok(attributes)
}

/// Frees the blocks that hold only zeros.
#[cfg(target_os = "linux")]
fn punch_holes(file: &File) -> io::Result<()> {
    use std::io::Read;

    use rustix::fs::{FallocateFlags, fallocate};

    const ZEROS: [u8; BLOCK_BYTES as usize] = [0; BLOCK_BYTES as usize];
    let punch = |start: u64, end: u64| {
        if start == end {
            return Ok(());
        }
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        fallocate(file, flags, start, end - start)
    };

    let mut reader = io::BufReader::with_capacity(256 << 10, file);
    let mut block = ZEROS;
    let mut hole_start = 0;
    let whole_blocks = file.metadata()?.len() / BLOCK_BYTES;
    for number in 0..whole_blocks {
        reader.read_exact(&mut block)?;
        if block != ZEROS {
            punch(hole_start, number * BLOCK_BYTES)?;
            hole_start = (number + 1) * BLOCK_BYTES;
        }
    }
    Ok(punch(hole_start, whole_blocks * BLOCK_BYTES)?)
}

#[cfg(not(target_os = "linux"))]
fn punch_holes(_: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
