//! Finds secrets that are on a later line than their name.
//!
//! A line *announces* a secret if it names one without giving its value. There are two forms:
//!
//! ```text
//! Your new password is:        - name: DB_PASSWORD
//!     hunter22                   value: hunter22
//! ```

use std::ops::Range;

use super::ascii::{self, byte_at, is_listed, slice};
use super::sentence::{SecretKind, is_assignment, without_punctuation};
use super::value_class::{ValueClass, classify};
use super::{keys, message};

/// A line with one of these and the name of a secret may be followed by that secret.
const ANNOUNCING_WORDS: &str = "below copy created following generated here initial new one-time \
    random reset save shown store temporary use your";

/// The fields whose value is the name of a setting, as in Kubernetes' `- name: DB_PASSWORD`.
const NAME_FIELDS: &str = "name key variable parameterkey parametername param-name";

/// The fields that then hold the setting's value.
const VALUE_FIELDS: &str = "value default string parametervalue param-value";

/// How many lines after an announcement are searched for its secret.
const MAX_LINES: u8 = 6;

/// A longer line neither announces a secret nor is one.
const MAX_LINE_LEN: usize = 1024;

/// A secret that an earlier line has named without giving its value.
pub struct Announcement {
    name: Vec<u8>,
    form: Form,
    lines_left: u8,
}

enum Form {
    /// The secret is alone on its line, after the same log prefix as the `heading` has.
    OwnLine { kind: SecretKind, heading: Vec<u8> },
    /// The secret is the value of one of `VALUE_FIELDS`.
    ValueField,
}

impl Announcement {
    /// Returns what `line` announces, given that the secret named at `key` has no value on it.
    pub fn parse(line: &[u8], key: &Range<usize>, kind: SecretKind) -> Option<Self> {
        if line.len() > MAX_LINE_LEN {
            return None;
        }
        // A part of a multipart form has a `name` too, but its value is on a line of its own.
        let is_form_part = ascii::contains(line, "form-data;");
        let form = if is_setting_name(line, key) && !is_form_part {
            Form::ValueField
        } else if is_heading(line, key) {
            Form::OwnLine {
                kind,
                heading: line.to_vec(),
            }
        } else {
            return None;
        };
        Some(Self {
            name: slice(line, key).to_vec(),
            form,
            lines_left: MAX_LINES,
        })
    }

    pub fn is_expired(&self) -> bool {
        self.lines_left == 0
    }

    /// Reads the next line, and returns the secret if it is there.
    pub fn advance(&mut self, line: &[u8]) -> Option<Range<usize>> {
        self.lines_left = self.lines_left.saturating_sub(1);
        if line.len() > MAX_LINE_LEN {
            return None;
        }
        let Form::OwnLine { kind, heading } = &self.form else {
            return self.read_value_field(line);
        };
        let Some(word) = lone_word(line, heading) else {
            // The secret may still come after a rule, a blank line or one more sentence.
            let is_sentence = split_words(line).len() >= split_words(heading).len().max(3);
            if is_sentence {
                self.lines_left /= 2;
            }
            return None;
        };

        let text = slice(line, &word);
        if kind.matches(text) {
            // It may be the first in a list of secrets.
            self.lines_left = 1;
            return Some(word);
        }
        // Even a plain word is the secret after `password is:`, and in Redis's reply to `CONFIG GET`.
        let follows_password_is = *kind == SecretKind::Password && heading.ends_with(b" is:");
        let is_redis_reply =
            is_listed(&self.name, "requirepass masterauth") && self.lines_left == MAX_LINES - 1;
        let accepts_plain_word = self.lines_left > 1 && (follows_password_is || is_redis_reply);
        let is_word =
            text.len() >= 4 && classify(text) >= ValueClass::Words && !message::is_prose(text);
        // Only the first word that is alone on its line can be the secret.
        self.lines_left = 0;
        (accepts_plain_word && is_word).then_some(word)
    }

