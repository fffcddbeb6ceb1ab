//! Writes the verdict on a host or a container in which no fault was found.

use super::container_heading;
use crate::base::{join_lines, join_words, labelled, text_if, truncate};
use crate::diagnosis::log::ErrorStatus;
use crate::diagnosis::reported_error::{ErrorSource, reported_errors};
use crate::diagnosis::rules::{EXIT_SIGKILL, EXIT_SIGTERM, was_stopped};
use crate::diagnosis::{ContainerEvidence, Evidence};

const MAX_NOTES: usize = 3;
const MAX_MESSAGE_LENGTH: usize = 160;

pub fn describe_healthy_host(evidence: &Evidence, verdict: &str) -> String {
    let containers = &evidence.containers;
    let running = containers
        .iter()
        .filter(|container| container.state().running)
        .count();
    let heading = format!(
        "{verdict}: {running} of {} containers running",
        containers.len()
    );
    let notes = containers.iter().filter_map(|container| {
        let note = describe_false_alarm(evidence, container)?;
        Some(join_words([container.name(), &note]))
    });
    join_lines([heading].into_iter().chain(notes.take(MAX_NOTES)))
}

pub fn describe_healthy_container(
    evidence: &Evidence,
    container: &ContainerEvidence,
    verdict: &str,
) -> String {
    // Podman records no error for a start that failed, so such a container may not be healthy.
    let verdict = if container.state().status == "created" {
        "it has never run"
    } else {
        verdict
    };
    let mut headline = format!("{}: {verdict}", container_heading(evidence, container));
    if let Some(ports) = container.describe_listening_ports() {
        headline += &format!("; it listens on {ports}");
        if container.published_ports().is_empty() {
            headline += ", and publishes none";
        }
    }

    let has_container = |service: &str| {
        evidence
            .containers_named(service)
            .any(|other| other.shares_project(container))
    };
    let missing_dependencies = container
        .labels()
        .dependencies()
        .map(|(service, _)| service)
        .filter(|service| !has_container(service));
    join_lines([
        join_words([headline]),
        labelled("it", describe_false_alarm(evidence, container)),
        labelled("no container for what it depends on:", missing_dependencies),
    ])
}

/// Describes an exit code or a logged error that may look like a fault, but is none.
/// The text is a sentence without its subject.
fn describe_false_alarm(evidence: &Evidence, container: &ContainerEvidence) -> Option<String> {
    let code = container.state().exit_code;
    if was_stopped(container) && ![0, EXIT_SIGTERM].contains(&code) {
        let or_killed = text_if(
            code == EXIT_SIGKILL,
            ", or killed when it did not stop in time",
        );
        return Some(format!("has exit {code} from being stopped{or_killed}"));
    }
    if !container.is_up() {
        return None;
    }

    let error = reported_errors(evidence, container)
        .into_iter()
        .find(|error| error.source != ErrorSource::HealthCheck && error.is_error)?;
    let timing = error.timing.unwrap_or_default();
    let summary = match (error.source, error.status) {
        (ErrorSource::PreviousRun, _) => {
            "was restarted after an error, and has run well since".into()
        }
        (_, ErrorStatus::Doubtful) => {
            format!("logged an error that is probably harmless ({timing})")
        }
        (_, ErrorStatus::Old) => format!("logged an error, and no success since ({timing})"),
        _ => format!("logged an error that has not come back ({timing})"),
    };
    Some(format!(
        "{summary}: {}",
        truncate(&error.message, MAX_MESSAGE_LENGTH)
    ))
}
