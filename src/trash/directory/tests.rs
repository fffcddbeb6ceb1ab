use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::trash::{CopyProgress, StoredPath, Trash};

/// A project, a trash, and a folder that nothing may write to.
struct Scene(tempfile::TempDir);

type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl Scene {
    fn new() -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        for name in ["root", "outside"] {
            fs::create_dir(scene.0.path().join(name)).unwrap();
        }
        scene
    }

    fn at(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("root").join(path)
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), text).unwrap();
    }

    fn trash(&self) -> Trash {
        Trash::in_state_dir(&self.0.path().join("state"))
    }

    fn scan(&self) -> Scan {
        Scan::of(&self.at(""), &self.at(""), Path::new(""))
    }

    fn keep(&self) -> PathBuf {
        let (scan, copy) = (
            self.scan(),
            self.trash().begin().unwrap().0.folder.join("copy"),
        );
        let (shelf, life) = (
            LatestCopy::of(&self.trash(), &scan),
            Duration::from_secs(600),
        );
        shelf
            .copy(
                &scan,
                &BTreeSet::new(),
                &copy,
                CopyProgress::new(u64::MAX),
                life,
            )
            .unwrap();
        copy
    }

    fn aftermath(&self, copy: &Path, is_over: bool) -> ObservedChanges {
        let listing = Listing::read(copy).unwrap();
        let items = Comparison::of(&listing, &self.scan()).harm(&listing, |_| false);
        let changes = items.into_iter().flat_map(|item| item.changes);
        let harm = changes
            .map(|(path, found)| (StoredPath(path), found))
            .collect();
        ObservedChanges {
            is_over,
            was_job: is_over,
            harm,
        }
    }

    fn undo(
        &self,
        copy: &Path,
        aftermath: &ObservedChanges,
        extent: Extent<'_>,
    ) -> (RestorePlan, BTreeSet<PathBuf>) {
        let listing = Listing::read(copy).unwrap();
        let repair = RestorePlan::plan(
            &listing,
            aftermath,
            &Comparison::of(&listing, &self.scan()),
            extent,
        );
        let failed = restore::write_back(copy, &listing, &repair)
            .failures
            .into_keys()
            .collect();
        (repair, failed)
    }

    fn tree(&self) -> Tree {
        let entry = |path: PathBuf| {
            let content = match path.read_link() {
                Ok(target) => target.as_os_str().as_bytes().to_vec(),
                Err(_) => fs::read(&path).unwrap_or_default(),
            };
            let mode = path.symlink_metadata().unwrap().permissions().mode();
            (
                path.strip_prefix(self.at("")).unwrap().to_owned(),
                (mode, content),
            )
        };
        let all = walkdir::WalkDir::new(self.at("")).into_iter().skip(1);
        all.map(|it| entry(it.unwrap().path().to_owned())).collect()
    }

    fn apply(&self, (path, deed): &(PathBuf, Stroke)) {
        let full = self.at(path);
        let clear = |path: &Path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        let is_real_folder = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.is_dir());
        for folder in Vec::from_iter(path.ancestors().skip(1))
            .into_iter()
            .rev()
            .map(|it| self.at(it))
        {
            if !is_real_folder(&folder) {
                let _ = clear(&folder);
                fs::create_dir(folder).unwrap();
            }
        }
        let is_file = full.symlink_metadata().is_ok_and(|it| it.is_file());
        if !(matches!(deed, Stroke::Chmod(_)) || is_file && matches!(deed, Stroke::Write(_))) {
            let _ = clear(&full);
        }
        match deed {
            Stroke::Write(bytes) => fs::write(full, bytes).unwrap(),
            Stroke::Folder => fs::create_dir(full).unwrap(),
            Stroke::LinkOut => symlink(self.0.path().join("outside"), full).unwrap(),
            Stroke::Chmod(mode) if !full.is_symlink() => {
                drop(fs::set_permissions(full, fs::Permissions::from_mode(*mode)))
            }
            Stroke::Chmod(_) | Stroke::Remove => {}
        }
    }
}

