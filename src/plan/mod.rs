//! What a command would really do on this engine: names become full IDs, and the engine is asked
//! what would be lost or exposed. Planning changes nothing.

mod census;
mod copy;
mod down;
mod exposure;
mod layers;
mod preview;
mod project;
mod prune;
mod recreate;
mod rehearsal;
mod removal;
mod stranded;
mod swarm;
mod target;
mod weigh;
mod writers;

pub use census::{COUNTED, census};
pub use preview::{preview, tally};
pub use rehearsal::outdated;
pub use removal::stop_hooks;
pub use target::{Act, ById, Target};
pub use weigh::{changed_files, filled, weigh};

use crate::base::{Error, Result, sha256};
use crate::call::Call;
use crate::engine::model::Container;
use crate::gate::policy::{Decision, Ground, Verdict};
use crate::ledger;
use crate::ledger::Claim;
use crate::syntax::{Invocation, Lifecycle, Route};

#[derive(Clone, Debug)]
pub struct Plan {
    /// The command to run, with names resolved.
    pub command: Invocation,
    pub concerns: Vec<Concern>,
    pub targets: Vec<Target>,
    /// The policy's verdict on destroying the targets.
    pub verdict: Verdict,
    /// What is stranded or passed over.
    pub remarks: Vec<String>,
    /// Names that were not found. As in docker, the others go ahead.
    pub misses: Vec<Error>,
    /// The existing containers that the command acts on.
    pub containers: Vec<Container>,
    /// The ways out of the sandbox that new containers are given.
    pub granted: Vec<String>,
    /// The services that get to write to volumes, to be remembered once they do.
    pub claims: Vec<Claim>,
}

/// A reason to ask a human, other than a target.
#[derive(Clone, Debug, PartialEq)]
pub struct Concern {
    pub verdict: Verdict,
    pub text: String,
    /// Equal keys mean that the human would be shown, and agree to, the same thing.
    pub key: String,
    pub recall: Recall,
}

