//! Copies of a root's folders. A copy is a [`Listing`] and the packs that hold its files' content.
//! Copies share their packs by hard links, so a file is stored once until it changes.
//!
//! An undo makes a [`Comparison`] of the folder with a copy, picks a [`RestorePlan`] from it, and has [`restore`] write that.

mod compare;
mod latest_copy;
mod listing;
pub mod owners;
mod restore;
mod restore_plan;
mod scan;
mod sets;
#[cfg(test)]
mod tests;

pub use compare::{Comparison, Item};
pub use latest_copy::{LatestCopy, fingerprint_in};
pub(super) use latest_copy::{clear_shelves, sweep_shelves};
pub use listing::{Listing, ObservedChanges};
pub use restore::{Restored, keeps_inode, restore};
pub use restore_plan::{Extent, RestorePlan};
pub use scan::{FileStat, Scan};
pub use sets::{FileSet, FileSets, SetKind, is_database_file};
