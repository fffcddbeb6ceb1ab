//! The way of a command's text: masked, then filtered, then bounded.

mod bound;
mod clip;
mod kept;
mod streams;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use bound::Rest;
pub use bound::{Part, bound};
use clip::Clip;
pub use kept::Store;
use kept::{Draft, Kept, Spool};
pub use streams::StreamMasker;

use crate::base::Size;
use crate::engine::Stream;
use crate::syntax::{Pipeline, Routing, Sink, quote};
use crate::text::filter::Chain;
use crate::text::mask::Masker;

const STDOUT_ALONE: &str = " 2>/dev/null";
const STDERR_ALONE: &str = " 2>&1 >/dev/null";

/// How the reader can get what is cut from a step's text.
#[derive(Clone, Copy)]
pub enum Recourse<'a> {
    /// By running it again, which suits only a line that changes nothing.
    Repeat,
    Keep(&'a Store),
    None,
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
    store: Option<Store>,
    is_terse: bool,
    is_explained: bool,
}

/// What a step leaves.
pub struct StepEnd {
    pub parts: Vec<Part>,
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
        room: Size,
        worker: &Path,
        recourse: Recourse<'_>,
    ) -> Self {
        let store = match recourse {
            Recourse::Keep(store) => Some(store.clone()),
            Recourse::Repeat | Recourse::None => None,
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
            may_repeat: matches!(recourse, Recourse::Repeat),
            store,
            is_terse: false,
            is_explained: false,
        }
    }

    pub fn masker(&self) -> Arc<Masker> {
        self.masker.clone()
    }

    /// Takes up secrets that were learned since the step began.
    pub fn remask(&mut self, masker: Arc<Masker>) {
        self.mask = StreamMasker::for_command(masker.clone(), argv(&self.stages));
        self.masker = masker;
    }

    /// One line of a program's own text, with its newline if it has one.
    pub fn write(&mut self, stream: Stream, line: &str) -> ControlFlow<()> {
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
        match self.sink(stream) {
            Sink::Pipe if self.flow.is_continue() => {
                let (piped, discard) = (&mut self.piped, self.routing.discard_result);
                self.flow = self.chain.write(text, &mut |text| {
                    if !discard {
                        piped.push(text)
                    }
                });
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
    pub fn say(&mut self, text: impl AsRef<str>) {
        self.say_on(Stream::Out, text.as_ref());
    }

    pub fn say_on(&mut self, stream: Stream, text: &str) {
        self.is_terse = true;
        self.write_all(stream, text);
    }

    /// What went wrong, on the step's stderr.
    pub fn complain(&mut self, text: impl ToString) {
        self.is_explained = true;
        self.write_all(Stream::Err, &text.to_string());
    }

    /// What the reader must know whatever the redirections: that something was cut short or refused.
    pub fn note(&mut self, text: impl AsRef<str>) {
        self.notes.push(&self.masker.text(text.as_ref().trim_end()));
        self.notes.end_line();
    }

    /// Keeps masked lines that the answer only sums up, and gives the command that returns them.
    pub fn keep(&self, lines: &[&str], status: i32) -> Option<String> {
        let store = self.store.as_ref().filter(|_| !lines.is_empty())?;
        let draft = Draft::of_text(store, status, &(lines.join("\n") + "\n"));
        draft.command().ok().map(str::to_owned)
    }

    /// Gives an earlier command's text on the streams that it had, and returns its status.
    pub fn replay(&mut self, kept: &Kept) -> i32 {
        let _ = self.write_masked(Stream::Out, &kept.stdout);
        let _ = self.write_masked(Stream::Err, &kept.stderr);
        if kept.bytes_not_kept > 0 {
            self.note(format!(
                "[it printed {} more bytes, which were not kept]",
                kept.bytes_not_kept
            ));
        }
        kept.status
    }

    pub async fn finish(mut self, mut status: i32) -> StepEnd {
        let repeats = self.may_repeat.then(|| self.repeats());
        let (chain, mut piped, discard) = (self.chain, self.piped, self.routing.discard_result);
        let has_filters = self.stages.len() > 1;
        let drain = move || {
            (
                chain.finish(&mut |text| {
                    if !discard {
                        piped.push(text)
                    }
                }),
                piped,
            )
        };
        // A sort or a jq can take a while.
        let drained = if has_filters {
            crate::base::aside(drain).await
        } else {
            Ok(drain())
        };
        let Ok((end, mut piped)) = drained else {
            return StepEnd {
                parts: vec![Part::note(
                    "a filter failed",
                    Size {
                        bytes: 100,
                        lines: 1,
                    },
                )],
                status: 1,
                is_explained: true,
            };
        };
        if has_filters {
            status = end.status;
            self.aside.end_line();
            self.aside.push(&self.masker.text(&end.stderr));
        }
        piped.clip.close();
        self.aside.end_line();
        let mut channels = [piped, self.aside, self.notes];
        let rests = match (repeats, &self.store) {
            (Some(repeats), _) => repeats,
            (None, Some(store)) => kept_rests(store, status, &mut channels),
            (None, None) => [const { Rest::Unavailable }; 3],
        };
        let part = |(Outlet { clip, .. }, rest)| Part { clip, rest };
        StepEnd {
            parts: channels.into_iter().zip(rests).map(part).collect(),
            status,
            is_explained: self.is_explained && self.routing.stderr != Sink::Null && !has_filters,
        }
    }

    /// The commands that give the rest of stdout, of stderr and of the notes.
    fn repeats(&self) -> [Rest; 3] {
        let has_filters = self.stages.len() > 1;
        let mut stages: Vec<String> = self
            .stages
            .iter()
            .map(|words| quote(self.masker.argv(words)))
            .collect();
        let stderr = Rest::Numbered {
            command: format!(
                "{}{STDERR_ALONE}",
                stages.first().map_or("", String::as_str)
            ),
            offset: 0,
        };
        if let Some(program) = stages.first_mut() {
            program.push_str(redirections(self.routing));
        }
        let offset = self
            .stages
            .last()
            .filter(|_| has_filters)
            .and_then(|words| page_offset(words));
        stages.truncate(stages.len() - usize::from(offset.is_some()));
        let command = stages.join(" | ");
        let stdout = if self.is_terse && !has_filters {
            Rest::Terse { command }
        } else {
            Rest::Numbered {
                command,
                offset: offset.unwrap_or(0),
            }
        };
        [stdout, stderr, Rest::Unavailable]
    }
}

/// What is kept has been through the step's filters, so a page needs none of them. The notes follow stderr.
fn kept_rests(store: &Store, status: i32, channels: &mut [Outlet; 3]) -> [Rest; 3] {
    let [_, stderr_lines, note_lines] = channels.each_ref().map(Outlet::kept_lines);
    let spools = channels.iter_mut().filter_map(|it| it.spool.take());
    let draft = Arc::new(Draft::new(store, status, spools.collect()));
    let stdout_alone = match stderr_lines + note_lines {
        0 => "",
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

fn redirections(routing: Routing) -> &'static str {
    match (routing.stdout, routing.stderr) {
        (Sink::Null, Sink::Pipe) => STDERR_ALONE,
        (_, Sink::Pipe) => " 2>&1",
        (_, Sink::Null) => STDOUT_ALONE,
        (_, Sink::Aside) => "",
    }
}

/// The lines that a closing `sed -n 'A,Bp'` skips. The next page replaces it instead of piling on.
fn page_offset(filter: &[String]) -> Option<usize> {
    match filter {
        [sed, quiet, range] if sed == "sed" && quiet == "-n" => range
            .split([',', 'p'])
            .next()?
            .parse::<usize>()
            .ok()?
            .checked_sub(1),
        _ => None,
    }
}
