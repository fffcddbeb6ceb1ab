//! The command-line clients of PostgreSQL, MySQL, MariaDB, SQLite and Redis.
//!
//! A call is read-only only if everything that it sends is proved to only read. SQL can call any
//! function, so an SQL client also gets arguments that make the database itself refuse writes.

mod mysql;
mod postgres;
mod redis;
mod sqlite;

use super::classifier::ArgvEdit;
use super::options::list_contains;
use super::sql::{self, Finding, SqlDialect};
use super::{Classifier, ExecRisk, Stdin};

const CLIENTS: &str = "psql pg_dump pg_dumpall mysql mariadb mysqldump mariadb-dump mysqladmin mariadb-admin sqlite3 redis-cli valkey-cli";

/// The result of checking one call of a client.
struct ClientCall {
    is_read_only: bool,
    /// The edit that puts the client into read-only mode, if it has and needs one.
    edit: Option<ArgvEdit>,
}

impl ClientCall {
    fn without_edit(is_read_only: bool) -> Self {
        Self {
            is_read_only,
            edit: None,
        }
    }

    /// A call that needs `words` inserted after the word at `index` of its argv.
    fn with_inserted_words(is_read_only: bool, index: usize, words: &[&str]) -> Self {
        let words = words.iter().copied().map(String::from).collect();
        Self {
            is_read_only,
            edit: Some(ArgvEdit::InsertAfter { index, words }),
        }
    }
}

pub fn is_client(name: &str) -> bool {
    list_contains(CLIENTS, name)
}

impl Classifier<'_> {
    /// Checks a call of a database client, and returns the edits that make it read-only.
    ///
    /// Returns `None` if dtool does not understand the call.
    pub(super) fn check_database_client(
        &mut self,
        name: &str,
        arguments: &[String],
        stdin: &Stdin,
    ) -> Option<Vec<ArgvEdit>> {
        if !is_client(name) {
            return None;
        }
        // An SQLite file outlives its container only on a mount.
        if name != "sqlite3" || !self.environment.mounts.is_empty() {
            self.calls_database = true;
        }
        let call = match name {
            "psql" => self.check_psql(arguments, stdin),
            "pg_dump" | "pg_dumpall" => self.check_pg_dump(arguments),
            "mysql" | "mariadb" => self.check_mysql(arguments, stdin),
            "mysqldump" | "mariadb-dump" => self.check_mysqldump(arguments),
            "mysqladmin" | "mariadb-admin" => self.check_mysqladmin(arguments)?,
            "sqlite3" => self.check_sqlite(arguments, stdin),
            _ => ClientCall::without_edit(self.check_redis(arguments, stdin)),
        };
        if !call.is_read_only {
            self.raise(ExecRisk::MayWrite);
        }
        Some(call.edit.into_iter().collect())
    }

    /// Returns whether an SQL script is proved to only read.
    ///
    /// If not, this searches it, and the scripts that it includes, for destructive statements.
    fn check_sql(&mut self, script: &Stdin, dialect: SqlDialect) -> bool {
        let text = self.read_short_script(script);
        if text.is_some_and(|text| sql::is_read_only(&text, dialect)) {
            return true;
        }
        let Some(reader) = self.open_script(script) else {
            self.record_unreadable(script);
            return false;
        };
        sql::scan(reader, dialect, &mut |finding| match finding {
            Finding::Destructive(statement) => self.record_destructive(statement),
            Finding::ShellCommand(line) => {
                self.check_script(line, &Stdin::Nothing);
            }
            Finding::Include(path) => {
                self.nested(|classifier| {
                    classifier.check_sql(&Stdin::Inside(path.into()), dialect)
                });
            }
        });
        false
    }
}
