//! Finds the fragments that a password breaks into when it is put in a URL without escaping.
//!
//! A client takes what follows an `@` for the host, or what precedes a `/`, `?` or `#` for the
//! port, and quotes that in its error. A shell does the same with what follows an `&` or a `;`.

use std::collections::BTreeSet;
use std::ops::Range;

use super::ascii::{self, byte_at, is_listed, slice};
use super::secrets::MIN_SECRET_LEN;
use super::value_class::{ValueClass, classify};

/// A longer secret is not a password that a person has put in a URL.
const MAX_PASSWORD_LEN: usize = 64;

/// The words that precede the host in an error of a resolver or a client.
const WORDS_BEFORE_HOST: &str =
    "eai_again enotfound host hostname lookup name unknownhostexception";

/// These precede a host too, but also `user@host` and `package@version`.
const AMBIGUOUS_WORDS_BEFORE_HOST: &str = "on resolve resolving to";

/// The words inside some passwords, in lower case as resolvers print them.
#[derive(Default)]
pub struct Fragments {
    words: BTreeSet<Vec<u8>>,
}

impl Fragments {
    pub fn new<'a>(passwords: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let words = passwords
            .into_iter()
            .flat_map(|password| split_words(leakable_part(password)))
            .filter(|word| word.len() > 1)
            .map(<[u8]>::to_ascii_lowercase)
            .collect();
        Self { words }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Reports the fragments in an error about an address. In other text they may be ordinary words.
    pub fn find(&self, error: &[u8], report: &mut impl FnMut(Range<usize>)) {
        let mut start = 0;
        for word in split_words(error) {
            if self.words.contains(&word.to_ascii_lowercase()) {
                report(start..start + word.len());
            }
            start += word.len() + 1;
        }
    }
}

/// Returns the fragments of `password` that are not ordinary text, and so can be masked anywhere.
///
/// Each is returned both as it is and in lower case.
pub fn distinctive_fragments(password: &str) -> Vec<String> {
    leakable_part(password.as_bytes())
        .split(|byte| b"@/?#:&;|".contains(byte))
        .filter(|fragment| {
            fragment.len() >= MIN_SECRET_LEN && classify(fragment) >= ValueClass::Mixed
        })
        .map(String::from_utf8_lossy)
        .flat_map(|fragment| [fragment.to_lowercase(), fragment.into_owned()])
        .collect()
}

/// Returns the part of a password that an error may quote. It is empty if the password breaks no URL.
fn leakable_part(password: &[u8]) -> &[u8] {
    if password.len() > MAX_PASSWORD_LEN || ascii::has_any_byte(password, b" \"") {
        return b"";
    }
    match password.iter().position(|byte| b"@/?#%[&;|".contains(byte)) {
        // The client still takes what precedes the `@` for the password.
        Some(index) if byte_at(password, index) == b'@' => ascii::slice_from(password, index + 1),
        Some(_) => password,
        None => b"",
    }
}

/// Splits text at each ASCII byte that is not a letter or a digit.
fn split_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
}

/// In an error such as `unknown host ss@db`, returns the text before `at_sign`.
///
/// No host name has an `@`, so that text is the end of a password, even of one that was never learned.
pub fn password_tail_in_host(error: &[u8], at_sign: usize) -> Option<Range<usize>> {
    let window = slice(error, &(at_sign.saturating_sub(MAX_PASSWORD_LEN)..at_sign));
    let tail = ascii::trailing(window, |byte| byte > b' ' && !b"\"'`=".contains(&byte));
    let before_tail = ascii::slice_to(window, window.len() - tail.len());
    let before_punctuation = ascii::trim_end(before_tail, |byte| b" \"'`\\:=".contains(&byte));
    let previous_word = ascii::trailing(before_punctuation, ascii::is_base64url);

    let may_be_user_or_package = tail
        .iter()
        .all(|byte| byte.is_ascii_lowercase() || b"._-/@".contains(byte));
    let is_called_host = is_listed(previous_word, WORDS_BEFORE_HOST)
        || (is_listed(previous_word, AMBIGUOUS_WORDS_BEFORE_HOST) && !may_be_user_or_package);
    let is_login = is_listed(tail, "admin deploy git rabbit root ubuntu") || tail.contains(&b':');
    let has_host = byte_at(error, at_sign + 1).is_ascii_alphanumeric();
    (is_called_host && has_host && !is_login).then_some(at_sign - tail.len()..at_sign)
}
