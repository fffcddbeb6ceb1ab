//! The running containers that would not see what an undo restores in a folder, and so are restarted around it.
//!
//! A mount stays with the inode that it began with, and a database's program keeps its files open.

use std::path::{Path, PathBuf};

use super::choice::DirRestore;
use crate::base::{Result, join_words, resolve_links};
use crate::effect::{
    ContainerRef, Effect, Omission, PlanBuilder, Replacement, StateChange, StopOptions, Transition,
};
use crate::model::{Container, ContainerSummary, Mount, attachment_points};
use crate::services::backup::volatile;
use crate::services::containers::in_stop_order;
use crate::trash::directory::{Item, Listing, keeps_inode};
use crate::verbs::CommandContext;

pub fn is_affected(container: &ContainerSummary, folders: &[DirRestore]) -> bool {
    let is_affected_by = |mending: &DirRestore| {
        let mut items = mending.repair.items.iter();
        let points = real_paths(attachment_points(&container.mounts));
        let sources = bind_sources(&container.mounts);
        items.any(|item| {
            cuts_off(item, &mending.listing, &points)
                || is_database_in(item, &mending.listing, &sources)
        })
    };
    container.is_running() && folders.iter().any(is_affected_by)
}

fn bind_sources(mounts: &[Mount]) -> Vec<PathBuf> {
    let binds = mounts.iter().filter(|mount| mount.is_bind());
    real_paths(binds.map(|bind| PathBuf::from(&bind.source)).collect())
}

fn real_paths(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths
        .iter()
        .filter_map(|path| resolve_links(path))
        .collect()
}

/// Whether something that a mount is attached to gets a new inode.
fn cuts_off(item: &Item, listing: &Listing, points: &[PathBuf]) -> bool {
    let from_root = points
        .iter()
        .flat_map(|point| point.strip_prefix(&listing.root.0));
    let from_root = Vec::<&Path>::from_iter(from_root);
    let mut changes = item.changes.iter();
    changes.any(|(path, found)| {
        from_root.contains(&path.as_path()) && !keeps_inode(listing, path, *found)
    })
}

fn is_database_in(item: &Item, listing: &Listing, sources: &[PathBuf]) -> bool {
    if !item.set.as_ref().is_some_and(|set| set.is_database()) {
        return false;
    }
    let database = listing.root.0.join(&item.path);
    let mut sources = sources.iter();
    sources.any(|source| database.starts_with(source) || source.starts_with(&database))
}

/// Adds a stop for each container, in compose's order, and then a start for each.
pub async fn plan(
    ctx: &CommandContext<'_>,
    containers: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    for container in containers {
        let mut omissions = volatile::watch(ctx.backup(), container, containers).await?;
        if volatile::has_only_memory(ctx.backup(), container) {
            volatile::note(ctx.backup(), container, vec![Omission::Memory]);
            omissions.push(Omission::Memory);
        }
        if !omissions.is_empty() {
            plan.findings
                .push(Effect::Replaces(Replacement::VolatileData {
                    container: container.name().into(),
                    summary: volatile::listed(&omissions),
                    omissions,
                }));
        }
    }
    if containers.is_empty() {
        return Ok(());
    }
    let names = join_words(containers.iter().map(Container::name));

    plan.notes.push(format!(
        "the undo restarts {names} to make the restored files visible there"
    ));
    let ordered = in_stop_order(containers.to_vec());
    let switch = |container: &Container, to| StateChange {
        container: ContainerRef::Name(container.name().into()),
        transition: to,
        stop_options: StopOptions::default().for_container(container),
    };
    let stops = ordered
        .iter()
        .map(|(_, container)| switch(container, Transition::Stop));
    let starts = ordered
        .iter()
        .rev()
        .map(|(_, container)| switch(container, Transition::Start));
    plan.actions.restarts.extend(stops.chain(starts));
    Ok(())
}
