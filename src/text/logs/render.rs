//! The text of a digest.

use super::Options;
use super::example::Example;
use super::fit::{Fitted, fit};
use super::kinds::Kinds;
use super::text::push_clipped;
use crate::base::{TextSize, byte_prefix, plural};

const DAY: usize = "2000-01-01".len();
const SECOND: usize = "2000-01-01T00:00:00".len();

/// How much log there was.
#[derive(Default)]
pub struct Extent {
    pub lines: usize,
    first_time: String,
    last_time: String,
}

impl Extent {
    pub fn add(&mut self, time: &str) {
        self.lines += 1;
        let time = byte_prefix(time, SECOND);
        if time > self.last_time.as_str() {
            time.clone_into(&mut self.last_time);
        }
        if !time.is_empty() && (self.first_time.is_empty() || time < self.first_time.as_str()) {
            time.clone_into(&mut self.first_time);
        }
    }

    fn heading(&self) -> String {
        let (first, last) = (&self.first_time, &self.last_time);
        let span = if first.is_empty() {
            String::new()
        } else if first == last {
            format!(", {first}Z")
        } else {
            format!(", {first} to {}Z", beside(last, first))
        };
        let lines = plural(self.lines, "line");
        format!("{lines}{span}. [xN]: last of N alike")
    }
}

/// `time` without its date, if that is the date of `other`.
pub fn beside<'a>(time: &'a str, other: &str) -> &'a str {
    time.strip_prefix(byte_prefix(other, DAY + 1))
        .unwrap_or(time)
}

pub struct Layout<'a>(pub &'a Options);

impl Layout<'_> {
    pub fn room(&self) -> TextSize {
        TextSize {
            bytes: self.0.max_bytes,
            lines: self.0.max_lines,
        }
    }

    /// One source keeps its order of arrival. Several are merged by time.
    pub fn position<'e>(&self, example: &'e Example) -> (&'e str, usize) {
        let merges = self.0.sources.len() > 1;
        (if merges { &example.time } else { "" }, example.order)
    }

    pub fn clipped_row(&self, example: &Example, label: &str, limit: usize) -> String {
        let mut row = self.lead(example, label);
        push_clipped(&mut row, &example.text, example.full_len, limit);
        row + "\n"
    }

    /// What a row has before the log's own text.
    pub fn lead(&self, example: &Example, label: &str) -> String {
        let mut row = String::new();
        if let Some(name) = self.0.sources.get(example.source).filter(|_| self.0.prefix) {
            row.push_str(name);
            row.push_str(" | ");
        }
        row.push_str(label);
        if self.0.timestamps && !example.time.is_empty() {
            row.push_str(&example.time);
            row.push(' ');
        }
        row
    }

    pub fn hint(&self) -> String {
        format!(
            "Page or grep: {} 2>&1 | sed -n '1,{}p'\n",
            self.0.command,
            self.0.max_lines.max(1)
        )
    }

    fn closing(&self, left_out: usize, unrepresented: usize, forgot: bool) -> String {
        let mut text = format!("{} left out", plural(left_out, "line"));
        if unrepresented > 0 {
            text.push_str(&format!(", {unrepresented} unlike these"));
        }
        if forgot {
            text.push_str(" or uncounted");
        }
        format!("{text}. {}", self.hint())
    }

    pub fn digest(&self, kinds: &Kinds, extent: &Extent) -> String {
        let heading = extent.heading();
        let forgot = kinds.forgotten_lines > 0;
        let longest_closing = self.closing(extent.lines + 1, extent.lines, forgot);
        let frame = TextSize::of(&format!("{heading}\n{longest_closing}"));
        let Fitted {
            body,
            legend,
            shown_lines,
            unrepresented,
            ..
        } = fit(kinds, self, self.room().less(frame));
        let unrepresented = unrepresented + kinds.forgotten_lines;
        let left_out = extent.lines.saturating_sub(shown_lines).max(unrepresented);
        let closing = self.closing(left_out, unrepresented, forgot);
        self.bounded(&format!("{heading}{legend}\n{body}{closing}"))
    }

    /// For bounds too small for even the heading and the hint.
    fn bounded(&self, text: &str) -> String {
        let lines = byte_prefix(text, self.0.max_bytes).split_inclusive('\n');
        lines.take(self.0.max_lines).collect()
    }
}
