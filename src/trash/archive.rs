//! Writes and verifies the trash's `.tar.gz` files.
//!
//! A gzip file may consist of several independent *members*. Each chunk of an archive becomes a
//! member of its own, so that several threads can compress at once.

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

use super::tar_members::{TarMember, each_member};
use crate::base::private_file_options;

const CHUNK_BYTES: usize = 256 << 10;
const MAX_PENDING_CHUNKS: usize = 4;
/// How much of a chunk is compressed on trial, to see whether it shrinks.
const SAMPLE_BYTES: usize = 4 << 10;

/// The byte counts of all archives of one backup.
///
/// Their writers fail once the backup is cancelled or exceeds its limit.
#[derive(Debug, Default)]
pub struct CopyProgress {
    bytes_read: AtomicU64,
    bytes_written: AtomicU64,
    max_bytes_written: u64,
    is_cancelled: AtomicBool,
}

impl CopyProgress {
    pub fn new(max_bytes_written: u64) -> Arc<Self> {
        Arc::new(Self {
            max_bytes_written,
            ..Self::default()
        })
    }

    /// Returns the size so far, before compression.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }

    /// Returns the size so far, after compression.
    pub fn bytes_written(&self) -> u64 {
        self.bytes_written.load(Relaxed)
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Returns a reader that counts what is read through it, and fails once the backup is cancelled.
    pub fn count_reads(&self, reader: impl Read) -> impl Read {
        CountingReader {
            reader,
            progress: self,
        }
    }

    /// Counts bytes that are about to be written. Fails if they must not be.
    fn count_write(&self, bytes: usize) -> io::Result<()> {
        let bytes = bytes as u64;
        let total = self.bytes_written.fetch_add(bytes, Relaxed) + bytes;
        if self.is_cancelled.load(Relaxed) {
            return Err(io::Error::other("cancelled"));
        }
        if total > self.max_bytes_written {
            return Err(io::Error::other("no space in the trash"));
        }
        Ok(())
    }
}

struct CountingReader<'a, R> {
    reader: R,
    progress: &'a CopyProgress,
}

impl<R: Read> Read for CountingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.progress.is_cancelled.load(Relaxed) {
            return Err(io::Error::other("cancelled"));
        }
        let count = self.reader.read(buffer)?;
        self.progress.bytes_read.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

/// Compresses its input into a new private file. The file is complete only after `flush`.
pub struct GzipWriter {
    file: File,
    progress: Arc<CopyProgress>,
    chunk: Vec<u8>,
    /// The threads that are compressing earlier chunks, oldest first.
    pending: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
}

impl GzipWriter {
    pub fn create(path: &Path, progress: Arc<CopyProgress>) -> io::Result<Self> {
        let file = private_file_options()
            .write(true)
            .truncate(true)
            .open(path)?;
        Ok(Self {
            file,
            progress,
            chunk: Vec::new(),
            pending: VecDeque::new(),
        })
    }

    /// Hands the current chunk to a new thread for compression.
    fn submit_chunk(&mut self) -> io::Result<()> {
        if self.chunk.is_empty() {
            return Ok(());
        }
        let chunk = std::mem::replace(&mut self.chunk, Vec::with_capacity(CHUNK_BYTES));
        let worker = thread::Builder::new().spawn(move || compress_chunk(&chunk))?;
        self.pending.push_back(worker);
        Ok(())
    }

    /// Writes compressed chunks in order, until at most `max_pending` are left.
    fn write_pending(&mut self, max_pending: usize) -> io::Result<()> {
        while self.pending.len() > max_pending
            && let Some(oldest) = self.pending.pop_front()
        {
            let member = oldest
                .join()
                .map_err(|_| io::Error::other("cannot compress"))??;
            self.progress.count_write(member.len())?;
            self.file.write_all(&member)?;
        }
        Ok(())
    }
}

