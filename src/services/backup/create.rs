//! Keeps what was promised. If any of it cannot be kept, the step does not run.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::io::SyncIoBridge;

use super::data_locations::folder_in_sight;
use super::plan::is_backed_elsewhere;
use super::quiesce::Quiesce;
use super::{BackupContext, Findings, SavedBackup, container_files, finish};
use crate::base::units::size;
use crate::base::{Error, Result, optional, resolve_links, run_blocking, time, truncate};
use crate::effect::{Asset, AssetKind, BackupPlan, Omission, Operation};
use crate::engine::{CreateRequest, HelperContainers, Query, from_json};
use crate::gate::{Clearance, Cleared, ClearedActions, Limit};
use crate::model::Volume;
use crate::output::Output;
use crate::services::sizing::{size_on_disk, sizes_of};
use crate::trash::directory::{LatestCopy, Scan};
use crate::trash::{
    Backup, CopyProgress, DAY_SECONDS, FileMetadata, GzipWriter, TrashItem, verify_archive,
    write_durably,
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const MAX_COMMAND_BYTES: usize = 200;

/// An object on its way into the trash.
pub(super) struct BackupObject {
    pub item: TrashItem,
    /// As the engine described it before anything was stopped.
    pub settings: Value,
}

/// What was found as an object was copied.
#[derive(Default)]
struct Taken {
    /// How many of its image's files a container has deleted.
    deleted: usize,
    /// Its files may have extended attributes or holes that the copy does not.
    lacks_metadata: bool,
}

/// What could not be kept, and why.
pub(super) struct BackupError(pub Vec<Asset>, pub Error);

impl From<Error> for BackupError {
    fn from(error: Error) -> Self {
        Self(Vec::new(), error)
    }
}

/// Makes the backup that a clearance calls for, if any, and returns the actions that may now run.
///
/// Fails with [`Error::NotRun`] if any part cannot be backed up. Containers that were stopped or
/// paused for it then run again.
pub async fn create(
    ctx: BackupContext<'_>,
    clearance: Clearance,
    out: &mut Output,
) -> Result<ClearedActions> {
    let handled = match clearance.backup() {
        Some(plan) => Box::pin(write(ctx, plan, clearance.actions(), out)).await?,
        None => Vec::new(),
    };
    clearance.release(&handled)
}

/// Returns the targets that are now in the trash, or were found to need no copy.
async fn write(
    ctx: BackupContext<'_>,
    keeping: &Cleared<BackupPlan>,
    actions: &ClearedActions,
    out: &mut Output,
) -> Result<Vec<Asset>> {
    let (trash, findings) = (
        ctx.state.trash.clone(),
        std::mem::take(&mut *ctx.state.findings.lock()),
    );
    let unwritable = |error| Error::NotRun(format!("the trash cannot be written: {error}"));
    let (bundle, _claim) = run_blocking(move || trash.begin())
        .await?
        .map_err(unwritable)?;
    let (id, meter) = (
        bundle.id,
        CopyProgress::new(findings.space.map_or(u64::MAX, |it| it.left)),
    );
    let mut still = Quiesce::new(ctx, keeping);
    let packing = BackupWriter {
        call: ctx,
        plan: keeping,
        backup: bundle,
        progress: meter.clone(),
    };
    let kept = tokio::select! {
        kept = Box::pin(packing.all(actions, findings, &mut still)) => kept,
        never = show_progress(ctx, &meter) => match never {},
    };
    let BackupError(assets, error) = match kept {
        Ok(deposit) => {
            let saved = deposit
                .backup
                .articles
                .iter()
                .map(|item| item.asset.clone());
            let handled = saved.chain(deposit.not_needed.iter().cloned()).collect();
            *ctx.state.saved.lock() = Some(deposit);
            still.recover(actions, out).await;
            return Ok(handled);
        }
        Err(setback) => setback,
    };
    meter.stop();
    still.give_up(actions, out).await;
    let _ = ctx.state.trash.discard(id);
    let is_lasting =
        matches!(error, Error::Failed(_) | Error::NotFound(_)) && !ctx.caller.cancel.is_cancelled();
    let Some(first) = assets.first().filter(|_| is_lasting) else {
        return Err(Error::NotRun(format!(
            "what it would lose could not be backed up: {error}"
        )));
    };
    let cause = truncate(&ctx.engine.masker().text(&error.to_string()), 160);
    (assets.iter()).for_each(|it| ctx.state.trash.note_failure(&ctx.engine.key, it, &cause));
    Err(Error::NotRun(format!(
        "the {} could not be backed up: {cause}. Run it again to ask whether to continue without a backup.",
        first.title()
    )))
}

/// For a step that has changed a folder since it was planned, and has yet to call [`before`].
pub async fn rescan(ctx: BackupContext<'_>) -> Result<()> {
    let mut folders = std::mem::take(&mut ctx.state.findings.lock().folders);
    for (scan, _) in &mut folders {
        *scan = finish::scan(ctx, &Asset::at_path(AssetKind::Folder, &scan.top)).await?;
    }
    ctx.state.findings.lock().folders = folders;
    Ok(())
}

async fn show_progress(ctx: BackupContext<'_>, meter: &CopyProgress) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        match ctx.caller.cancel.is_cancelled() {
            true => meter.stop(),
            false => ctx
                .caller
                .progress(|| format!("backing up: {}", size(meter.read().cast_signed()))),
        }
    }
}

