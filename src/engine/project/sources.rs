//! Every file that compose will read for a project. Its resolved configuration no longer names them.

pub mod env_file;
mod secrets;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_norway::Value;

use crate::base::{Error, Result, normalize_path, read_file};
use crate::syntax::{Flag, Flags, go_bool};
use env_file::EnvFile;

const MAX_FILES: usize = 256;
/// The YAML parser takes quadratic time over nested brackets.
const MAX_BRACKETS: usize = 20_000;
const PATH_SEPARATOR: &str = ":";
const NAMES: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yml",
    "docker-compose.yaml",
];
const OVERRIDES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];

#[derive(Debug, Default)]
pub struct Sources {
    /// The compose files, as they would be given with `-f`.
    pub files: Vec<PathBuf>,
    pub folder: PathBuf,
    /// The variables of the project's `.env`.
    pub dotenv: BTreeMap<String, String>,
    /// Those, and whatever they bring in.
    pub read: Vec<PathBuf>,
    /// What is read from a place that can't be told in advance.
    pub unclear: Vec<String>,
    /// Env files whose names hold variables, each with the folder that it is relative to.
    pub templates: Vec<(String, PathBuf)>,
    /// Every word in any of the files, among them the names of the variables that they use.
    pub words: HashSet<String>,
    /// The env files that fill in the compose files' variables.
    interpolating: Vec<PathBuf>,
    /// Those, and the services' and included projects' own.
    env_files: Vec<PathBuf>,
    /// The `secrets:` as they are written, each file with the folder that it is relative to.
    secret_files: Vec<(String, PathBuf)>,
    secret_variables: HashSet<String>,
    /// Compose would not find the `interpolating` files by itself, once it is given the compose files.
    needs_env_flags: bool,
    scanned: HashSet<(PathBuf, PathBuf)>,
    has_includes: bool,
}

impl Sources {
    pub fn find(flags: &Flags, cwd: &Path) -> Result<Self> {
        let mut sources = Self::default();
        sources.gather(flags, cwd)?;
        Ok(sources)
    }

    /// Goes compose's way: the env files where it starts, the compose files, then the `.env` beside those.
    /// What was found before a failure stays.
    fn gather(&mut self, flags: &Flags, cwd: &Path) -> Result<()> {
        let given_folder = flags
            .value(Flag::ProjectDirectory)
            .map(|folder| normalize_path(&cwd.join(folder)));
        self.folder = given_folder.clone().unwrap_or(cwd.to_owned());
        let listed = std::env::var("COMPOSE_ENV_FILES").unwrap_or_default();
        let given: Vec<&str> = match flags.has(Flag::EnvFile) {
            true => flags.values(Flag::EnvFile).collect(),
            false => listed.split(',').filter(|file| !file.is_empty()).collect(),
        };
        let mut files = flags
            .values(Flag::File)
            .map(|file| local_path(file, cwd))
            .collect::<Result<Vec<_>>>()?;
        if let (None, Some(folder)) = (&given_folder, files.first().and_then(|file| file.parent()))
        {
            self.folder = folder.into();
        }
        match given.is_empty() {
            true => self.take_default_env(),
            false => self.take_env(given.iter().map(|file| env_path(file, cwd)).collect()),
        }
        if files.is_empty() {
            let separator = self
                .setting("COMPOSE_PATH_SEPARATOR")
                .unwrap_or(PATH_SEPARATOR.into());
            files = match self.setting("COMPOSE_FILE") {
                Some(list) => list
                    .split(&separator)
                    .map(|file| local_path(file, cwd))
                    .collect::<Result<_>>()?,
                None => default_files(&self.folder),
            };
        }
        let first = files.first().ok_or_else(|| {
            Error::Failed(format!("no compose file in {} or above it; pass -f FILE, or the project's directory as the cwd", self.folder.display()))
        })?;
        let folder = given_folder.unwrap_or_else(|| first.parent().unwrap_or(cwd).to_owned());
        let start = std::mem::replace(&mut self.folder, folder.clone());
        if given.is_empty() && start != folder {
            self.needs_env_flags = !self.interpolating.is_empty();
            self.take_default_env();
        }
        self.files = files.clone();
        files
            .into_iter()
            .try_for_each(|file| self.scan(file, &folder))
    }

