//! Finds the project that a directory belongs to.

use std::path::{Path, PathBuf};

use super::read_file;

/// Whether `dir` can be a project: it is not `/`, the home directory, or a directory above that.
///
/// Some clients start dtool in one of those, and nobody means it as a project.
pub fn can_be_project(dir: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    dir.parent().is_some() && !home.is_some_and(|home| home.starts_with(dir))
}

/// Returns the top of the git working tree around `dir`, if that can be a project.
pub fn repository_of(dir: &Path) -> Option<&Path> {
    dir.ancestors()
        .find(|dir| dir.join(".git").exists())
        .filter(|dir| can_be_project(dir))
}

/// If `dir` is the top of a linked git worktree, returns the repository's main working tree.
pub fn main_worktree_of(dir: &Path) -> Option<PathBuf> {
    let link = read_file(&dir.join(".git")).ok()?;
    let git_dir = dir.join(link.strip_prefix("gitdir:")?.trim());
    // A submodule has the same kind of link, but no common directory.
    let common_dir = read_file(&git_dir.join("commondir")).ok()?;
    let common_dir = git_dir.join(common_dir.trim()).canonicalize().ok()?;
    if common_dir.ends_with(".git") {
        common_dir.parent().map(Path::to_owned)
    } else {
        // The repository is bare.
        Some(common_dir)
    }
}
