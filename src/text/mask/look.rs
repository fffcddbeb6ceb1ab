//! How much a value looks like a secret, by its own text.

use super::ascii::{at, is_listed};
use super::reference::is_reference;
use super::{ascii, code, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    /// Empty, a switch, or a pointer to where the secret is kept.
    Nothing,
    /// `3600`, `15m`, `argon2id`.
    Setting,
    /// `payments`, `results/out.csv`, or an ID of a kind that is public.
    Words,
    /// `hunter22`: what a person makes up.
    Mixed,
    /// A UUID or a commit: from a generator, but as often an ID as a secret.
    Generated,
    Random,
}

/// A value is judged by this much of its start.
const JUDGED_BYTES: usize = 256;

const NOTHING: &str = "true false yes no on off 0 1 null none nil undefined nan unset redacted n/a \
    nullptr";

const TERMS: &str = "aes128 aes256 argon2 argon2d argon2i argon2id base32 base64 bcrypt ed25519 \
    es256 hs256 hs512 ipv4 ipv6 md5 oauth2 pbkdf2 rs256 scram-sha-256 scrypt sha1 sha256 sha512 \
    utf8 x509 b32 b64 int32 int64 uint8 uint32 uint64 u16 u32 u64 i32 i64 utf16 utf8mb4 uuid4 \
    sha384 pkcs1 pkcs8 pkcs12 auth0 latin1 http2 log4j neo4j psycopg2 sqlite3 urllib3 boto3 i18n \
    k8s utf-8 ascii hex i16 sha-1 sha-256 sha-512 rsa2048 rsa4096 ec256 ec384";

/// These begin IDs that are meant to be seen, such as Stripe's prices.
const PUBLIC_PREFIXES: &str = "acct_ arn: asst_ cus_ org- org_ pk_ plan_ pri_ price_ prod_ proj_ \
    sub_ txr_";

/// For each letter, those that often follow it in English words and in abbreviations.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxyz", "aeilorsuy", "acehiklorstuy", "abdegilmorsuy", "abcdefgilmnpqrstuvwxy",
    "aefilortuy", "aeghilnorsu", "aeiortu", "abcdefgklmnoprstvxz", "aeosu", "aeisu",
    "adefilostuy", "abeilmopsuy", "acdefgiknostuvy", "abcdfgijklmnoprstuvwxy", "aehiloprstu", "lu",
    "acdegiklmnorstuvy", "acehiklmopqstuwy", "acehiloprstuy", "abcdegilmnprst", "aeio", "aehinors",
    "eipty", "eimnops", "aeio",
];

pub fn look(value: &[u8]) -> Look {
    let value = ascii::upto(value, JUDGED_BYTES);
    if is_listed(value, NOTHING) || is_reference(value) {
        return Look::Nothing;
    }
    let is_round =
        value.len() <= 5 || value.ends_with(b"00") || !value.iter().all(u8::is_ascii_digit);
    let is_flag = value.starts_with(b"0x") && value.len() <= 6;
    // A duration of ISO 8601: `PT5M`.
    let is_period = matches!(value, [b'P', b'T' | b'1'..=b'9', number @ .., b'S' | b'M' | b'H' | b'D']
        if number.len() <= 3 && number.iter().all(u8::is_ascii_digit));
    if is_listed(value, TERMS) || is_flag || is_period || is_quantity(value) && is_round {
        return Look::Setting;
    }
    // The secrets in an address have places of their own.
    let is_address = ascii::find(value, "://")
        .or(ascii::find(value, "sha256:"))
        .is_some();
    if is_address
        || PUBLIC_PREFIXES
            .split(' ')
            .any(|start| value.starts_with(start.as_bytes()))
    {
        return Look::Words;
    }
    let pieces = |signs: &'static [u8]| {
        value.split(move |b| !b.is_ascii_alphanumeric() && !signs.contains(b))
    };
    let jumbles = pieces(b"!#$%^&*+()").filter(|piece| is_jumbled(piece));
    let length: usize = jumbles.clone().map(<[u8]>::len).sum();
    let is_token = value.len() >= 16 && value.iter().all(u8::is_ascii_graphic);
    // Forty hex digits are a commit, and fewer than 32 a short ID.
    let is_telling = |piece: &[u8]| match is_hex(piece) {
        true => piece.len() >= 32 && piece.len() != 40,
        false => piece.len() >= 10,
    };
    if is_token && length >= 16.max(value.len() / 2) && jumbles.clone().any(is_telling) {
        Look::Random
    } else if is_token && length >= 12 {
        Look::Generated
    } else if is_quantity(value) || is_made_up(value) || !pieces(b"!#$%^&*+").all(is_word) {
        Look::Mixed
    } else {
        Look::Words
    }
}

