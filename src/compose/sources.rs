//! Every file that compose will read for a project. Its resolved configuration no longer names them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_norway::Value;

use crate::access::lexical;
use crate::command::Flags;
use crate::error::{Error, Result};
use crate::text::read_file;

const MAX_FILES: usize = 256;
/// The YAML parser takes quadratic time over nested brackets.
const MAX_BRACKETS: usize = 20_000;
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
    scanned: HashSet<(PathBuf, PathBuf)>,
    has_includes: bool,
}

impl Sources {
    pub fn find(flags: &Flags, cwd: &Path) -> Result<Self> {
        let given_folder = flags
            .value("project-directory")
            .map(|folder| lexical(&cwd.join(folder)));
        let start = given_folder.clone().unwrap_or(cwd.to_owned());
        let env_files = |folder: &Path| match flags.has("env-file") {
            true => flags
                .values("env-file")
                .map(|file| cwd.join(file))
                .collect(),
            false => Vec::from_iter(Some(folder.join(".env")).filter(|file| file.is_file())),
        };
        let mut files = flags
            .values("file")
            .map(|file| local_path(file, cwd))
            .collect::<Result<Vec<_>>>()?;
        if files.is_empty() {
            files = match setting("COMPOSE_FILE", &dotenv(&env_files(&start))) {
                Some(list) => std::env::split_paths(&list)
                    .map(|file| local_path(&file.to_string_lossy(), cwd))
                    .collect::<Result<_>>()?,
                None => default_files(&start),
            };
        }
        let first = files.first().ok_or_else(|| {
            Error::Failed(format!("no compose file in {} or above it; pass -f FILE, or the project's folder as the cwd", start.display()))
        })?;
        let folder = given_folder.unwrap_or_else(|| first.parent().unwrap_or(cwd).to_owned());
        let mut sources = Self {
            dotenv: dotenv(&env_files(&folder)),
            files: files.clone(),
            folder: folder.clone(),
            ..Self::default()
        };
        for file in env_files(&folder) {
            sources.note(file);
        }
        files
            .into_iter()
            .try_for_each(|file| sources.scan(file, &folder))?;
        Ok(sources)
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
                Some(file) => drop(self.note(file)),
                None => self.unclear.push(template),
            }
        }
    }

    /// One of compose's own variables: from the environment, else from `.env`.
    pub fn setting(&self, name: &str) -> Option<String> {
        setting(name, &self.dotenv)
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
            return Err(Error::Denied(format!(
                "a project may bring in {MAX_FILES} compose files at most"
            )));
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
            self.note(folder.join(".env"));
        }
        files
            .into_iter()
            .try_for_each(|file| self.scan(file, &folder))
    }

    fn note_variable_path(&mut self, name: &str, base: &Path) {
        match local_path(name, base) {
            Ok(file) => drop(self.note(file)),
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
        return Err(Error::Denied(format!(
            "the compose file {name} cannot be judged before it is fetched or expanded; use a plain local path"
        )));
    }
    Ok(lexical(&base.join(name)))
}

fn default_files(start: &Path) -> Vec<PathBuf> {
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

fn dotenv(files: &[PathBuf]) -> BTreeMap<String, String> {
    let texts = files.iter().filter_map(|file| read_file(file).ok());
    texts
        .flat_map(|text| {
            dotenvy::from_read_iter(text.as_bytes())
                .flatten()
                .collect::<Vec<_>>()
        })
        .collect()
}

fn setting(name: &str, dotenv: &BTreeMap<String, String>) -> Option<String> {
    std::env::var(name)
        .ok()
        .or_else(|| dotenv.get(name).cloned())
        .filter(|value| !value.is_empty())
}
