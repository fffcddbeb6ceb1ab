//! Replies with part of a step's output while the step is still running.
//!
//! The shim prints the buffered text one page at a time. Elsewhere, a command that outlasts its
//! call moves to the background, where all of its text is saved for `docker output ID`.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::buffer::Buffer;
use super::spool::Spool;
use super::store::output_command;
use super::{Output, OutputRedirect, StreamMasker, StreamWriter, fit_to_budget, no_filters};
use crate::base::TextSize;

impl Output {
    /// Whether the stream writer has used up its budget, so that further text is buffered.
    pub fn is_buffering(&self) -> bool {
        self.stream_writer
            .as_ref()
            .is_some_and(StreamWriter::is_full)
    }

    /// Prints the buffered text, cut to `budget`, and goes on streaming through `next_writer`.
    ///
    /// If the page is cut, it is saved with the exit status `status`.
    pub async fn flush_page(&mut self, next_writer: StreamWriter, budget: TextSize, status: i32) {
        let mut page = self.snapshot();
        page.buffers.piped = self.buffers.piped.take(budget);
        page.buffers.aside = self.buffers.aside.take(budget);
        // The notes so far stay here until the step ends.
        page.buffers.notes = Buffer::new(budget, page.buffers.piped.spool.is_some());

        let parts = Box::pin(page.finish(status)).await.parts;
        let text = fit_to_budget(&parts, budget);
        if let Some(mut previous_writer) = self.stream_writer.replace(next_writer) {
            previous_writer.write_page(&text);
        }
        self.expect_program_output();
    }

    /// Splits off an output for the background, and leaves this one with the text so far.
    ///
    /// Returns the new output, which takes the rest of the step's text and saves all of it, and the
    /// command that prints what it saved. Returns `None` if the text cannot be saved.
    pub fn split_off_background(&mut self) -> Option<(Self, String)> {
        let store = self.store.as_ref()?;
        let live = Arc::new(store.begin_live().ok()?);
        let command = output_command(&live.id);

        let mut foreground = self.snapshot();
        foreground.live = Some(live.clone());
        let mut background = std::mem::replace(self, foreground);
        background.live = Some(live);
        background.is_background = true;
        background.save_so_far();

        if let Some(name) = background.redirect.as_ref().and_then(OutputRedirect::name) {
            self.note(format!("[{name} is written only if the command succeeds]"));
        }
        Some((background, command))
    }

    /// Returns how many bytes of stdout and stderr have arrived to be saved.
    pub fn bytes_seen(&self) -> usize {
        let spools = [&self.buffers.piped.spool, &self.buffers.aside.spool];
        spools.into_iter().flatten().map(Spool::total_bytes).sum()
    }

    /// Saves the text so far, if the step runs in the background.
    pub fn save_so_far(&mut self) {
        if let Some(live) = &self.live {
            self.buffers.save_to(live, None);
        }
    }

    /// Returns an output with the text that a reply could show so far, and no filters, redirect or spools.
    fn snapshot(&self) -> Self {
        Self {
            routing: self.routing,
            stages: self.stages.iter().take(1).cloned().collect(),
            masker: self.masker(),
            stream_masker: StreamMasker::new(self.masker()),
            filters: no_filters(),
            filter_flow: ControlFlow::Continue(()),
            buffers: self.buffers.clone_without_spools(),
            can_rerun: false,
            store: self.store.clone(),
            redirect: None,
            stream_writer: None,
            live: None,
            is_background: false,
            is_terse: false,
            has_error_message: self.has_error_message,
        }
    }
}
