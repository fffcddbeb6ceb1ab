//! `compose down` and `--force-recreate` need approval only if data would be lost, or left in an
//! unused anonymous volume.

use super::{IDLE, assert_asks, id_of, replica, run_without_approval, write_services};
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
fn down_and_recreate_need_no_approval_if_the_data_is_in_named_volumes() {
    let case = project("'data:/data'");
    case.docker("compose exec -T web touch /data/kept");
    let mut mcp = case.mcp();
    let web = replica(&case, "web");
    for (line, reason) in [
        ("docker compose down -v", "volume"),
        ("docker compose down --rmi local", "container"),
        ("docker compose rm -sf", "container"),
    ] {
        assert_asks(&mut mcp, line, reason);
    }
    let before = id_of(&case, &web);
    run_without_approval(&mut mcp, LINES[0]).assert_has("recreated");
    assert_ne!(id_of(&case, &web), before);
    run_without_approval(&mut mcp, LINES[1]).assert_has(&format!("removed container {web}"));
    run_without_approval(
        &mut mcp,
        "docker compose up -d && docker compose down && docker compose up -d",
    );
    case.docker("compose exec -T web ls /data/kept");
}

#[test]
fn down_and_recreate_ask_about_files_in_a_containers_own_layer() {
    let case = project("");
    case.docker("compose exec -T web touch /notes.db");
    let mut mcp = case.mcp();
    for line in LINES {
        assert_asks(&mut mcp, line, "/notes.db");
    }
    case.docker("compose exec -T web ls /notes.db");
}

#[test]
fn down_asks_before_it_leaves_an_anonymous_volume_unused() {
    let case = project("/data");
    case.docker("compose exec -T web sh -c 'echo rows > /data/table'");
    let mut mcp = case.mcp();
    // The new container inherits the volume.
    run_without_approval(&mut mcp, LINES[0]);
    assert_asks(&mut mcp, LINES[1], "stays behind");
    assert_eq!(case.docker("compose exec -T web cat /data/table"), "rows");
}

#[test]
fn down_and_recreate_ask_for_another_project_or_if_the_policy_says_so() {
    let case = project("");
    case.write_policy("version = 1\n[verbs]\nconfirm = ['compose down']\n[flags]\nconfirm = ['compose up --force-recreate']");
    for line in LINES {
        case.bash(line).assert_status(77);
    }
    case.write_policy("version = 1");
    let name = case.name("app");
    let elsewhere = case.write(case.home().join("other/README"), "");
    let case = case.in_dir(elsewhere.parent().unwrap());
    case.bash(&format!("docker compose -p {name} down"))
        .assert_status(77);
    assert!(case.exists("container", &replica(&case, "web")));
}
