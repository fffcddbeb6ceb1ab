//! Ends a step's output: drains the filters, completes a redirection, and makes the parts of the reply.

use std::sync::Arc;

use super::budget::{Continuation, Continuations};
use super::buffer::Buffer;
use super::store::PendingOutput;
use super::{
    ONLY_STDERR, ONLY_STDOUT, Output, OutputPart, OutputRedirect, PipeEnd, StreamMasker,
    docker_argv, no_filters,
};
use crate::base::{Result, TextSize, run_blocking};
use crate::engine::Stream;
use crate::syntax::Sink;
use crate::text::filter::Finished;

/// The output and exit status of a step.
pub struct StepResult {
    pub parts: Vec<OutputPart>,
    pub status: i32,
    /// The text says what went wrong, so the reply need not mention the status.
    pub is_explained: bool,
}

impl StepResult {
    fn filter_failure() -> Self {
        let limit = TextSize {
            bytes: 100,
            lines: 1,
        };
        Self {
            parts: vec![OutputPart::note("a filter failed", limit)],
            status: 1,
            is_explained: true,
        }
    }
}

impl Output {
    /// Ends the step, given the command's exit status. A filter or a failed write can change that status.
    pub async fn finish(mut self, mut status: i32) -> StepResult {
        let _ = self.flush();
        let rerun = self.can_rerun.then(|| self.rerun_continuations());

        let Ok(filtered) = self.drain_filters().await else {
            return StepResult::filter_failure();
        };
        if self.has_filters() {
            // A filter must not hide a failure when a file is written, or half of the data would
            // pass for the whole.
            if status == 0 || self.redirect.is_none() {
                status = filtered.status;
            }
            self.buffers.aside.end_line();
            self.buffers.aside.push(&self.masker.text(&filtered.stderr));
        }

        match self.redirect.take() {
            Some(redirect) if status == 0 => match redirect.commit().await {
                Ok(note) => self.push_note(&note),
                Err(error) => {
                    status = 1;
                    self.push_note(&error.to_string());
                }
            },
            Some(redirect) => self.abort_redirect(redirect),
            None => {}
        }

        // Saved stdout stays as the command wrote it, so its spool gets no final newline.
        self.buffers.piped.text.end_line();
        self.buffers.aside.end_line();
        if self.is_background
            && let Some(live) = &self.live
        {
            self.buffers.save_to(live, Some(status));
        }

        let continuations = rerun.unwrap_or_else(|| self.saved_continuations(status));
        self.into_result(status, continuations)
    }

    /// Ends the filters' input, and passes on their remaining output.
    async fn drain_filters(&mut self) -> Result<Finished> {
        // These move into the closure, which may run on another thread, and come back afterwards.
        let filters = std::mem::replace(&mut self.filters, no_filters());
        let placeholder = Buffer::new(TextSize::default(), false);
        let mut buffer = std::mem::replace(&mut self.buffers.piped, placeholder);
        let mut redirect = self.redirect.take();
        let is_discarded = self.routing.discard_result;
        let drain = move || {
            let mut pipe_end = PipeEnd {
                is_discarded,
                redirect: redirect.as_mut(),
                buffer: &mut buffer,
            };
            let finished = filters.finish(&mut |text| pipe_end.push(text));
            (finished, buffer, redirect)
        };

        // A `sort` or a `jq` can take a while.
        let (finished, buffer, redirect) = if self.has_filters() {
            run_blocking(drain).await?
        } else {
            drain()
        };
        self.buffers.piped = buffer;
        self.redirect = redirect;
        Ok(finished)
    }

    /// Shows the reader what a failed command printed, in place of writing it to the file.
    fn abort_redirect(&mut self, redirect: OutputRedirect) {
        let aborted = redirect.abort();
        let mut masker = StreamMasker::for_command(self.masker(), docker_argv(&self.stages));
        for line in aborted.output.lines() {
            let masked = masker.line(Stream::Out, line);
            self.buffers.piped.push(&format!("{masked}\n"));
        }
        self.push_note(&aborted.note);
    }

    /// Returns how to get each buffer's text from `docker output ID`, if there is a store.
    ///
    /// Saved text has already been through the step's filters, so these commands need none of them.
    fn saved_continuations(&mut self, status: i32) -> Continuations {
        let Some(store) = &self.store else {
            return Continuations::UNAVAILABLE;
        };
        let stderr_lines = self.buffers.aside.spooled_lines();
        let note_lines = self.buffers.notes.spooled_lines();
        let may_have_stderr = stderr_lines + note_lines > 0 || self.live.is_some();

        let mut output = PendingOutput::new(store, status, self.buffers.take_spools());
        if let Some(live) = &self.live {
            output.mark_saved_as(&live.id);
        }
        let output = Arc::new(output);
        let saved = |redirections, skipped_lines| Continuation::Saved {
            output: output.clone(),
            redirections,
            skipped_lines,
        };
        Continuations {
            piped: saved(if may_have_stderr { ONLY_STDOUT } else { "" }, 0),
            aside: saved(ONLY_STDERR, 0),
            notes: saved(ONLY_STDERR, stderr_lines),
        }
    }

    fn into_result(self, status: i32, continuations: Continuations) -> StepResult {
        let is_explained =
            self.has_error_message && self.routing.stderr != Sink::Null && !self.has_filters();
        let parts = vec![
            OutputPart::new(self.buffers.piped.text, continuations.piped),
            OutputPart::new(self.buffers.aside.text, continuations.aside),
            OutputPart::new(self.buffers.notes.text, continuations.notes),
        ];
        StepResult {
            parts,
            status,
            is_explained,
        }
    }
}
