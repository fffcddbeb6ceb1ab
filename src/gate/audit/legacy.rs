//! Gives typed kinds to what earlier releases stored only as text.
//!
//! The strings here are what those releases wrote. They are part of the stored format, and must
//! not follow any later change of wording.

use super::{Entry, EntryKind, Event, LoggedAnswer};
use crate::gate::approver::ApproverKind;

/// How the refusal of an unanswered request began, before entries had an `answer`.
const UNANSWERED: [&str; 3] = ["nothing ran.", "nothing ran yet.", REPEATED];
/// How it began for a call that had waited for its answer, or was a repeat.
const REPEATED: &str = "nothing ran in this call:";

/// Fills in `kind` and the fields that go with it, if the entry has no kind that this release knows.
pub(super) fn upgrade(mut entry: Entry) -> Entry {
    if entry.kind != EntryKind::Unknown {
        return entry;
    }
    entry.approver = entry.by.as_deref().map(approver_kind);
    if entry.command.starts_with("dockerize: ") {
        entry.part_of = Some("dockerize".into());
    }
    let detail = entry.detail.clone();
    entry.kind = match (entry.event, detail.as_deref()) {
        (Event::Intent, _) => EntryKind::Intent,
        (Event::Result, _) => EntryKind::Result,
        (Event::Approved, None) => EntryKind::Approved,
        (Event::Approved, Some("stands")) => EntryKind::Granted,
        (Event::Approved, Some(_)) => EntryKind::ApprovedForRetry,
        (Event::Refused, Some("revoked")) => EntryKind::Revoked,
        (Event::Refused, detail) => upgrade_refusal(&mut entry, detail.unwrap_or_default()),
    };
    entry
}

fn upgrade_refusal(entry: &mut Entry, detail: &str) -> EntryKind {
    if entry.answer == Some(LoggedAnswer::None) {
        return EntryKind::Unanswered;
    }
    if entry.declined_by.is_some() {
        return EntryKind::Declined;
    }
    if let Some(cause) = detail.strip_prefix("denied: ") {
        entry.set_cause(cause);
        return EntryKind::Denied;
    }
    if let Some(who) = detail.strip_prefix("declined by ") {
        entry.declined_by = Some(who.into());
        return EntryKind::Declined;
    }
    let cause = detail.strip_prefix("not confirmed: ").unwrap_or(detail);
    if UNANSWERED.iter().any(|start| cause.starts_with(start)) {
        if entry.answer.is_none() && detail.contains(REPEATED) {
            entry.answer = Some(LoggedAnswer::EarlierNo);
        }
        return EntryKind::Unanswered;
    }
    entry.set_cause(cause);
    EntryKind::Unconfirmed
}

/// Returns the kind of approver that an earlier release described with these words.
pub(in crate::gate) fn approver_kind(description: &str) -> ApproverKind {
    match description {
        "policy" => ApproverKind::Policy,
        "the user, earlier" => ApproverKind::EarlierApproval,
        "the user, with dtool approve" => ApproverKind::ApproveCommand,
        "the user, in the MCP client" => ApproverKind::Form,
        _ => ApproverKind::Prompt,
    }
}
