//! What a step would lose goes into the trash first. [`promise`] is part of planning and says what can
//! be kept, [`before`] keeps that or fails the step, and [`after`] drops what was not lost after all.

mod container_files;
mod create;
pub mod data_locations;
mod finish;
mod plan;
mod quiesce;
pub mod redis;
mod redis_memory;
pub mod volatile;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

pub use create::{create, rescan};
pub use finish::finish;
pub use plan::{dirs_at_risk, files_at_risk, plan};
pub use quiesce::await_health;

use super::inventory::CreatedObjects;
use crate::effect::{Asset, AssetKind, Omission, Sandbox};
use crate::engine::cleanup::CleanupLog;
use crate::engine::{Engine, Project};
use crate::gate::Policy;
use crate::job::Caller;
use crate::syntax::{Invocation, Pipeline};
use crate::trash::directory::Scan;
use crate::trash::{Backup, Space, Trash};
use std::sync::Arc;

/// What it takes to plan, make and finish one step's backup.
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
    pub created: &'a CreatedObjects,
    pub state: &'a BackupState,
}

/// One step's dealings with the trash.
pub struct BackupState {
    pub trash: Trash,
    pub cleanup: CleanupLog,
    /// From the latest plan.
    findings: Mutex<Findings>,
    saved: Mutex<Option<SavedBackup>>,
    volatile: Mutex<Vec<volatile::VolatileData>>,
    /// No backup includes this directory.
    state_dir: PathBuf,
}

#[derive(Default)]
struct Findings {
    /// Known only where the step needs any.
    space: Option<Space>,
    /// Each with its files for which there is no room.
    folders: Vec<(Scan, BTreeSet<PathBuf>)>,
    /// What the copies will lack, by the kind and ID of their objects.
    omissions: HashMap<(AssetKind, String), Vec<Omission>>,
}

struct SavedBackup {
    backup: Backup,
    bytes: u64,
    /// Those of the folders' scans.
    fingerprints: Vec<String>,
    /// One of its containers goes by itself, at a moment that dtool does not see.
    has_fleeting: bool,
    /// The targets that were gone already, or that the engine will refuse to remove.
    not_needed: Vec<Asset>,
}

impl BackupState {
    pub fn in_state_dir(state: &Path) -> Self {
        Self {
            trash: Trash::in_state_dir(state),
            cleanup: CleanupLog::in_state_dir(state),
            findings: Mutex::default(),
            saved: Mutex::default(),
            volatile: Mutex::default(),
            state_dir: state.into(),
        }
    }

    /// What the step has kept.
    pub fn backup(&self) -> Option<Backup> {
        self.saved.lock().as_ref().map(|it| it.backup.clone())
    }

    pub fn bytes_written(&self) -> u64 {
        self.saved.lock().as_ref().map_or(0, |it| it.bytes)
    }
}
