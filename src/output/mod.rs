//! The way of a command's text: masked, then filtered, then bounded.

mod budget;
mod clip;
mod failures;
mod redirect;
mod repeat;
mod store;
mod stream_writer;
mod streams;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use crate::base::TextSize;
use crate::engine::{DirectOutput, Stream};
use crate::syntax::{Pipeline, Routing, Sink};
use crate::text::filter::Chain;
use crate::text::mask::Masker;
use budget::Rest;
pub use budget::{OutputPart, fit_to_budget};
use clip::Clip;
pub use redirect::OutputRedirect;
pub use store::OutputStore;
use store::{Draft, LiveOutput, Spool};
pub use stream_writer::StreamWriter;
pub use streams::StreamMasker;

const STDOUT_ALONE: &str = " 2>/dev/null";
const STDERR_ALONE: &str = " 2>&1 >/dev/null";

/// How the reader can get what is cut from a step's text.
#[derive(Clone, Copy)]
pub enum Overflow<'a> {
    /// By running it again, which suits only a line that changes nothing.
    Rerun,
    Save(&'a OutputStore),
    Drop,
}

/// Text on its way to the reader, with a copy where it may have to be kept.
struct Outlet {
    clip: Clip,
    spool: Option<Spool>,
}

impl Outlet {
    fn push(&mut self, text: &str) {
        self.clip.push(text);
        self.spool.iter_mut().for_each(|spool| spool.push(text));
    }

    fn end_line(&mut self) {
        self.clip.close();
        self.spool.iter_mut().for_each(Spool::end_line);
    }

    fn kept_lines(&self) -> usize {
        self.spool.as_ref().map_or(0, |spool| spool.lines)
    }
}

pub struct Output {
    routing: Routing,
    stages: Vec<Vec<String>>,
    masker: Arc<Masker>,
    mask: StreamMasker,
    chain: Chain,
    flow: ControlFlow<()>,
    piped: Outlet,
    aside: Outlet,
    notes: Outlet,
    may_repeat: bool,
    store: Option<OutputStore>,
    diversion: Option<OutputRedirect>,
    stream_to: Option<StreamWriter>,
    /// Where all of the text is kept, once the step outlasts its call.
    live: Option<Arc<LiveOutput>>,
    /// This is the part that goes on after the call.
    is_keeper: bool,
    is_terse: bool,
    is_explained: bool,
}

/// What a step leaves.
pub struct StepResult {
    pub parts: Vec<OutputPart>,
    pub status: i32,
    /// The text says what went wrong, so the status would add nothing.
    pub is_explained: bool,
}

/// A query in it may name the columns of rows that come with no header.
fn argv(stages: &[Vec<String>]) -> &[String] {
    stages.first().map_or(&[], Vec::as_slice)
}

impl Output {
    pub fn new(
        step: &Pipeline,
        masker: Arc<Masker>,
        room: TextSize,
        worker: &Path,
        recourse: Overflow<'_>,
    ) -> Self {
        let store = match recourse {
            Overflow::Save(store) => Some(store.clone()),
            Overflow::Rerun | Overflow::Drop => None,
        };
        let channel = || Outlet {
            clip: Clip::new(room),
            spool: store.is_some().then(Spool::new),
        };
        Self {
            routing: step.routing,
            stages: step.stages.clone(),
            mask: StreamMasker::for_command(masker.clone(), argv(&step.stages)),
            masker,
            chain: Chain::new(&step.filters, worker),
            flow: ControlFlow::Continue(()),
            piped: channel(),
            aside: channel(),
            notes: channel(),
            may_repeat: matches!(recourse, Overflow::Rerun),
            store,
            diversion: None,
            stream_to: None,
            live: None,
            is_keeper: false,
            is_terse: false,
            is_explained: false,
        }
    }

    pub fn redirect(&mut self, diversion: OutputRedirect) {
        self.diversion = Some(diversion);
    }

    pub fn stream_to(&mut self, tap: StreamWriter) {
        self.stream_to = Some(tap);
    }

