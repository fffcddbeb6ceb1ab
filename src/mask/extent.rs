//! Where an unquoted value ends.

use std::ops::Range;

use super::ascii::{self, at, before, part, skip_blanks};

/// Programs that are commonly started as `PASSWORD=x program`.
#[rustfmt::skip]
const CLIENTS: &[&str] = &[
    "psql", "pg_dump", "pg_isready", "pg_restore", "mysql", "mysqladmin", "redis-cli", "node",
    "npm", "python", "python3", "java", "sh", "bash", "exec", "docker",
];

/// An unquoted value, without the punctuation of what encloses it.
pub fn bare_value(line: &[u8], start: usize) -> Range<usize> {
    let word_end = bare_end(line, start);
    let word = part(line, &(start..word_end));
    let mut end = ascii::run_start(word, word.len(), |b| b",;)]}".contains(&b));
    if word.starts_with(b"${") || word.starts_with(b"(") {
        end = word.len().min(end + 1);
    }
    start..start + end
}

/// Whether `name=` follows, perhaps after a space. Connection strings have names of two words.
pub fn starts_assignment(line: &[u8], start: usize) -> bool {
    let start = skip_blanks(line, start);
    let mut end = ascii::run_end(line, start, ascii::is_name);
    if before(line, start) == b';' && at(line, end) == b' ' {
        end = ascii::run_end(line, end + 1, ascii::is_name);
    }
    end > start && at(line, end) == b'=' && at(line, end + 1) != b'='
}

/// Where an unquoted value ends: with its word, or at the next item of a list of assignments.
fn bare_end(line: &[u8], start: usize) -> usize {
    ascii::word_end_or(line, start, |index| match ascii::from(line, index) {
        [b'&' | b';' | b',', ..] => starts_assignment(line, index + 1),
        // Go's JSON spelling of `&`.
        [b'\\', b'u', b'0', b'0', b'2', b'6', ..] => starts_assignment(line, index + 6),
        _ => false,
    })
}

/// Where a value that may hold spaces ends, given that it cannot go beyond `limit`.
pub fn phrase_end(line: &[u8], start: usize, limit: usize) -> usize {
    let text = part(line, &(start..limit));
    let first_end = ascii::run_end(text, 0, |b| b != b' ');
    let mut words = ascii::from(text, first_end).split(|&b| b == b' ');
    let continues_as_command = words.any(|word| {
        word.contains(&b'=')
            || word.contains(&b'/')
            || matches!(word, [b'-', _, ..] | b"&&" | b"||" | b"|")
            || ascii::is_one_of(word, CLIENTS)
    });
    if continues_as_command {
        start + first_end
    } else {
        limit
    }
}
