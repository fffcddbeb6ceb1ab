//! Judges how much a value looks like a secret, from its own text alone.

use super::ascii::{self, is_listed};
use super::reference::is_reference;
use super::spelling::{
    is_hex, is_jumbled, is_mostly_words, is_plain_word, is_technical_term, is_wordy,
};

/// How much a value looks like a secret, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ValueClass {
    /// Empty, a switch such as `true`, or a reference to a secret such as `$TOKEN`. It is never masked.
    NoSecret,
    /// A typical setting: `3600`, `15m`, `argon2id`.
    Setting,
    /// `payments`, `results/out.csv`, or an ID of a kind that is public.
    Words,
    /// What a person makes up as a password: `hunter22`.
    Mixed,
    /// Generated text that is as often an ID as a secret, such as a UUID or a commit hash.
    Generated,
    /// Long generated text that is not in the form of a common ID.
    Random,
}

/// Only this many bytes at the start of a value are judged.
pub const MAX_JUDGED_LEN: usize = 256;

/// A shorter value is never classed as `Generated` or `Random`.
pub const MIN_TOKEN_LEN: usize = 16;

/// Switches, and words for a missing value.
const NO_SECRET_WORDS: &str = "true false yes no on off 0 1 null none nil undefined nan unset redacted n/a \
    nullptr";

/// These begin IDs that are meant to be seen, such as those of Stripe's prices.
const PUBLIC_PREFIXES: &str = "acct_ arn: asst_ cus_ org- org_ pk_ plan_ pri_ price_ prod_ proj_ \
    sub_ txr_";

pub fn classify(value: &[u8]) -> ValueClass {
    let value = ascii::slice_to(value, MAX_JUDGED_LEN);
    if is_listed(value, NO_SECRET_WORDS) || is_reference(value) {
        return ValueClass::NoSecret;
    }
    if is_setting(value) {
        return ValueClass::Setting;
    }
    if is_public(value) {
        return ValueClass::Words;
    }
    if let Some(class) = classify_token(value) {
        return class;
    }
    let is_mixed = is_quantity(value)
        || is_invented_password(value)
        || !split_pieces(value, b"!#$%^&*+").all(is_word);
    if is_mixed {
        ValueClass::Mixed
    } else {
        ValueClass::Words
    }
}

fn is_setting(value: &[u8]) -> bool {
    // A long number that is not round may be a numeric password.
    let is_long_odd_number =
        value.len() > 5 && !value.ends_with(b"00") && value.iter().all(u8::is_ascii_digit);
    let is_bit_flag = value.starts_with(b"0x") && value.len() <= 6;
    is_technical_term(value)
        || is_bit_flag
        || is_iso_duration(value)
        || (is_quantity(value) && !is_long_odd_number)
}

/// Whether a value is a short ISO 8601 duration such as `PT5M`.
fn is_iso_duration(value: &[u8]) -> bool {
    let [
        b'P',
        b'T' | b'1'..=b'9',
        number @ ..,
        b'S' | b'M' | b'H' | b'D',
    ] = value
    else {
        return false;
    };
    number.len() <= 3 && number.iter().all(u8::is_ascii_digit)
}

/// Whether a value is a URL, a digest or a public ID. The secrets inside a URL are masked by `url`.
fn is_public(value: &[u8]) -> bool {
    ascii::contains(value, "://")
        || ascii::contains(value, "sha256:")
        || PUBLIC_PREFIXES
            .split(' ')
            .any(|prefix| value.starts_with(prefix.as_bytes()))
}

/// Returns `Random` or `Generated` for a value that comes from a generator, and otherwise `None`.
fn classify_token(value: &[u8]) -> Option<ValueClass> {
    if value.len() < MIN_TOKEN_LEN || !value.iter().all(u8::is_ascii_graphic) {
        return None;
    }
    let mut jumbled_pieces = split_pieces(value, b"!#$%^&*+()").filter(|piece| is_jumbled(piece));
    let jumbled_len: usize = jumbled_pieces.clone().map(<[u8]>::len).sum();
    if jumbled_len >= MIN_TOKEN_LEN.max(value.len() / 2) && jumbled_pieces.any(has_secret_length) {
        return Some(ValueClass::Random);
    }
    (jumbled_len >= 12).then_some(ValueClass::Generated)
}

fn has_secret_length(piece: &[u8]) -> bool {
    if is_hex(piece) {
        // Forty hex digits are a commit hash, and fewer than 32 are a short ID.
        piece.len() >= 32 && piece.len() != 40
    } else {
        piece.len() >= 10
    }
}

/// Splits a value at every byte that is not a letter, a digit or one of `inner_symbols`.
fn split_pieces<'a>(
    value: &'a [u8],
    inner_symbols: &'static [u8],
) -> impl Iterator<Item = &'a [u8]> + Clone {
    value.split(move |byte| !byte.is_ascii_alphanumeric() && !inner_symbols.contains(byte))
}

