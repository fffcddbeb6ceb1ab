//! What a copy holds, and what the step then changed.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::sets::FileSet;
use super::stat::FileStat;
use crate::base::{create_private_dir, read_file};
use crate::trash::files::{read_json, read_json_or_default, write_durably};
use crate::trash::{StoredPath, TreeMetadata};

// Only a backup of version 1 has these two.
const FINGERPRINT_FILE: &str = "fingerprint";
const LISTING_FILE: &str = "listing.json";
const OBSERVED_CHANGES_FILE: &str = "aftermath.json";

/// The index of a copy.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The absolute path that all other paths are relative to.
    pub root: StoredPath,
    /// Every file, symlink and directory in the copy.
    pub files: BTreeMap<StoredPath, (FileStat, Content)>,
    /// Paths that existed but are not in the copy.
    pub left_out: Vec<StoredPath>,
    /// The file sets that were written to during the copy, so their files may not fit together.
    #[serde(rename = "torn", default, skip_serializing_if = "Vec::is_empty")]
    pub inconsistent_sets: Vec<StoredPath>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: TreeMetadata,
}

impl Listing {
    /// Reads the listing of a backup of version 1.
    pub(in crate::trash) fn read(copy_dir: &Path) -> io::Result<Self> {
        read_json(&copy_dir.join(LISTING_FILE))
    }

    pub fn get(&self, path: &Path) -> Option<&(FileStat, Content)> {
        self.files.get(path)
    }

    /// Returns the stat that a path had when it was copied.
    pub(super) fn stat(&self, path: &Path) -> Option<&FileStat> {
        self.get(path).map(|(stat, _)| stat)
    }

    /// Returns the absolute path of the original file.
    pub(super) fn full_path(&self, path: &Path) -> PathBuf {
        self.root.0.join(path)
    }

    /// Whether the copy has no directory at this path. True for a symlink and for an unknown path.
    pub fn is_file(&self, path: &Path) -> bool {
        self.stat(path).is_none_or(|stat| !stat.is_dir())
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Path, &FileStat)> + Clone {
        self.files
            .iter()
            .map(|(path, (stat, _))| (path.0.as_path(), stat))
    }

    /// Returns the entries at or below a set's top-level paths, sorted by path.
    pub fn entries_of(&self, set: &FileSet) -> impl Iterator<Item = (&Path, &FileStat)> {
        let subtree = |top: PathBuf| {
            self.files
                .range(StoredPath(top.clone())..)
                .take_while(move |(path, _)| path.0.starts_with(&top))
        };
        let files = set.top_paths().into_iter().flat_map(subtree);
        files.map(|(path, (stat, _))| (path.0.as_path(), stat))
    }

    /// Whether this path, or a directory above it, was left out of the copy.
    pub fn is_left_out(&self, path: &Path) -> bool {
        self.left_out.iter().any(|top| path.starts_with(&top.0))
    }

    /// Whether the copy has all files of a set, as they were at one moment.
    pub fn has_complete_set(&self, set: &FileSet) -> bool {
        let tops = set.top_paths();
        let is_in_set = |path: &StoredPath| tops.iter().any(|top| path.0.starts_with(top));
        !self.inconsistent_sets.iter().any(is_in_set) && !self.left_out.iter().any(is_in_set)
    }

    /// Whether the original file still has the mode, owner and content that were copied.
    pub fn is_intact(&self, path: &Path) -> bool {
        let full_path = self.full_path(path);
        let current = FileStat::at(&full_path);
        let (Some((copied, content)), Some(current)) = (self.get(path), current) else {
            return false;
        };
        copied.has_same_mode_owner_and_size(&current) && content.matches_file(&full_path)
    }
}

/// For a backup of version 1, returns the fingerprint of its scan, unless the copy is incomplete.
pub(in crate::trash) fn fingerprint_in(copy_dir: &Path) -> Option<String> {
    read_file(&copy_dir.join(FINGERPRINT_FILE)).ok()
}

/// Whether a restore writes to this path in place, so that open files and mounts see the result.
///
/// `current` is what is at the path now.
pub fn keeps_inode(listing: &Listing, path: &Path, current: Option<FileStat>) -> bool {
    let (Some(copied), Some(current)) = (listing.stat(path), current) else {
        return false;
    };
    let is_same_file = copied.kind() == FileType::RegularFile && copied.inode == current.inode;
    copied.kind() == current.kind() && (copied.is_dir() || is_same_file)
}

/// The paths that differ from a copy, each with what is there instead. `None` means it is missing.
pub type Differences = BTreeMap<StoredPath, Option<FileStat>>;

/// What dtool found changed in a directory when the step ended.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObservedChanges {
    /// None of the step's containers can still write there, so these are all of its changes.
    #[serde(rename = "is_over")]
    pub is_final: bool,
    /// The step ran a program to its end, as opposed to starting a server.
    #[serde(rename = "was_job")]
    pub was_job: bool,
    /// The differences that count as damage.
    #[serde(rename = "harm")]
    pub damage: Differences,
}

impl ObservedChanges {
    /// If none were recorded, returns the default: no known damage, and the step may still write.
    pub fn read(copy_dir: &Path) -> io::Result<Self> {
        read_json_or_default(&copy_dir.join(OBSERVED_CHANGES_FILE))
    }

    pub fn write(&self, copy_dir: &Path) -> io::Result<()> {
        create_private_dir(copy_dir)?;
        let file = copy_dir.join(OBSERVED_CHANGES_FILE);
        write_durably(&file, &serde_json::to_vec(self)?)
    }
}
