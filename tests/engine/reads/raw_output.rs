//! With `--format`, `-q` or a pipe, a command prints exactly what the docker CLI prints.

use dtool::command::{Operands, VERBS};

use crate::support::Lab;

#[test]
fn formats_filters_and_pipes_match_the_real_shell() {
    let case = Lab::shared().case();
    let prefix = case.name("");
    let volume = case.name("data");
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
        let ours = case.bash(&line);
        let theirs = case.sh(&line);
        assert_eq!(
            (ours.text.trim_end(), ours.status),
            (theirs.text.trim_end(), theirs.status),
            "{line}"
        );
    }
}

#[test]
#[ignore = "needs a throwaway engine"]
fn every_bare_read_ends_by_itself_in_a_pipe() {
    let lab = Lab::scene();
    let case = lab.case().in_dir(lab.shop());
    case.write_policy("version = 1\n[limits]\nfollow-seconds = 1");
    for verb in VERBS
        .iter()
        .filter(|verb| verb.route.is_read() && verb.can_be_typed())
    {
        if let Operands::Between(0, _) = verb.operands {
            case.bash(&format!("docker {} | cat", verb.name()))
                .assert_lacks("stopped waiting")
                .assert_lacks("FAKE");
        }
    }
    case.bash("docker stats --format '{{.Name}}'")
        .assert_status(0)
        .assert_has("gateway");
    case.bash("docker events --format '{{.Action}}' -f event=none")
        .assert_has("[watched 1s]");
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
    case.bash(&format!("{compose} ps --filter name=db"))
        .assert_status(1)
        .assert_has("it takes status");
    let project = case.name("app");
    case.bash(&format!("docker compose ls --filter name=^{project}$"))
        .assert_has("2 running");
    case.bash(&format!("{compose} stats db"))
        .assert_has("app-db-1 0%")
        .assert_lacks("api");
    let names = case.bash(&format!("{compose} stats db --format '{{{{.Name}}}}'"));
    assert_eq!(names.text, case.name("app-db-1"));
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
