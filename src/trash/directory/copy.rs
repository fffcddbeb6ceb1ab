//! Brings the copy of a volume or directory up to date, by reading only the files that have changed.
//!
//! An update has two steps: [`IncrementalCopy::apply_scan`] finds the files to read, and one of the
//! `read` methods stores them. If an update then changes nothing, each file was the same from when
//! it was read until that scan. So the copy shows one moment, and is one that a crash could have left.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::FileType;
use tar::EntryType;

use super::content::{Content, open_regular_file};
use super::listing::Listing;
use super::scan::Scan;
use super::stat::FileStat;
use crate::trash::chunks::{ChunkStore, write_stream};
use crate::trash::{CopyProgress, FileMetadata, StoredPath, TarMember, each_member};

/// The resolution of file timestamps.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The same where only whole seconds are known.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The files that an update must read, each with the stat that its scan found.
pub type FilesToRead = Vec<(PathBuf, FileStat)>;

/// Where an update stores what it reads.
pub struct Destination<'a> {
    pub store: &'a mut ChunkStore,
    pub progress: &'a CopyProgress,
}

#[derive(Default)]
pub struct IncrementalCopy {
    pub listing: Listing,
    /// The paths that were added, changed or removed since [`Self::take_changes`].
    changes: Vec<PathBuf>,
}

impl IncrementalCopy {
    /// Starts from the listing of an earlier copy, or from an empty one.
    pub fn new(listing: Listing) -> Self {
        Self {
            listing,
            changes: Vec::new(),
        }
    }

    pub fn take_changes(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.changes)
    }

    /// Updates the directories, drops what is gone, and returns the files and links to read.
    ///
    /// Only paths that `is_wanted` accepts are looked at. This may wait for a moment, see
    /// [`wait_for_clock_tick`].
    pub fn apply_scan(&mut self, scan: &Scan, is_wanted: impl Fn(&Path) -> bool) -> FilesToRead {
        let mut outdated: HashMap<&Path, &FileStat> =
            scan.entries().filter(|(path, _)| is_wanted(path)).collect();
        let mut removed = Vec::new();
        for (StoredPath(path), (copied, _)) in &self.listing.files {
            match outdated.get(path.as_path()) {
                Some(&stat) if stat == copied && stat_shows_changes(path, stat) => {
                    outdated.remove(path.as_path());
                }
                None if is_wanted(path) => removed.push(path.clone()),
                _ => {}
            }
        }
        for path in removed {
            self.remove(&path);
        }

        // This goes by the scan's order, which keeps the files of a directory together.
        let mut to_read = Vec::new();
        for (path, stat) in scan.entries() {
            if !outdated.contains_key(path) {
                continue;
            }
            if stat.is_dir() {
                self.insert(path.into(), *stat, Content::Directory);
            } else {
                to_read.push((path.into(), *stat));
            }
        }
        wait_for_clock_tick(scan, &to_read);
        to_read
    }

    /// Reads files below `root` on this machine, and the metadata of those and of all directories.
    pub fn read_from_disk(
        &mut self,
        root: &Path,
        files: FilesToRead,
        destination: &mut Destination<'_>,
    ) -> io::Result<()> {
        for (path, stat) in files {
            let full_path = root.join(&path);
            match read_file_or_link(&full_path, stat, destination) {
                Ok((stat, content)) => {
                    self.update_metadata(&path, &full_path);
                    self.insert(path, stat, content);
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => self.remove(&path),
                Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
                Err(error) => return Err(io::Error::other(format!("{}: {error}", path.display()))),
            }
        }
        Ok(())
    }

    /// Reads the extended attributes of the directories, whose [`FileStat`] does not change with them.
    pub fn read_directory_metadata(&mut self, root: &Path) {
        let dirs = self.listing.entries().filter(|(_, stat)| stat.is_dir());
        let dirs: Vec<PathBuf> = dirs.map(|(path, _)| path.into()).collect();
        for dir in dirs {
            self.update_metadata(&dir, &root.join(&dir));
        }
    }

    /// Reads `files` from an archive that has them under their own paths. One that it lacks is gone.
    pub fn read_from_tar(
        &mut self,
        tar: impl Read,
        files: FilesToRead,
        destination: &mut Destination<'_>,
    ) -> io::Result<()> {
        let mut unread: HashMap<PathBuf, FileStat> = files.into_iter().collect();
        each_member(tar, |member, content| {
            let path = without_dots(&member.path);
            let Some(scanned) = unread.get(&path).copied() else {
                return Ok(());
            };
            let target = without_dots(&member.target);
            if let Some((stat, content)) =
                self.read_member(&member, &target, content, destination)?
                && stat.kind() == scanned.kind()
            {
                unread.remove(&path);
                self.insert(path, as_read(scanned, stat.size), content);
            }
            Ok(())
        })?;
        for path in unread.keys() {
            self.remove(path);
        }
        Ok(())
    }

    /// Does a whole update from an archive of everything, which has it all in one top directory.
    pub fn read_whole_tar(
        &mut self,
        tar: impl Read,
        destination: &mut Destination<'_>,
    ) -> io::Result<()> {
        let mut unseen: HashSet<StoredPath> = self.listing.files.keys().cloned().collect();
        each_member(tar, |member, content| {
            let path = below_top(&member.path);
            let target = below_top(&member.target);
            if let Some((stat, content)) =
                self.read_member(&member, &target, content, destination)?
            {
                unseen.remove(path.as_path());
                self.insert(path, stat, content);
            }
            Ok(())
        })?;
        for path in unseen {
            self.remove(&path.0);
        }
        Ok(())
    }

    /// Returns `None` for a special file. A hard link gets the entry of its `linked_file`.
    fn read_member(
        &self,
        member: &TarMember,
        linked_file: &Path,
        content: &mut dyn Read,
        destination: &mut Destination<'_>,
    ) -> io::Result<Option<(FileStat, Content)>> {
        if member.header.entry_type() == EntryType::Link {
            return Ok(self.listing.get(linked_file).cloned());
        }
        let Some(stat) = FileStat::of_member(member)? else {
            return Ok(None);
        };
        let content = match stat.kind() {
            FileType::Directory => Content::Directory,
            FileType::Symlink => Content::Symlink(StoredPath(member.target.clone())),
            _ => {
                let (content, size) = store_content(content, destination)?;
                if size != stat.size {
                    return Err(io::Error::other("the engine's archive is truncated"));
                }
                content
            }
        };
        Ok(Some((stat, content)))
    }

    fn insert(&mut self, path: PathBuf, stat: FileStat, content: Content) {
        let entry = (stat, content);
        let previous = self
            .listing
            .files
            .insert(StoredPath(path.clone()), entry.clone());
        if previous != Some(entry) {
            self.changes.push(path);
        }
    }

    fn remove(&mut self, path: &Path) {
        self.listing.files.remove(path);
        self.listing.metadata.remove(path);
        self.changes.push(path.into());
    }

    fn update_metadata(&mut self, path: &Path, full_path: &Path) {
        match FileMetadata::read(full_path).ok().flatten() {
            Some(metadata) => self
                .listing
                .metadata
                .insert(StoredPath(path.into()), metadata),
            None => self.listing.metadata.remove(path),
        };
    }
}

