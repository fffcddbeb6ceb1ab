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

use crate::effect::{AssetKind, Omission};
use crate::engine::cleanup::CleanupLog;
use crate::trash::directory::Scan;
use crate::trash::{Backup, Space, Trash};

/// One step's dealings with the trash.
pub struct BackupState {
    pub trash: Trash,
    pub cleanup: CleanupLog,
    /// From the latest plan.
    findings: Mutex<Findings>,
    saved: Mutex<Option<SavedBackup>>,
    volatile: Mutex<Vec<volatile::VolatileData>>,
    /// The bundle of an undo that has done the part which needs no yes, and is to be planned again for the rest.
    pub unfinished_undo: Mutex<Option<u64>>,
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
}

impl BackupState {
    pub fn in_state_dir(state: &Path) -> Self {
        Self {
            trash: Trash::in_state_dir(state),
            cleanup: CleanupLog::in_state_dir(state),
            findings: Mutex::default(),
            saved: Mutex::default(),
            volatile: Mutex::default(),
            unfinished_undo: Mutex::default(),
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
