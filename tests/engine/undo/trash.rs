//! What the trash promises, and its limits.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{IDLE, on_volume, replica, run, shown, trash_of, way_back};
use crate::support::proxy::{Handling, Proxy};
use crate::support::{BUSYBOX, Case, Lab, Mcp, Run, SshHosts, yes};

const ALLOW: &str = "version = 1\n[verbs]\nallow = ['volume rm', 'rm']\n";

/// With so many kilobytes that do not compress.
fn volume(case: &Case, role: &str, kilobytes: usize) -> String {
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
        [("a", 600), ("b", 600), ("c", 1500)].map(|(role, size)| volume(&case, role, size));
    let mut mcp = case.mcp();
    let kept = run(&mut mcp, &format!("docker volume rm {first}"), 0);
    let asked = mcp.bash(&format!("docker volume rm {second} {huge}"));
    shown(
        &asked,
        &[
            "600kB; cannot be undone: no space in the trash",
            "1.5MB; cannot be undone: too large for the trash",
        ],
    );
    assert!(case.exists("volume", &second));
    run(&mut mcp, &format!("docker volume rm {huge}"), 1).assert_lacks("undo");

    let record = trash_of(&case).join("1/record.json");
    let mut stored: Value = serde_json::from_slice(&fs::read(&record).unwrap()).unwrap();
    assert_eq!(
        stored["until"].as_i64().unwrap() - stored["time"].as_i64().unwrap(),
        2 * 86_400
    );
    stored["until"] = stored["time"].clone();
    fs::write(&record, stored.to_string()).unwrap();
    mcp.bash(&way_back(&kept.text))
        .assert_error()
        .assert_has("the trash holds no 1");
    run(&mut mcp, &format!("docker volume rm {second}"), 0).assert_has("docker undo 2");
    assert!(!record.parent().unwrap().exists());
}

#[test]
fn a_yes_for_what_could_be_undone_is_void_once_it_cannot() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[limits]\ntrash-megabytes = 1");
    let name = volume(&case, "data", 10);
    let answer = case
        .mcp()
        .bash_answering(&format!("docker volume rm {name}"), |_| {
            on_volume(&case, &name, "head -c 2000000 /dev/urandom > more");
            yes()
        });
    shown(&answer, &["can be undone for 7 days"]);
    answer
        .assert_error()
        .assert_has("cannot be fully backed up");
    assert!(case.exists("volume", &name));
}

#[test]
fn a_copy_that_lacks_files_deletes_nothing_and_leaves_the_project_running() {
    let case = Lab::shared().case();
    case.write("compose.yaml", format!("services: {{db: {{{IDLE}, network_mode: none, volumes: ['data:/data']}}}}\nvolumes: {{data: }}"));
    case.docker("compose up -d");
    case.docker("compose exec -T db sh -c 'echo rows > /data/db'");
    let proxy = Proxy::start(&case, Handling::EmptyTar, |it| {
        it.contains("archive?path=%2Fvolume")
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
    run(&mut mcp, "docker trash", 0).assert_has("the trash is empty");
    shown(
        &run(&mut mcp, "docker compose down -v", 1),
        &["cannot be undone: a backup failed"],
    );
}

#[test]
fn a_damaged_copy_replaces_nothing() {
    let case = Lab::shared().case();
    let (name, mut mcp) = (volume(&case, "data", 100), case.mcp());
    run(&mut mcp, &format!("docker snapshot {name}"), 0)
        .assert_has(&format!("backed up volume {name}"));
    let archive = trash_of(&case).join(format!("1/1-volume-{name}.tar.gz"));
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
fn a_prune_says_what_it_freed_and_only_a_human_empties_the_trash() {
    let case = Lab::shared().case();
    let name = volume(&case, "data", 1000);
    on_volume(&case, &name, "head -c 9000000 /dev/zero > zeros");
    let (mut mcp, trash) = (case.mcp(), trash_of(&case));
    let line = format!(
        "docker volume prune -af --filter label=test={}",
        case.name("")
    );
    let pruned = run(&mut mcp, &line, 1);
    assert!(
        [
            "freed 9MB; the trash holds 1",
            "freed 8.9MB; the trash holds 1"
        ]
        .iter()
        .any(|it| pruned.text.contains(it)),
        "{}",
        pruned.text
    );
    assert_eq!(trash.metadata().unwrap().permissions().mode() & 0o77, 0);
    case.dtool(&["audit"]).run().assert_has("dtool undo 1");

    let (inner, outer) = (trash.join("1"), case.state_dir());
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
fn a_volume_that_is_really_a_folder_gets_only_its_settings_back() {
    let case = Lab::shared().case();
    let (name, file) = (case.name("data"), case.write("store/file", "old"));
    case.docker(&format!(
        "volume create -o type=none -o o=bind -o device={} {name}",
        file.parent().unwrap().display()
    ));
    let mut mcp = case.mcp();
    mcp.bash(&format!("docker snapshot {name}"))
        .assert_error()
        .assert_has("outside the engine");
    run(&mut mcp, &format!("docker volume rm {name}"), 1);
    case.write("store/file", "new");
    run(&mut mcp, "docker undo", 0);
    assert_eq!(on_volume(&case, &name, "cat file"), "new");
}

#[test]
fn a_wipe_through_a_mount_is_kept_and_another_folder_must_ask_to_undo_it() {
    let case = Lab::shared().case();
    let (name, mut mcp) = (volume(&case, "data", 1), case.mcp());
    run(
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
    shown(
        mcp.bash(&line).assert_has("restored volume"),
        &["existing volume"],
    );
    assert_eq!(on_volume(&case, &name, "wc -c < data"), "1000");
}

#[test]
fn on_a_remote_host_all_is_final_and_data_asks_even_where_the_policy_allows() {
    let case = Lab::shared().case();
    let ssh = SshHosts::start(&[("far", case.lab())]);
    case.write_policy(&format!("{ALLOW}[hosts]\ntrusted = ['far']"));
    let (name, bare) = (
        volume(&case, "data", 1),
        case.exited_container("job", "--network none", "true"),
    );
    let mut mcp = Mcp::start(case.dtool(&["--ssh-config", ssh.config(), "mcp"]));
    let mut far = |line: String| mcp.call("docker_bash", json!({"command": line, "host": "far"}));
    shown(
        &far(format!("docker volume rm {name}")),
        &["cannot be undone: a remote host"],
    );
    far(format!("docker rm {bare}"))
        .assert_ok()
        .assert_lacks("undo");
    assert!(case.exists("volume", &name));

    case.write_policy(&format!("{ALLOW}[limits]\ntrash-days = 0"));
    run(&mut case.mcp(), &format!("docker volume rm {name}"), 0).assert_lacks("undo");
}
