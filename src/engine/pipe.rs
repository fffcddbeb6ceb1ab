//! Turns the bytes from a child's stdout or stderr into lines of text.

use std::borrow::Cow;
use std::io;
use std::ops::ControlFlow;

use super::lines::{LineSplitter, Stream};

/// Replaces a byte that is not valid UTF-8. It is one byte long, so `wc -c` still counts correctly.
pub const SUBSTITUTE: char = '\u{1a}';
const BUFFER_BYTES: usize = 32 << 10;

/// Receives each line of a child's output, with its newline. `Break` stops the reading.
pub type LineHandler<'a> = dyn FnMut(Stream, &str) -> ControlFlow<()> + Send + 'a;

/// The state of reading one stream. The caller reads into `buffer`, and then calls [`Self::deliver`].
pub struct Pipe {
    stream: Stream,
    pub buffer: Vec<u8>,
    lines: LineSplitter,
    pub is_open: bool,
}

impl Pipe {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            buffer: vec![0; BUFFER_BYTES],
            lines: LineSplitter::default(),
            is_open: true,
        }
    }

    /// Passes on the lines that a read into the buffer has completed.
    ///
    /// An empty or failed read closes the pipe, and passes on its unfinished last line.
    pub fn deliver(
        &mut self,
        bytes_read: io::Result<usize>,
        on_line: &mut LineHandler<'_>,
    ) -> ControlFlow<()> {
        let data = self
            .buffer
            .get(..bytes_read.unwrap_or(0))
            .unwrap_or_default();
        if data.is_empty() {
            self.is_open = false;
            return self.flush(on_line);
        }
        self.lines
            .push(data, &mut |line| on_line(self.stream, &decode(line)))
    }

    /// Passes on a line that has no newline yet.
    pub fn flush(&mut self, on_line: &mut LineHandler<'_>) -> ControlFlow<()> {
        self.lines
            .flush(&mut |line| on_line(self.stream, &decode(line)))
    }
}

/// Decodes UTF-8, with one [`SUBSTITUTE`] for each invalid byte.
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
