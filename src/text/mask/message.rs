//! Text that is about a secret, and stands where the secret could: a message, a state or a label.

use std::ops::Range;

use super::ascii::{at, is_listed};
use super::look::{Look, is_credential, is_mostly_words, is_plain_word, look};
use super::reference::is_parameter;
use super::{ascii, code, keys};

/// Words that follow `password:` or `--token` in a message rather than in a setting.
const PROSE: &str = "access and argument authentication bad can cannot changed command connection \
    context could denied dial disabled does empty enabled eof err error expected expired failed \
    field flag flags for forbidden found illegal in incorrect instead invalid is loaded malformed \
    may mismatch missing must no not ok open option options or parameter permission present \
    rejected required requires reset revoked set should signature string success the this timeout \
    to token too unable unauthorized unbound unexpected unknown unset updated valid value variable \
    via was when with wrong";

/// A phrase with one of these is a message or a description, and no passphrase.
const MESSAGE_WORDS: &str = "again blank can't cannot characters confirm contain denied doesn't \
    empty enter error expected expired expires failed forgot found incorrect invalid least length \
    match minimum missing must optional please provided required requires reset returns \
    should successfully too unable used valid was weak when whether which will wrong";

/// A phrase is judged by so many of its words.
const MOST_WORDS: usize = 64;

/// A passphrase is a few nouns. A phrase with these is a description.
const FUNCTION_WORDS: &str = "an and are as by for from if in of or that the to with";

/// Before a secret's noun, these make a name that of a switch, an action or an error.
const VERBS: &str = "allow ask change check enable expired forgot generate has hide invalid is \
    missing need needs remember requires rotate save show skip update use validate wrong";

/// What a program says of a secret in its place.
const STATES: &str = "absent accepted always auto boolean changed configured created default \
    deleted disabled empty enabled encrypted eof error expired failed filtered found generated \
    hashed hidden include incorrect inherit invalid loaded masked mismatch missing never none \
    nullable ok omit omitted optional passed plain plaintext present provided read refreshed \
    rejected required revoked same-origin sensitive sent set stored string success text unchanged \
    unknown updated valid verified write";

pub fn is_prose(word: &[u8]) -> bool {
    let end = ascii::run_start(word, word.len(), |b| b".,;:!)".contains(&b));
    is_listed(ascii::upto(word, end), PROSE)
}

/// Whether `value`, given to the name `key`, speaks of the secret instead of being it.
pub fn describes_secret(key: &[u8], value: &[u8]) -> bool {
    if !keys::is_variable(key)
        && (names_action(key) || is_word_of_text(key, value))
        && !is_credential(value)
        && code::is_wordy(value)
    {
        return true;
    }
    if value.contains(&b' ') {
        return is_message(key, value) || is_amount(value);
    }
    is_listed(value, STATES)
        || is_label(key, value)
        || is_parameter(value)
        || is_count(key, value)
        || is_validation_rule(value)
        || is_regular_expression(value)
        || is_version(value)
        || is_symbol(value)
        || is_amount(value)
}

fn names_action(key: &[u8]) -> bool {
    let first_word = keys::words_backwards(key).last().unwrap_or_default();
    !key.starts_with(b"-") && is_listed(first_word, VERBS)
}

/// Parsers and language models have tokens too, and no generator makes a secret of words.
fn is_word_of_text(key: &[u8], value: &[u8]) -> bool {
    let has_hint = ["secret", "token", "admin", "pass"]
        .iter()
        .any(|word| ascii::find(value, word).is_some());
    key.eq_ignore_ascii_case(b"token") && is_mostly_words(value) && !has_hint
}

/// `16 bytes`, `75%`.
fn is_amount(value: &[u8]) -> bool {
    let end = ascii::run_end(value, 0, |byte| byte.is_ascii_digit() || byte == b'.');
    let unit = ascii::upto(
        value,
        ascii::run_end(value, end + 1, |byte| byte.is_ascii_alphabetic()),
    );
    let unit = ascii::from(unit, end).trim_ascii();
    end > 0
        && (ascii::from(value, end) == b"%"
            || is_listed(
                unit,
                "bits bytes chars characters days hours minutes ms seconds",
            ))
}

fn is_message(key: &[u8], value: &[u8]) -> bool {
    let words = Vec::from_iter(
        value
            .split(|byte| b" .,:;!()".contains(byte))
            .take(MOST_WORDS),
    );
    let has_word = |list| words.iter().any(|word| is_listed(word, list));
    let first = words.first().copied().unwrap_or_default();
    if is_credential(first) || words.iter().any(|word| look(word) >= Look::Generated) {
        return false;
    }
    let noun = keys::words_backwards(key).next().unwrap_or_default();
    let is_capitalized = at(value, 0).is_ascii_uppercase();
    // Here a phrase is what one expects, and it may have any word in it.
    if keys::is_variable(key) || is_listed(noun, "mnemonic passphrase phrase") {
        return (is_capitalized || is_prose(first)) && has_word(MESSAGE_WORDS);
    }
    // A label repeats the noun, `"password": "Your password"`, or is a translation of it.
    let is_caption = is_capitalized && words.iter().any(|word| word.eq_ignore_ascii_case(noun))
        || has_word("de des di du la le");
    let is_sentence = value.ends_with(b".") && !value.iter().any(u8::is_ascii_digit)
        || words.len() >= 4 && has_word(FUNCTION_WORDS);
    let is_command = words
        .iter()
        .any(|word| matches!(word, [b'-', b'-' | b'a'..=b'z', ..]));
    is_caption || is_sentence || is_command || has_word(MESSAGE_WORDS)
}

