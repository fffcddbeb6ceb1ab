//! A command as questions and the audit log name it, and its entries there.

use std::path::Path;
use std::sync::Arc;

use super::Gate;
use super::audit::{Entry, Event, LoggedAnswer};
use super::preview::{irreversible, tally};
use super::question::{Facts, Texts};
use crate::base::{Error, Result, UserAnswer, byte_prefix, random_id, run_blocking, truncate};
use crate::effect::Loss;
use crate::text::mask::Masker;
use crate::text::sheet::Section;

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

    pub(super) fn masked(&self, text: &str) -> String {
        self.masker.text(text).into_owned()
    }

    /// The host, the folder and the masked command.
    pub(super) fn place_and_command(&self) -> [&str; 3] {
        [&self.entry.host, &self.entry.cwd, &self.entry.command]
    }

    pub(super) fn entry(&self, event: Event, losses: &[Loss]) -> Entry {
        let listed = |loss: &Loss| format!("{} {}", self.masked(&loss.title()), loss.id);
        Entry {
            event,
            targets: losses.iter().map(listed).collect(),
            ..self.entry.clone()
        }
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
        by: &str,
        losses: &[Loss],
    ) -> Result<()> {
        let mut entry = subject.entry(Event::Intent, losses);
        entry.by = Some(by.into());
        self.record(entry).await
    }

    pub fn record_result(
        &self,
        subject: &CommandSummary,
        status: i32,
        detail: Option<String>,
        undo: Option<u64>,
    ) {
        let mut entry = subject.entry(Event::Result, &[]);
        (entry.status, entry.detail, entry.undo) = (Some(status), detail, undo);
        if let Err(error) = self.audit.append(entry) {
            tracing::error!("the result is missing from the audit log: {error}");
        }
    }

    /// The masked text of an error. A refusal is recorded on the way.
    pub fn refuse(&self, subject: &CommandSummary, error: &Error) -> String {
        let text = subject.masked(error.to_string().trim_end());
        let mut entry = subject.entry(Event::Refused, &[]);
        entry.detail = Some(truncate(&text, 2000));
        if let Error::Unapproved { answer, .. } = error {
            entry.answer = Some(match answer {
                UserAnswer::None => LoggedAnswer::None,
                UserAnswer::No { .. } => LoggedAnswer::No,
                UserAnswer::EarlierNo { .. } => LoggedAnswer::EarlierNo,
            });
            if let UserAnswer::No { by } | UserAnswer::EarlierNo { by } = answer {
                entry.declined_by = Some(by.clone());
            }
        }
        if error.is_refusal()
            && let Err(error) = self.audit.append(entry)
        {
            tracing::error!("a refusal is missing from the audit log: {error}");
        }
        text
    }
}
