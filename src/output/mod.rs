//! The output of a step: masked, then filtered, then cut to the reader's budget.
//!
//! A verb writes its text to an [`Output`]. Each line is masked, and then goes where the step's
//! pipes and redirections send it:
//!
//! - through the filters (`| grep …`) into the *piped* buffer, or into a file (`> FILE`);
//! - past the filters into the *aside* buffer, as stderr does by default;
//! - nowhere (`>/dev/null`).
//!
//! A third buffer holds dtool's *notes*, which no redirection hides. In the shim, a
//! [`StreamWriter`] prints the text as it arrives, and the buffers get only what exceeds its budget.
//!
//! When the step ends, each buffer becomes an [`OutputPart`]. [`fit_to_budget`] joins the parts of
//! all steps into one reply. Wherever it cuts, it names a command that prints the omitted text.

mod budget;
mod buffer;
mod finish;
mod head_tail;
mod long_running;
mod redirect;
mod rerun;
mod spool;
mod store;
mod stream_masker;
mod stream_writer;
mod test_results;

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use crate::base::TextSize;
use crate::engine::{DirectOutput, Stream};
use crate::syntax::{Pipeline, Routing, Sink};
use crate::text::filter::Chain;
use crate::text::mask::Masker;
pub use budget::{OutputPart, fit_to_budget};
use buffer::{Buffer, Buffers};
pub use finish::StepResult;
pub use redirect::OutputRedirect;
pub use store::OutputStore;
use store::{LiveOutput, PendingOutput};
pub use stream_masker::StreamMasker;
pub use stream_writer::StreamWriter;

/// The shell redirections that leave just one of a command's streams.
const ONLY_STDOUT: &str = " 2>/dev/null";
const ONLY_STDERR: &str = " 2>&1 >/dev/null";

/// How the reader can get the text that is cut from a step's output.
#[derive(Clone, Copy)]
pub enum Overflow<'a> {
    /// By running the step again. This suits only a line that changes nothing.
    Rerun,
    /// With `docker output ID`, which reads it from this store.
    Save(&'a OutputStore),
    /// Not at all.
    Drop,
}

/// Collects the output of one step.
pub struct Output {
    routing: Routing,
    /// The argv of the docker command, followed by the argv of each filter.
    stages: Vec<Vec<String>>,
    masker: Arc<Masker>,
    stream_masker: StreamMasker,
    filters: Chain,
    /// `Break` once the filters want no more input, as `head` does.
    filter_flow: ControlFlow<()>,
    buffers: Buffers,
    can_rerun: bool,
    store: Option<OutputStore>,
    /// Receives the filters' output in place of the piped buffer.
    redirect: Option<OutputRedirect>,
    stream_writer: Option<StreamWriter>,
    /// Where all of the text is saved, once the step has moved to the background.
    live: Option<Arc<LiveOutput>>,
    /// This is the half that goes on in the background, not the one that replies.
    is_background: bool,
    /// The text is a terse view, not docker's own.
    is_terse: bool,
    has_error_message: bool,
}

impl Output {
    /// `limit` is the most that a reply can show. `jq_worker` is the program that runs `jq` filters.
    pub fn new(
        step: &Pipeline,
        masker: Arc<Masker>,
        limit: TextSize,
        jq_worker: &Path,
        overflow: Overflow<'_>,
    ) -> Self {
        let store = match overflow {
            Overflow::Save(store) => Some(store.clone()),
            Overflow::Rerun | Overflow::Drop => None,
        };
        Self {
            routing: step.routing,
            stages: step.stages.clone(),
            stream_masker: StreamMasker::for_command(masker.clone(), docker_argv(&step.stages)),
            masker,
            filters: Chain::new(&step.filters, jq_worker),
            filter_flow: ControlFlow::Continue(()),
            buffers: Buffers::new(limit, store.is_some()),
            can_rerun: matches!(overflow, Overflow::Rerun),
            store,
            redirect: None,
            stream_writer: None,
            live: None,
            is_background: false,
            is_terse: false,
            has_error_message: false,
        }
    }

    /// Sends the end of the step's pipe to a file, and not to the reader.
    pub fn redirect(&mut self, redirect: OutputRedirect) {
        self.redirect = Some(redirect);
    }

    /// Prints the text as it arrives, for as long as the writer's budget lasts.
    pub fn stream_to(&mut self, writer: StreamWriter) {
        self.stream_writer = Some(writer);
    }

    /// Flushes the stream writer, if there is one. Returns `Break` when nobody reads it any more.
    pub fn flush(&mut self) -> ControlFlow<()> {
        match &mut self.stream_writer {
            Some(writer) => writer.flush(),
            None => ControlFlow::Continue(()),
        }
    }

    /// Returns the file that the docker CLI can write to by itself.
    ///
    /// Returns `None` unless stdout is redirected, with no filter or masking in between.
    pub fn direct_output(&self) -> Option<DirectOutput> {
        let redirect = self.redirect.as_ref()?;
        if redirect.is_masked || self.stages.len() != 1 || self.routing.stdout != Sink::Pipe {
            return None;
        }
        Some(DirectOutput {
            file: redirect.file(),
            with_stderr: self.routing.stderr == Sink::Pipe,
        })
    }

