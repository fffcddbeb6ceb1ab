//! Learns secret values from the places where they are configured, so that they can be masked
//! wherever they appear later.

use std::collections::BTreeSet;
use std::fmt;

use percent_encoding::percent_decode_str;

use super::command::ArgvScanner;
use super::known::KnownValues;
use super::lines::LineState;
use super::object_names::ObjectNames;
use super::spelling::is_plain_word;
use super::value_class::{ValueClass, classify, is_quantity};
use super::{PLACEHOLDER, accounts, ascii, json, keys};

/// A shorter value is not learned, and so is masked only next to its key.
pub const MIN_SECRET_LEN: usize = 6;

/// A shorter line of a multi-line secret, such as `"port": 1,`, occurs in other text too.
const MIN_LINE_LEN: usize = 12;

/// A shorter number is not learned.
const MIN_NUMBER_LEN: usize = 12;

/// A shorter plain word is not learned.
const MIN_PLAIN_WORD_LEN: usize = 16;

/// Values that are known to be secret, and object names that are known not to be.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets {
    values: BTreeSet<String>,
    pub(super) names: ObjectNames,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Secrets({} values)", self.len())
    }
}

impl Secrets {
    /// Learns `value` if `key` names a secret, and in any case the secrets inside `value`.
    pub fn learn_pair(&mut self, key: &str, value: &str) {
        if keys::is_secret_pair(key.as_bytes(), value.as_bytes(), ValueClass::Setting) {
            self.learn_value(value);
            // The password in `neo4j/password` or `user:password` is also used by itself.
            if key.ends_with("AUTH")
                && let Some((_, password)) = value.split_once([':', '/'])
            {
                self.learn_value(password);
            }
            if keys::names_accounts(key.as_bytes()) {
                for password in accounts::passwords_in_list(value.as_bytes()) {
                    self.learn_value(&String::from_utf8_lossy(password));
                }
            }
        }
        self.learn_text(value);
    }

    /// Learns `value` unless it is so weak that masking it would hide ordinary text.
    ///
    /// A multi-line value is learned line by line.
    pub fn learn_value(&mut self, value: &str) {
        let value = value.trim();
        if !value.contains(['\n', '\r']) {
            self.insert(value);
            if let Some(token) = value.strip_prefix("Bearer ") {
                self.insert(token);
            }
            return;
        }
        for line in value.split(['\n', '\r']).map(str::trim) {
            let is_distinctive =
                line.len() >= MIN_LINE_LEN || classify(line.as_bytes()) >= ValueClass::Mixed;
            let is_pem_marker = line.starts_with("-----");
            if is_distinctive && !is_pem_marker {
                self.insert(line);
            }
        }
    }

    /// Learns the secrets among the arguments of a command.
    pub fn learn_argv(&mut self, argv: &[String]) {
        let mut scanner = ArgvScanner::default();
        for argument in argv {
            match scanner.advance(argument.as_bytes()) {
                Some(start) => self.learn_value(argument.get(start..).unwrap_or_default()),
                None => self.learn_text(argument),
            }
        }
    }

    /// Learns secrets and object names from the JSON of `inspect` or `compose config`.
    pub fn learn_json(&mut self, value: &serde_json::Value) {
        json::learn(self, value);
    }

    /// Learns every value that would be masked in `text`.
    pub fn learn_text(&mut self, text: &str) {
        let mut state = LineState::default();
        for line in text.lines() {
            let mut spans = Vec::new();
            state.find_secrets(line.as_bytes(), &KnownValues::default(), &mut spans);
            for secret in spans.into_iter().filter_map(|span| line.get(span.range)) {
                self.insert(secret);
                if let Ok(decoded) = percent_decode_str(secret).decode_utf8() {
                    self.learn_value(&decoded);
                }
            }
        }
    }

    /// Learns the name of a Docker object, which is then masked only in a secret's position.
    pub fn learn_name(&mut self, name: &str) {
        self.names.learn(name);
    }

    /// Adds everything that `other` has learned.
    pub fn merge(&mut self, other: Self) {
        self.values.extend(other.values);
        self.names.merge(other.names);
    }

    /// Returns the number of learned values and names. It grows whenever something new is learned.
    pub fn learned_count(&self) -> usize {
        self.values.len() + self.names.count()
    }

    /// Whether some secret could by chance be part of an object's name.
    pub fn may_hide_names(&self) -> bool {
        self.values().map(str::as_bytes).any(|value| {
            value.iter().copied().all(ascii::is_name_byte) && classify(value) < ValueClass::Random
        })
    }

    /// Returns the number of secret values.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(String::as_str)
    }

    fn insert(&mut self, value: &str) {
        if !is_weak(value.as_bytes()) && !value.contains(PLACEHOLDER) {
            self.values.insert(value.to_owned());
        }
    }
}

/// Whether a value is likely to occur in ordinary text.
fn is_weak(value: &[u8]) -> bool {
    if value.len() < MIN_SECRET_LEN || value.iter().all(u8::is_ascii_punctuation) {
        return true;
    }
    let is_number = is_quantity(value);
    if is_number && value.len() < MIN_NUMBER_LEN {
        return true;
    }
    match classify(value) {
        ValueClass::NoSecret | ValueClass::Setting => !is_number,
        ValueClass::Words => is_plain_word(value) && value.len() < MIN_PLAIN_WORD_LEN,
        _ => false,
    }
}
