//! Masks a program's stdout and stderr line by line.
//!
//! A secret such as a private key can span lines, so each stream has a masker with its own state.

use std::borrow::Cow;
use std::sync::Arc;

use crate::engine::Stream;
use crate::text::mask::{LineMasker, Masker};

pub struct StreamMasker {
    stdout: LineMasker,
    stderr: LineMasker,
}

impl StreamMasker {
    pub fn new(masker: Arc<Masker>) -> Self {
        Self::for_command(masker, &[])
    }

    /// Also uses the command's `argv` to tell which parts of its stdout are secret.
    pub fn for_command(masker: Arc<Masker>, argv: &[String]) -> Self {
        Self {
            stdout: LineMasker::for_command(masker.clone(), argv),
            stderr: LineMasker::new(masker),
        }
    }

    /// Masks the next line of a stream. The line must not include its newline.
    pub fn line<'a>(&mut self, stream: Stream, line: &'a str) -> Cow<'a, str> {
        match stream {
            Stream::Out => self.stdout.line(line),
            Stream::Err => self.stderr.line(line),
        }
    }
}
