//! Changes several files of settings together: all of them, or none.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::base::{Error, Result, one_line, open_file, replace_file, resolve_links};

/// A file's text as it was read, and as it is to be. `None` stands for no file.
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

pub fn unusable(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!(
        "cannot use {}: {}; nothing was changed",
        file.display(),
        one_line(&cause.to_string())
    ))
}

/// `None` if there is no such file.
pub fn read(file: &Path) -> Result<Option<String>> {
    match open_file(file).and_then(io::read_to_string) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unusable(file, error)),
    }
}

impl Transaction {
    /// The file's text with the edits so far.
    pub fn text(&self, file: &Path) -> Result<Option<String>> {
        match self.edits.iter().find(|edit| edit.file == file) {
            Some(edit) => Ok(edit.new.clone()),
            None => read(file),
        }
    }

    /// Files are written in the order in which they were first set.
    pub fn set(&mut self, file: &Path, new: Option<String>) -> Result<()> {
        match self.edits.iter_mut().find(|edit| edit.file == file) {
            Some(edit) => edit.new = new,
            None => self.edits.push(Edit {
                file: file.into(),
                old: read(file)?,
                new,
            }),
        }
        Ok(())
    }

    /// Drops the edits to a file.
    pub fn leave(&mut self, file: &Path) {
        self.edits.retain(|edit| edit.file != file);
    }

    fn changes(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|edit| edit.old != edit.new)
    }

    /// Fails if a file is read-only, or if another program has saved it since it was read.
    pub fn check(&self) -> Result<()> {
        for Edit { file, old, .. } in self.changes() {
            if read(file)? != *old {
                return Err(unusable(file, "another program has just changed it"));
            }
            check_writable(&target(file)).map_err(|error| unusable(file, error))?;
        }
        Ok(())
    }

    /// If one file cannot be written, those before it get their old text back.
    pub fn commit(&self) -> Result<()> {
        self.check()?;
        let mut started = Vec::new();
        let mut new_folders = Vec::new();
        for edit in self.changes() {
            started.push(edit);
            new_folders.extend(missing_folders(&target(&edit.file)));
            if let Err(error) = write(&edit.file, edit.new.as_deref()) {
                roll_back(&started)?;
                remove_if_empty(new_folders);
                return Err(unusable(&edit.file, error));
            }
        }
        Ok(())
    }
}

/// Tries every file, and fails with the names of those that stay changed.
fn roll_back(edits: &[&Edit]) -> Result<()> {
    let mut failures = Vec::new();
    for Edit { file, old, .. } in edits.iter().rev() {
        let is_unchanged = match old {
            Some(_) => read(file).is_ok_and(|text| text == *old),
            // `read` would fail where a file stands in place of a parent folder.
            None => !file.exists(),
        };
        if !is_unchanged && let Err(error) = write(file, old.as_deref()) {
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

/// Settings are often links into a repository of dotfiles.
fn target(file: &Path) -> PathBuf {
    resolve_links(file).unwrap_or(file.into())
}

/// Those above a file that do not exist yet, the deepest first.
pub fn missing_folders(file: &Path) -> Vec<PathBuf> {
    let missing = file.ancestors().skip(1).take_while(|path| !path.exists());
    missing.map(Path::to_owned).collect()
}

pub fn remove_if_empty(mut folders: Vec<PathBuf>) {
    // In this order, each comes after what it holds.
    folders.sort_by(|one, other| other.cmp(one));
    for folder in folders {
        let _ = std::fs::remove_dir(folder);
    }
}

fn check_writable(file: &Path) -> io::Result<()> {
    // Root could write such a file, and anyone could replace it. But its owner has said not to.
    if file
        .metadata()
        .is_ok_and(|about| about.permissions().readonly())
    {
        return Err(io::Error::other("it is read-only"));
    }
    let folder = file.ancestors().skip(1).find(|path| path.exists());
    let existing = Some(file).filter(|file| file.exists());
    for path in existing.into_iter().chain(folder) {
        rustix::fs::access(path, Access::WRITE_OK).map_err(|errno| {
            io::Error::other(format!("{} is not writable ({errno})", path.display()))
        })?;
    }
    Ok(())
}

fn write(file: &Path, text: Option<&str>) -> io::Result<()> {
    let file = target(file);
    let Some(text) = text else {
        return std::fs::remove_file(file);
    };
    // A new file in its place would split it from its hard links, or take it from its owner.
    let must_stay = file
        .metadata()
        .is_ok_and(|about| about.nlink() > 1 || about.uid() != rustix::process::geteuid().as_raw());
    if must_stay {
        let mut opened = std::fs::OpenOptions::new().write(true).open(file)?;
        opened.write_all(text.as_bytes())?;
        return opened.set_len(text.len() as u64);
    }
    std::fs::create_dir_all(file.parent().unwrap_or(&file))?;
    replace_file(&file, text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_after_the_checks_takes_the_others_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::write(path("edited"), "old").unwrap();
        std::fs::write(path("removed"), "old").unwrap();
        let mut transaction = Transaction::default();
        transaction
            .set(&path("edited"), Some("new".into()))
            .unwrap();
        transaction.set(&path("removed"), None).unwrap();
        transaction.set(&path("a/b"), Some("new".into())).unwrap();
        // By then a file stands where this one's folder should be.
        transaction.set(&path("a/b/c"), Some("new".into())).unwrap();

        let error = transaction.commit().unwrap_err().to_string();
        assert!(error.ends_with("nothing was changed"), "{error}");
        for name in ["edited", "removed"] {
            assert_eq!(read(&path(name)).unwrap().as_deref(), Some("old"));
        }
        assert!(!path("a").exists());
    }
}