/// Whether a piece of a value is a word, a number, an abbreviation or a technical term.
fn is_word(piece: &[u8]) -> bool {
    (piece.len() <= 3 && piece.iter().all(u8::is_ascii_alphanumeric))
        || piece.iter().all(u8::is_ascii_digit)
        || (piece.iter().all(u8::is_ascii_alphabetic) && !is_jumbled(piece))
        || is_technical_term(piece)
}

/// Whether a word may be a password, where only the words around it suggest one.
///
/// It must be more than a plain word, and not something else that a message may name, such as a
/// file or a time.
pub fn is_credential(word: &[u8]) -> bool {
    let word = ascii::slice_to(word, MAX_JUDGED_LEN);
    if word.len() < 6 || word.contains(&b' ') {
        return false;
    }
    if word.len() < 12 && is_plain_word(word) && !is_invented_password(word) {
        return false;
    }
    let letters = word
        .iter()
        .filter(|byte| byte.is_ascii_alphabetic())
        .count();
    let is_strong = match classify(word) {
        ValueClass::NoSecret | ValueClass::Setting => false,
        ValueClass::Words => word.iter().any(u8::is_ascii_digit) && !is_wordy(word) && letters >= 4,
        ValueClass::Mixed => {
            (!is_wordy(word) && letters >= 3)
                || (is_invented_password(word) && word.iter().all(u8::is_ascii_lowercase))
                || has_inner_symbol(word)
        }
        ValueClass::Generated | ValueClass::Random => !is_wordy(word) || !is_mostly_words(word),
    };
    is_strong && !is_resource_or_call(word)
}

/// Whether a word comes from a generator. Unlike [`classify`], this is not misled by the
/// punctuation in source code.
pub fn is_generated(word: &[u8]) -> bool {
    let mut pieces = word.split(|byte| !byte.is_ascii_alphanumeric());
    word.len() >= MIN_TOKEN_LEN
        && pieces.any(|piece| piece.len() >= 8)
        && classify(word) >= ValueClass::Generated
        && !is_mostly_words(word)
        && !is_resource_or_call(word)
}

fn has_inner_symbol(word: &[u8]) -> bool {
    let inner = ascii::slice(word, &(1..word.len().saturating_sub(1)));
    ascii::has_any_byte(inner, b"!#$%^&")
}

/// Whether a word is a file or host name, a function call, a digest, a path or a URL.
fn is_resource_or_call(word: &[u8]) -> bool {
    let is_digest = ascii::starts_with_ignore_case(word, "sha256:")
        || ascii::starts_with_ignore_case(word, "md5:");
    let is_path = word.contains(&b'/') && !ascii::has_uppercase(word);
    has_extension(word) || is_call(word) || is_digest || is_path || ascii::contains(word, "://")
}

/// Whether a word ends like `app.log` or `db.internal:5432`.
fn has_extension(word: &[u8]) -> bool {
    let extension = ascii::leading(ascii::after_last(word, b'.'), |byte| byte != b':');
    word.contains(&b'.')
        && (2..=8).contains(&extension.len())
        && extension.iter().all(u8::is_ascii_lowercase)
}

fn is_call(word: &[u8]) -> bool {
    let callee = ascii::leading(word, |byte| !b"([".contains(&byte));
    callee.len() >= 4
        && callee.len() < word.len()
        && (is_mostly_words(callee) || (is_wordy(callee) && callee.len() >= 6))
}

/// Whether a value is like `supersecret`: only letters, but in no dictionary.
fn is_invented_password(value: &[u8]) -> bool {
    let text = value.to_ascii_lowercase();
    if text.len() <= 8
        || !text
            .iter()
            .all(|&byte| byte.is_ascii_lowercase() || byte == b'-')
    {
        return false;
    }
    let typical_parts = ["secret", "password", "changeme", "changethis"];
    typical_parts
        .iter()
        .any(|part| ascii::contains(&text, part))
        || text.ends_with(b"pass")
}

/// Whether a word has the five groups of a UUID. Only their lengths are checked.
pub fn is_uuid(word: &[u8]) -> bool {
    word.split(|&byte| byte == b'-')
        .map(<[u8]>::len)
        .eq([8, 4, 4, 4, 12])
}

/// Whether a value is a count, port, version, IP address, size or duration.
pub fn is_quantity(value: &[u8]) -> bool {
    let number_end = ascii::run_end(value, 0, |byte| byte.is_ascii_digit() || byte == b'.');
    let unit = ascii::slice_from(value, number_end);
    number_end > 0 && (unit.is_empty() || is_listed(unit, "ms s m h d k kb mb gb"))
}
