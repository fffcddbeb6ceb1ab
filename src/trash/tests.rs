//! Checks that what each released version of the trash stored can still be read, and how
//! checkpoints thin out.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::chunks::{HashOnly, write_stream};
use super::directory::{Listing, ObservedChanges};
use super::retention::thinned_out;
use super::{Backup, Outcome, StoredTree, Trash, TrashItem};
use crate::effect::{Asset, AssetKind, BackupPurpose};

#[test]
fn version_1_is_read_in_full_and_a_later_version_is_left_alone() {
    let stored: Value = serde_json::from_str(include_str!("version-1.json")).unwrap();
    let state_dir = tempfile::tempdir().unwrap();
    let trash = Trash::in_state_dir(state_dir.path());
    for (path, content) in stored.as_object().unwrap() {
        fs::create_dir_all(trash.dir.join(path).parent().unwrap()).unwrap();
        fs::write(trash.dir.join(path), content.to_string()).unwrap();
    }

    // Backup 8 has a later version, and backup 9 is incomplete.
    fs::create_dir(trash.dir.join("9")).unwrap();
    trash.sweep();
    assert_eq!(trash.ids(), [8, 7]);
    let error = trash.backup(8).unwrap_err();
    assert!(error.to_string().contains("a later release"));

    let backup = trash.backup(7).unwrap();
    let [directory, volume, ..] = backup.items.as_slice() else {
        panic!()
    };
    assert!(volume.is(AssetKind::Volume));
    let archive = backup.content(volume);
    assert!(archive.ends_with("7/2-volume-shop_pg.tar.gz"));
    assert_eq!(
        serde_json::to_value(&backup).unwrap(),
        stored["7/record.json"]
    );

    let listing = Listing::read(&backup.directory_copy(directory)).unwrap();
    assert!(listing.get(Path::new("100% é")).is_some());
    assert_eq!(
        serde_json::to_value(listing).unwrap(),
        stored["7/1-folder-shop/listing.json"]
    );

    // `was_brief` is ignored: an undo asks before it replaces content, however brief the step was.
    let observed = ObservedChanges::read(&backup.directory_copy(directory)).unwrap();
    let mut expected = stored["7/1-folder-shop/aftermath.json"].clone();
    expected.as_object_mut().unwrap().shift_remove("was_brief");
    assert_eq!(serde_json::to_value(observed).unwrap(), expected);
}

#[test]
fn checkpoints_thin_out_with_age_but_not_the_newest_nor_one_that_was_announced() {
    const HOUR: i64 = 3600;
    let now = 1000 * 24 * HOUR;
    let checkpoint = |id: u64, age: i64, volume: &str| {
        let mut item = TrashItem::new(1, Asset::volume(volume).content_at_risk());
        item.tree = Some(StoredTree {
            root: write_stream(&mut HashOnly, std::io::empty()).unwrap().0,
            generation: String::new(),
            fingerprint: None,
            image: None,
            redis_keys: 0,
            was_changed: false,
        });
        let mut backup = Backup::new(id, "".into());
        backup.time = now - age;
        backup.items = vec![item];
        backup.purpose = BackupPurpose::Precaution;
        backup
    };
    let mut backups = vec![
        checkpoint(1, 47 * HOUR, "a"),
        checkpoint(2, 46 * HOUR, "a"),
        checkpoint(3, 45 * HOUR, "b"),
        checkpoint(4, 44 * HOUR, "b"),
        checkpoint(5, 43 * HOUR, "a"),
        checkpoint(6, 42 * HOUR, "a"),
        checkpoint(7, 5 * HOUR, "a"),
        checkpoint(8, 5 * HOUR - 60, "a"),
        checkpoint(9, 4 * HOUR, "a"),
        checkpoint(10, 120, "a"),
        checkpoint(11, 60, "a"),
        checkpoint(12, 30, "a"),
    ];
    backups[4].outcome = Outcome::Lost;
    backups[5].purpose = BackupPurpose::Loss;
    backups.reverse();
    let surplus: Vec<u64> = thinned_out(&backups, now)
        .iter()
        .map(|backup| backup.id)
        .collect();
    assert_eq!(surplus, [2, 8]);
}
