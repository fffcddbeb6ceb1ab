//! Matches an engine's records with the objects that it holds now.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::{CreatedObjects, Record, RecordKind};
use crate::base::Result;
use crate::engine::Query;
use crate::model::{ContainerSummary, ImageSummary, Network, Volume, full_tag, tagged_names};

/// Longer than a session leaves the user's stack down.
const REMOVED_NAME_LIFETIME: Duration = Duration::from_hours(7 * 24);

/// The engine's objects by ID, and the records of those that sessions have created.
#[derive(Default)]
pub struct ExistingObjects {
    /// Oldest first.
    pub records: Vec<Record>,
    pub containers: Vec<ContainerSummary>,
    pub networks: HashMap<String, Network>,
    pub volumes: HashMap<String, Volume>,
    pub images: HashMap<String, ImageSummary>,
}

impl ExistingObjects {
    /// Also deletes the records of the objects that are gone. Without records, it lists nothing.
    pub async fn load(created: CreatedObjects<'_>) -> Result<Self> {
        // The records are read first, so that each of their objects that still exists is listed.
        let records = Record::read_all(&created.dir());
        if records.is_empty() {
            return Ok(Self::default());
        }
        let mut existing = Self::list(created).await?;

        let containers = existing.containers.iter();
        let container_ids: HashSet<String> = containers.map(|listed| listed.id.clone()).collect();
        for record in records {
            let exists = match record.kind {
                RecordKind::Container => container_ids.contains(&record.id),
                RecordKind::Network => existing.networks.contains_key(&record.id),
                RecordKind::Image => existing.images.contains_key(&record.id),
                RecordKind::Tag => existing.has_tag(&record),
                RecordKind::Volume => match existing.volumes.get(&record.id) {
                    Some(volume) => created.volume_record(volume).await?.is_some(),
                    None => false,
                },
                RecordKind::RemovedName if record.age() < REMOVED_NAME_LIFETIME => continue,
                RecordKind::RemovedName => false,
            };
            if exists {
                existing.records.push(record);
            } else {
                created.forget(&record);
            }
        }
        Ok(existing)
    }

    async fn list(created: CreatedObjects<'_>) -> Result<Self> {
        let engine = created.engine;
        let containers = engine.containers(&Query::all()).await?;
        let networks = engine.networks(&Query::default()).await?.into_iter();
        let volumes = engine.volumes(&Query::default()).await?.into_iter();
        let images = engine.images(&Query::all()).await?.into_iter();
        Ok(Self {
            records: Vec::new(),
            containers,
            networks: networks
                .map(|network| (network.id.clone(), network))
                .collect(),
            volumes: volumes
                .map(|volume| (volume.name.clone(), volume))
                .collect(),
            images: images.map(|image| (image.id.clone(), image)).collect(),
        })
    }

    fn has_tag(&self, record: &Record) -> bool {
        let Some(image) = self.images.get(&record.instance) else {
            return false;
        };
        tagged_names(&image.repo_tags).any(|tag| full_tag(tag) == record.id)
    }
}
