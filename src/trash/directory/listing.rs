//! What a copy of a folder holds.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scan::FileStat;
use super::sets::FileSet;
use crate::trash::backup::{read_json, write_durably};
use crate::trash::metadata::TreeMetadata;
use crate::trash::stored_path::StoredPath;

pub(super) const LISTING: &str = "listing.json";
const AFTERMATH: &str = "aftermath.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Substance {
    Folder,
    Link(StoredPath),
    File { pack: String, sha256: String },
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub root: StoredPath,
    /// By their paths from the root.
    pub files: BTreeMap<StoredPath, (FileStat, Substance)>,
    /// What was there, but is not in the copy.
    pub left_out: Vec<StoredPath>,
    /// The file sets that were written to during the copy, so that their files may not fit together.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub torn: Vec<StoredPath>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: TreeMetadata,
}

/// The paths that differ from a copy, each with what is there instead.
pub type Differences = BTreeMap<StoredPath, Option<FileStat>>;

/// What a step was seen to do to a folder.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObservedChanges {
    /// No container of the step can still write there.
    pub is_over: bool,
    /// The step was a program that ran to its end, and not the start of a server.
    pub was_job: bool,
    pub harm: Differences,
}

impl ObservedChanges {
    /// Where there is none, the step was not seen to end.
    pub fn read(copy: &Path) -> io::Result<Self> {
        match read_json(&copy.join(AFTERMATH)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            other => other,
        }
    }

    pub fn write(&self, copy: &Path) -> io::Result<()> {
        write_durably(&copy.join(AFTERMATH), &serde_json::to_vec(self)?)
    }
}

impl Listing {
    pub fn read(copy: &Path) -> io::Result<Self> {
        read_json(&copy.join(LISTING))
    }

    pub fn get(&self, path: &Path) -> Option<&(FileStat, Substance)> {
        self.files.get(path)
    }

    /// A link counts as one, as does what is not in the copy.
    pub fn is_file(&self, path: &Path) -> bool {
        self.get(path).is_none_or(|it| !it.0.is_folder())
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Path, &FileStat)> + Clone {
        let files = self.files.iter();
        files.map(|(path, (stamp, _))| (path.0.as_path(), stamp))
    }

    /// All at or below a set's tops, in the order of their paths.
    pub fn entries_of(&self, set: &FileSet) -> impl Iterator<Item = (&Path, &FileStat)> {
        let below = |top: PathBuf| {
            let from_top = self.files.range(StoredPath(top.clone())..);
            from_top.take_while(move |(path, _)| path.0.starts_with(&top))
        };
        let files = set.tops().into_iter().flat_map(below);
        files.map(|(path, (stamp, _))| (path.0.as_path(), stamp))
    }

    pub fn has_left_out(&self, path: &Path) -> bool {
        self.left_out.iter().any(|top| path.starts_with(&top.0))
    }

    /// Whether the copy has all files of a set, as they were at one moment.
    pub fn has_whole(&self, set: &FileSet) -> bool {
        let tops = set.tops();
        let is_member = |path: &StoredPath| tops.iter().any(|top| path.0.starts_with(top));
        !self.torn.iter().chain(&self.left_out).any(is_member)
    }

    /// Whether the folder still has this file as it was copied.
    pub fn is_intact(&self, path: &Path) -> bool {
        let full = self.root.0.join(path);
        let both = self.get(path).zip(FileStat::at(&full));
        both.is_some_and(|((kept, substance), now)| is_alike(kept, &now) && holds(&full, substance))
    }
}

/// In all but the times, which a mere `touch` changes.
pub(super) fn is_alike(a: &FileStat, b: &FileStat) -> bool {
    (a.mode, a.uid, a.gid, a.size) == (b.mode, b.uid, b.gid, b.size)
}

pub(super) fn holds(path: &Path, substance: &Substance) -> bool {
    match substance {
        Substance::Folder => true,
        Substance::Link(target) => path.read_link().is_ok_and(|it| it == target.0),
        Substance::File { sha256, .. } => open_regular(path).is_ok_and(|(file, _)| {
            let mut content = Hashing::new(file);
            io::copy(&mut content, &mut io::sink()).is_ok() && content.sha256() == *sha256
        }),
    }
}

/// A container may have put a link or a pipe in the file's place.
pub(super) fn open_regular(path: &Path) -> io::Result<(File, FileStat)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let stamp = FileStat::of(&file.metadata()?);
    let is_regular = stamp.kind() == FileType::RegularFile;
    is_regular
        .then_some((file, stamp))
        .ok_or(io::ErrorKind::NotFound.into())
}

pub(super) struct Hashing<R> {
    pub source: R,
    hash: Sha256,
}

impl<R> Hashing<R> {
    pub fn new(source: R) -> Self {
        let hash = Sha256::new();
        Self { source, hash }
    }

    pub fn sha256(self) -> String {
        hex::encode(self.hash.finalize())
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.hash.update(buffer.get(..count).unwrap_or_default());
        Ok(count)
    }
}
