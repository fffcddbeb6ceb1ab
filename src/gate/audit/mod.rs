//! The audit log: a record of every change, refusal and approval, with one JSON [`Entry`] per line.
//!
//! All dtool processes append to the same file. A change has two entries: its *intent*, which is on
//! disk before the change starts, and its *result*. For `dtool audit`, the entries that belong together
//! are joined into one [`Action`].

mod action;
mod entry;
mod join;
pub(super) mod legacy;
mod read;
mod window;

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use action::{Action, Outcome};
pub use entry::{Entry, EntryKind, Event, LoggedAnswer};

use crate::base::{create_private_dir, private_file_options};

const VERSION: u32 = 1;
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
pub struct AuditLog {
    pub file: PathBuf,
}

impl AuditLog {
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self {
            file: state_dir.join("audit.jsonl"),
        }
    }

    /// Appends an entry with the current time. Its text must be masked already.
    ///
    /// An intent is synced to disk before this returns.
    pub(super) fn append(&self, mut entry: Entry) -> io::Result<()> {
        entry.version = VERSION;
        entry.time = format!("{:.3}", jiff::Timestamp::now());
        entry.event = entry.kind.event();
        let mut line = serde_json::to_string(&entry)?;
        line.push('\n');

        if let Some(dir) = self.file.parent() {
            create_private_dir(dir)?;
        }
        let mut file = private_file_options()
            .read(true)
            .append(true)
            .open(&self.file)?;

        lock_best_effort(&file);
        // A writer that was killed may have left half a line, which must not corrupt this one.
        if ends_in_partial_line(&mut file)? {
            line.insert(0, '\n');
        }
        file.write_all(line.as_bytes())?;
        // Other writers need not wait for the sync.
        let _ = file.unlock();

        if entry.kind == EntryKind::Intent {
            file.sync_data()?;
        }
        Ok(())
    }
}

/// Waits a short while for the file's lock, and then goes on without it.
///
/// A writer that is suspended while it holds the lock must not block all others, and some file systems
/// have no locks. An entry is a single appending write, which stays in one piece even without the lock.
fn lock_best_effort(file: &File) {
    let start = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < LOCK_TIMEOUT
    {
        std::thread::sleep(LOCK_RETRY_INTERVAL);
    }
}

fn ends_in_partial_line(file: &mut File) -> io::Result<bool> {
    // The seek fails if the file is empty.
    if file.seek(SeekFrom::End(-1)).is_err() {
        return Ok(false);
    }
    let mut last_byte = [0];
    file.read_exact(&mut last_byte)?;
    Ok(last_byte != [b'\n'])
}
