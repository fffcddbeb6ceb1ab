//! Records the answer to a stored request, while the call that made it waits or after it has ended.

use std::fs::File;
use std::io;

use super::audit::{Entry, EntryKind, LoggedAnswer};
use super::request::{ApprovalRequest, Channel};
use super::stored_approval::StoredApproval;
use super::{Approver, Gate};

/// A handle to a request in the [`super::RequestStore`].
#[derive(Clone, Debug)]
pub struct OpenRequest {
    gate: Box<Gate>,
    offers: Vec<StoredApproval>,
    fingerprint: String,
    decline_key: String,
    audit_entry: Box<Entry>,
}

impl OpenRequest {
    pub fn new(request: &ApprovalRequest, gate: &Gate) -> Self {
        Self {
            gate: Box::new(gate.clone()),
            offers: request.offers.clone(),
            fingerprint: request.fingerprint.clone(),
            decline_key: request.decline_key().into(),
            audit_entry: Box::new(request.audit_entry.clone()),
        }
    }

    /// Returns false once the request has expired, or has been answered elsewhere.
    pub fn is_open(&self) -> bool {
        self.gate.requests.is_open(&self.fingerprint)
    }

    /// Whether `dtool approve --watch` is running, and will show this request to the user.
    pub fn is_watched(&self) -> bool {
        !self.is_surely_declined() && self.gate.requests.is_watched()
    }

    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Whether the policy lets a dialog show this request, and the user has not declined it.
    pub fn may_open_dialog(&self) -> bool {
        self.gate.policy.opens_dialogs && !self.is_surely_declined()
    }

    /// Returns the lock for the process that is to show the dialog, or `None` if one shows it already.
    pub fn lock_dialog(&self) -> io::Result<Option<File>> {
        self.gate.requests.lock_dialog(&self.fingerprint)
    }

    pub fn has_dialog(&self) -> bool {
        self.gate.requests.has_dialog(&self.fingerprint)
    }

    /// Whether the user has said, with `dtool approve --unattended`, that they are away.
    pub fn is_user_away(&self) -> bool {
        let session = self.audit_entry.agent_session();
        session.is_some_and(|session| self.gate.is_unattended(&session))
    }

    fn is_surely_declined(&self) -> bool {
        let decline = self.gate.requests.find_decline(&self.decline_key);
        decline.is_some_and(|(decline, _age)| decline.is_certain())
    }

    /// Lets the same plan run once. With `is_always`, also stores the approvals that were offered.
    ///
    /// Returns false, and does nothing, if the request is no longer open.
    pub fn approve(&self, channel: Channel, is_always: bool) -> io::Result<bool> {
        if !self.is_open() {
            return Ok(false);
        }

        let entry = Entry {
            detail: Some("waits for the command to be repeated".into()),
            ..*self.audit_entry.clone()
        };
        let entry = entry.allowed_by(EntryKind::ApprovedForRetry, channel.approver());
        self.gate.audit.append(entry)?;

        // The decline is removed before the approval appears. Otherwise a call that finds the
        // approval used up by another would report that the user declined.
        self.gate.requests.remove_decline(&self.decline_key);
        self.gate.requests.approve(&self.fingerprint, channel)?;

        if is_always {
            for offer in &self.offers {
                self.gate.store_approval(offer, channel.approver());
            }
        }
        Ok(true)
    }

    /// Records that the user declined in `dtool approve` or a dialog, and closes the request.
    ///
    /// Fails if the audit log cannot be written. The request is declined even then.
    pub fn refuse(&self, channel: Channel) -> io::Result<()> {
        let approver = channel.approver();
        // The log entry comes first, since a waiting call continues as soon as it sees the decline.
        let logged = self.gate.audit.append(Entry {
            kind: EntryKind::Declined,
            detail: Some(format!("declined by {approver}")),
            answer: Some(LoggedAnswer::No),
            declined_by: Some(approver.to_string()),
            ..*self.audit_entry.clone()
        });
        self.note_declined(approver);
        self.gate.requests.withdraw(&self.fingerprint);
        logged
    }

    /// Marks the request as declined but leaves it open, so that `dtool approve` can overrule a
    /// client that declined by itself.
    pub fn note_declined(&self, approver: Approver) {
        if let Err(error) = self.gate.requests.add_decline(&self.decline_key, approver) {
            tracing::error!("a declined request is not marked as such: {error}");
        }
    }
}