    /// Breaks when nobody reads the tap any more.
    pub fn flush(&mut self) -> ControlFlow<()> {
        self.stream_to
            .as_mut()
            .map_or(ControlFlow::Continue(()), StreamWriter::flush)
    }

    /// Whether the tap has no room, so that text waits for the step's end.
    pub fn is_holding(&self) -> bool {
        self.stream_to.as_ref().is_some_and(StreamWriter::is_full)
    }

    /// Shows what waits, cut to `room`, while the step goes on through a fresh tap.
    pub async fn flush_page(&mut self, fresh: StreamWriter, room: TextSize, status: i32) {
        let mut page = self.blank();
        for (held, blank) in [
            (&mut self.piped, &mut page.piped),
            (&mut self.aside, &mut page.aside),
        ] {
            blank.spool = held.spool.as_ref().map(|_| Spool::new());
            blank.clip = Clip::new(room);
            std::mem::swap(held, blank);
        }
        page.notes = Outlet {
            clip: Clip::new(room),
            spool: page.piped.spool.as_ref().map(|_| Spool::new()),
        };
        let text = fit_to_budget(&Box::pin(page.finish(status)).await.parts, room);
        self.stream_to
            .replace(fresh)
            .iter_mut()
            .for_each(|tap| tap.show(&text));
        self.expect_program_output();
    }

    /// The file that a CLI can write to by itself, since no filter stands between.
    pub fn direct_output(&self) -> Option<DirectOutput> {
        let diversion = self.diversion.as_ref().filter(|it| !it.is_masked)?;
        (self.stages.len() == 1 && self.routing.stdout == Sink::Pipe).then(|| DirectOutput {
            file: diversion.file(),
            with_stderr: self.routing.stderr == Sink::Pipe,
        })
    }

    /// The text may be that of a test run, whose results a cut should keep.
    pub fn expect_program_output(&mut self) {
        for outlet in [&mut self.piped, &mut self.aside] {
            outlet.clip.failures.get_or_insert_default();
        }
    }

    /// Returns the output that takes the rest of the step's text and keeps all of it, with the command that gives that.
    /// This one is left with what there is so far.
    pub fn hand_over(&mut self) -> Option<(Self, String)> {
        let live = Arc::new(self.store.as_ref()?.begin().ok()?);
        let answer = Self {
            live: Some(live.clone()),
            ..self.blank()
        };
        let command = format!("docker output {}", live.id);
        let mut keeper = std::mem::replace(self, answer);
        (keeper.live, keeper.is_keeper) = (Some(live), true);
        keeper.save_so_far();
        if let Some(name) = keeper.diversion.as_ref().and_then(OutputRedirect::name) {
            self.note(format!("[{name} is written only if the command succeeds]"));
        }
        Some((keeper, command))
    }

    /// One with the text that shows so far, and with no filter, file or copy.
    fn blank(&self) -> Self {
        let shown = |outlet: &Outlet| Outlet {
            clip: outlet.clip.clone(),
            spool: None,
        };
        Self {
            routing: self.routing,
            stages: self.stages.iter().take(1).cloned().collect(),
            masker: self.masker(),
            mask: StreamMasker::new(self.masker()),
            chain: Chain::new(&[], Path::new("")),
            flow: ControlFlow::Continue(()),
            piped: shown(&self.piped),
            aside: shown(&self.aside),
            notes: shown(&self.notes),
            may_repeat: false,
            store: self.store.clone(),
            diversion: None,
            stream_to: None,
            live: None,
            is_keeper: false,
            is_terse: false,
            is_explained: self.is_explained,
        }
    }

    pub fn bytes_seen(&self) -> usize {
        let spools = self.piped.spool.iter().chain(&self.aside.spool);
        spools.map(Spool::bytes_seen).sum()
    }

    pub fn save_so_far(&mut self) {
        save(
            self.live.as_deref(),
            None,
            [&mut self.piped, &mut self.aside, &mut self.notes],
        );
    }

