//! Recognizes text that is in a secret's position but only talks about the secret: a message
//! (`password: too short`), a state (`token: expired`) or a label (`"password": "Password"`).

use std::ops::Range;

use super::ascii::{self, byte_at, is_listed};
use super::keys;
use super::reference::is_parameter;
use super::spelling::{is_mostly_words, is_plain_word, is_wordy};
use super::value_class::{ValueClass, classify, is_credential};

/// Words that follow `password:` or `--token` in a message rather than in a setting.
const PROSE_WORDS: &str = "access and argument authentication bad can cannot changed command connection \
    context could denied dial disabled does empty enabled eof err error expected expired failed \
    field flag flags for forbidden found illegal in incorrect instead invalid is loaded malformed \
    may mismatch missing must no not ok open option options or parameter permission present \
    rejected required requires reset revoked set should signature string success the this timeout \
    to token too unable unauthorized unbound unexpected unknown unset updated valid value variable \
    via was when with wrong";

/// A phrase with one of these is a message or a description, not a passphrase.
const MESSAGE_WORDS: &str = "again blank can't cannot characters confirm contain denied doesn't \
    empty enter error expected expired expires failed forgot found incorrect invalid least length \
    match minimum missing must optional please provided required requires reset returns \
    should successfully too unable used valid was weak when whether which will wrong";

/// A passphrase is a few nouns. A phrase with these is a description.
const FUNCTION_WORDS: &str = "an and are as by for from if in of or that the to with";

/// A key that starts with one of these names a switch, an action or an error: `allowPassword`.
const ACTION_WORDS: &str = "allow ask change check enable expired forgot generate has hide invalid is \
    missing need needs remember requires rotate save show skip update use validate wrong";

/// What a program prints about a secret instead of its value.
const STATE_WORDS: &str = "absent accepted always auto boolean changed configured created default \
    deleted disabled empty enabled encrypted eof error expired failed filtered found generated \
    hashed hidden include incorrect inherit invalid loaded masked mismatch missing never none \
    nullable ok omit omitted optional passed plain plaintext present provided read refreshed \
    rejected required revoked same-origin sensitive sent set stored string success text unchanged \
    unknown updated valid verified write";

/// Only this many words of a phrase are judged.
const MAX_WORDS: usize = 64;

/// How far the end of a bracketed note is searched for.
const MAX_NOTE_LEN: usize = 64;

/// Whether a word is one that commonly follows the name of a secret in a message.
pub fn is_prose(word: &[u8]) -> bool {
    is_listed(
        ascii::trim_end(word, |byte| b".,;:!)".contains(&byte)),
        PROSE_WORDS,
    )
}

/// Whether the `value` of `key` says something about the secret instead of being it.
pub fn describes_secret(key: &[u8], value: &[u8]) -> bool {
    if !keys::is_variable(key)
        && (names_action(key) || is_text_token(key, value))
        && !is_credential(value)
        && is_wordy(value)
    {
        return true;
    }
    if value.contains(&b' ') {
        return is_message(key, value) || is_amount(value);
    }
    is_listed(value, STATE_WORDS)
        || is_label(key, value)
        || is_parameter(value)
        || is_count_or_pin_name(key, value)
        || is_validation_rule(value)
        || is_regular_expression(value)
        || is_version(value)
        || is_symbol(value)
        || is_amount(value)
}

/// Whether a value is the first word of a note in brackets: `(not set)`, `[object Object]`.
pub fn starts_bracketed_note(line: &[u8], value: &Range<usize>) -> bool {
    let rest = ascii::slice_to(ascii::slice_from(line, value.start), MAX_NOTE_LEN);
    let closing_bracket = match byte_at(rest, 0) {
        b'(' => b')',
        b'[' => b']',
        b'<' => {
            return value.len() > 2
                && byte_at(rest, 1).is_ascii_lowercase()
                && rest.contains(&b' ')
                && rest.contains(&b'>');
        }
        _ => return false,
    };
    let Some(closing_index) = memchr::memchr(closing_bracket, rest) else {
        return false;
    };
    let note = ascii::slice_to(rest, closing_index + 1);
    note.len() >= value.len() && classify(note) == ValueClass::NoSecret
}

fn names_action(key: &[u8]) -> bool {
    !key.starts_with(b"-") && is_listed(keys::first_word(key), ACTION_WORDS)
}

/// Whether the value is a token of a parser or a language model. A generated secret has no words.
fn is_text_token(key: &[u8], value: &[u8]) -> bool {
    let password_words = ["secret", "token", "admin", "pass"];
    key.eq_ignore_ascii_case(b"token")
        && is_mostly_words(value)
        && !password_words
            .iter()
            .any(|word| ascii::contains(value, word))
}

/// Whether a value is like `16 bytes` or `75%`.
fn is_amount(value: &[u8]) -> bool {
    let number_end = ascii::run_end(value, 0, |byte| byte.is_ascii_digit() || byte == b'.');
    if number_end == 0 {
        return false;
    }
    let rest = ascii::slice_from(value, number_end);
    // The first byte is a space or the unit's first letter.
    let unit_end = ascii::run_end(rest, 1, |byte| byte.is_ascii_alphabetic());
    let unit = ascii::slice_to(rest, unit_end).trim_ascii();
    rest == b"%"
        || is_listed(
            unit,
            "bits bytes chars characters days hours minutes ms seconds",
        )
}

