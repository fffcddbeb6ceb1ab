//! File helpers for the trash.

use std::fs::{self, DirEntry};
use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;

pub(super) fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(file)?)?)
}

/// Like [`read_json`], but returns the default value if the file does not exist.
pub(super) fn read_json_or_default<T: DeserializeOwned + Default>(file: &Path) -> io::Result<T> {
    match read_json(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}

/// Atomically replaces a file with one that only this user can read, and syncs its content to disk.
pub fn write_durably(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut temp_file = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    temp_file.write_all(content)?;
    temp_file.as_file().sync_data()?;
    temp_file.persist(file)?;
    Ok(())
}

/// Returns the entries of a directory that can be read. A missing directory has none.
pub(super) fn dir_entries(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    dir.read_dir().into_iter().flatten().flatten()
}
