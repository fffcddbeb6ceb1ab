//! Tells words from random text by their spelling, without a dictionary.
//!
//! The main tool is a table of the letter pairs that are common in English. Text with many other
//! pairs is called *jumbled*.

use super::ascii::{self, byte_at, byte_before, is_listed};
use super::keys;
use super::value_class::MAX_JUDGED_LEN;

const TECHNICAL_TERMS: &str = "aes128 aes256 argon2 argon2d argon2i argon2id base32 base64 bcrypt ed25519 \
    es256 hs256 hs512 ipv4 ipv6 md5 oauth2 pbkdf2 rs256 scram-sha-256 scrypt sha1 sha256 sha512 \
    utf8 x509 b32 b64 int32 int64 uint8 uint32 uint64 u16 u32 u64 i32 i64 utf16 utf8mb4 uuid4 \
    sha384 pkcs1 pkcs8 pkcs12 auth0 latin1 http2 log4j neo4j psycopg2 sqlite3 urllib3 boto3 i18n \
    k8s utf-8 ascii hex i16 sha-1 sha-256 sha-512 rsa2048 rsa4096 ec256 ec384";

/// For each letter from `a` to `z`, those that often follow it in English words and abbreviations.
#[rustfmt::skip]
const COMMON_NEXT_LETTERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxyz", "aeilorsuy", "acehiklorstuy", "abdegilmorsuy", "abcdefgilmnpqrstuvwxy",
    "aefilortuy", "aeghilnorsu", "aeiortu", "abcdefgklmnoprstvxz", "aeosu", "aeisu",
    "adefilostuy", "abeilmopsuy", "acdefgiknostuvy", "abcdfgijklmnoprstuvwxy", "aehiloprstu", "lu",
    "acdegiklmnorstuvy", "acehiklmopqstuwy", "acehiloprstuy", "abcdegilmnprst", "aeio", "aehinors",
    "eipty", "eimnops", "aeio",
];

/// Whether a word names an algorithm, an encoding or the like. Its digits do not make it a secret.
pub fn is_technical_term(word: &[u8]) -> bool {
    is_listed(word, TECHNICAL_TERMS)
}

/// Whether a value has only letters, and is in lower case, in upper case or capitalized.
pub fn is_plain_word(value: &[u8]) -> bool {
    let [first, rest @ ..] = value else {
        return false;
    };
    first.is_ascii_alphabetic()
        && (rest.iter().all(u8::is_ascii_lowercase) || value.iter().all(u8::is_ascii_uppercase))
}

/// Whether text is hexadecimal and has at least one letter.
pub fn is_hex(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_hexdigit) && !text.iter().all(u8::is_ascii_digit)
}

/// Whether at least two thirds of a text's letters and digits are in pronounceable words, as in
/// `assert_eq!(peek2(input))`.
pub fn is_mostly_words(text: &[u8]) -> bool {
    let text = ascii::slice_to(text, MAX_JUDGED_LEN);
    let pronounceable_len: usize = keys::words_backwards(text)
        .map(|word| ascii::leading(word, |byte| byte.is_ascii_alphabetic()))
        .filter(|letters| is_pronounceable(letters))
        .map(<[u8]>::len)
        .sum();
    let total_len = text
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .count();
    pronounceable_len * 3 >= total_len * 2
}

/// Whether a run of letters has a vowel, and at most one uncommon pair for every six letters.
fn is_pronounceable(letters: &[u8]) -> bool {
    let uncommon_pairs = (1..letters.len()).filter(|&index| !is_common_letter_pair(letters, index));
    letters.len() >= 3
        && ascii::has_any_byte(letters, b"aeiouyAEIOUY")
        && uncommon_pairs.count() * 6 <= letters.len()
}

/// Whether the letter at `index` often follows the one before it.
fn is_common_letter_pair(word: &[u8], index: usize) -> bool {
    let row = byte_before(word, index)
        .to_ascii_lowercase()
        .wrapping_sub(b'a');
    let letter = byte_at(word, index).to_ascii_lowercase();
    COMMON_NEXT_LETTERS
        .get(usize::from(row))
        .is_some_and(|common| common.as_bytes().contains(&letter))
}

/// Whether a piece of text is long hex, or a third of its pairs would not occur in a word or a
/// class name.
pub fn is_jumbled(piece: &[u8]) -> bool {
    // Products have names with uncommon pairs, such as `rabbitmq`.
    let min_len = if is_plain_word(piece) { 12 } else { 6 };
    if piece.len() < min_len {
        return false;
    }
    if is_hex(piece) && piece.len() >= 12 {
        return true;
    }
    let pairs = piece.len() - 1;
    let uncommon_pairs = (1..piece.len()).filter(|&index| !is_common_in_name(piece, index));
    uncommon_pairs.count() * 3 >= pairs
}

/// Like [`is_common_letter_pair`], but also accepts numbers and the start of a camel-case word.
fn is_common_in_name(piece: &[u8], index: usize) -> bool {
    match (byte_before(piece, index), byte_at(piece, index)) {
        (b'0'..=b'9', b'0'..=b'9') => true,
        (b'a'..=b'z' | b'0'..=b'9', b'A'..=b'Z') => (index + 1..=index + 2).all(|next| {
            byte_at(piece, next).is_ascii_lowercase() && is_common_letter_pair(piece, next)
        }),
        _ => is_common_letter_pair(piece, index),
    }
}

/// Whether text is made of words, as names in source code are, rather than made up by a person or
/// a generator. `b64encode` and `password2` are wordy, but `hunter22` and `Passw0rd` are not.
pub fn is_wordy(text: &[u8]) -> bool {
    let mut pieces = text.split(|byte| !byte.is_ascii_alphanumeric());
    has_only_usual_digits(text) && !pieces.any(is_random_letters)
}

/// Abbreviations such as `jwtCfg` are jumbled too, but they are short and have few capitals.
fn is_random_letters(piece: &[u8]) -> bool {
    let case_changes = piece
        .array_windows()
        .filter(|[first, second]| first.is_ascii_lowercase() && second.is_ascii_uppercase());
    (piece.len() >= 12 || case_changes.count() > 1)
        && piece.iter().all(u8::is_ascii_alphabetic)
        && is_jumbled(piece)
}

/// Whether text has digits only where a programmer would put them: in a technical term, or as the
/// single digit of a numbered name such as `arg1`.
pub fn has_only_usual_digits(text: &[u8]) -> bool {
    let has_hyphen = text.contains(&b'-') && !ascii::contains(text, "->");
    let has_usual_digits = |word: &[u8]| {
        let stem = ascii::leading(word, |byte| byte.is_ascii_alphabetic());
        if stem.len() == word.len() {
            return true;
        }
        let is_numbered = word.len() == stem.len() + 1
            && !has_hyphen
            && (stem.len() <= 2 || is_listed(stem, "arg auth key pass password token user value"));
        let digits_end = ascii::run_end(word, stem.len(), |byte| byte.is_ascii_digit());
        is_numbered || is_technical_term(ascii::slice_to(word, digits_end))
    };
    is_technical_term(text) || keys::words_backwards(text).all(has_usual_digits)
}
