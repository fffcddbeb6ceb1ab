//! What a yes covers: each step is planned afresh, and only what was shown goes through.

use std::collections::HashSet;
use std::ops::Deref;

use parking_lot::Mutex;

use super::judge::{Recall, access_key};
use super::{ApprovalNeeds, CommandSummary, Gate, GateContext, JudgedPlan, Verdict};
use crate::base::{Error, Result};
use crate::effect::{
    AccessRequest, ApprovalLifetime, Asset, BackupPlan, CliCall, Effect, FileWrite, ImageLoad,
    Loss, LossIndex, Passthrough, Plan, Probe, Restore, Sandbox, StateChange, container_requests,
};
use crate::model::{Container, ObjectKind};

/// How many objects a refusal names.
const EXAMPLES: usize = 10;

/// One action that may be carried out, once. Only [`Gate::clear`] makes one, and nothing can alter it.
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

/// A plan on its way out of the gate.
#[derive(Debug)]
pub struct Clearance {
    cli: Option<Cleared<CliCall>>,
    pub load: Option<Cleared<ImageLoad>>,
    pub passthrough: Option<Cleared<Passthrough>>,
    pub state_changes: Vec<Cleared<StateChange>>,
    pub writes: Vec<Cleared<FileWrite>>,
    pub losses: Vec<Cleared<Loss>>,
    /// What must be kept first, if anything.
    pub backup: Option<Cleared<BackupPlan>>,
    pub restores: Vec<Cleared<Restore>>,
    /// Objects that the command would take now, but that the human was not shown.
    pub skipped: Vec<Loss>,
    pub containers: Vec<Container>,
    pub notes: Vec<String>,
    pub not_found: Vec<Error>,
    pub granted: GrantedAccess,
}

impl Clearance {
    /// The cleared losses, to report on.
    pub fn lost(&self) -> Vec<Loss> {
        self.losses.iter().map(|it| it.action.clone()).collect()
    }

    pub fn has_cli(&self) -> bool {
        self.cli.is_some()
    }

    pub fn cli(&mut self) -> Result<Cleared<CliCall>> {
        (self.cli.take()).ok_or(Error::failed("no command was cleared"))
    }
}

/// The ways out of the sandbox that a step's containers were given.
#[derive(Debug)]
pub struct GrantedAccess(Vec<String>);

impl GrantedAccess {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What was just approved for a container need not be asked again when it is started or entered.
    pub fn remember_for(
        &self,
        container: &Container,
        is_new: bool,
        site: Sandbox<'_>,
        context: &GateContext<'_>,
    ) {
        // The engine records settings in words of its own, and adds those that they imply.
        // Where a mount leads can change, so a mount counts only as it was judged.
        let recorded = container_requests(container)
            .into_iter()
            .filter(|want| {
                is_new && !self.is_empty() && !matches!(want, AccessRequest::Bind { .. })
            })
            .filter_map(|want| Some(site.check(&want)?.what));
        for what in recorded.chain(self.0.iter().cloned()) {
            let (key, name) = (
                access_key(context.engine, &container.id, &what),
                container.name(),
            );
            context
                .session_approvals
                .keep(key, name, &format!("{name} {what}"));
        }
    }
}

impl Gate {
    /// For a read that wants to look into a container: only where the policy would let `plan` run unasked.
    pub fn clear_probe(
        &self,
        plan: Plan,
        peek: Probe,
        context: &GateContext<'_>,
    ) -> Option<Cleared<Probe>> {
        let judged = self.judge(plan, context).ok()?;
        (judged.concerns.is_empty()).then_some(Cleared { action: peek })
    }

