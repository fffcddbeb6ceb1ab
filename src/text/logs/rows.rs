//! Formats an example as a row of the digest, whole or shortened.

use std::collections::BTreeSet;

use super::example::Example;
use super::group::Group;
use super::render::{Layout, without_shared_date};
use super::shorten::{DateRun, Shortener, Width};
use super::text::push_clipped;
use crate::base::byte_prefix;

/// A row that represents several entries is cut to this, unless they are errors.
const MAX_ROUTINE_ROW_BYTES: usize = 480;
const TO_THE_MINUTE_LEN: usize = "2000-01-01T00:00".len();

#[derive(Clone, Copy)]
pub struct RowFormat<'a> {
    pub layout: &'a Layout<'a>,
    /// `None` for whole lines.
    pub shortening: Option<Shortening<'a>>,
}

#[derive(Clone, Copy)]
pub struct Shortening<'a> {
    pub shortener: &'a Shortener<'a>,
    pub width: Width,
    /// The line number of the latest error. It probably matters most, so its message stays whole.
    pub latest_error_line: Option<usize>,
}

/// The [`DateRun::first_line`] of each run whose date an earlier row has shown.
pub type ShownDates = BTreeSet<usize>;

impl RowFormat<'_> {
    /// Returns the row, with its newline, in which `example` represents `count` entries of `group`.
    pub fn render(
        &self,
        group: &Group<'_>,
        example: &Example,
        count: usize,
        shown_dates: &ShownDates,
    ) -> String {
        let label = count_label(group, example, count);
        // No row may take more than a third of the digest.
        let mut max_bytes = self.layout.max_size().bytes / 3;
        if count > 1 && !group.is_error() {
            max_bytes = max_bytes.min(MAX_ROUTINE_ROW_BYTES);
        }
        let Some(shortening) = self.shortening else {
            return self.layout.clipped_row(example, &label, max_bytes);
        };

        let mut row = self.layout.row_prefix(example, &label);
        if let Some(run) = self.date_run(example)
            && !shown_dates.contains(&run.first_line)
        {
            row.push_str(run.date);
        }
        let width = shortening.width_for(example, count);
        let text = shortening.shortener.shorten(example, width);
        // The count of cut bytes includes those that were cut when the example was stored.
        let full_len = (example.full_len + text.len()).saturating_sub(example.text.len());
        push_clipped(&mut row, &text, full_len, max_bytes);
        row + "\n"
    }

    /// Notes that `example` has a row, so that later rows of the same date leave the date out.
    pub fn mark_date_shown(&self, example: &Example, shown_dates: &mut ShownDates) {
        if let Some(run) = self.date_run(example) {
            shown_dates.insert(run.first_line);
        }
    }

    fn date_run<'e>(&self, example: &'e Example) -> Option<DateRun<'e>> {
        self.shortening?.shortener.date_run(example)
    }
}

impl Shortening<'_> {
    fn width_for(&self, example: &Example, count: usize) -> Width {
        if self.latest_error_line == Some(example.line_number) {
            return Width::UNLIMITED;
        }
        let mut width = self.width;
        if count > 1 {
            // The details of one line among many matter less, so it is cut sooner.
            width.max_whole = width.cut_to + width.cut_to / 8;
        }
        width
    }
}

/// Returns a label such as `[x30 since 09:10] `, or an empty string for a single entry.
fn count_label(group: &Group<'_>, example: &Example, count: usize) -> String {
    if count <= 1 {
        return String::new();
    }
    let mut label = format!("[x{count}");
    let first_time = byte_prefix(group.first_time(), TO_THE_MINUTE_LEN);
    let last_time = byte_prefix(&example.time, TO_THE_MINUTE_LEN);
    if group.is_error() && first_time < last_time {
        let since = without_shared_date(first_time, last_time);
        label.push_str(&format!(" since {since}"));
    }
    let statuses = group.statuses();
    if statuses.len() > 1 {
        let statuses: Vec<String> = statuses.iter().map(u16::to_string).collect();
        label.push_str(&format!(" status {}", statuses.join("/")));
    }
    label + "] "
}
