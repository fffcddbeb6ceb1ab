//! Adds, reads and removes chunks.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use zstd::bulk::{Compressor, Decompressor};

use super::catalog::{Catalog, PACK_SUFFIX, PackStat, packs_on_disk};
use super::chunk::{Chunk, ChunkId, damaged, decode, encode};
use super::pack::{Entry, PackWriter, read_frame, read_index};
use super::tree::ChunkSink;
use crate::base::{byte_prefix, create_private_dir, random_id};

const COMPRESSION_LEVEL: i32 = 1;
const FULL_PACK_BYTES: u64 = 32 << 20;
/// Packs below this size are merged when the store is compacted, since each costs time to open.
const SMALL_PACK_BYTES: u64 = 1 << 20;
const MAX_CHUNK_BYTES: usize = 256 << 20;

/// The store, locked for this process until the value is dropped.
///
/// After an error in writing, drop it: chunks since the last [`Self::commit`] may be lost.
pub struct ChunkStore {
    dir: PathBuf,
    _lock: File,
    catalog: Catalog,
    /// Loaded on first use, which a checkpoint without changes never makes.
    index: Option<Index>,
    new_pack: Option<NewPack>,
    /// The pack that was read last, by its number.
    open_pack: Option<(u32, File)>,
    /// The bytes in all packs, including the new one.
    size: u64,
    max_size: u64,
    compressor: Compressor<'static>,
    decompressor: Decompressor<'static>,
}

#[derive(Default)]
struct Index {
    /// The file name of each pack. Its position is the pack's number.
    pack_names: Vec<String>,
    locations: HashMap<ChunkId, Location>,
}

#[derive(Clone, Copy)]
struct Location {
    pack: u32,
    offset: u32,
    length: u32,
    has_children: bool,
}

struct NewPack {
    number: u32,
    name: String,
    writer: PackWriter,
}

/// How much of what is no longer needed a compaction removes.
#[derive(Clone, Copy, PartialEq)]
pub enum Compaction {
    /// A pack is rewritten only if that frees a quarter of it.
    Quick,
    Complete,
}

impl Index {
    fn add_pack(&mut self, name: &str) -> u32 {
        self.pack_names.push(name.into());
        self.pack_names.len() as u32 - 1
    }

    fn add(&mut self, pack: u32, entry: Entry) {
        let location = Location {
            pack,
            offset: entry.offset,
            length: entry.length,
            has_children: entry.has_children,
        };
        self.locations.insert(entry.id, location);
    }
}

impl ChunkStore {
    /// Opens the store, whose `lock` the caller has taken.
    ///
    /// A pack that differs from the catalog is verified, and loses its damaged chunks.
    pub(in crate::trash) fn open(dir: PathBuf, lock: File) -> io::Result<Self> {
        create_private_dir(&dir)?;
        let mut store = Self {
            catalog: Catalog::read(&dir)?,
            dir,
            _lock: lock,
            index: None,
            new_pack: None,
            open_pack: None,
            size: 0,
            max_size: u64::MAX,
            compressor: Compressor::new(COMPRESSION_LEVEL)?,
            decompressor: Decompressor::new()?,
        };
        store.repair()?;
        store.size = store.catalog.packs.values().map(|pack| pack.size).sum();
        Ok(store)
    }

