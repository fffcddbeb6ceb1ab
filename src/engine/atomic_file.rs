//! A file on this machine that gets its content whole, or not at all.

use std::fs::File;
use std::io::{self, Seek};
use std::sync::Arc;

use tempfile::TempPath;

use crate::base::{Error, Result};
use crate::effect::{FileWrite, WriteMode};
use crate::gate::Cleared;

/// The content so far, beside the file. It is deleted unless it is put in place.
pub struct AtomicFile {
    pub content: Arc<File>,
    path: TempPath,
    write: Cleared<FileWrite>,
}

fn unwritable(write: &FileWrite, error: io::Error) -> Error {
    Error::Failed(format!("cannot write {}: {error}", write.file.display()))
}

impl AtomicFile {
    pub fn begin(write: Cleared<FileWrite>) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let folder = write.file.parent().unwrap_or(&write.file);
        let made = builder
            .prefix(".dtool-")
            .tempfile_in(folder)
            .and_then(|draft| {
                let old = write
                    .file
                    .symlink_metadata()
                    .ok()
                    .filter(|old| old.is_file());
                old.map_or(Ok(()), |old| {
                    draft.as_file().set_permissions(old.permissions())
                })?;
                Ok(draft.into_parts())
            });
        let (content, path) = made.map_err(|error| unwritable(&write, error))?;
        Ok(Self {
            content: content.into(),
            path,
            write,
        })
    }

    pub fn mode(&self) -> WriteMode {
        self.write.mode
    }

    /// Blocks until the content is on the disk. Never writes through a link.
    pub fn finish(self) -> Result<()> {
        let Self {
            content,
            path,
            write,
        } = self;
        let put = || match write.mode {
            WriteMode::Create => content
                .sync_data()
                .and_then(|()| Ok(path.persist_noclobber(&write.file)?)),
            WriteMode::Replace => content
                .sync_data()
                .and_then(|()| Ok(path.persist(&write.file)?)),
            WriteMode::Append => {
                let mut file = File::options().append(true).open(&write.file)?;
                let (length, mut content) = (file.metadata()?.len(), content.as_ref());
                content.rewind()?;
                let copied = io::copy(&mut content, &mut file).and_then(|_| file.sync_data());
                copied.inspect_err(|_| drop(file.set_len(length)))
            }
        };
        put().map_err(|error| unwritable(&write, error))
    }
}
