//! The way of a command's text: masked, then filtered, then bounded.

mod bound;
mod clip;
mod streams;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use bound::Rest;
pub use bound::{Part, bound};
use clip::Clip;
pub use streams::StreamMasker;

use crate::engine::lines::Stream;
use crate::filter::Chain;
use crate::mask::Masker;
use crate::shell::{Routing, Sink, Step, quote};
use crate::size::Size;

pub struct Output {
    routing: Routing,
    stages: Vec<Vec<String>>,
    masker: Arc<Masker>,
    mask: StreamMasker,
    chain: Chain,
    flow: ControlFlow<()>,
    piped: Clip,
    aside: Clip,
    notes: Clip,
    is_terse: bool,
    is_explained: bool,
}

/// What a step leaves.
pub struct Finished {
    pub parts: Vec<Part>,
    pub status: i32,
    /// The text says what went wrong, so the status would add nothing.
    pub is_explained: bool,
}

impl Output {
    pub fn new(step: &Step, masker: Arc<Masker>, room: Size, worker: &Path) -> Self {
        Self {
            routing: step.routing,
            stages: step.stages.clone(),
            mask: StreamMasker::new(masker.clone()),
            masker,
            chain: Chain::new(&step.filters, worker),
            flow: ControlFlow::Continue(()),
            piped: Clip::new(room),
            aside: Clip::new(room),
            notes: Clip::new(room),
            is_terse: false,
            is_explained: false,
        }
    }

    pub fn masker(&self) -> Arc<Masker> {
        self.masker.clone()
    }

    /// Takes up secrets that were learned since the step began.
    pub fn remask(&mut self, masker: Arc<Masker>) {
        self.mask = StreamMasker::new(masker.clone());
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
        self.notes.close();
    }

    pub async fn finish(mut self, mut status: i32) -> Finished {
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
            crate::job::aside(drain).await
        } else {
            Ok(drain())
        };
        let Ok((end, mut piped)) = drained else {
            return Finished {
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
            self.aside.close();
            self.aside.push(&self.masker.text(&end.stderr));
        }
        piped.close();
        self.aside.close();
        let mut stages: Vec<String> = self
            .stages
            .iter()
            .map(|words| quote(self.masker.argv(words)))
            .collect();
        let stderr_alone = format!(
            "{} 2>&1 >/dev/null",
            stages.first().map_or("", String::as_str)
        );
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
        let rest = if self.is_terse && !has_filters {
            Rest::Terse { command }
        } else {
            Rest::Numbered {
                command,
                offset: offset.unwrap_or(0),
            }
        };
        let parts = vec![
            Part { clip: piped, rest },
            Part {
                clip: self.aside,
                rest: Rest::Numbered {
                    command: stderr_alone,
                    offset: 0,
                },
            },
            Part {
                clip: self.notes,
                rest: Rest::Unavailable,
            },
        ];
        let is_explained = self.is_explained && self.routing.stderr != Sink::Null && !has_filters;
        Finished {
            parts,
            status,
            is_explained,
        }
    }
}

fn redirections(routing: Routing) -> &'static str {
    match (routing.stdout, routing.stderr) {
        (Sink::Null, Sink::Pipe) => " 2>&1 >/dev/null",
        (_, Sink::Pipe) => " 2>&1",
        (_, Sink::Null) => " 2>/dev/null",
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