pub(super) struct BackupWriter<'a> {
    pub call: BackupContext<'a>,
    pub plan: &'a Cleared<BackupPlan>,
    pub backup: Backup,
    pub progress: Arc<CopyProgress>,
}

impl BackupWriter<'_> {
    async fn all(
        mut self,
        actions: &ClearedActions,
        findings: Findings,
        still: &mut Quiesce<'_>,
    ) -> std::result::Result<SavedBackup, BackupError> {
        let (ctx, life) = (
            self.call,
            self.call.policy.limit(Limit::TrashDays) * DAY_SECONDS,
        );
        let (needed, not_needed) = self.specimens(actions).await?;
        let (folders, mut objects): (Vec<_>, Vec<_>) = needed
            .into_iter()
            .partition(|it| it.item.is(AssetKind::Folder));
        for BackupObject { item: article, .. } in &mut objects {
            let key = (article.asset.kind, article.asset.id.clone());
            article.omissions = findings.omissions.get(&key).cloned().unwrap_or_default();
        }
        if !objects.is_empty() {
            self.objects(&mut objects, actions, still).await?;
        }
        let (mut fingerprints, mut scans) = (Vec::new(), findings.folders);
        for BackupObject { item: article, .. } in &folders {
            let at = scans.iter().position(|it| it.0.top == article.asset.path());
            let (scan, without) =
                scans.swap_remove(at.ok_or(Error::failed("a directory was not scanned"))?);
            let copied = self
                .folder(article, scan, without, Duration::from_secs(life))
                .await;
            fingerprints
                .push(copied.map_err(|error| BackupError(vec![article.asset.clone()], error))?);
        }
        if ctx.caller.cancel.is_cancelled() {
            return Err(Error::failed("cancelled").into());
        }
        let has_fleeting = objects
            .iter()
            .any(|it| it.settings["HostConfig"]["AutoRemove"] == true);
        let mut bundle = self.backup;
        bundle.articles = folders
            .into_iter()
            .chain(objects)
            .map(|it| it.item)
            .collect();
        (bundle.time, bundle.until) = (time::now(), time::now().saturating_add_unsigned(life));
        (bundle.engine, bundle.cwd) = (
            ctx.engine.address().identity(),
            resolve_links(ctx.sandbox.cwd)
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        );
        bundle.command = truncate(
            &ctx.engine.masker().text(&ctx.step.text()),
            MAX_COMMAND_BYTES,
        );
        let bundle = run_blocking(move || bundle.save().map(|()| bundle))
            .await?
            .map_err(Error::failed)?;
        Ok(SavedBackup {
            backup: bundle,
            bytes: self.progress.written(),
            fingerprints,
            has_fleeting,
            not_needed,
        })
    }

    /// Returns the fingerprint of what was copied.
    async fn folder(
        &self,
        article: &TrashItem,
        scan: Scan,
        without: BTreeSet<PathBuf>,
        life: Duration,
    ) -> Result<String> {
        let without = Arc::new(without);
        let attempt = async |scan: Scan| {
            let shelf = LatestCopy::of(&self.call.state.trash, &scan);
            let copy = self.backup.tree(article);
            let without = without.clone();
            let meter = self.progress.clone();
            let work = move || {
                let was_at_rest = shelf.copy(&scan, &without, &copy, meter, life)?;
                io::Result::Ok((was_at_rest, scan.fingerprint))
            };
            run_blocking(work).await?.map_err(Error::failed)
        };
        let (was_at_rest, fingerprint) = attempt(scan).await?;
        if was_at_rest {
            return Ok(fingerprint);
        }
        // A second copy reads only what has changed, and so has a better chance between two writes.
        std::fs::remove_dir_all(self.backup.tree(article)).map_err(Error::failed)?;
        let (_, fingerprint) = attempt(finish::scan(self.call, &article.asset).await?).await?;
        Ok(fingerprint)
    }

    /// Returns the objects to copy, and the targets that are gone already or sure to stay.
    async fn specimens(
        &mut self,
        actions: &ClearedActions,
    ) -> Result<(Vec<BackupObject>, Vec<Asset>)> {
        let (engine, stakes) = (self.call.engine, &self.plan.targets);
        let losses = HashMap::<&str, &Operation>::from_iter(
            actions
                .losses
                .iter()
                .map(|it| (it.id.as_str(), &it.operation)),
        );
        let losses = &losses;
        let project = self.call.project;
        let specimens =
            engine.for_each_concurrently(stakes.iter().enumerate(), |(number, stake)| async move {
                let (asset, mut article) =
                    (&stake.asset, TrashItem::new(number + 1, stake.clone()));
                if asset.kind == AssetKind::Volume
                    && matches!(losses.get(&*asset.id), Some(Operation::Remove { .. }))
                {
                    let users = engine
                        .containers(&Query::all().filter("volume", &asset.id))
                        .await?;
                    let others = users.iter().filter(|it| !losses.contains_key(&*it.id));
                    // The engine will refuse, so nobody need be held still for it.
                    if engine
                        .inspect_containers(others)
                        .await?
                        .iter()
                        .any(|it| !it.host_config.auto_remove && !HelperContainers::is_helper(it))
                    {
                        return Ok(None);
                    }
                }
                let mut settings = optional(engine.inspect_json(asset).await)?;
                if let Some((settings, project)) = settings.as_mut().zip(project) {
                    CreateRequest::add_declared_macs(settings, &project.config);
                }
                // A hook may have stopped it since the plan.
                let ran = actions
                    .containers
                    .iter()
                    .any(|it| it.id == asset.id && it.state.running);
                article.was_running = ran
                    || settings
                        .as_ref()
                        .is_some_and(|it| it["State"]["Running"] == true);
                Ok(settings.map(|settings| BackupObject {
                    item: article,
                    settings,
                }))
            });
        let mut needed = Vec::new();
        let mut not_needed = Vec::new();
        for (object, target) in specimens.await?.into_iter().zip(stakes) {
            match object {
                Some(object) => needed.push(object),
                None => not_needed.push(target.asset.clone()),
            }
        }
        Ok((needed, not_needed))
    }

    async fn objects(
        &self,
        objects: &mut [BackupObject],
        actions: &ClearedActions,
        still: &mut Quiesce<'_>,
    ) -> std::result::Result<(), BackupError> {
        let (ctx, engine) = (self.call, self.call.engine);
        Box::pin(still.reach(self, actions, objects)).await?;
        let helpers = engine.helper_containers(&ctx.state.cleanup);
        let volumes = Vec::from_iter(objects.iter().filter_map(volume_with_files));
        let copies = engine.for_each_concurrently(objects.iter(), |it| async {
            Ok(self.object(it, &helpers).await)
        });
        let sizes = async {
            let mut sizes = sizes_of(engine, volumes.iter()).await;
            for it in objects
                .iter()
                .filter(|it| it.item.is(AssetKind::DataFolder))
            {
                let asset = &it.item.asset;
                sizes.extend(
                    size_on_disk(asset.path().into())
                        .await
                        .map(|size| (asset.id.clone(), size)),
                );
            }
            sizes
        };
        let (copies, sizes) = tokio::join!(copies, sizes);
        still.release(actions).await?;
        helpers.remove_all().await;
        let mut setback = None::<BackupError>;
        for (BackupObject { item: article, .. }, copied) in objects.iter_mut().zip(copies?) {
            let (file, expected) = (
                self.backup.content(article),
                sizes.get(&article.asset.id).copied(),
            );
            article.has_files = file.exists();
            let noted = copied.map(
                |Taken {
                     deleted,
                     lacks_metadata,
                 }| {
                    article.deleted = deleted;
                    if lacks_metadata && !article.omissions.contains(&Omission::FileMetadata) {
                        article.omissions.push(Omission::FileMetadata);
                    }
                },
            );
            let checked = match noted {
                Ok(()) if article.has_files => verify(file, expected).await,
                other => other,
            };
            if let Err(error) = checked {
                setback
                    .get_or_insert(error.into())
                    .0
                    .push(article.asset.clone());
            }
        }
        setback.map_or(Ok(()), Err)
    }

    async fn object(
        &self,
        specimen: &BackupObject,
        helpers: &HelperContainers<'_>,
    ) -> Result<Taken> {
        let BackupObject {
            item: article,
            settings,
        } = specimen;
        let (file, text) = (self.backup.settings(article), settings.to_string());
        run_blocking(move || write_durably(&file, text.as_bytes()))
            .await?
            .map_err(Error::failed)?;
        if article.is(AssetKind::Container) {
            let copied =
                container_files::keep(self, article, &CreateRequest::container_in(settings))
                    .await?;
            return Ok(Taken {
                deleted: copied.deleted,
                lacks_metadata: copied.has_own_files,
            });
        }
        let volume = volume_with_files(specimen);
        if article.is(AssetKind::Network) || article.is(AssetKind::Volume) && volume.is_none() {
            return Ok(Taken::default());
        }
        let content = async {
            let tar = helpers.download(self.plan, &article.asset).await?;
            pack(tar, self.backup.content(article), self.progress.clone()).await
        };
        let folder = folder_in_sight(self.call.engine, &article.asset, volume.as_ref());
        let metadata = keep_metadata(folder, self.backup.metadata(article));
        let ((), lacks_metadata) = tokio::try_join!(content, metadata)?;
        Ok(Taken {
            deleted: 0,
            lacks_metadata,
        })
    }
}

