//! The rules that find out what is wrong with one container.
//!
//! A rule is a function that checks one kind of evidence against the container, or against one of
//! its errors. It returns `None` if it does not apply. This module tries the rules in order of
//! priority, and the first result is the container's [`Finding`].

mod connection;
mod drift;
mod exit;
mod finding;
mod follow_up;
mod limits;
mod login;
mod network;
mod paths;
mod ports;
mod program;
mod settings;
mod upstream;

pub use exit::{EXIT_SIGKILL, EXIT_SIGTERM, server_port, was_stopped};
pub use finding::{Cause, Depth, Finding};
pub use follow_up::{FollowUpProbes, follow_up_probes};

use super::log::ErrorStatus;
use super::reported_error::{ErrorSource, ReportedError, reported_errors};
use super::symptom::Symptom;
use super::{ContainerEvidence, Evidence};
use crate::base::text_if;
use crate::render::container::has_problem;

/// The container that is being diagnosed, together with the evidence on all the others.
#[derive(Clone, Copy)]
struct Subject<'a> {
    evidence: &'a Evidence,
    container: &'a ContainerEvidence,
}

impl<'a> Subject<'a> {
    /// Returns another container of the same evidence as a subject.
    fn with_container(self, container: &'a ContainerEvidence) -> Self {
        Self { container, ..self }
    }

    fn peers(self) -> Vec<&'a ContainerEvidence> {
        self.evidence.peers(self.container)
    }

    fn errors(self) -> Vec<ReportedError> {
        reported_errors(self.evidence, self.container)
    }

    /// Whether its state alone shows a problem, such as a failed exit or an unhealthy status.
    fn has_bad_state(self) -> bool {
        has_problem(&self.container.inspect, self.evidence.now.as_second())
    }

    /// Whether it is not running through no fault of its own: it was stopped, has finished its job,
    /// or has never been started.
    fn is_cleanly_stopped(self) -> bool {
        let has_clean_exit = !self.container.state().running && !self.has_bad_state();
        was_stopped(self.container) || (has_clean_exit && exit::check_early_exit(self).is_none())
    }
}

/// Applies the rules to a container. Returns `None` if nothing is wrong with it.
pub fn diagnose_container(evidence: &Evidence, container: &ContainerEvidence) -> Option<Finding> {
    if !container.is_examined {
        return None;
    }
    let subject = Subject {
        evidence,
        container,
    };
    if subject.is_cleanly_stopped() {
        return upstream::check_blocked_start(subject);
    }

    let failure = find_failure(subject);
    let Some(outdated) = drift::check_outdated(subject) else {
        return failure;
    };
    match failure {
        Some(Finding::Own(cause)) => Some(Finding::Own(add_outdated_note(cause, outdated))),
        Some(Finding::Blames { .. }) => failure,
        Some(Finding::Resolved) | None => Some(Finding::Own(outdated)),
    }
}

/// An edit that is not applied yet may already be the fix, so applying it becomes the next step.
fn add_outdated_note(mut cause: Cause, outdated: Cause) -> Cause {
    if cause.has_explanation() || !cause.upstream.is_empty() {
        cause.details.insert(0, format!("also, {}", outdated.text));
    } else {
        cause.text = format!("it fails, perhaps because {}", outdated.text);
    }
    cause.next_step = outdated.next_step;
    cause
}

fn find_failure(subject: Subject<'_>) -> Option<Finding> {
    let mut errors = subject.errors();

    // These causes make the errors beside the point.
    let decisive = exit::check_engine_state(subject)
        .or_else(|| program::check_command(subject))
        .map(Finding::Own)
        .or_else(|| network::check_shared_namespace(subject));
    if let Some(finding) = decisive {
        return Some(finding.with_error(errors.into_iter().find(ReportedError::is_active)));
    }

    let mut is_previous_error_resolved = false;
    // A resolved error is removed from `errors` with those that were logged with it, so the loop
    // goes over a copy and skips the removed ones.
    for error in errors.clone() {
        let was_dropped = errors.iter().all(|remaining| remaining.text != error.text);
        if was_dropped {
            continue;
        }
        match explain_error(subject, &error) {
            Some(Finding::Resolved) => {
                if error.source == ErrorSource::PreviousRun {
                    is_previous_error_resolved = true;
                }
                errors.retain(|other| !other.was_logged_with(&error));
            }
            Some(finding) => return Some(finding.with_error(Some(error))),
            None => {}
        }
    }

    let has_recovered = exit::has_recovered(subject.container, is_previous_error_resolved);
    errors.retain(ReportedError::is_active);
    if has_recovered {
        errors.retain(|error| error.source != ErrorSource::PreviousRun);
    }
    find_unexplained_failure(subject, errors, has_recovered)
}

