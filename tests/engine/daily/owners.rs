//! A volume's data has an owner and known writers, and outlasts what agents do to a compose file.

use std::fs;

use super::{IDLE, approved, asks, id, is_running, replica, unasked, write_services};
use crate::support::real::POSTGRES;
use crate::support::{BUSYBOX, Case, Lab, wait_until};

const DATA: &str = "/var/lib/postgresql/data";
const UP: &str = "docker compose up -d";

fn postgres(more: &str) -> String {
    format!(
        "image: '{POSTGRES}', environment: [POSTGRES_PASSWORD=Xk29vTq81m], networks: [default], {more}"
    )
}

fn sql(case: &Case, statement: &str) -> String {
    let psql = "compose exec -T db psql -U postgres -At";
    let ready = "compose exec -T db pg_isready -h localhost";
    wait_until("the database answers", || {
        case.try_docker(ready).status == 0
    });
    case.docker(&format!("{psql} -c '{statement}'"))
}

fn with_data(command: &str) -> String {
    format!("image: '{BUSYBOX}', init: true, volumes: ['data:/data'], command: {command}")
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_database_is_neither_left_behind_nor_erased_unasked() {
    let case = Lab::real().case();
    let (mut mcp, db) = (case.mcp(), replica(&case, "db"));
    write_services(&case, &[("db", &postgres(""))], "");
    unasked(&mut mcp, UP);
    sql(&case, "create table users as select 7 as id");
    let anonymous = case.inspect(&db, "{{(index .Mounts 0).Name}}");
    let left = format!("left behind in the volume {}", &anonymous[..12]);
    let erased = format!("erase the volume {}", &anonymous[..12]);

    for (change, reason) in [
        (format!("volumes: ['pgdata:{DATA}']"), &left),
        (format!("volumes: ['./pg:{DATA}']"), &left),
        (format!("command: [find, {DATA}, -delete]"), &erased),
        (format!("entrypoint: [sh, -c, 'rm -r {DATA}/*']"), &erased),
        (format!("healthcheck: {{test: 'rm -r {DATA}/*'}}"), &erased),
    ] {
        write_services(
            &case,
            &[("db", &postgres(&change))],
            "volumes: {pgdata: {}}",
        );
        asks(&mut mcp, UP, reason);
    }
    let client = postgres("command: [psql, -h, db, -c, drop table users]");
    write_services(&case, &[("db", &postgres("")), ("reset", &client)], "");
    asks(&mut mcp, UP, &erased);

    let run = format!(
        "docker run --rm --network {}_default {POSTGRES}",
        case.name("app")
    );
    asks(
        &mut mcp,
        &format!("{run} psql -h db -c 'drop table users'"),
        "psql destroys data: drop table users",
    );
    asks(
        &mut mcp,
        &format!("{run} sh -c 'cat /x.sql | psql -h db'"),
        "cannot read first",
    );
    let image = case.name("client");
    case.docker(&format!(
        "commit -c 'ENTRYPOINT [\"psql\"]' --pause=false {db} {image}"
    ));
    asks(
        &mut mcp,
        &format!("docker run --rm {image} -h db"),
        "psql can read or change",
    );
    unasked(&mut mcp, &format!("{run} pg_isready -h db")).assert_has("accepting");

    write_services(&case, &[("db", &postgres("expose: [6000]"))], "");
    unasked(&mut mcp, UP)
        .assert_has("recreated")
        .assert_lacks("left behind");
    assert_eq!(sql(&case, "select id from users"), "7");
}

#[test]
fn a_volume_gets_a_new_writer_only_after_a_yes_which_outlasts_dtool() {
    let case = Lab::shared().case();
    let (volume, rest) = (format!("{}_data", case.name("app")), "volumes: {data: {}}");
    let db = with_data("[sh, -c, 'test -e /data/rows || echo $$HOME >/data/rows; exec sleep 600']");
    write_services(&case, &[("db", &db)], rest);
    // What the plain CLI started is known from its containers.
    case.docker("compose up -d");
    unasked(&mut case.mcp(), "docker compose down");
    unasked(&mut case.mcp(), UP);
    case.docker("compose down");
    write_services(&case, &[("db", &format!("{db}, environment: [A=1]"))], rest);
    unasked(&mut case.mcp(), UP);

    let mut mcp = case.mcp();
    let wipe = with_data("rm -r /data/rows");
    write_services(&case, &[("db", &db), ("wipe", &wipe)], rest);
    asks(
        &mut mcp,
        UP,
        &format!("{volume}, which holds data; it runs rm -r"),
    );
    asks(&mut mcp, "docker compose create wipe", &volume);
    write_services(&case, &[("db", &wipe)], rest);
    asks(&mut mcp, UP, &volume);
    let reader = format!("{IDLE}, volumes: ['data:/data:ro']");
    let worker = with_data("sleep 600");
    write_services(
        &case,
        &[("db", &db), ("reader", &reader), ("worker", &worker)],
        rest,
    );
    unasked(&mut mcp, "docker compose up -d db reader");
    approved(&mut mcp, UP);
    case.docker("compose down");
    unasked(&mut case.mcp(), UP);

    let other = db.replace("data:/data", "fresh:/data");
    write_services(&case, &[("db", &other)], "volumes: {fresh: {}}");
    asks(&mut mcp, UP, &format!("left behind in the volume {volume}"));
    assert_eq!(case.docker("compose exec db ls /data"), "rows");
}

#[test]
fn a_protected_volume_gets_no_other_service() {
    let case = Lab::shared().case();
    let (db, wipe) = (with_data("sleep 600"), with_data("rm -r /data/rows"));
    let borrower = format!("image: '{BUSYBOX}', volumes_from: [db], command: rm -r /data/rows");
    let mut mcp = case.mcp();
    for (project, db, volume) in [
        ("volume", db.clone(), "labels: [dtool.protect]"),
        ("service", format!("{db}, labels: [dtool.protect]"), ""),
    ] {
        let rest = format!(
            "name: {}\nvolumes: {{data: {{{volume}}}}}",
            case.name(project)
        );
        write_services(&case, &[("db", &db)], &rest);
        unasked(&mut mcp, UP);
        case.docker("compose exec db touch /data/rows");
        for stranger in [&wipe, &borrower] {
            write_services(&case, &[("db", &db), ("wipe", stranger)], &rest);
            let answer = mcp.bash(UP);
            answer.assert_has("denied: service wipe would write to the volume");
        }
        // Another service with a volume and a network of its own is no change to the first.
        let other = format!("{IDLE}, volumes: ['more:/more'], networks: [default]");
        let rest = rest.replace("{data:", "{more: {}, data:");
        write_services(&case, &[("db", &db), ("other", &other)], &rest);
        unasked(&mut mcp, UP).assert_lacks("recreated");
        assert_eq!(case.docker("compose exec db ls /data"), "rows");
    }
}

#[test]
fn a_folder_of_the_same_name_does_not_get_the_first_ones_data() {
    let first = Lab::shared().case();
    write_services(
        &first,
        &[("db", &with_data("sleep 600"))],
        "volumes: {data: {}}",
    );
    let home = first.dir().display().to_string();
    let second = format!("b/{}", first.name("app"));
    let file = fs::read(first.dir().join("compose.yaml")).unwrap();
    first.write(format!("{second}/compose.yaml"), file);
    let there = |verb: &str| format!("cd {second} && docker compose {verb}");
    let (mut mcp, db) = (first.mcp(), replica(&first, "db"));
    unasked(&mut mcp, UP);
    let before = id(&first, &db);

    for verb in ["stop", "restart", "pause", "kill", "down -v", "up -d"] {
        asks(&mut mcp, &there(verb), &format!("in {home}:"));
    }
    assert!(is_running(&first, &db) && id(&first, &db) == before);
    first.docker("compose down");
    let mut mcp = first.mcp();
    asks(
        &mut mcp,
        &there("up -d"),
        &format!("belongs to the project in {home};"),
    );
    let owner = format!("another project: {} in {home}", first.name("app"));
    asks(&mut mcp, &there("down -v"), &owner);
    unasked(&mut mcp, UP);
}

#[test]
fn a_volume_of_no_known_owner_asks_once_and_only_where_it_is_mounted() {
    let case = Lab::shared().case();
    let volume = format!("{}_data", case.name("app"));
    let restore = format!("run --rm --network none -v {volume}:/d {BUSYBOX} cp /bin/busybox /d");
    let db = with_data("sleep 600");
    let api = format!("{IDLE}, depends_on: [db]");
    write_services(&case, &[("db", &db), ("api", &api)], "volumes: {data: {}}");
    super::allow_exec(&case, "");
    case.docker(&restore);

    unasked(
        &mut case.mcp(),
        "docker compose run --rm --no-deps api true",
    );
    asks(&mut case.mcp(), UP, "no known owner");
    approved(&mut case.mcp(), "docker compose up -d db").assert_has("not created by");
    case.docker("compose down");
    unasked(&mut case.mcp(), "docker compose run --rm api true");

    // What was known of one volume does not pass to the next of its name.
    case.docker("compose down");
    case.docker(&format!("volume rm {volume}"));
    case.docker(&format!("volume create --label restored {volume}"));
    case.docker(&restore);
    asks(&mut case.mcp(), UP, "no known owner");
}
