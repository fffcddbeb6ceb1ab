//! The steps of a line that can be judged together, and so get one question. Most lines are one round.

use std::fs::File;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::TextSize;
use super::runner::{Capture, RunState, ScriptRunner};
use crate::base::{Error, Result, byte_prefix, one_line};
use crate::engine::Project;
use crate::gate::{Approval, ApprovalNeeds, GateContext, JudgedPlan, RefusalWording};
use crate::model::{ObjectKind, ProjectLocation};
use crate::services::inventory::list_all_objects;
use crate::services::mode::{Consumer, ExecutionMode};
use crate::services::sizing::{filled, measure_losses};
use crate::syntax::{Invocation, LifecycleVerb, Pipeline, RemoveVerb, Route};
use crate::verbs;
use crate::verbs::{CommandContext, Executor, LineState, StepState};

/// How much of a step's text names it in a message.
const STEP_BYTES: usize = 60;

pub struct ApprovalBatch<'a> {
    pub runner: &'a ScriptRunner<'a>,
    /// What the first step's source printed.
    pub piped_input: Option<&'a Arc<File>>,
    pub capture: Option<&'a Capture>,
    /// An earlier round has changed something.
    pub is_resumed: bool,
    /// Its one step has run in part already.
    pub is_rest_of_step: bool,
}

/// A step that the policy does not deny, or why it cannot run.
pub type Planned = Result<(JudgedPlan, Executor)>;

struct Prepared {
    /// How many of the steps the round takes.
    count: usize,
    approved: Approval,
    /// The first step's plan, when nothing has come between that could outdate it.
    first: Option<Planned>,
}

