//! The directory that puts the shim on a shell's PATH.
//!
//! It holds symlinks named `docker` and `docker-compose` to the dtool binary, and the scripts that
//! shells run as they start, which keep the directory first on the PATH. Its `fallback` subdirectory
//! comes second on the PATH, so that the real docker does not run unguarded if the binary is deleted.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::NAMES;
use crate::base::{
    Error, Result, UserDirs, byte_prefix, create_private_dir, hash_key, is_in_shim_dir, random_id,
    replace_file,
};
use crate::engine::is_dtool;
use crate::session::Settings;
use crate::syntax::quote;

const STARTUP_SCRIPT_NAME: &str = "env.sh";
const COPILOT_SCRIPT_NAME: &str = "copilot.sh";
const FALLBACK_SCRIPT: &str = include_str!("scripts/fallback.sh");
const TERMINAL_SCRIPT: &str = include_str!("scripts/terminal.sh");

/// The path within the directory, and the body, of each script. Those in a subdirectory are executed,
/// and the others are sourced.
const SCRIPTS: [(&str, &str); 8] = [
    (STARTUP_SCRIPT_NAME, include_str!("scripts/env.sh")),
    (".zshenv", include_str!("scripts/zshenv")),
    ("bashrc", include_str!("scripts/bashrc")),
    (COPILOT_SCRIPT_NAME, include_str!("scripts/copilot.sh")),
    ("fallback/docker", FALLBACK_SCRIPT),
    ("fallback/docker-compose", FALLBACK_SCRIPT),
    ("terminal/bash", TERMINAL_SCRIPT),
    ("terminal/zsh", TERMINAL_SCRIPT),
];

/// Characters that would split an entry of PATH, or that a shell or a `.env` file would interpret.
const UNSAFE_PATH_CHARACTERS: [char; 6] = [':', '$', '`', '\\', '\'', '\n'];

/// A variable that dtool overwrites, and the one in which it saves the user's value for its scripts.
#[derive(Clone, Copy)]
pub struct SavedVariable {
    pub name: &'static str,
    pub saved_name: &'static str,
}

pub const SAVED_VARIABLES: [SavedVariable; 2] = [
    SavedVariable {
        name: "BASH_ENV",
        saved_name: "DTOOL_BASH_ENV",
    },
    SavedVariable {
        name: "ZDOTDIR",
        saved_name: "DTOOL_ZDOTDIR",
    },
];

impl SavedVariable {
    /// The user's own value in this process's environment, even if dtool has already overwritten it.
    pub fn user_value(self) -> Option<String> {
        let value = std::env::var(self.name).ok()?;
        if is_in_shim_dir(value.as_ref()) {
            return std::env::var(self.saved_name).ok();
        }
        Some(value)
    }
}

/// Each dtool command has a directory of its own, so that one setup never changes another.
pub struct ShimDir {
    pub path: PathBuf,
    /// The dtool binary, followed by the flags that it was given.
    pub dtool_command: Vec<String>,
}

impl ShimDir {
    /// The directory for the dtool command that has these settings as its flags.
    pub fn for_settings(settings: &Settings) -> Result<Self> {
        let settings = settings.with_absolute_paths();
        let flags = [
            ("--policy", settings.policy.as_slice()),
            ("--root", &settings.roots),
            ("--ssh-config", settings.ssh_config.as_slice()),
        ];
        let mut dtool_command = vec![settings.binary().display().to_string()];
        for (flag, paths) in flags {
            for path in paths {
                dtool_command.extend([flag.into(), path.display().to_string()]);
            }
        }
        Self::for_command(dtool_command)
    }

    /// Works out the directory's path, and creates nothing. Fails if that path cannot be put on a PATH.
    pub fn for_command(dtool_command: Vec<String>) -> Result<Self> {
        let parent = UserDirs::of_user().map_err(Error::failed)?.shims();
        if parent.to_string_lossy().contains(UNSAFE_PATH_CHARACTERS) {
            return Err(Error::Failed(format!(
                "{} cannot be put on a PATH; set XDG_STATE_HOME to a plainer path",
                parent.display()
            )));
        }
        let path = parent.join(byte_prefix(&hash_key(&dtool_command), 12));
        Ok(Self {
            path,
            dtool_command,
        })
    }

    pub fn binary(&self) -> &Path {
        Path::new(self.dtool_command.first().map_or("", String::as_str))
    }

