//! A step's masked text on its way to the shim's own streams, as it comes.

use std::borrow::Cow;
use std::io::{BufWriter, Stderr, Stdout, Write};
use std::ops::ControlFlow;

use crate::base::{TextSize, plain_line};
use crate::effect::{OutputTarget, OutputTargets};
use crate::engine::Stream;

pub struct StreamWriter {
    ears: OutputTargets,
    /// What the reader may still get. The rest waits for the end, to be cut. `None` sets no bound.
    room: Option<TextSize>,
    out: BufWriter<Stdout>,
    err: BufWriter<Stderr>,
}

impl StreamWriter {
    pub fn new(ears: OutputTargets, room: Option<TextSize>) -> Self {
        let (out, err) = (
            BufWriter::with_capacity(64 << 10, std::io::stdout()),
            BufWriter::new(std::io::stderr()),
        );
        Self {
            ears,
            room,
            out,
            err,
        }
    }

    /// `None` if there is no room for it. Breaks when nobody reads any more.
    pub(super) fn pass(&mut self, stream: Stream, text: &str) -> Option<ControlFlow<()>> {
        let (ear, writer): (_, &mut dyn Write) = match stream {
            Stream::Out => (self.ears.stdout, &mut self.out),
            Stream::Err if self.ears.are_joined => (self.ears.stderr, &mut self.out),
            Stream::Err => (self.ears.stderr, &mut self.err),
        };
        let clean = |line: &str| plain_line(line) + if line.ends_with('\n') { "\n" } else { "" };
        let text = match ear {
            OutputTarget::Reader if !self.ears.are_interactive => {
                Cow::Owned(text.split_inclusive('\n').map(clean).collect())
            }
            _ => Cow::Borrowed(text),
        };
        if let Some(room) = self.room.as_mut().filter(|_| ear == OutputTarget::Reader) {
            let need = TextSize {
                bytes: text.len(),
                lines: text.matches('\n').count(),
            };
            let fits = room.holds(need);
            // Nothing may overtake what is held.
            *room = if fits {
                room.less(need)
            } else {
                TextSize::default()
            };
            fits.then_some(())?;
        }
        Some(flow(writer.write_all(text.as_bytes())))
    }

    pub(super) fn flush(&mut self) -> ControlFlow<()> {
        flow(self.out.flush().and(self.err.flush()))
    }

    pub(super) fn is_full(&self) -> bool {
        self.room == Some(TextSize::default())
    }

    /// Gives text that has been cut already to whichever stream has the reader.
    pub(super) fn show(&mut self, text: &str) {
        // A terminal in raw mode does not return to the start of the line by itself.
        let ending = if self.ears.are_interactive {
            "\r\n"
        } else {
            "\n"
        };
        let writer: &mut dyn Write = match self.ears.stdout {
            OutputTarget::Reader => &mut self.out,
            OutputTarget::Filter | OutputTarget::Program => &mut self.err,
        };
        let _ = text
            .lines()
            .try_for_each(|line| write!(writer, "{line}{ending}"));
        let _ = self.flush();
    }
}

fn flow(written: std::io::Result<()>) -> ControlFlow<()> {
    written.map_or(ControlFlow::Break(()), ControlFlow::Continue)
}
