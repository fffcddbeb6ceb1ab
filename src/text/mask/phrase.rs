//! Finds secrets after fixed phrases of HTTP and SQL.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ascii::{self, byte_at, slice};
use super::assignment::unquoted_value;
use super::value_class::is_credential;

/// How far the `=` is searched for after `PASSWORD`.
const MAX_USER_CLAUSE_LEN: usize = 60;

/// How far the `BY` is searched for after `IDENTIFIED`.
const MAX_PLUGIN_CLAUSE_LEN: usize = 40;

/// Returns the secret after the phrase at `start`: `Bearer`, `Basic`, or SQL's
/// `PASSWORD FOR user =` and `IDENTIFIED [WITH plugin] BY`.
pub fn secret_after(line: &[u8], start: usize) -> Option<Range<usize>> {
    let phrase = ascii::slice_from(line, start);
    let first_word_end = ascii::run_end(line, start, |byte| byte.is_ascii_alphabetic());
    let second_word = ascii::skip_blanks(line, first_word_end);
    if ascii::starts_with_ignore_case(phrase, "bearer") {
        bearer_token(line, second_word)
    } else if ascii::starts_with_ignore_case(phrase, "basic") {
        basic_credentials(line, second_word)
    } else if phrase.starts_with(b"PASSWORD FOR ") {
        password_for_user(line, second_word)
    } else if ascii::starts_with_ignore_case(phrase, "identified") {
        identified_by(line, start, second_word)
    } else {
        None
    }
}

fn bearer_token(line: &[u8], start: usize) -> Option<Range<usize>> {
    let run_end = ascii::run_end(line, start, |byte| {
        ascii::is_base64(byte) || ascii::is_name_byte(byte)
    });
    let end = ascii::run_start(line, run_end, |byte| byte == b'.').max(start);
    let token = slice(line, &(start..end));
    (token.len() >= 8 && is_credential(token) && !is_challenge_parameter(token))
        .then_some(start..end)
}

/// Whether text is like the `error=invalid_token` after the `Bearer` of a server's challenge.
fn is_challenge_parameter(text: &[u8]) -> bool {
    let name_end = ascii::run_end(text, 0, |byte| byte.is_ascii_lowercase() || byte == b'_');
    name_end >= 4 && byte_at(text, name_end) == b'='
}

/// Returns the word at `start` if it is `user:password` in base64.
fn basic_credentials(line: &[u8], start: usize) -> Option<Range<usize>> {
    let encoded = start..ascii::run_end(line, start, ascii::is_base64);
    let decoded = BASE64_STANDARD.decode(slice(line, &encoded)).ok()?;
    let is_login = decoded.contains(&b':') && decoded.iter().all(u8::is_ascii_graphic);
    is_login.then_some(encoded)
}

fn password_for_user(line: &[u8], start: usize) -> Option<Range<usize>> {
    let operator = (start..start + MAX_USER_CLAUSE_LEN)
        .find(|&index| ascii::slice_from(line, index).starts_with(b"= '"))?;
    Some(ascii::word_at(line, operator + "= ".len()))
}

/// Returns the password after the `IDENTIFIED` at `keyword`. `start` is where the next word begins.
fn identified_by(line: &[u8], keyword: usize, start: usize) -> Option<Range<usize>> {
    let by = (start..start + MAX_PLUGIN_CLAUSE_LEN).find(|&index| {
        let rest = ascii::slice_from(line, index);
        ascii::starts_with_ignore_case(rest, "by ") || rest.starts_with(b"AS '")
    })?;
    let value_start = by + "by ".len();
    let value = ascii::word_at(line, value_start);
    // In lower case, `identified by` is more likely English than SQL.
    let is_sql = byte_at(line, keyword) == b'I' && byte_at(line, by) == b'B';
    match byte_at(line, value_start) {
        b'\'' => Some(value),
        b'"' | b'\\' if is_sql => Some(value),
        _ if is_sql && slice(line, &value) != b"PASSWORD" => {
            Some(unquoted_value(line, value_start))
        }
        _ => None,
    }
}
