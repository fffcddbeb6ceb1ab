//! Whose files a restore touches. Containers leave files that belong to root or to a service's user,
//! so a user who is not root borrows those through the engine, and gives them back afterwards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::listing::Listing;
use super::restore::{Restored, keeps_inode};
use super::restore_plan::RestorePlan;
use super::scan::FileStat;

/// By paths from the root, each with the owner and mode that it has or is to get.
pub type Owners = BTreeMap<PathBuf, FileStat>;

/// The files and folders of other users that the repair must write to, as they are now. None for root.
pub fn to_borrow(listing: &Listing, repair: &RestorePlan) -> Owners {
    let user = rustix::process::geteuid().as_raw();
    let mut foreign = Owners::new();
    if user == 0 {
        return foreign;
    }
    for (path, found) in repair.items.iter().flat_map(|item| &item.changes) {
        let itself = found.filter(|_| keeps_inode(listing, path, *found));
        let itself = itself.map(|stamp| (path.clone(), stamp));
        let written = [itself, nearest_folder(&listing.root.0, path)];
        foreign.extend(
            written
                .into_iter()
                .flatten()
                .filter(|(_, stamp)| stamp.uid != user),
        );
    }
    foreign
}

/// The deepest folder above a path that exists, and to which no link leads.
fn nearest_folder(root: &Path, path: &Path) -> Option<(PathBuf, FileStat)> {
    let from_root = Vec::from_iter(path.ancestors().skip(1)).into_iter().rev();
    let real_folder = |folder: &Path| {
        let stamp = FileStat::at(&root.join(folder)).filter(FileStat::is_folder)?;
        Some((folder.to_owned(), stamp))
    };
    from_root.map_while(real_folder).last()
}

/// The same files and folders, as this user's own.
pub fn as_own(foreign: &Owners) -> Owners {
    let own = |(path, stamp): (&PathBuf, &FileStat)| {
        let stamp = FileStat {
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
            mode: stamp.mode & !0o6000,
            ..*stamp
        };
        (path.clone(), stamp)
    };
    foreign.iter().map(own).collect()
}

/// What still has another owner than it should: that of the copy if it was restored, and else the one it was borrowed from.
pub fn to_give_back(listing: &Listing, mut borrowed: Owners, restored: &Restored) -> Owners {
    for path in &restored.written {
        borrowed.extend(listing.get(path).map(|(kept, _)| (path.clone(), *kept)));
    }
    let with_owner = |(path, wanted): (PathBuf, FileStat)| {
        let now = FileStat::at(&listing.root.0.join(&path))?;
        let differs = now.uid != wanted.uid || now.gid != wanted.gid;
        let stamp = FileStat {
            modified: now.modified,
            ..wanted
        };
        (differs && now.kind() == wanted.kind()).then_some((path, stamp))
    };
    borrowed.into_iter().filter_map(with_owner).collect()
}
