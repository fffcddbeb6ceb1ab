//! What must be put right on the engine however dtool ends. Each chore is on file before its cause,
//! and a second process waits for that file's lock, which the system releases when dtool dies.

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

/// The argument that makes the dtool binary run [`tidy`].
pub const TIDY: &str = "tidy";
const PATIENCE: Duration = Duration::from_secs(30);
/// A request that was on its way when dtool died may yet take effect.
const PAUSES_MS: [u64; 3] = [300, 1000, 4000];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CleanupTask {
    Unpause(String),
    RemoveContainer(String),
    RemoveImage(String),
    /// One that is only partly restored.
    RemoveVolume(String),
}

#[derive(Serialize, Deserialize)]
enum Jotting {
    On(Address),
    Due(CleanupTask),
    Done(CleanupTask),
}

/// Those of one step.
pub struct CleanupLog {
    folder: PathBuf,
    file: Mutex<Option<(File, PathBuf)>>,
    due: Mutex<Vec<CleanupTask>>,
}

impl CleanupLog {
    pub fn in_state_dir(state: &Path) -> Self {
        Self {
            folder: state.join("chores"),
            file: Mutex::default(),
            due: Mutex::default(),
        }
    }

    fn open(&self, engine: &Engine) -> io::Result<(File, PathBuf)> {
        create_private_dir(&self.folder)?;
        let path = self.folder.join(random_id());
        let file = private_file_options().append(true).open(&path)?;
        file.lock()?;
        jot(&file, &Jotting::On(engine.address().clone()))?;
        let mut warden = tokio::process::Command::new(&engine.binary);
        warden.arg(TIDY).arg(&path).current_dir("/");
        warden
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok((file, path))
    }

    pub(super) fn add(&self, engine: &Engine, chore: CleanupTask) -> Result<()> {
        let mut file = self.file.lock();
        let mut write = || {
            let opened = file.take().map_or_else(|| self.open(engine), Ok)?;
            jot(&file.insert(opened).0, &Jotting::Due(chore.clone()))
        };
        write().map_err(|error| Error::Failed(format!("cannot schedule the cleanup: {error}")))?;
        self.due.lock().push(chore);
        Ok(())
    }

    pub(super) fn strike(&self, chore: &CleanupTask) -> Result<()> {
        self.due.lock().retain(|it| it != chore);
        let file = self.file.lock();
        let written = file
            .iter()
            .try_for_each(|it| jot(&it.0, &Jotting::Done(chore.clone())));
        written.map_err(Error::failed)
    }
}

impl Drop for CleanupLog {
    fn drop(&mut self) {
        if let Some((_, path)) = self
            .file
            .get_mut()
            .as_ref()
            .filter(|_| self.due.lock().is_empty())
        {
            let _ = fs::remove_file(path);
        }
    }
}

fn jot(mut file: &File, jotting: &Jotting) -> io::Result<()> {
    file.write_all((serde_json::to_string(jotting)? + "\n").as_bytes())
}

/// The engine, and what is due there, latest first.
fn read(path: &Path) -> Option<(Address, Vec<CleanupTask>)> {
    let (mut address, mut due) = (None, Vec::new());
    for jotting in fs::read_to_string(path)
        .ok()?
        .lines()
        .flat_map(serde_json::from_str)
    {
        match jotting {
            Jotting::On(engine) => address = Some(engine),
            Jotting::Due(chore) => due.insert(0, chore),
            Jotting::Done(chore) => due.retain(|it| *it != chore),
        }
    }
    Some((address?, due))
}

impl Engine {
    /// Does the chores that `pick` takes, latest first. One that the engine does not answer stays due, and makes this false.
    pub async fn run_cleanup(
        &self,
        chores: &CleanupLog,
        pick: impl Fn(&CleanupTask) -> bool,
    ) -> bool {
        let due = Vec::from_iter(
            chores
                .due
                .lock()
                .iter()
                .rev()
                .filter(|it| pick(it))
                .cloned(),
        );
        for chore in due {
            if self.see_to(&chore).await {
                let _ = chores.strike(&chore);
            }
        }
        !chores.due.lock().iter().any(pick)
    }

    /// Does what was left when even the second process died, as at a power cut.
    pub async fn run_leftover_cleanup(&self, chores: &CleanupLog) {
        for path in chores
            .folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
        {
            let claim = File::open(&path).ok().filter(|it| it.try_lock().is_ok());
            if let Some((address, mut due)) = claim.as_ref().and_then(|_| read(&path))
                && address == *self.address()
            {
                // By now it may hold someone's new data.
                due.retain(|it| !matches!(it, CleanupTask::RemoveVolume(_)));
                if self.see_to_all(&due).await {
                    let _ = fs::remove_file(path);
                }
            }
        }
    }

    async fn see_to_all(&self, due: &[CleanupTask]) -> bool {
        for chore in due {
            if !self.see_to(chore).await {
                return false;
            }
        }
        true
    }

    /// Whether the engine answered. A refusal means that there is nothing to put right.
    async fn see_to(&self, chore: &CleanupTask) -> bool {
        let (method, path) = match chore {
            CleanupTask::Unpause(id) => (Method::POST, format!("/containers/{id}/unpause")),
            CleanupTask::RemoveContainer(id) => (Method::DELETE, format!("/containers/{id}")),
            CleanupTask::RemoveImage(name) => (Method::DELETE, format!("/images/{name}")),
            CleanupTask::RemoveVolume(name) => (Method::DELETE, format!("/volumes/{name}")),
        };
        let answer = self
            .within(PATIENCE, Box::pin(self.order(method, &path, &Value::Null)))
            .await;
        !matches!(answer, Err(Error::Unreachable(_)))
    }
}

/// Waits until the file's writer is gone, and does what it left undone.
pub async fn tidy(path: &Path) -> Result<()> {
    // Whatever ends dtool's process group or terminal must not end this one.
    let _ = rustix::process::setsid();
    let claim = File::open(path).map_err(Error::failed)?;
    claim.lock().map_err(Error::failed)?;
    let Some((address, mut due)) = read(path) else {
        return Ok(());
    };
    let engine = Engine::new("", address, Path::new(""));
    for pause in PAUSES_MS.map(Duration::from_millis) {
        tokio::time::sleep(pause).await;
        if engine.see_to_all(&due).await {
            // These names are not dtool's alone, and by the next round someone else may be using them.
            due.retain(|it| !matches!(it, CleanupTask::Unpause(_) | CleanupTask::RemoveVolume(_)));
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
