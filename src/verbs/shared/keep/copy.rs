//! Keeps what was promised. If any of it cannot be kept, the step does not run.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::io::SyncIoBridge;

use super::promise::is_backed_elsewhere;
use super::still::Stillness;
use super::stores::folder_in_sight;
use super::{Deposit, Findings, changes, settle};
use crate::answer::Output;
use crate::base::units::size;
use crate::base::{Error, Result, aside, cut, found, physical, time};
use crate::effect::{Act, Asset, AssetKind, Keeping, Omission, Volume};
use crate::engine::{Blueprint, Porter, Query, typed};
use crate::gate::{Clearance, Cleared, Limit};
use crate::trash::folder::{Scan, Shelf};
use crate::trash::{
    Article, Bundle, DAY_SECONDS, FileMetadata, Meter, Packer, check, write_durably,
};
use crate::verbs::shared::Call;
use crate::verbs::shared::weigh::{size_on_disk, sizes_of};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const MAX_COMMAND_BYTES: usize = 200;

/// An object on its way into the trash.
pub(super) struct Specimen {
    pub article: Article,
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
pub(super) struct Setback(pub Vec<Asset>, pub Error);

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self(Vec::new(), error)
    }
}

/// Does nothing where there is nothing to keep, or it is done already.
pub async fn before(call: &Call<'_>, clearance: &mut Clearance, out: &mut Output) -> Result<()> {
    let Some(keeping) = clearance.keeping.take() else {
        return Ok(());
    };
    let (trash, findings) = (
        call.safe.trash.clone(),
        std::mem::take(&mut *call.safe.findings.lock()),
    );
    let unwritable = |error| Error::NotRun(format!("the trash cannot be written: {error}"));
    let (bundle, _claim) = aside(move || trash.begin()).await?.map_err(unwritable)?;
    let (id, meter) = (
        bundle.id,
        Meter::new(findings.space.map_or(u64::MAX, |it| it.left)),
    );
    let mut still = Stillness::new(call, &keeping);
    let packing = Packing {
        call,
        keeping: &keeping,
        bundle,
        meter: meter.clone(),
    };
    let kept = tokio::select! {
        kept = Box::pin(packing.all(clearance, findings, &mut still)) => kept,
        never = show_progress(call, &meter) => match never {},
    };
    let Setback(assets, error) = match kept {
        Ok(deposit) => {
            *call.safe.kept.lock() = Some(deposit);
            still.recover(clearance, out).await;
            return Ok(());
        }
        Err(setback) => setback,
    };
    meter.stop();
    still.give_up(out).await;
    let _ = call.safe.trash.discard(id);
    let is_lasting = matches!(error, Error::Failed(_) | Error::NotFound(_))
        && !call.caller.cancel.is_cancelled();
    let Some(first) = assets.first().filter(|_| is_lasting) else {
        return Err(Error::NotRun(format!(
            "what it would lose could not be kept: {error}"
        )));
    };
    let cause = cut(&call.engine.masker().text(&error.to_string()), 160);
    (assets.iter()).for_each(|it| call.safe.trash.note_failure(&call.engine.key, it, &cause));
    Err(Error::NotRun(format!(
        "the {} could not be kept: {cause}. Run it again to ask whether to go on without a copy.",
        first.title()
    )))
}

/// For a step that has changed a folder since it was planned, and has yet to call [`before`].
pub async fn rescan(call: &Call<'_>) -> Result<()> {
    let mut folders = std::mem::take(&mut call.safe.findings.lock().folders);
    for (scan, _) in &mut folders {
        *scan = settle::scan(call, &Asset::at(AssetKind::Folder, &scan.top)).await?;
    }
    call.safe.findings.lock().folders = folders;
    Ok(())
}

async fn show_progress(call: &Call<'_>, meter: &Meter) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        match call.caller.cancel.is_cancelled() {
            true => meter.stop(),
            false => call
                .caller
                .progress(|| format!("keeping a copy: {}", size(meter.read().cast_signed()))),
        }
    }
}

pub(super) struct Packing<'a> {
    pub call: &'a Call<'a>,
    pub keeping: &'a Cleared<Keeping>,
    pub bundle: Bundle,
    pub meter: Arc<Meter>,
}

