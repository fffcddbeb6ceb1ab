//! Helpers for scanning a line as bytes.
//!
//! None of them panics on a position that is out of range. They return NUL or an empty slice
//! instead, so a byte set that includes `\0` also matches the start or the end of the line.

use std::ops::Range;

/// How far [`word_before`] searches.
const MAX_LOOKBEHIND: usize = 256;

/// For a shorter word list, `memchr` takes longer to set up than a plain loop takes to finish.
const MIN_MEMCHR_LIST_LEN: usize = 48;

/// The bit that tells a lower-case ASCII letter from its capital.
const CASE_BIT: u8 = 0x20;

/// Returns the byte at `index`, or NUL past the end.
pub fn byte_at(text: &[u8], index: usize) -> u8 {
    text.get(index).copied().unwrap_or(0)
}

/// Returns the byte before `index`, or NUL at the start.
pub fn byte_before(text: &[u8], index: usize) -> u8 {
    byte_at(text, index.wrapping_sub(1))
}

/// Returns `text[range]`, or an empty slice if the range is invalid.
pub fn slice<'a>(text: &'a [u8], range: &Range<usize>) -> &'a [u8] {
    text.get(range.clone()).unwrap_or_default()
}

/// Returns `text[start..]`, or an empty slice if `start` is past the end.
pub fn slice_from(text: &[u8], start: usize) -> &[u8] {
    text.get(start..).unwrap_or_default()
}

/// Returns `text[..end]`, or all of `text` if it is shorter.
pub fn slice_to(text: &[u8], end: usize) -> &[u8] {
    text.get(..end).unwrap_or(text)
}

/// Returns the end of the run of accepted bytes that begins at `start`.
pub fn run_end(text: &[u8], start: usize, accept: impl Fn(u8) -> bool) -> usize {
    let following = slice_from(text, start).iter();
    start + following.take_while(|&&byte| accept(byte)).count()
}

/// Returns the start of the run of accepted bytes that ends at `end`.
pub fn run_start(text: &[u8], end: usize, accept: impl Fn(u8) -> bool) -> usize {
    let preceding = slice_to(text, end).iter().rev();
    end - preceding.take_while(|&&byte| accept(byte)).count()
}

/// Returns the accepted bytes at the start of `text`.
pub fn leading(text: &[u8], accept: impl Fn(u8) -> bool) -> &[u8] {
    slice_to(text, run_end(text, 0, accept))
}

/// Returns the accepted bytes at the end of `text`.
pub fn trailing(text: &[u8], accept: impl Fn(u8) -> bool) -> &[u8] {
    slice_from(text, run_start(text, text.len(), accept))
}

/// Returns `text` without the accepted bytes at its end.
pub fn trim_end(text: &[u8], accept: impl Fn(u8) -> bool) -> &[u8] {
    slice_to(text, run_start(text, text.len(), accept))
}

/// Returns what follows the last `separator`, or all of `text` if there is none.
pub fn after_last(text: &[u8], separator: u8) -> &[u8] {
    trailing(text, |byte| byte != separator)
}

/// Returns the first position from `start` on that holds neither a space nor a tab.
pub fn skip_blanks(text: &[u8], start: usize) -> usize {
    run_end(text, start, |byte| byte == b' ' || byte == b'\t')
}

/// Returns the position after `index` if `byte` is there, and otherwise `index`.
pub fn skip_byte(text: &[u8], index: usize, byte: u8) -> usize {
    if byte_at(text, index) == byte {
        index + 1
    } else {
        index
    }
}

/// Returns the word to the left of `position`, or an empty range if no space precedes `position`.
pub fn word_before(text: &[u8], position: usize) -> Range<usize> {
    let window_start = position.saturating_sub(MAX_LOOKBEHIND);
    let window = slice(text, &(window_start..position));
    let end = run_start(window, window.len(), |byte| byte == b' ');
    if end == window.len() {
        return position..position;
    }
    let start = run_start(window, end, |byte| byte > b' ');
    window_start + start..window_start + end
}

pub fn starts_with_ignore_case(text: &[u8], prefix: &str) -> bool {
    slice_to(text, prefix.len()).eq_ignore_ascii_case(prefix.as_bytes())
}

pub fn ends_with_ignore_case(text: &[u8], suffix: &str) -> bool {
    let start = text.len().saturating_sub(suffix.len());
    slice_from(text, start).eq_ignore_ascii_case(suffix.as_bytes())
}

pub fn starts_with_any(text: &[u8], prefixes: &[&str]) -> bool {
    prefixes
        .iter()
        .any(|prefix| text.starts_with(prefix.as_bytes()))
}

pub fn ends_with_any(text: &[u8], suffixes: &[&str]) -> bool {
    suffixes
        .iter()
        .any(|suffix| text.ends_with(suffix.as_bytes()))
}

/// Whether `word` is one of the space-separated words in `list`, ignoring case.
pub fn is_listed(word: &[u8], list: &str) -> bool {
    let list = list.as_bytes();
    let Some(first) = word.first() else {
        return false;
    };
    if word.len() > list.len() {
        return false;
    }
    let matches_at = |start: usize| {
        let end = start + word.len();
        byte_before(list, start) <= b' '
            && byte_at(list, end) <= b' '
            && word.eq_ignore_ascii_case(slice(list, &(start..end)))
            && !word.contains(&b' ')
    };
    if list.len() < MIN_MEMCHR_LIST_LEN {
        let may_match_at = |start| (byte_at(list, start) | CASE_BIT) == (first | CASE_BIT);
        return (0..=list.len() - word.len()).any(|start| may_match_at(start) && matches_at(start));
    }
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), list)
        .any(matches_at)
}

