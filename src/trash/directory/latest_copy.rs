//! Makes incremental copies of a directory.
//!
//! The trash caches the latest copy of each directory, as hard links to that copy's files. The next
//! copy links to the cached packs for the files that are unchanged, writes one new pack for the
//! rest, and then replaces the cache. Each copy has links to all the packs that it needs, so any
//! backup, and the cache, can be removed without affecting the others.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::content::Content;
use super::listing::Listing;
use super::pack::write_pack;
use super::scan::Scan;
use crate::base::{
    byte_prefix, create_private_dir, file_age, hash_key, random_id, read_file, replace_file, time,
};
use crate::trash::files::dir_entries;
use crate::trash::{CopyProgress, Trash, verify_archive};

/// The directory in the trash that holds all cached copies.
const CACHES_DIR: &str = "shelves";
/// Holds the fingerprint of the scan that a copy was made from. Only a complete copy has one.
const FINGERPRINT_FILE: &str = "fingerprint";
/// Holds the Unix second from which a cache's packs are too old to reuse.
///
/// It is written last and removed first, so a cache that has it is complete.
const EXPIRY_FILE: &str = "until";
/// The space that a file takes in a pack and in a listing, besides its content.
const OVERHEAD_PER_FILE: u64 = 400;
/// A cache without an expiry that is younger than this may still be being written.
const CACHE_WRITE_TIME: Duration = Duration::from_secs(60);

/// The cached latest copy of one directory, which need not exist yet.
pub struct LatestCopy {
    trash: Trash,
    /// The hash of the directory's path and root.
    key: String,
    cache_dir: PathBuf,
}

/// Whether the files of each file set in a copy fit together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consistency {
    Consistent,
    /// Something wrote to a file set while it was being copied.
    Inconsistent,
}

impl LatestCopy {
    pub fn of(trash: &Trash, scan: &Scan) -> Self {
        let paths = [&scan.root, &scan.top].map(|path| path.as_os_str().as_encoded_bytes());
        let key = hash_key(&paths);
        Self {
            cache_dir: trash.dir.join(CACHES_DIR).join(&key),
            trash: trash.clone(),
            key,
        }
    }

    /// Whether nothing has changed since the cached copy, so that a new one takes no space.
    pub fn matches(&self, scan: &Scan) -> bool {
        is_reusable(&self.cache_dir)
            && fingerprint_in(&self.cache_dir).as_ref() == Some(&scan.fingerprint)
    }

    /// Returns an empty listing if there is no cached copy to reuse.
    fn cached_listing(&self) -> Listing {
        if !is_reusable(&self.cache_dir) {
            return Listing::default();
        }
        Listing::read(&self.cache_dir).unwrap_or_default()
    }

