//! dtool tracks which project owns a volume and which services write to it, so that an edit of a
//! compose file cannot erase or abandon the data without approval.

use std::fs;

use super::{
    IDLE, assert_asks, id_of, is_running, replica, run_approved, run_without_approval,
    write_services,
};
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
fn a_database_is_neither_left_behind_nor_erased_without_approval() {
    let case = Lab::real().case();
    let mut mcp = case.mcp();
    let db = replica(&case, "db");
    write_services(&case, &[("db", &postgres(""))], "");
    run_without_approval(&mut mcp, UP);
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
        assert_asks(&mut mcp, UP, reason);
    }
    let client = postgres("command: [psql, -h, db, -c, drop table users]");
    write_services(&case, &[("db", &postgres("")), ("reset", &client)], "");
    assert_asks(&mut mcp, UP, &erased);

    let run = format!(
        "docker run --rm --network {}_default {POSTGRES}",
        case.name("app")
    );
    assert_asks(
        &mut mcp,
        &format!("{run} psql -h db -c 'drop table users'"),
        "psql destroys data: drop table users",
    );
    let image = case.name("client");
    case.docker(&format!(
        "commit -c 'ENTRYPOINT [\"psql\"]' --pause=false {db} {image}"
    ));
    assert_asks(
        &mut mcp,
        &format!("docker run --rm {image} -h db"),
        "psql can read or change",
    );
    run_without_approval(&mut mcp, &format!("{run} pg_isready -h db")).assert_has("accepting");

    write_services(&case, &[("db", &postgres("expose: [6000]"))], "");
    run_without_approval(&mut mcp, UP)
        .assert_has("recreated")
        .assert_lacks("left behind");
    assert_eq!(sql(&case, "select id from users"), "7");
}

#[test]
fn where_the_policy_asks_a_new_writer_of_a_volume_needs_an_approval_that_is_stored() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[access]\nexisting-volumes = 'confirm'");
    let volume = format!("{}_data", case.name("app"));
    let rest = "volumes: {data: {}}";
    let db = with_data("[sh, -c, 'test -e /data/rows || echo $$HOME >/data/rows; exec sleep 600']");
    write_services(&case, &[("db", &db)], rest);
    // dtool learns the writers from the containers that the plain CLI started.
    case.docker("compose up -d");
    run_without_approval(&mut case.mcp(), "docker compose down");
    run_without_approval(&mut case.mcp(), UP);
    case.docker("compose down");
    write_services(&case, &[("db", &format!("{db}, environment: [A=1]"))], rest);
    run_without_approval(&mut case.mcp(), UP);

    let mut mcp = case.mcp();
    let wipe = with_data("rm -r /data/rows");
    write_services(&case, &[("db", &db), ("wipe", &wipe)], rest);
    assert_asks(
        &mut mcp,
        UP,
        &format!("{volume}, which holds data; it runs rm -r"),
    );
    assert_asks(&mut mcp, "docker compose create wipe", &volume);
    write_services(&case, &[("db", &wipe)], rest);
    assert_asks(&mut mcp, UP, &volume);
    let reader = format!("{IDLE}, volumes: ['data:/data:ro']");
    let worker = with_data("sleep 600");
    write_services(
        &case,
        &[("db", &db), ("reader", &reader), ("worker", &worker)],
        rest,
    );
    run_without_approval(&mut mcp, "docker compose up -d db reader");
    run_approved(&mut mcp, UP);
    case.docker("compose down");
    run_without_approval(&mut case.mcp(), UP);

    let other = db.replace("data:/data", "fresh:/data");
    write_services(&case, &[("db", &other)], "volumes: {fresh: {}}");
    assert_asks(&mut mcp, UP, &format!("left behind in the volume {volume}"));
    assert_eq!(case.docker("compose exec db ls /data"), "rows");
}

#[test]
fn no_other_service_may_write_to_a_protected_volume() {
    let case = Lab::shared().case();
    let db = with_data("sleep 600");
    let wipe = with_data("rm -r /data/rows");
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
        run_without_approval(&mut mcp, UP);
        case.docker("compose exec db touch /data/rows");
        for writer in [&wipe, &borrower] {
            write_services(&case, &[("db", &db), ("wipe", writer)], &rest);
            let answer = mcp.bash(UP);
            answer.assert_has("denied: service wipe would write to the volume");
        }
        // Adding a service with its own volume and network does not affect the first service.
        let other = format!("{IDLE}, volumes: ['more:/more'], networks: [default]");
        let rest = rest.replace("{data:", "{more: {}, data:");
        write_services(&case, &[("db", &db), ("other", &other)], &rest);
        run_without_approval(&mut mcp, UP).assert_lacks("recreated");
        assert_eq!(case.docker("compose exec db ls /data"), "rows");
    }
}

#[test]
fn a_directory_of_the_same_name_does_not_get_the_first_ones_data() {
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
    let mut mcp = first.mcp();
    let db = replica(&first, "db");
    run_without_approval(&mut mcp, UP);
    let before = id_of(&first, &db);

    for verb in ["stop", "restart", "pause", "kill", "down -v", "up -d"] {
        assert_asks(&mut mcp, &there(verb), &format!("in {home}:"));
    }
    assert!(is_running(&first, &db) && id_of(&first, &db) == before);
    first.docker("compose down");
    let mut mcp = first.mcp();
    assert_asks(
        &mut mcp,
        &there("up -d"),
        &format!("belongs to the project in {home};"),
    );
    let owner = format!("another project: {} in {home}", first.name("app"));
    assert_asks(&mut mcp, &there("down -v"), &owner);
    run_without_approval(&mut mcp, UP);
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

    run_without_approval(
        &mut case.mcp(),
        "docker compose run --rm --no-deps api true",
    );
    assert_asks(&mut case.mcp(), UP, "no known owner");
    run_approved(&mut case.mcp(), "docker compose up -d db").assert_has("not created by");
    case.docker("compose down");
    run_without_approval(&mut case.mcp(), "docker compose run --rm api true");

    // A new volume does not inherit the owner of an earlier one with the same name.
    case.docker("compose down");
    case.docker(&format!("volume rm {volume}"));
    case.docker(&format!("volume create --label restored {volume}"));
    case.docker(&restore);
    assert_asks(&mut case.mcp(), UP, "no known owner");
}