    pub fn masker(&self) -> Arc<Masker> {
        self.masker.clone()
    }

    /// Takes up secrets that were learned since the step began.
    pub fn set_masker(&mut self, masker: Arc<Masker>) {
        self.mask = StreamMasker::for_command(masker.clone(), argv(&self.stages));
        self.masker = masker;
    }

    /// One line of a program's own text, with its newline if it has one.
    pub fn write(&mut self, stream: Stream, line: &str) -> ControlFlow<()> {
        let is_piped = self.sink(stream) == Sink::Pipe;
        if let Some(data) = self
            .diversion
            .as_mut()
            .filter(|it| is_piped && !it.is_masked)
        {
            data.check(line);
            return self.write_masked(stream, line);
        }
        let (text, newline) = line
            .strip_suffix('\n')
            .map_or((line, ""), |text| (text, "\n"));
        match self.mask.line(stream, text) {
            std::borrow::Cow::Borrowed(same) if std::ptr::eq(same, text) => {
                self.write_masked(stream, line)
            }
            masked => self.write_masked(stream, &format!("{masked}{newline}")),
        }
    }

    /// For text that the caller has masked, as it must when several sources take turns.
    pub fn write_masked(&mut self, stream: Stream, text: &str) -> ControlFlow<()> {
        if let Some(flow) = self
            .stream_to
            .as_mut()
            .and_then(|tap| tap.pass(stream, text))
        {
            return flow;
        }
        match self.sink(stream) {
            Sink::Pipe if self.flow.is_continue() => {
                let (piped, diversion) = (&mut self.piped, &mut self.diversion);
                let discard = self.routing.discard_result;
                self.flow =
                    (self.chain).write(text, &mut |text| pass(text, discard, diversion, piped));
            }
            Sink::Aside => self.aside.push(text),
            Sink::Pipe | Sink::Null => {}
        }
        self.flow
    }

    pub fn sink(&self, stream: Stream) -> Sink {
        if stream == Stream::Out {
            self.routing.stdout
        } else {
            self.routing.stderr
        }
    }

    fn write_all(&mut self, stream: Stream, text: &str) {
        for line in text.lines() {
            let _ = self.write(stream, &format!("{line}\n"));
        }
    }

    /// Lines of a terse view.
    pub fn print(&mut self, text: impl AsRef<str>) {
        self.print_to(Stream::Out, text.as_ref());
    }

    pub fn print_to(&mut self, stream: Stream, text: &str) {
        self.is_terse = true;
        self.write_all(stream, text);
    }

    /// What went wrong, on the step's stderr.
    pub fn print_error(&mut self, text: impl ToString) {
        self.is_explained = true;
        self.write_all(Stream::Err, &text.to_string());
    }

    /// What the reader must know whatever the redirections: that something was cut short or refused.
    pub fn note(&mut self, text: impl AsRef<str>) {
        self.notes.push(&self.masker.text(text.as_ref().trim_end()));
        self.notes.end_line();
    }

    /// Keeps masked lines that the answer only sums up, and gives the command that returns them.
    pub fn save_lines(&self, lines: &[&str], status: i32) -> Option<String> {
        let store = self.store.as_ref().filter(|_| !lines.is_empty())?;
        let draft = Draft::of_text(store, status, &(lines.join("\n") + "\n"));
        draft.command().ok().map(str::to_owned)
    }

    /// Gives an earlier command's text on the streams that it had.
    pub fn replay(&mut self, stdout: &str, stderr: &str) {
        self.expect_program_output();
        let _ = self.write_masked(Stream::Out, stdout);
        let _ = self.write_masked(Stream::Err, stderr);
    }

