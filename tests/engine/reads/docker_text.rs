//! With `--format`, `-q` or a pipe, a line gives what it gives in a shell.

use crate::support::Lab;

#[test]
fn formats_filters_and_pipes_match_the_real_shell() {
    let case = Lab::shared().case();
    let (prefix, volume) = (case.name(""), case.name("data"));
    let a = case.exited_container(
        "a",
        &format!("-l app=one -l 'note=a <b> & c' -v {volume}:/d"),
        "echo out; echo err >&2; echo Error two; exit 3",
    );
    case.exited_container("b", "-l app=two", "true");
    for line in [
        format!("docker ps -aqf name={prefix}"),
        format!(
            "docker ps -a --no-trunc -f name={prefix} -f label=app=one --format '{{{{.ID}}}} {{{{.Command}}}} {{{{.Label \"app\"}}}}'"
        ),
        format!("docker ps -a -f name={prefix} --format 'table {{{{.Names}}}}\\t{{{{.State}}}}'"),
        format!("docker ps -a -f name={prefix} --format '{{{{.Image}}}}' | sort | uniq -c"),
        format!("docker ps -q -f name={prefix}none"),
        format!("docker inspect -f '{{{{.ID}}}} {{{{.State}}}} {{{{json .Config.Labels}}}}' {a}"),
        format!("docker inspect -f '{{{{.State.Nothing}}}}' {a} 2>/dev/null"),
        format!("docker inspect {a} | head -40"),
        format!("docker inspect {a} | jq -r '.[0].State.ExitCode'"),
        format!("docker volume ls -q -f name={prefix}"),
        format!("docker volume inspect {volume} | cat"),
        format!("docker logs {a} 2>/dev/null | cat"),
        format!("docker logs -t {a} 2>&1 | grep -i err | sort"),
        format!("docker logs {a} 2>&1 | grep -c absent"),
        format!("docker logs {prefix}none >/dev/null 2>&1 || echo missing"),
        "docker images lab/busybox --format '{{.Repository}}:{{.Tag}} {{.Size}}'".into(),
        "docker version -f '{{.Server.APIVersion}}'".into(),
    ] {
        let (ours, theirs) = (case.bash(&line), case.sh(&line));
        assert_eq!(
            (ours.text.trim_end(), ours.status),
            (theirs.text.trim_end(), theirs.status),
            "{line}"
        );
    }
}

#[test]
fn compose_takes_several_files_and_several_services() {
    let case = Lab::shared().case();
    let service = |name: &str| {
        format!(
            "services:\n  {name}:\n    image: lab/busybox:1\n    stop_grace_period: 0s\n    command: sh -c 'echo from {name}; sleep 600'\n"
        )
    };
    case.write("a.yml", service("api"));
    case.write("b.yml", service("db"));
    let compose = "docker compose -f a.yml -f b.yml";
    case.docker(&format!("{compose} up -d"));
    case.bash(&format!("{compose} ps"))
        .assert_has("app-api-1 up")
        .assert_has("app-db-1 up");
    case.bash(&format!("docker compose -p {} ps db", case.name("app")))
        .assert_has("app-db-1 up")
        .assert_lacks("api");
    case.bash(&format!("{compose} logs apj"))
        .assert_status(1)
        .assert_has("did you mean api?");
    for rest in [
        "logs --no-log-prefix api db | sort",
        "logs db | cat",
        "ps --services",
        "ps -q db",
        "ps --format '{{.Service}} {{.State}}'",
    ] {
        let line = format!("{compose} {rest}");
        // Compose 2.26 starts each log line with a code that erases the terminal's line.
        let theirs = case.sh(&line).text.replace("\x1b[2K", "");
        assert_eq!(case.bash(&line).text, theirs, "{rest}");
    }
}

#[test]
fn a_long_line_is_cut_with_a_command_that_returns_the_rest() {
    let case = Lab::shared().case();
    let label: String = (0..3000).map(|number| format!("{number},")).collect();
    let name = case.container("wide", &format!("-l wide={label}"), "sleep 600");
    let first = case
        .bash(&format!(
            "docker inspect -f '{{{{.Config.Labels.wide}}}}' {name}"
        ))
        .text;
    let (shown, notice) = first.split_once("\n[").unwrap();
    assert!(first.len() <= 8192);
    let rest = case
        .bash(
            notice
                .split_once(": ")
                .unwrap()
                .1
                .strip_suffix(']')
                .unwrap(),
        )
        .text;
    assert_eq!(format!("{shown}{rest}"), label);
}
