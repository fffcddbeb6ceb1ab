//! Follows each container's trouble to its root.

use std::collections::BTreeMap;

use super::reported_error::ReportedError;
use super::rules::{Cause, Depth, Lead, judge};
use super::{ContainerEvidence, Evidence};

/// One root cause, with all that come of it.
pub struct Incident<'a> {
    pub root: &'a ContainerEvidence,
    pub cause: Cause,
    /// Whose error the cause holds.
    pub witness: &'a ContainerEvidence,
    pub sufferers: Vec<&'a ContainerEvidence>,
}

pub fn incidents(inquest: &Evidence) -> Vec<Incident<'_>> {
    let leads = inquest
        .containers
        .iter()
        .filter_map(|it| Some((it.index, judge(inquest, it)?)));
    let mut leads = BTreeMap::from_iter(leads);
    join_echoes(inquest, &mut leads);
    let mut found = BTreeMap::<usize, Incident<'_>>::new();
    for dossier in inquest
        .containers
        .iter()
        .filter(|it| leads.contains_key(&it.index))
    {
        let Some((root, witness, cause)) = root_of(inquest, &leads, dossier) else {
            continue;
        };
        let incident = found.entry(root.index).or_insert_with(|| Incident {
            root,
            cause: cause.clone(),
            witness,
            sufferers: Vec::new(),
        });
        // Among equals, what a container says of itself wins.
        if (cause.depth, witness.index == root.index)
            > (incident.cause.depth, incident.witness.index == root.index)
        {
            (incident.cause, incident.witness) = (cause.clone(), witness);
        }
        incident
            .sufferers
            .extend((dossier.index != root.index).then_some(dossier));
    }
    found.into_values().collect()
}

/// The root, who gave the cause, and that cause.
fn root_of<'a, 'l>(
    inquest: &'a Evidence,
    leads: &'l BTreeMap<usize, Lead>,
    start: &'a ContainerEvidence,
) -> Option<(&'a ContainerEvidence, &'a ContainerEvidence, &'l Cause)> {
    let (mut at, mut passed, mut last) = (start, vec![start.index], None);
    loop {
        match leads.get(&at.index) {
            Some(Lead::Blames(next, cause)) => {
                let culprit = inquest.containers.get(*next)?;
                let step = Some((culprit, at, cause));
                // A cause that was found in it needs no deeper one, and a ring has no end.
                if cause.depth == Depth::Root || passed.contains(next) {
                    return step;
                }
                passed.push(*next);
                (at, last) = (culprit, step);
            }
            Some(Lead::Own(own)) if let Some(culprit) = troubled(inquest, leads, own, &passed) => {
                passed.push(culprit.index);
                (at, last) = (culprit, None);
            }
            Some(Lead::Own(own)) => {
                return last
                    .filter(|(.., seen)| seen.depth > own.depth)
                    .or(Some((at, at, own)));
            }
            _ => return last,
        }
    }
}

/// The first of a cause's upstream containers that fails.
fn troubled<'a>(
    inquest: &'a Evidence,
    leads: &BTreeMap<usize, Lead>,
    cause: &Cause,
    passed: &[usize],
) -> Option<&'a ContainerEvidence> {
    let fails = |index: &&usize| match leads.get(index) {
        Some(Lead::Own(cause)) => cause.depth > Depth::Outdated,
        lead => lead.is_some(),
    };
    inquest.containers.get(
        *cause
            .upstream
            .iter()
            .filter(|it| !passed.contains(it))
            .find(fails)?,
    )
}

/// A database and its client log the same failure. The side that explains it better tells it.
fn join_echoes(inquest: &Evidence, leads: &mut BTreeMap<usize, Lead>) {
    fn told(lead: &Lead) -> Option<(&Cause, &ReportedError)> {
        let (Lead::Own(cause) | Lead::Blames(_, cause)) = lead else {
            return None;
        };
        Some((cause, cause.grievance.as_ref()?))
    }
    for server in inquest.containers.iter().filter(|it| it.is_database()) {
        for client in inquest
            .peers(server)
            .into_iter()
            .filter(|it| !it.is_database())
        {
            let [of_server, of_client] =
                [server, client].map(|it| leads.get(&it.index).and_then(told));
            let Some(((theirs, said), (own, heard))) = of_server.zip(of_client) else {
                continue;
            };
            let is_own_root = matches!(leads.get(&server.index), Some(Lead::Own(_)))
                && theirs.depth == Depth::Root;
            if !said.echoes(heard) {
                continue;
            } else if is_own_root || !server.is_up() {
                let seen = Cause {
                    depth: Depth::Outdated,
                    ..own.clone()
                };
                leads.insert(client.index, Lead::Blames(server.index, seen));
            } else {
                leads.remove(&server.index);
            }
        }
    }
}
