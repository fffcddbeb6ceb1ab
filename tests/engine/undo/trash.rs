//! The trash, which holds the backups: its guarantees and its limits.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{
    IDLE, assert_prompt_shows, on_volume, replica, run_approved, trash_directory, undo_command,
};
use crate::support::proxy::{Handling, Proxy};
use crate::support::{BUSYBOX, Case, Lab, Mcp, Run, SshHosts, yes};

const ALLOW: &str = "version = 1\n[verbs]\nallow = ['volume rm', 'rm']\n";

/// Creates a volume with this many kilobytes of incompressible data.
fn create_volume(case: &Case, role: &str, kilobytes: usize) -> String {
    let name = case.name(role);
    case.docker(&format!(
        "volume create --label test={} {name}",
        case.name("")
    ));
    on_volume(
        case,
        &name,
        &format!("head -c {kilobytes}000 /dev/urandom > data"),
    );
    name
}

#[test]
fn nothing_is_dropped_to_make_room_and_what_does_not_fit_asks() {
    let case = Lab::shared().case();
    case.write_policy(&format!(
        "{ALLOW}[limits]\ntrash-megabytes = 1\ntrash-days = 2"
    ));
    let [first, second, huge] =
        [("a", 600), ("b", 600), ("c", 1500)].map(|(role, size)| create_volume(&case, role, size));
    let mut mcp = case.mcp();
    let backed_up = run_approved(&mut mcp, &format!("docker volume rm {first}"), 0);
    let asked = mcp.bash(&format!("docker volume rm {second} {huge}"));
    assert_prompt_shows(
        &asked,
        &[
            "600kB; cannot be undone: no space in the trash",
            "1.5MB; cannot be undone: too large for the trash",
        ],
    );
    assert!(case.exists("volume", &second));
    run_approved(&mut mcp, &format!("docker volume rm {huge}"), 1).assert_lacks("undo");

    let record = trash_directory(&case).join("1/record.json");
    let mut stored: Value = serde_json::from_slice(&fs::read(&record).unwrap()).unwrap();
    assert_eq!(
        stored["until"].as_i64().unwrap() - stored["time"].as_i64().unwrap(),
        2 * 86_400
    );
    stored["until"] = stored["time"].clone();
    fs::write(&record, stored.to_string()).unwrap();
    mcp.bash(&undo_command(&backed_up.text))
        .assert_error()
        .assert_has("the trash holds no 1");
    run_approved(&mut mcp, &format!("docker volume rm {second}"), 0).assert_has("docker undo 2");
    assert!(!record.parent().unwrap().exists());
}

#[test]
fn approval_of_an_undoable_removal_is_void_if_it_can_no_longer_be_undone() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[limits]\ntrash-megabytes = 1");
    let name = create_volume(&case, "data", 10);
    let answer = case
        .mcp()
        .bash_answering(&format!("docker volume rm {name}"), |_| {
            on_volume(&case, &name, "head -c 2000000 /dev/urandom > more");
            yes()
        });
    assert_prompt_shows(&answer, &["can be undone for 7 days"]);
    answer
        .assert_error()
        .assert_has("cannot be fully backed up");
    assert!(case.exists("volume", &name));
}

#[test]
fn an_incomplete_backup_deletes_nothing_and_leaves_the_project_running() {
    let case = Lab::shared().case();
    case.write("compose.yaml", format!("services: {{db: {{{IDLE}, network_mode: none, volumes: ['data:/data']}}}}\nvolumes: {{data: }}"));
    case.docker("compose up -d");
    case.docker("compose exec -T db sh -c 'echo rows > /data/db'");
    let proxy = Proxy::start(&case, Handling::EmptyTar, |request| {
        request.contains("archive?path=%2Fvolume")
    });
    let mut mcp = Mcp::start(proxy.dtool(&case, &["mcp"]));
    let failed = mcp.bash_answering("docker compose down -v", |_| yes());
    failed
        .assert_error()
        .assert_has("nothing ran")
        .assert_has("the engine left out 5B");
    assert_eq!(
        case.docker(&format!("exec {} cat /data/db", replica(&case, "db"))),
        "rows"
    );
    run_approved(&mut mcp, "docker trash", 0).assert_has("the trash is empty");
    assert_prompt_shows(
        &run_approved(&mut mcp, "docker compose down -v", 1),
        &["cannot be undone: a backup failed"],
    );
}

