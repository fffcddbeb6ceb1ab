//! The trash: the on-disk store of the backups that `docker undo` restores from.
//!
//! It is a private directory with one numbered [`Backup`] for each step that could lose something:
//!
//! ```text
//! 7/record.json               what backup 7 holds, and when it expires
//! 7/2-volume-shop_pg.json     an object's settings
//! 7/2-volume-shop_pg.tar.gz   its files
//! 7/1-folder-shop/            what the step changed in a host directory
//! chunks/                     the files of all checkpoints, each part stored once
//! failed/HASH                 why the backup of an object failed recently
//! last                        the highest backup ID so far
//! swept, thinned              touched by each sweep, and by each thinning of the checkpoints
//! NAME.lock                   locks between dtool processes
//! ```
//!
//! What a step removes is copied into archives of its own. A volume or directory that the step can
//! only write to gets a *checkpoint*: a [`StoredTree`] in the [`chunks`] store.
//!
//! A backup exists once its `record.json` does, and that file is written last. So if dtool is
//! killed, a backup is either complete or is removed by the next sweep.
//!
//! These names and the JSON fields are a stored format: later releases must still read them.

mod archive;
mod backup;
pub mod chunks;
pub mod directory;
mod failures;
mod files;
mod metadata;
mod retention;
mod space;
mod store;
mod stored_path;
mod tar_members;
#[cfg(test)]
mod tests;

pub use archive::{CopyProgress, GzipWriter, decompress, gzip_member, verify_archive};
pub use backup::{Backup, Dump, Outcome, StoredTree, TrashItem};
pub use files::write_durably;
pub use metadata::{FileMetadata, TreeMetadata};
pub use space::{Space, bytes_in};
pub use store::Trash;
pub use stored_path::StoredPath;
pub use tar_members::{TarMember, each_member};

pub const DAY_SECONDS: u64 = 86_400;
