//! Hides secrets in text, command lines and engine JSON.
//!
//! A secret is recognized by the key it is assigned to, by its place in a URL or a command, by a
//! well-known token shape, or by being a value learned earlier from a container's configuration.
//! Masked JSON is still JSON, so templates and `jq` can run on it.

mod ascii;
mod assignment;
mod colour;
mod command;
mod cues;
mod extent;
mod json;
mod json_line;
mod keys;
mod known;
mod lines;
mod pem;
mod scan;
mod secrets;
mod shapes;
mod url;
mod values;

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::Arc;

use command::CommandLine;
use known::KnownValues;
use lines::LineState;
pub use secrets::Secrets;

/// What stands in for a secret.
pub const PLACEHOLDER: &str = "***";

/// Masks what looks secret and what is known to be. Cheap to build.
#[derive(Default)]
pub struct Masker {
    known: KnownValues,
}

impl Masker {
    pub fn new(secrets: &Secrets) -> Self {
        Self {
            known: KnownValues::new(secrets),
        }
    }

    /// Masks any text. The number of lines does not change.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut state = LineState::default();
        let mut masked: Option<String> = None;
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            let shown = state.mask(line, &self.known);
            if let Some(masked) = &mut masked {
                masked.push_str(&shown);
            } else if let Cow::Owned(shown) = shown {
                masked = Some([text.get(..offset).unwrap_or_default(), &shown].concat());
            }
            offset += line.len();
        }
        masked.map_or(Cow::Borrowed(text), Cow::Owned)
    }

    /// The value of a variable, label or option as it may be shown.
    pub fn pair<'a>(&self, key: &str, value: &'a str) -> Cow<'a, str> {
        if keys::holds_secret(key.as_bytes(), value.as_bytes()) {
            Cow::Borrowed(PLACEHOLDER)
        } else {
            self.text(value)
        }
    }

    /// A command's words as they may be shown.
    pub fn argv(&self, argv: &[String]) -> Vec<String> {
        let mut command = CommandLine::default();
        argv.iter()
            .map(|word| match command.secret_in(word.as_bytes()) {
                Some(start) => [word.get(..start).unwrap_or_default(), PLACEHOLDER].concat(),
                None => self.text(word).into_owned(),
            })
            .collect()
    }

    /// Masks the strings in engine or compose JSON, leaving its structure and identifiers alone.
    pub fn json(&self, value: &mut serde_json::Value) {
        json::mask(self, value);
    }
}

/// Masks a stream line by line, following secrets that span lines.
pub struct LineMasker {
    masker: Arc<Masker>,
    state: LineState,
}

impl LineMasker {
    pub fn new(masker: Arc<Masker>) -> Self {
        Self {
            masker,
            state: LineState::default(),
        }
    }

    /// Masks the next line, given with or without its line ending.
    pub fn line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        self.state.mask(line, &self.masker.known)
    }
}
