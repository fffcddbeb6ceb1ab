//! The shim's output depends on where it goes.
//!
//! It is terse and masked if the agent reads it directly, masked if it passes through text filters
//! such as `grep`, and unchanged if it goes anywhere else.

use super::{SECRET, allow_everything, read, start_project, write_script};
use crate::support::{BUSYBOX, Lab, Run, Terminal, tools};

const HEADER: &str = "CONTAINER ID";

#[test]
fn direct_output_is_terse_even_from_a_script() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    let ps = format!("docker ps -f name={web}");
    case.write("Makefile", format!("ps:\n\t@{ps}\n"));
    write_script(&case, "ps.sh", &ps);
    for line in [
        &ps,
        &format!("{ps} 2>/dev/null; true"),
        &format!("bash -lc '{ps}'"),
        &format!("zsh -c '{ps}'"),
        "make",
        "./ps.sh",
        "docker-compose ps",
    ] {
        case.shell(line)
            .assert_status(0)
            .assert_has(&format!("{web} "))
            .assert_has(" up ")
            .assert_lacks(HEADER);
    }
    for line in [
        "make | cat",
        "echo \"$(./ps.sh)\"",
        "./ps.sh >f; cat f",
        "echo \"$(bash -c ./ps.sh)\"",
        "python3 -c 'import os; print(os.popen(\"make\").read())'",
    ] {
        case.shell(line).assert_status(0).assert_has(HEADER);
    }
}

#[test]
fn a_secret_is_masked_in_direct_and_in_filtered_output() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    for line in [
        "docker exec WEB env",
        "docker exec WEB env | grep KEY",
        "docker compose exec web env | sort | awk -F= '{print $2}' | head -20",
        "docker exec WEB env | { grep KEY || true; }",
        "zsh -c 'docker exec WEB env | grep KEY'",
        "sh -c 'docker exec WEB env | sed s/a/b/' | tail",
        "docker logs WEB 2>&1 | tail",
        "docker logs WEB >/dev/null",
        "docker compose logs | cut -c1-200",
        "docker inspect WEB | jq '.[].Config.Env'",
        "docker inspect -f '{{index .Config.Env 0 | printf \"%.20s\"}} {{.Config.Env}}' WEB | cat",
        "docker compose config | grep -i key",
        "docker compose config 2>errors",
    ] {
        let reply = case.shell(&line.replace("WEB", &web));
        reply
            .assert_status(0)
            .assert_has("***")
            .assert_lacks(&SECRET[..8]);
    }
}

#[test]
fn a_filter_is_known_under_another_name_and_behind_a_wrapper() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    // These imitate how Claude Code defines grep, and how pyenv starts Python.
    let ugrep = r#"grep() { (exec -a ugrep "$(type -P grep)" -G -I --exclude-dir=.git "$@"); };"#;
    let helpers = "x=$(head -1 $0); dirname $0 >/dev/null; sleep 0.2";
    write_script(&case, "manager", &format!("{helpers}; shift; exec \"$@\""));
    write_script(&case, "shims/python3", "exec ./manager exec python3 \"$@\"");
    write_script(&case, "search", &format!("{helpers}; grep \"$@\""));
    std::os::unix::fs::symlink(tools::require("sed", "sed"), case.dir().join("edit")).unwrap();
    for line in [
        &format!("{ugrep} docker inspect WEB | grep KEY"),
        "zsh -c 'pick() { ARGV0=ugrep command grep \"$@\"; }; docker inspect WEB | pick KEY'",
        "docker inspect WEB | shims/python3 -m json.tool | grep KEY",
        "docker inspect WEB | ./manager exec grep KEY",
        "docker exec WEB env | ./search KEY | ./search -e API",
        "zsh -c 'docker exec WEB env | ./search KEY'",
        "docker exec WEB env | ./edit -n /KEY/p",
        "docker exec WEB env | nice timeout 100 grep -eKEY -e -c",
        &format!(
            "docker exec WEB env | {} grep KEY",
            tools::busybox().display()
        ),
    ] {
        case.shell(&line.replace("WEB", &web))
            .assert_status(0)
            .assert_has("API_KEY=***")
            .assert_lacks(&SECRET[..8]);
    }
    // A script is not a text filter merely because it runs one on something else.
    write_script(
        &case,
        "store",
        &format!("{helpers}; head -1 $0; tee f >/dev/null"),
    );
    case.shell(&format!("docker exec {web} env | ./store"))
        .assert_status(0);
    assert!(read(&case, "f").contains(SECRET));

    let captured = format!(
        "{} shell -c 'docker inspect {web}; docker logs {web}' >out 2>err",
        tools::dtool().display()
    );
    case.sh(&captured).assert_status(0);
    let text = read(&case, "out") + &read(&case, "err");
    assert!(
        text.contains("with ***") && !text.contains(SECRET) && !text.contains("\"Config\""),
        "{text}"
    );
}

#[test]
fn redirecting_the_output_of_a_tty_gives_a_warning() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    allow_everything(&case);
    let run = format!("docker run --rm -t --network none {BUSYBOX} echo a | gzip | gunzip >f");
    for line in [format!("docker exec -t {web} echo a >f"), run] {
        case.shell(&line).assert_status(0).assert_has("without -t");
        assert_eq!(read(&case, "f"), "a\r\n");
    }
    for rest in [
        "WEB echo a >f",
        "-t WEB echo a",
        "-t WEB echo a >/dev/null",
        "-t WEB echo a >f 2>&1; cat f",
    ] {
        case.shell(&format!("docker exec {}", rest.replace("WEB", &web)))
            .assert_status(0)
            .assert_lacks("warning");
    }
}

