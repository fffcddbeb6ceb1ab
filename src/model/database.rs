//! Recognizes containers that run a database server.

use std::path::Path;

use super::Container;

/// Each database server's program and default port.
const SERVERS: [(&str, u16); 13] = [
    ("postgres", 5432),
    ("mysqld", 3306),
    ("mariadbd", 3306),
    ("redis-server", 6379),
    ("valkey-server", 6379),
    ("mongod", 27017),
    ("sqlservr", 1433),
    ("clickhouse-server", 8123),
    ("cockroach", 26257),
    ("cassandra", 9042),
    ("elasticsearch", 9200),
    ("neo4j", 7687),
    ("couchdb", 5984),
];

/// Whether the container starts a known database server, or exposes the default port of one.
pub fn is_database_server(container: &Container) -> bool {
    let config = &container.config;
    // Only the first word counts, since an app's arguments may well name its database.
    let first_words = [config.cmd.first(), config.entrypoint.first()];

    SERVERS.iter().any(|(program, port)| {
        let mut words = first_words.iter().flatten();
        words.any(|word| Path::new(word).ends_with(program))
            || config.exposed_ports.contains_key(&format!("{port}/tcp"))
    })
}
