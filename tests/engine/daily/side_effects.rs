//! Side effects of Compose commands: recreated dependencies, name conflicts and restarts.

use super::{
    IDLE, allow_exec, assert_asks, id_of, replica, run_approved, run_without_approval,
    write_services,
};
use crate::support::{BUSYBOX, Case, Lab, Run};

/// Creates an image that declares a volume, as database images do.
fn image_with_a_volume(case: &Case) -> String {
    let name = case.name("store");
    case.docker(&format!("create --name {name} {BUSYBOX}"));
    case.docker(&format!("commit -c 'VOLUME /data' {name} {name}"));
    name
}

#[test]
fn run_asks_before_a_dependency_loses_its_volume_and_says_what_it_replaced() {
    let case = Lab::shared().case();
    allow_exec(&case, "");
    let image = image_with_a_volume(&case);
    let write = |settings: &str| {
        let db = format!("image: {image}, command: sleep 600, init: true, {settings}");
        let job = format!("image: '{BUSYBOX}', command: echo tested, depends_on: [db]");
        write_services(&case, &[("db", &db), ("job", &job)], "volumes: {data: {}}");
    };
    let db = replica(&case, "db");
    let data = case.name("app_data");
    let rows = || case.docker(&format!("exec {db} ls /data"));
    let run = "docker compose run --rm job";
    let mut mcp = case.mcp();
    write("volumes: ['data:/data']");
    case.docker("compose up -d db");
    case.docker(&format!("exec {db} touch /data/rows"));
    assert_eq!(run_without_approval(&mut mcp, run).text, "tested");

    write("volumes: []");
    let before = id_of(&case, &db);
    assert_asks(&mut mcp, run, &format!("left behind in the volume {data}"));
    assert_eq!(id_of(&case, &db), before);
    run_approved(&mut mcp, run)
        .assert_has(&format!("recreated: {db}"))
        .assert_has(&format!("volumes left behind: {data}"));
    assert_eq!(rows(), "");
    run_approved(&mut mcp, "docker undo");
    assert_eq!(rows(), "rows");

    // `create` and `up` pass the volume on to the new container, so they need no approval.
    for (number, verb) in ["create", "up -d"].into_iter().enumerate() {
        write(&format!("environment: [ROUND={number}]"));
        run_without_approval(&mut mcp, &format!("docker compose {verb} db"))
            .assert_has("recreated");
    }
    assert_eq!(rows(), "rows");

    write("volumes: ['data:/data'], environment: [ROUND=last]");
    case.shell(run)
        .assert_status(0)
        .assert_has(&format!("recreated: {db}"));
    assert_eq!(rows(), "rows");
}

#[test]
fn a_name_conflict_names_the_other_project_and_suggests_no_removal() {
    let first = Lab::shared().case();
    let second = Lab::shared().case();
    let name = first.name("db");
    for case in [&first, &second] {
        let db = format!("{IDLE}, container_name: {name}");
        write_services(case, &[("db", &db)], "");
    }
    first.docker("compose up -d");
    let owner = format!(
        "belongs to service db of project {} in {}",
        first.name("app"),
        first.dir().display()
    );
    let run = format!("docker run -d --network none --name {name} {BUSYBOX} true");
    for line in ["docker compose up -d", &run] {
        second
            .bash(line)
            .assert_has(&owner)
            .assert_lacks(" rm ")
            .assert_lacks("remove");
        let piped = format!("{line} 2>&1 | tail -3");
        second.shell(&piped).assert_has(&owner);
    }

    write_services(&first, &[("renamed", IDLE)], "");
    first
        .dtool(&["bash", "docker compose up -d"])
        .run()
        .assert_has("orphan")
        .assert_lacks("--remove-orphans");
}

#[test]
fn a_service_that_restarted_once_is_up_and_one_that_keeps_crashing_is_not() {
    let case = Lab::shared().case();
    let restarting = |script: &str| {
        format!("image: '{BUSYBOX}', init: true, restart: always, command: [sh, -c, '{script}']")
    };
    let once = restarting("[ -e /once ] && exec sleep 600; touch /once; exit 3");
    let always = restarting("exit 3");
    write_services(&case, &[("once", &once), ("always", &always)], "");
    case.bash("docker compose up -d once")
        .assert_status(0)
        .assert_has("up, restarted x1: once");
    case.bash("docker compose ps once")
        .assert_has("restarted x1")
        .assert_lacks("restarting");
    case.bash("docker compose up -d always")
        .assert_status(1)
        .assert_has("restarting x");
}
