//! What a folder holds now, by the file system's own account and without reading a file.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread;

use rustix::fs::{Access, FileType};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const MAX_FILES: usize = 500_000;
const FOLDERS_AT_ONCE: usize = 512;
const FOLDERS_PER_THREAD: usize = 8;
const THREADS: usize = 4;
/// Folders that a tool fills again. `build`, `dist` and `vendor` can hold people's own work.
const REMADE: [&str; 14] = [
    "node_modules",
    "bower_components",
    ".pnpm-store",
    "__pycache__",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".gradle",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
];
/// Files by which a cache or a virtual environment declares itself.
const REMADE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// Beside one of these, `target` is a build's.
const BUILD_FILES: [&str; 2] = ["Cargo.toml", "pom.xml"];

/// Changes whenever a file does. That of a folder has only its mode and owner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileStat {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// Unix nanoseconds, as is `changed`.
    pub modified: i64,
    pub changed: i64,
    pub inode: u64,
}

impl FileStat {
    pub fn of(file: &Metadata) -> Self {
        let nanoseconds =
            |seconds: i64, rest| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        let (mode, uid, gid) = (file.mode(), file.uid(), file.gid());
        match file.is_dir() {
            true => Self {
                mode,
                uid,
                gid,
                ..Self::default()
            },
            false => Self {
                mode,
                uid,
                gid,
                size: file.len(),
                modified: nanoseconds(file.mtime(), file.mtime_nsec()),
                changed: nanoseconds(file.ctime(), file.ctime_nsec()),
                inode: file.ino(),
            },
        }
    }

    /// Of what is at a path, if anything can be seen there. A link is not followed.
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|file| Self::of(&file))
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub fn is_folder(&self) -> bool {
        self.kind().is_dir()
    }
}

#[derive(Debug, Default)]
pub struct Scan {
    /// The paths below are relative to it.
    pub root: PathBuf,
    /// The folder or file that was scanned.
    pub top: PathBuf,
    pub files: Vec<(PathBuf, FileStat)>,
    /// Folders of dependencies and builds, and dtool's own.
    passed: HashSet<PathBuf>,
    pub unreadable: BTreeSet<PathBuf>,
    /// It stopped at [`MAX_FILES`].
    pub is_cut_short: bool,
    /// Equal for two scans only if nothing has changed.
    pub fingerprint: String,
}

impl Scan {
    /// `top` lies in `root`, and `own` is dtool's state folder.
    pub fn of(root: &Path, top: &Path, own: &Path) -> Self {
        let mut scan = Self {
            root: root.into(),
            top: top.into(),
            ..Self::default()
        };
        let (start, mut ahead) = (top.strip_prefix(root).unwrap_or(top), Vec::new());
        scan.meet(
            start.into(),
            top.symlink_metadata().map(|it| FileStat::of(&it)),
            &mut ahead,
        );
        while !ahead.is_empty() && !scan.is_cut_short {
            let batch = ahead.split_off(ahead.len().saturating_sub(FOLDERS_AT_ONCE));
            for (entries, (path, stamp)) in read_all(root, &batch).into_iter().zip(batch) {
                let is_passed = root.join(&path) == own
                    || path != start && entries.as_ref().is_ok_and(|it| is_marked(&path, it));
                match entries {
                    _ if is_passed => drop(scan.passed.insert(path)),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(_) => {
                        scan.unreadable.insert(path.clone());
                        scan.add(path, stamp);
                    }
                    Ok(entries) => {
                        scan.enter(&path, entries, &mut ahead);
                        scan.add(path, stamp);
                    }
                }
            }
        }
        scan.fingerprint = fingerprint(&scan.files);
        scan
    }

    fn enter(&mut self, folder: &Path, entries: Vec<Named>, ahead: &mut Vec<(PathBuf, FileStat)>) {
        let has_build = has_any(&entries, &BUILD_FILES);
        for (name, stamp) in entries {
            let is_remade = stamp.as_ref().is_ok_and(FileStat::is_folder)
                && (REMADE.iter().any(|it| name == **it) || has_build && name == *"target")
                && !is_in_git(folder);
            match is_remade {
                true => drop(self.passed.insert(folder.join(name))),
                false => self.meet(folder.join(name), stamp, ahead),
            }
        }
    }

