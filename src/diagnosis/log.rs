//! Which errors of a log still hold: not those of an earlier run, and not those that something good has followed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::ContainerEvidence;
use super::symptom::{Symptom, symptoms};
use crate::base::{join_lines, join_words, labelled};
use crate::model::Container;
use crate::text::logs::{Record, Severity};

/// An error that nothing has followed is taken to hold for so long.
const LIFE: SignedDuration = SignedDuration::from_hours(1);
/// One that comes and goes has stopped after so much silence, and several of its usual gaps.
const SILENCE: SignedDuration = SignedDuration::from_secs(60);
const GAPS: i32 = 5;
/// Errors this close together are one event, whose first is the cause of the rest.
const BURST: SignedDuration = SignedDuration::from_secs(2);
/// So many ordinary records show that a program has got past an error.
const MOVED_ON: usize = 20;
/// An error among so many last records may be what ended the program.
const LAST_WORDS: usize = 10;
/// An error's access line is at most so many records away.
const NEARBY: usize = 6;
const RECURRING: usize = 3;
const MAX_KINDS: usize = 4;

#[derive(Debug, Default)]
pub struct LogReview {
    /// The kinds of error in the present or last run, the most telling first.
    pub errors: Vec<LoggedError>,
    /// The last error of the run before, if that is in reach.
    pub earlier: Option<LoggedError>,
    /// The run before had got going when it failed.
    pub had_served: bool,
    /// The present run has got going.
    pub has_served: bool,
    /// When it last said that it takes connections.
    pub ready: Option<Timestamp>,
    pub last: Option<Record>,
    /// Why the log cannot be read, if so.
    pub unread: Option<String>,
}