    /// The dtool command, followed by these arguments.
    pub fn dtool_argv(&self, arguments: &[&str]) -> Vec<String> {
        let mut argv = self.dtool_command.clone();
        argv.extend(arguments.iter().copied().map(String::from));
        argv
    }

    pub fn startup_script(&self) -> PathBuf {
        self.path.join(STARTUP_SCRIPT_NAME)
    }

    pub fn copilot_script(&self) -> PathBuf {
        self.path.join(COPILOT_SCRIPT_NAME)
    }

    /// The program that starts an interactive shell with the shim. `shell_name` is `bash` or `zsh`.
    pub fn terminal_launcher(&self, shell_name: &str) -> PathBuf {
        self.path.join("terminal").join(shell_name)
    }

    /// The entries that go first on a PATH: the shim, and then its fallback.
    pub fn path_prefix(&self) -> String {
        format!("{0}:{0}/fallback", self.path.display())
    }

    /// The names and values of the variables that make bash and zsh run the start-up script.
    pub fn shell_variables(&self) -> [(&'static str, String); 3] {
        [
            ("BASH_ENV", self.startup_script().display().to_string()),
            ("ZDOTDIR", self.path.display().to_string()),
            // A top-level bash skips BASH_ENV if it takes itself for a remote shell: over SSH, with a
            // socket as its stdin, or in a sandbox that hides what its stdin is.
            ("SHLVL", "1".into()),
        ]
    }

    /// Creates or updates the directory. If it is up to date, nothing is written, since a client's
    /// sandbox may forbid that.
    pub fn install(&self) -> Result<()> {
        if self.is_up_to_date() {
            return Ok(());
        }
        self.write_files().map_err(|error| {
            Error::Failed(format!("cannot write {}: {error}", self.path.display()))
        })
    }

    fn is_up_to_date(&self) -> bool {
        let has_symlink = |name: &&str| {
            let target = self.path.join(name).read_link();
            target.is_ok_and(|target| target == self.binary())
        };
        let has_script = |(name, body): &(&str, &str)| {
            let installed = std::fs::read(self.path.join(name));
            installed.is_ok_and(|installed| installed == self.script_text(body).as_bytes())
        };
        NAMES.iter().all(has_symlink) && SCRIPTS.iter().all(has_script)
    }

    fn write_files(&self) -> io::Result<()> {
        // The path is STATE/shims/HASH.
        if let Some(state_dir) = self.path.ancestors().nth(2) {
            create_private_dir(state_dir)?;
        }
        for (name, body) in SCRIPTS {
            let file = self.path.join(name);
            create_private_dir(file.parent().unwrap_or(&self.path))?;
            replace_file(&file, self.script_text(body).as_bytes())?;
            let is_executable = name.contains('/');
            if is_executable {
                std::fs::set_permissions(&file, PermissionsExt::from_mode(0o700))?;
            }
        }
        for name in NAMES {
            replace_symlink(self.binary(), &self.path.join(name))?;
        }
        Ok(())
    }

    /// A script's full text: a header that tells it where this directory and dtool are, and then `body`.
    fn script_text(&self, body: &str) -> String {
        let dir = quote([self.path.to_string_lossy()]);
        let path_prefix = quote([self.path_prefix()]);
        let binary = quote(self.dtool_command.first());
        let dtool = quote(&self.dtool_command);
        format!(
            "#!/bin/sh\n\
             # Written by dtool.\n\
             _dtool_folder={dir}\n\
             _dtool_path={path_prefix}\n\
             _dtool_binary={binary}\n\
             _dtool_run() {{ {dtool} \"$@\"; }}\n\n\
             {body}"
        )
    }
}

/// Whether a shell that starts through `script` gets a `docker` that is dtool. The script may belong to
/// any release of dtool.
pub fn provides_shim(script: &Path) -> bool {
    let mut dirs = script.ancestors().take_while(|path| is_in_shim_dir(path));
    script.is_file() && dirs.any(|dir| is_dtool(&dir.join("docker")))
}

/// Creates or replaces a symlink atomically, since another process may be using it, or creating it too.
pub fn replace_symlink(target: &Path, symlink: &Path) -> io::Result<()> {
    let temporary = symlink.with_file_name(random_id());
    std::os::unix::fs::symlink(target, &temporary)?;
    std::fs::rename(temporary, symlink)
}
