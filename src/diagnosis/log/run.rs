//! Groups the errors of one run by kind, decides the status of each kind, and ranks them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::entry::{LogEntry, is_server_fault, request_path};
use super::{ErrorStatus, LoggedError};
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::symptom::Symptom;

/// An error that no success has followed stays active for this long.
const ERROR_TTL: SignedDuration = SignedDuration::from_hours(1);
/// An intermittent error has stopped once it is overdue and has not recurred for this long.
const MIN_QUIET_TIME: SignedDuration = SignedDuration::from_secs(60);
/// An error is overdue once it has not recurred for this many of its average intervals.
const OVERDUE_INTERVALS: i32 = 5;
/// Errors this close together are one burst, in which the first is the cause of the rest.
const BURST_GAP: SignedDuration = SignedDuration::from_secs(2);
/// More than this many ordinary records after an error show that the program has got past it.
const RECOVERY_RECORDS: usize = 20;
/// An error among this many last records may be what ended the program.
const FINAL_RECORDS: usize = 10;
/// The access line of an error's request is searched for in this many records from the error on.
const ACCESS_LINE_LOOKAHEAD: usize = 6;
const ACCESS_LINE_LOOKBEHIND: usize = 2;
/// An error that has occurred this often counts as recurring.
const RECURRING_COUNT: usize = 3;
/// An error that a health check causes may be logged this long after the check has ended.
const HEALTH_CHECK_LOG_DELAY: SignedDuration = SignedDuration::from_millis(50);
const MAX_ERROR_KINDS: usize = 4;

/// These show that a program cannot reach or log in to something that it needs.
const DISCONNECTED_SYMPTOMS: [Symptom; 4] = [
    Symptom::Refused,
    Symptom::Unresolved,
    Symptom::Waiting,
    Symptom::LoginFailed,
];

/// The log of one run of a container.
pub struct Run<'a> {
    pub entries: &'a [LogEntry],
    /// `None` if the run has ended.
    pub running_container: Option<&'a ContainerEvidence>,
    pub now: Timestamp,
}

/// The occurrences of one kind of error.
#[derive(Default)]
struct ErrorGroup {
    /// The index of each occurrence among the run's entries.
    positions: Vec<usize>,
    /// The number of the last burst in which it occurs.
    last_burst: usize,
    /// The position of its first occurrence in that burst.
    position_in_last_burst: usize,
}

/// How informative an error is. The fields are compared in this order, and greater is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Relevance {
    is_not_access_line: bool,
    /// It has a stack trace, or a symptom other than waiting.
    is_specific: bool,
    last_burst: usize,
    is_trace: bool,
    is_error: bool,
    /// The first error of a burst is the cause of the others.
    position_in_last_burst: Reverse<usize>,
}

/// What happened around the occurrences of one kind of error.
struct Timeline<'a> {
    positions: &'a [usize],
    last_position: usize,
    last: &'a LogEntry,
    /// The entries from the first occurrence up to the last.
    between: &'a [LogEntry],
    /// The entries after the last occurrence.
    after: &'a [LogEntry],
    /// The time since the last occurrence.
    quiet_time: SignedDuration,
    /// By its average interval, it should have recurred long ago.
    is_overdue: bool,
}

