//! Finds secrets in traces of text protocols: Redis's and SMTP's `AUTH`, FTP's `PASS`, IMAP's
//! `LOGIN`, and the output of Redis's `MONITOR`.

use std::ops::Range;

use super::ascii::{self, Quote, byte_at, is_listed, slice};
use super::message::is_prose;
use super::value_class::{ValueClass, classify, is_credential};

/// How many bytes of a command's arguments are read.
const MAX_ARGUMENTS_LEN: usize = 4096;
const MAX_ARGUMENTS: usize = 3;

const MAX_REDIS_KEY_LEN: usize = 128;

/// `MONITOR` starts each line with a time and a `[database client]` of at most this length.
const MAX_MONITOR_PREFIX_LEN: usize = 128;

/// Returns the password after the word at `command`, if that word is a login command.
pub fn login_password(line: &[u8], command: &Range<usize>) -> Option<Range<usize>> {
    let name = slice(line, command);
    // Checking the length first is faster for most words.
    if !(4..=5).contains(&name.len()) || !is_listed(name, "auth auth2 pass login") {
        return None;
    }
    let line = ascii::slice_to(line, command.end + MAX_ARGUMENTS_LEN);
    let closing_quote = Quote::starting_at(line, command.end);
    let arguments = read_arguments(line, command.end + closing_quote.map_or(0, Quote::width));
    let is_auth = ascii::starts_with_ignore_case(name, "auth");

    // `MONITOR` quotes each word: `"AUTH" "password"` or `"AUTH" "user" "password"`.
    if closing_quote.is_some() {
        let password = arguments.get(1).or(arguments.first())?;
        let is_quoted = ascii::byte_before(line, password.start) == b'"';
        return (is_auth && is_quoted).then(|| password.clone());
    }

    let password = match arguments.as_slice() {
        [password] if !name.eq_ignore_ascii_case(b"login") => password,
        [_user, password] if !name.eq_ignore_ascii_case(b"pass") => password,
        _ => return None,
    };
    if arguments
        .iter()
        .any(|argument| is_prose(slice(line, argument)))
    {
        return None;
    }
    let text = slice(line, password);
    let previous_word = slice(line, &ascii::word_before(line, command.start));
    let follows_prompt = previous_word.ends_with(b">") && previous_word.len() > 2;
    let is_redis_cli_input = is_auth && (follows_prompt || previous_word.ends_with(b"-cli"));
    // `PASS test_login` is a test result.
    let is_trace =
        name.iter().all(u8::is_ascii_uppercase) && !ascii::starts_with_ignore_case(text, "test");
    (is_redis_cli_input || (is_trace && is_credential(text))).then(|| password.clone())
}

/// Returns the random value that a line of `MONITOR` stores under a Redis key, as in
/// `"SETEX" "reset_token:42" "900" "…"`. `name` is the name of a secret inside that key.
pub fn redis_stored_value(line: &[u8], name: &Range<usize>) -> Option<Range<usize>> {
    let line = ascii::slice_to(line, name.end + MAX_ARGUMENTS_LEN);
    let key_window = ascii::slice_to(line, name.end + MAX_REDIS_KEY_LEN);
    let key_end = ascii::run_end(key_window, name.end, |byte| {
        ascii::is_name_byte(byte) || byte == b':'
    });
    let is_monitor_line = byte_at(line, key_end) == b'"'
        && ascii::contains(ascii::slice_to(line, MAX_MONITOR_PREFIX_LEN), "] \"");
    if !is_monitor_line {
        return None;
    }
    read_arguments(line, key_end + 1)
        .into_iter()
        .find(|argument| classify(slice(line, argument)) == ValueClass::Random)
}

/// Returns the first few words after `position`, without their quotes.
fn read_arguments(line: &[u8], mut position: usize) -> Vec<Range<usize>> {
    let mut arguments = Vec::new();
    while byte_at(line, position) == b' ' && arguments.len() < MAX_ARGUMENTS {
        let start = ascii::skip_blanks(line, position);
        let argument = ascii::word_at(line, start);
        let quote_width = argument.start - start;
        let is_unclosed = quote_width > 0 && argument.end == line.len();
        if argument.is_empty() || is_unclosed {
            break;
        }
        position = argument.end + quote_width;
        arguments.push(argument);
    }
    arguments
}
