//! Which of a folder's differences an undo takes back.
//!
//! dtool cannot know who changed a file. So an undo leaves alone what has changed since its step, and
//! whatever else replaces content needs a yes. A file set is taken whole or not at all.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::compare::{Comparison, Item};
use super::listing::{Listing, ObservedChanges};
use super::scan::is_in_git;
use super::sets::{FileSet, gives_orders, is_rebuilt};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent<'a> {
    /// What the step was seen to do.
    Seen,
    /// Also what a container that outlasted the step may have done.
    Suspected,
    /// Whatever differs at or below these paths from the root.
    Named(&'a [PathBuf]),
}

/// Each list is in the order of its paths.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RestorePlan {
    /// What is restored.
    pub items: Vec<Item>,
    /// It has changed since the step, and stays as it is.
    pub changed_since: Vec<PathBuf>,
    /// Sets that stay as they are, since the copy does not have them whole.
    pub unrestorable: Vec<PathBuf>,
}

enum Treatment {
    Restore,
    Spare,
    /// The step had nothing to do with it.
    Ignore,
}

impl RestorePlan {
    pub fn plan(
        listing: &Listing,
        aftermath: &ObservedChanges,
        now: &Comparison,
        extent: Extent<'_>,
    ) -> Self {
        let harmed = aftermath.harm.keys().map(|path| path.0.as_path());
        let harmed = harmed.map(|path| now.sets.of(path).map_or(path, |set| &set.path));
        let harmed = HashSet::<&Path>::from_iter(harmed);
        let suspects = extent == Extent::Suspected && !aftermath.is_over;
        let mut repair = Self::default();
        for item in now.items() {
            let was_harmed = harmed.contains(&*item.path);
            let treatment = match extent {
                Extent::Named(names) if is_named(&item, names, now) => Treatment::Restore,
                Extent::Named(_) => Treatment::Ignore,
                _ if was_harmed && is_as_left(&item, aftermath) => Treatment::Restore,
                _ if suspects && looks_lost(&item, listing) => Treatment::Restore,
                _ if was_harmed || suspects && item.set.is_none() => Treatment::Spare,
                _ => Treatment::Ignore,
            };
            match treatment {
                Treatment::Restore if !can_restore(&item, listing, now) => {
                    repair.unrestorable.push(item.path)
                }
                Treatment::Restore => repair.items.push(item),
                Treatment::Spare => repair.changed_since.push(item.path),
                Treatment::Ignore => {}
            }
        }
        repair
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The items that need a yes.
    pub fn replacements(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.replaces_content)
    }

    pub fn missing(&self) -> impl Iterator<Item = &Path> {
        self.items.iter().flat_map(Item::missing)
    }

    /// The part that only brings back what is missing. A file cannot come back while something else has the place of its folder.
    pub fn only_missing(&self) -> Self {
        let replaced = HashSet::<&Path>::from_iter(self.replacements().map(|item| &*item.path));
        let is_free = |item: &&Item| {
            item.missing().count() == item.changes.len()
                && !item.path.ancestors().any(|path| replaced.contains(path))
        };
        Self {
            items: self.items.iter().filter(is_free).cloned().collect(),
            ..Self::default()
        }
    }

    /// The same repair after a later comparison. It replaces no content that this one does not.
    pub fn updated(mut self, now: &Comparison) -> Self {
        let planned = std::mem::take(&mut self.items);
        for item in now.items() {
            let at = planned.binary_search_by(|earlier| earlier.path.cmp(&item.path));
            match at.ok().and_then(|at| planned.get(at)) {
                Some(earlier) if item.replaces_content && !earlier.replaces_content => {
                    self.changed_since.push(item.path)
                }
                Some(_) => self.items.push(item),
                None => {}
            }
        }
        self.changed_since.sort();
        self
    }

    /// More than a person's everyday work explains: most files are gone, or git's or dtool's own are touched.
    pub fn is_grave(&self, listing: &Listing) -> bool {
        let below_top = listing.entries().skip(1);
        let all = below_top.filter(|(path, _)| !is_in_git(path)).count();
        let missing = self.missing().filter(|path| !is_in_git(path)).count();
        let is_vital = |item: &Item| match &item.set {
            Some(set) => !set.is_database() && item.has_lost_its_base(),
            None => {
                let is_hook = is_in_git(&item.path) && item.path.iter().any(|part| part == "hooks");
                is_hook || item.path.ends_with(".dtool.toml")
            }
        };
        missing * 2 > all || self.items.iter().any(is_vital)
    }
}

/// To name one file of a set is to name all of it.
fn is_named(item: &Item, names: &[PathBuf], now: &Comparison) -> bool {
    let names_its_set = |name: &Path| item.set.is_some() && now.sets.of(name) == item.set.as_ref();
    let mut names = names.iter();
    names.any(|name| item.path.starts_with(name) || names_its_set(name))
}

fn is_as_left(item: &Item, aftermath: &ObservedChanges) -> bool {
    let mut changes = item.changes.iter();
    changes.all(|(path, found)| {
        let is_set_rebuilding = item.set.is_some() && is_rebuilt(path);
        is_set_rebuilding || aftermath.harm.get(path.as_path()) == Some(found)
    })
}

/// For a difference that nobody saw arise. A database and git delete files of their own as they work.
fn looks_lost(item: &Item, listing: &Listing) -> bool {
    if item.set.is_some() && item.has_lost_its_base() {
        return true;
    }
    let own_change = item.changes.iter().find(|(path, _)| *path == item.path);
    match own_change {
        Some((_, None)) => true,
        Some((path, Some(found))) => {
            let had_content = listing.get(path).is_some_and(|(kept, _)| kept.size > 0);
            found.size == 0 && had_content || item.set.is_none() && gives_orders(path)
        }
        None => false,
    }
}

/// A set whose files may not fit together is still better than none at all.
fn can_restore(item: &Item, listing: &Listing, now: &Comparison) -> bool {
    let Some(set) = &item.set else {
        return true;
    };
    listing.has_whole(set) || is_wholly_gone(item, set, listing, now)
}

fn is_wholly_gone(item: &Item, set: &FileSet, listing: &Listing, now: &Comparison) -> bool {
    let files = listing
        .entries_of(set)
        .filter(|(_, kept)| !kept.is_folder());
    let mut members = files.filter(|(path, _)| now.sets.of(path).is_some());
    !item.replaces_content && members.all(|(path, _)| now.differences.get(path) == Some(&None))
}
