//! The policy's verdict on each effect. The strictest decides.

use super::policy::Rule;
use super::{Policy, Verdict};
use crate::effect::{
    ApprovalLifetime, AssetKind, AtRisk, Effect, ObjectIdentity, Operation, Plan, ProgramRun,
    Recovery,
};
use crate::model::{Labels, ObjectKind};
use crate::program::ExecRisk;
use crate::syntax::{AboutVerb, AdjustVerb, ForeignVerb, Invocation, RemoveVerb, Route, RunVerb};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
}

/// What a ruling is about, which settles for how long a yes holds.
#[derive(Clone, Copy)]
pub enum Ground<'a> {
    Verb,
    Step,
    /// A look into the plan's place.
    Looking,
    /// Anything else in there, short of what plainly destroys.
    Inside,
    Reach(&'a ApprovalLifetime, &'a str),
    LineMade,
    /// A folder of which not all can be kept.
    Unkept(&'a str),
}

pub type Ruling<'a> = (Verdict, String, Ground<'a>);

impl Policy {
    /// The strictest decision on the effects of any plan; the first one among equals.
    pub(crate) fn decide(&self, plans: &[Plan]) -> Decision {
        let rulings = plans.iter().flat_map(|plan| self.rulings(plan));
        let strictest = rulings.reduce(|first, next| if next.0 > first.0 { next } else { first });
        let none = (Verdict::Allow, "it runs no docker command".into());
        let (verdict, reason) = strictest.map_or(none, |it| (it.0, it.1));
        Decision { verdict, reason }
    }

