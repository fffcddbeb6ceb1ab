//! Writes the answer of `docker why`.
//!
//! It has one text for each incident, then a verdict on the containers that are in no incident,
//! then a line for each check that was not possible.

mod healthy;
mod incident;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use self::healthy::{describe_healthy_container, describe_healthy_host};
use self::incident::describe_incident;
use super::chain::{Incident, find_incidents};
use super::log::ErrorStatus;
use super::rules::Depth;
use super::{ContainerEvidence, Evidence};
use crate::base::{join_lines, join_words, labelled, plural};
use crate::render::container::{state, title};

/// In a report on the host, this many incidents get details and a next step. The rest get only a cause.
const MAX_FULL_INCIDENTS: usize = 3;
const MAX_NAMES: usize = 6;

/// Which containers a report is about.
#[derive(Clone, Copy, PartialEq)]
pub enum ReportScope<'a> {
    /// Everything that is wrong on the host.
    Host,
    /// A verdict on each of the containers with these IDs.
    Named(&'a [&'a str]),
    /// The containers with these IDs are known to have failed, so none is reported as healthy.
    Failed(&'a [&'a str]),
}

impl ReportScope<'_> {
    fn includes(self, container: &ContainerEvidence) -> bool {
        match self {
            Self::Host => true,
            Self::Named(ids) | Self::Failed(ids) => ids.contains(&container.inspect.id.as_str()),
        }
    }

    fn is_named(self) -> bool {
        matches!(self, Self::Named(_))
    }
}

/// An incident that also stands for similar ones, such as those of the other replicas of a service.
struct IncidentGroup<'a> {
    incident: Incident<'a>,
    /// The roots of the similar incidents.
    similar: Vec<&'a ContainerEvidence>,
}

/// Returns the report as a list of texts.
///
/// Pass false for `is_whole_answer` if something else is known to be wrong, such as a swarm
/// service. The report then never says that nothing is wrong on the host.
pub fn report(evidence: &Evidence, scope: ReportScope<'_>, is_whole_answer: bool) -> Vec<String> {
    let incidents = select_incidents(evidence, scope);
    let in_incidents: BTreeSet<usize> = incidents
        .iter()
        .flat_map(Incident::containers)
        .map(|container| container.index)
        .collect();
    let groups = group_similar_incidents(incidents, scope);
    let mut texts = describe_groups(evidence, &groups, scope);

    let in_scope: Vec<&ContainerEvidence> = evidence
        .containers
        .iter()
        .filter(|container| scope.includes(container))
        .collect();
    let unchecked = describe_unchecked(&in_scope);
    let has_old_error = in_scope
        .iter()
        .any(|container| container.log.has_error_with_status(ErrorStatus::Old));
    let is_certain = unchecked.is_empty() && !has_old_error;
    let verdict = match scope {
        ReportScope::Failed(_) => "no cause found",
        _ if !is_certain => "no fault found",
        ReportScope::Host => "nothing is wrong",
        ReportScope::Named(_) if groups.is_empty() => "nothing wrong",
        ReportScope::Named(_) => "nothing wrong in itself",
    };

    if scope != ReportScope::Host {
        for container in in_scope {
            if !in_incidents.contains(&container.index) {
                texts.push(describe_healthy_container(evidence, container, verdict));
            }
        }
    } else if groups.is_empty() && is_whole_answer {
        texts.push(describe_healthy_host(evidence, verdict));
    } else if groups.len() > MAX_FULL_INCIDENTS {
        let brief_count = groups.len() - MAX_FULL_INCIDENTS;
        texts.push(format!(
            "[the last {brief_count} in brief; docker why NAME says more]"
        ));
    }
    texts.extend(unchecked);
    texts
}

