//! Reads HTTP's `Authorization` and cookie headers, whose values have spaces in them: `Bearer x`,
//! `a=1; b=2`.

use std::ops::Range;

use super::value::without_auth_scheme;
use super::{Assignment, starts_assignment, unquoted_value};
use crate::text::mask::ascii::{self, byte_at, byte_before, is_listed, skip_blanks, slice};
use crate::text::mask::keys;
use crate::text::mask::message::is_prose;
use crate::text::mask::reference::is_reference;
use crate::text::mask::spelling::{is_mostly_words, is_plain_word};
use crate::text::mask::value_class::{ValueClass, classify, is_credential};

impl Assignment<'_> {
    pub(super) fn is_header(&self) -> bool {
        ascii::ends_with_ignore_case(self.name, "authorization")
            || is_listed(self.name, "cookie set-cookie http_cookie")
    }

    /// Reads the header value at `value_start`. A scheme such as `Bearer` stays visible.
    pub(super) fn header_value(&self, value_start: usize) -> Option<Range<usize>> {
        let line = self.line;
        let scheme_start = ascii::skip_byte(line, value_start, b'[');
        if ascii::is_quote_at(line, scheme_start) {
            return self.quoted_value(scheme_start);
        }
        let start = without_auth_scheme(line, scheme_start..line.len()).start;
        let has_scheme = start > scheme_start;

        let first_parameter = start..parameter_end(line, start);
        let first_text = slice(line, &first_parameter);
        if is_prose(first_text)
            || (!has_scheme && is_ordinary_word(first_text))
            || first_text == b"-"
        {
            return None;
        }
        let first_word = unquoted_value(line, start);
        if !first_word.is_empty() && classify(slice(line, &first_word)) == ValueClass::NoSecret {
            return None;
        }

        let end = self.last_parameter_end(&first_parameter);
        let value = start..ascii::run_start(line, end, |byte| b",;]}".contains(&byte)).max(start);
        let mut cookies = slice(line, &value).split(|&byte| byte == b';');
        if ascii::ends_with_ignore_case(self.name, "cookie") && !cookies.any(is_secret_cookie) {
            return None;
        }
        self.if_secret(value, ValueClass::Setting)
    }

    /// Returns the end of the list of parameters that begins with `first`.
    fn last_parameter_end(&self, first: &Range<usize>) -> usize {
        let line = self.line;
        let mut end = first.end;
        if is_listed(slice(line, first), "digest oauth ntlm aws4-hmac-sha256") {
            end = parameter_end(line, skip_blanks(line, end));
        }
        // The attributes of a cookie are not secret, and are often what is wrong with it.
        if self.name.eq_ignore_ascii_case(b"set-cookie") {
            return end;
        }
        while matches!(byte_before(line, end), b';' | b',') && starts_assignment(line, end) {
            end = parameter_end(line, skip_blanks(line, end));
        }
        end
    }
}

/// Whether text is an English word other than the name of an authentication scheme.
fn is_ordinary_word(text: &[u8]) -> bool {
    text.len() > 1
        && is_plain_word(text)
        && is_mostly_words(text)
        && !is_listed(text, "digest oauth")
}

/// Returns the end of the `name=value` or `name="value",` at `start`.
fn parameter_end(line: &[u8], start: usize) -> usize {
    let end = ascii::word_end(line, start);
    let has_quoted_value = byte_before(line, end) == b'='
        && byte_at(line, end) == b'"'
        && byte_at(line, end + 1).is_ascii_alphanumeric();
    if !has_quoted_value {
        return end;
    }
    let after_quote = line.len().min(ascii::word_at(line, end).end + 1);
    ascii::skip_byte(line, after_quote, b',')
}

/// Whether the cookie `name=value` may identify a session, unlike `theme=dark`.
fn is_secret_cookie(cookie: &[u8]) -> bool {
    let mut parts = cookie.trim_ascii().splitn(2, |&byte| byte == b'=');
    let name = parts.next().unwrap_or_default();
    let Some(value) = parts.next() else {
        return is_credential(name);
    };
    let is_session = ascii::ends_with_ignore_case(name, "sid") || keys::threshold(name).is_some();
    is_credential(value)
        || (is_session && !value.is_empty() && value != b"deleted" && !is_reference(value))
}
