//! Finds passwords that are written next to their user's name, with no key of their own.

use std::ops::Range;

use super::ascii::{self, Quote, byte_at, byte_before, slice};
use super::value_class::{ValueClass, classify};

/// How far back the `echo` of a pipeline is searched for.
const MAX_PIPELINE_LEN: usize = 256;

/// How many bytes are read of the program or flag that takes a password from standard input.
const MAX_CONSUMER_LEN: usize = 16;

/// Returns the passwords in a list of accounts such as `ann:secret:1001 bob|secret`.
pub fn passwords_in_list(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b" ,\n".contains(byte))
        .filter_map(|account| {
            let user_end =
                ascii::run_end(account, 0, |byte| ascii::is_name_byte(byte) || byte == b'@');
            let separator = byte_at(account, user_end);
            let password = account.split(|&byte| byte == separator).nth(1)?;
            // `@ann:example.org` is a Matrix ID, and `https://` begins a URL.
            let is_account = byte_at(account, 0).is_ascii_alphanumeric()
                && b":|;".contains(&separator)
                && !password.starts_with(b"//");
            (is_account && classify(password) > ValueClass::NoSecret).then_some(password)
        })
}

/// Returns the password in the `.pgpass` line `host:port:database:user:password`.
pub fn pgpass_password(line: &[u8], first_colon: usize) -> Option<Range<usize>> {
    let port_end = ascii::run_end(line, first_colon + 1, |byte| {
        byte.is_ascii_digit() || byte == b'*'
    });
    let port = slice(line, &(first_colon + 1..port_end));
    if port != b"*" && !(4..=5).contains(&port.len()) {
        return None;
    }
    let database_end = pgpass_field_end(line, port_end)?;
    let user_end = pgpass_field_end(line, database_end)?;
    let start = user_end + 1;
    // A colon in the password is escaped. An unescaped one means that this is an IPv6 address.
    let end = ascii::word_end_or(line, start, |index| {
        byte_at(line, index) == b':' && byte_before(line, index) != b'\\'
    });

    let host_start = ascii::run_start(line, first_colon, is_pgpass_field_byte);
    let starts_with_host = host_start < first_colon && byte_before(line, host_start) != b':';
    let has_more_text = matches!(
        ascii::slice_from(line, end),
        [b':', ..] | [b' ', b'a'..=b'z', ..]
    );
    (starts_with_host && !has_more_text).then_some(start..end)
}

/// If `:field:` begins at `colon`, returns the position of its second colon.
fn pgpass_field_end(line: &[u8], colon: usize) -> Option<usize> {
    let end = ascii::run_end(line, colon + 1, is_pgpass_field_byte);
    (byte_at(line, colon) == b':' && end > colon + 1 && byte_at(line, end) == b':').then_some(end)
}

fn is_pgpass_field_byte(byte: u8) -> bool {
    ascii::is_name_byte(byte) || byte == b'*'
}

/// Returns the password that an `echo` or a here-string feeds to the program or flag at
/// `consumer`, such as `chpasswd` or `--password-stdin`.
pub fn stdin_password(line: &[u8], consumer: usize) -> Option<Range<usize>> {
    let consumer_end = ascii::run_end(
        ascii::slice_to(line, consumer + MAX_CONSUMER_LEN),
        consumer,
        ascii::is_name_byte,
    );
    let mut input = match ascii::slice_from(line, consumer_end).strip_prefix(b" <<<") {
        Some(here_string) => {
            ascii::word_at(line, line.len() - here_string.trim_ascii_start().len())
        }
        None => echoed_word(line, consumer)?,
    };
    // `chpasswd` reads `user:password`.
    if ascii::slice_from(line, consumer).starts_with(b"chpasswd") {
        input.start += memchr::memchr(b':', slice(line, &input))? + 1;
    }
    Some(input)
}

/// Returns the word in the last `echo word |` before `end`.
fn echoed_word(line: &[u8], end: usize) -> Option<Range<usize>> {
    let window_start = end.saturating_sub(MAX_PIPELINE_LEN);
    let pipe = window_start + memchr::memrchr(b'|', slice(line, &(window_start..end)))?;
    let echo = window_start + memchr::memmem::rfind(slice(line, &(window_start..pipe)), b"echo ")?;
    let mut position = echo + "echo ".len();
    // Skip an option such as `-n`.
    if byte_at(line, position) == b'-' {
        position = ascii::word_end(line, position);
    }
    let word = ascii::word_at(line, ascii::skip_blanks(line, position));
    Some(word.start..word.end.min(pipe))
}

/// Returns the password in the `user_bob="password"` at `start`, as in Kafka's JAAS configuration.
///
/// The option must follow a `LoginModule` on the same line, or be indented and alone on its line.
pub fn jaas_password(
    line: &[u8],
    start: usize,
    follows_login_module: bool,
) -> Option<Range<usize>> {
    let name_end = ascii::run_end(line, start, ascii::is_name_byte);
    if byte_at(line, name_end) != b'=' {
        return None;
    }
    let quote = Quote::starting_at(line, name_end + 1)?;
    let password = ascii::word_at(line, name_end + 1);
    let is_alone_on_line = start > 0
        && ascii::skip_blanks(line, 0) == start
        && matches!(
            ascii::slice_from(line, password.end + quote.width()),
            [] | [b';']
        );
    (follows_login_module || is_alone_on_line).then_some(password)
}
