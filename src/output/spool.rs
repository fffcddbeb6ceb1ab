//! A temporary copy of one output stream, from which the stream can be saved later.

use std::io::{self, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;

use crate::base::byte_prefix;

/// How much of the start of a stream is saved.
pub const MAX_STREAM_BYTES: usize = 8_000_000;
/// More than this moves to a file that has no name, and so disappears with the process.
const MAX_MEMORY_BYTES: usize = 64 << 10;
/// Of a stream that exceeds `MAX_STREAM_BYTES`, at least this much of the end is retained too.
const MIN_TAIL_BYTES: usize = 64 << 10;

/// The start of a stream, and the end of what did not fit. The text is masked already.
#[derive(Debug)]
pub struct Spool {
    /// After a failed write this holds the error, which [`Self::copy_to`] reports.
    file: io::Result<BufWriter<SpooledTempFile>>,
    stored_bytes: usize,
    overflow_bytes: usize,
    line_count: usize,
    is_mid_line: bool,
    /// The end of the overflow.
    tail: String,
}

impl Spool {
    pub fn new() -> Self {
        Self {
            file: Ok(BufWriter::new(tempfile::spooled_tempfile(MAX_MEMORY_BYTES))),
            stored_bytes: 0,
            overflow_bytes: 0,
            line_count: 0,
            is_mid_line: false,
            tail: String::new(),
        }
    }

    pub fn push(&mut self, text: &str) {
        let fitting = if self.overflow_bytes == 0 {
            byte_prefix(text, MAX_STREAM_BYTES.saturating_sub(self.stored_bytes))
        } else {
            ""
        };
        self.store(fitting);

        let overflow = text.get(fitting.len()..).unwrap_or_default();
        self.overflow_bytes += overflow.len();
        self.tail += overflow;
        // The tail may grow to twice its size, so that it is not shifted for each line.
        if self.tail.len() > 2 * MIN_TAIL_BYTES {
            let excess = self.tail.len() - MIN_TAIL_BYTES;
            self.tail.drain(..self.tail.floor_char_boundary(excess));
        }
    }

    /// Ends the last stored line, if it has no newline yet.
    pub fn end_line(&mut self) {
        if self.is_mid_line {
            self.store("\n");
        }
    }

    /// Returns how many bytes [`Self::copy_to`] writes.
    pub fn stored_bytes(&self) -> usize {
        self.stored_bytes
    }

    /// Returns how many bytes arrived past the limit.
    pub fn overflow_bytes(&self) -> usize {
        self.overflow_bytes
    }

    pub fn total_bytes(&self) -> usize {
        self.stored_bytes + self.overflow_bytes
    }

    /// Returns the number of newlines in the stored text.
    pub fn line_count(&self) -> usize {
        self.line_count
    }

    /// Returns what follows the stored text: all of the overflow, or else a notice and its last lines.
    pub fn tail_text(&self) -> String {
        if self.tail.len() == self.overflow_bytes {
            return self.tail.clone();
        }
        let whole_lines = self.tail.split_once('\n').map_or("", |(_, lines)| lines);
        let lost_bytes = self.overflow_bytes - whole_lines.len();
        format!("\n[{lost_bytes} bytes were not saved]\n{whole_lines}")
    }

    /// Writes the stored text to `target`. More text can be pushed afterwards.
    pub fn copy_to(&mut self, target: &mut impl Write) -> io::Result<()> {
        let writer = match &mut self.file {
            Ok(writer) => writer,
            Err(error) => return Err(io::Error::other(error.to_string())),
        };
        writer.flush()?;
        let file = writer.get_mut();
        file.rewind()?;
        let copied = io::copy(file, target);
        file.seek(io::SeekFrom::End(0))?;
        copied.map(drop)
    }

    fn store(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.stored_bytes += text.len();
        self.line_count += memchr::memchr_iter(b'\n', text.as_bytes()).count();
        self.is_mid_line = !text.ends_with('\n');
        if let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.file = Err(error);
        }
    }
}
