//! Saves the output of commands that must not run again just to be read. `docker output ID` prints it.
//!
//! Each output is one private file, named by its ID. It holds a line of JSON (the [`Header`]), then
//! the command's stdout, then its stderr. While a command runs in the background, its dtool process
//! holds a lock on a second file, `ID.live`.

use std::fmt::Display;
use std::fs::{DirEntry, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::spool::Spool;
use crate::base::{Error, Result, byte_prefix, create_private_dir, file_age, random_id, truncate};

const FORMAT_VERSION: u32 = 1;
const ID_LENGTH: usize = 8;
const LOCK_SUFFIX: &str = ".live";
const MAX_TOTAL_BYTES: u64 = 128_000_000;
const MAX_FILES: usize = 256;
const TTL_HOURS: u64 = 24;
const TTL: Duration = Duration::from_hours(TTL_HOURS);

/// The directory of saved outputs, which all of a user's dtool processes share.
#[derive(Clone, Debug)]
pub struct OutputStore {
    dir: PathBuf,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Header {
    version: u32,
    status: i32,
    stdout_bytes: usize,
    #[serde(rename = "bytes_not_kept")]
    unsaved_bytes: usize,
    /// The command had not ended when the file was written, so `status` means nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_unfinished: bool,
}

/// An output as it is read back from the store.
#[derive(Debug, PartialEq)]
pub struct SavedOutput {
    /// `None` if dtool has not seen the command end.
    pub status: Option<i32>,
    pub is_running: bool,
    pub stdout: String,
    pub stderr: String,
    /// How many bytes are missing because a stream was too long.
    pub bytes_not_kept: usize,
}

impl OutputStore {
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("output"),
        }
    }

    /// Reads a saved output. Fails with [`Error::NotFound`] if it has expired or never existed.
    pub fn open(&self, id: &str) -> Result<SavedOutput> {
        if !is_valid_id(id) {
            return Err(Error::Failed(format!(
                "{} is not an output's ID; an answer that was cut names one. For a container, use docker logs",
                truncate(id, 80)
            )));
        }
        self.remove_expired();
        // This is checked before the file is read, since the last save comes before the lock is released.
        let is_running = self.is_running(id);

        let unreadable =
            |cause: &dyn Display| Error::Failed(format!("cannot read the output {id}: {cause}"));
        let text = match std::fs::read_to_string(self.dir.join(id.to_ascii_lowercase())) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Error::NotFound(format!(
                    "no output {id} is saved; the newest are, for up to {TTL_HOURS} hours"
                )));
            }
            Err(error) => return Err(unreadable(&error)),
        };
        let (header, streams) = text.split_once('\n').unwrap_or_default();
        let header: Header = serde_json::from_str(header).map_err(|error| unreadable(&error))?;
        if header.version != FORMAT_VERSION {
            return Err(unreadable(&format!(
                "it has version {}, and this dtool reads version {FORMAT_VERSION}",
                header.version
            )));
        }
        let (stdout, stderr) = streams
            .split_at_checked(header.stdout_bytes)
            .ok_or_else(|| unreadable(&"its file is truncated"))?;
        Ok(SavedOutput {
            status: (!header.is_unfinished).then_some(header.status),
            is_running: is_running && header.is_unfinished,
            stdout: stdout.into(),
            stderr: stderr.into(),
            bytes_not_kept: header.unsaved_bytes,
        })
    }

    /// Whether a process still writes this output. Its lock is released however that process ends.
    pub fn is_running(&self, id: &str) -> bool {
        if !is_valid_id(id) {
            return false;
        }
        let lock_path = self.dir.join(id.to_ascii_lowercase() + LOCK_SUFFIX);
        File::open(lock_path).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// Deletes the expired files, and the oldest ones that exceed the limits on size and number.
    pub fn remove_expired(&self) {
        let Ok(entries) = self.dir.read_dir() else {
            return;
        };
        let mut files: Vec<StoredFile> = entries.flatten().filter_map(StoredFile::stat).collect();
        files.sort();
        let mut total_bytes = 0;
        for (newer_files, file) in files.into_iter().enumerate() {
            total_bytes += file.bytes;
            if file.age >= TTL || total_bytes > MAX_TOTAL_BYTES || newer_files >= MAX_FILES {
                // Another process may have just deleted it.
                let _ = std::fs::remove_file(file.path);
            }
        }
    }

    /// Reserves an ID for a command that goes on in the background, and marks it as running.
    pub(super) fn begin_live(&self) -> io::Result<LiveOutput> {
        create_private_dir(&self.dir)?;
        let id = new_id();
        let lock = tempfile::Builder::new()
            .prefix(&id)
            .suffix(LOCK_SUFFIX)
            .rand_bytes(0)
            .tempfile_in(&self.dir)?;
        lock.as_file().lock()?;
        Ok(LiveOutput {
            store: self.clone(),
            id,
            _lock: lock,
        })
    }

    /// Saves the output of a command that has ended, and returns its ID.
    fn save(&self, status: i32, mut spools: Vec<Spool>) -> io::Result<String> {
        let mut file = self.create_temp_file(&Header {
            version: FORMAT_VERSION,
            status,
            stdout_bytes: spools.first().map_or(0, Spool::stored_bytes),
            unsaved_bytes: spools.iter().map(Spool::overflow_bytes).sum(),
            is_unfinished: false,
        })?;
        for spool in &mut spools {
            spool.copy_to(&mut file)?;
        }
        let id = new_id();
        file.persist_noclobber(self.dir.join(&id))?;
        self.remove_expired();
        Ok(id)
    }

    fn create_temp_file(&self, header: &Header) -> io::Result<NamedTempFile> {
        create_private_dir(&self.dir)?;
        let mut file = NamedTempFile::new_in(&self.dir)?;
        writeln!(file, "{}", serde_json::to_string(header)?)?;
        Ok(file)
    }
}

