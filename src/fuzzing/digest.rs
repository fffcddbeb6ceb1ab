//! Property: the digest of any log stays within its limits on bytes and lines.

use super::{FuzzTarget, cases};
use crate::text::logs::{Digest, Line, Options, Records};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "digest",
    check,
    seeds,
};

const MAX_BYTES: usize = 2048;
const MAX_LINES: usize = 50;

const SEED_BYTES: usize = 600;
const MAX_SEEDS_PER_LOG: usize = 20;
const CASES_PER_SEED: usize = 8;

/// The lines are attributed to two sources in turn, this many at a time.
const LINES_PER_SOURCE: usize = 40;

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for log in cases::read_files("tests/lab/scene-files/base/*.log") {
        let chunks = log.chunks(SEED_BYTES).take(MAX_SEEDS_PER_LOG);
        seeds.extend(chunks.map(Vec::from));
    }
    let lines = cases::read_lines("tests/cases/masking-fitted.txt");
    for group in lines.chunks(CASES_PER_SEED) {
        seeds.push(group.join("\n").into());
    }
    seeds
}

/// The input is the log. Every other choice is derived from a length, so the fuzzer can vary it too.
pub(super) fn check(data: &[u8]) {
    let mut digest = Digest::new(Options {
        sources: vec!["a".into(), "b".into()],
        prefix: data.len().is_multiple_of(2),
        max_bytes: MAX_BYTES,
        max_lines: MAX_LINES,
        ..Options::default()
    });
    // `Records` gets the same lines, and only has to get through them without a panic.
    let mut records = Records::default();
    let log = String::from_utf8_lossy(data);
    // Up to 96 lines are repeated, so that a short input can be long enough to be folded.
    let repeated_lines = log.split('\n').cycle().take(data.len() % 97);
    for (index, text) in log.split('\n').chain(repeated_lines).enumerate() {
        let line = Line {
            source: (index / LINES_PER_SOURCE) % 2,
            stderr: text.len().is_multiple_of(5),
            time: "2024-05-01T10:00:00.000000000Z",
            text,
        };
        digest.push(line);
        records.push(line);
    }
    records.finish();
    let output = digest.finish();
    assert!(output.len() <= MAX_BYTES, "{output}");
    assert!(output.lines().count() <= MAX_LINES, "{output}");
}