    fn take_default_env(&mut self) {
        let is_off = |sources: &Self| {
            sources
                .setting("COMPOSE_DISABLE_ENV_FILE")
                .and_then(|it| go_bool(&it))
                == Some(true)
        };
        let file = self.folder.join(".env");
        if file.is_file() && !is_off(self) {
            self.take_env(vec![file]);
            // A `.env` that turns itself off is still read for compose's own settings.
            if is_off(self) {
                self.dotenv.retain(|name, _| name.starts_with("COMPOSE_"));
                self.interpolating.clear();
            }
        }
    }

    /// Of these files the last wins, but none over a variable that is set already.
    fn take_env(&mut self, files: Vec<PathBuf>) {
        let mut taken = BTreeMap::new();
        for file in files {
            let outer = |name: &str| self.variable(name).or_else(|| taken.get(name).cloned());
            let variables = EnvFile::read(&file, &outer).variables;
            taken.extend(variables.into_iter().map(|it| (it.name, it.value)));
            self.interpolating.push(file.clone());
            self.note_env(file);
        }
        taken.append(&mut self.dotenv);
        self.dotenv = taken;
    }

    /// `flags`, changed to make compose read the same env files when it is given the compose files.
    pub fn with_env_files(&self, flags: &Flags) -> Flags {
        let mut flags = flags.clone();
        flags.remove(&[Flag::Progress, Flag::Ansi]);
        if self.needs_env_flags {
            // The first wins, and the second may use its variables.
            let files = self.interpolating.iter().chain(self.interpolating.first());
            flags.set_all(Flag::EnvFile, files.map(|file| file.to_string_lossy()));
        }
        flags
    }

    /// Takes up what the `templates` stand for. One that has no plain value stays unclear.
    pub fn fill_templates(&mut self, values: &[String]) {
        for (index, (template, base)) in std::mem::take(&mut self.templates).into_iter().enumerate()
        {
            // An included file has variables of its own, and the project's name is not known yet.
            let value = values
                .get(index)
                .filter(|_| !self.has_includes && !template.contains("COMPOSE_"));
            match value.and_then(|name| local_path(name, &base).ok()) {
                Some(file) => self.note_env(file),
                None => self.unclear.push(template),
            }
        }
    }

