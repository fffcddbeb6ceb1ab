//! Backup and restore of a project directory that a container mounts writable.

use std::fs;

use super::{
    IDLE, assert_prompt_shows, in_container, read_file, replica, run_approved, script_on_project,
    trash_directory, undo_command,
};
use crate::support::{BUSYBOX, Case, Lab, OrdinaryUser, Run};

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
fn what_a_run_erases_is_restored_and_later_edits_stay() {
    let case = Lab::shared().case();
    project(&case);
    let mut mcp = case.mcp();
    run_approved(
        &mut mcp,
        &script_on_project(&case, "touch notes.txt output"),
        0,
    )
    .assert_lacks("undo");
    mcp.bash("docker undo").assert_has("nothing to undo");

    let line = format!(
        "docker run --rm --network none -v .:/app -w /app {BUSYBOX} sh -c 'find . -mindepth 1 -exec busybox unlink {{}} \\; ; true'"
    );
    let erased = mcp.bash_answering(&line, |_| crate::support::yes());
    erased
        .assert_has("deleted 8 files in")
        .assert_has("undo: docker undo");
    case.write("notes.txt", "written since");
    run_approved(&mut mcp, "docker undo", 0)
        .assert_has("restored 7 files")
        .assert_has("left alone 1 file changed since: notes.txt");
    for file in [".env", "src/main.py", ".git/refs/heads/main"] {
        assert_eq!(read_file(&case, file), file);
    }
    assert_eq!(read_file(&case, "notes.txt"), "written since");

    let forced = run_approved(
        &mut mcp,
        &format!("{} notes.txt", undo_command(&erased.text)),
        1,
    );
    assert_eq!(read_file(&case, "notes.txt"), "notes.txt");
    run_approved(&mut mcp, &undo_command(&forced.text), 1);
    assert_eq!(read_file(&case, "notes.txt"), "written since");
}

#[test]
fn configuration_that_a_container_writes_is_reported_and_undone() {
    let case = Lab::shared().case();
    project(&case);
    let script = "mkdir .git/hooks .claude; echo x > .git/hooks/pre-commit; echo x >> .git/config; echo {} > .claude/settings.json";
    let planted = case.shell(&script_on_project(&case, script));
    planted.assert_status(0).assert_has("changed 3 files in");
    case.shell(&undo_command(&planted.text)).assert_status(77);
    run_approved(&mut case.mcp(), &undo_command(&planted.text), 1)
        .assert_has("removed .claude/settings.json .git/hooks/pre-commit");
    assert_eq!(read_file(&case, ".git/config"), ".git/config");
    assert!(!case.dir().join(".git/hooks/pre-commit").exists());

    let in_a_script = case.shell(&format!(
        "{} > said 2>&1",
        script_on_project(&case, "unlink .env")
    ));
    assert_eq!(in_a_script.text + &read_file(&case, "said"), "");
    case.dtool(&["undo"]).succeed();
    assert_eq!(read_file(&case, ".env"), ".env");
}

#[test]
fn a_later_deletion_by_a_service_is_undone_but_one_on_the_host_is_not_the_latest_loss() {
    let case = Lab::shared().case();
    project(&case);
    case.write(
        "compose.yaml",
        format!("services: {{web: {{{IDLE}, network_mode: none, volumes: ['.:/app']}}}}"),
    );
    case.write(".env", "A=1\n");
    let mut mcp = case.mcp();
    let volume = case.name("data");
    case.docker(&format!("volume create {volume}"));
    run_approved(&mut mcp, &format!("docker volume rm {volume}"), 1);
    run_approved(&mut mcp, "docker compose up -d && docker compose up -d", 0).assert_lacks("undo");
    assert!(
        !trash_directory(&case).join("2").exists() && trash_directory(&case).join("3").exists()
    );
    fs::remove_file(case.dir().join("notes.txt")).unwrap();
    run_approved(&mut mcp, "docker undo", 0).assert_has("restored volume");

    in_container(
        &case,
        &replica(&case, "web"),
        "cd /app; rm -r .git src; echo A=edited > .env",
    );
    run_approved(&mut mcp, "docker compose restart", 0);
    run_approved(&mut mcp, "docker undo", 0).assert_has("left alone 1 file changed since: .env");
    assert_eq!(
        [".git/HEAD", "src/main.py", ".env"].map(|file| read_file(&case, file)),
        [".git/HEAD", "src/main.py", "A=edited\n"]
    );
    in_container(&case, &replica(&case, "web"), "rm -r /app/.git");
    run_approved(&mut mcp, "docker undo", 0);
    assert_eq!(read_file(&case, ".git/HEAD"), ".git/HEAD");
}

#[test]
fn a_root_that_cannot_be_fully_backed_up_asks_once_and_backs_up_the_rest() {
    let case = Lab::shared().case();
    project(&case);
    case.write("model.bin", vec![7; 2_000_000]);
    case.write_policy("version = 1\n[limits]\ntrash-megabytes = 1");
    let mut mcp = case.mcp();
    let line = script_on_project(&case, "unlink .env");
    assert_prompt_shows(
        &mcp.bash(&line),
        &["cannot be undone: too large for the trash, for model.bin"],
    );
    assert_eq!(read_file(&case, ".env"), ".env");
    run_approved(&mut mcp, &line, 1);
    run_approved(&mut mcp, "docker undo", 0);
    assert_eq!(read_file(&case, ".env"), ".env");
    run_approved(&mut mcp, &script_on_project(&case, "true"), 0);
    run_approved(
        &mut case.mcp(),
        &line
            .replace(":/app", ":/app:ro")
            .replace("env sh job", "ls"),
        0,
    );
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_non_root_user_gets_back_files_whose_owner_a_container_changed() {
    let case = Lab::private().case();
    project(&case);
    let volume = case.name("data");
    case.write_policy("version = 1\n[verbs]\nallow = ['volume rm']");
    let line = script_on_project(
        &case,
        "unlink src/main.py; rmdir src; mkdir src; chown -R 33:33 .",
    );
    let user = OrdinaryUser::new(&case);
    user.bash(&line)
        .assert_status(0)
        .assert_has("undo: docker undo");
    user.bash("docker undo").assert_status(0);
    assert_eq!(read_file(&case, "src/main.py"), "src/main.py");
    assert_eq!(
        case.sh("find . -name node_modules -prune -o ! -uid 1000 -print")
            .text,
        ""
    );

    super::on_volume(&case, &volume, "echo rows > db; chmod 0 db");
    user.bash(&format!("docker volume rm {volume} && docker undo"))
        .assert_status(0);
    assert_eq!(super::on_volume(&case, &volume, "cat db"), "rows");

    case.sh("mkdir -m 700 pgdata").assert_status(0);
    user.bash(&line)
        .assert_status(77)
        .assert_has("cannot be undone: not readable, for pgdata");
}