    /// Checks a fresh plan against what was approved. A change is in the audit log before this returns.
    pub async fn clear(
        &self,
        judged: JudgedPlan,
        approved: &Approval,
        subject: &CommandSummary,
    ) -> Result<Clearance> {
        let (permitted, spared, by) = approved.admit(&judged)?;
        let JudgedPlan { plan, .. } = judged;
        let (command, actions) = (plan.command(), &plan.actions);
        let is_read = command.is_some_and(|command| command.is_read());
        let is_idle = actions.cli.is_none()
            && actions.load.is_none()
            && actions.state_changes.is_empty()
            && actions.restores.is_empty()
            && permitted.is_empty();
        // Each removal is a loss of its own, which is how it gets shown. The CLI removes only where
        // the human was told that there is no exact preview, and has seen all that it could take.
        let removes_unseen = actions.cli.iter().any(|cli| {
            let was_told = cli.command.no_preview().is_some() && plan.has_unknown_effects();
            cli.command.route().is_removal() && !(was_told && spared.is_empty())
        });
        if is_read && !is_idle || removes_unseen {
            return Err(Error::Denied(
                "its actions go beyond what was judged".into(),
            ));
        }
        if !is_read || !actions.writes.is_empty() {
            self.record_intent(subject, by, &permitted).await?;
        }
        let going = permitted.iter().filter(|it| it.is_backed_up());
        let going = going
            .filter_map(Asset::from_loss)
            .map(Asset::object_at_risk);
        let stakes = Vec::from_iter(going.chain(plan.backed_up_risks().cloned()));
        let keeping = (!stakes.is_empty()).then_some(BackupPlan { targets: stakes });
        let granted = plan.effects.into_iter().filter_map(|effect| match effect {
            Effect::Escapes {
                escape: reach,
                lifetime: ApprovalLifetime::Step | ApprovalLifetime::Session(_),
                ..
            } => Some(reach.what),
            _ => None,
        });
        fn cleared<A, All: FromIterator<Cleared<A>>>(actions: impl IntoIterator<Item = A>) -> All {
            actions
                .into_iter()
                .map(|action| Cleared { action })
                .collect()
        }
        Ok(Clearance {
            cli: plan.actions.cli.map(|action| Cleared { action }),
            load: plan.actions.load.map(|action| Cleared { action }),
            passthrough: plan.actions.passthrough.map(|action| Cleared { action }),
            state_changes: cleared(plan.actions.state_changes),
            writes: cleared(plan.actions.writes),
            losses: cleared(permitted),
            backup: keeping.map(|action| Cleared { action }),
            restores: cleared(plan.actions.restores),
            skipped: spared,
            containers: plan.containers,
            notes: plan.notes,
            not_found: plan.not_found,
            granted: GrantedAccess(granted.collect()),
        })
    }
}

#[derive(Debug)]
pub struct Approval {
    shown: ApprovalNeeds,
    by: &'static str,
    /// The IDs of all that the engine held at the yes without the human being shown it.
    /// Known only where the yes also covers what the line itself creates.
    bystanders: Option<HashSet<String>>,
    /// The objects that earlier steps were permitted to destroy.
    released: Mutex<HashSet<String>>,
}

impl Approval {
    pub(super) fn new(shown: ApprovalNeeds, by: &'static str) -> Self {
        Self {
            shown,
            by,
            bystanders: None,
            released: Mutex::default(),
        }
    }

    pub fn covers_created_objects(&self) -> bool {
        let mut concerns = self.shown.concerns.iter();
        concerns.any(|it| it.recall == Recall::LineMade)
    }

    /// `existing` is all that the engine holds between the yes and the first step.
    /// Unlike creation times, it depends on no clock.
    pub fn with_existing(self, existing: Vec<Loss>) -> Self {
        let seen = LossIndex::new(&self.shown.losses);
        let was_shown = |object: &Loss| {
            let mut shown = seen.with_same_id(object);
            shown.any(|shown| object.is_same_object_as(shown))
        };
        // Only a volume can be removed and made again under the ID that it had.
        let bystanders = existing
            .into_iter()
            .filter(|object| !(object.is_volume() && was_shown(object)))
            .map(|object| object.id);
        Self {
            bystanders: Some(bystanders.collect()),
            ..self
        }
    }