    fn read_value_field(&mut self, line: &[u8]) -> Option<Range<usize>> {
        let field_start = ascii::run_end(line, 0, |byte| b" \t\"<".contains(&byte));
        let field = field_start..ascii::run_end(line, field_start, ascii::is_name_byte);
        let field_name = slice(line, &field);
        // These fields may come between the name and the value.
        if is_listed(field_name, "type description sensitive") {
            return None;
        }
        self.lines_left = 0;
        if !is_listed(field_name, VALUE_FIELDS) {
            return None;
        }

        let operator = ascii::run_end(line, field.end, |byte| b"\" ".contains(&byte));
        let start = ascii::skip_blanks(line, operator + 1);
        let is_json = ascii::byte_before(line, field.start) == b'"';
        let value = match (byte_at(line, operator), byte_at(line, start)) {
            (b'>', _) => start..ascii::run_end(line, start, |byte| byte != b'<'),
            (b':' | b'=', b'"' | b'\'') => ascii::word_at(line, start),
            (b':', first) if first.is_ascii_alphanumeric() && !is_json => {
                start..line.trim_ascii_end().len()
            }
            _ => return None,
        };
        let text = slice(line, &value);
        let is_secret = keys::is_secret_pair(&self.name, text, ValueClass::Setting)
            && !message::describes_secret(&self.name, text);
        is_secret.then_some(value)
    }
}

/// Whether `key` is the value of one of `NAME_FIELDS`, or the key of a JSON object that opens here.
fn is_setting_name(line: &[u8], key: &Range<usize>) -> bool {
    let before_separator = ascii::trim_end(ascii::slice_to(line, key.start), |byte| {
        b" \"':=>".contains(&byte)
    });
    let field = ascii::trailing(before_separator, ascii::is_name_byte);
    let rest = ascii::slice_from(line, key.end);
    let ends_line = matches!(
        rest,
        [] | [b'"' | b'\''] | b"\"," | b"\" {" | [b'<', b'/', ..]
    );
    (is_listed(field, NAME_FIELDS) && ends_line) || rest == b"\": {"
}

/// Whether the line ends in `key` or in a colon, or is a sentence that leads up to the key's value.
fn is_heading(line: &[u8], key: &Range<usize>) -> bool {
    let is_separate_word = b"\0 \t\"'/$:".contains(&ascii::byte_before(line, key.start));
    let is_code = ascii::slice_from(line, key.end).starts_with(b"::") || line.ends_with(b",");
    if !is_separate_word || is_code {
        return false;
    }
    let text_end = ascii::run_start(line, line.len(), |byte| !byte.is_ascii_alphanumeric());
    if text_end == key.end || ascii::slice_from(line, text_end).contains(&b':') {
        return true;
    }
    line.split(|byte| b" .,!:()".contains(byte))
        .any(|word| is_listed(word, ANNOUNCING_WORDS))
}

/// Returns the words that have a letter or a digit, which leaves out bullets and frames.
fn split_words(line: &[u8]) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    let mut start = 0;
    for word in line.split(|byte| b" \t".contains(byte)) {
        if word.iter().any(u8::is_ascii_alphanumeric) {
            words.push(start..start + word.len());
        }
        start += word.len() + 1;
    }
    words
}

/// Returns the last word of `line` if nothing but a log prefix, numbers and labels precede it.
///
/// The log prefix is the words that `heading` begins with too. Only their letters are compared,
/// since a timestamp differs from line to line.
fn lone_word(line: &[u8], heading: &[u8]) -> Option<Range<usize>> {
    let words = split_words(line);
    let (last, earlier_words) = words.split_last()?;
    let prefix_len = words
        .iter()
        .zip(&split_words(heading))
        .take_while(|(word, heading_word)| letters(line, word) == letters(heading, heading_word))
        .count();

    let is_number = |word: &Range<usize>| letters(line, word).is_empty();
    let is_label = |word: &Range<usize>| is_listed(&letters(line, word), "new value it is string");
    let is_alone = earlier_words
        .iter()
        .skip(prefix_len)
        .all(|word| is_number(word) || is_label(word));
    let is_part_of_prefix = prefix_len == words.len() && !is_number(last);

    let word = without_punctuation(line, last);
    let text = slice(line, &word);
    let is_code = ascii::ends_with_any(slice(line, last), &[";", ",", "()"])
        || ascii::has_any_byte(text, b"\"\\")
        || is_assignment(text.strip_prefix(b"&").unwrap_or(text));
    (is_alone && !is_part_of_prefix && !is_code).then_some(word)
}

fn letters(line: &[u8], word: &Range<usize>) -> Vec<u8> {
    slice(line, word)
        .iter()
        .copied()
        .filter(u8::is_ascii_alphabetic)
        .collect()
}
