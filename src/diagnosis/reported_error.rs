//! A container's errors in one form, whether they come from its log, its health check or the engine.

use jiff::Timestamp;

use super::log::{ErrorStatus, LoggedError};
use super::symptom::{Symptom, find_symptoms};
use super::{ContainerEvidence, Evidence};
use crate::base::truncate;
use crate::base::units::format_age;
use crate::render::container::has_problem;
use crate::render::diagnosis::engine_cause;

/// Errors that were logged closer together than this describe one event.
const SAME_EVENT_MILLIS: i128 = 500;
/// Two errors that have this many consecutive words in common describe the same failure.
const SHARED_WORDS: usize = 4;
const MAX_HEALTH_CHECK_LENGTH: usize = 160;

#[derive(Clone, Debug)]
pub struct ReportedError {
    pub source: ErrorSource,
    /// What the report puts before the message, such as `logged x3, last 2s ago`.
    pub heading: String,
    /// How often and when it was logged, such as `x3, last 2s ago`. It is `None` if the error is
    /// not from a log, or the container is not up.
    pub timing: Option<String>,
    /// The one line that is shown.
    pub message: String,
    /// The full text, in which the rules search for addresses and paths.
    pub text: String,
    /// The application's innermost stack frame, or empty.
    pub frame: String,
    pub symptoms: Vec<Symptom>,
    pub status: ErrorStatus,
    /// `None` if the error is not from a log.
    pub last_logged_at: Option<Timestamp>,
    /// False for a log record that has a symptom, but is only a warning or has no level.
    pub is_error: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorSource {
    /// The engine could not start the container.
    Engine,
    Log,
    AccessLog,
    /// The log of the run before the last restart.
    PreviousRun,
    HealthCheck,
}

impl ReportedError {
    fn from_message(
        source: ErrorSource,
        heading: String,
        message: &str,
        status: ErrorStatus,
    ) -> Self {
        Self {
            source,
            heading,
            timing: None,
            message: message.into(),
            text: message.into(),
            frame: String::new(),
            symptoms: find_symptoms(message),
            status,
            last_logged_at: None,
            is_error: true,
        }
    }

    fn from_log(evidence: &Evidence, container: &ContainerEvidence, error: &LoggedError) -> Self {
        let timing = container.is_up().then(|| describe_timing(evidence, error));
        let heading = match &timing {
            Some(timing) => format!("logged {timing}"),
            None => "logged".into(),
        };
        let source = if error.is_access {
            ErrorSource::AccessLog
        } else {
            ErrorSource::Log
        };
        Self {
            source,
            heading,
            timing,
            message: error.record.message.clone(),
            text: error.record.text.clone(),
            frame: error.record.frame.clone(),
            symptoms: error.symptoms.clone(),
            status: error.status,
            last_logged_at: Some(error.last_logged_at),
            is_error: error.is_error,
        }
    }

    /// Returns `None` unless the container's last health check failed.
    fn from_health_check(container: &ContainerEvidence) -> Option<Self> {
        let output = container.health_check_output.as_ref()?;
        let command = truncate(&container.health_check, MAX_HEALTH_CHECK_LENGTH);
        let failures = container.state().health.failing_streak.max(1);
        let heading = format!("health check `{command}` failed x{failures}");
        let status = if container.is_unhealthy() {
            ErrorStatus::Active
        } else {
            ErrorStatus::Doubtful
        };
        Some(Self::from_message(
            ErrorSource::HealthCheck,
            heading,
            output,
            status,
        ))
    }

    pub fn is_active(&self) -> bool {
        self.status == ErrorStatus::Active
    }

    pub fn has(&self, symptom: Symptom) -> bool {
        self.symptoms.contains(&symptom)
    }

    pub fn has_any(&self, symptoms: &[Symptom]) -> bool {
        symptoms.iter().any(|symptom| self.has(*symptom))
    }

    /// Whether it comes from the log of a run that has ended, with no restart since.
    pub fn is_from_stopped_container_log(&self) -> bool {
        matches!(self.source, ErrorSource::Log | ErrorSource::AccessLog) && self.timing.is_none()
    }

    /// Whether both errors were logged at nearly the same time, as parts of one event.
    pub fn was_logged_with(&self, other: &Self) -> bool {
        let Some((time, other_time)) = self.last_logged_at.zip(other.last_logged_at) else {
            return false;
        };
        time.duration_since(other_time).abs().as_millis() < SAME_EVENT_MILLIS
    }

    /// Whether `other` repeats part of this error's message, as a client repeats its server's error.
    pub fn is_repeated_in(&self, other: &Self) -> bool {
        let words: Vec<&str> = self.message.split_whitespace().collect();
        words
            .windows(SHARED_WORDS)
            .any(|phrase| other.text.contains(&phrase.join(" ")))
    }

    /// Returns the heading and the message as one line of the report.
    pub fn line(&self) -> String {
        format!("{}: {}", self.heading, self.message)
    }
}

/// Returns all of a container's errors, the most informative first.
pub fn reported_errors(evidence: &Evidence, container: &ContainerEvidence) -> Vec<ReportedError> {
    let state = container.state();
    if !state.error.is_empty() && !container.is_up() {
        return vec![ReportedError::from_message(
            ErrorSource::Engine,
            "start error".into(),
            engine_cause(&state.error),
            ErrorStatus::Active,
        )];
    }

    let logged = container.log.errors.iter();
    let mut errors: Vec<ReportedError> = logged
        .map(|error| ReportedError::from_log(evidence, container, error))
        .collect();
    errors.extend(ReportedError::from_health_check(container));

    // A container in a restart loop may have only just started, and not have failed again yet.
    let may_be_in_restart_loop = state.running
        && container.inspect.restart_count > 0
        && has_problem(&container.inspect, evidence.now.as_second());
    if may_be_in_restart_loop && let Some(error) = &container.log.previous_run_error {
        errors.push(ReportedError {
            heading: "its last run logged".into(),
            source: ErrorSource::PreviousRun,
            ..ReportedError::from_log(evidence, container, error)
        });
    }
    errors.sort_by_key(|error| (error.status, error.source == ErrorSource::AccessLog));
    errors
}

fn describe_timing(evidence: &Evidence, error: &LoggedError) -> String {
    let elapsed = format_age(evidence.seconds_since(error.last_logged_at));
    if error.count > 1 {
        format!("x{}, last {elapsed} ago", error.count)
    } else {
        format!("{elapsed} ago")
    }
}
