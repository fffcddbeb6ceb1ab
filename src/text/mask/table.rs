//! Finds the secret columns in a query's result, as psql, mysql and CSV lay it out.
//!
//! A header gives each column a threshold, which then applies to the rows below it. In a table of
//! settings, and in psql's expanded output, each row instead has a name next to its value.

use std::borrow::Cow;
use std::ops::Range;

use super::ascii::{self, slice};
use super::keys;
use super::sql::Columns;
use super::value_class::{ValueClass, classify, is_credential};

/// The delimiter of a table with a single column.
pub const NO_DELIMITER: u8 = 0;

/// What the lines so far say about the table that the next line may belong to.
#[derive(Default)]
pub struct Table {
    /// The layout of the header, or else of the last line. A header differs from the line before it.
    layout: Option<Layout>,
    /// The threshold of each column. It is empty outside a table with secrets.
    thresholds: Vec<Option<ValueClass>>,
    /// The last line was a horizontal rule.
    follows_rule: bool,
    /// This is the output of `psql -x`, in which each line is a name and its value.
    is_expanded: bool,
    /// This is surely a table. A lone word may not be a header, so its rows must look generated.
    is_confirmed: bool,
    /// The columns come from the query, and apply to all lines.
    is_from_query: bool,
}

/// How a line is divided into cells.
#[derive(Clone, Copy, PartialEq)]
struct Layout {
    delimiter: u8,
    delimiter_count: usize,
}

impl Layout {
    /// Takes the first bar, tab or comma on the line for its delimiter.
    fn detect(line: &[u8]) -> Self {
        let Some(index) = memchr::memchr3(b'|', b'\t', b',', line) else {
            return Self {
                delimiter: NO_DELIMITER,
                delimiter_count: 0,
            };
        };
        let delimiter = ascii::byte_at(line, index);
        Self {
            delimiter,
            delimiter_count: memchr::memchr_iter(delimiter, line).count(),
        }
    }

    /// Whether the cell at `index` can be the title of a column.
    fn is_title(self, index: usize, cell: &[u8]) -> bool {
        match cell {
            // A frame of bars leaves an empty cell on each side.
            [] => self.delimiter == b'|' && (index == 0 || index == self.delimiter_count),
            _ if self.delimiter == b',' => is_identifier(cell),
            [first, ..] => {
                let is_title_byte =
                    |byte: &u8| byte.is_ascii_alphanumeric() || b"_ ?(*)".contains(byte);
                !first.is_ascii_digit() && cell.iter().all(is_title_byte)
            }
        }
    }
}

impl Table {
    /// Creates a table without a header, in which every line is a row with these columns.
    pub fn from_query(delimiter: u8, thresholds: Vec<Option<ValueClass>>) -> Self {
        Self {
            is_from_query: true,
            ..Self::with_columns(delimiter, thresholds)
        }
    }

    fn with_columns(delimiter: u8, thresholds: Vec<Option<ValueClass>>) -> Self {
        Self {
            layout: Some(Layout {
                delimiter,
                delimiter_count: 0,
            }),
            thresholds,
            is_confirmed: true,
            ..Self::default()
        }
    }

    /// Reads the next line and reports its secret cells. `has_key` says that it may name a secret.
    pub fn advance(&mut self, line: &[u8], has_key: bool, report: &mut impl FnMut(Range<usize>)) {
        let may_matter = has_key || !self.thresholds.is_empty() || self.is_expanded;
        if !may_matter {
            self.read_line(line, has_key, report);
        } else if let Some(columns) = copy_statement_columns(line) {
            *self = Self::with_columns(b'\t', columns.thresholds);
        } else {
            self.read_line(&with_ascii_frame(line), has_key, report);
        }
    }

    fn read_line(&mut self, line: &[u8], has_key: bool, report: &mut impl FnMut(Range<usize>)) {
        if self.is_from_query {
            self.read_row(line, report);
            return;
        }

        let is_rule = is_horizontal_rule(line);
        // psql ends a table with `(1 row)` or `(2 rows)`.
        let is_footer =
            matches!(line, [b'(', .., b'w' | b's', b')']) || (line.is_empty() && self.is_confirmed);
        let starts_record = line.starts_with(b"-[ RECORD");
        if is_footer || starts_record || (is_rule && self.follows_rule) {
            *self = Self {
                is_expanded: starts_record,
                ..Self::default()
            };
            return;
        }
        self.follows_rule = is_rule;
        if is_rule {
            self.is_confirmed = !self.thresholds.is_empty();
            return;
        }
        if !self.thresholds.is_empty() && self.read_row(line, report) {
            return;
        }

        self.thresholds.clear();
        let layout = Layout::detect(line);
        let previous_layout = self.layout.replace(layout);
        if !has_key {
            return;
        }
        let cells = split_cells(line, layout.delimiter);
        let is_header = !self.is_expanded
            && (previous_layout != Some(layout) || layout.delimiter_count == 0)
            && cells
                .iter()
                .enumerate()
                .all(|(index, cell)| layout.is_title(index, slice(line, cell)));
        if is_header {
            self.read_header(line, &cells, layout);
        }
        let is_wide_header = is_header && layout.delimiter_count > 1;
        if layout.delimiter != b',' && !is_wide_header {
            self.read_named_values(line, &cells, report);
        }
    }

