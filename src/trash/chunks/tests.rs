//! Stores, damages and compacts real chunks.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::*;
use crate::trash::Trash;

fn new_trash() -> (tempfile::TempDir, Trash) {
    let dir = tempfile::tempdir().unwrap();
    let trash = Trash::in_state_dir(dir.path());
    (dir, trash)
}

/// Returns bytes that cannot be compressed.
fn noise(seed: &str, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let mut hasher = blake3::Hasher::new();
    hasher.update(seed.as_bytes());
    hasher.finalize_xof().fill(&mut bytes);
    bytes
}

fn write(trash: &Trash, bytes: &[u8]) -> ChunkId {
    let mut store = trash.open_store().unwrap();
    let (id, length) = write_stream(&mut store, bytes).unwrap();
    assert_eq!(length, bytes.len() as u64);
    store.commit().unwrap();
    id
}

fn read(trash: &Trash, id: ChunkId) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    TreeReader::new(&mut trash.open_store()?, id).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn packs(trash: &Trash) -> Vec<PathBuf> {
    let pattern = trash.dir.join("chunks/*.pack");
    let paths = glob::glob(pattern.to_str().unwrap()).unwrap();
    paths.map(Result::unwrap).collect()
}

fn generation(trash: &Trash) -> String {
    trash.open_store().unwrap().generation().into()
}

#[test]
fn content_of_any_length_comes_back_and_a_change_stores_only_its_part() {
    let (_dir, trash) = new_trash();
    for length in [0, 1, 65_535, 65_536, 65_537, 131_072] {
        let bytes = noise("short", length);
        let id = write(&trash, &bytes);
        assert_eq!(read(&trash, id).unwrap(), bytes);
        assert_eq!(write_stream(&mut HashOnly, &*bytes).unwrap().0, id);
    }
    let zeros = vec![0; 40 << 20];
    assert!(read(&trash, write(&trash, &zeros)).unwrap() == zeros);

    let mut bytes = noise("long", 8 << 20);
    write(&trash, &bytes);
    let size_before = trash.checkpoints_size();
    bytes[5_000_000] ^= 1;
    let changed = write(&trash, &bytes);
    assert!(trash.checkpoints_size() - size_before < 80_000);
    assert!(read(&trash, changed).unwrap() == bytes);
}

#[test]
fn a_compaction_keeps_what_its_roots_need_and_frees_the_rest() {
    let (_dir, trash) = new_trash();
    let shared = noise("shared", 2 << 20);
    let kept = [shared.clone(), noise("kept", 100)].concat();
    let dropped = write(&trash, &[shared, noise("dropped", 2 << 20)].concat());
    let kept_id = write(&trash, &kept);
    let generation_before = generation(&trash);

    let mut store = trash.open_store().unwrap();
    store.compact(vec![kept_id], Compaction::Quick).unwrap();
    assert!(store.size() < (2 << 20) + 10_000);
    drop(store);
    assert!(read(&trash, kept_id).unwrap() == kept);
    assert!(read(&trash, dropped).is_err());
    assert_eq!(generation(&trash), generation_before);
}

#[test]
fn a_write_beyond_the_limit_fails_and_leaves_nothing_behind() {
    let (_dir, trash) = new_trash();
    let mut store = trash.open_store().unwrap();
    store.set_max_size(100_000);
    let error = write_stream(&mut store, &*noise("large", 200_000)).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    drop(store);
    assert_eq!(trash.checkpoints_size(), 0);
}

#[test]
fn each_kind_of_damage_is_noticed_and_is_repaired_by_storing_the_data_again() {
    let flip_a_byte = |pack: &PathBuf| {
        let file = File::options().write(true).open(pack).unwrap();
        file.write_all_at(b"?", 100_000).unwrap();
        file
    };
    // A disk's own fault changes no time, so it shows only when the chunk is read.
    let decay = |pack: &PathBuf| {
        let modified = pack.metadata().unwrap().modified().unwrap();
        flip_a_byte(pack).set_modified(modified).unwrap();
    };
    let overwrite = |pack: &PathBuf| {
        flip_a_byte(pack)
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
    };
    let truncate = |pack: &PathBuf| flip_a_byte(pack).set_len(150_000).unwrap();
    let remove = |pack: &PathBuf| fs::remove_file(pack).unwrap();
    let damages: [&dyn Fn(&PathBuf); 4] = [&decay, &overwrite, &truncate, &remove];

    for (number, damage) in damages.into_iter().enumerate() {
        let (_dir, trash) = new_trash();
        let bytes = noise("data", 300_000);
        let id = write(&trash, &bytes);
        let generation_before = generation(&trash);
        damage(&packs(&trash)[0]);
        assert_eq!(generation(&trash) == generation_before, number == 0);
        assert!(read(&trash, id).is_err());
        assert_ne!(generation(&trash), generation_before);

        assert_eq!(write(&trash, &bytes), id);
        assert!(read(&trash, id).unwrap() == bytes, "{number}");
    }
}

#[test]
fn a_store_that_was_copied_or_has_lost_its_catalog_is_whole() {
    let (_dir, trash) = new_trash();
    let id = write(&trash, b"rows");
    let generation_before = generation(&trash);
    let pack = File::open(&packs(&trash)[0]).unwrap();
    pack.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(generation(&trash), generation_before);

    fs::write(trash.dir.join("chunks/catalog.json"), "{").unwrap();
    assert_eq!(read(&trash, id).unwrap(), b"rows");

    fs::write(trash.dir.join("chunks/catalog.json"), r#"{"version": 2}"#).unwrap();
    assert!(
        read(&trash, id)
            .unwrap_err()
            .to_string()
            .contains("a later release")
    );
}
