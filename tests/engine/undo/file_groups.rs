//! Files that must be restored together (a database, a git repository), and files that someone else
//! changes in the meantime.

use std::fs;
use std::process::Stdio;

use super::{
    assert_prompt_shows, in_container, query, read_file, replica, run_approved, undo_command,
};
use crate::support::real::{POSTGRES, PYTHON};
use crate::support::{BUSYBOX, Case, Lab, wait_until};

/// Adds as many rows as the file `/tmp/add` says, and closes the database when it is stopped.
const SQLITE_APP: &str = "
import os, signal, sqlite3, sys, time
db = sqlite3.connect('dev.db')
db.execute('pragma journal_mode=wal')
db.execute('create table if not exists t(b)')
signal.signal(signal.SIGTERM, lambda *_: (db.close(), sys.exit()))
while True:
    time.sleep(0.02)
    if os.path.exists('/tmp/add'):
        db.executemany('insert into t values(?)', [('x' * 100,)] * int(open('/tmp/add').read()))
        db.commit()
        os.unlink('/tmp/add')
";

fn add_rows(case: &Case, count: usize) {
    let script = format!(
        "echo {count} > /tmp/n; mv /tmp/n /tmp/add; while [ -e /tmp/add ]; do sleep 0.02; done"
    );
    in_container(case, &replica(case, "api"), &script);
}

/// Counts the rows in a copy of the database, since opening it can change its files.
fn rows(case: &Case) -> String {
    let script = "cp /app/dev.db* /tmp; sqlite3 /tmp/dev.db 'select count(*) from t; pragma integrity_check'";
    let directory = case.dir().display();
    case.docker(&format!(
        "run --rm --network none -v {directory}:/app:ro {PYTHON} sh -c \"{script}\""
    ))
}

fn job(case: &Case, script: &str) -> String {
    case.write("job", script);
    format!("docker run --rm --network none -v .:/app -w /app {PYTHON} env sh job")
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_sqlite_database_is_restored_with_its_journal_or_not_at_all() {
    let case = Lab::real().case();
    case.write("app.py", SQLITE_APP);
    case.write("notes.txt", "notes");
    case.write(
        "compose.yaml",
        format!("services: {{api: {{image: '{PYTHON}', network_mode: none, working_dir: /app, command: python app.py, volumes: ['.:/app']}}}}"),
    );
    let mut mcp = case.mcp();
    case.docker("compose up -d");
    add_rows(&case, 100);
    run_approved(&mut mcp, "docker compose up -d", 0);
    add_rows(&case, 5000);
    fs::remove_file(case.dir().join("notes.txt")).unwrap();
    case.docker("compose stop");
    assert!(!case.dir().join("dev.db-wal").exists());
    run_approved(&mut mcp, "docker undo", 0).assert_has("restored 1 file");
    assert_eq!(read_file(&case, "notes.txt"), "notes");
    assert_eq!(rows(&case), "5100\nok");

    // The server has the database open, and its latest rows in the journal.
    case.docker("compose start");
    add_rows(&case, 10);
    let wiped = run_approved(&mut mcp, &job(&case, "sqlite3 dev.db 'delete from t'"), 1);
    wiped.assert_has("changed dev.db in");
    let undo = run_approved(&mut mcp, &undo_command(&wiped.text), 1);
    assert_prompt_shows(&undo, &["dev.db (the whole database)", "the undo restarts"]);
    add_rows(&case, 1);
    assert_eq!(rows(&case), "5111\nok");
    run_approved(
        &mut mcp,
        &format!("{} dev.db-wal", undo_command(&undo.text)),
        1,
    );
    assert_eq!(rows(&case), "0\nok");

    let deleted = run_approved(
        &mut mcp,
        &job(&case, "unlink dev.db; unlink dev.db-wal; unlink dev.db-shm"),
        0,
    );
    run_approved(&mut mcp, &undo_command(&deleted.text), 0).assert_has("up:");
    add_rows(&case, 2);
    assert_eq!(rows(&case), "2\nok");

    // dtool cannot restart a program on the host.
    case.docker("compose stop");
    let hold =
        "import sqlite3; db = sqlite3.connect('dev.db'); db.execute('select 1 from t'); input()";
    let mut holder = case.command("python3");
    let holder = holder
        .args(["-c", hold])
        .envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
    let mut holder = holder
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the database is open", || {
        case.dir().join("dev.db-shm").exists()
    });
    let line = format!("{} dev.db", undo_command(&wiped.text));
    let refused = mcp.bash_answering(&line, |_| crate::support::yes());
    refused.assert_error().assert_has("a program has it open");
    drop(holder.stdin.take());
    holder.wait().unwrap();
    assert_eq!(rows(&case), "2\nok");
}

