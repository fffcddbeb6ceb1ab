//! What running containers use. CPU is a rate, so it takes two readings.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{ApiVersion, Engine};
use crate::base::{Json, Result, optional};

/// Long enough for a steady CPU figure.
const GAP: Duration = Duration::from_millis(250);
/// Older engines sample all who are waiting once a second, and keep a request until then.
const SAMPLES_AT_ONCE: ApiVersion = ApiVersion(1, 44);

pub struct Usage {
    /// 100 is one CPU.
    pub cpu_percent: f64,
    /// The engine's own statistics.
    pub sample: Value,
}

impl Engine {
    /// `None` stands for a container that has gone.
    pub async fn usage(&self, ids: &[&str]) -> Result<Vec<Option<Usage>>> {
        let is_slow = self.api_version().await? < SAMPLES_AT_ONCE;
        let round = || async {
            let width = match self.address().socket() {
                Some(_) => 256,
                None if is_slow => 8,
                None => 1,
            };
            let paths = ids
                .iter()
                .map(|id| format!("/containers/{id}/stats?stream=false&one-shot=true"));
            let samples: Vec<_> = paths
                .map(|path| async move { optional(self.json(&path).await) })
                .collect();
            stream::iter(samples)
                .buffered(width)
                .try_collect::<Vec<_>>()
                .await
        };
        // The kernel's counters, where they are on this machine, spare a slow engine's second round.
        let (started, counted) = (Instant::now(), is_slow.then(|| cpu_times(ids)).flatten());
        let first = round().await?;
        tokio::time::sleep(GAP.saturating_sub(started.elapsed())).await;
        if let Some((before, after)) = counted.and_then(|before| Some((before, cpu_times(ids)?))) {
            let elapsed = started.elapsed();
            let rates = before
                .into_iter()
                .zip(after)
                .map(|(was, now)| 100.0 * now.saturating_sub(was).div_duration_f64(elapsed));
            return Ok(first
                .into_iter()
                .zip(rates)
                .map(|(sample, cpu_percent)| {
                    Some(Usage {
                        cpu_percent,
                        sample: sample?,
                    })
                })
                .collect());
        }
        let between = |(before, after): (Option<Value>, Option<Value>)| {
            let (before, sample) = (before?, after?);
            Some(Usage {
                cpu_percent: cpu_percent(&before, &sample),
                sample,
            })
        };
        Ok(first.into_iter().zip(round().await?).map(between).collect())
    }
}

/// The CPU time of each container so far, if each has a cgroup here.
fn cpu_times(ids: &[&str]) -> Option<Vec<Duration>> {
    let tops = ["/sys/fs/cgroup/cpuacct", "/sys/fs/cgroup"].map(Path::new);
    let parents: Vec<PathBuf> = tops
        .iter()
        .flat_map(|top| top.read_dir())
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    let time = |group: PathBuf| {
        let read = |file: &str| std::fs::read_to_string(group.join(file)).ok();
        let v1 = || {
            read("cpuacct.usage")?
                .trim()
                .parse()
                .ok()
                .map(Duration::from_nanos)
        };
        let v2 = || {
            read("cpu.stat")?
                .lines()
                .find_map(|line| line.strip_prefix("usage_usec ")?.parse().ok())
                .map(Duration::from_micros)
        };
        v1().or_else(v2)
    };
    let of = |id: &&str| {
        parents
            .iter()
            .flat_map(|parent| [parent.join(id), parent.join(format!("docker-{id}.scope"))])
            .find_map(time)
    };
    ids.iter().map(of).collect()
}

fn cpu_percent(before: &Value, after: &Value) -> f64 {
    let grown = |pointer: &str| {
        let at = |sample: &Value| sample.pointer(pointer).map_or(0, Json::number);
        at(after).saturating_sub(at(before)) as f64
    };
    let cpus = after["cpu_stats"]["online_cpus"].number().max(1) as f64;
    let all = grown("/cpu_stats/system_cpu_usage").max(1.0);
    100.0 * cpus * grown("/cpu_stats/cpu_usage/total_usage") / all
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cpu_is_the_share_between_samples_and_a_counter_reset_is_zero() {
        let sample = |used: u64, system: u64| json!({"cpu_stats": {"cpu_usage": {"total_usage": used}, "system_cpu_usage": system, "online_cpus": 2}});
        assert_eq!(cpu_percent(&sample(100, 1000), &sample(350, 2000)), 50.0);
        assert_eq!(cpu_percent(&sample(900, 1000), &sample(5, 2000)), 0.0);
    }
}
