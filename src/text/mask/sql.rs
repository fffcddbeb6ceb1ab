//! Secrets in SQL and in a database's errors, where the names of columns stand apart from their values.

use std::ops::Range;

use super::ascii::{Quote, at, before, part, skip_blanks};
use super::look::{Look, look};
use super::{ascii, keys};

/// How far back a list of columns is looked for.
const LONGEST_COLUMN_LIST: usize = 1024;

/// For each column of a list, the least that is masked in it.
#[derive(Clone)]
pub struct Columns(pub Vec<Option<Look>>);

impl Columns {
    /// The list in brackets that ends before `end`. `None` if it has no column of secrets.
    pub fn ending_at(line: &[u8], end: usize) -> Option<Self> {
        let close = ascii::run_start(line, end, |byte| byte == b' ').checked_sub(1)?;
        if at(line, close) != b')' {
            return None;
        }
        let window = part(line, &(close.saturating_sub(LONGEST_COLUMN_LIST)..close));
        let list = ascii::from(window, memchr::memrchr2(b'(', b')', window)? + 1);
        let columns = Vec::from_iter(list.split(|&byte| byte == b',').map(least_in));
        columns.iter().any(Option::is_some).then_some(Self(columns))
    }

    /// Reports the secrets in the rows `(…), (…)` at `start`, and returns where those end.
    /// In a statement only a quoted value is data; in an error each is.
    pub fn read_rows(
        &self,
        line: &[u8],
        start: usize,
        needs_quotes: bool,
        found: &mut impl FnMut(Range<usize>),
    ) -> usize {
        let mut position = skip_blanks(line, start);
        while at(line, position) == b'(' {
            let mut columns = self.0.iter();
            loop {
                let start = skip_blanks(line, position + 1);
                position = value_end(line, start);
                let value = match Quote::starting_at(line, start) {
                    Some(_) if !needs_quotes => return position,
                    Some(_) => ascii::word_at(line, start),
                    None if needs_quotes => start..start,
                    // The string of JSON that holds the error has ended.
                    None if part(line, &(start..position)).contains(&b'"') => return position,
                    None => start..position,
                };
                let least = columns.next().copied().flatten();
                if least.is_some_and(|least| look(part(line, &value)) >= least) {
                    found(value);
                }
                if at(line, position) != b',' {
                    break;
                }
            }
            position = ascii::run_end(line, position + 1, |byte| b", ".contains(&byte));
        }
        position
    }
}

fn least_in(column: &[u8]) -> Option<Look> {
    let end = ascii::run_start(column, column.len(), |byte| !ascii::is_name(byte));
    let name = part(
        column,
        &(ascii::run_start(column, end, ascii::is_name)..end),
    );
    keys::least_secret(name).filter(|least| *least < Look::Random)
}

/// Where the comma or the bracket after the value at `start` is.
fn value_end(line: &[u8], start: usize) -> usize {
    let mut depth = 0;
    let mut index = start;
    while index < line.len() {
        match at(line, index) {
            b'\'' | b'"' if !before(line, index).is_ascii_alphanumeric() => {
                let opening = Quote::ending_at(line, index + 1).map_or(1, Quote::width);
                index = ascii::word_at(line, index + 1 - opening).end + opening - 1;
            }
            b'(' | b'[' | b'{' => depth += 1,
            b',' | b')' if depth == 0 => return index,
            b')' | b']' | b'}' if depth > 0 => depth -= 1,
            _ => {}
        }
        index += 1;
    }
    line.len()
}

/// The value in MySQL's `Duplicate entry '…' for key 'users.api_key'`, whose `' for key '` is at `end`.
pub fn duplicate_entry(line: &[u8], end: usize) -> Option<Range<usize>> {
    let index = ascii::word_at(ascii::upto(line, end + 256), end + "' for key ".len());
    let window = end.saturating_sub(512);
    let start =
        window + memchr::memmem::rfind(part(line, &(window..end)), b"entry '")? + "entry '".len();
    // The names of indexes end in words of their own: `users_api_key_unique`.
    let mut name = part(line, &index);
    for suffix in ["_unique", "_idx", "_index", "_uniq", "_key"] {
        if keys::names_secret(name) {
            break;
        }
        if ascii::ends_with_word(name, suffix) {
            name = ascii::upto(name, name.len() - suffix.len());
        }
    }
    keys::names_secret(name).then_some(start..end)
}
