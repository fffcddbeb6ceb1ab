//! The record of every change, refusal and approval: one JSON object per line.

mod action;
mod join;
pub(super) mod legacy;
mod read;

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::approver::{Approver, ApproverKind};
use crate::base::{create_private_dir, private_file_options};
pub use action::{Action, Outcome};

const VERSION: u32 = 1;
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    #[default]
    Refused,
    Approved,
    /// Written before the act. One without a result was cut short.
    Intent,
    Result,
}

/// What an entry records. [`Event`] is the coarser form that every release writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryKind {
    Denied,
    /// It needed approval, and waits for `dtool approve`.
    Unanswered,
    Declined,
    /// It was stopped because an approval did not cover it, or could not be requested.
    Unconfirmed,
    /// An approval for the call that asked.
    Approved,
    /// An approval that waits for its command to be repeated.
    ApprovedForRetry,
    /// A stored approval began.
    Granted,
    Revoked,
    Intent,
    Result,
    /// The entry is from a release without kinds, or from a later one. See [`legacy`].
    #[default]
    #[serde(other)]
    Unknown,
}

impl EntryKind {
    fn event(self) -> Event {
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

/// What a refused question got instead of a yes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoggedAnswer {
    None,
    No,
    /// An earlier entry holds the no itself.
    EarlierNo,
    /// Written by a later version.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub version: u32,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approver: Option<ApproverKind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The ID under which the trash holds what was lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<u64>,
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
    /// Returns the entry with another kind, and with who has allowed it.
    pub(super) fn allowed_by(self, kind: EntryKind, approver: Approver) -> Self {
        Self {
            kind,
            by: Some(approver.to_string()),
            approver: Some(approver.kind()),
            ..self
        }
    }

    pub(super) fn set_cause(&mut self, explanation: &str) {
        let first_line = explanation.lines().next().unwrap_or_default();
        self.cause = Some(first_line.into());
    }
}

#[derive(Clone, Debug)]
pub struct AuditLog {
    pub file: PathBuf,
}

impl AuditLog {
    pub fn in_state_dir(state: &Path) -> Self {
        Self {
            file: state.join("audit.jsonl"),
        }
    }

    /// The entry's text must be masked already.
    pub(super) fn append(&self, entry: Entry) -> io::Result<()> {
        let time = format!("{:.3}", jiff::Timestamp::now());
        let mut line = serde_json::to_string(&Entry {
            version: VERSION,
            time,
            event: entry.kind.event(),
            ..entry
        })? + "\n";
        self.file.parent().map_or(Ok(()), create_private_dir)?;
        let mut file = private_file_options()
            .read(true)
            .append(true)
            .open(&self.file)?;
        take_turn(&file);
        // A writer that was killed may have left half a line. It must not swallow this one.
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        if last != [b'\n'] {
            line.insert(0, '\n');
        }
        file.write_all(line.as_bytes())?;
        // Other writers need not wait for the disk.
        let _ = file.unlock();
        if entry.kind == EntryKind::Intent {
            file.sync_data()
        } else {
            Ok(())
        }
    }
}

/// A writer that is suspended while it holds the lock must not stop all others, nor must a file
/// system without locks. An entry is one appending write, which stays whole even then.
fn take_turn(file: &File) {
    let start = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock))
        && start.elapsed() < LOCK_PATIENCE
    {
        std::thread::sleep(Duration::from_millis(1));
    }
}