/// Applies the rules that remain once none has explained any of the active `errors`.
fn find_unexplained_failure(
    subject: Subject<'_>,
    errors: Vec<ReportedError>,
    has_recovered: bool,
) -> Option<Finding> {
    let container = subject.container;
    let observed = limits::check_usage(container)
        .or_else(|| paths::check_dir_mounted_as_file(container))
        .or_else(|| drift::check_stale_mount(container))
        .or_else(|| ports::check_published_ports(container));
    if let Some(cause) = observed {
        return Some(Finding::Own(cause).with_error(errors.into_iter().next()));
    }

    if let Some((error, other_errors)) = errors.split_first() {
        if let Some(finding) = upstream::check_ambiguous_name(subject, error) {
            return Some(finding);
        }
        let cause = unexplained_cause(subject, error, other_errors);
        return Some(upstream::attribute_error(subject, error, cause));
    }
    if subject.has_bad_state() && !has_recovered {
        return Some(Finding::Own(exit::describe_exit(container)));
    }
    exit::check_early_exit(subject)
        .map(Finding::Own)
        .or_else(|| network::check_configured_endpoints(subject))
        .or_else(|| upstream::check_dependencies(subject))
        .or_else(|| ports::check_nothing_listens(subject).map(Finding::Own))
}

fn explain_error(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    if error.source == ErrorSource::HealthCheck {
        return ports::explain_failed_health_check(subject, error);
    }
    match error.status {
        // It is no longer being logged, but what the program could not reach may still be unreachable.
        ErrorStatus::Old | ErrorStatus::Ceased | ErrorStatus::Noise => {
            network::explain_error(subject, error).filter(|finding| !finding.is_resolved())
        }
        ErrorStatus::Doubtful if subject.container.is_up() => {
            explain_doubtful_error(subject, error)
        }
        // A doubtful error of a container that is down may be what ended it.
        ErrorStatus::Doubtful | ErrorStatus::Active => explain_active_error(subject, error),
    }
}

fn explain_active_error(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    let container = subject.container;
    limits::explain_error(container, error)
        .map(Finding::Own)
        .or_else(|| limits::explain_connection_limit(subject, error))
        .or_else(|| login::explain_error(subject, error))
        .or_else(|| settings::explain_stray_characters(container, error).map(Finding::Own))
        .or_else(|| network::explain_proxy(subject, error))
        .or_else(|| network::explain_error(subject, error))
        .or_else(|| paths::explain_error(subject, error).map(Finding::Own))
        .or_else(|| settings::explain_unset_variable(container, error).map(Finding::Own))
        .or_else(|| settings::explain_missing_privilege(container, error).map(Finding::Own))
}

/// Tries only the rules that confirm an error with other evidence.
fn explain_doubtful_error(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    let finding = limits::explain_error(subject.container, error)
        .map(Finding::Own)
        .or_else(|| network::explain_error(subject, error));
    // That a file is really missing does not show that the program needs it.
    if finding.is_some() || error.has(Symptom::Missing) {
        return finding;
    }
    paths::explain_error(subject, error).map(Finding::Own)
}

/// Returns a cause that consists of the error itself, with details that may help to understand it.
fn unexplained_cause(
    subject: Subject<'_>,
    error: &ReportedError,
    other_errors: &[ReportedError],
) -> Cause {
    let container = subject.container;
    let failed_health_check = other_errors
        .iter()
        .find(|other| other.source == ErrorSource::HealthCheck);
    let mut details = vec![
        exit::describe_previous_exit(container),
        failed_health_check
            .map(ReportedError::line)
            .unwrap_or_default(),
        text_if(
            error.source == ErrorSource::AccessLog,
            "its log does not say why",
        ),
    ];
    details.extend(settings::related_settings(subject, error));
    Cause {
        text: String::new(),
        error: Some(error.clone()),
        details,
        next_step: text_if(
            error.source != ErrorSource::Engine,
            format!("docker logs --tail 40 {}", container.name()),
        ),
        depth: Depth::Surface,
        upstream: Vec::new(),
    }
}

/// Of the capture groups in two alternatives of a regex, returns the one that has matched.
fn matched_group([first, second]: [&str; 2]) -> &str {
    if first.is_empty() { second } else { first }
}
