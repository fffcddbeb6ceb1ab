//! Copies of a root's folders. A copy is a [`Listing`] and the packs that hold its files' content.
//! Copies share their packs by hard links, so a file is stored once until it changes.

mod listing;
mod repair;
mod restore;
mod scan;
mod shelf;
#[cfg(test)]
mod tests;

pub use listing::{Aftermath, Listing};
pub use repair::{Extent, Repair};
pub use restore::restore;
pub use scan::{Scan, Stamp};
pub use shelf::{Shelf, fingerprint_in};
pub(super) use shelf::{clear_shelves, sweep_shelves};
