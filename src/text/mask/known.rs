//! Finds learned secrets in a line, in any of the encodings that programs print them in.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::fragments::{Fragments, distinctive_fragments};
use super::secrets::MIN_SECRET_LEN;
use super::value_class::{ValueClass, classify, is_quantity};
use super::{Secrets, ascii};

/// Learned secrets, and the structures that search for them.
///
/// Those are built on first use, since many commands print nothing that needs them.
#[derive(Default)]
pub struct KnownValues {
    pub secrets: Secrets,
    prefilter: OnceLock<Prefilter>,
    /// It holds `None` if the patterns are too large for an automaton.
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

    /// Reports each occurrence of a learned secret in `line`.
    pub fn find(&self, line: &[u8], report: &mut impl FnMut(Range<usize>)) {
        if self.secrets.is_empty() {
            return;
        }
        let prefilter = self
            .prefilter
            .get_or_init(|| Prefilter::new(self.patterns()));
        if !prefilter.may_match(line) {
            return;
        }
        let Some(searcher) = self.searcher.get_or_init(|| self.build_searcher()) else {
            // Gigabytes of secrets cannot be searched for. Show nothing rather than one of them.
            report(0..line.len());
            return;
        };
        for occurrence in searcher.find_iter(line) {
            let text = ascii::slice(line, &occurrence.range());
            // Short words and numbers occur inside other words, IDs and timestamps by chance.
            let may_be_coincidence =
                text.len() < 16 && (classify(text) <= ValueClass::Words || is_quantity(text));
            let is_whole_word = ascii::is_word_start(line, occurrence.start())
                && !ascii::byte_at(line, occurrence.end()).is_ascii_alphanumeric();
            if is_whole_word || !may_be_coincidence {
                report(occurrence.range());
            }
        }
    }

    pub fn fragments(&self) -> &Fragments {
        self.fragments
            .get_or_init(|| Fragments::new(self.secrets.values().map(str::as_bytes)))
    }

    fn patterns(&self) -> BTreeSet<String> {
        let whole_values = self.secrets.values().flat_map(encodings);
        let fragments = self.secrets.values().flat_map(distinctive_fragments);
        whole_values.chain(fragments).collect()
    }

    fn build_searcher(&self) -> Option<AhoCorasick> {
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(self.patterns())
            .ok()
    }
}

/// Rules out most lines, at a cost that does not grow with the number of secrets.
///
/// It is a bit set of the hashes of the first `STRIDE` n-grams of each pattern. A line needs
/// checking only at every `STRIDE`th byte, because any occurrence puts one of those n-grams there.
struct Prefilter {
    blocks: Vec<u64>,
}

impl Prefilter {
    const NGRAM_LEN: usize = 4;
    const STRIDE: usize = MIN_SECRET_LEN - Self::NGRAM_LEN + 1;
    const HASH_BITS: u32 = 19;
    const BLOCK_BITS: usize = 64;

    fn new(patterns: BTreeSet<String>) -> Self {
        let mut prefilter = Self {
            blocks: vec![0; (1 << Self::HASH_BITS) / Self::BLOCK_BITS],
        };
        for pattern in patterns {
            for ngram in pattern.as_bytes().array_windows().take(Self::STRIDE) {
                prefilter.insert(Self::hash(ngram));
            }
        }
        prefilter
    }

    fn may_match(&self, line: &[u8]) -> bool {
        line.array_windows()
            .step_by(Self::STRIDE)
            .any(|ngram| self.contains(Self::hash(ngram)))
    }

    fn insert(&mut self, hash: usize) {
        if let Some(block) = self.blocks.get_mut(hash / Self::BLOCK_BITS) {
            *block |= 1 << (hash % Self::BLOCK_BITS);
        }
    }

    fn contains(&self, hash: usize) -> bool {
        let bit = 1 << (hash % Self::BLOCK_BITS);
        self.blocks
            .get(hash / Self::BLOCK_BITS)
            .is_some_and(|block| block & bit != 0)
    }

    /// A multiplicative hash, whose factor is derived from the golden ratio.
    fn hash(ngram: &[u8; Self::NGRAM_LEN]) -> usize {
        let product = u32::from_le_bytes(*ngram).wrapping_mul(0x9E37_79B1);
        (product >> (32 - Self::HASH_BITS)) as usize
    }
}

/// Returns the forms in which a program may print `value`. Some of them may be equal.
fn encodings(value: &str) -> Vec<String> {
    let json = json_escaped(value);
    let url = percent_encoded(value, "-_.~", |byte| format!("%{byte:02X}"));
    vec![
        value.to_owned(),
        // Go escapes HTML in JSON.
        json.replace('&', "\\u0026")
            .replace('<', "\\u003c")
            .replace('>', "\\u003e"),
        // PHP escapes slashes in JSON.
        json.replace('/', "\\/"),
        // Compose doubles dollars.
        value.replace('$', "$$"),
        // SQL and YAML double apostrophes.
        value.replace('\'', "''"),
        with_unicode_escapes(&json),
        json_escaped(&json),
        json,
        url.replace("%20", "+"),
        url.replace("%2F", "/"),
        url,
        percent_encoded(value, "-_.~", |byte| format!("%{byte:02x}")),
        // JavaScript's `encodeURIComponent`.
        percent_encoded(value, "-_.~!*'()", |byte| format!("%{byte:02X}")),
        base64_prefix(value.as_bytes()),
    ]
}

fn json_escaped(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    let unquoted = quoted
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    unquoted.unwrap_or(value).to_owned()
}

/// Escapes everything but ASCII, as Python's `json.dumps` does.
fn with_unicode_escapes(json: &str) -> String {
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

/// Returns the base64 digits that depend on `bytes` alone, whatever follows them.
fn base64_prefix(bytes: &[u8]) -> String {
    let mut digits = BASE64_STANDARD.encode(bytes);
    digits.truncate(bytes.len() * 8 / 6);
    digits
}
