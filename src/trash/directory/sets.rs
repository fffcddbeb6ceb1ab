//! Recognizes *file sets*: files that only work together, such as those of a database or a `.git`.
//!
//! Restoring only some of them would corrupt the rest, so an undo restores all of a set or none of
//! it. Sets are recognized by file names alone.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::scan::is_in_git_dir;
use super::stat::FileStat;
use crate::effect::is_host_setting;

const DATABASE_EXTENSIONS: [&str; 5] = ["db", "db3", "sqlite", "sqlite3", "duckdb"];
/// What SQLite and DuckDB append to a database's name for its journals. These must stay sorted.
const JOURNAL_SUFFIXES: [&str; 4] = ["-journal", "-shm", "-wal", ".wal"];
/// Files that mark their directory as a database's data directory.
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
    /// A database's whole data directory.
    DatabaseDirectory,
    /// The refs, index and logs of a `.git`. Its objects never change, so they are not part of the
    /// set. Neither are its hooks and settings.
    Repository,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileSet {
    /// The path of its main file or of its directory.
    pub path: PathBuf,
    pub kind: SetKind,
}

impl FileSet {
    pub fn is_database(&self) -> bool {
        self.kind != SetKind::Repository
    }

    /// Returns sorted paths such that each of the set's files is at or below one of them.
    pub fn top_paths(&self) -> Vec<PathBuf> {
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
    pub fn is_essential(&self, path: &Path) -> bool {
        match self.kind {
            SetKind::DatabaseFile => path == self.path,
            SetKind::DatabaseDirectory => {
                let name = path.file_name().unwrap_or_default();
                let is_marker = DATABASE_MARKERS.iter().any(|marker| name == *marker);
                path == self.path || (is_marker && path.parent() == Some(&self.path))
            }
            SetKind::Repository => path == self.path.join("HEAD") || path == self.path.join("refs"),
        }
    }
}

/// The sets in a directory, by their paths.
#[derive(Debug, Default)]
pub struct FileSets(BTreeMap<PathBuf, FileSet>);

impl FileSets {
    /// Finds the sets among a directory's entries. A set within another one is part of that one.
    pub fn find<'a>(entries: impl Iterator<Item = (&'a Path, &'a FileStat)> + Clone) -> Self {
        let files = entries
            .filter(|(_, stat)| !stat.is_dir())
            .map(|(path, _)| path);
        let journaled: HashSet<&Path> = files.clone().filter_map(database_of_journal).collect();

        let mut sets = Self::default();
        for path in files {
            let dir = path.parent().unwrap_or(path);
            if path.ends_with(".git/HEAD") {
                sets.add(dir, SetKind::Repository);
            } else if is_database_marker(path) && dir != Path::new("") {
                sets.add(dir, SetKind::DatabaseDirectory);
            } else if has_database_extension(path) || journaled.contains(path) {
                sets.add(path, SetKind::DatabaseFile);
            }
        }

        // PostgreSQL, for one, also has its marker in the subdirectory of each database.
        let all: HashSet<PathBuf> = sets.0.keys().cloned().collect();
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

    /// Returns the set that a path belongs to, whether or not the file exists.
    pub fn of(&self, path: &Path) -> Option<&FileSet> {
        let enclosing = path.ancestors().find_map(|above| self.0.get(above));
        match enclosing {
            Some(set) if set.path == path => Some(set),
            Some(set) if set.kind == SetKind::Repository && is_independent_git_file(path) => None,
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

/// Whether this is a file that its program rewrites even when it only reads, and can do without.
pub fn is_regenerated(path: &Path) -> bool {
    path.ends_with(".git/index") || path.as_os_str().as_bytes().ends_with(b"-shm")
}

/// Whether this file tells a program on the host what to do.
///
/// In a `.git`, only the hooks and settings do.
pub fn configures_host_program(path: &Path) -> bool {
    let is_git_setting = || {
        let names = [".git", "config", "config.worktree"];
        has_component(path, "hooks") || names.iter().any(|name| path.ends_with(name))
    };
    is_host_setting(path) && (!is_in_git_dir(path) || (is_git_setting() && !is_git_ref(path)))
}

/// Whether a file in a `.git` can be restored without the rest of the repository.
fn is_independent_git_file(path: &Path) -> bool {
    configures_host_program(path) || (has_component(path, "objects") && !is_git_ref(path))
}

/// A branch can have any name, including `hooks`, `config` and `objects`.
fn is_git_ref(path: &Path) -> bool {
    path.iter()
        .skip_while(|part| *part != ".git")
        .any(|part| part == "refs")
}

fn has_component(path: &Path, name: &str) -> bool {
    path.iter().any(|part| part == name)
}

fn has_database_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    DATABASE_EXTENSIONS
        .iter()
        .any(|name| extension.eq_ignore_ascii_case(name))
}

/// If a path is named like a journal, returns the path of its database.
fn database_of_journal(path: &Path) -> Option<&Path> {
    let name = path.as_os_str().as_bytes();
    let database = JOURNAL_SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix.as_bytes()))?;
    Some(Path::new(OsStr::from_bytes(database)))
}

/// Whether these entries include the data directory of a database server.
pub(super) fn has_database_marker<'a>(
    mut entries: impl Iterator<Item = (&'a Path, &'a FileStat)>,
) -> bool {
    entries.any(|(path, _)| is_database_marker(path))
}

fn is_database_marker(path: &Path) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    // LevelDB and RocksDB.
    let manifest_number = name.strip_prefix("MANIFEST-");
    DATABASE_MARKERS.contains(&name)
        || name.ends_with(".aof.manifest")
        || manifest_number.is_some_and(|number| number.parse::<u64>().is_ok())
}
