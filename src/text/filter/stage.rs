//! The interface of a running filter: a stream of bytes in, a stream of bytes out.
//!
//! A [`Stage`] takes its input in chunks of any size. A filter that works line by line implements
//! [`LineStage`] instead, and a [`LineSplitter`] turns it into a `Stage`.

use std::ops::ControlFlow;

use super::bytes::split_at_most;

/// The most input that one filter may keep in memory.
pub const MAX_BUFFER_BYTES: usize = 64 << 20;

/// Why a filter takes no more input.
pub enum StopReason {
    /// More input would not change its output, as when `head` has printed its lines.
    Done,
    /// It would have to buffer more than [`MAX_BUFFER_BYTES`].
    BufferFull,
}

/// Whether a filter takes more input.
pub type Flow = ControlFlow<StopReason>;

pub const CONTINUE: Flow = ControlFlow::Continue(());
pub const DONE: Flow = ControlFlow::Break(StopReason::Done);

/// Breaks with [`StopReason::BufferFull`] if a buffer of this size is over the limit.
pub fn check_buffer_size(bytes: usize) -> Flow {
    if bytes > MAX_BUFFER_BYTES {
        ControlFlow::Break(StopReason::BufferFull)
    } else {
        CONTINUE
    }
}

/// How a filter ended.
pub enum Outcome {
    /// It ended as the real program would have.
    Exited { status: i32, stderr: String },
    /// dtool stopped it for this reason, such as a limit. Its output is incomplete, so the filters
    /// after it would give a wrong answer.
    Aborted(String),
}

impl Outcome {
    pub const SUCCESS: Outcome = Outcome::from_status(0);

    pub const fn from_status(status: i32) -> Outcome {
        Outcome::Exited {
            status,
            stderr: String::new(),
        }
    }

    pub fn buffer_full() -> Outcome {
        Outcome::Aborted(format!(
            "would have to hold over {} MB; narrow the input first with --tail, --since or grep",
            MAX_BUFFER_BYTES >> 20
        ))
    }
}

/// A running filter.
pub trait Stage: Send {
    /// Processes a chunk of input, which may end anywhere, and appends any output to `out`.
    /// It is not called again once it has returned a break.
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow;

    /// Ends the input, and appends the remaining output.
    fn finish(self: Box<Self>, _out: &mut Vec<u8>) -> Outcome {
        Outcome::SUCCESS
    }
}

/// A running filter that takes its input line by line.
pub trait LineStage: Send + Sized + 'static {
    /// Processes one line. It includes its newline, which only the last line may lack.
    fn write_line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow;

    /// Ends the input, and appends the remaining output.
    fn finish(self, _out: &mut Vec<u8>) -> Outcome {
        Outcome::SUCCESS
    }
}

/// Splits chunks of input into lines for a [`LineStage`].
pub struct LineSplitter<S> {
    stage: S,
    /// The start of a line whose newline has not arrived yet.
    partial_line: Vec<u8>,
}

impl<S: LineStage> LineSplitter<S> {
    pub fn boxed(stage: S) -> Box<dyn Stage> {
        Box::new(Self {
            stage,
            partial_line: Vec::new(),
        })
    }
}

impl<S: LineStage> Stage for LineSplitter<S> {
    fn write(&mut self, mut input: &[u8], out: &mut Vec<u8>) -> Flow {
        while let Some(newline) = memchr::memchr(b'\n', input) {
            let (line, rest) = split_at_most(input, newline + 1);
            input = rest;
            if self.partial_line.is_empty() {
                self.stage.write_line(line, out)?;
            } else {
                let mut whole_line = std::mem::take(&mut self.partial_line);
                whole_line.extend_from_slice(line);
                self.stage.write_line(&whole_line, out)?;
            }
        }
        check_buffer_size(self.partial_line.len() + input.len())?;
        self.partial_line.extend_from_slice(input);
        CONTINUE
    }

    fn finish(mut self: Box<Self>, out: &mut Vec<u8>) -> Outcome {
        if !self.partial_line.is_empty() {
            let flow = self.stage.write_line(&self.partial_line, out);
            if matches!(flow, ControlFlow::Break(StopReason::BufferFull)) {
                return Outcome::buffer_full();
            }
        }
        self.stage.finish(out)
    }
}