    pub(super) fn rulings<'a>(&self, plan: &'a Plan) -> Vec<Ruling<'a>> {
        let like = |route: Route, reason: &str| {
            vec![(self.verdict_on(route), reason.into(), Ground::Step)]
        };
        let rule = |effect: &'a Effect| match effect {
            Effect::Command(command) => self.on_command(command, plan),
            Effect::Escapes {
                actor,
                escape: reach,
                lifetime: span,
            } => {
                let (verdict, what) = (self.access(reach.access), &reach.what);
                vec![(
                    verdict,
                    format!("{actor} {what}"),
                    Ground::Reach(span, what),
                )]
            }
            Effect::RunsProgram(visit) => Vec::from_iter(self.on_visit(visit, plan)),
            Effect::AccessesFiles(_) if self.is_open(plan, "") => Vec::new(),
            Effect::AccessesFiles(deed) => {
                vec![(
                    self.verdict_on(RunVerb::Exec),
                    format!("it {deed}"),
                    Ground::Inside,
                )]
            }
            Effect::SavesOutput => like(
                AdjustVerb::Copy.into(),
                "it saves to a file, as docker cp does",
            ),
            Effect::ScalesToZero => like(
                RemoveVerb::Containers.into(),
                "scaling to 0 deletes containers",
            ),
            Effect::KillsImmediately => like(
                RemoveVerb::Kill.into(),
                "a timeout of 0 kills at once, so the program cannot save its work",
            ),
            Effect::Unknown(cause) => {
                let verdict = self.verdict_on(ForeignVerb::Unknown).max(Verdict::Confirm);
                vec![(verdict, cause.clone(), Ground::Step)]
            }
            Effect::PutsAtRisk(AtRisk { asset, .. }, recovery @ Recovery::CannotBackUp(_)) => {
                let ground = match asset.kind {
                    AssetKind::Folder => Ground::Unkept(&asset.id),
                    _ => Ground::Step,
                };
                let reason = format!("what it does to the {} is {recovery}", asset.title());
                vec![(Verdict::Confirm, reason, ground)]
            }
            Effect::Replaces(kind, deed) => {
                let verdict = match kind {
                    Some(ObjectKind::Volume) => self.verdict_on(RemoveVerb::Volumes),
                    Some(_) => self.verdict_on(RemoveVerb::Containers),
                    None => Verdict::Confirm,
                };
                vec![(
                    verdict.max(Verdict::Confirm),
                    format!("it {deed}"),
                    Ground::Step,
                )]
            }
            Effect::Forbidden(cause) => vec![(Verdict::Deny, cause.clone(), Ground::Step)],
            Effect::Renames(_)
            | Effect::Recreates(_)
            | Effect::AddsVolumeWriter { .. }
            | Effect::PutsAtRisk(..) => Vec::new(),
        };
        plan.effects.iter().flat_map(rule).collect()
    }

    fn on_command<'a>(&self, command: &Invocation, plan: &Plan) -> Vec<Ruling<'a>> {
        let ruling = |subject: &str, rule: Rule, ground| {
            let reason = match (rule, rule.verdict(plan.is_lossless)) {
                (Rule::ConfirmLoss, Verdict::Allow) => {
                    format!("docker {subject} asks only if something would be lost")
                }
                (_, Verdict::Allow) => format!("the policy allows docker {subject}"),
                (_, Verdict::Confirm) => format!("docker {subject} needs a human's yes"),
                (_, Verdict::Deny) => format!("the policy forbids docker {subject}"),
            };
            (rule.verdict(plan.is_lossless), reason, ground)
        };
        let name = command.route().verb().name();
        // Where a verb that asks only runs a program, the program decides.
        let is_left = self.verb(name) == Verdict::Confirm
            && !makes_any_container(plan)
            && visit(plan).is_some()
            || command.is(ForeignVerb::Unknown);
        let flags = self
            .on_flags(command)
            .into_iter()
            .filter(|_| !command.is(AboutVerb::Help));
        let mut rulings = Vec::from_iter(
            flags.map(|(flag, rule)| ruling(&format!("{name} --{flag}"), rule, Ground::Step)),
        );
        let own = (!is_left).then(|| ruling(name, self.rule(name), Ground::Verb));
        // A flag that is let through on a condition says more than its verb.
        let at = rulings
            .iter()
            .position(|_| plan.is_lossless)
            .map_or(0, |_| rulings.len());
        rulings.splice(at..at, own);
        rulings
    }

    pub(super) fn on_visit<'a>(&self, visit: &ProgramRun, plan: &Plan) -> Option<Ruling<'a>> {
        // A new container reaches a database or a mount as well as exec does.
        let route = plan
            .command()
            .map(Invocation::route)
            .filter(|_| !makes_any_container(plan));
        let verdict = self.verdict_on(route.unwrap_or(RunVerb::Exec.into()));
        let ProgramRun {
            program, risk: aim, ..
        } = visit;
        let allowed = |reason| Some((Verdict::Allow, reason, Ground::Step));
        if let Some(container) = visit
            .container
            .as_ref()
            .filter(|_| verdict == Verdict::Confirm)
        {
            let bare = ["/bin/", "/usr/bin/"]
                .iter()
                .find_map(|it| program.strip_prefix(it));
            if self.is_open(plan, container) {
                return allowed(format!("the policy allows exec in {container}"));
            } else if visit.is_plain && self.lists_program(bare.unwrap_or(program)) {
                return allowed(format!("{program} only looks"));
            }
        }
        let (deed, ground) = match (aim, &plan.scope) {
            (ExecRisk::ReadOnly, Some(place)) if self.exec_look && !place.is_current_project => (
                format!(
                    "looks into {}, outside the project at hand; a yes covers looking there for the day",
                    place.title
                ),
                Ground::Looking,
            ),
            (ExecRisk::ReadOnly, _) if self.exec_look && verdict == Verdict::Confirm => {
                return allowed(format!(
                    "{program} only looks, which runs at once in the project at hand"
                ));
            }
            (ExecRisk::Connects(host), _) => (
                format!("reaches {host}, which is not on the container's networks"),
                Ground::Inside,
            ),
            (ExecRisk::ReadsSecret(secret), _) => {
                (format!("reads a secret: {secret}"), Ground::Inside)
            }
            (ExecRisk::ReadOnly | ExecRisk::MayWrite, _) => (
                "can read or change the container's data".into(),
                Ground::Inside,
            ),
            (ExecRisk::UnreadableScript(script), _) => (
                format!("runs {script}, which dtool cannot read first"),
                Ground::Step,
            ),
            (ExecRisk::Destructive(statements), _) => {
                (format!("destroys data: {statements}"), Ground::Step)
            }
        };
        (verdict > Verdict::Allow).then(|| (verdict, format!("{program} {deed}"), ground))
    }

    /// Whether any program may run in the plan's container. Until that is found, the typed name stands for it.
    fn is_open(&self, plan: &Plan, typed: &str) -> bool {
        match plan.containers.first() {
            Some(found) => self.allows_exec_in(found.name(), &found.config.labels),
            None => {
                plan.command().is_some_and(|it| !it.verb.is_compose())
                    && self.allows_exec_in(typed, &Labels::default())
            }
        }
    }

    /// What the plan would do to a protected object.
    pub(super) fn breach(&self, plan: &Plan) -> Option<String> {
        let protects = |badge: &ObjectIdentity| {
            let kind = match badge.kind {
                ObjectKind::Replica => ObjectKind::Service,
                kind => kind,
            };
            let name = &badge.name;
            self.protects(badge)
                .then(|| format!("the policy protects the {kind} {name}"))
        };
        let of_effect = |effect: &Effect| match effect {
            Effect::Renames(badge) => protects(badge),
            Effect::Recreates(badge) => protects(badge).map(|_| {
                format!(
                    "it would recreate {}, which the policy protects",
                    badge.name
                )
            }),
            Effect::AddsVolumeWriter {
                service,
                volume,
                writers,
            } => {
                writers.iter().chain([volume]).find_map(protects)?;
                let name = &volume.name;
                Some(format!(
                    "service {service} would write to the volume {name}, which the policy protects; it can be mounted read-only"
                ))
            }
            _ => None,
        };
        let gone = plan
            .losses
            .iter()
            .filter(|it| !matches!(it.operation, Operation::Signal(_)));
        let mut badges = gone.flat_map(|loss| &loss.identities);
        (plan.effects.iter().find_map(of_effect)).or_else(|| badges.find_map(protects))
    }
}

pub fn visit(plan: &Plan) -> Option<&ProgramRun> {
    plan.effects.iter().find_map(|effect| match effect {
        Effect::RunsProgram(visit) => Some(visit),
        _ => None,
    })
}

/// `run` and `create`, whose own verdict is on far more than their program.
fn makes_any_container(plan: &Plan) -> bool {
    (plan.command()).is_some_and(|it| it.is(RunVerb::Run) || it.is(RunVerb::Create))
}
