//! `grep`, `egrep` and `fgrep`. Input is always text, and output is never coloured.

use std::collections::VecDeque;

use super::options;
use super::options::{Flag, NUMBER};
use super::pattern::{Extent, Pattern, Syntax};
use super::stage::{ENOUGH, End, Flow, LineStage, MORE, may_hold, push_line, without_newline};

const IGNORED: char = '~';
const NO_SEPARATOR: char = '_';

const FLAGS: &[Flag] = &[
    ('i', "ignore-case"),
    ('v', "invert-match"),
    ('c', "count"),
    ('n', "line-number"),
    ('o', "only-matching"),
    ('E', "extended-regexp"),
    ('F', "fixed-strings"),
    ('G', "basic-regexp"),
    ('P', "perl-regexp"),
    ('w', "word-regexp"),
    ('x', "line-regexp"),
    ('q', "quiet"),
    ('q', "silent"),
    ('e', "regexp="),
    ('m', "max-count="),
    ('A', "after-context="),
    ('B', "before-context="),
    ('C', "context="),
    ('a', "text"),
    ('s', "no-messages"),
    ('h', "no-filename"),
    (NUMBER, ""),
    (NO_SEPARATOR, "no-group-separator"),
    (IGNORED, "color=?"),
    (IGNORED, "colour=?"),
    (IGNORED, "line-buffered"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Report {
    Lines,
    Extracts,
    Count,
    Nothing,
}

#[derive(Clone, Debug)]
pub struct Grep {
    pattern: Pattern,
    report: Report,
    inverts: bool,
    numbers: bool,
    most_selected: usize,
    before: usize,
    after: usize,
    separates_groups: bool,
    progress: Progress,
}

#[derive(Clone, Debug, Default)]
struct Progress {
    lines: usize,
    selected: usize,
    last_printed: Option<usize>,
    after_due: usize,
    /// Unprinted lines that the next selected line would bring along.
    recent: VecDeque<Vec<u8>>,
    recent_bytes: usize,
}

impl Grep {
    pub fn parse(name: &str, args: &[String]) -> Result<Self, String> {
        let mut parsed = options::parse(args, FLAGS)?;
        let values = |keys: &'static str| {
            parsed
                .flags
                .iter()
                .filter(move |(key, _)| keys.contains(*key))
                .map(|&(_, value)| value)
        };
        let has = |keys| values(keys).next().is_some();
        let count = |keys| values(keys).next_back().map(options::count).transpose();

        let mut patterns: Vec<&str> = values("e").collect();
        if patterns.is_empty() && !parsed.operands.is_empty() {
            patterns.push(parsed.operands.remove(0));
        }
        if patterns.is_empty() {
            return Err(
                "needs a pattern, as in grep -i error; put -e before one that begins with -"
                    .to_owned(),
            );
        }
        options::no_files(&parsed.operands)?;
        let patterns: Vec<&str> = patterns
            .iter()
            .flat_map(|pattern| pattern.split('\n'))
            .collect();

        let syntax = match (
            has("G"),
            has("E") || name == "egrep",
            has("F") || name == "fgrep",
            has("P"),
        ) {
            (_, false, false, false) => Syntax::Basic,
            (false, true, false, false) => Syntax::Extended,
            (false, false, true, false) => Syntax::Fixed,
            (false, false, false, true) => Syntax::Perl,
            _ => return Err("use only one of -E, -F, -G and -P".to_owned()),
        };
        let extent = match (has("x"), has("w")) {
            (true, _) => Extent::Line,
            (_, true) => Extent::Word,
            _ => Extent::Anywhere,
        };
        let report = match (has("q"), has("c"), has("o")) {
            (true, ..) => Report::Nothing,
            (_, true, _) => Report::Count,
            (.., true) => Report::Extracts,
            _ => Report::Lines,
        };
        let context = count("C#")?;
        Ok(Self {
            pattern: Pattern::new(
                &patterns,
                syntax,
                extent,
                has("i"),
                report == Report::Extracts,
            )?,
            report,
            inverts: has("v"),
            numbers: has("n"),
            most_selected: count("m")?.unwrap_or(usize::MAX),
            before: count("B")?.or(context).unwrap_or(0),
            after: count("A")?.or(context).unwrap_or(0),
            separates_groups: has("ABC#") && !has("_"),
            progress: Progress::default(),
        })
    }

    /// `mark` follows the line number: `:` on a selected line, `-` on context.
    fn print(&mut self, number: usize, mark: char, line: &[u8], out: &mut Vec<u8>) {
        let previous = self.progress.last_printed.replace(number);
        if self.separates_groups && previous.is_some_and(|previous| previous + 1 < number) {
            push_line(out, b"--");
        }
        let mut print = |text: &[u8]| {
            if self.numbers {
                out.extend(format!("{number}{mark}").bytes());
            }
            push_line(out, text);
        };
        if self.report == Report::Lines {
            print(line);
        } else if (mark == ':') != self.inverts {
            self.pattern.extracts(line, print);
        }
    }

    fn print_with_context(&mut self, line: &[u8], is_selected: bool, out: &mut Vec<u8>) -> Flow {
        let number = self.progress.lines;
        if is_selected {
            while let Some(earlier) = self.progress.recent.pop_front() {
                self.print(number - self.progress.recent.len() - 1, '-', &earlier, out);
            }
            self.progress.recent_bytes = 0;
            self.progress.after_due = self.after;
            self.print(number, ':', line, out);
        } else if self.progress.after_due > 0 {
            self.progress.after_due -= 1;
            self.print(number, '-', line, out);
        } else if self.before > 0 {
            self.progress.remember(line, self.before)?;
        }
        MORE
    }
}

impl Progress {
    fn remember(&mut self, line: &[u8], most: usize) -> Flow {
        let mut slot = Vec::new();
        if self.recent.len() == most {
            slot = self.recent.pop_front().unwrap_or_default();
        }
        self.recent_bytes = self.recent_bytes - slot.len() + line.len();
        line.clone_into(&mut slot);
        self.recent.push_back(slot);
        may_hold(self.recent_bytes + self.recent.len() * size_of::<Vec<u8>>())
    }
}

impl LineStage for Grep {
    fn line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow {
        let line = without_newline(line);
        let is_selected = self.progress.selected < self.most_selected
            && self.pattern.is_match(line) != self.inverts;
        self.progress.lines += 1;
        self.progress.selected += usize::from(is_selected);
        match self.report {
            Report::Nothing if is_selected => return ENOUGH,
            Report::Nothing | Report::Count => {}
            Report::Lines | Report::Extracts => self.print_with_context(line, is_selected, out)?,
        }
        if self.progress.selected == self.most_selected && self.progress.after_due == 0 {
            ENOUGH
        } else {
            MORE
        }
    }

    fn finish(self, out: &mut Vec<u8>) -> End {
        if self.report == Report::Count && self.most_selected > 0 {
            push_line(out, self.progress.selected.to_string().as_bytes());
        }
        End::status(i32::from(self.progress.selected == 0))
    }
}
