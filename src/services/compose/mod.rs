//! Analyzes a compose project: how its files leave the sandbox, which of its containers are out of
//! date, and whether a command would lose anything.
//!
//! A project whose `config` is null is known only by its name: no compose file was read for it.

mod context;
pub mod escapes;
pub mod lossless;
pub mod outdated;
pub mod stale;

pub use context::ProjectContext;