    fn meet(
        &mut self,
        path: PathBuf,
        stamp: io::Result<FileStat>,
        ahead: &mut Vec<(PathBuf, FileStat)>,
    ) {
        static USER: LazyLock<u32> = LazyLock::new(|| rustix::process::geteuid().as_raw());
        let is_readable = |it: &FileStat| {
            *USER == 0
                || it.uid == *USER && it.mode & 0o400 != 0
                || rustix::fs::access(self.root.join(&path), Access::READ_OK).is_ok()
        };
        match stamp.map(|it| (it.kind(), it)) {
            Ok((FileType::Directory, stamp)) => ahead.push((path, stamp)),
            Ok((FileType::Symlink, stamp)) => self.add(path, stamp),
            Ok((FileType::RegularFile, stamp)) if is_readable(&stamp) => self.add(path, stamp),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Ok((FileType::RegularFile, _)) | Err(_) => drop(self.unreadable.insert(path)),
            // Sockets, pipes and devices hold nothing.
            Ok(_) => {}
        }
    }

    fn add(&mut self, path: PathBuf, stamp: FileStat) {
        self.is_cut_short |= self.files.len() == MAX_FILES;
        self.files
            .extend((!self.is_cut_short).then_some((path, stamp)));
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Path, &FileStat)> + Clone {
        let files = self.files.iter();
        files.map(|(path, stamp)| (path.as_path(), stamp))
    }

    /// Whether the scan did not look where this path is.
    pub fn is_blind_to(&self, path: &Path) -> bool {
        let is_unseen = |it: &Path| self.passed.contains(it) || self.unreadable.contains(it);
        self.is_cut_short || path.ancestors().any(is_unseen)
    }
}

type Named = (std::ffi::OsString, io::Result<FileStat>);

/// In order, on several threads: a scan comes before and after each `docker run`.
fn read_all(root: &Path, folders: &[(PathBuf, FileStat)]) -> Vec<io::Result<Vec<Named>>> {
    let read = |share: &[(PathBuf, FileStat)]| {
        Vec::from_iter(share.iter().map(|it| entries(&root.join(&it.0))))
    };
    let mut shares = folders.chunks(folders.len().div_ceil(THREADS).max(FOLDERS_PER_THREAD));
    let own = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let others = Vec::from_iter(shares.map(|it| {
            (
                it,
                thread::Builder::new().spawn_scoped(scope, move || read(it)),
            )
        }));
        let mut all = read(own);
        for (share, reader) in others {
            all.extend(
                reader
                    .ok()
                    .and_then(|it| it.join().ok())
                    .unwrap_or_else(|| read(share)),
            );
        }
        all
    })
}

fn entries(folder: &Path) -> io::Result<Vec<Named>> {
    let named = |it: fs::DirEntry| (it.file_name(), it.metadata().map(|it| FileStat::of(&it)));
    let mut entries = (folder.read_dir()?)
        .map(|it| it.map(named))
        .collect::<io::Result<Vec<_>>>()?;
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn has_any(entries: &[Named], names: &[&str]) -> bool {
    let find = |name| entries.binary_search_by(|it| it.0.as_os_str().cmp(OsStr::new(name)));
    names.iter().any(|name| find(*name).is_ok())
}

fn is_marked(folder: &Path, entries: &[Named]) -> bool {
    // A virtual environment is sometimes made in a folder of sources.
    has_any(entries, &REMADE_MARKS)
        && !has_any(entries, &[".git"])
        && !is_in_git(folder)
        && !entries.iter().any(|it| it.0.as_bytes().ends_with(b".py"))
}

/// There, a branch can have any name.
pub fn is_in_git(path: &Path) -> bool {
    path.iter().any(|part| part == ".git")
}

fn fingerprint(files: &[(PathBuf, FileStat)]) -> String {
    let mut bytes = Vec::with_capacity(files.len() * 96);
    for (path, it) in files {
        bytes.extend_from_slice(path.as_os_str().as_bytes());
        bytes.push(0);
        let times = [it.modified, it.changed].map(i64::cast_unsigned);
        let numbers = [
            it.mode.into(),
            it.uid.into(),
            it.gid.into(),
            it.size,
            it.inode,
        ];
        for number in numbers.iter().chain(&times) {
            bytes.extend_from_slice(&number.to_le_bytes());
        }
    }
    hex::encode(Sha256::digest(bytes))
}
