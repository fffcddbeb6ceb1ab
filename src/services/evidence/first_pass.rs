//! The first pass: fetches logs, resource usage, images and events, all at the same time.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::events::read_recent_events;
use super::{EvidenceCollector, ignore_failure};
use crate::base::{Json, Result};
use crate::diagnosis::{ContainerEvidence, Evidence, LogReview, ResourceUsage};
use crate::engine::Usage;
use crate::model::{ContainerSummary, Image};
use crate::render::container::has_problem;

/// A job that started longer ago than this, and finished cleanly, has nothing to contribute.
const RECENT_HOURS: i64 = 24;

impl EvidenceCollector<'_> {
    pub(super) async fn run_first_pass(
        self,
        evidence: &mut Evidence,
        listed: &[ContainerSummary],
        has_cgroups: bool,
    ) -> Result<()> {
        let now = evidence.now;
        let relevant: Vec<&ContainerEvidence> = evidence
            .examined()
            .filter(|container| is_relevant(container, now))
            .collect();
        // Without cgroups no limit is enforced, and the figures are those of the whole machine.
        let limited: Vec<&ContainerEvidence> = evidence
            .examined()
            .filter(|container| has_cgroups && container.is_up() && has_resource_limit(container))
            .collect();
        let (mut logs, samples, images, mut events) = tokio::try_join!(
            self.fetch_logs(&relevant, now),
            self.fetch_usage(&limited),
            self.fetch_images(image_references(&relevant, listed)),
            async { Ok(read_recent_events(self.engine, now).await) }
        )?;

        for container in &mut evidence.containers {
            let inspect = &container.inspect;
            let tagged_image = images.get(&inspect.config.image);
            // The containerd image store forgets an image's ID when its tag moves to another.
            container.image = images.get(&inspect.image).or(tagged_image).cloned();
            container.newer_image = tagged_image
                .filter(|image| !image.is_run_by(inspect))
                .cloned();
            container.events = events.remove(&inspect.id).unwrap_or_default();
            container.log = logs.remove(&container.index).unwrap_or_default();
            container.unchecked.extend(container.log.unreadable.clone());
            if let Some(sample) = samples.get(&container.index) {
                record_usage(&mut container.usage, sample);
            }
        }
        Ok(())
    }

    /// Returns the reviewed logs by container index.
    async fn fetch_logs(
        self,
        containers: &[&ContainerEvidence],
        now: Timestamp,
    ) -> Result<HashMap<usize, LogReview>> {
        let logs = self
            .engine
            .for_each_concurrently(containers, |container| async move {
                Ok((
                    container.index,
                    self.read_log_if_allowed(container, now).await?,
                ))
            });
        Ok(logs.await?.into_iter().collect())
    }

    /// Returns the usage by container index. A container that has been removed is left out.
    async fn fetch_usage(self, containers: &[&ContainerEvidence]) -> Result<HashMap<usize, Usage>> {
        if containers.is_empty() {
            return Ok(HashMap::new());
        }
        let ids: Vec<&str> = containers
            .iter()
            .map(|container| container.inspect.id.as_str())
            .collect();
        let samples = self.engine.usage(&ids).await?;
        let by_index = containers
            .iter()
            .zip(samples)
            .filter_map(|(container, sample)| Some((container.index, sample?)));
        Ok(by_index.collect())
    }

    /// Returns the images by reference. One that cannot be inspected is left out.
    async fn fetch_images(self, references: BTreeSet<String>) -> Result<HashMap<String, Image>> {
        let images = self
            .engine
            .for_each_concurrently(references, |reference| async move {
                let image = ignore_failure(self.engine.image_if_any(&reference).await)?.flatten();
                Ok(image.map(|image| (reference, image)))
            });
        Ok(images.await?.into_iter().flatten().collect())
    }
}

fn is_relevant(container: &ContainerEvidence, now: Timestamp) -> bool {
    let is_recent = now.duration_since(container.started_at()).as_hours() < RECENT_HOURS;
    container.state().running || is_recent || has_problem(&container.inspect, now.as_second())
}

fn has_resource_limit(container: &ContainerEvidence) -> bool {
    let limits = container.host_config();
    limits.memory > 0 || limits.pids_limit > 0 || limits.nano_cpus > 0 || limits.cpu_quota > 0
}

/// Returns the ID of each container's image, and also its tag if that has moved to another image.
fn image_references(
    containers: &[&ContainerEvidence],
    listed: &[ContainerSummary],
) -> BTreeSet<String> {
    let listed_images: HashMap<&String, &String> = listed
        .iter()
        .map(|summary| (&summary.id, &summary.image))
        .collect();
    let mut references = BTreeSet::new();
    for container in containers {
        references.insert(container.inspect.image.clone());
        // The engine's list gives an ID in place of a tag that has moved.
        let tag = &container.config().image;
        if listed_images.get(&container.inspect.id) != Some(&tag) {
            references.insert(tag.clone());
        }
    }
    references
}

fn record_usage(usage: &mut ResourceUsage, measured: &Usage) {
    let stats = &measured.sample;
    let throttling = &stats["cpu_stats"]["throttling_data"];
    let memory = &stats["memory_stats"]["stats"];
    usage.cpu_percent = measured.cpu_percent;
    usage.periods = throttling["periods"].number();
    usage.throttled_periods = throttling["throttled_periods"].number();
    // cgroups v2 calls it `anon`, and v1 `total_rss`.
    usage.memory = memory["anon"].number().max(memory["total_rss"].number());
    usage.processes = stats["pids_stats"]["current"].number();
}
