//! Says of each loss and stake of a plan whether it can be kept.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::data_locations::{folder_in_sight, has_data_in_tmpfs};
use super::{BackupContext, Findings, volatile};
use crate::base::{Error, Result, plural, resolve_links, run_blocking};
use crate::effect::{
    AccessRequest, Asset, AssetKind, AtRisk, Effect, Loss, Omission, Operation, PlanBuilder,
    Recovery, Sandbox,
};
use crate::engine::Query;
use crate::gate::Limit;
use crate::model::{Container, ObjectKind, Volume};
use crate::services::sizing::has_own_files;
use crate::services::sizing::{PATIENCE, size_on_disk, sizes_of};
use crate::syntax::Flag;
use crate::trash::Space;
use crate::trash::directory::{FileSets, LatestCopy, Scan};

/// For an object's settings, and the end of a container's log.
const BYTES_PER_OBJECT: u64 = 16 << 10;

/// The parts of the roots that these wants lay open to a container's writes.
pub fn dirs_at_risk(sandbox: Sandbox<'_>, wants: &[AccessRequest]) -> Vec<AtRisk> {
    let sources = wants.iter().filter_map(|want| match want {
        AccessRequest::Bind {
            source,
            writable: true,
        } => Some(sandbox.cwd.join(source)),
        AccessRequest::VolumeBacking { options, .. } => options.get("device").map(PathBuf::from),
        _ => None,
    });
    let here = sources.filter(|it| sandbox.is_this_machine && it.is_absolute());
    let opened = here.flat_map(|it| sandbox.roots.opened_by(&it));
    opened
        .map(|it| Asset::at_path(AssetKind::Folder, &it).content_at_risk())
        .collect()
}

/// What is at a path in the roots that the docker CLI is about to write to, if anything is.
pub fn files_at_risk(sandbox: Sandbox<'_>, path: &Path) -> Vec<AtRisk> {
    let path = sandbox.cwd.join(path);
    let opened = sandbox.roots.opened_by(&path).into_iter();
    let existing = opened.filter(|path| path.exists());
    existing
        .map(|path| Asset::at_path(AssetKind::Folder, &path).content_at_risk())
        .collect()
}

/// Gives each loss its recovery, and turns each stake into an effect.
pub async fn plan(ctx: BackupContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    let is_open =
        |it: &Loss| it.recovery.is_none() && !matches!(it.operation, Operation::Signal(_));
    let lost = Vec::from_iter(
        plan.losses
            .iter()
            .filter(|it| is_open(it))
            .filter_map(Asset::from_loss),
    );
    let stakes = distinct(ctx, std::mem::take(&mut plan.at_risk), &lost);
    if stakes.is_empty() && !plan.losses.iter().any(is_open) {
        return Ok(());
    }
    let (folders, objects): (Vec<_>, Vec<_>) = stakes
        .into_iter()
        .partition(|it| it.asset.kind == AssetKind::Folder);
    let all = Vec::from_iter(
        lost.into_iter()
            .map(Asset::object_at_risk)
            .chain(objects.iter().cloned()),
    );
    let mut forecast = BackupPlanner {
        call: ctx,
        days: ctx.policy.limit(Limit::TrashDays),
        findings: Findings::default(),
    };
    let (mut recoveries, sizes) = forecast.objects(&all).await?;
    forecast
        .add_volatile(&all, &plan.containers, &mut recoveries)
        .await?;
    let images = Vec::from_iter(
        plan.losses
            .iter()
            .filter(|it| it.kind == ObjectKind::Image)
            .map(|it| it.id.clone()),
    );
    for loss in plan.losses.iter_mut().filter(|it| is_open(it)) {
        let found = Asset::from_loss(loss).and_then(|it| recoveries.get(&(it.kind, it.id)));
        loss.recovery = Some(found.cloned().unwrap_or_else(|| never_kept(loss.kind)));
        if loss.is_volume() {
            loss.size = sizes.get(&loss.id).copied();
        } else if loss.is_backed_up() && !images.is_empty() && loss.kind == ObjectKind::Container {
            let container = ctx.engine.container_if_any(&loss.id).await?;
            let loses_image = container.is_some_and(|it| images.contains(&it.image));
            loss.notes.extend(
                loses_image.then(|| "but only with its image, which is removed too".into()),
            );
        }
    }
    for stake in objects {
        let recovery = recoveries.get(&(stake.asset.kind, stake.asset.id.clone()));
        plan.findings
            .extend(recovery.map(|it| Effect::PutsAtRisk(stake, it.clone())));
    }
    let is_on = forecast.days > 0;
    for stake in folders.into_iter().filter(|_| is_on) {
        let recoveries = forecast.folder(&stake.asset).await?;
        plan.findings.extend(
            recoveries
                .into_iter()
                .map(|it| Effect::PutsAtRisk(stake.clone(), it)),
        );
    }
    *ctx.state.findings.lock() = forecast.findings;
    Ok(())
}

