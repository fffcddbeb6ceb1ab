//! The files that errors name, and the sources of binds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{EvidenceCollector, optional};
use crate::base::Result;
use crate::diagnosis::{BindSource, Evidence, follow_up_probes};
use crate::effect::Sandbox;
use crate::model::{Container, Mount};

/// For one container, at one look.
const MAX_FILES: usize = 16;

fn binds(container: &Container) -> impl Iterator<Item = &Mount> {
    container.mounts.iter().filter(|it| it.r#type == "bind")
}

/// By their destinations, as far as they are on this machine.
pub fn sources(container: &Container, sandbox: Sandbox<'_>) -> BTreeMap<String, BindSource> {
    let source = |mount: &Mount| {
        let path = Path::new(&mount.source);
        let metadata = path.metadata().ok()?;
        let source = BindSource {
            is_file: metadata.is_file(),
            is_empty_folder: metadata.is_dir()
                && path.read_dir().is_ok_and(|mut it| it.next().is_none()),
            modified: metadata.modified().ok()?.try_into().ok()?,
        };
        Some((mount.destination.clone(), source))
    };
    binds(container)
        .filter(|_| sandbox.is_this_machine)
        .filter_map(source)
        .collect()
}

impl EvidenceCollector<'_> {
    pub(super) async fn fetch_files(
        self,
        inquest: &mut Evidence,
        troubled: &BTreeSet<usize>,
    ) -> Result<()> {
        let seen = &*inquest;
        let dossiers = troubled.iter().filter_map(|it| seen.containers.get(*it));
        let fetched = self
            .engine
            .for_each_concurrently(dossiers, |dossier| async move {
                let mut paths = BTreeSet::from_iter(
                    follow_up_probes(seen, dossier)
                        .paths
                        .into_iter()
                        .take(MAX_FILES),
                );
                paths.retain(|it| !dossier.files.contains_key(it));
                if !paths.is_empty() && self.engine.reading_obstacle(&dossier.container).is_some() {
                    return Ok((dossier.index, None));
                }
                let mut files = Vec::new();
                for path in paths {
                    let inode =
                        optional(self.engine.file_info(&dossier.container.id, &path).await)?;
                    files.extend(inode.map(|it| (path, it)));
                }
                Ok((dossier.index, Some(files)))
            });
        for (index, files) in fetched.await? {
            let unchecked =
                "files, since the sources of its bind mounts are not all visible from here"
                    .to_owned();
            match (inquest.containers.get_mut(index), files) {
                (Some(dossier), Some(files)) => dossier.files.extend(files),
                (Some(dossier), None) if !dossier.unchecked.contains(&unchecked) => {
                    dossier.unchecked.push(unchecked)
                }
                _ => {}
            }
        }
        Ok(())
    }
}
