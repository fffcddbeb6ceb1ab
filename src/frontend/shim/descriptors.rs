//! Handles files that the shell passes as descriptors, as in `--env-file <(…)`.
//!
//! Such a file is a pipe, which can be read only once. Both dtool and docker need what it holds, so it
//! is copied to a private temporary file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

use crate::base::{Error, MAX_FILE_BYTES, Result, is_descriptor};
use crate::effect::{csv_field, csv_fields};
use crate::syntax::{Flag, Invocation};

/// Makes `command` name copies in place of descriptors. Each copy is deleted when its returned path is
/// dropped. Fails if a descriptor cannot be read, or holds more than [`MAX_FILE_BYTES`].
pub fn copy_to_files(command: &mut Invocation) -> Result<Vec<TempPath>> {
    pin_project_dir(command);
    let mut copies = Vec::new();
    for (flag, value) in command
        .compose
        .with_values_mut()
        .chain(command.flags.with_values_mut())
    {
        let Some(path) = file_named_by_flag(flag, value) else {
            continue;
        };
        if !is_descriptor(path.as_ref()) {
            continue;
        }
        let copy = copy_to_temporary_file(&path)
            .map_err(|error| Error::Failed(format!("cannot read {path}: {error}")))?;
        *value = value.replacen(&path, &copy.to_string_lossy(), 1);
        copies.push(copy);
    }
    Ok(copies)
}

/// Compose takes a project's directory and name from where its first file is. If that file is about to
/// be replaced by a copy, this sets `--project-directory`, so that neither changes.
fn pin_project_dir(command: &mut Invocation) {
    let Some(first_file) = command.compose.values(Flag::File).next().map(Path::new) else {
        return;
    };
    if is_descriptor(first_file)
        && !command.compose.has(Flag::ProjectDirectory)
        && let Some(dir) = first_file.parent()
    {
        let dir = dir.display().to_string();
        command.compose.set(Flag::ProjectDirectory, dir);
    }
}

/// The path of the file that docker reads for this flag, if any.
fn file_named_by_flag(flag: Flag, value: &str) -> Option<String> {
    match flag {
        Flag::File | Flag::EnvFile | Flag::EnvFromFile | Flag::LabelFile => Some(value.into()),
        Flag::Secret => csv_field(&csv_fields(value), &["src", "source"]).map(String::from),
        _ => None,
    }
}

fn copy_to_temporary_file(path: &str) -> io::Result<TempPath> {
    let mut copy = NamedTempFile::with_prefix("dtool-")?;
    let length = io::copy(&mut File::open(path)?.take(MAX_FILE_BYTES + 1), &mut copy)?;
    if length > MAX_FILE_BYTES {
        return Err(io::Error::other("larger than the limit of 4 MB"));
    }
    Ok(copy.into_temp_path())
}