pub fn find(text: &[u8], needle: &str) -> Option<usize> {
    memchr::memmem::find(text, needle.as_bytes())
}

pub fn contains(text: &[u8], needle: &str) -> bool {
    find(text, needle).is_some()
}

/// Whether `text` has at least one of `bytes`.
pub fn has_any_byte(text: &[u8], bytes: &[u8]) -> bool {
    text.iter().any(|byte| bytes.contains(byte))
}

pub fn has_uppercase(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_uppercase)
}

pub fn has_lowercase(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_lowercase)
}

/// Whether the byte before `index` is the end of an escape such as `\n` or `%20`, not of a word.
pub fn follows_escape(text: &[u8], index: usize) -> bool {
    matches!(
        slice_to(text, index),
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', _]
    )
}

pub fn is_word_start(text: &[u8], index: usize) -> bool {
    !byte_before(text, index).is_ascii_alphanumeric() || follows_escape(text, index)
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

pub fn is_base64url(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

/// Whether `byte` can be part of the name of a variable, flag, header or label.
pub fn is_name_byte(byte: u8) -> bool {
    is_base64url(byte) || byte == b'.'
}

/// Whether `byte` can be part of an identifier in source code or SQL.
pub fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// An opening quote. Inside a JSON string it is escaped with backslashes, as is its closing quote.
#[derive(Clone, Copy, PartialEq)]
pub struct Quote {
    mark: u8,
    backslashes: usize,
}

impl Quote {
    pub fn starting_at(text: &[u8], start: usize) -> Option<Self> {
        let mark_index = run_end(text, start, |byte| byte == b'\\');
        Self::new(byte_at(text, mark_index), mark_index - start)
    }

    pub fn ending_at(text: &[u8], end: usize) -> Option<Self> {
        let mark_index = end.checked_sub(1)?;
        let start = run_start(text, mark_index, |byte| byte == b'\\');
        Self::new(byte_at(text, mark_index), mark_index - start)
    }

    fn new(mark: u8, backslashes: usize) -> Option<Self> {
        matches!(mark, b'"' | b'\'').then_some(Self { mark, backslashes })
    }

    /// Returns the quote's length in bytes, including its backslashes.
    pub fn width(self) -> usize {
        self.backslashes + 1
    }

    /// Returns the end of the quoted text that begins at `start`, or of the line if it is not closed.
    pub fn content_end(self, text: &[u8], start: usize) -> usize {
        let mut backslashes = 0;
        for (index, &byte) in text.iter().enumerate().skip(start) {
            if byte == self.mark {
                // Each level of nesting doubles the backslashes that belong to the content.
                let quote_backslashes = backslashes % (2 * self.width());
                let is_escaped = quote_backslashes > self.backslashes
                    || (byte == b'\'' && is_doubled_apostrophe(text, index));
                if !is_escaped {
                    return index - quote_backslashes;
                }
            }
            backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        }
        text.len()
    }
}

/// Whether the apostrophe at `index` is one of the two in `it''s`, as YAML and SQL escape it.
fn is_doubled_apostrophe(text: &[u8], index: usize) -> bool {
    let first = if byte_before(text, index) == b'\'' {
        index - 1
    } else {
        index
    };
    byte_at(text, first + 1) == b'\'' && byte_before(text, first).is_ascii_alphanumeric()
}

/// Whether a quote, escaped or not, begins at `index`.
pub fn is_quote_at(text: &[u8], index: usize) -> bool {
    Quote::starting_at(text, index).is_some()
}

/// Returns the end of an unquoted word: white space, or the end of a string that encloses it.
pub fn word_end(text: &[u8], start: usize) -> usize {
    word_end_or(text, start, |_| false)
}

/// Like [`word_end`], but also stops at the first position for which `stops_at` is true.
pub fn word_end_or(text: &[u8], start: usize, stops_at: impl Fn(usize) -> bool) -> usize {
    let mut index = start;
    while let Some(&byte) = text.get(index) {
        if stops_at(index) {
            break;
        }
        match byte {
            b'\\' => {
                let escaped = run_end(text, index, |byte| byte == b'\\');
                if matches!(byte_at(text, escaped), b'"' | b'n' | b'r' | b't') {
                    break;
                }
                index = escaped;
            }
            // An apostrophe inside a word is not a quote.
            b'\'' | b'`' if byte_at(text, index + 1).is_ascii_alphanumeric() => index += 1,
            b'"' | b'\'' | b'`' | ..=b' ' => break,
            _ => index += 1,
        }
    }
    index
}

/// Returns the word or the quoted string at `start`, without its quotes.
pub fn word_at(text: &[u8], start: usize) -> Range<usize> {
    match Quote::starting_at(text, start) {
        Some(quote) => {
            let content_start = start + quote.width();
            content_start..quote.content_end(text, content_start)
        }
        None => start..word_end(text, start),
    }
}
