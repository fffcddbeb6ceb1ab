//! `dtool audit`, on synthetic logs that would be hard to produce with an engine.

use serde_json::{Value, json};

use super::{DTOOL, Fixture, capture};

const STATE: &str = ".local/state/dtool";
const APPROVE: &str = "the user, with dtool approve";
const TERMINAL: &str = "the user, at the terminal";
const WAITS: &str = "waits for the command to be repeated";

fn entry(event: &str, id: &str, command: &str, more: Value) -> String {
    let mut entry = json!({
        "version": 1, "time": "2026-03-02T09:00:00.000Z", "event": event, "id": id,
        "host": "local", "cwd": "/srv/shop", "command": command,
    });
    (entry.as_object_mut().unwrap()).extend(more.as_object().unwrap().clone());
    format!("{entry}\n")
}

fn request(command: &str) -> String {
    let detail = "not confirmed: nothing ran. The user can run `dtool approve`\nRemoves: …";
    entry("refused", "r", command, json!({"detail": detail}))
}

fn approval(command: &str, by: &str) -> String {
    entry("approved", "y", command, json!({"by": by}))
}

fn approval_for_retry(command: &str) -> String {
    entry(
        "approved",
        "w",
        command,
        json!({"by": APPROVE, "detail": WAITS}),
    )
}

fn intent(id: &str, command: &str, by: &str) -> String {
    entry("intent", id, command, json!({"by": by}))
}

fn result(id: &str, command: &str, status: i32) -> String {
    entry("result", id, command, json!({"status": status}))
}

fn done(command: &str, by: &str) -> String {
    intent("d", command, by) + &result("d", command, 0)
}

fn fixture_with_log(log: impl AsRef<[u8]>) -> Fixture {
    let fixture = Fixture::new();
    fixture.write(fixture.home().join(STATE).join("audit.jsonl"), log);
    fixture
}

