//! Plans the backup of objects: everything that is copied through the engine.

use std::collections::HashMap;

use super::BackupPlanner;
use crate::base::Result;
use crate::effect::{Asset, AssetKind, AtRisk, Omission, Recovery};
use crate::model::{Container, Volume};
use crate::services::backup::checkpoint::latest_tree;
use crate::services::backup::data_locations::{
    has_data_in_tmpfs, has_external_storage, readable_host_path,
};
use crate::services::backup::{AssetKey, BackupContext, volatile};
use crate::services::sizing::{MEASURE_TIMEOUT, has_own_files, size_on_disk, sizes_of};

/// The space for an object's settings, and for a container's last log lines.
const OVERHEAD_PER_OBJECT: u64 = 16 << 10;

/// The result of planning the objects.
#[derive(Default)]
pub(super) struct ObjectRecoveries {
    /// A volume that does not exist has no entry.
    by_asset: HashMap<AssetKey, Recovery>,
    /// The sizes that could be measured, by volume name.
    pub volume_sizes: HashMap<String, i64>,
}

impl ObjectRecoveries {
    pub fn get(&self, asset: &Asset) -> Option<&Recovery> {
        self.by_asset.get(&AssetKey::of(asset))
    }
}

impl BackupPlanner<'_> {
    /// Returns the recovery of each target. `inspected` are containers that need no new request.
    pub(super) async fn plan_objects(
        &mut self,
        targets: &[AtRisk],
        inspected: &[Container],
    ) -> Result<ObjectRecoveries> {
        let mut recoveries = self.decide_recoveries(targets).await?;
        // A program that runs in a container does not stop it.
        let mut may_stop = targets.to_vec();
        may_stop.retain(|target| !(self.is_precaution && target.object_remains));
        let containers = inspect_containers(self.ctx, &may_stop, inspected).await?;
        add_volatile_omissions(self.ctx, &containers, &mut recoveries).await?;

        for (key, recovery) in &recoveries.by_asset {
            let omissions = recovery.omissions().to_vec();
            self.survey.omissions.insert(key.clone(), omissions);
        }
        Ok(recoveries)
    }

    async fn decide_recoveries(&mut self, targets: &[AtRisk]) -> Result<ObjectRecoveries> {
        let volumes = inspect_volumes(self.ctx, targets).await?;
        let exists =
            |asset: &Asset| asset.kind != AssetKind::Volume || volumes.contains_key(&asset.id);
        let targets: Vec<&AtRisk> = targets
            .iter()
            .filter(|target| exists(&target.asset))
            .collect();
        if targets.is_empty() {
            return Ok(ObjectRecoveries::default());
        }

        match self.why_backups_are_impossible(&targets).await? {
            Some(cause) => self.without_backups(targets, cause).await,
            None => self.reserve_space(targets, &volumes).await,
        }
    }

    /// Returns a reason that applies to all objects, if there is one.
    async fn why_backups_are_impossible(
        &self,
        targets: &[&AtRisk],
    ) -> Result<Option<&'static str>> {
        if !self.backups_are_enabled() {
            return Ok(Some("the policy turns backups off"));
        }
        if !self.ctx.sandbox.is_this_machine {
            return Ok(Some("a remote host"));
        }
        // Asking the engine is slow, and an earlier checkpoint shows that it is suitable.
        let has_checkpoint = |target: &&AtRisk| {
            target.gets_checkpoint() && latest_tree(self.ctx, &target.asset).is_some()
        };
        if targets.iter().any(has_checkpoint) {
            return Ok(None);
        }
        self.ctx.engine.why_cannot_back_up().await
    }

    /// Where nothing can be backed up, only the loss of data is worth asking the user about.
    async fn without_backups(
        &self,
        targets: Vec<&AtRisk>,
        cause: &str,
    ) -> Result<ObjectRecoveries> {
        let ctx = self.ctx;
        let are_enabled = self.backups_are_enabled();
        let is_precaution = self.is_precaution;
        let recoveries = ctx
            .engine
            .for_each_concurrently(targets, |target| async move {
                let expects_backup = are_enabled && !(is_precaution && target.object_remains);
                let recovery = if expects_backup && holds_data(ctx, target).await? {
                    Recovery::CannotBackUp(cause.into())
                } else {
                    Recovery::NeverBackedUp(cause.into())
                };
                Ok((AssetKey::of(&target.asset), recovery))
            })
            .await?;
        Ok(ObjectRecoveries {
            by_asset: recoveries.into_iter().collect(),
            volume_sizes: HashMap::new(),
        })
    }

    /// Reserves space for as many targets as fit, smallest first.
    async fn reserve_space(
        &mut self,
        targets: Vec<&AtRisk>,
        volumes: &HashMap<String, Volume>,
    ) -> Result<ObjectRecoveries> {
        let ctx = self.ctx;
        let is_precaution = self.is_precaution;
        // Measuring can take a second, which is too long for each step.
        let measured = targets
            .iter()
            .filter(|target| !(is_precaution && target.object_remains))
            .filter_map(|target| volumes.get(&target.asset.id));
        let measured: Vec<&Volume> = measured.collect();
        let volume_sizes = sizes_of(ctx.engine, measured.into_iter()).await;
        let sizes = &volume_sizes;
        let mut estimates = ctx
            .engine
            .for_each_concurrently(targets, |target| async move {
                let estimate = if is_precaution && target.object_remains {
                    check_precaution(ctx, target, volumes).await
                } else {
                    estimate_size(ctx, target, volumes, sizes).await
                };
                Ok((estimate, target))
            })
            .await?;
        estimates.sort();

        let mut by_asset = HashMap::new();
        for (estimate, target) in estimates {
            let asset = &target.asset;
            let recovery = match (self.recent_failure(asset), estimate) {
                (Some(recovery), _) | (None, Err(recovery)) => recovery,
                (None, Ok(bytes)) => match self.reserve(target, bytes).await? {
                    Ok(()) => self.recovery_with_backup(asset, volumes.get(&asset.id), sizes),
                    Err(cause) => Recovery::CannotBackUp(cause.into()),
                },
            };
            by_asset.insert(AssetKey::of(asset), recovery);
        }
        Ok(ObjectRecoveries {
            by_asset,
            volume_sizes,
        })
    }

    /// The inner result has the reason why there is no space for these bytes.
    async fn reserve(
        &mut self,
        target: &AtRisk,
        bytes: u64,
    ) -> Result<std::result::Result<(), &'static str>> {
        if !target.gets_checkpoint() {
            return Ok(self.space().await?.reserve(bytes + OVERHEAD_PER_OBJECT));
        }
        if bytes > 0 && bytes > self.checkpoints_limit() {
            return Ok(Err("too large for the trash"));
        }
        Ok(Ok(()))
    }

    /// Returns the recovery of an object that will be backed up.
    fn recovery_with_backup(
        &self,
        asset: &Asset,
        volume: Option<&Volume>,
        volume_sizes: &HashMap<String, i64>,
    ) -> Recovery {
        let has_files = match asset.kind {
            AssetKind::Volume => {
                !volume.is_some_and(has_external_storage) && volume_sizes.get(&asset.id) != Some(&0)
            }
            kind => matches!(kind, AssetKind::DataDirectory | AssetKind::File),
        };
        let mut recovery = Recovery::Full(self.retention_days);
        if has_files && readable_host_path(self.ctx.engine, asset, volume).is_none() {
            recovery.omit(Omission::FileMetadata);
        }
        recovery
    }
}

