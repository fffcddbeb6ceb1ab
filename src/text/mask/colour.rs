//! Removes terminal colour codes from a line, so that they cannot hide a secret from the rules.

use std::ops::Range;

use super::ascii;
use crate::base::escape_ranges;

/// A line without its colour codes. Its positions can be mapped back to the original line.
pub struct UncolouredLine {
    pub text: Vec<u8>,
    codes: Vec<RemovedCode>,
}

struct RemovedCode {
    /// Where the code would be in the uncoloured text.
    position: usize,
    /// The length of this code and of all codes before it.
    total_len: usize,
}

impl UncolouredLine {
    /// Returns `None` if the line has no colour codes.
    pub fn new(line: &[u8]) -> Option<Self> {
        let mut text = Vec::new();
        let mut codes = Vec::new();
        let mut consumed = 0;
        for code in escape_ranges(line) {
            // A title or a hyperlink (`ESC ]`) holds text, and a stray escape character may be
            // directly before a secret.
            if code.len() <= 2 || ascii::byte_at(line, code.start + 1) == b']' {
                continue;
            }
            text.extend_from_slice(ascii::slice(line, &(consumed..code.start)));
            consumed = code.end;
            codes.push(RemovedCode {
                position: text.len(),
                total_len: consumed - text.len(),
            });
        }
        if codes.is_empty() {
            return None;
        }
        text.extend_from_slice(ascii::slice_from(line, consumed));
        Some(Self { text, codes })
    }

    /// Whether a byte of the original line was taken for part of a code.
    pub fn is_in_code(&self, original_position: usize) -> bool {
        let earlier_codes = self
            .codes
            .partition_point(|code| code.position + code.total_len <= original_position);
        let Some(next_code) = self.codes.get(earlier_codes) else {
            return false;
        };
        next_code.position + self.len_of_first_codes(earlier_codes) <= original_position
    }

    /// Maps a range to the original line, leaving out the codes on either side of it.
    pub fn original_range(&self, range: &Range<usize>) -> Range<usize> {
        let last = range.end.saturating_sub(1);
        range.start + self.len_removed_before(range.start)
            ..range.end + self.len_removed_before(last)
    }

    fn len_removed_before(&self, position: usize) -> usize {
        let count = self.codes.partition_point(|code| code.position <= position);
        self.len_of_first_codes(count)
    }

    fn len_of_first_codes(&self, count: usize) -> usize {
        let last_code = count.checked_sub(1).and_then(|index| self.codes.get(index));
        last_code.map_or(0, |code| code.total_len)
    }
}
