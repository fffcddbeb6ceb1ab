//! Reads the value in `key: value`, and after the operators that are used like the colon: `=>`,
//! `:=`, and `=` with a space before it.
//!
//! A colon also occurs in messages (`password: too short`), images, addresses and mounts, so an
//! unquoted value must look more like a secret here than after `KEY=`.

use std::ops::Range;

use super::value::{CONCLUSIVE_LEN, is_next_field};
use super::{Assignment, unquoted_value};
use crate::text::mask::ascii::{self, byte_at, slice};
use crate::text::mask::keys;
use crate::text::mask::message::is_prose;
use crate::text::mask::spelling::is_plain_word;
use crate::text::mask::value_class::{ValueClass, classify, is_credential};

impl Assignment<'_> {
    /// Reads the value at `start`, which follows the operator that ends at `operator_end`.
    pub(super) fn value_after_colon(
        &self,
        operator_end: usize,
        start: usize,
    ) -> Option<Range<usize>> {
        let line = self.line;
        let is_value_field =
            ascii::ends_with_ignore_case(ascii::slice_to(line, operator_end), "\"value\":");
        let is_path_or_image = self.byte_before_key() == b'/' && !is_value_field;
        if is_path_or_image || matches!(byte_at(line, start), b'{' | ..=b' ') {
            return None;
        }
        if self.is_header() && self.closing_quote.is_none() {
            return self.header_value(start);
        }

        let is_list = byte_at(line, start) == b'[';
        let first_item = if is_list { start + 1 } else { start };
        if ascii::is_quote_at(line, first_item) {
            let value = self.quoted_value(self.matching_tuple_item(first_item))?;
            return (!self.is_parser_token(&value)).then_some(value);
        }
        if self.closing_quote.is_some() || is_list {
            return self.json_number(start);
        }
        self.unquoted_value_after_colon(operator_end, start)
    }

    /// In `user, password = "ann", "…"`, returns the start of the second string, given that of the
    /// first. In any other assignment, returns `start`.
    fn matching_tuple_item(&self, start: usize) -> usize {
        let is_second_name =
            self.text_before_key().ends_with(b", ") && self.text_after_key().starts_with(b" = ");
        if !is_second_name {
            return start;
        }
        let first_end = ascii::word_at(self.line, start).end + 1;
        match ascii::slice_from(self.line, first_end) {
            [b',', b' ', b'"' | b'\'', ..] => first_end + 2,
            _ => start,
        }
    }

    /// Whether the quoted value is probably from a syntax error, as in `bad token: "else"`.
    fn is_parser_token(&self, value: &Range<usize>) -> bool {
        value.len() < 8
            && slice(self.line, &self.key).eq_ignore_ascii_case(b"token")
            && self.closing_quote.is_none()
            && !self.starts_line()
    }

    /// In JSON, the only unquoted value that can be a secret is a number.
    fn json_number(&self, start: usize) -> Option<Range<usize>> {
        let end = ascii::run_end(self.line, start, |byte| byte.is_ascii_digit());
        if !matches!(byte_at(self.line, end), b',' | b'}' | ..=b' ') {
            return None;
        }
        self.if_secret(start..end, ValueClass::Setting)
    }

    fn unquoted_value_after_colon(
        &self,
        operator_end: usize,
        start: usize,
    ) -> Option<Range<usize>> {
        let word = unquoted_value(self.line, start);
        let text = slice(self.line, &word);
        let follows_space = start > operator_end;

        let is_test_result = self.name == b"PASS" && ascii::starts_with_ignore_case(text, "test");
        // `passwd` is also a program and a file. Those have no space after the colon, or several.
        let is_passwd_program = self.name == b"passwd"
            && (!follows_space || ascii::skip_blanks(self.line, operator_end) > operator_end + 1)
            && !is_credential(text);
        if is_test_result
            || is_passwd_program
            || (!text.is_empty() && classify(text) == ValueClass::NoSecret)
            || (follows_space && is_next_field(text))
        {
            return None;
        }

        if follows_space
            && (self.starts_line() || (keys::names_passphrase(self.name) && is_plain_word(text)))
        {
            return self.rest_of_line(&word);
        }
        if is_part_of_message(text) {
            return None;
        }
        let min_class = if follows_space {
            self.min_class_after_space(&word)
        } else {
            self.min_class_without_space(text)
        };
        self.if_secret(word, min_class)
    }

    /// Reads a value that extends to the end of the line, as in YAML.
    fn rest_of_line(&self, first_word: &Range<usize>) -> Option<Range<usize>> {
        let value = first_word.start..self.line.trim_ascii_end().len();
        // YAML's null, or the start of a block scalar.
        let is_yaml_syntax = matches!(
            slice(self.line, &value),
            [b'|' | b'>' | b'~'] | [b'|' | b'>', b'-' | b'+']
        );
        let has_more_words = first_word.end < value.end;
        let is_message = is_prose(slice(self.line, first_word))
            && (has_more_words || !keys::is_variable(self.name));
        if is_yaml_syntax || is_message {
            return None;
        }
        self.if_secret(value, ValueClass::Setting)
    }

    /// Returns the lowest class that is masked in `key: word` in the middle of a line.
    fn min_class_after_space(&self, word: &Range<usize>) -> ValueClass {
        let is_specific_key = keys::names_password(self.name) || keys::is_compound(self.name);
        let ends_clause = matches!(
            byte_at(self.line, word.end),
            ..b' ' | b',' | b'"' | b'\'' | b'}' | b']' | b')'
        );
        if is_specific_key && (ends_clause || !is_plain_word(slice(self.line, word))) {
            ValueClass::Setting
        } else {
            ValueClass::Mixed
        }
    }

    /// Returns the lowest class that is masked in `key:word`. That is also the form of
    /// `image:tag`, `host:port` and `volume:/path`.
    fn min_class_without_space(&self, word: &[u8]) -> ValueClass {
        let is_password = keys::names_password(self.name);
        if !is_password && self.byte_before_key() == b':' {
            // This is a part of an ARN or of a Redis key.
            ValueClass::Generated
        } else if is_password && !word.starts_with(b"/") {
            ValueClass::Words
        } else {
            ValueClass::Mixed
        }
    }
}

/// Whether the word after a colon continues a message: a common word, another label or a URL.
fn is_part_of_message(word: &[u8]) -> bool {
    word.len() < CONCLUSIVE_LEN
        && (is_prose(word) || word.ends_with(b":") || ascii::contains(word, "://"))
}
