//! How a folder differs from a copy of it, and which of that a step should answer for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::listing::{Differences, Listing, holds, is_alike};
use super::scan::{FileStat, Scan};
use super::sets::{FileSet, FileSets, SetKind, gives_orders, is_rebuilt};
use crate::trash::stored_path::StoredPath;

/// A running database server deletes a few of its files all the time, but not one in so many.
const SERVER_TURNOVER: usize = 20;
const MAX_ROUTINE_DELETIONS: usize = 10;

pub struct Comparison {
    /// What is gone or altered, and what is new in a file set or gives orders. Other new files harm nothing.
    pub differences: Differences,
    /// Those of the differences that have only another mode or owner.
    same_content: HashSet<PathBuf>,
    pub sets: FileSets,
}

/// A file that stands alone or a whole set, with its differences.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// From the root.
    pub path: PathBuf,
    pub set: Option<FileSet>,
    /// Each path with what is there now.
    pub changes: Vec<(PathBuf, Option<FileStat>)>,
    /// To restore it overwrites or removes content that is there now.
    pub replaces_content: bool,
}

impl Comparison {
    pub fn of(listing: &Listing, now: &Scan) -> Self {
        let mut comparison = Self {
            differences: Differences::new(),
            same_content: HashSet::new(),
            sets: FileSets::among(listing.entries().chain(now.entries())),
        };
        let mut unmatched = HashMap::<&Path, &FileStat>::from_iter(now.entries());
        for (path, (kept, substance)) in &listing.files {
            let full = || listing.root.0.join(&path.0);
            let found = match unmatched.remove(&*path.0) {
                None if now.is_blind_to(&path.0) => FileStat::at(&full()),
                found => found.copied(),
            };
            if found == Some(*kept) {
                continue;
            }
            if let Some(found) = found
                && found.kind() == kept.kind()
                && found.size == kept.size
                && holds(&full(), substance)
            {
                if is_alike(kept, &found) {
                    continue;
                }
                comparison.same_content.insert(path.0.clone());
            }
            comparison.differences.insert(path.clone(), found);
        }
        for (path, stamp) in unmatched {
            let matters = match comparison.sets.of(path) {
                Some(set) => listing.entries_of(set).next().is_some(),
                None => !stamp.is_folder() && gives_orders(path),
            };
            if matters && !listing.has_left_out(path) {
                let path = StoredPath(path.into());
                comparison.differences.insert(path, Some(*stamp));
            }
        }
        comparison
    }

    /// In the order of their paths.
    pub fn items(&self) -> Vec<Item> {
        let mut items = BTreeMap::<&Path, Item>::new();
        for (StoredPath(path), found) in &self.differences {
            let set = self.sets.of(path);
            let name = set.map_or(path, |set| &set.path);
            let item = items.entry(name).or_insert_with(|| Item {
                path: name.clone(),
                set: set.cloned(),
                changes: Vec::new(),
                replaces_content: false,
            });
            item.changes.push((path.clone(), *found));
            item.replaces_content |= found.is_some() && !self.same_content.contains(path);
        }
        items.into_values().collect()
    }

    /// The differences that a step should answer for. `is_served` tells the database folders that a running server writes to.
    pub fn harm(&self, listing: &Listing, is_served: impl Fn(&FileSet) -> bool) -> Vec<Item> {
        let mut items = self.items();
        items.retain(|item| match &item.set {
            Some(set) if set.kind == SetKind::DatabaseFolder && is_served(set) => {
                item.has_lost_its_base() || item.has_lost_many_files(listing, set)
            }
            Some(_) => item.differs_in_earnest(listing),
            None => true,
        });
        if items.iter().all(Item::is_routine) {
            items.clear();
        }
        items
    }
}

impl Item {
    pub fn missing(&self) -> impl Iterator<Item = &Path> {
        let missing = self.changes.iter().filter(|(_, found)| found.is_none());
        missing.map(|(path, _)| path.as_path())
    }

    /// Whether a set lacks a file that its own program would never delete.
    pub fn has_lost_its_base(&self) -> bool {
        let lacks = |set: &FileSet| self.missing().any(|path| set.depends_on(path));
        self.set.as_ref().is_some_and(lacks)
    }

    fn has_lost_many_files(&self, listing: &Listing, set: &FileSet) -> bool {
        let routine = listing.entries_of(set).count() / SERVER_TURNOVER;
        self.missing().count() > routine.max(MAX_ROUTINE_DELETIONS)
    }

    /// To open a database or to fetch into a repository adds files, and alters none that matters.
    fn differs_in_earnest(&self, listing: &Listing) -> bool {
        let is_database = self.set.as_ref().is_some_and(FileSet::is_database);
        self.changes.iter().any(|(path, found)| match found {
            None => true,
            Some(_) if is_rebuilt(path) => false,
            Some(found) => listing.get(path).is_some() || is_database && found.size > 0,
        })
    }

    /// Any app writes its log and its PID file.
    fn is_routine(&self) -> bool {
        let extension = self.path.extension().unwrap_or_default();
        (extension == "log" || extension == "pid") && self.missing().next().is_none()
    }
}
