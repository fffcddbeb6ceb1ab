//! Sequences of chunks, stored as trees so that a change rewrites only the path to the root.
//!
//! A chunk with data is a leaf, whatever its children. A chunk without data stands for the sequence
//! of its children.

use std::io::{self, Cursor, Read};

use super::chunk::{Chunk, ChunkId, encode};
use super::store::ChunkStore;

/// Files are cut at fixed offsets. Databases change pages in place and logs grow at their end, so
/// neither moves its data, and finding cuts by content would only lengthen a pause.
const FILE_CHUNK_BYTES: u64 = 64 << 10;
/// About this many chunks have one parent.
const AVERAGE_CHILDREN: u8 = 32;
const MAX_CHILDREN: usize = 256;

/// What takes the chunks of a tree.
pub trait ChunkSink {
    fn put(&mut self, children: &[ChunkId], data: &[u8]) -> io::Result<ChunkId>;
}

/// Stores nothing. It gives the ID that a file would have, for comparing it with a stored one.
pub struct HashOnly;

impl ChunkSink for HashOnly {
    fn put(&mut self, children: &[ChunkId], data: &[u8]) -> io::Result<ChunkId> {
        Ok(ChunkId::of(&encode(children, data)))
    }
}

/// Stores all that `reader` gives. Returns the ID of its tree, and its length.
pub fn write_stream(
    sink: &mut impl ChunkSink,
    mut reader: impl Read,
) -> io::Result<(ChunkId, u64)> {
    let mut leaves = Vec::new();
    let mut length = 0;
    let mut data = Vec::with_capacity(FILE_CHUNK_BYTES as usize);
    loop {
        data.clear();
        let count = (&mut reader)
            .take(FILE_CHUNK_BYTES)
            .read_to_end(&mut data)? as u64;
        if count > 0 {
            leaves.push(sink.put(&[], &data)?);
            length += count;
        }
        if count < FILE_CHUNK_BYTES {
            return Ok((join(sink, leaves)?, length));
        }
    }
}

/// Returns the root of a tree with these leaves.
///
/// A parent ends after a child with a certain ID, so an insertion leaves the other parents the same.
pub fn join(sink: &mut impl ChunkSink, mut level: Vec<ChunkId>) -> io::Result<ChunkId> {
    loop {
        match level.as_slice() {
            [] => return sink.put(&[], &[]),
            [root] => return Ok(*root),
            _ => {}
        }
        let mut parents = Vec::new();
        let mut children = Vec::new();
        for id in level {
            children.push(id);
            let is_last = id.0[0].is_multiple_of(AVERAGE_CHILDREN) && children.len() > 1;
            if is_last || children.len() == MAX_CHILDREN {
                parents.push(sink.put(&children, &[])?);
                children.clear();
            }
        }
        if !children.is_empty() {
            parents.push(sink.put(&children, &[])?);
        }
        level = parents;
    }
}

/// Iterates over the leaves of a tree, in order.
pub struct Leaves<'a> {
    store: &'a mut ChunkStore,
    /// The next one is last.
    pending: Vec<ChunkId>,
}

impl<'a> Leaves<'a> {
    pub fn new(store: &'a mut ChunkStore, root: ChunkId) -> Self {
        Self {
            store,
            pending: vec![root],
        }
    }
}

impl Iterator for Leaves<'_> {
    type Item = io::Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.store.get(self.pending.pop()?) {
                Ok(chunk) if chunk.data.is_empty() => {
                    self.pending.extend(chunk.children.into_iter().rev());
                }
                result => return Some(result),
            }
        }
    }
}

/// Reads what [`write_stream`] has stored. Each chunk is verified before any of it is returned.
pub struct TreeReader<'a> {
    leaves: Leaves<'a>,
    current: Cursor<Vec<u8>>,
}

impl<'a> TreeReader<'a> {
    pub fn new(store: &'a mut ChunkStore, root: ChunkId) -> Self {
        Self {
            leaves: Leaves::new(store, root),
            current: Cursor::default(),
        }
    }
}

impl Read for TreeReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_used_up = self.current.position() == self.current.get_ref().len() as u64;
        if is_used_up && let Some(leaf) = self.leaves.next() {
            self.current = Cursor::new(leaf?.data);
        }
        self.current.read(buffer)
    }
}
