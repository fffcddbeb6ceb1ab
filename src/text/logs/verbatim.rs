//! Keeps a copy of the log for as long as it is small enough to be shown instead of a digest.

use super::example::Example;
use super::render::Layout;
use crate::base::TextSize;

/// Enough for a short log with a few very long lines.
const MAX_BYTES: usize = 2 << 20;
const MAX_LINES: usize = 2000;
/// Cutting lines to less than this loses more than folding them does.
const MIN_CLIPPED_LINE_BYTES: usize = 1000;

#[derive(Default)]
pub struct Verbatim {
    lines: Vec<Example>,
    bytes: usize,
    /// Whether the log grew too large, so that the copy was dropped.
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
            line_number: self.lines.len(),
            time: time.to_owned(),
            text: text.to_owned(),
            full_len: text.len(),
            is_multiline: false,
        });
    }

    /// Returns every line whole, or `None` if that does not fit.
    pub fn render_whole(&self, layout: &Layout<'_>) -> Option<String> {
        self.render(layout, usize::MAX, "")
    }

    /// Returns every line, with the middle cut out of the longest, or `None` if that does not fit.
    pub fn render_clipped(&self, layout: &Layout<'_>) -> Option<String> {
        let mut max_line_bytes = layout.max_size().bytes / 2;
        while max_line_bytes >= MIN_CLIPPED_LINE_BYTES {
            if let Some(text) = self.render(layout, max_line_bytes, &layout.paging_hint()) {
                return Some(text);
            }
            max_line_bytes /= 2;
        }
        None
    }

    fn render(&self, layout: &Layout<'_>, max_line_bytes: usize, closing: &str) -> Option<String> {
        if self.overflowed {
            return None;
        }
        let mut lines: Vec<&Example> = self.lines.iter().collect();
        lines.sort_by_key(|line| layout.sort_key(line));
        let mut text = String::new();
        for line in lines {
            text += &layout.clipped_row(line, "", max_line_bytes);
        }
        text += closing;
        let fits = layout.max_size().fits(TextSize::of(&text));
        fits.then_some(text)
    }
}
