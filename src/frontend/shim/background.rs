//! Records which docker commands the agent has started in the background.
//!
//! A typed `logs -f` ends after a few seconds, so that the agent's tool call returns. In the background
//! it must go on. Clients tell only the hook which it is, so the hook writes a record for the shim.
//!
//! Every `argv` here is a command without its global flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::{UserDirs, hash_key, remove_older_than, write_private_json};
use crate::syntax::bash::UNKNOWN_PART;

/// Long enough for the user to answer the client's own prompt about the line.
const RECORD_TTL: Duration = Duration::from_hours(24);

/// The hash of an argument, which may be a secret. It is `None` for an argument that only the shell can
/// expand, and then matches any other.
type ArgumentHash = Option<String>;

/// Records that a command is about to run in the background. A failure is ignored: the command then ends
/// early, and says so.
pub fn record(argv: &[String]) {
    if let Some(dir) = records_dir() {
        remove_older_than(&dir, RECORD_TTL);
        let _ = write_private_json(&dir.join(hash_key(&argv)), &hash_arguments(argv));
    }
}

/// Removes the records of a command that is about to run in the foreground.
pub fn remove_records(argv: &[String]) {
    for file in find_records(argv) {
        let _ = std::fs::remove_file(file);
    }
}

pub fn is_recorded(argv: &[String]) -> bool {
    !find_records(argv).is_empty()
}

fn records_dir() -> Option<PathBuf> {
    Some(UserDirs::of_user().ok()?.state.join("background"))
}

fn hash_arguments(argv: &[String]) -> Vec<ArgumentHash> {
    let hash = |argument: &String| {
        if argument.contains(UNKNOWN_PART) {
            None
        } else {
            Some(hash_key(argument))
        }
    };
    argv.iter().map(hash).collect()
}

/// The files of the records that match `argv`.
fn find_records(argv: &[String]) -> Vec<PathBuf> {
    let Some(entries) = records_dir().and_then(|dir| dir.read_dir().ok()) else {
        return Vec::new();
    };
    let hashes = hash_arguments(argv);
    entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|file| record_matches(file, &hashes))
        .collect()
}

fn record_matches(file: &Path, hashes: &[ArgumentHash]) -> bool {
    let json = std::fs::read(file).unwrap_or_default();
    let recorded: Vec<ArgumentHash> = serde_json::from_slice(&json).unwrap_or_default();
    let mut pairs = recorded.iter().zip(hashes);
    recorded.len() == hashes.len()
        && pairs.all(|(left, right)| left.is_none() || right.is_none() || left == right)
}
