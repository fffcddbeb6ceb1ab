//! Reads the user's files without blocking on a pipe or loading a huge file, and measures them.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The largest policy, compose, env or SSH config file that dtool reads.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Reads a file as UTF-8, or as UTF-16 if its byte order mark says so. Invalid bytes are replaced.
///
/// Fails in the same cases as [`read_bytes`].
pub fn read_file(path: &Path) -> io::Result<String> {
    let bytes = read_bytes(path)?;
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

/// Opens a file for reading. Fails unless it is a regular file, since opening a named pipe could
/// block for ever.
pub fn open_file(path: &Path) -> io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

/// Reads a whole file. Fails unless it is a regular file of at most [`MAX_FILE_BYTES`].
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_file(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("larger than the limit of 4 MB"));
    }
    Ok(bytes)
}

/// Yields the size of each entry under `dir`, or `None` for one that cannot be read. Directories
/// have size 0, and so have further hard links to a file that was counted already.
pub fn file_sizes(dir: &Path) -> impl Iterator<Item = Option<u64>> {
    let mut seen_inodes = HashSet::new();
    walkdir::WalkDir::new(dir).into_iter().map(move |entry| {
        let metadata = entry.ok()?.path().symlink_metadata().ok()?;
        if metadata.is_dir() {
            return Some(0);
        }
        let is_first_link = metadata.nlink() == 1 || seen_inodes.insert(metadata.ino());
        Some(if is_first_link { metadata.len() } else { 0 })
    })
}