impl Run<'_> {
    /// Returns one error of each kind that is worth reporting, the most informative first.
    pub fn errors(&self) -> Vec<LoggedError> {
        let mut rated: Vec<(LoggedError, Relevance)> = self
            .group_errors()
            .iter()
            .filter_map(|group| self.rate(group))
            .collect();
        rated.sort_by_key(|(error, relevance)| (error.status, Reverse(*relevance)));
        rated
            .into_iter()
            .map(|(error, _)| error)
            .filter(|error| error.status != ErrorStatus::Noise)
            .take(MAX_ERROR_KINDS)
            .collect()
    }

    /// Groups the possible errors by kind. Access lines are also grouped by request path.
    fn group_errors(&self) -> Vec<ErrorGroup> {
        let mut groups: BTreeMap<_, ErrorGroup> = BTreeMap::new();
        let mut burst = 0;
        let mut previous_error_at = Timestamp::UNIX_EPOCH;
        for (position, entry) in self.entries.iter().enumerate() {
            if !entry.may_be_error() {
                continue;
            }
            if entry.at.duration_since(previous_error_at) > BURST_GAP {
                burst += 1;
            }
            previous_error_at = entry.at;

            let path = if entry.is_access {
                request_path(&entry.record)
            } else {
                None
            };
            let group = groups.entry((entry.record.kind, path)).or_default();
            if group.positions.is_empty() || group.last_burst != burst {
                group.last_burst = burst;
                group.position_in_last_burst = position;
            }
            group.positions.push(position);
        }
        groups.into_values().collect()
    }

    fn rate(&self, group: &ErrorGroup) -> Option<(LoggedError, Relevance)> {
        let timeline = self.timeline(&group.positions)?;
        let last = timeline.last;
        let status = match self.running_container {
            Some(container) => self.status_while_running(&timeline, container),
            None => timeline.status_after_exit(),
        };
        let error = LoggedError {
            record: last.record.clone(),
            symptoms: last.symptoms.clone(),
            count: group.positions.len(),
            last_logged_at: last.at,
            status,
            is_error: last.is_error,
            is_access: last.is_access,
        };
        let is_trace = last.record.is_trace;
        let relevance = Relevance {
            is_not_access_line: !last.is_access,
            is_specific: is_trace
                || last
                    .symptoms
                    .iter()
                    .any(|symptom| *symptom != Symptom::Waiting),
            last_burst: group.last_burst,
            is_trace,
            is_error: last.is_error,
            position_in_last_burst: Reverse(group.position_in_last_burst),
        };
        Some((error, relevance))
    }

    fn timeline<'a>(&'a self, positions: &'a [usize]) -> Option<Timeline<'a>> {
        let first_position = *positions.first()?;
        let last_position = *positions.last()?;
        let first = self.entries.get(first_position)?;
        let last = self.entries.get(last_position)?;
        let interval_count = i32::try_from(positions.len() - 1).ok()?.max(1);
        let average_interval = last.at.duration_since(first.at) / interval_count;
        let quiet_time = self.now.duration_since(last.at);
        Some(Timeline {
            positions,
            last_position,
            last,
            between: self.entries.get(first_position..last_position)?,
            after: self.entries.get(last_position + 1..)?,
            quiet_time,
            is_overdue: quiet_time > average_interval.saturating_mul(OVERDUE_INTERVALS),
        })
    }

    fn status_while_running(
        &self,
        timeline: &Timeline<'_>,
        container: &ContainerEvidence,
    ) -> ErrorStatus {
        let last = timeline.last;
        let request = self.find_failed_request(timeline.last_position);
        if request.is_some_and(|request| self.is_client_mistake(request, last))
            || self.is_caused_by_health_check(timeline.positions, container)
        {
            return ErrorStatus::Noise;
        }
        let has_stopped = match request {
            Some(request) => timeline.has_request_recovered(request),
            None => timeline.has_program_recovered(),
        };
        if !last.is_error {
            return timeline.status_of_warning(has_stopped);
        }

        if has_stopped {
            ErrorStatus::Ceased
        } else if container.is_database() && !timeline.is_recurring() {
            // A database logs each request that it rejects.
            ErrorStatus::Doubtful
        } else if timeline.quiet_time > ERROR_TTL {
            ErrorStatus::Old
        } else {
            ErrorStatus::Active
        }
    }

    /// Returns the access line of the failed request that the entry at `position` belongs to.
    fn find_failed_request(&self, position: usize) -> Option<&LogEntry> {
        let error = self.entries.get(position)?;
        let later = self
            .entries
            .iter()
            .skip(position)
            .take(ACCESS_LINE_LOOKAHEAD);
        let earlier = self
            .entries
            .iter()
            .take(position)
            .rev()
            .take(ACCESS_LINE_LOOKBEHIND);
        later.chain(earlier).find(|entry| {
            entry.is_access
                && entry.record.status >= Some(400)
                && entry.at.duration_since(error.at).abs() < BURST_GAP
        })
    }

    /// Whether `error` is only about a bad request to a server that answers other requests.
    fn is_client_mistake(&self, request: &LogEntry, error: &LogEntry) -> bool {
        request
            .record
            .status
            .is_some_and(|status| !is_server_fault(status))
            && self.entries.iter().any(LogEntry::is_successful_request)
            && !error.symptoms.contains(&Symptom::Denied)
    }

    /// Whether the error occurs each time that the health check runs, although the check passes.
    fn is_caused_by_health_check(
        &self,
        positions: &[usize],
        container: &ContainerEvidence,
    ) -> bool {
        let during_check = positions
            .iter()
            .rev()
            .take(RECURRING_COUNT)
            .filter_map(|position| self.entries.get(*position))
            .filter(|entry| is_during_passed_health_check(entry.at, container))
            .count();
        // The latest occurrence may be from a check that has not ended yet.
        during_check >= RECURRING_COUNT - 1
    }
}

