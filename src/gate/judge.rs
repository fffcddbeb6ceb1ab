//! A plan's verdict in its setting: denied, or what a human must agree to.

use super::rulings::{Ground, visit};
use super::stored_approval::{Coverage, StoredApproval};
use super::{Gate, GateContext, Verdict};
use crate::base::{Error, Result, hash_key};
use crate::effect::{ApprovalLifetime, Loss, Operation, Plan, ProgramRun, Recovery};
use crate::model::ObjectKind;
use crate::program::ExecRisk;
use crate::syntax::{Invocation, RemoveVerb, VerbKind};

/// A plan that the policy does not deny. Nothing can be added to it.
#[derive(Debug)]
pub struct JudgedPlan {
    pub(super) plan: Plan,
    pub(super) concerns: Vec<Concern>,
    pub(super) on_losses: Verdict,
    /// An earlier yes covers what would have been a concern.
    pub(super) was_approved: bool,
}

/// A reason to ask a human, other than a loss.
#[derive(Clone, Debug)]
pub(super) struct Concern {
    pub text: String,
    /// Equal keys mean that the human would be shown, and agree to, the same thing.
    pub key: String,
    pub recall: Recall,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Recall {
    Once,
    /// A yes holds while the server runs.
    Kept,
    /// A yes stands for the day.
    Stands(StoredApproval),
    /// The answer `always` does.
    OnAlways(StoredApproval),
    /// Covers removing what an earlier step of the line creates, which has no ID yet.
    LineMade,
}

/// The key under which one way out of the sandbox is approved for one container.
pub(super) fn access_key(engine: &str, container: &str, what: &str) -> String {
    hash_key(&(engine, "access", container, what))
}

impl Gate {
    pub fn judge(&self, mut plan: Plan, context: &GateContext<'_>) -> Result<JudgedPlan> {
        let policy = &self.policy;
        plan.losses.sort_by_key(|loss| loss.kind);
        if let Some(breach) = policy.breach(&plan) {
            return Err(Error::Denied(breach));
        }
        let route = plan.command().map(Invocation::route);
        let removes = route.is_some_and(|route| route.is_removal());
        let mut ids = plan.containers.iter().map(|it| it.id.as_str());
        let is_own = ids.any(|id| context.own_container == Some(id));
        // What only follows from a command gets the verdict of rm.
        let is_its_job = removes
            || plan
                .losses
                .iter()
                .any(|loss| loss.operation != Operation::SideEffect);
        let remover = route.filter(|_| is_its_job);
        let remover = remover
            .unwrap_or(RemoveVerb::Containers.into())
            .verb()
            .name();
        let is_bare = |it: &Loss| {
            !it.holds_data && matches!(it.kind, ObjectKind::Container | ObjectKind::Network)
        };
        plan.is_lossless &= plan.losses.iter().all(is_bare);
        let mut on_losses = match policy.rule(remover).verdict(plan.is_lossless) {
            Verdict::Confirm if is_own && plan.losses.len() == 1 => Verdict::Allow,
            verdict => verdict,
        };
        // A removal is asked about through its losses, so that with none, nobody is asked.
        let is_idle = removes
            && plan.losses.is_empty()
            && !context.follows_creation
            && !plan.has_unknown_effects();
        let mut rulings = policy.rulings(&plan);
        rulings.retain(|(verdict, _, ground)| {
            let is_excused = match ground {
                Ground::Verb => removes,
                Ground::Inside | Ground::Looking => is_own,
                Ground::Reach(span, _) => **span == ApprovalLifetime::NotNeeded,
                Ground::Step | Ground::LineMade | Ground::Unkept(_) => false,
            };
            *verdict == Verdict::Deny || *verdict == Verdict::Confirm && !is_excused && !is_idle
        });
        let changes = route.is_some_and(|route| !route.is_read()) && !is_idle;
        if changes && context.is_remote && !policy.trusts_host(context.host) {
            let (deed, ground) = match visit(&plan)
                .filter(|it| it.container.is_some())
                .map(|it| &it.risk)
            {
                Some(ExecRisk::ReadOnly) if policy.exec_look => {
                    ("looks into a container", Ground::Looking)
                }
                Some(_) => ("makes a change", Ground::Inside),
                None => ("makes a change", Ground::Step),
            };
            let reason = format!("it {deed} on the remote host {}", context.host);
            rulings.push((Verdict::Confirm, reason, ground));
        }
        let is_unkeepable = |it: &Loss| matches!(it.recovery, Some(Recovery::CannotBackUp(_)));
        if on_losses == Verdict::Allow && plan.losses.iter().any(is_unkeepable) {
            let reason = "not all that it removes can be kept".into();
            rulings.push((Verdict::Confirm, reason, Ground::Step));
        }
        let denied = rulings
            .iter()
            .find(|(verdict, ..)| *verdict == Verdict::Deny);
        let deleted = plan.losses.first().filter(|_| on_losses == Verdict::Deny);
        let deleted = deleted.map(|loss| format!("it would delete {}", loss.name));
        if let Some(reason) = denied.map(|(_, reason, _)| reason.clone()).or(deleted) {
            return Err(Error::Denied(format!("{reason}, which the policy forbids")));
        }
        let mut concerns: Vec<Concern> = Vec::new();
        for (_, reason, ground) in rulings {
            if concerns.iter().all(|known| known.text != reason) {
                concerns.push(concern(reason, ground, &plan, context));
            }
        }
        let is_covered = |it: &Concern| match &it.recall {
            Recall::Stands(looking) => self.stands(looking) || self.lets_change(&plan, context),
            Recall::OnAlways(commands) => self.stands(commands),
            Recall::Kept => context.session_approvals.holds(&it.key),
            Recall::Once | Recall::LineMade => false,
        };
        let was_approved = concerns.extract_if(.., |it| is_covered(it)).count() > 0;
        // A human who is asked for any reason sees the losses too, and the yes holds for those alone.
        if concerns.iter().any(|it| it.recall == Recall::Once) {
            on_losses = on_losses.max(Verdict::Confirm);
        }
        let names_objects =
            |command: &&Invocation| command.route().verb().kind == VerbKind::Removes;
        if let Some(command) = plan.command().filter(names_objects)
            && context.follows_creation
            && on_losses > Verdict::Allow
        {
            let reason = format!("{} also takes what this line creates first", command.line());
            concerns.push(concern(reason, Ground::LineMade, &plan, context));
        }
        Ok(JudgedPlan {
            plan,
            concerns,
            on_losses,
            was_approved,
        })
    }