/// Whether a file is sure to get another stat when it changes.
///
/// A tar header has no ctime, and a write through `mmap`, as LMDB can make, may change no time at all.
pub fn stat_shows_changes(path: &Path, stat: &FileStat) -> bool {
    stat.is_dir() || (stat.changed != 0 && path.extension().is_none_or(|name| name != "mdb"))
}

/// Waits until a write would give any of these files a later time than the scan saw.
///
/// A write after a file is read, but within the same tick of the clock, would never be noticed.
fn wait_for_clock_tick(scan: &Scan, files: &FilesToRead) {
    if files.is_empty() {
        return;
    }
    let has_whole_seconds = files
        .iter()
        .all(|(_, stat)| stat.changed % NANOS_PER_SECOND == 0);
    let tick = if has_whole_seconds {
        COARSE_CLOCK_TICK
    } else {
        CLOCK_TICK
    };
    // The engine's clock may differ from this machine's, so there only the time since the scan is known.
    let newest = files
        .iter()
        .map(|(_, stat)| stat.changed)
        .max()
        .unwrap_or(0);
    let newest = UNIX_EPOCH + Duration::from_nanos(newest.max(0).cast_unsigned());
    let since_last_write = newest.elapsed().ok().filter(|_| scan.is_from_disk());
    let elapsed = scan.age().max(since_last_write.unwrap_or_default());
    std::thread::sleep(tick.saturating_sub(elapsed));
}

fn read_file_or_link(
    full_path: &Path,
    scanned: FileStat,
    destination: &mut Destination<'_>,
) -> io::Result<(FileStat, Content)> {
    if scanned.kind() == FileType::Symlink {
        return Ok((
            scanned,
            Content::Symlink(StoredPath(full_path.read_link()?)),
        ));
    }
    // The limit ends the reading of a file that grows faster than it is read.
    let (file, current) = open_regular_file(full_path)?;
    let (content, size) = store_content(&mut file.take(current.size), destination)?;
    Ok((as_read(scanned, size), content))
}

fn store_content(
    content: &mut dyn Read,
    destination: &mut Destination<'_>,
) -> io::Result<(Content, u64)> {
    let counted = destination.progress.count_reads(content);
    let (id, size) = write_stream(destination.store, counted)?;
    Ok((Content::Chunks(id), size))
}

/// Returns the stat to record for a file of which `size` bytes were read. If that is not the scanned
/// size, the stat matches no later scan.
fn as_read(scanned: FileStat, size: u64) -> FileStat {
    if scanned.size == size || scanned.kind() == FileType::Symlink {
        return scanned;
    }
    FileStat {
        size,
        changed: 0,
        ..scanned
    }
}

/// Turns `./a/b` into `a/b`, and `.` into the empty path.
pub fn without_dots(path: &Path) -> PathBuf {
    let is_name = |part: &Component<'_>| *part != Component::CurDir;
    path.components().filter(is_name).collect()
}

/// Turns `volume/a/b` into `a/b`.
pub(super) fn below_top(path: &Path) -> PathBuf {
    path.components().skip(1).collect()
}
