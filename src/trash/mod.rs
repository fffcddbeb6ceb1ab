//! The trash: the on-disk store of the backups that `docker undo` restores from.
//!
//! It is a private directory with one numbered [`Backup`] for each step that lost something:
//!
//! ```text
//! 7/record.json               what backup 7 holds, and when it expires
//! 7/2-volume-shop_pg.json     an object's settings
//! 7/2-volume-shop_pg.tar.gz   its files
//! 7/1-folder-shop/            the copy of a host directory
//! shelves/HASH/               the latest copy of a host directory, for the next one to reuse
//! failed/HASH                 why the backup of an object failed recently
//! last                        the highest backup ID so far
//! swept                       touched by each sweep
//! NAME.lock                   locks between dtool processes
//! ```
//!
//! A backup exists once its `record.json` does, and that file is written last. So if dtool is
//! killed, a backup is either complete or is removed by the next sweep.
//!
//! These names and the JSON fields are a stored format: later releases must still read them.

mod archive;
mod backup;
pub mod directory;
mod failures;
mod files;
mod metadata;
mod space;
mod store;
mod stored_path;
mod tar_members;
#[cfg(test)]
mod tests;

pub use archive::{CopyProgress, GzipWriter, gzip_member, verify_archive};
pub use backup::{Backup, Dump, TrashItem};
pub use files::write_durably;
pub use metadata::{FileMetadata, TreeMetadata};
pub use space::{Space, bytes_in};
pub use store::Trash;
pub use stored_path::StoredPath;
pub use tar_members::{TarMember, each_member};

pub const DAY_SECONDS: u64 = 86_400;