/// Each stake once, and none that a loss or another stake covers.
fn distinct(ctx: BackupContext<'_>, stakes: Vec<AtRisk>, lost: &[Asset]) -> Vec<AtRisk> {
    let (all, made) = (BTreeSet::from_iter(stakes), ctx.created.lock());
    let is_covered = |asset: &Asset| match asset.kind {
        AssetKind::Folder => all.iter().map(|it| &it.asset).any(|other| {
            let is_folder = matches!(other.kind, AssetKind::Folder | AssetKind::DataFolder);
            is_folder && other != asset && asset.path().starts_with(other.path())
        }),
        AssetKind::Volume if made.contains(&(ObjectKind::Volume, asset.id.clone())) => true,
        _ => lost
            .iter()
            .any(|it| (it.kind, &it.id) == (asset.kind, &asset.id)),
    };
    all.iter()
        .filter(|it| !is_covered(&it.asset))
        .cloned()
        .collect()
}

fn never_kept(kind: ObjectKind) -> Recovery {
    Recovery::NeverBackedUp(
        match kind {
            ObjectKind::Image => "images are not backed up",
            ObjectKind::BuildCache => "build cache is not backed up",
            ObjectKind::Container | ObjectKind::Network | ObjectKind::Volume => {
                "the engine did not describe it"
            }
            _ => "swarm objects are not backed up",
        }
        .into(),
    )
}

/// Its files lie elsewhere and outlive it, so that only its settings are lost.
pub fn is_backed_elsewhere(volume: &Volume) -> bool {
    volume.options.contains_key("device")
}

struct BackupPlanner<'a> {
    call: BackupContext<'a>,
    days: u64,
    findings: Findings,
}

type Recoveries = HashMap<(AssetKind, String), Recovery>;

