//! Lists what a directory holds now, using only `stat` and without reading any file.
//!
//! A scan runs before and after each `docker run`, so it must be fast. It reads directories on
//! several threads, and skips those that a tool can generate again, such as `node_modules`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{Access, FileType};
use sha2::{Digest, Sha256};

use super::copy::below_top;
use super::stat::FileStat;
use crate::trash::each_member;

pub const MAX_FILES: usize = 500_000;
const DIRS_PER_BATCH: usize = 512;
const MIN_DIRS_PER_THREAD: usize = 8;
const MAX_THREADS: usize = 4;
/// Directories that a tool generates. `build`, `dist` and `vendor` can hold people's own work.
const GENERATED_DIRS: [&str; 14] = [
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
/// Files that mark their directory as a cache or a virtual environment.
const GENERATED_DIR_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// Next to one of these files, `target` holds build output.
const BUILD_FILES: [&str; 2] = ["Cargo.toml", "pom.xml"];

/// The state of a directory, or of a single file, at one moment.
#[derive(Debug, Default)]
pub struct Scan {
    /// The absolute path that the paths of the files are relative to.
    pub root: PathBuf,
    /// The absolute path of the directory or file that was scanned.
    pub top: PathBuf,
    /// Regular files, symlinks and directories.
    pub files: Vec<(PathBuf, FileStat)>,
    /// Generated directories, and dtool's state directory.
    skipped: HashSet<PathBuf>,
    pub unreadable: BTreeSet<PathBuf>,
    /// The scan stopped at [`MAX_FILES`].
    pub is_truncated: bool,
    /// Equal for two scans only if nothing has changed.
    pub fingerprint: String,
    finished: Option<Instant>,
    skips_generated_dirs: bool,
}

/// A directory that was found and has yet to be read.
struct PendingDir {
    path: PathBuf,
    stat: FileStat,
}

struct DirEntry {
    name: OsString,
    stat: io::Result<FileStat>,
}

impl Scan {
    /// Scans `top`, which lies in `root`. dtool's own `state_dir` is skipped.
    pub fn of(root: &Path, top: &Path, state_dir: &Path) -> Self {
        Self::walk(root, top, Some(state_dir))
    }

    /// Scans the directory of a volume, and skips nothing.
    pub fn of_volume(dir: &Path) -> Self {
        Self::walk(dir, dir, None)
    }

    /// Returns the scan of files that a program in a container has just listed.
    pub fn from_files(files: Vec<(PathBuf, FileStat)>) -> Self {
        Self {
            is_truncated: files.len() > MAX_FILES,
            fingerprint: fingerprint(&files),
            finished: Some(Instant::now()),
            files,
            ..Self::default()
        }
    }

    /// Lists the members of an archive that has them all in one top directory.
    pub fn from_tar(tar: impl io::Read) -> io::Result<Self> {
        let mut files = BTreeMap::new();
        each_member(tar, |member, _| {
            let linked_file = || files.get(&below_top(&member.target)).copied();
            let stat = match FileStat::of_member(&member)? {
                None if member.header.entry_type().is_hard_link() => linked_file(),
                stat => stat,
            };
            files.extend(stat.map(|stat| (below_top(&member.path), stat)));
            Ok(())
        })?;
        Ok(Self::from_files(files.into_iter().collect()))
    }

    /// Without a `state_dir`, nothing is skipped.
    fn walk(root: &Path, top: &Path, state_dir: Option<&Path>) -> Self {
        let mut scan = Self {
            root: root.into(),
            top: top.into(),
            skips_generated_dirs: state_dir.is_some(),
            ..Self::default()
        };
        let start = top.strip_prefix(root).unwrap_or(top);
        let start_stat = top.symlink_metadata().map(|file| FileStat::of(&file));
        let mut pending = Vec::new();
        scan.visit(start.into(), start_stat, &mut pending);

        while !pending.is_empty() && !scan.is_truncated {
            let batch = pending.split_off(pending.len().saturating_sub(DIRS_PER_BATCH));
            for (entries, dir) in read_dirs(root, &batch).into_iter().zip(batch) {
                let is_marked = |entries: &Vec<DirEntry>| is_marked_generated(&dir.path, entries);
                let is_skipped = state_dir.is_some_and(|state_dir| {
                    root.join(&dir.path) == state_dir
                        || (dir.path != start && entries.as_ref().is_ok_and(is_marked))
                });
                if is_skipped {
                    scan.skipped.insert(dir.path);
                } else {
                    scan.add_dir(dir, entries, &mut pending);
                }
            }
        }

        scan.finished = Some(Instant::now());
        scan.fingerprint = fingerprint(&scan.files);
        scan
    }

    fn add_dir(
        &mut self,
        dir: PendingDir,
        entries: io::Result<Vec<DirEntry>>,
        pending: &mut Vec<PendingDir>,
    ) {
        match entries {
            Ok(entries) => self.visit_entries(&dir.path, entries, pending),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return,
            Err(_) => {
                self.unreadable.insert(dir.path.clone());
            }
        }
        self.add(dir.path, dir.stat);
    }

    fn visit_entries(&mut self, dir: &Path, entries: Vec<DirEntry>, pending: &mut Vec<PendingDir>) {
        let has_build_file = contains_any(&entries, &BUILD_FILES);
        let is_generated_name = |name: &OsStr| {
            GENERATED_DIRS.iter().any(|generated| name == *generated)
                || (has_build_file && name == "target")
        };

        for DirEntry { name, stat } in entries {
            let is_dir = stat.as_ref().is_ok_and(FileStat::is_dir);
            let may_skip = is_dir && self.skips_generated_dirs;
            if may_skip && is_generated_name(&name) && !is_in_git_dir(dir) {
                self.skipped.insert(dir.join(name));
            } else {
                self.visit(dir.join(name), stat, pending);
            }
        }
    }

    /// Records a file or symlink, or queues a directory.
    fn visit(&mut self, path: PathBuf, stat: io::Result<FileStat>, pending: &mut Vec<PendingDir>) {
        let stat = match stat {
            Ok(stat) => stat,
            Err(error) => {
                if error.kind() != io::ErrorKind::NotFound {
                    self.unreadable.insert(path);
                }
                return;
            }
        };
        match stat.kind() {
            FileType::Directory => pending.push(PendingDir { path, stat }),
            FileType::RegularFile if !self.is_readable(&path, &stat) => {
                self.unreadable.insert(path);
            }
            FileType::RegularFile | FileType::Symlink => self.add(path, stat),
            // Sockets, pipes and devices have no content.
            _ => {}
        }
    }

    /// Makes a system call only if the owner and mode do not settle it.
    fn is_readable(&self, path: &Path, stat: &FileStat) -> bool {
        static USER: LazyLock<u32> = LazyLock::new(|| rustix::process::geteuid().as_raw());
        *USER == 0
            || (stat.uid == *USER && stat.mode & 0o400 != 0)
            || rustix::fs::access(self.root.join(path), Access::READ_OK).is_ok()
    }

    fn add(&mut self, path: PathBuf, stat: FileStat) {
        if self.files.len() == MAX_FILES {
            self.is_truncated = true;
        } else {
            self.files.push((path, stat));
        }
    }

    pub(super) fn is_from_disk(&self) -> bool {
        self.root.is_absolute()
    }

    /// Returns the time since the scan ended.
    pub fn age(&self) -> Duration {
        self.finished.map(|at| at.elapsed()).unwrap_or_default()
    }

    /// Returns the total size of the files.
    pub fn size(&self) -> u64 {
        let sizes = self.entries().map(|(_, stat)| stat.size);
        sizes.fold(0, u64::saturating_add)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Path, &FileStat)> + Clone {
        self.files.iter().map(|(path, stat)| (path.as_path(), stat))
    }

    /// Whether this path could exist although the scan does not list it.
    pub fn may_have_missed(&self, path: &Path) -> bool {
        let was_not_read = |dir: &Path| self.skipped.contains(dir) || self.unreadable.contains(dir);
        self.is_truncated || path.ancestors().any(was_not_read)
    }
}

/// Reads directories on several threads, and returns their entries in the same order.
fn read_dirs(root: &Path, dirs: &[PendingDir]) -> Vec<io::Result<Vec<DirEntry>>> {
    let read_chunk = |chunk: &[PendingDir]| -> Vec<_> {
        let full_paths = chunk.iter().map(|dir| root.join(&dir.path));
        full_paths.map(|path| read_dir_sorted(&path)).collect()
    };
    let chunk_size = dirs.len().div_ceil(MAX_THREADS).max(MIN_DIRS_PER_THREAD);
    let mut chunks = dirs.chunks(chunk_size);
    let first_chunk = chunks.next().unwrap_or_default();

    thread::scope(|scope| {
        let mut workers = Vec::new();
        for chunk in chunks {
            let worker = thread::Builder::new().spawn_scoped(scope, move || read_chunk(chunk));
            workers.push((chunk, worker));
        }

        let mut results = read_chunk(first_chunk);
        for (chunk, worker) in workers {
            // If a thread could not be started, this one does its work.
            let from_worker = worker.ok().and_then(|worker| worker.join().ok());
            results.extend(from_worker.unwrap_or_else(|| read_chunk(chunk)));
        }
        results
    })
}

fn read_dir_sorted(dir: &Path) -> io::Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    for entry in dir.read_dir()? {
        let entry = entry?;
        entries.push(DirEntry {
            name: entry.file_name(),
            stat: entry.metadata().map(|file| FileStat::of(&file)),
        });
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// `entries` must be sorted by name.
fn contains_any(entries: &[DirEntry], names: &[&str]) -> bool {
    names.iter().any(|name| {
        entries
            .binary_search_by(|entry| entry.name.as_os_str().cmp(OsStr::new(name)))
            .is_ok()
    })
}

/// Whether a directory has the marker file of a cache or virtual environment, and no sources.
///
/// A virtual environment is sometimes created directly in a source directory.
fn is_marked_generated(dir: &Path, entries: &[DirEntry]) -> bool {
    let is_python_source = |entry: &DirEntry| entry.name.as_bytes().ends_with(b".py");
    contains_any(entries, &GENERATED_DIR_MARKERS)
        && !contains_any(entries, &[".git"])
        && !is_in_git_dir(dir)
        && !entries.iter().any(is_python_source)
}

/// Whether a path is in a `.git`. Names mean nothing there, since a branch can have any name.
pub fn is_in_git_dir(path: &Path) -> bool {
    path.iter().any(|part| part == ".git")
}

/// Hashes all paths and stats. The result is stored, so the byte layout must not change.
fn fingerprint(files: &[(PathBuf, FileStat)]) -> String {
    let mut hasher = Sha256::new();
    let mut bytes = Vec::new();
    for (path, stat) in files {
        bytes.clear();
        bytes.extend_from_slice(path.as_os_str().as_bytes());
        bytes.push(0);
        let numbers: [u64; 7] = [
            stat.mode.into(),
            stat.uid.into(),
            stat.gid.into(),
            stat.size,
            stat.inode,
            stat.modified.cast_unsigned(),
            stat.changed.cast_unsigned(),
        ];
        for number in numbers {
            bytes.extend_from_slice(&number.to_le_bytes());
        }
        hasher.update(&bytes);
    }
    hex::encode(hasher.finalize())
}
