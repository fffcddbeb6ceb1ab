//! Writes a file on this machine either completely or not at all.
//!
//! The content first goes to a temporary file in the same directory. Dropping the [`AtomicFile`]
//! before it is finished deletes that file and leaves the target untouched.

use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};

use crate::base::{Error, Result};
use crate::effect::{FileWrite, WriteMode};
use crate::gate::Cleared;

pub struct AtomicFile {
    /// The temporary file, to which the caller writes.
    pub content: Arc<File>,
    temp_path: TempPath,
    write: Cleared<FileWrite>,
}

impl AtomicFile {
    /// Creates the temporary file. It gets the permissions of the target, if that is a regular file.
    pub fn begin(write: Cleared<FileWrite>) -> Result<Self> {
        let temp_file =
            create_temp_file(&write.file).map_err(|error| write_error(&write, error))?;
        let (content, temp_path) = temp_file.into_parts();
        Ok(Self {
            content: content.into(),
            temp_path,
            write,
        })
    }

    pub fn mode(&self) -> WriteMode {
        self.write.mode
    }

    /// Puts the content in place, and blocks until it is on the disk.
    ///
    /// Creating or replacing is a rename, and so never writes through a symlink.
    pub fn finish(self) -> Result<()> {
        commit(&self.content, self.temp_path, &self.write)
            .map_err(|error| write_error(&self.write, error))
    }
}

fn create_temp_file(target: &Path) -> io::Result<NamedTempFile> {
    let dir = target.parent().unwrap_or(target);
    let temp_file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .prefix(".dtool-")
        .tempfile_in(dir)?;

    if let Ok(existing) = target.symlink_metadata()
        && existing.is_file()
    {
        temp_file
            .as_file()
            .set_permissions(existing.permissions())?;
    }
    Ok(temp_file)
}

fn commit(content: &File, temp_path: TempPath, write: &FileWrite) -> io::Result<()> {
    match write.mode {
        WriteMode::Create => {
            content.sync_data()?;
            temp_path.persist_noclobber(&write.file)?;
        }
        WriteMode::Replace => {
            content.sync_data()?;
            temp_path.persist(&write.file)?;
        }
        WriteMode::Append => append(content, &write.file)?,
    }
    Ok(())
}

/// Appends `content` to `target`. If that fails, the target is cut back to its old length.
fn append(mut content: &File, target: &Path) -> io::Result<()> {
    let mut file = File::options().append(true).open(target)?;
    let old_length = file.metadata()?.len();
    content.rewind()?;

    let result = io::copy(&mut content, &mut file).and_then(|_| file.sync_data());
    if result.is_err() {
        let _ = file.set_len(old_length);
    }
    result
}

fn write_error(write: &FileWrite, error: io::Error) -> Error {
    Error::Failed(format!("cannot write {}: {error}", write.file.display()))
}
