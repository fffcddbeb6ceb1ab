//! Writes a digest: a heading, the rows, and a closing line that says what was left out.

use super::Options;
use super::example::Example;
use super::fit::fit_body;
use super::kinds::KindTable;
use super::text::push_clipped;
use crate::base::{TextSize, byte_prefix, plural};

const DATE_PREFIX_LEN: usize = "2000-01-01T".len();
const TO_THE_SECOND_LEN: usize = "2000-01-01T00:00:00".len();

/// How many lines a log has, and which time they span.
#[derive(Default)]
pub struct LogTotals {
    pub lines: usize,
    first_time: String,
    last_time: String,
}

impl LogTotals {
    /// Counts a line. `time` is its timestamp, or empty.
    pub fn add_line(&mut self, time: &str) {
        self.lines += 1;
        let time = byte_prefix(time, TO_THE_SECOND_LEN);
        if time > self.last_time.as_str() {
            time.clone_into(&mut self.last_time);
        }
        if !time.is_empty() && (self.first_time.is_empty() || time < self.first_time.as_str()) {
            time.clone_into(&mut self.first_time);
        }
    }

    fn heading(&self) -> String {
        let first = &self.first_time;
        let last = &self.last_time;
        let span = if first.is_empty() {
            String::new()
        } else if first == last {
            format!(", {first}Z")
        } else {
            format!(", {first} to {}Z", without_shared_date(last, first))
        };
        let lines = plural(self.lines, "line");
        format!("{lines}{span}. [xN]: last of N alike")
    }
}

/// Returns `time` without its date if `other` has the same date, and otherwise whole.
pub fn without_shared_date<'a>(time: &'a str, other: &str) -> &'a str {
    time.strip_prefix(byte_prefix(other, DATE_PREFIX_LEN))
        .unwrap_or(time)
}

/// Formats text as the [`Options`] ask.
pub struct Layout<'a> {
    options: &'a Options,
}

impl<'a> Layout<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options }
    }

    pub fn max_size(&self) -> TextSize {
        TextSize {
            bytes: self.options.max_bytes,
            lines: self.options.max_lines,
        }
    }

    /// Returns the key that orders rows. A single source keeps its order of arrival, and several
    /// are merged by time.
    pub fn sort_key<'e>(&self, example: &'e Example) -> (&'e str, usize) {
        if self.options.sources.len() > 1 {
            (&example.time, example.line_number)
        } else {
            ("", example.line_number)
        }
    }

    /// Returns a row with its newline. Text longer than `max_bytes` loses its middle.
    pub fn clipped_row(&self, example: &Example, label: &str, max_bytes: usize) -> String {
        let mut row = self.row_prefix(example, label);
        push_clipped(&mut row, &example.text, example.full_len, max_bytes);
        row + "\n"
    }

    /// Returns what comes before the log's own text: the source, `label` and Docker's timestamp.
    pub fn row_prefix(&self, example: &Example, label: &str) -> String {
        let mut prefix = String::new();
        if self.options.prefix
            && let Some(name) = self.options.sources.get(example.source)
        {
            prefix.push_str(name);
            prefix.push_str(" | ");
        }
        prefix.push_str(label);
        if self.options.timestamps && !example.time.is_empty() {
            prefix.push_str(&example.time);
            prefix.push(' ');
        }
        prefix
    }

    /// Returns the line that tells the reader how to see the whole log, or nothing if no command shows it.
    pub fn paging_hint(&self) -> String {
        if self.options.command.is_empty() {
            return String::new();
        }
        format!(
            "Page or grep: {} 2>&1 | sed -n '1,{}p'\n",
            self.options.command,
            self.options.max_lines.max(1)
        )
    }

    pub fn render_digest(&self, kinds: &KindTable, totals: &LogTotals) -> String {
        let heading = totals.heading();
        let has_uncounted = kinds.uncounted_lines > 0;
        let longest_closing = self.closing_line(totals.lines + 1, totals.lines, has_uncounted);
        let reserved = TextSize::of(&format!("{heading}\n{longest_closing}"));
        let body = fit_body(kinds, self, self.max_size().minus(reserved));

        let unrepresented = body.unrepresented_lines + kinds.uncounted_lines;
        let left_out = totals
            .lines
            .saturating_sub(body.shown_lines)
            .max(unrepresented);
        let closing = self.closing_line(left_out, unrepresented, has_uncounted);
        let digest = format!("{heading}{}\n{}{closing}", body.legend, body.text);
        // The limits may be too small for even the heading and the closing line.
        self.truncate_to_limits(&digest)
    }

    /// `unrepresented` is the number of the `left_out` lines that are like no row.
    fn closing_line(&self, left_out: usize, unrepresented: usize, has_uncounted: bool) -> String {
        let mut text = format!("{} left out", plural(left_out, "line"));
        if unrepresented > 0 {
            text.push_str(&format!(", {unrepresented} unlike these"));
        }
        if has_uncounted {
            text.push_str(" or uncounted");
        }
        let hint = self.paging_hint();
        if hint.is_empty() {
            return format!("{text}.\n");
        }
        format!("{text}. {hint}")
    }

    fn truncate_to_limits(&self, text: &str) -> String {
        let lines = byte_prefix(text, self.options.max_bytes).split_inclusive('\n');
        lines.take(self.options.max_lines).collect()
    }
}
