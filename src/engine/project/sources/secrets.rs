//! The secrets in a project's files, and compose's messages without them.

use std::path::{Path, PathBuf};

use super::env_file::{EnvFile, braced, expand, is_name_char};
use super::{Sources, env_file, env_path};
use crate::base::{Error, Json, Result, byte_prefix, read_bytes, read_file};
use crate::engine::Project;
use crate::syntax::Flags;
use crate::text::mask::{Masker, Secrets};

/// This much of a secret's file is learned.
const MAX_SECRET_BYTES: usize = 64 << 10;
/// This many files are read of a folder of secrets, or of the env files that lie beside a project.
const MAX_FOLDER_FILES: usize = 64;
/// How compose begins to quote an env file.
const QUOTING: [&str; 5] = [
    "failed to read ",
    "failed to load ",
    "unterminated quoted",
    "unexpected character",
    "Invalid template",
];

/// How docker begins to.
const DOCKERS_QUOTING: [&str; 3] = [
    "invalid env file",
    "poorly formatted environment",
    "invalid utf8",
];
/// After this comes the value itself.
const ADVICE: &str = "You may need to escape any $ with another $";

impl Project {
    /// What is wrong with an env file of the project that compose would find.
    pub fn env_fault(flags: &Flags, cwd: &Path) -> Option<Error> {
        let sources = Sources::as_far_as_found(flags, cwd);
        let fault_in = |file: &PathBuf| Some(sources.read_env(file).fault?.in_file(file));
        sources.env_files.iter().find_map(fault_in)
    }

    /// What to say in place of a line of docker's and those after it, if they quote a file that has this `fault`.
    pub fn in_place_of(line: &str, fault: Option<&Error>) -> Option<String> {
        let is_quoting = |_: &&Error| {
            QUOTING
                .iter()
                .chain(&DOCKERS_QUOTING)
                .any(|it| line.contains(it))
        };
        let advised = || {
            line.split_once(ADVICE)
                .map(|(cause, _)| format!("{cause}{ADVICE}"))
        };
        fault
            .filter(is_quoting)
            .map(Error::to_string)
            .or_else(advised)
    }

    /// The secrets of the project that compose would find, as far as its files can be read.
    pub fn secrets_around(flags: &Flags, cwd: &Path) -> Secrets {
        Sources::as_far_as_found(flags, cwd).secrets()
    }

    /// The files that compose would read for the project.
    pub fn files_around(flags: &Flags, cwd: &Path) -> Vec<PathBuf> {
        let sources = Sources::as_far_as_found(flags, cwd);
        let all = [sources.files, sources.read, sources.env_files]
            .into_iter()
            .flatten();
        Vec::from_iter(std::collections::BTreeSet::from_iter(all))
    }

    /// The folder of the project that compose would find.
    pub fn folder_for(flags: &Flags, cwd: &Path) -> PathBuf {
        Sources::as_far_as_found(flags, cwd).folder
    }

    /// Those in the resolved configuration, where compose has filled in paths and variables.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.learn_json(&self.config);
        for (_, secret) in self.config["secrets"].entries() {
            secrets.absorb(Self::secrets_in(secret["file"].text().as_ref()));
            secrets.learn_value(
                &self
                    .sources
                    .setting(&secret["environment"].text())
                    .unwrap_or_default(),
            );
        }
        secrets
    }

    /// A file that is declared a secret, or a folder of them.
    pub fn secrets_in(path: &Path) -> Secrets {
        let mut secrets = Secrets::default();
        for file in files_in(path, |_| true).into_iter().chain([path.into()]) {
            let text = read_file(&file).unwrap_or_default();
            secrets.learn_value(byte_prefix(&text, MAX_SECRET_BYTES));
            secrets.learn_text(byte_prefix(&text, MAX_SECRET_BYTES));
        }
        secrets
    }

    /// Fails where docker would reject a file of `run --env-file` and quote it.
    pub fn check_docker_env_file(file: &Path) -> Result<()> {
        let fault = env_file::docker_fault(&read_bytes(file).unwrap_or_default());
        fault.map_or(Ok(()), |fault| Err(fault.in_file(file)))
    }

    /// The same for a file that compose is given beside the project's own.
    pub fn check_env_file(&self, file: &Path) -> Result<()> {
        self.sources
            .read_env(file)
            .fault
            .map_or(Ok(()), |fault| Err(fault.in_file(file)))
    }
}

impl Sources {
    fn as_far_as_found(flags: &Flags, cwd: &Path) -> Self {
        let mut sources = Self::default();
        let _ = sources.gather(flags, cwd);
        sources
    }

