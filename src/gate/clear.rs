//! The gate's last stage: each step is planned again just before it runs, and only what the user
//! was shown goes through.

use std::collections::HashSet;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::judge::Reuse;
use super::{
    ApprovalNeeds, Approver, Clearance, Cleared, CommandSummary, Gate, GateContext, JudgedPlan,
    Verdict,
};
use crate::base::{Error, Result};
use crate::effect::{Loss, LossIndex, Operation, Plan, Probe};

/// How many objects an error message names.
const MAX_NAMED: usize = 10;

impl Gate {
    /// Checks a fresh plan against the approval, and returns the actions that may run.
    ///
    /// A plan that changes anything is in the audit log before this returns. Fails with
    /// [`Error::NotConfirmed`] if the plan needs something that the user was not shown.
    pub async fn clear(
        &self,
        judged: JudgedPlan,
        approval: &Approval,
        summary: &CommandSummary,
    ) -> Result<Clearance> {
        let plan = &judged.plan;
        check_backups_are_decided(plan)?;
        approval.check_concerns_were_shown(&judged)?;
        let (allowed, skipped) = approval.split_losses(&judged)?;
        check_actions_fit_the_verb(plan, &allowed, &skipped)?;

        if !is_read(plan) || !plan.parts().actions.writes.is_empty() {
            let approver = approval.approver_of(&judged, &allowed);
            self.record_intent(summary, approver, &allowed).await?;
        }
        Ok(Clearance::new(judged, allowed, skipped))
    }

    /// Clears one of dtool's own read-only commands in a container, if `plan` needs no approval.
    pub fn clear_probe(
        &self,
        plan: Plan,
        probe: Probe,
        context: &GateContext<'_>,
    ) -> Option<Cleared<Probe>> {
        let judged = self.judge(plan, context).ok()?;
        judged.concerns.is_empty().then(|| Cleared::probe(probe))
    }
}

fn is_read(plan: &Plan) -> bool {
    plan.command().is_some_and(|command| command.is_read())
}

/// Every removal must say whether it is backed up, since the preview and the backup go by that.
fn check_backups_are_decided(plan: &Plan) -> Result<()> {
    for loss in plan.losses() {
        let is_signal = matches!(loss.operation, Operation::Signal(_));
        if loss.recovery.is_none() && !is_signal {
            return Err(Error::Denied(format!(
                "no backup was planned for the {}",
                loss.title()
            )));
        }
    }
    Ok(())
}

/// A read must change nothing, and a removal must go through the losses that were shown.
fn check_actions_fit_the_verb(plan: &Plan, allowed: &[Loss], skipped: &[Loss]) -> Result<()> {
    let actions = &plan.parts().actions;
    let changes_engine = actions.changes_engine() || !allowed.is_empty();
    // The docker CLI may remove only where the user was told that there is no exact preview, and
    // has seen everything that it could take.
    let removes_unseen = actions.cli.iter().chain(&actions.stop_hooks).any(|call| {
        let was_told = call.command.no_preview_warning().is_some() && skipped.is_empty();
        call.command.route().is_removal() && !was_told
    });
    if removes_unseen || (is_read(plan) && changes_engine) {
        return Err(Error::Denied(
            "its actions go beyond what was judged".into(),
        ));
    }
    Ok(())
}

/// What the user, or the policy, has allowed for the steps of one command line.
#[derive(Debug)]
pub struct Approval {
    shown: ApprovalNeeds,
    approver: Approver,
    /// What the session creates after this is the command line's.
    given_at: Timestamp,
    /// The IDs of the objects that earlier steps were allowed to remove.
    removed: Mutex<HashSet<String>>,
}

impl Approval {
    pub(super) fn new(shown: ApprovalNeeds, approver: Approver) -> Self {
        Self {
            shown,
            approver,
            given_at: Timestamp::now(),
            removed: Mutex::default(),
        }
    }

    fn check_concerns_were_shown(&self, judged: &JudgedPlan) -> Result<()> {
        for concern in &judged.concerns {
            let mut shown = self.shown.concerns.iter();
            if !shown.any(|shown| shown.key == concern.key) {
                return Err(not_shown(&format!("that {}", concern.reason)));
            }
        }
        Ok(())
    }

