//! A request on file, which a human can answer while the call that made it waits, or after.

use std::io;

use super::Gate;
use super::standing::Standing;
use super::waiting::{Channel, Petition};
use crate::gate::audit::{AuditEntry, Occasion};

#[derive(Clone, Debug)]
pub struct Filed {
    gate: Gate,
    offers: Vec<Standing>,
    fingerprint: String,
    about: Box<AuditEntry>,
}

impl Filed {
    pub fn new(request: Petition, gate: &Gate) -> Self {
        Self {
            gate: gate.clone(),
            offers: request.offers,
            fingerprint: request.fingerprint,
            about: Box::new(request.about),
        }
    }

    /// False once it has expired, or was answered elsewhere.
    pub fn is_open(&self) -> bool {
        self.gate.waiting.is_open(&self.fingerprint)
    }

    /// Whether a human is at hand, in `dtool approve --watch`.
    pub fn is_watched(&self) -> bool {
        self.gate.waiting.is_watched()
    }

    /// Lets the same plan run once. False if the request is no longer open.
    pub fn approve(&self, channel: Channel, always: bool) -> io::Result<bool> {
        if !self.is_open() {
            return Ok(false);
        }
        self.gate.audit.append(AuditEntry {
            by: Some(channel.credit().into()),
            detail: Some("waits for the command to be repeated".into()),
            ..*self.about.clone()
        })?;
        self.gate.waiting.approve(&self.fingerprint, channel)?;
        for standing in self.offers.iter().filter(|_| always) {
            self.gate.let_stand(standing, channel.credit());
        }
        Ok(true)
    }

    /// A no in `dtool approve`, which is final.
    pub fn refuse(&self) -> io::Result<()> {
        self.gate.waiting.withdraw(&self.fingerprint);
        self.gate.audit.append(AuditEntry {
            event: Occasion::Refused,
            detail: Some(format!("declined by {}", Channel::ApproveCommand.credit())),
            ..*self.about.clone()
        })
    }

    /// A no anywhere else leaves it open, since an unattended client declines by itself.
    pub fn note_declined(&self, via: &str) {
        if let Err(error) = self.gate.waiting.note_declined(&self.fingerprint, via) {
            tracing::error!("a declined request is not marked as such: {error}");
        }
    }
}
