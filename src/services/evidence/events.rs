//! How containers ended, which only the engine's latest events still know.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::base::{Json, time};
use crate::diagnosis::{ContainerExit, RecentEvents};
use crate::engine::{Engine, Query};

pub const EVENT_PATIENCE: Duration = Duration::from_secs(3);
/// Any other signal, such as one to reload, orders no end.
const ENDING_SIGNALS: [&str; 6] = ["2", "3", "9", "15", "28", "37"];
/// An end that comes later than this after a signal or a kill for memory has another cause.
const AFTERMATH: SignedDuration = SignedDuration::from_secs(120);

/// By container ID.
pub async fn pasts(engine: &Engine, now: Timestamp) -> HashMap<String, RecentEvents> {
    let query = Query::default()
        .with("since", 1)
        .with("until", time::query(now));
    let kinds = ["start", "kill", "oom", "die"].into_iter();
    let query = kinds.fold(query, |query, it| query.filter("event", it));
    let mut seen = HashMap::<String, (RecentEvents, Option<Timestamp>)>::new();
    let events = engine.events(&query, |event| {
        let (past, order) = seen.entry(event["Actor"]["ID"].text()).or_default();
        let attribute = |name: &str| event["Actor"]["Attributes"][name].text();
        let time = event["time"]
            .as_i64()
            .and_then(|it| Timestamp::from_second(it).ok());
        match event["Action"].text().as_str() {
            "start" => (past.oom_kill, *order) = (None, None),
            "kill" if ENDING_SIGNALS.contains(&attribute("signal").as_str()) => *order = time,
            "oom" => past.oom_kill = time,
            "die" => {
                let is_recent = |then: Option<Timestamp>| {
                    time.zip(then)
                        .is_some_and(|(now, then)| now.duration_since(then) < AFTERMATH)
                };
                past.ending = attribute("exitCode")
                    .parse()
                    .ok()
                    .map(|exit_code| ContainerExit {
                        exit_code,
                        is_oom: is_recent(past.oom_kill) && !is_recent(*order),
                        was_ordered: is_recent(*order),
                    })
            }
            _ => {}
        }
        ControlFlow::Continue(())
    });
    let _ = tokio::time::timeout(EVENT_PATIENCE, events).await;
    seen.into_iter().map(|(id, (past, _))| (id, past)).collect()
}
