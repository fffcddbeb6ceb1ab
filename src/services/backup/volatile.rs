//! Tracks the data that a container loses as soon as it stops, and that no backup can hold: the
//! files in a tmpfs, and the memory of a cache server.
//!
//! Planning registers the containers that have such data. After the step, [`describe_losses`]
//! reports on those that were actually stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::BackupContext;
use super::redis::RedisServer;
use crate::base::{Result, join_words};
use crate::effect::{Asset, BackupPurpose, Effect, Omission, PlanBuilder, Recovery};
use crate::engine::Query;
use crate::model::{Container, Volume};

/// Programs recreate the files in these directories, so a tmpfs there holds no data.
const RUNTIME_DIRS: [&str; 5] = ["/run", "/var/run", "/var/lock", "/var/cache", "/dev"];

/// A running container, with what it loses if it stops.
pub(super) struct VolatileData {
    container: Container,
    omissions: Vec<Omission>,
}

/// Adds to a plan what its containers lose by being stopped, for a step that does not remove them.
///
/// A Redis without persistence is put at risk, so that its keys are backed up.
pub async fn plan_stop(ctx: BackupContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    for container in plan
        .containers
        .iter()
        .filter(|container| container.state.running)
    {
        let target = Asset::container(container).content_at_risk();
        let omissions = track_loss(ctx, container, &plan.containers).await?;
        if has_only_memory(ctx, container) {
            plan.at_risk.push(target);
            plan.backup_purpose = BackupPurpose::Loss;
        } else if !omissions.is_empty() {
            let recovery = Recovery::NeverBackedUp(join_omissions(&omissions));
            plan.findings.push(Effect::PutsAtRisk(target, recovery));
        }
    }
    Ok(())
}

/// Whether a container is a Redis server that would stop without saving its keys.
pub fn has_only_memory(ctx: BackupContext<'_>, container: &Container) -> bool {
    RedisServer::of(ctx, container).is_some_and(|server| server.saves_nothing())
}

/// Returns what a container loses if it stops together with `also_stopping`.
///
/// Also registers that, so the step's report mentions it if the container does stop.
pub async fn track_loss(
    ctx: BackupContext<'_>,
    container: &Container,
    also_stopping: &[Container],
) -> Result<Vec<Omission>> {
    if !container.state.running {
        return Ok(Vec::new());
    }

    let mut omissions: Vec<Omission> = container
        .tmpfs_mount_points()
        .filter(|path| !is_runtime_dir(path))
        .map(|path| Omission::Tmpfs(path.into()))
        .collect();
    for name in container.volumes() {
        let volume = ctx.engine.volume_if_any(name).await?;
        if !volume.as_ref().is_some_and(is_tmpfs) {
            continue;
        }
        // The files of a tmpfs volume last for as long as any container has it mounted.
        let query = Query::default().filter("volume", name);
        let users = ctx.engine.containers(&query).await?;
        let stops =
            |id: &str| id == container.id || also_stopping.iter().any(|other| other.id == id);
        if users.iter().all(|user| stops(&user.id)) {
            omissions.push(Omission::Tmpfs(name.into()));
        }
    }
    if is_memcached(container) {
        omissions.push(Omission::Memory);
    }

    omissions.sort();
    omissions.dedup();
    note(ctx, container, omissions.clone());
    Ok(omissions)
}

/// Registers data that the step's report lists as lost if the container stops.
pub fn note(ctx: BackupContext<'_>, container: &Container, omissions: Vec<Omission>) {
    if !omissions.is_empty() {
        ctx.state.volatile.lock().push(VolatileData {
            container: container.clone(),
            omissions,
        });
    }
}

fn is_runtime_dir(path: &str) -> bool {
    RUNTIME_DIRS
        .iter()
        .any(|dir| Path::new(path).starts_with(dir))
}

fn is_tmpfs(volume: &Volume) -> bool {
    let file_system = volume.options.get("type").map(String::as_str);
    matches!(file_system, Some("tmpfs" | "ramfs"))
}

/// The program may be the second word, after an entrypoint script.
fn is_memcached(container: &Container) -> bool {
    let argv = container.config.argv();
    argv.iter()
        .take(2)
        .any(|word| Path::new(word).ends_with("memcached"))
}

/// After a step, describes what the registered containers lost by being stopped or restarted.
pub(super) async fn describe_losses(ctx: BackupContext<'_>) -> Option<String> {
    let registered = std::mem::take(&mut *ctx.state.volatile.lock());
    let mut names_by_omission = BTreeMap::<Omission, BTreeSet<String>>::new();
    for VolatileData {
        container,
        omissions,
    } in registered
    {
        let Ok(current) = ctx.engine.container_if_any(&container.id).await else {
            continue;
        };
        let has_kept_running = current.is_some_and(|current| {
            current.state.running && current.state.started_at == container.state.started_at
        });
        if has_kept_running {
            continue;
        }
        for omission in omissions {
            let names = names_by_omission.entry(omission).or_default();
            names.insert(container.name().into());
        }
    }
    if names_by_omission.is_empty() {
        return None;
    }

    let phrases: Vec<String> = names_by_omission
        .into_iter()
        .map(|(omission, names)| format!("{omission} of {}", join_words(names)))
        .collect();
    Some(format!("permanently lost: {}", phrases.join(", ")))
}

/// Returns the omissions as a comma-separated list.
pub fn join_omissions(omissions: &[Omission]) -> String {
    let phrases: Vec<String> = omissions.iter().map(Omission::to_string).collect();
    phrases.join(", ")
}
