//! Runs a step's *sources*: the commands that supply its arguments (`$(…)`, `xargs`) or its stdin.
//!
//! Each source has run to its end, and succeeded, before the step is planned. So the user approves
//! real objects, and no program gets half of its input.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::runner::{Capture, RunState, ScriptRunner};
use crate::base::{Error, anonymous_file};
use crate::services::mode::Consumer;
use crate::syntax::{Input, MAX_LINE_BYTES, Pipeline, When};
use crate::text::mask::PLACEHOLDER;

/// What a step has become once its sources have run.
pub struct Expansion {
    /// The step with its arguments filled in. `xargs` may turn one step into several.
    pub steps: Vec<Pipeline>,
    /// The output of the command that is piped into it.
    pub piped_input: Option<Arc<File>>,
}

impl ScriptRunner<'_> {
    /// Runs the step's sources. Returns `None` if the step cannot run, after noting why.
    pub async fn expand(
        &self,
        step: Pipeline,
        state: &mut RunState,
    ) -> ControlFlow<(), Option<Expansion>> {
        let verb = step.invocation().map_or("", |command| command.verb.name());
        let skip = |cause: &str, state: &mut RunState| {
            self.note(&format!("[{cause}, so docker {verb} did not run]"), state);
            ControlFlow::Continue(None)
        };

        let mut outputs = Vec::new();
        let substitutions = step.substitutions.as_ref();
        for source in substitutions.map_or(&[][..], |all| &all.sources) {
            let Some(file) = self.run_source(source, Consumer::Arguments, state).await? else {
                return skip("the inner command failed", state);
            };
            let Some(text) = read_arguments(&file) else {
                state.output.status = 1;
                let cause =
                    format!("the inner command gave a secret, or more than {MAX_LINE_BYTES} bytes");
                return skip(&cause, state);
            };
            if text.trim().is_empty() {
                return skip("the inner command gave nothing", state);
            }
            outputs.push(text);
        }

        let mut steps = match step.substitute(&outputs) {
            Ok(steps) => steps,
            Err(cause) => return self.abort(&self.step_summary(&step), &cause.into(), state),
        };
        // The first one runs whatever status the sources have left. A failure skips the others.
        for (index, step) in steps.iter_mut().enumerate() {
            step.when = if index == 0 {
                When::Always
            } else {
                When::AfterSuccess
            };
        }

        let mut piped_input = None;
        if let Some(Input::Piped(source)) = &step.input {
            piped_input = self.run_source(source, Consumer::Stdin, state).await?;
            if piped_input.is_none() {
                return skip("its input failed", state);
            }
        }
        ControlFlow::Continue(Some(Expansion { steps, piped_input }))
    }

    /// Runs a source like any other step. Returns a file with its output, or `None` if it fails.
    async fn run_source(
        &self,
        source: &Pipeline,
        consumer: Consumer,
        state: &mut RunState,
    ) -> ControlFlow<(), Option<Arc<File>>> {
        let file = match anonymous_file(&self.session.dtool.dirs.state) {
            Ok(file) => Arc::new(file),
            Err(error) => {
                let error = Error::Failed(format!(
                    "cannot save a command's output in the state directory: {error}"
                ));
                return self.abort(&self.step_summary(source), &error, state);
            }
        };

        let capture = Capture { file, consumer };
        self.run_steps([source.clone()].into(), Some(&capture), state)
            .await?;
        ControlFlow::Continue((state.output.status == 0).then_some(capture.file))
    }
}

/// Reads a source's output. Returns `None` if it is unreadable, too long, or has a masked secret.
fn read_arguments(mut file: &File) -> Option<String> {
    file.rewind().ok()?;
    let mut text = String::new();
    let mut limited = file.take(MAX_LINE_BYTES as u64 + 1);
    limited.read_to_string(&mut text).ok()?;

    let is_usable = text.len() <= MAX_LINE_BYTES && !text.contains(PLACEHOLDER);
    is_usable.then_some(text)
}
