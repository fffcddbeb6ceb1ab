//! Waits for containers to pass their health checks.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::BackupContext;
use crate::base::{Result, labelled};
use crate::engine::Query;
use crate::model::{Container, Labels};
use crate::syntax::{ComposeVerb, Flag, LifecycleVerb, Route};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Longer than the default interval between two health checks, which is 30 seconds.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(40);

/// Waits until each named container is healthy, has no health check, or is not running.
///
/// Returns those that it is still waiting for when it times out or is cancelled.
pub async fn await_health<'a>(
    ctx: BackupContext<'_>,
    mut names: BTreeSet<&'a str>,
) -> BTreeSet<&'a str> {
    let start = Instant::now();
    loop {
        for name in names.clone() {
            if !is_running_but_not_healthy(ctx, name).await {
                names.remove(name);
            }
        }
        if names.is_empty() || start.elapsed() > HEALTH_TIMEOUT || ctx.caller.cancel.is_cancelled()
        {
            return names;
        }

        ctx.caller
            .progress(|| labelled("waiting for the health check of", &names));
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Before a compose command that fails on an unhealthy service, waits for those that are so only
/// because of a pause. They have failed no check.
pub async fn await_health_after_pauses(ctx: BackupContext<'_>) -> Result<()> {
    let flags = &ctx.command.flags;
    let starts_services = matches!(
        ctx.command.route(),
        Route::Compose(ComposeVerb::Up | ComposeVerb::Run)
            | Route::Lifecycle(LifecycleVerb::ComposeStart)
    );
    let Some(project) = ctx.project.filter(|_| starts_services) else {
        return Ok(());
    };
    let is_awaited = |service: &str| {
        let mut services = project.services();
        flags.has(Flag::Wait)
            || services
                .any(|(_, other)| other["depends_on"][service]["condition"] == "service_healthy")
    };
    if flags.has(Flag::NoDeps) || !project.services().any(|(name, _)| is_awaited(name)) {
        return Ok(());
    }

    let query = Query::default().label(Labels::PROJECT, &project.name);
    let listed = ctx
        .engine
        .containers(&query.filter("health", "unhealthy"))
        .await?;
    let unhealthy = ctx.engine.inspect_containers(&listed).await?;
    let names = unhealthy
        .iter()
        .filter(|container| container.state.health.failing_streak == 0)
        .filter(|container| container.config.labels.service().is_some_and(is_awaited))
        .map(Container::name);
    await_health(ctx, names.collect()).await;
    Ok(())
}

async fn is_running_but_not_healthy(ctx: BackupContext<'_>, name: &str) -> bool {
    let Ok(container) = ctx.engine.container(name).await else {
        return false;
    };
    let state = container.state;
    state.status == "running" && !matches!(state.health.status.as_str(), "" | "healthy")
}
