//! Analysis of a compose project: what its files reach, which containers are out of date, and what a command would lose.

mod context;
pub mod escapes;
pub mod lossless;
pub mod outdated;
pub mod stale;

pub use context::ProjectContext;
