//! A command as questions and the audit log name it, and its entries there.

use std::path::Path;
use std::sync::Arc;

use super::audit::{Entry, EntryKind, LoggedAnswer};
use super::preview::{irreversible, tally};
use super::question::{Facts, Texts};
use super::{Approver, Gate};
use crate::base::{Error, Result, UserAnswer, byte_prefix, random_id, run_blocking, truncate};
use crate::effect::Loss;
use crate::text::mask::Masker;
use crate::text::sheet::Section;

const MAX_DETAIL_BYTES: usize = 2000;

/// What an approval or an audit entry is about.
pub struct CommandSummary {
    entry: Entry,
    masker: Arc<Masker>,
    /// A masked part of the command could be a program rather than a secret.
    hides_code: bool,
}

impl CommandSummary {
    pub fn new(host: &str, cwd: &Path, command: &str, masker: Arc<Masker>) -> Self {
        let command = byte_prefix(command.trim(), crate::syntax::MAX_LINE_BYTES);
        let entry = Entry {
            id: byte_prefix(&random_id(), 8).into(),
            host: truncate(host, 255),
            cwd: truncate(&cwd.to_string_lossy(), 4096),
            command: masker.text(command).into_owned(),
            ..Entry::default()
        };
        Self {
            hides_code: shell_marks(command) > shell_marks(&entry.command),
            entry,
            masker,
        }
    }

    /// Marks the command as a part of a larger one, so that `dtool audit` shows both in one line.
    pub fn part_of(mut self, command: &str) -> Self {
        self.entry.part_of = Some(command.into());
        self
    }

    pub(super) fn masked(&self, text: &str) -> String {
        self.masker.text(text).into_owned()
    }

    /// The host, the folder and the masked command.
    pub(super) fn place_and_command(&self) -> [&str; 3] {
        [&self.entry.host, &self.entry.cwd, &self.entry.command]
    }

    pub(super) fn entry(&self, kind: EntryKind, losses: &[Loss]) -> Entry {
        let listed = |loss: &Loss| format!("{} {}", self.masked(&loss.title()), loss.id);
        Entry {
            kind,
            targets: losses.iter().map(listed).collect(),
            ..self.entry.clone()
        }
    }

    /// Returns `None` for an error that is no refusal.
    fn refusal_entry(&self, error: &Error) -> Option<Entry> {
        let with_cause = |kind, cause: &str| {
            let mut entry = self.entry(kind, &[]);
            entry.set_cause(&truncate(&self.masked(cause), MAX_DETAIL_BYTES));
            entry
        };
        let with_answer = |kind, answer, declined_by: Option<&String>| Entry {
            answer: Some(answer),
            declined_by: declined_by.cloned(),
            ..self.entry(kind, &[])
        };
        let entry = match error {
            Error::Denied(cause) => with_cause(EntryKind::Denied, cause),
            Error::CannotJudge(problem) => with_cause(EntryKind::Denied, &problem.to_string()),
            Error::NotConfirmed(cause) => with_cause(EntryKind::Unconfirmed, cause),
            Error::Unapproved { answer, .. } => match answer {
                UserAnswer::None => with_answer(EntryKind::Unanswered, LoggedAnswer::None, None),
                UserAnswer::No { by } => {
                    with_answer(EntryKind::Declined, LoggedAnswer::No, Some(by))
                }
                UserAnswer::EarlierNo { by } => {
                    with_answer(EntryKind::Declined, LoggedAnswer::EarlierNo, Some(by))
                }
            },
            _ => return None,
        };
        Some(entry)
    }

    pub(super) fn question(&self, address: &str, sections: &[Section], losses: &[Loss]) -> Texts {
        let (entry, masked) = (&self.entry, |text: &str| self.masked(text));
        let facts = Facts {
            command: &entry.command,
            hides_code: self.hides_code,
            totals: &tally(losses),
            place: &format!(
                "On host {} ({}), in {}",
                entry.host,
                masked(address),
                entry.cwd
            ),
            sections: &Vec::from_iter(sections.iter().map(|section| section.map(masked))),
            irreversible: &irreversible(losses).map(masked),
        };
        facts.texts()
    }
}

fn shell_marks(text: &str) -> usize {
    let marks = ["$(", "`", ";", "|", "&", ">"];
    marks.iter().map(|mark| text.matches(mark).count()).sum()
}

impl Gate {
    /// No act may follow unless this succeeds.
    pub(super) async fn record(&self, entry: Entry) -> Result<()> {
        let (audit, file) = (self.audit.clone(), self.audit.file.display());
        let written = run_blocking(move || audit.append(entry)).await?;
        written.map_err(|error| {
            Error::NotRun(format!("the audit log {file} cannot be written: {error}"))
        })
    }

    pub async fn record_intent(
        &self,
        subject: &CommandSummary,
        approver: Approver,
        losses: &[Loss],
    ) -> Result<()> {
        let entry = subject.entry(EntryKind::Intent, losses);
        self.record(entry.allowed_by(EntryKind::Intent, approver))
            .await
    }

    pub fn record_result(
        &self,
        subject: &CommandSummary,
        status: i32,
        detail: Option<String>,
        undo: Option<u64>,
    ) {
        let mut entry = subject.entry(EntryKind::Result, &[]);
        (entry.status, entry.detail, entry.undo) = (Some(status), detail, undo);
        if let Err(error) = self.audit.append(entry) {
            tracing::error!("the result is missing from the audit log: {error}");
        }
    }

    /// Returns the masked text of an error. If the error is a refusal, records it in the audit log.
    pub fn refuse(&self, subject: &CommandSummary, error: &Error) -> String {
        let text = subject.masked(error.to_string().trim_end());
        if let Some(mut entry) = subject.refusal_entry(error) {
            entry.detail = Some(truncate(&text, MAX_DETAIL_BYTES));
            if let Err(error) = self.audit.append(entry) {
                tracing::error!("a refusal is missing from the audit log: {error}");
            }
        }
        text
    }
}
