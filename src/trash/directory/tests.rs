//! Backs up, damages and restores real directories.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::content::Content;
use super::*;
use crate::trash::chunks::{HashOnly, write_stream};
use crate::trash::{CopyProgress, StoredPath, Trash};

/// A project root, a trash, and a directory `outside` that nothing may write to.
struct Fixture(tempfile::TempDir);

/// The mode and the content, or link target, of each path in the root.
type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

struct UndoResult {
    plan: RestorePlan,
    failed: BTreeSet<PathBuf>,
}

impl Fixture {
    fn new() -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        for name in ["root", "outside"] {
            fs::create_dir(fixture.0.path().join(name)).unwrap();
        }
        fixture
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("root").join(path)
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    fn write_all(&self, paths: &[&str], text: &str) {
        for path in paths {
            self.write(path, text);
        }
    }

    fn trash(&self) -> Trash {
        Trash::in_state_dir(&self.0.path().join("state"))
    }

    fn scan(&self) -> Scan {
        Scan::of(&self.path(""), &self.path(""), Path::new(""))
    }

    /// Updates the `previous` copy, and returns the new one as the store gives it back.
    fn back_up_after(&self, previous: Listing) -> Listing {
        let mut store = self.trash().open_store().unwrap();
        let mut copy = IncrementalCopy::new(previous);
        copy.listing.root = StoredPath(self.path(""));
        let files = copy.apply_scan(&self.scan(), |_| true);
        let mut destination = Destination {
            store: &mut store,
            progress: &CopyProgress::default(),
        };
        copy.read_from_disk(&self.path(""), files, &mut destination)
            .unwrap();
        let root = copy.listing.store(&mut store).unwrap();
        store.commit().unwrap();
        let loaded = Listing::load(&mut store, root).unwrap();
        assert_eq!(loaded, copy.listing);
        loaded
    }

    fn back_up(&self) -> Listing {
        self.back_up_after(Listing::default())
    }

    /// Returns what dtool records after a step whose containers have all exited.
    fn observe_finished_step(&self, listing: &Listing) -> ObservedChanges {
        ObservedChanges {
            is_final: true,
            was_job: true,
            ..self.observe_running_step(listing)
        }
    }

    /// Returns what dtool records after a step that leaves a container running.
    fn observe_running_step(&self, listing: &Listing) -> ObservedChanges {
        let items = Comparison::of(listing, &self.scan()).damage(listing, |_| false);
        let changes = items.into_iter().flat_map(|item| item.changes);
        ObservedChanges {
            is_final: false,
            was_job: false,
            damage: changes
                .map(|(path, current)| (StoredPath(path), current))
                .collect(),
        }
    }

    fn undo(
        &self,
        listing: &Listing,
        observed: &ObservedChanges,
        extent: RestoreScope<'_>,
    ) -> UndoResult {
        let comparison = Comparison::of(listing, &self.scan());
        let plan = RestorePlan::plan(listing, observed, &comparison, extent);
        let source = ContentSource {
            store: &mut self.trash().open_store().unwrap(),
            copy_dir: &self.0.path().join("version-1"),
        };
        let restored = restorer::write_back(source, listing, &plan);
        let failed = restored.failures.into_keys().collect();
        UndoResult { plan, failed }
    }

    fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::new();
        for entry in walkdir::WalkDir::new(self.path("")).into_iter().skip(1) {
            let path = entry.unwrap().path().to_owned();
            let content = match path.read_link() {
                Ok(target) => target.as_os_str().as_bytes().to_vec(),
                Err(_) => fs::read(&path).unwrap_or_default(),
            };
            let mode = path.symlink_metadata().unwrap().permissions().mode();
            let relative = path.strip_prefix(self.path("")).unwrap();
            snapshot.insert(relative.to_owned(), (mode, content));
        }
        snapshot
    }

    fn apply_all(&self, edits: &[(PathBuf, Edit)]) {
        for (path, edit) in edits {
            self.create_parents(path);
            self.apply(path, edit);
        }
    }

    /// Replaces whatever is in the way.
    fn create_parents(&self, path: &Path) {
        let parents: Vec<&Path> = path.ancestors().skip(1).collect();
        for parent in parents.into_iter().rev() {
            let dir = self.path(parent);
            if !dir.symlink_metadata().is_ok_and(|file| file.is_dir()) {
                remove_if_present(&dir);
                fs::create_dir(dir).unwrap();
            }
        }
    }

    fn apply(&self, path: &Path, edit: &Edit) {
        let path = self.path(path);
        let edits_in_place = match edit {
            Edit::Chmod(_) => true,
            Edit::Write(_) => path.symlink_metadata().is_ok_and(|file| file.is_file()),
            _ => false,
        };
        if !edits_in_place {
            remove_if_present(&path);
        }

        match edit {
            Edit::Write(bytes) => fs::write(path, bytes).unwrap(),
            Edit::CreateDir => fs::create_dir(path).unwrap(),
            Edit::LinkOutside => symlink(self.0.path().join("outside"), path).unwrap(),
            Edit::Chmod(mode) if !path.is_symlink() => {
                let _ = fs::set_permissions(path, fs::Permissions::from_mode(*mode));
            }
            Edit::Chmod(_) | Edit::Remove => {}
        }
    }
}

