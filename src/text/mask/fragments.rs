//! The pieces into which a password falls when it stands unescaped in a URL.
//!
//! A client takes what follows an `@` for the host, or what precedes a `/`, `?` or `#` for the
//! port, and quotes that in its error. A shell does the like with what follows an `&` or a `;`.

use std::collections::BTreeSet;
use std::ops::Range;

use super::ascii::{at, is_listed, part};
use super::look::{Look, look};
use super::{ascii, secrets};

/// A longer secret is no password that a person has put in a URL.
const LONGEST_PASSWORD: usize = 64;

/// What stands before the host in an error of a resolver or a client.
const HOST_LEADS: &str = "eai_again enotfound host hostname lookup name unknownhostexception";

/// These stand before `user@host` and `package@version` as well.
const WEAK_LEADS: &str = "on resolve resolving to";

/// The pieces of passwords, in lower case as resolvers print them.
#[derive(Default)]
pub struct Fragments(BTreeSet<Vec<u8>>);

impl Fragments {
    pub fn of<'a>(passwords: impl Iterator<Item = &'a [u8]>) -> Self {
        let pieces = passwords.flat_map(|password| words(quotable(password)));
        Self(pieces.map(<[u8]>::to_ascii_lowercase).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reports the pieces in an error about an address. Elsewhere one may be an ordinary word.
    pub fn find(&self, error: &[u8], found: &mut impl FnMut(Range<usize>)) {
        let mut start = 0;
        for word in error.split(|&byte| !is_in_word(byte)) {
            if self.0.contains(&word.to_ascii_lowercase()) {
                found(start..start + word.len());
            }
            start += word.len() + 1;
        }
    }
}

/// The pieces of `password` that are no ordinary text, and so can be masked wherever they turn up.
pub fn telling_pieces(password: &str) -> Vec<String> {
    let text = quotable(password.as_bytes());
    let pieces = text.split(|byte| b"@/?#:&;|".contains(byte));
    let telling =
        pieces.filter(|piece| piece.len() >= secrets::SHORTEST && look(piece) >= Look::Mixed);
    telling
        .map(String::from_utf8_lossy)
        .flat_map(|piece| [piece.to_lowercase(), piece.into_owned()])
        .collect()
}

/// The part of a password that an error may quote. What precedes an `@` is still taken for the password.
fn quotable(password: &[u8]) -> &[u8] {
    let is_plain = !password.iter().any(|byte| b" \"".contains(byte));
    let first_break = password.iter().position(|byte| b"@/?#%[&;|".contains(byte));
    match first_break.filter(|_| is_plain && password.len() <= LONGEST_PASSWORD) {
        Some(index) if at(password, index) == b'@' => ascii::from(password, index + 1),
        Some(_) => password,
        None => b"",
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.split(|&byte| !is_in_word(byte));
    words.filter(|word| word.len() > 1)
}

/// In an error about an address, the text before the `@` at `mark` if the error calls that a host.
/// No host has an `@`, so it is the end of a password, even of one that was never learned.
pub fn tail_in_host(error: &[u8], mark: usize) -> Option<Range<usize>> {
    let window = mark.saturating_sub(LONGEST_PASSWORD);
    let lead = part(error, &(window..mark));
    let start = window
        + ascii::run_start(lead, lead.len(), |byte| {
            byte > b' ' && !b"\"'`=".contains(&byte)
        });
    let before = part(error, &(window..start));
    let word_end = ascii::run_start(before, before.len(), |byte| b" \"'`\\:=".contains(&byte));
    let word_start = ascii::run_start(before, word_end, ascii::is_base64url);
    let lead_word = part(before, &(word_start..word_end));
    let tail = part(error, &(start..mark));
    let is_name = tail
        .iter()
        .all(|byte| byte.is_ascii_lowercase() || b"._-/@".contains(byte));
    let follows_lead =
        is_listed(lead_word, HOST_LEADS) || is_listed(lead_word, WEAK_LEADS) && !is_name;
    let is_login = is_listed(tail, "admin deploy git rabbit root ubuntu") || tail.contains(&b':');
    let has_host = at(error, mark + 1).is_ascii_alphanumeric();
    (follows_lead && has_host && !is_login).then_some(start..mark)
}
