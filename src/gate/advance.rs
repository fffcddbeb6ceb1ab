//! Approvals that the user gives in advance, each for a class of steps.
//!
//! A step runs under them only if they cover all that it needs approved. Otherwise the user is asked
//! about the whole step. Neither covers what leaves the sandbox, what dtool cannot tell, or a secret.

use std::path::Path;

use super::checkpoint::{can_be_undone, gives_access_to_data, is_write_to_checkpointed_volume};
use super::judge::Concern;
use super::policy::OwnObjects;
use super::reason::Reason;
use super::stored_approval::StoredApproval;
use super::{Approver, Gate, GateContext, Limit};
use crate::base::main_worktree_of;
use crate::effect::{
    BackupPurpose, Effect, FileAccess, Loss, Owner, Plan, Recovery, Replacement, SandboxEscape,
};
use crate::model::{AgentSession, ObjectKind};
use crate::program::ExecRisk;
use crate::syntax::Route;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AdvanceApproval {
    /// A session may stop, enter and remove what it has created.
    OwnObjects,
    /// A session may do anything in its project that can be undone.
    Unattended,
}

/// What one step needs approved.
#[derive(Clone, Copy)]
pub(super) struct StepNeeds<'a> {
    pub plan: &'a Plan,
    pub concerns: &'a [Concern],
    /// Those of the plan, unless the policy allows them.
    pub losses: &'a [Loss],
}

impl StepNeeds<'_> {
    /// Whether each concern and each loss is covered by one of the `approvals`.
    pub fn are_covered_by(self, approvals: &[AdvanceApproval]) -> bool {
        let covers_concern = |concern| {
            let mut approvals = approvals.iter();
            approvals.any(|approval| approval.covers_concern(concern, self.plan))
        };
        let covers_loss = |loss| {
            let mut approvals = approvals.iter();
            approvals.any(|approval| approval.covers_loss(loss, self.losses))
        };
        self.concerns.iter().all(covers_concern) && self.losses.iter().all(covers_loss)
    }
}

impl Gate {
    /// Returns who has approved all of `needs` in advance, if anyone has.
    pub(super) fn approver_in_advance(
        &self,
        needs: StepNeeds<'_>,
        context: &GateContext<'_>,
    ) -> Option<Approver> {
        let mut approvals = Vec::new();
        if let Some(approver) = self.approver_of_own_objects(context) {
            approvals.push(AdvanceApproval::OwnObjects);
            if needs.are_covered_by(&approvals) {
                return Some(approver);
            }
        }
        if self.is_unattended(context.session) && self.policy.limit(Limit::TrashDays) > 0 {
            approvals.push(AdvanceApproval::Unattended);
            if needs.are_covered_by(&approvals) {
                return Some(Approver::Unattended);
            }
        }
        None
    }

    /// Whether any approval in advance applies to the session.
    pub fn has_advance_approval(&self, context: &GateContext<'_>) -> bool {
        self.approver_of_own_objects(context).is_some() || self.is_unattended(context.session)
    }

    fn approver_of_own_objects(&self, context: &GateContext<'_>) -> Option<Approver> {
        match self.policy.own_objects {
            OwnObjects::Allow => Some(Approver::PolicyOnOwnObjects),
            _ if context.allows_own_objects => Some(Approver::Policy),
            OwnObjects::AskOnce if self.is_stored(&StoredApproval::own_objects(context)) => {
                Some(Approver::AlwaysOnOwnObjects)
            }
            OwnObjects::AskOnce | OwnObjects::Ask => None,
        }
    }

    /// Returns the approval of own objects for the answer `always`, unless it is given or ruled out.
    pub(super) fn own_objects_offer(&self, context: &GateContext<'_>) -> Option<StoredApproval> {
        let offer = StoredApproval::own_objects(context);
        let is_open = self.policy.own_objects == OwnObjects::AskOnce && !self.is_stored(&offer);
        is_open.then_some(offer)
    }