impl Concern {
    pub fn is_line_made(&self) -> bool {
        self.recall == Recall::LineMade
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Recall {
    Once,
    /// A yes holds while the server runs.
    Kept,
    /// The answer `always` holds under this key while the server runs.
    OnAlways(String),
    /// Covers removing what an earlier step of the line creates, which has no ID yet.
    LineMade,
}

/// A key that holds on this engine only.
fn key(call: &Call<'_>, parts: &[&str]) -> String {
    sha256(&format!("{:?}", (call.engine.endpoint(), parts)))
}

/// The key under which one way out of the sandbox is approved for one container.
pub fn access_key(call: &Call<'_>, container: &str, what: &str) -> String {
    key(call, &["access", container, what])
}

impl Plan {
    /// The plan from the text alone.
    pub fn from_text(call: &Call<'_>) -> Self {
        let mut plan = Self::empty(call);
        plan.add_decisions(call);
        plan
    }

    pub async fn new(call: &Call<'_>) -> Result<Self> {
        let mut plan = Self::empty(call);
        let route = call.command.route();
        if call.command.verb.has_project() && route != Route::Help {
            project::plan(call, &mut plan).await?;
        }
        match route {
            Route::Run | Route::Adjust | Route::Build | Route::ComposeRun => {
                exposure::command(call, &mut plan).await?
            }
            Route::Exec => exposure::exec(call, &mut plan).await?,
            Route::Copy => copy::plan(call, &mut plan).await?,
            Route::Switch(to) => {
                removal::find_containers(call, &mut plan).await?;
                match to {
                    Lifecycle::Start | Lifecycle::Restart => {
                        exposure::stored(call, &mut plan).await?
                    }
                    Lifecycle::Stop => removal::self_removing(call, &mut plan).await?,
                    Lifecycle::Pause | Lifecycle::Unpause => {}
                }
            }
            Route::Kill => removal::kill(call, &mut plan).await?,
            Route::Remove(kind) => removal::named(call, kind, &mut plan).await?,
            Route::Prune(kinds) => prune::plan(call, kinds, &mut plan).await?,
            Route::ComposeDown => down::plan(call, &mut plan).await?,
            Route::StackDown => swarm::stacks(call, &mut plan).await?,
            Route::Scale => swarm::scale(call, &mut plan).await?,
            _ => {}
        }
        if matches!(route, Route::ComposeUp | Route::ComposeRun) {
            recreate::plan(call, &mut plan).await?;
        }
        project::namesakes(call, &mut plan).await?;
        for volume in plan.targets.iter_mut().filter(|it| it.is_volume()) {
            volume.folder = ledger::owner(call, &volume.id)
                .await?
                .or(volume.folder.take());
            if route == Route::ComposeDown && volume.folder.is_none() {
                volume.facts.push("of no known folder".into());
            }
        }
        plan.targets.sort_by_key(|target| target.kind);
        plan.add_decisions(call);
        plan.refusal().map_or(Ok(plan), Err)
    }

    fn empty(call: &Call<'_>) -> Self {
        let command = call.command.clone();
        let verdict = call.policy.verb(if command.route().is_removal() {
            command.verb.name()
        } else {
            "rm"
        });
        let (concerns, targets, remarks, misses, containers, granted, claims) = Default::default();
        Self {
            command,
            verdict,
            concerns,
            targets,
            remarks,
            misses,
            containers,
            granted,
            claims,
        }
    }

    /// The policy's decisions on the text, as concerns.
    fn add_decisions(&mut self, call: &Call<'_>) {
        let route = call.command.route();
        let mut decisions = call.policy.judge_command(call.command, call.site);
        let exec_is_allowed = self.containers.iter().any(|container| {
            call.policy
                .allows_exec_in(container.name(), &container.config.labels)
        });
        let is_own = self
            .containers
            .iter()
            .any(|container| call.own_container == Some(&container.id));
        if is_own && self.verdict == Verdict::Confirm && self.targets.len() == 1 {
            self.verdict = Verdict::Allow;
        }
        // A removal is asked about through its targets, so that with none, nobody is asked.
        if route.is_removal() || route == Route::Exec && (exec_is_allowed || is_own) {
            decisions.retain(|decision| {
                decision.ground != Ground::Verb || decision.verdict == Verdict::Deny
            });
        }
        let is_idle = route.is_removal() && self.targets.is_empty() && !call.follows_creation;
        if is_idle {
            self.concerns
                .retain(|concern| concern.verdict == Verdict::Deny);
            decisions.retain(|decision| decision.verdict == Verdict::Deny);
        } else if !route.is_read()
            && call.engine.is_remote()
            && !call.policy.trusts_host(&call.engine.host)
        {
            let reason = format!("it makes a change on the remote host {}", call.engine.host);
            decisions.push(Decision {
                verdict: Verdict::Confirm,
                reason,
                ground: Ground::Verb,
            });
        }
        for decision in decisions {
            let recall = match (route, decision.ground, self.containers.first()) {
                (Route::Exec, Ground::Verb, Some(container)) => {
                    Recall::OnAlways(key(call, &["exec", &container.id]))
                }
                _ => Recall::Once,
            };
            self.add_once(call, decision, recall);
        }
        // A human who is asked for any reason sees the targets too, and the yes holds for those alone.
        if self.concerns.iter().any(|it| it.recall == Recall::Once) {
            self.verdict = self.verdict.max(Verdict::Confirm);
        }
        if call.follows_creation && route.is_removal() && !matches!(route, Route::Prune(_)) {
            let reason = format!(
                "{} also takes what this line creates first",
                call.command.line()
            );
            self.add_once(
                call,
                Decision::detail(self.verdict, reason),
                Recall::LineMade,
            );
        }
    }

    /// A concern that holds for this very command, on these very containers.
    fn add_once(&mut self, call: &Call<'_>, decision: Decision, recall: Recall) {
        let ids: String = self
            .containers
            .iter()
            .filter(|_| !call.follows_creation)
            .map(|container| container.id.as_str())
            .collect();
        let config = call
            .project
            .get()
            .map(|project| project.config.to_string())
            .unwrap_or_default();
        let key = key(
            call,
            &[
                &call.site.cwd.to_string_lossy(),
                &call.command.line(),
                &ids,
                &config,
                &decision.reason,
            ],
        );
        self.add(decision, key, recall);
    }

    fn add(
        &mut self,
        Decision {
            verdict, reason, ..
        }: Decision,
        key: String,
        recall: Recall,
    ) {
        if verdict > Verdict::Allow && !self.concerns.iter().any(|concern| concern.text == reason) {
            self.concerns.push(Concern {
                verdict,
                text: reason,
                key,
                recall,
            });
        }
    }

    fn refusal(&self) -> Option<Error> {
        let concern = self
            .concerns
            .iter()
            .find(|concern| concern.verdict == Verdict::Deny);
        let target = self
            .targets
            .first()
            .filter(|_| self.verdict == Verdict::Deny);
        let reason = concern
            .map(|concern| concern.text.clone())
            .or(target.map(|target| format!("it would delete {}", target.name)))?;
        Some(Error::Denied(format!("{reason}, which the policy forbids")))
    }
}