/// A file in the store. The newest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StoredFile {
    age: Duration,
    bytes: u64,
    path: PathBuf,
}

impl StoredFile {
    fn stat(entry: DirEntry) -> Option<Self> {
        let path = entry.path();
        Some(Self {
            age: file_age(&path)?,
            bytes: entry.metadata().ok()?.len(),
            path,
        })
    }
}

/// The saved output of a background command, which counts as running until this is dropped.
pub struct LiveOutput {
    store: OutputStore,
    pub id: String,
    _lock: NamedTempFile,
}

impl LiveOutput {
    /// Replaces the saved file with the text so far. `status` is `None` while the command runs.
    ///
    /// The first spool is saved as stdout, and the others as stderr.
    pub fn save(&self, status: Option<i32>, spools: &mut [&mut Spool]) -> io::Result<()> {
        let tails: Vec<String> = spools.iter().map(|spool| spool.tail_text()).collect();
        let stdout = spools.first().zip(tails.first());
        let mut file = self.store.create_temp_file(&Header {
            version: FORMAT_VERSION,
            status: status.unwrap_or(1),
            stdout_bytes: stdout.map_or(0, |(spool, tail)| spool.stored_bytes() + tail.len()),
            // Each tail itself says how much is missing before it.
            unsaved_bytes: 0,
            is_unfinished: status.is_none(),
        })?;
        for (spool, tail) in spools.iter_mut().zip(tails) {
            spool.copy_to(&mut file)?;
            file.write_all(tail.as_bytes())?;
        }
        file.persist(self.store.dir.join(&self.id))?;
        Ok(())
    }
}

/// A command's output, which is written to the store only if a reply has to refer to it.
#[derive(Debug)]
pub struct PendingOutput {
    pub store: OutputStore,
    pub status: i32,
    /// No stream was too long to be saved whole.
    pub is_complete: bool,
    /// The first is saved as stdout, and the others as stderr.
    spools: Mutex<Vec<Spool>>,
    /// The command that prints the saved output, or why saving it failed.
    save_result: OnceLock<std::result::Result<String, String>>,
}

impl PendingOutput {
    pub fn new(store: &OutputStore, status: i32, spools: Vec<Spool>) -> Self {
        Self {
            store: store.clone(),
            status,
            is_complete: spools.iter().all(|spool| spool.overflow_bytes() == 0),
            spools: Mutex::new(spools),
            save_result: OnceLock::new(),
        }
    }

    pub fn from_text(store: &OutputStore, status: i32, text: &str) -> Self {
        let mut spool = Spool::new();
        spool.push(text);
        Self::new(store, status, vec![spool])
    }

