//! Real databases are checkpointed while a client keeps writing, and come back with their contents.
//!
//! dtool runs as a user who cannot see the engine's directory. Each client moves money between two
//! accounts and counts its transfers, so a consistent copy has the same total and no fewer transfers.

use super::{hidden_script, pause_count};
use crate::support::real::{DEBIAN, MARIADB, POSTGRES, PYTHON, REDIS};
use crate::support::{Case, Lab, OrdinaryUser, tools, wait_until};
use crate::undo::{query, replica};

const CREATE: &str = "create table a (id int primary key, cash int); insert into a values (1, 500), (2, 500); \
    create table n (transfers int); insert into n values (0);";
const TRANSFER: &str = "begin; update a set cash = cash - 1 where id = 1; update a set cash = cash + 1 where id = 2; \
    update n set transfers = transfers + 1; commit;";
const READ: &str = "select sum(cash) from a; select transfers from n;";
const WIPE: &str = "delete from a;";

/// A database, and the statements for its `client`, which reads them from stdin.
struct Database {
    service: String,
    client: &'static str,
    create: &'static str,
    transfer: &'static str,
    /// Prints the total, and the number of transfers.
    read: &'static str,
    wipe: &'static str,
}

impl Database {
    fn sql(service: String, client: &'static str) -> Self {
        Self {
            service,
            client,
            create: CREATE,
            transfer: TRANSFER,
            read: READ,
            wipe: WIPE,
        }
    }

    fn script(&self, statements: &str) -> String {
        format!("echo {} | {}", shell_words::quote(statements), self.client)
    }

    fn send(&self, case: &Case, statements: &str) -> String {
        let script = self.script(statements);
        query(
            case,
            "db",
            &format!("sh -c {}", shell_words::quote(&script)),
        )
    }

    /// Returns the total and the number of transfers, once the database answers.
    fn state(&self, case: &Case) -> (String, u64) {
        let mut state = None;
        wait_until("the database answers", || {
            let output = self.send(case, self.read);
            let (total, transfers) = output.split_once('\n').unwrap_or_default();
            state = transfers
                .parse()
                .ok()
                .map(|count| (total.to_owned(), count));
            state.is_some()
        });
        state.unwrap()
    }
}

/// Returns how often the database was paused while it was busy.
fn check_restore_under_load(case: &Case, database: &Database) -> usize {
    let service = &database.service;
    let project =
        format!("services: {{db: {{{service}, network_mode: none}}}}\nvolumes: {{data: }}");
    case.write("compose.yaml", project);
    case.docker("compose up -d");
    let db = replica(case, "db");
    database.send(case, database.create);
    let user = OrdinaryUser::new(case);

    let transfer = shell_words::quote(database.transfer);
    let load = format!(
        "while echo {transfer}; do sleep .01; done | {}",
        database.client
    );
    case.docker(&format!("exec -d {db} sh -c {}", shell_words::quote(&load)));
    let mut transfers_before = 0;
    wait_until("money moves", || {
        (_, transfers_before) = database.state(case);
        transfers_before > 10
    });

    user.bash(&hidden_script(&db, &database.script(database.wipe)))
        .assert_status(0);
    let pauses = pause_count(case, &db);
    assert!(!database.send(case, database.read).starts_with("1000"));
    user.bash("docker undo")
        .assert_status(0)
        .assert_has("restored");
    let (total, transfers) = database.state(case);
    assert_eq!(total, "1000");
    assert!(
        transfers >= transfers_before,
        "{transfers} < {transfers_before}"
    );
    pauses
}

#[test]
#[ignore = "needs a throwaway engine"]
fn postgresql_is_restored_and_is_not_even_paused() {
    let service = format!(
        "image: '{POSTGRES}', environment: {{POSTGRES_PASSWORD: FAKEpw7Kq2x}}, volumes: ['data:/var/lib/postgresql/data']"
    );
    let database = Database::sql(service, "psql -U postgres -Atq");
    assert_eq!(check_restore_under_load(&Lab::real().case(), &database), 0);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn mariadb_is_restored() {
    let service = format!(
        "image: '{MARIADB}', environment: {{MARIADB_ROOT_PASSWORD: FAKEpw7Kq2x}}, volumes: ['data:/var/lib/mysql']"
    );
    let database = Database::sql(service, "mariadb -N app");
    assert!(check_restore_under_load(&Lab::real().case(), &database) <= 1);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn sqlite_in_wal_mode_is_restored_in_a_volume_and_in_a_directory() {
    for mount in ["data:/data", "./data:/data"] {
        let case = Lab::real().case();
        case.write("data/notes", "");
        let service =
            format!("image: '{PYTHON}', init: true, command: sleep 600, volumes: ['{mount}']");
        let client = "sqlite3 -cmd '.timeout 20000' -cmd '.output /dev/null' -cmd 'pragma journal_mode=wal' -cmd .output /data/app.db";
        let database = Database::sql(service, client);
        assert!(check_restore_under_load(&case, &database) <= 1);
        assert_eq!(database.send(&case, "pragma integrity_check;"), "ok");
    }
}

#[test]
#[ignore = "needs a throwaway engine"]
fn redis_is_restored_from_a_snapshot_and_from_its_log() {
    for options in ["--save 3600 1", "--appendonly yes"] {
        let database = Database {
            service: format!(
                "image: '{REDIS}', command: redis-server {options}, volumes: ['data:/data']"
            ),
            client: "redis-cli -e",
            create: "mset a 500 b 500 n 0",
            transfer: r#"eval "redis.call('decr', 'a'); redis.call('incr', 'b'); redis.call('incr', 'n')" 0"#,
            read: r#"eval "return {redis.call('get', 'a') + redis.call('get', 'b'), redis.call('get', 'n')}" 0"#,
            wipe: "mset a 0 b 0",
        };
        assert!(check_restore_under_load(&Lab::real().case(), &database) <= 1);
    }
}

const MONGO_CLIENT: &str = "import sys, pymongo
db = pymongo.MongoClient(journal=True, serverSelectionTimeoutMS=1000).shop
for line in sys.stdin: exec(line)";

#[test]
#[ignore = "needs a throwaway engine, and micromamba"]
fn mongodb_is_restored() {
    let case = Lab::real().case();
    let programs = tools::fetched("mongodb");
    let prefix = programs.parent().unwrap().display();
    case.write_policy("version = 1\n[access]\nhost-paths = 'allow'");
    case.write("client.py", MONGO_CLIENT);
    let database = Database {
        service: format!(
            "image: '{DEBIAN}', command: /mongo/bin/mongod --dbpath /data, \
            volumes: ['data:/data', '{prefix}:/mongo:ro', './client.py:/client.py:ro']"
        ),
        client: "python /client.py",
        create: "db.a.replace_one({}, dict(a=500, b=500, n=0), upsert=True)",
        transfer: "db.a.update_one({}, {'$inc': dict(a=-1, b=1, n=1)})",
        read: "d = db.a.find_one(); print(d['a'] + d['b']); print(d['n'])",
        wipe: "db.a.update_one({}, {'$set': dict(a=0, b=0)})",
    };
    assert!(check_restore_under_load(&case, &database) <= 1);
}