    /// Whether the plan's program would run unasked even if it wrote. Then nothing need hold it to reading.
    pub fn allows_writes(
        &self,
        visit: &ProgramRun,
        plan: &Plan,
        context: &GateContext<'_>,
    ) -> bool {
        let writing = ProgramRun {
            risk: ExecRisk::MayWrite,
            ..visit.clone()
        };
        let is_trusted = !context.is_remote || self.policy.trusts_host(context.host);
        let ruling = self.policy.on_visit(&writing, plan);
        is_trusted && ruling.is_none_or(|it| it.0 == Verdict::Allow)
            || self.lets_change(plan, context)
    }

    fn lets_change(&self, plan: &Plan, context: &GateContext<'_>) -> bool {
        let place = plan.scope.as_ref();
        place.is_some_and(|place| {
            self.stands(&StoredApproval::new(Coverage::Commands, place, context))
        })
    }
}

fn concern(text: String, ground: Ground<'_>, plan: &Plan, context: &GateContext<'_>) -> Concern {
    let engine = context.engine;
    let of_step = || {
        let ids = plan.containers.iter().filter(|_| !context.follows_creation);
        let ids = Vec::from_iter(ids.map(|container| &container.id));
        // The basis holds the words as they were typed, where the command may name a temporary file.
        let line = plan
            .command()
            .filter(|_| plan.inputs_hash.is_empty())
            .map(Invocation::line);
        let cwd = context.cwd.to_string_lossy();
        hash_key(&(engine, cwd, line, ids, &plan.inputs_hash, &text))
    };
    let standing = |covers, place| StoredApproval::new(covers, place, context);
    let (key, recall) = match (ground, &plan.scope) {
        (Ground::Looking, Some(place)) => (
            of_step(),
            Recall::Stands(standing(Coverage::Looking, place)),
        ),
        (Ground::Inside, Some(place)) => (
            of_step(),
            Recall::OnAlways(standing(Coverage::Commands, place)),
        ),
        (Ground::Reach(ApprovalLifetime::Once(matter), _), _) => {
            (hash_key(&(engine, matter)), Recall::Once)
        }
        (Ground::Reach(ApprovalLifetime::Session(matter), _), _) => {
            (hash_key(&(engine, matter, &text)), Recall::Kept)
        }
        (Ground::Reach(ApprovalLifetime::Container(id), what), _) => {
            (access_key(engine, id, what), Recall::Kept)
        }
        (Ground::Unkept(folder), _) => (hash_key(&("unkept", folder)), Recall::Kept),
        (Ground::LineMade, _) => (of_step(), Recall::LineMade),
        _ => (of_step(), Recall::Once),
    };
    Concern { text, key, recall }
}
