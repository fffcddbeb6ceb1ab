//! Selects which of a directory's differences from its copy an undo restores.
//!
//! dtool cannot know who changed a file. So an undo leaves alone what has changed since the step
//! ended, and needs approval for anything else that replaces content. A file set is restored as a
//! whole or not at all.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::compare::{Comparison, Item};
use super::listing::{Listing, ObservedChanges};
use super::scan::is_in_git_dir;
use super::sets::{FileSet, configures_host_program, is_regenerated};
use super::stat::FileStat;

/// Which differences to restore.
#[derive(Clone, Copy, PartialEq)]
pub enum RestoreScope<'a> {
    /// The damage that was recorded when the step ended.
    Seen,
    /// That, and what a container that was still running then has probably destroyed since.
    Suspected,
    /// Everything at or below these paths, which the user has named.
    Named(&'a [PathBuf]),
}

/// What an undo does in one directory. Each list is sorted by path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RestorePlan {
    /// What is restored.
    pub items: Vec<Item>,
    /// What is left alone because it has changed since the step.
    pub changed_since: Vec<PathBuf>,
    /// The sets that are left alone because their copy is incomplete or inconsistent.
    pub unrestorable: Vec<PathBuf>,
    /// What the step has changed, but is left alone because it may be a person's work.
    pub not_data: Vec<PathBuf>,
}

enum Decision {
    Restore,
    /// Someone may have edited it after the step, so it is only reported.
    ChangedSince,
    /// The step had nothing to do with it.
    Ignore,
}

impl RestorePlan {
    /// `comparison` is of the directory as it is now with the copy that `listing` describes.
    pub fn plan(
        listing: &Listing,
        observed: &ObservedChanges,
        comparison: &Comparison,
        extent: RestoreScope<'_>,
    ) -> Self {
        let damaged_items = damaged_item_paths(observed, comparison);
        let includes_suspected = extent == RestoreScope::Suspected && !observed.is_final;

        let mut plan = Self::default();
        for item in comparison.items() {
            let was_damaged = damaged_items.contains(item.path.as_path());
            let decision = if let RestoreScope::Named(paths) = extent {
                if is_named(&item, paths, comparison) {
                    Decision::Restore
                } else {
                    Decision::Ignore
                }
            } else if (was_damaged && is_unchanged_since_step(&item, observed))
                || (includes_suspected && looks_destroyed(&item, listing))
            {
                Decision::Restore
            } else if was_damaged || (includes_suspected && item.is_file_or_database_file()) {
                Decision::ChangedSince
            } else {
                Decision::Ignore
            };

            match decision {
                Decision::Restore if can_restore(&item, listing, comparison) => {
                    plan.items.push(item);
                }
                Decision::Restore => plan.unrestorable.push(item.path),
                Decision::ChangedSince => plan.changed_since.push(item.path),
                Decision::Ignore => {}
            }
        }
        plan
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Returns each path to restore, with what is there now.
    pub(super) fn changes(&self) -> impl Iterator<Item = &(PathBuf, Option<FileStat>)> {
        self.items.iter().flat_map(|item| &item.changes)
    }

    /// Returns the items that replace existing content, and so need approval.
    pub fn replacements(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.replaces_content)
    }

    /// Returns the paths to restore that no longer exist.
    pub fn missing(&self) -> impl Iterator<Item = &Path> {
        self.items.iter().flat_map(Item::missing)
    }

    /// Returns the part of the plan that only recreates missing files.
    ///
    /// That excludes a file whose directory has been replaced by something else.
    pub fn only_missing(&self) -> Self {
        let replaced: HashSet<&Path> = self
            .replacements()
            .map(|item| item.path.as_path())
            .collect();
        let replaces_nothing = |item: &&Item| {
            item.missing().count() == item.changes.len()
                && !item.path.ancestors().any(|path| replaced.contains(path))
        };
        Self {
            items: self
                .items
                .iter()
                .filter(replaces_nothing)
                .cloned()
                .collect(),
            ..Self::default()
        }
    }

    /// Leaves alone each item that would replace content other than a database's.
    pub fn keep_other_content(&mut self) {
        let replaces_other_content = |item: &mut Item| item.replaces_content && !item.is_database();
        let left_alone = self.items.extract_if(.., replaces_other_content);
        self.not_data = left_alone.map(|item| item.path).collect();
    }

