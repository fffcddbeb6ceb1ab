//! Whose a volume's data is, and which services write to it. The containers that hold a volume
//! show that; the state folder remembers it once they are gone.

mod record;
mod writer;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::{Result, run_blocking, time};
use crate::effect::Loss;
use crate::engine::{ApiVersion, Engine, Query};
use crate::model::{Container, Volume, is_generated_name};
use crate::program::database_change;
use record::Record;
use std::path::Path;
pub use writer::Writer;

/// Older engines move a volume's creation time whenever its top folder changes.
const KEEPS_CREATION_TIME: ApiVersion = ApiVersion(1, 43);
const EVENT_PATIENCE: Duration = Duration::from_secs(2);

/// The stored owners and writers of one engine's volumes.
#[derive(Clone, Copy)]
pub struct VolumeOwners<'a> {
    pub engine: &'a Engine,
    pub state_dir: &'a Path,
}

/// A service that is about to write to a volume.
#[derive(Clone, Debug)]
pub struct Claim {
    pub volume: String,
    pub writer: Writer,
}

/// All that is known of one volume.
pub struct VolumeOwnership {
    pub record: Record,
    /// The containers that mount it writable.
    pub holders: Vec<Container>,
}

impl VolumeOwnership {
    pub async fn of(ctx: VolumeOwners<'_>, volume: &Volume) -> Result<Self> {
        let engine = ctx.engine;
        let listed = engine
            .containers(&Query::all().filter("volume", &volume.name))
            .await?;
        let mut holders = engine.inspect_containers(&listed).await?;
        holders.retain(|holder| {
            let mut mounts = holder.mounts.iter();
            mounts.any(|mount| mount.name == volume.name && mount.writable)
        });
        holders.sort_by(|a, b| a.created.cmp(&b.created));
        let mut record = Record {
            volume: volume.name.clone(),
            created: volume.created_at.clone(),
            labels: volume.labels.0.clone(),
            ..remembered(ctx, volume).await?.unwrap_or_default()
        };
        for holder in &holders {
            if let Some(writer) = writer_of(ctx, holder).await? {
                record.admit(writer);
            }
        }
        Ok(Self { record, holders })
    }
}

async fn writer_of(ctx: VolumeOwners<'_>, container: &Container) -> Result<Option<Writer>> {
    let image = ctx.engine.image_if_any(&container.image).await?;
    Ok(Writer::of(container, image.as_ref().map(|it| &it.config)))
}

fn file(ctx: VolumeOwners<'_>, volume: &str) -> PathBuf {
    Record::file(ctx.state_dir, &ctx.engine.address().to_string(), volume)
}

/// The stored record, unless it is that of an earlier volume of this name.
async fn remembered(ctx: VolumeOwners<'_>, volume: &Volume) -> Result<Option<Record>> {
    let stored = Record::read(&file(ctx, &volume.name));
    let Some(record) = stored.filter(|record| record.labels == volume.labels.0) else {
        return Ok(None);
    };
    let created = time::seconds(&record.created);
    let is_same = created == time::seconds(&volume.created_at)
        || ctx.engine.api_version().await? < KEEPS_CREATION_TIME
            && !was_removed_after(ctx, &volume.name, created.unwrap_or_default()).await;
    Ok(is_same.then_some(record))
}

async fn was_removed_after(ctx: VolumeOwners<'_>, volume: &str, second: i64) -> bool {
    let query = Query::default()
        .with("since", second.saturating_add(1))
        .with("until", time::query(jiff::Timestamp::now()))
        .filter("type", "volume")
        .filter("event", "destroy");
    let mut was_removed = false;
    let events = ctx.engine.events(&query, |event| {
        was_removed |= event["Actor"]["ID"] == volume;
        ControlFlow::Continue(())
    });
    // An engine whose clock is behind has told all by then, and only waits for `until`.
    let _ = tokio::time::timeout(EVENT_PATIENCE, events).await;
    was_removed
}

/// Gives each volume the folder of the project that it is remembered to belong to.
pub async fn add_owners(ctx: VolumeOwners<'_>, losses: &mut [Loss]) -> Result<()> {
    for volume in losses.iter_mut().filter(|it| it.is_volume()) {
        volume.project_dir = owner(ctx, &volume.id).await?.or(volume.project_dir.take());
    }
    Ok(())
}

async fn owner(ctx: VolumeOwners<'_>, volume: &str) -> Result<Option<PathBuf>> {
    if !file(ctx, volume).exists() {
        return Ok(None);
    }
    let Some(volume) = ctx.engine.volume_if_any(volume).await? else {
        return Ok(None);
    };
    Ok(remembered(ctx, &volume).await?.and_then(|it| it.owner))
}

/// Containers show who writes to a volume only for as long as they exist.
pub async fn remember_before_removing(
    ctx: VolumeOwners<'_>,
    containers: &[Container],
    is_compose: bool,
) -> Result<()> {
    let volumes: BTreeSet<&str> = containers.iter().flat_map(Container::volumes).collect();
    let mut claims = Vec::new();
    for container in containers.iter().filter(|_| is_compose) {
        if database_change(&container.config.argv()).is_some()
            && let Some(writer) = writer_of(ctx, container).await?
        {
            claims.extend(volumes.iter().map(|volume| Claim {
                volume: (*volume).into(),
                writer: writer.clone().into_client(),
            }));
        }
    }
    remember(ctx, volumes, &claims).await;
    Ok(())
}

/// Once a change is over: stores the writers that it added, and forgets the volumes that it removed.
pub async fn settle(ctx: VolumeOwners<'_>, claims: &[Claim], losses: &[Loss]) {
    let claimed = claims.iter().map(|claim| claim.volume.as_str());
    let removed = losses.iter().filter(|loss| loss.is_volume());
    let changed = claimed.chain(removed.map(|volume| volume.id.as_str()));
    Box::pin(remember(ctx, changed.collect(), claims)).await;
}

/// Stores what is known of these volumes now, with the writers that `claims` add.
/// Failing to is no reason to stop: what is not remembered is asked again.
async fn remember(ctx: VolumeOwners<'_>, names: BTreeSet<&str>, claims: &[Claim]) {
    // An anonymous volume is of use only to the container that holds it.
    for name in names.into_iter().filter(|name| !is_generated_name(name)) {
        if let Err(error) = store(ctx, name, claims).await {
            tracing::warn!("the writers of the volume {name} are not remembered: {error}");
        }
    }
}

async fn store(ctx: VolumeOwners<'_>, name: &str, claims: &[Claim]) -> Result<()> {
    let file = file(ctx, name);
    let Some(volume) = ctx.engine.volume_if_any(name).await? else {
        // Already gone is as good.
        let _ = std::fs::remove_file(file);
        return Ok(());
    };
    let mut record = VolumeOwnership::of(ctx, &volume).await?.record;
    for claim in claims.iter().filter(|claim| claim.volume == name) {
        if !record.knows(&claim.writer) {
            record.admit(claim.writer.clone());
        }
    }
    if record.owner.is_none() || Record::read(&file).as_ref() == Some(&record) {
        return Ok(());
    }
    let written = run_blocking(move || record.write(&file)).await?;
    written.map_err(crate::base::Error::failed)
}
