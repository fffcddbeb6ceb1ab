//! Runs one line on one engine, with a shell's rules for `&&`, `||`, `;` and `cd`.
//!
//! Here and in the stages that follow, `ControlFlow::Break` means that the line is over, and that
//! the [`RunState`] already holds the text that says why.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::batch::{Attempt, Batch};
use super::{ParsedRequest, ScriptOutput, Session};
use crate::base::{Error, Result, TextSize};
use crate::engine::Engine;
use crate::engine::cleanup::CleanupLog;
use crate::gate::{CommandSummary, Verdict};
use crate::output::{OutputPart, Overflow};
use crate::services::mode::{Consumer, OutputMode};
use crate::services::secrets::learn;
use crate::syntax::{MetaVerb, Pipeline, When};

pub struct ScriptRunner<'a> {
    pub session: &'a Session,
    pub request: ParsedRequest<'a>,
    pub engine: &'a Engine,
    /// This engine's share of the reply. It is all of it, unless the line runs on all hosts.
    pub budget: TextSize,
}

/// How far the line has got.
pub struct RunState {
    pub output: ScriptOutput,
    /// The directory after each `cd` that has succeeded.
    pub cwd: PathBuf,
    /// The last step's text says what went wrong, so its exit status would add nothing.
    pub is_explained: bool,
    /// A step other than a read has run, so the line must not be repeated from its start.
    pub has_changed: bool,
}

/// An anonymous file that collects one step's output for another step.
pub struct Capture {
    pub file: Arc<File>,
    pub consumer: Consumer,
}

impl ScriptRunner<'_> {
    /// Runs the whole line. A refusal or an error is part of the output.
    pub async fn run(&self) -> ScriptOutput {
        if let Err(denial) = self.check_text().await {
            return self.session.report_error(&self.line_summary(), &denial);
        }
        self.clean_up_after_earlier_lines().await;

        let mut state = RunState {
            output: ScriptOutput::default(),
            cwd: self.request.cwd.into(),
            is_explained: true,
            has_changed: false,
        };
        let steps = self.request.script.steps.iter().cloned().collect();
        let flow = self.run_steps(steps, None, &mut state).await;

        let status = state.output.status;
        let has_unexplained_failure = flow.is_continue() && status != 0 && !state.is_explained;
        if has_unexplained_failure && self.session.client.needs_status_in_text() {
            self.note(&format!("exit {status}"), &mut state);
        }
        state.output
    }

    /// Fails with [`Error::Denied`] if the policy forbids the line from its text alone.
    ///
    /// Also learns the line's secrets, so that they are masked in all that is shown or recorded.
    async fn check_text(&self) -> Result<()> {
        let ParsedRequest { script, shim, .. } = self.request;
        let decision = self.session.dtool.decide(script, self.engine.address());

        // An allowed read that the real docker runs has no preview and no audit entry. Its secrets
        // are learned later, while docker starts.
        let is_passthrough = shim.is_some_and(|shim| shim.output == OutputMode::Passthrough);
        let learns_later = is_passthrough && script.is_read() && decision.verdict == Verdict::Allow;
        if !learns_later {
            learn::from_line(self.engine, script).await;
        }

        if decision.verdict == Verdict::Deny {
            return Err(Error::Denied(decision.reason));
        }
        Ok(())
    }

    /// Deletes expired output, backups and records, and does the cleanup that an interrupted run left undone.
    /// A line that only reads skips this.
    async fn clean_up_after_earlier_lines(&self) {
        if let Overflow::Save(store) = self.overflow() {
            store.remove_expired();
        }
        if !self.request.script.is_read() {
            let dtool = &self.session.dtool;
            dtool.trash().sweep_if_due();
            self.session.created(self.engine).sweep_if_due().await;
            let log = CleanupLog::in_state_dir(&dtool.dirs.state);
            Box::pin(self.engine.run_leftover_cleanup(&log)).await;
        }
    }

    /// Runs the steps batch by batch. With a `capture`, their output goes there.
    pub async fn run_steps(
        &self,
        mut steps: VecDeque<Pipeline>,
        capture: Option<&Capture>,
        state: &mut RunState,
    ) -> ControlFlow<()> {
        while let Some(step) = steps.pop_front() {
            if !self.should_run(&step, state)? {
                continue;
            }
            let follows_change = state.has_changed;
            let Some(expansion) = Box::pin(self.expand(step, state)).await? else {
                continue;
            };
            for step in expansion.steps.into_iter().rev() {
                steps.push_front(step);
            }

            let batch = Batch {
                runner: self,
                piped_input: expansion.piped_input.as_ref(),
                capture,
                follows_change,
                attempt: Attempt::First,
            };
            let step_count = Box::pin(batch.run(steps.make_contiguous(), state)).await?;
            steps.drain(..step_count);
        }
        ControlFlow::Continue(())
    }

    /// Returns `false` for a step that its `&&` or `||` skips.
    ///
    /// Ends the line if it is cancelled, or if the step was judged for another directory than the
    /// one that the line is in.
    pub fn should_run(&self, step: &Pipeline, state: &mut RunState) -> ControlFlow<(), bool> {
        let is_skipped = match step.when {
            When::Always => false,
            When::AfterSuccess => state.output.status > 0,
            When::AfterFailure => state.output.status == 0,
        };
        if is_skipped {
            return ControlFlow::Continue(false);
        }

        let cause = if step.cwd != state.cwd {
            "a cd did not happen"
        } else if self.request.caller.cancel.is_cancelled() {
            "cancelled"
        } else {
            return ControlFlow::Continue(true);
        };
        self.note(
            &format!("{cause}, so the rest of the line did not run"),
            state,
        );
        state.output.status = state.output.status.max(1);
        ControlFlow::Break(())
    }

    /// Reports the error and ends the line. No `||` or `;` continues after a refusal.
    pub fn abort<T>(
        &self,
        summary: &CommandSummary,
        error: &Error,
        state: &mut RunState,
    ) -> ControlFlow<(), T> {
        let report = self.session.report_error(summary, error);
        state.output.parts.extend(report.parts);
        state.output.status = report.status;
        ControlFlow::Break(())
    }

    /// Adds a line of dtool's own to the output, with secrets masked.
    pub fn note(&self, text: &str, state: &mut RunState) {
        let masker = self.engine.masker();
        let note = OutputPart::note(&masker.text(text), self.session.budget());
        state.output.parts.push(note);
    }

    /// Describes a command for the user and for the audit log.
    pub fn summary(&self, cwd: &Path, text: &str) -> CommandSummary {
        CommandSummary::new(
            &self.session.agent,
            &self.engine.host,
            cwd,
            text,
            self.engine.masker(),
        )
    }

    pub fn line_summary(&self) -> CommandSummary {
        self.summary(self.request.cwd, self.request.text)
    }

    pub fn step_summary(&self, step: &Pipeline) -> CommandSummary {
        self.summary(&step.cwd, &step.text())
    }

    /// Decides what happens to output that does not fit into the reply.
    ///
    /// If any step makes a change, the output of the reads is saved too: what they saw may be gone.
    pub fn overflow(&self) -> Overflow<'_> {
        let dtool = &self.session.dtool;
        if self.request.script.is_read() {
            Overflow::Rerun
        } else if dtool.gate.policy.verdict_on(MetaVerb::Output) == Verdict::Deny {
            Overflow::Drop
        } else {
            Overflow::Save(&dtool.outputs)
        }
    }
}
