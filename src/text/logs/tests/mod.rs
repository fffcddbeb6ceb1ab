//! Tests of the digest and the records through their public interface, and their shared helpers.

mod crowding;
mod folding;
mod properties;
mod traces;

use super::hash::mix;
use super::{Digest, Line, MAX_CAUSE_BYTES, Options, Record, Records};

fn options() -> Options {
    Options {
        sources: vec!["app".into()],
        command: "docker logs app".into(),
        ..Options::default()
    }
}

fn line(text: &str) -> Line<'_> {
    Line {
        source: 0,
        stderr: false,
        time: "",
        text,
    }
}

fn digest_of(log: &str) -> String {
    let mut digest = Digest::new(options());
    for text in log.lines() {
        digest.push(line(text));
    }
    digest.finish()
}

/// Builds a log from the text of its lines 1 to `count`.
fn log_of(count: usize, text: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| text(number) + "\n").collect()
}

/// Returns a made-up word of five to nine letters. It has none of `a` to `f`, so it is never hex.
fn gibberish(seed: usize) -> String {
    let bytes = mix(1, mix(2, seed as u64)).to_le_bytes();
    let letters = bytes.iter().cycle().take(5 + seed % 5);
    letters.map(|byte| char::from(b'g' + byte % 20)).collect()
}

/// Returns `count` made-up words, from consecutive seeds.
fn gibberish_words(first_seed: usize, count: usize) -> String {
    let words: Vec<String> = (first_seed..first_seed + count).map(gibberish).collect();
    words.join(" ")
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "no {expected:?} in:\n{text}");
}
