//! One event in a log: a line, or a line with the stack trace under it.

use super::example::Example;
use super::shape::Shape;
use super::text::push_clipped;
use super::trace::Trace;
use super::vocabulary::Severity;
use crate::base::byte_prefix;

/// A longer first line loses its middle.
const MAX_LINE_BYTES: usize = 1600;
/// How much of each message in a trace goes into the entry's shape.
const SHAPE_BYTES_PER_MESSAGE: usize = 240;

/// An entry is built by [`Self::start`], any number of [`Self::try_append`], and [`Self::finish`].
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub example: Example,
    pub shape: Shape,
    /// How many lines of the log belong to the entry.
    pub lines: usize,
    pub trace: Trace,
}

impl Entry {
    /// Resets the entry to one with `text` as its first line, and reuses its buffers.
    pub fn start(&mut self, source: usize, line_number: usize, time: &str, text: &str) {
        let example = &mut self.example;
        example.source = source;
        example.line_number = line_number;
        example.full_len = text.len();
        example.is_multiline = false;
        example.time.clear();
        example.time.push_str(time);
        example.text.clear();
        push_clipped(&mut example.text, text, text.len(), MAX_LINE_BYTES);
        self.shape.parse(source, &example.text);
        self.trace.start(text);
        self.lines = 1;
    }

    /// Appends `line` if it continues this entry, and returns whether it did.
    pub fn try_append(&mut self, line: &str) -> bool {
        let Some(role) = self.trace.classify(line, self.is_failure()) else {
            return false;
        };
        self.trace.push(role, line);
        self.lines += 1;
        true
    }

    fn is_failure(&self) -> bool {
        self.shape.class.severity >= Severity::Error || self.trace.has_frames()
    }

    /// Returns whether any line was appended to the first.
    pub fn is_trace(&self) -> bool {
        !self.trace.is_empty()
    }

    /// Updates the shape and the example to cover the appended lines. An entry that has any counts
    /// as an error at least.
    pub fn finish(&mut self) {
        if !self.is_trace() {
            return;
        }
        let mut messages = byte_prefix(&self.example.text, SHAPE_BYTES_PER_MESSAGE).to_owned();
        for message in self.trace.messages() {
            messages.push(' ');
            messages.push_str(byte_prefix(message, SHAPE_BYTES_PER_MESSAGE));
        }
        let first_line_severity = self.shape.class.severity;
        self.shape.parse(self.example.source, &messages);
        self.shape.class.severity = first_line_severity.max(Severity::Error);
        self.shape.class.stack_hash = self.trace.stack_hash();
        self.example.text = self.trace.render(&self.example);
        self.example.is_multiline = true;
    }
}
