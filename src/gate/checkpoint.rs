//! Decides where a checkpoint takes the place of the user's approval.

use super::policy::Rule;
use super::{Limit, Policy};
use crate::effect::{
    Access, AssetKind, BackupPurpose, Effect, PathUsage, Plan, SandboxEscape, VolumeOwner,
};
use crate::syntax::{Route, RunVerb};

impl Policy {
    /// Whether the policy lets `verb` work in a container without approval, given a checkpoint.
    ///
    /// A policy that asks for `exec`, or that lists the programs which need no approval, does not.
    pub(super) fn trusts_checkpoints_for(&self, verb: Route) -> bool {
        let exec: Route = RunVerb::Exec.into();
        self.rule(verb.verb().name()) == Rule::ConfirmLoss
            && self.rule(exec.verb().name()) <= Rule::ConfirmLoss
            && self.exec_allows_reads
            && self.limit(Limit::TrashDays) > 0
    }

    /// Whether this escape is only a write to a volume of the current project that gets a checkpoint.
    pub(super) fn checkpoint_covers_escape(&self, escape: &SandboxEscape, plan: &Plan) -> bool {
        self.access_rule(escape.access()) == Rule::ConfirmLoss
            && plan.parts().backup_purpose == BackupPurpose::Precaution
            && is_write_to_checkpointed_volume(escape, plan)
    }
}

/// Whether a step stays in the current project, and an undo can take back all that it does to data.
///
/// A plan from a command's text alone passes, unless that text speaks against it.
pub(super) fn can_be_undone(plan: &Plan) -> bool {
    let scope = plan.parts().scope.as_ref();
    let is_covered = |effect: &Effect| match effect {
        Effect::ExceedsCheckpoint(_) | Effect::WritesAndConnects(_) => false,
        Effect::PutsAtRisk(at_risk, recovery) => {
            !at_risk.object_remains || !recovery.is_irreversible()
        }
        Effect::Escapes { escape, .. } => {
            !gives_access_to_data(escape) || is_write_to_checkpointed_volume(escape, plan)
        }
        _ => true,
    };
    scope.is_none_or(|scope| scope.is_current_project) && plan.effects().all(is_covered)
}

/// Whether a program could change data beyond its project through this escape.
pub(super) fn gives_access_to_data(escape: &SandboxEscape) -> bool {
    match escape {
        SandboxEscape::HostPath { usage, .. } => {
            matches!(usage, PathUsage::Mount | PathUsage::MountWritable)
        }
        SandboxEscape::UnresolvedPath(_) | SandboxEscape::RemoteContext(_) => false,
        _ => !matches!(
            escape.access(),
            Access::Environment | Access::Overwrite | Access::Push
        ),
    }
}

pub(super) fn is_write_to_checkpointed_volume(escape: &SandboxEscape, plan: &Plan) -> bool {
    let (SandboxEscape::ExistingVolume(volume)
    | SandboxEscape::NewVolumeWriter {
        volume,
        owner: VolumeOwner::SameProject,
        ..
    }) = escape
    else {
        return false;
    };
    let parts = plan.parts();
    let mut backed_up = parts.backed_up_risks().map(|at_risk| &at_risk.asset);
    parts.project_volumes.contains(volume)
        && backed_up.any(|asset| asset.kind == AssetKind::Volume && asset.id == *volume)
}
