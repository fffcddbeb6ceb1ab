//! Byte helpers that are total: a position out of range gives an empty result.

use std::ops::Range;

/// The byte at `index`, or NUL past the end.
pub fn at(text: &[u8], index: usize) -> u8 {
    text.get(index).copied().unwrap_or(0)
}

/// The byte before `index`, or NUL at the start.
pub fn before(text: &[u8], index: usize) -> u8 {
    at(text, index.wrapping_sub(1))
}

pub fn from(text: &[u8], start: usize) -> &[u8] {
    text.get(start..).unwrap_or_default()
}

pub fn upto(text: &[u8], end: usize) -> &[u8] {
    text.get(..end).unwrap_or(text)
}

pub fn part<'a>(text: &'a [u8], range: &Range<usize>) -> &'a [u8] {
    text.get(range.clone()).unwrap_or_default()
}

/// Where the run of accepted bytes that begins at `start` ends.
pub fn run_end(text: &[u8], start: usize, accept: impl Fn(u8) -> bool) -> usize {
    start + from(text, start).iter().take_while(|&&b| accept(b)).count()
}

/// Where the run of accepted bytes that ends at `end` begins.
pub fn run_start(text: &[u8], end: usize, accept: impl Fn(u8) -> bool) -> usize {
    let run = upto(text, end).iter().rev().take_while(|&&b| accept(b));
    end - run.count()
}

pub fn skip_blanks(text: &[u8], start: usize) -> usize {
    run_end(text, start, |b| b == b' ' || b == b'\t')
}

/// The word that spaces set apart from `position`, on its left. Only its last 256 bytes count.
pub fn word_before(text: &[u8], position: usize) -> Range<usize> {
    let window = position.saturating_sub(256);
    let lead = part(text, &(window..position));
    let end = run_start(lead, lead.len(), |byte| byte == b' ');
    if end == lead.len() {
        return position..position;
    }
    window + run_start(lead, end, |byte| byte > b' ')..window + end
}

pub fn starts_with_word(text: &[u8], word: &str) -> bool {
    upto(text, word.len()).eq_ignore_ascii_case(word.as_bytes())
}

pub fn ends_with_word(text: &[u8], word: &str) -> bool {
    from(text, text.len().saturating_sub(word.len())).eq_ignore_ascii_case(word.as_bytes())
}

/// Whether `text` is one of the words of `list`, in any case.
pub fn is_listed(text: &[u8], list: &str) -> bool {
    let list = list.as_bytes();
    let Some(first) = text.first().filter(|_| text.len() <= list.len()) else {
        return false;
    };
    let is_at = |start: usize| {
        let end = start + text.len();
        before(list, start) <= b' '
            && at(list, end) <= b' '
            && text.eq_ignore_ascii_case(part(list, &(start..end)))
            && !text.contains(&b' ')
    };
    // Most lists are so short that a search by `memchr` would take longer to start than to finish.
    if list.len() < 48 {
        return (0..=list.len() - text.len())
            .any(|start| at(list, start) | 0x20 == first | 0x20 && is_at(start));
    }
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), list).any(is_at)
}

pub fn find(text: &[u8], needle: &str) -> Option<usize> {
    memchr::memmem::find(text, needle.as_bytes())
}

/// Whether the byte before `index` finishes an escape such as `\n` or `%20`, and so is no letter.
pub fn follows_escape(text: &[u8], index: usize) -> bool {
    matches!(
        upto(text, index),
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', _]
    )
}

pub fn starts_word(text: &[u8], index: usize) -> bool {
    !before(text, index).is_ascii_alphanumeric() || follows_escape(text, index)
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

pub fn is_base64url(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

/// A byte of a variable, flag, header or label name.
pub fn is_name(byte: u8) -> bool {
    is_base64url(byte) || byte == b'.'
}

/// An opening quote. Inside a JSON string it has backslashes before it, and so has its partner.
#[derive(Clone, Copy, PartialEq)]
pub struct Quote {
    pub mark: u8,
    pub backslashes: usize,
}

impl Quote {
    pub fn starting_at(text: &[u8], start: usize) -> Option<Self> {
        let end = run_end(text, start, |b| b == b'\\');
        Self::new(at(text, end), end - start)
    }

    pub fn ending_at(text: &[u8], end: usize) -> Option<Self> {
        let mark = end.checked_sub(1)?;
        Self::new(at(text, mark), mark - run_start(text, mark, |b| b == b'\\'))
    }

    fn new(mark: u8, backslashes: usize) -> Option<Self> {
        matches!(mark, b'"' | b'\'').then_some(Self { mark, backslashes })
    }

    pub fn width(self) -> usize {
        self.backslashes + 1
    }

    /// Where the quoted text that begins at `start` ends; the end of the line if it never does.
    pub fn content_end(self, text: &[u8], start: usize) -> usize {
        let mut backslashes = 0;
        for (index, &byte) in text.iter().enumerate().skip(start) {
            if byte == self.mark {
                // Each level of nesting doubles the backslashes that belong to the content.
                let own = backslashes % (2 * self.width());
                // YAML and SQL write `it''s`.
                let pair = index - usize::from(before(text, index) == byte);
                let doubled = byte == b'\''
                    && at(text, pair + 1) == byte
                    && before(text, pair).is_ascii_alphanumeric();
                if own <= self.backslashes && !doubled {
                    return index - own;
                }
            }
            backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        }
        text.len()
    }
}

/// Where an unquoted word ends: at white space, or at the end of a string that encloses it.
pub fn word_end(text: &[u8], start: usize) -> usize {
    word_end_or(text, start, |_| false)
}

/// The same, or the first position for which `stops` holds.
pub fn word_end_or(text: &[u8], start: usize, stops: impl Fn(usize) -> bool) -> usize {
    let mut index = start;
    while let Some(&byte) = text.get(index) {
        index += match byte {
            _ if stops(index) => break,
            b'\\' => {
                let next = run_end(text, index, |b| b == b'\\');
                if matches!(at(text, next), b'"' | b'n' | b'r' | b't') {
                    break;
                }
                next - index
            }
            b'\'' | b'`' if at(text, index + 1).is_ascii_alphanumeric() => 1,
            b'"' | b'\'' | b'`' | ..=b' ' => break,
            _ => 1,
        };
    }
    index
}

/// The word at `start`, without its quotes if it has any.
pub fn word_at(text: &[u8], start: usize) -> Range<usize> {
    match Quote::starting_at(text, start) {
        Some(quote) => {
            let content = start + quote.width();
            content..quote.content_end(text, content)
        }
        None => start..word_end(text, start),
    }
}
