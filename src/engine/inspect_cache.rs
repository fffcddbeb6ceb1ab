//! Caches inspected containers, so that a list does not inspect again what cannot have changed.
//!
//! A container's status in a list, such as `Up 5 minutes`, says how long it has been up or down. If
//! that is longer than the age of the cache entry, the container has not started or stopped since.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Engine;
use crate::base::Result;
use crate::model::{Container, ContainerSummary};

const MAX_AGE: Duration = Duration::from_secs(60);

/// By container ID.
pub(super) type InspectCache = HashMap<String, CacheEntry>;

#[derive(Clone)]
pub(super) struct CacheEntry {
    /// The time just before the request was sent.
    inspected_at: Instant,
    container: Arc<Container>,
}

impl Engine {
    /// Inspects listed containers, using the cache where it is still valid.
    ///
    /// Returns them in order, with `None` for one that was removed since it was listed.
    pub async fn inspect_cached(
        &self,
        listed: &[&ContainerSummary],
    ) -> Result<Vec<Option<Arc<Container>>>> {
        self.inspect_cache
            .lock()
            .retain(|_, entry| entry.inspected_at.elapsed() < MAX_AGE);
        self.for_each_concurrently(listed, |summary| self.inspect_one_cached(summary))
            .await
    }

    async fn inspect_one_cached(
        &self,
        summary: &ContainerSummary,
    ) -> Result<Option<Arc<Container>>> {
        let cached = self.inspect_cache.lock().get(&summary.id).cloned();
        if let Some(entry) = cached
            && is_still_valid(&entry.container, entry.inspected_at.elapsed(), summary)
        {
            return Ok(Some(entry.container));
        }

        let inspected_at = Instant::now();
        let Some(container) = self.container_if_any(&summary.id).await? else {
            return Ok(None);
        };
        let container = Arc::new(container);
        let entry = CacheEntry {
            inspected_at,
            container: container.clone(),
        };
        self.inspect_cache.lock().insert(summary.id.clone(), entry);
        Ok(Some(container))
    }
}

/// Whether a fresh `summary` rules out any change to a container that was inspected `age` ago.
fn is_still_valid(cached: &Container, age: Duration, summary: &ContainerSummary) -> bool {
    let is_steady = match summary.state.as_str() {
        "running" => {
            // Under a memory limit, a process can be killed while the container keeps running.
            let has_memory_limit = cached.host_config.memory != 0;
            health_in_status(&summary.status) == cached.state.health.status && !has_memory_limit
        }
        "exited" => true,
        _ => false,
    };
    is_steady
        && summary.state == cached.state.status
        && summary.name() == cached.name()
        && min_duration_in_status(&summary.status) > age
}

/// Returns `starting` for `Up 3 seconds (health: starting)`, and nothing if there is no health check.
fn health_in_status(status: &str) -> &str {
    match status.rsplit_once('(') {
        Some((_, health)) => health.trim_start_matches("health: ").trim_end_matches(')'),
        None => "",
    }
}

/// Returns the shortest time that a status such as `Up 5 minutes` can mean, up to [`MAX_AGE`].
fn min_duration_in_status(status: &str) -> Duration {
    let words: Vec<&str> = status.split(' ').collect();
    let parse_duration = |pair: &[&str]| match pair {
        [count, "seconds"] => count.parse().ok().map(Duration::from_secs),
        [
            _,
            "minute" | "minutes" | "hour" | "hours" | "days" | "weeks" | "months" | "years",
        ] => Some(MAX_AGE),
        _ => None,
    };
    words
        .windows(2)
        .find_map(parse_duration)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_valid_only_while_the_list_rules_out_a_change() {
        let mut cached = Container {
            name: "/a".into(),
            ..Container::default()
        };
        cached.state.status = "running".into();
        let is_valid = |status: &str| {
            let summary = ContainerSummary {
                names: vec!["/a".into()],
                state: "running".into(),
                status: status.into(),
                ..ContainerSummary::default()
            };
            is_still_valid(&cached, Duration::from_secs(20), &summary)
        };

        assert!(is_valid("Up 21 seconds"));
        assert!(is_valid("Up About a minute"));
        assert!(is_valid("Up 3 days"));

        assert!(!is_valid("Up 20 seconds"));
        assert!(!is_valid("Up Less than a second"));
        assert!(!is_valid("Up 3 days (unhealthy)"));
        assert!(!is_valid("odd"));
    }
}
