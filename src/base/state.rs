//! dtool's own folders, which only the user can read.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;

/// How the path of the folder ends that has a folder of shims for each dtool binary.
const SHIMS: &str = "dtool/shims";

#[derive(Clone, Debug)]
pub struct UserDirs {
    /// Holds the user's policy.
    pub config: PathBuf,
    /// Holds the audit log, waiting requests and kept output.
    pub state: PathBuf,
}

impl UserDirs {
    pub fn of_user() -> Result<Self, etcetera::HomeDirError> {
        let base = etcetera::choose_base_strategy()?;
        Ok(Self {
            config: base.config_dir().join("dtool"),
            state: base.state_dir().unwrap_or(base.data_dir()).join("dtool"),
        })
    }

    pub fn shims(&self) -> PathBuf {
        self.state.with_file_name(SHIMS)
    }

    pub fn policy_file(&self) -> PathBuf {
        self.config.join("policy.toml")
    }
}

/// Whether a path is a folder of shims, or lies in one.
pub fn is_in_shim_dir(path: &Path) -> bool {
    path.ancestors().skip(1).any(|above| above.ends_with(SHIMS))
}

/// Also closes a folder that exists and is open to others.
pub fn create_private_dir(path: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    use std::os::unix::fs::PermissionsExt;
    let mode = path.metadata()?.permissions().mode();
    if mode & 0o077 != 0 {
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o700))?;
    }
    Ok(())
}

/// Moves the file into place whole, so that no reader sees half of it.
pub fn write_private_json(file: &Path, content: &impl serde::Serialize) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    create_private_dir(folder)?;
    replace_file(file, &serde_json::to_vec(content)?)
}

/// Whole or not at all. A file that exists keeps its mode, and a new one is private.
pub fn replace_file(file: &Path, content: &[u8]) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    draft.write_all(content)?;
    if let Ok(old) = file.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(file)?;
    Ok(())
}

/// A file with no name, which goes with its last handle. The system's temporary folder may be memory.
pub fn anonymous_file(state: &Path) -> std::io::Result<std::fs::File> {
    create_private_dir(state)?;
    tempfile::tempfile_in(state)
}

/// Options under which a new file is readable by its owner alone.
pub fn private_file_options() -> std::fs::OpenOptions {
    let mut options = std::fs::OpenOptions::new();
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

/// Removes the files in a folder that have not changed for `age`, as far as it can.
pub fn remove_older_than(folder: &Path, age: Duration) {
    let files = folder.read_dir().into_iter().flatten().flatten();
    for file in files.filter(|file| file_age(&file.path()) > Some(age)) {
        let _ = std::fs::remove_file(file.path());
    }
}

/// A clock that was set back must not lengthen a life, so a time ahead counts like one behind.
pub fn file_age(file: &Path) -> Option<Duration> {
    let modified = file.metadata().ok()?.modified().ok()?;
    Some(modified.elapsed().unwrap_or_else(|ahead| ahead.duration()))
}
