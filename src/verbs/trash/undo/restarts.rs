//! Finds the running containers that would not see the files that an undo restores, and plans to
//! stop them before it and start them after it.
//!
//! There are two causes. A mount stays attached to the inode that it began with, and a program
//! holds the files of its volumes and databases open.

use std::path::{Path, PathBuf};

use super::selection::Selection;
use crate::base::{Result, join_words, resolve_links};
use crate::effect::{
    ContainerRef, Effect, Omission, PlanBuilder, Replacement, StateChange, StopOptions, Transition,
    is_mount_of,
};
use crate::model::{Container, ContainerSummary, Mount, attachment_points};
use crate::services::backup::volatile;
use crate::services::containers::in_stop_order;
use crate::trash::directory::{Item, Listing, keeps_inode};
use crate::verbs::CommandContext;

/// Whether the container must be stopped for what is restored, or needs a restart to see it.
pub fn is_needed(container: &ContainerSummary, selection: &Selection) -> bool {
    if !container.is_running() {
        return false;
    }
    let mut mounts = container.mounts.iter();
    if mounts.any(|mount| selection.volumes().any(|asset| is_mount_of(mount, asset))) {
        return true;
    }
    selection.directories.iter().any(|directory| {
        let attached_paths = resolve_all(attachment_points(&container.mounts));
        let sources = bind_sources(&container.mounts);
        directory.plan.items.iter().any(|item| {
            detaches_mount(item, &directory.listing, &attached_paths)
                || is_mounted_database(item, &directory.listing, &sources)
        })
    })
}

fn bind_sources(mounts: &[Mount]) -> Vec<PathBuf> {
    let binds = mounts.iter().filter(|mount| mount.is_bind());
    resolve_all(binds.map(|bind| PathBuf::from(&bind.source)).collect())
}

fn resolve_all(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths
        .iter()
        .filter_map(|path| resolve_links(path))
        .collect()
}

/// Whether restoring the item gives a new inode to a path that a mount is attached to.
fn detaches_mount(item: &Item, listing: &Listing, attached_paths: &[PathBuf]) -> bool {
    let relative_paths: Vec<&Path> = attached_paths
        .iter()
        .filter_map(|path| path.strip_prefix(&listing.root.0).ok())
        .collect();
    item.changes.iter().any(|(path, current)| {
        relative_paths.contains(&path.as_path()) && !keeps_inode(listing, path, *current)
    })
}

/// Whether the item is a database that lies in one of the bind mounts' sources, or contains one.
fn is_mounted_database(item: &Item, listing: &Listing, sources: &[PathBuf]) -> bool {
    if !item.is_database() {
        return false;
    }
    let database = listing.root.0.join(&item.path);
    sources
        .iter()
        .any(|source| database.starts_with(source) || source.starts_with(&database))
}

/// Adds a stop for each container, in compose's order, and then the starts in reverse order.
pub async fn plan(
    ctx: &CommandContext<'_>,
    containers: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    if containers.is_empty() {
        return Ok(());
    }
    plan_volatile_data(ctx, containers, plan).await?;

    let names = join_words(containers.iter().map(Container::name));
    plan.notes.push(format!(
        "the undo restarts {names} to make the restored files visible there"
    ));

    let ordered = in_stop_order(containers.to_vec());
    let restarts = &mut plan.actions.restarts;
    for (_, container) in &ordered {
        restarts.push(state_change(container, Transition::Stop));
    }
    for (_, container) in ordered.iter().rev() {
        restarts.push(state_change(container, Transition::Start));
    }
    Ok(())
}

/// Adds the data that the containers lose by stopping, such as what a server has only in memory.
async fn plan_volatile_data(
    ctx: &CommandContext<'_>,
    containers: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    for container in containers {
        let mut omissions = volatile::track_loss(ctx.backup(), container, containers).await?;
        if volatile::has_only_memory(ctx.backup(), container) {
            volatile::note(ctx.backup(), container, vec![Omission::Memory]);
            omissions.push(Omission::Memory);
        }
        if !omissions.is_empty() {
            let replacement = Replacement::VolatileData {
                container: container.name().into(),
                summary: volatile::join_omissions(&omissions),
                omissions,
            };
            plan.findings.push(Effect::Replaces(replacement));
        }
    }
    Ok(())
}

fn state_change(container: &Container, transition: Transition) -> StateChange {
    StateChange {
        container: ContainerRef::Name(container.name().into()),
        transition,
        stop_options: StopOptions::default().for_container(container),
    }
}
