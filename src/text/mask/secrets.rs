//! Learns which values are secret from where they are configured.

use std::collections::BTreeSet;
use std::fmt;

use percent_encoding::percent_decode_str;

use super::command::CommandLine;
use super::known::KnownValues;
use super::lines::LineState;
use super::look::{Look, is_plain_word, is_quantity, look};
use super::names::Names;
use super::{PLACEHOLDER, accounts, ascii, json, keys};

/// A shorter value is masked at its key only.
pub const SHORTEST: usize = 6;

/// A shorter line of a multi-line secret, such as `"port": 1,`, is found in other text too.
const SHORTEST_LINE: usize = 12;

/// Values known to be secret, and names known not to be.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets {
    values: BTreeSet<String>,
    pub(super) names: Names,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Secrets({} values)", self.len())
    }
}

impl Secrets {
    /// Learns `value` if `key` names a secret, and any secret that it holds.
    pub fn learn_pair(&mut self, key: &str, value: &str) {
        if keys::holds_secret(key.as_bytes(), value.as_bytes(), Look::Setting) {
            self.learn_value(value);
            // `neo4j/password` and `user:password` are used in halves.
            let halves = value.split_once([':', '/']);
            if let Some((_, password)) = halves.filter(|_| key.ends_with("AUTH")) {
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
    pub fn learn_value(&mut self, value: &str) {
        let value = value.trim();
        if value.contains(['\n', '\r']) {
            let is_telling =
                |line: &&str| line.len() >= SHORTEST_LINE || look(line.as_bytes()) >= Look::Mixed;
            let lines = value.split(['\n', '\r']).map(str::trim).filter(is_telling);
            for line in lines.filter(|line| !line.starts_with("-----")) {
                self.insert(line);
            }
        } else {
            self.insert(value);
            if let Some(token) = value.strip_prefix("Bearer ") {
                self.insert(token);
            }
        }
    }

    pub fn learn_argv(&mut self, argv: &[String]) {
        let mut command = CommandLine::default();
        for word in argv {
            match command.secret_in(word.as_bytes()) {
                Some(start) => self.learn_value(word.get(start..).unwrap_or_default()),
                None => self.learn_text(word),
            }
        }
    }

    /// Learns from the JSON of `inspect` or `compose config`.
    pub fn learn_json(&mut self, value: &serde_json::Value) {
        json::learn(self, value);
    }

    /// Learns the name of an object, which is then never masked.
    pub fn learn_name(&mut self, name: &str) {
        self.names.learn(name);
    }

    /// Takes up all that `other` has learned.
    pub fn absorb(&mut self, other: Self) {
        self.values.extend(other.values);
        self.names.0.extend(other.names.0);
    }

    /// Grows whenever anything is learned.
    pub fn extent(&self) -> usize {
        self.values.len() + self.names.0.len()
    }

    /// Whether a secret could by chance be part of a name.
    pub fn may_hide_names(&self) -> bool {
        let mut values = self.values().map(str::as_bytes);
        values.any(|value| value.iter().copied().all(ascii::is_name) && look(value) < Look::Random)
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(String::as_str)
    }

    /// Learns what would be masked in `text`.
    pub fn learn_text(&mut self, text: &str) {
        let mut state = LineState::default();
        for line in text.lines() {
            let mut spans = Vec::new();
            state.find(line.as_bytes(), &KnownValues::default(), &mut spans);
            for secret in spans.into_iter().filter_map(|span| line.get(span.range)) {
                self.insert(secret);
                if let Ok(decoded) = percent_decode_str(secret).decode_utf8() {
                    self.learn_value(&decoded);
                }
            }
        }
    }

    fn insert(&mut self, value: &str) {
        let bytes = value.as_bytes();
        let is_weak = bytes.len() < SHORTEST
            || bytes.len() < 12 && is_quantity(bytes)
            || bytes.iter().all(u8::is_ascii_punctuation)
            || match look(bytes) {
                Look::Nothing | Look::Setting => bytes.len() < 12 || !is_quantity(bytes),
                Look::Words => is_plain_word(bytes) && bytes.len() < 16,
                _ => false,
            };
        if !is_weak && !value.contains(PLACEHOLDER) {
            self.values.insert(value.to_owned());
        }
    }
}
