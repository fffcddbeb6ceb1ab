//! Writes a directory's new and changed files into a pack, and builds the copy's listing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::fs::FileType;

use super::content::{Content, HashingReader, open_regular_file};
use super::listing::Listing;
use super::scan::Scan;
use super::sets::{FileSet, FileSets, is_regenerated};
use super::stat::FileStat;
use crate::trash::{CopyProgress, FileMetadata, GzipWriter, StoredPath, TarMember};

/// The resolution of file timestamps.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The same on a file system that stores only whole seconds.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

/// Writes the scanned files that `previous` does not already have into a new pack.
///
/// Returns the listing of all scanned files but the `excluded` ones. For an unchanged file, it
/// refers to the same pack as `previous`.
pub(super) fn write_pack(
    scan: &Scan,
    excluded: &BTreeSet<PathBuf>,
    previous: &Listing,
    pack_file: &Path,
    progress: Arc<CopyProgress>,
) -> io::Result<Listing> {
    wait_for_clock_tick(scan);
    let mut pack = PackWriter {
        name: &pack_file.file_name().unwrap_or_default().to_string_lossy(),
        tar: tar::Builder::new(GzipWriter::create(pack_file, progress)?),
        previous,
    };
    let sets = FileSets::find(scan.entries());
    let left_out = scan.unreadable.iter().chain(excluded);
    let mut listing = Listing {
        root: StoredPath(scan.root.clone()),
        left_out: left_out.cloned().map(StoredPath).collect(),
        ..Listing::default()
    };

    for (path, scanned) in scan.entries() {
        if excluded.contains(path) {
            continue;
        }
        let full_path = scan.root.join(path);
        match pack.add(path, &full_path, *scanned) {
            Ok((stat, content)) => {
                if let Some(metadata) = read_metadata(path, &full_path, &stat, previous) {
                    listing.metadata.insert(StoredPath(path.into()), metadata);
                }
                let path = StoredPath(path.into());
                listing.files.insert(path, (stat, content));
            }
            // It was removed or truncated since the scan. A set is checked as a whole below.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if sets.of(path).is_none() {
                    listing.left_out.push(StoredPath(path.into()));
                }
            }
            Err(error) => return Err(io::Error::other(format!("{}: {error}", path.display()))),
        }
    }

    listing.inconsistent_sets = sets
        .iter()
        .filter(|set| has_changed_since_copy(set, &sets, &listing))
        .map(|set| StoredPath(set.path.clone()))
        .collect();
    pack.tar.into_inner()?.flush()?;
    Ok(listing)
}

struct PackWriter<'a> {
    name: &'a str,
    tar: tar::Builder<GzipWriter>,
    previous: &'a Listing,
}

impl PackWriter<'_> {
    /// Returns a path's entry for the listing, and stores its content if no earlier pack has it.
    fn add(
        &mut self,
        path: &Path,
        full_path: &Path,
        stat: FileStat,
    ) -> io::Result<(FileStat, Content)> {
        if let Some((previous_stat, content)) = self.previous.get(path) {
            let is_unchanged = *previous_stat == stat
                || (previous_stat.has_same_mode_owner_and_size(&stat)
                    && content.matches_file(full_path));
            if is_unchanged {
                return Ok((stat, content.clone()));
            }
        }

        match stat.kind() {
            FileType::Directory => Ok((stat, Content::Directory)),
            FileType::Symlink => Ok((stat, Content::Symlink(StoredPath(full_path.read_link()?)))),
            _ => self.append_file(path, full_path),
        }
    }

    /// Fails with `NotFound` if the file is gone, or shrinks while it is read.
    fn append_file(&mut self, path: &Path, full_path: &Path) -> io::Result<(FileStat, Content)> {
        let (file, stat) = open_regular_file(full_path)?;
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&file.metadata()?);
        header.set_size(stat.size);

        // The archive stays valid only if it gets exactly as many bytes as the header says.
        let mut reader = HashingReader::new(file.take(stat.size));
        let padded = (&mut reader).chain(io::repeat(0)).take(stat.size);
        TarMember::new(header, path).append_to(&mut self.tar, padded)?;

        let missing_bytes = reader.inner.limit();
        if missing_bytes > 0 {
            return Err(io::ErrorKind::NotFound.into());
        }
        let content = Content::File {
            pack: self.name.to_owned(),
            sha256: reader.sha256(),
        };
        Ok((stat, content))
    }
}

/// Returns a file's metadata, from the previous copy if its stat is unchanged.
///
/// A directory's [`FileStat`] does not change with its attributes, so those are always read.
fn read_metadata(
    path: &Path,
    full_path: &Path,
    stat: &FileStat,
    previous: &Listing,
) -> Option<FileMetadata> {
    if previous.stat(path) == Some(stat) && !stat.is_dir() {
        return previous.metadata.get(path).cloned();
    }
    FileMetadata::read(full_path).ok().flatten()
}

/// Scans a set again, and returns whether any of its files differs from what was copied.
///
/// If none does, the copy is in a state that a crash could have left. Otherwise it may not be.
fn has_changed_since_copy(set: &FileSet, sets: &FileSets, listing: &Listing) -> bool {
    let rescans: Vec<Scan> = set
        .top_paths()
        .iter()
        .map(|top| Scan::of(&listing.root.0, &listing.full_path(top), Path::new("")))
        .collect();

    let is_relevant =
        |(path, _): &(&Path, &FileStat)| !is_regenerated(path) && sets.of(path) == Some(set);
    let current: BTreeMap<&Path, &FileStat> = rescans
        .iter()
        .flat_map(Scan::entries)
        .filter(is_relevant)
        .collect();
    let copied = listing.entries_of(set).filter(is_relevant);
    !copied.eq(current)
}

/// Waits until the newest scanned file is one clock tick old.
///
/// A second write within the same tick would leave the same stat, and so would never be noticed.
fn wait_for_clock_tick(scan: &Scan) {
    let change_times = scan.entries().map(|(_, stat)| stat.changed);
    let newest_nanos = change_times.max().unwrap_or(0);
    let tick = if newest_nanos % 1_000_000_000 == 0 {
        COARSE_CLOCK_TICK
    } else {
        CLOCK_TICK
    };

    let newest = SystemTime::UNIX_EPOCH + Duration::from_nanos(newest_nanos.max(0).cast_unsigned());
    let remaining = (newest + tick)
        .duration_since(SystemTime::now())
        .unwrap_or_default();
    std::thread::sleep(remaining.min(tick));
}
