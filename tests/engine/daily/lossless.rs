//! `compose down` and `--force-recreate` ask only when something would be lost or stranded.

use super::{IDLE, asks, id, replica, unasked, write_services};
use crate::support::{Case, Lab};

const LINES: [&str; 2] = [
    "docker compose up -d --force-recreate",
    "docker compose down",
];

fn project(volumes: &str) -> Case {
    let case = Lab::shared().case();
    let web = format!("{IDLE}, volumes: [{volumes}]");
    write_services(&case, &[("web", &web)], "volumes: {data: }");
    case.docker("compose up -d");
    case
}

#[test]
fn they_run_unasked_when_the_data_is_in_named_volumes() {
    let case = project("'data:/data'");
    case.docker("compose exec -T web touch /data/kept");
    let (mut mcp, web) = (case.mcp(), replica(&case, "web"));
    for (line, reason) in [
        ("docker compose down -v", "volume"),
        ("docker compose down --rmi local", "container"),
        ("docker compose rm -sf", "container"),
    ] {
        asks(&mut mcp, line, reason);
    }
    let before = id(&case, &web);
    unasked(&mut mcp, LINES[0]).assert_has("recreated");
    assert_ne!(id(&case, &web), before);
    unasked(&mut mcp, LINES[1]).assert_has(&format!("removed container {web}"));
    unasked(
        &mut mcp,
        "docker compose up -d && docker compose down && docker compose up -d",
    );
    case.docker("compose exec -T web ls /data/kept");
}

#[test]
fn files_in_a_containers_own_layer_make_them_ask() {
    let case = project("");
    case.docker("compose exec -T web touch /notes.db");
    let mut mcp = case.mcp();
    for line in LINES {
        asks(&mut mcp, line, "/notes.db");
    }
    case.docker("compose exec -T web ls /notes.db");
}

#[test]
fn down_asks_before_it_strands_an_anonymous_volume() {
    let case = project("/data");
    case.docker("compose exec -T web sh -c 'echo rows > /data/table'");
    let mut mcp = case.mcp();
    // The new container takes the volume over.
    unasked(&mut mcp, LINES[0]);
    asks(&mut mcp, LINES[1], "stays behind");
    assert_eq!(case.docker("compose exec -T web cat /data/table"), "rows");
}

#[test]
fn they_ask_for_another_folders_project_and_where_the_policy_says_so() {
    let case = project("");
    case.write_policy("version = 1\n[verbs]\nconfirm = ['compose down']\n[flags]\nconfirm = ['compose up --force-recreate']");
    for line in LINES {
        case.bash(line).assert_status(77);
    }
    case.write_policy("version = 1");
    let (name, elsewhere) = (
        case.name("app"),
        case.write(case.home().join("other/README"), ""),
    );
    let case = case.in_dir(elsewhere.parent().unwrap());
    case.bash(&format!("docker compose -p {name} down"))
        .assert_status(77);
    assert!(case.exists("container", &replica(&case, "web")));
}
