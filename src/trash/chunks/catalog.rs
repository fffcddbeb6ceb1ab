//! The record of the store's packs, which shows cheaply whether one was altered or lost.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::random_id;
use crate::trash::directory::FileStat;
use crate::trash::files::{dir_entries, read_json, write_durably};

const FORMAT_VERSION: u64 = 1;
const CATALOG_FILE: &str = "catalog.json";
pub(super) const PACK_SUFFIX: &str = ".pack";

#[derive(Serialize, Deserialize)]
pub(super) struct Catalog {
    version: u64,
    /// Changes whenever chunks may have been lost. A tree from an earlier generation may be incomplete.
    pub generation: String,
    /// By file name.
    pub packs: BTreeMap<String, PackStat>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct PackStat {
    pub size: u64,
    modified: i64,
}

impl PackStat {
    pub fn at(path: &Path) -> Option<Self> {
        let FileStat { size, modified, .. } = FileStat::at(path)?;
        Some(Self { size, modified })
    }
}

impl Catalog {
    /// A catalog that is missing or damaged is replaced by an empty one. Fails for a later version.
    pub fn read(dir: &Path) -> io::Result<Self> {
        let stored: serde_json::Value = read_json(&dir.join(CATALOG_FILE)).unwrap_or_default();
        if stored["version"].as_u64() > Some(FORMAT_VERSION) {
            return Err(io::Error::other("a later release of dtool made the store"));
        }
        Ok(serde_json::from_value(stored).unwrap_or_else(|_| Self {
            version: FORMAT_VERSION,
            generation: random_id(),
            packs: BTreeMap::new(),
        }))
    }

    pub fn write(&self, dir: &Path) -> io::Result<()> {
        write_durably(&dir.join(CATALOG_FILE), &serde_json::to_vec(self)?)?;
        std::fs::File::open(dir)?.sync_all()
    }
}

/// Returns the packs that are in `dir`, and removes what a killed process has left half written.
pub(super) fn packs_on_disk(dir: &Path) -> BTreeMap<String, PackStat> {
    let mut packs = BTreeMap::new();
    for entry in dir_entries(dir) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(".tmp") {
            let _ = std::fs::remove_file(entry.path());
        } else if name.ends_with(PACK_SUFFIX)
            && let Some(stat) = PackStat::at(&entry.path())
        {
            packs.insert(name, stat);
        }
    }
    packs
}
