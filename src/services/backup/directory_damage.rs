//! After a step, finds what it damaged in a host directory, records that for an undo, and
//! describes it.

use std::io;
use std::path::{Path, PathBuf};

use super::BackupContext;
use super::host_dirs::scan_directory;
use crate::base::{Error, Result, one_line, plural, resolve_links, run_blocking, truncate};
use crate::effect::Asset;
use crate::engine::Query;
use crate::model::is_database_server;
use crate::syntax::Route;
use crate::trash::StoredPath;
use crate::trash::directory::{
    Comparison, FileSet, FileSets, Item, Listing, ObservedChanges, Scan, SetKind,
};

const MAX_SHOWN_PATH_BYTES: usize = 80;

/// The state of the containers and programs that a step started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Writers {
    Exited,
    MayBeRunning,
}

/// Compares a directory with its copy, and stores any damage in the copy as [`ObservedChanges`].
///
/// Returns a short description of the damage, or `None` if there is none. `fingerprint` is that of
/// the scan that was copied.
pub(super) async fn record_damage(
    ctx: BackupContext<'_>,
    directory: &Asset,
    copy_dir: PathBuf,
    fingerprint: &str,
    writers: Writers,
) -> Result<Option<String>> {
    let scan = scan_directory(ctx, directory).await?;
    if scan.fingerprint == fingerprint {
        return Ok(None);
    }
    let have_writers_exited = writers == Writers::Exited;
    let ran_to_completion = have_writers_exited || ctx.command.runs_attached();
    let is_undo = matches!(ctx.command.route(), Route::Trash(_));
    let served = databases_with_running_server(ctx, &scan).await?;

    let compare = move || {
        let listing = Listing::read(&copy_dir)?;
        let has_running_server = |set: &FileSet| !is_undo && served.contains(&set.path);
        let mut damaged = Comparison::of(&listing, &scan).damage(&listing, has_running_server);

        // New files are expected from an undo, and from a server that opens its database.
        damaged.retain(|item| {
            let expects_new_files = is_undo || (!ran_to_completion && item.set.is_some());
            !(expects_new_files && only_adds_files(item, &listing))
        });
        if damaged.is_empty() {
            return Ok(None);
        }

        let changes = damaged.iter().flat_map(|item| item.changes.iter().cloned());
        let observed = ObservedChanges {
            is_final: have_writers_exited,
            was_job: ran_to_completion,
            damage: changes
                .map(|(path, current)| (StoredPath(path), current))
                .collect(),
        };
        observed.write(&copy_dir)?;
        io::Result::Ok(Some(describe(&listing, &damaged)))
    };
    run_blocking(compare).await?.map_err(Error::failed)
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
