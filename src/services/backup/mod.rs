//! Backs up what a step could lose, so that `docker undo` can restore it.
//!
//! A step's backup has three phases, which share a [`BackupState`]:
//!
//! 1. [`plan()`] runs while the step is planned. It decides for each loss whether it can be backed
//!    up, which the gate then takes into account.
//! 2. [`create()`] runs once the gate has cleared the step. It writes the planned backup into the
//!    trash. If that fails, the step does not run.
//! 3. [`finish()`] runs after the step. It finds what was actually lost, and drops the rest.
//!
//! A volume or directory that the step can only write to gets a [`checkpoint`], which is incremental.
//! Everything else is an *object* that is copied whole through the engine, with its writers stopped or
//! paused: containers, networks, the volumes that the step removes, and files in containers.

pub mod checkpoint;
mod container_files;
mod create;
pub mod data_locations;
mod directory_damage;
mod finish;
mod health;
mod host_dirs;
mod listing_thread;
mod object;
mod object_copy;
mod plan;
mod quiesce;
pub mod redis;
mod redis_dump;
pub mod volatile;
mod writer;

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

pub use create::create;
pub use finish::finish;
pub use health::{await_health, await_health_after_pauses};
pub use host_dirs::{dirs_at_risk, files_at_risk, rescan};
pub use plan::plan;

use crate::base::{Error, Result, run_blocking};
use crate::effect::{Asset, AssetKind, Omission, Sandbox};
use crate::engine::cleanup::CleanupLog;
use crate::engine::{Engine, Project};
use crate::gate::Policy;
use crate::job::Caller;
use crate::model::{AgentSession, Container};
use crate::syntax::{Invocation, Pipeline};
use crate::trash::chunks::ChunkStore;
use crate::trash::directory::Scan;
use crate::trash::{Backup, Space, Trash};

/// Everything that planning, creating and finishing one step's backup needs.
#[derive(Clone, Copy)]
pub struct BackupContext<'a> {
    pub command: &'a Invocation,
    pub step: &'a Pipeline,
    pub engine: &'a Engine,
    pub sandbox: Sandbox<'a>,
    /// The command's compose project, if it has one.
    pub project: Option<&'a Project>,
    pub policy: &'a Arc<Policy>,
    pub caller: &'a Caller,
    /// `None` for a checkpoint that no session has asked for.
    pub session: Option<&'a AgentSession>,
    pub state: &'a BackupState,
}

/// What the phases of one step's backup pass on to each other.
pub struct BackupState {
    pub trash: Trash,
    pub cleanup: CleanupLog,
    /// Set by the latest planning, and taken when the backup is created.
    survey: Mutex<Survey>,
    /// Set when the backup is created, and taken when it is finished.
    saved: Mutex<Option<SavedBackup>>,
    /// The containers that lose data if the step stops them.
    volatile: Mutex<Vec<volatile::VolatileData>>,
    /// The names of the containers that a pause has made unhealthy.
    paused: Mutex<BTreeSet<String>>,
    /// What this step's checkpoint has failed for, and why.
    failures: Mutex<Vec<(Asset, String)>>,
    /// No backup includes this directory.
    state_dir: PathBuf,
}

/// What planning found out, for use when the backup is created.
#[derive(Default)]
struct Survey {
    /// Measured only if the backup needs any space.
    space: Option<Space>,
    directories: Vec<PlannedDirectory>,
    /// What the backup of each object will lack.
    omissions: HashMap<AssetKey, Vec<Omission>>,
}

struct PlannedDirectory {
    scan: Arc<Scan>,
    /// The files that do not fit into the trash, and the data directories that have their own checkpoint.
    excluded: BTreeSet<PathBuf>,
}

/// Identifies an asset regardless of its display name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct AssetKey {
    kind: AssetKind,
    id: String,
}

impl AssetKey {
    fn of(asset: &Asset) -> Self {
        Self {
            kind: asset.kind,
            id: asset.id.clone(),
        }
    }
}

/// A backup that is complete on disk.
struct SavedBackup {
    backup: Backup,
    bytes_written: u64,
    /// Keeps other processes from giving the backup up while its step runs.
    _lock: File,
    /// One of its containers has `--rm`, so the engine may remove it after dtool's last check.
    has_auto_remove: bool,
    /// The targets that were already gone, or that the engine will refuse to remove.
    not_needed: Vec<Asset>,
}

impl BackupState {
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self {
            trash: Trash::in_state_dir(state_dir),
            cleanup: CleanupLog::in_state_dir(state_dir),
            survey: Mutex::default(),
            saved: Mutex::default(),
            volatile: Mutex::default(),
            paused: Mutex::default(),
            failures: Mutex::default(),
            state_dir: state_dir.into(),
        }
    }

    /// Whether the step's checkpoint has failed.
    pub fn needs_new_plan(&self) -> bool {
        !self.failures.lock().is_empty()
    }

    /// Waits until no other process uses the chunk store, and opens it.
    pub async fn open_store(&self) -> Result<ChunkStore> {
        let trash = self.trash.clone();
        let store = run_blocking(move || trash.open_store()).await?;
        store.map_err(Error::failed)
    }

    fn record_pause(&self, container: &Container) {
        if matches!(
            container.state.health.status.as_str(),
            "healthy" | "starting"
        ) {
            self.paused.lock().insert(container.name().into());
        }
    }

    /// Returns the step's backup, between [`create()`] and [`finish()`].
    pub fn backup(&self) -> Option<Backup> {
        self.saved.lock().as_ref().map(|saved| saved.backup.clone())
    }

    /// Returns the bytes that this backup has added to the trash.
    pub fn bytes_written(&self) -> u64 {
        self.saved
            .lock()
            .as_ref()
            .map_or(0, |saved| saved.bytes_written)
    }
}
