//! The running containers that would not see what an undo restores in a folder, and so are restarted around it.
//!
//! A mount stays with the inode that it began with, and a database's program keeps its files open.

use std::path::{Path, PathBuf};

use super::choice::Mending;
use crate::base::{Result, physical, words};
use crate::effect::{
    Container, Effect, Lifecycle, Locator, Mount, Omission, Plan, Stopping, Summary, Switch,
    attachment_points,
};
use crate::gate::Verdict;
use crate::syntax::LifecycleVerb;
use crate::trash::folder::{Item, Listing, keeps_inode};
use crate::verbs::shared::Call;
use crate::verbs::shared::containers::waves;
use crate::verbs::shared::keep::volatile;

pub fn is_affected(container: &Summary, folders: &[Mending]) -> bool {
    let is_affected_by = |mending: &Mending| {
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
    paths.iter().filter_map(|path| physical(path)).collect()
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
pub async fn plan(call: &Call<'_>, containers: &[Container], plan: &mut Plan) -> Result<()> {
    for container in containers {
        let mut omissions = volatile::watch(call, container, containers).await?;
        if volatile::has_only_memory(call, container) {
            volatile::note(call, container, vec![Omission::Memory]);
            omissions.push(Omission::Memory);
        }
        if !omissions.is_empty() {
            let lost = volatile::listed(&omissions);
            let deed = format!("restarts {}, which loses {lost} for good", container.name());
            plan.effects.push(Effect::Supplants(None, deed));
        }
    }
    if containers.is_empty() {
        return Ok(());
    }
    let names = words(containers.iter().map(Container::name));
    plan.effects
        .extend(match call.policy.on(LifecycleVerb::Restart) {
            Verdict::Allow => None,
            Verdict::Confirm => Some(Effect::Supplants(None, format!("restarts {names}"))),
            Verdict::Deny => Some(Effect::Forbidden(format!("it would restart {names}"))),
        });
    plan.remarks.push(format!(
        "the undo restarts {names} to make the restored files visible there"
    ));
    let ordered = waves(containers.to_vec());
    let switch = |container: &Container, to| Switch {
        container: Locator::Name(container.name().into()),
        to,
        stopping: Stopping::default().of_container(container),
    };
    let stops = ordered
        .iter()
        .map(|(_, container)| switch(container, Lifecycle::Stop));
    let starts = ordered
        .iter()
        .rev()
        .map(|(_, container)| switch(container, Lifecycle::Start));
    plan.actions.switches.extend(stops.chain(starts));
    Ok(())
}