    /// Changes whenever chunks may have been lost. Only a tree of this generation is sure to be complete.
    pub fn generation(&self) -> &str {
        &self.catalog.generation
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Makes a write fail with `StorageFull` if the store would grow beyond this many bytes.
    pub fn set_max_size(&mut self, bytes: u64) {
        self.max_size = bytes;
    }

    /// Fails with `InvalidData` if the chunk is missing or damaged. The store then forgets it, so
    /// that the next checkpoint with the same data stores it again.
    pub fn get(&mut self, id: ChunkId) -> io::Result<Chunk> {
        let location = *self.index()?.locations.get(&id).ok_or_else(damaged)?;
        let frame = self.frame_at(id, location)?;
        let chunk = self.unpack(id, &frame);
        if chunk.is_err() {
            // The next process to open the store will find the pack unknown, and verify it.
            let name = self.pack_name(location.pack)?;
            self.catalog.packs.remove(&name);
            self.catalog.generation = random_id();
            self.catalog.write(&self.dir)?;
        }
        chunk
    }

    /// Makes all chunks so far survive a power loss.
    pub fn commit(&mut self) -> io::Result<()> {
        if let Some(NewPack { name, writer, .. }) = self.new_pack.take() {
            let path = self.dir.join(&name);
            writer.finish(&path)?;
            let stat = PackStat::at(&path).ok_or_else(damaged)?;
            self.catalog.packs.insert(name, stat);
            self.catalog.write(&self.dir)?;
        }
        Ok(())
    }

    /// Removes the chunks that none of `roots` leads to.
    pub(in crate::trash) fn compact(
        &mut self,
        roots: Vec<ChunkId>,
        compaction: Compaction,
    ) -> io::Result<()> {
        self.commit()?;
        let needed = self.reachable_from(roots)?;
        let mut to_rewrite = Vec::new();
        for (name, stat) in self.catalog.packs.clone() {
            let all = read_index(&File::open(self.dir.join(&name))?)?;
            let (kept, unused): (Vec<Entry>, Vec<Entry>) = all
                .into_iter()
                .partition(|entry| needed.contains(&entry.id));
            let unused_bytes: u64 = unused.iter().map(|entry| u64::from(entry.length)).sum();
            let is_worthwhile = stat.size < SMALL_PACK_BYTES
                || unused_bytes > stat.size / 4
                || (compaction == Compaction::Complete && !unused.is_empty());
            if is_worthwhile {
                to_rewrite.push((name, kept));
            }
        }
        // Packs that need no copying go first, since the disk may be full.
        to_rewrite.sort_by_key(|(_, kept)| !kept.is_empty());
        self.rewrite(to_rewrite)
    }

    fn reachable_from(&mut self, mut pending: Vec<ChunkId>) -> io::Result<HashSet<ChunkId>> {
        let mut reached = HashSet::new();
        while let Some(id) = pending.pop() {
            let location = self.index()?.locations.get(&id).copied();
            if reached.insert(id) && location.is_some_and(|location| location.has_children) {
                pending.extend(self.get(id)?.children);
            }
        }
        Ok(reached)
    }

    /// Copies the given entries of each pack into new packs, and removes the old ones.
    fn rewrite(&mut self, packs: Vec<(String, Vec<Entry>)>) -> io::Result<()> {
        let mut copied_ids = HashSet::new();
        let mut emptied = Vec::new();
        for (name, entries) in packs {
            if !entries.is_empty() && self.new_pack.is_none() {
                self.remove_packs(std::mem::take(&mut emptied))?;
            }
            for entry in entries {
                if copied_ids.insert(entry.id) {
                    let frame = read_frame(&File::open(self.dir.join(&name))?, &entry)?;
                    self.append(entry.id, &frame, entry.has_children)?;
                }
            }
            emptied.push(name);
            if self.is_new_pack_full() {
                self.commit()?;
            }
        }
        self.commit()?;
        self.remove_packs(emptied)?;
        self.index = None;
        self.open_pack = None;
        self.size = self.catalog.packs.values().map(|pack| pack.size).sum();
        Ok(())
    }

    /// The files go before the catalog's entries, since writing that takes space. If dtool is killed
    /// in between, the packs count as lost, and the next checkpoint reads all files again.
    fn remove_packs(&mut self, names: Vec<String>) -> io::Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        for name in names {
            fs::remove_file(self.dir.join(&name))?;
            self.catalog.packs.remove(&name);
        }
        self.catalog.write(&self.dir)
    }

    /// Brings the catalog in line with the packs on disk.
    fn repair(&mut self) -> io::Result<()> {
        let on_disk = packs_on_disk(&self.dir);
        if on_disk == self.catalog.packs {
            return Ok(());
        }
        let recorded = std::mem::take(&mut self.catalog.packs);
        let mut has_lost_chunks = recorded.keys().any(|name| !on_disk.contains_key(name));
        let mut damaged_packs = Vec::new();
        for (name, stat) in on_disk {
            if recorded.get(&name) != Some(&stat)
                && let Some(intact) = self.intact_entries_if_damaged(&name)?
            {
                has_lost_chunks = true;
                damaged_packs.push((name, intact));
            } else {
                self.catalog.packs.insert(name, stat);
            }
        }
        if has_lost_chunks {
            self.catalog.generation = random_id();
        }
        self.rewrite(damaged_packs)?;
        self.catalog.write(&self.dir)
    }

