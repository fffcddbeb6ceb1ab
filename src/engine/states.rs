//! The full state of listed containers, without asking again for what cannot have changed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Engine;
use crate::base::Result;
use crate::model::{Container, ContainerSummary};

const LIFE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct States(Mutex<HashMap<String, (Instant, Arc<Container>)>>);

impl Engine {
    /// `None` stands for a container that has gone since it was listed.
    pub async fn states(
        &self,
        listed: &[&ContainerSummary],
    ) -> Result<Vec<Option<Arc<Container>>>> {
        let seen = || self.states.0.lock();
        seen().retain(|_, (at, _)| at.elapsed() < LIFE);
        self.for_each_concurrently(listed, |summary| async move {
            let known = seen().get(&summary.id).cloned();
            if let Some((_, state)) =
                known.filter(|(at, state)| still_holds(state, at.elapsed(), summary))
            {
                return Ok(Some(state));
            }
            let at = Instant::now();
            let state = self.container_if_any(&summary.id).await?.map(Arc::new);
            seen().extend(state.clone().map(|state| (summary.id.clone(), (at, state))));
            Ok(state)
        })
        .await
    }
}

/// The list says for how long a container has been up or down. If that is longer than the `age`
/// of the last look, it has not started or ended since.
fn still_holds(state: &Container, age: Duration, summary: &ContainerSummary) -> bool {
    let is_unchanged = match summary.state.as_str() {
        "running" => {
            let health = summary
                .status
                .rsplit_once('(')
                .map_or("", |(_, health)| health);
            // Under a memory limit, a process can be killed while the container runs on.
            health.trim_start_matches("health: ").trim_end_matches(')') == state.state.health.status
                && state.host_config.memory == 0
        }
        other => other == "exited",
    };
    is_unchanged
        && summary.state == state.state.status
        && summary.name() == state.name()
        && least_duration(&summary.status) > age
}

/// The least time that a status such as `Up 5 minutes` can stand for, up to a minute.
fn least_duration(status: &str) -> Duration {
    let words: Vec<&str> = status.split(' ').collect();
    let of_unit = |pair: &[&str]| match pair {
        [count, "seconds"] => count.parse().ok().map(Duration::from_secs),
        [
            _,
            "minute" | "minutes" | "hour" | "hours" | "days" | "weeks" | "months" | "years",
        ] => Some(LIFE),
        _ => None,
    };
    words.windows(2).find_map(of_unit).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_holds_only_while_the_list_rules_out_a_change() {
        let mut state = Container {
            name: "/a".into(),
            ..Container::default()
        };
        state.state.status = "running".into();
        let holds = |status: &str| {
            let summary = ContainerSummary {
                names: vec!["/a".into()],
                state: "running".into(),
                status: status.into(),
                ..ContainerSummary::default()
            };
            still_holds(&state, Duration::from_secs(20), &summary)
        };
        assert!(holds("Up 21 seconds") && holds("Up About a minute") && holds("Up 3 days"));
        assert!(
            !holds("Up 20 seconds")
                && !holds("Up Less than a second")
                && !holds("Up 3 days (unhealthy)")
                && !holds("odd")
        );
    }
}