/// Returns the lines of `dtool audit`, without the default timestamp and with single spaces.
fn audit_lines(fixture: &Fixture, options: &[&str]) -> Vec<String> {
    let output = capture(
        fixture
            .command(DTOOL)
            .env("TZ", "UTC")
            .arg("audit")
            .args(options),
    );
    assert_eq!(output.status, 0, "{}", output.text);
    let tidy = |line: &str| {
        let words = line.trim_start_matches("2026-03-02 09:00:00").split(' ');
        words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    output.text.lines().map(tidy).collect()
}

fn lines_for(entries: &[String]) -> Vec<String> {
    audit_lines(&fixture_with_log(entries.concat()), &[])
}

#[test]
fn processes_that_interleave_keep_their_own_outcomes() {
    let stop = "docker stop web";
    let log = [
        intent("a", stop, "policy"),
        intent("b", stop, "policy"),
        entry("intent", "c", stop, json!({"by": TERMINAL, "host": "prod"})),
        entry("result", "c", stop, json!({"status": 0, "host": "prod"})),
        result("b", stop, 1),
        // An unrelated entry has the same short ID by chance.
        result("a", "docker start db", 0),
    ];
    assert_eq!(
        lines_for(&log),
        [
            "unfinished docker stop web | allowed by policy",
            "exit 1 docker stop web | allowed by policy",
            "done on prod: docker stop web | allowed by the user, at the terminal",
            "done docker start db",
        ]
    );
}

#[test]
fn an_approval_applies_to_the_steps_of_its_own_line() {
    let line = "docker rm \"web\" && docker rm db";
    let log = [
        request(line),
        request("docker rm other"),
        request(line),
        approval_for_retry(line),
        approval(line, APPROVE),
        approval("docker rm cache", APPROVE),
        done("docker rm web", APPROVE),
        done("docker rm db", APPROVE),
    ];
    assert_eq!(
        lines_for(&log),
        [
            "refused docker rm other | not confirmed".into(),
            format!("approved docker rm cache | allowed by {APPROVE}"),
            format!("done docker rm web | allowed by {APPROVE}"),
            format!("done docker rm db | allowed by {APPROVE}"),
        ]
    );
}

#[test]
fn a_refusal_is_shown_unless_the_approval_answered_it() {
    let rm = "docker rm web";
    let elsewhere = |more| entry("approved", "w", rm, more);
    for later in [
        approval(rm, TERMINAL),
        elsewhere(json!({"by": APPROVE, "host": "prod"})),
        elsewhere(json!({"by": APPROVE, "cwd": "/srv/blog"})),
        elsewhere(json!({"by": APPROVE, "time": "2026-03-02T10:00:00Z"})),
    ] {
        let lines = lines_for(&[request(rm), later]);
        assert_eq!(lines[0], "refused docker rm web | not confirmed");
    }
}

#[test]
fn each_way_of_answering_gives_one_line() {
    let exec = "docker exec db touch x";
    let write = "dockerize: write Dockerfile";
    let refused = |detail: &str| entry("refused", "n", exec, json!({"detail": detail}));
    let declined = refused(&format!("declined by {APPROVE}"));
    let waited = refused("not confirmed: nothing ran in this call: the user declined it");
    let with_answer = |answer: &str| {
        let fields = json!({"detail": "any words", "answer": answer, "declined_by": APPROVE});
        entry("refused", "n", exec, fields)
    };
    let unanswered = entry("refused", "n", exec, json!({"answer": "none"}));
    let no = format!("refused {exec} | declined by {APPROVE}");
    let earlier = "the user, earlier";
    for (log, line) in [
        (vec![request(exec), declined.clone()], no.clone()),
        (vec![declined, waited], no.clone()),
        (
            vec![unanswered, with_answer("no"), with_answer("earlier-no")],
            no.clone(),
        ),
        (vec![with_answer("of-a-later-version")], no),
        (
            vec![request(exec), approval_for_retry(exec), done(exec, earlier)],
            format!("done {exec} | allowed by {earlier}"),
        ),
        (
            vec![
                request("dockerize"),
                approval_for_retry(write),
                approval(write, APPROVE),
                done(write, APPROVE),
            ],
            format!("done {write} | allowed by {APPROVE}"),
        ),
        (
            vec![refused("denied: the policy forbids docker exec")],
            format!("denied {exec} | the policy forbids docker exec"),
        ),
    ] {
        assert_eq!(lines_for(&log), [line]);
    }
}

#[test]
fn ids_become_names_and_control_characters_are_escaped() {
    let [web, data, other] = ["a", "b", "c"].map(|digit| digit.repeat(64));
    let mut targets = vec![
        format!("container web {web}"),
        format!("volume {data} {data}"),
    ];
    targets.extend((0..5).map(|n| format!("build cache record step {n} id{n}")));
    let command = format!("docker rm -v {} {other}", &web[..12]);
    let odd = "a\n\r\t\u{1b}[2J\u{9b}\u{202e}";
    let lines = lines_for(&[
        entry("intent", "a", &command, json!({"targets": targets})),
        entry(
            "intent",
            "b",
            odd,
            json!({"host": odd, "by": odd, "time": odd, "targets": [odd]}),
        ),
        entry("refused", "c", odd, json!({"detail": odd})),
    ]);
    assert_eq!(
        lines[0],
        "unfinished docker rm -v web cccccccccccc [5 build cache records, volume bbbbbbbbbbbb]"
    );
    assert_eq!(lines.len(), 3);
    assert!(
        lines.concat().chars().all(|c| matches!(c, ' '..='~')),
        "{lines:?}"
    );
}

#[test]
fn an_undo_command_shows_only_while_it_can_work() {
    let ended = |id| entry("result", "a", "x", json!({"status": 0, "undo": id}));
    let fixture = fixture_with_log((1..=6).map(ended).collect::<String>());
    let before = 1_700_000_000;
    let after = 1_800_000_000;
    let never = 99_999_999_999_i64;
    for (id, version, time, until, is_undone) in [
        (1, 1, before, never, false),
        (2, 1, before, never, true),
        (3, 1, before, before + 1, false),
        (4, 1, after, never, false),
        (5, 99, before, never, false),
    ] {
        let record = json!({
            "version": version, "time": time, "until": until, "is_undone": is_undone,
            "engine": "", "cwd": "", "command": "x", "articles": [],
        });
        let file = format!("{STATE}/trash/{id}/record.json");
        fixture.write(fixture.home().join(file), record.to_string());
    }
    let expired = "undo expired";
    let unknown = "5 in the trash cannot be read";
    let expected = ["dtool undo 1", "undone", expired, expired, unknown, expired];
    assert_eq!(
        audit_lines(&fixture, &[]),
        expected.map(|undo| format!("done x | {undo}"))
    );
}

#[test]
fn a_long_log_pairs_distant_results_and_its_tail_reads_the_same() {
    let filler = |n| done(&format!("docker tag {n} {}", "x".repeat(2000)), "policy");
    let log = [
        intent("k", "docker run killed", "policy").as_bytes(),
        intent("s", "docker run slow", "policy").as_bytes(),
        (0..400).map(filler).collect::<String>().as_bytes(),
        result("s", "docker run slow", 3).as_bytes(),
        b"\0\xff{\"version\n\n",
        done("docker stop web", "policy").as_bytes(),
    ]
    .concat();
    let fixture = fixture_with_log(log);
    let all = audit_lines(&fixture, &[]);
    assert_eq!(all.len(), 404);
    assert_eq!(all[0], "unfinished docker run killed | allowed by policy");
    assert_eq!(all[1], "exit 3 docker run slow | allowed by policy");
    assert_eq!(all[402], "(line 804 of the log cannot be read)");
    for count in [0, 2, 3, 300, 1000] {
        let last = audit_lines(&fixture, &["-n", &count.to_string()]);
        assert_eq!(last, all[all.len().saturating_sub(count)..]);
    }
}

#[test]
fn a_log_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    let fixture = Fixture::new();
    assert_eq!(
        audit_lines(&fixture, &[]),
        ["Nothing has been changed or refused yet."]
    );
    fixture.write(fixture.home().join(STATE).join("audit.jsonl/file"), "");
    let output = fixture.dtool(&["audit"]);
    assert!(
        output.status == 1 && output.text.contains("cannot read"),
        "{}",
        output.text
    );
}

#[test]
fn an_entry_with_a_kind_is_read_by_that_and_not_by_its_wording() {
    let refusal = |command, fields| entry("refused", "r", command, fields);
    let log = [
        refusal(
            "docker rm a",
            json!({"kind": "denied", "cause": "protected", "detail": "revoked"}),
        ),
        refusal(
            "docker rm b",
            json!({"kind": "unanswered", "detail": "denied: by a guess"}),
        ),
        refusal(
            "commands in db",
            json!({"kind": "revoked", "detail": "ended"}),
        ),
        entry(
            "approved",
            "g",
            "commands in db",
            json!({"kind": "granted", "detail": "began"}),
        ),
        // An unknown kind, as a later release could write, falls back to the wording.
        refusal(
            "docker rm c",
            json!({"kind": "postponed", "detail": "denied: for now"}),
        ),
    ];
    assert_eq!(
        audit_lines(&fixture_with_log(log.concat()), &[]),
        [
            "denied docker rm a | protected",
            "refused docker rm b | not confirmed",
            "revoked commands in db",
            "granted commands in db",
            "denied docker rm c | for now",
        ]
    );
}