    /// The losses that may happen, those that may not, and who allowed the step.
    fn admit(&self, judged: &JudgedPlan) -> Result<(Vec<Loss>, Vec<Loss>, &'static str)> {
        let JudgedPlan {
            plan,
            concerns,
            on_losses,
            was_approved,
        } = judged;
        let was_shown = |key: &str| self.shown.concerns.iter().any(|shown| shown.key == key);
        if let Some(concern) = concerns.iter().find(|it| !was_shown(&it.key)) {
            return Err(unseen(&format!("that {}", concern.text)));
        }
        let takes_line_made = concerns.iter().any(|it| it.recall == Recall::LineMade);
        let (mut permitted, mut spared) = (Vec::new(), Vec::new());
        let seen = LossIndex::new(&self.shown.losses);
        let breaks_promise = |loss: &&Loss| {
            let mut promised = seen.with_same_id(loss).filter(|shown| shown.is_backed_up());
            loss.is_irreversible()
                && promised.any(|shown| !loss.is_backed_up() || !shown.is_irreversible())
        };
        if let Some(loss) = plan.losses.iter().find(breaks_promise) {
            return Err(unseen(&format!(
                "that the {} cannot be kept whole",
                loss.title()
            )));
        }
        for loss in &plan.losses {
            let shown = self.as_shown(loss, &seen, &plan.losses);
            if *on_losses == Verdict::Allow
                || shown.is_some()
                || takes_line_made && self.is_line_made(loss)
            {
                let size = loss.size.or(shown.and_then(|shown| shown.size));
                permitted.push(Loss {
                    size,
                    ..loss.clone()
                });
            } else {
                spared.push(loss.clone());
            }
        }
        if spared.iter().any(Loss::is_side_effect) || permitted.is_empty() && !spared.is_empty() {
            return Err(unseen(&format!("what it takes now: {}", listed(&spared))));
        }
        let ids = permitted.iter().map(|loss| loss.id.clone());
        self.released.lock().extend(ids);
        let needed_a_human = concerns.iter().any(|it| was_shown(&it.key))
            || *on_losses > Verdict::Allow && !permitted.is_empty();
        let by = match (needed_a_human, !was_approved) {
            (true, _) => self.by,
            (false, true) => "policy",
            (false, false) => "the user, earlier",
        };
        Ok((permitted, spared, by))
    }

    /// The loss as the human saw it, unless more would be lost now.
    fn as_shown<'a>(&self, loss: &Loss, seen: &LossIndex<'a>, all: &[Loss]) -> Option<&'a Loss> {
        let released = self.released.lock();
        // A volume whose holder lasted until an earlier step took it is still the one shown,
        // even where the holder's last writes have moved its creation time.
        let was_held_until_now = |shown: &Loss| {
            (loss.kind, &loss.id, &loss.operation) == (shown.kind, &shown.id, &shown.operation)
                && shown.holders.iter().any(|id| released.contains(id))
        };
        seen.with_same_id(loss).find(|shown| {
            (loss.is_same_as(shown) || was_held_until_now(shown))
                && (loss.only_untags(all) || !shown.only_untags(&self.shown.losses))
        })
    }

    /// Only these kinds are among what `with_existing` is given.
    fn is_line_made(&self, loss: &Loss) -> bool {
        use ObjectKind::{Container, Image, Network, Volume};
        matches!(loss.kind, Container | Image | Network | Volume)
            && (self.bystanders.as_ref()).is_some_and(|ids| !ids.contains(&loss.id))
    }
}

fn unseen(what: &str) -> Error {
    Error::NotConfirmed(format!(
        "this step did not run, since nobody was shown {what}. Run it again by itself."
    ))
}

fn listed(losses: &[Loss]) -> String {
    let names: Vec<String> = losses.iter().take(EXAMPLES).map(Loss::title).collect();
    match losses.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
