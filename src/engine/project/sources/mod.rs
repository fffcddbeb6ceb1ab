//! Finds every file that compose will read for a project, by following compose's own rules.
//!
//! The resolved configuration no longer names these files. But dtool must know them, to check that
//! they are within the roots and to learn their secrets.

pub mod env_file;
pub(super) mod interpolate;
mod paths;
mod scan;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;
use std::path::{Path, PathBuf};

use super::Project;
use crate::base::{Error, Result, normalize_path, read_file};
use crate::syntax::{Flag, Flags, go_bool};
use env_file::EnvFile;
use paths::local_path;
pub(super) use paths::{default_compose_files, env_file_path};

const DEFAULT_PATH_SEPARATOR: &str = ":";

/// A path from a compose file, which may hold variables.
#[derive(Debug)]
pub struct PathTemplate {
    pub path: String,
    /// The directory that the path is relative to.
    pub base: PathBuf,
}

#[derive(Debug, Default)]
pub struct Sources {
    /// The project's directory.
    pub dir: PathBuf,
    /// The top-level compose files, as they would be given with `-f`.
    pub compose_files: Vec<PathBuf>,
    /// Every env file: the project's own, and those of its services and of included projects.
    pub env_files: Vec<PathBuf>,
    /// The compose files, the files that they include or extend, and the env files.
    pub all_files: Vec<PathBuf>,
    /// Descriptions of the files that cannot be read, or whose location cannot be told in advance.
    pub unresolved: Vec<String>,
    /// The env files whose paths hold variables. See [`Self::resolve_templates`].
    pub env_file_templates: Vec<PathTemplate>,
    /// The variables of the project's `.env`, or of the env files that replace it.
    pub dotenv: BTreeMap<String, String>,
    /// Every word in any of the files. Among them are the names of all variables that the files use.
    pub words: HashSet<String>,
    /// The files that the top-level `secrets` name.
    pub secret_files: Vec<PathTemplate>,
    /// The variables that the top-level `secrets` name.
    pub secret_variables: HashSet<String>,
    /// The env files from which `dotenv` was read.
    dotenv_files: Vec<PathBuf>,
    /// Once compose is given the compose files, it would not find the `dotenv_files` by itself.
    needs_env_file_flags: bool,
    /// The compose files that were scanned, each with the directory that its paths are relative to.
    scanned: HashSet<(PathBuf, PathBuf)>,
    has_includes: bool,
}

impl Project {
    /// Returns the files of the project that compose would find, sorted. This does not run compose.
    pub fn find_files(flags: &Flags, cwd: &Path) -> Vec<PathBuf> {
        let sources = Sources::find_partial(flags, cwd);
        let lists = [sources.compose_files, sources.all_files, sources.env_files];
        let files: BTreeSet<PathBuf> = lists.into_iter().flatten().collect();
        files.into_iter().collect()
    }

    /// Returns the directory of the project that compose would find. This does not run compose.
    pub fn find_dir(flags: &Flags, cwd: &Path) -> PathBuf {
        Sources::find_partial(flags, cwd).dir
    }
}

impl Sources {
    /// `flags` are those between `compose` and its verb.
    pub fn find(flags: &Flags, cwd: &Path) -> Result<Self> {
        let mut sources = Self::default();
        sources.collect(flags, cwd)?;
        Ok(sources)
    }

    /// Like [`Self::find`], but after an error it returns what was found until then.
    pub fn find_partial(flags: &Flags, cwd: &Path) -> Self {
        let mut sources = Self::default();
        let _ = sources.collect(flags, cwd);
        sources
    }

    /// Compose first reads the env files where it starts, since they can name the compose files.
    /// Then it finds the compose files, and reads the `.env` beside those.
    fn collect(&mut self, flags: &Flags, cwd: &Path) -> Result<()> {
        let explicit_dir = flags.value(Flag::ProjectDirectory);
        let explicit_dir = explicit_dir.map(|dir| normalize_path(&cwd.join(dir)));
        self.dir = explicit_dir.clone().unwrap_or(cwd.to_owned());

        let mut files = local_paths(flags.values(Flag::File), cwd)?;
        if explicit_dir.is_none()
            && let Some(dir) = files.first().and_then(|file| file.parent())
        {
            self.dir = dir.into();
        }

        let explicit_env_files = explicit_env_files(flags, cwd);
        let uses_default_env = explicit_env_files.is_empty();
        if uses_default_env {
            self.load_default_dotenv();
        } else {
            self.load_dotenv(explicit_env_files);
        }

        if files.is_empty() {
            files = self.implicit_compose_files(cwd)?;
        }
        let Some(first_file) = files.first() else {
            return Err(Error::Failed(format!(
                "no compose file in {} or above it; pass -f FILE, or the project's directory as the cwd",
                self.dir.display()
            )));
        };

        let project_dir = explicit_dir.unwrap_or_else(|| first_file.parent().unwrap_or(cwd).into());
        let start_dir = mem::replace(&mut self.dir, project_dir.clone());
        if uses_default_env && start_dir != project_dir {
            self.needs_env_file_flags = !self.dotenv_files.is_empty();
            self.load_default_dotenv();
        }

        self.compose_files = files.clone();
        for file in files {
            self.scan(file, &project_dir)?;
        }
        Ok(())
    }

