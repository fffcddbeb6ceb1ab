//! `sort`.

use std::cmp::Ordering;

use super::options::Flag;
use super::stage::{
    End, Flow, MORE, Stage, is_blank, may_hold, push_line, skip_fields, split_at_most, split_while,
    without_newline,
};
use super::{options, order};

const FLAGS: &[Flag] = &[
    ('n', "numeric-sort"),
    ('h', "human-numeric-sort"),
    ('V', "version-sort"),
    ('r', "reverse"),
    ('u', "unique"),
    ('f', "ignore-case"),
    ('b', "ignore-leading-blanks"),
    ('s', "stable"),
    ('k', "key="),
    ('t', "field-separator="),
];

#[derive(Clone, Debug, Default)]
pub struct Sort {
    keys: Vec<Key>,
    separator: Option<u8>,
    unique: bool,
    stable: bool,
    reverse: bool,
    input: Vec<u8>,
    lines: usize,
}

#[derive(Clone, Debug, Default)]
struct Key {
    start: Position,
    end: Option<Position>,
    style: Style,
}

/// Counted from 0. At the end of a key, `byte` is a length, and 0 means the whole field.
#[derive(Clone, Copy, Debug, Default)]
struct Position {
    field: usize,
    byte: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Style {
    order: Order,
    reverse: bool,
    folds_case: bool,
    trims_start: bool,
    trims_end: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Order {
    #[default]
    Bytes,
    Numeric,
    Human,
    Version,
}

/// A line with its first key, which decides most comparisons, already found.
struct Keyed<'a> {
    text: &'a [u8],
    first_key: &'a [u8],
}

impl Sort {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        options::no_files(&parsed.operands)?;
        let mut sort = Self::default();
        let mut global = Style::default();
        for (key, value) in parsed.flags {
            match (key, value.as_bytes()) {
                ('u', _) => sort.unique = true,
                ('s', _) => sort.stable = true,
                ('k', _) => sort.keys.push(Key::parse(value)?),
                ('t', &[separator]) => sort.separator = Some(separator),
                ('t', _) => return Err("the separator must be one ASCII character".to_owned()),
                ('b', _) => (global.trims_start, global.trims_end) = (true, true),
                _ => global.add(key)?,
            }
        }
        if sort.keys.is_empty() {
            sort.keys.push(Key::default());
        }
        for key in sort
            .keys
            .iter_mut()
            .filter(|key| key.style == Style::default())
        {
            key.style = global;
        }
        sort.reverse = global.reverse;
        Ok(sort)
    }

    fn compare(&self, left: &Keyed, right: &Keyed) -> Ordering {
        for (index, key) in self.keys.iter().enumerate() {
            let order = if index == 0 {
                key.style.compare(left.first_key, right.first_key)
            } else {
                key.style.compare(
                    key.of(left.text, self.separator),
                    key.of(right.text, self.separator),
                )
            };
            if order.is_ne() {
                return order;
            }
        }
        if self.unique || self.stable {
            Ordering::Equal
        } else if self.reverse {
            right.text.cmp(left.text)
        } else {
            left.text.cmp(right.text)
        }
    }
}

