//! Chooses the path by which a client's settings refer to dtool, so that it survives an upgrade.
//!
//! A symlink is better than the file behind it: a package manager keeps its symlink in place, and
//! moves that file with each version.

use std::path::{Path, PathBuf};

use super::{env_path, home_dir};
use crate::base::{Error, Result, normalize_path, own_binary};

/// Directories in which `uvx`, `pipx run` and `npx` cache the programs that they run.
const RUNNER_CACHE_DIRS: [&str; 4] = ["archive-v0", "environments-v2", "pipx/.cache", "_npx"];

/// The absolute path by which this process was started, with symlinks unresolved. If `argv[0]` does not
/// lead to this binary, returns the binary's real path.
pub fn invocation_path() -> Option<PathBuf> {
    let argv0 = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let is_bare_name = argv0.components().count() == 1;
    let path = if is_bare_name {
        which::which_global(argv0).ok()
    } else {
        std::path::absolute(argv0).ok()
    };
    path.map(|path| normalize_path(&path))
        .filter(|path| is_own_binary(path))
        .or_else(|| own_binary().ok())
}

/// The path to store in a client's settings. It is `invoked_path` or a `dtool` on the PATH, if one of
/// those is a symlink to this binary, and otherwise the binary's real path.
///
/// Fails if the binary is in a temporary directory, from which it will soon be deleted.
pub fn stable_path(invoked_path: &Path) -> Result<PathBuf> {
    let real_path = own_binary().map_err(Error::failed)?;
    if is_temporary(&real_path) {
        return Err(Error::Failed(format!(
            "{} is a temporary copy, and docker would stop working in your clients once it is deleted. \
             Install dtool first, as with uv tool install or pipx install, and then run dtool setup",
            real_path.display()
        )));
    }
    let on_path = which::which_all_global("dtool").into_iter().flatten();
    let mut candidates = std::iter::once(invoked_path.to_owned()).chain(on_path);
    let symlink = candidates.find(|path| {
        path.is_absolute() && *path != real_path && is_own_binary(path) && !is_temporary(path)
    });
    Ok(symlink.unwrap_or(real_path))
}

fn is_own_binary(path: &Path) -> bool {
    path.canonicalize()
        .is_ok_and(|real_path| own_binary().is_ok_and(|own| own == real_path))
}

fn is_temporary(path: &Path) -> bool {
    let is_runner_cache = |dir: &Path| RUNNER_CACHE_DIRS.iter().any(|name| dir.ends_with(name));
    if path.ancestors().any(is_runner_cache) {
        return true;
    }
    let temporary_dirs = [
        env_path("XDG_CACHE_HOME").unwrap_or(home_dir().join(".cache")),
        home_dir().join("Library/Caches"),
        std::env::temp_dir(),
        "/tmp".into(),
    ];
    let home = home_dir().canonicalize().unwrap_or_default();
    // If the home directory is in the same temporary one, the settings do not outlive the binary.
    temporary_dirs
        .iter()
        .filter_map(|dir| dir.canonicalize().ok())
        .any(|dir| path.starts_with(&dir) && !home.starts_with(&dir))
}