    fn read_env(&self, file: &Path) -> EnvFile {
        let outer = |name: &str| match self.interpolating.iter().any(|own| own == file) {
            true => std::env::var(name).ok(),
            false => self.variable(name),
        };
        EnvFile::read(file, &outer)
    }

    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        let filled = |(name, base): &(String, PathBuf)| {
            Some(env_path(
                &expand(name, &|name| self.variable(name)).ok()?,
                base,
            ))
        };
        // Nothing records which `--env-file` a container was made with, so all of the folder's count.
        let mut env_files = files_in(&self.folder, is_env_file);
        env_files.extend(
            self.env_files
                .iter()
                .cloned()
                .chain(self.templates.iter().filter_map(filled)),
        );
        env_files.sort();
        env_files.dedup();
        for file in &env_files {
            secrets.learn_text(&read_file(file).unwrap_or_default());
            for variable in self.read_env(file).variables {
                for value in [&variable.written, &variable.value] {
                    secrets.learn_pair(&variable.name, value);
                    if self.secret_variables.contains(&variable.name) {
                        secrets.learn_value(value);
                    }
                }
            }
        }
        for name in &self.secret_variables {
            secrets.learn_value(&self.variable(name).unwrap_or_default());
        }
        for file in self.secret_files.iter().filter_map(filled) {
            secrets.absorb(Project::secrets_in(&file));
        }
        for file in &self.read {
            let text = read_file(file).unwrap_or_default();
            let references = text.lines().flat_map(|line| {
                line.match_indices("${")
                    .filter_map(|(at, _)| braced(byte_prefix(&line[at + 1..], 1024)))
            });
            for (name, modifier, _) in references {
                let default = modifier.trim_start_matches(':').strip_prefix('-');
                secrets.learn_pair(name, &default.map(str::to_owned).unwrap_or_default());
                secrets.learn_pair(name, &self.variable(name).unwrap_or_default());
            }
        }
        for (name, ..) in self.dollars_in_secrets() {
            secrets.learn_value(&unset_phrase(&name));
        }
        secrets
    }

    /// Compose takes what follows a `$` in a password for a variable, and warns of it by name.
    /// These are such names, each with its file and line.
    fn dollars_in_secrets(&self) -> Vec<(String, &Path, usize)> {
        let mut found = Vec::new();
        for file in &self.read {
            let text = read_file(file).unwrap_or_default();
            for (number, line) in (1..)
                .zip(text.lines())
                .filter(|(_, line)| line.contains('$'))
            {
                let shown = Masker::default().text(line);
                for rest in line.split('$').skip(1).take(64) {
                    let name = rest
                        .trim_start_matches('{')
                        .split(|c| !is_name_char(c))
                        .next()
                        .unwrap_or_default();
                    // Where only a value can stand, a name that is spelled as no variable is counts too.
                    let is_odd = self.env_files.contains(file)
                        && !name.contains('_')
                        && name.contains(char::is_lowercase);
                    let is_shown = ["$", "${"]
                        .iter()
                        .any(|start| shown.contains(&format!("{start}{name}")));
                    let is_meant = rest.starts_with('{') && name.contains('_');
                    if !name.is_empty() && !is_meant && (is_odd || !is_shown) {
                        found.push((name.to_owned(), file.as_path(), number));
                    }
                }
            }
        }
        found
    }

    /// Compose's warnings, with none that names part of a secret.
    pub fn discreet_warnings(&self, warnings: impl Iterator<Item = String>) -> Vec<String> {
        let warnings = Vec::from_iter(warnings);
        let dollars = if warnings.is_empty() {
            Vec::new()
        } else {
            self.dollars_in_secrets()
        };
        let discreet = |warning: String| match dollars
            .iter()
            .find(|(name, ..)| warning.contains(&unset_phrase(name)))
        {
            Some((_, file, line)) => format!(
                "warning: {} line {line}: a $ in the value starts a variable that is not set, so that part is dropped; write $$ for a $",
                file.display()
            ),
            None => warning,
        };
        warnings.into_iter().map(discreet).collect()
    }

    /// Why compose rejects the project, in words that quote no value.
    pub fn discreet_error(&self, complaint: &str) -> Error {
        let is_named = |file: &&PathBuf| complaint.contains(&format!("{}: ", file.display()));
        let named = self.env_files.iter().find(is_named);
        let fault_in = |file: &PathBuf| Some(self.read_env(file).fault?.in_file(file));
        let is_quoting = QUOTING.iter().any(|start| complaint.contains(start));
        let is_missing =
            complaint.contains("no such file") || complaint.contains("permission denied");
        match named {
            Some(file) if let Some(error) = fault_in(file) => return error,
            Some(file) if is_quoting && !is_missing => {
                return Error::Failed(format!(
                    "compose cannot read {}; the user can see why with docker compose config",
                    file.display()
                ));
            }
            None if is_quoting && let Some(error) = self.env_files.iter().find_map(fault_in) => {
                return error;
            }
            _ => {}
        }

        let said = complaint
            .split_once(ADVICE)
            .map_or(complaint.into(), |(cause, _)| format!("{cause}{ADVICE}"));
        let said = QUOTING
            .iter()
            .skip(2)
            .fold(said, |said, start| match said.split_once(start) {
                Some((cause, _)) => format!("{cause}{start}"),
                None => said,
            });
        Error::Failed(
            Vec::from_iter(said.lines().filter(|line| !line.contains("level=warning"))).join("\n"),
        )
    }
}

fn unset_phrase(name: &str) -> String {
    format!("\"{name}\" variable")
}

fn is_env_file(name: &str) -> bool {
    let is_sample = name
        .split('.')
        .any(|part| ["example", "sample", "template", "dist"].contains(&part));
    (name.starts_with(".env") || name.ends_with(".env")) && !is_sample
}

fn files_in(folder: &Path, is_wanted: fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy()));
    wanted
        .map(|entry| entry.path())
        .take(MAX_FOLDER_FILES)
        .collect()
}
