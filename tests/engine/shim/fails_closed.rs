//! A command that the shim cannot parse or judge returns no data and changes nothing.

use super::{SECRET, read, start_project};
use crate::support::{BUSYBOX, Lab};

#[test]
fn what_was_not_judged_gets_nothing_from_the_engine() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    let template = format!("{{{{.Config.Env}}}}{}", " ".repeat(5000));
    for ending in ["", "| cat", ">f; cat f"] {
        case.shell(&format!("docker inspect -f '{template}' {web} {ending}"))
            .assert_has("template is longer")
            .assert_lacks("API_KEY");
    }
    case.shell("docker compose --help down -v --help=false >f")
        .assert_status(77);
    case.shell("docker trash a b")
        .assert_status(2)
        .assert_has("at most 1");

    case.write("old", "kept");
    let not_text =
        format!("n=$(printf 'f\\351'); cp old $n; docker cp {web}:/etc/hosts $n >f; cat $n");
    case.shell(&not_text)
        .assert_has("not UTF-8")
        .assert_has("kept");

    // Compose can read this project, but it exceeds a limit of dtool's parser.
    let brackets = format!("# {}\n", "[".repeat(30_000));
    case.write("compose.yaml", read(&case, "compose.yaml") + &brackets);
    case.shell("docker compose cp web:/etc/hosts old >f")
        .assert_status(1)
        .assert_has("brackets");
    assert_eq!(read(&case, "old"), "kept");
    assert!(case.exists("container", &web));
}

#[test]
fn a_pipe_serves_as_a_file_and_an_empty_scratch_directory_as_a_mount() {
    let case = Lab::shared().case();
    let run = format!("docker run --rm --network none ARGUMENTS {BUSYBOX}");
    let with = |arguments: &str| run.replace("ARGUMENTS", arguments);
    for source in ["--env-file <(lines)", "--env-file=/dev/stdin < <(lines)"] {
        let lines = format!("lines() {{ echo MODE=on; echo API_KEY={SECRET}; }}");
        case.shell(&format!("{lines}; {} env", with(source)))
            .assert_status(0)
            .assert_has("MODE=on")
            .assert_has("API_KEY=***");
    }
    case.shell(&format!("{} true", with("--env-file <(yes A=b)")))
        .assert_status(1)
        .assert_has("4 MB");

    let service = format!(
        "services: {{web: {{image: '{BUSYBOX}', init: true, network_mode: none, command: sleep $TIME, MORE}}}}"
    );
    case.write("plain.yml", service.replace("MORE", "labels: {a: b}"));
    case.write("wide.yml", service.replace("MORE", "privileged: true"));
    let compose =
        |file: &str| format!("docker compose --env-file <(echo TIME=600) -f <(cat {file})");
    let config = format!("{} config >f", compose("plain.yml"));
    case.shell(&config).assert_status(0);
    assert!(read(&case, "f").starts_with("name: fd\n"));
    let up = format!("-p {} up -d", case.name("app"));
    case.shell(&format!("{} {up}", compose("wide.yml")))
        .assert_status(77)
        .assert_has("all privileges");
    for ending in ["", ">f"] {
        case.shell(&format!("{} {up} {ending}", compose("plain.yml")))
            .assert_status(0);
    }
    let web = format!("{}-web-1", case.name("app"));
    assert_eq!(case.inspect(&web, "{{.Config.Cmd}}"), "[sleep 600]");

    let scratch = "d=$(mktemp -d); trap 'rm -r $d' EXIT";
    let write = format!("{} sh -c 'echo made >/out/f'", with("-v $d:/out"));
    case.shell(&format!("{scratch}; {write} && cat $d/f"))
        .assert_status(0)
        .assert_has("made");
    for line in [
        format!("{scratch}; echo data >$d/f; {write}"),
        format!("{scratch}; mkdir -m 1777 $d/shared; (d=$d/shared; {write})"),
        format!("{} true", with("-v /tmp:/out")),
    ] {
        case.shell(&line).assert_status(77).assert_has("mounts");
    }
}
