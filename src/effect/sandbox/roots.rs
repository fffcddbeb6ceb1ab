//! The folders that a command may read or mount unasked.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::{fold_case, normalize_path, resolve_links};

#[derive(Clone, Debug, Default)]
pub struct Roots {
    dirs: Vec<PathBuf>,
    /// dtool's own policy and approvals, which no command may write unasked. Caseless, as is the trash.
    private: Vec<PathBuf>,
    trash: Option<PathBuf>,
}

/// Where a path lies with regard to a folder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    Around,
    Inside,
}

impl Roots {
    pub fn new(folders: &[PathBuf], private: &[PathBuf]) -> Self {
        let private = private.iter().filter_map(|path| resolve_links(path));
        Self {
            dirs: folders
                .iter()
                .filter_map(|path| resolve_links(path))
                .collect(),
            private: private.map(|path| fold_case(&path)).collect(),
            trash: None,
        }
    }

    pub fn with_trash(self, folder: &Path) -> Self {
        let trash = resolve_links(folder).map(|path| fold_case(&path));
        Self { trash, ..self }
    }

    pub(super) fn meets_trash(&self, path: &Path) -> Option<Overlap> {
        let trash = self.trash.as_ref()?;
        let overlap = |path: PathBuf| match path.starts_with(trash) {
            true => Some(Overlap::Inside),
            false => trash.starts_with(path).then_some(Overlap::Around),
        };
        caseless_readings(path).filter_map(overlap).max()
    }

    /// The parts of the roots that a mount of an absolute path lays open.
    pub fn opened_by(&self, path: &Path) -> Vec<PathBuf> {
        let opened = |path: PathBuf| match self.root_of(&path) {
            Some(_) => vec![path],
            None => Vec::from_iter(self.dirs.iter().filter(|it| it.starts_with(&path)).cloned()),
        };
        readings(path).flatten().flat_map(opened).collect()
    }

    pub fn dirs(&self) -> &[PathBuf] {
        &self.dirs
    }

    /// Whether an absolute path stays inside a root.
    pub fn contains(&self, path: &Path) -> bool {
        readings(path).all(|path| path.is_some_and(|path| self.root_of(&path).is_some()))
    }

    /// Whether an absolute path lies below the temporary folder, and has nothing to do with the home folder.
    pub fn is_scratch(&self, path: &Path) -> bool {
        let folders = [std::env::temp_dir(), "/tmp".into()].map(|it| resolve_links(&it));
        let home = std::env::home_dir().and_then(|home| resolve_links(&home));
        readings(path).all(|path| {
            path.is_some_and(|path| {
                let is_below = |folder: &PathBuf| path.starts_with(folder) && path != *folder;
                let overlaps = |home: &PathBuf| path.starts_with(home) || home.starts_with(&path);
                folders.iter().flatten().any(is_below) && !home.iter().any(overlaps)
            })
        })
    }

    /// Whether an absolute path is a scratch file or folder as `mktemp` leaves it: the user's own, and
    /// still empty. A container can neither read nor destroy anything there.
    pub fn is_new_scratch(&self, path: &Path) -> bool {
        let Ok(metadata) = path.metadata() else {
            return false;
        };
        let is_empty = match path.read_dir() {
            Ok(mut entries) => entries.next().is_none(),
            Err(_) => metadata.is_file() && metadata.len() == 0,
        };
        let is_own = metadata.uid() == rustix::process::geteuid().as_raw();
        // Other programs may fill a shared folder later. Scripts do open up their own for a container's user.
        let is_private = metadata.mode() & 0o077 == 0;
        let has_default_name = path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp."));
        is_empty && is_own && (is_private || has_default_name) && self.is_scratch(path)
    }

    /// Whether writing at or below an absolute path could change dtool's own files.
    pub fn is_private(&self, path: &Path) -> bool {
        caseless_readings(path).any(|path| {
            let overlaps = |own: &PathBuf| own.starts_with(&path) || path.starts_with(own);
            self.private.iter().any(overlaps)
        })
    }

    /// Where an absolute path leads, from the nearest root: a root may itself lie in a client's folder.
    pub fn below(&self, path: &Path) -> Vec<PathBuf> {
        let from_root = |path: PathBuf| {
            let rests = self.dirs.iter().flat_map(|root| path.strip_prefix(root));
            let nearest = rests.min_by_key(|rest| rest.components().count());
            nearest.map(Path::to_owned)
        };
        let spellings = readings(path).flatten().chain([normalize_path(path)]);
        spellings.filter_map(from_root).collect()
    }

    /// The widest root that holds a resolved path.
    pub fn root_of(&self, path: &Path) -> Option<&Path> {
        let holding = self.dirs.iter().filter(|root| path.starts_with(root));
        holding
            .min_by_key(|root| root.components().count())
            .map(PathBuf::as_path)
    }
}

/// Docker drops `..` before it follows links in some places and after in others.
fn readings(path: &Path) -> impl Iterator<Item = Option<PathBuf>> {
    [resolve_links(path), resolve_links(&normalize_path(path))].into_iter()
}

fn caseless_readings(path: &Path) -> impl Iterator<Item = PathBuf> {
    readings(path).flatten().map(|path| fold_case(&path))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_dots_do_not_lead_out_unnoticed() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().join("project");
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("/etc", root.join("out")).unwrap();
        symlink("../nowhere", root.join("dangling")).unwrap();
        symlink("a/b", root.join("deep")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let roots = Roots::new(std::slice::from_ref(&root), &[root.join("a/state")]);

        for inside in ["a/b", "deep/new/file", "new/../other"] {
            assert!(roots.contains(&root.join(inside)), "{inside}");
        }
        for outside in [
            "out",
            "out/../x",
            "dangling",
            "deep/../../x",
            "loop",
            "../project-b",
        ] {
            assert!(!roots.contains(&root.join(outside)), "{outside}");
        }
        for private in ["a/state/waiting", "deep/../state", "a", "."] {
            assert!(roots.is_private(&root.join(private)), "{private}");
        }
        assert!(!roots.is_private(&root.join("a/b")));
    }
}