#[test]
fn a_damaged_backup_replaces_nothing() {
    let case = Lab::shared().case();
    let name = create_volume(&case, "data", 100);
    let mut mcp = case.mcp();
    run_approved(&mut mcp, &format!("docker volume rm {name}"), 1);
    create_volume(&case, "data", 100);
    let archive = trash_directory(&case).join(format!("1/1-volume-{name}.tar.gz"));
    fs::File::options()
        .write(true)
        .open(&archive)
        .unwrap()
        .set_len(50_000)
        .unwrap();
    mcp.bash_answering("docker undo", |_| yes())
        .assert_error()
        .assert_has("cannot read 1 in the trash");
    fs::remove_file(archive).unwrap();
    mcp.bash_answering("docker undo", |_| yes()).assert_error();
    assert_eq!(on_volume(&case, &name, "wc -c < data"), "100000");
}

#[test]
fn a_prune_says_what_it_freed_and_only_the_user_can_empty_the_trash() {
    let case = Lab::shared().case();
    let name = create_volume(&case, "data", 1000);
    on_volume(&case, &name, "head -c 9000000 /dev/zero > zeros");
    let mut mcp = case.mcp();
    let trash = trash_directory(&case);
    let line = format!(
        "docker volume prune -af --filter label=test={}",
        case.name("")
    );
    let pruned = run_approved(&mut mcp, &line, 1);
    assert!(
        [
            "freed 9MB; the trash holds 1",
            "freed 8.9MB; the trash holds 1"
        ]
        .iter()
        .any(|report| pruned.text.contains(report)),
        "{}",
        pruned.text
    );
    assert_eq!(trash.metadata().unwrap().permissions().mode() & 0o77, 0);
    case.dtool(&["audit"]).run().assert_has("dtool undo 1");

    let inner = trash.join("1");
    let outer = case.state_dir();
    for line in [
        "run -v @:/t:ro IMAGE ls",
        "cp @/record.json web:/",
        "load -i @/record.json",
        "ps > @/record.json",
        "volume create -o o=bind -o device=@ v1",
    ] {
        let line = format!(
            "docker {}",
            line.replace("IMAGE", BUSYBOX)
                .replace('@', inner.to_str().unwrap())
        );
        case.dtool(&["--root", "/", "check", &line])
            .run()
            .assert_has("deny")
            .assert_has("trash");
    }
    let around = format!("docker run -v {}:/t:ro {BUSYBOX} ls", outer.display());
    case.dtool(&["--root", "/", "check", &around])
        .run()
        .assert_has("confirm")
        .assert_has("trash");

    case.dtool(&["trash", "--empty"])
        .run_with_input(b"y\n")
        .assert_status(77);
    case.shell(&format!(
        "{} trash --empty",
        crate::support::tools::dtool().display()
    ))
    .assert_status(77);
    case.dtool(&["trash"])
        .run()
        .assert_has(&name)
        .assert_has("7d left");
    let mut terminal = case.terminal(&["trash", "--empty"]);
    assert!(terminal.expect("Go ahead?").contains(&name));
    terminal.press("y\n");
    terminal.finish().assert_has("freed 1");
    case.dtool(&["undo"])
        .run()
        .assert_status(1)
        .assert_has("nothing to undo");
}

#[test]
fn a_volume_that_is_really_a_directory_gets_only_its_settings_back() {
    let case = Lab::shared().case();
    let name = case.name("data");
    let file = case.write("store/file", "old");
    case.docker(&format!(
        "volume create -o type=none -o o=bind -o device={} {name}",
        file.parent().unwrap().display()
    ));
    let mut mcp = case.mcp();
    mcp.bash(&format!("docker snapshot {name}"))
        .assert_error()
        .assert_has("outside the engine");
    run_approved(&mut mcp, &format!("docker volume rm {name}"), 1);
    case.write("store/file", "new");
    run_approved(&mut mcp, "docker undo", 0);
    assert_eq!(on_volume(&case, &name, "cat file"), "new");
}