    /// Returns the plan for the same items after a newer comparison.
    ///
    /// An item that replaces content only now is left alone, since nobody has approved that.
    pub fn updated(mut self, comparison: &Comparison) -> Self {
        let planned = std::mem::take(&mut self.items);
        for item in comparison.items() {
            let index = planned.binary_search_by(|earlier| earlier.path.cmp(&item.path));
            let Some(earlier) = index.ok().and_then(|index| planned.get(index)) else {
                continue;
            };
            if item.replaces_content && !earlier.replaces_content {
                self.changed_since.push(item.path);
            } else {
                self.items.push(item);
            }
        }
        self.changed_since.sort();
        self
    }

    /// Whether the damage is more than a person's everyday work explains.
    ///
    /// That is so if most files are missing, or if a critical file of git or dtool is affected.
    pub fn is_serious(&self, listing: &Listing) -> bool {
        // The first entry is the directory itself.
        let copied = listing.entries().skip(1);
        let total = copied.filter(|(path, _)| !is_in_git_dir(path)).count();
        let missing = self.missing().filter(|path| !is_in_git_dir(path)).count();
        missing * 2 > total || self.items.iter().any(is_critical)
    }
}

/// Returns the paths of the single files and of the sets that the step damaged.
fn damaged_item_paths<'a>(
    observed: &'a ObservedChanges,
    comparison: &'a Comparison,
) -> HashSet<&'a Path> {
    let paths = observed.damage.keys().map(|path| path.0.as_path());
    paths
        .map(|path| comparison.sets.of(path).map_or(path, |set| &set.path))
        .collect()
}

/// Whether an item is a broken repository, a git hook or a dtool policy file.
fn is_critical(item: &Item) -> bool {
    if let Some(set) = &item.set {
        return !set.is_database() && item.lacks_essential_file();
    }
    let is_hook = is_in_git_dir(&item.path) && item.path.iter().any(|part| part == "hooks");
    is_hook || item.path.ends_with(".dtool.toml")
}

/// Whether an item is at or below one of `paths`. Naming one file of a set names all of it.
fn is_named(item: &Item, paths: &[PathBuf], comparison: &Comparison) -> bool {
    let is_in_same_set =
        |path: &Path| item.set.is_some() && comparison.sets.of(path) == item.set.as_ref();
    paths
        .iter()
        .any(|path| item.path.starts_with(path) || is_in_same_set(path))
}

fn is_unchanged_since_step(item: &Item, observed: &ObservedChanges) -> bool {
    item.changes.iter().all(|(path, current)| {
        let is_irrelevant = item.set.is_some() && is_regenerated(path);
        is_irrelevant || observed.damage.get(path.as_path()) == Some(current)
    })
}

/// Whether a difference that arose after the step ended looks like damage rather than like work.
///
/// Databases and git delete files of their own as they work, so a set needs more than that.
fn looks_destroyed(item: &Item, listing: &Listing) -> bool {
    if item.lacks_essential_file() {
        return true;
    }
    let Some((path, current)) = item.changes.iter().find(|(path, _)| *path == item.path) else {
        return false;
    };
    let Some(current) = current else {
        return true;
    };
    let was_emptied = current.size == 0 && listing.stat(path).is_some_and(|stat| stat.size > 0);
    let has_shrunk = listing
        .stat(path)
        .is_some_and(|stat| current.size < stat.size);
    was_emptied
        || (item.is_database() && has_shrunk)
        || (item.set.is_none() && configures_host_program(path))
}

/// A set needs a complete copy, unless all of it is gone: then any copy is better than none.
fn can_restore(item: &Item, listing: &Listing, comparison: &Comparison) -> bool {
    let Some(set) = &item.set else {
        return true;
    };
    listing.has_complete_set(set)
        || (!item.replaces_content && are_all_files_missing(set, listing, comparison))
}

fn are_all_files_missing(set: &FileSet, listing: &Listing, comparison: &Comparison) -> bool {
    listing
        .entries_of(set)
        .filter(|(path, stat)| !stat.is_dir() && comparison.sets.of(path).is_some())
        .all(|(path, _)| comparison.differences.get(path) == Some(&None))
}
