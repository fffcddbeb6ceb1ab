//! Finds the secrets in a compose project's files, so that they can be masked wherever they appear.

use std::path::{Path, PathBuf};

use super::Project;
use super::sources::interpolate::{BracedVariable, interpolate, is_name_char};
use super::sources::{PathTemplate, Sources, env_file_path};
use crate::base::{Json, byte_prefix, read_file};
use crate::syntax::Flags;
use crate::text::mask::{Masker, Secrets};

/// Only this much of a secret file is learned.
const MAX_SECRET_BYTES: usize = 64 << 10;
/// Only this many files are read from a directory of secrets, or of the env files beside a project.
const MAX_FILES_PER_DIR: usize = 64;
/// A longer `${…}` is not searched for a default value.
const MAX_REFERENCE_BYTES: usize = 1024;
const MAX_DOLLARS_PER_LINE: usize = 64;

impl Project {
    /// Returns the secrets of the project that compose would find, as far as its files can be read.
    /// This does not run compose.
    pub fn find_secrets(flags: &Flags, cwd: &Path) -> Secrets {
        Sources::find_partial(flags, cwd).secrets()
    }

    /// Returns the secrets in the resolved configuration, where compose has filled in paths and variables.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.learn_json(&self.config);
        for (_, secret) in self.config["secrets"].entries() {
            secrets.merge(secrets_in_path(secret["file"].text().as_ref()));
            let value = self.sources.setting(&secret["environment"].text());
            secrets.learn_value(&value.unwrap_or_default());
        }
        secrets
    }
}

/// Returns the contents of a file that is declared a secret, or of a directory of such files.
pub fn secrets_in_path(path: &Path) -> Secrets {
    let mut files = list_dir(path, |_| true);
    files.push(path.into());

    let mut secrets = Secrets::default();
    for file in files {
        let text = read_file(&file).unwrap_or_default();
        let text = byte_prefix(&text, MAX_SECRET_BYTES);
        secrets.learn_value(text);
        secrets.learn_text(text);
    }
    secrets
}

/// The part of a password that follows a `$`. Compose takes it for a variable, and warns of it by name.
pub(super) struct AccidentalVariable<'a> {
    pub name: String,
    pub file: &'a Path,
    pub line: usize,
}

/// Returns the words with which compose names a variable that is not set.
pub(super) fn unset_variable_phrase(name: &str) -> String {
    format!("\"{name}\" variable")
}

impl Sources {
    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for file in self.possible_env_files() {
            self.learn_env_file(&file, &mut secrets);
        }
        for name in &self.secret_variables {
            secrets.learn_value(&self.variable(name).unwrap_or_default());
        }
        for file in self
            .secret_files
            .iter()
            .filter_map(|file| self.fill_in(file))
        {
            secrets.merge(secrets_in_path(&file));
        }
        for file in &self.all_files {
            self.learn_referenced_variables(file, &mut secrets);
        }
        for variable in self.accidental_variables() {
            secrets.learn_value(&unset_variable_phrase(&variable.name));
        }
        secrets
    }

    /// Nothing records which `--env-file` a container was created with, so this includes every env
    /// file in the project's directory.
    fn possible_env_files(&self) -> Vec<PathBuf> {
        let mut files = list_dir(&self.dir, is_env_file_name);
        files.extend(self.env_files.iter().cloned());
        let templates = self.env_file_templates.iter();
        files.extend(templates.filter_map(|template| self.fill_in(template)));
        files.sort();
        files.dedup();
        files
    }

    fn fill_in(&self, template: &PathTemplate) -> Option<PathBuf> {
        let path = interpolate(&template.path, &|name| self.variable(name)).ok()?;
        Some(env_file_path(&path, &template.base))
    }

    fn learn_env_file(&self, file: &Path, secrets: &mut Secrets) {
        secrets.learn_text(&read_file(file).unwrap_or_default());
        for variable in self.parse_env_file(file).variables {
            for value in [&variable.raw_value, &variable.value] {
                secrets.learn_pair(&variable.name, value);
                if self.secret_variables.contains(&variable.name) {
                    secrets.learn_value(value);
                }
            }
        }
    }

    /// For each `${NAME:-default}` in a file, learns the default and the variable's value.
    fn learn_referenced_variables(&self, file: &Path, secrets: &mut Secrets) {
        let text = read_file(file).unwrap_or_default();
        for line in text.lines() {
            for (dollar, _) in line.match_indices("${") {
                let after_dollar = byte_prefix(&line[dollar + 1..], MAX_REFERENCE_BYTES);
                let Some(BracedVariable { name, modifier, .. }) =
                    BracedVariable::parse(after_dollar)
                else {
                    continue;
                };
                let default = modifier.trim_start_matches(':').strip_prefix('-');
                secrets.learn_pair(name, default.unwrap_or_default());
                secrets.learn_pair(name, &self.variable(name).unwrap_or_default());
            }
        }
    }

    pub(super) fn accidental_variables(&self) -> Vec<AccidentalVariable<'_>> {
        let mut found = Vec::new();
        for file in &self.all_files {
            let is_env_file = self.env_files.contains(file);
            let text = read_file(file).unwrap_or_default();
            for (index, line) in text.lines().enumerate() {
                for name in accidental_names(line, is_env_file) {
                    found.push(AccidentalVariable {
                        name: name.into(),
                        file,
                        line: index + 1,
                    });
                }
            }
        }
        found
    }
}

/// Returns what follows each `$` in a line that is probably part of a secret, and not a variable.
fn accidental_names(line: &str, is_env_file: bool) -> Vec<&str> {
    if !line.contains('$') {
        return Vec::new();
    }
    let masked = Masker::default().text(line);
    let mut names = Vec::new();
    for after_dollar in line.split('$').skip(1).take(MAX_DOLLARS_PER_LINE) {
        let mut words = after_dollar
            .trim_start_matches('{')
            .split(|c| !is_name_char(c));
        let name = words.next().unwrap_or_default();
        let is_deliberate = after_dollar.starts_with('{') && name.contains('_');
        if name.is_empty() || is_deliberate {
            continue;
        }

        let is_masked =
            !masked.contains(&format!("${name}")) && !masked.contains(&format!("${{{name}"));
        // An env file has only values, so there an unusual spelling is enough.
        let is_unusual = is_env_file && !name.contains('_') && name.contains(char::is_lowercase);
        if is_masked || is_unusual {
            names.push(name);
        }
    }
    names
}

fn is_env_file_name(name: &str) -> bool {
    let is_sample = name
        .split('.')
        .any(|part| ["example", "sample", "template", "dist"].contains(&part));
    (name.starts_with(".env") || name.ends_with(".env")) && !is_sample
}

/// Returns the entries of a directory whose names pass `is_wanted`. Anything else has no entries.
fn list_dir(dir: &Path, is_wanted: fn(&str) -> bool) -> Vec<PathBuf> {
    let Ok(entries) = dir.read_dir() else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .take(MAX_FILES_PER_DIR)
        .collect()
}
