//! `sort`: buffers the whole input, and prints its lines in order.
//!
//! Two lines are compared by each key in turn. Without `-k`, the whole line is the only key.

mod key;
mod order;

use std::cmp::Ordering;

use super::bytes::{count_newlines, push_line, without_newline};
use super::options::{self, FlagSpec};
use super::stage::{CONTINUE, Flow, Outcome, Stage, check_buffer_size};
use key::{Key, KeyOptions};

const FLAGS: &[FlagSpec] = &[
    FlagSpec::switch('n', "numeric-sort"),
    FlagSpec::switch('h', "human-numeric-sort"),
    FlagSpec::switch('V', "version-sort"),
    FlagSpec::switch('r', "reverse"),
    FlagSpec::switch('u', "unique"),
    FlagSpec::switch('f', "ignore-case"),
    FlagSpec::switch('b', "ignore-leading-blanks"),
    FlagSpec::switch('s', "stable"),
    FlagSpec::with_value('k', "key"),
    FlagSpec::with_value('t', "field-separator"),
];

#[derive(Clone, Debug, Default)]
pub struct Sort {
    keys: Vec<Key>,
    /// `None` if blanks separate the fields.
    separator: Option<u8>,
    unique: bool,
    stable: bool,
    /// Reverses the comparison that breaks ties. Each key has its own setting.
    reverse: bool,
    input: Vec<u8>,
    line_count: usize,
}

/// A line with its first key extracted in advance, since that key decides most comparisons.
struct KeyedLine<'a> {
    text: &'a [u8],
    first_key: &'a [u8],
}

impl Sort {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        options::reject_files(&parsed.operands)?;
        let mut sort = Self::default();
        let mut global_options = KeyOptions::default();
        for flag in parsed.flags {
            match flag.key {
                'u' => sort.unique = true,
                's' => sort.stable = true,
                'k' => sort.keys.push(Key::parse(flag.value)?),
                't' => sort.separator = Some(parse_separator(flag.value)?),
                'b' => {
                    global_options.skip_blanks_at_start = true;
                    global_options.skip_blanks_at_end = true;
                }
                letter => global_options.add_letter(letter)?,
            }
        }
        if sort.keys.is_empty() {
            sort.keys.push(Key::default());
        }
        // A key with any option of its own inherits none.
        for key in &mut sort.keys {
            if key.options == KeyOptions::default() {
                key.options = global_options;
            }
        }
        sort.reverse = global_options.reverse;
        Ok(sort)
    }

    fn keyed_line<'a>(&self, text: &'a [u8]) -> KeyedLine<'a> {
        let first_key = match self.keys.first() {
            Some(key) => key.extract(text, self.separator),
            None => text,
        };
        KeyedLine { text, first_key }
    }

    fn compare(&self, left: &KeyedLine, right: &KeyedLine) -> Ordering {
        for (index, key) in self.keys.iter().enumerate() {
            let ordering = if index == 0 {
                key.options.compare(left.first_key, right.first_key)
            } else {
                let left_key = key.extract(left.text, self.separator);
                let right_key = key.extract(right.text, self.separator);
                key.options.compare(left_key, right_key)
            };
            if ordering.is_ne() {
                return ordering;
            }
        }
        // Unless `-u` or `-s` is given, the whole lines break the tie.
        if self.unique || self.stable {
            Ordering::Equal
        } else if self.reverse {
            right.text.cmp(left.text)
        } else {
            left.text.cmp(right.text)
        }
    }
}

fn parse_separator(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        &[separator] => Ok(separator),
        _ => Err("the separator must be one ASCII character".to_owned()),
    }
}

impl Stage for Sort {
    fn write(&mut self, input: &[u8], _out: &mut Vec<u8>) -> Flow {
        self.line_count += count_newlines(input);
        // If the lines are short, the list that gets sorted is larger than the text.
        check_buffer_size(self.line_count * size_of::<KeyedLine>())?;
        check_buffer_size(self.input.len() + input.len())?;
        self.input.extend_from_slice(input);
        CONTINUE
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> Outcome {
        let mut lines: Vec<KeyedLine> = self
            .input
            .split_inclusive(|&byte| byte == b'\n')
            .map(|line| self.keyed_line(without_newline(line)))
            .collect();
        lines.sort_by(|left, right| self.compare(left, right));
        if self.unique {
            lines.dedup_by(|later, earlier| self.compare(earlier, later).is_eq());
        }
        for line in lines {
            push_line(out, line.text);
        }
        Outcome::SUCCESS
    }
}
