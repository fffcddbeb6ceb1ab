//! Input past each stated limit is refused, under a cap on memory and CPU time.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Captured, DTOOL, Fixture, capture};

fn capped(fixture: &Fixture, arguments: &[&str]) -> Captured {
    // A breach of either cap ends the process by a signal, which fails the test.
    capture(
        fixture
            .command("bash")
            .args(["-c", "ulimit -d 1500000 -t 20; exec \"$@\"", "cap", DTOOL])
            .args(arguments),
    )
}

#[test]
fn oversized_lines_are_refused() {
    let fixture = Fixture::new();
    for (line, cause) in [
        (
            format!("docker logs {}", "x".repeat(100_000)),
            "longer than the limit",
        ),
        ("true;".repeat(10_000), "32 commands at most"),
        (
            format!("echo{}", "|cat".repeat(10_000)),
            "16 filters at most",
        ),
        ("$(".repeat(30_000), "substitution"),
        ("(".repeat(60_000), "subshells"),
        (
            format!("docker ps --format '{}'", "{{if 1}}".repeat(2_000)),
            "template is longer than",
        ),
    ] {
        let output = capped(&fixture, &["bash", &line]);
        assert!(
            output.status == 77 && output.text.contains(cause) && output.text.len() < 1000,
            "{cause}: {}",
            output.text
        );
    }
}

#[test]
fn endless_jq_programs_end() {
    let fixture = Fixture::new();
    for program in ["def f: 1 + f; f", "reduce range(64) as $i (\"ab\"; . + .)"] {
        let output = capped(&fixture, &["bash", &format!("echo 1 | jq '{program}'")]);
        assert!(
            output.status != 0 && output.text.contains("jq"),
            "{program}: {}",
            output.text
        );
    }
}

#[test]
fn oversized_and_endless_files_are_refused() {
    let fixture = Fixture::new();
    fixture.write("huge.toml", "#".repeat(5 << 20));
    fixture.write(
        "deep.toml",
        format!("version = 1\nx = {}", "[".repeat(100_000)),
    );
    fixture.write("big/requirements.txt", "flask\n".repeat(400_000));
    let laughs: String = (1..30)
        .map(|level| format!("x-{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    fixture.write("compose.yaml", format!("x-0: &a0 ha\n{laughs}"));
    fixture.write("nested.yaml", format!("x: {}", "[".repeat(200_000)));
    for (arguments, cause) in [
        (
            &["bash", "docker compose -f nested.yaml config"][..],
            "limit of 20000 brackets",
        ),
        (
            &["--policy", "huge.toml", "policy"][..],
            "larger than the limit",
        ),
        (&["--policy", "deep.toml", "policy"], "deep.toml:2"),
        (&["--policy", "/dev/zero", "policy"], "not a regular file"),
        (&["analyze", "big"], "requirements.txt"),
        (&["bash", "docker compose config"], "compose.yaml"),
    ] {
        let output = capped(&fixture, arguments);
        assert!(
            output.status == 1 && output.text.contains(cause),
            "{arguments:?}: {}",
            output.text
        );
    }
}

#[test]
fn the_guard_spares_a_script_that_starts_it_by_hand() {
    use std::os::unix::process::CommandExt;
    let mut script = Fixture::new().command("sh");
    script.current_dir("/").process_group(0);
    let output = super::capture(script.args(["-c", "\"$0\" guard; echo alive", super::DTOOL]));
    assert_eq!(output.text, "alive\n");
}

#[test]
fn calls_past_the_limit_are_refused_and_input_is_read_while_output_is_blocked() {
    let fixture = Fixture::new();
    let mut server = fixture.command(DTOOL);
    let server = server
        .arg("mcp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut send = |id: Option<u64>, method: &str, params: Value| {
        let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        if let Some(id) = id {
            message["id"] = id.into();
        }
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
    };
    let call = |line| json!({"name": "docker_bash", "arguments": {"command": line}});
    let client = json!({"name": "flood", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    send(Some(0), "initialize", hello);
    send(None, "notifications/initialized", json!({}));
    // This is several times what the pipes hold, so it ends only if the server keeps reading.
    for id in 1..=3000 {
        send(Some(id), "tools/call", call("sleep 120"));
    }

    let lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut in_flight: BTreeSet<u64> = (1..=3000).collect();
    for reply in replies.by_ref().skip(1).take(3000 - 256) {
        let cause = reply["error"]["message"].as_str().unwrap_or_default();
        assert!(cause.contains("limit of 256 calls"), "{reply}");
        assert!(in_flight.remove(&reply["id"].as_u64().unwrap()));
    }
    for id in in_flight {
        send(None, "notifications/cancelled", json!({"requestId": id}));
    }
    let served = (4000..9000).find_map(|id| {
        send(Some(id), "tools/call", call("echo free"));
        replies.next().unwrap().get("result").cloned()
    });
    assert_eq!(served.unwrap()["content"][0]["text"], "free");
    drop(input);
    assert!(server.wait().unwrap().success());
}
