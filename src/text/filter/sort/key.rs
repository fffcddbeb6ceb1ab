//! The keys of `sort -k`: which part of a line is compared, and how.
//!
//! A key is written `START[,END]`, and each of the two as `FIELD[.BYTE][LETTERS]`, as in `-k2.3,2nr`.

use std::cmp::Ordering;

use super::order::{compare_numbers, compare_sizes, compare_versions};
use crate::text::filter::bytes::{is_blank, skip_bytes, skip_fields, skip_while};
use crate::text::filter::options::{parse_count, split_digits};

/// The default key is the whole line.
#[derive(Clone, Debug, Default)]
pub struct Key {
    start: Position,
    /// `None` for the end of the line.
    end: Option<Position>,
    pub options: KeyOptions,
}

#[derive(Clone, Copy, Debug, Default)]
struct Position {
    /// Counted from 0.
    field: usize,
    /// The number of bytes from the start of the field. At the end of a key, 0 means the whole field.
    byte: usize,
}

/// Which of a key's two positions is being parsed.
#[derive(Clone, Copy)]
enum Side {
    Start,
    End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KeyOptions {
    order: Order,
    ignore_case: bool,
    pub reverse: bool,
    /// Skip a field's leading blanks before counting bytes to the key's start.
    pub skip_blanks_at_start: bool,
    /// Skip a field's leading blanks before counting bytes to the key's end.
    pub skip_blanks_at_end: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Order {
    #[default]
    Bytes,
    Numeric,
    HumanSize,
    Version,
}

impl Key {
    /// Parses the value of `-k`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut key = Self::default();
        for (side, part) in [Side::Start, Side::End]
            .into_iter()
            .zip(text.splitn(2, ','))
        {
            let (position, letters) = parse_position(part, side).ok_or_else(|| {
                format!("'{text}' is not a key; count from 1, as in -k2 or -k2,2nr")
            })?;
            match side {
                Side::Start => key.start = position,
                Side::End => key.end = Some(position),
            }
            for letter in letters.chars() {
                match (letter, side) {
                    ('b', Side::Start) => key.options.skip_blanks_at_start = true,
                    ('b', Side::End) => key.options.skip_blanks_at_end = true,
                    _ => key.options.add_letter(letter)?,
                }
            }
        }
        Ok(key)
    }

    /// Returns the part of `line` that this key covers. It is empty if the line is too short.
    pub fn extract<'a>(&self, line: &'a [u8], separator: Option<u8>) -> &'a [u8] {
        let start = self
            .start
            .offset_in(line, separator, self.options.skip_blanks_at_start);
        let end = match self.end {
            None => line.len(),
            Some(Position { field, byte: 0 }) => end_of_field(line, field, separator),
            Some(position) => position.offset_in(line, separator, self.options.skip_blanks_at_end),
        };
        line.get(start..end).unwrap_or_default()
    }
}

/// Parses `FIELD[.BYTE]`, and returns it with the letters that follow.
/// Returns `None` if a number is missing or too small.
fn parse_position(text: &str, side: Side) -> Option<(Position, &str)> {
    let (field_digits, after_field) = split_digits(text);
    let field = parse_count(field_digits).ok()?.checked_sub(1)?;
    let Some(after_dot) = after_field.strip_prefix('.') else {
        return Some((Position { field, byte: 0 }, after_field));
    };
    let (byte_digits, letters) = split_digits(after_dot);
    let byte_number = parse_count(byte_digits).ok()?;
    // A key starts before its first byte, and ends after its last.
    let byte = match side {
        Side::Start => byte_number.checked_sub(1)?,
        Side::End => byte_number,
    };
    Some((Position { field, byte }, letters))
}

impl Position {
    fn offset_in(self, line: &[u8], separator: Option<u8>, skip_blanks: bool) -> usize {
        let mut rest = skip_to_field(line, self.field, separator);
        if skip_blanks {
            rest = skip_while(rest, is_blank);
        }
        rest = skip_bytes(rest, self.byte);
        line.len() - rest.len()
    }
}

/// Returns the offset just past the last byte of a field.
fn end_of_field(line: &[u8], field: usize, separator: Option<u8>) -> usize {
    let from_field = skip_to_field(line, field, separator);
    let after_field = match separator {
        Some(separator) => skip_while(from_field, |byte| byte != separator),
        None => skip_fields(from_field, 1),
    };
    line.len() - after_field.len()
}

/// Returns `line` from the start of a field on, or nothing if it has no such field.
fn skip_to_field(line: &[u8], field: usize, separator: Option<u8>) -> &[u8] {
    if field == 0 {
        return line;
    }
    let Some(separator) = separator else {
        return skip_fields(line, field);
    };
    match memchr::memchr_iter(separator, line).nth(field - 1) {
        Some(index) => skip_bytes(line, index + 1),
        None => &[],
    }
}

impl KeyOptions {
    /// Applies an option that means the same as a flag and as a letter in a key.
    pub fn add_letter(&mut self, letter: char) -> Result<(), String> {
        match letter {
            'r' => self.reverse = true,
            'f' => self.ignore_case = true,
            'n' => self.set_order(Order::Numeric)?,
            'h' => self.set_order(Order::HumanSize)?,
            'V' => self.set_order(Order::Version)?,
            _ => {
                return Err(format!(
                    "'{letter}' in a key is not supported; use n, h, V, r, f or b"
                ));
            }
        }
        Ok(())
    }

    fn set_order(&mut self, order: Order) -> Result<(), String> {
        if self.order != Order::Bytes && self.order != order {
            return Err("use only one of -n, -h and -V".to_owned());
        }
        self.order = order;
        Ok(())
    }

    /// Compares the text that a key covers in two lines.
    pub fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let ordering = match self.order {
            Order::Bytes if self.ignore_case => {
                let left_upper = left.iter().map(u8::to_ascii_uppercase);
                let right_upper = right.iter().map(u8::to_ascii_uppercase);
                left_upper.cmp(right_upper)
            }
            Order::Bytes => left.cmp(right),
            Order::Numeric => compare_numbers(left, right),
            Order::HumanSize => compare_sizes(left, right, self.ignore_case),
            Order::Version if self.ignore_case => {
                compare_versions(&left.to_ascii_uppercase(), &right.to_ascii_uppercase())
            }
            Order::Version => compare_versions(left, right),
        };
        if self.reverse {
            ordering.reverse()
        } else {
            ordering
        }
    }
}
