//! Tells from a scan alone whether a volume has changed since its copy, and whether it has lost data.

use std::collections::HashMap;
use std::path::Path;

use super::copy::stat_shows_changes;
use super::listing::Listing;
use super::scan::Scan;
use super::sets::{has_database_marker, is_regenerated};
use super::stat::FileStat;

/// A database's file that loses less than one of its pages holds no table.
const MIN_DATABASE_LOSS_BYTES: u64 = 8192;
/// A name that starts or ends with one of these is a database server's own bookkeeping, which
/// it deletes and shortens as it works.
const BOOKKEEPING_NAME_PARTS: [&str; 17] = [
    "tmp",
    "temp",
    ".init",
    "_fsm",
    "_vm",
    "pg_wal",
    "pg_xact",
    "pg_multixact",
    "pg_subtrans",
    "pg_stat",
    "pg_dynshmem",
    "journal",
    "diagnostic.data",
    "ib_",
    "ibtmp",
    "#innodb",
    "aria_log",
];
/// Files that any program deletes or shortens without losing data.
const TRANSIENT_SUFFIXES: [&str; 9] = [
    ".pid", ".lock", ".log", ".tmp", ".pyc", "-wal", "-journal", ".aof", ".rdb",
];

/// How a volume differs from its copy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drift {
    pub has_changed: bool,
    /// How many files of data were deleted or have become shorter.
    pub lost_files: usize,
    /// All files of data together are smaller than they were.
    pub is_smaller: bool,
}

impl Drift {
    /// Compares all paths but those that `is_ignored` accepts.
    pub fn of(listing: &Listing, scan: &Scan, is_ignored: impl Fn(&Path) -> bool) -> Self {
        let counts = |(path, _): &(&Path, &FileStat)| holds_state(path) && !is_ignored(path);
        let is_database = has_database_marker(listing.entries());
        let mut unmatched: HashMap<&Path, &FileStat> = scan.entries().filter(counts).collect();
        let data_bytes = |(path, stat): (&Path, &FileStat)| {
            if is_data(path, is_database) {
                stat.size
            } else {
                0
            }
        };
        let copied_bytes: u64 = listing.entries().filter(counts).map(data_bytes).sum();
        let current_bytes: u64 = scan.entries().filter(counts).map(data_bytes).sum();
        let mut drift = Self {
            is_smaller: current_bytes < copied_bytes,
            ..Self::default()
        };

        for (path, copied) in listing.entries().filter(counts) {
            let current = unmatched.remove(path);
            drift.has_changed |= current.is_none_or(|current| !looks_the_same(copied, current));
            if has_shrunk(copied, current, is_database) && is_data(path, is_database) {
                drift.lost_files += 1;
            }
        }
        drift.has_changed |= !unmatched.is_empty();
        drift
    }
}

/// Whether the file is known to have the content that was copied.
pub fn is_unchanged(path: &Path, copied: &FileStat, current: &FileStat) -> bool {
    copied == current && stat_shows_changes(path, current)
}

/// A stat from a tar header has only whole seconds, and no ctime.
fn looks_the_same(copied: &FileStat, current: &FileStat) -> bool {
    if copied.changed != 0 && current.changed != 0 {
        return copied == current;
    }
    let seconds = |stat: &FileStat| stat.modified / 1_000_000_000;
    copied.has_same_mode_owner_and_size(current) && seconds(copied) == seconds(current)
}

fn has_shrunk(copied: &FileStat, current: Option<&FileStat>, is_database: bool) -> bool {
    let lost_bytes = copied
        .size
        .saturating_sub(current.map_or(0, |stat| stat.size));
    if is_database {
        return lost_bytes >= MIN_DATABASE_LOSS_BYTES;
    }
    lost_bytes > 0 || (current.is_none() && !copied.is_dir())
}

fn is_data(path: &Path, is_database: bool) -> bool {
    let name = path.to_string_lossy();
    let is_transient = TRANSIENT_SUFFIXES.iter().any(|end| name.ends_with(end));
    let is_bookkeeping = |part: &str| {
        let mut marks = BOOKKEEPING_NAME_PARTS.iter();
        marks.any(|mark| part.starts_with(mark) || part.ends_with(mark))
    };
    !(is_transient || (is_database && name.split('/').any(is_bookkeeping)))
}

/// Whether a file is part of what a program would recover from, and not just a record of its running.
///
/// Writes to other files neither call for a pause nor count as a change.
pub fn holds_state(path: &Path) -> bool {
    // RocksDB and Kafka keep data in numbered logs.
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_text_log = path.extension().is_some_and(|extension| extension == "log")
        && stem.contains(char::is_alphabetic);
    let is_telemetry = path.iter().any(|part| part == "diagnostic.data");
    // PostgreSQL makes this cache for the first client after a change.
    let is_cache = path.ends_with("pg_internal.init");
    !is_text_log && !is_telemetry && !is_cache && !is_regenerated(path)
}
