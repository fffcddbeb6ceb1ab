//! Works out which files need another owner before and after a restore.
//!
//! Containers leave files that belong to root or to a service's user, and an ordinary user cannot
//! write to those. So an undo has the engine hand them to the current user, restores them, and then
//! has the engine set the right owners.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::listing::{Listing, keeps_inode};
use super::restore_plan::RestorePlan;
use super::restorer::Restored;
use super::stat::FileStat;

const SETUID_AND_SETGID: u32 = 0o6000;

/// Paths, each with the owner and mode that it has or should get.
pub type Owners = BTreeMap<PathBuf, FileStat>;

/// Returns the files and directories of other users that the plan writes to, as they are now.
///
/// Returns none if the current user is root.
pub fn paths_to_take_over(listing: &Listing, plan: &RestorePlan) -> Owners {
    let user = rustix::process::geteuid().as_raw();
    let mut foreign = Owners::new();
    if user == 0 {
        return foreign;
    }

    for (path, current) in plan.changes() {
        if let Some(stat) = *current
            && keeps_inode(listing, path, *current)
            && stat.uid != user
        {
            foreign.insert(path.clone(), stat);
        }
        if let Some((dir, stat)) = nearest_existing_dir(&listing.root.0, path)
            && stat.uid != user
        {
            foreign.insert(dir.into(), stat);
        }
    }
    foreign
}

/// Returns the deepest directory above `path` that exists and is not reached through a symlink.
fn nearest_existing_dir<'a>(root: &Path, path: &'a Path) -> Option<(&'a Path, FileStat)> {
    let parents: Vec<&Path> = path.ancestors().skip(1).collect();
    let mut nearest = None;
    for dir in parents.into_iter().rev() {
        match FileStat::at(&root.join(dir)) {
            Some(stat) if stat.is_dir() => nearest = Some((dir, stat)),
            _ => break,
        }
    }
    nearest
}

/// Returns the same paths with the current user as their owner, and without setuid or setgid bits.
pub fn owned_by_current_user(foreign: &Owners) -> Owners {
    let mut owners = foreign.clone();
    for stat in owners.values_mut() {
        stat.uid = rustix::process::geteuid().as_raw();
        stat.gid = rustix::process::getegid().as_raw();
        stat.mode &= !SETUID_AND_SETGID;
    }
    owners
}

/// Returns the paths that have the wrong owner after a restore, each with the right one.
///
/// A restored path gets the owner in the copy. Any other gets its owner from before the undo, which
/// `original` holds.
pub fn owners_to_restore(listing: &Listing, original: Owners, restored: &Restored) -> Owners {
    let mut expected = original;
    for path in &restored.written {
        if let Some(copied) = listing.stat(path) {
            expected.insert(path.clone(), *copied);
        }
    }

    let mut to_change = Owners::new();
    for (path, mut stat) in expected {
        let Some(current) = FileStat::at(&listing.full_path(&path)) else {
            continue;
        };
        let has_wrong_owner = current.uid != stat.uid || current.gid != stat.gid;
        if has_wrong_owner && current.kind() == stat.kind() {
            stat.modified = current.modified;
            to_change.insert(path, stat);
        }
    }
    to_change
}
