//! Tells the caller which steps did not run, and how to repeat them.
//!
//! The words must be true for all that the caller sent. "Nothing ran" is wrong if an earlier step of
//! the line has run, and under the shim, where other commands of a script may have run.

use super::batch::{Attempt, Batch};
use super::runner::RunState;
use crate::base::{Error, byte_prefix, one_line};
use crate::gate::RefusalWording;
use crate::syntax::Pipeline;

/// How much of a step's text a message quotes.
const MAX_QUOTED_BYTES: usize = 60;

impl Batch<'_> {
    /// Returns the wording for a refusal that comes before any of `steps` has run.
    pub fn refusal_wording(&self, steps: &[Pipeline]) -> RefusalWording {
        let Some(first) = steps.first() else {
            return RefusalWording::default();
        };
        let resume_at = self.follows_change.then(|| self.quote_step(first));
        let not_run = self.describe_not_run(first, self.follows_change);
        let client = &self.runner.session.client;
        client.refusal_wording(not_run, resume_at.as_deref())
    }

    /// Narrows an [`Error::NotRun`] to `step`, unless that is all that the caller sent. Returns any
    /// other error as it is.
    pub fn name_step_in_error(&self, error: Error, step: &Pipeline) -> Error {
        let Error::NotRun(cause) = error else {
            return error;
        };
        let has_other_steps = self.follows_change || self.runner.request.script.steps.len() > 1;
        let not_run = self.describe_not_run(step, has_other_steps);
        Error::Failed(format!("{not_run}, since {cause}"))
    }

    /// Says that the line stops at `step`, if an earlier step has changed something.
    pub fn note_where_line_stops(&self, step: &Pipeline, state: &mut RunState) {
        let is_only_change_this_undo = self.attempt == Attempt::RestOfUndo && !self.follows_change;
        if state.has_changed && !is_only_change_this_undo {
            let step = self.quote_step(step);
            let note = format!("[the line stops at `{step}`; the steps before it have run]");
            self.runner.note(&note, state);
        }
    }

    fn describe_not_run(&self, step: &Pipeline, others_may_have_run: bool) -> String {
        if self.attempt == Attempt::RestOfUndo {
            return "the rest of the undo did not run".into();
        }
        if !others_may_have_run && self.runner.request.shim.is_none() {
            return "nothing ran".into();
        }
        let name = match step.invocation() {
            Some(command) if command.unknown_parts().is_none() => {
                format!("docker {}", command.verb.name())
            }
            _ => "the command".into(),
        };
        format!("{name} did not run")
    }

    /// Returns the start of the step's text, masked and on one line.
    fn quote_step(&self, step: &Pipeline) -> String {
        let line = one_line(&self.runner.engine.masker().text(&step.text()));
        // It is cut between words, since part of a name could be taken for another object's name.
        match byte_prefix(&line, MAX_QUOTED_BYTES).rsplit_once(' ') {
            Some((start, _)) if line.len() > MAX_QUOTED_BYTES => format!("{start} …"),
            _ => line,
        }
    }
}
