//! One of a child's output streams, as lines of text.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::lines::{Lines, Stream};

/// Stands for a byte that is not UTF-8. It is one byte long, so `wc -c` still counts right.
pub const SUBSTITUTE: char = '\u{1a}';

pub type Take<'a> = dyn FnMut(Stream, &str) -> ControlFlow<()> + Send + 'a;

pub struct Pipe {
    stream: Stream,
    pub buffer: Vec<u8>,
    lines: Lines,
    pub is_open: bool,
}

impl Pipe {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            buffer: vec![0; 32 << 10],
            lines: Lines::default(),
            is_open: true,
        }
    }

    pub fn deliver(
        &mut self,
        count: std::io::Result<usize>,
        take: &mut Take<'_>,
    ) -> ControlFlow<()> {
        let mut take = |line: &[u8]| take(self.stream, &decode(line));
        match self.buffer.get(..count.unwrap_or(0)).unwrap_or_default() {
            [] => {
                self.is_open = false;
                self.lines.flush(&mut take)
            }
            data => self.lines.push(data, &mut take),
        }
    }

    /// Hands over a line that has no newline yet.
    pub fn flush(&mut self, take: &mut Take<'_>) {
        let _ = (self.lines).flush(&mut |line| take(self.stream, &decode(line)));
    }
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| SUBSTITUTE));
    }
    text.into()
}
