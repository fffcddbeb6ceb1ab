//! What all syntaxes of assignment share: where a value ends, and whether it is a secret.

use std::ops::Range;

use super::Assignment;
use crate::text::mask::ascii::{self, byte_at, byte_before, is_listed, slice};
use crate::text::mask::spelling::{is_mostly_words, is_wordy};
use crate::text::mask::value_class::{ValueClass, classify, is_generated};
use crate::text::mask::{keys, message};

/// A value this long without a space is masked unexamined, so that no long run is scanned twice.
pub const CONCLUSIVE_LEN: usize = 256;

impl Assignment<'_> {
    /// Returns `value` if it is a secret under this key.
    ///
    /// The less certain it is that the syntax is an assignment, the higher `min_class` should be.
    pub(super) fn if_secret(
        &self,
        value: Range<usize>,
        min_class: ValueClass,
    ) -> Option<Range<usize>> {
        let text = slice(self.line, &value);
        if text.len() >= CONCLUSIVE_LEN
            && keys::suggests_secret(self.threshold)
            && !text.contains(&b' ')
        {
            return Some(value);
        }
        let is_secret =
            keys::is_secret_pair(self.name, text, min_class) && !self.is_false_positive(&value);
        is_secret.then_some(value)
    }

    /// Whether the value is something else that commonly follows such a key.
    fn is_false_positive(&self, value: &Range<usize>) -> bool {
        if message::starts_bracketed_note(self.line, value) {
            return true;
        }
        // What `env` prints is the variable's real value, whatever it says.
        let follows_equals =
            value.start == self.key.end + 1 && byte_at(self.line, self.key.end) == b'=';
        if follows_equals && keys::is_variable(self.name) {
            return false;
        }
        let text = slice(self.line, value);
        self.is_record_key(text) || message::describes_secret(self.name, text)
    }

    /// Whether the value is a key in a cache, queue or object store: `user:42`, `uploads/a.png`, a UUID.
    fn is_record_key(&self, value: &[u8]) -> bool {
        if self.threshold < ValueClass::Generated {
            return false;
        }
        let is_login = ascii::ends_with_ignore_case(self.name, "auth") && value.contains(&b':');
        if is_login {
            return false;
        }
        let is_ambiguous_key = self.threshold == ValueClass::Generated;
        if (is_ambiguous_key && has_namespace(value)) || is_mostly_words(value) {
            return true;
        }
        let is_in_url = b"?&".contains(&self.byte_before_key());
        is_ambiguous_key
            && self.name.eq_ignore_ascii_case(b"key")
            && !is_in_url
            && classify(value) < ValueClass::Random
    }

    /// Reads the string whose opening quote is at `start`.
    pub(super) fn quoted_value(&self, start: usize) -> Option<Range<usize>> {
        let line = self.line;
        let is_triple_quote = ascii::slice_from(line, start).starts_with(b"\"\"\"");
        let last_quote = if is_triple_quote { start + 2 } else { start };
        let value = ascii::word_at(line, last_quote);

        let text = slice(line, &value).trim_ascii_start();
        let is_short_and_unclosed = value.end == line.len() && text.len() < 8;
        if is_between_strings(text) || byte_at(line, value.start) == b' ' || is_short_and_unclosed {
            return None;
        }
        self.if_secret(without_auth_scheme(line, value), ValueClass::Setting)
    }

    /// Reads a parameter of a URL that is itself a parameter, and so has `%3D` for its `=`.
    pub(super) fn percent_encoded_value(&self, start: usize) -> Option<Range<usize>> {
        // `%26` is `&`, and `%3B` is `;`.
        let end = ascii::word_end_or(self.line, start, |index| {
            matches!(
                ascii::slice_from(self.line, index),
                [b'&', ..] | [b'%', b'2', b'6', ..] | [b'%', b'3', b'B', ..]
            )
        });
        self.if_secret(start..end, ValueClass::Words)
    }

    /// Reads the default in `${PASSWORD:-…}` or in Spring's `${password:…}`.
    pub(super) fn default_value(&self) -> Option<Range<usize>> {
        let colon = self.operator;
        let start = match byte_at(self.line, colon + 1) {
            b'?' | b'+' => return None,
            b'-' | b'=' => colon + 2,
            _ => colon + 1,
        };
        let window = ascii::slice_to(self.line, start + CONCLUSIVE_LEN);
        let end = ascii::run_end(window, start, |byte| byte != b'}');
        self.if_secret(start..end, ValueClass::Setting)
    }
}

