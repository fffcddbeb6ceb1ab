//! Puts a line's needs to the human, and what came of it in the audit log.

use std::path::Path;
use std::sync::Arc;

use super::Session;
use super::question::{Facts, Texts};
use crate::answer::Caller;
use crate::base::{Error, Result, aside, cut, prefix, random_handle};
use crate::confirm::{Approved, Asker, Needs, Permit};
use crate::engine::Engine;
use crate::gate::audit::{Entry, Event};
use crate::plan::{Target, census, tally};
use crate::text::mask::Masker;
use crate::text::sheet::Section;

/// What an approval or an audit entry is about.
pub struct Subject {
    entry: Entry,
    masker: Arc<Masker>,
    /// A masked part of the command could be a program rather than a secret.
    hides_code: bool,
}

impl Subject {
    pub fn new(host: &str, cwd: &Path, command: &str, masker: Arc<Masker>) -> Self {
        let command = prefix(command.trim(), crate::syntax::MAX_LINE_BYTES);
        let entry = Entry {
            id: prefix(&random_handle(), 8).into(),
            host: cut(host, 255),
            cwd: cut(&cwd.to_string_lossy(), 4096),
            command: masker.text(command).into_owned(),
            ..Entry::default()
        };
        Self {
            hides_code: shell_marks(command) > shell_marks(&entry.command),
            entry,
            masker,
        }
    }

    fn entry(&self, event: Event) -> Entry {
        Entry {
            event,
            ..self.entry.clone()
        }
    }

    fn listed<'a>(&self, targets: impl Iterator<Item = &'a Target>) -> Vec<String> {
        targets
            .map(|target| format!("{} {}", self.masker.text(&target.title()), target.id))
            .collect()
    }

    fn question(&self, engine: &Engine, sections: &[Section], targets: &[Target]) -> Texts {
        let Entry {
            command, cwd, host, ..
        } = &self.entry;
        let masked = |text: &str| self.masker.text(text).into_owned();
        let endpoint = masked(&engine.endpoint().to_string());
        let facts = Facts {
            command,
            hides_code: self.hides_code,
            totals: &tally(targets),
            place: &format!("On host {host} ({endpoint}), in {cwd}"),
            sections: &Vec::from_iter(sections.iter().map(|section| section.map(masked))),
        };
        facts.texts()
    }
}

fn shell_marks(text: &str) -> usize {
    let marks = ["$(", "`", ";", "|", "&", ">"];
    marks.iter().map(|mark| text.matches(mark).count()).sum()
}

impl Session {
    /// `details` is the body of the preview.
    pub(crate) async fn approve(
        &self,
        subject: &Subject,
        engine: &Engine,
        needs: Needs,
        details: &[Section],
        caller: &Caller,
    ) -> Result<Approved> {
        let Texts {
            preview,
            details,
            whole,
        } = subject.question(engine, details, &needs.targets);
        let about = Entry {
            targets: subject.listed(needs.targets.iter()),
            ..subject.entry(Event::Approved)
        };
        let scope = format!("{} {:?}", self.client.scope(), engine.endpoint());
        let asker = Asker {
            caller,
            waiting: &self.dtool.waiting,
            audit: &self.dtool.audit,
            memory: &self.memory,
            scope: &scope,
        };
        let approved = asker
            .obtain(needs, preview, whole, about.clone())
            .await
            .map_err(|error| match error {
                Error::NotConfirmed(why) => {
                    Error::NotConfirmed(format!("{why}{}\n{details}", self.client.repeat_hint()))
                }
                other => other,
            })?;
        self.record(Entry {
            by: Some(approved.by().into()),
            ..about
        })
        .await?;
        Ok(match approved.covers_line_made() {
            true => approved.with_existing(census(engine).await?),
            false => approved,
        })
    }

    async fn record(&self, entry: Entry) -> Result<()> {
        let audit = self.dtool.audit.clone();
        let written = aside(move || audit.append(entry)).await?;
        written.map_err(|error| {
            Error::Failed(format!(
                "nothing ran, since the audit log {} cannot be written: {error}",
                self.dtool.audit.file.display()
            ))
        })
    }

    /// No act may follow unless this succeeds.
    pub(crate) async fn record_intent(
        &self,
        subject: &Subject,
        by: &str,
        permits: &[Permit],
    ) -> Result<()> {
        self.record(Entry {
            by: Some(by.into()),
            targets: subject.listed(permits.iter().map(Permit::target)),
            ..subject.entry(Event::Intent)
        })
        .await
    }

    pub(crate) fn record_result(&self, subject: &Subject, status: i32, detail: Option<String>) {
        if let Err(error) = self.dtool.audit.append(Entry {
            status: Some(status),
            detail,
            ..subject.entry(Event::Result)
        }) {
            tracing::error!("the result is missing from the audit log: {error}");
        }
    }

    /// The masked text of an error. A refusal is recorded on the way.
    pub(crate) fn refuse(&self, subject: &Subject, error: &Error) -> String {
        let text = subject
            .masker
            .text(error.to_string().trim_end())
            .into_owned();
        if error.is_refusal()
            && let Err(error) = self.dtool.audit.append(Entry {
                detail: Some(cut(&text, 2000)),
                ..subject.entry(Event::Refused)
            })
        {
            tracing::error!("a refusal is missing from the audit log: {error}");
        }
        text
    }
}
