//! Decides whether a plan may run: the policy, the user's approval, and the audit log.
//!
//! Every change passes the gate in three stages:
//!
//! 1. [`Gate::judge`] denies a plan, or lists what still needs the user's approval.
//! 2. [`Gate::request_approval`] asks the user once for all steps of a command line.
//! 3. [`Gate::clear`] compares a fresh plan with what the user saw, records it in the audit log,
//!    and returns its actions as a [`Clearance`].
//!
//! The engine accepts an action only as a [`Cleared`] value, and only this module can make one.

mod advance;
mod approver;
mod ask;
pub mod audit;
mod checkpoint;
mod clear;
mod clearance;
mod judge;
mod needs;
mod open_request;
pub mod policy;
mod preview;
mod prompt;
mod prompt_text;
mod protection;
mod reason;
mod refusal;
mod request;
mod request_store;
mod rulings;
mod session_approvals;
mod shown_plan;
mod stored_approval;
mod summary;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::AgentSession;
pub use approver::Approver;
pub use ask::PromptContext;
pub use audit::AuditLog;
pub use clear::Approval;
pub use clearance::{Clearance, Cleared, ClearedActions};
pub use judge::JudgedPlan;
pub use needs::ApprovalNeeds;
pub use open_request::OpenRequest;
pub use policy::{Authority, Limit, OwnObjects, Policy, READ_ONLY, Verdict};
pub use prompt::{Answer, Consent, PromptResult, Question};
pub use reason::describe_risk;
pub use refusal::RefusalWording;
pub use request::{Channel, PendingRequest};
pub use request_store::{APPROVAL_LIFETIME, MAX_WAITING, REQUEST_LIFETIME, RequestStore};
pub use rulings::Decision;
pub use session_approvals::SessionApprovals;
pub use stored_approval::{MAX_UNATTENDED_HOURS, always_hint};
pub use summary::CommandSummary;

#[derive(Clone, Debug)]
pub struct Gate {
    pub policy: Arc<Policy>,
    pub audit: AuditLog,
    pub requests: RequestStore,
    approvals_dir: PathBuf,
}

impl Gate {
    pub fn new(policy: Policy, state_dir: &Path) -> Self {
        Self {
            policy: policy.into(),
            audit: AuditLog::in_state_dir(state_dir),
            requests: RequestStore::in_state_dir(state_dir),
            approvals_dir: state_dir.join("approvals"),
        }
    }
}

/// Where a step runs, for which client, and what comes before it.
#[derive(Clone, Copy)]
pub struct GateContext<'a> {
    /// Identifies the engine, under whatever name it is reached.
    pub engine: &'a str,
    pub host: &'a str,
    pub is_remote: bool,
    /// Identifies one of an HTTP server's clients. Empty for any other client.
    pub client: &'a str,
    pub session: &'a AgentSession,
    pub cwd: &'a Path,
    pub session_approvals: &'a SessionApprovals,
    /// An earlier step of the command line may create an object that this step names.
    pub follows_creation: bool,
    /// The session's own objects need no approval, since dtool has composed the line itself.
    pub allows_own_objects: bool,
}
