//! Reads the value in `KEY=value`, with no space before the `=`: environment variables, flags, URL
//! parameters and connection strings.

use std::ops::Range;

use super::{Assignment, unquoted_value};
use crate::text::mask::ascii::{self, Quote, byte_at, is_listed, slice};
use crate::text::mask::keys;
use crate::text::mask::value_class::{ValueClass, classify};

/// Programs that are commonly started as `PASSWORD=x program`.
const COMMON_PROGRAMS: &str = "psql pg_dump pg_isready pg_restore mysql mysqladmin redis-cli node npm \
    python python3 java sh bash exec docker";

impl Assignment<'_> {
    /// Reads the value at `start`, directly after the `=`.
    pub(super) fn value_after_equals(&self, start: usize) -> Option<Range<usize>> {
        let line = self.line;
        if let Some(quote) = Quote::starting_at(line, start) {
            // In `"PASSWORD="` the value is empty.
            if self.enclosing_quote() == Some(quote) {
                return None;
            }
            return self.quoted_value(start);
        }
        if self.is_header() {
            return self.header_value(start);
        }

        let word = unquoted_value(line, start);
        // `Stream<Token=Char>`
        let is_type_parameter = self.byte_before_key() == b'<';
        if self.is_help_placeholder(&word) || is_type_parameter || byte_at(line, start) <= b' ' {
            return None;
        }
        let Some(max_end) = self.max_end_with_spaces(&word) else {
            return self.if_secret(word, ValueClass::Setting);
        };
        if !word.is_empty() && classify(slice(line, &word)) == ValueClass::NoSecret {
            return None;
        }
        let end = end_before_command(line, start, max_end).max(word.end);
        self.if_secret(start..end, ValueClass::Setting)
    }

    /// Returns the quote that encloses both the key and the value, as in `"PASSWORD=a b"`.
    fn enclosing_quote(&self) -> Option<Quote> {
        if self.closing_quote.is_some() {
            return None;
        }
        Quote::ending_at(self.line, self.key.start)
    }

    /// Whether the line is help text such as `--password=string  The password`.
    fn is_help_placeholder(&self, word: &Range<usize>) -> bool {
        self.name.starts_with(b"--")
            && ascii::slice_from(self.line, word.end).starts_with(b"  ")
            && is_listed(
                slice(self.line, word),
                "name password string text token value",
            )
    }

    /// Returns how far the value can extend if the syntax allows spaces in it, and otherwise `None`.
    fn max_end_with_spaces(&self, first_word: &Range<usize>) -> Option<usize> {
        // A generated secret has no spaces.
        if self.threshold >= ValueClass::Generated {
            return None;
        }
        let line = self.line;
        let is_variable = keys::is_variable(self.name);
        match self.enclosing_quote() {
            Some(quote) if is_variable => Some(quote.content_end(line, first_word.start)),
            None if is_variable && self.starts_line() => Some(line.trim_ascii_end().len()),
            // A connection string: `Server=db;Password=a b;`.
            None if self.byte_before_key() == b';' => {
                let is_in_value = |byte| byte >= b' ' && !b";\"'\\".contains(&byte);
                Some(ascii::run_end(line, first_word.end, is_in_value))
            }
            _ => None,
        }
    }
}

/// Returns the end of the value's first word if a command follows it, and otherwise `max_end`.
fn end_before_command(line: &[u8], start: usize, max_end: usize) -> usize {
    let text = slice(line, &(start..max_end));
    let first_word_len = ascii::run_end(text, 0, |byte| byte != b' ');
    let mut later_words = ascii::slice_from(text, first_word_len).split(|&byte| byte == b' ');
    if later_words.any(is_part_of_command) {
        start + first_word_len
    } else {
        max_end
    }
}

fn is_part_of_command(word: &[u8]) -> bool {
    ascii::has_any_byte(word, b"=/")
        || matches!(word, [b'-', _, ..] | b"&&" | b"||" | b"|")
        || is_listed(word, COMMON_PROGRAMS)
}