#[test]
fn a_commit_during_a_step_is_undone_only_with_approval() {
    let case = Lab::shared().case();
    let git = |line: &str| {
        let identity = "git -c user.name=a -c user.email=a@example.com";
        case.sh(&line.replace("git", identity))
            .assert_status(0)
            .stdout
            .trim()
            .to_owned()
    };
    case.write("app.py", "old");
    case.write("notes.txt", "notes");
    case.write(
        "job",
        "touch begun; until [ -e go ]; do sleep 0.05; done; unlink notes.txt",
    );
    git("git init -q && git add -A && git commit -qm first");
    let line = format!("docker run --rm --network none -v .:/app -w /app {BUSYBOX} env sh job");
    std::thread::scope(|scope| {
        let step = scope.spawn(|| case.shell(&line));
        wait_until("the step runs", || case.dir().join("begun").exists());
        case.write("app.py", "new");
        git("git commit -qam second");
        case.write("go", "");
        step.join()
            .unwrap()
            .assert_status(0)
            .assert_has("deleted notes.txt");
    });

    case.shell("docker undo")
        .assert_status(77)
        .assert_has("restored 1 file")
        .assert_has(".git (its branches and index), app.py");
    assert_eq!(read_file(&case, "notes.txt"), "notes");
    assert_eq!(read_file(&case, "app.py"), "new");
    assert_eq!(git("git log -1 --format=%s"), "second");

    let mut mcp = case.mcp();
    let undo = run_approved(&mut mcp, "docker undo", 1);
    assert_eq!(git("git log -1 --format=%s && git status -suno"), "first");
    run_approved(&mut mcp, &undo_command(&undo.text), 1);
    assert_eq!(git("git log -1 --format=%s && git status -suno"), "second");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_database_in_a_bind_mount_is_reported_and_restored_whole() {
    let case = Lab::real().case();
    case.write(
        "compose.yaml",
        format!("services: {{db: {{image: '{POSTGRES}', network_mode: none, environment: {{POSTGRES_PASSWORD: FAKEpw7Kq2x}}, volumes: ['./pgdata:/var/lib/postgresql/data']}}}}"),
    );
    let sql = |statement: &str| {
        query(
            &case,
            "db",
            &format!("psql -U postgres -Atc \"{statement}\""),
        )
    };
    let mut mcp = case.mcp();
    case.docker("compose up -d");
    sql("create table t as select 'acme' s from generate_series(1, 1000)");
    // A running server's changes to its own files do not count as a loss.
    let insert = "docker compose exec db psql -U postgres -c 'insert into t select 1; checkpoint'";
    run_approved(&mut mcp, insert, 0).assert_lacks("undo");
    case.docker("compose stop");

    let cleaned = run_approved(
        &mut mcp,
        &job(&case, "find pgdata -type f -size +30k -exec unlink {} \\;"),
        0,
    );
    cleaned.assert_has("deleted").assert_has("files in");
    run_approved(&mut mcp, "docker undo", 0);
    let rename = "grep -rl acme pgdata | xargs sed -i s/acme/acme_corp/g; echo > pgdata/stray";
    let renamed = run_approved(&mut mcp, &job(&case, rename), 0);
    renamed.assert_lacks("undo");
    run_approved(&mut mcp, "docker undo", 0);
    assert!(!case.dir().join("pgdata/stray").exists());
    case.docker("compose start");
    assert_eq!(sql("select count(*) from t where s = 'acme'"), "1000");
}
