//! `head` and `tail`: split the input at a count of lines or bytes, and print one side.
//!
//! A split that is counted from the start needs no buffer. One that is counted from the end buffers
//! as much as the count covers, since any chunk may be the last.

use std::collections::VecDeque;

use super::bytes::{count_newlines, split_at_most};
use super::options::{self, BARE_NUMBER, FlagSpec};
use super::stage::{CONTINUE, DONE, Flow, Outcome, Stage, check_buffer_size};

const FLAGS: &[FlagSpec] = &[
    FlagSpec::with_value('n', "lines"),
    FlagSpec::with_value('c', "bytes"),
    FlagSpec::switch('q', "quiet"),
    FlagSpec::switch(BARE_NUMBER, ""),
];

#[derive(Clone, Copy, Debug)]
enum Unit {
    Lines,
    Bytes,
}

/// The part of the input that is printed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    /// `head -n N`
    First,
    /// `tail -n +N`
    AllButFirst,
    /// `tail -n N`
    Last,
    /// `head -n -N`
    AllButLast,
}

#[derive(Clone, Debug)]
pub struct HeadTail {
    part: Part,
    count: usize,
    unit: Unit,
}

impl HeadTail {
    pub fn parse_head(args: &[String]) -> Result<Self, String> {
        let amount = Amount::from_args(args)?;
        let part = if amount.text.starts_with('-') {
            Part::AllButLast
        } else {
            Part::First
        };
        Ok(Self {
            part,
            count: amount.count()?,
            unit: amount.unit,
        })
    }

    pub fn parse_tail(args: &[String]) -> Result<Self, String> {
        let follows = args
            .iter()
            .any(|arg| matches!(arg.as_str(), "-f" | "-F" | "--follow"));
        if follows {
            return Err(
                "-f has no effect on a pipe; use tail -n N, or docker logs --since".to_owned(),
            );
        }
        let amount = match args {
            // `tail +3` is short for `tail -n +3`.
            [only] if only.starts_with('+') => Amount {
                unit: Unit::Lines,
                text: only,
            },
            _ => Amount::from_args(args)?,
        };
        let count = amount.count()?;
        let unit = amount.unit;
        if amount.text.starts_with('+') {
            // `+3` starts at the third, so it skips two.
            Ok(Self {
                part: Part::AllButFirst,
                count: count.saturating_sub(1),
                unit,
            })
        } else {
            Ok(Self {
                part: Part::Last,
                count,
                unit,
            })
        }
    }

    pub fn start(self) -> Box<dyn Stage> {
        let Self { part, count, unit } = self;
        match part {
            Part::First | Part::AllButFirst => Box::new(SplitFromStart {
                part,
                unit,
                remaining: count,
            }),
            Part::Last | Part::AllButLast => Box::new(SplitFromEnd {
                part,
                unit,
                count,
                buffer: VecDeque::new(),
                buffered_newlines: 0,
            }),
        }
    }
}

/// The value of `-n` or `-c` as it was typed, such as `5`, `+2` or `-1k`.
struct Amount<'a> {
    unit: Unit,
    text: &'a str,
}

impl<'a> Amount<'a> {
    /// Returns the last amount that was given, or 10 lines.
    fn from_args(args: &'a [String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        if let [operand] = parsed.operands.as_slice()
            && options::parse_count(operand).is_ok()
        {
            return Err(format!("{operand} would be a file; use -n {operand}"));
        }
        options::reject_files(&parsed.operands)?;
        let Some(flag) = parsed.flags.iter().rfind(|flag| flag.key != 'q') else {
            return Ok(Self {
                unit: Unit::Lines,
                text: "10",
            });
        };
        let unit = if flag.key == 'c' {
            Unit::Bytes
        } else {
            Unit::Lines
        };
        Ok(Self {
            unit,
            text: flag.value,
        })
    }

    /// Returns the number without its sign, multiplied by its suffix.
    fn count(&self) -> Result<usize, String> {
        let unsigned = self.text.strip_prefix(['+', '-']).unwrap_or(self.text);
        let (digits, suffix) = options::split_digits(unsigned);
        let multiplier = match suffix {
            "k" | "K" | "KiB" => 1 << 10,
            "kB" | "KB" => 1000,
            "m" | "M" | "MiB" => 1 << 20,
            "MB" => 1_000_000,
            _ => return options::parse_count(unsigned),
        };
        Ok(options::parse_count(digits)?.saturating_mul(multiplier))
    }
}

/// Prints [`Part::First`] or [`Part::AllButFirst`].
struct SplitFromStart {
    part: Part,
    unit: Unit,
    /// The lines or bytes that are still to come before the split.
    remaining: usize,
}

impl SplitFromStart {
    /// Counts down over a chunk, and returns how many of its bytes lie before the split.
    fn count_down(&mut self, input: &[u8]) -> usize {
        match self.unit {
            Unit::Bytes => {
                let length = input.len().min(self.remaining);
                self.remaining -= length;
                length
            }
            Unit::Lines => {
                let mut length = 0;
                for newline in memchr::memchr_iter(b'\n', input).take(self.remaining) {
                    length = newline + 1;
                    self.remaining -= 1;
                }
                if self.remaining == 0 {
                    length
                } else {
                    input.len()
                }
            }
        }
    }
}

impl Stage for SplitFromStart {
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow {
        let length = self.count_down(input);
        let (before, after) = split_at_most(input, length);
        if self.part == Part::AllButFirst {
            out.extend_from_slice(after);
            return CONTINUE;
        }
        out.extend_from_slice(before);
        if self.remaining == 0 { DONE } else { CONTINUE }
    }
}

/// Prints [`Part::Last`] or [`Part::AllButLast`].
struct SplitFromEnd {
    part: Part,
    unit: Unit,
    count: usize,
    /// What would be the last `count` lines or bytes if the input ended here.
    buffer: VecDeque<u8>,
    buffered_newlines: usize,
}

impl SplitFromEnd {
    /// Returns how many lines the buffer holds beyond the last `count`.
    fn excess_lines(&self) -> usize {
        let mut lines = self.buffered_newlines;
        let ends_mid_line = self.buffer.back().is_some_and(|&byte| byte != b'\n');
        if ends_mid_line {
            lines += 1;
        }
        lines.saturating_sub(self.count)
    }

    /// Returns the length in bytes of the buffer's first `lines` lines.
    fn length_of_lines(&self, lines: usize) -> usize {
        let (front, back) = self.buffer.as_slices();
        let front_newlines = memchr::memchr_iter(b'\n', front);
        let back_newlines = memchr::memchr_iter(b'\n', back).map(|index| front.len() + index);
        let last_newline = front_newlines.chain(back_newlines).take(lines).last();
        last_newline.map_or(0, |newline| newline + 1)
    }
}

impl Stage for SplitFromEnd {
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow {
        self.buffer.extend(input);
        self.buffered_newlines += count_newlines(input);
        let excess_bytes = match self.unit {
            Unit::Bytes => self.buffer.len().saturating_sub(self.count),
            Unit::Lines if self.count == 0 => self.buffer.len(),
            Unit::Lines => {
                let lines = self.excess_lines();
                self.buffered_newlines -= lines;
                self.length_of_lines(lines)
            }
        };
        let excess = self.buffer.drain(..excess_bytes);
        if self.part == Part::AllButLast {
            out.extend(excess);
        } else {
            drop(excess);
        }
        check_buffer_size(self.buffer.len())
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> Outcome {
        if self.part == Part::Last {
            out.extend(self.buffer);
        }
        Outcome::SUCCESS
    }
}
