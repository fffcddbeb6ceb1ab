//! Joins filters into a pipeline.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::Path;

use super::Filter;
use super::stage::{End, Stage, Stop, Utf8Stream};

/// The status of a pipeline in which a filter met one of our limits.
const GAVE_UP: i32 = 2;

/// Input is passed on in pieces no larger than this, so that a filter can stop early.
const PIECE: usize = 64 << 10;

const REPLACEMENT: &str = "\u{fffd}";

/// A running pipeline. With no filters it passes text through.
pub struct Chain {
    links: Vec<Link>,
    output: Utf8Stream,
}

struct Link {
    name: String,
    stage: Box<dyn Stage>,
    stopped: Option<Stop>,
}

/// How a pipeline ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Finished {
    /// The last filter's, or 2 if any filter met a limit.
    pub status: i32,
    pub stderr: String,
}

impl Chain {
    /// `worker` is the program that runs [`jq_worker`](super::jq_worker) when given `jq-worker`.
    pub fn new(filters: &[Filter], worker: &Path) -> Self {
        let link = |filter: &Filter| Link {
            name: filter.name.clone(),
            stage: filter.start(worker),
            stopped: None,
        };
        Self {
            links: filters.iter().map(link).collect(),
            output: Utf8Stream::default(),
        }
    }

    /// Takes any chunk of input. Breaks once no more is wanted.
    pub fn write(&mut self, text: &str, out: &mut dyn FnMut(&str)) -> ControlFlow<()> {
        if self.links.is_empty() {
            out(text);
            return ControlFlow::Continue(());
        }
        self.feed(text.as_bytes(), out)
    }

    /// Ends the input. Blocks while `sort` or `jq` work.
    pub fn finish(mut self, out: &mut dyn FnMut(&str)) -> Finished {
        let mut finished = Finished::default();
        while !self.links.is_empty() {
            let link = self.links.remove(0);
            let mut rest = Vec::new();
            let end = match link.stopped {
                Some(Stop::Full) => End::full(),
                _ => link.stage.finish(&mut rest),
            };
            match end {
                End::Exited { status, stderr } => {
                    finished.status = status;
                    finished.stderr += &stderr;
                    // A later filter that has had enough is finished in its turn.
                    let _ = self.feed(&rest, out);
                }
                End::GaveUp(reason) => {
                    finished.status = GAVE_UP;
                    finished.stderr += &format!("{}: {reason}\n", link.name);
                    return finished;
                }
            }
        }
        if self.output.is_mid_character() {
            out(REPLACEMENT);
        }
        finished
    }

    fn feed(&mut self, input: &[u8], out: &mut dyn FnMut(&str)) -> ControlFlow<()> {
        for piece in input.chunks(PIECE) {
            self.wants_more()?;
            let mut data = Cow::Borrowed(piece);
            for link in &mut self.links {
                let mut produced = Vec::new();
                link.stopped = link.stage.write(&data, &mut produced).break_value();
                data = Cow::Owned(produced);
            }
            self.output
                .decode(&data, |text| out(text.unwrap_or(REPLACEMENT)));
        }
        self.wants_more()
    }

    fn wants_more(&self) -> ControlFlow<()> {
        if self.links.iter().any(|link| link.stopped.is_some()) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
