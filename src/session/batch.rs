//! Takes a batch of steps through the stages: plan and judge, approve, execute.
//!
//! A batch starts at the next step of the line, and ends before the first step that cannot be planned
//! until the earlier ones have run. The user is asked once per batch, before any of its steps runs.

use std::fs::File;
use std::ops::ControlFlow;
use std::slice;
use std::sync::Arc;

use super::plan::{BatchPlan, plan_batch};
use super::runner::{Capture, RunState, ScriptRunner};
use crate::base::{Error, TextSize};
use crate::gate::GateContext;
use crate::services::mode::ExecutionMode;
use crate::syntax::{Invocation, LifecycleVerb, Pipeline, RemoveVerb, Route, TrashVerb};
use crate::verbs::{CommandContext, StepState};

pub struct Batch<'a> {
    pub runner: &'a ScriptRunner<'a>,
    /// The output of the command that is piped into the first step.
    pub piped_input: Option<&'a Arc<File>>,
    /// Where the output goes, if it is for another step.
    pub capture: Option<&'a Capture>,
    /// An earlier batch has changed something.
    pub follows_change: bool,
    pub attempt: Attempt,
}

/// After the first attempt, a batch has only one step.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempt {
    First,
    /// The step is a `docker undo` that has already run in part.
    RestOfUndo,
    /// The step did not run, since its checkpoint failed.
    WithoutCheckpoint,
}

impl Batch<'_> {
    /// Runs as many of `steps` as form one batch, and returns their number.
    pub async fn run(&self, steps: &[Pipeline], state: &mut RunState) -> ControlFlow<(), usize> {
        let state_dir = &self.runner.session.dtool.dirs.state;
        let step_states: Vec<StepState> = steps
            .iter()
            .map(|_| StepState::new(state_dir, self.piped_input.cloned()))
            .collect();
        let contexts = self.command_contexts(steps, &step_states);

        let step_count = Box::pin(self.run_stages(steps, &contexts, state)).await?;

        // An undo restores missing files first, and only then asks about those that it would replace.
        for (step, ctx) in steps.iter().zip(&contexts) {
            if ctx.as_ref().is_some_and(is_unfinished_undo) {
                let rest = Batch {
                    attempt: Attempt::RestOfUndo,
                    ..*self
                };
                Box::pin(rest.run_stages(slice::from_ref(step), slice::from_ref(ctx), state))
                    .await?;
            }
        }
        ControlFlow::Continue(step_count)
    }

    async fn run_stages(
        &self,
        steps: &[Pipeline],
        contexts: &[Option<CommandContext<'_>>],
        state: &mut RunState,
    ) -> ControlFlow<(), usize> {
        // Plan and judge. This changes nothing and asks nobody.
        let BatchPlan {
            step_count,
            needs,
            mut first_plan,
        } = match plan_batch(steps, contexts).await {
            Ok(plan) => plan,
            Err(error) => return self.abort(error, steps, state),
        };

        // Approve. If nothing is needed, the policy approves and the user is not asked.
        let approval = match self.approve(needs, steps, contexts).await {
            Ok(approval) => approval,
            Err(error) => return self.abort(error, steps, state),
        };

        // Execute.
        for (step, ctx) in steps.iter().zip(contexts).take(step_count) {
            let plan = first_plan.take();
            if self.attempt != Attempt::First || self.runner.should_run(step, state)? {
                Box::pin(self.execute(step, ctx.as_ref(), plan, &approval, state)).await?;
                if ctx
                    .as_ref()
                    .is_some_and(|ctx| self.must_ask_without_checkpoint(ctx))
                {
                    let again = Batch {
                        attempt: Attempt::WithoutCheckpoint,
                        ..*self
                    };
                    Box::pin(again.run_stages(slice::from_ref(step), slice::from_ref(ctx), state))
                        .await?;
                }
            }
        }
        ControlFlow::Continue(step_count)
    }

    /// Whether the step did not run because its checkpoint failed, and is to be planned again.
    pub fn must_ask_without_checkpoint(&self, ctx: &CommandContext<'_>) -> bool {
        let is_only_a_checkpoint = ctx.command.is(TrashVerb::Snapshot);
        self.attempt == Attempt::First && !is_only_a_checkpoint && ctx.state.backup.needs_new_plan()
    }

    /// Ends the line with an error that came before any of `steps` ran.
    fn abort<T>(
        &self,
        mut error: Error,
        steps: &[Pipeline],
        state: &mut RunState,
    ) -> ControlFlow<(), T> {
        if let Some(step) = steps.first() {
            self.note_where_line_stops(step, state);
            error = self.name_step_in_error(error, step);
        }
        self.runner
            .abort(&self.runner.line_summary(), &error, state)
    }

    /// Returns one entry per step: what its verb works with, or `None` for a shell builtin.
    fn command_contexts<'a>(
        &'a self,
        steps: &'a [Pipeline],
        step_states: &'a [StepState],
    ) -> Vec<Option<CommandContext<'a>>> {
        let runner = self.runner;
        let dtool = &runner.session.dtool;

        // A log digest fills its budget, so the `logs` commands of a line share one.
        let routes = runner.request.script.invocations().map(Invocation::route);
        let logs_count = routes
            .filter(|route| matches!(route, Route::Logs(_)))
            .count();
        let budget = runner.budget.divided_by(logs_count);

        let mut contexts = Vec::with_capacity(steps.len());
        let mut follows_creation = false;
        let mut follows_stop = false;
        for (step, step_state) in steps.iter().zip(step_states) {
            let Some(command) = step.invocation() else {
                contexts.push(None);
                continue;
            };
            contexts.push(Some(CommandContext {
                command,
                engine: runner.engine,
                step,
                gate: &dtool.gate,
                sandbox: dtool.sandbox(&step.cwd, runner.engine.address()),
                caller: runner.request.caller,
                gate_context: GateContext {
                    follows_creation,
                    ..runner.session.gate_context(runner.engine, &step.cwd)
                },
                mode: self.execution_mode(step, budget),
                follows_stop,
                state: step_state,
            }));
            follows_creation |= command.route().creates();
            follows_stop |= stops_containers(command.route());
        }
        contexts
    }

    pub fn execution_mode(&self, step: &Pipeline, budget: TextSize) -> ExecutionMode<'_> {
        match self.runner.request.shim {
            Some(shim) => ExecutionMode::for_shim(shim, budget),
            None => {
                let consumer = self.capture.map(|capture| capture.consumer);
                ExecutionMode::for_line(step, consumer, budget)
            }
        }
    }
}

fn is_unfinished_undo(ctx: &CommandContext<'_>) -> bool {
    ctx.state.unfinished_undo.lock().is_some()
}

fn stops_containers(route: Route) -> bool {
    matches!(
        route,
        Route::Lifecycle(LifecycleVerb::Stop | LifecycleVerb::ComposeStop)
            | Route::Remove(RemoveVerb::Kill | RemoveVerb::ComposeKill)
    )
}
