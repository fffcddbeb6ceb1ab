//! Under which path a client's settings name dtool, so that they still find it after an upgrade.

use std::path::{Path, PathBuf};

use super::{home, path_in};
use crate::base::{Error, Result, normalize_path, own_binary};

/// Parts of a path that only a tool's cache has: that of `uvx`, `pipx run` or `npx`.
const CACHE_FOLDERS: [&str; 4] = ["archive-v0", "environments-v2", "pipx/.cache", "_npx"];

fn is_own_binary(path: &Path) -> bool {
    let real = path.canonicalize().ok();
    real.is_some() && real == own_binary().ok()
}

/// The path by which this process was started. Links are not followed: a package manager keeps its link
/// in place, and moves the file behind it with each version.
pub fn as_started() -> Option<PathBuf> {
    let name = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let path = match name.components().count() {
        1 => which::which_global(name).ok(),
        _ => std::path::absolute(name).ok(),
    };
    let path = path.map(|path| normalize_path(&path));
    path.filter(|path| is_own_binary(path))
        .or_else(|| own_binary().ok())
}

/// The path to store for `binary`: a link to it on the PATH, if there is one.
///
/// # Errors
/// If it lies where it will soon be deleted.
pub fn lasting_path(binary: &Path) -> Result<PathBuf> {
    let real = own_binary().map_err(Error::failed)?;
    if is_temporary(&real) {
        return Err(Error::Failed(format!(
            "{} is a temporary copy, and docker would stop working in your clients once it is deleted. \
             Install dtool first, as with uv tool install or pipx install, and then run dtool setup",
            real.display()
        )));
    }
    let on_path = which::which_all_global("dtool").into_iter().flatten();
    let mut candidates = std::iter::once(binary.to_owned()).chain(on_path);
    let link = candidates.find(|path| {
        path.is_absolute() && *path != real && is_own_binary(path) && !is_temporary(path)
    });
    Ok(link.unwrap_or(real))
}

fn is_temporary(path: &Path) -> bool {
    let is_cache = |folder: &Path| CACHE_FOLDERS.iter().any(|name| folder.ends_with(name));
    if path.ancestors().any(is_cache) {
        return true;
    }
    let folders = [
        path_in("XDG_CACHE_HOME").unwrap_or(home().join(".cache")),
        home().join("Library/Caches"),
        std::env::temp_dir(),
        "/tmp".into(),
    ];
    let home = home().canonicalize().unwrap_or_default();
    let mut folders = folders.iter().filter_map(|path| path.canonicalize().ok());
    // Where the home folder is temporary too, the settings do not outlive the binary.
    folders.any(|folder| path.starts_with(&folder) && !home.starts_with(&folder))
}
