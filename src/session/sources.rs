//! Runs the commands that give a step its input or its arguments. Each has ended, and well, before
//! the step is planned: so the human sees real objects, and no program gets half of its input.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::turn::{Capture, Course, Turn};
use crate::base::{Error, scratch_file};
use crate::syntax::{Input, MAX_LINE_BYTES, Pipeline, When};
use crate::text::mask::PLACEHOLDER;

/// The steps that one has become, and its input.
type Supplied = (Vec<Pipeline>, Option<Arc<File>>);

impl Turn<'_> {
    /// `None` where the step does not run, for a cause that the answer gives.
    pub async fn supply(
        &self,
        step: Pipeline,
        course: &mut Course,
    ) -> ControlFlow<(), Option<Supplied>> {
        let name = step.invocation().map_or("", |command| command.verb.name());
        let mut outputs = Vec::new();
        for source in step.blanks.iter().flat_map(|blanks| &blanks.sources) {
            let Some(mut file) = self.capture(source, true, course).await? else {
                return self.skip(
                    &format!("the inner command failed, so docker {name} did not run"),
                    course,
                );
            };
            let (mut text, most) = (String::new(), MAX_LINE_BYTES as u64 + 1);
            let read = file
                .rewind()
                .and_then(|()| file.take(most).read_to_string(&mut text));
            if read.is_err() || text.len() > MAX_LINE_BYTES || text.contains(PLACEHOLDER) {
                course.outcome.status = 1;
                let cause = format!("a secret, or more than {MAX_LINE_BYTES} bytes");
                return self.skip(
                    &format!("the inner command gave {cause}, so docker {name} did not run"),
                    course,
                );
            } else if text.trim().is_empty() {
                return self.skip(
                    &format!("the inner command gave nothing, so docker {name} did not run"),
                    course,
                );
            }
            outputs.push(text);
        }
        let mut filled = match step.filled(&outputs) {
            Ok(filled) => filled,
            Err(cause) => {
                return self.refuse(
                    &self.subject(&step.cwd, &step.text()),
                    &cause.into(),
                    course,
                );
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
        match self.capture(source, false, course).await? {
            Some(file) => ControlFlow::Continue(Some((filled, Some(file)))),
            None => self.skip(
                &format!("its input failed, so docker {name} did not run"),
                course,
            ),
        }
    }

    fn skip<T>(&self, cause: &str, course: &mut Course) -> ControlFlow<(), Option<T>> {
        self.note(&format!("[{cause}]"), course);
        ControlFlow::Continue(None)
    }

    /// `None` if the source fails.
    async fn capture(
        &self,
        source: &Pipeline,
        is_masked: bool,
        course: &mut Course,
    ) -> ControlFlow<(), Option<Arc<File>>> {
        let file = match scratch_file(&self.session.dtool.folders.state) {
            Ok(file) => Arc::new(file),
            Err(error) => {
                let error = Error::Failed(format!(
                    "cannot keep a command's output in the state folder: {error}"
                ));
                return self.refuse(&self.subject(&source.cwd, &source.text()), &error, course);
            }
        };
        let capture = Capture {
            file: file.clone(),
            is_masked,
        };
        self.take([source.clone()].into(), Some(&capture), course)
            .await?;
        ControlFlow::Continue((course.outcome.status == 0).then_some(file))
    }
}
