//! The lines of a test run that a cut must not lose: its summary, what failed, and why.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::bytes::RegexSet;

use crate::base::{TextSize, plain_line, truncate};

const SUMMARY: &str = r"(?x-u) \b\d+\ (?:passed|failed|passing|failing)\b | ^Ran\ \d+\ tests?\ in\ | ^FAILED\ \( | ^test\ result:
    | ^\d+\ (?:examples|runs|tests),\ .*\ failures? | Tests\ run:\ \d+,\ Failures:\ [1-9] | ^(?:\#|\xE2\x84\xB9)\ (?:pass|fail)\ \d
    | ^Tests:\ +\d | ^FAIL\s+\S+\s+[\d.]+s | ^Failures:$ | ^There\ (?:was|were)\ \d+\ (?:failure|error)";
/// pytest, unittest, Jest and Vitest, TAP, Go, cargo, RSpec and JUnit.
const FAILURE: &str = r"(?x-u) ^(?:FAILED|ERROR)\ \S+(?:::|\.py) | ^_{3,}\ \S.*\ _{3,}$ | ^\S+::\S+\ (?:FAILED|ERROR)
    | ^(?:FAIL|ERROR):\ \w+\ \( | ^\s*(?:\xE2\x97\x8F|\xE2\x9C[\x95\x96]|FAIL)\ +\S | ^\s*not\ ok\ \d | ^\s*---\ FAIL:
    | ^test\ .*\ \.\.\.\ FAILED | ^----\ .*\ stdout\ ----$ | ^rspec\ \./ | <<<\ (?:FAILURE|ERROR)!";
/// Mocha, RSpec and PHPUnit. Other programs number their lines too.
const NUMBERED: &str = r"(?-u)^\s*\d+\) \S";
const CAUSE: &str = r"(?x-u) ^E\ {2,}\S | (?:Assertion|Error|Exception)\w*(?::|\ \[) | panic(?:ked\ at|:) | Failure/Error
    | ^\s*(?:[Ee]xpected|[Rr]eceived|actual|left|right|error|got)\b.{0,8}: | ^\s*\S+\.\w+:\d+:\ ";
/// For each rank.
const MAX_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 200;
/// After the name of a failure, a cause is sought for so many lines, and the first few are kept in any case.
const REACH: usize = 200;
const CONTEXT: usize = 4;

static PATTERNS: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new([SUMMARY, FAILURE, NUMBERED, CAUSE]).unwrap_or_default());

#[derive(Clone, Debug, Default)]
pub struct Failures {
    /// With their numbers, in the order in which room is given: summary, names, causes, context.
    ranks: [Vec<(usize, String)>; 4],
    /// The last line that was looked at, and the last that named a failure.
    pub seen: usize,
    named_at: Option<usize>,
}

impl Failures {
    pub fn take(&mut self, number: usize, line: &str) {
        let (line, is_test_run) = (
            plain_line(&truncate(line, MAX_LINE_BYTES)),
            self.ranks.iter().any(|it| !it.is_empty()),
        );
        let (found, since) = (
            PATTERNS.matches(line.as_bytes()),
            self.named_at.map(|at| number - at),
        );
        self.seen = number;
        let rank = match (found.iter().next(), since) {
            (Some(0), _) => 0,
            (Some(1), _) => 1,
            (Some(2), _) if is_test_run => 1,
            (Some(3), Some(..=REACH)) => 2,
            (_, Some(..=CONTEXT))
                if line.contains(char::is_alphabetic) && !line.contains("PASSED") =>
            {
                3
            }
            _ => return,
        };
        if rank == 1 {
            self.named_at = Some(number);
        }
        if let Some(lines) = self.ranks.get_mut(rank).filter(|it| it.len() < MAX_LINES) {
            lines.push((number, line.trim_matches([' ', '_', '=']).into()));
        }
    }

    /// Those among these lines that fit, in their order. Empty if none matters.
    pub fn among(&self, gap: &RangeInclusive<usize>, mut room: TextSize) -> String {
        let (mut shown, mut texts, mut missing) = (Vec::new(), HashSet::new(), 0);
        room = room.less(TextSize {
            bytes: 80,
            lines: 1,
        });
        for (rank, lines) in self.ranks.iter().enumerate() {
            // Names alone must not crowd out every cause.
            let mut share = if rank == 1 { room.percent(65) } else { room };
            for (number, text) in lines
                .iter()
                .filter(|it| gap.contains(&it.0) && (rank > 1 || texts.insert(&it.1)))
            {
                let line = format!("{number}: {text}\n");
                let need = TextSize::of(&line);
                if share.holds(need) {
                    (share, room) = (share.less(need), room.less(need));
                    shown.push((number, line));
                } else {
                    missing += usize::from(rank < 3);
                }
            }
        }
        shown.sort();
        let heading = match missing {
            _ if shown.is_empty() => return String::new(),
            0 => "[the test results among them, by line:]\n",
            _ => "[some of the test results among them, by line:]\n",
        };
        [heading.to_owned()]
            .into_iter()
            .chain(shown.into_iter().map(|it| it.1))
            .collect()
    }
}
