//! The text of commands that must not be run again just to be read: one private file each.
//!
//! A file is a line of JSON, the [`Header`], then the command's stdout, then its stderr.
//! While the command still runs, its process holds a lock on a second file.

use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use crate::base::{Error, Result, byte_prefix, create_private_dir, file_age, random_id, truncate};

const VERSION: u32 = 1;
const ID_LENGTH: usize = 8;
pub const MAX_STREAM_BYTES: usize = 8_000_000;
const MAX_BYTES_IN_ALL: u64 = 128_000_000;
const MAX_FILES: usize = 256;
const LIFE_HOURS: u64 = 24;
const LIFE: Duration = Duration::from_hours(LIFE_HOURS);
/// More than this waits in a file that has no name, and so goes with the process.
const SPOOL_MEMORY: usize = 64 << 10;
/// At least this much of a long command's end is kept, beside its start.
const END_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct OutputStore {
    folder: PathBuf,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Header {
    version: u32,
    status: i32,
    stdout_bytes: usize,
    bytes_not_kept: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_unfinished: bool,
}

/// The place for the text of a command that outlasts its call.
pub struct LiveOutput {
    store: OutputStore,
    pub id: String,
    _lock: tempfile::NamedTempFile,
}

#[derive(Debug, PartialEq)]
pub struct SavedOutput {
    /// `None` for a command whose end was not seen.
    pub status: Option<i32>,
    pub is_running: bool,
    pub stdout: String,
    pub stderr: String,
    pub bytes_not_kept: usize,
}

/// The start of one stream, masked already.
#[derive(Debug)]
pub struct Spool {
    file: io::Result<BufWriter<SpooledTempFile>>,
    bytes: usize,
    bytes_not_kept: usize,
    pub lines: usize,
    is_mid_line: bool,
    /// The last of what did not fit.
    end: String,
}

/// A command's text, which reaches the store only if an answer comes to name it.
#[derive(Debug)]
pub struct Draft {
    pub store: OutputStore,
    pub status: i32,
    pub is_whole: bool,
    /// The first is stdout, and the others follow one another on stderr.
    spools: Mutex<Vec<Spool>>,
    saved: OnceLock<std::result::Result<String, String>>,
}

impl Spool {
    pub fn new() -> Self {
        Self {
            file: Ok(BufWriter::new(tempfile::spooled_tempfile(SPOOL_MEMORY))),
            bytes: 0,
            bytes_not_kept: 0,
            lines: 0,
            is_mid_line: false,
            end: String::new(),
        }
    }

    pub fn push(&mut self, text: &str) {
        let fitting = match self.bytes_not_kept {
            0 => byte_prefix(text, MAX_STREAM_BYTES.saturating_sub(self.bytes)),
            _ => "",
        };
        self.bytes_not_kept += text.len() - fitting.len();
        self.write(fitting);
        self.end += text.get(fitting.len()..).unwrap_or_default();
        if self.end.len() > 2 * END_BYTES {
            self.end
                .drain(..self.end.floor_char_boundary(self.end.len() - END_BYTES));
        }
    }

    pub fn bytes_seen(&self) -> usize {
        self.bytes + self.bytes_not_kept
    }

    /// What follows the start in a long command's text.
    fn ending(&self) -> String {
        let end = self.end.split_once('\n').map_or("", |(_, lines)| lines);
        match self.bytes_not_kept - self.end.len() {
            0 => self.end.clone(),
            lost => format!(
                "\n[{} bytes were not saved]\n{end}",
                lost + self.end.len() - end.len()
            ),
        }
    }

    pub fn end_line(&mut self) {
        if self.is_mid_line {
            self.write("\n");
        }
    }

    fn write(&mut self, text: &str) {
        let Some(last) = text.bytes().last() else {
            return;
        };
        self.bytes += text.len();
        self.lines += memchr::memchr_iter(b'\n', text.as_bytes()).count();
        self.is_mid_line = last != b'\n';
        if let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.file = Err(error);
        }
    }

    fn copy_to(&mut self, target: &mut impl Write) -> io::Result<()> {
        let file = (self.file.as_mut()).map_err(|error| io::Error::other(error.to_string()))?;
        file.flush()?;
        file.get_mut().rewind()?;
        let copied = io::copy(file.get_mut(), target);
        file.get_mut().seek(io::SeekFrom::End(0))?;
        copied.map(drop)
    }
}

