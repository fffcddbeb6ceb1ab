//! Files that the shell gives as pipes, as in `--env-file <(…)`. A pipe can be read only once, and both
//! dtool and docker need what it holds, so both get a private copy.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

use crate::base::{Error, MAX_FILE_BYTES, Result, is_descriptor};
use crate::effect::{csv_field, csv_fields};
use crate::syntax::{Flag, Invocation};

/// Makes `command` name copies in place of descriptors. Each copy lasts as long as its returned path.
pub fn copy_to_files(command: &mut Invocation) -> Result<Vec<TempPath>> {
    // Compose takes the folder and the name of a project from where its first file is.
    let project_folder = command
        .compose
        .values(Flag::File)
        .next()
        .map(Path::new)
        .filter(|file| is_descriptor(file))
        .and_then(Path::parent)
        .map(|folder| folder.display().to_string());
    if let Some(folder) = project_folder
        && !command.compose.has(Flag::ProjectDirectory)
    {
        command.compose.set(Flag::ProjectDirectory, folder);
    }
    let mut copies = Vec::new();
    for (flag, value) in command.compose.texts_mut().chain(command.flags.texts_mut()) {
        let Some(path) = file_read_by(flag, value).filter(|path| is_descriptor(path.as_ref()))
        else {
            continue;
        };
        let copy = copy_of(&path)
            .map_err(|error| Error::Failed(format!("cannot read {path}: {error}")))?;
        *value = value.replacen(&path, &copy.to_string_lossy(), 1);
        copies.push(copy);
    }
    Ok(copies)
}

fn file_read_by(flag: Flag, value: &str) -> Option<String> {
    match flag {
        Flag::File | Flag::EnvFile | Flag::EnvFromFile | Flag::LabelFile => Some(value.into()),
        Flag::Secret => csv_field(&csv_fields(value), &["src", "source"]).map(String::from),
        _ => None,
    }
}

fn copy_of(path: &str) -> io::Result<TempPath> {
    let mut copy = NamedTempFile::with_prefix("dtool-")?;
    let length = io::copy(&mut File::open(path)?.take(MAX_FILE_BYTES + 1), &mut copy)?;
    if length > MAX_FILE_BYTES {
        return Err(io::Error::other("larger than the limit of 4 MB"));
    }
    Ok(copy.into_temp_path())
}
