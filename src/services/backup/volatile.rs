//! What a container loses as soon as it stops, and no copy can hold: the files in a tmpfs, and a cache's memory.

use std::collections::BTreeMap;
use std::path::Path;

use super::{BackupContext, redis};
use crate::base::{Result, join_words};
use crate::effect::{Asset, Effect, Omission, PlanBuilder, Recovery};
use crate::engine::Query;
use crate::model::{Container, Volume};

/// Programs make the files in these anew.
const RUNTIME_FOLDERS: [&str; 5] = ["/run", "/var/run", "/var/lock", "/var/cache", "/dev"];

/// A running container with what it would lose.
pub(super) struct VolatileData {
    pub container: Container,
    pub omissions: Vec<Omission>,
}

/// For a step that stops the plan's containers, and leaves them in place.
pub async fn plan_stop(ctx: BackupContext<'_>, plan: &mut PlanBuilder) -> Result<()> {
    for container in plan.containers.iter().filter(|found| found.state.running) {
        let stake = Asset::container(container).content_at_risk();
        let omissions = watch(ctx, container, &plan.containers).await?;
        if has_only_memory(ctx, container) {
            plan.at_risk.push(stake);
        } else if !omissions.is_empty() {
            let recovery = Recovery::NeverBackedUp(listed(&omissions));
            plan.findings.push(Effect::PutsAtRisk(stake, recovery));
        }
    }
    Ok(())
}

/// Whether it is a Redis that would stop without saving its keys.
pub fn has_only_memory(ctx: BackupContext<'_>, container: &Container) -> bool {
    redis::RedisServer::of(ctx, container).is_some_and(|server| server.saves_nothing())
}

/// What a container loses if it stops together with these others. The step's answer says so if it does.
pub async fn watch(
    ctx: BackupContext<'_>,
    container: &Container,
    others: &[Container],
) -> Result<Vec<Omission>> {
    if !container.state.running {
        return Ok(Vec::new());
    }
    let is_runtime = |path: &&str| {
        RUNTIME_FOLDERS
            .iter()
            .any(|top| Path::new(path).starts_with(top))
    };
    let mount_points = container
        .tmpfs_mount_points()
        .filter(|path| !is_runtime(path));
    let mut omissions = Vec::from_iter(mount_points.map(|path| Omission::Tmpfs(path.into())));
    for name in container.volumes() {
        let volume = ctx.engine.volume_if_any(name).await?;
        if volume.as_ref().is_some_and(is_tmpfs) {
            // Its files last for as long as any container has it mounted.
            let query = Query::default().filter("volume", name);
            let users = ctx.engine.containers(&query).await?;
            let stops = |id: &str| id == container.id || others.iter().any(|other| other.id == id);
            if users.iter().all(|user| stops(&user.id)) {
                omissions.push(Omission::Tmpfs(name.into()));
            }
        }
    }
    let argv = container.config.argv();
    if argv
        .iter()
        .take(2)
        .any(|word| Path::new(word).ends_with("memcached"))
    {
        omissions.push(Omission::Memory);
    }
    omissions.sort();
    omissions.dedup();
    note(ctx, container, omissions.clone());
    Ok(omissions)
}

/// Has the step's answer name these if the container stops.
pub fn note(ctx: BackupContext<'_>, container: &Container, omissions: Vec<Omission>) {
    if !omissions.is_empty() {
        let container = container.clone();
        ctx.state.volatile.lock().push(VolatileData {
            container,
            omissions,
        });
    }
}

fn is_tmpfs(volume: &Volume) -> bool {
    let kind = volume.options.get("type").map(String::as_str);
    matches!(kind, Some("tmpfs" | "ramfs"))
}

/// Once a step is over: what the containers that it stopped have lost, in words.
pub(super) async fn discarded(ctx: BackupContext<'_>) -> Option<String> {
    let at_risk = std::mem::take(&mut *ctx.state.volatile.lock());
    let mut names = BTreeMap::<Omission, Vec<String>>::new();
    for VolatileData {
        container,
        omissions,
    } in at_risk
    {
        let Ok(now) = ctx.engine.container_if_any(&container.id).await else {
            continue;
        };
        let runs_on = |now: Container| {
            now.state.running && now.state.started_at == container.state.started_at
        };
        if now.is_some_and(runs_on) {
            continue;
        }
        for omission in omissions {
            names
                .entry(omission)
                .or_default()
                .push(container.name().into());
        }
    }
    let phrases = Vec::from_iter(names.into_iter().map(|(omission, mut names)| {
        names.sort();
        names.dedup();
        format!("{omission} of {}", join_words(names))
    }));
    (!phrases.is_empty()).then(|| format!("permanently lost: {}", phrases.join(", ")))
}

pub fn listed(omissions: &[Omission]) -> String {
    Vec::from_iter(omissions.iter().map(Omission::to_string)).join(", ")
}