impl LiveOutput {
    /// With no status, the command has not ended.
    pub fn save(&self, status: Option<i32>, spools: &mut [&mut Spool]) -> io::Result<()> {
        let endings = Vec::from_iter(spools.iter().map(|spool| spool.ending()));
        let header = Header {
            version: VERSION,
            status: status.unwrap_or(1),
            stdout_bytes: (spools.first().zip(endings.first()))
                .map_or(0, |(it, end)| it.bytes + end.len()),
            bytes_not_kept: 0,
            is_unfinished: status.is_none(),
        };
        let mut file = self.store.new_file(&header)?;
        for (spool, ending) in spools.iter_mut().zip(endings) {
            spool.copy_to(&mut file)?;
            file.write_all(ending.as_bytes())?;
        }
        Ok(file.persist(self.store.folder.join(&self.id)).map(drop)?)
    }
}

impl Draft {
    pub fn new(store: &OutputStore, status: i32, spools: Vec<Spool>) -> Self {
        Self {
            store: store.clone(),
            status,
            is_whole: spools.iter().all(|spool| spool.bytes_not_kept == 0),
            spools: Mutex::new(spools),
            saved: OnceLock::new(),
        }
    }

    /// For text that is kept under this ID already.
    pub fn saved_as(self, id: Option<&str>) -> Self {
        let saved = OnceLock::new();
        if let Some(id) = id {
            let _ = saved.set(Ok(format!("docker output {id}")));
        }
        Self { saved, ..self }
    }

    pub fn of_text(store: &OutputStore, status: i32, text: &str) -> Self {
        let mut spool = Spool::new();
        spool.push(text);
        Self::new(store, status, vec![spool])
    }

    /// The command that returns the text, or why there is none. The first call saves it.
    pub fn command(&self) -> std::result::Result<&str, &str> {
        let save = || {
            let spools = std::mem::take(&mut *self.spools.lock());
            let id = self.store.save(self.status, spools);
            id.map(|id| format!("docker output {id}"))
                .map_err(|error| truncate(&error.to_string(), 200))
        };
        match self.saved.get_or_init(save) {
            Ok(command) => Ok(command),
            Err(cause) => Err(cause),
        }
    }
}

impl OutputStore {
    pub fn in_state_dir(state: &Path) -> Self {
        Self {
            folder: state.join("output"),
        }
    }

    fn new_file(&self, header: &Header) -> io::Result<tempfile::NamedTempFile> {
        create_private_dir(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        writeln!(file, "{}", serde_json::to_string(header)?)?;
        Ok(file)
    }

    pub fn begin(&self) -> io::Result<LiveOutput> {
        create_private_dir(&self.folder)?;
        let id = byte_prefix(&random_id(), ID_LENGTH).to_owned();
        let lock = tempfile::Builder::new()
            .prefix(&id)
            .suffix(".live")
            .rand_bytes(0)
            .tempfile_in(&self.folder)?;
        lock.as_file().lock()?;
        Ok(LiveOutput {
            store: self.clone(),
            id,
            _lock: lock,
        })
    }

    /// The lock goes with its process, however that ends.
    pub fn is_running(&self, id: &str) -> bool {
        let lock = is_id(id).then(|| self.folder.join(id.to_ascii_lowercase() + ".live"));
        let lock = lock.and_then(|lock| std::fs::File::open(lock).ok());
        lock.is_some_and(|lock| lock.try_lock_shared().is_err())
    }

    fn save(&self, status: i32, mut spools: Vec<Spool>) -> io::Result<String> {
        let mut file = self.new_file(&Header {
            version: VERSION,
            status,
            stdout_bytes: spools.first().map_or(0, |stdout| stdout.bytes),
            bytes_not_kept: spools.iter().map(|spool| spool.bytes_not_kept).sum(),
            is_unfinished: false,
        })?;
        spools.iter_mut().try_for_each(|it| it.copy_to(&mut file))?;
        let id = byte_prefix(&random_id(), ID_LENGTH).to_owned();
        file.persist_noclobber(self.folder.join(&id))?;
        self.sweep();
        Ok(id)
    }

    /// Deletes what is too old, and the oldest of what is too much.
    pub fn sweep(&self) {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter_map(|it| Some((file_age(&it.path())?, it.metadata().ok()?.len(), it.path())))
            .collect();
        files.sort();
        let mut total = 0;
        for (newer, (age, bytes, file)) in files.into_iter().enumerate() {
            total += bytes;
            if age >= LIFE || total > MAX_BYTES_IN_ALL || newer >= MAX_FILES {
                // Another process may be sweeping too.
                let _ = std::fs::remove_file(file);
            }
        }
    }

    pub fn open(&self, id: &str) -> Result<SavedOutput> {
        if !is_id(id) {
            return Err(Error::Failed(format!(
                "{} is not an output's ID; an answer that was cut names one. For a container, use docker logs",
                truncate(id, 80)
            )));
        }
        self.sweep();
        // Asked first, since the last save comes before the lock is released.
        let is_running = self.is_running(id);
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::Failed(format!("cannot read the output {id}: {cause}"))
        };
        let text = match std::fs::read_to_string(self.folder.join(id.to_ascii_lowercase())) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Error::NotFound(format!(
                    "no output {id} is saved; the newest are, for up to {LIFE_HOURS} hours"
                )));
            }
            read => read.map_err(|error| unreadable(&error))?,
        };
        let (header, streams) = text.split_once('\n').unwrap_or_default();
        let header: Header = serde_json::from_str(header).map_err(|error| unreadable(&error))?;
        if header.version != VERSION {
            return Err(unreadable(&format!(
                "it has version {}, and this dtool reads version {VERSION}",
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
            bytes_not_kept: header.bytes_not_kept,
        })
    }
}