    /// One of compose's own variables: from the environment, else from `.env`.
    pub fn setting(&self, name: &str) -> Option<String> {
        self.variable(name).filter(|value| !value.is_empty())
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name)
            .ok()
            .or_else(|| self.dotenv.get(name).cloned())
    }

    fn note_env(&mut self, file: PathBuf) {
        self.note(file.clone());
        self.env_files.push(file);
    }

    fn note(&mut self, file: PathBuf) -> String {
        let text = read_file(&file).unwrap_or_else(|error| {
            if file.exists() {
                self.unclear.push(format!("{} ({error})", file.display()));
            }
            String::new()
        });
        self.note_words(&text);
        if !self.read.contains(&file) {
            self.read.push(file);
        }
        text
    }

    fn note_words(&mut self, text: &str) {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        self.words.extend(words.map(str::to_owned));
    }

    /// Follows a compose file's references, which are relative to `base`.
    fn scan(&mut self, file: PathBuf, base: &Path) -> Result<()> {
        if !self.scanned.insert((file.clone(), base.to_owned())) {
            return Ok(());
        }
        if self.scanned.len() > MAX_FILES {
            return Err(Error::cannot_judge(
                format!("a project may bring in {MAX_FILES} compose files at most"),
                "",
            ));
        }
        let text = self.note(file.clone());
        if text.matches(['[', '{']).count() > MAX_BRACKETS {
            return Err(Error::Failed(format!(
                "{} has more than the limit of {MAX_BRACKETS} brackets",
                file.display()
            )));
        }
        for document in serde_norway::Deserializer::from_str(&text) {
            let mut document =
                Value::deserialize(document).map_err(|error| invalid(&file, &error))?;
            merge_keys(&mut document);
            // An escape in YAML can spell a variable's name too.
            self.note_words(&serde_norway::to_string(&document).unwrap_or_default());
            for secret in document["secrets"]
                .as_mapping()
                .into_iter()
                .flat_map(|secrets| secrets.values())
            {
                self.secret_files.extend(
                    secret["file"]
                        .as_str()
                        .map(|file| (file.into(), base.into())),
                );
                self.secret_variables
                    .extend(secret["environment"].as_str().map(str::to_owned));
            }
            for entry in entries(&document["include"]) {
                self.include(entry, base)?;
            }
            for service in document["services"]
                .as_mapping()
                .into_iter()
                .flat_map(|services| services.values())
            {
                for name in paths(&service["env_file"])
                    .into_iter()
                    .chain(paths(&service["label_file"]))
                {
                    self.note_variable_path(name, base);
                }
                if let Some(name) = service["extends"]["file"].as_str() {
                    let extended = local_path(name, base)?;
                    self.scan(extended.clone(), extended.parent().unwrap_or(base))?;
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, entry: &Value, base: &Path) -> Result<()> {
        self.has_includes = true;
        let files = paths(entry)
            .into_iter()
            .map(|name| local_path(name, base))
            .collect::<Result<Vec<_>>>()?;
        let folder = match entry["project_directory"].as_str() {
            Some(folder) => local_path(folder, base)?,
            None => files
                .first()
                .and_then(|file| file.parent())
                .unwrap_or(base)
                .to_owned(),
        };
        for name in paths(&entry["env_file"]) {
            self.note_variable_path(name, base);
        }
        if folder.join(".env").is_file() {
            self.note_env(folder.join(".env"));
        }
        files
            .into_iter()
            .try_for_each(|file| self.scan(file, &folder))
    }

    fn note_variable_path(&mut self, name: &str, base: &Path) {
        match local_path(name, base) {
            Ok(file) => self.note_env(file),
            Err(_) => self.templates.push((name.into(), base.into())),
        }
    }
}

fn invalid(file: &Path, error: &serde_norway::Error) -> Error {
    // A message that quotes the file is held back, since the file may be outside the roots.
    let cause = match (error.to_string(), error.location()) {
        (message, _) if !message.contains(['"', '`']) => format!(": {message}"),
        (_, Some(at)) => format!(" at line {}, column {}", at.line(), at.column()),
        _ => String::new(),
    };
    Error::Failed(format!("{} is not valid YAML{cause}", file.display()))
}

/// Resolves `<<` keys. One pass can bring in further ones, so it repeats until nothing changes.
fn merge_keys(document: &mut Value) {
    for _ in 0..MAX_FILES {
        let before = document.clone();
        if document.apply_merge().is_err() || *document == before {
            break;
        }
    }
}

fn entries(value: &Value) -> Vec<&Value> {
    match value.as_sequence() {
        Some(items) => items.iter().collect(),
        None => Vec::from_iter(Some(value).filter(|value| !value.is_null())),
    }
}

/// The forms that compose takes: a name, a list of names, or entries with a `path`.
fn paths(value: &Value) -> Vec<&str> {
    entries(value)
        .into_iter()
        .flat_map(|entry| entries(entry.get("path").unwrap_or(entry)))
        .filter_map(Value::as_str)
        .collect()
}

fn local_path(name: &str, base: &Path) -> Result<PathBuf> {
    if name.contains("://")
        || name.contains('$')
        || ["~", "git@", "github.com/"]
            .iter()
            .any(|start| name.starts_with(start))
    {
        return Err(Error::cannot_judge(
            format!("the compose file {name} cannot be judged before it is fetched or expanded"),
            "use a plain local path",
        ));
    }
    Ok(normalize_path(&base.join(name)))
}

pub fn default_files(start: &Path) -> Vec<PathBuf> {
    let first_in = |folder: &Path, names: [&str; 4]| {
        names
            .into_iter()
            .map(|name| folder.join(name))
            .find(|file| file.is_file())
    };
    let found = start
        .ancestors()
        .find_map(|folder| Some((first_in(folder, NAMES)?, first_in(folder, OVERRIDES))));
    found
        .map(|(file, extra)| [file].into_iter().chain(extra).collect())
        .unwrap_or_default()
}

/// Compose itself expands a `~` in the name of an env file.
fn env_path(name: &str, cwd: &Path) -> PathBuf {
    match (name.strip_prefix('~'), std::env::home_dir()) {
        (Some(rest), Some(home)) => normalize_path(&home.join(rest.trim_start_matches('/'))),
        _ => normalize_path(&cwd.join(name)),
    }
}
