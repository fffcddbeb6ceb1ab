//! Compose commands, whose output is the resulting state of the services.

use super::{
    IDLE, allow_exec, assert_asks, id_of, is_running, replica, run_without_approval, write_services,
};
use crate::support::{BUSYBOX, Lab};

#[test]
fn routine_compose_commands_need_no_approval() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let api = "build: api, command: sleep 600, init: true, depends_on: [db], volumes: ['./api:/src'], networks: [default]";
    let db = format!("{IDLE}, volumes: ['data:/data']");
    write_services(&case, &[("api", api), ("db", &db)], "volumes: {data: {}}");
    case.write(
        "api/Dockerfile",
        format!("FROM {BUSYBOX}\nCOPY version /\n"),
    );
    case.write("api/version", case.name("one"));
    let project = case.name("app");
    let api = replica(&case, "api");

    run_without_approval(&mut mcp, "docker compose config --services")
        .assert_has("api")
        .assert_has("db");
    run_without_approval(&mut mcp, "docker compose build").assert_has(&format!("{project}-api"));
    let up = run_without_approval(&mut mcp, "docker compose up");
    up.assert_has("up: api db")
        .assert_has("detached")
        .assert_lacks("recreated");
    for (line, part) in [
        ("docker compose ls", project.as_str()),
        ("docker compose top db", "sleep 600"),
        ("docker compose images", "lab/busybox"),
        ("docker compose exec -T api ls /src", "Dockerfile"),
        ("docker-compose stop api", "stopped"),
        ("cd api && docker compose start api", "-api-1 up"),
        ("docker compose pause db", "paused"),
        ("docker compose unpause db", "-db-1 up"),
        ("docker compose restart db", "-db-1 up"),
    ] {
        run_without_approval(&mut mcp, line).assert_has(part);
    }

    case.docker(&format!("tag {project}-api {project}-api:old"));
    case.write("api/version", case.name("two"));
    let rebuilt = run_without_approval(&mut mcp, "docker compose up -d --build");
    rebuilt
        .assert_has(&format!("recreated: {api}"))
        .assert_lacks("-db-1");
    assert_eq!(
        case.docker(&format!("exec {api} cat /version")),
        case.name("two")
    );
    mcp.bash("docker compose up -d apj")
        .assert_error()
        .assert_has("did you mean api");
}

#[test]
fn a_crash_loop_is_not_a_success() {
    let case = Lab::shared().case();
    let worker =
        "image: 'lab/busybox:1', restart: always, command: [sh, -c, 'echo FATAL no queue; exit 1']";
    write_services(&case, &[("web", IDLE), ("worker", worker)], "");
    let answer = case.mcp().bash("docker compose up -d");
    answer
        .assert_error()
        .assert_has("up: web")
        .assert_has(&replica(&case, "worker"));
    answer.assert_has("FATAL no queue");
}

#[test]
fn a_failed_build_gives_its_step_under_up_and_run() {
    let case = Lab::shared().case();
    write_services(&case, &[("api", "build: .")], "");
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nRUN echo error: no $((6*7)); exit 9\n"),
    );
    allow_exec(&case, "");
    for line in ["docker compose up -d", "docker compose run --rm api true"] {
        let answer = case.mcp().bash(line);
        answer
            .assert_error()
            .assert_has("build failed at")
            .assert_has("error: no 42");
        answer.assert_lacks("load build definition");
    }
}

#[test]
fn run_gives_only_the_programs_output() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let job = "build: ., profiles: [tools], depends_on: [db], environment: {PRICE: '5$$'}";
    write_services(&case, &[("db", IDLE), ("job", job)], "");
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nCOPY compose.yaml /\n"),
    );
    let line = "docker compose run --rm job sh -c 'echo $PRICE | tee /tmp/price; echo b >&2'";
    assert_eq!(run_without_approval(&mut mcp, line).text.trim(), "5$\nb");
    assert!(is_running(&case, &replica(&case, "db")));

    case.bash("docker compose run --rm job sh -c 'exit 4'")
        .assert_status(4);
    let detached = case.bash("docker compose run -d job sh -c 'echo FATAL: no; exit 3'");
    detached
        .assert_status(1)
        .assert_has("-job-run-")
        .assert_has("FATAL: no");
}

#[test]
fn up_can_wait_for_a_jobs_exit_code() {
    let case = Lab::shared().case();
    let job = "image: 'lab/busybox:1', command: [sh, -c, 'echo 3 tests failed; exit 5']";
    write_services(&case, &[("job", job)], "");
    let reply = case.bash("docker compose up --exit-code-from job");
    reply
        .assert_status(5)
        .assert_has("3 tests failed")
        .assert_lacks("Creating");
}

#[test]
fn an_unset_variable_is_warned_of() {
    let case = Lab::shared().case();
    write_services(
        &case,
        &[(
            "web",
            &format!("{IDLE}, environment: ['URL=${{NEVER_SET}}']"),
        )],
        "",
    );
    for line in ["docker compose config -q", "docker compose create"] {
        case.bash(line)
            .assert_status(0)
            .assert_has("\"NEVER_SET\" variable is not set");
    }
}

#[test]
fn only_a_container_that_will_be_replaced_is_asked_about() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let [web, db] = ["web", "db"].map(|service| replica(&case, service));
    let second = web.replace("web-1", "web-2");
    write_services(&case, &[("web", IDLE), ("db", IDLE)], "");
    case.docker("compose up -d --scale web=2");
    for name in [&web, &second] {
        case.docker(&format!("exec {name} touch /notes.txt"));
    }
    let before = id_of(&case, &web);

    write_services(
        &case,
        &[
            ("web", IDLE),
            ("db", &format!("{IDLE}, environment: [A=1]")),
        ],
        "",
    );
    run_without_approval(&mut mcp, "docker compose up -d --scale web=2")
        .assert_has(&format!("recreated: {db}"));
    assert_eq!(id_of(&case, &web), before);
    assert_asks(&mut mcp, "docker compose up -d", &second);
    case.docker(&format!("rm -f {web}"));
    run_without_approval(&mut mcp, "docker compose up -d --no-recreate");
    assert!(case.exists("container", &second));
}

#[test]
fn a_rebuild_asks_about_every_container_of_that_image() {
    let case = Lab::shared().case();
    let image = format!(
        "image: {}, command: sleep 600, init: true, pull_policy: never",
        case.name("api")
    );
    write_services(
        &case,
        &[("api", &format!("{image}, build: .")), ("worker", &image)],
        "",
    );
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nCOPY compose.yaml /\n"),
    );
    case.docker("compose build");
    case.docker("compose up -d worker");
    case.docker("compose exec worker touch /notes.txt");
    assert_asks(
        &mut case.mcp(),
        "docker compose up -d --build",
        &replica(&case, "worker"),
    );
}
