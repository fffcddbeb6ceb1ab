//! Checks that what each released version of the trash stored can still be read.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::Trash;
use super::directory::{Listing, ObservedChanges};
use crate::effect::AssetKind;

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
