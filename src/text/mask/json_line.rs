//! Keeps a masked line of JSON valid, whatever quotes and escapes its strings hold.

use std::ops::Range;

use super::ascii;
use super::ascii::{Quote, at};

/// The contents of the strings on a line of JSON, compact or indented.
pub struct JsonLine(Vec<Range<usize>>);

impl JsonLine {
    /// `None` if the line has anything outside its strings that JSON does not.
    pub fn of(line: &[u8]) -> Option<Self> {
        let mut strings = Vec::new();
        let mut index = 0;
        while let Some(byte) = line.get(index) {
            index += if *byte == b'"' {
                let quote = Quote::starting_at(line, index)?;
                let content = index + 1..quote.content_end(line, index + 1);
                let is_separate = matches!(
                    line.get(content.end + 1),
                    None | Some(b',' | b':' | b']' | b'}' | b' ')
                );
                if content.end == line.len() || !is_separate {
                    return None;
                }
                strings.push(content.clone());
                content.len() + 2
            } else if b" \t{}[],:0123456789.+-eE".contains(byte) {
                1
            } else {
                ["true", "false", "null"]
                    .into_iter()
                    .find(|word| ascii::from(line, index).starts_with(word.as_bytes()))?
                    .len()
            };
        }
        (!strings.is_empty()).then_some(Self(strings))
    }

    /// The part of `range` in the string where it begins, widened to whole escapes.
    pub fn fit(&self, line: &[u8], range: &Range<usize>) -> Option<Range<usize>> {
        let string = self
            .0
            .get(self.0.partition_point(|string| string.end <= range.start))?;
        let start = escape_around(line, range.start).map_or(range.start, |escape| escape.start);
        let end = range.end.min(string.end);
        let end = escape_around(line, end).map_or(end, |escape| escape.end);
        string
            .contains(&range.start)
            .then_some(start..end.min(string.end))
    }
}

/// The escape that a cut at `position` would split.
fn escape_around(line: &[u8], position: usize) -> Option<Range<usize>> {
    let backslash =
        (position.saturating_sub(5)..position).rfind(|&index| at(line, index) == b'\\')?;
    let earlier = backslash - ascii::run_start(line, backslash, |b| b == b'\\');
    let escape = backslash
        ..backslash
            + if at(line, backslash + 1) == b'u' {
                6
            } else {
                2
            };
    (earlier.is_multiple_of(2) && position < escape.end).then_some(escape)
}
