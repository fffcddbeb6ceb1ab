//! Hides secrets in text, command lines and engine JSON.
//!
//! 1. **Key.** A value is masked if it looks as secret (`look`) as its name demands (`keys`): anything
//!    under `DB_PASSWORD`, more than words under `OUTPUT_KEY`, and random text under any other
//!    variable. The name may be a variable, flag, field or header (`assignment`), a column (`table`,
//!    `aligned`, `sql`), or a noun in a `sentence` or in the `announcement` on an earlier line. An expression
//!    (`code`), a `reference` to a secret and a `message` about one are no secret.
//! 2. **Place.** So is what stands where a password goes in a `url`, a `link`, a `command`, a
//!    `protocol` or a line of `accounts`.
//! 3. **Shape.** So are well-known tokens (`shapes`) and private keys (`pem`).
//! 4. **Value.** What those find in a configuration, or is declared a secret, is masked wherever
//!    it turns up again (`secrets`, `known`), also in `fragments`, unless it is a plain word.
//! 5. **Names.** The name of an object is never masked (`names`), except as the value of a secret's key.
//!
//! Masked JSON is still JSON, so templates and `jq` can run on it.

mod accounts;
mod aligned;
mod announcement;
mod ascii;
mod assignment;
mod code;
mod colour;
mod command;
pub mod copied;
mod cues;
mod fragments;
mod header;
mod json;
mod json_line;
mod keys;
mod known;
mod lines;
mod link;
mod literal;
mod look;
mod markup;
mod message;
mod names;
mod pem;
mod phrase;
mod protocol;
mod reference;
mod scan;
mod secrets;
mod sentence;
mod shapes;
mod sql;
mod table;
mod url;

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::Arc;

use command::CommandLine;
use known::KnownValues;
use lines::LineState;
use look::Look;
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
        let (name, text) = (key.as_bytes(), value.as_bytes());
        let is_object = || {
            self.known.secrets.names.0.contains(text)
                && keys::least_secret(name) == Some(Look::Random)
        };
        if keys::holds_secret(name, text, Look::Setting) && !is_object() {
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

    /// For what `argv` prints, which tells more if it holds a query.
    pub fn for_command(masker: Arc<Masker>, argv: &[String]) -> Self {
        let mut lines = Self::new(masker);
        lines.state.table = table::Table::of_command(&argv.join(" ")).unwrap_or_default();
        lines
    }

    /// Masks the next line, given with or without its line ending.
    pub fn line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        self.state.mask(line, &self.masker.known)
    }
}
