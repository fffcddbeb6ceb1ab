//! The stored record of one created object: a private JSON file under `created/` in the state directory.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::{Versioned, hash_key, write_private_json};
use crate::model::{AgentSession, ObjectKind};

const VERSION: u64 = 1;

/// The serialized names are stored, and are part of each file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RecordKind {
    Container,
    Network,
    Volume,
    Image,
    Tag,
    /// The name of a container or network that the session has removed from the user's stack. What
    /// it then creates under that name is still the user's.
    RemovedName,
}

impl RecordKind {
    /// Returns `None` for a kind of object that gets no records.
    pub fn of(kind: ObjectKind) -> Option<Self> {
        match kind {
            ObjectKind::Container => Some(Self::Container),
            ObjectKind::Network => Some(Self::Network),
            ObjectKind::Volume => Some(Self::Volume),
            ObjectKind::Image => Some(Self::Image),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub kind: RecordKind,
    /// The full ID. For a volume or a tag, which has none, its full name.
    pub id: String,
    pub name: String,
    /// Tells the object from a later one of the same name: a volume's creation time, or a tag's image.
    pub instance: String,
    /// The host's name as the user knows it.
    pub host: String,
    /// The engine's address.
    pub engine: String,
    #[serde(flatten)]
    pub session: AgentSession,
    /// The directory of the command's compose project, or else its working directory.
    pub dir: PathBuf,
    /// When it was recorded, in Unix microseconds.
    #[serde(rename = "time")]
    pub microseconds: i64,
    /// False if it has replaced one of the user's objects, or is a named volume of the default stack.
    #[serde(rename = "own")]
    pub is_own: bool,
}

impl Record {
    /// `dir` holds the records of one engine.
    pub fn path(dir: &Path, kind: RecordKind, id: &str) -> PathBuf {
        dir.join(hash_key(&(kind, id))).with_extension("json")
    }

    /// Returns `None` if the file is missing, damaged or of another version.
    pub fn read(path: &Path) -> Option<Self> {
        let stored = Versioned::<Self>::read(path)?;
        (stored.version == VERSION).then_some(stored.content)
    }

    /// Returns all records in `dir`, oldest first.
    pub fn read_all(dir: &Path) -> Vec<Self> {
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let mut records: Vec<Self> = entries
            .filter_map(|entry| Self::read(&entry.path()))
            .collect();
        records.sort_by_key(|record| record.microseconds);
        records
    }

    pub fn write(&self, dir: &Path) -> io::Result<()> {
        let stored = Versioned {
            version: VERSION,
            content: self,
        };
        write_private_json(&Self::path(dir, self.kind, &self.id), &stored)
    }

    pub fn time(&self) -> Timestamp {
        Timestamp::from_microsecond(self.microseconds).unwrap_or_default()
    }

    /// A time in the future counts like one in the past, so that setting the clock back extends nothing.
    pub fn age(&self) -> Duration {
        Timestamp::now().duration_since(self.time()).unsigned_abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::read_file;

    const VERSION_1: &str = include_str!("record-v1.json");

    #[test]
    fn version_1_opens_whole_and_a_later_one_counts_as_no_record() {
        let state = tempfile::tempdir().unwrap();
        let fixture = state.path().join("fixture");
        std::fs::write(&fixture, VERSION_1).unwrap();
        let record = Record::read(&fixture).unwrap();
        record.write(state.path()).unwrap();

        let path = Record::path(state.path(), RecordKind::Volume, "scratch");
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&read_file(&path).unwrap()), json(VERSION_1));

        std::fs::write(&path, VERSION_1.replace("\"version\": 1", "\"version\": 2")).unwrap();
        assert_eq!(Record::read(&path), None);
    }
}