/// Whether a value of several words is a message, a caption or a command rather than a passphrase.
fn is_message(key: &[u8], value: &[u8]) -> bool {
    let words: Vec<&[u8]> = value
        .split(|byte| b" .,:;!()".contains(byte))
        .take(MAX_WORDS)
        .collect();
    let has_word = |list| words.iter().any(|word| is_listed(word, list));
    let first = words.first().copied().unwrap_or_default();
    if is_credential(first)
        || words
            .iter()
            .any(|word| classify(word) >= ValueClass::Generated)
    {
        return false;
    }
    let is_capitalized = byte_at(value, 0).is_ascii_uppercase();
    // Under these keys a passphrase is to be expected, and it may have any word in it.
    if keys::is_variable(key) || keys::names_passphrase(key) {
        return (is_capitalized || is_prose(first)) && has_word(MESSAGE_WORDS);
    }
    // A caption repeats the noun, as in `"password": "Your password"`, or translates it.
    let noun = keys::last_word(key);
    let repeats_noun = is_capitalized && words.iter().any(|word| word.eq_ignore_ascii_case(noun));
    let is_caption = repeats_noun || has_word("de des di du la le");
    let is_sentence = (value.ends_with(b".") && !value.iter().any(u8::is_ascii_digit))
        || (words.len() >= 4 && has_word(FUNCTION_WORDS));
    let has_flag = words
        .iter()
        .any(|word| matches!(word, [b'-', b'-' | b'a'..=b'z', ..]));
    is_caption || is_sentence || has_flag || has_word(MESSAGE_WORDS)
}

/// Whether the value is the name of a field, variable, header, class or object.
fn is_label(key: &[u8], value: &[u8]) -> bool {
    // A Redux action has the name of its module first: `auth/SET_TOKEN`.
    let name = ascii::after_last(value, b'/');
    let is_header =
        ascii::starts_with_ignore_case(name, "x-") || is_listed(name, "authorization bearer");
    let is_name = repeats_key(key, name)
        || is_secret_object_name(key, name)
        || is_secret_variable_name(name)
        || is_header
        || is_class_name(name);
    is_name && is_wordy(value)
}

/// Whether the pair is like `ACCESS_TOKEN = "access_token"`.
fn repeats_key(key: &[u8], value: &[u8]) -> bool {
    let key_words = keys::words_backwards(key).map(<[u8]>::to_ascii_lowercase);
    let value_words = keys::words_backwards(value).map(<[u8]>::to_ascii_lowercase);
    let is_capitalized = is_plain_word(value) && byte_at(value, 0).is_ascii_uppercase();
    key_words.eq(value_words)
        && (keys::is_compound(key) || is_capitalized || key.eq_ignore_ascii_case(b"token"))
}

/// Whether the pair is like `secret: db-password`, as Kubernetes and Compose refer to a secret.
fn is_secret_object_name(key: &[u8], value: &[u8]) -> bool {
    is_listed(keys::last_word(key), "secret")
        && !keys::is_variable(key)
        && keys::is_compound(value)
        && is_listed(
            keys::last_word(value),
            "auth cert credentials creds password tls",
        )
}

/// Whether a value is like `DB_PASSWORD`.
fn is_secret_variable_name(value: &[u8]) -> bool {
    let is_constant_byte =
        |&byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    value.contains(&b'_') && value.iter().all(is_constant_byte) && keys::names_secret(value)
}

/// Whether a value is like `AccessToken`.
fn is_class_name(value: &[u8]) -> bool {
    byte_at(value, 0).is_ascii_uppercase()
        && value.iter().all(u8::is_ascii_alphabetic)
        && is_listed(
            keys::last_word(value),
            "token credentials credential provider encoder",
        )
        && keys::is_compound(value)
}

/// Whether a value is a version or a version range, as in `"jsonwebtoken": "^9.0.2"`.
fn is_version(value: &[u8]) -> bool {
    let start = ascii::run_end(value, 0, |byte| b"^~<>=v".contains(&byte));
    let end = ascii::run_end(value, start, |byte| byte.is_ascii_digit() || byte == b'.');
    let numbers = ascii::slice(value, &(start..end)).split(|&byte| byte == b'.');
    let are_short = numbers
        .clone()
        .all(|number| (1..=3).contains(&number.len()));
    let min_numbers = if start > 0 { 2 } else { 3 };
    are_short && numbers.count() >= min_numbers && b"\0-+".contains(&byte_at(value, end))
}

/// Whether a value is a tick, a cross, a dash or the like.
fn is_symbol(value: &[u8]) -> bool {
    value.len() <= 6 && !value.iter().any(u8::is_ascii_alphanumeric)
}

fn is_regular_expression(value: &[u8]) -> bool {
    const REGEX_SYNTAX: &[&str] = &[
        "\\w", "\\d", "[^", "(?:", "(?=", "[a-z", "[A-Z", "[0-9", "(.*)", "(.+)",
    ];
    let mut pieces = value.split(|byte| !byte.is_ascii_alphanumeric());
    REGEX_SYNTAX
        .iter()
        .any(|syntax| ascii::contains(value, syntax))
        && pieces.all(|piece| piece.len() <= 4 || is_plain_word(piece))
}

/// Whether a value is like Laravel's `required|min:8`.
fn is_validation_rule(value: &[u8]) -> bool {
    ascii::starts_with_any(
        value,
        &["required|", "nullable|", "sometimes|", "required,"],
    )
}

/// `token: 42` counts tokens, and `pin: 17` or `pin: GPIO4` is a pin of a chip.
fn is_count_or_pin_name(key: &[u8], value: &[u8]) -> bool {
    let is_number = value
        .iter()
        .all(|&byte| byte.is_ascii_digit() || byte == b'-');
    if key.eq_ignore_ascii_case(b"pin") && !is_number {
        return true;
    }
    let noun = keys::last_word(key);
    let is_short = (is_listed(noun, "token secret") && value.len() <= 4)
        || (is_listed(noun, "code pin") && value.len() <= 3);
    is_short && !keys::is_variable(key) && classify(value) == ValueClass::Setting
}
