//! After a step, finds what it damaged in a host directory, records that for an undo, and
//! describes it.

use std::io;
use std::path::{Path, PathBuf};

use super::BackupContext;
use super::checkpoint::compare::Difference;
use super::host_dirs::scan_directory;
use crate::base::{Error, Result, one_line, plural, resolve_links, run_blocking, truncate};
use crate::effect::{Asset, BackupPurpose, exposes};
use crate::engine::Query;
use crate::model::is_database_server;
use crate::services::backup::listing_thread::on_listing_thread;
use crate::syntax::Route;
use crate::trash::directory::{
    Comparison, Differences, FileSet, FileSets, Item, Listing, ObservedChanges, Scan, SetKind,
};
use crate::trash::{Backup, Outcome, StoredPath, TrashItem};

const MAX_SHOWN_PATH_BYTES: usize = 80;

/// The state of the containers and programs that a step started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Writers {
    Exited,
    MayBeRunning,
}

/// Compares a directory with its copy, and stores any damage in the copy as [`ObservedChanges`].
///
/// The description is of any damage if the step was expected to do some, and otherwise only of a loss.
pub(super) async fn record_damage(
    ctx: BackupContext<'_>,
    backup: &Backup,
    item: &TrashItem,
    writers: Writers,
) -> Result<Difference> {
    let scan = scan_directory(ctx, &item.asset).await?;
    let have_writers_exited = writers == Writers::Exited;
    let mut observed = ObservedChanges {
        is_final: have_writers_exited,
        was_job: have_writers_exited || ctx.command.runs_attached(),
        damage: Differences::new(),
    };
    let mut difference = Difference::default();

    if backup.fingerprint(item).as_ref() != Some(&scan.fingerprint) {
        let (listing, damaged) = find_damage(ctx, backup, item, scan, observed.was_job).await?;
        if !damaged.is_empty() {
            let is_loss = damaged.iter().any(|item| item.is_loss(&listing));
            let is_worth_a_note = is_loss || backup.purpose != BackupPurpose::Precaution;
            difference.outcome = if is_loss {
                Outcome::Lost
            } else {
                Outcome::Changed
            };
            difference.loss = is_worth_a_note.then(|| describe(&listing, &damaged));
        }
        for (path, current) in damaged.into_iter().flat_map(|item| item.changes) {
            observed.damage.insert(StoredPath(path), current);
        }
    }

    // Without a record, an undo takes it that a container may have done damage since.
    let is_over = have_writers_exited && !has_running_writer(ctx, &item.asset).await?;
    if is_over || !observed.damage.is_empty() {
        let copy_dir = backup.directory_copy(item);
        let written = run_blocking(move || observed.write(&copy_dir)).await?;
        written.map_err(Error::failed)?;
    }
    Ok(difference)
}

async fn find_damage(
    ctx: BackupContext<'_>,
    backup: &Backup,
    item: &TrashItem,
    scan: Scan,
    ran_to_completion: bool,
) -> Result<(Listing, Vec<Item>)> {
    let is_undo = matches!(ctx.command.route(), Route::Trash(_));
    let served = databases_with_running_server(ctx, &scan).await?;
    let mut store = ctx.state.open_store().await?;
    let backup = backup.clone();
    let item = item.clone();
    let compare = move || {
        let listing = backup.read_listing(&item, &mut store)?;
        drop(store);
        let has_running_server = |set: &FileSet| !is_undo && served.contains(&set.path);
        let mut damaged = Comparison::of(&listing, &scan).damage(&listing, has_running_server);
        // New files are expected from an undo, and from a server that opens its database.
        damaged.retain(|item| {
            let expects_new_files = is_undo || (!ran_to_completion && item.set.is_some());
            !(expects_new_files && only_adds_files(item, &listing))
        });
        io::Result::Ok((listing, damaged))
    };
    on_listing_thread(compare).await?.map_err(Error::failed)
}

async fn has_running_writer(ctx: BackupContext<'_>, directory: &Asset) -> Result<bool> {
    let running = ctx.engine.containers(&Query::default()).await?;
    let mut mounts = running.iter().flat_map(|container| &container.mounts);
    Ok(mounts.any(|mount| mount.writable && exposes(mount, directory)))
}

fn only_adds_files(item: &Item, listing: &Listing) -> bool {
    item.changes
        .iter()
        .all(|(path, _)| listing.get(path).is_none())
}

/// Returns the paths of the scanned database directories that a running server has mounted.
async fn databases_with_running_server(
    ctx: BackupContext<'_>,
    scan: &Scan,
) -> Result<Vec<PathBuf>> {
    let sets = FileSets::find(scan.entries());
    let databases: Vec<&FileSet> = sets
        .iter()
        .filter(|set| set.kind == SetKind::DatabaseDirectory)
        .collect();
    if databases.is_empty() {
        return Ok(Vec::new());
    }

    let mut served = Vec::new();
    for running in ctx.engine.containers(&Query::default()).await? {
        let writable_dirs = running
            .mounts
            .iter()
            .filter(|mount| mount.is_bind() && mount.writable)
            .filter_map(|mount| resolve_links(mount.source.as_ref()));
        for dir in writable_dirs {
            for database in &databases {
                if !scan.root.join(&database.path).starts_with(&dir) {
                    continue;
                }
                // An app that mounts the whole project is not the database's server.
                let container = ctx.engine.container_if_any(&running.id).await?;
                if dir != scan.root || container.as_ref().is_some_and(is_database_server) {
                    served.push(database.path.clone());
                }
            }
        }
    }
    Ok(served)
}

/// Returns a text such as `deleted 3 files, changed dev.db in /srv/shop`.
fn describe(listing: &Listing, damaged: &[Item]) -> String {
    let mut deleted: Vec<&Path> = Vec::new();
    let mut changed: Vec<&Path> = Vec::new();
    for item in damaged {
        // A database file and its journals count as one file.
        let is_database_file = item
            .set
            .as_ref()
            .is_some_and(|set| set.kind == SetKind::DatabaseFile);
        if is_database_file && item.lacks_essential_file() {
            deleted.push(&item.path);
        } else if is_database_file {
            changed.push(&item.path);
        } else {
            for (path, current) in &item.changes {
                match current {
                    None => deleted.push(path),
                    Some(_) => changed.push(path),
                }
            }
        }
    }

    // Directories are counted only if no file is affected.
    if deleted
        .iter()
        .chain(&changed)
        .any(|path| listing.is_file(path))
    {
        deleted.retain(|path| listing.is_file(path));
        changed.retain(|path| listing.is_file(path));
    }

    let mut phrases = Vec::new();
    phrases.extend(describe_paths("deleted", &deleted));
    phrases.extend(describe_paths("changed", &changed));
    let mut text = format!("{} in {}", phrases.join(", "), listing.root.0.display());

    let sets = damaged.iter().filter_map(|item| item.set.as_ref());
    for set in sets.filter(|set| !listing.has_complete_set(set)) {
        text += &format!(
            "; there is no complete backup of {}",
            display_path(&set.path)
        );
    }
    text
}

/// Names a single path, and counts several. The root itself has an empty path, so it is counted.
fn describe_paths(verb: &str, paths: &[&Path]) -> Option<String> {
    match paths {
        [] => None,
        [only] if *only != Path::new("") => Some(format!("{verb} {}", display_path(only))),
        _ => Some(format!("{verb} {}", plural(paths.len(), "file"))),
    }
}

fn display_path(path: &Path) -> String {
    one_line(&truncate(&path.to_string_lossy(), MAX_SHOWN_PATH_BYTES))
}