fn is_id(id: &str) -> bool {
    id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    fn keep(store: &OutputStore, text: &str) -> String {
        let draft = Draft::of_text(store, 3, text);
        draft.command().unwrap().replace("docker output ", "")
    }

    /// A file that takes no room on the disk.
    fn plant(store: &OutputStore, name: &str, bytes: u64, age: Duration) -> PathBuf {
        let path = store.folder.join(name);
        let file = File::create(&path).unwrap();
        file.set_len(bytes).unwrap();
        file.set_modified(SystemTime::now() - age).unwrap();
        path
    }

    #[test]
    fn a_stream_is_kept_up_to_its_cap_and_the_rest_is_counted() {
        let state = tempfile::tempdir().unwrap();
        let store = OutputStore::in_state_dir(state.path());
        let text = format!("a{}", "é".repeat(MAX_STREAM_BYTES / 2 + 5));
        let kept = store.open(&keep(&store, &text)).unwrap();
        assert_eq!(
            (kept.status, kept.stdout.len(), kept.bytes_not_kept),
            (Some(3), MAX_STREAM_BYTES - 1, 12)
        );
    }

    #[test]
    fn a_long_command_keeps_its_end_and_is_known_to_run_only_while_it_does() {
        let state = tempfile::tempdir().unwrap();
        let store = OutputStore::in_state_dir(state.path());
        let (live, mut spool) = (store.begin().unwrap(), Spool::new());
        let id = live.id.clone();
        spool.push("start\n");
        live.save(None, &mut [&mut spool]).unwrap();
        assert!(store.open(&id).unwrap().is_running);
        let line = "é".repeat(500) + "\n";
        (0..9000).for_each(|_| spool.push(&line));
        spool.push("3 failed\n");
        live.save(None, &mut [&mut spool]).unwrap();
        drop(live);
        let kept = store.open(&id).unwrap();
        assert_eq!((kept.status, kept.is_running), (None, false));
        assert!(kept.stdout.starts_with("start\né") && kept.stdout.ends_with("é\n3 failed\n"));
        let (start, rest) = kept.stdout.split_once("\n[").unwrap();
        let (lost, end) = rest.split_once(" bytes were not saved]\n").unwrap();
        assert_eq!(
            start.len() + lost.parse::<usize>().unwrap() + end.len(),
            spool.bytes_seen()
        );
    }

    #[test]
    fn the_old_and_the_oldest_of_too_many_go() {
        let state = tempfile::tempdir().unwrap();
        let store = OutputStore::in_state_dir(state.path());
        let id = keep(&store, "new");
        let expired = plant(&store, "0000000a", 1, LIFE);
        assert!(matches!(store.open("0000000a"), Err(Error::NotFound(_))));
        assert!(!expired.exists());

        let half = MAX_BYTES_IN_ALL / 2;
        let large = [1, 2].map(|n| plant(&store, &format!("l{n}"), half, Duration::from_hours(n)));
        keep(&store, "newer");
        assert_eq!(large.map(|file| file.exists()), [true, false]);

        for n in 0..MAX_FILES {
            plant(&store, &n.to_string(), 1, Duration::from_mins(1));
        }
        assert_eq!(store.open(&id).unwrap().stdout, "new");
        assert_eq!(store.folder.read_dir().unwrap().count(), MAX_FILES);
    }
}
