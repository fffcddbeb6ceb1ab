//! Remembers which session has created which object.
//!
//! A label cannot say that, since an agent can type any label. So each container, network, volume,
//! image and tag that a step creates gets a [`Record`] in the state directory, by its ID. The
//! [`observer`] writes those. An object without a record is nobody's own.

mod default_stack;
mod existing;
mod expected;
mod observer;
mod record;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::volume_owners::VolumeOwners;
use crate::base::{Result, file_age, hash_key, replace_file};
use crate::effect::Loss;
use crate::engine::{Engine, Query};
use crate::model::{AgentSession, Volume};
pub use default_stack::{DefaultStacks, is_default_stack};
pub use existing::ExistingObjects;
pub use observer::Observer;
pub use record::{Record, RecordKind};

const RECORDS_DIR: &str = "created";
const SWEEP_MARKER: &str = "swept";
const SWEEP_INTERVAL: Duration = Duration::from_hours(24);

/// The records of one engine, as one session sees them.
#[derive(Clone, Copy)]
pub struct CreatedObjects<'a> {
    pub engine: &'a Engine,
    pub state_dir: &'a Path,
    pub session: &'a AgentSession,
}

impl<'a> CreatedObjects<'a> {
    pub fn volume_owners(self) -> VolumeOwners<'a> {
        VolumeOwners {
            engine: self.engine,
            state_dir: self.state_dir,
        }
    }

    /// Whether the session has created the record's object, be it as its own or not.
    pub fn is_from_session(self, record: &Record) -> bool {
        self.session.continues(&record.session, record.age())
    }

    pub fn is_own(self, record: &Record) -> bool {
        record.is_own && self.is_from_session(record)
    }

    pub fn owns_container(self, id: &str) -> bool {
        let record = self.record(RecordKind::Container, id);
        record.is_some_and(|record| self.is_own(&record))
    }

    /// Whether the session has created this volume, and only its own containers mount it.
    pub async fn owns_volume(self, volume: &Volume) -> Result<bool> {
        let record = self.volume_record(volume).await?;
        if !record.is_some_and(|record| self.is_own(&record)) {
            return Ok(false);
        }
        let query = Query::all().filter("volume", &volume.name);
        let users = self.engine.containers(&query).await?;
        Ok(users.iter().all(|user| self.owns_container(&user.id)))
    }

    /// Returns the record under this ID. For a volume or a tag, it may be that of an earlier object.
    pub fn record(self, kind: RecordKind, id: &str) -> Option<Record> {
        Record::read(&Record::path(&self.dir(), kind, id))
    }

    /// Returns the volume's record, unless that is of an earlier volume with the same name.
    pub async fn volume_record(self, volume: &Volume) -> Result<Option<Record>> {
        let Some(record) = self.record(RecordKind::Volume, &volume.name) else {
            return Ok(None);
        };
        let is_same = self
            .volume_owners()
            .is_same_volume(volume, &record.instance, Some(record.time()))
            .await?;
        Ok(is_same.then_some(record))
    }

    /// Returns the record of a tag in its full form, if the tag was recorded for `image_id`.
    pub fn tag_record(self, tag: &str, image_id: &str) -> Option<Record> {
        let record = self.record(RecordKind::Tag, tag)?;
        (record.instance == image_id).then_some(record)
    }

    /// Remembers the names of the user's containers and networks among `losses`, which the session
    /// is about to remove from the default stack.
    pub fn record_removed_names(self, losses: &[Loss], dir: &Path) {
        for loss in losses {
            let Some(kind @ (RecordKind::Container | RecordKind::Network)) =
                RecordKind::of(loss.kind)
            else {
                continue;
            };
            let record = self.record(kind, &loss.id);
            if !record.is_some_and(|record| record.is_own) {
                let id = removed_name_id(kind, &loss.name);
                self.save(&self.new_record(RecordKind::RemovedName, &id, &loss.name, dir));
            }
        }
    }

    fn has_removed_name(self, kind: RecordKind, name: &str) -> bool {
        let record = self.record(RecordKind::RemovedName, &removed_name_id(kind, name));
        record.is_some_and(|record| self.is_from_session(&record))
    }

    /// Once a day, deletes the records of the objects that are gone.
    pub async fn sweep_if_due(self) {
        let marker = self.dir().join(SWEEP_MARKER);
        let age = file_age(&marker);
        if age.is_some_and(|age| age < SWEEP_INTERVAL) {
            return;
        }
        // The first call only writes the marker, since no record is old yet.
        let is_marked = replace_file(&marker, b"").is_ok();
        if is_marked
            && age.is_some()
            && let Err(error) = Box::pin(ExistingObjects::load(self)).await
        {
            tracing::warn!("the records of created objects are not swept: {error}");
        }
    }

    /// Returns the records of own objects on each other engine that has any. Those may be gone by now.
    pub fn on_other_engines(self) -> Vec<Vec<Record>> {
        let entries = self.state_dir.join(RECORDS_DIR).read_dir();
        let mut engines = Vec::new();
        for entry in entries.into_iter().flatten().flatten() {
            if entry.path() == self.dir() {
                continue;
            }
            let mut records = Record::read_all(&entry.path());
            records.retain(|record| record.is_own);
            if !records.is_empty() {
                engines.push(records);
            }
        }
        engines
    }

    fn new_record(self, kind: RecordKind, id: &str, name: &str, dir: &Path) -> Record {
        Record {
            kind,
            id: id.into(),
            name: name.into(),
            instance: String::new(),
            host: self.engine.host.clone(),
            engine: self.engine.address().identity(),
            session: self.session.clone(),
            dir: dir.into(),
            microseconds: Timestamp::now().as_microsecond(),
            is_own: kind != RecordKind::RemovedName,
        }
    }

    /// A failure is only logged. The worst that follows is that the user is asked.
    fn save(self, record: &Record) {
        if let Err(error) = record.write(&self.dir()) {
            let Record { kind, name, .. } = record;
            tracing::warn!("the {kind} {name} is not recorded: {error}");
        }
    }

    /// Deletes a record, unless another process has replaced it since it was read.
    fn forget(self, record: &Record) {
        if self.record(record.kind, &record.id).as_ref() == Some(record) {
            let _ = std::fs::remove_file(Record::path(&self.dir(), record.kind, &record.id));
        }
    }

    /// Deletes the records of those of `losses` that are gone. The user's next volume, tag or image
    /// with the same name or content could otherwise be taken for the session's.
    pub async fn forget_removed(self, losses: &[Loss]) {
        for loss in losses {
            let Some(kind) = RecordKind::of(loss.kind) else {
                continue;
            };
            let mut records: Vec<Record> = self.record(kind, &loss.id).into_iter().collect();
            if kind == RecordKind::Image {
                for tag in loss.removed_tags() {
                    records.extend(self.tag_record(&tag, &loss.id));
                }
            }
            for record in records {
                self.forget_if_gone(&record).await;
            }
        }
    }

    async fn forget_if_gone(self, record: &Record) {
        let engine = self.engine;
        let id = &record.id;
        let is_gone = match record.kind {
            RecordKind::Container => matches!(engine.container_if_any(id).await, Ok(None)),
            RecordKind::Volume => matches!(engine.volume_if_any(id).await, Ok(None)),
            RecordKind::Image | RecordKind::Tag => {
                matches!(engine.image_if_any(id).await, Ok(None))
            }
            RecordKind::Network => matches!(engine.network_if_any(id).await, Ok(None)),
            RecordKind::RemovedName => false,
        };
        if is_gone {
            self.forget(record);
        }
    }

    fn dir(self) -> PathBuf {
        let engine = hash_key(&self.engine.address().identity());
        self.state_dir.join(RECORDS_DIR).join(engine)
    }
}

fn removed_name_id(kind: RecordKind, name: &str) -> String {
    format!("{kind} {name}")
}
