//! Finds a source file that was edited after a service's image was built.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::ignore_failure;
use crate::base::{Json, Result, open_file};
use crate::diagnosis::ContainerEvidence;
use crate::engine::{Engine, FileInfo};

/// The search for source files stops after this many directory entries.
const MAX_ENTRIES: usize = 5000;
/// At most this many files are compared with their copies in the container.
const MAX_COMPARED_FILES: usize = 4;
/// These hold dependencies and build output.
const SKIPPED_DIRS: [&str; 4] = ["node_modules", "target", "venv", "__pycache__"];

/// A file on the host, with the time of its last change.
pub struct DatedFile {
    pub path: PathBuf,
    pub modified: Timestamp,
}

/// Returns the files that exist, the most recently modified first.
pub fn date_files(paths: impl IntoIterator<Item = PathBuf>) -> Vec<DatedFile> {
    let date = |path: PathBuf| {
        let modified = path.metadata().ok()?.modified().ok()?.try_into().ok()?;
        Some(DatedFile { path, modified })
    };
    let mut files: Vec<DatedFile> = paths.into_iter().filter_map(date).collect();
    files.sort_by_key(|file| Reverse(file.modified));
    files
}

/// Returns the files under `dir`, except hidden ones, dependencies and build output.
pub fn list_source_files(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_skipped = name.starts_with('.') || SKIPPED_DIRS.contains(&name.as_ref());
        entry.depth() == 0 || !is_skipped
    };
    WalkDir::new(dir)
        .into_iter()
        .filter_entry(is_source)
        .take(MAX_ENTRIES)
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(DirEntry::into_path)
}

/// Returns when compose last built the container's image, or `None` if compose did not build it.
pub fn last_build_time(container: &ContainerEvidence) -> Option<Timestamp> {
    let image = container
        .newer_image
        .as_ref()
        .or(container.image.as_ref())?;
    let labels = container.labels();
    let default_image_name = format!("{}-{}", labels.project()?, labels.service()?);
    let is_built_by_compose =
        image.config.labels.project().is_some() || container.config().image == default_image_name;
    if !is_built_by_compose {
        return None;
    }
    // A build from the cache changes only the time of the tag.
    let created: Option<Timestamp> = image.created.parse().ok();
    let tagged: Option<Timestamp> = image.metadata.last_tag_time.parse().ok();
    created.max(tagged)
}

/// Returns a file whose edit is missing from the image: the Dockerfile, or a file of which the
/// container has an older copy. `newer_files` are the files that were modified after the build.
pub async fn find_unbuilt_source<'a>(
    engine: &Engine,
    container: &ContainerEvidence,
    service: &Value,
    newer_files: Vec<&'a DatedFile>,
) -> Result<Option<&'a Path>> {
    let Some(build_context) = service["build"]["context"].as_str().map(Path::new) else {
        return Ok(None);
    };
    let dockerfile = build_context.join(service["build"]["dockerfile"].text());
    if let Some(file) = newer_files.iter().find(|file| file.path == dockerfile) {
        return Ok(Some(&file.path));
    }
    for file in newer_files.into_iter().take(MAX_COMPARED_FILES) {
        if engine.why_unsafe_to_read(&container.inspect).is_some() {
            continue;
        }
        for path in likely_copy_paths(container, build_context, &file.path) {
            let copy =
                ignore_failure(engine.file_info(&container.inspect.id, &path).await)?.flatten();
            if copy.is_some_and(|copy| is_outdated_copy(&copy, file)) {
                return Ok(Some(&file.path));
            }
        }
    }
    Ok(None)
}

/// Returns the paths at which the image may have a copy of `file`. They are under the working
/// directory or a directory that the command names, and not on a mount.
fn likely_copy_paths(
    container: &ContainerEvidence,
    build_context: &Path,
    file: &Path,
) -> BTreeSet<String> {
    let Ok(relative) = file.strip_prefix(build_context) else {
        return BTreeSet::new();
    };
    let mut relative_paths = vec![relative];
    // A Dockerfile may copy the contents of a subdirectory, as in `COPY src/ .`.
    let without_first_dir: PathBuf = relative.iter().skip(1).collect();
    if !build_context.join(&without_first_dir).exists() {
        relative_paths.push(&without_first_dir);
    }

    let working_dir = Path::new("/").join(&container.config().working_dir);
    // An argument may be a directory, or a file in one.
    let dirs = container
        .argv
        .iter()
        .map(Path::new)
        .filter(|argument| argument.is_absolute())
        .flat_map(|argument| argument.ancestors().take(2))
        .chain([working_dir.as_path()]);
    dirs.flat_map(|dir| relative_paths.iter().map(|relative| dir.join(relative)))
        .map(|path| path.to_string_lossy().into_owned())
        .filter(|path| container.mount_containing(path).is_none())
        .collect()
}

fn is_outdated_copy(copy: &FileInfo, original: &DatedFile) -> bool {
    !copy.is_dir
        && copy.modified <= original.modified.as_second()
        && !has_same_content(copy, &original.path)
}

/// Compares only the size and the first bytes. An original that cannot be read counts as different.
fn has_same_content(copy: &FileInfo, original: &Path) -> bool {
    let Ok(mut file) = open_file(original) else {
        return false;
    };
    let mut head = vec![0; copy.head.len()];
    file.read_exact(&mut head).is_ok()
        && head == copy.head
        && file
            .metadata()
            .is_ok_and(|metadata| metadata.len() == copy.size)
}
