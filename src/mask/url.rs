//! Passwords inside URLs and data source names.

use std::ops::Range;

use super::ascii::{self, at};
use super::values;

/// The secret in the `user:password@` after the `://` at `colon`.
pub fn secret_after_scheme(line: &[u8], colon: usize) -> Option<Range<usize>> {
    let slashes = if at(line, colon + 1) == b'/' { 2 } else { 4 };
    let start = colon + 1 + slashes;
    let user_end = ascii::run_end(line, start, |b| b > b' ' && !b":/?#\"'[".contains(&b));
    let user = ascii::part(line, &(start..user_end));
    let password = (at(line, user_end) == b':')
        .then(|| password_at(line, user_end + 1))
        .flatten();
    password.or_else(|| {
        // A token may stand where the user name would, as in a Sentry DSN.
        let length = user.iter().position(|&b| b == b'@')?;
        values::looks_generated(ascii::upto(user, length)).then_some(start..start + length)
    })
}

/// People leave `@`, `/` and `#` unescaped in passwords, so this is laxer than a URL parser.
fn password_at(line: &[u8], start: usize) -> Option<Range<usize>> {
    let digits_end = ascii::run_end(line, start, |b| b.is_ascii_digit());
    let is_port =
        (1..=5).contains(&(digits_end - start)) && b"/?,;".contains(&at(line, digits_end));
    if is_port {
        return None;
    }
    let mut end = None;
    let mut index = start;
    loop {
        match at(line, index) {
            ..=b' ' | b'"' => break,
            b':' if matches!(at(line, index + 1), b'/' | b'\\') => break,
            b'/' | b'?' | b',' | b';' | b'\'' | b'\\' if end.is_some() => break,
            b'@' => end = Some(index),
            _ => {}
        }
        index += 1;
    }
    let password = start..end?;
    values::is_literal(ascii::part(line, &password)).then_some(password)
}

/// The value of the query parameter at `start`, unless it is as plain as `code=404`.
pub fn secret_in_parameter(line: &[u8], start: usize) -> Option<Range<usize>> {
    let start = ascii::run_end(line, start, |b| b != b'=') + 1;
    let is_value = |b| ascii::is_base64(b) || ascii::is_name(b) || b"%~*".contains(&b);
    let value = start..ascii::run_end(line, start, is_value);
    values::looks_generated(ascii::part(line, &value)).then_some(value)
}

/// The password in the `user:password` that ends at the `@` at `end`.
pub fn secret_before_go_host(line: &[u8], end: usize) -> Option<Range<usize>> {
    let start = ascii::run_start(line, end, |b| b > b' ' && !b"\"'(/".contains(&b));
    let colon = start + memchr::memchr(b':', ascii::part(line, &(start..end)))?;
    let password = colon + 1..end;
    values::is_literal(ascii::part(line, &password)).then_some(password)
}

/// The password in the `user/password@` after the `:thin:` at `start`.
pub fn secret_after_oracle_driver(line: &[u8], start: usize) -> Option<Range<usize>> {
    let user_end = ascii::run_end(line, start + ":thin:".len(), ascii::is_name);
    (at(line, user_end) == b'/').then(|| password_at(line, user_end + 1))?
}
