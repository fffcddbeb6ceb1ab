//! Tells a database server from an app.

use std::path::Path;

use super::Container;

/// Database servers, by their programs and their usual ports.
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

pub fn is_database_server(container: &Container) -> bool {
    let config = &container.config;
    // An app's command may well name its database.
    let starts = |program: &str| {
        config
            .cmd
            .first()
            .into_iter()
            .chain(config.entrypoint.first())
            .any(|it| Path::new(it).ends_with(program))
    };
    SERVERS.iter().any(|(program, port)| {
        starts(program) || config.exposed_ports.contains_key(&format!("{port}/tcp"))
    })
}
