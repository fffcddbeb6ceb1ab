//! Decodes the body of a log response into lines.
//!
//! Without a TTY, the body is a sequence of frames. Each has an 8-byte header, with the stream in
//! its first byte and the payload's length in its last four. With a TTY, the body is plain text. In
//! both forms each log message starts with a timestamp and a space. The daemon splits a long line
//! into several messages, which are joined again here.

use std::ops::ControlFlow;

use bytes::{Buf, BytesMut};

use super::{LogHandler, LogLine, LogSource};
use crate::engine::lines::{LineSplitter, Stream};

const HEADER_BYTES: usize = 8;
const STDERR_FRAME: u8 = 2;
/// A frame in which the daemon reports that it could not read the log.
const ERROR_FRAME: u8 = 3;
/// The length of `2006-01-02T15:04:05.000000000Z`.
const TIMESTAMP_BYTES: usize = 30;
/// Leaves room for a UTC offset in place of the `Z`, and for the space.
const TIMESTAMP_SEARCH_BYTES: usize = TIMESTAMP_BYTES + 6;
/// The daemon stores a longer line in parts of this size, each with a timestamp.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

pub(super) struct Decoder {
    has_tty: bool,
    /// Received bytes that are not yet a whole frame.
    buffer: BytesMut,
    /// With a TTY, this has all of the output.
    stdout: StreamDecoder,
    stderr: StreamDecoder,
    /// The message of an error frame.
    pub daemon_error: Option<String>,
}

/// Joins the messages of one stream into lines.
struct StreamDecoder {
    stream: Stream,
    lines: LineSplitter,
    /// The timestamp of the current line's first message.
    timestamp: String,
}

impl Decoder {
    pub fn new(source: &LogSource) -> Self {
        Self {
            has_tty: source.has_tty,
            buffer: BytesMut::new(),
            stdout: StreamDecoder::new(Stream::Out),
            stderr: StreamDecoder::new(Stream::Err),
            daemon_error: None,
        }
    }

    /// Decodes a chunk of the body. Returns `Break` if `on_line` does, or at an error frame.
    pub fn push(&mut self, data: &[u8], on_line: &mut LogHandler<'_>) -> ControlFlow<()> {
        if self.has_tty {
            return self
                .stdout
                .lines
                .push(data, &mut |line| emit_tty_line(line, on_line));
        }

        self.buffer.extend_from_slice(data);
        while let Some((frame_type, payload)) = first_frame(&self.buffer) {
            match frame_type {
                STDERR_FRAME => self.stderr.push(payload, on_line)?,
                ERROR_FRAME => {
                    self.daemon_error = Some(String::from_utf8_lossy(payload).trim().to_owned());
                    return ControlFlow::Break(());
                }
                _ => self.stdout.push(payload, on_line)?,
            }
            self.buffer.advance(HEADER_BYTES + payload.len());
        }
        ControlFlow::Continue(())
    }

    /// Passes on the last line of each stream, if that has no newline.
    pub fn finish(mut self, on_line: &mut LogHandler<'_>) {
        if self.has_tty {
            let _ = self
                .stdout
                .lines
                .flush(&mut |line| emit_tty_line(line, on_line));
        } else {
            self.stdout.flush(on_line);
            self.stderr.flush(on_line);
        }
    }
}

/// Returns the type and the payload of the first frame, or `None` if it is incomplete.
fn first_frame(buffer: &[u8]) -> Option<(u8, &[u8])> {
    let (header, rest) = buffer.split_first_chunk::<HEADER_BYTES>()?;
    let [frame_type, _, _, _, length @ ..] = *header;
    let payload = rest.get(..u32::from_be_bytes(length) as usize)?;
    Some((frame_type, payload))
}

impl StreamDecoder {
    fn new(stream: Stream) -> Self {
        Self {
            stream,
            lines: LineSplitter::default(),
            timestamp: String::new(),
        }
    }

    fn push(&mut self, message: &[u8], on_line: &mut LogHandler<'_>) -> ControlFlow<()> {
        let (timestamp, text) = split_timestamp(message);
        if self.lines.is_between_lines() {
            timestamp.clone_into(&mut self.timestamp);
        }
        self.lines.push(text, &mut |line| {
            emit(self.stream, &self.timestamp, line, on_line)
        })
    }

    fn flush(&mut self, on_line: &mut LogHandler<'_>) {
        let _ = self
            .lines
            .flush(&mut |line| emit(self.stream, &self.timestamp, line, on_line));
    }
}

/// Passes on a line of TTY output, without the timestamps in the middle of a long one.
fn emit_tty_line(line: &[u8], on_line: &mut LogHandler<'_>) -> ControlFlow<()> {
    let (timestamp, mut rest) = split_timestamp(line);
    let mut text = Vec::with_capacity(rest.len());
    while let Some((part, next_message)) = rest.split_at_checked(MAX_MESSAGE_BYTES) {
        text.extend_from_slice(part);
        (_, rest) = split_timestamp(next_message);
    }
    text.extend_from_slice(rest);
    emit(Stream::Out, timestamp, &text, on_line)
}

fn emit(stream: Stream, time: &str, text: &[u8], on_line: &mut LogHandler<'_>) -> ControlFlow<()> {
    on_line(LogLine {
        stream,
        time,
        text: &String::from_utf8_lossy(text),
    })
}

/// Splits a message into its timestamp and its text. The timestamp is empty if there is none.
fn split_timestamp(message: &[u8]) -> (&str, &[u8]) {
    let start = message.get(..TIMESTAMP_SEARCH_BYTES).unwrap_or(message);
    if let Some(space) = memchr::memchr(b' ', start)
        && let Some((first_word, [_space, text @ ..])) = message.split_at_checked(space)
        && looks_like_timestamp(first_word)
        && let Ok(timestamp) = str::from_utf8(first_word)
    {
        return (timestamp, text);
    }
    ("", message)
}

/// Whether a word has the separators of `YYYY-MM-DDThh:`.
fn looks_like_timestamp(word: &[u8]) -> bool {
    matches!(
        word,
        [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', ..]
    )
}