fn remove_if_present(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

#[derive(Clone, Debug)]
enum Edit {
    Write(Vec<u8>),
    CreateDir,
    LinkOutside,
    Chmod(u32),
    Remove,
}

fn edits(limit: usize) -> impl Strategy<Value = Vec<(PathBuf, Edit)>> {
    let names: [&[u8]; 5] = [b"a", b".env", b"new\nline %41", b"\xff\xfe", &[b'l'; 120]];
    let name = select(
        names
            .map(|name| OsStr::from_bytes(name).to_owned())
            .to_vec(),
    );
    let edit = prop_oneof![
        4 => prop::collection::vec(0..2_u8, 0..3).prop_map(Edit::Write),
        1 => Just(Edit::CreateDir),
        1 => Just(Edit::LinkOutside),
        1 => select(vec![0o700, 0o755, 0o1777]).prop_map(Edit::Chmod),
        2 => Just(Edit::Remove),
    ];
    let path = prop::collection::vec(name, 1..4).prop_map(PathBuf::from_iter);
    prop::collection::vec((path, edit), 0..limit)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]
    #[test]
    fn an_undo_restores_what_the_step_damaged_and_preserves_later_edits(
        first_edits in edits(20),
        second_edits in edits(20),
        step_edits in edits(10),
        later_edits in edits(4),
    ) {
        let fixture = Fixture::new();
        // The second copy takes its unchanged files from the first.
        fixture.apply_all(&first_edits);
        let first = fixture.back_up();
        fixture.apply_all(&second_edits);
        let before_step = fixture.snapshot();
        let listing = fixture.back_up_after(first);

        fixture.apply_all(&step_edits);
        let after_step = fixture.snapshot();
        let observed = fixture.observe_finished_step(&listing);

        fixture.apply_all(&later_edits);
        let before_undo = fixture.snapshot();
        let failed = fixture.undo(&listing, &observed, RestoreScope::Seen).failed;
        let after_undo = fixture.snapshot();

        let was_edited_later = |path: &Path| {
            let overlaps = |edited: &Path| edited.starts_with(path) || path.starts_with(edited);
            later_edits.iter().any(|(edited, _)| overlaps(edited))
                || path.ancestors().any(|above| after_step.get(above) != before_undo.get(above))
        };
        for (path, original) in &before_step {
            if !was_edited_later(path) {
                prop_assert_eq!(after_undo.get(path), Some(original), "{:?}", path);
                prop_assert!(!failed.contains(path));
            }
        }

        let is_moved_aside = |path: &Path| path.to_string_lossy().contains(".replaced-");
        for (path, edited) in &before_undo {
            if after_step.get(path) != Some(edited) {
                let is_preserved = after_undo.iter().any(|(new_path, file)| {
                    file == edited && (new_path == path || is_moved_aside(new_path))
                });
                prop_assert!(is_preserved || fixture.path(path).is_dir(), "{:?}", path);
            }
        }
        prop_assert_eq!(fixture.0.path().join("outside").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_file_is_stored_once_until_it_changes() {
    let fixture = Fixture::new();
    let noise: String = (0..4000)
        .map(|number| crate::base::sha256(&number.to_string()))
        .collect();
    fixture.write("large", &noise);
    let generated = ["node_modules/a/index.js", "env/pyvenv.cfg", "target/app"];
    fixture.write_all(&generated, &noise);
    fixture.write("Cargo.toml", "");
    fixture.back_up();
    let first_size = fixture.trash().size();
    assert!((100_000..300_000).contains(&first_size), "{first_size}");

    fixture.back_up();
    fixture.write("large", &noise);
    fixture.write("small", "new");
    let listing = fixture.back_up();
    assert!(fixture.trash().size() < first_size + 4000);

    fs::remove_file(fixture.path("large")).unwrap();
    let observed = fixture.observe_finished_step(&listing);
    fixture.undo(&listing, &observed, RestoreScope::Seen);
    assert_eq!(fs::read_to_string(fixture.path("large")).unwrap(), noise);
}

#[test]
fn after_a_container_that_kept_running_only_what_looks_destroyed_is_restored() {
    let fixture = Fixture::new();
    let files = [
        "edited",
        "gone",
        "emptied",
        ".git/HEAD",
        ".git/refs/heads/packed",
        ".git/refs/heads/node_modules/x",
        ".git/config",
        "db/PG_VERSION",
        "db/wal",
    ];
    fixture.write_all(&files, "old");
    let listing = fixture.back_up();
    let observed = fixture.observe_running_step(&listing);

    fixture.write_all(&["edited", ".git/hooks/pre-commit", ".git/config"], "new");
    fixture.write("emptied", "");
    for path in ["gone", ".git/refs/heads/packed", "db/wal"] {
        fs::remove_file(fixture.path(path)).unwrap();
    }
    let plan = fixture
        .undo(&listing, &observed, RestoreScope::Suspected)
        .plan;
    let missing: Vec<&Path> = plan.missing().collect();
    let replaced: Vec<&Path> = plan.replacements().map(|item| &*item.path).collect();
    assert_eq!(missing, [Path::new("gone")]);
    assert_eq!(plan.changed_since, [Path::new("edited")]);
    assert_eq!(
        replaced,
        [".git/config", ".git/hooks/pre-commit", "emptied"].map(Path::new)
    );
    assert!(!fixture.path(".git/hooks/pre-commit").exists());

    for dir in [".git", "db"] {
        fs::remove_dir_all(fixture.path(dir)).unwrap();
    }
    fixture.undo(&listing, &observed, RestoreScope::Suspected);
    fixture.undo(&listing, &observed, RestoreScope::Named(&["edited".into()]));
    for path in files {
        assert_eq!(
            fs::read_to_string(fixture.path(path)).unwrap(),
            "old",
            "{path}"
        );
    }
}

#[derive(Debug, PartialEq)]
struct SetsOutcome {
    has_written: bool,
    unrestorable: usize,
    failed: usize,
}

/// Backs up two sets, lets `tamper` edit the listing, modifies all their files, and undoes that.
fn undo_two_sets(tamper: impl Fn(&mut Listing)) -> SetsOutcome {
    let files = [
        "app.sqlite",
        "app.sqlite-wal",
        "store/MANIFEST-000002",
        "store/000003.log",
    ];
    let fixture = Fixture::new();
    fixture.write_all(&files, "old");
    let mut listing = fixture.back_up();
    tamper(&mut listing);

    fixture.write_all(&files, "newer");
    let before_undo = fixture.snapshot();
    let observed = fixture.observe_finished_step(&listing);
    let everything = [PathBuf::new()];
    let result = fixture.undo(&listing, &observed, RestoreScope::Named(&everything));
    SetsOutcome {
        has_written: fixture.snapshot() != before_undo,
        unrestorable: result.plan.unrestorable.len(),
        failed: result.failed.len(),
    }
}

#[test]
fn a_set_is_left_alone_unless_all_of_it_can_be_restored() {
    let one_file_of_each =
        ["app.sqlite-wal", "store/MANIFEST-000002"].map(|path| StoredPath(path.into()));

    let intact = undo_two_sets(|_| {});
    assert_eq!(
        intact,
        SetsOutcome {
            has_written: true,
            unrestorable: 0,
            failed: 0
        }
    );

    let incomplete = undo_two_sets(|listing| {
        listing
            .files
            .retain(|path, _| !one_file_of_each.contains(path));
        listing.left_out.extend(one_file_of_each.clone());
    });
    assert_eq!(
        incomplete,
        SetsOutcome {
            has_written: false,
            unrestorable: 2,
            failed: 0
        }
    );

    let corrupt = undo_two_sets(|listing| {
        for path in &one_file_of_each {
            let (not_stored, _) = write_stream(&mut HashOnly, &b"other"[..]).unwrap();
            listing.files.get_mut(path).unwrap().1 = Content::Chunks(not_stored);
        }
    });
    assert_eq!(
        corrupt,
        SetsOutcome {
            has_written: false,
            unrestorable: 0,
            failed: 2
        }
    );
}

#[test]
fn a_file_in_an_archive_of_version_1_is_restored_unless_it_is_damaged() {
    let fixture = Fixture::new();
    fixture.write_all(&["intact", "damaged"], "old");
    let mut listing = fixture.back_up();
    let copy_dir = fixture.0.path().join("version-1");
    fs::create_dir(&copy_dir).unwrap();
    let archived = std::process::Command::new("tar")
        .arg("-czf")
        .arg(copy_dir.join("a.tar.gz"))
        .args(["intact", "damaged"])
        .current_dir(fixture.path(""))
        .status();
    assert!(archived.unwrap().success());
    for (path, text) in [("intact", "old"), ("damaged", "other")] {
        listing.files.get_mut(Path::new(path)).unwrap().1 = Content::File {
            pack: "a.tar.gz".into(),
            sha256: crate::base::sha256(text),
        };
        fs::remove_file(fixture.path(path)).unwrap();
    }

    let observed = fixture.observe_finished_step(&listing);
    let failed = fixture.undo(&listing, &observed, RestoreScope::Seen).failed;
    assert_eq!(fs::read_to_string(fixture.path("intact")).unwrap(), "old");
    assert_eq!(failed, ["damaged".into()].into());
}

#[test]
fn only_a_file_of_data_that_is_deleted_or_shrinks_counts_as_a_loss() {
    let fixture = Fixture::new();
    let page = "x".repeat(8192);
    let routine = [
        "pg_wal/0001",
        "base/5/pg_internal.init",
        "base/pgsql_tmp/a",
        "postmaster.pid",
        "log/server.log",
    ];
    fixture.write_all(&routine, &page);
    fixture.write_all(&["PG_VERSION", "base/5/16384", "base/5/16385"], &page);
    let listing = fixture.back_up();
    let drift = || {
        let drift = Drift::of(&listing, &fixture.scan(), |_| false);
        (drift.has_changed, drift.lost_files)
    };

    fixture.write("log/server.log", "");
    assert_eq!(drift(), (false, 0));
    fixture.write_all(&routine, "");
    assert_eq!(drift(), (true, 0));
    fixture.write("base/5/16384", "");
    fs::remove_file(fixture.path("base/5/16385")).unwrap();
    assert_eq!(drift(), (true, 2));
}
