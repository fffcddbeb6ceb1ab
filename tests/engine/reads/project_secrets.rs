//! Masking of secrets from a project's files, and of passwords that equal the name of an object.
//!
//! Each secret contains `FAKE`.

use std::fs;

use crate::support::real::{MARIADB, POSTGRES};
use crate::support::{BUSYBOX, Case, Lab, Reply, Run, decline, wait_until};

fn service(settings: &str) -> String {
    format!(
        "services:\n  app:\n    image: {BUSYBOX}\n    network_mode: none\n    stop_grace_period: 0s\n{settings}"
    )
}

fn with_env(case: &Case, variables: &[(&str, &str)], line: &str) -> Reply {
    case.dtool(&["bash", line])
        .envs(variables.iter().copied())
        .run()
}

fn allow_exec(case: &Case) {
    case.write_policy("version = 1\n[exec]\ncontainers = [\"*\"]");
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn env_files_and_secrets_are_masked_wherever_the_container_is_reached_from() {
    let case = Lab::shared().case();
    case.write(
        ".env",
        "\u{feff}DB_PASSWORD=FAKE-dotenv-1\r\nLICENCE='FAKE variable 2'\r\n",
    );
    case.write(
        "config/app.vars",
        "export MAIL_TOKEN=FAKE-service-3 # rotated\n",
    );
    case.write("part/.env", "PART_SECRET=FAKE-included-4\n");
    case.write("part/compose.yaml", format!("services:\n  part:\n    image: {BUSYBOX}\n    profiles: [off]\n    command: echo ${{PART_SECRET}}\n"));
    allow_exec(&case);
    case.write("keys/db", "FAKE-file-5\n");
    let settings = "    environment:\n      NOTE: as ${DB_PASSWORD} or ${OLD_PASSWORD:-FAKE-default-6}\n    \
        env_file: config/app.vars\n    secrets: [db, licence]\n    \
        command: sh -c 'echo $$NOTE $$MAIL_TOKEN FAKE-included-4; cat /run/secrets/*; echo; echo ready; sleep 600'\n\
        include: [part/compose.yaml]\nsecrets:\n  db: {file: keys/db}\n  licence: {environment: LICENCE}\n";
    case.write("compose.yaml", service(settings));
    case.bash("docker compose up -d").assert_status(0);
    let name = format!("{}-app-1", case.name("app"));
    wait_until("it has printed", || {
        case.docker(&format!("logs {name}")).contains("ready")
    });
    assert_eq!(
        case.docker(&format!("logs {name}")).matches("FAKE").count(),
        6
    );

    for flags in [
        "",
        "--no-interpolate",
        "--no-normalize",
        "--variables",
        "--format json",
    ] {
        case.bash(&format!("docker compose config {flags}"))
            .assert_has("***")
            .assert_lacks("FAKE");
    }
    for line in [
        format!("logs {name}"),
        format!("inspect {name}"),
        format!("inspect {name} | cat"),
        format!("exec {name} cat /run/secrets/db /run/secrets/licence"),
    ] {
        let root = case.dir().parent().unwrap().to_str().unwrap();
        let mut elsewhere = case.dtool(&["--root", root, "bash", &format!("docker {line}")]);
        elsewhere
            .current_dir(case.home())
            .run()
            .assert_status(0)
            .assert_has("***")
            .assert_lacks("FAKE");
    }
    let mut mcp = case.mcp();
    let line = format!("docker rm -f {name} && echo FAKE-dotenv-1 FAKE-file-5");
    let mut previews = String::new();
    mcp.bash_answering(&line, |question| {
        previews += &question.message;
        decline()
    });
    let audit = fs::read_to_string(case.state_dir().join("audit.jsonl")).unwrap();
    for text in [previews, audit] {
        assert!(
            text.contains("echo *** ***") && !text.contains("FAKE"),
            "{text}"
        );
    }
}

#[test]
fn a_build_secret_is_masked() {
    let case = Lab::shared().case();
    case.write("token.txt", "FAKE-build-1\n");
    case.write(
        "Dockerfile",
        format!(
            "FROM {BUSYBOX}\nRUN --mount=type=secret,id=t echo got $(cat /run/secrets/t) && false\n"
        ),
    );
    case.bash("docker build --secret id=t,src=token.txt .")
        .assert_has("got ***")
        .assert_lacks("FAKE");
}

#[test]
fn a_broken_env_file_gives_its_line_and_cause_but_no_value() {
    let case = Lab::shared().case();
    case.write("compose.yaml", service("    env_file: app.vars\n"));
    for (text, expected) in [
        (
            "A=1\nDB_PASSWORD=\"FAKE-open\n".into(),
            "line 2: a quote opens",
        ),
        (
            "X='FAKE-open\nY='FAKE/next'\n".into(),
            "line 1: a quote opens",
        ),
        (
            "A=1\n\nPIN=FAKE${FAKE\n".into(),
            "line 3: the value has a ${",
        ),
        (
            "KEY=-----BEGIN PRIVATE KEY-----\nMIIE+FAKE/\n".into(),
            "line 2: not NAME=value",
        ),
        ("DB_PASSWORD=ab$FAKEcd\n".into(), "line 1: a $ in the value"),
        (utf16("DB_PASSWORD=FAKE\n"), "line 1: the file is in UTF-16"),
    ] {
        for (broken, fine) in [(".env", "app.vars"), ("app.vars", ".env")] {
            case.write(broken, &text);
            case.write(fine, "");
            case.bash("docker compose config -q")
                .assert_has(&format!("{broken} {expected}"))
                .assert_lacks("FAKE")
                .assert_lacks("x00");
        }
    }
    let run = format!("docker run --rm --env-file app.vars {BUSYBOX} true");
    case.bash(&run)
        .assert_has("app.vars line 1: the file is in UTF-16")
        .assert_lacks("255");
    case.write("app.vars", "PHRASE=one\nFAKE two\n");
    case.bash(&run)
        .assert_has("app.vars line 2: not NAME=value")
        .assert_lacks("FAKE");

    case.write(
        "compose.yaml",
        service("    environment:\n      DB_PASSWORD: ab$FAKEcd\n      MODE: $UNSET_MODE\n"),
    );
    case.bash("docker compose config")
        .assert_has("compose.yaml line 7: a $")
        .assert_has("UNSET_MODE")
        .assert_lacks("FAKE");
    case.bash("docker compose config --no-normalize")
        .assert_lacks("FAKE");
    case.write(
        "compose.yaml",
        service("    environment:\n      NOTE: FAKE${FAKE\n"),
    );
    case.bash("docker compose ps")
        .assert_has("NOTE")
        .assert_lacks("FAKE");
}

#[test]
fn the_files_are_those_that_compose_reads_under_its_settings() {
    let case = Lab::shared().case();
    let images = "services:\n  a:\n    image: ${FIRST:-unset}-${SECOND:-unset}\n";
    case.write("compose.yaml", images);
    case.write("sub/one:1.yaml", images);
    case.write("sub/two.yaml", "services:\n  b:\n    image: two\n");
    case.write(".env", "FIRST=top\n");
    case.write("sub/.env", "FIRST=sub\nSECOND=sub\n");
    case.write("vars/a", "FIRST=a\nSECOND=a\n");
    case.write("vars/b", "SECOND=b\n");
    let sorted = |text: &str| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort();
        lines.join(" ")
    };
    for (variables, expected) in [
        (&[("COMPOSE_ENV_FILES", "vars/a,vars/b")][..], "a-b"),
        (&[("COMPOSE_DISABLE_ENV_FILE", "true")], "unset-unset"),
        (
            &[
                ("COMPOSE_PATH_SEPARATOR", ","),
                ("COMPOSE_FILE", "sub/one:1.yaml,sub/two.yaml"),
            ],
            "top-sub two",
        ),
    ] {
        let shown = with_env(&case, variables, "docker compose config --images");
        assert_eq!(sorted(&shown.text), expected, "{variables:?}");
    }
    let outside = case.write(case.home().join("vars"), "FIRST=outside\n");
    with_env(
        &case,
        &[("COMPOSE_ENV_FILES", outside.to_str().unwrap())],
        "docker compose config",
    )
    .assert_has("outside the roots")
    .assert_lacks("outside-");
}

