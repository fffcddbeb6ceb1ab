//! One line of the audit log. The serialized names are the log's format, which every release reads.

use serde::{Deserialize, Serialize};

use crate::base::{byte_prefix, random_id};
use crate::gate::approver::{Approver, ApproverKind};
use crate::model::AgentSession;

const ID_LENGTH: usize = 8;

/// A coarse form of [`EntryKind`], which is all that earlier releases read and write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    #[default]
    Refused,
    Approved,
    /// Written before a change starts. An intent without a result was interrupted, or is still running.
    Intent,
    Result,
}

/// What an entry records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryKind {
    Denied,
    /// The command needed approval, and waits for `dtool approve`.
    Unanswered,
    Declined,
    /// The command was stopped because an approval did not cover it, or could not be requested.
    Unconfirmed,
    /// An approval for the call that asked.
    Approved,
    /// An approval that waits for its command to be repeated.
    ApprovedForRetry,
    /// An approval was stored for the day.
    Granted,
    Revoked,
    Intent,
    Result,
    /// The entry is from a release without kinds, or from a later one. See [`super::legacy`].
    #[default]
    #[serde(other)]
    Unknown,
}

impl EntryKind {
    pub(super) fn event(self) -> Event {
        match self {
            Self::Approved | Self::ApprovedForRetry | Self::Granted => Event::Approved,
            Self::Intent => Event::Intent,
            Self::Result => Event::Result,
            Self::Denied
            | Self::Unanswered
            | Self::Declined
            | Self::Unconfirmed
            | Self::Revoked
            | Self::Unknown => Event::Refused,
        }
    }
}

/// The answer to a request that was not approved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoggedAnswer {
    /// Nobody answered.
    None,
    No,
    /// The user had declined already, which an earlier entry records.
    EarlierNo,
    /// Written by a later release.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub version: u32,
    /// In RFC 3339 format, with milliseconds.
    pub time: String,
    /// Set from `kind` when the entry is written.
    pub event: Event,
    #[serde(default)]
    pub kind: EntryKind,
    /// Shared by an intent and its result.
    pub id: String,
    pub host: String,
    pub cwd: String,
    pub command: String,
    /// The root of the project in which the command ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// See [`AgentSession::id`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Who allowed the command, in words.
    #[serde(default, rename = "by", skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approver: Option<ApproverKind>,
    /// The kind, name and ID of each object that is removed or signalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// A result's exit status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The ID of the backup from which the change can be undone.
    #[serde(default, rename = "undo", skip_serializing_if = "Option::is_none")]
    pub backup_id: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<LoggedAnswer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declined_by: Option<String>,
    /// Why a command was denied or not confirmed, in one line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The dtool command that `command` is a part of, such as `dockerize`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<String>,
}

impl Entry {
    pub(in crate::gate) fn new_id() -> String {
        byte_prefix(&random_id(), ID_LENGTH).into()
    }

    /// Returns the session of the entry's command, or `None` if the entry does not say.
    pub fn agent_session(&self) -> Option<AgentSession> {
        Some(AgentSession {
            project: self.project.as_ref()?.into(),
            id: self.session.clone(),
        })
    }

    /// Returns the entry with another kind, and with who has allowed it.
    pub(in crate::gate) fn allowed_by(self, kind: EntryKind, approver: Approver) -> Self {
        Self {
            kind,
            by: Some(approver.to_string()),
            approver: Some(approver.kind()),
            ..self
        }
    }

    /// Sets `cause` to the first line of `explanation`.
    pub(in crate::gate) fn set_cause(&mut self, explanation: &str) {
        let first_line = explanation.lines().next().unwrap_or_default();
        self.cause = Some(first_line.into());
    }
}
