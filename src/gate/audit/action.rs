//! What the entries of the log say of one action.

use super::{Entry, EntryKind};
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
                time: time::seconds(&entry.time),
                status: entry.status,
                report: entry.detail.clone().filter(|_| entry.status != Some(0)),
                undo: entry.undo,
            },
        }
    }
}
