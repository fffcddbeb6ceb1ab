//! Whose a volume's data is, and which services write to it. The containers that hold a volume
//! show that; the state folder remembers it once they are gone.

mod record;
mod writer;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use record::Record;
pub use writer::Writer;

use super::Call;
use crate::base::{Result, aside, time};
use crate::effect::{Container, Loss, Volume, database_change, is_generated_name};
use crate::engine::{ApiVersion, Query};

/// Older engines move a volume's creation time whenever its top folder changes.
const KEEPS_CREATION_TIME: ApiVersion = ApiVersion(1, 43);
const EVENT_PATIENCE: Duration = Duration::from_secs(2);

/// A service that is about to write to a volume.
#[derive(Clone, Debug)]
pub struct Claim {
    pub volume: String,
    pub writer: Writer,
}

/// All that is known of one volume.
pub struct Custody {
    pub record: Record,
    /// The containers that mount it writable.
    pub holders: Vec<Container>,
}

impl Custody {
    pub async fn of(call: &Call<'_>, volume: &Volume) -> Result<Self> {
        let engine = call.engine;
        let listed = engine
            .containers(&Query::all().filter("volume", &volume.name))
            .await?;
        let mut holders = engine.details(&listed).await?;
        holders.retain(|holder| {
            let mut mounts = holder.mounts.iter();
            mounts.any(|mount| mount.name == volume.name && mount.writable)
        });
        holders.sort_by(|a, b| a.created.cmp(&b.created));
        let mut record = Record {
            volume: volume.name.clone(),
            created: volume.created_at.clone(),
            labels: volume.labels.0.clone(),
            ..remembered(call, volume).await?.unwrap_or_default()
        };
        for holder in &holders {
            if let Some(writer) = writer_of(call, holder).await? {
                record.admit(writer);
            }
        }
        Ok(Self { record, holders })
    }
}

async fn writer_of(call: &Call<'_>, container: &Container) -> Result<Option<Writer>> {
    let image = call.engine.image_if_any(&container.image).await?;
    Ok(Writer::of(container, image.as_ref().map(|it| &it.config)))
}

fn file(call: &Call<'_>, volume: &str) -> PathBuf {
    Record::file(call.state, &call.engine.address().to_string(), volume)
}

/// The stored record, unless it is that of an earlier volume of this name.
async fn remembered(call: &Call<'_>, volume: &Volume) -> Result<Option<Record>> {
    let stored = Record::read(&file(call, &volume.name));
    let Some(record) = stored.filter(|record| record.labels == volume.labels.0) else {
        return Ok(None);
    };
    let created = time::seconds(&record.created);
    let is_same = created == time::seconds(&volume.created_at)
        || call.engine.api_version().await? < KEEPS_CREATION_TIME
            && !was_removed_after(call, &volume.name, created.unwrap_or_default()).await;
    Ok(is_same.then_some(record))
}

async fn was_removed_after(call: &Call<'_>, volume: &str, second: i64) -> bool {
    let query = Query::default()
        .with("since", second.saturating_add(1))
        .with("until", time::query(jiff::Timestamp::now()))
        .filter("type", "volume")
        .filter("event", "destroy");
    let mut was_removed = false;
    let events = call.engine.events(&query, |event| {
        was_removed |= event["Actor"]["ID"] == volume;
        ControlFlow::Continue(())
    });
    // An engine whose clock is behind has told all by then, and only waits for `until`.
    let _ = tokio::time::timeout(EVENT_PATIENCE, events).await;
    was_removed
}

/// Gives each volume the folder of the project that it is remembered to belong to.
pub async fn add_owners(call: &Call<'_>, losses: &mut [Loss]) -> Result<()> {
    for volume in losses.iter_mut().filter(|it| it.is_volume()) {
        volume.folder = owner(call, &volume.id).await?.or(volume.folder.take());
    }
    Ok(())
}

async fn owner(call: &Call<'_>, volume: &str) -> Result<Option<PathBuf>> {
    if !file(call, volume).exists() {
        return Ok(None);
    }
    let Some(volume) = call.engine.volume_if_any(volume).await? else {
        return Ok(None);
    };
    Ok(remembered(call, &volume).await?.and_then(|it| it.owner))
}

/// Containers show who writes to a volume only for as long as they exist.
pub async fn remember_before_removing(call: &Call<'_>, containers: &[Container]) -> Result<()> {
    let volumes: BTreeSet<&str> = containers.iter().flat_map(Container::volumes).collect();
    let mut claims = Vec::new();
    for container in containers.iter().filter(|_| call.command.verb.is_compose()) {
        if database_change(&container.config.argv()).is_some()
            && let Some(writer) = writer_of(call, container).await?
        {
            claims.extend(volumes.iter().map(|volume| Claim {
                volume: (*volume).into(),
                writer: writer.clone().into_client(),
            }));
        }
    }
    remember(call, volumes, &claims).await;
    Ok(())
}

/// Once a change is over: stores the writers that it added, and forgets the volumes that it removed.
pub async fn settle(call: &Call<'_>, claims: &[Claim], losses: &[Loss]) {
    let claimed = claims.iter().map(|claim| claim.volume.as_str());
    let removed = losses.iter().filter(|loss| loss.is_volume());
    let changed = claimed.chain(removed.map(|volume| volume.id.as_str()));
    Box::pin(remember(call, changed.collect(), claims)).await;
}

/// Stores what is known of these volumes now, with the writers that `claims` add.
/// Failing to is no reason to stop: what is not remembered is asked again.
async fn remember(call: &Call<'_>, names: BTreeSet<&str>, claims: &[Claim]) {
    // An anonymous volume is of use only to the container that holds it.
    for name in names.into_iter().filter(|name| !is_generated_name(name)) {
        if let Err(error) = store(call, name, claims).await {
            tracing::warn!("the writers of the volume {name} are not remembered: {error}");
        }
    }
}

async fn store(call: &Call<'_>, name: &str, claims: &[Claim]) -> Result<()> {
    let file = file(call, name);
    let Some(volume) = call.engine.volume_if_any(name).await? else {
        // Already gone is as good.
        let _ = std::fs::remove_file(file);
        return Ok(());
    };
    let mut record = Custody::of(call, &volume).await?.record;
    for claim in claims.iter().filter(|claim| claim.volume == name) {
        if !record.knows(&claim.writer) {
            record.admit(claim.writer.clone());
        }
    }
    if record.owner.is_none() || Record::read(&file).as_ref() == Some(&record) {
        return Ok(());
    }
    let written = aside(move || record.write(&file)).await?;
    written.map_err(crate::base::Error::failed)
}
