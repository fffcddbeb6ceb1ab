//! Groups the failing containers by root cause.
//!
//! The rules give one finding per container, and a finding may point to another container: a proxy
//! fails because the app does, and the app because the database is down. This module follows each
//! such chain to its end. All containers whose chains end at the same one form an [`Incident`].

use std::collections::BTreeMap;

use super::reported_error::ReportedError;
use super::rules::{Cause, Depth, Finding, diagnose_container};
use super::{ContainerEvidence, Evidence};

/// The findings by container index. A container with nothing wrong has none.
type Findings = BTreeMap<usize, Finding>;

/// One root cause, and the containers that fail because of it.
pub struct Incident<'a> {
    /// The container in which the cause lies.
    pub root: &'a ContainerEvidence,
    pub cause: Cause,
    /// The container that reported the cause's error. It may be the root.
    pub reporter: &'a ContainerEvidence,
    /// The other containers that fail because of it.
    pub affected: Vec<&'a ContainerEvidence>,
}

impl<'a> Incident<'a> {
    /// Returns the affected containers and the root.
    pub fn containers(&self) -> impl Iterator<Item = &'a ContainerEvidence> {
        self.affected.iter().copied().chain([self.root])
    }
}

/// The end of one container's chain.
#[derive(Clone, Copy)]
struct RootCause<'a, 'f> {
    root: &'a ContainerEvidence,
    reporter: &'a ContainerEvidence,
    cause: &'f Cause,
}

/// Returns the incidents in the order of their root containers.
pub fn find_incidents(evidence: &Evidence) -> Vec<Incident<'_>> {
    let mut findings: Findings = evidence
        .containers
        .iter()
        .filter_map(|container| Some((container.index, diagnose_container(evidence, container)?)))
        .collect();
    merge_database_and_client_findings(evidence, &mut findings);

    let mut incidents = BTreeMap::new();
    for container in &evidence.containers {
        let Some(RootCause {
            root,
            reporter,
            cause,
        }) = follow_chain(evidence, &findings, container)
        else {
            continue;
        };
        let incident = incidents.entry(root.index).or_insert_with(|| Incident {
            root,
            cause: cause.clone(),
            reporter,
            affected: Vec::new(),
        });
        // The deeper cause wins. At equal depth, the one that the root reports itself does.
        let new_rank = (cause.depth, reporter.index == root.index);
        let best_rank = (incident.cause.depth, incident.reporter.index == root.index);
        if new_rank > best_rank {
            incident.cause = cause.clone();
            incident.reporter = reporter;
        }
        if container.index != root.index {
            incident.affected.push(container);
        }
    }
    incidents.into_values().collect()
}

/// Follows the findings from `start` to their root cause. Returns `None` if nothing is wrong.
fn follow_chain<'a, 'f>(
    evidence: &'a Evidence,
    findings: &'f Findings,
    start: &'a ContainerEvidence,
) -> Option<RootCause<'a, 'f>> {
    let mut current = start;
    let mut visited = vec![start.index];
    // What the previous container in the chain blames the current one for.
    let mut blame: Option<RootCause<'a, 'f>> = None;
    loop {
        match findings.get(&current.index) {
            Some(Finding::Blames { culprit, cause }) => {
                let root = evidence.containers.get(*culprit)?;
                blame = Some(RootCause {
                    root,
                    reporter: current,
                    cause,
                });
                // A root cause needs no deeper one, and a cycle has no end.
                if cause.depth == Depth::Root || visited.contains(culprit) {
                    return blame;
                }
                current = root;
            }
            Some(Finding::Own(cause)) => {
                let Some(upstream) = find_failing_upstream(evidence, findings, cause, &visited)
                else {
                    let own = RootCause {
                        root: current,
                        reporter: current,
                        cause,
                    };
                    let deeper = blame.filter(|blame| blame.cause.depth > cause.depth);
                    return Some(deeper.unwrap_or(own));
                };
                blame = None;
                current = upstream;
            }
            Some(Finding::Resolved) | None => return blame,
        }
        visited.push(current.index);
    }
}

/// Returns the first of a cause's upstream containers that fails and has not been visited.
fn find_failing_upstream<'a>(
    evidence: &'a Evidence,
    findings: &Findings,
    cause: &Cause,
    visited: &[usize],
) -> Option<&'a ContainerEvidence> {
    let is_failing = |index: &usize| match findings.get(index) {
        Some(Finding::Own(cause)) => cause.depth > Depth::Outdated,
        Some(_) => true,
        None => false,
    };
    let mut upstream = cause.upstream.iter().copied();
    let index = upstream.find(|index| !visited.contains(index) && is_failing(index))?;
    evidence.containers.get(index)
}

/// A database and its client often log the same failure. Keeps the side that explains it better.
fn merge_database_and_client_findings(evidence: &Evidence, findings: &mut Findings) {
    for server in &evidence.containers {
        if !server.is_database() {
            continue;
        }
        for client in evidence.peers(server) {
            if !client.is_database() {
                merge_if_same_failure(server, client, findings);
            }
        }
    }
}

fn merge_if_same_failure(
    server: &ContainerEvidence,
    client: &ContainerEvidence,
    findings: &mut Findings,
) {
    let Some((_, server_error)) = cause_with_error(findings, server) else {
        return;
    };
    let Some((client_cause, client_error)) = cause_with_error(findings, client) else {
        return;
    };
    if !server_error.is_repeated_in(client_error) {
        return;
    }
    let server_has_root_cause = matches!(
        findings.get(&server.index),
        Some(Finding::Own(cause)) if cause.depth == Depth::Root
    );
    if server_has_root_cause || !server.is_up() {
        // At the lowest depth, the client's cause never outranks that of the server.
        let cause = client_cause.clone().with_depth(Depth::Outdated);
        findings.insert(client.index, cause.blame_on(server));
    } else {
        findings.remove(&server.index);
    }
}

fn cause_with_error<'f>(
    findings: &'f Findings,
    container: &ContainerEvidence,
) -> Option<(&'f Cause, &'f ReportedError)> {
    let cause = findings.get(&container.index)?.cause()?;
    Some((cause, cause.error.as_ref()?))
}
