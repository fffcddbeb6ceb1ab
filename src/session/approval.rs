//! The approve stage: shows the user what a batch would do, and checks that this is still true once
//! they have answered.

use std::path::Path;

use super::Session;
use super::batch::Batch;
use crate::base::{Error, Result, hash_key};
use crate::effect::{Loss, Plan};
use crate::engine::{Engine, Project};
use crate::gate::{
    Approval, ApprovalNeeds, Clearance, CommandSummary, GateContext, PromptContext, RefusalWording,
};
use crate::job::Caller;
use crate::model::ProjectLocation;
use crate::services::sizing::{find_no_longer_empty, measure_losses};
use crate::syntax::Pipeline;
use crate::verbs::CommandContext;

impl Batch<'_> {
    /// Returns one approval for all steps of the batch. If `needs` is empty, nobody is asked.
    ///
    /// Fails if the user declines or does not answer, or if what they saw has changed meanwhile.
    pub async fn approve(
        &self,
        mut needs: ApprovalNeeds,
        steps: &[Pipeline],
        contexts: &[Option<CommandContext<'_>>],
    ) -> Result<Approval> {
        let runner = self.runner;
        let engine = runner.engine;
        let must_ask = !needs.is_empty();

        // The preview shows sizes, masks the containers' secrets, and points out other projects.
        let mut current_projects = Vec::new();
        if must_ask {
            let measuring = measure_losses(engine, &mut needs.losses);
            let ((), learned) = tokio::join!(measuring, engine.learn_containers());
            learned?;
            current_projects = self.current_projects(contexts).await;
        }
        let empty_losses = needs.losses.iter().filter(|loss| loss.is_empty());
        let shown_as_empty: Vec<Loss> = empty_losses.cloned().collect();

        let summary = runner.line_summary();
        let wording = self.refusal_wording(steps);
        let caller = runner.request.caller;
        let approval = runner
            .session
            .request_approval(needs, &summary, &current_projects, &wording, engine, caller)
            .await?;

        // The answer may have taken minutes.
        if must_ask && has_project_changed(contexts).await? {
            return Err(outdated_approval(
                "the project's files have changed",
                &wording,
            ));
        }
        if let Some(loss) = find_no_longer_empty(engine, shown_as_empty).await {
            let change = format!("{} was shown as empty and now holds data", loss.title());
            return Err(outdated_approval(&change, &wording));
        }
        Ok(approval)
    }

    /// Returns the compose projects that the user is working in: those whose files the steps have
    /// read, or else the project of the line's directory.
    async fn current_projects(
        &self,
        contexts: &[Option<CommandContext<'_>>],
    ) -> Vec<ProjectLocation> {
        let mut projects: Vec<ProjectLocation> = contexts
            .iter()
            .flatten()
            .filter_map(|ctx| ctx.state.project.get())
            .filter(|project| !project.config.is_null())
            .map(Project::location)
            .collect();

        if projects.is_empty() {
            let runner = self.runner;
            let dtool = &runner.session.dtool;
            let sandbox = dtool.sandbox(runner.request.cwd, runner.engine.address());
            projects.extend(Project::location_of(sandbox).await);
        }
        projects
    }
}

/// Whether the real compose would now read another configuration than the one that was judged.
///
/// This matters only in passthrough mode, where compose reads the project's files for itself.
async fn has_project_changed(contexts: &[Option<CommandContext<'_>>]) -> Result<bool> {
    for ctx in contexts.iter().flatten() {
        if ctx.mode.passthrough().is_some()
            && let Some(judged) = ctx.state.project.get()
        {
            let current = Box::pin(Project::load(ctx.command, ctx.sandbox)).await?;
            if current.config != judged.config {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn outdated_approval(change: &str, wording: &RefusalWording) -> Error {
    let not_run = &wording.not_run;
    Error::NotConfirmed(format!(
        "{not_run}, since {change}. To ask again, {}",
        wording.how_to_repeat
    ))
}

impl Session {
    /// Returns the gate's context for a command with no earlier step.
    pub(crate) fn gate_context<'a>(&'a self, engine: &'a Engine, cwd: &'a Path) -> GateContext<'a> {
        GateContext {
            engine: &engine.key,
            host: &engine.host,
            is_remote: engine.is_remote(),
            client: self.client.id(),
            cwd,
            session_approvals: &self.approvals,
            follows_creation: false,
            session: &self.agent,
            allows_own_objects: self.allows_own_objects,
        }
    }

    /// Has the gate obtain an approval, with `caller` as its way to reach the user.
    async fn request_approval(
        &self,
        needs: ApprovalNeeds,
        summary: &CommandSummary,
        current_projects: &[ProjectLocation],
        wording: &RefusalWording,
        engine: &Engine,
        caller: &Caller,
    ) -> Result<Approval> {
        let context = PromptContext {
            summary,
            address: &engine.address().to_string(),
            scope: &hash_key(&(self.client.id(), &engine.key)),
            wording,
            current_projects,
            session_approvals: &self.approvals,
        };
        let ask = |question, open_request| caller.ask(question, open_request);
        self.dtool.gate.request_approval(needs, context, ask).await
    }

    /// Judges, approves and clears a plan that is not a step of a line.
    pub(crate) async fn clear_plan(
        &self,
        plan: Plan,
        summary: &CommandSummary,
        engine: &Engine,
        caller: &Caller,
    ) -> Result<Clearance> {
        let gate = &self.dtool.gate;
        let judged = gate.judge(plan, &self.gate_context(engine, &self.dtool.cwd))?;

        let mut needs = ApprovalNeeds::default();
        needs.add(&judged);
        let wording = self.client.refusal_wording("nothing ran".into(), None);
        let approval = self
            .request_approval(needs, summary, &[], &wording, engine, caller)
            .await?;

        gate.clear(judged, &approval, summary).await
    }
}
