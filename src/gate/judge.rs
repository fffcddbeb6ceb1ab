//! Effects become verdicts here, and nowhere else. The strictest part decides.

use super::{Gate, Policy, Setting, Verdict};
use crate::base::{Error, Result, key};
use crate::effect::{Act, Badge, Effect, Labels, ObjectKind, Plan, Span, short_name};
use crate::syntax::{AboutVerb, Invocation, Nature, RemoveVerb, RunVerb};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
}

/// A plan that the policy does not deny. Nothing can be added to it.
#[derive(Debug)]
pub struct Judged {
    pub(super) plan: Plan,
    pub(super) concerns: Vec<Concern>,
    pub(super) on_losses: Verdict,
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
    /// The answer `always` holds under this key while the server runs.
    OnAlways(String),
    /// Covers removing what an earlier step of the line creates, which has no ID yet.
    LineMade,
}

/// What a decision is about, which settles for how long a yes holds.
enum Ground<'a> {
    Verb,
    Step,
    /// The inside of the plan's container.
    Inside,
    Reach(&'a Span, &'a str),
    LineMade,
}

type Ruling<'a> = (Verdict, String, Ground<'a>);

impl Policy {
    /// The strictest decision on the effects of any plan; the first one among equals.
    pub(crate) fn decide(&self, plans: &[Plan]) -> Decision {
        let rulings = plans.iter().flat_map(|plan| self.rulings(plan));
        let strictest = rulings.reduce(|first, next| if next.0 > first.0 { next } else { first });
        let none = || {
            (
                Verdict::Allow,
                "it runs no docker command".into(),
                Ground::Step,
            )
        };
        let (verdict, reason, _) = strictest.unwrap_or_else(none);
        Decision { verdict, reason }
    }

    fn rulings<'a>(&self, plan: &'a Plan) -> Vec<Ruling<'a>> {
        let mut rulings = Vec::new();
        for effect in &plan.effects {
            let like = |verdict, reason: &str| (verdict, reason.to_owned(), Ground::Step);
            rulings.push(match effect {
                Effect::Command(command) => {
                    rulings.extend(self.on_command(command, plan));
                    continue;
                }
                Effect::Reaches { actor, reach, span } => {
                    let (verdict, what) = (self.access(reach.access), &reach.what);
                    (
                        verdict,
                        format!("{actor} {what}"),
                        Ground::Reach(span, what),
                    )
                }
                Effect::Runs {
                    container,
                    argv,
                    has_variables,
                } => {
                    let verdict = plan.command().map(|command| self.on(command.route()));
                    if verdict.is_some_and(|verdict| verdict != Verdict::Confirm) {
                        continue;
                    }
                    self.on_program(plan, container, argv, *has_variables)
                }
                Effect::Handles(_) if self.is_open(plan, "") => continue,
                Effect::Handles(deed) => {
                    (self.on(RunVerb::Exec), format!("it {deed}"), Ground::Inside)
                }
                // A new container reaches a database as well as exec does.
                Effect::CallsDatabase(client) => like(
                    self.on(RunVerb::Exec),
                    &format!("{client} can change a database's data"),
                ),
                Effect::ScalesToNothing => like(
                    self.on(RemoveVerb::Containers),
                    "scaling to 0 deletes containers",
                ),
                Effect::KillsAtOnce => like(
                    self.on(RemoveVerb::Kill),
                    "a timeout of 0 kills at once, so the program cannot save its work",
                ),
                Effect::Forbidden(cause) => like(Verdict::Deny, cause),
                Effect::Renames(_) | Effect::Recreates(_) | Effect::Joins { .. } => continue,
            });
        }
        rulings
    }

    /// Where a verb that asks runs a program, the program decides.
    fn on_command<'a>(&self, command: &Invocation, plan: &Plan) -> Vec<Ruling<'a>> {
        let rule = |subject: &str, verdict, ground| {
            let reason = match verdict {
                Verdict::Allow => format!("the policy allows docker {subject}"),
                Verdict::Confirm => format!("docker {subject} needs a human's yes"),
                Verdict::Deny => format!("the policy forbids docker {subject}"),
            };
            (verdict, reason, ground)
        };
        let (name, verdict) = (command.route().verb().name(), self.on(command.route()));
        let is_settled = verdict != Verdict::Confirm || !runs_a_program(plan);
        let mut rulings = Vec::from_iter(is_settled.then(|| rule(name, verdict, Ground::Verb)));
        for (flag, verdict) in self.on_flags(command) {
            let ruling = rule(&format!("{name} --{flag}"), verdict, Ground::Step);
            rulings.extend((!command.is(AboutVerb::Help)).then_some(ruling));
        }
        rulings
    }

    fn on_program<'a>(
        &self,
        plan: &Plan,
        container: &str,
        argv: &[String],
        has_variables: bool,
    ) -> Ruling<'a> {
        let typed = argv.first().map_or("", String::as_str);
        let mut folders = ["/bin/", "/usr/bin/"].iter();
        let program = folders.find_map(|folder| typed.strip_prefix(folder));
        // A variable could swap the program or preload code, and some long options print a file.
        let is_plain = !has_variables && !argv.iter().any(|word| word.starts_with("--"));
        let (verdict, reason) = if self.is_open(plan, container) {
            (
                Verdict::Allow,
                format!("the policy allows exec in {container}"),
            )
        } else if is_plain && self.lists_program(program.unwrap_or(typed)) {
            (Verdict::Allow, format!("{typed} only looks"))
        } else {
            (
                Verdict::Confirm,
                format!("{typed} can read or change the container's data"),
            )
        };
        (verdict, reason, Ground::Inside)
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
    fn breach(&self, plan: &Plan) -> Option<String> {
        let protects = |badge: &Badge| {
            let kind = match badge.kind {
                ObjectKind::Replica => ObjectKind::Service,
                kind => kind,
            };
            let name = short_name(&badge.name);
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
            Effect::Joins {
                service,
                volume,
                writers,
            } => {
                writers.iter().chain([volume]).find_map(protects)?;
                let name = short_name(&volume.name);
                Some(format!(
                    "service {service} would write to the volume {name}, which the policy protects; it can be mounted read-only"
                ))
            }
            _ => None,
        };
        let gone = plan
            .losses
            .iter()
            .filter(|it| !matches!(it.act, Act::Signal(_)));
        let mut badges = gone.flat_map(|loss| &loss.badges);
        (plan.effects.iter().find_map(of_effect)).or_else(|| badges.find_map(protects))
    }
}