    /// Whether `dtool approve --unattended` applies to the session's project.
    ///
    /// An approval for a repository also applies in each of its linked worktrees.
    pub fn is_unattended(&self, session: &AgentSession) -> bool {
        let is_approved = |dir: &Path| self.is_stored(&StoredApproval::unattended(dir));
        is_approved(&session.project)
            || main_worktree_of(&session.project).is_some_and(|main| is_approved(&main))
    }
}

impl AdvanceApproval {
    fn least_owner(self) -> Owner {
        match self {
            Self::OwnObjects => Owner::Session,
            Self::Unattended => Owner::Project,
        }
    }

    fn covers_loss(self, loss: &Loss, all_losses: &[Loss]) -> bool {
        let lacks_backup = matches!(loss.recovery, Some(Recovery::CannotBackUp(_)));
        if loss.owner < self.least_owner() || lacks_backup {
            return false;
        }
        match self {
            Self::OwnObjects => true,
            Self::Unattended if loss.kind == ObjectKind::Image => loss.only_untags(all_losses),
            Self::Unattended => loss.is_backed_up() && !loss.is_irreversible(),
        }
    }

    fn covers_concern(self, concern: &Concern, plan: &Plan) -> bool {
        if plan.parts().owner < self.least_owner() {
            return false;
        }
        match &concern.reason {
            Reason::Program { risk, .. } => self.covers_program(risk, plan),
            Reason::FileAccess(FileAccess::CopiesSecretOut { .. }) => false,
            Reason::FileAccess(_) => self.covers_program(&ExecRisk::MayWrite, plan),
            Reason::Replaces(
                Replacement::Object { .. } | Replacement::Data { .. } | Replacement::Files { .. },
            ) => self == Self::Unattended && !exceeds_checkpoint(plan) && loses_nothing(plan),
            Reason::Escape {
                escape: SandboxEscape::StrandedVolume { .. },
                ..
            } => true,
            Reason::Escape { escape, .. } => is_write_to_checkpointed_volume(escape, plan),
            _ if concern.ends_containers => self == Self::OwnObjects || ends_reversibly(plan),
            _ => false,
        }
    }

    fn covers_program(self, risk: &ExecRisk, plan: &Plan) -> bool {
        let scope = plan.parts().scope.as_ref();
        if !scope.is_some_and(|scope| scope.is_current_project) {
            return false;
        }
        match (self, risk) {
            (_, ExecRisk::ReadsSecret(_)) | (Self::Unattended, ExecRisk::Connects(_)) => false,
            (Self::Unattended, _) => can_be_undone(plan),
            (Self::OwnObjects, _) => plan.effects().all(|effect| match effect {
                Effect::ExceedsCheckpoint(_) => false,
                Effect::Escapes { escape, .. } => !gives_access_to_data(escape),
                // This includes `WritesAndConnects`, since a new container could do so without approval.
                _ => true,
            }),
        }
    }
}

fn exceeds_checkpoint(plan: &Plan) -> bool {
    plan.effects()
        .any(|effect| matches!(effect, Effect::ExceedsCheckpoint(_)))
}

/// Whether an undo can restore all that the step is meant to replace or destroy.
fn loses_nothing(plan: &Plan) -> bool {
    let is_precaution = plan.parts().backup_purpose == BackupPurpose::Precaution;
    plan.effects().all(|effect| match effect {
        Effect::PutsAtRisk(at_risk, _) if is_precaution && at_risk.object_remains => true,
        Effect::PutsAtRisk(_, recovery) => !recovery.is_irreversible(),
        _ => true,
    })
}

/// Whether the containers that the step ends are backed up. One that is only killed is not.
fn ends_reversibly(plan: &Plan) -> bool {
    let only_stops = plan
        .command()
        .is_some_and(|command| matches!(command.route(), Route::Lifecycle(_)));
    !only_stops && loses_nothing(plan)
}