impl Stage for Sort {
    fn write(&mut self, input: &[u8], _out: &mut Vec<u8>) -> Flow {
        self.lines += memchr::memchr_iter(b'\n', input).count();
        // Short lines fill the index sooner than the text.
        may_hold(self.lines * size_of::<Keyed>())?;
        may_hold(self.input.len() + input.len())?;
        self.input.extend_from_slice(input);
        MORE
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> End {
        let index = |text| Keyed {
            text,
            first_key: self
                .keys
                .first()
                .map_or(text, |key| key.of(text, self.separator)),
        };
        let texts = self
            .input
            .split_inclusive(|&b| b == b'\n')
            .map(without_newline);
        let mut lines: Vec<Keyed> = texts.map(index).collect();
        lines.sort_by(|left, right| self.compare(left, right));
        if self.unique {
            lines.dedup_by(|later, earlier| self.compare(earlier, later).is_eq());
        }
        for line in lines {
            push_line(out, line.text);
        }
        End::SUCCESS
    }
}

impl Key {
    fn parse(text: &str) -> Result<Self, String> {
        let invalid = || format!("'{text}' is not a key; count from 1, as in -k2 or -k2,2nr");
        let mut key = Self::default();
        for (index, part) in text.splitn(2, ',').enumerate() {
            let is_start = index == 0;
            let (field, rest) = options::split_digits(part);
            let (byte, letters) = match rest.strip_prefix('.') {
                Some(rest) => options::split_digits(rest),
                None => (if is_start { "1" } else { "0" }, rest),
            };
            let number = |digits, first| options::count(digits).ok()?.checked_sub(first);
            let position = Position {
                field: number(field, 1).ok_or_else(invalid)?,
                byte: number(byte, usize::from(is_start)).ok_or_else(invalid)?,
            };
            if is_start {
                key.start = position;
            } else {
                key.end = Some(position);
            }
            for letter in letters.chars() {
                match letter {
                    'b' if is_start => key.style.trims_start = true,
                    'b' => key.style.trims_end = true,
                    _ => key.style.add(letter)?,
                }
            }
        }
        Ok(key)
    }

    fn of<'a>(&self, line: &'a [u8], separator: Option<u8>) -> &'a [u8] {
        let offset = |position: Position, trims: bool| {
            let field = from_field(line, position.field, separator);
            let field = if trims {
                split_while(field, is_blank).1
            } else {
                field
            };
            line.len() - split_at_most(field, position.byte).1.len()
        };
        let end = match self.end {
            None => line.len(),
            Some(Position { field, byte: 0 }) => {
                let field = from_field(line, field, separator);
                let after = match separator {
                    Some(separator) => split_while(field, |b| b != separator).1,
                    None => skip_fields(field, 1),
                };
                line.len() - after.len()
            }
            Some(position) => offset(position, self.style.trims_end),
        };
        line.get(offset(self.start, self.style.trims_start)..end)
            .unwrap_or_default()
    }
}

fn from_field(line: &[u8], field: usize, separator: Option<u8>) -> &[u8] {
    match (separator, field.checked_sub(1)) {
        (Some(separator), Some(previous)) => memchr::memchr_iter(separator, line)
            .nth(previous)
            .map_or(&[], |index| split_at_most(line, index + 1).1),
        _ => skip_fields(line, field),
    }
}

impl Style {
    fn add(&mut self, letter: char) -> Result<(), String> {
        let order = match letter {
            'r' => {
                self.reverse = true;
                return Ok(());
            }
            'f' => {
                self.folds_case = true;
                return Ok(());
            }
            'n' => Order::Numeric,
            'h' => Order::Human,
            'V' => Order::Version,
            _ => {
                return Err(format!(
                    "'{letter}' in a key is not supported; use n, h, V, r, f or b"
                ));
            }
        };
        if self.order != Order::Bytes && self.order != order {
            return Err("use only one of -n, -h and -V".to_owned());
        }
        self.order = order;
        Ok(())
    }

    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let order = match (self.order, self.folds_case) {
            (Order::Bytes, false) => left.cmp(right),
            (Order::Bytes, true) => left
                .iter()
                .map(u8::to_ascii_uppercase)
                .cmp(right.iter().map(u8::to_ascii_uppercase)),
            (Order::Numeric, _) => order::numeric(left, right),
            (Order::Human, folds_case) => order::human(left, right, folds_case),
            (Order::Version, false) => order::version(left, right),
            (Order::Version, true) => {
                order::version(&left.to_ascii_uppercase(), &right.to_ascii_uppercase())
            }
        };
        if self.reverse { order.reverse() } else { order }
    }
}