fn assets_of_kind(targets: &[AtRisk], kind: AssetKind) -> impl Iterator<Item = &Asset> {
    let assets = targets.iter().map(|target| &target.asset);
    assets.filter(move |asset| asset.kind == kind)
}

/// Returns the volumes among the targets that exist, by name.
async fn inspect_volumes(
    ctx: BackupContext<'_>,
    targets: &[AtRisk],
) -> Result<HashMap<String, Volume>> {
    let assets = assets_of_kind(targets, AssetKind::Volume);
    let volumes = ctx
        .engine
        .for_each_concurrently(assets, |asset| ctx.engine.volume_if_any(&asset.id))
        .await?;
    let existing = volumes.into_iter().flatten();
    Ok(existing
        .map(|volume| (volume.name.clone(), volume))
        .collect())
}

/// Returns the containers among the targets that exist.
async fn inspect_containers(
    ctx: BackupContext<'_>,
    targets: &[AtRisk],
    inspected: &[Container],
) -> Result<Vec<Container>> {
    let assets = assets_of_kind(targets, AssetKind::Container);
    let containers = ctx
        .engine
        .for_each_concurrently(assets, |asset| async move {
            match inspected.iter().find(|container| container.id == asset.id) {
                Some(container) => Ok(Some(container.clone())),
                None => ctx.engine.container_if_any(&asset.id).await,
            }
        })
        .await?;
    Ok(containers.into_iter().flatten().collect())
}

