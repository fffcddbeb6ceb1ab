//! Decides from its words whether one SQL statement destroys data.
//!
//! That means dropping or truncating something, or deleting or updating every row of a table.

use crate::program::options::list_contains;

/// After one of these words, `update` names a trigger event, a lock or a part of an upsert.
const WORDS_BEFORE_UPDATE_CLAUSE: &str = "on for do key then before after or of no";
/// What `alter table` can drop without losing a value.
const DROPPABLE_WITHOUT_LOSS: &str =
    "constraint default not index key foreign primary check identity expression";

/// Lowercases a statement, and puts spaces around the punctuation that the checks look at.
///
/// Splitting the result at whitespace gives the words for [`is_destructive`].
pub fn normalize(code: &str) -> String {
    code.to_lowercase()
        .replace('(', " ( ")
        .replace(')', " ) ")
        .replace('=', " = ")
        .replace('>', " > ")
        // The end of an executable comment of MySQL's.
        .replace("*/", " ")
}

pub fn is_destructive(words: &[&str]) -> bool {
    match words {
        ["drop" | "truncate", ..] | ["create", "or", "replace", "table" | "database", ..] => true,
        ["alter", "table", ..] => {
            let mut pairs = words.iter().zip(words.iter().skip(1));
            pairs.any(|(action, object)| {
                matches!(*action, "drop" | "truncate")
                    && !list_contains(DROPPABLE_WITHOUT_LOSS, object)
            })
        }
        [
            "create" | "alter" | "grant" | "revoke" | "comment" | "insert",
            ..,
        ] => false,
        // Only `explain analyze` runs its statement.
        ["explain", rest @ ..] if !rest.iter().any(|word| word.starts_with("analy")) => false,
        // The statement may be nested in a `with` query or in a block.
        _ => (0..words.len()).any(|index| {
            let (before, rest) = words.split_at(index);
            starts_destructive_statement(before.last().copied(), rest)
        }),
    }
}

/// Whether a destructive statement starts at the first of `words`, given the word before it.
fn starts_destructive_statement(previous: Option<&str>, words: &[&str]) -> bool {
    match words {
        ["drop" | "truncate" | "alter", ..] => {
            let starts_block_or_branch =
                matches!(previous, Some("begin" | "then" | "else" | "loop"));
            starts_block_or_branch && is_destructive(words)
        }
        ["update", rest @ ..] => !is_update_clause(previous, rest) && affects_every_row(rest),
        ["delete", "from", rest @ ..] => affects_every_row(rest),
        ["delete", rest @ ..] => previous.is_none() && affects_every_row(rest),
        _ => false,
    }
}

/// Whether the `update` between these words is a part of another statement.
fn is_update_clause(previous: Option<&str>, following: &[&str]) -> bool {
    let Some(previous) = previous else {
        return false;
    };
    // `then update set` is a part of `merge`, but `then update users` is a statement in a branch.
    let is_in_branch = previous == "then" && following.first() != Some(&"set");
    list_contains(WORDS_BEFORE_UPDATE_CLAUSE, previous) && !is_in_branch
}

/// Given the words after `delete` or `update`, returns whether nothing restricts the rows.
fn affects_every_row(words: &[&str]) -> bool {
    let mut depth = 0_usize;
    let mut has_where = false;
    // The words after the statement's own `where`, without parentheses.
    let mut condition = Vec::new();
    for &word in words {
        match word {
            "(" => depth += 1,
            // This closes the `with` query that contains the statement.
            ")" if depth == 0 => break,
            ")" => depth -= 1,
            "returning" if depth == 0 => break,
            "limit" if depth == 0 => return false,
            _ if has_where => condition.push(word),
            "where" if depth == 0 => has_where = true,
            _ => {}
        }
    }
    !has_where || condition.split(|word| *word == "or").any(is_always_true)
}

/// Whether a condition is one of the usual ways to match every row.
fn is_always_true(condition: &[&str]) -> bool {
    match condition {
        [left, "=", right] => left == right,
        ["true" | "1"]
        | ["id", "is", "not", "null"]
        | ["id", ">", "0"]
        | ["id", ">", "=", "0" | "1"] => true,
        _ => false,
    }
}