    /// Splits a plan's losses into those that are allowed and those that must be skipped.
    ///
    /// Fails if a loss cannot be skipped, or if nothing would be left to do.
    fn split_losses(&self, judged: &JudgedPlan) -> Result<(Vec<Loss>, Vec<Loss>)> {
        let losses = judged.plan.losses();
        let shown_losses = LossIndex::new(&self.shown.losses);
        check_backups_are_as_shown(losses, &shown_losses)?;

        let mut concerns = judged.concerns.iter();
        let covers_created = concerns.any(|concern| concern.reuse == Reuse::CreatedObjects);
        let mut allowed = Vec::new();
        let mut skipped = Vec::new();
        for loss in losses {
            let shown = self.find_shown(loss, &shown_losses, losses);
            let is_allowed = judged.loss_verdict == Verdict::Allow
                || shown.is_some()
                || (covers_created && self.was_created_by_line(loss));
            let mut loss = loss.clone();
            if is_allowed {
                // Sizes are measured only for the preview, and the report wants them too.
                loss.size = loss.size.or(shown.and_then(|shown| shown.size));
                allowed.push(loss);
            } else {
                skipped.push(loss);
            }
        }

        let skips_everything = allowed.is_empty() && !skipped.is_empty();
        if skips_everything || skipped.iter().any(Loss::is_side_effect) {
            return Err(not_shown(&format!(
                "what it would remove now: {}",
                list(&skipped)
            )));
        }
        let ids = allowed.iter().map(|loss| loss.id.clone());
        self.removed.lock().extend(ids);
        Ok((allowed, skipped))
    }

    /// Returns the loss as the user saw it, unless more would be lost now.
    fn find_shown<'a>(
        &self,
        loss: &Loss,
        shown_losses: &LossIndex<'a>,
        all_losses: &[Loss],
    ) -> Option<&'a Loss> {
        let removed = self.removed.lock();
        shown_losses.with_same_id(loss).find(|shown| {
            // A container's last writes can move its volume's creation time. If an earlier step
            // has just removed that container, the volume is still the one that was shown.
            let was_in_use_until_now = loss.kind == shown.kind
                && loss.operation == shown.operation
                && shown.user_ids.iter().any(|id| removed.contains(id));
            let is_same = loss.is_same_as(shown) || was_in_use_until_now;
            // The user may have approved removing one of several tags, which is the last one by now.
            is_same && (loss.only_untags(all_losses) || !shown.only_untags(&self.shown.losses))
        })
    }

    fn was_created_by_line(&self, loss: &Loss) -> bool {
        loss.created_by_session_at
            .is_some_and(|time| time >= self.given_at)
    }

    /// Returns who has allowed one step, for the audit log.
    fn approver_of(&self, judged: &JudgedPlan, allowed: &[Loss]) -> Approver {
        let losses_needed_approval = judged.loss_verdict > Verdict::Allow && !allowed.is_empty();
        if losses_needed_approval || !judged.concerns.is_empty() {
            self.approver
        } else {
            judged.earlier_approver.unwrap_or(Approver::Policy)
        }
    }
}

/// An object that was shown with a backup must still get one that is as complete.
fn check_backups_are_as_shown(losses: &[Loss], shown_losses: &LossIndex<'_>) -> Result<()> {
    for loss in losses.iter().filter(|loss| loss.is_irreversible()) {
        let is_worse_than = |shown: &Loss| {
            shown.is_backed_up() && (!loss.is_backed_up() || !shown.is_irreversible())
        };
        if shown_losses.with_same_id(loss).any(is_worse_than) {
            let title = loss.title();
            return Err(not_shown(&format!(
                "that the {title} cannot be fully backed up"
            )));
        }
    }
    Ok(())
}

fn not_shown(what: &str) -> Error {
    Error::NotConfirmed(format!(
        "this step did not run, since the user was not shown {what}. Run it again by itself."
    ))
}

fn list(losses: &[Loss]) -> String {
    let titles: Vec<String> = losses.iter().take(MAX_NAMED).map(Loss::title).collect();
    match losses.len() - titles.len() {
        0 => titles.join(", "),
        more => format!("{} and {more} more", titles.join(", ")),
    }
}
