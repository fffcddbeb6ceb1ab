//! Picks out the lines of a test run that must survive a cut: its summary, what failed, and why.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::bytes::RegexSet;

use crate::base::{TextSize, plain_line, truncate};

/// The totals of a run, such as `3 passed` or `Ran 5 tests in`. The bytes `E2 84 B9` are `ℹ`.
const SUMMARY: &str = r"(?x-u) \b\d+\ (?:passed|failed|passing|failing)\b | ^Ran\ \d+\ tests?\ in\ | ^FAILED\ \( | ^test\ result:
    | ^\d+\ (?:examples|runs|tests),\ .*\ failures? | Tests\ run:\ \d+,\ Failures:\ [1-9] | ^(?:\#|\xE2\x84\xB9)\ (?:pass|fail)\ \d
    | ^Tests:\ +\d | ^FAIL\s+\S+\s+[\d.]+s | ^Failures:$ | ^There\ (?:was|were)\ \d+\ (?:failure|error)";
/// The name of a failed test in pytest, unittest, Jest and Vitest, TAP, Go, cargo, RSpec and JUnit.
/// The escaped bytes are `●`, `✕` and `✖`.
const FAILURE: &str = r"(?x-u) ^(?:FAILED|ERROR)\ \S+(?:::|\.py) | ^_{3,}\ \S.*\ _{3,}$ | ^\S+::\S+\ (?:FAILED|ERROR)
    | ^(?:FAIL|ERROR):\ \w+\ \( | ^\s*(?:\xE2\x97\x8F|\xE2\x9C[\x95\x96]|FAIL)\ +\S | ^\s*not\ ok\ \d | ^\s*---\ FAIL:
    | ^test\ .*\ \.\.\.\ FAILED | ^----\ .*\ stdout\ ----$ | ^rspec\ \./ | <<<\ (?:FAILURE|ERROR)!";
/// The name of a failed test in Mocha, RSpec and PHPUnit: `1) name`. Other programs number their
/// lines too, so this counts only once some other line has shown that the text is a test run.
const NUMBERED: &str = r"(?-u)^\s*\d+\) \S";
/// Why a test failed: an assertion, an exception, a panic, a compared value or a `file:line:`.
const CAUSE: &str = r"(?x-u) ^E\ {2,}\S | (?:Assertion|Error|Exception)\w*(?::|\ \[) | panic(?:ked\ at|:) | Failure/Error
    | ^\s*(?:[Ee]xpected|[Rr]eceived|actual|left|right|error|got)\b.{0,8}: | ^\s*\S+\.\w+:\d+:\ ";

static PATTERNS: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new([SUMMARY, FAILURE, NUMBERED, CAUSE]).unwrap_or_default());
/// The index of each pattern in `PATTERNS`. Of several that match a line, the first one counts.
const SUMMARY_INDEX: usize = 0;
const FAILURE_INDEX: usize = 1;
const NUMBERED_INDEX: usize = 2;
const CAUSE_INDEX: usize = 3;

const MAX_LINES_PER_KIND: usize = 400;
const MAX_LINE_BYTES: usize = 200;
/// A cause counts up to this many lines after the name of a failed test.
const MAX_CAUSE_DISTANCE: usize = 200;
/// This many lines after the name of a failed test are retained even if they match no pattern.
const CONTEXT_LINES: usize = 4;
/// The names of failed tests get only this share of the budget, so that they leave some for causes.
const FAILED_TESTS_PERCENT: usize = 65;
const HEADING_SIZE: TextSize = TextSize {
    bytes: 80,
    lines: 1,
};

#[derive(Clone, Copy, PartialEq)]
enum LineKind {
    Summary,
    FailedTest,
    Cause,
    Context,
}

impl LineKind {
    /// The order in which the kinds get their part of the budget.
    const BY_PRIORITY: [Self; 4] = [Self::Summary, Self::FailedTest, Self::Cause, Self::Context];
}

#[derive(Clone, Debug)]
struct NumberedLine {
    number: usize,
    text: String,
}

/// The lines of a text that report on a test run.
#[derive(Clone, Debug, Default)]
pub struct TestResults {
    /// One list for each `LineKind`, in order of priority.
    lines_by_kind: [Vec<NumberedLine>; 4],
    scanned_lines: usize,
    /// The number of the last line that named a failed test.
    last_failed_test: Option<usize>,
}

impl TestResults {
    pub fn scanned_lines(&self) -> usize {
        self.scanned_lines
    }

    /// Examines the next line of the text, and retains it if it reports on a test run.
    pub fn scan(&mut self, line: &str) {
        self.scanned_lines += 1;
        let number = self.scanned_lines;
        let line = plain_line(&truncate(line, MAX_LINE_BYTES));
        let Some(kind) = self.classify(&line, number) else {
            return;
        };
        if kind == LineKind::FailedTest {
            self.last_failed_test = Some(number);
        }
        if let Some(lines) = self.lines_by_kind.get_mut(kind as usize)
            && lines.len() < MAX_LINES_PER_KIND
        {
            let text = line.trim_matches([' ', '_', '=']).into();
            lines.push(NumberedLine { number, text });
        }
    }

    fn classify(&self, line: &str, number: usize) -> Option<LineKind> {
        let is_test_run = self.lines_by_kind.iter().any(|lines| !lines.is_empty());
        let follows_failure_within = |max_distance: usize| {
            self.last_failed_test
                .is_some_and(|failure| number - failure <= max_distance)
        };
        match PATTERNS.matches(line.as_bytes()).iter().next() {
            Some(SUMMARY_INDEX) => Some(LineKind::Summary),
            Some(FAILURE_INDEX) => Some(LineKind::FailedTest),
            Some(NUMBERED_INDEX) if is_test_run => Some(LineKind::FailedTest),
            Some(CAUSE_INDEX) if follows_failure_within(MAX_CAUSE_DISTANCE) => {
                Some(LineKind::Cause)
            }
            _ if follows_failure_within(CONTEXT_LINES) && is_useful_context(line) => {
                Some(LineKind::Context)
            }
            _ => None,
        }
    }

    /// Lists the results within the line numbers `gap`, as many as fit, under a heading.
    ///
    /// Returns an empty string if there are none, or if none fits.
    pub fn render(&self, gap: RangeInclusive<usize>, budget: TextSize) -> String {
        let mut budget = budget.minus(HEADING_SIZE);
        let mut shown = Vec::new();
        let mut seen_texts = HashSet::new();
        let mut is_complete = true;
        for (kind, lines) in LineKind::BY_PRIORITY.into_iter().zip(&self.lines_by_kind) {
            let mut kind_budget = match kind {
                LineKind::FailedTest => budget.percent(FAILED_TESTS_PERCENT),
                _ => budget,
            };
            let is_shown_once = matches!(kind, LineKind::Summary | LineKind::FailedTest);
            for line in lines.iter().filter(|line| gap.contains(&line.number)) {
                if is_shown_once && !seen_texts.insert(&line.text) {
                    continue;
                }
                let number = line.number;
                let text = format!("{number}: {}\n", line.text);
                let size = TextSize::of(&text);
                if kind_budget.fits(size) {
                    kind_budget = kind_budget.minus(size);
                    budget = budget.minus(size);
                    shown.push(NumberedLine { number, text });
                } else if kind != LineKind::Context {
                    is_complete = false;
                }
            }
        }
        if shown.is_empty() {
            return String::new();
        }

        shown.sort_by_key(|line| line.number);
        let heading = if is_complete {
            "[the test results among them, by line:]\n"
        } else {
            "[some of the test results among them, by line:]\n"
        };
        let list: String = shown.into_iter().map(|line| line.text).collect();
        format!("{heading}{list}")
    }
}

fn is_useful_context(line: &str) -> bool {
    line.contains(char::is_alphabetic) && !line.contains("PASSED")
}
