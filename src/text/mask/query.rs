//! Reads the columns of a result from the command that runs the query.
//!
//! `psql -t`, `mysql -N` and `sqlite3` print rows without a header, so only the query tells which
//! columns hold secrets.

use super::table::{NO_DELIMITER, Table, column_threshold};
use super::value_class::ValueClass;

/// A longer flag is not taken for a cluster of short flags.
const MAX_FLAG_CLUSTER_LEN: usize = 6;

/// Returns the table that `command` prints, if it has no header and at least one secret column.
pub fn headerless_table(command: &str) -> Option<Table> {
    let delimiter = headerless_delimiter(command)?;
    if command.contains("-header") {
        return None;
    }
    let thresholds = result_thresholds(command)?;
    let has_secret_column = thresholds.iter().any(Option::is_some);
    has_secret_column.then(|| Table::from_query(delimiter, thresholds))
}

/// Returns the client's column delimiter, or `None` if the client prints a header.
fn headerless_delimiter(command: &str) -> Option<u8> {
    let mut delimiter = NO_DELIMITER;
    for word in command.split([' ', '/']) {
        match word {
            "sqlite3" => return Some(b'|'),
            "psql" => delimiter = b'|',
            "mysql" | "mariadb" => delimiter = b'\t',
            "--tuples-only" | "--skip-column-names" => return Some(delimiter),
            _ if delimiter == b'|' && has_short_flag(word, 't') => return Some(delimiter),
            _ if delimiter == b'\t' && has_short_flag(word, 'N') => return Some(delimiter),
            _ => {}
        }
    }
    None
}

fn has_short_flag(word: &str, letter: char) -> bool {
    word.starts_with('-') && word.len() <= MAX_FLAG_CLUSTER_LEN && word.contains(letter)
}

/// Returns the threshold of each column after `RETURNING` or `SELECT`, or `None` if there is neither.
fn result_thresholds(command: &str) -> Option<Vec<Option<ValueClass>>> {
    let query = command.to_ascii_lowercase().replace('\n', " ");
    let (_, rest) = query
        .rsplit_once(" returning ")
        .or(query.split_once("select "))?;
    let terminators = [" from ", " union ", " where ", " limit ", ";"];
    let end = terminators
        .iter()
        .filter_map(|terminator| rest.find(terminator))
        .min();
    let list = rest.get(..end.unwrap_or(rest.len()))?;

    let mut depth = 0;
    let expressions = list.split(|character| {
        match character {
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    });
    Some(expressions.map(expression_threshold).collect())
}

/// Judges a selected expression by its last name, which is its alias or its column.
fn expression_threshold(expression: &str) -> Option<ValueClass> {
    let name = expression.trim().rsplit([' ', '.']).next()?;
    column_threshold(name.trim_matches(['"', '`']).as_bytes())
}
