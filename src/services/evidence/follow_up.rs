//! The last pass: collects the more expensive evidence, mostly for the containers in trouble.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{EvidenceCollector, LocalProcesses};
use crate::base::Result;
use crate::diagnosis::{ContainerEvidence, Evidence, follow_up_probes};

/// At most this many containers are treated as being in trouble.
const MAX_TROUBLED_CONTAINERS: usize = 12;
/// A script that is fetched in the first round names its interpreter, which the second fetches.
const FILE_ROUNDS: usize = 2;

impl EvidenceCollector<'_> {
    pub(super) async fn run_follow_up(
        self,
        evidence: &mut Evidence,
        local_processes: &LocalProcesses,
    ) -> Result<()> {
        let collected = &*evidence;
        let mut troubled = BTreeSet::new();
        let mut peers_of_troubled = BTreeSet::new();
        for container in select_troubled(collected) {
            troubled.insert(container.index);
            peers_of_troubled.extend(collected.peers(container).iter().map(|peer| peer.index));
        }

        let examined: Vec<&ContainerEvidence> = collected.examined().collect();
        let probes = self.engine.for_each_concurrently(examined, |container| {
            let needs_sockets = troubled.contains(&container.index)
                || peers_of_troubled.contains(&container.index)
                || !container.published_ports().is_empty();
            let wanted = follow_up_probes(collected, container);
            let processes = local_processes.get(&container.inspect.id);
            Box::pin(self.run_probes(container, wanted, needs_sockets, processes))
        });
        let (probe_results, drifts) =
            tokio::try_join!(probes, Box::pin(self.find_drift(collected, &troubled)))?;

        let examined = evidence
            .containers
            .iter_mut()
            .filter(|container| container.is_examined);
        for (container, results) in examined.zip(probe_results) {
            results.add_to(container);
        }
        for (index, drift) in drifts {
            let Some(container) = evidence.containers.get_mut(index) else {
                continue;
            };
            if drift.is_unreadable {
                let note = "what its edited compose files change; docker compose config reads them";
                container.unchecked.push(note.into());
            }
            container.drift = drift;
        }
        for _ in 0..FILE_ROUNDS {
            Box::pin(self.fetch_files(evidence, &troubled)).await?;
        }
        Ok(())
    }
}

/// Returns the containers in trouble, preferring those that are running and then the newest.
fn select_troubled(evidence: &Evidence) -> Vec<&ContainerEvidence> {
    let mut troubled: Vec<&ContainerEvidence> = evidence
        .containers
        .iter()
        .filter(|container| follow_up_probes(evidence, container).has_problem)
        .collect();
    troubled.sort_by_key(|container| Reverse((container.state().running, container.started_at())));
    troubled.truncate(MAX_TROUBLED_CONTAINERS);
    troubled
}
