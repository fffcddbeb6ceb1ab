//! The few words that mean the same in every log.

use std::sync::LazyLock;

/// A hash of a word, blind to case.
pub type Word = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    #[default]
    Plain,
    Warning,
    Error,
    Fatal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Meaning {
    #[default]
    None,
    Level(Severity),
    Failure,
    /// May be trouble, or only a setting: `timeout`.
    Doubt,
    Negation,
    /// A failure when negated: `not found`.
    Expected,
    Calendar,
    Method,
    MessageKey,
    LevelKey,
    StatusKey,
    MillisecondsKey,
}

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
        Meaning::Doubt,
        "timeout timed invalid unexpected unavailable rejected exceeded exhausted missing lost alert",
    ),
    (Meaning::Negation, "no not without"),
    (
        Meaning::Expected,
        "found such permitted space defined writable",
    ),
    (
        Meaning::Calendar,
        "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm",
    ),
    (Meaning::Method, "get post put patch delete head options"),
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

const SLOTS: usize = 2048;

/// Open addressing: this is asked about every word of every line.
pub struct Vocabulary(Vec<(Word, Meaning)>);

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let mut slots = vec![(0, Meaning::None); SLOTS * 2];
    for (meaning, words) in MEANINGS {
        for word in words.split_whitespace().map(|text| word(text.as_bytes())) {
            let mut probe = slots.iter_mut().skip(word as usize % SLOTS);
            if let Some(slot) = probe.find(|slot| slot.1 == Meaning::None) {
                *slot = (word, *meaning);
            }
        }
    }
    Vocabulary(slots)
});

impl Vocabulary {
    pub fn meaning(&self, word: Word) -> Meaning {
        self.0
            .iter()
            .skip(word as usize % SLOTS)
            .find(|slot| slot.0 == word || slot.1 == Meaning::None)
            .map_or(Meaning::None, |slot| slot.1)
    }
}

pub fn is_http_status(value: u16) -> bool {
    matches!(value, 100..=103 | 200..=208 | 300..=308 | 400..=431 | 444 | 451 | 499..=511 | 520..=530)
}

/// `E0102 15:04:05.000000 …`, as Kubernetes components write it.
pub fn glog_level(line: &[u8]) -> Option<Severity> {
    let [
        letter,
        b'0' | b'1',
        b'0'..=b'9',
        b'0'..=b'3',
        b'0'..=b'9',
        b' ',
        ..,
    ] = line
    else {
        return None;
    };
    letter_level(*letter)
}

pub fn letter_level(letter: u8) -> Option<Severity> {
    match letter {
        b'I' => Some(Severity::Plain),
        b'W' => Some(Severity::Warning),
        b'E' => Some(Severity::Error),
        b'F' => Some(Severity::Fatal),
        _ => None,
    }
}

pub fn word(text: &[u8]) -> Word {
    let folded = text.iter().fold(0u64, |hash, byte| {
        hash.rotate_left(7) ^ u64::from(byte | 0x20)
    });
    narrow(mix(text.len() as u64, folded))
}

/// Unseeded, so that one log always gives one digest.
pub fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash.rotate_left(32) ^ value ^ 0x243f_6a88_85a3_08d3)
        * 0x9e37_79b9_7f4a_7c15_u128;
    (product >> 64) as u64 ^ product as u64
}

pub fn narrow(hash: u64) -> Word {
    (hash >> 32) as Word ^ hash as Word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_word_is_found_in_any_case() {
        for (meaning, words) in MEANINGS {
            for text in words.split_whitespace() {
                let upper = text.to_uppercase();
                assert_eq!(VOCABULARY.meaning(word(upper.as_bytes())), *meaning);
            }
        }
        assert_eq!(VOCABULARY.meaning(word(b"checkout")), Meaning::None);
    }
}
