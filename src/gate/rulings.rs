//! The policy's verdict on each effect of a plan.

use super::checkpoint::can_be_undone;
use super::policy::Rule;
use super::reason::Reason;
use super::{Limit, Policy, Verdict};
use crate::effect::{
    ApprovalLifetime, Asset, AssetKind, BackupPurpose, Effect, FileAccess, Plan, ProgramRun,
    Recovery, Replacement, SandboxEscape,
};
use crate::model::{Labels, ObjectKind};
use crate::program::ExecRisk;
use crate::syntax::{
    Flag, Invocation, LifecycleVerb, MetaVerb, ModifyVerb, OtherVerb, RemoveVerb, Route, RunVerb,
};

/// A verdict on a whole command line, with its explanation.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
}

/// The verdict on one effect.
pub struct Ruling<'a> {
    pub verdict: Verdict,
    pub reason: Reason,
    pub topic: Topic<'a>,
}

/// What a ruling is about. That decides which approvals cover it.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    /// The command's verb itself.
    Verb,
    /// Stopping, killing or replacing the step's containers in a way that needs approval.
    EndingContainers,
    /// Anything else that is approved for this step only.
    Step,
    /// Reading inside a container.
    ReadInContainer,
    /// Any other work inside a container, short of plainly destroying data.
    ChangeInContainer,
    Escape(&'a SandboxEscape, &'a ApprovalLifetime),
    /// Removing objects that an earlier step of the command line creates.
    CreatedObjects,
    /// The volume or directory with this ID cannot be backed up completely.
    WithoutBackup(&'a str),
}

impl<'a> Ruling<'a> {
    pub fn new(verdict: Verdict, reason: Reason, topic: Topic<'a>) -> Self {
        Self {
            verdict,
            reason,
            topic,
        }
    }

    pub fn on_step(verdict: Verdict, reason: Reason) -> Self {
        Self::new(verdict, reason, Topic::Step)
    }
}

impl Policy {
    /// Returns the strictest verdict on any effect of these plans, with the first reason for it.
    pub(crate) fn decide(&self, plans: &[Plan]) -> Decision {
        let mut strictest: Option<Ruling<'_>> = None;
        for plan in plans {
            // A verb's own rule is a better explanation than a finding with the same verdict.
            let effects = plan.derived_effects().iter().chain(&plan.parts().findings);
            for ruling in effects.flat_map(|effect| self.rule_on(effect, plan)) {
                if strictest
                    .as_ref()
                    .is_none_or(|earlier| ruling.verdict > earlier.verdict)
                {
                    strictest = Some(ruling);
                }
            }
        }
        match strictest {
            Some(ruling) => Decision {
                verdict: ruling.verdict,
                reason: ruling.reason.to_string(),
            },
            None => Decision {
                verdict: Verdict::Allow,
                reason: "it runs no docker command".into(),
            },
        }
    }

