//! The values of HTTP's `Authorization` and cookie headers, which have spaces and parts of their own.

use std::ops::Range;

use super::ascii::{Quote, at, before, is_listed, part, skip_blanks};
use super::assignment::{Site, bare_value, starts_assignment};
use super::look::{Look, is_credential, is_mostly_words, is_plain_word, look};
use super::message::is_prose;
use super::reference::is_reference;
use super::{ascii, keys};

impl Site<'_> {
    pub fn is_header(&self) -> bool {
        ascii::ends_with_word(self.name, "authorization")
            || is_listed(self.name, "cookie set-cookie http_cookie")
    }

    /// A header's value has spaces in it: `Bearer x`, `a=1; b=2`.
    pub fn header_value(&self, start: usize) -> Option<Range<usize>> {
        let line = self.line;
        let start = start + usize::from(at(line, start) == b'[');
        if Quote::starting_at(line, start).is_some() {
            return self.quoted_value(start);
        }
        let has_scheme = self.without_scheme(start..line.len()).start > start;
        let start = self.without_scheme(start..line.len()).start;
        let mut end = parameter_end(line, start);
        let first = part(line, &(start..end));
        let is_word = !has_scheme
            && first.len() > 1
            && is_plain_word(first)
            && is_mostly_words(first)
            && !is_listed(first, "digest oauth");
        if is_prose(first) || is_word || first == b"-" {
            return None;
        }
        if is_listed(first, "digest oauth ntlm aws4-hmac-sha256") {
            end = parameter_end(line, skip_blanks(line, end));
        }
        // The attributes of a cookie are no secret, and often what is wrong with it.
        let has_attributes = self.name.eq_ignore_ascii_case(b"set-cookie");
        while !has_attributes
            && matches!(before(line, end), b';' | b',')
            && starts_assignment(line, end)
        {
            end = parameter_end(line, skip_blanks(line, end));
        }
        let word = bare_value(line, start);
        if !word.is_empty() && look(part(line, &word)) == Look::Nothing {
            return None;
        }
        let value = start..ascii::run_start(line, end, |b| b",;]}".contains(&b)).max(start);
        let text = part(line, &value);
        if ascii::ends_with_word(self.name, "cookie")
            && !text.split(|&byte| byte == b';').any(is_secret_cookie)
        {
            return None;
        }
        self.covered(value, Look::Setting)
    }
}

/// Where a header's `name=value` or `name="value",` ends.
fn parameter_end(line: &[u8], start: usize) -> usize {
    let end = ascii::word_end(line, start);
    let is_quoted = before(line, end) == b'='
        && at(line, end) == b'"'
        && at(line, end + 1).is_ascii_alphanumeric();
    if !is_quoted {
        return end;
    }
    let closed = line.len().min(ascii::word_at(line, end).end + 1);
    closed + usize::from(at(line, closed) == b',')
}

/// Whether `name=value` may be a session, unlike `theme=dark`.
fn is_secret_cookie(cookie: &[u8]) -> bool {
    let mut halves = cookie.trim_ascii().splitn(2, |&byte| byte == b'=');
    let name = halves.next().unwrap_or_default();
    let Some(value) = halves.next() else {
        return is_credential(name);
    };
    let is_session = ascii::ends_with_word(name, "sid") || keys::least_secret(name).is_some();
    is_credential(value)
        || is_session && !value.is_empty() && value != b"deleted" && !is_reference(value)
}
