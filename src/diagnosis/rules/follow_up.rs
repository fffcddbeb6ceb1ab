//! Tells the evidence collector which of the more expensive facts the rules need for a container.

use super::{Subject, drift, paths, program};
use crate::diagnosis::log::ErrorStatus;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::{ContainerEvidence, Evidence};

/// What else is worth collecting for a container.
#[derive(Debug, Default)]
pub struct FollowUpProbes {
    /// It has a bad state, or an error that may still be active.
    pub has_problem: bool,
    /// The paths to look up in the container, the most important first.
    pub paths: Vec<String>,
    pub needs_disks: bool,
    pub needs_networks: bool,
    pub needs_processes: bool,
}

/// Decides from the evidence so far. The result can grow as files are added to the evidence.
pub fn follow_up_probes(evidence: &Evidence, container: &ContainerEvidence) -> FollowUpProbes {
    let subject = Subject {
        evidence,
        container,
    };
    if !container.is_examined || subject.is_cleanly_stopped() {
        return FollowUpProbes::default();
    }
    let mut errors = subject.errors();
    errors.retain(|error| matches!(error.status, ErrorStatus::Active | ErrorStatus::Doubtful));
    let has_symptom = |symptom| errors.iter().any(|error| error.has(symptom));

    let mut paths: Vec<String> = errors
        .iter()
        .flat_map(|error| paths::paths_to_probe(container, error))
        .collect();
    if subject.has_bad_state() {
        paths.extend(program::paths_to_probe(container));
    }
    FollowUpProbes {
        has_problem: subject.has_bad_state() || !errors.is_empty(),
        paths,
        needs_disks: has_symptom(Symptom::NoSpace),
        needs_networks: has_symptom(Symptom::Unresolved),
        needs_processes: has_symptom(Symptom::Denied)
            || drift::find_edited_mount(container).is_some(),
    }
}
