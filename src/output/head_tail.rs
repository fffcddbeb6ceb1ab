//! Holds text of any length in bounded memory, and cuts it to a budget.
//!
//! Only the first lines (the *head*) and the last lines (the *tail*) are retained. Text that does
//! not fit is rendered as its start, a notice about the *gap*, any test results from within the
//! gap, and its end.

use std::collections::VecDeque;

use super::test_results::TestResults;
use crate::base::{TextSize, byte_prefix, plain_line};

/// The space reserved for the line that says what was left out.
const NOTICE_SIZE: TextSize = TextSize {
    bytes: 400,
    lines: 1,
};
/// A line is stored up to one character past the limit, which shows that it is too long.
const MAX_CHAR_BYTES: usize = 4;
/// The share of the budget that is set aside for test results, if the gap holds any.
const TEST_RESULTS_PERCENT: usize = 60;

#[derive(Clone, Debug, Default)]
struct Line {
    /// The line without its newline, or just its start if it is too long.
    text: String,
    /// The number of characters in the whole line.
    char_count: usize,
}

impl Line {
    fn bytes_with_newline(&self) -> usize {
        self.text.len() + 1
    }

    fn is_complete(&self) -> bool {
        self.text.chars().count() == self.char_count
    }
}

/// The first and the last lines of a stream, and a count of all its lines.
#[derive(Clone, Debug)]
pub struct HeadTail {
    /// How much the head holds, and the tail as well.
    limit: TextSize,
    head: Vec<Line>,
    head_bytes: usize,
    tail: VecDeque<Line>,
    tail_bytes: usize,
    line_count: usize,
    /// The last line, until its newline arrives.
    partial_line: Option<Line>,
    /// Present for a program's own text. A line is scanned only once it might be cut.
    test_results: Option<TestResults>,
}

/// What a cut leaves out. Lines and columns count from 1.
#[derive(Debug, PartialEq)]
pub enum Gap {
    Lines {
        first: usize,
        last: usize,
    },
    /// Not even the first line fits. It lacks `missing` characters from column `first` on, and the
    /// `more_lines` after it are left out too.
    Columns {
        first: usize,
        missing: usize,
        more_lines: usize,
    },
}

/// A text with its middle left out.
struct Excerpt {
    start: String,
    gap: Gap,
    end: String,
}

impl HeadTail {
    pub fn new(limit: TextSize) -> Self {
        Self {
            limit,
            head: Vec::new(),
            head_bytes: 0,
            tail: VecDeque::new(),
            tail_bytes: 0,
            line_count: 0,
            partial_line: None,
            test_results: None,
        }
    }

    pub fn from_text(text: &str, limit: TextSize) -> Self {
        let mut buffer = Self::new(limit);
        buffer.push(text);
        buffer.end_line();
        buffer
    }

    /// Makes [`Self::render`] show the results of a test run even if they fall into the gap.
    pub fn track_test_results(&mut self) {
        self.test_results.get_or_insert_default();
    }

