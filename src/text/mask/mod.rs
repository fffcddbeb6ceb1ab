//! Hides secrets in text, command lines and engine JSON.
//!
//! Five kinds of rule decide what is masked:
//!
//! 1. **Key.** Every value has a class that says how much it looks like a secret (`value_class`).
//!    Every key has a threshold, the lowest class that is masked under it (`keys`). Almost anything
//!    is masked under `DB_PASSWORD`, more than plain words under `OUTPUT_KEY`, and only random text
//!    under any other variable. A key may be a variable, flag, field or header (`assignment`), a
//!    column (`table`, `aligned`, `sql`), or a noun in a `sentence` or on an earlier line
//!    (`announcement`). An expression (`code`), a `reference` to a secret and a `message` about
//!    one are left alone.
//! 2. **Position.** Whatever is in a password's position is masked: in a `url`, a `link`, a
//!    `command`, a `protocol` trace or a list of `accounts`.
//! 3. **Format.** Well-known tokens (`token_formats`) and private keys (`pem`) are masked anywhere.
//! 4. **Learned value.** A value that those rules find in a configuration, or that is declared a
//!    secret, is masked wherever it appears again (`secrets`, `known`), even in part
//!    (`fragments`). Plain words are not learned.
//! 5. **Object names.** The name of a Docker object is never masked (`object_names`), except as the
//!    value of a secret's key.
//!
//! Text is masked line by line. `lines` holds the state that carries over between lines, and `scan`
//! applies the rules to a single line. Masked JSON is still JSON, so templates and `jq` can run on it.

mod accounts;
mod aligned;
mod announcement;
mod ascii;
mod assignment;
mod code;
mod colour;
mod command;
pub mod copied;
mod fragments;
mod json;
mod json_line;
mod keys;
mod known;
mod lines;
mod link;
mod message;
mod object_names;
mod pem;
mod phrase;
mod protocol;
mod query;
mod reference;
mod scan;
mod secrets;
mod sentence;
mod span;
mod spelling;
mod sql;
mod table;
mod token_formats;
mod triggers;
mod url;
mod value_class;

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::Arc;

use command::ArgvScanner;
use known::KnownValues;
use lines::LineState;
pub use secrets::Secrets;
use value_class::ValueClass;

/// The text that replaces a secret.
pub const PLACEHOLDER: &str = "***";

/// Masks values that look like secrets or are known to be. It is cheap to build.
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
        // Nothing is copied until a line changes.
        let mut masked: Option<String> = None;
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            let masked_line = state.mask(line, &self.known);
            if let Some(masked) = &mut masked {
                masked.push_str(&masked_line);
            } else if let Cow::Owned(masked_line) = masked_line {
                let unchanged = text.get(..offset).unwrap_or_default();
                masked = Some([unchanged, &masked_line].concat());
            }
            offset += line.len();
        }
        masked.map_or(Cow::Borrowed(text), Cow::Owned)
    }

    /// Masks the value of a variable, label or option.
    pub fn pair<'a>(&self, key: &str, value: &'a str) -> Cow<'a, str> {
        let is_secret = keys::is_secret_pair(key.as_bytes(), value.as_bytes(), ValueClass::Setting);
        if is_secret && !self.refers_to_object(key, value) {
            Cow::Borrowed(PLACEHOLDER)
        } else {
            self.text(value)
        }
    }

    /// Whether the value is a Docker object's name, under a key that does not suggest a secret.
    fn refers_to_object(&self, key: &str, value: &str) -> bool {
        self.known.secrets.names.contains(value.as_bytes())
            && keys::threshold(key.as_bytes()) == Some(ValueClass::Random)
    }

    /// Masks the arguments of a command.
    pub fn argv(&self, argv: &[String]) -> Vec<String> {
        let mut scanner = ArgvScanner::default();
        argv.iter()
            .map(|argument| match scanner.advance(argument.as_bytes()) {
                Some(start) => [argument.get(..start).unwrap_or_default(), PLACEHOLDER].concat(),
                None => self.text(argument).into_owned(),
            })
            .collect()
    }

    /// Masks the strings in engine or compose JSON, leaving its structure and identifiers alone.
    pub fn json(&self, value: &mut serde_json::Value) {
        json::mask(self, value);
    }
}

/// Masks a stream line by line, including secrets that span lines.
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

    /// Creates a masker for the output of `argv`.
    ///
    /// If the command runs an SQL query, the query tells which columns of the output are secret.
    pub fn for_command(masker: Arc<Masker>, argv: &[String]) -> Self {
        let mut line_masker = Self::new(masker);
        if let Some(table) = query::headerless_table(&argv.join(" ")) {
            line_masker.state.table = table;
        }
        line_masker
    }

    /// Masks the next line, given with or without its line ending.
    pub fn line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        self.state.mask(line, &self.masker.known)
    }
}
