//! A request for approval and its answers, as the [`super::RequestStore`] saves them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::approver::{Approver, ApproverKind};
use super::audit::{Entry, legacy};
use super::shown_plan::ShownPlan;
use super::stored_approval::StoredApproval;

/// Everything that another process needs in order to show a request and to record its answer.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ApprovalRequest {
    /// A hash of what needs approval. It names the request's file.
    pub fingerprint: String,
    /// The prompt's text, with nothing left out.
    pub preview: String,
    /// The template for the answer's entry in the audit log.
    #[serde(rename = "about")]
    pub audit_entry: Entry,
    /// The approvals that the answer `always` stores.
    #[serde(default)]
    pub offers: Vec<StoredApproval>,
    /// `None` in a request of an earlier release. Its approval covers only the same fingerprint.
    #[serde(default, rename = "terms")]
    pub shown: Option<ShownPlan>,
}

impl ApprovalRequest {
    /// Returns the key under which a [`Decline`] is saved. Unlike the fingerprint, it does not change
    /// with the contents of the objects.
    pub(super) fn decline_key(&self) -> &str {
        match &self.shown {
            Some(shown) => &shown.operations_key,
            None => &self.fingerprint,
        }
    }
}

/// A request as `dtool approve` lists it.
pub struct PendingRequest {
    pub request: ApprovalRequest,
    pub age: Duration,
    /// Who declined it, and how long ago.
    pub declined: Option<(Decline, Duration)>,
}

impl PendingRequest {
    /// Whether the user, and not just their MCP client, has declined the request.
    ///
    /// `dtool approve --watch` skips such a request, so that an agent cannot nag by retrying.
    pub fn is_surely_declined(&self) -> bool {
        matches!(&self.declined, Some((decline, _)) if decline.is_certain())
    }
}

/// Records that a request was declined.
#[derive(Serialize, Deserialize)]
pub struct Decline {
    /// Who declined and where, in the words of the audit log.
    #[serde(rename = "via")]
    pub via: String,
    /// `None` if an earlier release wrote the file.
    #[serde(default)]
    approver: Option<ApproverKind>,
}

impl Decline {
    pub(super) fn new(approver: Approver) -> Self {
        Self {
            via: approver.to_string(),
            approver: Some(approver.kind()),
        }
    }

    /// Whether it is certain that a person declined. An MCP client that runs unattended declines
    /// each form by itself.
    pub fn is_certain(&self) -> bool {
        let kind = self
            .approver
            .unwrap_or_else(|| legacy::approver_kind(&self.via));
        kind != ApproverKind::Form
    }
}

/// Where the user approved a stored request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    ApproveCommand,
    Dialog,
    /// An MCP client's form, which was answered after its call had ended.
    Form,
}

impl Channel {
    pub(super) const ALL: [Self; 3] = [Self::ApproveCommand, Self::Dialog, Self::Form];

    pub fn approver(self) -> Approver {
        match self {
            Self::ApproveCommand => Approver::ApproveCommand,
            Self::Dialog => Approver::Dialog,
            Self::Form => Approver::Form,
        }
    }

    /// Returns the extension that a request's file gets when it is approved here.
    pub(super) fn file_extension(self) -> &'static str {
        match self {
            Self::ApproveCommand => "approved",
            Self::Dialog => "clicked",
            Self::Form => "confirmed",
        }
    }
}

/// Why an approval of the same command does not let it run.
#[derive(Debug, PartialEq)]
pub(super) enum UnusableApproval {
    Expired,
    /// The command would now do more than the user saw. Holds a description of the change.
    Exceeded(String),
}
