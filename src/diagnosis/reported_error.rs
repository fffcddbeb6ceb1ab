//! What a container complains of, wherever that was said: in its log, by its health check or by the engine.

use jiff::Timestamp;

use super::log::{ErrorStatus, LoggedError};
use super::symptom::{Symptom, symptoms};
use super::{ContainerEvidence, Evidence};
use crate::base::units::age;
use crate::base::{text_if, truncate};
use crate::render::container::has_problem;
use crate::render::diagnosis::engine_cause;

#[derive(Clone, Debug)]
pub struct ReportedError {
    /// Who said it, how often and when, such as `logged x3, last 2s ago`.
    pub heading: String,
    pub message: String,
    /// All of it, in which to look for addresses and paths.
    pub text: String,
    pub frame: String,
    pub symptoms: Vec<Symptom>,
    pub tense: ErrorStatus,
    /// When it was last logged.
    pub at: Option<Timestamp>,
    pub is_error: bool,
    pub mouth: ErrorSource,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorSource {
    Engine,
    Log,
    AccessLog,
    EarlierRun,
    Check,
}

impl ReportedError {
    fn said(mouth: ErrorSource, heading: String, message: &str, tense: ErrorStatus) -> Self {
        Self {
            heading,
            message: message.into(),
            text: message.into(),
            frame: String::new(),
            symptoms: symptoms(message),
            tense,
            at: None,
            is_error: true,
            mouth,
        }
    }

    fn logged(inquest: &Evidence, dossier: &ContainerEvidence, error: &LoggedError) -> Self {
        let times = text_if(error.count > 1, format!(" x{}, last", error.count));
        let ago = text_if(
            dossier.is_up(),
            format!("{times} {} ago", age(inquest.age(error.last))),
        );
        Self {
            heading: format!("logged{ago}"),
            message: error.record.message.clone(),
            text: error.record.text.clone(),
            frame: error.record.frame.clone(),
            symptoms: error.symptoms.clone(),
            tense: error.tense,
            at: Some(error.last),
            is_error: error.is_error,
            mouth: if error.is_access {
                ErrorSource::AccessLog
            } else {
                ErrorSource::Log
            },
        }
    }

    pub fn has(&self, symptoms: &[Symptom]) -> bool {
        symptoms.iter().any(|it| self.symptoms.contains(it))
    }

    /// Whether both were logged as one event.
    pub fn goes_with(&self, other: &Self) -> bool {
        let gap = self
            .at
            .zip(other.at)
            .map(|(own, other)| own.duration_since(other).abs());
        gap.is_some_and(|it| it.as_millis() < 500)
    }

    pub fn line(&self) -> String {
        format!("{}: {}", self.heading, self.message)
    }

    /// Whether both tell of one event, as a server and its client do.
    pub fn echoes(&self, other: &Self) -> bool {
        let words = Vec::from_iter(self.message.split_whitespace());
        words
            .windows(4)
            .any(|run| other.text.contains(&run.join(" ")))
    }
}

/// The most telling first.
pub fn grievances(inquest: &Evidence, dossier: &ContainerEvidence) -> Vec<ReportedError> {
    let (container, log) = (&dossier.container, &dossier.log);
    let (state, is_wrong) = (
        &container.state,
        has_problem(container, inquest.now.as_second()),
    );
    if !state.error.is_empty() && !dossier.is_up() {
        let cause = engine_cause(&state.error);
        return vec![ReportedError::said(
            ErrorSource::Engine,
            "start error".into(),
            cause,
            ErrorStatus::Live,
        )];
    }
    let mut all = Vec::from_iter(
        log.errors
            .iter()
            .map(|it| ReportedError::logged(inquest, dossier, it)),
    );
    if let Some(output) = &dossier.check_output {
        let (health, check) = (&state.health, truncate(&dossier.check, 160));
        let heading = format!(
            "health check `{check}` failed x{}",
            health.failing_streak.max(1)
        );
        let tense = if health.status == "unhealthy" {
            ErrorStatus::Live
        } else {
            ErrorStatus::Doubtful
        };
        all.push(ReportedError::said(
            ErrorSource::Check,
            heading,
            output,
            tense,
        ));
    }
    // A loop may be caught just after its start.
    if let Some(error) = log
        .earlier
        .as_ref()
        .filter(|_| is_wrong && state.running && container.restart_count > 0)
    {
        all.push(ReportedError {
            heading: "its last run logged".into(),
            mouth: ErrorSource::EarlierRun,
            ..ReportedError::logged(inquest, dossier, error)
        });
    }
    all.sort_by_key(|it| (it.tense, it.mouth == ErrorSource::AccessLog));
    all
}
