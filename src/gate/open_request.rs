//! A request on file, which a human can answer while the call that made it waits, or after.

use std::io;

use super::audit::{Entry, EntryKind, LoggedAnswer};
use super::request_store::{ApprovalRequest, Channel};
use super::stored_approval::StoredApproval;
use super::{Approver, Gate};

#[derive(Clone, Debug)]
pub struct OpenRequest {
    gate: Box<Gate>,
    offers: Vec<StoredApproval>,
    fingerprint: String,
    outline: String,
    about: Box<Entry>,
}

impl OpenRequest {
    pub fn new(request: &ApprovalRequest, gate: &Gate) -> Self {
        Self {
            gate: Box::new(gate.clone()),
            offers: request.offers.clone(),
            fingerprint: request.fingerprint.clone(),
            outline: request.outline().into(),
            about: Box::new(request.about.clone()),
        }
    }

    /// False once it has expired, or was answered elsewhere.
    pub fn is_open(&self) -> bool {
        self.gate.requests.is_open(&self.fingerprint)
    }

    /// Whether `dtool approve --watch` runs, and will put this request to its human.
    pub fn is_watched(&self) -> bool {
        let decline = self.gate.requests.decline(&self.outline);
        let is_declined = decline.is_some_and(|(decline, _)| decline.is_certain());
        !is_declined && self.gate.requests.is_watched()
    }

    /// Lets the same plan run once. False if the request is no longer open.
    pub fn approve(&self, channel: Channel, always: bool) -> io::Result<bool> {
        if !self.is_open() {
            return Ok(false);
        }
        let entry = Entry {
            detail: Some("waits for the command to be repeated".into()),
            ..*self.about.clone()
        };
        let entry = entry.allowed_by(EntryKind::ApprovedForRetry, channel.approver());
        self.gate.audit.append(entry)?;
        // Before the yes shows, so that a call which finds that used up does not report a no.
        self.gate.requests.forget_decline(&self.outline);
        self.gate.requests.approve(&self.fingerprint, channel)?;
        for standing in self.offers.iter().filter(|_| always) {
            self.gate.let_stand(standing, channel.approver());
        }
        Ok(true)
    }

    /// A no in `dtool approve`, which closes the request.
    pub fn refuse(&self) -> io::Result<()> {
        let by = Approver::ApproveCommand;
        // In this order, since a call that waits goes on as soon as it sees the no.
        let recorded = self.gate.audit.append(Entry {
            kind: EntryKind::Declined,
            detail: Some(format!("declined by {by}")),
            answer: Some(LoggedAnswer::No),
            declined_by: Some(by.to_string()),
            ..*self.about.clone()
        });
        self.note_declined(by);
        self.gate.requests.withdraw(&self.fingerprint);
        recorded
    }

    /// Leaves the request open, so that `dtool approve` can overrule a client that declined by itself.
    pub fn note_declined(&self, approver: Approver) {
        if let Err(error) = self.gate.requests.note_declined(&self.outline, approver) {
            tracing::error!("a declined request is not marked as such: {error}");
        }
    }
}
