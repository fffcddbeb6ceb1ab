//! How much a value looks like a secret, by its own text.

use super::ascii::{at, is_listed};
use super::{ascii, keys};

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

const NOTHING: &str = "true false yes no on off 0 1 null none nil undefined <nil> (null) <none>";

const TERMS: &str = "aes128 aes256 argon2 argon2d argon2i argon2id base32 base64 bcrypt ed25519 \
    es256 hs256 hs512 ipv4 ipv6 md5 oauth2 pbkdf2 rs256 scram-sha-256 scrypt sha1 sha256 sha512 \
    utf8 x509";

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
    if is_listed(value, NOTHING) || is_pointer(value) {
        return Look::Nothing;
    }
    let is_round =
        value.len() <= 5 || value.ends_with(b"00") || !value.iter().all(u8::is_ascii_digit);
    if is_listed(value, TERMS) || is_quantity(value) && is_round {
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

fn is_hex(piece: &[u8]) -> bool {
    piece.iter().all(u8::is_ascii_hexdigit) && !piece.iter().all(u8::is_ascii_digit)
}

/// Whether a third of its characters would not follow the one before in a word or a class name.
pub fn is_jumbled(piece: &[u8]) -> bool {
    let follows = |index: usize| {
        let letter = at(piece, index - 1).to_ascii_lowercase().wrapping_sub(b'a');
        let next = at(piece, index).to_ascii_lowercase();
        FOLLOWERS
            .get(usize::from(letter))
            .is_some_and(|usual| usual.as_bytes().contains(&next))
    };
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

fn is_path(value: &[u8]) -> bool {
    let has_any = |list: &str, has: fn(&[u8], &[u8]) -> bool| {
        list.split(' ').any(|part| has(value, part.as_bytes()))
    };
    let is_nested = ascii::from(value, 1).contains(&b'/');
    // Base64 may begin with a slash too, but it is full of capitals.
    let capitals = value.iter().filter(|b| b.is_ascii_uppercase()).count();
    let is_spelled_so = capitals * 8 <= value.len()
        && value
            .iter()
            .all(|&b| ascii::is_name(b) || b"/~:".contains(&b));
    is_spelled_so
        && (is_nested && has_any("/ ./ ../ ~/ file://", <[u8]>::starts_with)
            || has_any(".pem .crt .json .p12 .pub", <[u8]>::ends_with)
            // Alone, `my.secret.key` may be a passphrase.
            || value.contains(&b'/') && has_any(".key .jks", <[u8]>::ends_with))
}

fn is_pointer(value: &[u8]) -> bool {
    match value {
        [] | [b'{', b'{', .., b'}', b'}'] => true,
        [b'$', b'{', inner @ ..] | [b'$', b'$', b'{', inner @ ..] => {
            let name_end = ascii::run_end(inner, 0, |b| b.is_ascii_alphanumeric() || b == b'_');
            matches!(
                ascii::from(inner, name_end),
                [] | [b'}'] | [b':', b'-', b'}'] | [b'?', ..] | [b':', b'?', ..]
            )
        }
        [b'$', b'$', name @ ..] | [b'$', name @ ..] => {
            // `$UPER5ECRET` is a password, but `$DB_PW` and `$PASSWORD` are variables.
            let is_variable = (name.contains(&b'_') || keys::names_secret(name))
                && name
                    .iter()
                    .all(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
            is_variable || name.starts_with(b"(cat") || name.starts_with(b"(<")
        }
        _ => is_path(value),
    }
}
