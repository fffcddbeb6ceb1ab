//! Checkpoints under faults: a full budget, a full disk, a damaged store, a kill, and other processes.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::thread;

use super::{hidden_script, start_project, store_files, volume_name};
use crate::support::{Case, Lab, Run, tools};
use crate::undo::{
    assert_prompt_shows, in_container, on_volume, run_approved, trash_directory, undo_command,
};

fn write_noise(kilobytes: usize) -> String {
    format!("head -c {kilobytes}000 /dev/urandom > /data/noise")
}

fn checksum(case: &Case, app: &str) -> String {
    in_container(case, app, "cat /data/* | md5sum")
}

/// Empties the volume through dtool, undoes that, and checks that its data is back.
#[track_caller]
fn assert_a_loss_can_be_undone(case: &Case, app: &str) {
    let before = checksum(case, app);
    let lost = case.bash(&hidden_script(app, "rm /data/*"));
    case.bash(&undo_command(&lost.text)).assert_status(0);
    assert_eq!(checksum(case, app), before);
}

#[test]
fn old_checkpoints_make_room_for_new_ones_and_take_none_from_a_removal() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[limits]\ntrash-megabytes = 2");
    let app = start_project(&case);
    let removed = case.name("removed");
    on_volume(&case, &removed, "head -c 1500000 /dev/urandom > data");
    let mut mcp = case.mcp();

    let rewrite = hidden_script(&app, &write_noise(400));
    for _ in 0..8 {
        run_approved(&mut mcp, &rewrite, 0);
    }
    let removal = run_approved(&mut mcp, &format!("docker volume rm {removed}"), 1);
    assert_prompt_shows(&removal, &["can be undone"]);
    for _ in 0..8 {
        run_approved(&mut mcp, &rewrite, 0);
    }
    let packs = store_files(&case, ".pack");
    let stored: u64 = packs
        .iter()
        .map(|pack| pack.metadata().unwrap().len())
        .sum();
    assert!(stored <= 2_000_000, "{stored}");
    assert_a_loss_can_be_undone(&case, &app);
    run_approved(&mut mcp, &undo_command(&removal.text), 0);
    assert_eq!(on_volume(&case, &removed, "wc -c < data"), "1500000");

    in_container(&case, &app, &write_noise(3000));
    let refused = mcp.bash(&hidden_script(&app, "rm /data/table"));
    assert_prompt_shows(refused.assert_error(), &["too large for the trash"]);
    assert_eq!(in_container(&case, &app, "cat /data/table"), "rows");
}

/// Unmounts the trash's small file system.
struct SmallDisk<'a>(&'a Case);

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        self.0
            .command("umount")
            .arg("--lazy")
            .arg(trash_directory(self.0))
            .run();
    }
}

#[test]
#[ignore = "needs root"]
fn on_a_full_disk_the_step_asks_and_earlier_checkpoints_stay_whole() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[limits]\ntrash-percent = 90");
    let app = start_project(&case);
    let trash = trash_directory(&case);
    fs::create_dir_all(&trash).unwrap();
    case.command("mount")
        .args(["-t", "tmpfs", "-o", "size=8m", "small"])
        .arg(&trash)
        .succeed();
    let _disk = SmallDisk(&case);
    in_container(&case, &app, &write_noise(1000));
    let before = checksum(&case, &app);
    let lost = case.bash(&hidden_script(&app, &write_noise(100)));

    let filler = trash.join("filler");
    assert!(fs::write(&filler, vec![1; 8 << 20]).is_err());
    case.bash(&hidden_script(&app, "rm /data/table"))
        .assert_status(77)
        .assert_has("cannot be undone: a backup failed");
    assert_eq!(in_container(&case, &app, "cat /data/table"), "rows");

    fs::remove_file(filler).unwrap();
    case.bash(&undo_command(&lost.text)).assert_status(0);
    assert_eq!(checksum(&case, &app), before);
}

#[test]
fn a_damaged_chunk_is_never_restored_and_the_next_checkpoint_does_not_rely_on_it() {
    let case = Lab::shared().case();
    let app = start_project(&case);
    in_container(&case, &app, &write_noise(300));
    let damage_largest_pack = || {
        let packs = store_files(&case, ".pack");
        let largest = packs
            .iter()
            .max_by_key(|pack| pack.metadata().unwrap().len());
        let pack = File::options().write(true).open(largest.unwrap()).unwrap();
        pack.write_all_at(b"damage", 150_000).unwrap();
    };
    case.bash(&format!("docker exec {app} touch /elsewhere"))
        .assert_status(0);
    damage_largest_pack();
    assert_a_loss_can_be_undone(&case, &app);

    let lost = case.bash(&hidden_script(
        &app,
        "rm /data/noise; echo later > /data/table",
    ));
    damage_largest_pack();
    case.bash(&undo_command(&lost.text))
        .assert_status(1)
        .assert_has("its backup is damaged");
    assert_eq!(in_container(&case, &app, "cat /data/*"), "later");
}

#[test]
fn a_kill_at_any_stage_of_a_checkpoint_leaves_the_store_whole() {
    let case = Lab::shared().case();
    let app = start_project(&case);
    let trash = trash_directory(&case);
    let has = |path: &str| trash.join(path).exists();
    let stages: [&dyn Fn() -> bool; 5] = [
        &|| has("1"),
        &|| !store_files(&case, ".tmp").is_empty(),
        &|| !store_files(&case, ".pack").is_empty(),
        &|| has("chunks/catalog.json"),
        &|| has("1/record.json"),
    ];
    in_container(&case, &app, &write_noise(4000));
    for has_reached_stage in stages {
        let _ = fs::remove_dir_all(&trash);
        let mut dtool = case.dtool(&["bash", "docker snapshot --auto"]).background();
        while !has_reached_stage() && dtool.0.try_wait().unwrap().is_none() {
            thread::yield_now();
        }
        drop(dtool);
        assert_a_loss_can_be_undone(&case, &app);
        assert!(store_files(&case, ".tmp").is_empty());
    }
}

#[test]
fn two_processes_and_a_clean_up_share_the_store() {
    let case = Lab::shared().case();
    let app = start_project(&case);
    let volume = volume_name(&case);
    // Each file holds its own checksum in its name, and appears only when it is whole.
    let add_file = hidden_script(
        &app,
        "f=$(mktemp -p /data .new.XXXXXX); head -c 100000 /dev/urandom > $f; mv $f /data/sum.$(md5sum < $f | cut -c-32)",
    );
    thread::scope(|scope| {
        let write = || {
            for _ in 0..6 {
                case.bash(&add_file).assert_status(0);
            }
        };
        let writers = [scope.spawn(write), scope.spawn(write)];
        while !writers.iter().all(|writer| writer.is_finished()) {
            let _ = fs::remove_file(trash_directory(&case).join("thinned"));
            case.dtool(&["trash"]).succeed();
        }
    });

    let list = case.dtool(&["trash"]).succeed();
    let ids: Vec<&str> = list
        .lines()
        .skip(1)
        .filter_map(|row| row.split(' ').next())
        .collect();
    assert!(ids.len() >= 6, "{list}");
    for id in ids {
        let export = format!("{} trash {id} --export {volume}", tools::dtool().display());
        let check = r#"for f in sum.*; do [ ! -e $f ] || [ "sum.$(md5sum < $f | cut -c-32)" = $f ] || exit 1; done"#;
        let line = format!(
            "mkdir {id} && {export} | tar -xC {id} && cd {id}/volume && {check} && cat table"
        );
        assert_eq!(case.sh(&line).text, "rows", "{id}");
    }
}
