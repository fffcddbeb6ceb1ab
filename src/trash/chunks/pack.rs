//! The file format of a pack.
//!
//! It holds a zstd frame for each chunk, then an index entry for each, then their number. An entry
//! is the chunk's ID, the length of its frame, and a byte that says whether it has children. Numbers
//! have 32 bits and are little-endian.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use tempfile::NamedTempFile;

use super::chunk::{ChunkId, ID_BYTES, damaged};

const ENTRY_BYTES: usize = ID_BYTES + 5;
const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// Where a chunk is in its pack.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub id: ChunkId,
    pub offset: u32,
    pub length: u32,
    pub has_children: bool,
}

/// Writes a pack under a temporary name. Dropping it removes the file.
pub(super) struct PackWriter {
    file: BufWriter<NamedTempFile>,
    index: Vec<u8>,
    length: u32,
}

impl PackWriter {
    pub fn create_in(dir: &Path) -> io::Result<Self> {
        Ok(Self {
            file: BufWriter::with_capacity(WRITE_BUFFER_BYTES, NamedTempFile::new_in(dir)?),
            index: Vec::new(),
            length: 0,
        })
    }

    /// Returns the size that the pack would have if it were finished now.
    pub fn size(&self) -> u64 {
        u64::from(self.length) + self.index.len() as u64
    }

    pub fn append(&mut self, id: ChunkId, frame: &[u8], has_children: bool) -> io::Result<Entry> {
        let entry = Entry {
            id,
            offset: self.length,
            length: u32::try_from(frame.len()).map_err(io::Error::other)?,
            has_children,
        };
        self.file.write_all(frame)?;
        self.length += entry.length;
        self.index.extend_from_slice(&id.0);
        self.index.extend_from_slice(&entry.length.to_le_bytes());
        self.index.push(has_children.into());
        Ok(entry)
    }

    /// Appends the index, syncs the file to disk, and gives it its name.
    pub fn finish(mut self, path: &Path) -> io::Result<()> {
        let count = (self.index.len() / ENTRY_BYTES) as u32;
        self.file.write_all(&self.index)?;
        self.file.write_all(&count.to_le_bytes())?;
        let file = self.file.into_inner()?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    }
}

/// Fails with `InvalidData` if the index does not fit the file.
pub(super) fn read_index(pack: &File) -> io::Result<Vec<Entry>> {
    let size = pack.metadata()?.len();
    let count_offset = size.checked_sub(4).ok_or_else(damaged)?;
    let mut count = [0; 4];
    pack.read_exact_at(&mut count, count_offset)?;
    let index_bytes = u32::from_le_bytes(count) as usize * ENTRY_BYTES;
    let index_offset = count_offset
        .checked_sub(index_bytes as u64)
        .ok_or_else(damaged)?;
    let mut index = vec![0; index_bytes];
    pack.read_exact_at(&mut index, index_offset)?;

    let mut entries = Vec::new();
    let mut offset = 0_u32;
    for record in index.as_chunks::<ENTRY_BYTES>().0 {
        let [id @ .., l0, l1, l2, l3, has_children] = *record;
        let length = u32::from_le_bytes([l0, l1, l2, l3]);
        entries.push(Entry {
            id: ChunkId(id),
            offset,
            length,
            has_children: has_children != 0,
        });
        offset = offset.checked_add(length).ok_or_else(damaged)?;
    }
    if u64::from(offset) != index_offset {
        return Err(damaged());
    }
    Ok(entries)
}

pub(super) fn read_frame(pack: &File, entry: &Entry) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; entry.length as usize];
    pack.read_exact_at(&mut frame, entry.offset.into())?;
    Ok(frame)
}
