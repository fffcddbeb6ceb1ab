//! The gate's first stage: denies a plan, or lists what the user must approve.
//!
//! There are two things to approve. A plan's *losses* are shown object by object, and an approval
//! covers just those objects. Everything else is a [`Concern`], which is shown as one sentence.

use super::advance::{AdvanceApproval, StepNeeds};
use super::reason::Reason;
use super::rulings::{Ruling, Topic};
use super::stored_approval::{Coverage, StoredApproval};
use super::{Approver, Gate, GateContext, Verdict};
use crate::base::{Error, Result, hash_key};
use crate::effect::{ApprovalLifetime, Operation, Plan, ProgramRun, Recovery, SandboxEscape};
use crate::program::ExecRisk;
use crate::syntax::{Invocation, RemoveVerb, VerbKind};

/// A plan that the policy does not deny.
#[derive(Debug)]
pub struct JudgedPlan {
    pub(super) plan: Plan,
    /// What the user must still approve, apart from the losses.
    pub(super) concerns: Vec<Concern>,
    /// Whether the losses need approval. It is never `Deny` for a plan that has any.
    pub(super) loss_verdict: Verdict,
    /// Who has allowed what would otherwise need approval now.
    pub(super) earlier_approver: Option<Approver>,
    /// The approval of own objects, if that would cover the step.
    pub(super) own_objects_offer: Option<StoredApproval>,
    /// Its program needs no approval only because of its checkpoint.
    pub(super) relies_on_checkpoint: bool,
}

/// A reason to ask the user, other than a loss.
#[derive(Clone, Debug)]
pub(super) struct Concern {
    pub reason: Reason,
    /// An approval of one concern covers any other with the same key.
    pub key: String,
    pub reuse: Reuse,
    /// See [`Topic::EndingContainers`].
    pub ends_containers: bool,
}

/// Whether an approval of a concern also covers later commands.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reuse {
    Never,
    /// For the rest of the session.
    Session,
    /// Any approval is stored for the day.
    Stored(StoredApproval),
    /// The answer `always` is stored for the day.
    StoredIfAlways(StoredApproval),
    /// No, but it covers removing objects that the command line has yet to create.
    CreatedObjects,
}

impl Gate {
    /// Applies the policy to a plan. This changes nothing and asks nobody.
    ///
    /// Fails with [`Error::Denied`] if no approval could allow the plan.
    pub fn judge(&self, plan: Plan, context: &GateContext<'_>) -> Result<JudgedPlan> {
        self.policy.check_protection(&plan)?;

        let mut loss_verdict = self.rule_on_losses(&plan);
        let mut rulings = self.rule_on_effects(&plan, context);
        rulings.extend(self.rule_on_remote_host(&plan, context));
        rulings.extend(rule_on_missing_backups(&plan, loss_verdict));
        check_not_denied(&rulings, loss_verdict, &plan)?;

        let (approved_earlier, concerns): (Vec<_>, Vec<_>) =
            distinct_concerns(rulings, &plan, context)
                .into_iter()
                .partition(|concern| self.is_approved_earlier(concern, &plan, context));

        // A user who is asked about this step sees its losses too, and approves only those.
        if concerns.iter().any(|concern| concern.reuse == Reuse::Never) {
            loss_verdict = loss_verdict.max(Verdict::Confirm);
        }

        let on_program = plan
            .program()
            .and_then(|run| self.policy.rule_on_program(run, &plan));
        let mut judged = JudgedPlan {
            relies_on_checkpoint: on_program
                .is_some_and(|ruling| matches!(ruling.reason, Reason::CheckpointedProgram { .. })),
            plan,
            concerns,
            loss_verdict,
            earlier_approver: (!approved_earlier.is_empty()).then_some(Approver::EarlierApproval),
            own_objects_offer: None,
        };
        // The user always sees what `dtool clean` removes.
        if !is_clean(&judged.plan) {
            self.apply_advance_approvals(&mut judged, context);
        }

        if let Some(concern) = created_objects_concern(&judged.plan, judged.loss_verdict, context) {
            judged.concerns.push(concern);
            if judged.plan.losses().is_empty() {
                judged.own_objects_offer = self.own_objects_offer(context);
            }
        }
        Ok(judged)
    }

    /// Drops all that the step needs approved if the user has approved it in advance. Otherwise
    /// offers the approval of own objects, where that would do.
    fn apply_advance_approvals(&self, judged: &mut JudgedPlan, context: &GateContext<'_>) {
        let needs = StepNeeds {
            plan: &judged.plan,
            concerns: &judged.concerns,
            losses: match judged.loss_verdict {
                Verdict::Allow => &[],
                _ => judged.plan.losses(),
            },
        };
        if needs.concerns.is_empty() && needs.losses.is_empty() {
            return;
        }

        if let Some(approver) = self.approver_in_advance(needs, context) {
            judged.earlier_approver = Some(approver);
            judged.relies_on_checkpoint |= approver == Approver::Unattended;
            judged.concerns.clear();
            judged.loss_verdict = Verdict::Allow;
        } else if needs.are_covered_by(&[AdvanceApproval::OwnObjects]) {
            judged.own_objects_offer = self.own_objects_offer(context);
        }
    }

