//! An agent copies the mask `***` from dtool's output into a command, in place of the secret.

use std::fs;

use crate::support::{BUSYBOX, Lab};

const REFUSED: i32 = 77;
const CAUSE: &str = "*** is dtool's mask for a secret";

#[test]
fn a_copied_mask_is_refused_and_the_advice_passes_the_real_value() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[exec]\ncontainers = [\"*\"]");
    let old = case.container("old", "-e DB_PASSWORD=Plum-47-orchard", "sleep 600");
    let new = case.name("new");
    case.write("masked.env", "MODE=fast\nDB_PASSWORD=***\n");
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nARG NPM_TOKEN\n"));
    let run = format!("docker run --name {new} --network none");
    for (line, place) in [
        (
            format!("{run} -e 'DB_PASSWORD=***' {BUSYBOX} true"),
            "DB_PASSWORD=***",
        ),
        (
            format!("{run} '--env=DSN=postgres://app:***@db/x' {BUSYBOX} true"),
            "app:***@db",
        ),
        (
            format!("{run} --env-file masked.env {BUSYBOX} true"),
            "DB_PASSWORD of masked.env",
        ),
        (
            format!("docker exec -e 'PGPASSWORD=***' {old} true"),
            "PGPASSWORD=***",
        ),
        (format!("docker exec {old} mysql -uroot '-p***'"), "-p***"),
        (
            format!("docker exec -i {old} sh -c 'cat >/tmp/a' <<'E'\npassword: ***\nE"),
            "the input",
        ),
        (
            "docker build --build-arg 'NPM_TOKEN=***' .".into(),
            "NPM_TOKEN=***",
        ),
    ] {
        for reply in [case.bash(&line), case.shell(&line)] {
            reply
                .assert_status(REFUSED)
                .assert_has(CAUSE)
                .assert_has(place);
        }
    }
    case.shell(&format!(
        "DB_PASSWORD='***' {run} -e DB_PASSWORD {BUSYBOX} true"
    ))
    .assert_status(REFUSED)
    .assert_has("$DB_PASSWORD");
    let answer = case
        .mcp()
        .bash(&format!("{run} -e 'DB_PASSWORD=***' {BUSYBOX} true"));
    answer.assert_error().assert_has(CAUSE);
    assert!(!case.exists("container", &new));

    let advice = "docker inspect -f '{{range .Config.Env}}{{println .}}{{end}}' CONTAINER > FILE";
    answer.assert_has(advice);
    let copy = |file: &str| advice.replace("CONTAINER", &old).replace("FILE", file);
    case.bash(&copy("a.env")).assert_status(0);
    case.shell(&copy("b.env")).assert_status(0);
    let read = |file: &str| fs::read_to_string(case.dir().join(file)).unwrap();
    assert_eq!(read("a.env"), read("b.env"));
    let ordinary = "-e 'CRON=*/5 * * * *' -e 'SEPARATOR=***'";
    case.bash(&format!(
        "{run} --env-file a.env {ordinary} {BUSYBOX} sh -c \"echo '*** done ***' | grep '\\*\\*\\*'\""
    ))
    .assert_status(0)
    .assert_has("*** done ***");
    assert!(
        case.inspect(&new, "{{.Config.Env}}")
            .contains("DB_PASSWORD=Plum-47-orchard")
    );
}

#[test]
fn a_project_with_a_copied_mask_does_not_start_but_still_stops() {
    let case = Lab::shared().case();
    let service = format!("image: '{BUSYBOX}', init: true, network_mode: none, command: sleep 600");
    case.write(
        "compose.yaml",
        format!(
            "services:\n  web: {{{service}, environment: {{DSN: 'postgres://app:${{DB_PASSWORD}}@db/x'}}}}\n  \
             other: {{{service}}}\n"
        ),
    );
    case.write(".env", "DB_PASSWORD=***\n");
    for (line, place) in [
        ("docker compose up -d", "DSN of service web"),
        ("docker compose run --rm web true", "DSN of service web"),
        (
            "docker compose run --rm -e 'API_KEY=***' other true",
            "API_KEY=***",
        ),
    ] {
        for reply in [case.bash(line), case.shell(line)] {
            reply
                .assert_status(REFUSED)
                .assert_has(CAUSE)
                .assert_has(place);
        }
    }
    assert_eq!(case.docker("compose ps -aq").trim(), "");
    case.bash("docker compose up -d other").assert_status(0);
    case.bash("docker compose stop").assert_status(0);
    assert_eq!(case.docker("compose ps -q").trim(), "");
}
