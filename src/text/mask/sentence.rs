//! Secrets that a sentence gives away: `the password for ann is …`, `using API key …`.

use std::ops::Range;

use super::ascii::{at, is_listed, part, skip_blanks};
use super::look::{Look, is_credential, is_generated, look};
use super::message::describes_secret;
use super::{ascii, keys};

/// How far after its noun a secret may stand.
const LONGEST_SENTENCE: usize = 200;

/// After one of these the sentence is still about the noun: `password for`, but not `password reset`.
const CONTINUATIONS: &str = "are be been below changed created for generated has here is issued \
    now of set that to updated value was were will which you provided used received given supplied \
    obtained found loaded assigned";

/// What follows one of these is the noun's value.
const LINKS: &str = "is are was be now value - -> => = / ||= ?= <<< --> → got";

/// So is what follows one of these and `to` or `as`.
const CHANGES: &str = "changed reset rotated set updated generated change changing resetting \
    setting updating";

/// What follows one of these and a colon is something else than the secret.
const OTHER_SUBJECTS: &str = "account at client cluster code commit container customer email error \
    file fingerprint hash host id job name node order path project reason request service session \
    status task tenant trace url user username version";

/// After one of these, random text is no secret.
const PUBLIC_THINGS: &str = "certificate checksum digest ed25519 fingerprint hash id kid nonce \
    public rsa signature thumbprint";

const FAILURES: &str = "but cannot denied error expired failed incorrect invalid missing not wrong";

/// What a noun leads one to expect of its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Noun {
    /// A person may have made it up.
    Password,
    /// It is generated.
    Token,
    /// It may be a few digits.
    Code,
}

impl Noun {
    /// `None` if the name is not surely that of a secret. `least` is what `keys` demands under it.
    pub fn of(name: &[u8], least: Look) -> Option<Self> {
        let last = keys::words_backwards(name).next()?;
        let first = keys::words_backwards(name).last()?;
        if is_listed(last, "otp totp") {
            return Some(Self::Code);
        }
        if least > Look::Words {
            let is_token = is_listed(last, "keys tokens")
                && is_listed(first, "api access auth private secret")
                || is_listed(last, "key") && is_listed(first, "generated new this your");
            let is_password = is_listed(last, "credentials passwords");
            return is_password
                .then_some(Self::Password)
                .or(is_token.then_some(Self::Token));
        }
        if keys::names_password(name)
            || is_listed(
                last,
                "credentials pass passwords psk pw pwd rocommunity rwcommunity",
            )
        {
            Some(Self::Password)
        } else if is_listed(last, "code codes pin passcode") {
            Some(Self::Code)
        } else {
            Some(Self::Token)
        }
    }

    pub fn fits(self, word: &[u8]) -> bool {
        match self {
            Self::Password => is_credential(word) && !is_swarm_id(word),
            Self::Token => is_generated(word) && !is_swarm_id(word),
            Self::Code => {
                let is_number = (4..=12).contains(&word.len())
                    && word
                        .iter()
                        .all(|byte| byte.is_ascii_digit() || *byte == b'-');
                is_number || is_credential(word)
            }
        }
    }
}

