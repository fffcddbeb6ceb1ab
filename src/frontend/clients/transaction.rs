//! Changes several settings files together: all of them, or none.
//!
//! A [`Transaction`] collects new texts in memory. Its commit first checks that every file can be
//! written, and restores the old texts if a write fails nonetheless.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::base::{Error, Result, one_line, open_file, replace_file, resolve_links};

/// A file's text as it was read, and as it is to be. `None` means that the file does not exist.
struct Edit {
    file: PathBuf,
    old: Option<String>,
    new: Option<String>,
}

/// Nothing is written until [`Transaction::commit`].
#[derive(Default)]
pub struct Transaction {
    edits: Vec<Edit>,
}

impl Transaction {
    /// The file's text with the edits so far, or `None` if it would not exist.
    pub fn read(&self, file: &Path) -> Result<Option<String>> {
        match self.edits.iter().find(|edit| edit.file == file) {
            Some(edit) => Ok(edit.new.clone()),
            None => read_if_exists(file),
        }
    }

    /// Sets a file's new text. `None` deletes the file. Files are written in the order in which they
    /// were first set.
    pub fn set(&mut self, file: &Path, new: Option<String>) -> Result<()> {
        match self.edits.iter_mut().find(|edit| edit.file == file) {
            Some(edit) => edit.new = new,
            None => self.edits.push(Edit {
                file: file.into(),
                old: read_if_exists(file)?,
                new,
            }),
        }
        Ok(())
    }

    /// Drops the edit to a file, so that the commit does not touch it.
    pub fn discard(&mut self, file: &Path) {
        self.edits.retain(|edit| edit.file != file);
    }

    fn effective_edits(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|edit| edit.old != edit.new)
    }

    /// Fails if a file is read-only, or if another program has saved it since it was read.
    pub fn check(&self) -> Result<()> {
        for Edit { file, old, .. } in self.effective_edits() {
            if read_if_exists(file)? != *old {
                return Err(unusable_file(file, "another program has just changed it"));
            }
            check_writable(&symlink_target(file)).map_err(|error| unusable_file(file, error))?;
        }
        Ok(())
    }

    /// Writes the files. If one cannot be written, those before it get their old text back.
    pub fn commit(&self) -> Result<()> {
        self.check()?;
        let mut started = Vec::new();
        let mut created_dirs = Vec::new();
        for edit in self.effective_edits() {
            started.push(edit);
            created_dirs.extend(missing_parent_dirs(&symlink_target(&edit.file)));
            if let Err(error) = write_or_delete(&edit.file, edit.new.as_deref()) {
                roll_back(&started)?;
                remove_empty_dirs(created_dirs);
                return Err(unusable_file(&edit.file, error));
            }
        }
        Ok(())
    }
}

/// The error for a file that cannot be read, parsed or written.
pub fn unusable_file(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!(
        "cannot use {}: {}; nothing was changed",
        file.display(),
        one_line(&cause.to_string())
    ))
}

/// The file's text, or `None` if there is no such file.
pub fn read_if_exists(file: &Path) -> Result<Option<String>> {
    match open_file(file).and_then(io::read_to_string) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unusable_file(file, error)),
    }
}

/// Restores as many files as it can. Fails with the names of those that stay changed.
fn roll_back(edits: &[&Edit]) -> Result<()> {
    let mut failures = Vec::new();
    for Edit { file, old, .. } in edits.iter().rev() {
        let is_unchanged = match old {
            Some(_) => read_if_exists(file).is_ok_and(|text| text == *old),
            // Reading would fail if one of the file's parents is itself a file.
            None => !file.exists(),
        };
        if !is_unchanged && let Err(error) = write_or_delete(file, old.as_deref()) {
            failures.push(format!("{} ({error})", file.display()));
        }
    }
    if failures.is_empty() {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "a file could not be written, and these could not be put back: {}",
        failures.join(", ")
    )))
}

/// The path to write for `file`. Settings are often symlinks into a repository of dotfiles.
fn symlink_target(file: &Path) -> PathBuf {
    resolve_links(file).unwrap_or(file.into())
}

/// The directories above a file that do not exist yet, the deepest first.
pub fn missing_parent_dirs(file: &Path) -> Vec<PathBuf> {
    let missing = file.ancestors().skip(1).take_while(|dir| !dir.exists());
    missing.map(Path::to_owned).collect()
}

/// Removes those of the directories that are empty, or hold only others of them that are.
pub fn remove_empty_dirs(mut dirs: Vec<PathBuf>) {
    dirs.sort();
    // In reverse order, a directory comes before its parent.
    for dir in dirs.iter().rev() {
        let _ = std::fs::remove_dir(dir);
    }
}

fn check_writable(file: &Path) -> io::Result<()> {
    // Root could write a read-only file, and anyone could replace it. But its owner has said not to.
    let is_read_only = file
        .metadata()
        .is_ok_and(|metadata| metadata.permissions().readonly());
    if is_read_only {
        return Err(io::Error::other("it is read-only"));
    }
    if file.exists() {
        check_write_access(file)?;
    }
    if let Some(nearest_dir) = file.ancestors().skip(1).find(|dir| dir.exists()) {
        check_write_access(nearest_dir)?;
    }
    Ok(())
}

fn check_write_access(path: &Path) -> io::Result<()> {
    rustix::fs::access(path, Access::WRITE_OK)
        .map_err(|errno| io::Error::other(format!("{} is not writable ({errno})", path.display())))
}

fn write_or_delete(file: &Path, text: Option<&str>) -> io::Result<()> {
    let file = symlink_target(file);
    let Some(text) = text else {
        return std::fs::remove_file(file);
    };
    if must_write_in_place(&file) {
        let mut opened = std::fs::OpenOptions::new().write(true).open(file)?;
        opened.write_all(text.as_bytes())?;
        return opened.set_len(text.len() as u64);
    }
    std::fs::create_dir_all(file.parent().unwrap_or(&file))?;
    replace_file(&file, text.as_bytes())
}

/// Whether replacing the file with a new one would break its hard links, or change its owner.
fn must_write_in_place(file: &Path) -> bool {
    let Ok(metadata) = file.metadata() else {
        return false;
    };
    metadata.nlink() > 1 || metadata.uid() != rustix::process::geteuid().as_raw()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_after_the_checks_rolls_back_the_others() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| dir.path().join(name);
        std::fs::write(path("edited"), "old").unwrap();
        std::fs::write(path("removed"), "old").unwrap();
        let mut transaction = Transaction::default();
        transaction
            .set(&path("edited"), Some("new".into()))
            .unwrap();
        transaction.set(&path("removed"), None).unwrap();
        transaction.set(&path("a/b"), Some("new".into())).unwrap();
        // This write fails, because its parent `a/b` is a file by then.
        transaction.set(&path("a/b/c"), Some("new".into())).unwrap();

        let error = transaction.commit().unwrap_err().to_string();
        assert!(error.ends_with("nothing was changed"), "{error}");
        for name in ["edited", "removed"] {
            assert_eq!(read_if_exists(&path(name)).unwrap().as_deref(), Some("old"));
        }
        assert!(!path("a").exists());
    }
}
