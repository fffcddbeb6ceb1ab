//! Follows the references in a compose file: `include`, `extends`, `env_file`, `label_file` and `secrets`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_norway::Value;

use super::{PathTemplate, Sources, local_path, local_paths};
use crate::base::{Error, Result};

const MAX_COMPOSE_FILES: usize = 256;
/// The YAML parser takes quadratic time over nested brackets.
const MAX_BRACKETS: usize = 20_000;
const MAX_MERGE_PASSES: usize = 256;

impl Sources {
    /// Records a compose file and everything that it refers to. Its paths are relative to `base`.
    pub(super) fn scan(&mut self, file: PathBuf, base: &Path) -> Result<()> {
        let is_new = self.scanned.insert((file.clone(), base.to_owned()));
        if !is_new {
            return Ok(());
        }
        if self.scanned.len() > MAX_COMPOSE_FILES {
            return Err(Error::cannot_judge(
                format!("a project may bring in {MAX_COMPOSE_FILES} compose files at most"),
                "",
            ));
        }

        let text = self.add_file(file.clone());
        if text.matches(['[', '{']).count() > MAX_BRACKETS {
            return Err(Error::Failed(format!(
                "{} has more than the limit of {MAX_BRACKETS} brackets",
                file.display()
            )));
        }
        for parser in serde_norway::Deserializer::from_str(&text) {
            let mut document =
                Value::deserialize(parser).map_err(|error| invalid_yaml(&file, &error))?;
            apply_merge_keys(&mut document);
            self.scan_document(&document, base)?;
        }
        Ok(())
    }

    fn scan_document(&mut self, document: &Value, base: &Path) -> Result<()> {
        // A variable's name can be spelled with YAML's escapes, which hide it in the raw text.
        self.add_words(&serde_norway::to_string(document).unwrap_or_default());

        for secret in map_values(&document["secrets"]) {
            if let Some(path) = secret["file"].as_str() {
                self.secret_files.push(PathTemplate::new(path, base));
            }
            if let Some(variable) = secret["environment"].as_str() {
                self.secret_variables.insert(variable.into());
            }
        }
        for entry in as_list(&document["include"]) {
            self.scan_include(entry, base)?;
        }
        for service in map_values(&document["services"]) {
            self.add_env_files(&service["env_file"], base);
            self.add_env_files(&service["label_file"], base);
            if let Some(name) = service["extends"]["file"].as_str() {
                let extended = local_path(name, base)?;
                self.scan(extended.clone(), extended.parent().unwrap_or(base))?;
            }
        }
        Ok(())
    }

    fn scan_include(&mut self, entry: &Value, base: &Path) -> Result<()> {
        self.has_includes = true;
        let files = local_paths(path_list(entry), base)?;
        let first_dir = files.first().and_then(|file| file.parent());
        let dir = match entry["project_directory"].as_str() {
            Some(dir) => local_path(dir, base)?,
            None => first_dir.unwrap_or(base).to_owned(),
        };

        self.add_env_files(&entry["env_file"], base);
        let dotenv = dir.join(".env");
        if dotenv.is_file() {
            self.add_env_file(dotenv);
        }
        for file in files {
            self.scan(file, &dir)?;
        }
        Ok(())
    }

    fn add_env_files(&mut self, list: &Value, base: &Path) {
        for name in path_list(list) {
            match local_path(name, base) {
                Ok(file) => self.add_env_file(file),
                Err(_) => self.env_file_templates.push(PathTemplate::new(name, base)),
            }
        }
    }
}

impl PathTemplate {
    fn new(path: &str, base: &Path) -> Self {
        Self {
            path: path.into(),
            base: base.into(),
        }
    }
}

/// The parser's message is left out if it quotes the file, since the file may be outside the roots.
fn invalid_yaml(file: &Path, error: &serde_norway::Error) -> Error {
    let message = error.to_string();
    let detail = if !message.contains(['"', '`']) {
        format!(": {message}")
    } else if let Some(location) = error.location() {
        format!(" at line {}, column {}", location.line(), location.column())
    } else {
        String::new()
    };
    Error::Failed(format!("{} is not valid YAML{detail}", file.display()))
}

/// Resolves `<<` keys. One pass can bring in further ones, so it repeats until nothing changes.
fn apply_merge_keys(document: &mut Value) {
    for _ in 0..MAX_MERGE_PASSES {
        let before = document.clone();
        if document.apply_merge().is_err() || *document == before {
            break;
        }
    }
}

fn map_values(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_mapping().into_iter().flat_map(|map| map.values())
}

/// Compose takes a single value for a list of one.
fn as_list(value: &Value) -> Vec<&Value> {
    match value.as_sequence() {
        Some(items) => items.iter().collect(),
        None if value.is_null() => Vec::new(),
        None => vec![value],
    }
}

/// Reads the forms that compose takes: a path, a list of paths, or entries with a `path`.
fn path_list(value: &Value) -> Vec<&str> {
    as_list(value)
        .into_iter()
        .flat_map(|entry| as_list(entry.get("path").unwrap_or(entry)))
        .filter_map(Value::as_str)
        .collect()
}
