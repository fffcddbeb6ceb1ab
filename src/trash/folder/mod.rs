//! Copies of a root's folders. A copy is a [`Listing`] and the packs that hold its files' content.
//! Copies share their packs by hard links, so a file is stored once until it changes.
//!
//! An undo makes a [`Comparison`] of the folder with a copy, picks a [`RestorePlan`] from it, and has [`restore`] write that.

mod compare;
mod listing;
pub mod owners;
mod repair;
mod restore;
mod scan;
mod sets;
mod shelf;
#[cfg(test)]
mod tests;

pub use compare::{Comparison, Item};
pub use listing::{Listing, ObservedChanges};
pub use repair::{Extent, RestorePlan};
pub use restore::{Restored, keeps_inode, restore};
pub use scan::{FileStat, Scan};
pub use sets::{FileSet, FileSets, SetKind, is_database_file};
pub use shelf::{LatestCopy, fingerprint_in};
pub(super) use shelf::{clear_shelves, sweep_shelves};
