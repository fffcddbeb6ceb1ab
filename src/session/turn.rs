//! One line on one host: judged, planned, and put to the human as a whole.

use std::collections::HashSet;
use std::path::Path;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Outcome, Session, Task};
use crate::base::{Error, Result, Size};
use crate::effect::Home;
use crate::engine::{Engine, Project};
use crate::gate::{Approved, Judged, Needs, Setting, Subject, Verdict};
use crate::syntax::{Invocation, LifecycleVerb, Pipeline, RemoveVerb, Route};
use crate::verbs;
use crate::verbs::shared::weigh::{filled, weigh};
use crate::verbs::shared::{Call, Work, census, learn};

pub struct Turn<'a> {
    pub session: &'a Session,
    pub task: Task<'a>,
    pub engine: &'a Engine,
    pub budget: Size,
}

/// A step that the policy does not deny, or why it cannot run.
pub type Planned = Result<(Judged, Work)>;

impl Turn<'_> {
    pub async fn run(&self) -> Outcome {
        let Task {
            script, cwd, text, ..
        } = self.task;
        learn::from_line(self.engine, script).await;
        let projects = Vec::from_iter(script.steps.iter().map(|_| OnceCell::new()));
        let new_volumes = Mutex::default();
        let calls = self.calls(&projects, &new_volumes);
        match self.prepare(&calls).await {
            Ok((approved, first)) => self.execute(&calls, &approved, first).await,
            Err(error) => self.session.failure(&self.subject(cwd, text), &error),
        }
    }

    pub fn subject(&self, cwd: &Path, text: &str) -> Subject {
        Subject::new(&self.engine.host, cwd, text, self.engine.masker())
    }

    /// One for each step that is a docker command.
    fn calls<'a>(
        &'a self,
        projects: &'a [OnceCell<Project>],
        new_volumes: &'a Mutex<HashSet<String>>,
    ) -> Vec<Option<Call<'a>>> {
        let (dtool, script) = (&self.session.dtool, self.task.script);
        let routes = script.invocations().map(Invocation::route);
        let logs = routes.filter(|route| matches!(route, Route::Logs(_)));
        let budget = self.budget.share(logs.count());
        let (mut follows_creation, mut follows_stop) = (false, false);
        let call = |(step, project): (&'a Pipeline, &'a OnceCell<Project>)| {
            let command = step.invocation()?;
            let call = Call {
                command,
                engine: self.engine,
                policy: &dtool.gate.policy,
                site: dtool.site(&step.cwd, self.engine.address()),
                caller: self.task.caller,
                setting: Setting {
                    follows_creation,
                    own_container: self.task.own_container,
                    ..self.session.setting(self.engine, &step.cwd)
                },
                outputs: &dtool.outputs,
                state: &dtool.folders.state,
                budget,
                is_piped: !step.filters.is_empty(),
                follows_stop,
                new_volumes,
                project,
            };
            follows_creation |= command.route().creates();
            follows_stop |= matches!(
                command.route(),
                Route::Lifecycle(LifecycleVerb::Stop | LifecycleVerb::ComposeStop)
                    | Route::Remove(RemoveVerb::Kill | RemoveVerb::ComposeKill)
            );
            Some(call)
        };
        script.steps.iter().zip(projects).map(call).collect()
    }

    /// Gathers all that the line needs a human for into one question, before any part runs.
    /// Also returns the first step's plan, when nothing has come between that could outdate it.
    async fn prepare(&self, calls: &[Option<Call<'_>>]) -> Result<(Approved, Option<Planned>)> {
        let (session, engine, task) = (self.session, self.engine, self.task);
        let decision = session.dtool.decide(task.script, engine.address());
        if decision.verdict == Verdict::Deny {
            return Err(Error::Denied(decision.reason));
        }
        let (mut needs, mut first) = (Needs::default(), None);
        for (index, call) in calls.iter().enumerate() {
            let Some(call) = call else { continue };
            let planned = self.plan(call).await;
            match &planned {
                Err(error) if error.is_refusal() => return Err(error.clone()),
                // What it names may exist by the time it runs.
                Err(Error::NotFound(_)) if call.setting.follows_creation => {
                    let judged = session
                        .dtool
                        .gate
                        .judge(verbs::sketch(call), &call.setting)?;
                    needs.add(&judged, &session.memory)
                }
                Err(_) => {}
                Ok((judged, _)) => needs.add(judged, &session.memory),
            }
            first = first.or((index == 0).then_some(planned));
        }
        let mut homes = Vec::new();
        if !needs.is_empty() {
            let weighed = weigh(engine, &mut needs.losses);
            tokio::join!(weighed, engine.learn_containers()).1?;
            (homes, first) = (self.homes(calls).await, None);
        }
        let shown_empty = Vec::from_iter(needs.losses.iter().filter(|it| it.is_empty()).cloned());
        let subject = self.subject(task.cwd, task.text);
        let mut approved = session
            .obtain(needs, &subject, &homes, engine, task.caller)
            .await?;
        if approved.covers_line_made() {
            approved = approved.with_existing(census(engine).await?);
        }
        match filled(engine, shown_empty).await {
            None => Ok((approved, first)),
            Some(loss) => Err(Error::NotConfirmed(format!(
                "nothing ran, since {} was shown as empty and now holds data. Run it again to ask.",
                loss.title()
            ))),
        }
    }

    pub async fn plan(&self, call: &Call<'_>) -> Planned {
        let planned = call
            .caller
            .cancel
            .run_until_cancelled(Box::pin(verbs::plan(call)));
        let cancelled = Error::failed("cancelled before it began");
        let (plan, work) = planned.await.ok_or(cancelled)??;
        Ok((self.session.dtool.gate.judge(plan, &call.setting)?, work))
    }

    /// The compose projects that the user is working in: those whose files the line reads, or that of its folder.
    async fn homes(&self, calls: &[Option<Call<'_>>]) -> Vec<Home> {
        let read = calls.iter().flatten().filter_map(|call| call.project.get());
        let mut homes = Vec::from_iter(read.filter(|it| !it.config.is_null()).map(Project::home));
        if homes.is_empty() {
            let site = self
                .session
                .dtool
                .site(self.task.cwd, self.engine.address());
            homes.extend(Project::home_of(site).await);
        }
        homes
    }
}