    pub async fn finish(mut self, mut status: i32) -> StepResult {
        let _ = self.flush();
        let repeats = self.may_repeat.then(|| self.repeats());
        let (chain, mut piped, discard) = (self.chain, self.piped, self.routing.discard_result);
        let (mut diversion, has_filters) = (self.diversion, self.stages.len() > 1);
        let drain = move || {
            let end = chain.finish(&mut |text| pass(text, discard, &mut diversion, &mut piped));
            (end, piped, diversion)
        };
        // A sort or a jq can take a while.
        let drained = if has_filters {
            crate::base::run_blocking(drain).await
        } else {
            Ok(drain())
        };
        let Ok((end, mut piped, diversion)) = drained else {
            return StepResult {
                parts: vec![OutputPart::note(
                    "a filter failed",
                    TextSize {
                        bytes: 100,
                        lines: 1,
                    },
                )],
                status: 1,
                is_explained: true,
            };
        };
        if has_filters {
            // A filter must not make half of the data pass for the whole.
            if status == 0 || diversion.is_none() {
                status = end.status;
            }
            self.aside.end_line();
            self.aside.push(&self.masker.text(&end.stderr));
        }
        let mut notes = Vec::new();
        match diversion {
            Some(data) if status == 0 => match data.finish().await {
                Ok(done) => notes.push(done),
                Err(error) => {
                    status = 1;
                    notes.push(error.to_string());
                }
            },
            Some(data) => {
                let (text, fate) = data.abandon();
                let mut mask = StreamMasker::for_command(self.masker.clone(), argv(&self.stages));
                for line in text.lines() {
                    piped.push(&format!("{}\n", mask.line(Stream::Out, line)));
                }
                notes.push(fate);
            }
            None => {}
        }
        for note in notes {
            self.notes.push(&self.masker.text(&note));
            self.notes.end_line();
        }
        piped.clip.close();
        self.aside.end_line();
        let mut channels = [piped, self.aside, self.notes];
        let live = self.live.as_deref();
        save(
            live.filter(|_| self.is_keeper),
            Some(status),
            channels.each_mut(),
        );
        let rests = match (repeats, &self.store) {
            (Some(repeats), _) => repeats,
            (None, Some(store)) => kept_rests(store, status, live, &mut channels),
            (None, None) => [const { Rest::Unavailable }; 3],
        };
        let part = |(Outlet { clip, .. }, rest)| OutputPart { clip, rest };
        StepResult {
            parts: channels.into_iter().zip(rests).map(part).collect(),
            status,
            is_explained: self.is_explained && self.routing.stderr != Sink::Null && !has_filters,
        }
    }
}

/// The end of the pipe.
fn pass(text: &str, discard: bool, diversion: &mut Option<OutputRedirect>, piped: &mut Outlet) {
    match diversion {
        _ if discard => {}
        Some(data) => data.push(text),
        None => piped.push(text),
    }
}

fn save(live: Option<&LiveOutput>, status: Option<i32>, outlets: [&mut Outlet; 3]) {
    let mut spools = Vec::from_iter(outlets.into_iter().filter_map(|it| it.spool.as_mut()));
    if let Some(Err(error)) = live.map(|live| live.save(status, &mut spools)) {
        tracing::error!("a command's output is not saved: {error}");
    }
}

/// What is kept has been through the step's filters, so a page needs none of them. The notes follow stderr.
fn kept_rests(
    store: &OutputStore,
    status: i32,
    live: Option<&LiveOutput>,
    channels: &mut [Outlet; 3],
) -> [Rest; 3] {
    let [_, stderr_lines, note_lines] = channels.each_ref().map(Outlet::kept_lines);
    let spools = channels.iter_mut().filter_map(|it| it.spool.take());
    let draft = Draft::new(store, status, spools.collect());
    let draft = Arc::new(draft.saved_as(live.map(|live| live.id.as_str())));
    let stdout_alone = match stderr_lines + note_lines {
        0 if live.is_none() => "",
        _ => STDOUT_ALONE,
    };
    [
        (stdout_alone, 0),
        (STDERR_ALONE, 0),
        (STDERR_ALONE, stderr_lines),
    ]
    .map(|(redirections, offset)| Rest::Kept {
        draft: draft.clone(),
        redirections,
        offset,
    })
}
