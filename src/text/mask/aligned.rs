//! Finds the secret columns in a table that is aligned with spaces, as command-line tools print it.

use std::ops::Range;

use super::ascii::{self, byte_at, byte_before, slice};
use super::keys;
use super::value_class::{ValueClass, classify, is_credential};

/// The secret columns of the current table. There are none outside such a table.
#[derive(Default)]
pub struct AlignedTable {
    columns: Vec<SecretColumn>,
}

struct SecretColumn {
    /// The offset in the line at which the column's cells begin.
    start: usize,
    threshold: ValueClass,
}

impl AlignedTable {
    /// Reads the next line and reports its secret cells. `has_key` says that it may name a secret.
    pub fn advance(&mut self, line: &[u8], has_key: bool, report: &mut impl FnMut(Range<usize>)) {
        // A column ends at the first line on which no word starts under its title.
        self.columns.retain(|column| {
            byte_at(line, column.start) > b' ' && byte_before(line, column.start) <= b' '
        });
        for column in &self.columns {
            let cell = column.start..ascii::run_end(line, column.start, |byte| byte > b' ');
            let text = slice(line, &cell);
            if classify(text) >= column.threshold && is_credential(text) {
                report(cell);
            }
        }
        if has_key && self.columns.is_empty() {
            self.columns = parse_header(line).unwrap_or_default();
        }
    }
}

/// Returns the secret columns of a header, or `None` unless the line consists of several titles
/// with two or more spaces between them.
fn parse_header(line: &[u8]) -> Option<Vec<SecretColumn>> {
    let has_only_titles = line
        .iter()
        .all(|byte| byte.is_ascii_alphabetic() || b" _-".contains(byte));
    if !has_only_titles || line.starts_with(b" ") {
        return None;
    }
    let mut titles = Vec::new();
    let mut start = 0;
    while start < line.len() {
        let rest = ascii::slice_from(line, start);
        let end = start + ascii::find(rest, "  ").unwrap_or(rest.len());
        titles.push(start..end);
        start = ascii::skip_blanks(line, end);
    }
    if titles.len() < 2 {
        return None;
    }
    Some(
        titles
            .iter()
            .filter_map(|title| secret_column(line, title))
            .collect(),
    )
}

fn secret_column(header: &[u8], title: &Range<usize>) -> Option<SecretColumn> {
    let name = slice(header, title);
    if !keys::names_secret(name) {
        return None;
    }
    let threshold = if keys::names_password(name) {
        ValueClass::Words
    } else {
        ValueClass::Mixed
    };
    Some(SecretColumn {
        start: title.start,
        threshold,
    })
}
