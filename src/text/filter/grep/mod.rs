//! `grep`, `egrep` and `fgrep`. Input is always treated as text, and output is never coloured.
//!
//! As in GNU's manual, a line is *selected* if it matches, or with `-v` if it does not. The lines
//! around it that `-A`, `-B` and `-C` add are its *context*.

mod pattern;
mod perl;
mod posix;

use std::collections::VecDeque;

use super::bytes::{push_line, without_newline};
use super::options::{self, Arguments, BARE_NUMBER, FlagSpec};
use super::stage::{CONTINUE, DONE, Flow, LineStage, Outcome, check_buffer_size};
use pattern::{MatchScope, Pattern, PatternOptions, Syntax};

// The keys of the flags that have no short form.
const IGNORED: char = '~';
const NO_GROUP_SEPARATOR: char = '_';

const FLAGS: &[FlagSpec] = &[
    FlagSpec::switch('i', "ignore-case"),
    FlagSpec::switch('v', "invert-match"),
    FlagSpec::switch('c', "count"),
    FlagSpec::switch('n', "line-number"),
    FlagSpec::switch('o', "only-matching"),
    FlagSpec::switch('E', "extended-regexp"),
    FlagSpec::switch('F', "fixed-strings"),
    FlagSpec::switch('G', "basic-regexp"),
    FlagSpec::switch('P', "perl-regexp"),
    FlagSpec::switch('w', "word-regexp"),
    FlagSpec::switch('x', "line-regexp"),
    FlagSpec::switch('q', "quiet"),
    FlagSpec::switch('q', "silent"),
    FlagSpec::with_value('e', "regexp"),
    FlagSpec::with_value('m', "max-count"),
    FlagSpec::with_value('A', "after-context"),
    FlagSpec::with_value('B', "before-context"),
    FlagSpec::with_value('C', "context"),
    FlagSpec::switch('a', "text"),
    FlagSpec::switch('s', "no-messages"),
    FlagSpec::switch('h', "no-filename"),
    FlagSpec::switch(BARE_NUMBER, ""),
    FlagSpec::switch(NO_GROUP_SEPARATOR, "no-group-separator"),
    FlagSpec::with_optional_value(IGNORED, "color"),
    FlagSpec::with_optional_value(IGNORED, "colour"),
    FlagSpec::switch(IGNORED, "line-buffered"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum OutputMode {
    Lines,
    /// `-o`
    OnlyMatching,
    /// `-c`
    Count,
    /// `-q`
    Quiet,
}

#[derive(Clone, Copy, PartialEq)]
enum LineKind {
    Selected,
    Context,
}

#[derive(Clone, Debug)]
pub struct Grep {
    pattern: Pattern,
    output_mode: OutputMode,
    invert_match: bool,
    number_lines: bool,
    max_selected: usize,
    before_context: usize,
    after_context: usize,
    /// Print `--` between lines that are not adjacent in the input.
    separate_groups: bool,
    state: SearchState,
}

#[derive(Clone, Debug, Default)]
struct SearchState {
    line_number: usize,
    selected_count: usize,
    last_printed_number: Option<usize>,
    /// How many more lines are printed as context after the last selected line.
    after_context_left: usize,
    /// The latest lines that were not printed. They become the context of the next selected line.
    buffered_lines: VecDeque<Vec<u8>>,
    buffered_bytes: usize,
}

impl Grep {
    /// `name` is the name that grep was called by: `egrep` implies `-E`, and `fgrep` implies `-F`.
    pub fn parse(name: &str, args: &[String]) -> Result<Self, String> {
        let mut parsed = options::parse(args, FLAGS)?;
        let expressions = parsed.take_expressions();
        if expressions.is_empty() {
            return Err(
                "needs a pattern, as in grep -i error; put -e before one that begins with -"
                    .to_owned(),
            );
        }
        options::reject_files(&parsed.operands)?;
        let patterns: Vec<&str> = expressions
            .iter()
            .flat_map(|expression| expression.split('\n'))
            .collect();

        let output_mode = choose_output_mode(&parsed);
        let pattern_options = PatternOptions {
            syntax: choose_syntax(name, &parsed)?,
            scope: choose_scope(&parsed),
            ignore_case: parsed.has('i'),
            only_matching: output_mode == OutputMode::OnlyMatching,
        };
        let last_count = |keys: &[char]| {
            parsed
                .last_value(keys)
                .map(options::parse_count)
                .transpose()
        };
        let context = last_count(&['C', BARE_NUMBER])?;
        let has_context = parsed.has_any(&['A', 'B', 'C', BARE_NUMBER]);
        Ok(Self {
            pattern: Pattern::new(&patterns, pattern_options)?,
            output_mode,
            invert_match: parsed.has('v'),
            number_lines: parsed.has('n'),
            max_selected: last_count(&['m'])?.unwrap_or(usize::MAX),
            before_context: last_count(&['B'])?.or(context).unwrap_or(0),
            after_context: last_count(&['A'])?.or(context).unwrap_or(0),
            separate_groups: has_context && !parsed.has(NO_GROUP_SEPARATOR),
            state: SearchState::default(),
        })
    }

    fn selects(&self, line: &[u8]) -> bool {
        if self.state.selected_count >= self.max_selected {
            return false;
        }
        let is_match = self.pattern.is_match(line);
        if self.invert_match {
            !is_match
        } else {
            is_match
        }
    }

    /// Prints the current line if it is selected or follows a selected line closely. Otherwise
    /// buffers it, in case a selected line follows.
    fn print_with_context(&mut self, line: &[u8], is_selected: bool, out: &mut Vec<u8>) -> Flow {
        let number = self.state.line_number;
        if is_selected {
            while let Some(earlier_line) = self.state.buffered_lines.pop_front() {
                let earlier_number = number - self.state.buffered_lines.len() - 1;
                self.print(earlier_number, LineKind::Context, &earlier_line, out);
            }
            self.state.buffered_bytes = 0;
            self.state.after_context_left = self.after_context;
            self.print(number, LineKind::Selected, line, out);
        } else if self.state.after_context_left > 0 {
            self.state.after_context_left -= 1;
            self.print(number, LineKind::Context, line, out);
        } else if self.before_context > 0 {
            self.state.buffer_line(line, self.before_context)?;
        }
        CONTINUE
    }

    fn print(&mut self, number: usize, kind: LineKind, line: &[u8], out: &mut Vec<u8>) {
        let previous_number = self.state.last_printed_number.replace(number);
        let follows_gap = previous_number.is_some_and(|previous| previous + 1 < number);
        if self.separate_groups && follows_gap {
            push_line(out, b"--");
        }
        let separator = match kind {
            LineKind::Selected => ':',
            LineKind::Context => '-',
        };
        let mut print_text = |text: &[u8]| {
            if self.number_lines {
                out.extend(format!("{number}{separator}").bytes());
            }
            push_line(out, text);
        };
        // With `-v` it is the context lines that contain matches.
        let matching_kind = if self.invert_match {
            LineKind::Context
        } else {
            LineKind::Selected
        };
        if self.output_mode == OutputMode::Lines {
            print_text(line);
        } else if kind == matching_kind {
            self.pattern.for_each_match(line, print_text);
        }
    }
}

fn choose_syntax(name: &str, parsed: &Arguments) -> Result<Syntax, String> {
    let mut requested = Vec::new();
    if parsed.has('G') {
        requested.push(Syntax::Basic);
    }
    if parsed.has('E') || name == "egrep" {
        requested.push(Syntax::Extended);
    }
    if parsed.has('F') || name == "fgrep" {
        requested.push(Syntax::Fixed);
    }
    if parsed.has('P') {
        requested.push(Syntax::Perl);
    }
    match requested.as_slice() {
        [] => Ok(Syntax::Basic),
        [syntax] => Ok(*syntax),
        _ => Err("use only one of -E, -F, -G and -P".to_owned()),
    }
}

fn choose_scope(parsed: &Arguments) -> MatchScope {
    if parsed.has('x') {
        MatchScope::WholeLine
    } else if parsed.has('w') {
        MatchScope::WholeWord
    } else {
        MatchScope::Anywhere
    }
}

fn choose_output_mode(parsed: &Arguments) -> OutputMode {
    if parsed.has('q') {
        OutputMode::Quiet
    } else if parsed.has('c') {
        OutputMode::Count
    } else if parsed.has('o') {
        OutputMode::OnlyMatching
    } else {
        OutputMode::Lines
    }
}

impl SearchState {
    /// Buffers a line. If there are `max_lines` already, it replaces the oldest.
    fn buffer_line(&mut self, line: &[u8], max_lines: usize) -> Flow {
        // The oldest line's allocation is reused.
        let mut slot = Vec::new();
        if self.buffered_lines.len() == max_lines {
            slot = self.buffered_lines.pop_front().unwrap_or_default();
        }
        self.buffered_bytes -= slot.len();
        self.buffered_bytes += line.len();
        line.clone_into(&mut slot);
        self.buffered_lines.push_back(slot);
        let overhead = self.buffered_lines.len() * size_of::<Vec<u8>>();
        check_buffer_size(self.buffered_bytes + overhead)
    }
}

impl LineStage for Grep {
    fn write_line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow {
        let line = without_newline(line);
        let is_selected = self.selects(line);
        self.state.line_number += 1;
        if is_selected {
            self.state.selected_count += 1;
        }
        match self.output_mode {
            OutputMode::Quiet if is_selected => return DONE,
            OutputMode::Quiet | OutputMode::Count => {}
            OutputMode::Lines | OutputMode::OnlyMatching => {
                self.print_with_context(line, is_selected, out)?;
            }
        }
        if self.state.selected_count == self.max_selected && self.state.after_context_left == 0 {
            DONE
        } else {
            CONTINUE
        }
    }

    fn finish(self, out: &mut Vec<u8>) -> Outcome {
        let selected_count = self.state.selected_count;
        // With `-m0`, GNU's grep exits before it prints a count.
        if self.output_mode == OutputMode::Count && self.max_selected > 0 {
            push_line(out, selected_count.to_string().as_bytes());
        }
        if selected_count == 0 {
            Outcome::from_status(1)
        } else {
            Outcome::SUCCESS
        }
    }
}
