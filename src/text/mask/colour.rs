//! Lets the scanners see through terminal colour codes.

use std::ops::Range;

use super::ascii;
use crate::base::escapes;

/// A line without its colour codes, and the way back to positions in the original.
pub struct Uncoloured {
    pub text: Vec<u8>,
    /// For each code: where it stood in `text`, and the bytes removed up to and including it.
    removed: Vec<(usize, usize)>,
}

impl Uncoloured {
    /// `None` if the line has no codes.
    pub fn of(line: &[u8]) -> Option<Self> {
        let (mut text, mut removed, mut copied) = (Vec::new(), Vec::new(), 0);
        // A title or a link holds text, and a stray escape character may stand before a secret.
        let is_bare =
            |code: &Range<usize>| code.len() > 2 && ascii::at(line, code.start + 1) != b']';
        for code in escapes(line).filter(is_bare) {
            text.extend_from_slice(ascii::part(line, &(copied..code.start)));
            copied = code.end;
            removed.push((text.len(), copied - text.len()));
        }
        removed.first()?;
        text.extend_from_slice(ascii::from(line, copied));
        Some(Self { text, removed })
    }

    /// Whether the byte at `position` of the original line was taken for part of a code.
    pub fn has_removed(&self, position: usize) -> bool {
        let ended = self
            .removed
            .partition_point(|(at, bytes)| at + bytes <= position);
        let earlier = self.removed.get(ended.wrapping_sub(1));
        let earlier_bytes = earlier.map_or(0, |(_, bytes)| *bytes);
        let next = self.removed.get(ended);
        next.is_some_and(|(at, _)| at + earlier_bytes <= position)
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
