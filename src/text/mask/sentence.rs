//! Finds secrets in English sentences: `the password for ann is …`, `using API key …`.

use std::ops::Range;

use super::ascii::{self, byte_at, is_listed, skip_blanks, slice};
use super::keys;
use super::message::describes_secret;
use super::value_class::{ValueClass, classify, is_credential, is_generated};

/// How many bytes after its key a secret may start.
const MAX_SENTENCE_LEN: usize = 200;

const MAX_WORD_LEN: usize = 4096;

// How many words each rule reads.
const MAX_WORDS_TO_RANDOM_TEXT: usize = 8;
const MAX_WORDS_TO_LOGIN: usize = 6;
const MAX_WORDS_BEFORE_KEY: usize = 5;

/// After one of these the sentence is still about the secret: `password for`, but not `password reset`.
const CONTINUATION_WORDS: &str = "are be been below changed created for generated has here is issued \
    now of set that to updated value was were will which you provided used received given supplied \
    obtained found loaded assigned";

/// The secret may directly follow one of these.
const LINKING_WORDS: &str = "is are was be now value - -> => = / ||= ?= <<< --> → got";

/// The secret may follow one of these and `to` or `as`.
const CHANGE_VERBS: &str = "changed reset rotated set updated generated change changing resetting \
    setting updating";

/// What follows one of these and a colon is something other than the secret.
const OTHER_SUBJECTS: &str = "account at client cluster code commit container customer email error \
    file fingerprint hash host id job name node order path project reason request service session \
    status task tenant trace url user username version";

/// Random text after one of these is not secret.
const PUBLIC_SUBJECTS: &str = "certificate checksum digest ed25519 fingerprint hash id kid nonce \
    public rsa signature thumbprint";

/// A sentence with one of these reports a failure, and does not give the secret.
const FAILURE_WORDS: &str =
    "but cannot denied error expired failed incorrect invalid missing not wrong";

/// The kind of secret that a key names, which tells what its value looks like.
#[derive(Clone, Copy, PartialEq)]
pub enum SecretKind {
    /// A person may have made it up.
    Password,
    /// It is generated.
    Token,
    /// It may be just a few digits.
    Code,
}

impl SecretKind {
    /// Returns the kind of a key with this threshold, or `None` if it may not name a secret at all.
    pub fn from_name(name: &[u8], threshold: ValueClass) -> Option<Self> {
        let last = keys::words_backwards(name).next()?;
        if is_listed(last, "otp totp") {
            return Some(Self::Code);
        }
        if threshold > ValueClass::Words {
            if is_listed(last, "credentials passwords") {
                return Some(Self::Password);
            }
            let first = keys::first_word(name);
            let is_token = (is_listed(last, "keys tokens")
                && is_listed(first, "api access auth private secret"))
                || (is_listed(last, "key") && is_listed(first, "generated new this your"));
            return is_token.then_some(Self::Token);
        }
        let password_words = "credentials pass passwords psk pw pwd rocommunity rwcommunity";
        if keys::names_password(name) || is_listed(last, password_words) {
            Some(Self::Password)
        } else if is_listed(last, "code codes pin passcode") {
            Some(Self::Code)
        } else {
            Some(Self::Token)
        }
    }

    /// Whether a word looks like a secret of this kind.
    pub fn matches(self, word: &[u8]) -> bool {
        match self {
            Self::Password => is_credential(word) && !is_swarm_id(word),
            Self::Token => is_generated(word) && !is_swarm_id(word),
            Self::Code => {
                let is_number = (4..=12).contains(&word.len())
                    && word
                        .iter()
                        .all(|&byte| byte.is_ascii_digit() || byte == b'-');
                is_number || is_credential(word)
            }
        }
    }
}

