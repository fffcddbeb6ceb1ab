//! The deduplicating store that holds the files of checkpoints.
//!
//! A [`Chunk`] is some data and a list of other chunks, and is stored once under the hash of both.
//! A file is a tree of chunks, and so is the listing of a whole volume or directory. Two checkpoints
//! thus share all that has not changed between them, down to parts of a file.
//!
//! Chunks are compressed, and appended to *packs*. A pack never changes once it is complete.
//!
//! ```text
//! chunks/catalog.json   the packs, each with the size and time that it had when it was written
//! chunks/NAME.pack      chunks, followed by their index
//! ```

mod catalog;
mod chunk;
mod pack;
mod store;
#[cfg(test)]
mod tests;
mod tree;

pub use chunk::{Chunk, ChunkId};
pub use store::{ChunkStore, Compaction};
pub use tree::{ChunkSink, HashOnly, Leaves, TreeReader, join, write_stream};
