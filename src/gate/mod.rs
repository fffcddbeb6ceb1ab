//! Policy, protection, approvals and the audit log. Every change passes here, in three stages:
//! [`Gate::judge`] gives a plan its verdict, [`Gate::obtain`] asks a human for what a line needs,
//! and [`Gate::clear`] records the intent and hands each action back as a [`Cleared`].

mod approval;
mod audit;
mod clear;
mod judge;
mod open_request;
pub mod policy;
mod preview;
mod question;
mod refusal;
mod request_store;
mod rulings;
mod stored_approval;
mod summary;
mod terms;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use approval::{
    Answer, ApprovalNeeds, Consent, PromptContext, PromptResult, Question, SessionApprovals,
};
pub use audit::{Action, AuditLog, Outcome};
pub use clear::{Approval, Clearance, Cleared};
pub use judge::JudgedPlan;
pub use open_request::OpenRequest;
pub use policy::{Authority, Limit, Policy, READ_ONLY, Verdict};
pub use refusal::RefusalWording;
pub use request_store::{
    APPROVAL_LIFE, Channel, MAX_WAITING, PendingRequest, REQUEST_LIFE, RequestStore,
};
pub use rulings::Decision;
pub use stored_approval::always_hint;
pub use summary::CommandSummary;

#[derive(Clone, Debug)]
pub struct Gate {
    pub policy: Arc<Policy>,
    pub audit: AuditLog,
    pub requests: RequestStore,
    approvals: PathBuf,
}

impl Gate {
    pub fn new(policy: Policy, state: &Path) -> Self {
        let (audit, waiting) = (
            AuditLog::in_state_dir(state),
            RequestStore::in_state_dir(state),
        );
        Self {
            policy: policy.into(),
            audit,
            requests: waiting,
            approvals: state.join("approvals"),
        }
    }
}

/// Where a step runs, for whom, and what comes before it.
#[derive(Clone, Copy)]
pub struct GateContext<'a> {
    /// Tells the engine from any other, under whatever name.
    pub engine: &'a str,
    pub host: &'a str,
    pub is_remote: bool,
    /// Tells one of a server's many clients from the others. Empty for any other.
    pub client: &'a str,
    pub cwd: &'a Path,
    pub session_approvals: &'a SessionApprovals,
    /// An earlier step of the line may create what this one names.
    pub follows_creation: bool,
    /// A container that dockerize made and found to hold no data. Its own commands on it need no human.
    pub own_container: Option<&'a str>,
}