    /// Returns the compose files for a command without `-f`.
    fn implicit_compose_files(&self, cwd: &Path) -> Result<Vec<PathBuf>> {
        let Some(list) = self.setting("COMPOSE_FILE") else {
            return Ok(default_compose_files(&self.dir));
        };
        let separator = self.setting("COMPOSE_PATH_SEPARATOR");
        let separator = separator.as_deref().unwrap_or(DEFAULT_PATH_SEPARATOR);
        local_paths(list.split(separator), cwd)
    }

    fn load_default_dotenv(&mut self) {
        let file = self.dir.join(".env");
        if !file.is_file() || self.is_dotenv_disabled() {
            return;
        }
        self.load_dotenv(vec![file]);
        // A `.env` that disables itself is still read for compose's own settings.
        if self.is_dotenv_disabled() {
            self.dotenv.retain(|name, _| name.starts_with("COMPOSE_"));
            self.dotenv_files.clear();
        }
    }

    fn is_dotenv_disabled(&self) -> bool {
        let setting = self.setting("COMPOSE_DISABLE_ENV_FILE");
        setting.and_then(|value| go_bool(&value)) == Some(true)
    }

    /// Among these files the last one wins, but none overrides a variable that is set already.
    fn load_dotenv(&mut self, files: Vec<PathBuf>) {
        let mut loaded = BTreeMap::new();
        for file in files {
            let lookup = |name: &str| self.variable(name).or_else(|| loaded.get(name).cloned());
            for variable in EnvFile::read(&file, &lookup).variables {
                loaded.insert(variable.name, variable.value);
            }
            self.dotenv_files.push(file.clone());
            self.add_env_file(file);
        }
        loaded.append(&mut self.dotenv);
        self.dotenv = loaded;
    }

    /// Parses one of the project's env files, with the variables that compose has when it reads it.
    pub fn parse_env_file(&self, file: &Path) -> EnvFile {
        if self.dotenv_files.iter().any(|dotenv| dotenv == file) {
            EnvFile::read(file, &|name| std::env::var(name).ok())
        } else {
            EnvFile::read(file, &|name| self.variable(name))
        }
    }

    /// Returns `flags`, changed so that compose reads the same env files when it is given the compose files.
    pub fn with_env_files(&self, flags: &Flags) -> Flags {
        let mut flags = flags.clone();
        flags.remove(&[Flag::Progress, Flag::Ansi]);
        if self.needs_env_file_flags {
            // The first file comes twice: the second may use its variables, but must not override them.
            let files = self.dotenv_files.iter().chain(self.dotenv_files.first());
            flags.set_all(Flag::EnvFile, files.map(|file| file.to_string_lossy()));
        }
        flags
    }

    /// Adds the files that [`Self::env_file_templates`] stand for. `paths` has the result of
    /// interpolating each. A template without a plain local result becomes unresolved.
    pub fn resolve_templates(&mut self, paths: &[String]) {
        let templates = mem::take(&mut self.env_file_templates);
        for (index, template) in templates.into_iter().enumerate() {
            // An included file has variables of its own, and the project's name is not known yet.
            let is_reliable = !self.has_includes && !template.path.contains("COMPOSE_");
            if is_reliable
                && let Some(path) = paths.get(index)
                && let Ok(file) = local_path(path, &template.base)
            {
                self.add_env_file(file);
            } else {
                self.unresolved.push(template.path);
            }
        }
    }

    /// Returns a variable from the environment, or else from `.env`.
    pub fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name)
            .ok()
            .or_else(|| self.dotenv.get(name).cloned())
    }

    /// Like [`Self::variable`], but an empty value counts as unset.
    pub fn setting(&self, name: &str) -> Option<String> {
        self.variable(name).filter(|value| !value.is_empty())
    }

    fn add_env_file(&mut self, file: PathBuf) {
        self.add_file(file.clone());
        self.env_files.push(file);
    }

    /// Records a file and its words. Returns its text, which is empty if it cannot be read.
    fn add_file(&mut self, file: PathBuf) -> String {
        let text = read_file(&file).unwrap_or_else(|error| {
            if file.exists() {
                self.unresolved
                    .push(format!("{} ({error})", file.display()));
            }
            String::new()
        });
        self.add_words(&text);
        if !self.all_files.contains(&file) {
            self.all_files.push(file);
        }
        text
    }

    fn add_words(&mut self, text: &str) {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        self.words.extend(words.map(str::to_owned));
    }
}

/// Returns the files that `--env-file` names, or else those in `COMPOSE_ENV_FILES`.
fn explicit_env_files(flags: &Flags, cwd: &Path) -> Vec<PathBuf> {
    let to_path = |name| env_file_path(name, cwd);
    if flags.has(Flag::EnvFile) {
        return flags.values(Flag::EnvFile).map(to_path).collect();
    }
    let list = std::env::var("COMPOSE_ENV_FILES").unwrap_or_default();
    let names = list.split(',').filter(|name| !name.is_empty());
    names.map(|name| env_file_path(name, cwd)).collect()
}

fn local_paths<'a>(names: impl IntoIterator<Item = &'a str>, base: &Path) -> Result<Vec<PathBuf>> {
    names
        .into_iter()
        .map(|name| local_path(name, base))
        .collect()
}
