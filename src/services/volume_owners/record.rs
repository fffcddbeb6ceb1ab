//! The stored record of one volume: a private JSON file under `volumes/` in the state directory.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Writer;
use crate::base::{Versioned, sha256, write_private_json};

const VERSION: u64 = 1;
/// Beyond this many, the oldest writers are forgotten, and need approval again.
const MAX_WRITERS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub volume: String,
    /// Together with the labels, this tells the volume from a later one with the same name.
    pub created: String,
    pub labels: BTreeMap<String, String>,
    /// The directory of the project that used the volume first.
    pub owner: Option<PathBuf>,
    /// Oldest first.
    pub writers: Vec<Writer>,
}

impl Record {
    pub fn path(state_dir: &Path, engine_address: &str, volume: &str) -> PathBuf {
        let name = sha256(&format!("{engine_address}\0{volume}"));
        state_dir.join("volumes").join(name).with_extension("json")
    }

    /// Returns `None` if the file is missing, damaged or of another version.
    pub fn read(path: &Path) -> Option<Self> {
        let stored = Versioned::<Self>::read(path)?;
        (stored.version == VERSION).then_some(stored.content)
    }

    /// Writes the record, unless the file is from a later release.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let existing = Versioned::<()>::read(path);
        if existing.is_some_and(|existing| existing.version > VERSION) {
            return Ok(());
        }
        let stored = Versioned {
            version: VERSION,
            content: self,
        };
        write_private_json(path, &stored)
    }

    pub fn has_writer(&self, declared: &Writer) -> bool {
        self.writers.iter().any(|known| known.matches(declared))
    }

    /// Adds a writer. Its project becomes the owner if the volume has none.
    pub fn add_writer(&mut self, writer: Writer) {
        // A project that was moved takes its volumes along.
        let has_owner = self.owner.as_ref().is_some_and(|dir| dir.exists());
        if !has_owner {
            self.owner = Some(writer.project_dir.clone());
        }
        if self.writers.contains(&writer) {
            return;
        }

        self.writers
            .retain(|known| !(known.is_destructive && known.is_same_service_as(&writer)));
        self.writers.push(writer);
        let excess = self.writers.len().saturating_sub(MAX_WRITERS);
        self.writers.drain(..excess);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::read_file;

    const VERSION_1: &str = include_str!("volume-v1.json");

    #[test]
    fn version_1_opens_whole_and_a_later_one_is_left_alone() {
        let state = tempfile::tempdir().unwrap();
        let fixture = state.path().join("fixture");
        let path = Record::path(state.path(), "engine", "shop_data");
        std::fs::write(&fixture, VERSION_1).unwrap();
        let record = Record::read(&fixture).unwrap();
        record.write(&path).unwrap();
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&read_file(&path).unwrap()), json(VERSION_1));

        let later = VERSION_1.replace("\"version\": 1", "\"version\": 2");
        std::fs::write(&path, &later).unwrap();
        assert_eq!(Record::read(&path), None);
        record.write(&path).unwrap();
        assert_eq!(read_file(&path).unwrap(), later);
    }
}
