//! One line on one host: judged, planned, and put to the human as a whole.

use std::collections::HashSet;
use std::path::Path;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Outcome, Session, Subject};
use crate::answer::Caller;
use crate::base::{Error, Result, Size};
use crate::call::Call;
use crate::confirm::{Approved, Needs};
use crate::engine::Engine;
use crate::engine::project::{Home, Project};
use crate::gate::policy::Verdict;
use crate::plan::{Plan, filled, preview, weigh};
use crate::syntax::{Lifecycle, Route, Script, Step};

pub struct Line<'a> {
    pub session: &'a Session,
    pub text: &'a str,
    pub script: &'a Script,
    pub cwd: &'a Path,
    pub engine: &'a Engine,
    pub caller: &'a Caller,
    pub budget: Size,
    pub own_container: Option<&'a str>,
}

impl Line<'_> {
    pub async fn run(&self) -> Outcome {
        crate::learn::from_line(self.engine, self.script).await;
        let projects: Vec<OnceCell<Project>> =
            self.script.steps.iter().map(|_| OnceCell::new()).collect();
        let new_volumes = Mutex::default();
        let calls = self.calls(&projects, &new_volumes);
        match self.prepare(&calls).await {
            Ok((approved, first_plan)) => self.execute(&calls, &approved, first_plan).await,
            Err(error) => self
                .session
                .failure(&self.subject(self.cwd, self.text), &error),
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
        let dtool = &self.session.dtool;
        let budget = self.budget.share(
            self.script
                .invocations()
                .filter(|command| command.route() == Route::Logs)
                .count(),
        );
        let (mut follows_creation, mut follows_stop) = (false, false);
        let call = |(step, project): (&'a Step, &'a OnceCell<Project>)| {
            let command = step.invocation()?;
            let call = Call {
                command,
                engine: self.engine,
                policy: &dtool.policy,
                site: dtool.site(&step.cwd, self.engine.endpoint()),
                caller: self.caller,
                memory: &self.session.memory,
                state: &dtool.folders.state,
                budget,
                is_piped: !step.filters.is_empty(),
                follows_creation,
                follows_stop,
                own_container: self.own_container,
                new_volumes,
                project,
            };
            follows_creation |= command.route().creates();
            follows_stop |= matches!(
                command.route(),
                Route::Switch(Lifecycle::Stop) | Route::Kill
            );
            Some(call)
        };
        self.script.steps.iter().zip(projects).map(call).collect()
    }

    /// Gathers all that the line needs a human for into one question, before any part runs.
    /// Also returns the first step's plan, when nothing has come between that could outdate it.
    async fn prepare(
        &self,
        calls: &[Option<Call<'_>>],
    ) -> Result<(Approved, Option<Result<Plan>>)> {
        let dtool = &self.session.dtool;
        let decision = dtool
            .policy
            .judge(self.script, dtool.site(self.cwd, self.engine.endpoint()));
        if decision.verdict == Verdict::Deny {
            return Err(Error::Denied(decision.reason));
        }
        let (mut needs, mut remarks, mut first_plan) = (Needs::default(), Vec::new(), None);
        for (index, call) in calls.iter().enumerate() {
            let Some(call) = call else { continue };
            let plan = self.plan(call).await;
            match &plan {
                Err(error) if error.is_refusal() => return Err(error.clone()),
                // What it names may exist by the time it runs.
                Err(Error::NotFound(_)) if call.follows_creation => {
                    needs.add(&Plan::from_text(call), call.memory)
                }
                Err(_) => {}
                Ok(plan) => {
                    needs.add(plan, call.memory);
                    remarks.extend(plan.remarks.iter().cloned());
                }
            }
            first_plan = first_plan.or((index == 0).then_some(plan));
        }
        if needs.is_empty() {
            return Ok((Approved::nothing(), first_plan));
        }
        let (_, learned) = tokio::join!(
            weigh(self.engine, &mut needs.targets),
            self.engine.learn_containers()
        );
        learned?;
        let own = self.own_projects(calls).await;
        let masker = self.engine.masker();
        // Masked before the preview cuts them, which could leave half a secret.
        let masked = |text: &String| masker.text(text).into_owned();
        let concerns = Vec::from_iter(needs.concerns.iter().map(|it| masked(&it.text)));
        let remarks = Vec::from_iter(remarks.iter().map(masked));
        let details = preview(&needs.targets, &concerns, &remarks, &own);
        let subject = self.subject(self.cwd, self.text);
        let shown_empty = Vec::from_iter(needs.targets.iter().filter(|it| it.is_empty()).cloned());
        let approved = self
            .session
            .approve(&subject, self.engine, needs, &details, self.caller)
            .await?;
        match filled(self.engine, shown_empty).await {
            None => Ok((approved, None)),
            Some(target) => Err(Error::NotConfirmed(format!(
                "nothing ran, since {} was shown as empty and now holds data. Run it again to ask.",
                target.title()
            ))),
        }
    }

    pub async fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        self.caller
            .cancel
            .run_until_cancelled(Box::pin(Plan::new(call)))
            .await
            .unwrap_or(Err(Error::failed("cancelled before it began")))
    }

    /// The compose projects that the user is working in: those whose files the line reads, or that of its folder.
    async fn own_projects(&self, calls: &[Option<Call<'_>>]) -> Vec<Home> {
        let mut own: Vec<Home> = calls
            .iter()
            .flatten()
            .filter_map(|call| call.project.get())
            .filter(|project| !project.config.is_null())
            .map(Project::home)
            .collect();
        if own.is_empty() {
            own.extend(
                Project::home_of(self.session.dtool.site(self.cwd, self.engine.endpoint())).await,
            );
        }
        own
    }
}
