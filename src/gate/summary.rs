//! Describes a command, with its secrets masked, for approval prompts and for the audit log.
//!
//! The gate's methods that write a command's entries to the log are here too.

use std::path::Path;
use std::sync::Arc;

use super::audit::{Entry, EntryKind, LoggedAnswer};
use super::preview::{describe_totals, irreversible_section};
use super::prompt_text::{PromptParts, PromptText};
use super::{Approver, Gate};
use crate::base::{Error, Result, UserAnswer, byte_prefix, run_blocking, truncate};
use crate::effect::Loss;
use crate::model::AgentSession;
use crate::syntax::MAX_LINE_BYTES;
use crate::text::mask::Masker;
use crate::text::prompt_layout::Section;

const MAX_HOST_BYTES: usize = 255;
const MAX_CWD_BYTES: usize = 4096;
const MAX_DETAIL_BYTES: usize = 2000;
const SHELL_OPERATORS: [&str; 6] = ["$(", "`", ";", "|", "&", ">"];

/// The command that an approval or an audit entry is about, with its host and directory.
pub struct CommandSummary {
    /// The fields that all of the command's entries share.
    template: Entry,
    masker: Arc<Masker>,
    /// Masking has hidden shell syntax, so a masked part could be a program rather than a secret.
    hides_code: bool,
}

impl CommandSummary {
    pub fn new(
        session: &AgentSession,
        host: &str,
        cwd: &Path,
        command: &str,
        masker: Arc<Masker>,
    ) -> Self {
        let command = byte_prefix(command.trim(), MAX_LINE_BYTES);
        let template = Entry {
            id: Entry::new_id(),
            host: truncate(host, MAX_HOST_BYTES),
            cwd: truncate(&cwd.to_string_lossy(), MAX_CWD_BYTES),
            command: masker.text(command).into_owned(),
            project: Some(truncate(&session.project.to_string_lossy(), MAX_CWD_BYTES)),
            session: session.id.clone(),
            ..Entry::default()
        };
        Self {
            hides_code: count_shell_operators(command) > count_shell_operators(&template.command),
            template,
            masker,
        }
    }

    /// Marks the command as a part of a larger one, so that `dtool audit` shows both in one line.
    pub fn part_of(mut self, command: &str) -> Self {
        self.template.part_of = Some(command.into());
        self
    }

    pub(super) fn masked(&self, text: &str) -> String {
        self.masker.text(text).into_owned()
    }

    /// Returns the host, the directory and the masked command. Stored keys depend on this order.
    pub(super) fn key_parts(&self) -> [&str; 3] {
        let Entry {
            host, cwd, command, ..
        } = &self.template;
        [host, cwd, command]
    }

    /// Returns an audit entry for the command, with `losses` as its targets.
    pub(super) fn entry(&self, kind: EntryKind, losses: &[Loss]) -> Entry {
        let describe = |loss: &Loss| format!("{} {}", self.masked(&loss.title()), loss.id);
        Entry {
            kind,
            targets: losses.iter().map(describe).collect(),
            ..self.template.clone()
        }
    }

    /// Returns the audit entry for an error, or `None` if the error is not a refusal.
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

    /// Masks and lays out the prompt for this command. `address` is that of the engine.
    pub(super) fn prompt_text(
        &self,
        address: &str,
        sections: &[Section],
        losses: &[Loss],
    ) -> PromptText {
        let mask = |text: &str| self.masked(text);
        let Entry {
            host, cwd, command, ..
        } = &self.template;
        let sections: Vec<Section> = sections.iter().map(|section| section.map(mask)).collect();
        let parts = PromptParts {
            command,
            hides_code: self.hides_code,
            totals: &describe_totals(losses),
            location: &format!("On host {host} ({}), in {cwd}", mask(address)),
            sections: &sections,
            irreversible: &irreversible_section(losses).map(mask),
        };
        parts.lay_out()
    }
}

fn count_shell_operators(text: &str) -> usize {
    SHELL_OPERATORS
        .iter()
        .map(|operator| text.matches(operator).count())
        .sum()
}

impl Gate {
    /// Appends an entry that must be in the audit log before anything runs.
    ///
    /// Fails with [`Error::NotRun`] if the log cannot be written.
    pub(super) async fn record(&self, entry: Entry) -> Result<()> {
        let audit = self.audit.clone();
        let written = run_blocking(move || audit.append(entry)).await?;
        written.map_err(|error| {
            let file = self.audit.file.display();
            Error::NotRun(format!("the audit log {file} cannot be written: {error}"))
        })
    }

    /// Records that a change is about to start. If this fails, the change must not run.
    pub async fn record_intent(
        &self,
        summary: &CommandSummary,
        approver: Approver,
        losses: &[Loss],
    ) -> Result<()> {
        let entry = summary.entry(EntryKind::Intent, losses);
        self.record(entry.allowed_by(EntryKind::Intent, approver))
            .await
    }

    /// Records how a change ended. A failure is only logged, since the change has been made.
    pub fn record_result(
        &self,
        summary: &CommandSummary,
        status: i32,
        detail: Option<String>,
        backup_id: Option<u64>,
    ) {
        let entry = Entry {
            status: Some(status),
            detail,
            backup_id,
            ..summary.entry(EntryKind::Result, &[])
        };
        if let Err(error) = self.audit.append(entry) {
            tracing::error!("the result is missing from the audit log: {error}");
        }
    }

    /// Returns the masked text of an error. If the error is a refusal, records it in the audit log.
    pub fn refuse(&self, summary: &CommandSummary, error: &Error) -> String {
        let text = summary.masked(error.to_string().trim_end());
        if let Some(mut entry) = summary.refusal_entry(error) {
            entry.detail = Some(truncate(&text, MAX_DETAIL_BYTES));
            if let Err(error) = self.audit.append(entry) {
                tracing::error!("a refusal is missing from the audit log: {error}");
            }
        }
        text
    }
}
