//! Any log is digested within its bounds.

use super::{FuzzTarget, cases};
use crate::text::logs::{Digest, Line, Options, Records};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "digest",
    check,
    seeds,
};

const MAX_BYTES: usize = 2048;
const MAX_LINES: usize = 50;

fn seeds() -> Vec<Vec<u8>> {
    let logs = cases::files("tests/lab/scene-files/base/*.log");
    let pieces = logs.iter().flat_map(|log| log.chunks(600).take(20));
    let mut seeds: Vec<Vec<u8>> = pieces.map(Vec::from).collect();
    let lines = cases::lines("tests/cases/masking-fitted.txt");
    seeds.extend(lines.chunks(8).map(|some| some.join("\n").into()));
    seeds
}

pub(super) fn check(data: &[u8]) {
    let mut digest = Digest::new(Options {
        sources: vec!["a".into(), "b".into()],
        prefix: data.len().is_multiple_of(2),
        max_bytes: MAX_BYTES,
        max_lines: MAX_LINES,
        ..Options::default()
    });
    let mut records = Records::default();
    let log = String::from_utf8_lossy(data);
    // Some lines come again, so that a short input can be long enough to be folded.
    let repeated = log.split('\n').cycle().take(data.len() % 97);
    for (index, text) in log.split('\n').chain(repeated).enumerate() {
        let line = Line {
            source: index / 40 % 2,
            stderr: text.len().is_multiple_of(5),
            time: "2024-05-01T10:00:00.000000000Z",
            text,
        };
        digest.push(line);
        records.push(line);
    }
    records.finish();
    let answer = digest.finish();
    assert!(answer.len() <= MAX_BYTES, "{answer}");
    assert!(answer.lines().count() <= MAX_LINES, "{answer}");
}
