//! Ensures that a masked line of JSON is still valid, whatever quotes and escapes its strings hold.

use std::ops::Range;

use super::ascii::{self, Quote, byte_at};

/// The length of `\uXXXX`, the longest escape.
const UNICODE_ESCAPE_LEN: usize = 6;

/// A line of compact or indented JSON.
pub struct JsonLine {
    /// The content of each string on the line, from left to right.
    strings: Vec<Range<usize>>,
}

impl JsonLine {
    /// Returns `None` if the line has no strings, or has anything between them that is not JSON.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let mut strings = Vec::new();
        let mut index = 0;
        while let Some(byte) = line.get(index) {
            if *byte == b'"' {
                let content = string_content(line, index)?;
                index = content.end + 1;
                strings.push(content);
            } else if b" \t{}[],:0123456789.+-eE".contains(byte) {
                index += 1;
            } else {
                let rest = ascii::slice_from(line, index);
                let keyword = ["true", "false", "null"]
                    .into_iter()
                    .find(|word| rest.starts_with(word.as_bytes()))?;
                index += keyword.len();
            }
        }
        (!strings.is_empty()).then_some(Self { strings })
    }

    /// Limits `range` to the string in which it begins, and widens it to whole escapes.
    ///
    /// Returns `None` if it does not begin in a string.
    pub fn clamp_to_string(&self, line: &[u8], range: &Range<usize>) -> Option<Range<usize>> {
        let index = self
            .strings
            .partition_point(|string| string.end <= range.start);
        let string = self.strings.get(index)?;
        if !string.contains(&range.start) {
            return None;
        }
        let start = escape_around(line, range.start).map_or(range.start, |escape| escape.start);
        let end = range.end.min(string.end);
        let end = escape_around(line, end).map_or(end, |escape| escape.end);
        Some(start..end.min(string.end))
    }
}

/// Returns the content of the string that opens at `start`, if it is closed and properly followed.
fn string_content(line: &[u8], start: usize) -> Option<Range<usize>> {
    let end = Quote::starting_at(line, start)?.content_end(line, start + 1);
    let is_closed = end != line.len();
    let is_followed_by_separator = matches!(
        line.get(end + 1),
        None | Some(b',' | b':' | b']' | b'}' | b' ')
    );
    (is_closed && is_followed_by_separator).then_some(start + 1..end)
}

/// Returns the escape that a cut at `position` would split.
fn escape_around(line: &[u8], position: usize) -> Option<Range<usize>> {
    let min_start = position.saturating_sub(UNICODE_ESCAPE_LEN - 1);
    let start = (min_start..position).rfind(|&index| byte_at(line, index) == b'\\')?;
    let earlier_backslashes = start - ascii::run_start(line, start, |byte| byte == b'\\');
    let is_itself_escaped = !earlier_backslashes.is_multiple_of(2);
    let len = if byte_at(line, start + 1) == b'u' {
        UNICODE_ESCAPE_LEN
    } else {
        2
    };
    (!is_itself_escaped && position < start + len).then_some(start..start + len)
}