/// The name of the field or of a variable: `ACCESS_TOKEN = "access_token"`, `password: DB_PASSWORD`.
fn is_label(key: &[u8], whole: &[u8]) -> bool {
    // An action of Redux has the name of its module first.
    let value = whole.rsplit(|&byte| byte == b'/').next().unwrap_or(whole);
    let same_words = keys::words_backwards(key)
        .map(<[u8]>::to_ascii_lowercase)
        .eq(keys::words_backwards(value).map(<[u8]>::to_ascii_lowercase));
    let is_capitalized = is_plain_word(value) && at(value, 0).is_ascii_uppercase();
    let repeats_key = same_words
        && (keys::is_compound(key) || is_capitalized || key.eq_ignore_ascii_case(b"token"));
    let is_variable = value.contains(&b'_')
        && value
            .iter()
            .all(|byte| byte.is_ascii_uppercase() || b"_0123456789".contains(byte))
        && keys::names_secret(value);
    let is_header =
        ascii::starts_with_word(value, "x-") || is_listed(value, "authorization bearer");
    let last_word = |name| keys::words_backwards(name).next().unwrap_or_default();
    let is_class = at(value, 0).is_ascii_uppercase()
        && value.iter().all(u8::is_ascii_alphabetic)
        && is_listed(
            last_word(value),
            "token credentials credential provider encoder",
        );
    // Kubernetes and Compose refer to a secret by its name.
    let names_object = is_listed(last_word(key), "secret")
        && !keys::is_variable(key)
        && keys::is_compound(value)
        && is_listed(last_word(value), "auth cert credentials creds password tls");
    (repeats_key
        || names_object
        || is_variable
        || is_header
        || is_class && keys::is_compound(value))
        && code::is_wordy(whole)
}

/// `"jsonwebtoken": "^9.0.2"`.
fn is_version(value: &[u8]) -> bool {
    let start = ascii::run_end(value, 0, |byte| b"^~<>=v".contains(&byte));
    let end = ascii::run_end(value, start, |byte| byte.is_ascii_digit() || byte == b'.');
    let numbers = ascii::part(value, &(start..end)).split(|&byte| byte == b'.');
    let is_short = numbers
        .clone()
        .all(|number| (1..=3).contains(&number.len()));
    let has_enough = numbers.count() + usize::from(start > 0) >= 3;
    is_short && has_enough && b"\0-+".contains(&at(value, end))
}

/// A tick, a cross or a dash.
fn is_symbol(value: &[u8]) -> bool {
    value.len() <= 6 && !value.iter().any(u8::is_ascii_alphanumeric)
}

fn is_regular_expression(value: &[u8]) -> bool {
    [
        "\\w", "\\d", "[^", "(?:", "(?=", "[a-z", "[A-Z", "[0-9", "(.*)", "(.+)",
    ]
    .iter()
    .any(|syntax| ascii::find(value, syntax).is_some())
        && is_mostly_signs(value)
}

fn is_mostly_signs(value: &[u8]) -> bool {
    let mut pieces = value.split(|byte| !byte.is_ascii_alphanumeric());
    pieces.all(|piece| piece.len() <= 4 || is_plain_word(piece))
}

/// Laravel's `required|min:8`.
fn is_validation_rule(value: &[u8]) -> bool {
    ["required|", "nullable|", "sometimes|", "required,"]
        .iter()
        .any(|start| value.starts_with(start.as_bytes()))
}

/// Whether a value is the first word of a note in brackets: `(not set)`, `[object Object]`.
pub fn opens_note(line: &[u8], value: &Range<usize>) -> bool {
    let rest = ascii::upto(ascii::from(line, value.start), 64);
    let closer = match at(rest, 0) {
        b'(' => b')',
        b'[' => b']',
        b'<' => {
            return value.len() > 2
                && at(rest, 1).is_ascii_lowercase()
                && rest.contains(&b' ')
                && rest.contains(&b'>');
        }
        _ => return false,
    };
    memchr::memchr(closer, rest).is_some_and(|end| {
        end + 1 >= value.len() && look(ascii::upto(rest, end + 1)) == Look::Nothing
    })
}

/// `token: 42` counts tokens, and `pin: 17` is one of a chip.
fn is_count(key: &[u8], value: &[u8]) -> bool {
    let last_word = keys::words_backwards(key).next().unwrap_or_default();
    let is_number = value
        .iter()
        .all(|byte| byte.is_ascii_digit() || *byte == b'-');
    if key.eq_ignore_ascii_case(b"pin") && !is_number {
        return true;
    }
    let is_short = is_listed(last_word, "token secret") && value.len() <= 4
        || is_listed(last_word, "code pin") && value.len() <= 3;
    is_short && !keys::is_variable(key) && look(value) == Look::Setting
}
