//! Logins in traces of text protocols: Redis's and SMTP's `AUTH`, FTP's `PASS`, IMAP's `LOGIN`.

use std::ops::Range;

use super::ascii::{Quote, at, is_listed, part, skip_blanks};
use super::look::{Look, is_credential, look};
use super::{ascii, message};

/// No login has longer arguments.
const LONGEST_LOGIN: usize = 4096;

/// The password after the command at `verb`, if that is a login.
pub fn secret_after(line: &[u8], verb: &Range<usize>) -> Option<Range<usize>> {
    let name = part(line, verb);
    if !(4..=5).contains(&name.len()) || !is_listed(name, "auth auth2 pass login") {
        return None;
    }
    let line = ascii::upto(line, verb.end + LONGEST_LOGIN);
    let quote = Quote::starting_at(line, verb.end);
    let arguments = arguments(line, verb.end + quote.map_or(0, Quote::width));
    let is_auth = ascii::starts_with_word(name, "auth");
    // Redis's MONITOR quotes each word.
    if quote.is_some() {
        let password = arguments.iter().take(2).next_back()?;
        let is_quoted = ascii::before(line, password.start) == b'"';
        return (is_auth && is_quoted).then(|| password.clone());
    }
    let password = match arguments.as_slice() {
        [password] if !name.eq_ignore_ascii_case(b"login") => password,
        [_, password] if !name.eq_ignore_ascii_case(b"pass") => password,
        _ => return None,
    };
    let text = part(line, password);
    let lead = part(line, &ascii::word_before(line, verb.start));
    let is_typed = is_auth && (lead.ends_with(b">") && lead.len() > 2 || lead.ends_with(b"-cli"));
    let is_command =
        name.iter().all(u8::is_ascii_uppercase) && !ascii::starts_with_word(text, "test");
    let is_remark = arguments
        .iter()
        .any(|word| message::is_prose(part(line, word)));
    (!is_remark && (is_typed || is_command && is_credential(text))).then(|| password.clone())
}

/// The value that a line of Redis's MONITOR stores under a key with the name of a secret at `name`:
/// `"SETEX" "reset_token:42" "900" "…"`.
pub fn stored_value(line: &[u8], name: &Range<usize>) -> Option<Range<usize>> {
    let line = ascii::upto(line, name.end + LONGEST_LOGIN);
    let key_end = ascii::run_end(ascii::upto(line, name.end + 128), name.end, |byte| {
        ascii::is_name(byte) || byte == b':'
    });
    let is_monitor =
        at(line, key_end) == b'"' && ascii::find(ascii::upto(line, 128), "] \"").is_some();
    if !is_monitor {
        return None;
    }
    let mut values = arguments(line, key_end + 1).into_iter();
    values.find(|value| look(part(line, value)) == Look::Random)
}

/// Up to three words after `start`, without their quotes.
fn arguments(line: &[u8], start: usize) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    let mut position = start;
    while at(line, position) == b' ' && words.len() < 3 {
        let start = skip_blanks(line, position);
        let word = ascii::word_at(line, start);
        if word.is_empty() || word.end == line.len() && word.start > start {
            break;
        }
        position = word.end + (word.start - start);
        words.push(word);
    }
    words
}
