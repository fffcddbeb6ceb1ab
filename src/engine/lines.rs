//! Whole lines out of a stream that arrives in arbitrary pieces.

use std::ops::ControlFlow;

/// A longer line is handed over in parts, so that output without newlines cannot fill memory.
pub const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Default)]
pub struct Lines {
    pending: Vec<u8>,
}

impl Lines {
    pub fn is_between_lines(&self) -> bool {
        self.pending.is_empty()
    }

    /// Calls `take` with each finished line, newline included.
    pub fn push(
        &mut self,
        mut data: &[u8],
        take: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        while let Some((line, rest)) =
            memchr::memchr(b'\n', data).and_then(|end| data.split_at_checked(end + 1))
        {
            if self.pending.is_empty() {
                take(line)?;
            } else {
                self.pending.extend_from_slice(line);
                self.flush(take)?;
            }
            data = rest;
        }
        self.pending.extend_from_slice(data);
        if self.pending.len() > MAX_LINE_BYTES {
            // Parting after a blank keeps words, and so secrets and characters, in one piece.
            let blank = self
                .pending
                .iter()
                .rposition(u8::is_ascii_whitespace)
                .filter(|at| *at > MAX_LINE_BYTES / 2);
            let rest = self
                .pending
                .split_off(blank.map_or(self.pending.len(), |at| at + 1));
            take(&std::mem::replace(&mut self.pending, rest))?;
        }
        ControlFlow::Continue(())
    }

    /// Hands over a last line that has no newline.
    pub fn flush(&mut self, take: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) -> ControlFlow<()> {
        let line = std::mem::take(&mut self.pending);
        if line.is_empty() {
            ControlFlow::Continue(())
        } else {
            take(&line)
        }
    }
}