/// Returns whether it failed to read a folder that was in sight. The plan has told of one that is not.
async fn keep_metadata(folder: Option<PathBuf>, file: PathBuf) -> Result<bool> {
    let Some(folder) = folder else {
        return Ok(false);
    };
    let work = move || match FileMetadata::read_tree(&folder) {
        Ok(tree) if tree.is_empty() => Ok(false),
        Ok(tree) => write_durably(&file, &serde_json::to_vec(&tree)?).map(|()| false),
        Err(_) => Ok(true),
    };
    run_blocking(work).await?.map_err(Error::failed)
}

pub(super) fn volume_with_files(specimen: &BackupObject) -> Option<Volume> {
    let is_volume = specimen.item.is(AssetKind::Volume);
    let volume = is_volume.then(|| from_json(specimen.settings.clone()).unwrap_or_default());
    volume.filter(|it| !is_backed_elsewhere(it))
}

async fn pack(
    tar: impl AsyncRead + Send + Unpin + 'static,
    file: PathBuf,
    meter: Arc<CopyProgress>,
) -> Result<()> {
    let mut tar = io::BufReader::with_capacity(256 << 10, SyncIoBridge::new(tar));
    let work = move || {
        let mut packer = GzipWriter::create(&file, meter)?;
        io::copy(&mut tar, &mut packer)?;
        packer.flush()
    };
    run_blocking(work).await?.map_err(Error::failed)
}

/// The engine passes over a file that it cannot read, and says nothing.
async fn verify(file: PathBuf, expected: Option<i64>) -> Result<()> {
    let bytes = run_blocking(move || verify_archive(&file))
        .await?
        .map_err(Error::failed)?;
    match expected.map(|it| it.saturating_sub_unsigned(bytes)) {
        Some(lack @ 1..) => Err(Error::Failed(format!(
            "the engine left out {} of its files",
            size(lack)
        ))),
        _ => Ok(()),
    }
}
