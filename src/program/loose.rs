//! What a container's command line shows of its aim. A script is read as loose words, so that no
//! quoting or wrapper hides a program.

const DATABASE_CLIENTS: &str = "psql pgcli pg_restore pgbench dropdb dropuser mysql mysqladmin \
    mysqlimport mysqlsh mycli mariadb mariadb-admin mariadb-import redis-cli valkey-cli keydb-cli \
    mongo mongosh mongorestore mongoimport cqlsh sqlcmd sqlplus clickhouse-client cypher-shell \
    etcdctl influx usql flyway liquibase dbmate";
/// Programs that take such a name as a package, a user or a word to print.
const NAME_TAKERS: &str = "echo printf which type man ls stat id grep chown chgrp useradd adduser \
    apt apt-get apk dnf yum dpkg pip pip3 npm gem mysqld mariadbd";
const ERASING_STATEMENTS: [&str; 17] = [
    "drop table",
    "drop database",
    "drop schema",
    "drop owned",
    "drop keyspace",
    "truncate table",
    "delete from",
    "flushall",
    "flushdb",
    "dropdatabase",
    "drop_all",
    "db:drop",
    "db:reset",
    "db:wipe",
    "migrate:fresh",
    "migrate reset",
    "manage.py flush",
];
const ERASING_WORDS: &str = "rm unlink shred truncate dd mv -delete --delete rmtree";

/// The database client that the words run, or else the erasing statement that they hold.
pub fn database_change(words: &[String]) -> Option<&'static str> {
    let text = words.join(" ");
    let client = commands(&text).find_map(|command| {
        let (program, last) = (command.first()?, command.last()?);
        if listed(NAME_TAKERS, program).is_some() || matches!(*last, "--version" | "--help") {
            return None;
        }
        command
            .iter()
            .find_map(|word| listed(DATABASE_CLIENTS, word))
    });
    client.or_else(|| erasing_statement(&text))
}

/// Whether the words plainly delete files or rows.
pub fn erases(words: &[String]) -> bool {
    let text = words.join(" ");
    erasing_statement(&text).is_some()
        || commands(&text)
            .flatten()
            .any(|word| listed(ERASING_WORDS, word).is_some())
}

fn erasing_statement(text: &str) -> Option<&'static str> {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let text = text.to_lowercase();
    ERASING_STATEMENTS
        .into_iter()
        .find(|statement| text.contains(statement))
}

fn commands(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.split([';', '&', '|', '\n', '(', ')', '`'])
        .map(|command| {
            let words = command.split([' ', '\t', '\r', '"', '\'', ',', '[', ']', '<', '>', '\\']);
            words.filter(|word| !word.is_empty()).collect()
        })
}

/// `/usr/bin/mysql` is a program, and `/var/lib/mysql` is not.
fn listed(list: &'static str, word: &str) -> Option<&'static str> {
    let name = match word.rsplit_once('/') {
        Some((folder, name)) if folder.ends_with("bin") || matches!(folder, "" | ".") => name,
        _ => word,
    };
    list.split_whitespace().find(|known| *known == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(line: &str) -> Option<&'static str> {
        database_change(&shell_words::split(line).unwrap())
    }

    #[test]
    fn finds_a_client_behind_shells_and_wrappers() {
        for (line, found) in [
            ("psql -h db -c 'select 1'", "psql"),
            ("sh -c 'echo go; PGPASSWORD=x psql -h db'", "psql"),
            ("bash -lc 'echo x | /usr/bin/mysql -h db'", "mysql"),
            ("./wait-for db:6379 -- timeout 5 redis-cli", "redis-cli"),
            ("sh -c 'echo $(dropdb shop)'", "dropdb"),
            ("sh -c 'psql --version && mongosh db'", "mongosh"),
            ("python -c 'c.execute(\"DROP  TABLE t\")'", "drop table"),
            ("bin/rails db:reset", "db:reset"),
        ] {
            assert_eq!(change(line), Some(found), "{line}");
        }
    }

    #[test]
    fn servers_and_mere_mentions_are_no_clients() {
        for line in [
            "mysqld --user mysql",
            "du -sh /var/lib/mysql",
            "chown -R mysql /data",
            "psql --version",
            "redis-server --appendonly yes",
            "pg_dump -h db shop",
            "node app.js --database=mysql",
        ] {
            assert_eq!(change(line), None, "{line}");
        }
    }
}