    /// Returns the rulings on one effect of `plan`. A command has one for its verb and one for each listed flag.
    pub(super) fn rule_on<'a>(&self, effect: &'a Effect, plan: &Plan) -> Vec<Ruling<'a>> {
        let ruling = match effect {
            Effect::Command(command) => return self.rule_on_command(command, plan),
            Effect::RunsProgram(run) => {
                return self.rule_on_program(run, plan).into_iter().collect();
            }
            Effect::Escapes {
                actor,
                escape,
                lifetime,
            } => {
                let reason = Reason::Escape {
                    actor: actor.clone(),
                    escape: escape.clone(),
                };
                let verdict = if self.checkpoint_covers_escape(escape, plan) {
                    Verdict::Allow
                } else {
                    self.access(escape.access())
                };
                Ruling::new(verdict, reason, Topic::Escape(escape, lifetime))
            }
            Effect::AccessesFiles(access) if self.allows_file_access(access, plan) => {
                return Vec::new();
            }
            Effect::AccessesFiles(access) => Ruling::new(
                self.verdict_on(RunVerb::Exec),
                Reason::FileAccess(access.clone()),
                Topic::ChangeInContainer,
            ),
            // Each of these gets the verdict of the verb that does the same.
            Effect::SavesOutput => {
                Ruling::on_step(self.verdict_on(ModifyVerb::Copy), Reason::SavesOutput)
            }
            Effect::ScalesToZero => Ruling::new(
                self.verdict_on(RemoveVerb::Containers),
                Reason::ScalesToZero,
                Topic::EndingContainers,
            ),
            Effect::KillsImmediately => Ruling::new(
                self.verdict_on(RemoveVerb::Kill),
                Reason::KillsImmediately,
                Topic::EndingContainers,
            ),
            Effect::Restarts(names) => Ruling::on_step(
                self.verdict_on(LifecycleVerb::Restart),
                Reason::Restarts(names.clone()),
            ),
            Effect::Replaces(replacement) => Ruling::on_step(
                self.verdict_on_replacement(replacement, plan),
                Reason::Replaces(replacement.clone()),
            ),
            Effect::PutsAtRisk(at_risk, recovery @ Recovery::CannotBackUp(_)) => {
                rule_on_missing_backup(&at_risk.asset, recovery, plan)
            }
            Effect::Unknown(explanation) => Ruling::on_step(
                self.verdict_on(OtherVerb::Unknown).max(Verdict::Confirm),
                Reason::Unknown(explanation.clone()),
            ),
            Effect::Forbidden(explanation) => {
                Ruling::on_step(Verdict::Deny, Reason::Forbidden(explanation.clone()))
            }
            // These matter only to the protection check, to other rulings and to the preview.
            Effect::Renames(_)
            | Effect::Recreates(_)
            | Effect::AddsVolumeWriter { .. }
            | Effect::ExceedsCheckpoint(_)
            | Effect::WritesAndConnects(_)
            | Effect::PutsAtRisk(..) => return Vec::new(),
        };
        vec![ruling]
    }

    /// An undo asks before it replaces something, unless it only goes from one checkpoint to another.
    /// It is denied where removing that would be.
    fn verdict_on_replacement(&self, replacement: &Replacement, plan: &Plan) -> Verdict {
        let removal = match replacement {
            Replacement::Object {
                kind: Some(ObjectKind::Volume),
                ..
            }
            | Replacement::Data { .. } => Some(RemoveVerb::Volumes),
            Replacement::Object { kind: Some(_), .. } => Some(RemoveVerb::Containers),
            _ => None,
        };
        if removal.is_some_and(|verb| self.verdict_on(verb) == Verdict::Deny) {
            return Verdict::Deny;
        }
        let is_rollback = plan.parts().backup_purpose == BackupPurpose::Rollback
            && matches!(
                replacement,
                Replacement::Data { .. } | Replacement::Files { .. }
            );
        if is_rollback && self.limit(Limit::TrashDays) > 0 && can_be_undone(plan) {
            return Verdict::Allow;
        }
        Verdict::Confirm
    }

    /// Whether `cp` may do this without approval. It may where a program could do the same.
    fn allows_file_access(&self, access: &FileAccess, plan: &Plan) -> bool {
        let is_checkpointed = !matches!(access, FileAccess::CopiesSecretOut { .. })
            && self.trusts_checkpoints_for(RunVerb::Exec.into())
            && can_be_undone(plan);
        is_checkpointed || self.allows_any_program(plan, "")
    }

    fn rule_on_command<'a>(&self, command: &Invocation, plan: &Plan) -> Vec<Ruling<'a>> {
        let is_lossless = plan.parts().is_lossless;
        let verb = command.route().verb().name();

        let mut on_flags = Vec::new();
        if !command.is(MetaVerb::Help) {
            for (flag, rule) in self.flag_rules(command) {
                let name = format!("{verb} --{flag}");
                on_flags.push(apply_rule(rule, name, is_lossless, topic_of_flag(flag)));
            }
        }

        // Where a verb that needs approval only runs a program, the ruling on the program replaces
        // the verb's. An unknown verb has its ruling through `Effect::Unknown`.
        let program_decides = self.verdict_on_name(verb) == Verdict::Confirm
            && plan.program().is_some()
            && !is_run_or_create(plan);
        if program_decides || command.is(OtherVerb::Unknown) {
            return on_flags;
        }

        let on_verb = apply_rule(
            self.rule(verb),
            verb.into(),
            is_lossless,
            topic_of_verb(command),
        );
        let mut rulings = on_flags;
        if is_lossless {
            // A flag that is allowed only because nothing is lost says more than its verb.
            rulings.push(on_verb);
        } else {
            rulings.insert(0, on_verb);
        }
        rulings
    }

    /// Returns `None` where the policy allows the verb, and so every program.
    pub(super) fn rule_on_program<'a>(&self, run: &ProgramRun, plan: &Plan) -> Option<Ruling<'a>> {
        // A new container can reach a database or a mount just as `exec` can, so it is judged as one.
        let verb = match plan.command() {
            Some(command) if !is_run_or_create(plan) => command.route(),
            _ => RunVerb::Exec.into(),
        };
        let verdict = self.verdict_on(verb);
        if verdict == Verdict::Confirm
            && let Some(reason) = self.exec_exception(run, plan)
        {
            return Some(Ruling::on_step(Verdict::Allow, reason));
        }
        if verdict == Verdict::Allow {
            return None;
        }

        let program = run.program.clone();
        if run.risk == ExecRisk::ReadOnly && self.exec_allows_reads {
            let scope = plan.parts().scope.as_ref();
            if let Some(scope) = scope.filter(|scope| !scope.is_current_project) {
                let scope = scope.title.clone();
                let reason = Reason::ReadsOtherProject { program, scope };
                return Some(Ruling::new(verdict, reason, Topic::ReadInContainer));
            }
            if verdict == Verdict::Confirm {
                let reason = Reason::ReadsCurrentProject { program };
                return Some(Ruling::on_step(Verdict::Allow, reason));
            }
        }

        let may_write = matches!(run.risk, ExecRisk::MayWrite | ExecRisk::UnreadableScript(_));
        if may_write && self.trusts_checkpoints_for(verb) && can_be_undone(plan) {
            let reason = Reason::CheckpointedProgram { program };
            return Some(Ruling::on_step(Verdict::Allow, reason));
        }

        let topic = match run.risk {
            ExecRisk::UnreadableScript(_) | ExecRisk::Destructive(_) => Topic::Step,
            _ => Topic::ChangeInContainer,
        };
        let risk = run.risk.clone();
        Some(Ruling::new(
            verdict,
            Reason::Program { program, risk },
            topic,
        ))
    }

    /// Returns the entry of the policy's `[exec]` table that lets this `exec` run without approval.
    fn exec_exception(&self, run: &ProgramRun, plan: &Plan) -> Option<Reason> {
        let container = run.container.as_ref()?;
        if self.allows_any_program(plan, container) {
            return Some(Reason::OpenContainer(container.clone()));
        }
        let name = ["/bin/", "/usr/bin/"]
            .iter()
            .find_map(|dir| run.program.strip_prefix(dir))
            .unwrap_or(&run.program);
        let is_listed = run.is_plain && self.lists_program(name);
        is_listed.then(|| Reason::ListedProgram(run.program.clone()))
    }

    /// Whether any program may run in the plan's container. Before that is looked up, `typed_name` stands for it.
    fn allows_any_program(&self, plan: &Plan, typed_name: &str) -> bool {
        if let Some(container) = plan.parts().containers.first() {
            return self.allows_exec_in(container.name(), &container.config.labels);
        }
        // A compose command names a service, and no container.
        let names_container = plan
            .command()
            .is_some_and(|command| !command.verb.is_compose());
        names_container && self.allows_exec_in(typed_name, &Labels::default())
    }
}

