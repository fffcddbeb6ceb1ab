//! A request on file, which a human can answer while the call that made it waits, or after.

use std::io;

use super::Gate;
use super::waiting::{Channel, Petition, Waiting};
use crate::gate::Audit;
use crate::gate::audit::{AuditEntry, Occasion};

#[derive(Clone, Debug)]
pub struct Filed {
    waiting: Waiting,
    audit: Audit,
    fingerprint: String,
    about: Box<AuditEntry>,
}

impl Filed {
    pub fn new(request: Petition, gate: &Gate) -> Self {
        Self {
            waiting: gate.waiting.clone(),
            audit: gate.audit.clone(),
            fingerprint: request.fingerprint,
            about: Box::new(request.about),
        }
    }

    /// False once it has expired, or was answered elsewhere.
    pub fn is_open(&self) -> bool {
        self.waiting.is_open(&self.fingerprint)
    }

    /// Lets the same plan run once. False if the request is no longer open.
    pub fn approve(&self, channel: Channel) -> io::Result<bool> {
        if !self.is_open() {
            return Ok(false);
        }
        self.audit.append(AuditEntry {
            by: Some(channel.credit().into()),
            detail: Some("waits for the command to be repeated".into()),
            ..*self.about.clone()
        })?;
        self.waiting.approve(&self.fingerprint, channel)?;
        Ok(true)
    }

    /// A no in `dtool approve`, which is final.
    pub fn refuse(&self) -> io::Result<()> {
        self.waiting.withdraw(&self.fingerprint);
        self.audit.append(AuditEntry {
            event: Occasion::Refused,
            detail: Some(format!("declined by {}", Channel::ApproveCommand.credit())),
            ..*self.about.clone()
        })
    }

    /// A no anywhere else leaves it open, since an unattended client declines by itself.
    pub fn note_declined(&self, via: &str) {
        if let Err(error) = self.waiting.note_declined(&self.fingerprint, via) {
            tracing::error!("a declined request is not marked as such: {error}");
        }
    }
}
