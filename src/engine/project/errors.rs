//! Rewrites the errors and warnings of docker and compose that would quote part of a secret.
//!
//! Both quote the text of an env file that they cannot parse. That is any piece of a value, which
//! the masker would not recognize. dtool parses the file itself, and names only the line and the cause.

use std::path::Path;

use super::Project;
use super::secrets::unset_variable_phrase;
use super::sources::Sources;
use crate::base::{Error, Result};
use crate::syntax::Flags;

/// Compose follows these with the name of a file, and then with a cause that may quote it.
const COMPOSE_FILE_ERRORS: [&str; 2] = ["failed to read ", "failed to load "];
/// Compose follows these directly with text from the file.
const COMPOSE_SYNTAX_ERRORS: [&str; 3] = [
    "unterminated quoted",
    "unexpected character",
    "Invalid template",
];
const DOCKER_SYNTAX_ERRORS: [&str; 3] = [
    "invalid env file",
    "poorly formatted environment",
    "invalid utf8",
];
/// Compose follows this with the whole value.
const DOLLAR_ADVICE: &str = "You may need to escape any $ with another $";

impl Project {
    /// Returns the first syntax error in the env files of the project that compose would find.
    pub fn env_file_error(flags: &Flags, cwd: &Path) -> Option<Error> {
        Sources::find_partial(flags, cwd).first_env_file_error()
    }

    /// Fails if compose would reject this env file, which it is given beside the project's own.
    pub fn check_env_file(&self, file: &Path) -> Result<()> {
        match self.sources.env_file_error(file) {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

/// If a line from docker or compose starts to quote an env file, returns what to print in place of
/// it and of the lines after it. `env_file_error` is what dtool itself found wrong with the files.
pub fn replace_quoting_error(line: &str, env_file_error: Option<&Error>) -> Option<String> {
    if let Some(error) = env_file_error
        && (is_compose_quoting(line) || contains_any(line, &DOCKER_SYNTAX_ERRORS))
    {
        return Some(error.to_string());
    }
    line.contains(DOLLAR_ADVICE)
        .then(|| cut_after(line, DOLLAR_ADVICE).to_owned())
}

impl Sources {
    /// Replaces each warning that names an unset variable which is really part of a password.
    pub(super) fn redact_warnings(&self, mut warnings: Vec<String>) -> Vec<String> {
        if warnings.is_empty() {
            return warnings;
        }
        let accidents = self.accidental_variables();
        for warning in &mut warnings {
            let named = accidents
                .iter()
                .find(|variable| warning.contains(&unset_variable_phrase(&variable.name)));
            if let Some(variable) = named {
                *warning = format!(
                    "warning: {} line {}: a $ in the value starts a variable that is not set, so that part is dropped; write $$ for a $",
                    variable.file.display(),
                    variable.line
                );
            }
        }
        warnings
    }

    /// Turns the `stderr` with which compose rejects the project into an error that quotes no value.
    pub(super) fn redact_error(&self, stderr: &str) -> Error {
        let is_quoting = is_compose_quoting(stderr);
        let named_file = self
            .env_files
            .iter()
            .find(|file| stderr.contains(&format!("{}: ", file.display())));

        if let Some(file) = named_file {
            if let Some(error) = self.env_file_error(file) {
                return error;
            }
            let cannot_open = contains_any(stderr, &["no such file", "permission denied"]);
            if is_quoting && !cannot_open {
                return Error::Failed(format!(
                    "compose cannot read {}; the user can see why with docker compose config",
                    file.display()
                ));
            }
        } else if is_quoting && let Some(error) = self.first_env_file_error() {
            return error;
        }

        let mut message = cut_after(stderr, DOLLAR_ADVICE);
        for phrase in COMPOSE_SYNTAX_ERRORS {
            message = cut_after(message, phrase);
        }
        let lines: Vec<&str> = message
            .lines()
            .filter(|line| !line.contains("level=warning"))
            .collect();
        Error::Failed(lines.join("\n"))
    }

    fn first_env_file_error(&self) -> Option<Error> {
        self.env_files
            .iter()
            .find_map(|file| self.env_file_error(file))
    }

    fn env_file_error(&self, file: &Path) -> Option<Error> {
        Some(self.parse_env_file(file).error?.in_file(file))
    }
}

fn is_compose_quoting(text: &str) -> bool {
    contains_any(text, &COMPOSE_FILE_ERRORS) || contains_any(text, &COMPOSE_SYNTAX_ERRORS)
}

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// Returns `text` up to the end of `phrase`, or all of it if the phrase does not occur.
fn cut_after<'a>(text: &'a str, phrase: &str) -> &'a str {
    match text.find(phrase) {
        Some(start) => &text[..start + phrase.len()],
        None => text,
    }
}
