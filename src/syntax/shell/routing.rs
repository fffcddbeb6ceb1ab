//! Where a step's stdout and stderr go, after its redirections are applied.

use super::token::StreamRedirect;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Routing {
    pub stdout: Sink,
    pub stderr: Sink,
    /// The output of the filters goes to /dev/null.
    pub discard_result: bool,
}

/// The destination of one stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sink {
    /// Through the step's filters, and then to its file or to the reader.
    Pipe,
    /// Straight to the reader, bypassing the filters and the file.
    Reader,
    Null,
}

impl Default for Routing {
    fn default() -> Self {
        Self {
            stdout: Sink::Pipe,
            stderr: Sink::Reader,
            discard_result: false,
        }
    }
}

impl Routing {
    pub(super) fn apply(&mut self, redirect: StreamRedirect) {
        match redirect {
            StreamRedirect::StdoutToNull => self.stdout = Sink::Null,
            StreamRedirect::StderrToNull => self.stderr = Sink::Null,
            StreamRedirect::StderrToStdout => self.stderr = self.stdout,
            StreamRedirect::StdoutToStderr => self.stdout = self.stderr,
        }
    }

    /// Applies `> FILE`.
    pub(super) fn redirect_stdout_to_file(&mut self) {
        // An earlier `2>&1` pointed stderr at the reader, so it does not follow stdout to the file.
        if self.stderr == Sink::Pipe {
            self.stderr = Sink::Reader;
        }
        self.stdout = Sink::Pipe;
    }
}
