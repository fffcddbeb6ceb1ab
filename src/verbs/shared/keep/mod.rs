//! What a step would lose goes into the trash first. [`promise`] is part of planning and says what can
//! be kept, [`before`] keeps that or fails the step, and [`after`] drops what was not lost after all.

mod changes;
mod copy;
mod memory;
mod promise;
pub mod redis;
mod settle;
mod still;
pub mod stores;
pub mod volatile;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

pub use copy::{before, rescan};
pub use promise::{files, folders, promise};
pub use settle::after;
pub use still::await_health;

use crate::effect::{AssetKind, Omission};
use crate::engine::chores::Chores;
use crate::trash::folder::Scan;
use crate::trash::{Bundle, Space, Trash};

/// One step's dealings with the trash.
pub struct Safekeeping {
    pub trash: Trash,
    pub chores: Chores,
    /// From the latest plan.
    findings: Mutex<Findings>,
    kept: Mutex<Option<Deposit>>,
    at_risk: Mutex<Vec<volatile::AtRisk>>,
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

struct Deposit {
    bundle: Bundle,
    bytes: u64,
    /// Those of the folders' scans.
    fingerprints: Vec<String>,
    /// One of its containers goes by itself, at a moment that dtool does not see.
    has_fleeting: bool,
}

impl Safekeeping {
    pub fn in_folder(state: &Path) -> Self {
        Self {
            trash: Trash::in_folder(state),
            chores: Chores::in_folder(state),
            findings: Mutex::default(),
            kept: Mutex::default(),
            at_risk: Mutex::default(),
            unfinished_undo: Mutex::default(),
        }
    }

    /// What the step has kept.
    pub fn bundle(&self) -> Option<Bundle> {
        self.kept.lock().as_ref().map(|it| it.bundle.clone())
    }

    pub fn bytes_kept(&self) -> u64 {
        self.kept.lock().as_ref().map_or(0, |it| it.bytes)
    }
}
