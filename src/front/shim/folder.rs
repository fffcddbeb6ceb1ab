//! The folder that puts the shim on a PATH: two links to this binary, and the scripts that shells run as they start.

use std::io;
use std::path::{Path, PathBuf};

use super::NAMES;
use crate::base::{Error, Folders, Result, create_private_folder, key, prefix, random_handle};
use crate::session::Settings;
use crate::syntax::quote;

pub struct ShimFolder {
    pub path: PathBuf,
    /// This binary, with the flags that it was given.
    pub dtool: Vec<String>,
    /// Where the user's own zsh and bash files are, if not in the usual place.
    own: [Option<String>; 2],
}

impl ShimFolder {
    /// There is one for each binary and its settings, so that no set-up changes another.
    pub fn of(settings: &Settings) -> Result<Self> {
        let shims = Folders::of_user().map_err(Error::failed)?.shims();
        let settings = settings.anchored();
        let given = [
            ("--policy", settings.policy.as_slice()),
            ("--root", &settings.roots),
            ("--ssh-config", settings.ssh_config.as_slice()),
        ];
        let flags = given.into_iter().flat_map(|(flag, paths)| {
            paths
                .iter()
                .flat_map(move |it| [flag.into(), it.display().to_string()])
        });
        let dtool = Vec::from_iter(
            [settings.binary().display().to_string()]
                .into_iter()
                .chain(flags),
        );
        let own = ["ZDOTDIR", "BASH_ENV"].map(|name| {
            std::env::var(name)
                .ok()
                .filter(|it| !Path::new(it).starts_with(&shims))
        });
        if shims
            .to_string_lossy()
            .contains([':', '$', '`', '\\', '\'', '\n'])
        {
            return Err(Error::Failed(format!(
                "{} cannot be put on a PATH; set XDG_STATE_HOME to a plainer path",
                shims.display()
            )));
        }
        Ok(Self {
            path: shims.join(prefix(&key(&(&dtool, &own)), 12)),
            dtool,
            own,
        })
    }

    pub fn script(&self) -> PathBuf {
        self.path.join("env.sh")
    }

    /// What makes bash and zsh run the script. A first-level bash skips it where it takes itself for
    /// a remote shell: over SSH, with a socket as its stdin, or in a sandbox that hides what that is.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        let [script, folder] = [&self.script(), &self.path].map(|it| it.display().to_string());
        [
            ("BASH_ENV", script),
            ("ZDOTDIR", folder),
            ("SHLVL", "1".into()),
        ]
    }

    fn files(&self) -> [(&'static str, String); 3] {
        let [folder, script] = [&self.path, &self.script()].map(|it| quote([it.to_string_lossy()]));
        let (binary, dtool) = (quote(self.dtool.first()), quote(&self.dtool));
        let [zsh, bash] = self
            .own
            .each_ref()
            .map(|it| it.as_ref().map(|it| quote([it])));
        let own_bash = bash
            .map(|file| format!("[ -z \"${{BASH_VERSION-}}\" ] || [ ! -r {file} ] || . {file}\n"))
            .unwrap_or_default();
        let own_zsh = zsh.map_or("unset ZDOTDIR".into(), |folder| format!("ZDOTDIR={folder}"));
        let start = format!(
            r#"# Written by dtool: makes docker the shim, and notes who reads this shell.
{own_bash}case $PATH in {folder}:*) ;; *) PATH={folder}:$PATH ;; esac
export PATH BASH_ENV={script}
case ${{DTOOL_SHELL-}} in
'{{"pid":'$$,*) ;;
*) if [ -n "${{BASH_EXECUTION_STRING-}}${{ZSH_EXECUTION_STRING-}}" ] && [ -x {binary} ]; then
  {{ DTOOL_SHELL=$({dtool} shell --mark $$ <&3); }} 3>&1
  export DTOOL_SHELL
fi ;;
esac
"#
        );
        let zshenv = format!(
            r#"{own_zsh}
[ ! -r "${{ZDOTDIR:-$HOME}}/.zshenv" ] || . "${{ZDOTDIR:-$HOME}}/.zshenv"
. {script}
_dtool_first() {{ . {script}; }}
precmd_functions+=(_dtool_first)
"#
        );
        [
            ("env.sh", start),
            (".zshenv", zshenv),
            (
                "bashrc",
                format!("[ ! -r ~/.bashrc ] || . ~/.bashrc\n. {script}\n"),
            ),
        ]
    }

    fn binary(&self) -> &Path {
        Path::new(self.dtool.first().map_or("", String::as_str))
    }

    pub fn is_whole(&self) -> bool {
        let is_linked = |name: &&str| {
            self.path
                .join(name)
                .read_link()
                .is_ok_and(|it| it == self.binary())
        };
        let is_written = |(name, text): &(&str, String)| {
            std::fs::read(self.path.join(name)).is_ok_and(|it| it == text.as_bytes())
        };
        NAMES.iter().all(is_linked) && self.files().iter().all(is_written)
    }

    /// Writes nothing where all is there, as a sandbox may forbid that.
    pub fn make(&self) -> Result<()> {
        let write = || {
            self.path
                .parent()
                .and_then(Path::parent)
                .map_or(Ok(()), create_private_folder)?;
            create_private_folder(&self.path)?;
            for (name, text) in self.files() {
                crate::base::replace_file(&self.path.join(name), text.as_bytes())?;
            }
            NAMES
                .iter()
                .try_for_each(|name| link(self.binary(), &self.path.join(name)))
        };
        match self.is_whole() {
            true => Ok(()),
            false => write().map_err(|error| {
                Error::Failed(format!("cannot write {}: {error}", self.path.display()))
            }),
        }
    }
}

/// Another process may be using the link, or making it too.
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    let draft = link.with_file_name(random_handle());
    std::os::unix::fs::symlink(target, &draft)?;
    std::fs::rename(draft, link)
}
