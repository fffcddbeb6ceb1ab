//! Tar files under gzip. Each chunk is a gzip member of its own, which lets several cores share the work.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, JoinHandle};

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::members::{TarMember, each_member};
use crate::base::private_file_options;

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_AT_ONCE: usize = 4;
const SAMPLE_BYTES: usize = 4 << 10;

/// Counts the work of all the copies for one step, and ends them when they must.
#[derive(Debug, Default)]
pub struct CopyProgress {
    read: AtomicU64,
    written: AtomicU64,
    room: u64,
    is_stopped: AtomicBool,
}

impl CopyProgress {
    pub fn new(room: u64) -> Arc<Self> {
        Arc::new(Self {
            room,
            ..Self::default()
        })
    }

    pub fn read(&self) -> u64 {
        self.read.load(Relaxed)
    }

    pub fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    fn spend(&self, bytes: usize) -> io::Result<()> {
        let bytes = bytes as u64;
        match self.written.fetch_add(bytes, Relaxed) + bytes {
            _ if self.is_stopped.load(Relaxed) => Err(io::Error::other("cancelled")),
            total if total > self.room => Err(io::Error::other("no space in the trash")),
            _ => Ok(()),
        }
    }
}

/// Compresses what is written to it into a new private file.
pub struct GzipWriter {
    file: File,
    meter: Arc<CopyProgress>,
    chunk: Vec<u8>,
    under_way: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
}

impl GzipWriter {
    pub fn create(path: &Path, meter: Arc<CopyProgress>) -> io::Result<Self> {
        Ok(Self {
            file: private_file_options()
                .write(true)
                .truncate(true)
                .open(path)?,
            meter,
            chunk: Vec::new(),
            under_way: VecDeque::new(),
        })
    }

    /// Passes the chunk on, and writes finished ones until only so many are under way.
    fn advance(&mut self, under_way: usize) -> io::Result<()> {
        if !self.chunk.is_empty() {
            let chunk = std::mem::replace(&mut self.chunk, Vec::with_capacity(CHUNK_BYTES));
            self.under_way
                .push_back(thread::Builder::new().spawn(move || compressed(&chunk))?);
        }
        while self.under_way.len() > under_way
            && let Some(oldest) = self.under_way.pop_front()
        {
            let member = oldest
                .join()
                .map_err(|_| io::Error::other("cannot compress"))??;
            self.meter.spend(member.len())?;
            self.file.write_all(&member)?;
        }
        Ok(())
    }
}

impl Write for GzipWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.get(..CHUNK_BYTES - self.chunk.len()).unwrap_or(bytes);
        self.chunk.extend_from_slice(taken);
        self.meter.read.fetch_add(taken.len() as u64, Relaxed);
        if self.chunk.len() == CHUNK_BYTES {
            self.advance(CHUNKS_AT_ONCE)?;
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.advance(0)
    }
}

/// What is compressed already would take long and only grow.
fn compressed(chunk: &[u8]) -> io::Result<Vec<u8>> {
    let middle = chunk.len() / 2;
    let level = match chunk.get(middle..middle + SAMPLE_BYTES) {
        Some(sample) if member(sample, Compression::fast())?.len() >= SAMPLE_BYTES => {
            Compression::none()
        }
        _ => Compression::fast(),
    };
    member(chunk, level)
}

fn member(bytes: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::with_capacity(bytes.len() + 1024), level);
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// For bytes that are to go before those of an archive.
pub fn in_one_member(bytes: &[u8]) -> io::Result<Vec<u8>> {
    member(bytes, Compression::fast())
}

pub(super) fn unpacked(file: impl Read) -> impl Read {
    let decoder = MultiGzDecoder::new(BufReader::with_capacity(CHUNK_BYTES, file));
    BufReader::with_capacity(CHUNK_BYTES, decoder)
}

/// Has an archive put on the disk, and reads it back to its end. Returns the size of its files and links.
pub fn verify_archive(path: &Path) -> io::Result<u64> {
    let file = File::open(path)?;
    let mut bytes = 0_u64;
    let count = |member: TarMember, _: &mut dyn Read| {
        let size = match member.header.entry_type().is_symlink() {
            true => member.target.as_os_str().len() as u64,
            false => member.header.entry_size()?,
        };
        bytes = bytes.saturating_add(size);
        Ok(())
    };
    thread::scope(|scope| {
        let synced = thread::Builder::new().spawn_scoped(scope, || file.sync_data())?;
        each_member(unpacked(&file), count)?;
        synced
            .join()
            .map_err(|_| io::Error::other("cannot write"))?
    })?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tar_of(content: &[u8]) -> Vec<u8> {
        let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_metadata(&Path::new(file!()).metadata().unwrap());
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, "file", content).unwrap();
        tar.into_inner().unwrap()
    }

    fn pack(path: &Path, bytes: &[u8], room: u64) -> io::Result<()> {
        let mut packer = GzipWriter::create(path, CopyProgress::new(room))?;
        packer.write_all(bytes).and_then(|()| packer.flush())
    }

    #[test]
    fn only_a_whole_archive_passes_the_check() {
        let folder = tempfile::tempdir().unwrap();
        let (path, tar) = (
            folder.path().join("a.tar.gz"),
            tar_of(&b"text ".repeat(200_000)),
        );
        pack(&path, &tar, u64::MAX).unwrap();
        assert_eq!(verify_archive(&path).unwrap(), 1_000_000);

        let mut spoiled = std::fs::read(&path).unwrap();
        let middle = spoiled.len() / 2;
        spoiled[middle] ^= 1;
        std::fs::write(&path, spoiled).unwrap();
        assert!(verify_archive(&path).is_err());
        for cut in [1024, 4096] {
            pack(&path, &tar[..tar.len() - cut], u64::MAX).unwrap();
            assert!(verify_archive(&path).is_err(), "{cut}");
        }
        assert!(pack(&path, &tar, 100).is_err());
    }
}
