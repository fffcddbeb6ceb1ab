//! A rough scan of a container's command for database clients and for words that erase data.
//!
//! The command is split at quotes and punctuation instead of being parsed, so that no quoting or
//! wrapper can hide a program.

const DATABASE_CLIENTS: &str = "psql pgcli pg_restore pgbench dropdb dropuser mysql mysqladmin \
    mysqlimport mysqlsh mycli mariadb mariadb-admin mariadb-import redis-cli valkey-cli keydb-cli \
    mongo mongosh mongorestore mongoimport cqlsh sqlcmd sqlplus clickhouse-client cypher-shell \
    etcdctl influx usql flyway liquibase dbmate";
/// In the arguments of these programs, a name such as `mysql` is a package, a user or plain text.
const PROGRAMS_THAT_MENTION_NAMES: &str = "echo printf which type man ls stat id grep chown chgrp useradd adduser \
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

/// Returns the database client that the command runs, or else an erasing statement in it.
pub fn database_change(argv: &[String]) -> Option<&'static str> {
    let text = argv.join(" ");
    let client = split_commands(&text).find_map(|command| find_database_client(&command));
    client.or_else(|| find_erasing_statement(&text))
}

/// Whether the command plainly deletes files or rows.
pub fn is_destructive_command(argv: &[String]) -> bool {
    let text = argv.join(" ");
    find_erasing_statement(&text).is_some()
        || split_commands(&text)
            .flatten()
            .any(|word| find_program(ERASING_WORDS, word).is_some())
}

fn find_database_client(command: &[&str]) -> Option<&'static str> {
    let only_mentions = find_program(PROGRAMS_THAT_MENTION_NAMES, command.first()?).is_some();
    let only_prints_info = matches!(*command.last()?, "--version" | "--help");
    if only_mentions || only_prints_info {
        return None;
    }
    command
        .iter()
        .find_map(|word| find_program(DATABASE_CLIENTS, word))
}

fn find_erasing_statement(text: &str) -> Option<&'static str> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let normalized = words.join(" ").to_lowercase();
    ERASING_STATEMENTS
        .into_iter()
        .find(|statement| normalized.contains(statement))
}

/// Splits text into commands at shell operators, and each command into words.
fn split_commands(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.split([';', '&', '|', '\n', '(', ')', '`'])
        .map(|command| {
            let words = command.split([' ', '\t', '\r', '"', '\'', ',', '[', ']', '<', '>', '\\']);
            words.filter(|word| !word.is_empty()).collect()
        })
}

/// Returns the entry of `list` that the word names as a program.
///
/// `/usr/bin/mysql` and `./mysql` name a program, but `/var/lib/mysql` does not.
fn find_program(list: &'static str, word: &str) -> Option<&'static str> {
    let name = match word.rsplit_once('/') {
        Some((dir, name)) if dir.ends_with("bin") || matches!(dir, "" | ".") => name,
        _ => word,
    };
    list.split_whitespace().find(|entry| *entry == name)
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
