//! Masks a program's two streams, each of which may be in the middle of a secret of its own.

use std::borrow::Cow;
use std::sync::Arc;

use crate::engine::Stream;
use crate::text::mask::{LineMasker, Masker};

pub struct StreamMasker {
    out: LineMasker,
    err: LineMasker,
}

impl StreamMasker {
    pub fn new(masker: Arc<Masker>) -> Self {
        Self::for_command(masker, &[])
    }

    pub fn for_command(masker: Arc<Masker>, argv: &[String]) -> Self {
        Self {
            out: LineMasker::for_command(masker.clone(), argv),
            err: LineMasker::new(masker),
        }
    }

    pub fn line<'a>(&mut self, stream: Stream, line: &'a str) -> Cow<'a, str> {
        match stream {
            Stream::Out => self.out.line(line),
            Stream::Err => self.err.line(line),
        }
    }
}
