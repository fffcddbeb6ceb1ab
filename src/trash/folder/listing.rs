//! What a copy of a folder holds, and how the folder differs from that.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};
use rustix::fs::{FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scan::{Scan, Stamp, is_in_git};
use crate::effect::is_host_setting;
use crate::trash::bundle::{read_json, write_durably};

pub(super) const LISTING: &str = "listing.json";
const AFTERMATH: &str = "aftermath.json";
/// A database's files only work together, and a running one changes them all the time.
const DATABASE_MARKS: [&str; 3] = ["PG_VERSION", "ibdata1", "WiredTiger"];

/// A path in JSON, which cannot hold every byte as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct StoredPath(pub PathBuf);

impl From<String> for StoredPath {
    fn from(text: String) -> Self {
        Self(OsString::from_vec(percent_decode_str(&text).collect()).into())
    }
}

impl From<StoredPath> for String {
    fn from(path: StoredPath) -> Self {
        const ESCAPED: &percent_encoding::AsciiSet = &CONTROLS.add(b'%');
        percent_encode(path.0.as_os_str().as_bytes(), ESCAPED).to_string()
    }
}

impl std::borrow::Borrow<Path> for StoredPath {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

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
    pub files: BTreeMap<StoredPath, (Stamp, Substance)>,
    /// What was there, but is not in the copy.
    pub left_out: Vec<StoredPath>,
}

/// The paths that differ from a copy, each with what is there instead.
pub type Differences = BTreeMap<StoredPath, Option<Stamp>>;

/// What a step was seen to do to a folder.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Aftermath {
    /// No container of the step can still write there.
    pub is_over: bool,
    /// It was over so soon that nobody else will have changed a file meanwhile.
    pub was_brief: bool,
    /// The step was a program that ran to its end, and not the start of a server.
    pub was_job: bool,
    pub harm: Differences,
}

impl Aftermath {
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

    pub fn get(&self, path: &Path) -> Option<&(Stamp, Substance)> {
        self.files.get(path)
    }

    /// A link counts as one, as does what is not in the copy.
    pub fn is_file(&self, path: &Path) -> bool {
        self.get(path).is_none_or(|it| !it.0.is_folder())
    }

    /// What is gone or altered, and what is new among the files that give orders. Other new files harm nothing.
    pub fn differences(&self, now: &Scan) -> Differences {
        let mut present =
            HashMap::<&Path, Stamp>::from_iter(now.files.iter().map(|(path, it)| (&**path, *it)));
        let mut differences = Differences::new();
        for (path, (stamp, substance)) in &self.files {
            let full = || self.root.0.join(&path.0);
            let unseen = || {
                now.is_blind_to(&path.0)
                    .then(|| full().symlink_metadata().ok())?
            };
            let found = present
                .remove(&*path.0)
                .or_else(|| unseen().map(|it| Stamp::of(&it)));
            if !found
                .is_some_and(|it| it == *stamp || is_alike(stamp, &it) && holds(&full(), substance))
            {
                differences.insert(path.clone(), found);
            }
        }
        let was_there = |path: &Path| self.left_out.iter().any(|it| path.starts_with(&it.0));
        present.retain(|path, stamp| !stamp.is_folder() && gives_orders(path) && !was_there(path));
        differences.extend(
            present
                .into_iter()
                .map(|(path, it)| (StoredPath(path.into()), Some(it))),
        );
        differences
    }

    /// The differences that a step should answer for.
    pub fn harm(&self, now: &Scan) -> Differences {
        let mut harm = self.differences(now);
        let databases = self.databases(&harm);
        harm.retain(|path, _| !databases.iter().any(|it| path.0.starts_with(it)));
        // Even `git status` writes the index, and any app its log.
        let is_trifle = |(path, now): (&StoredPath, &Option<Stamp>)| {
            let is_notice = path
                .0
                .extension()
                .is_some_and(|it| it == "log" || it == "pid");
            now.is_some() && (is_notice || path.0.ends_with(".git/index"))
        };
        if harm.iter().all(is_trifle) {
            harm.clear();
        }
        harm
    }

    /// The folders of databases that are still there.
    pub(super) fn databases(&self, differences: &Differences) -> Vec<&Path> {
        self.marked_by(&DATABASE_MARKS, differences)
    }

    /// The folders that have a file of one of these names, and had it in the copy.
    pub(super) fn marked_by(&self, marks: &[&str], differences: &Differences) -> Vec<&Path> {
        let marked = self
            .files
            .keys()
            .filter(|path| marks.iter().any(|it| path.0.ends_with(it)));
        let present = marked.filter(|path| differences.get::<Path>(&path.0) != Some(&None));
        present.filter_map(|path| path.0.parent()).collect()
    }
}

/// Whether a program on the host obeys this file. Of git's, those are its hooks and settings.
pub fn gives_orders(path: &Path) -> bool {
    let is_order = || {
        path.iter().any(|it| it == "hooks")
            || [".git", "config", "config.worktree"]
                .iter()
                .any(|it| path.ends_with(it))
    };
    is_host_setting(path) && (!is_in_git(path) || is_order())
}

/// In all but the times, which a mere `touch` changes.
pub(super) fn is_alike(a: &Stamp, b: &Stamp) -> bool {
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
pub(super) fn open_regular(path: &Path) -> io::Result<(File, Stamp)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let stamp = Stamp::of(&file.metadata()?);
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
