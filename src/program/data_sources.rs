//! Finds the databases that a program is configured to use, from its variables and arguments.

use std::path::{Path, PathBuf};

use super::ExecEnvironment;
use super::network::{host_after_scheme, is_local};
use crate::base::normalize_path;

/// A URL with one of these schemes leads to stored data, whatever the name of its variable.
const DATA_SCHEMES: &str = "postgres postgresql pgsql postgis mysql mysql2 mariadb mongodb redis rediss valkey \
    sqlserver mssql oracle cockroachdb clickhouse cassandra neo4j bolt libsql prisma ecto snowflake s3 gs";
const FILE_SCHEMES: [&str; 3] = ["sqlite", "sqlite3", "file"];
/// A variable names a data store's host if its name has one of these words, and ends in an address word.
const STORE_WORDS: &str = "DB DATABASE DATASOURCE SQL PG POSTGRES POSTGRESQL MYSQL MARIADB MSSQL MONGO MONGODB \
    REDIS VALKEY ELASTIC ELASTICSEARCH OPENSEARCH CLICKHOUSE CASSANDRA NEO4J COUCHDB SUPABASE S3 MINIO";
const ADDRESS_WORDS: &str = "HOST HOSTS HOSTNAME ADDR ADDRESS SERVER ENDPOINT URL URI DSN";
/// Official images keep the address of their own sources in a variable such as `REDIS_DOWNLOAD_URL`.
const SOFTWARE_WORDS: &str = "DOWNLOAD REPO ROOT";

/// Where a database is.
#[derive(Debug, PartialEq)]
enum Location {
    Host(String),
    File(PathBuf),
}

/// Describes a database that no checkpoint of the container's mounts and peers holds, if the program has one.
///
/// Of a value, the result shows only the host or the file.
pub fn outside_database(argv: &[String], environment: &ExecEnvironment) -> Option<String> {
    let variables = environment.variables.iter();
    let from_variables = variables.map(|(name, value)| (name.as_str(), value.as_str()));
    let words = argv
        .iter()
        .flat_map(|word| word.split([' ', '"', '\'', '\n']));
    let from_arguments = words.map(|word| ("its command", without_option_name(word)));

    for (name, value) in from_variables.chain(from_arguments) {
        match locate(name, value) {
            Some(Location::Host(host)) if !is_local(&host) && !environment.is_peer(&host) => {
                return Some(format!(
                    "{name} names {host}, which is not on the container's networks"
                ));
            }
            Some(Location::File(file)) if environment.is_inspected => {
                let file = normalize_path(&Path::new("/").join(&environment.workdir).join(file));
                if !environment
                    .mounts
                    .iter()
                    .any(|mount| file.starts_with(mount))
                {
                    return Some(format!(
                        "{name} names {}, which is not in a volume",
                        file.display()
                    ));
                }
            }
            _ => {}
        }
    }
    None
}

/// Turns `--url=VALUE` and `NAME=VALUE` into the value, if that is a URL.
fn without_option_name(word: &str) -> &str {
    match word.split_once('=') {
        Some((name, value)) if !name.contains("://") && value.contains("://") => value,
        _ => word,
    }
}

fn locate(name: &str, value: &str) -> Option<Location> {
    let value = value.trim().trim_start_matches("jdbc:");
    let names_store = is_store_variable(name);
    if let Some((scheme, rest)) = value.split_once(':') {
        // As in `postgresql+asyncpg` and `mongodb+srv`.
        let scheme = scheme.split('+').next().unwrap_or_default().to_lowercase();
        if FILE_SCHEMES.contains(&scheme.as_str()) {
            return database_file(&scheme, rest).filter(|_| names_store);
        }
        if let Some(rest) = rest.strip_prefix("//") {
            return (names_store || has_word(DATA_SCHEMES, &scheme)).then(|| host_of(rest))?;
        }
    }
    if let Some(host) = host_in_connection_string(value) {
        return host_of(host);
    }
    names_store.then(|| host_of(value))?
}

fn is_store_variable(name: &str) -> bool {
    let name = name.to_uppercase().replace("PGHOST", "PG_HOST");
    let words: Vec<&str> = name.split(['_', '.']).collect();
    words
        .last()
        .is_some_and(|last| has_word(ADDRESS_WORDS, last))
        && words.iter().any(|word| has_word(STORE_WORDS, word))
        && !words.iter().any(|word| has_word(SOFTWARE_WORDS, word))
}