/// Every step would ask about a directory, or about a checkpoint that is a precaution. So an approval of
/// going without those lasts.
fn rule_on_missing_backup<'a>(asset: &'a Asset, recovery: &Recovery, plan: &Plan) -> Ruling<'a> {
    let is_precaution = plan.parts().backup_purpose == BackupPurpose::Precaution;
    let topic = match asset.kind {
        AssetKind::Directory => Topic::WithoutBackup(&asset.id),
        AssetKind::Volume | AssetKind::DataDirectory if is_precaution => {
            Topic::WithoutBackup(&asset.id)
        }
        _ => Topic::Step,
    };
    let reason = Reason::NoBackup {
        asset: asset.clone(),
        recovery: recovery.clone(),
    };
    Ruling::new(Verdict::Confirm, reason, topic)
}

fn topic_of_verb<'a>(command: &Invocation) -> Topic<'a> {
    use LifecycleVerb::{ComposeRestart, ComposeStop, Restart, Stop};
    match command.route() {
        Route::Lifecycle(Stop | Restart | ComposeStop | ComposeRestart) => Topic::EndingContainers,
        _ => Topic::Verb,
    }
}

fn topic_of_flag<'a>(name: &str) -> Topic<'a> {
    match name.parse() {
        Ok(
            Flag::Signal
            | Flag::ForceRecreate
            | Flag::AlwaysRecreateDeps
            | Flag::RenewAnonVolumes
            | Flag::RemoveOrphans
            | Flag::Yes,
        ) => Topic::EndingContainers,
        _ => Topic::Step,
    }
}

fn apply_rule<'a>(rule: Rule, command: String, is_lossless: bool, topic: Topic<'a>) -> Ruling<'a> {
    let verdict = rule.verdict(is_lossless);
    let reason = if rule == Rule::ConfirmLoss && is_lossless {
        Reason::Lossless { command }
    } else {
        Reason::Rule { command, verdict }
    };
    Ruling::new(verdict, reason, topic)
}

/// The verdict on `run` and `create` is about far more than the container's program.
fn is_run_or_create(plan: &Plan) -> bool {
    plan.command()
        .is_some_and(|command| command.is(RunVerb::Run) || command.is(RunVerb::Create))
}
