//! Reads from the engine's recent events how containers exited. Their state does not record
//! whether an exit was requested, and a restart clears the exit code.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::base::{Json, time};
use crate::diagnosis::{ContainerExit, RecentEvents};
use crate::engine::{Engine, Query};

/// How long to wait for the engine to send its past events.
pub const EVENTS_TIMEOUT: Duration = Duration::from_secs(3);
/// SIGINT, SIGQUIT, SIGKILL, SIGTERM, SIGWINCH (Apache's stop signal) and SIGRTMIN+3 (systemd's).
/// Any other signal, such as one to reload, does not ask a container to exit.
const STOP_SIGNALS: [&str; 6] = ["2", "3", "9", "15", "28", "37"];
/// An exit that comes this long after a stop signal or an OOM kill has another cause.
const MAX_EXIT_DELAY: SignedDuration = SignedDuration::from_secs(120);

/// What the events of one container add up to so far.
#[derive(Default)]
struct EventHistory {
    summary: RecentEvents,
    /// When the current run last got a stop signal.
    stop_requested_at: Option<Timestamp>,
}

impl EventHistory {
    fn apply(&mut self, event: &Value) {
        let attribute = |name: &str| event["Actor"]["Attributes"][name].text();
        let time = event["time"]
            .as_i64()
            .and_then(|seconds| Timestamp::from_second(seconds).ok());
        match event["Action"].text().as_str() {
            "start" => {
                self.summary.oom_kill = None;
                self.stop_requested_at = None;
            }
            "kill" if STOP_SIGNALS.contains(&attribute("signal").as_str()) => {
                self.stop_requested_at = time
            }
            "oom" => self.summary.oom_kill = time,
            "die" => {
                let was_requested = is_shortly_before(self.stop_requested_at, time);
                let is_oom = !was_requested && is_shortly_before(self.summary.oom_kill, time);
                let exit_code = attribute("exitCode").parse().ok();
                self.summary.last_exit = exit_code.map(|exit_code| ContainerExit {
                    exit_code,
                    is_oom,
                    was_requested,
                });
            }
            _ => {}
        }
    }
}

fn is_shortly_before(event_time: Option<Timestamp>, exit_time: Option<Timestamp>) -> bool {
    match (event_time, exit_time) {
        (Some(event_time), Some(exit_time)) => {
            exit_time.duration_since(event_time) < MAX_EXIT_DELAY
        }
        _ => false,
    }
}

/// Summarizes the events up to `now`, by container ID.
///
/// After an error or a timeout, the result covers the events that had arrived by then.
pub async fn read_recent_events(engine: &Engine, now: Timestamp) -> HashMap<String, RecentEvents> {
    let mut query = Query::default()
        .with("since", 1)
        .with("until", time::to_query_value(now));
    for action in ["start", "kill", "oom", "die"] {
        query = query.filter("event", action);
    }
    let mut histories = HashMap::<String, EventHistory>::new();
    let events = engine.events(&query, |event| {
        let history = histories.entry(event["Actor"]["ID"].text()).or_default();
        history.apply(&event);
        ControlFlow::Continue(())
    });
    let _ = tokio::time::timeout(EVENTS_TIMEOUT, events).await;
    histories
        .into_iter()
        .map(|(id, history)| (id, history.summary))
        .collect()
}
