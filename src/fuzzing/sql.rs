//! Property: the two SQL lexers agree on where strings and comments end.
//!
//! One proves that SQL is read-only, and the other searches for destructive statements. If they
//! disagreed, one of them would take a statement for the inside of a string or a comment.

use super::{FuzzTarget, cases};
use crate::program::{ExecEnvironment, ExecRisk, Stdin, classify};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "sql",
    check,
    seeds,
};

pub(super) const CLIENTS: [&str; 3] = ["psql", "mysql", "sqlite3 app.db"];

fn seeds() -> Vec<Vec<u8>> {
    cases::container_commands()
        .iter()
        .filter(|command| is_sql_client_command(command))
        .map(|command| cases::extract_script(command))
        .collect()
}

pub(super) fn is_sql_client_command(command: &str) -> bool {
    let clients = ["psql ", "mysql ", "mariadb ", "sqlite3 "];
    clients.iter().any(|client| command.starts_with(client))
}

/// Classifies a `client` command that is given `sql` on its stdin.
pub(super) fn classify_sql(client: &str, sql: &str) -> ExecRisk {
    let argv: Vec<String> = client.split(' ').map(String::from).collect();
    let container = ExecEnvironment {
        is_inspected: true,
        stdin: Stdin::Text(sql.into()),
        ..ExecEnvironment::default()
    };
    classify(&argv, &container).risk
}

fn check(data: &[u8]) {
    let sql = String::from_utf8_lossy(data);
    for client in CLIENTS {
        if classify_sql(client, &sql) != ExecRisk::ReadOnly {
            continue;
        }
        // A drop after read-only SQL must be found, and must be the only drop that is found.
        // SQLite lets a script end within a comment, so any open comment is closed first.
        let risk = classify_sql(client, &format!("{sql}\n/* */;\ndrop table last;\n"));
        let ExecRisk::Destructive(statements) = risk else {
            panic!("{client} misses a drop after {sql:?}");
        };
        let statements = statements.to_string();
        let reports_a_drop = statements.to_lowercase().starts_with("drop");
        assert!(
            !reports_a_drop || statements == "drop table last",
            "{client} takes {sql:?} for a read, and finds {statements}"
        );
    }
}
