//! Columns of secrets in a query's result, as psql, mysql and CSV lay it out.

use std::borrow::Cow;
use std::ops::Range;

use super::ascii::part;
use super::look::{Look, is_credential, look};
use super::sql::Columns;
use super::{ascii, keys};

/// What the lines so far say about the next.
#[derive(Default)]
pub struct Table {
    /// The last line's delimiter, and how often it stood there. A header differs from it.
    shape: Option<(u8, usize)>,
    /// For each column, the least that is masked in it. Empty outside a table with secrets.
    columns: Vec<Option<Look>>,
    follows_rule: bool,
    /// psql's `-x`, in which each row is a name and its value.
    is_expanded: bool,
    /// The columns' own limits hold. A lone word may be no header, so its rows must look the part.
    is_certain: bool,
    /// The columns are the query's, and hold for all lines.
    is_given: bool,
}

impl Table {
    /// For the output of a command. If that prints rows with no header, its query names the columns.
    pub fn of_command(command: &str) -> Option<Self> {
        let is_letter = |word: &str, letter| {
            word.starts_with('-') && word.len() <= 6 && word.chars().any(|c| c == letter)
        };
        let delimiter = command
            .split([' ', '/'])
            .try_fold(0, |delimiter, word| match word {
                "sqlite3" => Err(b'|'),
                "psql" => Ok(b'|'),
                "mysql" | "mariadb" => Ok(b'\t'),
                "--tuples-only" | "--skip-column-names" => Err(delimiter),
                _ if delimiter == b'|' && is_letter(word, 't')
                    || delimiter == b'\t' && is_letter(word, 'N') =>
                {
                    Err(delimiter)
                }
                _ => Ok(delimiter),
            });
        let query = command.to_ascii_lowercase().replace('\n', " ");
        let (_, rest) = query
            .rsplit_once(" returning ")
            .or(query.split_once("select "))?;
        let ends = [" from ", " union ", " where ", " limit ", ";"];
        let end = ends.iter().filter_map(|end| rest.find(end)).min();
        let list = rest.get(..end.unwrap_or(rest.len()))?;
        let mut depth = 0;
        let items = list.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let columns = Vec::from_iter(items.map(|item| {
            least_in(
                item.trim()
                    .rsplit([' ', '.'])
                    .next()?
                    .trim_matches(['"', '`'])
                    .as_bytes(),
            )
        }));
        let has_secret = columns.iter().any(Option::is_some) && !command.contains("-header");
        has_secret.then_some(Self {
            shape: Some((delimiter.err()?, 0)),
            columns,
            is_certain: true,
            is_given: true,
            ..Self::default()
        })
    }

    /// Takes the next line. `has_key` says that it may hold the name of a secret.
    pub fn advance(&mut self, line: &[u8], has_key: bool, found: &mut impl FnMut(Range<usize>)) {
        if !has_key && self.columns.is_empty() && !self.is_expanded {
            return self.read(line, has_key, found);
        }
        if let Some(columns) = copy_columns(line) {
            *self = Self {
                shape: Some((b'\t', 0)),
                columns: columns.0,
                is_certain: true,
                ..Self::default()
            };
            return;
        }
        self.read(&with_plain_frame(line), has_key, found);
    }

