//! Waits for a moment at which a container can safely be paused.
//!
//! Docker 20.10 cannot unpause a container that was paused just as an exec or a health check was
//! starting in it. On old daemons, dtool therefore waits until none is starting or about to start.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{ApiVersion, Engine};
use crate::base::{Error, Json, Result, none_if_not_found};

/// Docker 26, the oldest version that was seen not to have the bug.
const FIXED_API_VERSION: ApiVersion = ApiVersion(1, 45);
const WAIT_TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// An exec that has not started after this long was abandoned by its client.
const ABANDONED_EXEC_AGE: Duration = Duration::from_secs(1);
const DEFAULT_HEALTH_INTERVAL: SignedDuration = SignedDuration::from_secs(30);
/// A health check counts as due for this long before and after its expected start.
const HEALTH_CHECK_MARGIN: SignedDuration = SignedDuration::from_millis(300);

impl Engine {
    /// Returns once no exec is starting in the container and no health check is due.
    ///
    /// The last request is the one that shows this, so the pause can follow at once. Fails if there
    /// is no such moment within [`WAIT_TIMEOUT`].
    pub(super) async fn wait_until_safe_to_pause(&self, id: &str) -> Result<()> {
        if self.api_version().await? >= FIXED_API_VERSION {
            return Ok(());
        }

        let started = Instant::now();
        let mut first_seen = HashMap::new();
        let mut harmless_execs = HashSet::new();
        while started.elapsed() < WAIT_TIMEOUT {
            let container = self.json(&format!("/containers/{id}/json")).await?;
            let mut exec_ids: Vec<String> = container["ExecIDs"].items().map(Json::text).collect();
            exec_ids.retain(|exec_id| !harmless_execs.contains(exec_id));

            if is_health_check_due(&container, Timestamp::now()) {
                tokio::time::sleep(POLL_INTERVAL).await;
            } else if exec_ids.is_empty() {
                return Ok(());
            }

            for exec_id in exec_ids {
                let exec = none_if_not_found(self.json(&format!("/exec/{exec_id}/json")).await)?;
                let seen_at = first_seen
                    .entry(exec_id.clone())
                    .or_insert_with(Instant::now);
                let age = seen_at.elapsed();
                if exec.is_some_and(|exec| may_be_starting(&exec, age)) {
                    tokio::time::sleep(POLL_INTERVAL).await;
                } else {
                    harmless_execs.insert(exec_id);
                }
            }
        }
        Err(Error::failed(
            "programs keep starting in a container that writes to it",
        ))
    }
}

/// Whether an exec has no process yet, but has neither ended nor been abandoned.
fn may_be_starting(exec: &Value, age: Duration) -> bool {
    let has_process = exec["Pid"] != 0;
    let is_not_running = exec["Running"] == false;
    let has_ended = is_not_running && !exec["ExitCode"].is_null();
    let is_abandoned = is_not_running && age > ABANDONED_EXEC_AGE;
    !(has_process || has_ended || is_abandoned)
}

/// A health check starts one interval after the last one has ended, or after the container's start.
fn is_health_check_due(container: &Value, now: Timestamp) -> bool {
    let state = &container["State"];
    if !state["Health"].is_object() {
        return false;
    }
    let interval_start = match state["Health"]["Log"].items().last() {
        Some(last_check) => &last_check["End"],
        None => &state["StartedAt"],
    };
    let Ok(interval_start) = interval_start.text().parse::<Timestamp>() else {
        return false;
    };
    let interval = match container["Config"]["Healthcheck"]["Interval"].as_i64() {
        Some(nanos) if nanos > 0 => SignedDuration::from_nanos(nanos),
        _ => DEFAULT_HEALTH_INTERVAL,
    };

    let time_until_check = interval.saturating_sub(now.duration_since(interval_start));
    let due_window = -HEALTH_CHECK_MARGIN..HEALTH_CHECK_MARGIN.min(interval / 2);
    due_window.contains(&time_until_check)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_health_check_is_due_only_around_the_end_of_its_interval() {
        let container = serde_json::json!({
            "Config": {"Healthcheck": {"Interval": 2_000_000_000_u64}},
            "State": {"Health": {"Log": [{"End": "2024-05-01T10:00:00Z"}]}},
        });
        let due = ["00.1", "01.6", "01.9", "02.1", "09.0"].map(|second| {
            is_health_check_due(
                &container,
                format!("2024-05-01T10:00:{second}Z").parse().unwrap(),
            )
        });
        assert_eq!(due, [false, false, true, true, false]);
    }
}
