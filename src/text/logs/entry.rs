//! One event in a log: a line, or a line with the stack trace under it.

use super::example::Example;
use super::shape::Shape;
use super::text::push_clipped;
use super::trace::{Detail, Trace};
use super::vocabulary::Severity;
use crate::base::byte_prefix;

const LINE_BYTES: usize = 1600;
const TRACE_BYTES: usize = 2000;
/// So much of each message in a trace decides its kind.
const MESSAGE_BYTES: usize = 240;

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub example: Example,
    pub shape: Shape,
    pub lines: usize,
    pub trace: Trace,
}

impl Entry {
    /// Starts over with a new first line, keeping the buffers.
    pub fn start(&mut self, source: usize, order: usize, time: &str, text: &str) {
        let example = &mut self.example;
        example.source = source;
        example.order = order;
        example.full_len = text.len();
        example.is_multiline = false;
        example.time.clear();
        example.time.push_str(time);
        example.text.clear();
        push_clipped(&mut example.text, text, text.len(), LINE_BYTES);
        self.shape.read(source, &example.text);
        self.trace.start(text);
        self.lines = 1;
    }

    /// Takes `line` if it continues this entry.
    pub fn extend(&mut self, line: &str) -> bool {
        let Some(role) = self.trace.role_of(line, self.is_failure()) else {
            return false;
        };
        self.trace.push(role, line);
        self.lines += 1;
        true
    }

    pub fn is_failure(&self) -> bool {
        self.shape.class.severity >= Severity::Error || self.trace.has_frames()
    }

    pub fn is_trace(&self) -> bool {
        !self.trace.is_empty()
    }

    /// Brings the shape and the example up to date with the lines that were added.
    pub fn seal(&mut self) {
        if !self.is_trace() {
            return;
        }
        let mut messages = byte_prefix(&self.example.text, MESSAGE_BYTES).to_owned();
        for message in self.trace.messages() {
            messages.push(' ');
            messages.push_str(byte_prefix(message, MESSAGE_BYTES));
        }
        let stated = self.shape.class.severity;
        self.shape.read(self.example.source, &messages);
        self.shape.class.severity = stated.max(Severity::Error);
        self.shape.class.site = self.trace.site();
        let fits = |text: &str| text.len() <= TRACE_BYTES;
        self.example.text = self.trace.render(&self.example, &Detail::DIGEST, fits);
        self.example.is_multiline = true;
    }
}
