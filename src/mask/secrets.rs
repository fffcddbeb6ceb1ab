//! Learns which values are secret from where they are configured.

use std::collections::BTreeSet;
use std::fmt;

use percent_encoding::percent_decode_str;

use super::command::CommandLine;
use super::keys::{self, Sensitivity};
use super::known::KnownValues;
use super::lines::LineState;
use super::{PLACEHOLDER, json, values};

/// A shorter line of a multi-line secret, such as `"port": 1,`, is found in other text too.
const SHORTEST_LINE: usize = 12;

/// Values known to be secret.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets {
    values: BTreeSet<String>,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Secrets({} values)", self.len())
    }
}

impl Secrets {
    /// Learns `value` if `key` names a secret, and any secret that it holds.
    pub fn learn_pair(&mut self, key: &str, value: &str) {
        if keys::holds_secret(key.as_bytes(), value.as_bytes()) {
            self.learn_value(value);
            // `neo4j/password` and `user:password` are used in halves.
            let halves = value.split_once([':', '/']);
            if let Some((_, password)) = halves.filter(|_| key.ends_with("AUTH")) {
                self.learn_value(password);
            }
            if keys::sensitivity(key.as_bytes()) == Sensitivity::IfAccounts {
                for password in values::account_passwords(value.as_bytes()) {
                    self.learn_value(&String::from_utf8_lossy(password));
                }
            }
        }
        self.learn_text(value);
    }

    /// Learns `value` unless it is so weak that masking it would hide ordinary text.
    pub fn learn_value(&mut self, value: &str) {
        let value = value.trim();
        if value.contains('\n') {
            let lines = value.lines().map(str::trim);
            for line in
                lines.filter(|line| line.len() >= SHORTEST_LINE && !line.starts_with("-----"))
            {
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
        let json::Learned { mut secrets, names } = json::learn(value);
        // A password that is also the project's name is no secret, and names must stay usable.
        secrets
            .values
            .retain(|value| !names.iter().any(|name| is_part_of(value, name)));
        self.values.append(&mut secrets.values);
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

    fn learn_text(&mut self, text: &str) {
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
        if !values::is_weak(value.as_bytes()) && !value.contains(PLACEHOLDER) {
            self.values.insert(value.to_owned());
        }
    }
}

fn is_part_of(value: &str, name: &str) -> bool {
    let is_edge = |rest: Option<char>| rest.is_none_or(|c| !c.is_alphanumeric());
    name.split_once(value).is_some_and(|(left, right)| {
        is_edge(left.chars().next_back()) && is_edge(right.chars().next())
    })
}
