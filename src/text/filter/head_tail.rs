//! `head` and `tail`.

use std::collections::VecDeque;

use super::options;
use super::options::{Flag, NUMBER};
use super::stage::{ENOUGH, End, Flow, MORE, Stage, may_hold, split_at_most};

const FLAGS: &[Flag] = &[
    ('n', "lines="),
    ('c', "bytes="),
    ('q', "quiet"),
    (NUMBER, ""),
];

#[derive(Clone, Copy, Debug)]
enum Unit {
    Lines,
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Keep {
    First,
    AllButFirst,
    Last,
    AllButLast,
}

#[derive(Clone, Debug)]
pub struct Slice {
    keep: Keep,
    count: usize,
    unit: Unit,
}

impl Slice {
    pub fn parse_head(args: &[String]) -> Result<Self, String> {
        let (unit, amount) = amount(args)?;
        let keep = if amount.starts_with('-') {
            Keep::AllButLast
        } else {
            Keep::First
        };
        Ok(Self {
            keep,
            count: size(amount)?,
            unit,
        })
    }

    pub fn parse_tail(args: &[String]) -> Result<Self, String> {
        if args
            .iter()
            .any(|arg| matches!(arg.as_str(), "-f" | "-F" | "--follow"))
        {
            return Err(
                "-f has no effect on a pipe; use tail -n N, or docker logs --since".to_owned(),
            );
        }
        let (unit, amount) = match args {
            [only] if only.starts_with('+') => (Unit::Lines, only.as_str()),
            _ => amount(args)?,
        };
        let (keep, count) = if amount.starts_with('+') {
            (Keep::AllButFirst, size(amount)?.saturating_sub(1))
        } else {
            (Keep::Last, size(amount)?)
        };
        Ok(Self { keep, count, unit })
    }

    pub fn start(self) -> Box<dyn Stage> {
        match self.keep {
            Keep::First | Keep::AllButFirst => Box::new(FromStart(self)),
            Keep::Last | Keep::AllButLast => Box::new(FromEnd {
                slice: self,
                held: VecDeque::new(),
                newlines: 0,
            }),
        }
    }
}

fn amount(args: &[String]) -> Result<(Unit, &str), String> {
    let parsed = options::parse(args, FLAGS)?;
    if let [operand] = parsed.operands.as_slice()
        && options::count(operand).is_ok()
    {
        return Err(format!("{operand} would be a file; use -n {operand}"));
    }
    options::no_files(&parsed.operands)?;
    Ok(
        match parsed.flags.into_iter().rfind(|&(key, _)| key != 'q') {
            Some(('c', bytes)) => (Unit::Bytes, bytes),
            Some((_, lines)) => (Unit::Lines, lines),
            None => (Unit::Lines, "10"),
        },
    )
}

fn size(amount: &str) -> Result<usize, String> {
    let unsigned = amount.strip_prefix(['+', '-']).unwrap_or(amount);
    let (digits, suffix) = options::split_digits(unsigned);
    let scale = match suffix {
        "k" | "K" | "KiB" => 1 << 10,
        "kB" | "KB" => 1000,
        "m" | "M" | "MiB" => 1 << 20,
        "MB" => 1_000_000,
        _ => return options::count(unsigned),
    };
    Ok(options::count(digits)?.saturating_mul(scale))
}

/// Counts down from the start of the input, and holds nothing.
struct FromStart(Slice);

impl Stage for FromStart {
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow {
        let Slice { keep, count, unit } = &mut self.0;
        let length = match unit {
            Unit::Bytes => {
                let length = input.len().min(*count);
                *count -= length;
                length
            }
            Unit::Lines => {
                let mut length = 0;
                for newline in memchr::memchr_iter(b'\n', input).take(*count) {
                    length = newline + 1;
                    *count -= 1;
                }
                if *count == 0 { length } else { input.len() }
            }
        };
        let (first, rest) = split_at_most(input, length);
        out.extend_from_slice(if *keep == Keep::First { first } else { rest });
        if *keep == Keep::First && *count == 0 {
            ENOUGH
        } else {
            MORE
        }
    }
}

/// Holds back what would be the end if the input stopped now.
struct FromEnd {
    slice: Slice,
    held: VecDeque<u8>,
    newlines: usize,
}

impl FromEnd {
    fn surplus_bytes(&mut self) -> usize {
        match self.slice.unit {
            Unit::Bytes => self.held.len().saturating_sub(self.slice.count),
            Unit::Lines if self.slice.count == 0 => self.held.len(),
            Unit::Lines => {
                let unfinished = usize::from(self.held.back().is_some_and(|&b| b != b'\n'));
                let lines = (self.newlines + unfinished).saturating_sub(self.slice.count);
                self.newlines -= lines;
                let (front, back) = self.held.as_slices();
                memchr::memchr_iter(b'\n', front)
                    .chain(memchr::memchr_iter(b'\n', back).map(|index| front.len() + index))
                    .take(lines)
                    .last()
                    .map_or(0, |newline| newline + 1)
            }
        }
    }
}

impl Stage for FromEnd {
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow {
        self.held.extend(input);
        self.newlines += memchr::memchr_iter(b'\n', input).count();
        let length = self.surplus_bytes();
        let surplus = self.held.drain(..length);
        if self.slice.keep == Keep::AllButLast {
            out.extend(surplus);
        } else {
            drop(surplus);
        }
        may_hold(self.held.len())
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> End {
        if self.slice.keep == Keep::Last {
            out.extend(self.held);
        }
        End::SUCCESS
    }
}
