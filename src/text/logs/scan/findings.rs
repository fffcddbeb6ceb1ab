//! What the scanner notes about a line besides its words, and how that completes the line's shape.

use crate::text::logs::hash::{mix, to_word};
use crate::text::logs::shape::{Class, Shape};
use crate::text::logs::vocabulary::Severity;

/// Sets the stand-in word of a line without a message apart from other hashes.
const PUNCTUATION_SEED: u64 = 3;

#[derive(Default)]
pub struct Findings {
    /// The log level that the line states.
    pub stated_level: Option<Severity>,
    /// The severity that words such as `failed` suggest, whatever the stated level.
    pub implied_severity: Severity,
    pub has_http_method: bool,
    /// A hash of the keys of the line's fields, in order. It is 0 if there are none.
    pub keys_hash: u64,
    /// A bit set of the punctuation characters that occur.
    pub punctuation: u64,
    /// A bit set of the word lengths that occur.
    pub word_lengths: u64,
}

impl Findings {
    pub fn imply_severity(&mut self, severity: Severity) {
        self.implied_severity = self.implied_severity.max(severity);
    }

    /// Completes a shape that has all its words.
    pub fn apply_to(&self, shape: &mut Shape) {
        if self.has_http_method {
            let bare_status = shape.possible_status.take();
            shape.class.status = shape.class.status.or(bare_status);
            shape.class.is_request = shape.class.status.is_some();
        }
        shape.class.severity = self.severity(&shape.class);

        let word_count_magnitude = (shape.message_words.len() as u64 + 1).ilog2();
        let longest_word = u64::from(self.word_lengths.leading_zeros());
        let shortest_word = u64::from(self.word_lengths.trailing_zeros());
        shape.format_hashes = [
            to_word(mix(self.punctuation, u64::from(word_count_magnitude))),
            to_word(mix(longest_word, shortest_word)),
        ];

        if shape.class.is_request {
            // Requests are told apart by their status, so all their words are values.
            shape.value_words.append(&mut shape.message_words);
        } else if self.keys_hash != 0 {
            shape.message_words.push(to_word(self.keys_hash));
        } else if shape.message_words.is_empty() {
            let stand_in = to_word(mix(PUNCTUATION_SEED, self.punctuation));
            shape.message_words.push(stand_in);
        }
    }

    fn severity(&self, class: &Class) -> Severity {
        let severity = match self.stated_level {
            // Words can raise a stated level to a warning, but no further.
            Some(level) => level.max(self.implied_severity.min(Severity::Warning)),
            // `404 Not Found` is the client's failure.
            None if class.is_request => Severity::Plain,
            None => self.implied_severity,
        };
        match class.status {
            Some(500..) => severity.max(Severity::Error),
            _ => severity,
        }
    }
}
