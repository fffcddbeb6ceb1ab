//! Once a step is over: finds what it really lost, and drops the rest of what was kept.

use std::io;
use std::path::{Path, PathBuf};

use super::{BackupContext, SavedBackup, volatile};
use crate::base::{Error, Result, one_line, plural, resolve_links, run_blocking, truncate};
use crate::effect::{Asset, AssetKind};
use crate::engine::Query;
use crate::engine::cleanup::CleanupTask;
use crate::model::is_database_server;
use crate::syntax::{Route, RunVerb};
use crate::trash::directory::{
    Comparison, FileSet, FileSets, Item, Listing, ObservedChanges, Scan, SetKind, fingerprint_in,
};
use crate::trash::{Backup, StoredPath, Trash, TrashItem};

/// Those of a command that timed out or was interrupted, and so may go on.
const UNFINISHED: [i32; 2] = [124, 130];

/// What a step lost.
#[derive(Default)]
pub struct StepDamage {
    /// Of its bundle in the trash, if there is anything to undo.
    pub id: Option<u64>,
    /// What its own answer cannot tell: what it did to folders, and what it discarded.
    pub harm: Vec<String>,
}

pub(super) async fn scan(ctx: BackupContext<'_>, folder: &Asset) -> Result<Scan> {
    let top = folder.path().to_owned();
    let root = ctx.sandbox.roots.root_of(&top).unwrap_or(&top).to_owned();
    let own = resolve_links(&ctx.state.state_dir).unwrap_or_default();
    run_blocking(move || Scan::of(&root, &top, &own)).await
}

/// `status` is `None` where the step broke off.
pub async fn finish(ctx: BackupContext<'_>, status: Option<i32>) -> StepDamage {
    let deposit = ctx.state.saved.lock().take();
    let mut toll = match deposit {
        Some(deposit) => Box::pin(settle(ctx, deposit, status)).await,
        None => StepDamage::default(),
    };
    toll.harm.extend(Box::pin(volatile::discarded(ctx)).await);
    toll
}

async fn settle(ctx: BackupContext<'_>, deposit: SavedBackup, status: Option<i32>) -> StepDamage {
    ctx.engine
        .run_cleanup(&ctx.state.cleanup, |it| {
            matches!(it, CleanupTask::Unpause(_))
        })
        .await;
    let has_ended =
        status.is_some_and(|it| !UNFINISHED.contains(&it)) && !ctx.caller.cancel.is_cancelled();
    let (mut articles, mut harm) = (Vec::new(), Vec::new());
    let (folders, objects): (Vec<_>, Vec<_>) = deposit
        .backup
        .articles
        .iter()
        .partition(|it| it.is(AssetKind::Folder));
    for (article, fingerprint) in folders.into_iter().zip(&deposit.fingerprints) {
        let is_over = has_ended && leaves_no_writer(ctx);
        let done = inspect(ctx, &deposit, article, fingerprint, is_over).await;
        // What could not be looked at stays, as if the step still ran.
        if !is_over || !done.as_ref().is_ok_and(String::is_empty) {
            articles.push(article.clone());
        }
        harm.extend(done.ok().filter(|it| !it.is_empty()));
    }
    let is_certain = has_ended && !deposit.has_fleeting;
    let spared = ctx
        .engine
        .for_each_concurrently(objects.iter().copied(), |it| async move {
            Ok(is_certain && !it.stays && is_still_there(ctx, it).await)
        });
    let spared = spared
        .await
        .unwrap_or_default()
        .into_iter()
        .chain(std::iter::repeat(false));
    let lost = Vec::from_iter(
        objects
            .into_iter()
            .zip(spared)
            .filter(|it| !it.1)
            .map(|it| it.0.clone()),
    );
    // Among these verbs, only a stop puts a server at stake and leaves it in place.
    if matches!(ctx.command.route(), Route::Lifecycle(_) | Route::Remove(_)) {
        let stopped = lost
            .iter()
            .filter(|article| article.stays && !article.dumps.is_empty());
        harm.extend(stopped.map(|article| format!("{} lost its keys", article.asset.name)));
    }
    let is_quiet = lost.is_empty() && harm.is_empty();
    let toll = StepDamage {
        id: (!is_quiet).then_some(deposit.backup.id),
        harm,
    };
    let mut bundle = deposit.backup;
    let trash = ctx.state.trash.clone();
    let tidy = move || {
        bundle.narrow([articles, lost].concat())?;
        if is_quiet && !bundle.articles.is_empty() {
            supersede(&trash, &bundle)?;
        }
        io::Result::Ok(())
    };
    if let Ok(Err(error)) = run_blocking(tidy).await {
        tracing::warn!("the trash holds more than was lost: {error}");
    }
    toll
}

fn leaves_no_writer(ctx: BackupContext<'_>) -> bool {
    match ctx.command.route() {
        Route::Run(RunVerb::Create) => false,
        Route::Run(_) | Route::Lifecycle(_) => ctx.command.runs_attached(),
        Route::Adjust(_) | Route::Image(_) => true,
        _ => false,
    }
}