/// Whether a word is a Swarm object's ID, which Swarm prints when it has created a secret.
fn is_swarm_id(word: &[u8]) -> bool {
    word.len() == 25
        && word
            .iter()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

/// Returns the secret that the words after or before `key` give as its value.
pub fn secret_near(line: &[u8], key: &Range<usize>, kind: SecretKind) -> Option<Range<usize>> {
    let value = secret_after(line, key, kind).or_else(|| secret_before(line, key, kind))?;
    (!describes_secret(slice(line, key), slice(line, &value))).then_some(value)
}

/// Finds the secret in sentences such as `the password for ann is …`.
fn secret_after(line: &[u8], key: &Range<usize>, kind: SecretKind) -> Option<Range<usize>> {
    let limit = key.end + MAX_SENTENCE_LEN;
    let mut position = ascii::run_end(line, key.end, |byte| b"\"'`]".contains(&byte));
    let mut previous: &[u8] = b"";
    let mut expects_value = true;
    while b" \t".contains(&byte_at(line, position)) && position < limit {
        let start = skip_blanks(line, position);
        position = word_end(line, start);
        let word = slice(line, &(start..position));
        let value = without_punctuation(line, &(start..position));
        let text = slice(line, &value);

        let is_first = previous.is_empty();
        let is_label = word.ends_with(b":");
        // `passwd (1:4.13)` is a package and its version.
        let is_parenthetical = is_first && word.starts_with(b"(") && !is_generated(text);
        if expects_value
            && !is_label
            && !is_parenthetical
            && kind.matches(text)
            && !is_assignment(text)
        {
            return Some(value);
        }

        let is_link = is_listed(word, LINKING_WORDS);
        let is_still_about_secret = is_listed(text, CONTINUATION_WORDS)
            || is_link
            || matches!(byte_at(word, 0), b'(' | b'"' | b'\'' | b'[');
        if (is_first && !is_still_about_secret)
            || is_listed(text, FAILURE_WORDS)
            || is_assignment(word)
        {
            return None;
        }

        let introduces_new_value = is_listed(word, "to as")
            && (is_first || is_listed(previous, CHANGE_VERBS) || follows_change_verb(line, key));
        let names_other_subject =
            is_listed(text, OTHER_SUBJECTS) && !is_listed(previous, "this the admin root default");
        expects_value = is_link || introduces_new_value || (is_label && !names_other_subject);
        previous = word;
    }
    None
}

/// Whether the key is the one in `changed the password of ann to …`.
fn follows_change_verb(line: &[u8], key: &Range<usize>) -> bool {
    let previous = ascii::word_before(line, key.start);
    let second_previous = ascii::word_before(line, previous.start);
    is_listed(slice(line, &previous), CHANGE_VERBS)
        || is_listed(slice(line, &second_previous), CHANGE_VERBS)
}

/// Finds the secret in `123456 is your login code` or `use … as the admin password`.
fn secret_before(line: &[u8], key: &Range<usize>, kind: SecretKind) -> Option<Range<usize>> {
    let mut following = key.start..key.start;
    for _ in 0..MAX_WORDS_BEFORE_KEY {
        let word = ascii::word_before(line, following.start);
        if word.is_empty() {
            return None;
        }
        if is_listed(slice(line, &word), "is as") && is_listed(slice(line, &following), "your the")
        {
            let value = without_punctuation(line, &ascii::word_before(line, word.start));
            return kind.matches(slice(line, &value)).then_some(value);
        }
        following = word;
    }
    None
}

/// Returns random text among the words after `key`, unless the word before it says that it is
/// something else.
pub fn random_text_after(line: &[u8], key: &Range<usize>) -> Option<Range<usize>> {
    let mut position = ascii::run_end(line, key.end, |byte| b",.:)]".contains(&byte));
    let mut previous = slice(line, key);
    for _ in 0..MAX_WORDS_TO_RANDOM_TEXT {
        let start = skip_blanks(line, position);
        if start == position || start > key.end + MAX_SENTENCE_LEN {
            return None;
        }
        position = word_end(line, start);
        let word = slice(line, &(start..position));
        let value = without_punctuation(line, &(start..position));
        let text = slice(line, &value);
        if is_assignment(word) || is_listed(keys::last_word(text), PUBLIC_SUBJECTS) {
            return None;
        }

        let class = classify(text);
        if is_listed(previous, "generated: value:")
            && class >= ValueClass::Mixed
            && is_credential(text)
        {
            return Some(value);
        }
        if class == ValueClass::Random && is_generated(text) {
            // The IDs of Docker, Git and tracing systems are all in one case.
            let is_mixed_case = ascii::has_uppercase(text) && ascii::has_lowercase(text);
            let subject = keys::last_word(previous);
            let is_something_else =
                is_listed(subject, OTHER_SUBJECTS) || is_listed(subject, "by for from in of on");
            let is_secret = !is_something_else && (is_mixed_case || previous.ends_with(b":"));
            return is_secret.then_some(value);
        }
        previous = word;
    }
    None
}

/// Returns the password in `log in as ann / …` or `credentials admin:…`.
///
/// The search starts after the word at `trigger`.
pub fn password_after_user(line: &[u8], trigger: usize) -> Option<Range<usize>> {
    let line = ascii::slice_to(line, trigger + MAX_SENTENCE_LEN);
    // Most lines have neither separator.
    memchr::memchr2(b'/', b':', ascii::slice_from(line, trigger))?;

    let mut position = ascii::run_end(line, trigger, |byte| {
        byte.is_ascii_alphabetic() || byte == b':'
    });
    let mut follows_slash = false;
    for _ in 0..MAX_WORDS_TO_LOGIN {
        let start = skip_blanks(line, position);
        if start == position {
            return None;
        }
        position = word_end(line, start);
        let word = without_punctuation(line, &(start..position));
        let text = slice(line, &word);
        if follows_slash {
            let is_mixed = classify(text) >= ValueClass::Mixed || ascii::has_uppercase(text);
            return (is_mixed && is_credential(text)).then_some(word);
        }

        let user_end = ascii::run_end(line, word.start, |byte| {
            ascii::is_name_byte(byte) || byte == b'@'
        });
        let user = slice(line, &(word.start..user_end));
        let is_user = is_listed(user, "admin administrator root guest demo test user")
            || user.contains(&b'@');
        if is_user && user_end < word.end && b":/".contains(&byte_at(line, user_end)) {
            let password = user_end + 1..word.end;
            let text = slice(line, &password);
            return (is_credential(text) && !is_generated(text)).then_some(password);
        }
        follows_slash = text == b"/";
    }
    None
}

/// Returns the end of a word including its punctuation. It ends at a space, or with the JSON
/// string around the sentence.
fn word_end(line: &[u8], start: usize) -> usize {
    let content_start = ascii::run_end(line, start, |byte| b"\"'`\\[(".contains(&byte));
    let content_end = ascii::word_end(ascii::slice_to(line, start + MAX_WORD_LEN), content_start);
    ascii::run_end(line, content_end, |byte| b"\"'`\\]).,:".contains(&byte))
}

/// Returns a word without the quotes, brackets and punctuation around it.
pub fn without_punctuation(line: &[u8], word: &Range<usize>) -> Range<usize> {
    let text = slice(line, word);
    let mut start = ascii::run_end(text, 0, |byte| b"\"'`\\".contains(&byte));
    let mut end = ascii::run_start(text, text.len(), |byte| b"\"'`\\.,;:".contains(&byte));
    let is_bracketed = matches!(
        (byte_at(text, start), ascii::byte_before(text, end)),
        (b'[', b']') | (b'(', b')') | (b'<', b'>')
    );
    if is_bracketed {
        start += 1;
        end -= 1;
    }
    word.start + start..word.start + end.max(start)
}

/// Whether a word is a field of a structured log, such as `user=ann`.
pub fn is_assignment(word: &[u8]) -> bool {
    let name_end = ascii::run_end(word, 0, |byte| {
        byte.is_ascii_lowercase() || b"_.".contains(&byte)
    });
    (name_end > 2 || word.starts_with(b"id=")) && byte_at(word, name_end) == b'='
}
