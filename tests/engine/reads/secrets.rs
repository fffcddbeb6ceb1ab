//! No read shows a secret from a container's environment, an image or a compose file.

use crate::support::{BUSYBOX, Lab};

const PASSWORD: &str = "FAKEhorse-battery-9";

fn jwt() -> String {
    [
        "eyJhbGciOiJIUzI1NiJ9",
        "eyJzdWIiOiJGQUtFIn0",
        "FAKEsignatureFAKEsignatureFAKE",
    ]
    .join(".")
}

#[test]
fn no_read_shows_a_secret_and_no_template_or_filter_sees_one() {
    let case = Lab::shared().case();
    let flags = format!(
        "-e DB_PASSWORD={PASSWORD} -e DSN=postgres://u:FAKEq@db/a -e SESSION={} -l note=uses-{PASSWORD}",
        jwt()
    );
    let name = case.container(
        "app",
        &flags,
        &format!("echo \"login with $DB_PASSWORD as $SESSION\"; sleep 600; : {PASSWORD}"),
    );
    let bystander = case.exited_container("bystander", "", &format!("echo saw {PASSWORD}; exit 1"));
    for line in [
        format!("docker inspect {name}"),
        format!("docker inspect {name} | grep -i -e fake -e password"),
        format!("docker inspect -f '{{{{json .Config}}}}' {name}"),
        format!(
            "docker inspect -f '{{{{range .Config.Env}}}}{{{{index (split . \"=\") 1 | upper}}}} {{{{end}}}}' {name}"
        ),
        format!("docker inspect {name} | jq -r '.[0].Config.Env[] | ascii_upcase'"),
        format!("docker ps --no-trunc -f name={name} --format '{{{{.Command}}}} {{{{.Labels}}}}'"),
        format!("docker logs {name}"),
        format!("docker logs {name} | cut -c 12-30"),
        format!("docker top {name}"),
        format!("docker top {name} | cat"),
        format!("docker events --since 5m --until 0s -f container={name} | cat"),
        format!("docker logs {bystander}"),
        format!("docker why {bystander}"),
    ] {
        case.bash(&line).assert_has("***").assert_lacks("FAKE");
    }
    assert_eq!(
        case.bash(&format!("docker logs {name} | grep -c FAKEh"))
            .text,
        "0"
    );
    assert_eq!(
        case.bash(&format!("docker inspect -f '{{{{.State.Status}}}}' {name}"))
            .text,
        "running"
    );
}

#[test]
fn a_plain_word_is_masked_at_its_key_only() {
    let case = Lab::shared().case();
    let name = case.exited_container(
        "db",
        "-e POSTGRES_PASSWORD=postgres -e POSTGRES_USER=postgres",
        "echo postgres is ready",
    );
    case.bash(&format!("docker inspect {name}"))
        .assert_has("POSTGRES_PASSWORD=***")
        .assert_has("POSTGRES_USER=postgres");
    assert_eq!(
        case.bash(&format!("docker logs {name}")).text,
        "postgres is ready"
    );
}

#[test]
fn masking_holds_across_frames_and_lines() {
    let case = Lab::shared().case();
    let script = "head -c 16380 /dev/zero | tr '\\0' ' '; echo $API_TOKEN; echo -----BEGIN PRIVATE KEY-----; \
        for n in 1 2 3; do echo MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9UsFAKE; done; echo -----END PRIVATE KEY-----; echo after";
    let name = case.exited_container("keys", &format!("-e API_TOKEN={PASSWORD}"), script);
    for rest in ["", "| cut -c 1-70,16370-", "--tail 4"] {
        case.bash(&format!("docker logs {name} {rest}"))
            .assert_has("after")
            .assert_lacks("FAKE")
            .assert_lacks("battery");
    }
}

#[test]
fn secrets_of_an_image_and_of_a_compose_file_are_masked() {
    let case = Lab::shared().case();
    let image = case.name("image");
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nENV NPM_TOKEN={PASSWORD}\nLABEL hint={PASSWORD}\n"),
    );
    case.docker(&format!("build -q -t {image} ."));
    case.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    case.write("compose.yaml", format!("services:\n  a:\n    image: {BUSYBOX}\n    command: [redis-server, --requirepass, FAKE]\n    environment:\n      DB_PASSWORD: ${{DB_PASSWORD}}\n      NOTE: x-${{DB_PASSWORD}}\n      SESSION: {}\n", jwt()));
    for line in [
        format!("image inspect {image}"),
        format!("image inspect {image} | cat"),
        format!("history {image}"),
        format!("run --rm {image} sh -c 'echo $NPM_TOKEN'"),
        "compose config".into(),
        "compose config --format json".into(),
    ] {
        case.bash(&format!("docker {line}"))
            .assert_status(0)
            .assert_has("***")
            .assert_lacks("FAKE");
    }
    case.bash(&format!("docker history --no-trunc {image} | cat"))
        .assert_has("***")
        .assert_lacks("FAKE");
}