    /// Reads a whole pack. Returns `None` if all of it is intact.
    fn intact_entries_if_damaged(&mut self, name: &str) -> io::Result<Option<Vec<Entry>>> {
        let pack = File::open(self.dir.join(name))?;
        let entries = match read_index(&pack) {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                return Ok(Some(Vec::new()));
            }
            result => result?,
        };
        let mut intact = Vec::new();
        for entry in &entries {
            let chunk = self.unpack(entry.id, &read_frame(&pack, entry)?);
            if chunk.is_ok_and(|chunk| chunk.children.is_empty() != entry.has_children) {
                intact.push(*entry);
            }
        }
        Ok((intact.len() < entries.len()).then_some(intact))
    }

    fn index(&mut self) -> io::Result<&mut Index> {
        if self.index.is_none() {
            let mut index = Index::default();
            for name in self.catalog.packs.keys() {
                let number = index.add_pack(name);
                for entry in read_index(&File::open(self.dir.join(name))?)? {
                    index.add(number, entry);
                }
            }
            self.index = Some(index);
        }
        Ok(self.index.get_or_insert_default())
    }

    fn pack_name(&mut self, number: u32) -> io::Result<String> {
        let names = &self.index()?.pack_names;
        names.get(number as usize).cloned().ok_or_else(damaged)
    }

    fn frame_at(&mut self, id: ChunkId, location: Location) -> io::Result<Vec<u8>> {
        if self.new_pack.as_ref().map(|pack| pack.number) == Some(location.pack) {
            self.commit()?;
        }
        let pack = match self.open_pack.take() {
            Some((number, pack)) if number == location.pack => pack,
            _ => {
                let name = self.pack_name(location.pack)?;
                File::open(self.dir.join(name))?
            }
        };
        let entry = Entry {
            id,
            offset: location.offset,
            length: location.length,
            has_children: location.has_children,
        };
        let frame = read_frame(&pack, &entry);
        self.open_pack = Some((location.pack, pack));
        frame
    }

    fn unpack(&mut self, id: ChunkId, frame: &[u8]) -> io::Result<Chunk> {
        let size = zstd::zstd_safe::get_frame_content_size(frame)
            .ok()
            .flatten();
        let capacity = size.and_then(|size| usize::try_from(size).ok());
        let capacity = capacity.filter(|size| *size <= MAX_CHUNK_BYTES);
        let encoded = self
            .decompressor
            .decompress(frame, capacity.ok_or_else(damaged)?)
            .map_err(|_| damaged())?;
        if ChunkId::of(&encoded) != id {
            return Err(damaged());
        }
        decode(&encoded)
    }

    fn is_new_pack_full(&self) -> bool {
        let size = self.new_pack.as_ref().map(|pack| pack.writer.size());
        size >= Some(FULL_PACK_BYTES)
    }

    fn append(&mut self, id: ChunkId, frame: &[u8], has_children: bool) -> io::Result<()> {
        let mut pack = match self.new_pack.take() {
            Some(pack) => pack,
            None => {
                let name = format!("{}{PACK_SUFFIX}", byte_prefix(&random_id(), 16));
                NewPack {
                    number: self.index()?.add_pack(&name),
                    name,
                    writer: PackWriter::create_in(&self.dir)?,
                }
            }
        };
        let size_before = pack.writer.size();
        let entry = pack.writer.append(id, frame, has_children)?;
        self.size += pack.writer.size() - size_before;
        self.index()?.add(pack.number, entry);
        self.new_pack = Some(pack);
        Ok(())
    }
}

impl ChunkSink for ChunkStore {
    fn put(&mut self, children: &[ChunkId], data: &[u8]) -> io::Result<ChunkId> {
        let encoded = encode(children, data);
        let id = ChunkId::of(&encoded);
        if self.index()?.locations.contains_key(&id) {
            return Ok(id);
        }
        let frame = self.compressor.compress(&encoded)?;
        if self.size + frame.len() as u64 > self.max_size {
            let kind = io::ErrorKind::StorageFull;
            return Err(io::Error::new(kind, "no space in the trash"));
        }
        self.append(id, &frame, !children.is_empty())?;
        if self.is_new_pack_full() {
            self.commit()?;
        }
        Ok(id)
    }
}