/// Whether a value begins like `user:42` or `uploads/a.png`.
fn has_namespace(value: &[u8]) -> bool {
    let namespace = ascii::leading(value, |byte| !b":/".contains(&byte));
    (3..value.len()).contains(&namespace.len())
        && namespace != b"base64"
        && !ascii::has_uppercase(namespace)
        && is_wordy(namespace)
}

/// Whether the text after a quote shows that the quote closed a string rather than opened one.
fn is_between_strings(text: &[u8]) -> bool {
    // `"PASSWORD=", "NEXT"`
    let is_list_syntax = matches!(
        text.trim_ascii(),
        [] | [b',' | b']' | b'}'] | [b']' | b'}', b',' | b']' | b'}', ..]
    );
    // `"password=" + password`
    let is_code = matches!(
        text,
        [b'+' | b'.' | b',' | b'%' | b')', b' ' | b'$' | b';', ..]
            | [b')' | b';']
            | [b'+', .., b'+']
            | [b'<', b'<', b' ', ..]
            | [b'|', b'|', b' ', ..]
    );
    is_list_syntax || is_code
}

/// Returns `value` without a leading `Bearer `, `Basic ` or the like.
pub fn without_auth_scheme(line: &[u8], value: Range<usize>) -> Range<usize> {
    let word_end = ascii::run_end(line, value.start, |byte| byte.is_ascii_alphabetic());
    let word = slice(line, &(value.start..word_end));
    let is_scheme = is_listed(word, "bearer basic token bot apikey negotiate");
    if is_scheme && byte_at(line, word_end) == b' ' && word_end < value.end {
        word_end + 1..value.end
    } else {
        value
    }
}

/// Returns the unquoted value at `start`.
///
/// It ends with its word or at the next assignment in a list, and leaves out the closing
/// punctuation of whatever encloses it.
pub fn unquoted_value(line: &[u8], start: usize) -> Range<usize> {
    let word_end = ascii::word_end_or(line, start, |index| match ascii::slice_from(line, index) {
        [b'&' | b';' | b',', ..] => starts_assignment(line, index + 1),
        // Go writes `&` as `\u0026` in JSON.
        [b'\\', b'u', b'0', b'0', b'2', b'6', ..] => starts_assignment(line, index + 6),
        _ => false,
    });
    let word = slice(line, &(start..word_end));
    let trimmed_len = ascii::run_start(word, word.len(), |byte| b",;)]}".contains(&byte));
    let len = trimmed_len + count_own_closing_brackets(word, trimmed_len);
    start..start + len.min(word.len())
}

/// Returns how many brackets from `index` on belong to the word because it opened them, as in
/// `${NAME}`, `%(name)s` and `{{name}}`.
fn count_own_closing_brackets(word: &[u8], index: usize) -> usize {
    if word.starts_with(b"{{") {
        return 2;
    }
    let opening = match byte_at(word, index) {
        b')' => b'(',
        b']' => b'[',
        b'}' => b'{',
        _ => return 0,
    };
    if ascii::slice_to(word, 2).contains(&opening) {
        1
    } else {
        0
    }
}

/// Whether `name=` follows at `start`, perhaps after blanks.
pub fn starts_assignment(line: &[u8], start: usize) -> bool {
    let start = ascii::skip_blanks(line, start);
    let mut end = ascii::run_end(line, start, ascii::is_name_byte);
    // Connection strings have names of two words: `;User Id=`.
    if byte_before(line, start) == b';' && byte_at(line, end) == b' ' {
        end = ascii::run_end(line, end + 1, ascii::is_name_byte);
    }
    end > start && byte_at(line, end) == b'=' && byte_at(line, end + 1) != b'='
}

/// Whether a word is the next field, which follows an empty value: `Debug:false` or `user={}`.
pub fn is_next_field(word: &[u8]) -> bool {
    let name = ascii::leading(word, |byte| byte.is_ascii_alphabetic() || byte == b'_');
    let value = ascii::slice_from(word, name.len() + 1);
    let has_field_syntax = match byte_at(word, name.len()) {
        b'=' => !value.starts_with(b"=") && !is_generated(value),
        b':' => byte_at(name, 0).is_ascii_uppercase() && classify(value) <= ValueClass::Words,
        _ => false,
    };
    has_field_syntax && name.len() >= 2 && (is_mostly_words(name) || is_listed(name, "id ip db"))
}
