//! Joins filters into a pipeline, in which the output of each is the input of the next.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::Path;

use super::Filter;
use super::stage::{Outcome, Stage, StopReason};
use super::utf8::Utf8Decoder;

/// The exit status of a pipeline in which dtool had to abort a filter.
const ABORTED_STATUS: i32 = 2;

/// Input is passed on in chunks no larger than this, so that a filter can stop early.
const MAX_CHUNK_BYTES: usize = 64 << 10;

/// Printed in place of invalid UTF-8, as when `cut -c` splits a character.
const REPLACEMENT_CHARACTER: &str = "\u{fffd}";

/// A running pipeline. With no filters it passes text through.
pub struct Chain {
    filters: Vec<RunningFilter>,
    output_decoder: Utf8Decoder,
}

struct RunningFilter {
    name: String,
    stage: Box<dyn Stage>,
    /// `None` while the filter takes more input.
    stop_reason: Option<StopReason>,
}

/// How a pipeline ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Finished {
    /// The exit status of the last filter, or 2 if any filter was aborted at a limit.
    pub status: i32,
    /// The error messages of all filters.
    pub stderr: String,
}

impl Chain {
    /// Starts the filters. `worker` is the executable that runs [`jq_worker`](super::jq_worker)
    /// when given the argument `jq-worker`.
    pub fn new(filters: &[Filter], worker: &Path) -> Self {
        let start = |filter: &Filter| RunningFilter {
            name: filter.name.clone(),
            stage: filter.start(worker),
            stop_reason: None,
        };
        Self {
            filters: filters.iter().map(start).collect(),
            output_decoder: Utf8Decoder::default(),
        }
    }

    /// Processes a chunk of input, and calls `out` with the output that is ready.
    /// Breaks once a filter takes no more input.
    pub fn write(&mut self, text: &str, out: &mut dyn FnMut(&str)) -> ControlFlow<()> {
        if self.filters.is_empty() {
            out(text);
            return ControlFlow::Continue(());
        }
        self.run_filters(text.as_bytes(), out)
    }

    /// Ends the input, and calls `out` with the remaining output. Blocks while `sort` or `jq` work.
    pub fn finish(mut self, out: &mut dyn FnMut(&str)) -> Finished {
        let mut finished = Finished::default();
        // The filters end from first to last. What one prints as it ends goes through the others.
        while !self.filters.is_empty() {
            let filter = self.filters.remove(0);
            let mut final_output = Vec::new();
            let outcome = match filter.stop_reason {
                Some(StopReason::BufferFull) => Outcome::buffer_full(),
                Some(StopReason::Done) | None => filter.stage.finish(&mut final_output),
            };
            match outcome {
                Outcome::Exited { status, stderr } => {
                    finished.status = status;
                    finished.stderr += &stderr;
                    // If a later filter stops here, this loop deals with it when it gets there.
                    let _ = self.run_filters(&final_output, out);
                }
                Outcome::Aborted(reason) => {
                    finished.status = ABORTED_STATUS;
                    finished.stderr += &format!("{}: {reason}\n", filter.name);
                    return finished;
                }
            }
        }
        if self.output_decoder.is_mid_character() {
            out(REPLACEMENT_CHARACTER);
        }
        finished
    }

    fn run_filters(&mut self, input: &[u8], out: &mut dyn FnMut(&str)) -> ControlFlow<()> {
        for chunk in input.chunks(MAX_CHUNK_BYTES) {
            self.break_if_stopped()?;
            let mut data = Cow::Borrowed(chunk);
            for filter in &mut self.filters {
                let mut output = Vec::new();
                filter.stop_reason = filter.stage.write(&data, &mut output).break_value();
                data = Cow::Owned(output);
            }
            self.output_decoder
                .decode(&data, |text| out(text.unwrap_or(REPLACEMENT_CHARACTER)));
        }
        self.break_if_stopped()
    }

    fn break_if_stopped(&self) -> ControlFlow<()> {
        if self
            .filters
            .iter()
            .any(|filter| filter.stop_reason.is_some())
        {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