impl Timeline<'_> {
    fn is_recurring(&self) -> bool {
        self.positions.len() >= RECURRING_COUNT
    }

    fn has_moved_on(&self) -> bool {
        let mut ordinary = self.after.iter().filter(|entry| entry.is_ordinary());
        ordinary.nth(RECOVERY_RECORDS).is_some()
    }

    fn is_followed_by_success(&self) -> bool {
        self.after.iter().any(|entry| entry.is_success)
    }

    /// In a run that has ended, an error is active if it may be what ended the run.
    fn status_after_exit(&self) -> ErrorStatus {
        if self.has_moved_on()
            || (self.after.len() > FINAL_RECORDS && self.is_followed_by_success())
        {
            return ErrorStatus::Noise;
        }
        // The very last record counts even without an error level.
        let is_final_message =
            self.after.is_empty() && !self.last.symptoms.contains(&Symptom::Waiting);
        if self.last.is_error || is_final_message {
            ErrorStatus::Active
        } else {
            ErrorStatus::Doubtful
        }
    }

    /// Returns the status of a running container's record that has a symptom but no error level.
    fn status_of_warning(&self, has_stopped: bool) -> ErrorStatus {
        if has_stopped || self.quiet_time > ERROR_TTL {
            return ErrorStatus::Noise;
        }
        let mut symptoms = self.last.symptoms.iter();
        let is_disconnected = symptoms.any(|symptom| DISCONNECTED_SYMPTOMS.contains(symptom));
        if is_disconnected && self.is_recurring() && !self.is_overdue {
            ErrorStatus::Active
        } else {
            ErrorStatus::Doubtful
        }
    }

    /// Whether a later request for the same path has succeeded. If failures and successes used to
    /// alternate, the error must also have stayed away for a while.
    fn has_request_recovered(&self, failed_request: &LogEntry) -> bool {
        let path = request_path(&failed_request.record);
        let is_success_on_path =
            |entry: &LogEntry| entry.is_successful_request() && request_path(&entry.record) == path;
        let is_intermittent = self.is_recurring() && self.between.iter().any(is_success_on_path);
        let has_stayed_away = self.quiet_time > MIN_QUIET_TIME && self.is_overdue;
        self.after.iter().any(is_success_on_path) && (!is_intermittent || has_stayed_away)
    }

    /// Whether the program has got past an error that belongs to no request.
    fn has_program_recovered(&self) -> bool {
        // A kind of success that also came between the occurrences of a recurring error proves nothing.
        let kinds_between: HashSet<u64> =
            self.between.iter().map(|entry| entry.record.kind).collect();
        let has_new_success = self.after.iter().any(|entry| {
            entry.is_success
                && (!self.is_recurring() || !kinds_between.contains(&entry.record.kind))
        });
        let has_worked_quietly = self.quiet_time > MIN_QUIET_TIME && self.is_followed_by_success();
        has_new_success || (self.is_overdue && (self.has_moved_on() || has_worked_quietly))
    }
}

fn is_during_passed_health_check(time: Timestamp, container: &ContainerEvidence) -> bool {
    let checks = container.state().health.log.iter();
    checks.filter(|check| check.exit_code == 0).any(|check| {
        let start: Timestamp = check.start.parse().unwrap_or_default();
        let end: Timestamp = check.end.parse().unwrap_or_default();
        start <= time && time.duration_since(end) < HEALTH_CHECK_LOG_DELAY
    })
}