impl BackupPlanner<'_> {
    async fn space(&mut self) -> Result<&mut Space> {
        let (trash, policy) = (self.call.state.trash.clone(), self.call.policy.clone());
        let space = match self.findings.space {
            Some(space) => space,
            None => run_blocking(move || trash.space(&policy)).await?,
        };
        Ok(self.findings.space.insert(space))
    }

    fn failure(&self, asset: &Asset) -> Option<Recovery> {
        let failure = self.call.state.trash.failure(&self.call.engine.key, asset);
        failure.map(|cause| Recovery::CannotBackUp(format!("a backup failed: {cause}")))
    }

    /// With the volumes' sizes. What does not exist gets no recovery.
    async fn objects(&mut self, stakes: &[AtRisk]) -> Result<(Recoveries, HashMap<String, i64>)> {
        let (ctx, engine) = (self.call, self.call.engine);
        let named = stakes
            .iter()
            .filter(|it| it.asset.kind == AssetKind::Volume);
        let volumes = engine
            .for_each_concurrently(named, |it| engine.volume_if_any(&it.asset.id))
            .await?;
        let volumes = HashMap::<_, _>::from_iter(
            volumes
                .into_iter()
                .flatten()
                .map(|it| (it.name.clone(), it)),
        );
        let is_absent = |it: &Asset| it.kind == AssetKind::Volume && !volumes.contains_key(&it.id);
        let stakes = Vec::from_iter(stakes.iter().filter(|it| !is_absent(&it.asset)));
        let key = |stake: &AtRisk| (stake.asset.kind, stake.asset.id.clone());
        let obstacle = match () {
            () if stakes.is_empty() => return Ok(Default::default()),
            () if self.days == 0 => Some("the policy turns backups off"),
            () if !ctx.sandbox.is_this_machine => Some("a remote host"),
            () => engine.backup_obstacle().await?,
        };
        if let Some(cause) = obstacle {
            // Where nothing can ever be kept, only data is worth a question.
            let is_on = self.days > 0;
            let judged = engine.for_each_concurrently(stakes, |stake| async move {
                Ok(match is_on && holds_data(ctx, stake).await? {
                    true => (key(stake), Recovery::CannotBackUp(cause.into())),
                    false => (key(stake), Recovery::NeverBackedUp(cause.into())),
                })
            });
            return Ok((judged.await?.into_iter().collect(), HashMap::new()));
        }
        let sizes = sizes_of(engine, volumes.values()).await;
        let (volumes, known) = (&volumes, &sizes);
        let needs = engine.for_each_concurrently(stakes, |stake| async move {
            Ok((need(ctx, stake, volumes, known).await, stake))
        });
        let mut needs = needs.await?;
        needs.sort();
        let mut recoveries = Recoveries::new();
        for (need, stake) in needs {
            let recovery = match (self.failure(&stake.asset), need) {
                (Some(failed), _) => failed,
                (None, Err(recovery)) => recovery,
                (None, Ok(bytes)) => match self.space().await?.claim(bytes + BYTES_PER_OBJECT) {
                    Ok(()) => self.kept(&stake.asset, volumes.get(&stake.asset.id), &sizes),
                    Err(cause) => Recovery::CannotBackUp(cause.into()),
                },
            };
            recoveries.insert(key(stake), recovery);
        }
        Ok((recoveries, sizes))
    }

    /// The recovery of an object for which there is room.
    fn kept(
        &self,
        asset: &Asset,
        volume: Option<&Volume>,
        sizes: &HashMap<String, i64>,
    ) -> Recovery {
        let has_files = match asset.kind {
            AssetKind::Volume => {
                !volume.is_some_and(is_backed_elsewhere) && sizes.get(&asset.id) != Some(&0)
            }
            kind => matches!(kind, AssetKind::DataFolder | AssetKind::File),
        };
        let mut recovery = Recovery::Full(self.days);
        if has_files && folder_in_sight(self.call.engine, asset, volume).is_none() {
            recovery.omit(Omission::FileMetadata);
        }
        recovery
    }

    /// Adds what the containers among the stakes lose as they stop, and notes all omissions for the copy.
    async fn add_volatile(
        &mut self,
        stakes: &[AtRisk],
        known: &[Container],
        recoveries: &mut Recoveries,
    ) -> Result<()> {
        let ctx = self.call;
        let assets = stakes.iter().map(|stake| &stake.asset);
        let assets = assets.filter(|asset| asset.kind == AssetKind::Container);
        let containers = ctx
            .engine
            .for_each_concurrently(assets, |asset| async move {
                match known.iter().find(|container| container.id == asset.id) {
                    Some(container) => Ok(Some(container.clone())),
                    None => ctx.engine.container_if_any(&asset.id).await,
                }
            });
        let containers = Vec::from_iter(containers.await?.into_iter().flatten());
        for container in containers.iter().filter(|found| found.state.running) {
            let omissions = volatile::watch(ctx, container, &containers).await?;
            let key = (AssetKind::Container, container.id.clone());
            let Some(recovery) = recoveries.get_mut(&key) else {
                continue;
            };
            omissions
                .into_iter()
                .for_each(|omission| recovery.omit(omission));
            if !recovery.is_backed_up() && volatile::has_only_memory(ctx, container) {
                volatile::note(ctx, container, vec![Omission::Memory]);
            }
        }
        for (key, recovery) in recoveries.iter() {
            self.findings
                .omissions
                .insert(key.clone(), recovery.omissions().to_vec());
        }
        Ok(())
    }

    /// Two where only a part of it can be kept.
    async fn folder(&mut self, asset: &Asset) -> Result<Vec<Recovery>> {
        if let Some(failed) = self.failure(asset) {
            return Ok(vec![failed]);
        }
        let (ctx, trash) = (self.call, self.call.state.trash.clone());
        let scan = super::finish::scan(ctx, asset).await?;
        // A service's folder that the user cannot even open is its data, as a volume is.
        let is_typed = ctx.command.flags.has_any(&[Flag::Volume, Flag::Mount]);
        let is_services = scan.files.len() <= 1 && !scan.unreadable.is_empty() && !is_typed;
        if is_services || scan.files.is_empty() && scan.unreadable.is_empty() {
            return Ok(Vec::new());
        } else if scan.is_cut_short {
            return Ok(vec![Recovery::CannotBackUp("too many files".into())]);
        }
        let shelf = LatestCopy::of(&trash, &scan);
        let (mut cause, mut without) = (None, BTreeSet::<PathBuf>::new());
        if !shelf.matches(&scan) {
            let space = self.space().await?;
            for (bytes, path) in shelf.needs(&scan) {
                if let Err(lack) = space.claim(bytes) {
                    cause = Some(lack);
                    without.insert(path.into());
                }
            }
        }
        let mut recoveries = Vec::from_iter(cause.map(|cause| some_of(without.iter(), cause)));
        recoveries.extend(
            (!scan.unreadable.is_empty()).then(|| some_of(scan.unreadable.iter(), "not readable")),
        );
        if without.is_empty() || without.len() < scan.files.len() {
            let mut recovery = Recovery::Full(self.days);
            for database in databases_in_use(ctx, &scan).await? {
                recovery.omit(Omission::BusyDatabase(database));
            }
            recoveries.push(recovery);
            self.findings.folders.push((scan, without));
        }
        Ok(recoveries)
    }
}

