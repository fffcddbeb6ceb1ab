//! One line on one host, taken as a shell would take it.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::batch::ApprovalBatch;
use super::{ParsedRequest, ScriptOutput, Session};
use crate::base::{Error, TextSize};
use crate::engine::Engine;
use crate::engine::cleanup::CleanupLog;
use crate::gate::{CommandSummary, Verdict};
use crate::model::ObjectKind;
use crate::output::{OutputPart, Overflow};
use crate::services::mode::OutputMode;
use crate::services::secrets::learn;
use crate::syntax::{AboutVerb, Pipeline, When};

pub struct ScriptRunner<'a> {
    pub session: &'a Session,
    pub request: ParsedRequest<'a>,
    pub engine: &'a Engine,
    pub budget: TextSize,
    /// See `CommandContext::created_by_line`.
    pub line_made: Mutex<HashSet<(ObjectKind, String)>>,
}

/// How far the line has got.
pub struct RunState {
    pub outcome: ScriptOutput,
    pub cwd: PathBuf,
    /// The text says what went wrong, so the status would add nothing.
    pub is_explained: bool,
    /// A step has run that should not be repeated.
    pub has_changed: bool,
}

/// A file with no name, which takes one step's output for another.
#[derive(Clone)]
pub struct Capture {
    pub file: Arc<File>,
    pub is_masked: bool,
}

impl ScriptRunner<'_> {
    pub async fn run(&self) -> ScriptOutput {
        let (
            ParsedRequest {
                script, cwd, text, ..
            },
            session,
        ) = (self.request, self.session);
        let decision = session.dtool.decide(script, self.engine.address());
        // Such a read is neither shown nor recorded, and learns while docker starts.
        let is_native = self
            .request
            .shim
            .is_some_and(|it| it.output == OutputMode::Passthrough);
        if !(is_native && script.is_read() && decision.verdict == Verdict::Allow) {
            learn::from_line(self.engine, script).await;
        }
        if decision.verdict == Verdict::Deny {
            return session.failure(&self.subject(cwd, text), &Error::Denied(decision.reason));
        }
        if let Overflow::Save(store) = self.recourse() {
            store.sweep();
        }
        if !script.is_read() {
            session.dtool.trash().sweep_now_and_then();
            Box::pin(
                self.engine
                    .run_leftover_cleanup(&CleanupLog::in_state_dir(&session.dtool.dirs.state)),
            )
            .await;
        }
        let mut state = RunState {
            outcome: ScriptOutput::default(),
            cwd: cwd.into(),
            is_explained: true,
            has_changed: false,
        };
        let flow = self
            .take(script.steps.iter().cloned().collect(), None, &mut state)
            .await;
        let status = state.outcome.status;
        if flow.is_continue()
            && status != 0
            && !state.is_explained
            && session.client.is_told_status()
        {
            self.note(&format!("exit {status}"), &mut state);
        }
        state.outcome
    }

    /// As many steps at a time as can be judged. Breaks when the line is over.
    pub async fn take(
        &self,
        mut steps: VecDeque<Pipeline>,
        capture: Option<&Capture>,
        state: &mut RunState,
    ) -> ControlFlow<()> {
        while let Some(step) = steps.pop_front() {
            if !self.is_reached(&step, state)? {
                continue;
            }
            let is_resumed = state.has_changed;
            let Some((filled, fed)) = Box::pin(self.supply(step, state)).await? else {
                continue;
            };
            filled
                .into_iter()
                .rev()
                .for_each(|step| steps.push_front(step));
            let round = ApprovalBatch {
                runner: self,
                piped_input: fed.as_ref(),
                capture,
                is_resumed,
                is_rest_of_step: false,
            };
            let count = Box::pin(round.run(steps.make_contiguous(), state)).await?;
            steps.drain(..count);
        }
        ControlFlow::Continue(())
    }

    pub fn is_reached(&self, step: &Pipeline, state: &mut RunState) -> ControlFlow<(), bool> {
        let cause = match (step.when, state.outcome.status) {
            (When::AfterSuccess, 1..) | (When::AfterFailure, 0) => {
                return ControlFlow::Continue(false);
            }
            _ if step.cwd != state.cwd => "a cd did not happen",
            _ if self.request.caller.cancel.is_cancelled() => "cancelled",
            _ => return ControlFlow::Continue(true),
        };
        self.note(
            &format!("{cause}, so the rest of the line did not run"),
            state,
        );
        state.outcome.status = state.outcome.status.max(1);
        ControlFlow::Break(())
    }

    /// No `||` or `;` carries on past a refusal.
    pub fn refuse<T>(
        &self,
        subject: &CommandSummary,
        error: &Error,
        state: &mut RunState,
    ) -> ControlFlow<(), T> {
        let refused = self.session.failure(subject, error);
        state.outcome.parts.extend(refused.parts);
        state.outcome.status = refused.status;
        ControlFlow::Break(())
    }

    pub fn note(&self, text: &str, state: &mut RunState) {
        let text = self.engine.masker().text(text).into_owned();
        (state.outcome.parts).push(OutputPart::note(&text, self.session.budget()));
    }

    pub fn subject(&self, cwd: &Path, text: &str) -> CommandSummary {
        CommandSummary::new(&self.engine.host, cwd, text, self.engine.masker())
    }

    /// Even a read is kept when another step changes something: what it saw may be gone by then.
    pub fn recourse(&self) -> Overflow<'_> {
        let dtool = &self.session.dtool;
        if self.request.script.is_read() {
            Overflow::Rerun
        } else if dtool.gate.policy.verdict_on(AboutVerb::Output) == Verdict::Deny {
            Overflow::Drop
        } else {
            Overflow::Save(&dtool.outputs)
        }
    }
}