fn runs_a_program(plan: &Plan) -> bool {
    let mut effects = plan.effects.iter();
    effects.any(|effect| matches!(effect, Effect::Runs { .. }))
}

/// The key under which one way out of the sandbox is approved for one container.
pub(super) fn access_key(engine: &str, container: &str, what: &str) -> String {
    key(&(engine, "access", container, what))
}

impl Gate {
    pub fn judge(&self, mut plan: Plan, setting: &Setting<'_>) -> Result<Judged> {
        let policy = &self.policy;
        plan.losses.sort_by_key(|loss| loss.kind);
        if let Some(breach) = policy.breach(&plan) {
            return Err(Error::Denied(breach));
        }
        let route = plan.command().map(Invocation::route);
        let removes = route.is_some_and(|route| route.is_removal());
        let mut ids = plan.containers.iter().map(|it| it.id.as_str());
        let is_own = ids.any(|id| setting.own_container == Some(id));
        // What only follows from a command gets the verdict of rm.
        let is_its_job = removes || plan.losses.iter().any(|loss| loss.act != Act::Follows);
        let remover = route.filter(|_| is_its_job);
        let mut on_losses = match policy.on(remover.unwrap_or(RemoveVerb::Containers.into())) {
            Verdict::Confirm if is_own && plan.losses.len() == 1 => Verdict::Allow,
            verdict => verdict,
        };
        // A removal is asked about through its losses, so that with none, nobody is asked.
        let is_idle = removes && plan.losses.is_empty() && !setting.follows_creation;
        let mut rulings = policy.rulings(&plan);
        rulings.retain(|(verdict, _, ground)| {
            let is_excused = match ground {
                Ground::Verb => removes,
                Ground::Inside => is_own,
                Ground::Reach(span, _) => **span == Span::Own,
                Ground::Step | Ground::LineMade => false,
            };
            *verdict == Verdict::Deny || *verdict == Verdict::Confirm && !is_excused && !is_idle
        });
        let changes = route.is_some_and(|route| !route.is_read()) && !is_idle;
        if let Some(host) = setting
            .remote
            .filter(|host| changes && !policy.trusts_host(host))
        {
            let ground = match runs_a_program(&plan) {
                true => Ground::Inside,
                false => Ground::Step,
            };
            let reason = format!("it makes a change on the remote host {host}");
            rulings.push((Verdict::Confirm, reason, ground));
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
                concerns.push(concern(reason, ground, &plan, setting));
            }
        }
        // A human who is asked for any reason sees the losses too, and the yes holds for those alone.
        if concerns.iter().any(|it| it.recall == Recall::Once) {
            on_losses = on_losses.max(Verdict::Confirm);
        }
        let names_objects =
            |command: &&Invocation| command.route().verb().nature == Nature::Removes;
        if let Some(command) = plan.command().filter(names_objects)
            && setting.follows_creation
            && on_losses > Verdict::Allow
        {
            let reason = format!("{} also takes what this line creates first", command.line());
            concerns.push(concern(reason, Ground::LineMade, &plan, setting));
        }
        Ok(Judged {
            plan,
            concerns,
            on_losses,
        })
    }
}

fn concern(text: String, ground: Ground<'_>, plan: &Plan, setting: &Setting<'_>) -> Concern {
    let engine = setting.engine;
    let of_step = || {
        let ids = plan.containers.iter().filter(|_| !setting.follows_creation);
        let ids = Vec::from_iter(ids.map(|container| &container.id));
        let (cwd, line) = (
            setting.cwd.to_string_lossy(),
            plan.command().map(Invocation::line),
        );
        key(&(engine, cwd, line, ids, &plan.basis, &text))
    };
    let (key, recall) = match (ground, plan.containers.first()) {
        (Ground::Inside, Some(container)) => (
            of_step(),
            Recall::OnAlways(key(&(engine, "exec", &container.id))),
        ),
        (Ground::Reach(Span::Once(matter), _), _) => (key(&(engine, matter)), Recall::Once),
        (Ground::Reach(Span::Kept(matter), _), _) => (key(&(engine, matter, &text)), Recall::Kept),
        (Ground::Reach(Span::Container(id), what), _) => {
            (access_key(engine, id, what), Recall::Kept)
        }
        (Ground::LineMade, _) => (of_step(), Recall::LineMade),
        _ => (of_step(), Recall::Once),
    };
    Concern { text, key, recall }
}