/// Swarm prints the ID of a secret that it has made.
fn is_swarm_id(word: &[u8]) -> bool {
    word.len() == 25
        && word
            .iter()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

/// A word without the quotes, brackets and punctuation around it.
pub fn without_punctuation(line: &[u8], word: &Range<usize>) -> Range<usize> {
    let text = part(line, word);
    let mut start = ascii::run_end(text, 0, |byte| b"\"'`\\".contains(&byte));
    let mut end = ascii::run_start(text, text.len(), |byte| b"\"'`\\.,;:".contains(&byte));
    let is_bracketed = matches!(
        (at(text, start), ascii::before(text, end)),
        (b'[', b']') | (b'(', b')') | (b'<', b'>')
    );
    if is_bracketed {
        start += 1;
        end -= 1;
    }
    word.start + start..word.start + end.max(start)
}

/// Random text among the next words after the name at `key`, unless the word before it says what else it is.
pub fn random_text_after(line: &[u8], key: &Range<usize>) -> Option<Range<usize>> {
    let mut position = ascii::run_end(line, key.end, |byte| b",.:)]".contains(&byte));
    let mut previous = part(line, key);
    for _ in 0..8 {
        let start = skip_blanks(line, position);
        if start == position || start > key.end + LONGEST_SENTENCE {
            return None;
        }
        position = word_end(line, start);
        let word = part(line, &(start..position));
        let value = without_punctuation(line, &(start..position));
        let text = part(line, &value);
        let noun = keys::words_backwards(text).next().unwrap_or_default();
        if is_assignment(word) || is_listed(noun, PUBLIC_THINGS) {
            return None;
        }
        if is_listed(previous, "generated: value:")
            && look(text) >= Look::Mixed
            && is_credential(text)
        {
            return Some(value);
        }
        if look(text) == Look::Random && is_generated(text) {
            // IDs of Docker, Git and tracers are in one case.
            let is_mixed_case =
                text.iter().any(u8::is_ascii_uppercase) && text.iter().any(u8::is_ascii_lowercase);
            let subject = keys::words_backwards(previous).next().unwrap_or_default();
            let is_other =
                is_listed(subject, OTHER_SUBJECTS) || is_listed(subject, "by for from in of on");
            return (!is_other && (is_mixed_case || previous.ends_with(b":"))).then_some(value);
        }
        previous = word;
    }
    None
}

/// The value that the words after or before the noun at `key` give it.
pub fn secret_near(line: &[u8], key: &Range<usize>, noun: Noun) -> Option<Range<usize>> {
    let value = secret_after(line, key, noun).or_else(|| secret_before(line, key, noun))?;
    (!describes_secret(part(line, key), part(line, &value))).then_some(value)
}

fn secret_after(line: &[u8], key: &Range<usize>, noun: Noun) -> Option<Range<usize>> {
    let limit = key.end + LONGEST_SENTENCE;
    let mut position = ascii::run_end(line, key.end, |byte| b"\"'`]".contains(&byte));
    let mut previous: &[u8] = b"";
    let mut is_linked = true;
    // `changed the password of ann to …`.
    let is_changed = || {
        let last = ascii::word_before(line, key.start);
        let earlier = ascii::word_before(line, last.start);
        is_listed(part(line, &last), CHANGES) || is_listed(part(line, &earlier), CHANGES)
    };
    while b" \t".contains(&at(line, position)) && position < limit {
        let start = skip_blanks(line, position);
        position = word_end(line, start);
        let word = part(line, &(start..position));
        let value = without_punctuation(line, &(start..position));
        let text = part(line, &value);
        let is_first = previous.is_empty();
        let is_subject = word.ends_with(b":");
        // `passwd (1:4.13)` is a package and its version.
        let is_aside = is_first && word.starts_with(b"(") && !is_generated(text);
        if is_linked && !is_subject && !is_aside && noun.fits(text) && !is_assignment(text) {
            return Some(value);
        }
        let opens_aside = matches!(at(word, 0), b'(' | b'"' | b'\'' | b'[');
        let keeps_subject = is_listed(text, CONTINUATIONS) || is_listed(word, LINKS) || opens_aside;
        if is_first && !keeps_subject || is_listed(text, FAILURES) || is_assignment(word) {
            return None;
        }
        let follows_change = is_first || is_listed(previous, CHANGES) || is_changed();
        let names_other =
            is_listed(text, OTHER_SUBJECTS) && !is_listed(previous, "this the admin root default");
        is_linked = is_listed(word, LINKS)
            || is_listed(word, "to as") && follows_change
            || is_subject && !names_other;
        previous = word;
    }
    None
}

/// The password in `log in as ann / …` or `credentials admin:…`, after the word around `position`.
pub fn password_after_user(line: &[u8], position: usize) -> Option<Range<usize>> {
    let line = ascii::upto(line, position + LONGEST_SENTENCE);
    memchr::memchr2(b'/', b':', ascii::from(line, position))?;
    let mut position = ascii::run_end(line, position, |byte| {
        byte.is_ascii_alphabetic() || byte == b':'
    });
    let mut follows_slash = false;
    for _ in 0..6 {
        let start = skip_blanks(line, position);
        if start == position {
            return None;
        }
        position = word_end(line, start);
        let word = without_punctuation(line, &(start..position));
        let text = part(line, &word);
        if follows_slash {
            let is_mixed = look(text) >= Look::Mixed || text.iter().any(u8::is_ascii_uppercase);
            return (is_mixed && is_credential(text)).then_some(word);
        }
        let user_end = ascii::run_end(line, word.start, |byte| {
            ascii::is_name(byte) || byte == b'@'
        });
        let user = part(line, &(word.start..user_end));
        let is_user = is_listed(user, "admin administrator root guest demo test user")
            || user.contains(&b'@');
        if is_user && user_end < word.end && b":/".contains(&at(line, user_end)) {
            let password = user_end + 1..word.end;
            let text = part(line, &password);
            return (is_credential(text) && !is_generated(text)).then_some(password);
        }
        follows_slash = text == b"/";
    }
    None
}

/// A word ends at a space, or where the JSON string around the sentence does.
fn word_end(line: &[u8], start: usize) -> usize {
    let content = ascii::run_end(line, start, |byte| b"\"'`\\[(".contains(&byte));
    let end = ascii::word_end(ascii::upto(line, start + 4096), content);
    ascii::run_end(line, end, |byte| b"\"'`\\]).,:".contains(&byte))
}

pub fn is_assignment(word: &[u8]) -> bool {
    let name_end = ascii::run_end(word, 0, |byte| {
        byte.is_ascii_lowercase() || b"_.".contains(&byte)
    });
    (name_end > 2 || word.starts_with(b"id=")) && at(word, name_end) == b'='
}

/// `123456 is your login code`, `use … as the admin password`.
fn secret_before(line: &[u8], key: &Range<usize>, noun: Noun) -> Option<Range<usize>> {
    let mut later = key.start..key.start;
    for _ in 0..5 {
        let word = ascii::word_before(line, later.start);
        if word.is_empty() {
            return None;
        }
        if is_listed(part(line, &word), "is as") && is_listed(part(line, &later), "your the") {
            let value = without_punctuation(line, &ascii::word_before(line, word.start));
            return noun.fits(part(line, &value)).then_some(value);
        }
        later = word;
    }
    None
}
