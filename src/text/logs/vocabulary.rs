//! The few words that mean the same in every log: levels, failures, HTTP methods and common keys.

use std::sync::LazyLock;

use super::hash::{Word, hash_word};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// Anything below a warning, and lines without a level.
    #[default]
    Plain,
    Warning,
    Error,
    Fatal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Meaning {
    /// The word is not in the vocabulary.
    #[default]
    None,
    /// The name of a log level.
    Level(Severity),
    Failure,
    /// A word such as `timeout`, which may report a problem or just name a setting.
    PossibleFailure,
    Negation,
    /// A word that reports a failure after a negation, as in `not found`.
    FailureIfNegated,
    /// A month, a day of the week, `am` or `pm`.
    Calendar,
    HttpMethod,
    /// The key of a field that holds the message.
    MessageKey,
    /// The key of a field that holds the log level.
    LevelKey,
    /// The key of a field that holds an HTTP status, an exit code or an error code.
    StatusKey,
    /// The key of a field that holds a duration in milliseconds.
    MillisecondsKey,
}

/// Each meaning with its words, which are separated by spaces.
const MEANINGS: &[(Meaning, &str)] = &[
    (
        Meaning::Level(Severity::Plain),
        "trace debug dbg dbug info inf information notice note",
    ),
    (Meaning::Level(Severity::Warning), "warn warning wrn"),
    (
        Meaning::Level(Severity::Error),
        "error err eror erro severe",
    ),
    (
        Meaning::Level(Severity::Fatal),
        "fatal fata ftl panic crit critical emerg emergency",
    ),
    (
        Meaning::Failure,
        "fail failed failure exception refused denied killed cannot unable segfault segmentation \
         panicked aborted crashed corrupt corrupted deadlock unreachable unhandled uncaught oom \
         econnrefused econnreset enoent eacces eaddrinuse enospc etimedout enotfound",
    ),
    (
        Meaning::PossibleFailure,
        "timeout timed invalid unexpected unavailable rejected exceeded exhausted missing lost alert",
    ),
    (Meaning::Negation, "no not without"),
    (
        Meaning::FailureIfNegated,
        "found such permitted space defined writable",
    ),
    (
        Meaning::Calendar,
        "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm",
    ),
    (
        Meaning::HttpMethod,
        "get post put patch delete head options",
    ),
    (
        Meaning::MessageKey,
        "msg message event log text body short_message reason cause",
    ),
    (
        Meaning::LevelKey,
        "s level lvl severity levelname loglevel log_level",
    ),
    (
        Meaning::StatusKey,
        "status statuscode status_code http_status response_code response_status downstreamstatus \
         code exitcode exit_code errno signal rc",
    ),
    (
        Meaning::MillisecondsKey,
        "duration_ms durationms durationmillis latency_ms elapsed_ms took_ms time_ms responsetime",
    ),
];

/// The number of slots at which a lookup can start. The table is twice as long, so that probing
/// never has to wrap around.
const START_SLOTS: usize = 2048;

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(Vocabulary::new);

/// A hash table with linear probing, since it is asked about every word of every line.
pub struct Vocabulary {
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    word: Word,
    meaning: Meaning,
}

impl Slot {
    fn is_empty(&self) -> bool {
        self.meaning == Meaning::None
    }
}

impl Vocabulary {
    fn new() -> Self {
        let mut slots = vec![Slot::default(); START_SLOTS * 2];
        for &(meaning, words) in MEANINGS {
            for text in words.split_whitespace() {
                let word = hash_word(text.as_bytes());
                let mut probed = slots.iter_mut().skip(word as usize % START_SLOTS);
                if let Some(slot) = probed.find(|slot| slot.is_empty()) {
                    *slot = Slot { word, meaning };
                }
            }
        }
        Self { slots }
    }

    pub fn meaning(&self, word: Word) -> Meaning {
        self.slots
            .iter()
            .skip(word as usize % START_SLOTS)
            .find(|slot| slot.word == word || slot.is_empty())
            .map_or(Meaning::None, |slot| slot.meaning)
    }
}

/// Looks up a word that is not hashed yet. Case is ignored.
pub fn meaning_of(text: &str) -> Meaning {
    VOCABULARY.meaning(hash_word(text.as_bytes()))
}

pub fn is_calendar_word(text: &str) -> bool {
    meaning_of(text) == Meaning::Calendar
}

/// Matches the ranges of standard statuses, and those that nginx and Cloudflare add.
pub fn is_http_status(value: u16) -> bool {
    matches!(value, 100..=103 | 200..=208 | 300..=308 | 400..=431 | 444 | 451 | 499..=511 | 520..=530)
}

/// Returns the level of a line that starts with a letter, the month and the day, like
/// `E0102 15:04:05.000000`. Kubernetes components write this format.
pub fn glog_level(line: &[u8]) -> Option<Severity> {
    let (letter, rest) = line.split_first()?;
    match rest {
        [b'0' | b'1', b'0'..=b'9', b'0'..=b'3', b'0'..=b'9', b' ', ..] => {
            level_from_letter(*letter)
        }
        _ => None,
    }
}

pub fn level_from_letter(letter: u8) -> Option<Severity> {
    match letter {
        b'I' => Some(Severity::Plain),
        b'W' => Some(Severity::Warning),
        b'E' => Some(Severity::Error),
        b'F' => Some(Severity::Fatal),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_word_is_found_in_any_case() {
        for (meaning, words) in MEANINGS {
            for text in words.split_whitespace() {
                assert_eq!(meaning_of(&text.to_uppercase()), *meaning);
            }
        }
        assert_eq!(meaning_of("checkout"), Meaning::None);
    }
}
