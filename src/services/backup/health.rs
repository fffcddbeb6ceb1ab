//! Waits for containers to pass their health checks.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::BackupContext;
use crate::base::labelled;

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

async fn is_running_but_not_healthy(ctx: BackupContext<'_>, name: &str) -> bool {
    let Ok(container) = ctx.engine.container(name).await else {
        return false;
    };
    let state = container.state;
    state.status == "running" && !matches!(state.health.status.as_str(), "" | "healthy")
}