    fn read_header(&mut self, line: &[u8], cells: &[Range<usize>], layout: Layout) {
        let titles = || cells.iter().map(|cell| slice(line, cell));
        // In a table of `key` and `value`, each row names its own value.
        let has_value_column = titles().any(|title| title.eq_ignore_ascii_case(b"value"));
        if !has_value_column && titles().any(|title| column_threshold(title).is_some()) {
            self.thresholds = titles().map(column_threshold).collect();
            self.is_confirmed = layout.delimiter_count > 0;
        }
    }

    /// Reports each value that follows the name of a secret in the cell to its left.
    fn read_named_values(
        &self,
        line: &[u8],
        cells: &[Range<usize>],
        report: &mut impl FnMut(Range<usize>),
    ) {
        let min_class = if self.is_expanded {
            ValueClass::Setting
        } else {
            ValueClass::Words
        };
        for [name, cell] in cells.array_windows() {
            // This may be a table of settings, but also one of columns and their types.
            if !self.is_expanded && !is_credential(slice(line, cell)) {
                continue;
            }
            let end = if self.is_expanded {
                line.len()
            } else {
                cell.end
            };
            let value = cell.start..end;
            if let Some(threshold) = column_threshold(slice(line, name))
                && classify(slice(line, &value)) >= threshold.max(min_class)
            {
                report(value);
            }
        }
    }

    /// Reports the secret cells of a row. Returns `false` if the line is not a row of this table.
    fn read_row(&self, line: &[u8], report: &mut impl FnMut(Range<usize>)) -> bool {
        let delimiter = self.layout.map_or(NO_DELIMITER, |layout| layout.delimiter);
        let cells = split_cells(line, delimiter);
        let Some(extra_cells) = cells.len().checked_sub(self.thresholds.len()) else {
            return false;
        };
        if (extra_cells > 0 && delimiter != b'|') || (!self.is_confirmed && line.contains(&b' ')) {
            return false;
        }
        let min_class = if self.is_confirmed {
            ValueClass::Setting
        } else {
            ValueClass::Generated
        };
        // A bar in a value makes extra cells, and nothing tells which column it is in. So each
        // column is given all the cells that could belong to it.
        for (threshold, candidates) in self.thresholds.iter().zip(cells.windows(extra_cells + 1)) {
            let Some(threshold) = *threshold else {
                continue;
            };
            let start = candidates.first().map_or(0, |cell| cell.start);
            let end = candidates.last().map_or(0, |cell| cell.end);
            let text = slice(line, &(start..end));
            let is_boolean_or_null = matches!(text, b"t" | b"f" | b"\\N");
            if classify(text) >= threshold.max(min_class) && !is_boolean_or_null {
                report(start..end);
            }
        }
        true
    }
}

fn is_horizontal_rule(line: &[u8]) -> bool {
    matches!(
        line,
        [b'-' | b'+' | b'|', b'-', ..] | [b'|', b' ', b'-', b'-', ..]
    ) && line.iter().all(|byte| b"-+| ".contains(byte))
}

/// Returns the columns of a dump's `COPY users (id, api_key) FROM stdin;`.
fn copy_statement_columns(line: &[u8]) -> Option<Columns> {
    let list = line.strip_suffix(b" FROM stdin;")?;
    Columns::ending_at(line, list.len())
}

/// Replaces each box-drawing character with three ASCII bytes, so that all positions stay the same.
fn with_ascii_frame(line: &[u8]) -> Cow<'_, [u8]> {
    let mut converted = Cow::Borrowed(line);
    // In UTF-8 these characters begin with E2 94 or E2 95.
    for start in memchr::memchr_iter(0xE2, line) {
        let replacement = match ascii::slice_from(line, start + 1) {
            // `│`, `┃` and `║`
            [0x94, 0x82 | 0x83, ..] | [0x95, 0x91, ..] => b"|  ",
            [0x94 | 0x95, _, ..] => b"---",
            _ => continue,
        };
        if let Some(character) = converted.to_mut().get_mut(start..start + replacement.len()) {
            character.copy_from_slice(replacement);
        }
    }
    converted
}

/// Returns the threshold of a column whose title is one or two words that suggest a secret.
pub fn column_threshold(title: &[u8]) -> Option<ValueClass> {
    if !title.splitn(2, |&byte| byte == b' ').all(is_identifier) {
        return None;
    }
    keys::secret_threshold(title)
}

fn is_identifier(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().copied().all(ascii::is_identifier_byte)
}

/// Returns the cells of a line, without their padding and without the quotes of CSV.
fn split_cells(line: &[u8], delimiter: u8) -> Vec<Range<usize>> {
    let is_csv = delimiter == b',';
    let mut is_in_quotes = false;
    let ends_cell = |&byte: &u8| {
        if is_csv && byte == b'"' {
            is_in_quotes = !is_in_quotes;
        }
        byte == delimiter && !is_in_quotes
    };

    let mut cells = Vec::new();
    let mut cell_start = 0;
    for cell in line.split(ends_cell) {
        let start = cell_start + cell.len() - cell.trim_ascii_start().len();
        let end = start + cell.trim_ascii().len();
        if is_csv && matches!(cell, [b'"', .., b'"']) {
            cells.push(start + 1..end - 1);
        } else {
            cells.push(start..end);
        }
        cell_start += cell.len() + 1;
    }
    cells
}
