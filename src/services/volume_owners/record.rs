//! What is stored about one volume: a private file in `volumes/`, named after its engine and its name.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Writer;
use crate::base::{read_file, sha256, write_private_json};

const VERSION: u64 = 1;
/// Past this many, the oldest are forgotten, and ask again.
const MAX_WRITERS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub volume: String,
    /// With the labels, it tells the volume from a later one of the same name.
    pub created: String,
    pub labels: BTreeMap<String, String>,
    /// The folder of the project that had it first.
    pub owner: Option<PathBuf>,
    /// Oldest first.
    pub writers: Vec<Writer>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

impl Record {
    pub fn file(state: &Path, engine: &str, volume: &str) -> PathBuf {
        let name = sha256(&format!("{engine}\0{volume}"));
        state.join("volumes").join(name).with_extension("json")
    }

    /// A file that cannot be read tells nothing, so the human is asked again.
    pub fn read(file: &Path) -> Option<Self> {
        let stored: Versioned<Self> = serde_json::from_str(&read_file(file).ok()?).ok()?;
        (stored.version == VERSION).then_some(stored.content)
    }

    /// A later release's file is left as it is.
    pub fn write(&self, file: &Path) -> io::Result<()> {
        let present = read_file(file).unwrap_or_default();
        if serde_json::from_str::<Versioned<()>>(&present).is_ok_and(|it| it.version > VERSION) {
            return Ok(());
        }
        let stored = Versioned {
            version: VERSION,
            content: self,
        };
        write_private_json(file, &stored)
    }

    pub fn knows(&self, wanted: &Writer) -> bool {
        self.writers.iter().any(|known| known.covers(wanted))
    }

    pub fn admit(&mut self, writer: Writer) {
        // A project that was moved takes its volumes along.
        if !self.owner.as_ref().is_some_and(|owner| owner.exists()) {
            self.owner = Some(writer.folder.clone());
        }
        if self.writers.contains(&writer) {
            return;
        }
        self.writers
            .retain(|known| !(known.erases && known.is_same_service_as(&writer)));
        self.writers.push(writer);
        let surplus = self.writers.len().saturating_sub(MAX_WRITERS);
        self.writers.drain(..surplus);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("volume-v1.json");

    #[test]
    fn version_1_opens_whole_and_a_later_one_is_left_alone() {
        let state = tempfile::tempdir().unwrap();
        let (given, file) = (
            state.path().join("given"),
            Record::file(state.path(), "engine", "shop_data"),
        );
        std::fs::write(&given, VERSION_1).unwrap();
        let record = Record::read(&given).unwrap();
        record.write(&file).unwrap();
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&read_file(&file).unwrap()), json(VERSION_1));

        let later = VERSION_1.replace("\"version\": 1", "\"version\": 2");
        std::fs::write(&file, &later).unwrap();
        assert_eq!(Record::read(&file), None);
        record.write(&file).unwrap();
        assert_eq!(read_file(&file).unwrap(), later);
    }
}
