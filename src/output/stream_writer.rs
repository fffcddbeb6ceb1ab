//! Prints a step's masked text on the shim's own stdout and stderr as it arrives.

use std::borrow::Cow;
use std::io::{BufWriter, Stderr, Stdout, Write};
use std::ops::ControlFlow;

use crate::base::{TextSize, plain_line};
use crate::effect::{OutputTarget, OutputTargets};
use crate::engine::Stream;

const STDOUT_BUFFER_BYTES: usize = 64 << 10;

pub struct StreamWriter {
    targets: OutputTargets,
    /// How much more the reader may get. `None` means that there is no limit.
    budget: Option<TextSize>,
    stdout: BufWriter<Stdout>,
    stderr: BufWriter<Stderr>,
}

impl StreamWriter {
    /// `budget` limits only the text that goes to the reader, and not that for a filter or a program.
    pub fn new(targets: OutputTargets, budget: Option<TextSize>) -> Self {
        Self {
            targets,
            budget,
            stdout: BufWriter::with_capacity(STDOUT_BUFFER_BYTES, std::io::stdout()),
            stderr: BufWriter::new(std::io::stderr()),
        }
    }

    /// Prints text if the budget allows it.
    ///
    /// Returns `None` if it does not, so that the caller buffers the text and cuts it later.
    /// Returns `Break` when nobody reads the stream any more.
    pub(super) fn try_write(&mut self, stream: Stream, text: &str) -> Option<ControlFlow<()>> {
        let target = match stream {
            Stream::Out => self.targets.stdout,
            Stream::Err => self.targets.stderr,
        };
        let is_for_reader = target == OutputTarget::Reader;
        let text = if is_for_reader && !self.targets.are_interactive {
            Cow::Owned(plain_lines(text))
        } else {
            Cow::Borrowed(text)
        };
        if is_for_reader && !self.spend_budget(&text) {
            return None;
        }

        let written = if stream == Stream::Out || self.targets.are_joined {
            self.stdout.write_all(text.as_bytes())
        } else {
            self.stderr.write_all(text.as_bytes())
        };
        Some(break_on_error(written))
    }

    /// Returns `Break` when nobody reads one of the streams any more.
    pub(super) fn flush(&mut self) -> ControlFlow<()> {
        let stdout_flushed = self.stdout.flush();
        let stderr_flushed = self.stderr.flush();
        break_on_error(stdout_flushed.and(stderr_flushed))
    }

    /// Whether the budget is used up.
    pub(super) fn is_full(&self) -> bool {
        self.budget == Some(TextSize::default())
    }

    /// Prints text that is already cut, on whichever stream leads to the reader.
    pub(super) fn write_page(&mut self, text: &str) {
        // A terminal in raw mode does not return to the start of the line by itself.
        let line_ending = if self.targets.are_interactive {
            "\r\n"
        } else {
            "\n"
        };
        let writer: &mut dyn Write = match self.targets.stdout {
            OutputTarget::Reader => &mut self.stdout,
            OutputTarget::Filter | OutputTarget::Program => &mut self.stderr,
        };
        for line in text.lines() {
            if write!(writer, "{line}{line_ending}").is_err() {
                break;
            }
        }
        let _ = self.flush();
    }

    /// Deducts `text` from the budget, and returns whether it fits.
    fn spend_budget(&mut self, text: &str) -> bool {
        let Some(budget) = &mut self.budget else {
            return true;
        };
        let size = TextSize {
            bytes: text.len(),
            lines: text.matches('\n').count(),
        };
        if !budget.fits(size) {
            // Later text must not overtake what is buffered, even if it is short enough.
            *budget = TextSize::default();
            return false;
        }
        *budget = budget.minus(size);
        true
    }
}

/// Removes colours and escapes control characters, except for newlines.
fn plain_lines(text: &str) -> String {
    let with_newline = |line: &str| {
        let newline = if line.ends_with('\n') { "\n" } else { "" };
        plain_line(line) + newline
    };
    text.split_inclusive('\n').map(with_newline).collect()
}

fn break_on_error(result: std::io::Result<()>) -> ControlFlow<()> {
    match result {
        Ok(()) => ControlFlow::Continue(()),
        Err(_) => ControlFlow::Break(()),
    }
}