fn has_word(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Returns the first host in what follows a URL's scheme, unless that is a placeholder.
fn host_of(address: &str) -> Option<Location> {
    let (_credentials, after) = address.rsplit_once('@').unwrap_or(("", address));
    let first = after.split([',', ';']).next().unwrap_or_default();
    let host = host_after_scheme(first)
        .trim_matches(['[', ']'])
        .to_lowercase();
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    host.chars().all(is_name).then_some(Location::Host(host))
}

/// Handles `Host=db;Database=shop`, `host=db dbname=shop` and `user@tcp(db:3306)/shop`.
fn host_in_connection_string(value: &str) -> Option<&str> {
    if let Some((_, rest)) = value.split_once("@tcp(") {
        return rest.split(')').next();
    }
    let find = |keys: &[&str]| {
        let mut pairs = value
            .split([';', ' '])
            .filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(key, _)| keys.contains(&key.to_lowercase().as_str()))?;
        Some(value)
    };
    find(&["database", "dbname", "catalog"])?;
    Some(find(&["host", "server", "source"])?.trim_start_matches("tcp:"))
}

/// For SQLite, three slashes start a relative path, and four an absolute one.
fn database_file(scheme: &str, rest: &str) -> Option<Location> {
    let prefix = if scheme == "file" { "//" } else { "///" };
    let path = rest
        .strip_prefix(prefix)
        .unwrap_or(rest.trim_start_matches("//"));
    let path = path.split('?').next().unwrap_or_default();
    (!path.is_empty() && !path.contains(":memory:")).then(|| Location::File(path.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outside(assignment: &str, argv: &str) -> Option<String> {
        let (name, value) = assignment.split_once('=').unwrap();
        let environment = ExecEnvironment {
            is_inspected: true,
            variables: [(name.into(), value.into())].into(),
            workdir: "/app".into(),
            mounts: vec!["/app/data".into()],
            peers: vec!["db".into()],
            ..ExecEnvironment::default()
        };
        outside_database(&[argv.into()], &environment)
    }

    #[test]
    fn a_database_beyond_the_peers_and_mounts_is_found_in_each_form() {
        for assignment in [
            "DATABASE_URL=postgres://app:s3/cr#et@prod.example.com:5432/shop",
            "ANY=postgresql+asyncpg://prod.example.com/shop",
            "ANY=mongodb+srv://app:s3@prod.example.com,other/shop",
            "SPRING_DATASOURCE_URL=jdbc:sqlserver://prod.example.com:1433;user=s3",
            "DB_HOST=prod.example.com",
            "PGHOST=prod.example.com",
            "REDIS_ADDR=prod.example.com:6379",
            "SUPABASE_URL=https://prod.example.com",
            "ConnectionStrings__Main=Server=tcp:prod.example.com,1433;Database=shop;Password=s3",
            "ANY=host=prod.example.com dbname=shop password=s3",
            "ANY=app:s3@tcp(prod.example.com:3306)/shop",
        ] {
            let found = outside(assignment, "python").unwrap_or_default();
            assert!(
                found.contains(" prod.example.com,"),
                "{assignment}: {found}"
            );
            assert!(!found.contains("s3"), "{found}");
        }
        let in_argument = outside("A=b", "migrate --database=mysql://prod.example.com/shop up");
        assert!(in_argument.is_some());
        let in_container = outside("DATABASE_URL=sqlite:///dev.db", "python");
        assert!(in_container.unwrap().contains("/app/dev.db"));
    }

    #[test]
    fn peers_mounts_and_other_addresses_do_not_count() {
        for assignment in [
            "DATABASE_URL=postgres://app:pw@db:5432/shop",
            "DATABASE_URL=postgres:///shop",
            "DATABASE_URL=sqlite:///data/dev.db",
            "DATABASE_URL=sqlite:////app/data/dev.db",
            "DATABASE_URL=sqlite://:memory:",
            "DB_HOST=127.0.0.1",
            "PGHOST=/var/run/postgresql",
            "MYSQL_ROOT_HOST=%",
            "REDIS_DOWNLOAD_URL=http://download.example.com/redis.tar.gz",
            "POSTGRES_HOST_AUTH_METHOD=trust",
            "API_URL=https://api.example.com",
        ] {
            assert_eq!(outside(assignment, "python"), None, "{assignment}");
        }
    }
}