    /// Declares that a program's text follows. It may be a test run, whose results must survive a cut.
    pub fn expect_program_output(&mut self) {
        self.buffers.piped.text.track_test_results();
        self.buffers.aside.text.track_test_results();
    }

    pub fn masker(&self) -> Arc<Masker> {
        self.masker.clone()
    }

    /// Switches to a masker that knows the secrets found since the step began.
    pub fn set_masker(&mut self, masker: Arc<Masker>) {
        self.stream_masker = StreamMasker::for_command(masker.clone(), docker_argv(&self.stages));
        self.masker = masker;
    }

    /// Masks and writes one line of a program's text, including its newline if it has one.
    ///
    /// Data that goes to a file is not masked. Returns `Break` when no more text is wanted.
    pub fn write(&mut self, stream: Stream, line: &str) -> ControlFlow<()> {
        if self.sink(stream) == Sink::Pipe
            && let Some(redirect) = &mut self.redirect
            && !redirect.is_masked
        {
            redirect.check_is_text(line);
            return self.write_masked(stream, line);
        }

        let content = line.strip_suffix('\n').unwrap_or(line);
        match self.stream_masker.line(stream, content) {
            // Most lines hold no secret, and need no copy.
            Cow::Borrowed(unchanged) if std::ptr::eq(unchanged, content) => {
                self.write_masked(stream, line)
            }
            masked => {
                let newline = if line.ends_with('\n') { "\n" } else { "" };
                self.write_masked(stream, &format!("{masked}{newline}"))
            }
        }
    }

    /// Writes text that the caller has masked, as it must when it interleaves several sources.
    ///
    /// Returns `Break` when no more text is wanted.
    pub fn write_masked(&mut self, stream: Stream, text: &str) -> ControlFlow<()> {
        if let Some(writer) = &mut self.stream_writer
            && let Some(flow) = writer.try_write(stream, text)
        {
            return flow;
        }
        match self.sink(stream) {
            Sink::Pipe if self.filter_flow.is_continue() => {
                let mut pipe_end = PipeEnd {
                    is_discarded: self.routing.discard_result,
                    redirect: self.redirect.as_mut(),
                    buffer: &mut self.buffers.piped,
                };
                let mut emit = |filtered: &str| pipe_end.push(filtered);
                self.filter_flow = self.filters.write(text, &mut emit);
            }
            Sink::Reader => self.buffers.aside.push(text),
            Sink::Pipe | Sink::Null => {}
        }
        self.filter_flow
    }

    /// Returns where the step's redirections send a stream.
    pub fn sink(&self, stream: Stream) -> Sink {
        match stream {
            Stream::Out => self.routing.stdout,
            Stream::Err => self.routing.stderr,
        }
    }

    /// Prints lines of a terse view on stdout.
    pub fn print(&mut self, text: impl AsRef<str>) {
        self.print_to(Stream::Out, text.as_ref());
    }

    /// Prints lines of a terse view.
    pub fn print_to(&mut self, stream: Stream, text: &str) {
        self.is_terse = true;
        self.write_lines(stream, text);
    }

    /// Prints what went wrong on the step's stderr.
    pub fn print_error(&mut self, text: impl ToString) {
        self.has_error_message = true;
        self.write_lines(Stream::Err, &text.to_string());
    }

    /// Adds a line that the reader gets despite any redirection: that something was cut short or refused.
    pub fn note(&mut self, text: impl AsRef<str>) {
        self.push_note(text.as_ref().trim_end());
    }

    /// Saves masked lines that the reply only summarizes, and returns the command that prints them.
    ///
    /// Returns `None` if there are no lines or they cannot be saved.
    pub fn save_lines(&self, lines: &[&str], status: i32) -> Option<String> {
        let store = self.store.as_ref()?;
        if lines.is_empty() {
            return None;
        }
        let text = lines.join("\n") + "\n";
        let pending = PendingOutput::from_text(store, status, &text);
        pending.save().ok().map(str::to_owned)
    }

    /// Writes the saved text of an earlier command to the streams that it came from.
    pub fn replay(&mut self, stdout: &str, stderr: &str) {
        self.expect_program_output();
        let _ = self.write_masked(Stream::Out, stdout);
        let _ = self.write_masked(Stream::Err, stderr);
    }

    fn write_lines(&mut self, stream: Stream, text: &str) {
        for line in text.lines() {
            let _ = self.write(stream, &format!("{line}\n"));
        }
    }

    fn push_note(&mut self, text: &str) {
        self.buffers.notes.push(&self.masker.text(text));
        self.buffers.notes.end_line();
    }

    fn has_filters(&self) -> bool {
        self.stages.len() > 1
    }
}

/// Receives the output of the last filter.
struct PipeEnd<'a> {
    is_discarded: bool,
    redirect: Option<&'a mut OutputRedirect>,
    buffer: &'a mut Buffer,
}

impl PipeEnd<'_> {
    fn push(&mut self, text: &str) {
        if self.is_discarded {
            return;
        }
        match &mut self.redirect {
            Some(redirect) => redirect.push(text),
            None => self.buffer.push(text),
        }
    }
}

/// Masking needs the argv, since a query in it may name the columns of rows that have no header.
fn docker_argv(stages: &[Vec<String>]) -> &[String] {
    stages.first().map_or(&[], Vec::as_slice)
}

fn no_filters() -> Chain {
    Chain::new(&[], Path::new(""))
}