impl Write for GzipWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let free = CHUNK_BYTES - self.chunk.len();
        let accepted = bytes.get(..free).unwrap_or(bytes);
        self.chunk.extend_from_slice(accepted);
        let count = accepted.len();
        self.progress.bytes_read.fetch_add(count as u64, Relaxed);

        if self.chunk.len() == CHUNK_BYTES {
            self.submit_chunk()?;
            self.write_pending(MAX_PENDING_CHUNKS)?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.submit_chunk()?;
        self.write_pending(0)
    }
}

/// Data that is already compressed is stored as it is: compressing it is slow and makes it larger.
fn compress_chunk(chunk: &[u8]) -> io::Result<Vec<u8>> {
    let middle = chunk.len() / 2;
    if let Some(sample) = chunk.get(middle..middle + SAMPLE_BYTES)
        && gzip(sample, Compression::fast())?.len() >= SAMPLE_BYTES
    {
        return gzip(chunk, Compression::none());
    }
    gzip(chunk, Compression::fast())
}

fn gzip(bytes: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::with_capacity(bytes.len() + 1024), level);
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// Compresses bytes into a single gzip member, which can be put in front of an archive.
pub fn gzip_member(bytes: &[u8]) -> io::Result<Vec<u8>> {
    gzip(bytes, Compression::fast())
}

pub fn decompress(file: impl Read) -> impl Read {
    let decoder = MultiGzDecoder::new(BufReader::with_capacity(CHUNK_BYTES, file));
    BufReader::with_capacity(CHUNK_BYTES, decoder)
}

/// Syncs an archive to disk and reads it to its end. Returns the total size of its files and links.
///
/// Fails if the archive is truncated or corrupt.
pub fn verify_archive(path: &Path) -> io::Result<u64> {
    let file = File::open(path)?;
    thread::scope(|scope| {
        let sync = thread::Builder::new().spawn_scoped(scope, || file.sync_data())?;

        let mut total = 0_u64;
        each_member(decompress(&file), |member, _| {
            total = total.saturating_add(size_on_disk(&member)?);
            Ok(())
        })?;

        sync.join()
            .map_err(|_| io::Error::other("cannot write"))??;
        Ok(total)
    })
}

/// The file system reports the length of a symlink's target as its size, while a tar says zero.
fn size_on_disk(member: &TarMember) -> io::Result<u64> {
    if member.header.entry_type().is_symlink() {
        Ok(member.target.as_os_str().len() as u64)
    } else {
        member.header.entry_size()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tar_of(content: &[u8]) -> Vec<u8> {
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&Path::new(file!()).metadata().unwrap());
        header.set_size(content.len() as u64);

        let mut tar = tar::Builder::new(Vec::new());
        tar.append_data(&mut header, "file", content).unwrap();
        tar.into_inner().unwrap()
    }

    fn write_gzip(path: &Path, bytes: &[u8], max_bytes: u64) -> io::Result<()> {
        let mut writer = GzipWriter::create(path, CopyProgress::new(max_bytes))?;
        writer.write_all(bytes)?;
        writer.flush()
    }

    #[test]
    fn only_a_complete_archive_is_verified() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.tar.gz");
        let tar = tar_of(&b"text ".repeat(200_000));
        write_gzip(&path, &tar, u64::MAX).unwrap();
        assert_eq!(verify_archive(&path).unwrap(), 1_000_000);

        let mut corrupt = std::fs::read(&path).unwrap();
        let middle = corrupt.len() / 2;
        corrupt[middle] ^= 1;
        std::fs::write(&path, corrupt).unwrap();
        assert!(verify_archive(&path).is_err());

        for cut in [1024, 4096] {
            write_gzip(&path, &tar[..tar.len() - cut], u64::MAX).unwrap();
            assert!(verify_archive(&path).is_err(), "{cut}");
        }
        assert!(write_gzip(&path, &tar, 100).is_err());
    }
}
