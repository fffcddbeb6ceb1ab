//! Secrets after a fixed phrase of HTTP or SQL.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ascii;
use super::ascii::{at, part, skip_blanks};
use super::assignment::bare_value;
use super::look::is_credential;

/// The secret after `Bearer`, `Basic`, or SQL's `IDENTIFIED [WITH plugin] BY` and `PASSWORD FOR user =`.
pub fn secret_after(line: &[u8], start: usize) -> Option<Range<usize>> {
    let next = skip_blanks(
        line,
        ascii::run_end(line, start, |b| b.is_ascii_alphabetic()),
    );
    if ascii::starts_with_word(ascii::from(line, start), "bearer") {
        let token = next..ascii::run_end(line, next, |b| ascii::is_base64(b) || ascii::is_name(b));
        let token = next..ascii::run_start(line, token.end, |byte| byte == b'.').max(next);
        let text = part(line, &token);
        return (text.len() >= 8 && is_credential(text) && !starts_parameter(text))
            .then_some(token);
    }
    if ascii::starts_with_word(ascii::from(line, start), "basic") {
        let token = next..ascii::run_end(line, next, ascii::is_base64);
        let decoded = BASE64_STANDARD.decode(part(line, &token)).ok()?;
        let is_login = decoded.contains(&b':') && decoded.iter().all(u8::is_ascii_graphic);
        return is_login.then_some(token);
    }
    if ascii::from(line, start).starts_with(b"PASSWORD FOR ") {
        let operator = (next..next + 60).find(|&i| ascii::from(line, i).starts_with(b"= '"))?;
        return Some(ascii::word_at(line, operator + 2));
    }
    if !ascii::starts_with_word(ascii::from(line, start), "identified") {
        return None;
    }
    let introduces_value = |&index: &usize| {
        let rest = ascii::from(line, index);
        ascii::starts_with_word(rest, "by ") || rest.starts_with(b"AS '")
    };
    let by = (next..next + 40).find(introduces_value)?;
    let value = ascii::word_at(line, by + 3);
    let is_statement = at(line, start) == b'I' && at(line, by) == b'B';
    match at(line, by + 3) {
        b'\'' => Some(value),
        b'"' | b'\\' if is_statement => Some(value),
        _ if is_statement && part(line, &value) != b"PASSWORD" => Some(bare_value(line, by + 3)),
        _ => None,
    }
}

/// `error=invalid_token`, as after the `Bearer` of a challenge.
fn starts_parameter(text: &[u8]) -> bool {
    let name_end = ascii::run_end(text, 0, |byte| byte.is_ascii_lowercase() || byte == b'_');
    name_end >= 4 && at(text, name_end) == b'='
}
