//! dtool resolves a Compose project once, judges it, and passes that resolved project to Compose.
//!
//! It must mean the same as the original files, and must not change when they are edited later.

use super::{IDLE, assert_asks, replica, run_without_approval, write_services};
use crate::support::{BUSYBOX, Case, Lab, yes};

const PROJECT: &str = r#"
include: [parts/db.yaml]
x-idle: &idle {image: "lab/busybox:1", init: true, network_mode: none}
services:
  web:
    <<: *idle
    command: [sh, -c, "echo $$HOME; exec sleep 600"]
    env_file: web.env
    environment: {ESCAPED: "a$$b", FILLED: "${FROM_DOTENV}", EMPTY: "", ABSENT: , DB_PASSWORD: plum-otter-4471}
    labels: {"k$x": "v$$y"}
    volumes: ["./app:/app", "data:/data", {type: tmpfs, target: /t, tmpfs: {size: 10m}}]
    secrets: [file, variable]
    configs: [inline]
    ulimits: {nofile: {soft: 1000, hard: 2000}}
    stop_grace_period: 1s
    healthcheck: {test: "true", interval: 1h}
    depends_on: [db]
  built:
    build: {context: app, args: {X: "1$$2"}}
    extends: {file: parts/base.yaml, service: base}
    entrypoint: []
  tool: {<<: *idle, command: sleep 600, profiles: [tools]}
volumes: {data: {}}
secrets: {file: {file: ./secret.txt}, variable: {environment: TOKEN}}
configs: {inline: {content: "x=$$y"}}
"#;

fn rich_project() -> Case {
    let case = Lab::shared().case();
    case.write("compose.yaml", PROJECT);
    case.write(
        "compose.override.yaml",
        "services: {web: {environment: {EXTRA: 1}}}",
    );
    case.write(
        "parts/db.yaml",
        format!("services: {{db: {{{IDLE}, network_mode: none, volumes: ['.:/parts']}}}}"),
    );
    case.write(
        "parts/base.yaml",
        "services: {base: {command: sleep 600, init: true, network_mode: none}}",
    );
    case.write(
        "app/Dockerfile",
        format!("FROM {BUSYBOX}\nARG X\nENV BUILT=$X\n"),
    );
    case.write("web.env", "QUOTED='p$q'\n");
    case.write(".env", "FROM_DOTENV='d$x'\nTOKEN=two\n");
    case.write("secret.txt", "one ");
    case
}

fn ids(case: &Case) -> String {
    case.docker("compose ps -q")
}

#[test]
fn containers_of_the_plain_cli_are_not_recreated() {
    let case = rich_project();
    let mut mcp = case.mcp();
    case.docker("compose up -d");
    case.docker(&format!(
        "exec {} touch /notes.txt",
        replica(&case, "built")
    ));
    let before = ids(&case);
    run_without_approval(&mut mcp, "docker compose up -d").assert_lacks("recreated");
    assert_eq!(ids(&case), before);

    // The config file that Compose copied into `web` does not count as data.
    case.write("web.env", "QUOTED=other\n");
    run_without_approval(&mut mcp, "docker compose up -d")
        .assert_has(&format!("recreated: {}", replica(&case, "web")));
}

#[test]
fn the_plain_cli_does_not_recreate_containers_that_dtool_started() {
    let case = rich_project();
    let mut mcp = case.mcp();
    run_without_approval(&mut mcp, "docker compose up -d")
        .assert_has("built")
        .assert_lacks("tool");
    let before = ids(&case);
    case.docker("compose up -d");
    assert_eq!(ids(&case), before);
    assert!(case.docker("compose ls").contains(&case.name("app")));

    let web = replica(&case, "web");
    let show =
        "echo $ESCAPED $FILLED $QUOTED $EXTRA; cat /run/secrets/file /run/secrets/variable /inline";
    assert_eq!(
        case.docker(&format!("exec {web} sh -c '{show}'")),
        "a$b d$x p$q 1\none twox=$y"
    );
    assert_eq!(
        case.inspect(&web, "{{index .Config.Labels \"k$x\"}}"),
        "v$y"
    );
    assert!(
        case.inspect(&replica(&case, "built"), "{{.Config.Env}}")
            .contains("BUILT=1$2")
    );

    run_without_approval(&mut mcp, "docker compose --profile tools up -d")
        .assert_has("tool")
        .assert_lacks("recreated");
    let config = run_without_approval(&mut mcp, "docker compose config");
    config
        .assert_has("environment: TOKEN")
        .assert_lacks("plum-otter")
        .assert_lacks("  tool:");
}

#[test]
fn the_judged_project_runs_even_if_its_files_change() {
    let case = Lab::shared().case();
    let web = format!("{IDLE}, cap_add: [NET_ADMIN], env_file: web.env");
    write_services(&case, &[("web", &web)], "");
    case.write("web.env", "MODE=judged");
    let answer = case.mcp().bash_answering("docker compose up -d", |_| {
        write_services(&case, &[("web", &format!("{web}, privileged: true"))], "");
        case.write("web.env", "MODE=swapped");
        yes()
    });
    assert_eq!(answer.assert_ok().questions.len(), 1);
    let made = case.inspect(
        &replica(&case, "web"),
        "{{.HostConfig.Privileged}} {{.Config.Env}}",
    );
    assert!(
        made.starts_with("false") && made.contains("MODE=judged"),
        "{made}"
    );
}

#[test]
fn an_env_file_named_by_a_variable_is_judged_by_its_resolved_path() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    write_services(
        &case,
        &[("web", &format!("{IDLE}, env_file: '${{STAGE:-dev}}.env'"))],
        "",
    );
    case.write("dev.env", "MODE=dev");
    run_without_approval(&mut mcp, "docker compose config").assert_has("MODE: dev");
    case.write("../home/other.env", "MODE=other");
    case.write(".env", "STAGE: ../home/other");
    assert_asks(
        &mut mcp,
        "docker compose config",
        "other.env, outside the roots",
    );
}
