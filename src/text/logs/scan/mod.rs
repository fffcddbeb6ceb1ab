//! Reads a line's words, level and status in one pass, whether it is plain text, logfmt or JSON.
//!
//! Each word goes into the line's [`Shape`], as a message word or as a value. Numbers, IDs and dates
//! are dropped. This runs on every byte of a log, so it makes no allocations of its own.

mod findings;

use findings::Findings;

use super::hash::{Word, hash_word, mix, to_word};
use super::shape::Shape;
use super::vocabulary::{
    Meaning, Severity, VOCABULARY, Vocabulary, glog_level, is_http_status, level_from_letter,
};

/// The limit for a shape's message words, and also for its values.
const MAX_WORDS: usize = 64;
/// The first of the three UTF-8 bytes of arrows, boxes and spinners, as used in progress bars.
const SYMBOL_FIRST_BYTE: u8 = 0xe2;
/// Sets the stand-in word of a slow duration apart from other hashes.
const DURATION_SEED: u64 = 1;

/// Fills an empty `shape` from `text`.
pub fn scan(text: &str, shape: &mut Shape) {
    let scanner = Scanner {
        bytes: text.as_bytes(),
        vocabulary: &VOCABULARY,
        shape,
        position: 0,
        context: Context::default(),
        findings: Findings::default(),
    };
    scanner.run();
}

/// What surrounds the scanner's position.
#[derive(Default)]
struct Context {
    /// The quotation mark that is not closed yet.
    open_quote: Option<u8>,
    /// Whether the quoted text is a value, and not the line's message.
    in_quoted_value: bool,
    /// True after a key, until the next space or comma.
    in_field: bool,
    previous_word: Meaning,
}

impl Context {
    fn close_quote(&mut self) {
        self.open_quote = None;
        self.in_quoted_value = false;
    }

    fn in_value(&self) -> bool {
        self.in_quoted_value || self.in_field
    }
}

struct Scanner<'a> {
    bytes: &'a [u8],
    vocabulary: &'a Vocabulary,
    shape: &'a mut Shape,
    position: usize,
    context: Context,
    findings: Findings,
}

impl<'a> Scanner<'a> {
    fn run(mut self) {
        self.findings.stated_level = glog_level(self.bytes);
        while let Some(&byte) = self.bytes.get(self.position) {
            match byte {
                b'0'..=b'9' => self.scan_number(),
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.scan_word(),
                SYMBOL_FIRST_BYTE => self.position += 3,
                0x80.. => self.scan_non_ascii_word(),
                _ => self.scan_punctuation(byte),
            }
        }
        self.findings.apply_to(self.shape);
    }

    /// Returns the byte at `offset`, or a space if that is outside the line.
    fn byte_at(&self, offset: usize) -> u8 {
        self.bytes.get(offset).copied().unwrap_or(b' ')
    }

    fn byte_before(&self, offset: usize) -> u8 {
        self.byte_at(offset.wrapping_sub(1))
    }

    /// Returns the byte at the position, without consuming it.
    fn peek(&self) -> u8 {
        self.byte_at(self.position)
    }

    fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position..).unwrap_or_default()
    }

    fn consume_while(&mut self, is_wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let len = rest.iter().position(|byte| !is_wanted(*byte));
        let consumed = len.and_then(|len| rest.get(..len)).unwrap_or(rest);
        self.position += consumed.len();
        consumed
    }

    fn push_message_word(&mut self, word: Word) {
        if self.shape.message_words.len() < MAX_WORDS {
            self.shape.message_words.push(word);
        }
    }

    fn push_value(&mut self, word: Word) {
        if self.shape.value_words.len() < MAX_WORDS {
            self.shape.value_words.push(word);
        }
    }

    /// Adds a word as a value or as a message word, depending on where it is.
    fn push_in_context(&mut self, word: Word) {
        if self.context.in_value() {
            self.push_value(word);
        } else {
            self.push_message_word(word);
        }
    }

    fn scan_non_ascii_word(&mut self) {
        let text = self.consume_while(|byte| !byte.is_ascii() && byte != SYMBOL_FIRST_BYTE);
        self.push_in_context(hash_word(text));
    }

    fn scan_punctuation(&mut self, byte: u8) {
        // The modulus, a prime below 64, spreads the characters over the bit set.
        self.findings.punctuation |= 1 << (byte % 61);
        match byte {
            // The space in `"key": value` does not end the field.
            b' ' | b'\t' | b',' if self.byte_before(self.position) != b':' => {
                self.context.in_field = false;
            }
            // Skip the escaped character too.
            b'\\' if self.context.open_quote.is_some() => self.position += 1,
            b'"' | b'\'' => self.open_or_close_quote(byte),
            _ => {}
        }
        self.position += 1;
    }

    fn open_or_close_quote(&mut self, mark: u8) {
        let is_apostrophe = self.byte_before(self.position).is_ascii_alphanumeric();
        let context = &mut self.context;
        if context.open_quote == Some(mark) {
            context.close_quote();
        } else if context.open_quote.is_none() && !is_apostrophe {
            let opens_message = context.previous_word == Meaning::MessageKey
                || (mark == b'"' && self.shape.message_words.is_empty());
            context.open_quote = Some(mark);
            context.in_quoted_value = context.in_field || !opens_message;
        }
    }

    /// Consumes a number, or a whole time, address, decimal or ID that starts with a digit.
    fn scan_number(&mut self) {
        let byte_before = self.byte_before(self.position);
        let digits = self.consume_while(|byte| byte.is_ascii_digit());
        let digits_end = self.position;
        let mut unit = self.consume_while(is_word_byte);
        while matches!(self.peek(), b'.' | b':') && self.byte_at(self.position + 1).is_ascii_digit()
        {
            self.position += 1;
            self.consume_while(|byte| byte.is_ascii_digit());
            unit = self.consume_while(is_word_byte);
        }

        let key = std::mem::take(&mut self.context.previous_word);
        if key == Meaning::MillisecondsKey || unit == b"ms" || self.rest().starts_with(b" ms") {
            self.note_duration(digits.len());
        } else if unit == b"s" && digits != b"0" {
            self.note_duration(digits.len() + 3);
        } else if self.position == digits_end && digits.len() <= 3 {
            let value = digits
                .iter()
                .fold(0, |value, digit| value * 10 + u16::from(digit - b'0'));
            self.note_small_integer(value, key, byte_before);
        } else if key == Meaning::StatusKey {
            // A long error code, such as PostgreSQL's 23505.
            self.push_value(hash_word(digits));
        }
    }

    /// Turns the magnitude of a duration of a second or more into a value, so that one slow request
    /// among fast ones is rare.
    fn note_duration(&mut self, digits_in_milliseconds: usize) {
        if digits_in_milliseconds > 3 {
            self.push_value(to_word(mix(DURATION_SEED, digits_in_milliseconds as u64)));
        }
    }

    /// Interprets an integer of up to three digits. `key` is the meaning of the word before it.
    fn note_small_integer(&mut self, value: u16, key: Meaning, byte_before: u8) {
        let is_separator = |byte| matches!(byte, b' ' | b'\t' | b'|');
        if key == Meaning::StatusKey && value < 600 {
            self.shape.class.status.get_or_insert(value);
        } else if key == Meaning::LevelKey && self.context.in_field {
            self.findings
                .stated_level
                .get_or_insert(level_from_number(value));
        } else if value == 0 && byte_before == b' ' {
            // As in `12 passed, 0 failed`.
            self.context.previous_word = Meaning::Negation;
        } else if is_http_status(value) && is_separator(byte_before) && is_separator(self.peek()) {
            self.shape.possible_status.get_or_insert(value);
        }
    }

    fn scan_word(&mut self) {
        let start = self.position;
        let text = self.consume_while(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        if self.peek().is_ascii_digit() {
            // Letters with digits are an ID.
            self.consume_while(is_word_byte);
            self.context.previous_word = Meaning::None;
            return;
        }
        let word = hash_word(text);
        let meaning = self.vocabulary.meaning(word);
        let previous = std::mem::replace(&mut self.context.previous_word, meaning);
        if self.consume_key_separator() {
            self.note_key(word, meaning);
            return;
        }
        if let [letter] = text
            && (previous == Meaning::LevelKey || self.is_level_column(start))
            && self.findings.stated_level.is_none()
        {
            self.findings.stated_level = level_from_letter(*letter);
        }
        if meaning == Meaning::Calendar || may_be_hex_id(text) {
            return;
        }
        if is_exception_name(text) {
            self.findings.imply_severity(Severity::Error);
            self.push_message_word(word);
            return;
        }

        let in_name = self.is_part_of_name(start);
        if meaning != Meaning::None && (!in_name || is_upper_case(text)) {
            self.note_meaning(text, start, meaning, previous);
        }
        if !in_name {
            self.findings.word_lengths |= 1 << text.len().min(63);
        }
        if in_name || matches!(meaning, Meaning::Level(_)) {
            self.push_value(word);
        } else {
            self.push_in_context(word);
        }
    }

    /// Consumes the `=` or `":` that makes the word before it a key. Returns whether there was one.
    fn consume_key_separator(&mut self) -> bool {
        match self.rest() {
            [b'=', ..] => self.position += 1,
            [b'"', b':', ..] => {
                self.position += 2;
                self.context.close_quote();
            }
            _ => return false,
        }
        true
    }

    fn note_key(&mut self, key: Word, meaning: Meaning) {
        // The text of `error="…"` tells kinds apart, just as a message does.
        if matches!(meaning, Meaning::Level(Severity::Error) | Meaning::Failure) {
            self.context.previous_word = Meaning::MessageKey;
        }
        self.context.in_field = self.context.previous_word != Meaning::MessageKey;
        self.findings.keys_hash = mix(self.findings.keys_hash, u64::from(key));
        self.push_value(key);
    }

    /// Returns whether the word just consumed stands alone between a line's leading time and numbers
    /// and its first words, like the `E` in `15:04:05.123 71 98 E Camera: boom`.
    fn is_level_column(&self, word_start: usize) -> bool {
        let before = self.bytes.get(..word_start).unwrap_or_default();
        matches!(before, [.., b'0'..=b'9', b' '])
            && self.peek() == b' '
            && self.shape.words().next().is_none()
            && before.contains(&b':')
    }

    /// Returns whether the word just consumed belongs to a path, a host name or a dotted name.
    fn is_part_of_name(&self, word_start: usize) -> bool {
        let joins = |adjacent: usize, beyond: usize| match self.byte_at(adjacent) {
            b'/' | b'@' | b'\\' => true,
            b'.' | b'-' => self.byte_at(beyond).is_ascii_alphanumeric(),
            _ => false,
        };
        joins(word_start.wrapping_sub(1), word_start.wrapping_sub(2))
            || joins(self.position, self.position + 1)
    }

    /// Notes what the word just consumed says about the line's level, severity or HTTP method.
    fn note_meaning(&mut self, text: &[u8], start: usize, meaning: Meaning, previous: Meaning) {
        // A label such as `[error]`, as opposed to a word in a sentence.
        let is_label = is_upper_case(text)
            || previous == Meaning::LevelKey
            || self.shape.message_words.is_empty()
            || matches!(self.peek(), b']' | b':')
            || self.byte_before(start) == b'[';
        let is_negated = previous == Meaning::Negation;
        let findings = &mut self.findings;
        match meaning {
            Meaning::Level(level) if is_label && findings.stated_level.is_none() => {
                findings.stated_level = Some(level);
            }
            Meaning::HttpMethod if is_upper_case(text) => findings.has_http_method = true,
            Meaning::FailureIfNegated if is_negated => findings.imply_severity(Severity::Error),
            _ if is_negated => {}
            Meaning::Level(level) => findings.imply_severity(level.min(Severity::Error)),
            Meaning::Failure => findings.imply_severity(Severity::Error),
            Meaning::PossibleFailure => findings.imply_severity(Severity::Warning),
            _ => {}
        }
    }
}

/// Reads the numeric levels of pino and bunyan.
fn level_from_number(number: u16) -> Severity {
    match number {
        40 => Severity::Warning,
        50 => Severity::Error,
        60 => Severity::Fatal,
        _ => Severity::Plain,
    }
}

/// `beef` may be part of an ID. Three such letters are more often a word, such as `bad` or `add`.
fn may_be_hex_id(text: &[u8]) -> bool {
    text.len() != 3 && text.iter().all(u8::is_ascii_hexdigit)
}

/// Matches names such as `TypeError` and `IOException`, but not `Error` alone.
fn is_exception_name(text: &[u8]) -> bool {
    text.len() > "Error".len() && (text.ends_with(b"Error") || text.ends_with(b"Exception"))
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn is_upper_case(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_uppercase)
}
