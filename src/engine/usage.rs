//! Measures the resource usage of running containers, like `docker stats`.
//!
//! CPU usage is a rate, so it takes two readings. Normally both are samples from the daemon. An old
//! daemon is slow to sample, so there the CPU time is read from this machine's cgroups if possible.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{ApiVersion, Engine};
use crate::base::{Json, Result, none_if_not_found};

/// The time between the two readings. It is long enough for a steady CPU figure.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
/// Older daemons sample once a second for all waiting requests, and hold a request until then.
const IMMEDIATE_STATS_API_VERSION: ApiVersion = ApiVersion(1, 44);
/// The CPU accounting hierarchy of cgroup v1, and the unified one of v2.
const CGROUP_ROOTS: [&str; 2] = ["/sys/fs/cgroup/cpuacct", "/sys/fs/cgroup"];

pub struct Usage {
    /// 100 means one whole CPU.
    pub cpu_percent: f64,
    /// The daemon's stats JSON.
    pub sample: Value,
}

impl Engine {
    /// Returns the usage of each container, in order, with `None` for one that no longer exists.
    pub async fn usage(&self, ids: &[&str]) -> Result<Vec<Option<Usage>>> {
        let samples_slowly = self.api_version().await? < IMMEDIATE_STATS_API_VERSION;
        let concurrency = match self.address().socket() {
            Some(_) => 256,
            None if samples_slowly => 8,
            None => 1,
        };

        let started = Instant::now();
        let first_cpu_times = if samples_slowly {
            cgroup_cpu_times(ids)
        } else {
            None
        };
        let first_samples = self.sample_stats(ids, concurrency).await?;
        tokio::time::sleep(SAMPLE_INTERVAL.saturating_sub(started.elapsed())).await;

        if let Some(before) = first_cpu_times
            && let Some(after) = cgroup_cpu_times(ids)
        {
            return Ok(usage_from_cpu_times(
                first_samples,
                &before,
                &after,
                started.elapsed(),
            ));
        }

        let second_samples = self.sample_stats(ids, concurrency).await?;
        let pairs = first_samples.into_iter().zip(second_samples);
        Ok(pairs
            .map(|(before, after)| Some(usage_from_samples(&before?, after?)))
            .collect())
    }

    async fn sample_stats(&self, ids: &[&str], concurrency: usize) -> Result<Vec<Option<Value>>> {
        let requests: Vec<_> = ids
            .iter()
            .map(|id| format!("/containers/{id}/stats?stream=false&one-shot=true"))
            .map(|path| async move { none_if_not_found(self.json(&path).await) })
            .collect();
        stream::iter(requests)
            .buffered(concurrency)
            .try_collect()
            .await
    }
}

fn usage_from_samples(before: &Value, after: Value) -> Usage {
    Usage {
        cpu_percent: cpu_percent(before, &after),
        sample: after,
    }
}

fn usage_from_cpu_times(
    samples: Vec<Option<Value>>,
    before: &[Duration],
    after: &[Duration],
    elapsed: Duration,
) -> Vec<Option<Usage>> {
    let used_times = before
        .iter()
        .zip(after)
        .map(|(before, after)| after.saturating_sub(*before));
    samples
        .into_iter()
        .zip(used_times)
        .map(|(sample, used)| {
            Some(Usage {
                cpu_percent: 100.0 * used.div_duration_f64(elapsed),
                sample: sample?,
            })
        })
        .collect()
}

/// Returns the CPU time that each container has used, or `None` unless each has a cgroup here.
fn cgroup_cpu_times(ids: &[&str]) -> Option<Vec<Duration>> {
    let mut parents: Vec<PathBuf> = Vec::new();
    for root in CGROUP_ROOTS {
        if let Ok(entries) = std::fs::read_dir(root) {
            parents.extend(entries.flatten().map(|entry| entry.path()));
        }
    }
    ids.iter()
        .map(|id| container_cpu_time(id, &parents))
        .collect()
}

/// Tries the cgroup names of both the cgroupfs driver and the systemd driver under each parent.
fn container_cpu_time(id: &str, parents: &[PathBuf]) -> Option<Duration> {
    parents
        .iter()
        .flat_map(|parent| [parent.join(id), parent.join(format!("docker-{id}.scope"))])
        .find_map(|cgroup| cpu_time_v1(&cgroup).or_else(|| cpu_time_v2(&cgroup)))
}

fn cpu_time_v1(cgroup: &Path) -> Option<Duration> {
    let usage = std::fs::read_to_string(cgroup.join("cpuacct.usage")).ok()?;
    usage.trim().parse().ok().map(Duration::from_nanos)
}

fn cpu_time_v2(cgroup: &Path) -> Option<Duration> {
    let stat = std::fs::read_to_string(cgroup.join("cpu.stat")).ok()?;
    stat.lines()
        .find_map(|line| line.strip_prefix("usage_usec ")?.parse().ok())
        .map(Duration::from_micros)
}

/// Returns the CPU usage between two stats samples. A counter that was reset counts as zero.
fn cpu_percent(before: &Value, after: &Value) -> f64 {
    let increase = |pointer: &str| {
        let counter = |sample: &Value| sample.pointer(pointer).map_or(0, Json::number);
        counter(after).saturating_sub(counter(before)) as f64
    };
    let cpus = after["cpu_stats"]["online_cpus"].number().max(1) as f64;
    let system_time = increase("/cpu_stats/system_cpu_usage").max(1.0);
    let container_time = increase("/cpu_stats/cpu_usage/total_usage");
    100.0 * cpus * container_time / system_time
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sample(used: u64, system: u64) -> Value {
        json!({
            "cpu_stats": {
                "cpu_usage": {"total_usage": used},
                "system_cpu_usage": system,
                "online_cpus": 2,
            },
        })
    }

    #[test]
    fn cpu_is_the_share_between_samples_and_a_counter_reset_is_zero() {
        assert_eq!(cpu_percent(&sample(100, 1000), &sample(350, 2000)), 50.0);
        assert_eq!(cpu_percent(&sample(900, 1000), &sample(5, 2000)), 0.0);
    }
}
