//! How compose turns a name into the path of a file, and which files it looks for by default.

use std::path::{Path, PathBuf};

use crate::base::{Error, Result, normalize_path};

/// In compose's order of preference.
const COMPOSE_FILE_NAMES: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yml",
    "docker-compose.yaml",
];
const OVERRIDE_FILE_NAMES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];

/// Returns the nearest compose file in `start` or above it, and the override file beside that.
pub fn default_compose_files(start: &Path) -> Vec<PathBuf> {
    for dir in start.ancestors() {
        if let Some(file) = first_existing(dir, COMPOSE_FILE_NAMES) {
            let mut files = vec![file];
            files.extend(first_existing(dir, OVERRIDE_FILE_NAMES));
            return files;
        }
    }
    Vec::new()
}

fn first_existing(dir: &Path, names: [&str; 4]) -> Option<PathBuf> {
    names
        .into_iter()
        .map(|name| dir.join(name))
        .find(|file| file.is_file())
}

/// Resolves a name against `base`. Fails with [`Error::CannotJudge`] for one that compose would
/// have to fetch or expand first.
pub fn local_path(name: &str, base: &Path) -> Result<PathBuf> {
    let is_remote =
        name.contains("://") || name.starts_with("git@") || name.starts_with("github.com/");
    let needs_expansion = name.contains('$') || name.starts_with('~');
    if is_remote || needs_expansion {
        return Err(Error::cannot_judge(
            format!("the compose file {name} cannot be judged before it is fetched or expanded"),
            "use a plain local path",
        ));
    }
    Ok(normalize_path(&base.join(name)))
}

/// Resolves the name of an env file against `base`. Compose itself expands a `~` in such a name.
pub fn env_file_path(name: &str, base: &Path) -> PathBuf {
    if let Some(rest) = name.strip_prefix('~')
        && let Some(home) = std::env::home_dir()
    {
        return normalize_path(&home.join(rest.trim_start_matches('/')));
    }
    normalize_path(&base.join(name))
}