/// The name of an algorithm, an encoding or the like, whose digits do not make it a secret.
pub fn is_term(word: &[u8]) -> bool {
    is_listed(word, TERMS)
}

/// Whether a word may be a password where only the words around it suggest one. It must have
/// more than a plain word has, and be nothing else that a message names, such as a file or a time.
pub fn is_credential(word: &[u8]) -> bool {
    let word = ascii::upto(word, JUDGED_BYTES);
    if word.len() < 6
        || word.contains(&b' ')
        || word.len() < 12 && is_plain_word(word) && !is_made_up(word)
    {
        return false;
    }
    let has = |class: fn(&u8) -> bool| word.iter().any(class);
    let letters = word
        .iter()
        .filter(|byte| byte.is_ascii_alphabetic())
        .count();
    let is_strong = match look(word) {
        Look::Nothing | Look::Setting => false,
        Look::Words => has(u8::is_ascii_digit) && !code::is_wordy(word) && letters >= 4,
        Look::Mixed => {
            !code::is_wordy(word) && letters >= 3
                || is_made_up(word) && word.iter().all(u8::is_ascii_lowercase)
                || has_inner_sign(word)
        }
        Look::Generated | Look::Random => !code::is_wordy(word) || !is_mostly_words(word),
    };
    is_strong && !names_something(word)
}

fn has_inner_sign(word: &[u8]) -> bool {
    let inner = ascii::part(word, &(1..word.len().saturating_sub(1)));
    inner.iter().any(|byte| b"!#$%^&".contains(byte))
}

/// An address, a file, a digest or a call.
fn names_something(word: &[u8]) -> bool {
    let ending = word.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    let ending = ascii::upto(ending, ascii::run_end(ending, 0, |byte| byte != b':'));
    let has_extension = word.contains(&b'.')
        && (2..=8).contains(&ending.len())
        && ending.iter().all(u8::is_ascii_lowercase);
    let callee = ascii::upto(word, ascii::run_end(word, 0, |byte| !b"([".contains(&byte)));
    let is_call = callee.len() >= 4
        && callee.len() < word.len()
        && (is_mostly_words(callee) || code::is_wordy(callee) && callee.len() >= 6);
    let is_digest = ["sha256:", "md5:"]
        .iter()
        .any(|start| ascii::starts_with_word(word, start));
    let is_path = word.contains(&b'/') && !word.iter().any(u8::is_ascii_uppercase);
    has_extension || is_call || is_digest || is_path || ascii::find(word, "://").is_some()
}

/// `supersecret` is in no dictionary.
fn is_made_up(value: &[u8]) -> bool {
    let text = value.to_ascii_lowercase();
    let has = |part| ascii::find(&text, part).is_some();
    text.len() > 8
        && text.iter().all(|&b| b.is_ascii_lowercase() || b == b'-')
        && (["secret", "password", "changeme", "changethis"]
            .into_iter()
            .any(has)
            || text.ends_with(b"pass"))
}

pub fn is_uuid(word: &[u8]) -> bool {
    word.split(|&byte| byte == b'-')
        .map(<[u8]>::len)
        .eq([8, 4, 4, 4, 12])
}

