//! Resolves the directories that dtool starts in and runs commands in.
//!
//! Compose names a project after its directory as that is spelled, symlinks included. So a working
//! directory keeps its symlinks, while a root is canonical.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result, normalize_path};

/// Returns the canonical path. Fails unless it is that of a directory.
pub fn existing_dir(path: &Path) -> Result<PathBuf> {
    match path.canonicalize() {
        Ok(dir) if dir.is_dir() => Ok(dir),
        Ok(_) => Err(Error::Failed(format!(
            "{} is not a directory",
            path.display()
        ))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::Failed(format!(
            "the directory {} does not exist",
            path.display()
        ))),
        Err(error) => Err(read_error(path, &error)),
    }
}

/// Returns the absolute path of a directory to run commands in, with its symlinks unresolved.
pub fn working_dir(path: &Path) -> Result<PathBuf> {
    let canonical = existing_dir(path)?;
    let absolute = if path.is_absolute() {
        path.to_owned()
    } else {
        let current = existing_dir(Path::new("."))?;
        logical_current_dir(&current).join(path)
    };
    Ok(prefer_spelling(&absolute, &canonical))
}

/// Returns the current directory as docker and compose see it: `$PWD`, if that leads to `canonical`.
pub fn logical_current_dir(canonical: &Path) -> PathBuf {
    let pwd = std::env::var_os("PWD").unwrap_or_default();
    prefer_spelling(pwd.as_ref(), canonical)
}

/// Returns `spelling` without `.` and `..` if that is an absolute path to `canonical`. Otherwise
/// returns `canonical`.
fn prefer_spelling(spelling: &Path, canonical: &Path) -> PathBuf {
    let normalized = normalize_path(spelling);
    if normalized.is_absolute()
        && normalized
            .canonicalize()
            .is_ok_and(|path| path == canonical)
    {
        normalized
    } else {
        canonical.to_owned()
    }
}

pub fn read_error(path: &Path, error: &io::Error) -> Error {
    Error::Failed(format!("cannot read {}: {error}", path.display()))
}
