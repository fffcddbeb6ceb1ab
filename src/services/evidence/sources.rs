//! Whether a service's image was built before its sources were last edited.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::optional;
use crate::base::{Json, Result, open_file};
use crate::diagnosis::ContainerEvidence;
use crate::engine::{Engine, FileInfo};

/// So many entries of a project's folder are looked at for one that is newer than its image.
const MAX_ENTRIES: usize = 5000;
const MAX_SOURCES: usize = 4;

pub fn source_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !name.starts_with('.')
                && !["node_modules", "target", "venv", "__pycache__"].contains(&&*name)
    };
    let entries = walkdir::WalkDir::new(folder)
        .into_iter()
        .filter_entry(is_source);
    let files = entries
        .take(MAX_ENTRIES)
        .flatten()
        .filter(|it| it.file_type().is_file());
    files.map(walkdir::DirEntry::into_path)
}

/// When compose last built its image, which a build from the cache shows only in the tag.
pub fn built(dossier: &ContainerEvidence) -> Option<Timestamp> {
    let image = dossier.newer_image.as_ref().or(dossier.image.as_ref())?;
    let labels = &dossier.container.config.labels;
    let own_name = format!("{}-{}", labels.project()?, labels.service()?);
    let is_built =
        image.config.labels.project().is_some() || dossier.container.config.image == own_name;
    let times = [&image.created, &image.metadata.last_tag_time].map(|it| it.parse().ok());
    times.into_iter().max()?.filter(|_| is_built)
}

/// Of the files that are `newer` than the image, its Dockerfile, or one of which it holds an older copy.
pub async fn unbuilt_source<'a>(
    engine: &Engine,
    dossier: &ContainerEvidence,
    service: &Value,
    newer: Vec<&'a (PathBuf, Timestamp)>,
) -> Result<Option<&'a Path>> {
    let Some(context) = service["build"]["context"].as_str().map(Path::new) else {
        return Ok(None);
    };
    let dockerfile = context.join(service["build"]["dockerfile"].text());
    if let Some((path, _)) = newer.iter().find(|it| it.0 == dockerfile) {
        return Ok(Some(path));
    }
    for (path, modified) in newer
        .into_iter()
        .take(MAX_SOURCES)
        .filter(|_| engine.reading_obstacle(&dossier.container).is_none())
    {
        for place in places(dossier, context, path) {
            let copy = optional(engine.file_info(&dossier.container.id, &place).await)?.flatten();
            if copy.is_some_and(|it| {
                !it.is_folder && it.modified <= modified.as_second() && differs(&it, path)
            }) {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}

/// Where a copy of a file would be: under the working folder, or a folder that the command names.
fn places(dossier: &ContainerEvidence, context: &Path, file: &Path) -> BTreeSet<String> {
    let Ok(relative) = file.strip_prefix(context) else {
        return BTreeSet::new();
    };
    // A Dockerfile may copy the contents of a subfolder.
    let inner =
        Some(PathBuf::from_iter(relative.iter().skip(1))).filter(|it| !context.join(it).exists());
    let named = dossier
        .argv
        .iter()
        .map(Path::new)
        .filter(|it| it.is_absolute());
    let home = Path::new("/").join(&dossier.container.config.working_dir);
    let folders = named
        .flat_map(|it| it.ancestors().take(2))
        .chain([home.as_path()]);
    let places = folders.flat_map(|folder| {
        inner
            .iter()
            .map(|it| folder.join(it))
            .chain([folder.join(relative)])
    });
    let places = places.map(|it| it.to_string_lossy().into_owned());
    places.filter(|it| dossier.mount_of(it).is_none()).collect()
}

/// As far as the size and the first bytes tell.
fn differs(copy: &FileInfo, file: &Path) -> bool {
    let mut head = vec![0; copy.head.len()];
    let size = open_file(file).and_then(|mut it| it.read_exact(&mut head).and(it.metadata()));
    !size.is_ok_and(|it| it.len() == copy.size) || head != copy.head
}
