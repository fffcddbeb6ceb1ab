//! Backup and restore of real database servers, checked by querying them.

use super::{assert_prompt_shows, query, replica, run_approved, undo_command};
use crate::support::real::{MARIADB, POSTGRES, REDIS};
use crate::support::{Lab, wait_until};

const PG: &str =
    "environment: {POSTGRES_PASSWORD: FAKEpw7Kq2x, PGPASSWORD: FAKEpw7Kq2x, PGUSER: postgres}";
const PSQL: &str = "psql -h localhost -Atc";
const REDIS_CLI: &str = "redis-cli --no-auth-warning -a FAKEredis9x";

#[test]
#[ignore = "needs a throwaway engine"]
fn three_databases_are_restored_after_down_and_up_and_after_each_is_wiped() {
    let case = Lab::real().case();
    case.write("compose.yaml", format!(
        "services:
  pg: {{image: '{POSTGRES}', {PG}, volumes: ['pg:/var/lib/postgresql/data']}}
  maria: {{image: '{MARIADB}', environment: {{MARIADB_ROOT_PASSWORD: FAKEpw7Kq2x}}, volumes: ['maria:/var/lib/mysql']}}
  redis: {{image: '{REDIS}', command: redis-server --requirepass FAKEredis9x}}
volumes: {{pg: , maria: }}
"));
    let mut mcp = case.mcp();
    run_approved(&mut mcp, "docker compose up -d", 0);
    query(
        &case,
        "pg",
        &format!(
            "{PSQL} 'create table t as select n, md5(n::text) from generate_series(1, 5000) n'"
        ),
    );
    query(
        &case,
        "maria",
        "mariadb app -e 'create table t as select seq n from seq_1_to_5000'",
    );
    query(&case, "redis", &format!("{REDIS_CLI} set colour teal"));
    let contents = || {
        [
            query(
                &case,
                "pg",
                &format!("{PSQL} 'select sum(n), count(distinct md5) from t'"),
            ),
            query(&case, "maria", "mariadb app -Ne 'select sum(n) from t'"),
            query(&case, "redis", &format!("{REDIS_CLI} get colour")),
        ]
    };
    assert_eq!(contents(), ["12502500|5000", "12502500", "teal"]);

    let down = run_approved(&mut mcp, "docker compose down -v", 1);
    assert!(!down.questions[0].message.contains("cannot be undone"));
    run_approved(&mut mcp, "docker compose up -d pg", 0);
    query(
        &case,
        "pg",
        &format!("{PSQL} 'create table since as select 7'"),
    );
    let undo = run_approved(&mut mcp, "docker undo", 1);
    assert_prompt_shows(
        &undo,
        &[
            &format!("{}_pg (", case.name("app")),
            "can be undone for 7 days",
        ],
    );
    assert_eq!(contents(), ["12502500|5000", "12502500", "teal"]);

    // This value is only in Redis's memory.
    query(&case, "redis", &format!("{REDIS_CLI} set colour plum"));
    for wipe in [
        "pg psql -c 'drop table t'",
        "maria mariadb -e 'drop database app'",
        &format!("redis {REDIS_CLI} flushall"),
    ] {
        let wiped = run_approved(&mut mcp, &format!("docker compose exec {wipe}"), 1);
        assert_prompt_shows(&wiped, &["at risk: volume", "can be undone for 7 days"]);
        run_approved(&mut mcp, &undo_command(&wiped.text), 1);
    }
    assert_eq!(contents(), ["12502500|5000", "12502500", "plum"]);

    run_approved(&mut mcp, &undo_command(&undo.text), 1);
    assert_eq!(
        query(&case, "pg", &format!("{PSQL} 'select * from since'")),
        "7"
    );
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_reset_from_another_container_backs_up_a_busy_database_in_a_bind_mount() {
    let case = Lab::real().case();
    let health = "healthcheck: {test: pg_isready -h localhost, interval: 1s, retries: 60}";
    case.write("compose.yaml", format!(
        "services:
  db: {{image: '{POSTGRES}', {PG}, {health}, volumes: ['./data:/var/lib/postgresql/data'], labels: [dtool.protect]}}
  tool: {{image: '{POSTGRES}', {PG}, profiles: [tools], depends_on: {{db: {{condition: service_healthy}}}}}}
"));
    let mut mcp = case.mcp();
    run_approved(&mut mcp, "docker compose up -d --wait", 0).assert_lacks("undo");
    query(
        &case,
        "db",
        &format!(
            "{PSQL} 'create table a as select n, 100 cash from generate_series(1, 50) n; create table t as select 1'"
        ),
    );
    let transfer =
        "update a set cash = cash - 1 where n < 26; update a set cash = cash + 1 where n > 25";
    case.docker(&format!(
        "exec -d {} sh -c \"while {PSQL} '{transfer}'; do :; done\"",
        replica(&case, "db")
    ));
    wait_until("money moves", || {
        query(&case, "db", &format!("{PSQL} 'select max(cash) from a'")) != "100"
    });
    let reset = run_approved(
        &mut mcp,
        "docker compose run --rm tool psql -h db -c 'drop table t'",
        1,
    );
    assert_prompt_shows(
        reset.assert_has("DROP TABLE"),
        &["data directory", "can be undone"],
    );
    case.write("data/stray", "");

    run_approved(&mut mcp, "docker undo", 1);
    assert_eq!(
        query(
            &case,
            "db",
            &format!("{PSQL} 'select sum(cash), (select count(*) from t) from a'")
        ),
        "5000|1"
    );
    assert!(!case.dir().join("data/stray").exists());
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_redis_that_cannot_save_is_not_reported_as_backed_up() {
    let case = Lab::real().case();
    let name = "redis";
    case.write("redis.conf", "rename-command SAVE ''\n");
    let service = format!(
        "image: '{REDIS}', network_mode: none, command: redis-server /r.conf, volumes: ['./redis.conf:/r.conf:ro']"
    );
    case.write(
        "compose.yaml",
        format!("services: {{{name}: {{{service}}}}}"),
    );
    case.docker("compose up -d");
    query(&case, name, "redis-cli set colour teal");
    let mut mcp = case.mcp();
    let line = "docker compose exec redis redis-cli flushall";
    let first = mcp.bash_answering(line, |_| crate::support::yes());
    first
        .assert_error()
        .assert_has("nothing ran")
        .assert_has("did not save its memory");
    assert_eq!(query(&case, name, "redis-cli get colour"), "teal");
    assert_prompt_shows(
        run_approved(&mut mcp, line, 1).assert_lacks("undo:"),
        &["cannot be undone: a backup failed"],
    );
}
