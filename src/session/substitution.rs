//! Runs the commands that give a step its input or its arguments. Each has ended, and well, before
//! the step is planned: so the human sees real objects, and no program gets half of its input.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::runner::{Capture, RunState, ScriptRunner};
use crate::base::{Error, anonymous_file};
use crate::syntax::{Input, MAX_LINE_BYTES, Pipeline, When};
use crate::text::mask::PLACEHOLDER;

/// The steps that one has become, and its input.
type Supplied = (Vec<Pipeline>, Option<Arc<File>>);

impl ScriptRunner<'_> {
    /// `None` where the step does not run, for a cause that the answer gives.
    pub async fn supply(
        &self,
        step: Pipeline,
        state: &mut RunState,
    ) -> ControlFlow<(), Option<Supplied>> {
        let name = step.invocation().map_or("", |command| command.verb.name());
        let mut outputs = Vec::new();
        for source in step.substitutions.iter().flat_map(|blanks| &blanks.sources) {
            let Some(mut file) = self.capture(source, true, state).await? else {
                return self.skip(
                    &format!("the inner command failed, so docker {name} did not run"),
                    state,
                );
            };
            let (mut text, most) = (String::new(), MAX_LINE_BYTES as u64 + 1);
            let read = file
                .rewind()
                .and_then(|()| file.take(most).read_to_string(&mut text));
            if read.is_err() || text.len() > MAX_LINE_BYTES || text.contains(PLACEHOLDER) {
                state.outcome.status = 1;
                let cause = format!("a secret, or more than {MAX_LINE_BYTES} bytes");
                return self.skip(
                    &format!("the inner command gave {cause}, so docker {name} did not run"),
                    state,
                );
            } else if text.trim().is_empty() {
                return self.skip(
                    &format!("the inner command gave nothing, so docker {name} did not run"),
                    state,
                );
            }
            outputs.push(text);
        }
        let mut filled = match step.filled(&outputs) {
            Ok(filled) => filled,
            Err(cause) => {
                return self.refuse(&self.subject(&step.cwd, &step.text()), &cause.into(), state);
            }
        };
        // This one is reached, whatever its sources have made of the status. A failure ends the others.
        for (index, step) in filled.iter_mut().enumerate() {
            step.when = if index == 0 {
                When::Always
            } else {
                When::AfterSuccess
            };
        }
        let Some(Input::Piped(source)) = &step.input else {
            return ControlFlow::Continue(Some((filled, None)));
        };
        match self.capture(source, false, state).await? {
            Some(file) => ControlFlow::Continue(Some((filled, Some(file)))),
            None => self.skip(
                &format!("its input failed, so docker {name} did not run"),
                state,
            ),
        }
    }

    fn skip<T>(&self, cause: &str, state: &mut RunState) -> ControlFlow<(), Option<T>> {
        self.note(&format!("[{cause}]"), state);
        ControlFlow::Continue(None)
    }

    /// `None` if the source fails.
    async fn capture(
        &self,
        source: &Pipeline,
        is_masked: bool,
        state: &mut RunState,
    ) -> ControlFlow<(), Option<Arc<File>>> {
        let file = match anonymous_file(&self.session.dtool.dirs.state) {
            Ok(file) => Arc::new(file),
            Err(error) => {
                let error = Error::Failed(format!(
                    "cannot keep a command's output in the state directory: {error}"
                ));
                return self.refuse(&self.subject(&source.cwd, &source.text()), &error, state);
            }
        };
        let capture = Capture {
            file: file.clone(),
            is_masked,
        };
        self.take([source.clone()].into(), Some(&capture), state)
            .await?;
        ControlFlow::Continue((state.outcome.status == 0).then_some(file))
    }
}
