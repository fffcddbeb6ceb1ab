//! The actions that the gate lets through.
//!
//! A step first holds a [`Clearance`], with which it can only prepare and make its backup. It trades
//! that for its [`ClearedActions`] by showing the finished backup. So nothing can be removed or
//! overwritten before the backup that the user was promised.

use std::ops::Deref;

use super::judge::container_access_key;
use super::{GateContext, JudgedPlan};
use crate::base::{Error, Result};
use crate::effect::{
    AccessRequest, ApprovalLifetime, Asset, AtRisk, BackupPlan, CliCall, Creations, Effect,
    FileWrite, ImageLoad, Loss, Passthrough, Plan, Probe, Restore, Sandbox, SandboxEscape,
    StateChange, container_requests,
};
use crate::model::Container;

/// An action that the gate has allowed. It cannot be made, copied or changed outside the gate, and
/// the function that runs it consumes it.
#[derive(Debug)]
pub struct Cleared<Action> {
    action: Action,
}

impl<Action> Deref for Cleared<Action> {
    type Target = Action;

    fn deref(&self) -> &Action {
        &self.action
    }
}

impl Cleared<Probe> {
    pub(super) fn probe(probe: Probe) -> Self {
        cleared(probe)
    }
}

fn cleared<Action>(action: Action) -> Cleared<Action> {
    Cleared { action }
}

fn all_cleared<Action>(actions: Vec<Action>) -> Vec<Cleared<Action>> {
    actions.into_iter().map(cleared).collect()
}

/// An allowed plan whose backup has not been made yet.
#[derive(Debug)]
pub struct Clearance {
    pub stop_hooks: Option<Cleared<CliCall>>,
    pub restarts: Vec<Cleared<StateChange>>,
    pub writes: Vec<Cleared<FileWrite>>,
    pub creations: Creations,
    backup: Option<Cleared<BackupPlan>>,
    actions: ClearedActions,
}

/// The actions of an allowed plan, with the facts that its report needs.
#[derive(Debug)]
pub struct ClearedActions {
    cli: Option<Cleared<CliCall>>,
    pub load: Option<Cleared<ImageLoad>>,
    pub passthrough: Option<Cleared<Passthrough>>,
    pub state_changes: Vec<Cleared<StateChange>>,
    pub losses: Vec<Cleared<Loss>>,
    pub restores: Vec<Cleared<Restore>>,
    /// Objects that the command would remove now, but that the user was not shown. They stay.
    pub skipped: Vec<Loss>,
    pub containers: Vec<Container>,
    pub notes: Vec<String>,
    pub not_found: Vec<Error>,
    pub granted: GrantedAccess,
}

impl Clearance {
    /// Clears a plan's actions, and of its losses only those that are `allowed`.
    pub(super) fn new(judged: JudgedPlan, allowed: Vec<Loss>, skipped: Vec<Loss>) -> Self {
        let granted = GrantedAccess::of(&judged.plan);
        let plan = judged.plan.into_parts();
        let mut targets: Vec<AtRisk> = allowed
            .iter()
            .filter(|loss| loss.is_backed_up())
            .filter_map(Asset::from_loss)
            .map(Asset::object_at_risk)
            .collect();
        targets.extend(plan.backed_up_risks().cloned());
        let backup = (!targets.is_empty()).then_some(BackupPlan {
            targets,
            purpose: plan.backup_purpose,
            replaces_approval: judged.relies_on_checkpoint,
        });

        let actions = plan.actions;
        Self {
            stop_hooks: actions.stop_hooks.map(cleared),
            restarts: all_cleared(actions.restarts),
            writes: all_cleared(actions.writes),
            creations: plan.creations,
            backup: backup.map(cleared),
            actions: ClearedActions {
                cli: actions.cli.map(cleared),
                load: actions.load.map(cleared),
                passthrough: actions.passthrough.map(cleared),
                state_changes: all_cleared(actions.state_changes),
                losses: all_cleared(allowed),
                restores: all_cleared(actions.restores),
                skipped,
                containers: plan.containers,
                notes: plan.notes,
                not_found: plan.not_found,
                granted,
            },
        }
    }

    /// What must be backed up first, if anything.
    pub fn backup(&self) -> Option<&Cleared<BackupPlan>> {
        self.backup.as_ref()
    }

    /// The actions, to look at. Running one takes ownership of it.
    pub fn actions(&self) -> &ClearedActions {
        &self.actions
    }

    /// Releases the actions. `handled` lists what the backup has saved, or has found to need no copy.
    ///
    /// Fails with [`Error::NotRun`] if that leaves out a target of [`Self::backup`].
    pub fn release(self, handled: &[Asset]) -> Result<ClearedActions> {
        let handled: std::collections::BTreeSet<&Asset> = handled.iter().collect();
        let mut targets = self.backup.iter().flat_map(|backup| &backup.targets);
        match targets.find(|target| !handled.contains(&target.asset)) {
            Some(missing) => Err(Error::NotRun(format!(
                "the {} has no backup",
                missing.asset.title()
            ))),
            None => Ok(self.actions),
        }
    }
}

impl ClearedActions {
    /// Copies of the cleared losses, for a report.
    pub fn copy_losses(&self) -> Vec<Loss> {
        self.losses.iter().map(|loss| Loss::clone(loss)).collect()
    }

    /// Takes the call of the docker CLI. Fails if the plan had none.
    pub fn cli(&mut self) -> Result<Cleared<CliCall>> {
        self.cli
            .take()
            .ok_or_else(|| Error::failed("no command was cleared"))
    }
}

/// The sandbox escapes that were allowed for the containers that a step creates.
#[derive(Debug)]
pub struct GrantedAccess(Vec<SandboxEscape>);

impl GrantedAccess {
    fn of(plan: &Plan) -> Self {
        let escapes = plan.effects().filter_map(|effect| match effect {
            Effect::Escapes {
                escape,
                lifetime: ApprovalLifetime::Step | ApprovalLifetime::Session(_),
                ..
            } => Some(escape.clone()),
            _ => None,
        });
        Self(escapes.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Approves these escapes for a container, so that starting or entering it does not ask again.
    pub fn remember_for(
        &self,
        container: &Container,
        is_new: bool,
        sandbox: Sandbox<'_>,
        context: &GateContext<'_>,
    ) {
        let mut escapes = Vec::new();
        if is_new && !self.is_empty() {
            // The engine stores settings in its own form, and adds those that they imply. A bind
            // mount counts only as it was judged, since a symlink in its path can change.
            let stored = container_requests(container)
                .into_iter()
                .filter(|request| !matches!(request, AccessRequest::Bind { .. }));
            escapes.extend(stored.filter_map(|request| sandbox.check(&request)));
        }
        escapes.extend(self.0.iter().cloned());

        let name = container.name();
        for escape in escapes {
            let key = container_access_key(context.engine, &container.id, &escape);
            let description = format!("{name} {escape}");
            context.session_approvals.insert(key, name, &description);
        }
    }
}