#[test]
fn a_wipe_through_a_mount_is_backed_up_and_an_undo_from_another_directory_asks() {
    let case = Lab::shared().case();
    let name = create_volume(&case, "data", 1);
    let mut mcp = case.mcp();
    run_approved(
        &mut mcp,
        &format!("docker run --rm --network none -v {name}:/v {BUSYBOX} sh -c 'rm -rf /v/*'"),
        1,
    );
    let elsewhere = case.home().join("other");
    fs::create_dir(&elsewhere).unwrap();
    case.docker(&format!("volume rm {name}"));
    case.dtool(&["undo"])
        .current_dir(elsewhere)
        .run()
        .assert_status(77)
        .assert_has("a step from");
    let line =
        format!("docker undo && docker run --rm -v {name}:/v {BUSYBOX} truncate -s0 /v/data");
    assert_prompt_shows(
        mcp.bash(&line).assert_has("restored volume"),
        &["existing volume"],
    );
    assert_eq!(on_volume(&case, &name, "wc -c < data"), "1000");
}

#[test]
fn on_a_remote_host_nothing_can_be_undone_and_data_loss_asks_despite_the_policy() {
    let case = Lab::shared().case();
    let ssh = SshHosts::start(&[("far", case.lab())]);
    case.write_policy(&format!("{ALLOW}[hosts]\ntrusted = ['far']"));
    let name = create_volume(&case, "data", 1);
    let bare = case.exited_container("job", "--network none", "true");
    let mut mcp = Mcp::start(case.dtool(&["--ssh-config", ssh.config(), "mcp"]));
    let mut far = |line: String| mcp.call("docker_bash", json!({"command": line, "host": "far"}));
    assert_prompt_shows(
        &far(format!("docker volume rm {name}")),
        &["cannot be undone: a remote host"],
    );
    far(format!("docker rm {bare}"))
        .assert_ok()
        .assert_lacks("undo");
    assert!(case.exists("volume", &name));

    case.write_policy(&format!("{ALLOW}[limits]\ntrash-days = 0"));
    run_approved(&mut case.mcp(), &format!("docker volume rm {name}"), 0).assert_lacks("undo");
}

#[test]
fn a_snapshot_of_version_1_is_restored_and_exported() {
    let case = Lab::shared().case();
    let name = create_volume(&case, "data", 1);
    let data_dir = case.write("pg/newer", "").parent().unwrap().to_owned();
    let backup = trash_directory(&case).join("7");
    let item = |kind: &str, id: &str, stem: &str| {
        json!({
            "kind": kind, "id": id, "name": id, "stem": stem,
            "stays": true, "has_files": true, "was_running": false, "deleted": 0,
        })
    };
    let record = json!({
        "version": 1, "time": 1_700_000_000, "until": 99_999_999_999_i64, "is_undone": false,
        "engine": case.lab().host(), "cwd": case.dir(), "command": "docker snapshot",
        "articles": [
            item("volume", &name, "1-volume"),
            item("data-folder", data_dir.to_str().unwrap(), "2-data-folder"),
        ],
    });
    case.write(backup.join("record.json"), record.to_string());
    case.write(
        backup.join("1-volume.json"),
        json!({"Name": name, "Driver": "local"}).to_string(),
    );
    case.write(backup.join("2-data-folder.json"), "null");
    for (top, stem) in [("volume", "1-volume"), ("pg", "2-data-folder")] {
        case.write(format!("old/{top}/table"), "rows");
        let archive = backup.join(format!("{stem}.tar.gz"));
        case.command("tar")
            .arg("-czf")
            .arg(archive)
            .args(["-C", "old", top])
            .succeed();
    }

    run_approved(&mut case.mcp(), "docker undo", 1);
    assert_eq!(on_volume(&case, &name, "ls; cat table"), "table\nrows");
    assert_eq!(case.sh("ls pg; cat pg/table").text, "table\nrows");
    let export = case.dtool(&["trash", "7", "--export", &name]).succeed();
    assert!(export.starts_with("volume/") && export.contains("rows"));
}
