//! Finds how a directory differs from its copy, and which of the differences count as damage.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::listing::{Differences, Listing};
use super::scan::Scan;
use super::sets::{FileSet, FileSets, SetKind, configures_host_program, is_regenerated};
use super::stat::FileStat;
use crate::trash::StoredPath;

/// A running database server deletes some of its own files all the time. That is normal for up to
/// one in this many of them, or up to [`MAX_ROUTINE_DELETIONS`] if that is more.
const FILES_PER_ROUTINE_DELETION: usize = 20;
const MAX_ROUTINE_DELETIONS: usize = 10;

/// The differences between a copy and a later scan of the same directory.
pub struct Comparison {
    /// What is missing or modified. A new file is included only if it belongs to a file set of the
    /// copy or configures a program on the host. Other new files do no damage.
    pub differences: Differences,
    /// The differences that are only in the mode or owner.
    same_content: HashSet<PathBuf>,
    /// The file sets in the copy and in the scan.
    pub sets: FileSets,
}

/// The unit of a restore: a single file or a whole file set that differs from the copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// The path of the file or of the set.
    pub path: PathBuf,
    pub set: Option<FileSet>,
    /// Each path that differs, with what is there now. `None` means it is missing.
    pub changes: Vec<(PathBuf, Option<FileStat>)>,
    /// Restoring it overwrites or removes content that is there now.
    pub replaces_content: bool,
}

impl Comparison {
    /// Reads a file's content only if its stat differs while its type and size are the same.
    pub fn of(listing: &Listing, scan: &Scan) -> Self {
        let mut comparison = Self {
            differences: Differences::new(),
            same_content: HashSet::new(),
            sets: FileSets::find(listing.entries().chain(scan.entries())),
        };

        let mut unmatched: HashMap<&Path, &FileStat> = scan.entries().collect();
        for (stored_path, (copied, content)) in &listing.files {
            let path = stored_path.0.as_path();
            let current = match unmatched.remove(path) {
                Some(stat) => Some(*stat),
                None if scan.may_have_missed(path) => FileStat::at(&listing.full_path(path)),
                None => None,
            };
            if current == Some(*copied) {
                continue;
            }

            if let Some(current) = current
                && current.kind() == copied.kind()
                && current.size == copied.size
                && content.matches_file(&listing.full_path(path))
            {
                if copied.has_same_mode_owner_and_size(&current) {
                    continue;
                }
                comparison.same_content.insert(path.into());
            }
            comparison.differences.insert(stored_path.clone(), current);
        }

        for (path, stat) in unmatched {
            comparison.add_new_file(listing, path, stat);
        }
        comparison
    }

    /// Records a path that the copy does not have, if it can do damage.
    fn add_new_file(&mut self, listing: &Listing, path: &Path, stat: &FileStat) {
        let can_do_damage = match self.sets.of(path) {
            Some(set) => listing.entries_of(set).next().is_some(),
            None => !stat.is_dir() && configures_host_program(path),
        };
        if can_do_damage && !listing.is_left_out(path) {
            let path = StoredPath(path.into());
            self.differences.insert(path, Some(*stat));
        }
    }

    /// Groups the differences into items, sorted by path.
    pub fn items(&self) -> Vec<Item> {
        let mut items = BTreeMap::<&Path, Item>::new();
        for (StoredPath(path), current) in &self.differences {
            let set = self.sets.of(path);
            let item_path = set.map_or(path, |set| &set.path);
            let item = items.entry(item_path).or_insert_with(|| Item {
                path: item_path.clone(),
                set: set.cloned(),
                changes: Vec::new(),
                replaces_content: false,
            });
            item.changes.push((path.clone(), *current));
            item.replaces_content |= current.is_some() && !self.same_content.contains(path);
        }
        items.into_values().collect()
    }

    /// Returns the items that count as damage, as opposed to the normal work of a program.
    ///
    /// `has_running_server` says whether a running server writes to a database directory.
    pub fn damage(
        &self,
        listing: &Listing,
        has_running_server: impl Fn(&FileSet) -> bool,
    ) -> Vec<Item> {
        let mut items = self.items();
        items.retain(|item| match &item.set {
            Some(set) if set.kind == SetKind::DatabaseDirectory && has_running_server(set) => {
                item.lacks_essential_file() || item.lacks_many_files(listing, set)
            }
            Some(_) => item.has_significant_change(listing),
            None => true,
        });

        if items.iter().all(Item::is_log_or_pid_write) {
            items.clear();
        }
        items
    }
}

impl Item {
    /// Returns the paths that are in the copy and no longer exist.
    pub fn missing(&self) -> impl Iterator<Item = &Path> {
        self.changes
            .iter()
            .filter(|(_, current)| current.is_none())
            .map(|(path, _)| path.as_path())
    }

    pub fn is_database(&self) -> bool {
        self.set.as_ref().is_some_and(FileSet::is_database)
    }

    pub(super) fn is_file_or_database_file(&self) -> bool {
        let set = self.set.as_ref();
        set.is_none_or(|set| set.kind == SetKind::DatabaseFile)
    }

    /// Whether data was deleted or has shrunk, or a program on the host would now act differently.
    pub fn is_loss(&self, listing: &Listing) -> bool {
        let has_shrunk = |path: &Path, current: &FileStat| {
            let copied = listing.stat(path);
            copied
                .is_some_and(|copied| current.size < copied.size || current.kind() != copied.kind())
        };
        self.changes.iter().any(|(path, current)| {
            // A database empties and deletes its journals as it works.
            let is_journal = self.is_file_or_database_file() && *path != self.path;
            let is_smaller = current.is_none_or(|current| has_shrunk(path, &current));
            (is_smaller && !is_journal && !is_regenerated(path)) || configures_host_program(path)
        })
    }

    /// Whether this is a set that lacks a file which its own program would never delete.
    pub fn lacks_essential_file(&self) -> bool {
        let Some(set) = &self.set else {
            return false;
        };
        self.missing().any(|path| set.is_essential(path))
    }

    fn lacks_many_files(&self, listing: &Listing, set: &FileSet) -> bool {
        let routine_deletions = listing.entries_of(set).count() / FILES_PER_ROUTINE_DELETION;
        self.missing().count() > routine_deletions.max(MAX_ROUTINE_DELETIONS)
    }

    /// Whether a set has changed more than opening a database or fetching into a repository
    /// explains. Those add files, but modify none that matters.
    fn has_significant_change(&self, listing: &Listing) -> bool {
        let is_database = self.is_database();
        self.changes.iter().any(|(path, current)| match current {
            None => true,
            Some(_) if is_regenerated(path) => false,
            Some(stat) => listing.get(path).is_some() || (is_database && stat.size > 0),
        })
    }

    /// Any app writes its log and its PID file.
    fn is_log_or_pid_write(&self) -> bool {
        let extension = self.path.extension().unwrap_or_default();
        (extension == "log" || extension == "pid") && self.missing().next().is_none()
    }
}
