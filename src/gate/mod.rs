//! Policy, protection, approvals and the audit log. Every change passes here, in three stages:
//! [`Gate::judge`] gives a plan its verdict, [`Gate::obtain`] asks a human for what a line needs,
//! and [`Gate::clear`] records the intent and hands each action back as a [`Cleared`].

mod audit;
mod clear;
mod consent;
mod filed;
mod judge;
pub mod policy;
mod preview;
mod question;
mod refusal;
mod rulings;
mod standing;
mod subject;
mod terms;
#[cfg(test)]
mod tests;
mod waiting;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use audit::{Action, AuditLog, Outcome};
pub use clear::{Approval, Clearance, Cleared};
pub use consent::{
    Answer, ApprovalNeeds, Consent, PromptContext, PromptResult, Question, SessionApprovals,
};
pub use filed::OpenRequest;
pub use judge::JudgedPlan;
pub use policy::{Authority, Limit, Policy, READ_ONLY, Verdict};
pub use refusal::RefusalWording;
pub use rulings::Decision;
pub use standing::always_hint;
pub use subject::CommandSummary;
pub use waiting::{
    APPROVAL_LIFE, Channel, MAX_WAITING, PendingRequest, REQUEST_LIFE, RequestStore,
};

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
