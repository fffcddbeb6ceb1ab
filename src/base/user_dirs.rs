//! The locations of dtool's configuration, state and shims in the user's home directory.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

/// The last components of the path that [`UserDirs::shims`] returns.
const SHIMS_SUFFIX: &str = "dtool/shims";

#[derive(Clone, Debug)]
pub struct UserDirs {
    /// Holds the user's policy.
    pub config: PathBuf,
    /// Holds the audit log, pending approval requests and saved output.
    pub state: PathBuf,
}

impl UserDirs {
    /// Finds the current user's directories, by the XDG conventions. It does not create them.
    ///
    /// Fails if the user has no home directory.
    pub fn of_user() -> Result<Self, etcetera::HomeDirError> {
        let base = etcetera::choose_base_strategy()?;
        Ok(Self {
            config: base.config_dir().join("dtool"),
            state: base.state_dir().unwrap_or(base.data_dir()).join("dtool"),
        })
    }

    /// Returns the directory that has one subdirectory of shims for each dtool binary.
    pub fn shims(&self) -> PathBuf {
        self.state.with_file_name(SHIMS_SUFFIX)
    }

    pub fn policy_file(&self) -> PathBuf {
        self.config.join("policy.toml")
    }
}

/// Returns whether `path` is one binary's directory of shims, or is inside one.
pub fn is_in_shim_dir(path: &Path) -> bool {
    let mut parents = path.ancestors().skip(1);
    parents.any(|parent| parent.ends_with(SHIMS_SUFFIX))
}
