//! What the entries of the log say of one action.

use super::{Entry, Event, LoggedAnswer};
use crate::base::time;

/// One action, or a line that tells nothing.
#[derive(Debug)]
pub struct Action {
    /// The entry that stands for it: the intent, if it got that far.
    pub entry: Entry,
    pub outcome: Outcome,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Denied(String),
    /// It needed a yes, and went on file for `dtool approve`.
    Unanswered,
    /// Stopped for any other cause.
    Refused(String),
    /// Holds by whom.
    Declined(String),
    /// A yes that no change has followed.
    Approved,
    /// An approval for the day began.
    Granted,
    Revoked,
    /// It still runs, or dtool was killed.
    Unfinished,
    Ended {
        /// In Unix seconds.
        time: Option<i64>,
        status: Option<i32>,
        /// What a removal that failed said.
        report: Option<String>,
        undo: Option<u64>,
    },
    /// Holds the line's number.
    Unreadable(u64),
}

impl Outcome {
    /// Entries with no `answer` tell the kinds of refusal apart only by their words, which `ON_FILE` has
    /// as earlier versions wrote them.
    pub(super) fn of(entry: &Entry) -> Self {
        const ON_FILE: [&str; 3] = [
            "nothing ran.",
            "nothing ran yet.",
            "nothing ran in this call:",
        ];
        let detail = entry.detail.as_deref().unwrap_or_default();
        let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        match (entry.event, detail) {
            (Event::Intent, _) => Self::Unfinished,
            (Event::Result, _) => Self::Ended {
                time: time::seconds(&entry.time),
                status: entry.status,
                report: (entry.detail.clone()).filter(|_| entry.status != Some(0)),
                undo: entry.undo,
            },
            (Event::Approved, "stands") => Self::Granted,
            (Event::Approved, _) => Self::Approved,
            (Event::Refused, "revoked") => Self::Revoked,
            (Event::Refused, _) if entry.answer == Some(LoggedAnswer::None) => Self::Unanswered,
            (Event::Refused, _) if let Some(who) = &entry.declined_by => {
                Self::Declined(who.clone())
            }
            (Event::Refused, _) => {
                let cause = detail.strip_prefix("not confirmed: ").unwrap_or(detail);
                if let Some(cause) = detail.strip_prefix("denied: ") {
                    Self::Denied(first_line(cause))
                } else if let Some(who) = detail.strip_prefix("declined by ") {
                    Self::Declined(who.into())
                } else if ON_FILE.iter().any(|start| cause.starts_with(start)) {
                    Self::Unanswered
                } else {
                    Self::Refused(first_line(cause))
                }
            }
        }
    }
}
