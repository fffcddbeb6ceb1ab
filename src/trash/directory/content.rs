//! How a listing describes a file's content, and how to check a file against that.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::stat::FileStat;
use crate::trash::StoredPath;
use crate::trash::chunks::{ChunkId, HashOnly, write_stream};

/// What a copy holds for one path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    #[serde(rename = "folder")]
    Directory,
    /// A symlink, with its target.
    #[serde(rename = "link")]
    Symlink(StoredPath),
    /// A regular file in the chunk store.
    Chunks(ChunkId),
    /// A regular file in a backup of version 1, with the name of the `.tar.gz` that holds it.
    File { pack: String, sha256: String },
}

impl Content {
    /// Whether the file at `full_path` has this content. Always true for a directory.
    pub(super) fn matches_file(&self, full_path: &Path) -> bool {
        match self {
            Self::Directory => true,
            Self::Symlink(target) => full_path.read_link().is_ok_and(|found| found == target.0),
            Self::Chunks(id) => chunk_id_of_file(full_path).is_ok_and(|found| found == *id),
            Self::File { sha256, .. } => hash_file(full_path).is_ok_and(|found| found == *sha256),
        }
    }
}

fn chunk_id_of_file(path: &Path) -> io::Result<ChunkId> {
    let (file, _) = open_regular_file(path)?;
    let (id, _) = write_stream(&mut HashOnly, file)?;
    Ok(id)
}

fn hash_file(path: &Path) -> io::Result<String> {
    let (file, _) = open_regular_file(path)?;
    let mut reader = HashingReader::new(file);
    io::copy(&mut reader, &mut io::sink())?;
    Ok(reader.sha256())
}

/// Opens a file for reading, and fails unless it is a regular file.
///
/// A container may have replaced it with a symlink or a FIFO, so this neither follows nor blocks.
pub(super) fn open_regular_file(path: &Path) -> io::Result<(File, FileStat)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let stat = FileStat::of(&file.metadata()?);
    if stat.kind() != FileType::RegularFile {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok((file, stat))
}

/// Computes the SHA-256 of what is read through it.
pub(super) struct HashingReader<R> {
    inner: R,
    hasher: Sha256,
}

impl<R> HashingReader<R> {
    pub fn new(inner: R) -> Self {
        Self {
            inner,
            hasher: Sha256::new(),
        }
    }

    /// Returns the hash in hex.
    pub fn sha256(self) -> String {
        hex::encode(self.hasher.finalize())
    }
}

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hasher.update(buffer.get(..count).unwrap_or_default());
        Ok(count)
    }
}