    /// Records that the output is in the store already, so that it is not saved again.
    pub fn mark_saved_as(&mut self, id: &str) {
        self.save_result = OnceLock::from(Ok(output_command(id)));
    }

    /// Saves the output on the first call. Returns the command that prints it, or an error message.
    pub fn save(&self) -> std::result::Result<&str, &str> {
        let result = self.save_result.get_or_init(|| {
            let spools = std::mem::take(&mut *self.spools.lock());
            match self.store.save(self.status, spools) {
                Ok(id) => Ok(output_command(&id)),
                Err(error) => Err(truncate(&error.to_string(), 200)),
            }
        });
        result.as_deref().map_err(String::as_str)
    }
}

/// Returns the command that prints a saved output.
pub fn output_command(id: &str) -> String {
    format!("docker output {id}")
}

fn new_id() -> String {
    byte_prefix(&random_id(), ID_LENGTH).to_owned()
}

fn is_valid_id(id: &str) -> bool {
    id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;
    use crate::output::spool::MAX_STREAM_BYTES;

    fn save_text(store: &OutputStore, text: &str) -> String {
        let pending = PendingOutput::from_text(store, 3, text);
        pending.save().unwrap().replace("docker output ", "")
    }

    /// Creates a sparse file, which takes no space on the disk.
    fn create_aged_file(store: &OutputStore, name: &str, bytes: u64, age: Duration) -> PathBuf {
        let path = store.dir.join(name);
        let file = File::create(&path).unwrap();
        file.set_len(bytes).unwrap();
        file.set_modified(SystemTime::now() - age).unwrap();
        path
    }

    #[test]
    fn a_stream_is_saved_up_to_its_limit_and_the_rest_is_counted() {
        let state = tempfile::tempdir().unwrap();
        let store = OutputStore::in_state_dir(state.path());
        let text = format!("a{}", "é".repeat(MAX_STREAM_BYTES / 2 + 5));
        let saved = store.open(&save_text(&store, &text)).unwrap();
        assert_eq!(
            (saved.status, saved.stdout.len(), saved.bytes_not_kept),
            (Some(3), MAX_STREAM_BYTES - 1, 12)
        );
    }

    #[test]
    fn a_background_command_saves_its_end_and_is_running_only_while_locked() {
        let state = tempfile::tempdir().unwrap();
        let store = OutputStore::in_state_dir(state.path());
        let live = store.begin_live().unwrap();
        let mut spool = Spool::new();
        let id = live.id.clone();
        spool.push("start\n");
        live.save(None, &mut [&mut spool]).unwrap();
        assert!(store.open(&id).unwrap().is_running);
        let line = "é".repeat(500) + "\n";
        for _ in 0..9000 {
            spool.push(&line);
        }
        spool.push("3 failed\n");
        live.save(None, &mut [&mut spool]).unwrap();
        drop(live);
        let saved = store.open(&id).unwrap();
        assert_eq!((saved.status, saved.is_running), (None, false));
        assert!(saved.stdout.starts_with("start\né") && saved.stdout.ends_with("é\n3 failed\n"));
        let (start, rest) = saved.stdout.split_once("\n[").unwrap();
        let (lost, end) = rest.split_once(" bytes were not saved]\n").unwrap();
        assert_eq!(
            start.len() + lost.parse::<usize>().unwrap() + end.len(),
            spool.total_bytes()
        );
    }

    #[test]
    fn expired_files_and_the_oldest_over_the_limits_are_deleted() {
        let state = tempfile::tempdir().unwrap();
        let store = OutputStore::in_state_dir(state.path());
        let id = save_text(&store, "new");
        let expired = create_aged_file(&store, "0000000a", 1, TTL);
        assert!(matches!(store.open("0000000a"), Err(Error::NotFound(_))));
        assert!(!expired.exists());

        let half = MAX_TOTAL_BYTES / 2;
        let large = [1, 2]
            .map(|n| create_aged_file(&store, &format!("l{n}"), half, Duration::from_hours(n)));
        save_text(&store, "newer");
        assert_eq!(large.map(|file| file.exists()), [true, false]);

        for n in 0..MAX_FILES {
            create_aged_file(&store, &n.to_string(), 1, Duration::from_mins(1));
        }
        assert_eq!(store.open(&id).unwrap().stdout, "new");
        assert_eq!(store.dir.read_dir().unwrap().count(), MAX_FILES);
    }
}
