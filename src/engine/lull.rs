//! Docker 20.10 cannot lift a pause that has caught an exec or a health check as it starts.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{ApiVersion, Engine};
use crate::base::{Error, Json, Result, optional};

const LULL_PATIENCE: Duration = Duration::from_secs(15);
/// An exec that was created so long ago has been abandoned.
const NEVER_STARTED: Duration = Duration::from_secs(1);

/// Docker 26, the oldest that was seen to be free of the fault.
const SOUND_API: ApiVersion = ApiVersion(1, 45);
const POLL: Duration = Duration::from_millis(5);
const USUAL_INTERVAL: SignedDuration = SignedDuration::from_secs(30);
const MARGIN: SignedDuration = SignedDuration::from_millis(300);

impl Engine {
    /// Returns when none is starting or due. The last request is the one that shows this, so that a pause can follow at once.
    pub(super) async fn await_lull(&self, id: &str) -> Result<()> {
        if self.api_version().await? >= SOUND_API {
            return Ok(());
        }
        let (since, mut first_seen, mut harmless) =
            (Instant::now(), HashMap::new(), HashSet::new());
        while since.elapsed() < LULL_PATIENCE {
            let container = self.json(&format!("/containers/{id}/json")).await?;
            let mut execs = Vec::from_iter(container["ExecIDs"].items().map(Json::text));
            execs.retain(|it| !harmless.contains(it));
            if is_check_due(&container, Timestamp::now()) {
                tokio::time::sleep(POLL).await;
            } else if execs.is_empty() {
                return Ok(());
            }
            for exec in execs {
                let state = optional(self.json(&format!("/exec/{exec}/json")).await)?;
                let age = first_seen
                    .entry(exec.clone())
                    .or_insert_with(Instant::now)
                    .elapsed();
                let is_past = |it: Value| {
                    it["Pid"] != 0
                        || it["Running"] == false
                            && (!it["ExitCode"].is_null() || age > NEVER_STARTED)
                };
                match state.is_none_or(is_past) {
                    true => drop(harmless.insert(exec)),
                    false => tokio::time::sleep(POLL).await,
                }
            }
        }
        Err(Error::failed(
            "programs keep starting in a container that writes to it",
        ))
    }
}

/// A check starts one interval after the last has ended.
fn is_check_due(container: &Value, now: Timestamp) -> bool {
    let state = &container["State"];
    let last = state["Health"]["Log"]
        .items()
        .last()
        .map_or(&state["StartedAt"], |it| &it["End"]);
    let given = container["Config"]["Healthcheck"]["Interval"]
        .as_i64()
        .filter(|it| *it > 0);
    let interval = given.map_or(USUAL_INTERVAL, SignedDuration::from_nanos);
    let ahead = |last: Timestamp| interval.saturating_sub(now.duration_since(last));
    let is_near = |ahead| (-MARGIN..MARGIN.min(interval / 2)).contains(&ahead);
    state["Health"].is_object() && last.text().parse().is_ok_and(|it| is_near(ahead(it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_due_only_around_the_end_of_its_interval() {
        let container = serde_json::json!({
            "Config": {"Healthcheck": {"Interval": 2_000_000_000_u64}},
            "State": {"Health": {"Log": [{"End": "2024-05-01T10:00:00Z"}]}},
        });
        let due = ["00.1", "01.6", "01.9", "02.1", "09.0"].map(|second| {
            is_check_due(
                &container,
                format!("2024-05-01T10:00:{second}Z").parse().unwrap(),
            )
        });
        assert_eq!(due, [false, false, true, true, false]);
    }
}