    /// Losses get the verdict of the verb that causes them. Mere side effects get that of `rm`.
    fn rule_on_losses(&self, plan: &Plan) -> Verdict {
        let mut losses = plan.losses().iter();
        let has_direct_loss = losses.any(|loss| loss.operation != Operation::SideEffect);
        let verb = match plan.command() {
            Some(command) if has_direct_loss || is_removal(plan) => command.route(),
            _ => RemoveVerb::Containers.into(),
        };
        let rule = self.policy.rule(verb.verb().name());
        let verdict = rule.verdict(plan.parts().is_lossless);
        if is_clean(plan) {
            return verdict.max(Verdict::Confirm);
        }
        verdict
    }

    /// Returns the rulings on the plan's effects that deny it or need approval.
    fn rule_on_effects<'a>(&self, plan: &'a Plan, context: &GateContext<'_>) -> Vec<Ruling<'a>> {
        let does_nothing = removes_nothing(plan, context);
        plan.effects()
            .flat_map(|effect| self.policy.rule_on(effect, plan))
            .filter(|ruling| match ruling.verdict {
                Verdict::Allow => false,
                Verdict::Confirm => !does_nothing && !is_exempt(ruling.topic, plan),
                Verdict::Deny => true,
            })
            .collect()
    }

    /// On a remote host that the policy does not trust, everything but a read needs approval.
    fn rule_on_remote_host<'a>(
        &self,
        plan: &Plan,
        context: &GateContext<'_>,
    ) -> Option<Ruling<'a>> {
        let is_read = plan.command()?.route().is_read();
        if is_read || removes_nothing(plan, context) || self.trusts_host(context) {
            return None;
        }
        let host = context.host.to_owned();
        let exec = plan.program().filter(|run| run.container.is_some());
        let (reason, topic) = match exec {
            Some(run) if run.risk == ExecRisk::ReadOnly && self.policy.exec_allows_reads => {
                (Reason::ReadsOnRemoteHost(host), Topic::ReadInContainer)
            }
            Some(_) => (Reason::ChangesRemoteHost(host), Topic::ChangeInContainer),
            None => (Reason::ChangesRemoteHost(host), Topic::Step),
        };
        Some(Ruling::new(Verdict::Confirm, reason, topic))
    }

    fn is_approved_earlier(
        &self,
        concern: &Concern,
        plan: &Plan,
        context: &GateContext<'_>,
    ) -> bool {
        match &concern.reuse {
            Reuse::Never | Reuse::CreatedObjects => false,
            Reuse::Session => context.session_approvals.contains(&concern.key),
            // An approval of all commands in a container includes reading there.
            Reuse::Stored(approval) => self.is_stored(approval) || self.has_always(plan, context),
            Reuse::StoredIfAlways(approval) => self.is_stored(approval),
        }
    }

    /// Whether the plan's program would run without approval even if it wrote.
    ///
    /// If so, there is no need to put its database client into read-only mode. A checkpoint does not
    /// count, since that mode is cheaper.
    pub fn allows_writes(&self, run: &ProgramRun, plan: &Plan, context: &GateContext<'_>) -> bool {
        let writing = ProgramRun {
            risk: ExecRisk::MayWrite,
            ..run.clone()
        };
        let ruling = self.policy.rule_on_program(&writing, plan);
        let policy_allows = ruling.is_none_or(|ruling| {
            ruling.verdict == Verdict::Allow
                && !matches!(ruling.reason, Reason::CheckpointedProgram { .. })
        });
        (policy_allows && self.trusts_host(context)) || self.has_always(plan, context)
    }

    /// Whether the user has answered `always` for the place where the plan's program runs.
    fn has_always(&self, plan: &Plan, context: &GateContext<'_>) -> bool {
        let Some(scope) = &plan.parts().scope else {
            return false;
        };
        self.is_stored(&StoredApproval::new(Coverage::Commands, scope, context))
    }

    fn trusts_host(&self, context: &GateContext<'_>) -> bool {
        !context.is_remote || self.policy.trusts_host(context.host)
    }
}

fn is_removal(plan: &Plan) -> bool {
    plan.command()
        .is_some_and(|command| command.route().is_removal())
}

/// Whether the plan is a removal that is certain to find nothing to remove.
fn removes_nothing(plan: &Plan, context: &GateContext<'_>) -> bool {
    is_removal(plan)
        && plan.losses().is_empty()
        && !context.follows_creation
        && !plan.has_unknown_effects()
}

fn is_clean(plan: &Plan) -> bool {
    plan.command()
        .is_some_and(|command| command.is(RemoveVerb::Leftovers))
}

/// Whether a ruling on this topic needs no approval, although the policy says `confirm`.
fn is_exempt(topic: Topic<'_>, plan: &Plan) -> bool {
    match topic {
        // A removal is approved through its losses.
        Topic::Verb => is_removal(plan),
        Topic::Escape(_, lifetime) => *lifetime == ApprovalLifetime::NotNeeded,
        Topic::Step
        | Topic::EndingContainers
        | Topic::ReadInContainer
        | Topic::ChangeInContainer
        | Topic::CreatedObjects
        | Topic::WithoutBackup(_) => false,
    }
}

