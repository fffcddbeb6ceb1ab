//! Undoes dtool's temporary changes on the daemon, however dtool ends.
//!
//! Before dtool pauses a container or creates a helper, it appends the task that undoes this to a
//! log file, on which it holds a lock. There are three chances for the task to run:
//!
//! 1. dtool runs it itself and marks it as done.
//! 2. If dtool dies, the system releases the lock. A second dtool process, which has been waiting
//!    for that lock, runs the pending tasks.
//! 3. If that process dies too, as in a power cut, a later dtool finds the file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use hyper::Method;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Address, Engine};
use crate::base::{Error, Result, create_private_dir, private_file_options, random_id};

/// The argument that makes the dtool binary run as the cleanup process.
pub const CLEANUP_ARGUMENT: &str = "tidy";
/// The directory of the log files, in the state directory.
const LOG_DIR: &str = "chores";
const TASK_TIMEOUT: Duration = Duration::from_secs(30);
/// The cleanup process runs the tasks after each of these delays, because a request that was under
/// way when dtool died may still take effect.
const ROUND_DELAYS_MS: [u64; 3] = [300, 1000, 4000];

/// One request that undoes a temporary change. It holds the ID or name of its object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CleanupTask {
    Unpause(String),
    RemoveContainer(String),
    /// Removes a helper that was started, with the anonymous volumes that its image declares.
    RemoveReader(String),
    RemoveImage(String),
    /// Removes a volume that is only partly restored.
    RemoveVolume(String),
}

/// One line of a log file.
#[derive(Serialize, Deserialize)]
enum LogEntry {
    /// The first line, which says where the tasks are to be run.
    #[serde(rename = "On")]
    Daemon(Address),
    #[serde(rename = "Due")]
    Pending(CleanupTask),
    Done(CleanupTask),
}

/// The cleanup tasks of one step. Dropping it deletes its file, unless a task is still pending.
pub struct CleanupLog {
    dir: PathBuf,
    /// Created with the first task.
    file: Mutex<Option<LogFile>>,
    /// Oldest first.
    pending: Mutex<Vec<CleanupTask>>,
}

struct LogFile {
    /// Holds the lock for as long as it is open.
    handle: File,
    path: PathBuf,
}

/// What the log file of a dtool process that has ended leaves to do.
struct UnfinishedLog {
    address: Address,
    /// Newest first.
    tasks: Vec<CleanupTask>,
}

impl CleanupLog {
    /// Returns an empty log. Nothing is written before the first task is added.
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join(LOG_DIR),
            file: Mutex::default(),
            pending: Mutex::default(),
        }
    }

    /// Records a task. Call this before making the change that the task undoes.
    pub(super) fn add(&self, engine: &Engine, task: CleanupTask) -> Result<()> {
        let cannot_schedule =
            |error: io::Error| Error::Failed(format!("cannot schedule the cleanup: {error}"));

        let mut slot = self.file.lock();
        let file = match slot.take() {
            Some(file) => file,
            None => self.create_file(engine).map_err(cannot_schedule)?,
        };
        let file = slot.insert(file);

        file.append(&LogEntry::Pending(task.clone()))
            .map_err(cannot_schedule)?;
        self.pending.lock().push(task);
        Ok(())
    }

    /// Records that a task has been run, or is no longer needed.
    pub(super) fn mark_done(&self, task: &CleanupTask) -> Result<()> {
        self.pending.lock().retain(|pending| pending != task);
        if let Some(file) = self.file.lock().as_ref() {
            file.append(&LogEntry::Done(task.clone()))
                .map_err(Error::failed)?;
        }
        Ok(())
    }

    /// Creates and locks the log file, and starts the cleanup process that waits for its lock.
    fn create_file(&self, engine: &Engine) -> io::Result<LogFile> {
        create_private_dir(&self.dir)?;
        let path = self.dir.join(random_id());
        let handle = private_file_options().append(true).open(&path)?;
        handle.lock()?;

        let file = LogFile { handle, path };
        file.append(&LogEntry::Daemon(engine.address().clone()))?;

        tokio::process::Command::new(&engine.dtool_binary)
            .arg(CLEANUP_ARGUMENT)
            .arg(&file.path)
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(file)
    }

    /// Returns the pending tasks that `select` accepts, newest first.
    fn pending_tasks(&self, select: impl Fn(&CleanupTask) -> bool) -> Vec<CleanupTask> {
        let pending = self.pending.lock();
        pending
            .iter()
            .rev()
            .filter(|task| select(task))
            .cloned()
            .collect()
    }
}

