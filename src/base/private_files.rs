//! Creates, replaces and expires dtool's own files, which only the user may read.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

const OWNER_BITS: u32 = 0o700;
const GROUP_AND_OTHER_BITS: u32 = 0o077;
const OWNER_READ_WRITE: u32 = 0o600;

/// Creates a directory, and its parents, for the owner only. If it exists and others have access to
/// it, that access is removed.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new()
        .mode(OWNER_BITS)
        .recursive(true)
        .create(path)?;
    let mode = path.metadata()?.permissions().mode();
    if mode & GROUP_AND_OTHER_BITS != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode & OWNER_BITS))?;
    }
    Ok(())
}

/// Writes `content` as JSON with [`replace_file`], after making the file's directory private.
pub fn write_private_json(file: &Path, content: &impl serde::Serialize) -> io::Result<()> {
    create_private_dir(file.parent().unwrap_or(file))?;
    replace_file(file, &serde_json::to_vec(content)?)
}

/// The content of a stored JSON file, beside the version of its format.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Versioned<T> {
    /// The earliest releases wrote no version in some files.
    #[serde(default)]
    pub version: u64,
    #[serde(flatten)]
    pub content: T,
}

impl<T: serde::de::DeserializeOwned> Versioned<T> {
    /// Returns `None` if the file is missing or damaged.
    pub fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }
}

/// Writes a file atomically, so that no other process sees half of it. An existing file keeps its
/// mode, and a new one is private.
pub fn replace_file(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    temporary.write_all(content)?;
    if let Ok(existing) = file.metadata() {
        temporary
            .as_file()
            .set_permissions(existing.permissions())?;
    }
    temporary.persist(file)?;
    Ok(())
}

/// Creates a file without a name, which is deleted when its last handle closes. It is put in
/// `state_dir`, since the system's temporary directory may be in memory.
pub fn anonymous_file(state_dir: &Path) -> io::Result<File> {
    create_private_dir(state_dir)?;
    tempfile::tempfile_in(state_dir)
}

/// Returns options that create a missing file, readable by its owner only.
pub fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(OWNER_READ_WRITE).create(true);
    options
}

/// Removes the files in `dir` that have not changed for more than `max_age`. Errors are ignored.
pub fn remove_older_than(dir: &Path, max_age: Duration) {
    let Ok(entries) = dir.read_dir() else {
        return;
    };
    for entry in entries.flatten() {
        let path = entry.path();
        if file_age(&path).is_some_and(|age| age > max_age) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Returns the time since a file was modified, or `None` if that cannot be read.
///
/// A time in the future counts like one in the past, so that setting the clock back does not extend
/// a file's lifetime.
pub fn file_age(file: &Path) -> Option<Duration> {
    let modified = file.metadata().ok()?.modified().ok()?;
    Some(
        modified
            .elapsed()
            .unwrap_or_else(|future| future.duration()),
    )
}
