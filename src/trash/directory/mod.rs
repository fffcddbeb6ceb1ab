//! Incremental copies of volumes, and of the host directories that containers can write to.
//!
//! A *copy* is a [`Listing`] of the files, whose content is in the chunk store. A volume's paths are
//! relative to the volume. A host directory's are relative to its *root*, the directory that the agent
//! may work in.
//!
//! A volume is compared with its copy as a [`Drift`], and is restored as a whole. A host directory is
//! also a person's work, so it is restored file by file:
//!
//! - To back up, [`Scan`] the directory and pass the scan to [`IncrementalCopy`].
//! - After the step, a [`Comparison`] of a new scan with the copy shows what the step damaged. That
//!   is stored as [`ObservedChanges`].
//! - An undo compares again, selects a [`RestorePlan`], and runs it with [`restore()`].
//!
//! Files that only work together, such as a database and its journal, form a [`FileSet`].

mod compare;
mod content;
mod copy;
mod drift;
mod export;
mod hard_links;
mod listing;
pub mod owners;
mod pages;
mod restore;
mod restore_plan;
mod restorer;
mod scan;
mod sets;
mod stat;
#[cfg(test)]
mod tests;

pub use compare::{Comparison, Item};
pub use copy::{Destination, FilesToRead, IncrementalCopy, stat_shows_changes, without_dots};
pub use drift::{Drift, holds_state, is_unchanged};
pub use export::tar_member;
pub(super) use listing::fingerprint_in;
pub use listing::{Differences, Listing, ObservedChanges, keeps_inode};
pub use restore::restore;
pub use restore_plan::{RestorePlan, RestoreScope};
pub use restorer::{ContentSource, Restored};
pub use scan::{MAX_FILES, Scan};
pub use sets::{FileSet, FileSets, SetKind, is_database_file};
pub use stat::FileStat;
