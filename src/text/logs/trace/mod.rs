//! Stack traces of Python, Java, Node.js, Go, Rust, .NET, PHP and Ruby.
//!
//! A [`Trace`] holds the lines that follow the first line of an entry, each with its [`Role`].
//! `classify` decides which lines belong to it, and `condense` what to keep of a long one.
//!
//! The causes divide a trace into *stacks* of frames. Python prints the root cause's stack first and
//! the innermost frame last. The other languages do both the other way round.

mod classify;
mod condense;

use classify::{is_goroutine_heading, is_library_frame};
use condense::Limits;

use super::text::truncate_middle;

/// A trace with this many parts is condensed before it takes another.
const MAX_PARTS: usize = 256;
const MAX_LINES_PER_FRAME: usize = 3;
const PYTHON_HEADING: &str = "Traceback (most recent call last)";
const PYTHON_FRAME_START: &str = "File \"";
/// The line under which Rust's `anyhow` lists an error's causes.
const CAUSE_LIST_HEADING: &str = "Caused by:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Names an exception or a cause.
    Cause,
    /// Any other text, such as details and headings.
    Note,
    Frame,
    /// The source line or location under a frame.
    FrameDetail,
    /// A placeholder for lines that were dropped.
    Gap,
}

/// One line of a trace, a frame with its details, or a gap.
#[derive(Clone, Debug)]
struct Part {
    role: Role,
    text: String,
    /// The length of its first line before any cut.
    full_len: usize,
    /// The number of log lines that it represents.
    lines: usize,
}

impl Part {
    fn is_cause(&self) -> bool {
        self.role == Role::Cause
    }

    fn is_frame(&self) -> bool {
        self.role == Role::Frame
    }

    fn is_application_frame(&self) -> bool {
        self.is_frame() && !is_library_frame(&self.text)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    parts: Vec<Part>,
    is_python: bool,
    is_go: bool,
    /// Whether the next unindented line is the exception.
    awaits_cause: bool,
    has_frames: bool,
}

impl Trace {
    /// Resets the trace for an entry that starts with `first_line`.
    pub fn start(&mut self, first_line: &str) {
        self.parts.clear();
        self.is_python = first_line.trim_end_matches(':').ends_with(PYTHON_HEADING);
        self.is_go = false;
        self.has_frames = false;
        self.awaits_cause =
            first_line.ends_with(':') && (self.is_python || is_rust_panic(first_line));
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn has_frames(&self) -> bool {
        self.has_frames
    }

    /// Appends a line, with the role that [`Self::classify`] gave it.
    pub fn push(&mut self, role: Role, line: &str) {
        if is_goroutine_heading(line) {
            self.is_go = true;
        }
        if role == Role::Frame {
            self.has_frames = true;
        }
        if role == Role::Cause {
            self.awaits_cause = false;
        } else if line.trim_ascii_start().starts_with(PYTHON_FRAME_START) {
            self.is_python = true;
            self.awaits_cause = true;
        }

        let text = truncate_middle(line, Limits::STORED.line_bytes(role));
        if role == Role::FrameDetail
            && let Some(frame) = self.parts.last_mut()
        {
            frame.lines += 1;
            // Python underlines the failing expression.
            let is_underline = line.bytes().all(|byte| b" ^~".contains(&byte));
            if frame.lines <= MAX_LINES_PER_FRAME && !is_underline {
                frame.text.push('\n');
                frame.text.push_str(&text);
            }
            return;
        }
        if self.parts.len() >= MAX_PARTS {
            self.parts = self.condensed(Limits::STORED);
        }
        self.parts.push(Part {
            role,
            text,
            full_len: line.len(),
            lines: 1,
        });
    }

    /// Returns the causes and notes, last first.
    pub fn messages(&self) -> impl Iterator<Item = &str> {
        self.parts
            .iter()
            .rev()
            .filter(|part| matches!(part.role, Role::Cause | Role::Note))
            .map(|part| part.text.as_str())
    }

    /// Returns the text of each exception, from the root cause outwards. The entry's `first_line` is
    /// the outermost, except in a complete Python traceback.
    pub fn causes<'a>(&'a self, first_line: &'a str) -> Vec<&'a str> {
        let causes = self
            .parts
            .iter()
            .filter(|part| part.is_cause())
            .map(|part| part.text.trim())
            .filter(|text| *text != CAUSE_LIST_HEADING);
        if self.is_python && !self.awaits_cause {
            causes.collect()
        } else {
            causes.rev().chain([first_line]).collect()
        }
    }

    /// Returns the notes that directly follow the last cause, or the first line if there is none.
    pub fn notes_after_last_cause(&self) -> impl Iterator<Item = &str> {
        let last_cause = self.parts.iter().rposition(Part::is_cause);
        self.parts
            .iter()
            .skip(last_cause.map_or(0, |index| index + 1))
            .take_while(|part| part.role == Role::Note)
            .map(|part| part.text.trim())
    }

    /// Returns the innermost frame in the application's own code, if there is one.
    pub fn application_frame(&self) -> Option<&str> {
        let mut stacks = self.parts.split(Part::is_cause);
        let is_application = |part: &&Part| part.is_application_frame();
        let frame = if self.is_python {
            stacks.find_map(|stack| stack.iter().rfind(is_application))?
        } else {
            stacks
                .rev()
                .find_map(|stack| stack.iter().find(is_application))?
        };
        Some(&frame.text)
    }
}

fn is_rust_panic(line: &str) -> bool {
    line.starts_with("thread '") && line.contains(" panicked at ")
}