impl Drop for CleanupLog {
    fn drop(&mut self) {
        if let Some(file) = self.file.get_mut()
            && self.pending.get_mut().is_empty()
        {
            let _ = fs::remove_file(&file.path);
        }
    }
}

impl LogFile {
    fn append(&self, entry: &LogEntry) -> io::Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        (&self.handle).write_all(line.as_bytes())
    }
}

impl UnfinishedLog {
    /// Skips lines that cannot be parsed. Returns `None` if the file is gone or names no daemon.
    fn read(path: &Path) -> Option<Self> {
        let text = fs::read_to_string(path).ok()?;
        let mut address = None;
        let mut tasks = Vec::new();
        for entry in text.lines().flat_map(serde_json::from_str) {
            match entry {
                LogEntry::Daemon(daemon) => address = Some(daemon),
                LogEntry::Pending(task) => tasks.insert(0, task),
                LogEntry::Done(done) => tasks.retain(|task| *task != done),
            }
        }
        Some(Self {
            address: address?,
            tasks,
        })
    }
}

impl Engine {
    /// Runs the pending tasks that `select` accepts, newest first. Returns whether all of them are done.
    ///
    /// A task to which the daemon does not respond stays pending.
    pub async fn run_cleanup(
        &self,
        log: &CleanupLog,
        select: impl Fn(&CleanupTask) -> bool,
    ) -> bool {
        for task in log.pending_tasks(&select) {
            if self.try_task(&task).await {
                let _ = log.mark_done(&task);
            }
        }
        !log.pending.lock().iter().any(select)
    }

    /// Runs this daemon's tasks in the files next to `log` whose cleanup process has died too.
    pub async fn run_leftover_cleanup(&self, log: &CleanupLog) {
        let Ok(entries) = log.dir.read_dir() else {
            return;
        };
        for entry in entries.flatten() {
            let path = entry.path();
            // The lock is held until the end of this iteration.
            let Ok(file) = File::open(&path) else {
                continue;
            };
            if file.try_lock().is_ok()
                && let Some(UnfinishedLog { address, mut tasks }) = UnfinishedLog::read(&path)
                && address == *self.address()
            {
                // By now, a partly restored volume may hold someone's new data.
                tasks.retain(|task| !matches!(task, CleanupTask::RemoveVolume(_)));
                if self.try_tasks(&tasks).await {
                    let _ = fs::remove_file(path);
                }
            }
        }
    }

    /// Runs tasks in order. Stops and returns false at the first to which the daemon does not respond.
    async fn try_tasks(&self, tasks: &[CleanupTask]) -> bool {
        for task in tasks {
            if !self.try_task(task).await {
                return false;
            }
        }
        true
    }

    /// Returns whether the daemon responded. An error response means that there was nothing to undo.
    async fn try_task(&self, task: &CleanupTask) -> bool {
        let (method, path) = match task {
            CleanupTask::Unpause(id) => (Method::POST, format!("/containers/{id}/unpause")),
            CleanupTask::RemoveContainer(id) => (Method::DELETE, format!("/containers/{id}")),
            CleanupTask::RemoveReader(name) => {
                (Method::DELETE, format!("/containers/{name}?force=1&v=1"))
            }
            CleanupTask::RemoveImage(name) => (Method::DELETE, format!("/images/{name}")),
            CleanupTask::RemoveVolume(name) => (Method::DELETE, format!("/volumes/{name}")),
        };
        let request = Box::pin(self.send_change(method, &path, &Value::Null));
        let result = self.with_timeout(TASK_TIMEOUT, request).await;
        !matches!(result, Err(Error::Unreachable(_)))
    }
}

/// Runs the cleanup process: waits until the writer of a log file is gone, and runs its pending tasks.
pub async fn run_cleanup_process(log_path: &Path) -> Result<()> {
    // Whatever ends dtool's process group or terminal must not end this process.
    let _ = rustix::process::setsid();

    let file = File::open(log_path).map_err(Error::failed)?;
    file.lock().map_err(Error::failed)?;
    let Some(UnfinishedLog { address, mut tasks }) = UnfinishedLog::read(log_path) else {
        return Ok(());
    };

    let engine = Engine::new("", address, Path::new(""));
    for delay in ROUND_DELAYS_MS.map(Duration::from_millis) {
        tokio::time::sleep(delay).await;
        if engine.try_tasks(&tasks).await {
            // These tasks name the user's objects, which someone else may be using by the next round.
            tasks.retain(|task| {
                !matches!(task, CleanupTask::Unpause(_) | CleanupTask::RemoveVolume(_))
            });
            let _ = fs::remove_file(log_path);
        }
    }
    Ok(())
}
