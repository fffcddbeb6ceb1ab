//! The shape of a line: what is left of it without its numbers, IDs and times.
//!
//! Lines are compared by their shapes. `job 7 took 3ms` and `job 81 took 120ms` have the same one.

use super::hash::{Word, mix};
use super::scan::scan;
use super::vocabulary::Severity;

/// The properties that lines must share to be folded together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class {
    pub source: usize,
    pub severity: Severity,
    /// Whether the line has an HTTP method and a status.
    pub is_request: bool,
    /// An HTTP status or an exit code.
    pub status: Option<u16>,
    /// A hash of the code that threw the exception. It is 0 without a stack trace.
    pub stack_hash: Word,
}

impl Class {
    /// Returns a hash of all fields.
    pub fn key(&self) -> u64 {
        let status = self.status.map_or(0, |status| u64::from(status) + 1);
        let packed = (u64::from(self.stack_hash) << 32)
            | (status << 8)
            | ((self.severity as u64) << 1)
            | u64::from(self.is_request);
        mix(self.source as u64, packed)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub class: Class,
    /// The words of the message, in order.
    pub message_words: Vec<Word>,
    /// The words of paths, hosts, quoted strings and fields, which vary for the same message.
    pub value_words: Vec<Word>,
    /// A number that looks like an HTTP status, in a line that does not say that it is one.
    pub possible_status: Option<u16>,
    /// Hashes of the punctuation and of the word lengths. In a log where no words repeat, only these
    /// can make a line stand out.
    pub format_hashes: [Word; 2],
}

impl Shape {
    /// Replaces this shape by that of `text`, and reuses its buffers.
    pub fn parse(&mut self, source: usize, text: &str) {
        self.message_words.clear();
        self.value_words.clear();
        self.possible_status = None;
        self.class = Class {
            source,
            ..Class::default()
        };
        scan(text, self);
    }

    /// Returns the message words, then the values.
    pub fn words(&self) -> impl Iterator<Item = Word> {
        self.message_words.iter().chain(&self.value_words).copied()
    }

    /// Returns a hash of the class and the message words.
    pub fn message_key(&self) -> u64 {
        mix_words(self.class.key(), &self.message_words)
    }

    /// Returns a hash that also covers the values and the possible status.
    pub fn exact_key(&self) -> u64 {
        let key = self.mix_possible_status(self.message_key());
        mix_words(key, &self.value_words)
    }

    pub fn mix_possible_status(&self, key: u64) -> u64 {
        mix(key, self.possible_status.map_or(0, u64::from))
    }
}

fn mix_words(seed: u64, words: &[Word]) -> u64 {
    words
        .iter()
        .fold(seed, |hash, word| mix(hash, u64::from(*word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(text: &str) -> Shape {
        let mut shape = Shape::default();
        shape.parse(0, text);
        shape
    }

    #[test]
    fn numbers_ids_and_dates_do_not_count() {
        let a = shape("Mon Jan 5 10:00:01 job 7 of 10.0.0.1 id abcd-12ef took 3.5ms ██");
        let b = shape("Tue Feb 16 23:59:00 job 81 of 10.9.8.77 id 99ab-beef took 120ms █████");
        assert_eq!(a.exact_key(), b.exact_key());
    }

    #[test]
    fn values_change_the_kind_but_not_the_message() {
        let a = shape(r#"{"msg":"user logged in","user":"ann","path":"/a/x"}"#);
        let b = shape(r#"{"msg":"user logged in","user":"joe m","path":"/y"}"#);
        let c = shape(r#"{"msg":"user logged out","user":"ann","path":"/a/x"}"#);
        assert_eq!(a.message_key(), b.message_key());
        assert_ne!(a.exact_key(), b.exact_key());
        assert_ne!(a.message_key(), c.message_key());
    }

    #[test]
    fn severity_comes_from_the_level_then_the_words() {
        use Severity::{Error, Fatal, Plain, Warning};
        for (text, severity) in [
            ("2025/01/01 [emerg] 1#1: bind() to :80", Fatal),
            (r#"{"level":50,"msg":"boom"}"#, Error),
            (r#"{"t":1,"s":"F","msg":"boom"}"#, Fatal),
            ("E0102 15:04:05.1 1 a.go:1] boom", Error),
            ("01-02 15:04:05.123  71  98 E Camera: boom", Error),
            ("15:04:05 oven at 350 F now", Plain),
            ("level=warn msg=slow", Warning),
            ("INFO retry after connection refused", Warning),
            ("sh: exec: serve: not found", Error),
            ("java.io.IOException: boom", Error),
            (r#"level=info error=null timeout=30 msg="no error""#, Plain),
            ("tests: 12 passed, 0 failed", Plain),
            (r#""GET /error.html HTTP/1.1" 404 Not Found"#, Plain),
        ] {
            assert_eq!(shape(text).class.severity, severity, "{text}");
        }
    }

    #[test]
    fn the_status_is_not_confused_with_sizes_and_times() {
        for (text, status) in [
            (r#""GET / HTTP/1.1" 200 502"#, Some(200)),
            ("GET /a took 502 ms 200", Some(200)),
            (r#"{"size":404,"status":"503"}"#, Some(503)),
            ("child exited with code 137", Some(137)),
            ("copied 502 files", None),
        ] {
            assert_eq!(shape(text).class.status, status, "{text}");
        }
    }
}
