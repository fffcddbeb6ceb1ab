//! Files that only work together. An undo restores all of such a set or none of it.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::scan::{FileStat, is_in_git};
use crate::effect::is_host_setting;

const DATABASE_EXTENSIONS: [&str; 5] = ["db", "db3", "sqlite", "sqlite3", "duckdb"];
/// What SQLite and DuckDB add to a database's name for its journals, in the order in which the names sort.
const JOURNAL_SUFFIXES: [&str; 4] = ["-journal", "-shm", "-wal", ".wal"];
/// Files that lie at the top of a database's folder.
const DATABASE_MARKERS: [&str; 10] = [
    "PG_VERSION",
    "ibdata1",
    "aria_log_control",
    "WiredTiger",
    "master.mdf",
    // LMDB, Badger, Elasticsearch, Kafka and Neo4j.
    "data.mdb",
    "KEYREGISTRY",
    "node.lock",
    "meta.properties",
    "neostore",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SetKind {
    /// One file with its journals.
    DatabaseFile,
    DatabaseFolder,
    /// The refs, index and logs of a `.git`. Objects never change, and hooks and settings stand alone.
    Repository,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileSet {
    /// Of its main file or its folder, from the root.
    pub path: PathBuf,
    pub kind: SetKind,
}

impl FileSet {
    pub fn is_database(&self) -> bool {
        self.kind != SetKind::Repository
    }

    /// Each of its files is at or below one of these, which are sorted.
    pub fn tops(&self) -> Vec<PathBuf> {
        let mut tops = vec![self.path.clone()];
        if self.kind == SetKind::DatabaseFile {
            for suffix in JOURNAL_SUFFIXES {
                let mut journal = self.path.clone().into_os_string();
                journal.push(suffix);
                tops.push(journal.into());
            }
        }
        tops
    }

    /// Whether this is a file that the set's own program never deletes.
    pub fn depends_on(&self, path: &Path) -> bool {
        match self.kind {
            SetKind::DatabaseFile => path == self.path,
            SetKind::DatabaseFolder => {
                let name = path.file_name().unwrap_or_default();
                let is_marker = DATABASE_MARKERS.iter().any(|marker| name == *marker);
                path == self.path || is_marker && path.parent() == Some(&self.path)
            }
            SetKind::Repository => path == self.path.join("HEAD") || path == self.path.join("refs"),
        }
    }
}

/// The sets in a folder, by their paths.
#[derive(Debug, Default)]
pub struct FileSets(BTreeMap<PathBuf, FileSet>);

impl FileSets {
    /// `entries` have their paths from the root.
    pub fn among<'a>(entries: impl Iterator<Item = (&'a Path, &'a FileStat)> + Clone) -> Self {
        let files = entries.filter(|(_, stamp)| !stamp.is_folder());
        let files = files.map(|(path, _)| path);
        let journaled = HashSet::<&Path>::from_iter(files.clone().filter_map(database_of_journal));
        let mut sets = Self::default();
        for path in files {
            let folder = path.parent().unwrap_or(path);
            if path.ends_with(".git/HEAD") {
                sets.add(folder, SetKind::Repository);
            } else if marks_database_folder(path) && folder != Path::new("") {
                sets.add(folder, SetKind::DatabaseFolder);
            } else if has_database_extension(path) || journaled.contains(path) {
                sets.add(path, SetKind::DatabaseFile);
            }
        }
        // PostgreSQL, for one, has its marker in each database's folder too.
        let all = HashSet::<PathBuf>::from_iter(sets.0.keys().cloned());
        let is_nested = |path: &Path| path.ancestors().skip(1).any(|above| all.contains(above));
        sets.0.retain(|path, _| !is_nested(path));
        sets
    }

    fn add(&mut self, path: &Path, kind: SetKind) {
        let set = FileSet {
            path: path.into(),
            kind,
        };
        self.0.insert(path.into(), set);
    }

    pub fn iter(&self) -> impl Iterator<Item = &FileSet> {
        self.0.values()
    }

    /// The set that a path belongs to, whether or not there is such a file.
    pub fn of(&self, path: &Path) -> Option<&FileSet> {
        let around = path.ancestors().find_map(|above| self.0.get(above));
        match around {
            Some(set) if set.path == path => Some(set),
            Some(set) if set.kind == SetKind::Repository && stands_alone_in_git(path) => None,
            Some(set) => Some(set),
            None => {
                let database = self.0.get(database_of_journal(path)?);
                database.filter(|set| set.kind == SetKind::DatabaseFile)
            }
        }
    }
}

/// Whether a file is a database or its journal, as far as its name tells.
pub fn is_database_file(path: &Path) -> bool {
    has_database_extension(path) || database_of_journal(path).is_some()
}

/// Whether its program writes this file even as it only reads, and does not need what it held.
pub fn is_rebuilt(path: &Path) -> bool {
    path.ends_with(".git/index") || path.as_os_str().as_bytes().ends_with(b"-shm")
}

/// Whether a program on the host obeys this file. Of git's, those are its hooks and settings.
pub fn gives_orders(path: &Path) -> bool {
    let is_git_setting = || {
        let names = [".git", "config", "config.worktree"];
        has_part(path, "hooks") || names.iter().any(|name| path.ends_with(name))
    };
    is_host_setting(path) && (!is_in_git(path) || is_git_setting() && !is_git_ref(path))
}

fn stands_alone_in_git(path: &Path) -> bool {
    gives_orders(path) || has_part(path, "objects") && !is_git_ref(path)
}

/// A branch can have any name.
fn is_git_ref(path: &Path) -> bool {
    let mut in_git = path.iter().skip_while(|part| *part != ".git");
    in_git.any(|part| part == "refs")
}

fn has_part(path: &Path, name: &str) -> bool {
    path.iter().any(|part| part == name)
}

fn has_database_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let mut known = DATABASE_EXTENSIONS.iter();
    known.any(|name| extension.eq_ignore_ascii_case(name))
}

fn database_of_journal(path: &Path) -> Option<&Path> {
    let name = path.as_os_str().as_bytes();
    let mut suffixes = JOURNAL_SUFFIXES.iter();
    let database = suffixes.find_map(|suffix| name.strip_suffix(suffix.as_bytes()))?;
    Some(Path::new(OsStr::from_bytes(database)))
}

fn marks_database_folder(path: &Path) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    // LevelDB and RocksDB.
    let manifest_number = name.strip_prefix("MANIFEST-");
    DATABASE_MARKERS.contains(&name)
        || name.ends_with(".aof.manifest")
        || manifest_number.is_some_and(|number| number.parse::<u64>().is_ok())
}