    fn read(&mut self, line: &[u8], has_key: bool, found: &mut impl FnMut(Range<usize>)) {
        if self.is_given {
            self.is_row(line, found);
            return;
        }
        let is_rule = matches!(
            line,
            [b'-' | b'+' | b'|', b'-', ..] | [b'|', b' ', b'-', b'-', ..]
        ) && line.iter().all(|b| b"-+| ".contains(b));
        let is_footer =
            matches!(line, [b'(', .., b'w' | b's', b')']) || line.is_empty() && self.is_certain;
        let is_record = line.starts_with(b"-[ RECORD");
        if is_footer || is_record || is_rule && self.follows_rule {
            *self = Self {
                is_expanded: is_record,
                ..Self::default()
            };
            return;
        }
        self.follows_rule = is_rule;
        if is_rule {
            self.is_certain = !self.columns.is_empty();
            return;
        }
        if !self.columns.is_empty() && self.is_row(line, found) {
            return;
        }
        self.columns.clear();
        let delimiter =
            memchr::memchr3(b'|', b'\t', b',', line).map_or(0, |at| ascii::at(line, at));
        let count = if delimiter == 0 {
            0
        } else {
            memchr::memchr_iter(delimiter, line).count()
        };
        let previous = self.shape.replace((delimiter, count));
        if !has_key {
            return;
        }
        let cells = cells(line, delimiter);
        let least = |cell| least_in(part(line, cell));
        let is_title = |(index, cell): (usize, &Range<usize>)| match part(line, cell) {
            [] => delimiter == b'|' && (index == 0 || index == count),
            title if delimiter == b',' => is_identifier(title),
            title @ [first, ..] => {
                !first.is_ascii_digit()
                    && title
                        .iter()
                        .all(|&b| b.is_ascii_alphanumeric() || b"_ ?(*)".contains(&b))
            }
        };
        let is_header = !self.is_expanded
            && (previous != self.shape || count == 0)
            && cells.iter().enumerate().all(is_title);
        // In a table of `key` and `value`, each row names its own value.
        let has_values = cells
            .iter()
            .any(|cell| part(line, cell).eq_ignore_ascii_case(b"value"));
        if is_header && !has_values && cells.iter().any(|cell| least(cell).is_some()) {
            self.columns = cells.iter().map(least).collect();
            self.is_certain = count > 0;
        }
        // A table of settings, or of columns and their types.
        for [name, value] in cells.array_windows().filter(|_| delimiter != b',') {
            let (value, floor) = match self.is_expanded {
                true => (value.start..line.len(), Look::Setting),
                false if !is_credential(part(line, value)) || is_header && count > 1 => continue,
                false => (value.clone(), Look::Words),
            };
            if least(name).is_some_and(|least| look(part(line, &value)) >= least.max(floor)) {
                found(value);
            }
        }
    }

    fn is_row(&self, line: &[u8], found: &mut impl FnMut(Range<usize>)) -> bool {
        let delimiter = self.shape.map_or(0, |(delimiter, _)| delimiter);
        let cells = cells(line, delimiter);
        // A bar in a value makes more cells, and nothing tells which column it is in.
        let Some(extra) = cells.len().checked_sub(self.columns.len()) else {
            return false;
        };
        if extra > 0 && delimiter != b'|' || !self.is_certain && line.contains(&b' ') {
            return false;
        }
        let floor = if self.is_certain {
            Look::Setting
        } else {
            Look::Generated
        };
        for (least, run) in self.columns.iter().zip(cells.windows(extra + 1)) {
            let cell =
                run.first().map_or(0, |cell| cell.start)..run.last().map_or(0, |cell| cell.end);
            let text = part(line, &cell);
            if least.is_some_and(|least| look(text) >= least.max(floor))
                && !matches!(text, b"t" | b"f" | b"\\N")
            {
                found(cell);
            }
        }
        true
    }
}

/// The columns of a dump's `COPY users (id, api_key) FROM stdin;`.
fn copy_columns(line: &[u8]) -> Option<Columns> {
    let list = line.strip_suffix(b" FROM stdin;")?;
    Columns::ending_at(line, list.len())
}

/// `line` with ASCII in place of a frame's drawing characters. Each position stays the same.
fn with_plain_frame(line: &[u8]) -> Cow<'_, [u8]> {
    let mut plain = Cow::Borrowed(line);
    for start in memchr::memchr_iter(0xE2, line) {
        let stand_in = match ascii::from(line, start + 1) {
            [0x94, 0x82 | 0x83, ..] | [0x95, 0x91, ..] => b"|  ",
            [0x94 | 0x95, _, ..] => b"---",
            _ => continue,
        };
        if let Some(character) = plain.to_mut().get_mut(start..start + stand_in.len()) {
            character.copy_from_slice(stand_in);
        }
    }
    plain
}

/// The least that is masked in a column of this name.
fn least_in(name: &[u8]) -> Option<Look> {
    let is_title = name.splitn(2, |&byte| byte == b' ').all(is_identifier);
    keys::least_secret(name).filter(|least| *least < Look::Random && is_title)
}

fn is_identifier(text: &[u8]) -> bool {
    text.first().is_some_and(|b| !b.is_ascii_digit())
        && text.iter().all(|&b| b.is_ascii_alphanumeric() || b == b'_')
}

/// Without their padding and the quotes of CSV.
fn cells(line: &[u8], delimiter: u8) -> Vec<Range<usize>> {
    let (mut start, mut is_quoted) = (0, false);
    let ends_cell = |&byte: &u8| {
        is_quoted ^= byte == b'"' && delimiter == b',';
        byte == delimiter && !is_quoted
    };
    let trimmed = |cell: &[u8]| {
        let first = start + cell.len() - cell.trim_ascii_start().len();
        start += cell.len() + 1;
        let quotes = usize::from(delimiter == b',' && matches!(cell, [b'"', .., b'"']));
        first + quotes..first + cell.trim_ascii().len() - quotes
    };
    line.split(ends_cell).map(trimmed).collect()
}
