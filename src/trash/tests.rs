//! What each released version of the trash stored still opens, and means the same.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::Trash;
use super::directory::{Listing, ObservedChanges};
use crate::effect::AssetKind;

#[test]
fn version_1_opens_whole_and_a_later_one_is_left_alone() {
    let stored: Value = serde_json::from_str(include_str!("version-1.json")).unwrap();
    let state = tempfile::tempdir().unwrap();
    let trash = Trash::in_state_dir(state.path());
    for (path, content) in stored.as_object().unwrap() {
        fs::create_dir_all(trash.dir.join(path).parent().unwrap()).unwrap();
        fs::write(trash.dir.join(path), content.to_string()).unwrap();
    }
    fs::create_dir(trash.dir.join("9")).unwrap();
    trash.sweep();
    assert_eq!(trash.ids(), [8, 7]);
    assert!(
        trash
            .backup(8)
            .unwrap_err()
            .to_string()
            .contains("a later release")
    );

    let bundle = trash.backup(7).unwrap();
    let [folder, volume, ..] = bundle.articles.as_slice() else {
        panic!()
    };
    assert!(
        volume.is(AssetKind::Volume)
            && bundle
                .content(volume)
                .ends_with("7/2-volume-shop_pg.tar.gz")
    );
    let (listing, aftermath) = (
        Listing::read(&bundle.tree(folder)).unwrap(),
        ObservedChanges::read(&bundle.tree(folder)).unwrap(),
    );
    assert!(listing.get(Path::new("100% é")).is_some());
    assert_eq!(
        serde_json::to_value(&bundle).unwrap(),
        stored["7/record.json"]
    );
    assert_eq!(
        serde_json::to_value(listing).unwrap(),
        stored["7/1-folder-shop/listing.json"]
    );
    // An undo asks before it replaces content however brief the step was, so that field has no use.
    let mut expected = stored["7/1-folder-shop/aftermath.json"].clone();
    expected.as_object_mut().unwrap().shift_remove("was_brief");
    assert_eq!(serde_json::to_value(aftermath).unwrap(), expected);
}
