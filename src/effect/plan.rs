//! Everything that one step would do.
//!
//! A verb fills a [`PlanBuilder`] with the actions that it wants to run, and with what it found out
//! by inspecting the engine. [`PlanBuilder::build`] derives the effects of those actions and returns
//! a [`Plan`], which cannot be changed. The gate accepts only a `Plan`, so no action can run whose
//! effects were not judged.

use super::derive::derive_effects;
use super::{
    Actions, ApprovalScope, AtRisk, BackupPurpose, Creations, Effect, Loss, Owner, ProgramRun,
    Sandbox,
};
use crate::base::{Error, Result};
use crate::model::{Container, ObjectKind};
use crate::syntax::Invocation;

#[derive(Debug, Default)]
pub struct PlanBuilder {
    pub actions: Actions,
    /// The objects to remove or signal. Each is an action and an effect in one.
    pub losses: Vec<Loss>,
    /// The effects that show only in the engine's state, the project's files or the step's input.
    pub findings: Vec<Effect>,
    /// Data that the step could damage. Planning the backup turns each into a finding.
    pub at_risk: Vec<AtRisk>,
    pub backup_purpose: BackupPurpose,
    /// The volumes that the step mounts writable and that are the current project's own, unless protected.
    pub project_volumes: Vec<String>,
    /// The existing containers that the step acts on.
    pub containers: Vec<Container>,
    /// Where the step's program runs, if it has one.
    pub scope: Option<ApprovalScope>,
    /// The least [`Owner`] among those containers and all that the step puts at risk or leaves behind.
    /// Each loss has an owner of its own.
    pub owner: Owner,
    pub creations: Creations,
    /// The step stays within the current project, which can recreate everything that it removes.
    pub is_lossless: bool,
    /// Identifies what else an approval depends on, such as the compose configuration and the input.
    pub inputs_hash: String,
    /// Remarks for the preview, such as a volume that is left behind.
    pub notes: Vec<String>,
    /// Errors for the names that do not exist. As in docker, the other names go ahead.
    pub not_found: Vec<Error>,
}

impl PlanBuilder {
    /// Starts a plan with a single finding.
    pub fn with_finding(finding: Effect) -> Self {
        Self {
            findings: vec![finding],
            ..Self::default()
        }
    }

    /// Adds a loss, unless the plan has it already.
    pub fn add_loss(&mut self, loss: Loss) {
        if !self.losses.iter().any(|known| known.is_same_as(&loss)) {
            self.losses.push(loss);
        }
    }

    /// Returns the object that a lookup found. If there is none, records that for the answer.
    pub fn found_or_record<T>(&mut self, lookup: Result<T>, is_forced: bool) -> Result<Option<T>> {
        match lookup {
            Ok(object) => return Ok(Some(object)),
            // With `--force`, docker too takes a missing object for a success.
            Err(error @ Error::NotFound(_)) if is_forced => self.notes.push(error.to_string()),
            Err(error @ Error::NotFound(_)) => self.not_found.push(error),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// The data at risk that gets a backup.
    pub fn backed_up_risks(&self) -> impl Iterator<Item = &AtRisk> {
        self.findings.iter().filter_map(|finding| match finding {
            Effect::PutsAtRisk(at_risk, recovery) if recovery.is_backed_up() => Some(at_risk),
            _ => None,
        })
    }

    /// Completes the plan. `request` is the docker command that the caller typed, if there is one.
    pub fn build(mut self, request: Option<&Invocation>, sandbox: Sandbox<'_>) -> Plan {
        self.losses.sort_by_key(|loss| loss.kind);
        self.is_lossless &= self.losses.iter().all(can_be_recreated);
        Plan {
            derived: derive_effects(request, &self.actions, sandbox),
            parts: self,
        }
    }
}

fn can_be_recreated(loss: &Loss) -> bool {
    !loss.holds_data && matches!(loss.kind, ObjectKind::Container | ObjectKind::Network)
}

/// A finished plan, whose effects cover all of its actions.
#[derive(Debug)]
pub struct Plan {
    parts: PlanBuilder,
    derived: Vec<Effect>,
}

impl Plan {
    /// Everything that the verb put into the plan.
    pub fn parts(&self) -> &PlanBuilder {
        &self.parts
    }

    pub fn into_parts(self) -> PlanBuilder {
        self.parts
    }

    pub fn losses(&self) -> &[Loss] {
        &self.parts.losses
    }

    /// The effects that follow from the request and the actions alone.
    pub fn derived_effects(&self) -> &[Effect] {
        &self.derived
    }

    /// All effects. Findings come first, since they know more about an escape that both lists have.
    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.parts.findings.iter().chain(&self.derived)
    }

    /// The command that the plan is judged as, or `None` for work that is no docker command.
    pub fn command(&self) -> Option<&Invocation> {
        self.derived.iter().find_map(|effect| match effect {
            Effect::Command(command) => Some(command),
            _ => None,
        })
    }

    pub fn program(&self) -> Option<&ProgramRun> {
        self.effects().find_map(|effect| match effect {
            Effect::RunsProgram(run) => Some(run),
            _ => None,
        })
    }

    /// Whether the step may do more than its effects and losses say.
    pub fn has_unknown_effects(&self) -> bool {
        self.effects()
            .any(|effect| matches!(effect, Effect::Unknown(_)))
    }
}
