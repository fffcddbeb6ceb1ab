//! The log as it came, for as long as it could be the answer.

use super::example::Example;
use super::render::Layout;
use crate::base::TextSize;

/// Enough for a short log with a few very long lines.
const MAX_BYTES: usize = 2 << 20;
const MAX_LINES: usize = 2000;
/// Cutting lines shorter than this loses more than folding them does.
const SHORTEST_CUT: usize = 1000;

#[derive(Default)]
pub struct Verbatim {
    lines: Vec<Example>,
    bytes: usize,
    overflowed: bool,
}

impl Verbatim {
    pub fn add(&mut self, source: usize, time: &str, text: &str) {
        if self.overflowed {
            return;
        }
        self.bytes += text.len();
        if self.bytes > MAX_BYTES || self.lines.len() >= MAX_LINES {
            self.overflowed = true;
            self.lines = Vec::new();
            return;
        }
        self.lines.push(Example {
            source,
            order: self.lines.len(),
            time: time.to_owned(),
            text: text.to_owned(),
            full_len: text.len(),
            is_multiline: false,
        });
    }

    /// Every line whole, if that fits.
    pub fn whole(&self, layout: &Layout<'_>) -> Option<String> {
        self.within(layout, usize::MAX, "")
    }

    /// Every line, the longest without their middles, if that fits.
    pub fn clipped(&self, layout: &Layout<'_>) -> Option<String> {
        let limits = std::iter::successors(Some(layout.room().bytes / 2), |limit| Some(limit / 2));
        limits
            .take_while(|limit| *limit >= SHORTEST_CUT)
            .find_map(|limit| self.within(layout, limit, &layout.hint()))
    }

    fn within(&self, layout: &Layout<'_>, line_bytes: usize, closing: &str) -> Option<String> {
        if self.overflowed {
            return None;
        }
        let mut lines: Vec<&Example> = self.lines.iter().collect();
        lines.sort_by_key(|line| layout.position(line));
        let rows = lines
            .iter()
            .map(|line| layout.clipped_row(line, "", line_bytes));
        let text = rows.collect::<String>() + closing;
        layout.room().holds(TextSize::of(&text)).then_some(text)
    }
}