/// Those in a folder that a running container can write to. A folder is copied without a pause.
async fn databases_in_use(ctx: BackupContext<'_>, scan: &Scan) -> Result<Vec<String>> {
    let sets = FileSets::among(scan.entries());
    let mut databases = Vec::from_iter(sets.iter().filter(|set| set.is_database()));
    if !databases.is_empty() {
        let running = ctx.engine.containers(&Query::default()).await?;
        let mounts = running.iter().flat_map(|container| &container.mounts);
        let binds = mounts.filter(|mount| mount.is_bind() && mount.writable);
        let sources = Vec::from_iter(binds.filter_map(|bind| resolve_links(bind.source.as_ref())));
        databases.retain(|set| {
            let path = scan.root.join(&set.path);
            sources.iter().any(|source| path.starts_with(source))
        });
    }
    Ok(databases
        .iter()
        .map(|set| set.path.display().to_string())
        .collect())
}

fn some_of<'a>(mut paths: impl ExactSizeIterator<Item = &'a PathBuf>, cause: &str) -> Recovery {
    let first = paths
        .next()
        .map(|it| it.display().to_string())
        .unwrap_or_default();
    Recovery::CannotBackUp(match paths.len() {
        0 => format!("{cause}, for {first}"),
        more => format!("{cause}, for {first} and {}", plural(more, "other")),
    })
}

async fn holds_data(ctx: BackupContext<'_>, stake: &AtRisk) -> Result<bool> {
    Ok(match stake.asset.kind {
        AssetKind::Network => false,
        AssetKind::Container if !stake.object_remains => {
            match ctx.engine.container_if_any(&stake.asset.id).await? {
                Some(container) => has_own_files(ctx.engine, ctx.project, &container).await?,
                None => false,
            }
        }
        _ => true,
    })
}

/// The room that it takes at most. Where that cannot be told in time, the copy will tell.
async fn need(
    ctx: BackupContext<'_>,
    AtRisk {
        asset,
        object_remains: stays,
    }: &AtRisk,
    volumes: &HashMap<String, Volume>,
    sizes: &HashMap<String, i64>,
) -> std::result::Result<u64, Recovery> {
    let unkeepable = |cause: String| Err(Recovery::CannotBackUp(cause));
    let bytes = match (asset.kind, volumes.get(&asset.id)) {
        (AssetKind::Volume, Some(volume)) if volume.driver != "local" => {
            return unkeepable(format!(
                "dtool cannot read the data of the {} driver",
                volume.driver
            ));
        }
        (AssetKind::Volume, Some(volume)) if is_backed_elsewhere(volume) => match stays {
            true => return unkeepable("its data lies outside the engine".into()),
            false => None,
        },
        (AssetKind::Volume, _) => sizes.get(&asset.id).copied(),
        (AssetKind::DataFolder, _) if !ctx.sandbox.roots.contains(asset.path()) => {
            return unkeepable("it lies outside the roots".into());
        }
        (AssetKind::DataFolder, _) => size_on_disk(asset.path().into()).await,
        (AssetKind::Container, _) if *stays && serves_from_tmpfs(ctx, &asset.id).await => {
            return Err(Recovery::NeverBackedUp("its data is in a tmpfs".into()));
        }
        (AssetKind::Container, _) => {
            let size = tokio::time::timeout(PATIENCE, ctx.engine.layer_size(&asset.id)).await;
            size.map_err(Error::failed).flatten().ok().flatten()
        }
        (AssetKind::File, _) => {
            let (container, path) = asset.container_and_path();
            let stat = ctx.engine.stat(container, path).await.ok().flatten();
            stat.and_then(|stat| stat.size).map(u64::cast_signed)
        }
        (AssetKind::Network | AssetKind::Folder, _) => None,
    };
    Ok(bytes.and_then(|it| it.try_into().ok()).unwrap_or(0))
}

async fn serves_from_tmpfs(ctx: BackupContext<'_>, id: &str) -> bool {
    match ctx.engine.container_if_any(id).await {
        Ok(Some(container)) => has_data_in_tmpfs(ctx, &container).await.unwrap_or(true),
        _ => false,
    }
}