#[test]
fn a_parse_error_does_not_quote_a_secret_from_the_file() {
    let case = Lab::shared().case();
    let service = |more: &str| format!("services: {{web: {{image: '{BUSYBOX}', {more}}}}}");
    case.write("compose.yaml", service(""));
    case.write(".env", format!("A=b\nnot a {SECRET}!\n"));
    let run = format!("docker run --rm --env-file .env {BUSYBOX} true");
    for line in [
        "docker compose ps 2>&1 | cat",
        "x=$(docker compose ps)",
        "docker compose up -d >log",
        "docker compose exec web ls",
        &run,
    ] {
        case.sh(line).assert_has(SECRET);
        case.shell(line)
            .assert_has(".env line 2")
            .assert_lacks(SECRET);
    }
    case.write(".env", "");
    case.write("compose.yaml", service(&format!("hostname: '{SECRET}${{'")));
    case.sh("docker compose ps").assert_has(SECRET);
    case.shell("docker compose ps >log")
        .assert_has("escape any $")
        .assert_lacks(SECRET);
}

#[test]
fn data_is_never_altered() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    for line in [
        "docker exec WEB env >f",
        "docker exec WEB env | grep KEY >f",
        "docker exec WEB env | gzip | gunzip >f",
        "docker exec WEB env | tee f >/dev/null",
        "key=$(docker exec WEB env | grep KEY); echo $key >f",
        "docker exec WEB env | while read -r line; do echo $line; done >f",
        "docker compose config >f",
        "docker logs WEB 2>f >/dev/null",
        "docker inspect WEB | jq . >f",
    ] {
        case.shell(&format!("rm -f f; {}", line.replace("WEB", &web)))
            .assert_status(0);
        assert!(read(&case, "f").contains(SECRET), "{line}");
    }
    case.shell(&format!("docker exec {web} env | grep -q {SECRET}"))
        .assert_status(0);
    let without_mark = format!("env -u CLAUDECODE bash -c 'docker exec {web} env' >g; true");
    case.dtool(&["shell", "-c", &without_mark])
        .env("CLAUDECODE", "1")
        .succeed();
    assert!(read(&case, "g").contains(SECRET));
    let outer = format!(
        "{} shell -c 'docker exec {web} env' >f",
        crate::support::tools::dtool().display()
    );
    case.sh(&outer).assert_status(0);
    assert!(read(&case, "f").contains(SECRET));
}

#[test]
fn long_output_is_truncated_and_the_rest_can_be_fetched() {
    let case = Lab::shared().case();
    let reply = case.shell(&format!(
        "docker run --rm --network none {BUSYBOX} sh -c 'seq 5000; exit 3'"
    ));
    reply
        .assert_status(3)
        .assert_has("1\n2\n")
        .assert_has("\n5000");
    assert!(reply.text.lines().count() <= 200 && reply.text.len() <= 8192);
    let hint = reply
        .text
        .lines()
        .find_map(|line| line.split_once("left out: "))
        .unwrap()
        .1;
    let binary = case.shell(&format!("docker save {BUSYBOX}"));
    assert!(binary.assert_has("binary data").text.len() <= 8192);
    let rest = case.shell(hint.trim_end_matches(']')).stdout;
    let shown = reply
        .text
        .lines()
        .chain(rest.lines())
        .filter_map(|line| line.parse().ok());
    assert_eq!(
        shown.collect::<std::collections::BTreeSet<u32>>(),
        (1..=5000).collect()
    );
}

#[test]
fn buffered_output_is_shown_while_the_program_still_runs() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[limits]\nwait-seconds = 1");
    let line = format!(
        "docker run --rm --init --network none {BUSYBOX} sh -c 'seq 900; echo ready; sleep 600' </dev/null"
    );
    let mut terminal = case.terminal(&["shell", "-c", &line]);
    assert!(terminal.expect("ready").contains("lines left out"));
    terminal.press("\x03");
    terminal.finish().assert_status(130);
}

#[test]
fn an_interactive_program_gets_keys_and_a_terminal_size_and_is_masked() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    allow_everything(&case);
    let mut shell = case.dtool(&["shell"]);
    shell.env("SHELL", "bash");
    case.write(
        case.home().join(".bashrc"),
        "PATH=/usr/local/bin:/usr/bin:$PATH; PS1='outer> '",
    );
    let mut terminal = Terminal::start(shell);
    terminal.expect("outer> ");
    terminal.press(&format!("stty rows 31 cols 97; docker exec -it {web} sh\n"));
    terminal.expect("/ # ");
    terminal.press(
        "until [ \"$(stty size)\" = '31 97' ]; do sleep 0.1; done; env | grep KEY; exit 5\n",
    );
    terminal.expect("API_KEY=***");
    terminal.expect("outer> ");
    terminal.press("exit\n");
    terminal.finish().assert_status(5).assert_lacks(SECRET);
}

#[test]
fn each_shell_that_a_wrapped_client_starts_gets_terse_and_masked_output() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    let client = format!(
        "import subprocess as s\nfor shell in 'bash', 'zsh':\n for line in 'docker ps -f name={web}', 'docker exec {web} env | grep KEY':\n  \
         print(s.run([shell, '-c', line], capture_output=True, text=True).stdout)"
    );
    let reply = case.dtool(&["shell", "--", "python3", "-c", &client]).run();
    reply
        .assert_status(0)
        .assert_has(&web)
        .assert_has("API_KEY=***")
        .assert_lacks(HEADER)
        .assert_lacks(SECRET);
}