/// Records what the step did to a folder, and says it in a few words.
async fn inspect(
    ctx: BackupContext<'_>,
    deposit: &SavedBackup,
    article: &TrashItem,
    fingerprint: &str,
    is_over: bool,
) -> Result<String> {
    let now = scan(ctx, &article.asset).await?;
    if now.fingerprint == fingerprint {
        return Ok(String::new());
    }
    let copy = deposit.backup.tree(article);
    let was_job = is_over || ctx.command.runs_attached();
    let is_undo = matches!(ctx.command.route(), Route::Trash(_));
    let served = served_folders(ctx, &now).await?;
    let work = move || {
        let listing = Listing::read(&copy)?;
        let is_served = |set: &FileSet| !is_undo && served.contains(&set.path);
        let mut items = Comparison::of(&listing, &now).harm(&listing, is_served);
        // What an undo brings back is no intruder, and a server opens its database as it starts.
        items.retain(|item| {
            let only_adds = item
                .changes
                .iter()
                .all(|(path, _)| listing.get(path).is_none());
            !only_adds || !is_undo && (was_job || item.set.is_none())
        });
        if items.is_empty() {
            return Ok(String::new());
        }
        let changes = items.iter().flat_map(|item| item.changes.iter().cloned());
        let aftermath = ObservedChanges {
            is_over,
            was_job,
            harm: changes
                .map(|(path, found)| (StoredPath(path), found))
                .collect(),
        };
        aftermath.write(&copy)?;
        io::Result::Ok(describe(&listing, &items))
    };
    run_blocking(work).await?.map_err(Error::failed)
}

/// The database folders of a scan that a running server has mounted.
async fn served_folders(ctx: BackupContext<'_>, scan: &Scan) -> Result<Vec<PathBuf>> {
    let sets = FileSets::among(scan.entries());
    let folders = Vec::from_iter(
        sets.iter()
            .filter(|set| set.kind == SetKind::DatabaseFolder),
    );
    if folders.is_empty() {
        return Ok(Vec::new());
    }
    let mut served = Vec::new();
    for listed in ctx.engine.containers(&Query::default()).await? {
        let binds = listed
            .mounts
            .iter()
            .filter(|mount| mount.is_bind() && mount.writable);
        for source in binds.filter_map(|bind| resolve_links(bind.source.as_ref())) {
            for set in folders
                .iter()
                .filter(|set| scan.root.join(&set.path).starts_with(&source))
            {
                // An app that mounts the whole project is not the one that writes there.
                let container = ctx.engine.container_if_any(&listed.id).await?;
                if source != scan.root || container.as_ref().is_some_and(is_database_server) {
                    served.push(set.path.clone());
                }
            }
        }
    }
    Ok(served)
}

/// Such as `deleted 3 files, changed dev.db in /srv/shop`.
fn describe(listing: &Listing, items: &[Item]) -> String {
    let mut paths = Vec::<(&Path, bool)>::new();
    for item in items {
        match &item.set {
            Some(set) if set.kind == SetKind::DatabaseFile => {
                paths.push((&item.path, item.has_lost_its_base()))
            }
            _ => paths.extend(
                item.changes
                    .iter()
                    .map(|(path, found)| (&**path, found.is_none())),
            ),
        }
    }
    if paths.iter().any(|(path, _)| listing.is_file(path)) {
        paths.retain(|(path, _)| listing.is_file(path));
    }
    let shown = |path: &Path| one_line(&truncate(&path.to_string_lossy(), 80));
    let mut phrases = Vec::new();
    for (verb, is_deletion) in [("deleted", true), ("changed", false)] {
        let alike = paths
            .iter()
            .filter(|(_, is_deleted)| *is_deleted == is_deletion);
        match Vec::from_iter(alike).as_slice() {
            [] => {}
            [(only, _)] if *only != Path::new("") => {
                phrases.push(format!("{verb} {}", shown(only)))
            }
            all => phrases.push(format!("{verb} {}", plural(all.len(), "file"))),
        }
    }
    let mut text = format!("{} in {}", phrases.join(", "), listing.root.0.display());
    let sets = items.iter().filter_map(|item| item.set.as_ref());
    for set in sets.filter(|set| !listing.has_whole(set)) {
        text += &format!("; there is no complete backup of {}", shown(&set.path));
    }
    text
}

/// A volume may have been made anew under its name.
async fn is_still_there(ctx: BackupContext<'_>, article: &TrashItem) -> bool {
    let is_replaced = article.is(AssetKind::Volume) && !ctx.command.route().is_removal();
    let now = ctx.engine.inspect_json(&article.asset).await;
    !is_replaced
        && now.is_ok_and(|it| !matches!(it["State"]["Status"].as_str(), Some("removing" | "dead")))
}

/// Drops the bundle before this one if it holds just the same, as after each `up` of an unchanged project.
fn supersede(trash: &Trash, new: &Backup) -> io::Result<()> {
    let Some(old) = trash.backups().find(|it| it.id < new.id) else {
        return Ok(());
    };
    let is_twin = |it: &TrashItem| {
        let (before, now) = (old.tree(it), new.tree(it));
        fingerprint_in(&before).is_some_and(|it| Some(it) == fingerprint_in(&now))
            && ObservedChanges::read(&before).is_ok_and(|it| it.harm.is_empty())
    };
    match old.articles == new.articles
        && old.engine == new.engine
        && new.articles.iter().all(is_twin)
    {
        true => trash.discard(old.id),
        false => Ok(()),
    }
}