#[derive(Clone, Debug)]
pub struct LoggedError {
    pub record: Record,
    pub symptoms: Vec<Symptom>,
    pub count: usize,
    pub last: Timestamp,
    pub tense: ErrorStatus,
    /// Any other is a warning, or has no level.
    pub is_error: bool,
    /// An access line, which says that a request failed and not why.
    pub is_access: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorStatus {
    Live,
    /// It may be a mere warning, or a client's own mistake. It counts if other evidence bears it out.
    Doubtful,
    /// It is long ago, but nothing since shows that all is well.
    Old,
    Stopped,
    /// No one need hear of it.
    Noise,
}

struct Logged {
    record: Record,
    at: Timestamp,
    symptoms: Vec<Symptom>,
    is_error: bool,
    is_access: bool,
    is_success: bool,
}

impl Logged {
    fn new(record: Record, check: &str) -> Self {
        let message = record.message.as_str();
        let has_words =
            || pattern!(r"(?i-u)err|fail|exception").is_match(&message.replace("Server Error", ""));
        let is_access = record.status.is_some()
            && (record.text.contains(" HTTP/") && !message.starts_with('[') || !has_words());
        let counts_none = || {
            pattern!(r#"(?i-u)\b(?:fail\w*|errors?)["=: ]{1,3}(?:0|none|null|false)\b"#)
                .is_match(message)
        };
        // A word such as `failure` or `corrupt` also turns up in advice.
        let is_stated = || {
            let plainly = pattern!(
                r"(?i-u)err|exception|fatal|panic|crit|emerg|severe|failed|cannot|unable|denied|refused|killed|crashed|aborted|segmentation|level|^[EF][0-9 ]| [EF] "
            );
            plainly.is_match(&record.text) || !symptoms(&record.text).is_empty()
        };
        let is_error = match record.status.filter(|_| is_access) {
            Some(status) => status >= 500 || status == 413,
            None => {
                record.is_trace
                    || record.severity >= Severity::Error && is_stated() && !counts_none()
            }
        };
        // The keys of a JSON line, such as `timeout`, are no complaint.
        let symptoms = match is_error {
            _ if is_access => Vec::new(),
            true => symptoms(&record.text),
            false => symptoms(message),
        };
        let says_good = || {
            let good = pattern!(
                r"(?i-u)\b(?:(?:re)?connected|ready|listening|running on|serving|started|succe\w+|ok|done|recovered|established|processed|handled|completed?|finished|accepting|resumed|is up|is back|saved|stored|sent)\b"
            );
            good.is_match(message) && !pattern!(r"(?i-u)\b(?:not|waiting)\b|n't").is_match(message)
        };
        let is_success = match record.status.filter(|_| is_access) {
            // Its own health check says nothing of the rest.
            Some(status) => {
                status < 400
                    && (check.is_empty()
                        || !path_of(&record).is_some_and(|it| it.len() > 1 && check.contains(it)))
            }
            None => !is_error && record.severity == Severity::Plain && says_good(),
        };
        Self {
            at: record.time.parse().unwrap_or_default(),
            symptoms: if is_success { Vec::new() } else { symptoms },
            is_error,
            is_access,
            is_success,
            record,
        }
    }

    fn is_suspect(&self) -> bool {
        self.is_error || !self.symptoms.is_empty()
    }
}

/// Of a request, as far as its first number.
fn path_of(record: &Record) -> Option<&str> {
    pattern!(r#"(?:(?:GET|POST|PUT|PATCH|DELETE|HEAD) +|(?:path|url|uri)["=: ]{1,4})(/[^ ?"0-9]*)"#)
        .first(&record.text)
}

impl LogReview {
    /// Without a dossier, as for a swarm's task, all is one run that has ended.
    pub fn of(records: Vec<Record>, dossier: Option<&ContainerEvidence>, now: Timestamp) -> Self {
        let container = dossier.map(|it| &it.container);
        let check = container
            .map(|it| it.config.healthcheck.test.join(" "))
            .unwrap_or_default();
        let all = Vec::from_iter(records.into_iter().map(|it| Logged::new(it, &check)));
        let start = container.map_or(Timestamp::MIN, run_start);
        let (before, present) = all.split_at(all.iter().take_while(|it| it.at < start).count());
        let ended = |logged| Run {
            logged,
            container: None,
            is_database: false,
            now,
        };
        let mut earlier = ended(before).errors().into_iter();
        let earlier = earlier.find(|it| it.tense == ErrorStatus::Live);
        let lead_up = before.iter().rev().skip_while(|it| !it.is_error);
        let lead_up = lead_up.skip_while(|it| !it.is_success).take(1);
        let says_ready = |it: &&Logged| {
            it.is_success
                && pattern!(r"(?i-u)ready|listening|accept|running on").is_match(&it.record.message)
        };
        let run = Run {
            container: container.filter(|it| it.state.status == "running"),
            is_database: dossier.is_some_and(ContainerEvidence::is_database),
            ..ended(present)
        };
        Self {
            errors: run.errors(),
            had_served: lead_up.count() > 0
                || earlier.is_none() && before.iter().any(|it| it.is_success),
            earlier,
            has_served: present.iter().any(|it| it.is_success),
            ready: present.iter().rfind(says_ready).map(|it| it.at),
            last: all.last().map(|it| it.record.clone()),
            unread: None,
        }
    }

    /// Its most telling error, or else its last line.
    pub fn last_words(&self) -> String {
        match self.errors.iter().find(|it| it.tense == ErrorStatus::Live) {
            Some(error) => {
                join_lines([&error.record.message, &error.record.frame].map(|it| join_words([it])))
            }
            None => labelled("last log line:", self.last.iter().map(|it| &it.message)),
        }
    }
}

/// The engine notes a start only when it is done, so a run's first lines can be older than that.
fn run_start(container: &Container) -> Timestamp {
    let state = &container.state;
    let [started, finished] = [&state.started_at, &state.finished_at]
        .map(|it| it.parse::<Timestamp>().unwrap_or_default());
    let since_last = Some(started.duration_since(finished) / 2)
        .filter(|it| it.is_positive() && state.status == "running");
    started
        .checked_sub(since_last.unwrap_or(BURST).min(BURST))
        .unwrap_or(started)
}

struct Run<'a> {
    logged: &'a [Logged],
    /// `None` once the run has ended.
    container: Option<&'a Container>,
    is_database: bool,
    now: Timestamp,
}

/// The records of one kind, with their places in the run.
type Occurrences<'a> = [(usize, &'a Logged)];

