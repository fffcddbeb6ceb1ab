//! A root that a container gets writable.

use std::fs;

use super::{IDLE, inside, on_root, replica, run, shown, text, trash_of, way_back};
use crate::support::{BUSYBOX, Case, Lab, Run};

fn project(case: &Case) {
    for file in [
        ".env",
        "src/main.py",
        "notes.txt",
        ".git/HEAD",
        ".git/refs/heads/main",
        ".git/config",
        "node_modules/a/index.js",
    ] {
        case.write(file, file);
    }
}

#[test]
fn what_a_run_erases_comes_back_and_later_edits_stay() {
    let case = Lab::shared().case();
    project(&case);
    let mut mcp = case.mcp();
    run(&mut mcp, &on_root(&case, "touch notes.txt output"), 0).assert_lacks("undo");
    run(&mut mcp, "docker trash", 0).assert_has("the trash is empty");

    let line = format!(
        "docker run --rm --network none -v .:/app -w /app {BUSYBOX} sh -c 'find . -mindepth 1 -exec busybox unlink {{}} \\; ; true'"
    );
    let erased = mcp.bash_answering(&line, |_| crate::support::yes());
    erased
        .assert_has("deleted 8 files in")
        .assert_has("undo: docker undo");
    case.write("notes.txt", "written since");
    run(&mut mcp, "docker undo", 0)
        .assert_has("restored 7 files")
        .assert_has("left alone 1 file changed since: notes.txt");
    for file in [".env", "src/main.py", ".git/refs/heads/main"] {
        assert_eq!(text(&case, file), file);
    }
    assert_eq!(text(&case, "notes.txt"), "written since");

    let forced = run(
        &mut mcp,
        &format!("{} notes.txt", way_back(&erased.text)),
        1,
    );
    assert_eq!(text(&case, "notes.txt"), "notes.txt");
    run(&mut mcp, &way_back(&forced.text), 1);
    assert_eq!(text(&case, "notes.txt"), "written since");
}

#[test]
fn orders_that_a_container_plants_are_told_of_and_taken_back() {
    let case = Lab::shared().case();
    project(&case);
    let script = "mkdir .git/hooks .claude; echo x > .git/hooks/pre-commit; echo x >> .git/config; echo {} > .claude/settings.json";
    let planted = case.shell(&on_root(&case, script));
    planted.assert_status(0).assert_has("changed 3 files in");
    case.shell(&way_back(&planted.text)).assert_status(77);
    run(&mut case.mcp(), &way_back(&planted.text), 1)
        .assert_has("removed .claude/settings.json .git/hooks/pre-commit");
    assert_eq!(text(&case, ".git/config"), ".git/config");
    assert!(!case.dir().join(".git/hooks/pre-commit").exists());

    let in_a_script = case.shell(&format!("{} > said 2>&1", on_root(&case, "unlink .env")));
    assert_eq!(in_a_script.text + &text(&case, "said"), "");
    case.dtool(&["undo"]).succeed();
    assert_eq!(text(&case, ".env"), ".env");
}

#[test]
fn a_service_that_erases_later_is_undone_but_a_file_deleted_by_hand_is_not_the_latest_loss() {
    let case = Lab::shared().case();
    project(&case);
    case.write(
        "compose.yaml",
        format!("services: {{web: {{{IDLE}, network_mode: none, volumes: ['.:/app']}}}}"),
    );
    case.write(".env", "A=1\n");
    let (mut mcp, volume) = (case.mcp(), case.name("data"));
    case.docker(&format!("volume create {volume}"));
    run(&mut mcp, &format!("docker volume rm {volume}"), 1);
    run(&mut mcp, "docker compose up -d && docker compose up -d", 0).assert_lacks("undo");
    assert!(!trash_of(&case).join("2").exists() && trash_of(&case).join("3").exists());
    fs::remove_file(case.dir().join("notes.txt")).unwrap();
    run(&mut mcp, "docker undo", 0).assert_has("restored volume");

    inside(
        &case,
        &replica(&case, "web"),
        "cd /app; rm -r .git src; echo A=edited > .env",
    );
    run(&mut mcp, "docker compose restart", 0);
    run(&mut mcp, "docker undo", 0).assert_has("left alone 1 file changed since: .env");
    assert_eq!(
        [".git/HEAD", "src/main.py", ".env"].map(|it| text(&case, it)),
        [".git/HEAD", "src/main.py", "A=edited\n"]
    );
    inside(&case, &replica(&case, "web"), "rm -r /app/.git");
    run(&mut mcp, "docker undo", 0);
    assert_eq!(text(&case, ".git/HEAD"), ".git/HEAD");
}

#[test]
fn a_root_that_cannot_be_kept_whole_asks_once_and_keeps_the_rest() {
    let case = Lab::shared().case();
    project(&case);
    case.write("model.bin", vec![7; 2_000_000]);
    case.write_policy("version = 1\n[limits]\ntrash-megabytes = 1");
    let (mut mcp, line) = (case.mcp(), on_root(&case, "unlink .env"));
    shown(
        &mcp.bash(&line),
        &["cannot be undone: too large for the trash, for model.bin"],
    );
    assert_eq!(text(&case, ".env"), ".env");
    run(&mut mcp, &line, 1);
    run(&mut mcp, "docker undo", 0);
    assert_eq!(text(&case, ".env"), ".env");
    run(&mut mcp, &on_root(&case, "true"), 0);
    run(
        &mut case.mcp(),
        &line
            .replace(":/app", ":/app:ro")
            .replace("env sh job", "ls"),
        0,
    );
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_user_who_is_not_root_gets_back_what_a_container_took_for_itself() {
    let case = Lab::private().case();
    project(&case);
    let volume = case.name("data");
    case.write_policy("version = 1\n[verbs]\nallow = ['volume rm']");
    let line = on_root(
        &case,
        "unlink src/main.py; rmdir src; mkdir src; chown -R 33:33 .",
    );
    let as_user = super::fidelity::ordinary_user(&case);
    as_user(&line)
        .assert_status(0)
        .assert_has("undo: docker undo");
    as_user("docker undo").assert_status(0);
    assert_eq!(text(&case, "src/main.py"), "src/main.py");
    assert_eq!(
        case.sh("find . -name node_modules -prune -o ! -uid 1000 -print")
            .text,
        ""
    );

    super::on_volume(&case, &volume, "echo rows > db; chmod 0 db");
    as_user(&format!("docker volume rm {volume} && docker undo")).assert_status(0);
    assert_eq!(super::on_volume(&case, &volume, "cat db"), "rows");

    case.sh("mkdir -m 700 pgdata").assert_status(0);
    as_user(&line)
        .assert_status(77)
        .assert_has("cannot be undone: not readable, for pgdata");
}
