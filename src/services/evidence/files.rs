//! Looks up files: in a container those that the rules ask for, and on the host the sources of its
//! bind mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{EvidenceCollector, ignore_failure};
use crate::base::Result;
use crate::diagnosis::{BindSource, ContainerEvidence, Evidence, follow_up_probes};
use crate::engine::FileInfo;
use crate::model::Container;

/// The most paths that are looked up in one container in one round.
const MAX_FILES: usize = 16;
const FILES_UNCHECKED: &str =
    "files, since the sources of its bind mounts are not all visible from here";

/// What is at each path. `None` means that nothing exists there.
type FilesByPath = BTreeMap<String, Option<FileInfo>>;

/// Returns the bind mount sources that exist on this machine, by mount destination.
pub fn read_bind_sources(container: &Container) -> BTreeMap<String, BindSource> {
    container
        .mounts
        .iter()
        .filter(|mount| mount.is_bind())
        .filter_map(|mount| {
            let source = read_bind_source(Path::new(&mount.source))?;
            Some((mount.destination.clone(), source))
        })
        .collect()
}

fn read_bind_source(path: &Path) -> Option<BindSource> {
    let metadata = path.metadata().ok()?;
    Some(BindSource {
        is_file: metadata.is_file(),
        is_empty_dir: metadata.is_dir()
            && path
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_none()),
        modified: metadata.modified().ok()?.try_into().ok()?,
    })
}

impl EvidenceCollector<'_> {
    /// Adds the files that the rules ask for to the containers with the indices in `troubled`.
    pub(super) async fn fetch_files(
        self,
        evidence: &mut Evidence,
        troubled: &BTreeSet<usize>,
    ) -> Result<()> {
        let collected = &*evidence;
        let containers: Vec<&ContainerEvidence> = troubled
            .iter()
            .filter_map(|index| collected.containers.get(*index))
            .collect();
        let fetched = self
            .engine
            .for_each_concurrently(containers, |container| async move {
                Ok((
                    container.index,
                    self.fetch_new_files(collected, container).await?,
                ))
            });
        for (index, files) in fetched.await? {
            let Some(container) = evidence.containers.get_mut(index) else {
                continue;
            };
            if let Some(files) = files {
                container.files.extend(files);
            } else if !container
                .unchecked
                .iter()
                .any(|note| note == FILES_UNCHECKED)
            {
                container.unchecked.push(FILES_UNCHECKED.into());
            }
        }
        Ok(())
    }

    /// Looks up the paths that the rules ask for and that the evidence does not have yet.
    /// Returns `None` if there are any, but the container's files cannot be read safely.
    async fn fetch_new_files(
        self,
        evidence: &Evidence,
        container: &ContainerEvidence,
    ) -> Result<Option<FilesByPath>> {
        let paths: BTreeSet<String> = follow_up_probes(evidence, container)
            .paths
            .into_iter()
            .take(MAX_FILES)
            .filter(|path| !container.files.contains_key(path))
            .collect();
        if !paths.is_empty() && self.engine.why_unsafe_to_read(&container.inspect).is_some() {
            return Ok(None);
        }
        let mut files = FilesByPath::new();
        for path in paths {
            let lookup = self.engine.file_info(&container.inspect.id, &path).await;
            if let Some(file) = ignore_failure(lookup)? {
                files.insert(path, file);
            }
        }
        Ok(Some(files))
    }
}
