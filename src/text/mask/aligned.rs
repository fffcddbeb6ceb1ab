//! Columns of secrets in a table that only spaces lay out, as command-line tools print it.

use std::ops::Range;

use super::ascii::{at, before, part};
use super::look::{Look, is_credential, look};
use super::{ascii, keys};

/// The columns of secrets under a header: where each begins, and the least that is masked in it.
#[derive(Default)]
pub struct AlignedColumns(Vec<(usize, Look)>);

impl AlignedColumns {
    /// Takes the next line. `has_key` says that it may hold the name of a secret.
    pub fn advance(&mut self, line: &[u8], has_key: bool, found: &mut impl FnMut(Range<usize>)) {
        let starts_cell = |start: usize| at(line, start) > b' ' && before(line, start) <= b' ';
        self.0.retain(|(start, _)| starts_cell(*start));
        for (start, least) in &self.0 {
            let cell = *start..ascii::run_end(line, *start, |byte| byte > b' ');
            let text = part(line, &cell);
            if look(text) >= *least && is_credential(text) {
                found(cell);
            }
        }
        if has_key && self.0.is_empty() {
            self.0 = columns_of_header(line).unwrap_or_default();
        }
    }
}

/// `None` unless the line is titles with two or more spaces between them.
fn columns_of_header(line: &[u8]) -> Option<Vec<(usize, Look)>> {
    let is_titles = line
        .iter()
        .all(|byte| byte.is_ascii_alphabetic() || b" _-".contains(byte));
    if !is_titles || at(line, 0) == b' ' {
        return None;
    }
    let mut titles = Vec::new();
    let mut start = 0;
    while start < line.len() {
        let rest = ascii::from(line, start);
        let title = ascii::upto(rest, ascii::find(rest, "  ").unwrap_or(rest.len()));
        titles.push((start, title));
        start = ascii::skip_blanks(line, start + title.len());
    }
    let column = |(start, title): &(usize, &[u8])| {
        let least = keys::least_secret(title).filter(|least| *least <= Look::Words)?;
        let floor = if keys::names_password(title) {
            Look::Words
        } else {
            Look::Mixed
        };
        Some((*start, least.max(floor)))
    };
    (titles.len() > 1).then(|| titles.iter().filter_map(column).collect())
}
