//! Reads a value that follows its key without an operator: `--password x`, `"--password","x"`,
//! `requirepass x` or SQL's `PASSWORD 'x'`.
//!
//! Any sentence has this form too, so the word counts as a value only in a few known syntaxes.

use std::ops::Range;

use super::value::is_next_field;
use super::{Assignment, unquoted_value};
use crate::text::mask::ascii::{self, byte_at, byte_before, is_listed, skip_blanks, slice};
use crate::text::mask::message::is_prose;
use crate::text::mask::spelling::is_wordy;
use crate::text::mask::value_class::{ValueClass, is_credential};
use crate::text::mask::{command, keys};

/// The word or string after a key.
struct NextWord<'a> {
    /// Where it starts, including its opening quote.
    start: usize,
    /// Its content, without quotes.
    value: Range<usize>,
    text: &'a [u8],
    is_quoted: bool,
    /// It and the key are strings with a comma between them.
    is_list_item: bool,
}

impl<'a> Assignment<'a> {
    /// A quick check of whether a key without an operator can have a value at all.
    pub(super) fn may_take_next_word(&self) -> bool {
        self.is_flag()
            || self.is_directive()
            || self.starts_line()
            || keys::names_password(self.name)
            || self.is_php_define()
            || self.closing_quote.is_some()
            || self.is_element_name()
            || self.text_after_key().starts_with(b"[")
            || self.text_after_key().starts_with(b" string = ")
    }

    pub(super) fn next_word(&self) -> Option<Range<usize>> {
        let word = self.read_next_word()?;
        let min_class = self.min_class_of_next_word(&word)?;

        let is_next_key = word.is_list_item && byte_at(self.line, word.value.end + 1) == b':';
        if is_next_key
            || self.is_help_text(&word)
            || !command::can_be_flag_value(self.name, word.text)
        {
            return None;
        }
        if !word.is_quoted && ((!self.is_flag() && is_next_field(word.text)) || is_prose(word.text))
        {
            return None;
        }
        self.if_secret(word.value, min_class)
    }

    fn read_next_word(&self) -> Option<NextWord<'a>> {
        let line = self.line;
        let is_key_quoted = self.closing_quote.is_some();
        let is_list_item = is_key_quoted && byte_at(line, self.after_key) == b',';
        let after_comma = if is_list_item {
            self.after_key + 1
        } else {
            self.after_key
        };
        let mut start = skip_blanks(line, after_comma);
        // `compose config --variables` prints whether a variable is required before its default.
        if keys::is_variable(self.name) && ascii::slice_from(line, start).starts_with(b"false  ") {
            start = skip_blanks(line, start + "false".len());
        }

        let is_quoted = ascii::is_quote_at(line, start);
        if start == self.after_key || (is_key_quoted && !is_quoted) {
            return None;
        }
        let value = if is_quoted {
            self.quoted_value(start)?
        } else {
            unquoted_value(line, start)
        };
        Some(NextWord {
            start,
            text: slice(line, &value),
            value,
            is_quoted,
            is_list_item,
        })
    }

    /// Returns the lowest class that is masked in this syntax, or `None` if it assigns nothing.
    fn min_class_of_next_word(&self, word: &NextWord<'_>) -> Option<ValueClass> {
        let is_sql_password = byte_at(self.line, word.start) == b'\''
            && !word.is_list_item
            && self.name.eq_ignore_ascii_case(b"password");
        if self.is_flag() || self.is_directive() || self.is_php_define() || is_sql_password {
            return Some(ValueClass::Setting);
        }

        let fills_line = self.fills_line(word);
        let is_string_pair = self.is_string_pair(word);
        // `getenv("DB_PASSWORD", "…")`
        let is_getenv_default = is_string_pair
            && keys::is_variable(self.name)
            && byte_before(self.line, self.key.start - 1) == b'('
            && !keys::is_variable(word.text);
        let is_value = (fills_line && self.is_config_line(word))
            || is_getenv_default
            || ((fills_line || is_string_pair) && is_credential(word.text));
        is_value.then_some(ValueClass::Words)
    }

    /// Whether the line has nothing but the key and the word.
    fn fills_line(&self, word: &NextWord<'_>) -> bool {
        let end = if word.is_quoted {
            word.value.end + 1
        } else {
            word.value.end
        };
        let rest = ascii::slice_from(self.line, end).trim_ascii();
        self.starts_line() && !word.is_list_item && matches!(rest, [] | [b';' | b',' | b'\\'])
    }

    /// Whether a line of two words reads like `DB_PASSWORD x` rather than like a sentence.
    fn is_config_line(&self, word: &NextWord<'_>) -> bool {
        let ends_without_punctuation = word.value.end == self.line.len()
            && !word.text.ends_with(b".")
            && !word.text.ends_with(b":");
        let is_config_key = self.name == b"password"
            || (keys::is_variable(self.name) && keys::is_compound(self.name));
        (word.is_quoted || ends_without_punctuation) && is_config_key
    }

    /// Whether key and word are a pair of strings: `("password", "…")`, or Redis's `"password" "…"`.
    fn is_string_pair(&self, word: &NextWord<'_>) -> bool {
        let ends_list = b")]".contains(&byte_at(self.line, word.value.end + 1));
        self.closing_quote.is_some() && self.key.start > 0 && (!word.is_list_item || ends_list)
    }

    /// Whether the line is help text: `--password    force a prompt` or `--token TOKEN`.
    fn is_help_text(&self, word: &NextWord<'_>) -> bool {
        if !self.is_flag() || word.is_quoted || !is_wordy(word.text) {
            return false;
        }
        let is_description = word.start > self.after_key + 1;
        let is_placeholder = is_listed(word.text, "password token secret key text value str")
            && !byte_at(word.text, 0).is_ascii_lowercase();
        is_description || is_placeholder
    }

    /// Whether the key is a setting that is written with a space, wherever it is on the line.
    fn is_directive(&self) -> bool {
        let is_dockerfile_env = self.text_before_key().ends_with(b"ENV ");
        let is_redis_setting = is_listed(self.name, "requirepass masterauth");
        is_dockerfile_env || is_redis_setting || self.is_netrc_password() || self.is_c_macro()
    }

    /// Whether the key is the one in `.netrc`'s `login ann password …`.
    fn is_netrc_password(&self) -> bool {
        if self.name != b"password" {
            return false;
        }
        let user = ascii::word_before(self.line, self.key.start);
        let keyword = ascii::word_before(self.line, user.start);
        slice(self.line, &keyword).ends_with(b"login")
    }

    /// Whether the key is the one in `#define DB_PASSWORD "…"`.
    fn is_c_macro(&self) -> bool {
        self.text_before_key() == b"#define "
            && !ascii::has_lowercase(self.name)
            && keys::threshold(self.name) == Some(ValueClass::Setting)
            && byte_at(self.line, skip_blanks(self.line, self.key.end)) == b'"'
    }

    /// Whether the key is the one in PHP's `define('DB_PASSWORD', '…')`.
    fn is_php_define(&self) -> bool {
        ascii::trim_end(self.text_before_key(), |byte| b" \"'".contains(&byte))
            .ends_with(b"define(")
    }
}
