//! Rules about the other containers that a container depends on.

use super::{Cause, Depth, Finding, Subject, network, was_stopped};
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::{ErrorSource, ReportedError};
use crate::diagnosis::symptom::NETWORK_SYMPTOMS;

/// Compose creates a service's container, but never starts it if a hook or a dependency fails.
pub fn check_blocked_start(subject: Subject<'_>) -> Option<Finding> {
    let Subject {
        evidence,
        container,
    } = subject;
    if container.state().status != "created" {
        return None;
    }
    let hooks = evidence
        .containers_named(container.host_name())
        .filter(|other| other.labels().hook().is_some() && other.shares_project(container));
    let culprit = hooks
        .chain(dependencies(subject))
        .find(|other| subject.with_container(other).has_bad_state() && !was_stopped(other))?;
    Some(blame_for_being_down(subject, culprit))
}

/// Applies if a name that the subject needs belongs to two services, so that calls go to either.
pub fn check_ambiguous_name(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    let container = subject.container;
    let configured_hosts = container
        .configured_endpoints()
        .into_iter()
        .map(|endpoint| endpoint.host);
    let dependencies = container
        .labels()
        .dependencies()
        .map(|(service, _)| service.to_owned());
    let text = configured_hosts
        .chain(dependencies)
        .find_map(|name| describe_name_clash(subject, &name))?;
    let cause = Cause::new(text, "give each a name of its own");
    Some(Finding::Own(cause).with_error(Some(error.clone())))
}

fn describe_name_clash(subject: Subject<'_>, name: &str) -> Option<String> {
    let mut reachable = subject
        .evidence
        .containers_named(name)
        .filter(|other| other.is_up() && other.shares_named_network(subject.container));
    let first = reachable.next()?;
    // The replicas of one service are meant to share its name.
    let second = reachable
        .find(|other| other.host_name() != first.host_name() || !other.shares_project(first))?;
    Some(format!(
        "it needs {name}, a name or alias that both {} and {} have, so calls go to either",
        first.name(),
        second.name()
    ))
}

/// Decides whether another container may account for an error that no rule explains.
///
/// If a dependency is down, it gets the blame. Otherwise the result is `cause`, with the containers
/// that may be behind it as its `upstream`.
pub fn attribute_error(subject: Subject<'_>, error: &ReportedError, mut cause: Cause) -> Finding {
    // A bug in its own code is not the fault of another container.
    let programming_error = pattern!(
        r"(?-u)\b(?:Type|Name|Syntax|Attribute|Reference|Import|Key|Value|ZeroDivision)Error"
    );
    if programming_error.is_match(&error.message) {
        return Finding::Own(cause);
    }
    if let Some(finding) = check_dependencies(subject) {
        return finding.with_error(Some(error.clone()));
    }
    cause.upstream = find_possible_origins(subject, error);
    Finding::Own(cause)
}

/// Returns the indices of the peers in which the error may originate, the likeliest first.
fn find_possible_origins(subject: Subject<'_>, error: &ReportedError) -> Vec<usize> {
    let Subject {
        evidence,
        container,
    } = subject;
    // Such an error can come from any server. Any other is only traced to a database.
    let may_be_passed_on = error.source != ErrorSource::Log
        || error.has_any(&NETWORK_SYMPTOMS)
        || pattern!(r"(?-u)\b50[0-4]\b").is_match(&error.message);
    let needed = network::find_endpoint_in_error(subject, error)
        .into_iter()
        .chain(container.configured_endpoints())
        .flat_map(|endpoint| evidence.containers_named(&endpoint.host))
        .chain(dependencies(subject))
        .filter(|server| may_be_passed_on || server.is_database());

    let peers = subject.peers();
    let mentioned = peers
        .iter()
        .copied()
        .filter(|peer| is_mentioned_in(error, peer));
    needed
        .chain(mentioned)
        .map(|server| server.index)
        .filter(|index| peers.iter().any(|peer| peer.index == *index))
        .collect()
}

/// Whether the error contains the peer's host name or, for a database, the name of its program.
/// A client library's errors often carry the name of the server that it talks to.
fn is_mentioned_in(error: &ReportedError, peer: &ContainerEvidence) -> bool {
    let mut names = vec![peer.host_name()];
    if peer.is_database() {
        // This gives `redis` for `redis-server`. The first argument may be an entrypoint script.
        let first_words = peer
            .argv
            .iter()
            .filter_map(|argument| argument.split(['-', ' ']).next());
        names.extend(first_words.filter(|word| word.len() > 3).take(2));
    }
    let mut words = error
        .text
        .split(|character: char| !character.is_alphanumeric());
    words.any(|word| names.iter().any(|name| word.eq_ignore_ascii_case(name)))
}

/// Returns the containers of the services in the subject's `depends_on`.
pub fn dependencies(subject: Subject<'_>) -> Vec<&ContainerEvidence> {
    let Subject {
        evidence,
        container,
    } = subject;
    container
        .labels()
        .dependencies()
        .flat_map(|(service, _)| evidence.containers_named(service))
        .filter(|other| other.shares_project(container) && !other.labels().is_one_off())
        .collect()
}

/// Blames the first dependency that is down.
///
/// A job that has finished cleanly is not down, and neither is a service with a replica that is up.
pub fn check_dependencies(subject: Subject<'_>) -> Option<Finding> {
    let dependencies = dependencies(subject);
    let has_replica_up = |service: &str| {
        dependencies
            .iter()
            .any(|replica| replica.host_name() == service && replica.is_up())
    };
    let has_failed_or_was_stopped = |container: &ContainerEvidence| {
        let dependency = subject.with_container(container);
        let is_server = !container.config().exposed_ports.is_empty();
        was_stopped(container)
            || dependency.has_bad_state()
            || (is_server && !dependency.is_cleanly_stopped())
    };
    let culprit = dependencies.iter().find(|container| {
        !has_replica_up(container.host_name()) && has_failed_or_was_stopped(container)
    })?;
    Some(blame_for_being_down(subject, culprit))
}

/// Returns the finding that the subject fails because `target` is not running.
pub fn blame_for_being_down(subject: Subject<'_>, target: &ContainerEvidence) -> Finding {
    let state = if target.state().status == "created" {
        "it was never started"
    } else if was_stopped(target) {
        "it was stopped"
    } else {
        "it is not running"
    };
    let text = format!("{state}, and {} needs it", subject.container.name());
    Cause::new(text, format!("docker start {}", target.name()))
        .with_depth(Depth::Surface)
        .blame_on(target)
}
