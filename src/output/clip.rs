//! Text of any length in bounded memory, and its cut to a budget.

use std::collections::VecDeque;

use super::failures::Failures;
use crate::base::{TextSize, byte_prefix, plain_line};

/// Room for the line that says what was left out.
const NOTICE: TextSize = TextSize {
    bytes: 400,
    lines: 1,
};

#[derive(Clone, Debug)]
struct Row {
    start: String,
    characters: usize,
}

/// The first and the last lines of a stream, and a count of all.
#[derive(Clone, Debug)]
pub struct Clip {
    room: TextSize,
    head: Vec<Row>,
    head_bytes: usize,
    tail: VecDeque<Row>,
    tail_bytes: usize,
    lines: usize,
    unfinished: Option<Row>,
    /// For a program's own text. It looks at a line only once that may be cut.
    pub failures: Option<Failures>,
}

/// What a cut leaves out. Lines and columns count from 1.
#[derive(Debug, PartialEq)]
pub enum Gap {
    Lines {
        first: usize,
        last: usize,
    },
    Columns {
        first: usize,
        missing: usize,
        more_lines: usize,
    },
}

impl Clip {
    pub fn new(room: TextSize) -> Self {
        Self {
            room,
            head: Vec::new(),
            head_bytes: 0,
            tail: VecDeque::new(),
            tail_bytes: 0,
            lines: 0,
            unfinished: None,
            failures: None,
        }
    }

    pub fn push(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            let mut line = self.unfinished.take().unwrap_or(Row {
                start: String::new(),
                characters: 0,
            });
            let content = piece.strip_suffix('\n').unwrap_or(piece);
            line.start += byte_prefix(
                content,
                (self.room.bytes + 4).saturating_sub(line.start.len()),
            );
            line.characters += content.chars().count();
            if piece.ends_with('\n') {
                self.store(line)
            } else {
                self.unfinished = Some(line)
            }
        }
    }

    pub fn close(&mut self) {
        if let Some(line) = self.unfinished.take() {
            self.store(line);
        }
    }

    fn store(&mut self, line: Row) {
        self.lines += 1;
        if self.head.len() < self.room.lines && self.head_bytes <= self.room.bytes {
            self.head_bytes += line.start.len() + 1;
            return self.head.push(line);
        }
        self.tail_bytes += line.start.len() + 1;
        self.tail.push_back(line);
        while (self.tail.len() > self.room.lines || self.tail_bytes > self.room.bytes)
            && let Some(dropped) = self.tail.pop_front()
        {
            self.tail_bytes -= dropped.start.len() + 1;
            if let Some(failures) = &mut self.failures {
                let unseen = self.head.iter().skip(failures.seen).chain([&dropped]);
                unseen.for_each(|row| failures.take(failures.seen + 1, &row.start));
            }
        }
    }

    /// The room that showing everything takes, or more than any budget if not all was kept.
    pub fn need(&self) -> TextSize {
        let bytes: usize = self
            .head
            .iter()
            .map(|line| plain_line(&line.start).len() + 1)
            .sum();
        if self.lines > self.head.len()
            || self
                .head
                .iter()
                .any(|line| line.start.len() > self.room.bytes)
        {
            return TextSize {
                bytes: bytes.max(self.room.bytes + 1),
                lines: self.lines,
            };
        }
        TextSize {
            bytes,
            lines: self.lines,
        }
    }

    /// With `keep_end`, a third of the room goes to the last lines, where programs say how they ended.
    pub fn render(
        &self,
        budget: TextSize,
        keep_end: bool,
        notice: impl Fn(Gap) -> String,
    ) -> String {
        if budget.holds(self.need()) {
            return take(self.head.iter(), budget).concat();
        }
        let room = budget.less(NOTICE);
        let (mut start, mut gap, mut end) = self.cut(room, keep_end);
        let mut results = String::new();
        if let (Some(mut failures), Gap::Lines { first, last }, true) =
            (self.failures.clone(), &gap, keep_end)
        {
            let unseen = self.head.iter().skip(failures.seen).chain(&self.tail);
            unseen.for_each(|row| failures.take(failures.seen + 1, &row.start));
            let share = room.percent(60);
            if !failures.among(&(*first..=*last), share).is_empty() {
                (start, gap, end) = self.cut(room.less(share), keep_end);
            }
            if let Gap::Lines { first, last } = gap {
                let used = TextSize::of(&start).plus(TextSize::of(&end));
                results = failures.among(&(first..=last), room.less(used));
            }
        }
        format!(
            "{start}{}\n{results}{end}",
            byte_prefix(&notice(gap), NOTICE.bytes - 1)
        )
    }

    /// The first lines, what is left out, and the last lines.
    fn cut(&self, room: TextSize, keep_end: bool) -> (String, Gap, String) {
        let has_gap = self.lines > self.head.len() + self.tail.len();
        let last_lines = self
            .tail
            .iter()
            .rev()
            .chain(self.head.iter().skip(1).rev().filter(|_| !has_gap));
        let mut end = if keep_end {
            take(last_lines, room.share(3))
        } else {
            Vec::new()
        };
        end.reverse();
        let room = room.less(TextSize {
            bytes: end.iter().map(String::len).sum(),
            lines: end.len(),
        });
        let mut start = take(self.head.iter().take(self.lines - end.len()), room);
        let gap = match self.head.first() {
            Some(line) if start.is_empty() && plain_line(&line.start).len() >= room.bytes => {
                let shown = fitting_prefix(&line.start, room.bytes.saturating_sub(1));
                start.push(plain_line(shown) + "\n");
                let count = shown.chars().count();
                Gap::Columns {
                    first: count + 1,
                    missing: line.characters.saturating_sub(count),
                    more_lines: self.lines - end.len() - 1,
                }
            }
            _ => Gap::Lines {
                first: start.len() + 1,
                last: self.lines - end.len(),
            },
        };
        (start.concat(), gap, end.concat())
    }
}

/// Escaping makes text longer, so the part that fits is found by shrinking.
fn fitting_prefix(text: &str, bytes: usize) -> &str {
    let mut part = byte_prefix(text, bytes);
    while plain_line(part).len() > bytes {
        part = byte_prefix(part, part.len() * 3 / 4);
    }
    part
}

fn take<'a>(lines: impl Iterator<Item = &'a Row>, budget: TextSize) -> Vec<String> {
    let mut bytes = 0;
    let fits = |line: &Row| {
        let text = plain_line(&line.start) + "\n";
        bytes += text.len();
        (bytes <= budget.bytes && line.start.chars().count() == line.characters).then_some(text)
    };
    lines.take(budget.lines).map_while(fits).collect()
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
        let mut clip = Clip::new(BUDGET);
        clip.push(text);
        clip.close();
        clip.render(BUDGET, true, |gap| format!("{gap:?}"))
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
