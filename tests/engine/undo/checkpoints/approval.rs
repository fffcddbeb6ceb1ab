//! What a checkpoint lets run without approval, and what still asks.

use super::{hidden_script, start_project, volume_name};
use crate::support::{BUSYBOX, Case, Lab, Mcp};
use crate::undo::{IDLE, assert_prompt_shows, in_container, on_volume, replica, run_approved};

#[track_caller]
fn assert_asks(mcp: &mut Mcp, line: &str, reason: &str) {
    let answer = mcp.bash(line);
    assert_prompt_shows(answer.assert_error(), &[reason]);
}

fn table(case: &Case, app: &str) -> String {
    in_container(case, app, "cat /data/table")
}

#[test]
fn each_way_to_write_to_the_project_runs_at_once_and_can_be_undone() {
    let case = Lab::shared().case();
    let app = start_project(&case);
    let volume = volume_name(&case);
    case.write("new", "new");
    let mut mcp = case.mcp();

    let overwrite = "dd if=/etc/hostname of=/data/table conv=notrunc";
    for line in [
        "docker compose exec app sh -c 'echo more >> /data/table'".into(),
        "docker compose run --rm app sh -c 'echo more >> /data/table'".into(),
        format!(
            "docker run --rm --network none -v {volume}:/data {BUSYBOX} sh -c 'echo more >> /data/table'"
        ),
        format!("docker cp new {app}:/data/extra"),
        hidden_script(&app, overwrite),
    ] {
        run_approved(&mut mcp, &line, 0).assert_lacks("undo");
        run_approved(&mut mcp, "docker undo", 0).assert_has(&format!("restored volume {volume}"));
        assert_eq!(in_container(&case, &app, "cat /data/*"), "rows", "{line}");
    }
    mcp.bash("docker undo")
        .assert_error()
        .assert_has("nothing to undo");

    let writer =
        format!("image: '{BUSYBOX}', init: true, network_mode: none, volumes: ['data:/data']");
    let job = "command: [sh, -c, 'true > /data/table; sleep 600']";
    case.write(
        "compose.override.yaml",
        format!("services: {{job: {{{writer}, {job}}}}}"),
    );
    run_approved(&mut mcp, "docker compose up -d", 0).assert_has(&format!(
        "deleted or shrank 1 file in volume {volume}; undo:"
    ));
    case.docker("compose stop job");
    run_approved(&mut mcp, "docker undo", 0);
    assert_eq!(table(&case, &app), "rows");
}

#[test]
fn a_program_that_can_reach_other_data_still_asks() {
    let case = Lab::shared().case();
    let outside = case.write(case.home().join("outside/file"), "");
    let outside = outside.parent().unwrap().display();
    case.write(
        ".env",
        "DATABASE_URL=postgres://app:FAKEpw7Kq2x@prod.example.com/shop\n",
    );
    let base = format!("{IDLE}, network_mode: none");
    case.write(
        "compose.yaml",
        format!(
            "services:
  plain: {{{base}}}
  remote: {{{base}, environment: {{DB_HOST: prod.example.com}}}}
  dotenv: {{{base}, volumes: ['.:/app']}}
  mounts: {{{base}, volumes: ['{outside}:/outside']}}
"
        ),
    );
    case.docker("compose up -d");
    let foreign = case.container("foreign", "--network none", "sleep 600");
    let mut mcp = case.mcp();
    let exec = |rest: &str| format!("docker compose exec {rest}");

    run_approved(&mut mcp, &exec("plain touch /a"), 0);
    for (line, reason) in [
        (exec("remote touch /a"), "DB_HOST names prod.example.com"),
        (
            exec("dotenv touch /a"),
            "DATABASE_URL names prod.example.com",
        ),
        (exec("mounts touch /a"), "can read or change"),
        (
            exec("plain wget --post-data a=b http://example.com"),
            "reaches example.com",
        ),
        (
            exec("plain sh -c 'touch /a; cat /run/secrets/key'"),
            "reads a secret",
        ),
        (exec("dotenv rm -r /app/src"), "destroys data"),
        (
            format!("docker exec {foreign} touch /a"),
            "can read or change",
        ),
    ] {
        assert_asks(&mut mcp, &line, reason);
    }
}

#[test]
fn a_database_of_another_project_on_the_network_asks_and_so_does_one_without_a_volume() {
    let case = Lab::shared().case();
    case.write("compose.yaml", format!("services: {{app: {{{IDLE}}}}}"));
    case.docker("compose up -d");
    let flags = format!(
        "--network {}_default --expose 5432 -v /data",
        case.name("app")
    );
    let foreign = case.container("foreign", &flags, "sleep 600");
    let line = "docker compose exec app touch /a";
    let mut mcp = case.mcp();
    assert_asks(&mut mcp, line, &format!("it can reach {foreign}"));

    case.docker(&format!("rm -fv {foreign}"));
    run_approved(&mut mcp, line, 0);
    case.write(
        "compose.override.yaml",
        format!("services: {{db: {{{IDLE}, expose: [5432/tcp]}}}}"),
    );
    run_approved(&mut mcp, "docker compose up -d", 0);
    let cause = format!(
        "{} (cannot be undone: its data is not in a volume)",
        replica(&case, "db")
    );
    assert_asks(&mut mcp, line, &cause);

    // Such a database is still backed up when it is replaced.
    let replaced = run_approved(&mut mcp, "docker compose up -d --force-recreate db", 0);
    replaced.assert_has("undo: docker undo");
}

#[test]
fn a_policy_that_asks_for_programs_or_volumes_still_does() {
    let case = Lab::shared().case();
    let app = start_project(&case);
    let exec = "docker compose exec app touch /data/a".to_owned();
    let run = format!(
        "docker run --rm --network none -v {}:/data {BUSYBOX} true",
        volume_name(&case)
    );
    for (policy, line) in [
        ("[verbs]\nconfirm = ['exec']", &exec),
        ("[verbs]\nconfirm = ['compose exec']", &exec),
        ("[exec]\nprograms = ['ls']", &exec),
        ("[limits]\ntrash-days = 0", &exec),
        ("[access]\nexisting-volumes = 'confirm'", &run),
        ("[protect]\nvolumes = ['*_data']", &run),
    ] {
        case.write_policy(&format!("version = 1\n{policy}"));
        assert_eq!(case.bash(line).status, 77, "{policy}");
    }
    assert_eq!(in_container(&case, &app, "ls /data"), "table");
}

#[test]
fn going_back_in_a_volume_that_is_not_the_projects_asks() {
    let case = Lab::shared().case();
    let volume = case.name("foreign");
    on_volume(&case, &volume, "echo rows > table");
    let mut mcp = case.mcp();
    let line = format!("docker run --rm --network none -v {volume}:/v {BUSYBOX} touch /v/new");
    run_approved(&mut mcp, &line, 1);
    assert_asks(
        &mut mcp,
        "docker undo",
        &format!("{volume} is not in this project"),
    );
    run_approved(&mut mcp, "docker undo", 1);
    assert_eq!(on_volume(&case, &volume, "ls"), "table");
}
