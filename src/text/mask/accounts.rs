//! Passwords that stand beside their user's name, with no key of their own.

use std::ops::Range;

use super::ascii;
use super::ascii::{at, part};
use super::look::{Look, look};

/// The passwords in a list such as `ann:secret:1001 bob|secret`.
pub fn passwords_in_list(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|b| b" ,\n".contains(b)).filter_map(|account| {
        let name_end = ascii::run_end(account, 0, |b| ascii::is_name(b) || b == b'@');
        let separator = at(account, name_end);
        let password = account.split(|&b| b == separator).nth(1)?;
        // `@ann:example.org` is a Matrix ID, and `https://` begins a URL.
        let is_account = at(account, 0).is_ascii_alphanumeric()
            && b":|;".contains(&separator)
            && !password.starts_with(b"//");
        (is_account && look(password) > Look::Nothing).then_some(password)
    })
}

/// The password in a `.pgpass` line, `host:port:database:user:password`, whose first colon this is.
pub fn in_pgpass(line: &[u8], colon: usize) -> Option<Range<usize>> {
    let port = colon + 1..ascii::run_end(line, colon + 1, |b| b.is_ascii_digit() || b == b'*');
    if !matches!(part(line, &port), [b'*'] | [_, _, _, _] | [_, _, _, _, _]) {
        return None;
    }
    let is_field = |b| ascii::is_name(b) || b == b'*';
    let host = ascii::run_start(line, colon, is_field);
    let next_colon = |colon: usize| {
        let end = ascii::run_end(line, colon + 1, is_field);
        (at(line, colon) == b':' && end > colon + 1 && at(line, end) == b':').then_some(end)
    };
    let start = next_colon(next_colon(port.end)?)? + 1;
    // A colon in the password is escaped. One that is not belongs to an IPv6 address.
    let end = ascii::word_end_or(line, start, |i| {
        at(line, i) == b':' && at(line, i - 1) != b'\\'
    });
    let is_whole = host < colon
        && ascii::before(line, host) != b':'
        && !matches!(ascii::from(line, end), [b':', ..] | [b' ', b'a'..=b'z', ..]);
    is_whole.then_some(start..end)
}

/// What an `echo` pipes into the reader of passwords at `reader`, such as `chpasswd`.
pub fn piped_to(line: &[u8], reader: usize) -> Option<Range<usize>> {
    let window = reader.saturating_sub(256);
    let lead = part(line, &(window..reader));
    let after_reader = ascii::from(
        line,
        ascii::run_end(ascii::upto(line, reader + 16), reader, ascii::is_name),
    );
    let mut word = match after_reader.strip_prefix(b" <<<") {
        Some(rest) => ascii::word_at(line, line.len() - rest.trim_ascii_start().len()),
        None => {
            let pipe = memchr::memrchr(b'|', lead)?;
            let echo = window + memchr::memmem::rfind(ascii::upto(lead, pipe), b"echo ")? + 5;
            let option = if at(line, echo) == b'-' {
                ascii::word_end(line, echo)
            } else {
                echo
            };
            let word = ascii::word_at(line, ascii::skip_blanks(line, option));
            word.start..word.end.min(window + pipe)
        }
    };
    if ascii::from(line, reader).starts_with(b"chpasswd") {
        word.start += memchr::memchr(b':', part(line, &word))? + 1;
    }
    Some(word)
}

/// The password in Kafka's `user_bob="password"`, which begins at `start`.
pub fn in_jaas(line: &[u8], start: usize, follows_module: bool) -> Option<Range<usize>> {
    let name_end = ascii::run_end(line, start, ascii::is_name);
    let quote =
        ascii::Quote::starting_at(line, name_end + 1).filter(|_| at(line, name_end) == b'=')?;
    let password = ascii::word_at(line, name_end + 1);
    let stands_alone = start > 0
        && ascii::skip_blanks(line, 0) == start
        && matches!(ascii::from(line, password.end + quote.width()), [] | [b';']);
    (follows_module || stands_alone).then_some(password)
}
