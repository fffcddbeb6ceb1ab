//! Checks calls of `sqlite3`, whose operands are a database file and then any number of scripts.

use super::ClientCall;
use crate::program::options::list_contains;
use crate::program::sql::SqlDialect;
use crate::program::{Classifier, Stdin};

const HARMLESS_OPTIONS: &str =
    "header noheader column csv json line list table box markdown batch bail readonly";

impl Classifier<'_> {
    pub(super) fn check_sqlite(&mut self, arguments: &[String], stdin: &Stdin) -> ClientCall {
        // A word of several lines that starts with a dash is SQL that starts with a comment.
        let (options, operands): (Vec<&String>, Vec<&String>) = arguments
            .iter()
            .partition(|word| word.starts_with('-') && !word.contains('\n'));
        let has_harmless_options = options
            .iter()
            .all(|option| list_contains(HARMLESS_OPTIONS, option.trim_start_matches('-')));
        // A `file:` URI can ask for another mode than `-readonly` does.
        let has_plain_path = operands
            .first()
            .is_some_and(|file| !file.starts_with("file:"));
        let mut is_read_only = has_harmless_options && has_plain_path;

        let scripts = operands.get(1..).unwrap_or_default();
        for sql in scripts {
            if !self.check_sql(&Stdin::Text((*sql).clone()), SqlDialect::Sqlite) {
                is_read_only = false;
            }
        }
        if scripts.is_empty() && !self.check_sql(stdin, SqlDialect::Sqlite) {
            is_read_only = false;
        }
        ClientCall::with_inserted_words(is_read_only, 0, &["-readonly"])
    }
}