/// A removal that the policy allows still needs approval if something cannot be backed up.
fn rule_on_missing_backups<'a>(plan: &Plan, loss_verdict: Verdict) -> Option<Ruling<'a>> {
    let mut losses = plan.losses().iter();
    let lacks_backup = losses.any(|loss| matches!(loss.recovery, Some(Recovery::CannotBackUp(_))));
    (lacks_backup && loss_verdict == Verdict::Allow)
        .then(|| Ruling::on_step(Verdict::Confirm, Reason::RemovalWithoutBackup))
}

fn check_not_denied(rulings: &[Ruling<'_>], loss_verdict: Verdict, plan: &Plan) -> Result<()> {
    let deny = |reason: &Reason| Err(Error::Denied(format!("{reason}, which the policy forbids")));
    for ruling in rulings {
        if ruling.verdict == Verdict::Deny {
            return deny(&ruling.reason);
        }
    }
    match plan.losses().first() {
        Some(loss) if loss_verdict == Verdict::Deny => deny(&Reason::Removes(loss.name.clone())),
        _ => Ok(()),
    }
}

/// Turns rulings into concerns. Of several with the same reason, the first one counts.
fn distinct_concerns(
    rulings: Vec<Ruling<'_>>,
    plan: &Plan,
    context: &GateContext<'_>,
) -> Vec<Concern> {
    let mut concerns: Vec<Concern> = Vec::new();
    for ruling in rulings {
        if concerns.iter().all(|known| known.reason != ruling.reason) {
            concerns.push(Concern::new(ruling.reason, ruling.topic, plan, context));
        }
    }
    concerns
}

/// In `docker run --name a … && docker rm a`, the container has no ID yet that a preview could show.
fn created_objects_concern(
    plan: &Plan,
    loss_verdict: Verdict,
    context: &GateContext<'_>,
) -> Option<Concern> {
    let command = plan.command()?;
    let removes_by_name = command.route().verb().kind == VerbKind::Removes;
    if !removes_by_name || !context.follows_creation || loss_verdict == Verdict::Allow {
        return None;
    }
    let reason = Reason::RemovesCreatedObjects(command.line());
    Some(Concern::new(reason, Topic::CreatedObjects, plan, context))
}

impl Concern {
    fn new(reason: Reason, topic: Topic<'_>, plan: &Plan, context: &GateContext<'_>) -> Self {
        let engine = context.engine;
        let key = match topic {
            Topic::Escape(_, ApprovalLifetime::Once(state)) => hash_key(&(engine, state)),
            Topic::Escape(_, ApprovalLifetime::Session(state)) => {
                hash_key(&(engine, state, &reason))
            }
            Topic::Escape(escape, ApprovalLifetime::Container(id)) => {
                container_access_key(engine, id, escape)
            }
            Topic::WithoutBackup(id) => hash_key(&("unkept", id)),
            _ => step_key(&reason, plan, context),
        };
        let reuse = match (topic, &plan.parts().scope) {
            (Topic::ReadInContainer, Some(scope)) => {
                Reuse::Stored(StoredApproval::new(Coverage::Reading, scope, context))
            }
            (Topic::ChangeInContainer, Some(scope)) => {
                Reuse::StoredIfAlways(StoredApproval::new(Coverage::Commands, scope, context))
            }
            (
                Topic::Escape(_, ApprovalLifetime::Session(_) | ApprovalLifetime::Container(_)),
                _,
            )
            | (Topic::WithoutBackup(_), _) => Reuse::Session,
            (Topic::CreatedObjects, _) => Reuse::CreatedObjects,
            _ => Reuse::Never,
        };
        Self {
            reason,
            key,
            reuse,
            ends_containers: matches!(topic, Topic::EndingContainers),
        }
    }
}

/// Returns a key that changes with the step's command, directory, containers and inputs.
fn step_key(reason: &Reason, plan: &Plan, context: &GateContext<'_>) -> String {
    let parts = plan.parts();
    // An earlier step may replace the containers, and the approval is meant for the new ones.
    let container_ids: Vec<&String> = if context.follows_creation {
        Vec::new()
    } else {
        parts
            .containers
            .iter()
            .map(|container| &container.id)
            .collect()
    };
    // The inputs include the command as it was typed. The parsed one may name a temporary file.
    let line = if parts.inputs_hash.is_empty() {
        plan.command().map(Invocation::line)
    } else {
        None
    };
    hash_key(&(
        context.engine,
        context.cwd.to_string_lossy(),
        line,
        container_ids,
        &parts.inputs_hash,
        reason,
    ))
}

/// Returns the key under which one escape is approved for one container.
pub(super) fn container_access_key(
    engine: &str,
    container: &str,
    escape: &SandboxEscape,
) -> String {
    hash_key(&(engine, "access", container, escape))
}
