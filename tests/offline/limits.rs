//! Input past each stated limit is refused, under a cap on memory and CPU time.

use super::{DTOOL, Desk, Said, said};

fn capped(desk: &Desk, arguments: &[&str]) -> Said {
    // A breach of either cap ends the process by a signal, which fails the test.
    said(
        desk.command("bash")
            .args(["-c", "ulimit -d 1500000 -t 20; exec \"$@\"", "cap", DTOOL])
            .args(arguments),
    )
}

#[test]
fn oversized_lines_are_refused() {
    let desk = Desk::new();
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
        let said = capped(&desk, &["bash", &line]);
        assert!(
            said.status == 77 && said.text.contains(cause) && said.text.len() < 1000,
            "{cause}: {}",
            said.text
        );
    }
}

#[test]
fn endless_jq_programs_end() {
    let desk = Desk::new();
    for program in ["def f: 1 + f; f", "reduce range(64) as $i (\"ab\"; . + .)"] {
        let said = capped(&desk, &["bash", &format!("echo 1 | jq '{program}'")]);
        assert!(
            said.status != 0 && said.text.contains("jq"),
            "{program}: {}",
            said.text
        );
    }
}

#[test]
fn oversized_and_endless_files_are_refused() {
    let desk = Desk::new();
    desk.write("huge.toml", "#".repeat(5 << 20));
    desk.write(
        "deep.toml",
        format!("version = 1\nx = {}", "[".repeat(100_000)),
    );
    desk.write("big/requirements.txt", "flask\n".repeat(400_000));
    let laughs: String = (1..30)
        .map(|level| format!("x-{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    desk.write("compose.yaml", format!("x-0: &a0 ha\n{laughs}"));
    desk.write("nested.yaml", format!("x: {}", "[".repeat(200_000)));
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
        let said = capped(&desk, arguments);
        assert!(
            said.status == 1 && said.text.contains(cause),
            "{arguments:?}: {}",
            said.text
        );
    }
}

#[test]
fn the_guard_spares_a_script_that_starts_it_by_hand() {
    use std::os::unix::process::CommandExt;
    let mut script = Desk::new().command("sh");
    script.current_dir("/").process_group(0);
    let said = super::said(script.args(["-c", "\"$0\" guard; echo alive", super::DTOOL]));
    assert_eq!(said.text, "alive\n");
}
