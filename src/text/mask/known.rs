//! Finds learned values, in the spellings that programs print them in.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::fragments::{Fragments, telling_pieces};
use super::look::{Look, is_quantity, look};
use super::secrets::SHORTEST;
use super::{Secrets, ascii};

#[derive(Default)]
pub struct KnownValues {
    pub secrets: Secrets,
    /// Built on first use, since many commands print nothing that needs it.
    sieve: OnceLock<Sieve>,
    searcher: OnceLock<Option<AhoCorasick>>,
    fragments: OnceLock<Fragments>,
}

impl KnownValues {
    pub fn new(secrets: &Secrets) -> Self {
        Self {
            secrets: secrets.clone(),
            ..Self::default()
        }
    }

    pub fn find(&self, line: &[u8], found: &mut impl FnMut(Range<usize>)) {
        if self.secrets.is_empty()
            || !self
                .sieve
                .get_or_init(|| Sieve::new(self.patterns()))
                .may_match(line)
        {
            return;
        }
        let Some(searcher) = self.searcher.get_or_init(|| self.build()) else {
            // Gigabytes of secrets cannot be searched for; show nothing rather than one of them.
            return found(0..line.len());
        };
        for hit in searcher.find_iter(line) {
            let text = ascii::part(line, &hit.range());
            // Words and numbers turn up inside other words, IDs and timestamps by chance.
            let is_ordinary = text.len() < 16 && (look(text) <= Look::Words || is_quantity(text));
            let stands_alone = ascii::starts_word(line, hit.start())
                && !ascii::at(line, hit.end()).is_ascii_alphanumeric();
            if stands_alone || !is_ordinary {
                found(hit.range());
            }
        }
    }

    pub fn fragments(&self) -> &Fragments {
        let values = || self.secrets.values().map(str::as_bytes);
        self.fragments.get_or_init(|| Fragments::of(values()))
    }

    fn patterns(&self) -> BTreeSet<String> {
        let whole = self.secrets.values().flat_map(spellings);
        let pieces = self.secrets.values().flat_map(telling_pieces);
        whole.chain(pieces).collect()
    }

    fn build(&self) -> Option<AhoCorasick> {
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(self.patterns())
            .ok()
    }
}

/// Rules most lines out at a cost that does not grow with the number of secrets.
///
/// It holds the hashes of the first `STRIDE` grams of each pattern, so a line needs checking only
/// at every `STRIDE`th byte: any occurrence puts one of those grams there.
struct Sieve(Vec<u64>);

impl Sieve {
    const GRAM: usize = 4;
    const STRIDE: usize = SHORTEST - Self::GRAM + 1;
    const BITS: u32 = 19;

    fn new(patterns: BTreeSet<String>) -> Self {
        let mut words = vec![0; (1 << Self::BITS) / 64];
        for pattern in patterns {
            for (index, bit) in Self::grams(pattern.as_bytes(), 1).take(Self::STRIDE) {
                if let Some(word) = words.get_mut(index) {
                    *word |= bit;
                }
            }
        }
        Self(words)
    }

    fn may_match(&self, line: &[u8]) -> bool {
        Self::grams(line, Self::STRIDE)
            .any(|(index, bit)| self.0.get(index).is_some_and(|word| word & bit != 0))
    }

    fn grams(text: &[u8], step: usize) -> impl Iterator<Item = (usize, u64)> {
        text.array_windows::<{ Self::GRAM }>()
            .step_by(step)
            .map(|gram| {
                let hash = u32::from_le_bytes(*gram).wrapping_mul(0x9E37_79B1) >> (32 - Self::BITS);
                (hash as usize / 64, 1 << (hash % 64))
            })
    }
}

fn spellings(value: &str) -> Vec<String> {
    let json = json_escaped(value);
    let encoded = percent_encoded(value, "-_.~", |byte| format!("%{byte:02X}"));
    vec![
        value.to_owned(),
        // Go escapes HTML in JSON, PHP escapes slashes, and compose doubles dollars.
        json.replace('&', "\\u0026")
            .replace('<', "\\u003c")
            .replace('>', "\\u003e"),
        json.replace('/', "\\/"),
        value.replace('$', "$$"),
        value.replace('\'', "''"),
        ascii_only(&json),
        json_escaped(&json),
        json,
        encoded.replace("%20", "+"),
        encoded.replace("%2F", "/"),
        encoded,
        percent_encoded(value, "-_.~", |byte| format!("%{byte:02x}")),
        percent_encoded(value, "-_.~!*'()", |byte| format!("%{byte:02X}")),
        base64(value.as_bytes()),
    ]
}

fn json_escaped(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    let inner = quoted
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inner.unwrap_or(value).to_owned()
}

/// As Python's `json.dumps` writes it.
fn ascii_only(json: &str) -> String {
    json.encode_utf16()
        .map(|unit| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        })
        .collect()
}

fn percent_encoded(value: &str, unreserved: &str, escape: fn(u8) -> String) -> String {
    let mut encoded = String::new();
    for byte in value.bytes() {
        if byte.is_ascii_alphanumeric() || unreserved.as_bytes().contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded.push_str(&escape(byte));
        }
    }
    encoded
}

/// The base64 digits that depend on `bytes` alone, whatever follows them.
fn base64(bytes: &[u8]) -> String {
    let mut digits = BASE64_STANDARD.encode(bytes);
    digits.truncate(bytes.len() * 8 / 6);
    digits
}
