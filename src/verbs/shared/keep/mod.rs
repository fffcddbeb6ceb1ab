//! What a step would lose goes into the trash first. [`promise`] is part of planning and says what can
//! be kept, [`before`] keeps that or fails the step, and [`after`] drops what was not lost after all.

mod changes;
mod copy;
mod promise;
mod settle;
mod still;
pub mod stores;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use parking_lot::Mutex;

pub use copy::before;
pub use promise::{folders, promise};
pub use settle::after;
pub use still::await_health;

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
}

#[derive(Default)]
struct Findings {
    /// Known only where the step needs any.
    space: Option<Space>,
    /// Each with its files for which there is no room.
    folders: Vec<(Scan, BTreeSet<PathBuf>)>,
}

struct Deposit {
    bundle: Bundle,
    bytes: u64,
    /// Those of the folders' scans.
    fingerprints: Vec<String>,
    /// One of its containers goes by itself, at a moment that dtool does not see.
    has_fleeting: bool,
    since: Instant,
}

impl Safekeeping {
    pub fn in_folder(state: &Path) -> Self {
        Self {
            trash: Trash::in_folder(state),
            chores: Chores::in_folder(state),
            findings: Mutex::default(),
            kept: Mutex::default(),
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
