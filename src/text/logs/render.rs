//! The text of a digest.

use super::Options;
use super::example::Example;
use super::group::{Group, fold};
use super::kinds::Kinds;
use super::select::Selection;
use super::text::push_clipped;
use super::vocabulary::Severity;
use crate::base::{Size, plural, prefix};

/// An example of routine lines is cut to this.
const ROUTINE_BYTES: usize = 480;
const DAY: usize = "2000-01-01".len();
const MINUTE: usize = "2000-01-01T00:00".len();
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
        let time = prefix(time, SECOND);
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
        format!("{lines}{span}. [xN]: last of N alike\n")
    }
}

/// `time` without its date, if that is the date of `other`.
fn beside<'a>(time: &'a str, other: &str) -> &'a str {
    time.strip_prefix(prefix(other, DAY + 1)).unwrap_or(time)
}

pub struct Layout<'a>(pub &'a Options);

impl Layout<'_> {
    pub fn room(&self) -> Size {
        Size {
            bytes: self.0.max_bytes,
            lines: self.0.max_lines,
        }
    }

    /// One source keeps its order of arrival. Several are merged by time.
    pub fn position<'e>(&self, example: &'e Example) -> (&'e str, usize) {
        let merges = self.0.sources.len() > 1;
        (if merges { &example.time } else { "" }, example.order)
    }

    pub fn row(&self, example: &Example, label: &str) -> String {
        self.clipped_row(example, label, self.0.max_bytes / 3)
    }

    pub fn clipped_row(&self, example: &Example, label: &str, limit: usize) -> String {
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
        push_clipped(&mut row, &example.text, example.full_len, limit);
        row.push('\n');
        row
    }

    /// A row that stands for `count` entries of `group`.
    pub fn counted_row(&self, group: &Group<'_>, example: &Example, count: usize) -> String {
        if count <= 1 {
            return self.row(example, "");
        }
        let mut label = format!("[x{count}");
        let is_severe = group.class().severity >= Severity::Error;
        let (first, last) = (
            prefix(group.first_time(), MINUTE),
            prefix(&example.time, MINUTE),
        );
        if is_severe && first < last {
            label.push_str(&format!(" since {}", beside(first, last)));
        }
        let statuses = group.statuses();
        if statuses.len() > 1 {
            let statuses: Vec<String> = statuses.keys().map(u16::to_string).collect();
            label.push_str(&format!(" status {}", statuses.join("/")));
        }
        label.push_str("] ");
        if is_severe {
            self.row(example, &label)
        } else {
            self.clipped_row(example, &label, ROUTINE_BYTES.min(self.0.max_bytes / 3))
        }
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
        let groups = fold(kinds.sorted(), &kinds.words);
        let heading = extent.heading();
        let forgot = kinds.forgotten_lines > 0;
        let longest_closing = self.closing(extent.lines + 1, extent.lines, forgot);
        let frame = Size::of(&heading).plus(Size::of(&longest_closing));
        let chosen = Selection::choose(&groups, &kinds.words, self, self.room().less(frame));

        let mut rows = Vec::new();
        let mut unrepresented = kinds.forgotten_lines;
        let mut shown_lines = 0;
        for (index, group) in groups.iter().enumerate() {
            let Some((earliest, later)) = chosen.get(&index).and_then(|all| all.split_last())
            else {
                unrepresented += group.lines();
                continue;
            };
            let count = group.count.saturating_sub(later.len());
            rows.push((*earliest, self.counted_row(group, earliest, count)));
            rows.extend(
                later
                    .iter()
                    .map(|example| (*example, self.row(example, ""))),
            );
            shown_lines += later.len() + earliest.text.lines().count();
        }
        rows.sort_by_key(|(example, _)| self.position(example));
        let body: String = rows.into_iter().map(|(_, row)| row).collect();
        let left_out = extent.lines.saturating_sub(shown_lines).max(unrepresented);
        let closing = self.closing(left_out, unrepresented, forgot);
        self.bounded(&format!("{heading}{body}{closing}"))
    }

    /// For bounds too small for even the heading and the hint.
    fn bounded(&self, text: &str) -> String {
        let lines = prefix(text, self.0.max_bytes).split_inclusive('\n');
        lines.take(self.0.max_lines).collect()
    }
}