/// Returns the incidents to report, the most urgent first.
fn select_incidents<'a>(evidence: &'a Evidence, scope: ReportScope<'_>) -> Vec<Incident<'a>> {
    let mut incidents = find_incidents(evidence);
    let is_in_scope = |incident: &Incident<'_>| {
        incident
            .containers()
            .any(|container| scope.includes(container))
    };
    // A user who asks about a healthy container may be seeing the fault of another, such as its proxy.
    let includes_neighbours = scope.is_named() && !incidents.iter().any(is_in_scope);
    incidents.retain(|incident| {
        let is_failing_now =
            incident.root.state().running && incident.cause.depth > Depth::Outdated;
        is_in_scope(incident) || (includes_neighbours && is_failing_now)
    });

    // What fails now comes before what failed long ago, and that before what is only out of date.
    incidents.sort_by_key(|incident| {
        let has_failed = incident.cause.error.is_some() || incident.cause.depth == Depth::Root;
        let is_current = incident
            .containers()
            .any(|container| container.state().running);
        Reverse((has_failed, is_current, incident.root.finished_at()))
    });
    incidents
}

/// Merges each incident that affects no other container into an earlier one that differs only in
/// numbers. Nothing is merged if the user has named the containers.
fn group_similar_incidents<'a>(
    incidents: Vec<Incident<'a>>,
    scope: ReportScope<'_>,
) -> Vec<IncidentGroup<'a>> {
    let mut groups: Vec<IncidentGroup<'a>> = Vec::new();
    let mut first_positions = BTreeMap::new();
    for incident in incidents {
        let state = incident.root.state();
        let key = (
            text_without_numbers(&incident),
            &state.status,
            state.exit_code,
        );
        let position = *first_positions.entry(key).or_insert(groups.len());
        let may_merge = !scope.is_named() && incident.affected.is_empty();
        match groups.get_mut(position) {
            Some(group) if may_merge => group.similar.push(incident.root),
            _ => groups.push(IncidentGroup {
                incident,
                similar: Vec::new(),
            }),
        }
    }
    groups
}

fn text_without_numbers(incident: &Incident<'_>) -> String {
    let cause = &incident.cause;
    let mut parts: Vec<&String> = cause.error.iter().map(|error| &error.message).collect();
    parts.push(&cause.text);
    // Without an error, only the last log line in the details tells one exit from another.
    if !incident.root.state().running {
        parts.extend(&cause.details);
    }
    join_words(parts).replace(char::is_numeric, "")
}

fn describe_groups(
    evidence: &Evidence,
    groups: &[IncidentGroup<'_>],
    scope: ReportScope<'_>,
) -> Vec<String> {
    let mut texts = Vec::new();
    for (position, group) in groups.iter().enumerate() {
        let is_full = position < MAX_FULL_INCIDENTS || scope != ReportScope::Host;
        texts.push(join_lines([
            describe_incident(evidence, &group.incident, is_full),
            labelled("likewise:", [list_names(&group.similar)]),
        ]));
    }
    texts
}

/// Returns one line for each check that was not possible, with the containers that it applies to.
fn describe_unchecked(containers: &[&ContainerEvidence]) -> Vec<String> {
    let mut by_check = BTreeMap::<&str, Vec<&ContainerEvidence>>::new();
    for container in containers {
        for check in &container.unchecked {
            by_check.entry(check).or_default().push(container);
        }
    }
    let mut lines = Vec::new();
    for (check, containers) in by_check {
        let names = if containers.len() > MAX_NAMES {
            plural(containers.len(), "container")
        } else {
            list_names(&containers)
        };
        lines.push(join_words([format!("not checked in {names}: {check}")]));
    }
    lines
}

/// Returns a container's name and state, such as `web up 24h`.
fn container_heading(evidence: &Evidence, container: &ContainerEvidence) -> String {
    join_words([
        title(&container.inspect),
        state(&container.inspect, evidence.now.as_second()),
    ])
}

fn list_names(containers: &[&ContainerEvidence]) -> String {
    let mut words: Vec<String> = containers
        .iter()
        .take(MAX_NAMES)
        .map(|container| container.name().to_owned())
        .collect();
    if containers.len() > MAX_NAMES {
        words.push(format!("and {} more", containers.len() - MAX_NAMES));
    }
    join_words(words)
}
