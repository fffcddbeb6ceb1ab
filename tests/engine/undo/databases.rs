//! Real servers, judged by what they answer.

use super::{query, replica, run, shown, way_back};
use crate::support::real::{MARIADB, POSTGRES, REDIS};
use crate::support::{Lab, wait_until};

const PG: &str =
    "environment: {POSTGRES_PASSWORD: FAKEpw7Kq2x, PGPASSWORD: FAKEpw7Kq2x, PGUSER: postgres}";
const PSQL: &str = "psql -h localhost -Atc";
const REDIS_CLI: &str = "redis-cli --no-auth-warning -a FAKEredis9x";

#[test]
#[ignore = "needs a throwaway engine"]
fn three_databases_come_back_after_down_and_up_and_after_each_is_wiped() {
    let case = Lab::real().case();
    case.write("compose.yaml", format!(
        "services:
  pg: {{image: '{POSTGRES}', {PG}, volumes: ['pg:/var/lib/postgresql/data']}}
  maria: {{image: '{MARIADB}', environment: {{MARIADB_ROOT_PASSWORD: FAKEpw7Kq2x}}, volumes: ['maria:/var/lib/mysql']}}
  redis: {{image: '{REDIS}', command: redis-server --requirepass FAKEredis9x}}
volumes: {{pg: , maria: }}
"));
    let mut mcp = case.mcp();
    run(&mut mcp, "docker compose up -d", 0);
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

    let down = run(&mut mcp, "docker compose down -v", 1);
    assert!(!down.questions[0].message.contains("cannot be undone"));
    run(&mut mcp, "docker compose up -d pg", 0);
    query(
        &case,
        "pg",
        &format!("{PSQL} 'create table since as select 7'"),
    );
    let undo = run(&mut mcp, "docker undo", 1);
    shown(
        &undo,
        &[
            &format!("{}_pg (", case.name("app")),
            "can be undone for 7 days",
        ],
    );
    assert_eq!(contents(), ["12502500|5000", "12502500", "teal"]);

    // Only Redis's memory has this.
    query(&case, "redis", &format!("{REDIS_CLI} set colour plum"));
    for wipe in [
        "pg psql -c 'drop table t'",
        "maria mariadb -e 'drop database app'",
        &format!("redis {REDIS_CLI} flushall"),
    ] {
        let wiped = run(&mut mcp, &format!("docker compose exec {wipe}"), 1);
        shown(&wiped, &["at risk: volume", "can be undone for 7 days"]);
        run(&mut mcp, &way_back(&wiped.text), 1);
    }
    assert_eq!(contents(), ["12502500|5000", "12502500", "plum"]);

    run(&mut mcp, &way_back(&undo.text), 1);
    assert_eq!(
        query(&case, "pg", &format!("{PSQL} 'select * from since'")),
        "7"
    );
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_reset_from_another_container_keeps_a_busy_database_in_a_folder() {
    let case = Lab::real().case();
    let health = "healthcheck: {test: pg_isready -h localhost, interval: 1s, retries: 60}";
    case.write("compose.yaml", format!(
        "services:
  db: {{image: '{POSTGRES}', {PG}, {health}, volumes: ['./data:/var/lib/postgresql/data'], labels: [dtool.protect]}}
  tool: {{image: '{POSTGRES}', {PG}, profiles: [tools], depends_on: {{db: {{condition: service_healthy}}}}}}
"));
    let mut mcp = case.mcp();
    run(&mut mcp, "docker compose up -d --wait", 0).assert_lacks("undo");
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
    let reset = run(
        &mut mcp,
        "docker compose run --rm tool psql -h db -c 'drop table t'",
        1,
    );
    shown(
        reset.assert_has("DROP TABLE"),
        &["data directory", "can be undone"],
    );
    case.write("data/stray", "");

    run(&mut mcp, "docker undo", 1);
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
fn a_cache_that_cannot_save_is_not_passed_off_as_kept() {
    let (case, name) = (Lab::real().case(), "redis");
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
    let (mut mcp, line) = (case.mcp(), "docker compose exec redis redis-cli flushall");
    let first = mcp.bash_answering(line, |_| crate::support::yes());
    first
        .assert_error()
        .assert_has("nothing ran")
        .assert_has("did not save its memory");
    assert_eq!(query(&case, name, "redis-cli get colour"), "teal");
    shown(
        run(&mut mcp, line, 1).assert_lacks("undo:"),
        &["cannot be undone: a backup failed"],
    );
}
