//! The roots: the host directories that a command may read or mount without approval.
//!
//! Docker removes `..` from a path before it follows symlinks in some places, and afterwards in
//! others. So every check here looks at both resolutions of a path, and goes by the less safe one.
//! All paths that are passed in must be absolute.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::{fold_case, normalize_path, resolve_links};

#[derive(Clone, Debug, Default)]
pub struct Roots {
    /// With symlinks resolved.
    dirs: Vec<PathBuf>,
    /// dtool's own policy and approvals, which no command may write without approval. Case-folded.
    dtool_paths: Vec<PathBuf>,
    /// Case-folded.
    trash: Option<PathBuf>,
}

/// How a path overlaps with a directory.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    /// The path contains the directory.
    Contains,
    /// The path is the directory, or is inside it.
    Inside,
}

impl Roots {
    /// `dtool_paths` are where dtool stores its policy and approvals. A path that cannot be resolved
    /// is left out.
    pub fn new(dirs: &[PathBuf], dtool_paths: &[PathBuf]) -> Self {
        let dtool_paths = dtool_paths.iter().filter_map(|path| resolve_links(path));
        Self {
            dirs: dirs.iter().filter_map(|dir| resolve_links(dir)).collect(),
            dtool_paths: dtool_paths.map(|path| fold_case(&path)).collect(),
            trash: None,
        }
    }

    pub fn with_trash(self, dir: &Path) -> Self {
        let trash = resolve_links(dir).map(|path| fold_case(&path));
        Self { trash, ..self }
    }

    pub fn dirs(&self) -> &[PathBuf] {
        &self.dirs
    }

    /// Whether a path stays inside a root. One that cannot be resolved does not.
    pub fn contains(&self, path: &Path) -> bool {
        all_resolutions(path, |resolved| self.root_of(resolved).is_some())
    }

    /// Returns the outermost root that contains `path`, whose symlinks must be resolved already.
    pub fn root_of(&self, path: &Path) -> Option<&Path> {
        let containing = self.dirs.iter().filter(|root| path.starts_with(root));
        containing
            .min_by_key(|root| root.components().count())
            .map(PathBuf::as_path)
    }

    /// Returns the parts of the roots that a mount of `path` exposes: the path itself if it is inside
    /// a root, and otherwise the roots below it.
    pub fn exposed_by(&self, path: &Path) -> Vec<PathBuf> {
        let mut exposed = Vec::new();
        for resolved in resolutions(path).flatten() {
            if self.root_of(&resolved).is_some() {
                exposed.push(resolved);
            } else {
                let roots_below = self.dirs.iter().filter(|root| root.starts_with(&resolved));
                exposed.extend(roots_below.cloned());
            }
        }
        exposed
    }

    /// Returns each resolution of `path`, and the path as it is written, relative to the innermost
    /// root. That root is used because a root may itself be inside an agent's settings directory.
    pub(super) fn relative_paths(&self, path: &Path) -> Vec<PathBuf> {
        let candidates = resolutions(path).flatten().chain([normalize_path(path)]);
        candidates
            .filter_map(|candidate| self.strip_innermost_root(&candidate))
            .collect()
    }

    fn strip_innermost_root(&self, path: &Path) -> Option<PathBuf> {
        self.dirs
            .iter()
            .filter_map(|root| path.strip_prefix(root).ok())
            .min_by_key(|relative| relative.components().count())
            .map(Path::to_owned)
    }

    /// Whether writing at or below a path could change dtool's policy or approvals.
    pub(super) fn overlaps_dtool_files(&self, path: &Path) -> bool {
        case_folded_resolutions(path).any(|resolved| {
            let mut dtool_paths = self.dtool_paths.iter();
            dtool_paths.any(|dtool_path| overlap(&resolved, dtool_path).is_some())
        })
    }

    pub(super) fn overlap_with_trash(&self, path: &Path) -> Option<Overlap> {
        let trash = self.trash.as_ref()?;
        case_folded_resolutions(path)
            .filter_map(|resolved| overlap(&resolved, trash))
            .max()
    }

    /// Whether a path is below the temporary directory, and neither inside nor above the home directory.
    pub fn is_scratch(&self, path: &Path) -> bool {
        let temp_dirs = [std::env::temp_dir(), "/tmp".into()].map(|dir| resolve_links(&dir));
        let home = std::env::home_dir().and_then(|home| resolve_links(&home));

        all_resolutions(path, |resolved| {
            let is_below = |dir: &PathBuf| resolved.starts_with(dir) && resolved != dir;
            let home_overlap = home.as_ref().and_then(|home| overlap(resolved, home));
            temp_dirs.iter().flatten().any(is_below) && home_overlap.is_none()
        })
    }

    /// Whether a path is a temporary file or directory as `mktemp` leaves it: owned by the user, and
    /// still empty. A container can neither read nor destroy anything there.
    pub(super) fn is_fresh_temp_path(&self, path: &Path) -> bool {
        let Ok(metadata) = path.metadata() else {
            return false;
        };
        let is_empty = match path.read_dir() {
            Ok(mut entries) => entries.next().is_none(),
            Err(_) => metadata.is_file() && metadata.len() == 0,
        };
        let is_owned_by_user = metadata.uid() == rustix::process::geteuid().as_raw();

        // Other programs may fill a shared directory later. But scripts often widen the permissions
        // of their own one for a container's user, so the default name of `mktemp` counts too.
        let is_private = metadata.mode() & 0o077 == 0;
        let has_mktemp_name = path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp."));

        is_empty && is_owned_by_user && (is_private || has_mktemp_name) && self.is_scratch(path)
    }
}

fn overlap(path: &Path, dir: &Path) -> Option<Overlap> {
    if path.starts_with(dir) {
        Some(Overlap::Inside)
    } else if dir.starts_with(path) {
        Some(Overlap::Contains)
    } else {
        None
    }
}

/// Resolves a path in both ways that docker does. An item is `None` if that way fails.
fn resolutions(path: &Path) -> impl Iterator<Item = Option<PathBuf>> {
    [resolve_links(path), resolve_links(&normalize_path(path))].into_iter()
}

/// Whether both resolutions of a path succeed and satisfy `predicate`.
fn all_resolutions(path: &Path, predicate: impl Fn(&Path) -> bool) -> bool {
    resolutions(path).all(|resolved| resolved.as_deref().is_some_and(&predicate))
}

fn case_folded_resolutions(path: &Path) -> impl Iterator<Item = PathBuf> {
    resolutions(path).flatten().map(|path| fold_case(&path))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn symlinks_and_parent_components_cannot_escape_a_root() {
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
            assert!(roots.overlaps_dtool_files(&root.join(private)), "{private}");
        }
        assert!(!roots.overlaps_dtool_files(&root.join("a/b")));
    }
}