fn is_hex(piece: &[u8]) -> bool {
    piece.iter().all(u8::is_ascii_hexdigit) && !piece.iter().all(u8::is_ascii_digit)
}

/// Whether most of a text is in words that can be spoken, as in `assert_eq!(peek2(input))`.
pub fn is_mostly_words(text: &[u8]) -> bool {
    let text = ascii::upto(text, JUDGED_BYTES);
    let spoken_length = |word: &[u8]| {
        let stem = ascii::upto(
            word,
            ascii::run_end(word, 0, |byte| byte.is_ascii_alphabetic()),
        );
        let odd = (1..stem.len())
            .filter(|&index| !may_follow(stem, index))
            .count();
        let has_vowel = stem.iter().any(|byte| b"aeiouyAEIOUY".contains(byte));
        let is_spoken = stem.len() >= 3 && has_vowel && odd * 6 <= stem.len();
        if is_spoken { stem.len() } else { 0 }
    };
    let spoken: usize = keys::words_backwards(text).map(spoken_length).sum();
    let all = text
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .count();
    spoken * 3 >= all * 2
}

/// Whether the letter at `index` often follows the one before it.
fn may_follow(word: &[u8], index: usize) -> bool {
    let letter = ascii::before(word, index)
        .to_ascii_lowercase()
        .wrapping_sub(b'a');
    let next = at(word, index).to_ascii_lowercase();
    FOLLOWERS
        .get(usize::from(letter))
        .is_some_and(|usual| usual.as_bytes().contains(&next))
}

/// Whether a generator made a word. Unlike `look`, this is not misled by the signs of code.
pub fn is_generated(word: &[u8]) -> bool {
    let mut pieces = word.split(|byte| !byte.is_ascii_alphanumeric());
    let has_long_piece = pieces.any(|piece| piece.len() >= 8);
    word.len() >= 16
        && has_long_piece
        && look(word) >= Look::Generated
        && !is_mostly_words(word)
        && !names_something(word)
}

/// Whether a third of its characters would not follow the one before in a word or a class name.
pub fn is_jumbled(piece: &[u8]) -> bool {
    let follows = |index| may_follow(piece, index);
    let is_usual = |&index: &usize| match (at(piece, index - 1), at(piece, index)) {
        (b'0'..=b'9', b'0'..=b'9') => true,
        (b'a'..=b'z' | b'0'..=b'9', b'A'..=b'Z') => (1..=2)
            .all(|ahead| at(piece, index + ahead).is_ascii_lowercase() && follows(index + ahead)),
        _ => follows(index),
    };
    let odd = || (1..piece.len()).filter(|index| !is_usual(index)).count();
    // Products have names such as `rabbitmq`.
    piece.len() >= if is_plain_word(piece) { 12 } else { 6 }
        && (is_hex(piece) && piece.len() >= 12 || odd() * 3 >= piece.len() - 1)
}

fn is_word(piece: &[u8]) -> bool {
    piece.len() <= 3 && piece.iter().all(u8::is_ascii_alphanumeric)
        || piece.iter().all(u8::is_ascii_digit)
        || piece.iter().all(u8::is_ascii_alphabetic) && !is_jumbled(piece)
        || is_listed(piece, TERMS)
}

/// Letters only, in one case or capitalized.
pub fn is_plain_word(value: &[u8]) -> bool {
    value.first().is_some_and(u8::is_ascii_alphabetic)
        && (ascii::from(value, 1).iter().all(u8::is_ascii_lowercase)
            || value.iter().all(u8::is_ascii_uppercase))
}

/// A count, port, version, address or duration.
pub fn is_quantity(value: &[u8]) -> bool {
    let end = ascii::run_end(value, 0, |b| b.is_ascii_digit() || b == b'.');
    end > 0 && (end == value.len() || is_listed(ascii::from(value, end), "ms s m h d k kb mb gb"))
}
