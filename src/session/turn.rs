//! One line on one host, taken as a shell would take it.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::round::Round;
use super::{Outcome, Session, Task};
use crate::answer::{Part, Recourse};
use crate::base::{Error, Size};
use crate::effect::ObjectKind;
use crate::engine::Engine;
use crate::engine::chores::Chores;
use crate::gate::{Subject, Verdict};
use crate::syntax::{AboutVerb, Pipeline, When};
use crate::verbs::shared::learn;
use crate::verbs::shared::native::Voice;

pub struct Turn<'a> {
    pub session: &'a Session,
    pub task: Task<'a>,
    pub engine: &'a Engine,
    pub budget: Size,
    /// See `Call::line_made`.
    pub line_made: Mutex<HashSet<(ObjectKind, String)>>,
}

/// How far the line has got.
pub struct Course {
    pub outcome: Outcome,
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

impl Turn<'_> {
    pub async fn run(&self) -> Outcome {
        let (
            Task {
                script, cwd, text, ..
            },
            session,
        ) = (self.task, self.session);
        let decision = session.dtool.decide(script, self.engine.address());
        // Such a read is neither shown nor recorded, and learns while docker starts.
        let is_native = self.task.shim.is_some_and(|it| it.voice == Voice::Docker);
        if !(is_native && script.is_read() && decision.verdict == Verdict::Allow) {
            learn::from_line(self.engine, script).await;
        }
        if decision.verdict == Verdict::Deny {
            return session.failure(&self.subject(cwd, text), &Error::Denied(decision.reason));
        }
        if let Recourse::Keep(store) = self.recourse() {
            store.sweep();
        }
        if !script.is_read() {
            session.dtool.trash().sweep_now_and_then();
            Box::pin(
                self.engine
                    .catch_up(&Chores::in_folder(&session.dtool.folders.state)),
            )
            .await;
        }
        let mut course = Course {
            outcome: Outcome::default(),
            cwd: cwd.into(),
            is_explained: true,
            has_changed: false,
        };
        let flow = self
            .take(script.steps.iter().cloned().collect(), None, &mut course)
            .await;
        let status = course.outcome.status;
        if flow.is_continue()
            && status != 0
            && !course.is_explained
            && session.client.is_told_status()
        {
            self.note(&format!("exit {status}"), &mut course);
        }
        course.outcome
    }

    /// As many steps at a time as can be judged. Breaks when the line is over.
    pub async fn take(
        &self,
        mut steps: VecDeque<Pipeline>,
        capture: Option<&Capture>,
        course: &mut Course,
    ) -> ControlFlow<()> {
        while let Some(step) = steps.pop_front() {
            if !self.is_reached(&step, course)? {
                continue;
            }
            let is_resumed = course.has_changed;
            let Some((filled, fed)) = Box::pin(self.supply(step, course)).await? else {
                continue;
            };
            filled
                .into_iter()
                .rev()
                .for_each(|step| steps.push_front(step));
            let round = Round {
                turn: self,
                fed: fed.as_ref(),
                capture,
                is_resumed,
                is_rest_of_step: false,
            };
            let count = Box::pin(round.run(steps.make_contiguous(), course)).await?;
            steps.drain(..count);
        }
        ControlFlow::Continue(())
    }

    pub fn is_reached(&self, step: &Pipeline, course: &mut Course) -> ControlFlow<(), bool> {
        let cause = match (step.when, course.outcome.status) {
            (When::AfterSuccess, 1..) | (When::AfterFailure, 0) => {
                return ControlFlow::Continue(false);
            }
            _ if step.cwd != course.cwd => "a cd did not happen",
            _ if self.task.caller.cancel.is_cancelled() => "cancelled",
            _ => return ControlFlow::Continue(true),
        };
        self.note(
            &format!("{cause}, so the rest of the line did not run"),
            course,
        );
        course.outcome.status = course.outcome.status.max(1);
        ControlFlow::Break(())
    }

    /// No `||` or `;` carries on past a refusal.
    pub fn refuse<T>(
        &self,
        subject: &Subject,
        error: &Error,
        course: &mut Course,
    ) -> ControlFlow<(), T> {
        let refused = self.session.failure(subject, error);
        course.outcome.parts.extend(refused.parts);
        course.outcome.status = refused.status;
        ControlFlow::Break(())
    }

    pub fn note(&self, text: &str, course: &mut Course) {
        let text = self.engine.masker().text(text).into_owned();
        (course.outcome.parts).push(Part::note(&text, self.session.budget()));
    }

    pub fn subject(&self, cwd: &Path, text: &str) -> Subject {
        Subject::new(&self.engine.host, cwd, text, self.engine.masker())
    }

    /// Even a read is kept when another step changes something: what it saw may be gone by then.
    pub fn recourse(&self) -> Recourse<'_> {
        let dtool = &self.session.dtool;
        if self.task.script.is_read() {
            Recourse::Repeat
        } else if dtool.gate.policy.on(AboutVerb::Output) == Verdict::Deny {
            Recourse::None
        } else {
            Recourse::Keep(&dtool.outputs)
        }
    }
}
