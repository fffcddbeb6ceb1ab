//! A step's masked text on its way to the shim's own streams, as it comes.

use std::borrow::Cow;
use std::io::{BufWriter, Stderr, Stdout, Write};
use std::ops::ControlFlow;

use crate::base::{Size, plain};
use crate::effect::{Ear, Ears};
use crate::engine::Stream;

pub struct Tap {
    ears: Ears,
    /// What the reader may still get. The rest waits for the end, to be cut. `None` sets no bound.
    room: Option<Size>,
    out: BufWriter<Stdout>,
    err: BufWriter<Stderr>,
}

impl Tap {
    pub fn new(ears: Ears, room: Option<Size>) -> Self {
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
            Stream::Out => (self.ears.out, &mut self.out),
            Stream::Err if self.ears.are_joined => (self.ears.err, &mut self.out),
            Stream::Err => (self.ears.err, &mut self.err),
        };
        let clean = |line: &str| plain(line) + if line.ends_with('\n') { "\n" } else { "" };
        let text = match ear {
            Ear::Reader if !self.ears.are_interactive => {
                Cow::Owned(text.split_inclusive('\n').map(clean).collect())
            }
            _ => Cow::Borrowed(text),
        };
        if let Some(room) = self.room.as_mut().filter(|_| ear == Ear::Reader) {
            let need = Size {
                bytes: text.len(),
                lines: text.matches('\n').count(),
            };
            let fits = room.holds(need);
            // Nothing may overtake what is held.
            *room = if fits {
                room.less(need)
            } else {
                Size::default()
            };
            fits.then_some(())?;
        }
        Some(flow(writer.write_all(text.as_bytes())))
    }

    pub(super) fn flush(&mut self) -> ControlFlow<()> {
        flow(self.out.flush().and(self.err.flush()))
    }

    pub(super) fn is_full(&self) -> bool {
        self.room == Some(Size::default())
    }

    /// Gives text that has been cut already to whichever stream has the reader.
    pub(super) fn show(&mut self, text: &str) {
        // A terminal in raw mode does not return to the start of the line by itself.
        let ending = if self.ears.are_interactive {
            "\r\n"
        } else {
            "\n"
        };
        let writer: &mut dyn Write = match self.ears.out {
            Ear::Reader => &mut self.out,
            Ear::Filter | Ear::Program => &mut self.err,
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
