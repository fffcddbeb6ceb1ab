//! Finds the policy files and applies them in order: the built-in policy, the user's file, the
//! `read-only` preset if it is selected, and each project's `.dtool.toml`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::directories::read_error;
use crate::base::{Error, Result, UserDirs, read_file};
use crate::gate::{Authority, Policy, READ_ONLY};

/// The name that selects the read-only preset in place of a file.
pub const READ_ONLY_PRESET: &str = "read-only";
const PROJECT_POLICY_FILE: &str = ".dtool.toml";

/// `selected` is a file to use in place of the user's, or [`READ_ONLY_PRESET`].
///
/// Fails if a file is unreadable or invalid.
pub fn load_policy<'a>(
    selected: Option<&Path>,
    dirs: &UserDirs,
    project_dirs: impl Iterator<Item = &'a PathBuf>,
) -> Result<Policy> {
    let mut policy = Policy::built_in().map_err(Error::failed)?;

    let is_read_only = selected == Some(Path::new(READ_ONLY_PRESET));
    let user_file = match selected {
        Some(file) if !is_read_only => Some(file.to_owned()),
        _ => Some(dirs.policy_file()).filter(|file| is_present(file)),
    };
    if let Some(file) = user_file {
        policy = apply_file(policy, &file, Authority::Owner)?;
    }

    if is_read_only {
        policy = policy
            .with_file(READ_ONLY_PRESET, READ_ONLY, Authority::Project)
            .map_err(Error::failed)?;
    }

    let project_files: BTreeSet<PathBuf> = project_dirs
        .map(|dir| dir.join(PROJECT_POLICY_FILE))
        .filter(|file| is_present(file))
        .collect();
    for file in &project_files {
        policy = apply_file(policy, file, Authority::Project)?;
    }
    Ok(policy)
}

/// A dangling symlink counts as present, so that it is an error and not a silent default.
fn is_present(file: &Path) -> bool {
    file.symlink_metadata().is_ok()
}

fn apply_file(policy: Policy, file: &Path, authority: Authority) -> Result<Policy> {
    let text = read_file(file).map_err(|error| read_error(file, &error))?;
    policy
        .with_file(&file.to_string_lossy(), &text, authority)
        .map_err(Error::failed)
}
