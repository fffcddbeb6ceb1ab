//! The latest copy of a folder, which the next one takes its unchanged files from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::fs::FileType;

use super::listing::{Hashing, LISTING, Listing, Substance, holds, is_alike, open_regular};
use super::scan::{FileStat, Scan};
use super::sets::{FileSet, FileSets, is_rebuilt};
use crate::base::{
    byte_prefix, create_private_dir, file_age, hash_key, random_id, read_file, replace_file, time,
};
use crate::trash::stored_path::StoredPath;
use crate::trash::{
    CopyProgress, FileMetadata, GzipWriter, TarMember, Trash, verify_archive, write_durably,
};

/// Holds that of the scan which a copy was made from, unless files were left out.
const FINGERPRINT: &str = "fingerprint";
/// Holds the second at which the shelf's packs are too old to share.
const EXPIRY: &str = "until";
/// What a file takes in a pack and in a listing, beside its content.
const BYTES_PER_FILE: u64 = 400;
/// A second write within one tick of the file system's clock would leave the same stamp.
const TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

pub struct LatestCopy {
    trash: Trash,
    name: String,
    folder: PathBuf,
}

impl LatestCopy {
    pub fn of(trash: &Trash, scan: &Scan) -> Self {
        let name = hash_key(&[&scan.root, &scan.top].map(|it| it.as_os_str().as_encoded_bytes()));
        Self {
            folder: trash.dir.join("shelves").join(&name),
            trash: trash.clone(),
            name,
        }
    }

    /// Whether a copy would take no room at all.
    pub fn matches(&self, scan: &Scan) -> bool {
        is_fresh(&self.folder) && fingerprint_in(&self.folder).as_ref() == Some(&scan.fingerprint)
    }

    fn listing(&self) -> Listing {
        let listing = is_fresh(&self.folder).then(|| Listing::read(&self.folder).ok());
        listing.flatten().unwrap_or_default()
    }

    /// The room that a copy takes for each of the scan's files, smallest first.
    pub fn needs<'a>(&self, scan: &'a Scan) -> Vec<(u64, &'a Path)> {
        let earlier = self.listing();
        let need = |(path, stamp): &'a (PathBuf, FileStat)| match earlier.get(path) {
            Some((kept, _)) if kept == stamp => (BYTES_PER_FILE, path.as_path()),
            _ => (BYTES_PER_FILE.saturating_add(stamp.size), path.as_path()),
        };
        let mut needs = Vec::from_iter(scan.files.iter().map(need));
        needs.sort_by_key(|it| it.0);
        needs
    }

    /// Makes `copy` a copy of what was scanned, less the files in `without`. `life` is how long its packs may be shared.
    /// Returns whether every file set was at rest meanwhile.
    pub fn copy(
        &self,
        scan: &Scan,
        without: &BTreeSet<PathBuf>,
        copy: &Path,
        meter: Arc<CopyProgress>,
        life: Duration,
    ) -> io::Result<bool> {
        // Sixteen turns serve any number of folders.
        let _turn = self
            .trash
            .lock(&format!("shelf-{}", byte_prefix(&self.name, 1)))?;
        create_private_dir(copy)?;
        if self.matches(scan) {
            link_all(&self.folder, copy)?;
            File::open(copy)?.sync_all()?;
            return Ok(true);
        }
        let until = read_file(&self.folder.join(EXPIRY))
            .ok()
            .filter(|_| is_fresh(&self.folder));
        let own = format!("{}.tar.gz", byte_prefix(&random_id(), 12));
        let listing = pack(scan, without, &self.listing(), &copy.join(&own), meter)?;
        let packs = listing
            .files
            .values()
            .filter_map(|(_, substance)| match substance {
                Substance::File { pack, .. } => Some(pack),
                _ => None,
            });
        let mut packs = BTreeSet::from_iter(packs);
        match packs.remove(&own) {
            true => drop(verify_archive(&copy.join(&own))?),
            false => fs::remove_file(copy.join(&own))?,
        }
        packs
            .iter()
            .try_for_each(|it| fs::hard_link(self.folder.join(it), copy.join(it)))?;
        write_durably(&copy.join(LISTING), &serde_json::to_vec(&listing)?)?;
        if listing.files.len() == scan.files.len() && listing.torn.is_empty() {
            replace_file(&copy.join(FINGERPRINT), scan.fingerprint.as_bytes())?;
        }
        File::open(copy)?.sync_all()?;
        // A pack also holds files that have since been deleted, so it is not shared for ever.
        let until = until.filter(|_| !packs.is_empty());
        let until = until.unwrap_or(
            time::now()
                .saturating_add_unsigned(life.as_secs())
                .to_string(),
        );
        clear(&self.folder);
        create_private_dir(&self.folder)?;
        link_all(copy, &self.folder)?;
        replace_file(&self.folder.join(EXPIRY), until.as_bytes())?;
        Ok(listing.torn.is_empty())
    }
}

pub fn fingerprint_in(copy: &Path) -> Option<String> {
    read_file(&copy.join(FINGERPRINT)).ok()
}

/// Its date is written last and removed first.
fn is_fresh(shelf: &Path) -> bool {
    let until = read_file(&shelf.join(EXPIRY)).ok();
    until.and_then(|it| it.parse().ok()) > Some(time::now())
}

fn clear(shelf: &Path) {
    let _ = (
        fs::remove_file(shelf.join(EXPIRY)),
        fs::remove_dir_all(shelf),
    );
}

fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        if name != EXPIRY {
            fs::hard_link(from.join(&name), to.join(&name))?;
        }
    }
    Ok(())
}

fn shelves(trash: &Trash) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = trash.dir.join("shelves").read_dir().into_iter();
    entries.flatten().flatten().map(|it| it.path())
}

pub fn sweep_shelves(trash: &Trash) {
    // One that is being filled has no date yet.
    let is_stale = |it: &PathBuf| !is_fresh(it) && file_age(it) > Some(Duration::from_secs(60));
    shelves(trash).filter(is_stale).for_each(|it| clear(&it));
}

pub fn clear_shelves(trash: &Trash) {
    shelves(trash).for_each(|it| clear(&it));
}

/// Puts the files that `earlier` lacks into a new pack.
fn pack(
    scan: &Scan,
    without: &BTreeSet<PathBuf>,
    earlier: &Listing,
    pack: &Path,
    meter: Arc<CopyProgress>,
) -> io::Result<Listing> {
    wait_for_the_clock(scan);
    let name = pack.file_name().unwrap_or_default().to_string_lossy();
    let mut tar = tar::Builder::new(GzipWriter::create(pack, meter)?);
    let sets = FileSets::among(scan.entries());
    let unseen = scan.unreadable.iter().chain(without).cloned();
    let mut listing = Listing {
        root: StoredPath(scan.root.clone()),
        left_out: unseen.map(StoredPath).collect(),
        ..Listing::default()
    };
    for (path, stamp) in scan.files.iter().filter(|it| !without.contains(&it.0)) {
        let full = scan.root.join(path);
        let kept = match (earlier.get(path), stamp.kind()) {
            (Some((old, substance)), _)
                if old == stamp || is_alike(old, stamp) && holds(&full, substance) =>
            {
                Ok((*stamp, substance.clone()))
            }
            (_, FileType::Directory) => Ok((*stamp, Substance::Folder)),
            (_, FileType::Symlink) => full
                .read_link()
                .map(|it| (*stamp, Substance::Link(StoredPath(it)))),
            _ => add_file(&mut tar, &full, path).map(|(stamp, sha256)| {
                let pack = name.to_string();
                (stamp, Substance::File { pack, sha256 })
            }),
        };
        match kept {
            Ok(kept) => {
                let metadata = metadata_of(&full, path, &kept.0, earlier);
                let path = StoredPath(path.clone());
                listing
                    .metadata
                    .extend(metadata.map(|found| (path.clone(), found)));
                listing.files.insert(path, kept);
            }
            // Someone else has just removed or emptied it. A set is checked as a whole below.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let is_alone = sets.of(path).is_none();
                listing
                    .left_out
                    .extend(is_alone.then(|| StoredPath(path.clone())));
            }
            Err(error) => return Err(io::Error::other(format!("{}: {error}", path.display()))),
        }
    }
    listing.torn = torn_sets(&listing, &sets);
    tar.into_inner()?.flush()?;
    Ok(listing)
}

/// A folder's stamp does not change with its attributes, so those are read each time.
fn metadata_of(
    full: &Path,
    path: &Path,
    stamp: &FileStat,
    earlier: &Listing,
) -> Option<FileMetadata> {
    let is_unchanged = earlier.get(path).is_some_and(|(old, _)| old == stamp);
    if is_unchanged && !stamp.is_folder() {
        return earlier.metadata.get(path).cloned();
    }
    FileMetadata::read(full).ok().flatten()
}

/// A set whose files are still as they were read is in a state that a crash could have left. Any other may not be.
fn torn_sets(listing: &Listing, sets: &FileSets) -> Vec<StoredPath> {
    let root = &listing.root.0;
    let is_torn = |set: &FileSet| {
        let tops = set.tops().into_iter().map(|top| root.join(top));
        let rescans = Vec::from_iter(tops.map(|top| Scan::of(root, &top, Path::new(""))));
        let counts =
            |(path, _): &(&Path, &FileStat)| !is_rebuilt(path) && sets.of(path) == Some(set);
        let now = BTreeMap::from_iter(rescans.iter().flat_map(Scan::entries).filter(counts));
        let copied = listing.entries_of(set).filter(counts);
        !copied.eq(now)
    };
    let torn = sets.iter().filter(|set| is_torn(set));
    torn.map(|set| StoredPath(set.path.clone())).collect()
}

fn add_file(
    tar: &mut tar::Builder<GzipWriter>,
    full: &Path,
    path: &Path,
) -> io::Result<(FileStat, String)> {
    let (file, stamp) = open_regular(full)?;
    let mut header = tar::Header::new_gnu();
    header.set_metadata(&file.metadata()?);
    header.set_size(stamp.size);
    let mut content = Hashing::new(file.take(stamp.size));
    // The header has promised so many bytes.
    let padded = (&mut content).chain(io::repeat(0)).take(stamp.size);
    TarMember::new(header, path).append_to(tar, padded)?;
    match content.source.limit() {
        0 => Ok((stamp, content.sha256())),
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}

fn wait_for_the_clock(scan: &Scan) {
    let newest = scan.files.iter().map(|it| it.1.changed).max().unwrap_or(0);
    let tick = if newest % 1_000_000_000 == 0 {
        COARSE_TICK
    } else {
        TICK
    };
    let safe = SystemTime::UNIX_EPOCH + Duration::from_nanos(newest.max(0).cast_unsigned()) + tick;
    std::thread::sleep(
        safe.duration_since(SystemTime::now())
            .unwrap_or_default()
            .min(tick),
    );
}