impl Packing<'_> {
    async fn all(
        mut self,
        clearance: &Clearance,
        findings: Findings,
        still: &mut Stillness<'_>,
    ) -> std::result::Result<Deposit, Setback> {
        let (call, life) = (
            self.call,
            self.call.policy.limit(Limit::TrashDays) * DAY_SECONDS,
        );
        let (folders, mut objects): (Vec<_>, Vec<_>) = self
            .specimens(clearance)
            .await?
            .into_iter()
            .partition(|it| it.article.is(AssetKind::Folder));
        for Specimen { article, .. } in &mut objects {
            let key = (article.asset.kind, article.asset.id.clone());
            article.omissions = findings.omissions.get(&key).cloned().unwrap_or_default();
        }
        if !objects.is_empty() {
            self.objects(&mut objects, clearance, still).await?;
        }
        let (mut fingerprints, mut scans) = (Vec::new(), findings.folders);
        for Specimen { article, .. } in &folders {
            let at = scans.iter().position(|it| it.0.top == article.asset.path());
            let (scan, without) =
                scans.swap_remove(at.ok_or(Error::failed("a folder was not looked at"))?);
            let copied = self
                .folder(article, scan, without, Duration::from_secs(life))
                .await;
            fingerprints.push(copied.map_err(|error| Setback(vec![article.asset.clone()], error))?);
        }
        if call.caller.cancel.is_cancelled() {
            return Err(Error::failed("cancelled").into());
        }
        let has_fleeting = objects
            .iter()
            .any(|it| it.settings["HostConfig"]["AutoRemove"] == true);
        let mut bundle = self.bundle;
        bundle.articles = folders
            .into_iter()
            .chain(objects)
            .map(|it| it.article)
            .collect();
        (bundle.time, bundle.until) = (time::now(), time::now().saturating_add_unsigned(life));
        (bundle.engine, bundle.cwd) = (
            call.engine.address().identity(),
            physical(call.site.cwd)
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        );
        bundle.command = cut(
            &call.engine.masker().text(&call.step.text()),
            MAX_COMMAND_BYTES,
        );
        let bundle = aside(move || bundle.save().map(|()| bundle))
            .await?
            .map_err(Error::failed)?;
        Ok(Deposit {
            bundle,
            bytes: self.meter.written(),
            fingerprints,
            has_fleeting,
        })
    }

    /// Returns the fingerprint of what was copied.
    async fn folder(
        &self,
        article: &Article,
        scan: Scan,
        without: BTreeSet<PathBuf>,
        life: Duration,
    ) -> Result<String> {
        let without = Arc::new(without);
        let attempt = async |scan: Scan| {
            let shelf = Shelf::of(&self.call.safe.trash, &scan);
            let copy = self.bundle.tree(article);
            let without = without.clone();
            let meter = self.meter.clone();
            let work = move || {
                let was_at_rest = shelf.copy(&scan, &without, &copy, meter, life)?;
                io::Result::Ok((was_at_rest, scan.fingerprint))
            };
            aside(work).await?.map_err(Error::failed)
        };
        let (was_at_rest, fingerprint) = attempt(scan).await?;
        if was_at_rest {
            return Ok(fingerprint);
        }
        // A second copy reads only what has changed, and so has a better chance between two writes.
        std::fs::remove_dir_all(self.bundle.tree(article)).map_err(Error::failed)?;
        let (_, fingerprint) = attempt(settle::scan(self.call, &article.asset).await?).await?;
        Ok(fingerprint)
    }

    /// Without what is gone already, or is sure to stay.
    async fn specimens(&mut self, clearance: &Clearance) -> Result<Vec<Specimen>> {
        let (engine, stakes) = (self.call.engine, &self.keeping.stakes);
        let losses = HashMap::<&str, &Act>::from_iter(
            clearance.losses.iter().map(|it| (it.id.as_str(), &it.act)),
        );
        let losses = &losses;
        let project = self.call.project.get();
        let specimens = engine.each(stakes.iter().enumerate(), |(number, stake)| async move {
            let (asset, mut article) = (&stake.asset, Article::new(number + 1, stake.clone()));
            if asset.kind == AssetKind::Volume
                && matches!(losses.get(&*asset.id), Some(Act::Remove { .. }))
            {
                let users = engine
                    .containers(&Query::all().filter("volume", &asset.id))
                    .await?;
                let others = users.iter().filter(|it| !losses.contains_key(&*it.id));
                // The engine will refuse, so nobody need be held still for it.
                if engine
                    .details(others)
                    .await?
                    .iter()
                    .any(|it| !it.host_config.auto_remove && !Porter::made(it))
                {
                    return Ok(None);
                }
            }
            let mut settings = found(engine.describe(asset).await)?;
            if let Some((settings, project)) = settings.as_mut().zip(project) {
                Blueprint::add_declared_macs(settings, &project.config);
            }
            // A hook may have stopped it since the plan.
            let ran = clearance
                .containers
                .iter()
                .any(|it| it.id == asset.id && it.state.running);
            article.was_running = ran
                || settings
                    .as_ref()
                    .is_some_and(|it| it["State"]["Running"] == true);
            Ok(settings.map(|settings| Specimen { article, settings }))
        });
        Ok(specimens.await?.into_iter().flatten().collect())
    }

    async fn objects(
        &self,
        objects: &mut [Specimen],
        clearance: &Clearance,
        still: &mut Stillness<'_>,
    ) -> std::result::Result<(), Setback> {
        let (call, engine) = (self.call, self.call.engine);
        Box::pin(still.reach(self, clearance, objects)).await?;
        let porter = engine.porter(&call.safe.chores);
        let volumes = Vec::from_iter(objects.iter().filter_map(volume_with_files));
        let copies = engine.each(objects.iter(), |it| async {
            Ok(self.object(it, &porter).await)
        });
        let sizes = async {
            let mut sizes = sizes_of(engine, volumes.iter()).await;
            for it in objects
                .iter()
                .filter(|it| it.article.is(AssetKind::DataFolder))
            {
                let asset = &it.article.asset;
                sizes.extend(
                    size_on_disk(asset.path().into())
                        .await
                        .map(|size| (asset.id.clone(), size)),
                );
            }
            sizes
        };
        let (copies, sizes) = tokio::join!(copies, sizes);
        still.release(clearance).await?;
        porter.dismiss().await;
        let mut setback = None::<Setback>;
        for (Specimen { article, .. }, copied) in objects.iter_mut().zip(copies?) {
            let (file, expected) = (
                self.bundle.content(article),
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

    async fn object(&self, specimen: &Specimen, porter: &Porter<'_>) -> Result<Taken> {
        let Specimen { article, settings } = specimen;
        let (file, text) = (self.bundle.settings(article), settings.to_string());
        aside(move || write_durably(&file, text.as_bytes()))
            .await?
            .map_err(Error::failed)?;
        if article.is(AssetKind::Container) {
            let copied = changes::keep(self, article, &Blueprint::container_in(settings)).await?;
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
            let tar = porter.fetch(self.keeping, &article.asset).await?;
            pack(tar, self.bundle.content(article), self.meter.clone()).await
        };
        let folder = folder_in_sight(self.call.engine, &article.asset, volume.as_ref());
        let metadata = keep_metadata(folder, self.bundle.metadata(article));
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
    aside(work).await?.map_err(Error::failed)
}

pub(super) fn volume_with_files(specimen: &Specimen) -> Option<Volume> {
    let is_volume = specimen.article.is(AssetKind::Volume);
    let volume = is_volume.then(|| typed(specimen.settings.clone()).unwrap_or_default());
    volume.filter(|it| !is_backed_elsewhere(it))
}

async fn pack(
    tar: impl AsyncRead + Send + Unpin + 'static,
    file: PathBuf,
    meter: Arc<Meter>,
) -> Result<()> {
    let mut tar = io::BufReader::with_capacity(256 << 10, SyncIoBridge::new(tar));
    let work = move || {
        let mut packer = Packer::create(&file, meter)?;
        io::copy(&mut tar, &mut packer)?;
        packer.flush()
    };
    aside(work).await?.map_err(Error::failed)
}

/// The engine passes over a file that it cannot read, and says nothing.
async fn verify(file: PathBuf, expected: Option<i64>) -> Result<()> {
    let bytes = aside(move || check(&file)).await?.map_err(Error::failed)?;
    match expected.map(|it| it.saturating_sub_unsigned(bytes)) {
        Some(lack @ 1..) => Err(Error::Failed(format!(
            "the engine left out {} of its files",
            size(lack)
        ))),
        _ => Ok(()),
    }
}