impl ApprovalBatch<'_> {
    /// Returns how many of the steps it has taken.
    pub async fn run(&self, steps: &[Pipeline], state: &mut RunState) -> ControlFlow<(), usize> {
        let state_dir = &self.runner.session.dtool.dirs.state;
        let new_state = |_| StepState::new(state_dir, self.piped_input.cloned());
        let belongings = Vec::from_iter(steps.iter().map(new_state));
        let calls = self.calls(steps, &belongings);
        let count = Box::pin(self.ask_and_run(steps, &calls, state)).await?;
        // An undo brings back missing files first, and only then asks about those that it would replace.
        for (step, ctx) in steps.chunks(1).zip(calls.chunks(1)) {
            if ctx
                .iter()
                .flatten()
                .any(|ctx| ctx.state.unfinished_undo.lock().is_some())
            {
                let rest = ApprovalBatch {
                    is_rest_of_step: true,
                    ..*self
                };
                Box::pin(rest.ask_and_run(step, ctx, state)).await?;
            }
        }
        ControlFlow::Continue(count)
    }

    async fn ask_and_run(
        &self,
        steps: &[Pipeline],
        calls: &[Option<CommandContext<'_>>],
        state: &mut RunState,
    ) -> ControlFlow<(), usize> {
        let runner = self.runner;
        let Prepared {
            count,
            approved,
            mut first,
        } = match self.prepare(steps, calls).await {
            Ok(prepared) => prepared,
            Err(error) => {
                let error = match steps.first() {
                    Some(step) => {
                        self.note_stop(step, state);
                        self.reworded(error, step)
                    }
                    None => error,
                };
                return runner.refuse(
                    &runner.subject(runner.request.cwd, runner.request.text),
                    &error,
                    state,
                );
            }
        };
        for (step, ctx) in steps.iter().zip(calls).take(count) {
            let planned = first.take();
            if self.is_rest_of_step || runner.is_reached(step, state)? {
                Box::pin(self.step(step, ctx.as_ref(), planned, &approved, state)).await?;
            }
        }
        ControlFlow::Continue(count)
    }

    /// A step as a message names it.
    fn name_of(&self, step: &Pipeline) -> String {
        let text = step.text();
        let masked = self.runner.engine.masker().text(&text).into_owned();
        let line = one_line(&masked);
        // No part of a name is left, which could be taken for another object's.
        match byte_prefix(&line, STEP_BYTES).rsplit_once(' ') {
            Some((start, _)) if line.len() > STEP_BYTES => format!("{start} …"),
            _ => line,
        }
    }

    /// Says that `step` did not run, in words that are true for all that the caller sent: other steps
    /// of the line, or other commands of a shell's script, may have run.
    fn not_run(&self, step: &Pipeline, has_others_run: bool) -> String {
        if self.is_rest_of_step {
            "the rest of the undo did not run".into()
        } else if has_others_run || self.runner.request.shim.is_some() {
            let command = step
                .invocation()
                .filter(|command| command.unknown().is_none());
            let name = command.map(|command| format!("docker {}", command.verb.name()));
            format!("{} did not run", name.as_deref().unwrap_or("the command"))
        } else {
            "nothing ran".into()
        }
    }

    /// The error, with [`Error::NotRun`] narrowed to `step` unless that is all that the caller sent.
    pub fn reworded(&self, error: Error, step: &Pipeline) -> Error {
        let is_one_of_many = self.is_resumed || self.runner.request.script.steps.len() > 1;
        match error {
            Error::NotRun(cause) => {
                let not_run = self.not_run(step, is_one_of_many);
                Error::Failed(format!("{not_run}, since {cause}"))
            }
            other => other,
        }
    }

    /// Says where a refusal ends a line that has changed something already.
    pub fn note_stop(&self, step: &Pipeline, state: &mut RunState) {
        if state.has_changed && (self.is_resumed || !self.is_rest_of_step) {
            let step = self.name_of(step);
            let note = format!("[the line stops at `{step}`; the steps before it have run]");
            self.runner.note(&note, state);
        }
    }

    /// The wording of a refusal that comes before any of `steps`.
    fn phrases(&self, steps: &[Pipeline]) -> RefusalWording {
        let client = &self.runner.session.client;
        let Some(first) = steps.first() else {
            return RefusalWording::default();
        };
        let resume_at = self.is_resumed.then(|| self.name_of(first));
        client.phrases(self.not_run(first, self.is_resumed), resume_at.as_deref())
    }

    /// Decides how a step is executed.
    pub fn mode(&self, step: &Pipeline, budget: TextSize) -> ExecutionMode<'_> {
        match self.runner.request.shim {
            Some(shim) => ExecutionMode::for_shim(shim, budget),
            None => {
                let consumer = self.capture.map(|capture| {
                    if capture.is_masked {
                        Consumer::Arguments
                    } else {
                        Consumer::Stdin
                    }
                });
                ExecutionMode::for_line(step, consumer, budget)
            }
        }
    }

    /// One for each step that is a docker command.
    fn calls<'a>(
        &'a self,
        steps: &'a [Pipeline],
        belongings: &'a [StepState],
    ) -> Vec<Option<CommandContext<'a>>> {
        let (dtool, script) = (&self.runner.session.dtool, self.runner.request.script);
        let routes = script.invocations().map(Invocation::route);
        let logs = routes.filter(|route| matches!(route, Route::Logs(_)));
        let budget = self.runner.budget.share(logs.count());

        let (mut follows_creation, mut follows_stop) = (false, false);
        let ctx = |(step, step_state): (&'a Pipeline, &'a StepState)| {
            let command = step.invocation()?;
            let ctx = CommandContext {
                command,
                engine: self.runner.engine,
                step,

                gate: &dtool.gate,

                sandbox: dtool.sandbox(&step.cwd, self.runner.engine.address()),
                caller: self.runner.request.caller,
                gate_context: GateContext {
                    follows_creation,
                    own_container: self.runner.request.own_container,
                    ..self
                        .runner
                        .session
                        .gate_context(self.runner.engine, &step.cwd)
                },
                mode: self.mode(step, budget),
                line: LineState {
                    follows_stop,
                    created: &self.runner.line_made,
                },
                state: step_state,
            };
            follows_creation |= command.route().creates();
            follows_stop |= matches!(
                command.route(),
                Route::Lifecycle(LifecycleVerb::Stop | LifecycleVerb::ComposeStop)
                    | Route::Remove(RemoveVerb::Kill | RemoveVerb::ComposeKill)
            );
            Some(ctx)
        };
        steps.iter().zip(belongings).map(ctx).collect()
    }

    /// Gathers all that the steps need a human for into one question, before any of them runs.
    async fn prepare(
        &self,
        steps: &[Pipeline],
        calls: &[Option<CommandContext<'_>>],
    ) -> Result<Prepared> {
        let (session, engine, task) =
            (self.runner.session, self.runner.engine, self.runner.request);
        let (mut needs, mut first, mut count) = (ApprovalNeeds::default(), None, steps.len());
        for (index, (step, ctx)) in steps.iter().zip(calls).enumerate() {
            let Some(ctx) = ctx else { continue };
            let earlier = steps.get(..index).unwrap_or_default();
            let has_sources = index > 0 && step.with_sources().len() > 1;
            let planned = match has_sources || verbs::must_wait(step, earlier, false) {
                true => None,
                false => Some(self.plan(ctx).await),
            };
            let is_early = |it: &Planned| {
                matches!(it, Err(Error::NotFound(_)))
                    && ctx.gate_context.follows_creation
                    && verbs::must_wait(step, earlier, true)
            };
            let Some(planned) = planned.filter(|it| !is_early(it)) else {
                count = index;
                break;
            };
            match &planned {
                Err(error) if error.is_refusal() => return Err(error.clone()),
                // What it names may exist by the time it runs.
                Err(Error::NotFound(_)) if ctx.gate_context.follows_creation => {
                    let judged = session
                        .dtool
                        .gate
                        .judge(verbs::plan_without_engine(ctx), &ctx.gate_context)?;
                    needs.add(&judged)
                }
                Err(_) => {}
                Ok((judged, _)) => needs.add(judged),
            }
            first = first.or((index == 0).then_some(planned));
        }
        let mut homes = Vec::new();
        if !needs.is_empty() {
            let weighed = measure_losses(engine, &mut needs.losses);
            tokio::join!(weighed, engine.learn_containers()).1?;
            (homes, first) = (self.homes(calls).await, None);
        }
        let was_asked = !needs.is_empty();
        let shown_empty = Vec::from_iter(needs.losses.iter().filter(|it| it.is_empty()).cloned());
        let subject = self.runner.subject(task.cwd, task.text);
        let phrases = self.phrases(steps);
        let outdated = |change: &str| {
            let not_run = &phrases.not_run;
            Error::NotConfirmed(format!(
                "{not_run}, since {change}. To ask again, {}",
                phrases.how_to_repeat
            ))
        };
        let mut approved = session
            .obtain(needs, &subject, &homes, &phrases, engine, task.caller)
            .await?;
        // The real compose reads the files for itself, and the answer may have taken minutes.
        for ctx in calls
            .iter()
            .flatten()
            .filter(|it| was_asked && it.mode.passthrough().is_some())
        {
            if let Some(judged) = ctx.state.project.get()
                && Box::pin(Project::load(ctx.command, ctx.sandbox))
                    .await?
                    .config
                    != judged.config
            {
                return Err(outdated("the project's files have changed"));
            }
        }
        if approved.covers_created_objects() {
            approved = approved.with_existing(list_all_objects(engine).await?);
        }
        match filled(engine, shown_empty).await {
            None => Ok(Prepared {
                count,
                approved,
                first,
            }),
            Some(loss) => Err(outdated(&format!(
                "{} was shown as empty and now holds data",
                loss.title()
            ))),
        }
    }

    pub async fn plan(&self, ctx: &CommandContext<'_>) -> Planned {
        let planned = ctx
            .caller
            .cancel
            .run_until_cancelled(Box::pin(verbs::plan(ctx)));
        let cancelled = Error::failed("cancelled before it began");
        let (plan, work) = planned.await.ok_or(cancelled)??;
        // After the word `secret`, the name of a swarm's secret could pass for its value.
        let secrets = plan
            .losses()
            .iter()
            .filter(|loss| loss.kind == ObjectKind::Secret);
        for secret in secrets {
            ctx.engine.learn(|known| known.learn_name(&secret.name));
        }
        Ok((
            self.runner
                .session
                .dtool
                .gate
                .judge(plan, &ctx.gate_context)?,
            work,
        ))
    }

    /// The compose projects that the user is working in: those whose files the line reads, or that of its folder.
    async fn homes(&self, calls: &[Option<CommandContext<'_>>]) -> Vec<ProjectLocation> {
        let read = calls
            .iter()
            .flatten()
            .filter_map(|ctx| ctx.state.project.get());
        let mut homes = Vec::from_iter(
            read.filter(|it| !it.config.is_null())
                .map(Project::location),
        );
        if homes.is_empty() {
            let site = self
                .runner
                .session
                .dtool
                .sandbox(self.runner.request.cwd, self.runner.engine.address());
            homes.extend(Project::location_of(site).await);
        }
        homes
    }
}
