//! One command as `dtool audit` shows it: the entries that belong together, and how it ended.

use super::{Entry, EntryKind};
use crate::base::time;

/// One change, refusal or approval, or a line of the log that cannot be read.
#[derive(Debug)]
pub struct Action {
    /// The entry that represents the action. That is its intent, if it got that far.
    pub entry: Entry,
    pub outcome: Outcome,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// The policy forbids it. Holds the cause.
    Denied(String),
    /// It needed approval, and its request was saved for `dtool approve`.
    Unanswered,
    /// It was stopped for any other reason. Holds the cause.
    Refused(String),
    /// Holds who declined it.
    Declined(String),
    /// It was approved, but no change has followed.
    Approved,
    /// An approval was stored for the day.
    Granted,
    Revoked,
    /// It is still running, or dtool was killed.
    Unfinished,
    Ended {
        /// In Unix seconds.
        time: Option<i64>,
        status: Option<i32>,
        /// The report of a removal that failed.
        report: Option<String>,
        /// The ID of the backup from which the change can be undone.
        undo: Option<u64>,
    },
    /// Holds the line's number.
    Unreadable(u64),
}

impl Outcome {
    /// Returns the outcome that one entry shows by itself.
    pub(super) fn of(entry: &Entry) -> Self {
        let cause = || entry.cause.clone().unwrap_or_default();
        match entry.kind {
            EntryKind::Denied => Self::Denied(cause()),
            EntryKind::Unanswered => Self::Unanswered,
            EntryKind::Declined => Self::Declined(entry.declined_by.clone().unwrap_or_default()),
            EntryKind::Unconfirmed | EntryKind::Unknown => Self::Refused(cause()),
            EntryKind::Approved | EntryKind::ApprovedForRetry => Self::Approved,
            EntryKind::Granted => Self::Granted,
            EntryKind::Revoked => Self::Revoked,
            EntryKind::Intent => Self::Unfinished,
            EntryKind::Result => Self::Ended {
                time: time::to_unix_seconds(&entry.time),
                status: entry.status,
                report: entry.detail.clone().filter(|_| entry.status != Some(0)),
                undo: entry.backup_id,
            },
        }
    }
}
