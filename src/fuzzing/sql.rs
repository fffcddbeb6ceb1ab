//! The proof that SQL only reads and the search for what destroys each have a lexer. They must agree
//! on where strings and comments end, or else one of them takes a statement for text.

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
        .filter(|command| is_query(command))
        .map(|command| cases::script_of(command))
        .collect()
}

pub(super) fn is_query(command: &str) -> bool {
    let clients = ["psql ", "mysql ", "mariadb ", "sqlite3 "];
    clients.iter().any(|client| command.starts_with(client))
}

pub(super) fn aim_of(client: &str, sql: &str) -> ExecRisk {
    let argv: Vec<String> = client.split(' ').map(String::from).collect();
    let container = ExecEnvironment {
        is_known: true,
        stdin: Stdin::Text(sql.into()),
        ..ExecEnvironment::default()
    };
    classify(&argv, &container).risk
}

fn check(data: &[u8]) {
    let sql = String::from_utf8_lossy(data);
    for client in CLIENTS {
        if aim_of(client, &sql) != ExecRisk::ReadOnly {
            continue;
        }
        // SQLite lets a script end within a comment.
        let aim = aim_of(client, &format!("{sql}\n/* */;\ndrop table last;\n"));
        let ExecRisk::Destructive(statements) = aim else {
            panic!("{client} misses a drop after {sql:?}");
        };
        assert!(
            !statements.to_string().to_lowercase().starts_with("drop")
                || statements.to_string() == "drop table last",
            "{client} takes {sql:?} for a read, and finds {statements}"
        );
    }
}
