//! `docker logs`: short logs are unchanged, and long ones become a digest.

use crate::support::{BUSYBOX, Case, Lab, wait_until};

fn logs(case: &Case, role: &str, flags: &str, script: &str) -> String {
    let name = case.exited_container(role, flags, script);
    case.bash(&format!("docker logs {name}"))
        .assert_status(0)
        .text
        .clone()
}

#[test]
fn a_short_log_or_tail_comes_back_as_it_is() {
    let case = Lab::shared().case();
    assert_eq!(logs(&case, "ok", "", "echo ok"), "ok");
    assert_eq!(logs(&case, "empty", "", "true"), "");
    let name = case.exited_container("long", "", "seq 5000");
    assert_eq!(
        case.bash(&format!("docker logs {name} --tail=7")).text,
        case.docker(&format!("logs {name} --tail=7"))
    );
    assert_eq!(
        case.bash(&format!("docker logs -tn2 {name}")).text,
        case.docker(&format!("logs -tn2 {name}"))
    );
    assert_eq!(
        case.bash(&format!("docker logs --until 1h {name}")).text,
        ""
    );
}

#[test]
fn a_busy_log_says_how_far_it_got() {
    let case = Lab::shared().case();
    for (role, ending) in [("lines", "\\n"), ("bar", "\\r")] {
        let text = logs(
            &case,
            role,
            "",
            &format!("for n in $(seq 200); do printf 'row %s of 200{ending}' $n; done"),
        );
        assert!(
            text.contains("row 200 of 200") && text.len() < 500,
            "{text}"
        );
    }
}

#[test]
fn the_only_fatal_line_among_a_thousand_different_ones_shows_whole() {
    let case = Lab::shared().case();
    let fatal = "FATAL cannot open ledger: checksum mismatch";
    let script = format!(
        "for n in $(seq 1000); do [ $n = 412 ] && echo '{fatal}'; echo $((n*7919)) $((n*104729)) $((n*n+99)) | tr 0-9 g-p; done"
    );
    let text = logs(&case, "varied", "", &script);
    assert!(
        text.lines().any(|line| line == fatal) && text.len() <= 8192,
        "{text}"
    );
}

#[test]
fn unusual_streams_are_neither_lost_nor_garbled() {
    let case = Lab::shared().case();
    assert_eq!(logs(&case, "stderr", "", "echo only >&2"), "only");
    assert_eq!(logs(&case, "tty", "-t", "echo one; echo two"), "one\ntwo");
    assert_eq!(logs(&case, "open", "", "echo one; printf two"), "one\ntwo");
    // The engine cuts lines at 16 KB, which falls inside this é.
    let wide = "head -c 16383 /dev/zero | tr '\\0' a; printf é; head -c 24000 /dev/zero | tr '\\0' b; echo END";
    for (role, flags) in [
        ("wide", "--log-driver local"),
        ("wide-tty", "-t --log-driver local"),
    ] {
        let name = case.exited_container(role, flags, wide);
        assert_eq!(
            case.bash(&format!("docker logs {name} | grep -o 'aa.bb'"))
                .text,
            "aaébb",
            "{role}"
        );
        assert_eq!(
            case.bash(&format!("docker logs {name} | grep -c '^a*éb*END'"))
                .text,
            "1",
            "{role}"
        );
        case.bash(&format!("docker logs {name}"))
            .assert_has("bbbEND");
    }
}

#[test]
fn the_commands_in_a_digest_page_through_every_line() {
    let case = Lab::shared().case();
    let name = case.exited_container("paged", "", "for n in $(seq 180); do echo \"request $n was served from the cache of the second shard in good time\"; done");
    let digest = case.bash(&format!("docker logs {name}")).text;
    assert!(digest.starts_with("180 lines"), "{digest}");
    let mut command = Some(digest[digest.rfind("docker logs").unwrap()..].to_owned());
    let mut seen = std::collections::BTreeSet::new();
    while let Some(next) = command.take() {
        for line in case.bash(&next).assert_status(0).text.lines() {
            match line.strip_prefix('[') {
                Some(notice) => {
                    command = Some(
                        notice
                            .split_once(": ")
                            .unwrap()
                            .1
                            .trim_end_matches(']')
                            .to_owned(),
                    )
                }
                None => assert!(seen.insert(line.to_owned()), "{line} came twice"),
            }
        }
    }
    assert_eq!(
        seen,
        case.docker(&format!("logs {name}"))
            .lines()
            .map(str::to_owned)
            .collect()
    );
}

#[test]
fn following_returns_the_lines_logged_until_the_time_limit() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[limits]\nfollow-seconds = 2");
    let name = case.container(
        "ticker",
        "",
        "n=0; while :; do n=$((n+1)); echo $n; sleep 0.2; done",
    );
    let text = case
        .bash(&format!("docker logs -f --tail 1 {name} | cat"))
        .text;
    let numbers: Vec<u32> = text.lines().filter_map(|line| line.parse().ok()).collect();
    assert!(
        numbers.len() > 1
            && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1)
            && text.ends_with("[followed for 2s]"),
        "{text}"
    );
}

#[test]
fn endless_and_binary_logs_give_a_bounded_clean_answer() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[limits]\nfollow-seconds = 1");
    let binary = case.exited_container("binary", "", "head -c 300000 /bin/busybox");
    // The log never reaches this size. Docker 20.10 can fail a reader whose log is rotated.
    let endless = case.container(
        "endless",
        "--log-opt max-size=1g --cpus 0.2",
        "while :; do echo again and again; done",
    );
    let mut mcp = case.mcp();
    for line in [
        format!("docker logs {binary}"),
        format!("docker logs {binary} | cat"),
        format!("docker logs -f --tail 100 {endless}"),
        format!("docker logs -f {endless} | head -1"),
    ] {
        let text = mcp.bash(&line).assert_ok().text.clone();
        assert!(
            !text.is_empty() && text.len() <= 8192 && text.lines().count() <= 200,
            "{line}"
        );
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'),
            "{line}"
        );
    }
}

#[test]
fn an_error_names_its_replica() {
    let case = Lab::shared().case();
    let script = "for n in $$(seq 300); do echo served $$n; done; mkdir /shared/first 2>/dev/null || echo 'ERROR lock is held'; echo ready; sleep 600";
    case.write("compose.yaml", format!("services:\n  api:\n    image: {BUSYBOX}\n    scale: 2\n    stop_grace_period: 0s\n    volumes: [shared:/shared]\n    command: [sh, -c, \"{script}\"]\nvolumes:\n  shared:\n"));
    case.docker("compose up -d");
    wait_until("both are ready", || {
        case.docker("compose logs").matches("ready").count() == 2
    });
    let failing = (1..=2)
        .map(|n| case.name(&format!("app-api-{n}")))
        .find(|name| case.docker(&format!("logs {name}")).contains("ERROR"))
        .unwrap();
    case.bash("docker compose logs")
        .assert_has(&format!("{failing} | ERROR lock is held"));
}
