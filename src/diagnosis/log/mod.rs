//! Finds the errors in a container's log that are still active.
//!
//! A log spans several *runs*, each from one start of the container to the next. An error is not
//! active if it belongs to an earlier run, or if a success has followed it. `entry` classifies
//! single records, and `run` rates the errors within one run.

mod entry;
mod run;

use jiff::{SignedDuration, Timestamp};

use self::entry::LogEntry;
use self::run::Run;
use super::ContainerEvidence;
use super::symptom::Symptom;
use crate::base::{join_lines, join_words, labelled};
use crate::text::logs::Record;

/// A run's first lines can be this much older than its recorded start.
const MAX_START_DELAY: SignedDuration = SignedDuration::from_secs(2);

/// What the end of a log says about a container.
#[derive(Debug, Default)]
pub struct LogReview {
    /// One error of each kind in the latest run, the most informative first.
    pub errors: Vec<LoggedError>,
    /// The error that ended the previous run, if the log goes back that far.
    pub previous_run_error: Option<LoggedError>,
    /// The previous run had logged a success before it failed.
    pub previous_run_had_success: bool,
    /// The latest run has logged a success.
    pub has_success: bool,
    /// When the latest run last logged that it accepts connections.
    pub ready_at: Option<Timestamp>,
    pub last_record: Option<Record>,
    /// If the log could not be read, a note for the report that says why.
    pub unreadable: Option<String>,
}

/// All occurrences of one kind of error in a run.
#[derive(Clone, Debug)]
pub struct LoggedError {
    /// The latest occurrence.
    pub record: Record,
    pub symptoms: Vec<Symptom>,
    pub count: usize,
    pub last_logged_at: Timestamp,
    pub status: ErrorStatus,
    /// False for a record that has a symptom, but is only a warning or has no level.
    pub is_error: bool,
    /// It is an access log line, which says that a request failed but not why.
    pub is_access: bool,
}

/// Whether an error still matters. The variants are ordered from the most to the least important.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorStatus {
    Active,
    /// It may be a mere warning, or a client's mistake. It counts if other evidence confirms it.
    Doubtful,
    /// It was logged long ago, but nothing since then shows that all is well.
    Old,
    /// The program has got past it.
    Ceased,
    /// It is not worth reporting.
    Noise,
}

impl LogReview {
    /// Reviews the last records of a log.
    ///
    /// Without a container, as for a swarm task, all records count as one run that has ended.
    pub fn new(
        records: Vec<Record>,
        container: Option<&ContainerEvidence>,
        now: Timestamp,
    ) -> Self {
        let health_check = container
            .map(|container| container.config().healthcheck.test.join(" "))
            .unwrap_or_default();
        let entries: Vec<LogEntry> = records
            .into_iter()
            .map(|record| LogEntry::new(record, &health_check))
            .collect();
        let start = container.map_or(Timestamp::MIN, latest_run_start);
        let earlier_count = entries.iter().take_while(|entry| entry.at < start).count();
        let (earlier, latest) = entries.split_at(earlier_count);

        let previous_run = Run {
            entries: earlier,
            running_container: None,
            now,
        };
        let latest_run = Run {
            entries: latest,
            running_container: container.filter(|container| container.is_up()),
            now,
        };
        let previous_run_error = previous_run
            .errors()
            .into_iter()
            .find(|error| error.status == ErrorStatus::Active);
        let previous_run_had_success = has_success_before_last_error(earlier)
            || (previous_run_error.is_none() && earlier.iter().any(|entry| entry.is_success));
        Self {
            errors: latest_run.errors(),
            previous_run_error,
            previous_run_had_success,
            has_success: latest.iter().any(|entry| entry.is_success),
            ready_at: latest
                .iter()
                .rfind(|entry| entry.announces_readiness())
                .map(|entry| entry.at),
            last_record: entries.last().map(|entry| entry.record.clone()),
            unreadable: None,
        }
    }

    /// Returns the most informative active error with its stack frame, or else the last line.
    pub fn last_lines(&self) -> String {
        let Some(error) = self
            .errors
            .iter()
            .find(|error| error.status == ErrorStatus::Active)
        else {
            let last_message = self.last_record.iter().map(|record| &record.message);
            return labelled("last log line:", last_message);
        };
        join_lines([
            join_words([&error.record.message]),
            join_words([&error.record.frame]),
        ])
    }

    pub fn has_error_with_status(&self, status: ErrorStatus) -> bool {
        self.errors.iter().any(|error| error.status == status)
    }
}

fn has_success_before_last_error(entries: &[LogEntry]) -> bool {
    entries
        .iter()
        .rev()
        .skip_while(|entry| !entry.is_error)
        .any(|entry| entry.is_success)
}

/// Returns the time from which log lines belong to the latest run.
///
/// The engine records a start only when it is complete, so a run's first lines can be older than
/// that. After a quick restart, the boundary is halfway between the end of one run and the next start.
fn latest_run_start(container: &ContainerEvidence) -> Timestamp {
    let started = container.started_at();
    let half_of_downtime = started.duration_since(container.finished_at()) / 2;
    let margin = if container.is_up() && half_of_downtime.is_positive() {
        half_of_downtime.min(MAX_START_DELAY)
    } else {
        MAX_START_DELAY
    };
    started.checked_sub(margin).unwrap_or(started)
}
