//! Lets the scanners see through terminal colour codes.

use std::ops::Range;

use super::ascii;

const ESCAPE: u8 = 0x1b;

/// A line without its colour codes, and the way back to positions in the original.
pub struct Uncoloured {
    pub text: Vec<u8>,
    /// For each code: where it stood in `text`, and the bytes removed up to and including it.
    removed: Vec<(usize, usize)>,
}

impl Uncoloured {
    /// `None` if the line has no codes.
    pub fn of(line: &[u8]) -> Option<Self> {
        memchr::memchr(ESCAPE, line)?;
        let mut text = Vec::with_capacity(line.len());
        let mut removed = Vec::new();
        let mut copied = 0;
        for start in memchr::memchr_iter(ESCAPE, line) {
            let last = ascii::run_end(line, start + 2, |b| b.is_ascii_digit() || b == b';');
            if ascii::at(line, start + 1) == b'[' && ascii::at(line, last).is_ascii_alphabetic() {
                text.extend_from_slice(ascii::part(line, &(copied..start)));
                copied = last + 1;
                removed.push((text.len(), copied - text.len()));
            }
        }
        text.extend_from_slice(ascii::from(line, copied));
        Some(Self { text, removed })
    }

    /// The same text in the original line, leaving out the codes on either side of it.
    pub fn original(&self, range: &Range<usize>) -> Range<usize> {
        let shift = |position: usize| {
            let codes = self.removed.partition_point(|&(at, _)| at <= position);
            let last = self.removed.get(codes.wrapping_sub(1));
            last.map_or(0, |&(_, bytes)| bytes)
        };
        range.start + shift(range.start)..range.end + shift(range.end.saturating_sub(1))
    }
}
