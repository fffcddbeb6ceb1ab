//! The folder that puts the shim on a PATH: links to the dtool binary, and the scripts that shells run as they start.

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

const STARTUP_SCRIPT: &str = "env.sh";
const FALLBACK: &str = include_str!("scripts/fallback.sh");
const TERMINAL: &str = include_str!("scripts/terminal.sh");

/// Each script by its path in the folder. Those in a subfolder are programs, and the others are sourced.
const SCRIPTS: [(&str, &str); 8] = [
    (STARTUP_SCRIPT, include_str!("scripts/env.sh")),
    (".zshenv", include_str!("scripts/zshenv")),
    ("bashrc", include_str!("scripts/bashrc")),
    ("copilot.sh", include_str!("scripts/copilot.sh")),
    ("fallback/docker", FALLBACK),
    ("fallback/docker-compose", FALLBACK),
    ("terminal/bash", TERMINAL),
    ("terminal/zsh", TERMINAL),
];

/// The variables that dtool takes over, each with the one under which its scripts find the user's own value.
pub const SAVED_VARIABLES: [(&str, &str); 2] =
    [("BASH_ENV", "DTOOL_BASH_ENV"), ("ZDOTDIR", "DTOOL_ZDOTDIR")];

pub struct ShimFolder {
    pub path: PathBuf,
    /// The dtool binary, with the flags that it was given.
    pub dtool: Vec<String>,
}

impl ShimFolder {
    pub fn of(settings: &Settings) -> Result<Self> {
        let settings = settings.anchored();
        let flags = [
            ("--policy", settings.policy.as_slice()),
            ("--root", &settings.roots),
            ("--ssh-config", settings.ssh_config.as_slice()),
        ];
        let mut dtool = vec![settings.binary().display().to_string()];
        for (flag, paths) in flags {
            for path in paths {
                dtool.extend([flag.into(), path.display().to_string()]);
            }
        }
        Self::for_command(dtool)
    }

    /// There is one for each binary and its flags, so that no setup changes another.
    pub fn for_command(dtool: Vec<String>) -> Result<Self> {
        let shims = UserDirs::of_user().map_err(Error::failed)?.shims();
        let special = [':', '$', '`', '\\', '\'', '\n'];
        if shims.to_string_lossy().contains(special) {
            return Err(Error::Failed(format!(
                "{} cannot be put on a PATH; set XDG_STATE_HOME to a plainer path",
                shims.display()
            )));
        }
        let path = shims.join(byte_prefix(&hash_key(&dtool), 12));
        Ok(Self { path, dtool })
    }

    pub fn binary(&self) -> &Path {
        Path::new(self.dtool.first().map_or("", String::as_str))
    }

    /// The dtool command with these arguments.
    pub fn command(&self, arguments: &[&str]) -> Vec<String> {
        let mut command = self.dtool.clone();
        command.extend(arguments.iter().copied().map(String::from));
        command
    }

    pub fn script(&self) -> PathBuf {
        self.path.join(STARTUP_SCRIPT)
    }

    pub fn copilot_script(&self) -> PathBuf {
        self.path.join("copilot.sh")
    }

    /// A program that becomes an interactive `shell`, bash or zsh, with the shim.
    pub fn terminal(&self, shell: &str) -> PathBuf {
        self.path.join("terminal").join(shell)
    }

    /// What goes first on a PATH: the shim, and then what stops docker if the binary is gone.
    pub fn search_path(&self) -> String {
        format!("{0}:{0}/fallback", self.path.display())
    }

    /// What makes bash and zsh run the script. A first-level bash skips it where it takes itself for
    /// a remote shell: over SSH, with a socket as its stdin, or in a sandbox that hides what that is.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("BASH_ENV", self.script().display().to_string()),
            ("ZDOTDIR", self.path.display().to_string()),
            ("SHLVL", "1".into()),
        ]
    }

    /// A script's text, after the names by which it knows this folder.
    fn script_text(&self, body: &str) -> String {
        let folder = quote([self.path.to_string_lossy()]);
        let search_path = quote([self.search_path()]);
        let binary = quote(self.dtool.first());
        let dtool = quote(&self.dtool);
        format!(
            "#!/bin/sh\n\
             # Written by dtool.\n\
             _dtool_folder={folder}\n\
             _dtool_path={search_path}\n\
             _dtool_binary={binary}\n\
             _dtool_run() {{ {dtool} \"$@\"; }}\n\n\
             {body}"
        )
    }

    fn is_up_to_date(&self) -> bool {
        let is_linked = |name: &&str| {
            let target = self.path.join(name).read_link();
            target.is_ok_and(|target| target == self.binary())
        };
        let is_written = |(name, body): &(&str, &str)| {
            let text = std::fs::read(self.path.join(name));
            text.is_ok_and(|text| text == self.script_text(body).as_bytes())
        };
        NAMES.iter().all(is_linked) && SCRIPTS.iter().all(is_written)
    }

    /// Writes nothing where all is there, as a sandbox may forbid that.
    pub fn make(&self) -> Result<()> {
        if self.is_up_to_date() {
            return Ok(());
        }
        self.write().map_err(|error| {
            Error::Failed(format!("cannot write {}: {error}", self.path.display()))
        })
    }

    fn write(&self) -> io::Result<()> {
        if let Some(state) = self.path.ancestors().nth(2) {
            create_private_dir(state)?;
        }
        for (name, body) in SCRIPTS {
            let file = self.path.join(name);
            create_private_dir(file.parent().unwrap_or(&self.path))?;
            replace_file(&file, self.script_text(body).as_bytes())?;
            if name.contains('/') {
                std::fs::set_permissions(&file, PermissionsExt::from_mode(0o700))?;
            }
        }
        for name in NAMES {
            link(self.binary(), &self.path.join(name))?;
        }
        Ok(())
    }
}

/// Whether a shell that starts through `file` gets a `docker` that is dtool. The file may belong to any release.
pub fn provides_shim(file: &Path) -> bool {
    let mut folders = file.ancestors().take_while(|path| is_in_shim_dir(path));
    file.is_file() && folders.any(|folder| is_dtool(&folder.join("docker")))
}

/// The value that the user has given one of the [`SAVED_VARIABLES`] in this process, also where dtool has since taken it over.
pub fn users_value(name: &str, saved_name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    if is_in_shim_dir(value.as_ref()) {
        return std::env::var(saved_name).ok();
    }
    Some(value)
}

/// Another process may be using the link, or making it too.
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    let draft = link.with_file_name(random_id());
    std::os::unix::fs::symlink(target, &draft)?;
    std::fs::rename(draft, link)
}
