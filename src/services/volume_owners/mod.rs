//! Tracks which project owns a volume, and which services write to it.
//!
//! The containers that mount a volume show that only for as long as they exist. So it is also
//! recorded in the state directory, where it outlasts a `compose down`.

mod record;
mod writer;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::base::{Error, Result, run_blocking, time};
use crate::effect::Loss;
use crate::engine::{ApiVersion, Engine, Query};
use crate::model::{Container, Volume, is_generated_name};
use crate::program::database_change;
use record::Record;
pub use writer::Writer;

/// Older engines update a volume's creation time whenever its top directory changes.
const STABLE_CREATION_TIME_SINCE: ApiVersion = ApiVersion(1, 43);

/// The stored owners and writers of one engine's volumes.
#[derive(Clone, Copy)]
pub struct VolumeOwners<'a> {
    pub engine: &'a Engine,
    pub state_dir: &'a Path,
}

/// A service that is about to write to a volume.
#[derive(Clone, Debug)]
pub struct VolumeWrite {
    pub volume: String,
    pub writer: Writer,
}

/// What the stored record and the existing containers say about one volume.
pub struct VolumeOwnership {
    pub record: Record,
    /// The containers that mount it writable, oldest first.
    pub containers: Vec<Container>,
}

impl VolumeOwners<'_> {
    pub async fn ownership(self, volume: &Volume) -> Result<VolumeOwnership> {
        let query = Query::all().filter("volume", &volume.name);
        let listed = self.engine.containers(&query).await?;
        let mut containers = self.engine.inspect_containers(&listed).await?;
        containers.retain(|container| {
            let mut mounts = container.mounts.iter();
            mounts.any(|mount| mount.name == volume.name && mount.writable)
        });
        containers.sort_by(|a, b| a.created.cmp(&b.created));

        let mut record = Record {
            volume: volume.name.clone(),
            created: volume.created_at.clone(),
            labels: volume.labels.0.clone(),
            ..self.stored_record(volume).await?.unwrap_or_default()
        };
        for container in &containers {
            if let Some(writer) = self.writer_of(container).await? {
                record.add_writer(writer);
            }
        }
        Ok(VolumeOwnership { record, containers })
    }

    /// Sets the project directory of each volume among `losses` that has a stored owner.
    pub async fn add_owners(self, losses: &mut [Loss]) -> Result<()> {
        for loss in losses.iter_mut().filter(|loss| loss.is_volume()) {
            if let Some(owner) = self.stored_owner(&loss.id).await? {
                loss.project_dir = Some(owner);
            }
        }
        Ok(())
    }

    /// Records the writers of these containers' volumes, while the containers still exist.
    ///
    /// With `is_compose`, a container that changes a database counts as a client of all those volumes.
    pub async fn record_before_removal(
        self,
        containers: &[Container],
        is_compose: bool,
    ) -> Result<()> {
        let volumes: BTreeSet<&str> = containers.iter().flat_map(Container::volumes).collect();
        let mut writes = Vec::new();
        for container in containers {
            if is_compose
                && database_change(&container.config.argv()).is_some()
                && let Some(writer) = self.writer_of(container).await?
            {
                let client = writer.into_client();
                writes.extend(volumes.iter().map(|volume| client.writes_to(volume)));
            }
        }
        self.update_records(volumes, &writes).await;
        Ok(())
    }

    /// Records the writers that a change has added, and forgets the volumes that it has removed.
    pub async fn record_change(self, writes: &[VolumeWrite], losses: &[Loss]) {
        let written = writes.iter().map(|write| write.volume.as_str());
        let removed = losses.iter().filter(|loss| loss.is_volume());
        let removed = removed.map(|loss| loss.id.as_str());
        Box::pin(self.update_records(written.chain(removed).collect(), writes)).await;
    }

    /// Records that a volume which an undo has just created belongs to the project in `dir`.
    pub async fn record_restored(self, name: &str, dir: PathBuf) -> Result<()> {
        let volume = self.engine.volume(name).await?;
        let mut record = self.ownership(&volume).await?.record;
        record.owner.get_or_insert(dir);
        let path = self.record_path(name);
        run_blocking(move || record.write(&path))
            .await?
            .map_err(Error::failed)
    }

    /// A failure is only logged. The worst that follows is that the user is asked again.
    async fn update_records(self, volumes: BTreeSet<&str>, writes: &[VolumeWrite]) {
        // An anonymous volume is of use only to the container that mounts it.
        for name in volumes.into_iter().filter(|name| !is_generated_name(name)) {
            if let Err(error) = self.update_record(name, writes).await {
                tracing::warn!("the writers of the volume {name} are not remembered: {error}");
            }
        }
    }

    async fn update_record(self, name: &str, writes: &[VolumeWrite]) -> Result<()> {
        let path = self.record_path(name);
        let Some(volume) = self.engine.volume_if_any(name).await? else {
            // There may be no record to delete.
            let _ = std::fs::remove_file(path);
            return Ok(());
        };

        let mut record = self.ownership(&volume).await?.record;
        for write in writes.iter().filter(|write| write.volume == name) {
            if !record.has_writer(&write.writer) {
                record.add_writer(write.writer.clone());
            }
        }
        if record.owner.is_none() || Record::read(&path).as_ref() == Some(&record) {
            return Ok(());
        }
        let written = run_blocking(move || record.write(&path)).await?;
        written.map_err(Error::failed)
    }

    async fn writer_of(self, container: &Container) -> Result<Option<Writer>> {
        let image = self.engine.image_if_any(&container.image).await?;
        let image_config = image.as_ref().map(|image| &image.config);
        Ok(Writer::from_container(container, image_config))
    }

    fn record_path(self, volume: &str) -> PathBuf {
        Record::path(self.state_dir, &self.engine.address().to_string(), volume)
    }

    /// Returns the directory of the project that is recorded as the volume's owner.
    pub async fn stored_owner(self, name: &str) -> Result<Option<PathBuf>> {
        if !self.record_path(name).exists() {
            return Ok(None);
        }
        let Some(volume) = self.engine.volume_if_any(name).await? else {
            return Ok(None);
        };
        let record = self.stored_record(&volume).await?;
        Ok(record.and_then(|record| record.owner))
    }

    /// Returns the volume's record, unless that belongs to an earlier volume with the same name.
    async fn stored_record(self, volume: &Volume) -> Result<Option<Record>> {
        let Some(record) = Record::read(&self.record_path(&volume.name)) else {
            return Ok(None);
        };
        if record.labels != volume.labels.0 {
            return Ok(None);
        }

        let is_same_volume = self.is_same_volume(volume, &record.created, None).await?;
        Ok(is_same_volume.then_some(record))
    }

    /// Whether this is still the volume whose creation time was `created`.
    ///
    /// That time is in whole seconds. With `seen_at`, a replacement within its second is found too.
    pub async fn is_same_volume(
        self,
        volume: &Volume,
        created: &str,
        seen_at: Option<Timestamp>,
    ) -> Result<bool> {
        let created = time::to_unix_seconds(created);
        let is_same_time = created == time::to_unix_seconds(&volume.created_at);
        if !is_same_time && self.engine.api_version().await? >= STABLE_CREATION_TIME_SINCE {
            return Ok(false);
        }
        let since = match seen_at {
            Some(seen_at) => seen_at,
            None if is_same_time => return Ok(true),
            None => {
                let next_second = created.unwrap_or_default().saturating_add(1);
                Timestamp::from_second(next_second).unwrap_or_default()
            }
        };
        Ok(!self.was_removed_since(&volume.name, since).await)
    }

    async fn was_removed_since(self, volume: &str, since: Timestamp) -> bool {
        let query = Query::default()
            .filter("type", "volume")
            .filter("event", "destroy");
        let mut was_removed = false;
        let check = |event: serde_json::Value| {
            was_removed |= event["Actor"]["ID"] == volume;
            ControlFlow::Continue(())
        };
        self.engine.past_events(since, query, check).await;
        was_removed
    }
}
