//! Incremental backups of the host directories that containers can write to.
//!
//! A *root* is a directory that the agent may work in. Unless noted otherwise, the paths in this
//! module are relative to their root.
//!
//! A *copy* is the backup of one directory: a [`Listing`] of its files, and *packs*, which are
//! archives of their content. Copies share packs through hard links, so a file is stored only once
//! until it changes.
//!
//! - To back up, [`Scan`] the directory and pass the scan to [`LatestCopy`].
//! - After the step, a [`Comparison`] of a new scan with the copy shows what the step damaged. That
//!   is stored as [`ObservedChanges`].
//! - An undo compares again, selects a [`RestorePlan`], and runs it with [`restore()`].
//!
//! Files that only work together, such as a database and its journal, form a [`FileSet`].

mod compare;
mod content;
mod hard_links;
mod latest_copy;
mod listing;
pub mod owners;
mod pack;
mod restore;
mod restore_plan;
mod restorer;
mod scan;
mod sets;
mod stat;
#[cfg(test)]
mod tests;

pub use compare::{Comparison, Item};
pub use latest_copy::{Consistency, LatestCopy, fingerprint_in};
pub(super) use latest_copy::{remove_expired_latest_copies, remove_latest_copies};
pub use listing::{Listing, ObservedChanges, keeps_inode};
pub use restore::restore;
pub use restore_plan::{RestorePlan, RestoreScope};
pub use restorer::Restored;
pub use scan::Scan;
pub use sets::{FileSet, FileSets, SetKind, is_database_file};
pub use stat::FileStat;
