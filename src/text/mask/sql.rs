//! Finds secrets in SQL statements and database errors, where the column names are listed apart
//! from their values.

use std::ops::Range;

use super::ascii::{self, Quote, byte_at, byte_before, skip_blanks, slice};
use super::keys;
use super::value_class::{ValueClass, classify};

// How far each of these is searched for.
const MAX_COLUMN_LIST_LEN: usize = 1024;
const MAX_INDEX_NAME_LEN: usize = 256;
const MAX_ENTRY_LEN: usize = 512;

/// A list of columns, of which at least one holds secrets.
#[derive(Clone)]
pub struct Columns {
    /// The threshold of each column, or `None` for a column without secrets.
    pub thresholds: Vec<Option<ValueClass>>,
}

impl Columns {
    /// Parses the list `(a, b)` that ends at `end`, perhaps followed by spaces.
    ///
    /// Returns `None` if there is no list, or if none of its columns holds secrets.
    pub fn ending_at(line: &[u8], end: usize) -> Option<Self> {
        let close = ascii::run_start(line, end, |byte| byte == b' ').checked_sub(1)?;
        if byte_at(line, close) != b')' {
            return None;
        }
        let window = slice(line, &(close.saturating_sub(MAX_COLUMN_LIST_LEN)..close));
        let open = memchr::memrchr2(b'(', b')', window)?;
        let list = ascii::slice_from(window, open + 1);
        let thresholds: Vec<_> = list
            .split(|&byte| byte == b',')
            .map(column_threshold)
            .collect();
        thresholds
            .iter()
            .any(Option::is_some)
            .then_some(Self { thresholds })
    }

    /// Reports the secrets in the rows `(…), (…)` at `start`, and returns where the rows end.
    ///
    /// In a statement only quoted values are data. In an error message no value is quoted.
    pub fn read_rows(
        &self,
        line: &[u8],
        start: usize,
        is_statement: bool,
        report: &mut impl FnMut(Range<usize>),
    ) -> usize {
        let mut position = skip_blanks(line, start);
        while byte_at(line, position) == b'(' {
            let mut thresholds = self.thresholds.iter();
            loop {
                let start = skip_blanks(line, position + 1);
                position = value_end(line, start);
                let value = match Quote::starting_at(line, start) {
                    Some(_) if is_statement => ascii::word_at(line, start),
                    None if is_statement => start..start,
                    // A quote in an error means that the JSON string around the error has ended.
                    Some(_) => return position,
                    None if slice(line, &(start..position)).contains(&b'"') => return position,
                    None => start..position,
                };
                let threshold = thresholds.next().copied().flatten();
                if threshold.is_some_and(|threshold| classify(slice(line, &value)) >= threshold) {
                    report(value);
                }
                if byte_at(line, position) != b',' {
                    break;
                }
            }
            position = ascii::run_end(line, position + 1, |byte| b", ".contains(&byte));
        }
        position
    }
}

/// Returns the threshold of an item in a column list, which may be padded and quoted.
fn column_threshold(column: &[u8]) -> Option<ValueClass> {
    let column = ascii::trim_end(column, |byte| !ascii::is_name_byte(byte));
    keys::secret_threshold(ascii::trailing(column, ascii::is_name_byte))
}

/// Returns the position of the comma or closing bracket after the value at `start`.
fn value_end(line: &[u8], start: usize) -> usize {
    let mut depth = 0;
    let mut index = start;
    while index < line.len() {
        match byte_at(line, index) {
            // Skip to the last byte of the closing quote.
            b'\'' | b'"' if !byte_before(line, index).is_ascii_alphanumeric() => {
                let quote_width = Quote::ending_at(line, index + 1).map_or(1, Quote::width);
                let content = ascii::word_at(line, index + 1 - quote_width);
                index = content.end + quote_width - 1;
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

/// Returns the value in MySQL's `Duplicate entry '…' for key 'users.api_key'` if the index is
/// named after a secret. `end` is the position of the value's closing quote.
pub fn duplicate_entry(line: &[u8], end: usize) -> Option<Range<usize>> {
    let index_name = ascii::word_at(
        ascii::slice_to(line, end + MAX_INDEX_NAME_LEN),
        end + "' for key ".len(),
    );
    let window_start = end.saturating_sub(MAX_ENTRY_LEN);
    let entry =
        window_start + memchr::memmem::rfind(slice(line, &(window_start..end)), b"entry '")?;
    let start = entry + "entry '".len();

    // The name of an index often has a suffix after that of its column: `users_api_key_unique`.
    let mut name = slice(line, &index_name);
    for suffix in ["_unique", "_idx", "_index", "_uniq", "_key"] {
        if keys::names_secret(name) {
            break;
        }
        if ascii::ends_with_ignore_case(name, suffix) {
            name = ascii::slice_to(name, name.len() - suffix.len());
        }
    }
    keys::names_secret(name).then_some(start..end)
}