#[test]
fn a_name_is_not_masked_even_if_it_is_some_containers_password() {
    let case = Lab::shared().case();
    let project = case.name("app");
    let spare = case.name("spare");
    let image = case.name("image");
    let passwords = format!(
        "-e POSTGRES_PASSWORD={project} -e A_TOKEN={spare} -e B_TOKEN={image} -e C_PASSWORD=inventory"
    );
    let holder = case.exited_container("holder", &passwords, "true");
    case.write("compose.yaml", service(&format!("    command: sh -c 'echo inventory of {project}; sleep 600'\n    volumes: ['data:/data']\nvolumes:\n  data:\n")));
    case.docker(&format!("volume create {spare}-old"));
    case.docker(&format!("tag {BUSYBOX} {image}:1"));
    // One server runs all of these, so it remembers the secrets that it has seen.
    let mut mcp = case.mcp();
    mcp.bash(&format!("docker inspect {holder}"))
        .assert_has("POSTGRES_PASSWORD=***")
        .assert_has("C_PASSWORD=***");
    for (line, name) in [
        ("compose up -d".into(), "app".into()),
        ("ps".into(), format!("{project}-app-1")),
        (
            format!("logs {project}-app-1"),
            format!("inventory of {project}"),
        ),
        (format!("volume ls -f name={spare}"), format!("{spare}-old")),
        (format!("images {image}"), image.clone()),
        (
            format!("network create {spare}-net"),
            format!("{spare}-net"),
        ),
    ] {
        let line: String = line;
        mcp.bash(&format!("docker {line}"))
            .assert_has(&name)
            .assert_lacks("***");
    }
    // A new process has not seen the secrets yet.
    let refused = case.bash(&format!(
        "docker compose down -v; docker volume rm {spare}-old; docker rmi {image}:1"
    ));
    refused
        .assert_has(&format!("{project}_data"))
        .assert_has(&format!("{spare}-old"))
        .assert_lacks("***");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_column_of_secrets_is_masked_in_each_layout_of_real_clients() {
    let case = Lab::real().case();
    let query =
        "select 1 as id, 'FAKE-a' as api_token, 'ann' as name union select 2, 'FAKE|b,c', 'bob'";
    let postgres = case.name("postgres");
    let mariadb = case.name("mariadb");
    case.docker(&format!(
        "run -d --name {postgres} -e POSTGRES_PASSWORD=postgres {POSTGRES}"
    ));
    case.docker(&format!(
        "run -d --name {mariadb} -e MARIADB_ROOT_PASSWORD=root {MARIADB}"
    ));
    allow_exec(&case);
    let psql = format!("exec {postgres} psql -U postgres");
    let mysql = format!("exec {mariadb} mariadb");
    for (client, layouts) in [
        (psql, &["-c", "-Ac", "-xc", "--csv -c", "-tAc"][..]),
        (mysql, &["-e", "-te", "-Ee", "-Ne"]),
    ] {
        wait_until("the database answers", || {
            case.try_docker(&format!("{client} {} 'select 1'", layouts[0]))
                .status
                == 0
        });
        for layout in layouts {
            let line = format!("docker {client} {layout} \"{query}\"");
            case.bash(&line)
                .assert_status(0)
                .assert_has("ann")
                .assert_has("***")
                .assert_lacks("FAKE")
                .assert_lacks("b,c");
        }
    }
}