    /// Appends text, which may start or end in the middle of a line.
    pub fn push(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            let mut line = self.partial_line.take().unwrap_or_default();
            let content = piece.strip_suffix('\n').unwrap_or(piece);
            let free_bytes = (self.limit.bytes + MAX_CHAR_BYTES).saturating_sub(line.text.len());
            line.text += byte_prefix(content, free_bytes);
            line.char_count += content.chars().count();
            if piece.ends_with('\n') {
                self.push_line(line);
            } else {
                self.partial_line = Some(line);
            }
        }
    }

    /// Ends the last line, if it has no newline yet. Until then, that line is not rendered.
    pub fn end_line(&mut self) {
        if let Some(line) = self.partial_line.take() {
            self.push_line(line);
        }
    }

    fn push_line(&mut self, line: Line) {
        self.line_count += 1;
        if self.head.len() < self.limit.lines && self.head_bytes <= self.limit.bytes {
            self.head_bytes += line.bytes_with_newline();
            self.head.push(line);
            return;
        }

        self.tail_bytes += line.bytes_with_newline();
        self.tail.push_back(line);
        while (self.tail.len() > self.limit.lines || self.tail_bytes > self.limit.bytes)
            && let Some(dropped) = self.tail.pop_front()
        {
            self.tail_bytes -= dropped.bytes_with_newline();
            if let Some(results) = &mut self.test_results {
                let unscanned_head = self.head.iter().skip(results.scanned_lines());
                for line in unscanned_head.chain([&dropped]) {
                    results.scan(&line.text);
                }
            }
        }
    }

    /// Returns the budget that it takes to show everything.
    ///
    /// If the head does not hold all of the text, the result exceeds the limit.
    pub fn full_size(&self) -> TextSize {
        let rendered_bytes = |line: &Line| plain_line(&line.text).len() + 1;
        let mut bytes: usize = self.head.iter().map(rendered_bytes).sum();
        let is_too_long = |line: &Line| line.text.len() > self.limit.bytes;
        if self.line_count > self.head.len() || self.head.iter().any(is_too_long) {
            bytes = bytes.max(self.limit.bytes + 1);
        }
        TextSize {
            bytes,
            lines: self.line_count,
        }
    }

    /// Returns the text, cut to `budget`. `notice` makes the line that takes the place of the gap.
    ///
    /// With `shows_tail`, a third of the budget goes to the last lines, where programs say how they ended.
    pub fn render(
        &self,
        budget: TextSize,
        shows_tail: bool,
        notice: impl Fn(Gap) -> String,
    ) -> String {
        if budget.fits(self.full_size()) {
            return fitting_lines(self.head.iter(), budget).concat();
        }

        let budget = budget.minus(NOTICE_SIZE);
        let mut excerpt = self.excerpt(budget, shows_tail);
        let mut results_text = String::new();
        if shows_tail
            && let Gap::Lines { first, last } = excerpt.gap
            && let Some(results) = self.all_test_results()
        {
            let reserved = budget.percent(TEST_RESULTS_PERCENT);
            if !results.render(first..=last, reserved).is_empty() {
                excerpt = self.excerpt(budget.minus(reserved), shows_tail);
            }
            if let Gap::Lines { first, last } = excerpt.gap {
                let used = TextSize::of(&excerpt.start).plus(TextSize::of(&excerpt.end));
                results_text = results.render(first..=last, budget.minus(used));
            }
        }

        let Excerpt { start, gap, end } = excerpt;
        let notice = notice(gap);
        let notice = byte_prefix(&notice, NOTICE_SIZE.bytes - 1);
        format!("{start}{notice}\n{results_text}{end}")
    }

    /// Returns the test results of the whole text, or `None` if they are not tracked.
    fn all_test_results(&self) -> Option<TestResults> {
        let mut results = self.test_results.clone()?;
        let unscanned_head = self.head.iter().skip(results.scanned_lines());
        for line in unscanned_head.chain(&self.tail) {
            results.scan(&line.text);
        }
        Some(results)
    }

    fn excerpt(&self, budget: TextSize, shows_tail: bool) -> Excerpt {
        let end = if shows_tail {
            self.last_lines(budget.divided_by(3))
        } else {
            Vec::new()
        };
        let start_budget = budget.minus(TextSize {
            bytes: end.iter().map(String::len).sum(),
            lines: end.len(),
        });
        let lines_before_end = self.line_count - end.len();
        let start = fitting_lines(self.head.iter().take(lines_before_end), start_budget);

        if start.is_empty()
            && let Some(first_line) = self.head.first()
            && plain_line(&first_line.text).len() >= start_budget.bytes
        {
            let shown = fitting_prefix(&first_line.text, start_budget.bytes.saturating_sub(1));
            let shown_chars = shown.chars().count();
            return Excerpt {
                start: plain_line(shown) + "\n",
                gap: Gap::Columns {
                    first: shown_chars + 1,
                    missing: first_line.char_count.saturating_sub(shown_chars),
                    more_lines: lines_before_end - 1,
                },
                end: end.concat(),
            };
        }
        Excerpt {
            start: start.concat(),
            gap: Gap::Lines {
                first: start.len() + 1,
                last: lines_before_end,
            },
            end: end.concat(),
        }
    }

    /// Returns as many of the last lines as fit, but never the first line of the head.
    fn last_lines(&self, budget: TextSize) -> Vec<String> {
        let has_dropped_lines = self.line_count > self.head.len() + self.tail.len();
        let adjoining_head = if has_dropped_lines {
            &[]
        } else {
            self.head.get(1..).unwrap_or_default()
        };
        let backwards = adjoining_head.iter().chain(&self.tail).rev();
        let mut lines = fitting_lines(backwards, budget);
        lines.reverse();
        lines
    }
}

/// Returns a start of `text` that has at most `max_bytes` even once its control characters are escaped.
fn fitting_prefix(text: &str, max_bytes: usize) -> &str {
    let mut prefix = byte_prefix(text, max_bytes);
    while plain_line(prefix).len() > max_bytes {
        prefix = byte_prefix(prefix, prefix.len() * 3 / 4);
    }
    prefix
}

/// Renders lines, each with its newline, up to the first one that does not fit whole.
fn fitting_lines<'a>(lines: impl Iterator<Item = &'a Line>, budget: TextSize) -> Vec<String> {
    let mut rendered = Vec::new();
    let mut bytes = 0;
    for line in lines.take(budget.lines) {
        let text = plain_line(&line.text) + "\n";
        bytes += text.len();
        if bytes > budget.bytes || !line.is_complete() {
            break;
        }
        rendered.push(text);
    }
    rendered
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BUDGET: TextSize = TextSize {
        bytes: 1000,
        lines: 10,
    };

    fn cut(text: &str) -> String {
        HeadTail::from_text(text, BUDGET).render(BUDGET, true, |gap| format!("{gap:?}"))
    }

    #[test]
    fn counts_exactly_the_lines_that_it_leaves_out() {
        let text: String = (1..=50).map(|number| format!("{number}\n")).collect();
        assert_eq!(
            cut(&text),
            "1\n2\n3\n4\n5\n6\nLines { first: 7, last: 47 }\n48\n49\n50\n"
        );
    }

    #[test]
    fn a_line_longer_than_the_budget_shows_its_start() {
        assert_eq!(
            cut(&"x".repeat(5000)),
            format!(
                "{}\nColumns {{ first: 600, missing: 4401, more_lines: 0 }}\n",
                "x".repeat(599)
            )
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn never_exceeds_the_budget(lines in prop::collection::vec("[aé\u{7}]{0,700}", 0..30)) {
            let shown = cut(&lines.join("\n"));
            prop_assert!(shown.len() <= BUDGET.bytes && shown.lines().count() <= BUDGET.lines);
        }
    }
}
