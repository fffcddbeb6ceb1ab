//! The parts of a line that are to be masked, and their replacement by the placeholder.

use std::ops::Range;

use super::PLACEHOLDER;

/// A part of a line that is to be masked.
pub struct Span {
    pub range: Range<usize>,
    pub basis: Basis,
}

impl Span {
    pub fn new(range: Range<usize>, basis: Basis) -> Self {
        Self { range, basis }
    }
}

/// Why a span is taken for a secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    /// Its key or its position says so.
    Position,
    /// Like `Position`, but it is a JSON number, so its placeholder needs quotes.
    JsonNumber,
    /// The words around it suggest so, and its own text agrees.
    Context,
    /// Only its own text suggests so, and it may just as well be an object's name.
    Appearance,
}

impl Basis {
    /// Whether any other text in the same position would be taken for a secret too.
    pub fn is_certain(self) -> bool {
        matches!(self, Self::Position | Self::JsonNumber)
    }
}

/// Replaces each run of touching or overlapping spans with one placeholder.
///
/// Returns `None` if that leaves the line unchanged.
pub fn replace(line: &str, mut spans: Vec<Span>) -> Option<String> {
    spans.retain(|span| !span.range.is_empty());
    if spans.is_empty() {
        return None;
    }
    // Of spans with the same start, a number goes first, so that the placeholder gets its quotes.
    spans.sort_by_key(|span| (span.range.start, span.basis != Basis::JsonNumber));

    let mut masked = String::with_capacity(line.len());
    let mut consumed = 0;
    for span in spans {
        let starts_new_run = span.range.start > consumed || consumed == 0;
        if starts_new_run {
            let quote = if span.basis == Basis::JsonNumber {
                "\""
            } else {
                ""
            };
            let unchanged = line.get(consumed..span.range.start).unwrap_or_default();
            masked.extend([unchanged, quote, PLACEHOLDER, quote]);
        }
        consumed = consumed.max(span.range.end);
    }
    masked.push_str(line.get(consumed..).unwrap_or_default());
    (masked != line).then_some(masked)
}