impl Run<'_> {
    fn errors(&self) -> Vec<LoggedError> {
        let (mut kinds, mut burst) = (
            BTreeMap::<_, (usize, usize, Vec<_>)>::new(),
            (0, Timestamp::UNIX_EPOCH),
        );
        for (place, logged) in self
            .logged
            .iter()
            .enumerate()
            .filter(|it| it.1.is_suspect())
        {
            let starts_burst = logged.at.duration_since(burst.1) > BURST;
            burst = (burst.0 + usize::from(starts_burst), logged.at);
            let path = path_of(&logged.record).filter(|_| logged.is_access);
            let (last_burst, entry, all) = kinds.entry((logged.record.kind, path)).or_default();
            if all.is_empty() || *last_burst != burst.0 {
                (*last_burst, *entry) = (burst.0, place);
            }
            all.push((place, logged));
        }
        let ranked = kinds.values().filter_map(|(burst, entry, all)| {
            let (_, last) = all.last()?;
            let error = LoggedError {
                record: last.record.clone(),
                symptoms: last.symptoms.clone(),
                count: all.len(),
                last: last.at,
                tense: self.tense(all)?,
                is_error: last.is_error,
                is_access: last.is_access,
            };
            let is_trace = last.record.is_trace;
            let is_telling = is_trace || last.symptoms.iter().any(|it| *it != Symptom::Waits);
            let worth = (!last.is_access, is_telling, *burst, is_trace, last.is_error);
            Some(((error.tense, Reverse(worth), *entry), error))
        });
        let ranked = BTreeMap::from_iter(ranked).into_values();
        ranked
            .filter(|it| it.tense != ErrorStatus::Noise)
            .take(MAX_KINDS)
            .collect()
    }

    fn tense(&self, all: &Occurrences<'_>) -> Option<ErrorStatus> {
        let ((first_place, first), (place, last)) = (*all.first()?, *all.last()?);
        let (between, after) = (
            self.logged.get(first_place..place)?,
            self.logged.get(place + 1..)?,
        );
        let is_ordinary = |it: &&Logged| !it.is_suspect() && it.record.severity == Severity::Plain;
        let has_moved_on = after.iter().filter(is_ordinary).nth(MOVED_ON).is_some();
        let quiet = self.now.duration_since(last.at);
        let usual_gap =
            last.at.duration_since(first.at) / i32::try_from(all.len() - 1).ok()?.max(1);
        let is_overdue = quiet > usual_gap.saturating_mul(GAPS);
        let Some(container) = self.container else {
            let is_past =
                has_moved_on || after.len() > LAST_WORDS && after.iter().any(|it| it.is_success);
            return Some(match (is_past, last.is_error) {
                (false, true) => ErrorStatus::Live,
                // Its very last words need no level.
                (false, false) if after.is_empty() && !last.symptoms.contains(&Symptom::Waits) => {
                    ErrorStatus::Live
                }
                (false, false) => ErrorStatus::Doubtful,
                (true, _) => ErrorStatus::Noise,
            });
        };
        let has_stopped = match self.request_of(place) {
            Some(request) => {
                let is_mistake = request
                    .record
                    .status
                    .is_some_and(|it| it < 500 && it != 413);
                let is_served = self.logged.iter().any(|it| it.is_access && it.is_success);
                if is_mistake && is_served && !last.symptoms.contains(&Symptom::Denied) {
                    return Some(ErrorStatus::Noise);
                }
                let path = path_of(&request.record);
                let is_answer =
                    |it: &Logged| it.is_access && it.is_success && path_of(&it.record) == path;
                let comes_and_goes = all.len() >= RECURRING && between.iter().any(is_answer);
                after.iter().any(is_answer) && (!comes_and_goes || quiet > SILENCE && is_overdue)
            }
            None => {
                let usual: HashSet<u64> = between.iter().map(|it| it.record.kind).collect();
                let mut good = after.iter().filter(|it| it.is_success);

                good.clone()
                    .any(|it| all.len() < RECURRING || !usual.contains(&it.record.kind))
                    || is_overdue && (has_moved_on || quiet > SILENCE && good.next().is_some())
            }
        };
        let is_recurring = all.len() >= RECURRING;
        let is_cut_off = |it: &Symptom| {
            [
                Symptom::Refused,
                Symptom::Unresolved,
                Symptom::Waits,
                Symptom::Login,
            ]
            .contains(it)
        };
        Some(match last.is_error {
            _ if is_from_check(all, container) => ErrorStatus::Noise,
            true if has_stopped => ErrorStatus::Stopped,
            // A database logs each request that it turns down.
            true if self.is_database && !is_recurring => ErrorStatus::Doubtful,
            true if quiet > LIFE => ErrorStatus::Old,
            true => ErrorStatus::Live,
            false if has_stopped || quiet > LIFE => ErrorStatus::Noise,
            false if is_recurring && !is_overdue && last.symptoms.iter().any(is_cut_off) => {
                ErrorStatus::Live
            }
            false => ErrorStatus::Doubtful,
        })
    }

    /// The failed request that a record belongs to.
    fn request_of(&self, place: usize) -> Option<&Logged> {
        let error = self.logged.get(place)?;
        let (later, earlier) = (
            self.logged.iter().skip(place),
            self.logged.iter().take(place).rev(),
        );
        let mut near = later.take(NEARBY).chain(earlier.take(NEARBY / 3));
        near.find(|it| {
            it.is_access
                && it.record.status >= Some(400)
                && it.at.duration_since(error.at).abs() < BURST
        })
    }
}

/// Whether an error comes each time that a health check runs, which passes all the same.
fn is_from_check(all: &Occurrences<'_>, container: &Container) -> bool {
    const DELAY: SignedDuration = SignedDuration::from_millis(50);
    let is_during_check = |(_, logged): &(usize, &Logged)| {
        let mut passed = container
            .state
            .health
            .log
            .iter()
            .filter(|it| it.exit_code == 0);
        passed.any(|check| {
            let [start, end] =
                [&check.start, &check.end].map(|it| it.parse::<Timestamp>().unwrap_or_default());
            start <= logged.at && logged.at.duration_since(end) < DELAY
        })
    };
    // The latest may be from a check that has not ended yet.
    all.iter()
        .rev()
        .take(RECURRING)
        .filter(|it| is_during_check(it))
        .count()
        >= RECURRING - 1
}