    /// Returns the bytes that a new copy needs for each scanned path, smallest first.
    pub fn bytes_needed<'a>(&self, scan: &'a Scan) -> Vec<(u64, &'a Path)> {
        let cached = self.cached_listing();
        let mut needed = Vec::with_capacity(scan.files.len());
        for (path, stat) in scan.entries() {
            let is_unchanged = cached.stat(path) == Some(stat);
            let content_bytes = if is_unchanged { 0 } else { stat.size };
            needed.push((OVERHEAD_PER_FILE.saturating_add(content_bytes), path));
        }
        needed.sort_by_key(|(bytes, _)| *bytes);
        needed
    }

    /// Copies the scanned files, except those in `excluded`, into `copy_dir`, and caches that copy.
    ///
    /// `retention` is how long later copies may reuse its packs.
    pub fn create_next(
        &self,
        scan: &Scan,
        excluded: &BTreeSet<PathBuf>,
        copy_dir: &Path,
        progress: Arc<CopyProgress>,
        retention: Duration,
    ) -> io::Result<Consistency> {
        // One hex digit of the key picks the lock, so there are never more than 16 lock files.
        let lock_name = format!("shelf-{}", byte_prefix(&self.key, 1));
        let _lock = self.trash.lock(&lock_name)?;

        create_private_dir(copy_dir)?;
        if self.matches(scan) {
            link_copy(&self.cache_dir, copy_dir)?;
            File::open(copy_dir)?.sync_all()?;
            return Ok(Consistency::Consistent);
        }

        let cached_expiry = read_file(&self.cache_dir.join(EXPIRY_FILE))
            .ok()
            .filter(|_| is_reusable(&self.cache_dir));
        let new_pack = format!("{}.tar.gz", byte_prefix(&random_id(), 12));
        let pack_file = copy_dir.join(&new_pack);
        let listing = write_pack(scan, excluded, &self.cached_listing(), &pack_file, progress)?;

        let mut reused_packs = pack_names(&listing);
        let needs_new_pack = reused_packs.remove(new_pack.as_str());
        if needs_new_pack {
            verify_archive(&pack_file)?;
        } else {
            fs::remove_file(&pack_file)?;
        }
        for pack in &reused_packs {
            fs::hard_link(self.cache_dir.join(pack), copy_dir.join(pack))?;
        }

        listing.write(copy_dir)?;
        let is_consistent = listing.inconsistent_sets.is_empty();
        if is_consistent && listing.files.len() == scan.files.len() {
            let file = copy_dir.join(FINGERPRINT_FILE);
            replace_file(&file, scan.fingerprint.as_bytes())?;
        }
        File::open(copy_dir)?.sync_all()?;

        // A pack also holds files that were deleted since, so reusing it must not extend its life.
        let expiry = match cached_expiry {
            Some(expiry) if !reused_packs.is_empty() => expiry,
            _ => time::now()
                .saturating_add_unsigned(retention.as_secs())
                .to_string(),
        };
        self.replace_cache(copy_dir, &expiry)?;

        if is_consistent {
            Ok(Consistency::Consistent)
        } else {
            Ok(Consistency::Inconsistent)
        }
    }

    fn replace_cache(&self, copy_dir: &Path, expiry: &str) -> io::Result<()> {
        remove_cache(&self.cache_dir);
        create_private_dir(&self.cache_dir)?;
        link_copy(copy_dir, &self.cache_dir)?;
        replace_file(&self.cache_dir.join(EXPIRY_FILE), expiry.as_bytes())
    }
}

/// Returns the fingerprint of the scan that a copy was made from, unless the copy is incomplete.
pub fn fingerprint_in(copy_dir: &Path) -> Option<String> {
    read_file(&copy_dir.join(FINGERPRINT_FILE)).ok()
}

/// Returns the names of the packs that hold a listing's files.
fn pack_names(listing: &Listing) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for (_, content) in listing.files.values() {
        if let Content::File { pack, .. } = content {
            names.insert(pack.as_str());
        }
    }
    names
}

/// Whether a cache is complete and has not expired.
fn is_reusable(cache_dir: &Path) -> bool {
    let Ok(text) = read_file(&cache_dir.join(EXPIRY_FILE)) else {
        return false;
    };
    text.parse::<i64>().is_ok_and(|expiry| expiry > time::now())
}

fn remove_cache(cache_dir: &Path) {
    let _ = fs::remove_file(cache_dir.join(EXPIRY_FILE));
    let _ = fs::remove_dir_all(cache_dir);
}

/// Hard-links all files of a copy into another directory.
fn link_copy(from: &Path, to: &Path) -> io::Result<()> {
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        if name != EXPIRY_FILE {
            fs::hard_link(from.join(&name), to.join(&name))?;
        }
    }
    Ok(())
}

fn cache_dirs(trash: &Trash) -> impl Iterator<Item = PathBuf> + use<> {
    dir_entries(&trash.dir.join(CACHES_DIR)).map(|entry| entry.path())
}

pub fn remove_expired_latest_copies(trash: &Trash) {
    for dir in cache_dirs(trash) {
        if !is_reusable(&dir) && file_age(&dir).is_some_and(|age| age > CACHE_WRITE_TIME) {
            remove_cache(&dir);
        }
    }
}

pub fn remove_latest_copies(trash: &Trash) {
    for dir in cache_dirs(trash) {
        remove_cache(&dir);
    }
}
