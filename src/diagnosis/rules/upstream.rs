//! The containers that one needs, and how they fare.

use super::{Cause, Depth, Lead, Suspect, ending, network};
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::{ErrorSource, ReportedError};
use crate::diagnosis::symptom::NETWORK;

/// Compose creates a service, and leaves it so if what it waits for fails.
pub fn unstarted(suspect: Suspect<'_>) -> Option<Lead> {
    let is_waiting = suspect.dossier.container.state.status == "created";
    let is_wrong = |it: &&ContainerEvidence| {
        Suspect {
            dossier: it,
            ..suspect
        }
        .is_wrong()
            && !ending::was_stopped(it)
    };
    let is_hook = |it: &&ContainerEvidence| {
        it.container.config.labels.hook().is_some() && it.shares_project(suspect.dossier)
    };
    let hooks = suspect
        .inquest
        .called(suspect.dossier.host_name())
        .filter(is_hook);
    let culprit = hooks
        .chain(dependencies(suspect))
        .find(is_wrong)
        .filter(|_| is_waiting)?;
    down(suspect, culprit)
}

/// Two services that answer to a name which it needs, so that its calls go now to one and now to the other.
pub fn namesakes(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Lead> {
    let Suspect { inquest, dossier } = suspect;
    let needed = dossier
        .container
        .config
        .labels
        .dependencies()
        .map(|it| it.0.to_owned());
    let pair = |name: String| {
        let mut near = inquest
            .called(&name)
            .filter(|it| it.is_up() && it.shares_named_network(dossier));
        let one = near.next()?;
        let other = near.find(|it| it.host_name() != one.host_name() || !it.shares_project(one))?;
        Some(format!(
            "it needs {name}, a name or alias that both {} and {} have, so calls go to either",
            one.name(),
            other.name()
        ))
    };
    let text = dossier
        .dials()
        .into_iter()
        .map(|it| it.host)
        .chain(needed)
        .find_map(pair)?;
    Cause {
        grievance: Some(grievance.clone()),
        ..Cause::new(text, "give each a name of its own")
    }
    .own()
}

/// For an error with no cause of its own, which another container's trouble may account for.
pub fn account_for(
    suspect: Suspect<'_>,
    grievance: &ReportedError,
    mut own: Cause,
) -> Option<Lead> {
    let Suspect { inquest, dossier } = suspect;
    // A mistake in its own code is not another's doing.
    if pattern!(
        r"(?-u)\b(?:Type|Name|Syntax|Attribute|Reference|Import|Key|Value|ZeroDivision)Error"
    )
    .is_match(&grievance.message)
    {
        return own.own();
    } else if let Some(mut lead) = down_dependency(suspect) {
        lead.witness(Some(grievance.clone()));
        return Some(lead);
    }
    let passes_on = grievance.mouth != ErrorSource::Log
        || grievance.has(&NETWORK)
        || pattern!(r"(?-u)\b50[0-4]\b").is_match(&grievance.message);
    let dials = network::dialed(suspect, grievance)
        .into_iter()
        .chain(dossier.dials());
    let dialed = Vec::from_iter(dials.flat_map(|it| inquest.called(&it.host)));
    let peers = inquest.peers(dossier);
    // A library's error carries the name of the server that it talks to.
    let is_named = |peer: &&ContainerEvidence| {
        let program = peer
            .argv
            .iter()
            .filter_map(|it| it.split(['-', ' ']).next())
            .filter(|it| it.len() > 3);
        let mut names = program
            .filter(|_| peer.is_database())
            .take(2)
            .chain([peer.host_name()]);
        names.any(|name| {
            grievance
                .text
                .split(|c: char| !c.is_alphanumeric())
                .any(|it| it.eq_ignore_ascii_case(name))
        })
    };
    let needed = dialed
        .into_iter()
        .chain(dependencies(suspect))
        .filter(|it| passes_on || it.is_database());
    let upstream = needed.chain(peers.iter().copied().filter(is_named));
    own.upstream = upstream
        .map(|it| it.index)
        .filter(|it| peers.iter().any(|peer| peer.index == *it))
        .collect();
    own.own()
}

pub fn dependencies(suspect: Suspect<'_>) -> Vec<&ContainerEvidence> {
    let Suspect { inquest, dossier } = suspect;
    let services = dossier.container.config.labels.dependencies();
    let named = services.flat_map(|(service, _)| inquest.called(service));
    named
        .filter(|it| it.shares_project(dossier) && !it.container.config.labels.is_one_off())
        .collect()
}

/// A job that has ended well is not down, and neither is a service with a replica left.
pub fn down_dependency(suspect: Suspect<'_>) -> Option<Lead> {
    let all = dependencies(suspect);
    let is_down = |it: &&&ContainerEvidence| {
        let peer = Suspect {
            dossier: it,
            ..suspect
        };
        let is_served = all
            .iter()
            .any(|other| other.host_name() == it.host_name() && other.is_up());
        let is_a_server = !it.container.config.exposed_ports.is_empty();
        !is_served
            && (ending::was_stopped(it) || peer.is_wrong() || is_a_server && !peer.is_at_rest())
    };
    down(suspect, all.iter().find(is_down)?)
}

pub fn down(suspect: Suspect<'_>, target: &ContainerEvidence) -> Option<Lead> {
    let how = match target.container.state.status.as_str() {
        "created" => "it was never started",
        _ if ending::was_stopped(target) => "it was stopped",
        _ => "it is not running",
    };
    let text = format!("{how}, and {} needs it", suspect.dossier.name());
    let cause = Cause::new(text, format!("docker start {}", target.name()));
    cause.at(Depth::Surface).of(target)
}
