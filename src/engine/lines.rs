//! Splits a byte stream that arrives in arbitrary chunks into lines.

use std::ops::ControlFlow;

/// A longer line is delivered in parts, so that output without newlines cannot fill the memory.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// Stdout or stderr.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Default)]
pub struct LineSplitter {
    /// The start of a line whose newline has not arrived yet.
    pending: Vec<u8>,
}

impl LineSplitter {
    pub fn is_between_lines(&self) -> bool {
        self.pending.is_empty()
    }

    /// Adds a chunk, and calls `on_line` with each line that it completes, newline included.
    ///
    /// If `on_line` returns `Break`, the rest of the chunk is dropped.
    pub fn push(
        &mut self,
        mut data: &[u8],
        on_line: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        while let Some(newline) = memchr::memchr(b'\n', data)
            && let Some((line, rest)) = data.split_at_checked(newline + 1)
        {
            if self.pending.is_empty() {
                on_line(line)?;
            } else {
                self.pending.extend_from_slice(line);
                self.flush(on_line)?;
            }
            data = rest;
        }

        self.pending.extend_from_slice(data);
        if self.pending.len() > MAX_LINE_BYTES {
            on_line(&self.take_part_of_long_line())?;
        }
        ControlFlow::Continue(())
    }

    /// Calls `on_line` with the unfinished last line, if there is one.
    pub fn flush(&mut self, on_line: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) -> ControlFlow<()> {
        let line = std::mem::take(&mut self.pending);
        if line.is_empty() {
            ControlFlow::Continue(())
        } else {
            on_line(&line)
        }
    }

    /// Splits after whitespace if possible, which keeps secrets and UTF-8 characters in one piece.
    fn take_part_of_long_line(&mut self) -> Vec<u8> {
        let end = match self.pending.iter().rposition(u8::is_ascii_whitespace) {
            Some(whitespace) if whitespace > MAX_LINE_BYTES / 2 => whitespace + 1,
            _ => self.pending.len(),
        };
        let rest = self.pending.split_off(end);
        std::mem::replace(&mut self.pending, rest)
    }
}