#[derive(Clone, Debug)]
enum Stroke {
    Write(Vec<u8>),
    Folder,
    LinkOut,
    Chmod(u32),
    Remove,
}

fn deeds(most: usize) -> impl Strategy<Value = Vec<(PathBuf, Stroke)>> {
    let names: [&[u8]; 5] = [b"a", b".env", b"new\nline %41", b"\xff\xfe", &[b'l'; 120]];
    let name = select(names.map(|it| OsStr::from_bytes(it).to_owned()).to_vec());
    let deed = prop_oneof![
        4 => prop::collection::vec(0..2_u8, 0..3).prop_map(Stroke::Write),
        1 => Just(Stroke::Folder),
        1 => Just(Stroke::LinkOut),
        1 => select(vec![0o700, 0o755, 0o1777]).prop_map(Stroke::Chmod),
        2 => Just(Stroke::Remove),
    ];
    let path = prop::collection::vec(name, 1..4).prop_map(PathBuf::from_iter);
    prop::collection::vec((path, deed), 0..most)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn what_a_step_lost_comes_back_and_later_edits_stay(earlier in deeds(20), first in deeds(20), step in deeds(10), later in deeds(4)) {
        let scene = Scene::new();
        // The second copy takes its unchanged files from the first.
        earlier.iter().for_each(|it| scene.apply(it));
        scene.keep();
        first.iter().for_each(|it| scene.apply(it));
        let (before, copy) = (scene.tree(), scene.keep());
        step.iter().for_each(|it| scene.apply(it));
        let (left, aftermath) = (scene.tree(), scene.aftermath(&copy, true));
        later.iter().for_each(|it| scene.apply(it));
        let edited = scene.tree();
        let (_, failed) = scene.undo(&copy, &aftermath, Extent::Seen);
        let after = scene.tree();

        let is_touched = |path: &Path| later.iter().any(|(it, _)| it.starts_with(path) || path.starts_with(it))
            || path.ancestors().any(|it| left.get(it) != edited.get(it));
        for (path, kept) in before.iter().filter(|it| !is_touched(it.0)) {
            prop_assert_eq!(after.get(path), Some(kept), "{:?}", path);
            prop_assert!(!failed.contains(path));
        }
        for (path, edit) in edited.iter().filter(|(path, it)| left.get(*path) != Some(it)) {
            let is_moved_aside = |it: &PathBuf| it.to_string_lossy().contains(".replaced-");
            let stays = after.iter().any(|(now, it)| it == edit && (now == path || is_moved_aside(now)));
            prop_assert!(stays || scene.at(path).is_dir(), "{:?}", path);
        }
        prop_assert_eq!(scene.0.path().join("outside").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_file_is_stored_once_until_it_changes() {
    let scene = Scene::new();
    let noise = String::from_iter((0..4000).map(|it| crate::base::sha256(&it.to_string())));
    scene.write("large", &noise);
    for remade in ["node_modules/a/index.js", "env/pyvenv.cfg", "target/app"] {
        scene.write(remade, &noise);
    }
    scene.write("Cargo.toml", "");
    scene.keep();
    let once = scene.trash().size();
    assert!((100_000..300_000).contains(&once), "{once}");
    scene.keep();
    scene.write("large", &noise);
    scene.write("small", "new");
    let copy = scene.keep();
    assert!(scene.trash().size() < once + 4000);

    scene.trash().empty(&[1, 2]).unwrap();
    fs::remove_file(scene.at("large")).unwrap();
    scene.undo(&copy, &scene.aftermath(&copy, true), Extent::Seen);
    assert_eq!(fs::read_to_string(scene.at("large")).unwrap(), noise);
}

#[test]
fn after_a_container_that_went_on_only_what_is_surely_lost_comes_back() {
    let scene = Scene::new();
    let kept = "edited gone emptied .git/HEAD .git/refs/heads/packed .git/refs/heads/node_modules/x .git/config db/PG_VERSION db/wal";
    kept.split(' ').for_each(|it| scene.write(it, "old"));
    let copy = scene.keep();
    let aftermath = scene.aftermath(&copy, false);
    for (path, text) in [
        ("edited", "new"),
        ("emptied", ""),
        (".git/hooks/pre-commit", "new"),
        (".git/config", "new"),
    ] {
        scene.write(path, text);
    }
    for path in ["gone", ".git/refs/heads/packed", "db/wal"] {
        fs::remove_file(scene.at(path)).unwrap();
    }
    let paths = |text: &str| Vec::from_iter(text.split(' ').map(PathBuf::from));
    let (repair, _) = scene.undo(&copy, &aftermath, Extent::Suspected);
    assert_eq!(Vec::from_iter(repair.missing()), paths("gone"));
    assert_eq!(repair.changed_since, paths("edited"));
    assert_eq!(
        Vec::from_iter(repair.replacements().map(|item| item.path.clone())),
        paths(".git/config .git/hooks/pre-commit emptied")
    );
    assert!(!scene.at(".git/hooks/pre-commit").exists());

    paths(".git db")
        .iter()
        .for_each(|it| fs::remove_dir_all(scene.at(it)).unwrap());
    scene.undo(&copy, &aftermath, Extent::Suspected);
    scene.undo(&copy, &aftermath, Extent::Named(&paths("edited")));
    for path in kept.split(' ') {
        assert_eq!(fs::read_to_string(scene.at(path)).unwrap(), "old", "{path}");
    }
}

#[test]
fn a_set_is_left_as_it_is_unless_all_of_it_can_be_restored() {
    let files = [
        "app.sqlite",
        "app.sqlite-wal",
        "store/MANIFEST-000002",
        "store/000003.log",
    ];
    let everything = [PathBuf::new()];
    let changed = |spoil: &dyn Fn(&Path)| {
        let scene = Scene::new();
        files.iter().for_each(|path| scene.write(path, "old"));
        let copy = scene.keep();
        spoil(&copy);
        files.iter().for_each(|path| scene.write(path, "newer"));
        let before = scene.tree();
        let (repair, failed) = scene.undo(
            &copy,
            &scene.aftermath(&copy, true),
            Extent::Named(&everything),
        );
        (
            scene.tree() != before,
            repair.unrestorable.len(),
            failed.len(),
        )
    };
    let rewrite = |copy: &Path, change: &dyn Fn(&mut Listing)| {
        let mut listing = Listing::read(copy).unwrap();
        change(&mut listing);
        fs::write(
            copy.join("listing.json"),
            serde_json::to_vec(&listing).unwrap(),
        )
        .unwrap();
    };
    let last_files = [files[1], files[2]].map(|path| StoredPath(path.into()));
    assert_eq!(changed(&|_| {}), (true, 0, 0));

    let leave_out = |listing: &mut Listing| {
        listing.files.retain(|path, _| !last_files.contains(path));
        listing.left_out.extend(last_files.clone());
    };
    assert_eq!(changed(&|copy| rewrite(copy, &leave_out)), (false, 2, 0));

    let damage = |listing: &mut Listing| {
        for path in &last_files {
            if let Some((_, listing::Substance::File { sha256, .. })) = listing.files.get_mut(path)
            {
                sha256.clear();
            }
        }
    };
    assert_eq!(changed(&|copy| rewrite(copy, &damage)), (false, 0, 2));
}

#[test]
fn a_set_that_changes_during_its_copy_is_known_to_be_torn() {
    let scene = Scene::new();
    for path in ["busy.db", "idle.db", "idle.db-shm"] {
        scene.write(path, "old");
    }
    let scan = scene.scan();
    scene.write("busy.db-wal", "new");
    scene.write("idle.db-shm", "read");
    let copy = scene.0.path().join("copy");
    let shelf = LatestCopy::of(&scene.trash(), &scan);
    let was_at_rest = shelf.copy(
        &scan,
        &BTreeSet::new(),
        &copy,
        CopyProgress::new(u64::MAX),
        Duration::MAX,
    );
    assert!(!was_at_rest.unwrap());
    assert_eq!(
        Listing::read(&copy).unwrap().torn,
        [StoredPath("busy.db".into())]
    );
}