/// Adds to the recovery of each running container what it loses when it stops.
async fn add_volatile_omissions(
    ctx: BackupContext<'_>,
    containers: &[Container],
    recoveries: &mut ObjectRecoveries,
) -> Result<()> {
    for container in containers
        .iter()
        .filter(|container| container.state.running)
    {
        let omissions = volatile::track_loss(ctx, container, containers).await?;
        let key = AssetKey {
            kind: AssetKind::Container,
            id: container.id.clone(),
        };
        let Some(recovery) = recoveries.by_asset.get_mut(&key) else {
            continue;
        };

        for omission in omissions {
            recovery.omit(omission);
        }
        if !recovery.is_backed_up() && volatile::has_only_memory(ctx, container) {
            volatile::note(ctx, container, vec![Omission::Memory]);
        }
    }
    Ok(())
}

/// A network never holds data, and a container that is removed only if it has written files.
async fn holds_data(ctx: BackupContext<'_>, target: &AtRisk) -> Result<bool> {
    match target.asset.kind {
        AssetKind::Network => Ok(false),
        AssetKind::Container if !target.object_remains => {
            match ctx.engine.container_if_any(&target.asset.id).await? {
                Some(container) => has_own_files(ctx.engine, ctx.project, &container).await,
                None => Ok(false),
            }
        }
        _ => Ok(true),
    }
}

/// Returns the most bytes that a target's backup takes, or the recovery that says why it has none.
///
/// A size that cannot be measured in time counts as zero. If it is too large, the copy fails.
async fn estimate_size(
    ctx: BackupContext<'_>,
    target: &AtRisk,
    volumes: &HashMap<String, Volume>,
    volume_sizes: &HashMap<String, i64>,
) -> std::result::Result<u64, Recovery> {
    let asset = &target.asset;
    if let Some(cause) = why_out_of_reach(ctx, target, volumes) {
        return Err(Recovery::CannotBackUp(cause));
    }
    let bytes = match asset.kind {
        AssetKind::Volume if volumes.get(&asset.id).is_some_and(has_external_storage) => None,
        AssetKind::Volume => volume_sizes.get(&asset.id).copied(),
        AssetKind::DataDirectory => size_on_disk(asset.path().into()).await,
        AssetKind::Container => {
            if target.object_remains && may_have_data_in_tmpfs(ctx, &asset.id).await {
                return Err(Recovery::NeverBackedUp("its data is in a tmpfs".into()));
            }
            match tokio::time::timeout(MEASURE_TIMEOUT, ctx.engine.layer_size(&asset.id)).await {
                Ok(Ok(size)) => size,
                Ok(Err(_)) | Err(_) => None,
            }
        }
        AssetKind::File => {
            let (container, path) = asset.container_and_path();
            let stat = ctx.engine.stat(container, path).await.ok().flatten();
            stat.and_then(|stat| stat.size).map(u64::cast_signed)
        }
        AssetKind::Network | AssetKind::Directory => None,
    };
    Ok(bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or(0))
}

/// Like [`estimate_size`], for a checkpoint that is only a precaution. It measures nothing.
///
/// What can never have a checkpoint is no reason to ask about a step that otherwise needs no approval.
async fn check_precaution(
    ctx: BackupContext<'_>,
    target: &AtRisk,
    volumes: &HashMap<String, Volume>,
) -> std::result::Result<u64, Recovery> {
    let cause = if target.gets_checkpoint() {
        why_out_of_reach(ctx, target, volumes)
    } else if may_have_data_in_tmpfs(ctx, &target.asset.id).await {
        Some("its data is in a tmpfs".into())
    } else {
        Some("its data is not in a volume".into())
    };
    cause.map_or(Ok(0), |cause| Err(Recovery::NeverBackedUp(cause)))
}

/// Returns why dtool cannot copy the files of a volume or data directory, if that is so.
fn why_out_of_reach(
    ctx: BackupContext<'_>,
    target: &AtRisk,
    volumes: &HashMap<String, Volume>,
) -> Option<String> {
    let asset = &target.asset;
    if asset.kind == AssetKind::DataDirectory && !ctx.sandbox.roots.contains(asset.path()) {
        return Some("it lies outside the roots".into());
    }
    let volume = volumes
        .get(&asset.id)
        .filter(|_| asset.kind == AssetKind::Volume)?;
    if volume.driver != "local" {
        return Some(format!(
            "dtool cannot read the data of the {} driver",
            volume.driver
        ));
    }
    (has_external_storage(volume) && target.object_remains)
        .then(|| "its data lies outside the engine".into())
}

async fn may_have_data_in_tmpfs(ctx: BackupContext<'_>, container_id: &str) -> bool {
    match ctx.engine.container_if_any(container_id).await {
        Ok(Some(container)) => has_data_in_tmpfs(ctx, &container).await.unwrap_or(true),
        _ => false,
    }
}
