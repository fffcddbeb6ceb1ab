//! Turns the lines of one container into entries, and remembers how it last failed.

use std::collections::VecDeque;

use super::entry::Entry;
use super::kinds::Kinds;
use super::vocabulary::Severity;

/// So many entries are held back, to be shown as the latest.
const RECENT: usize = 10;
/// An error this soon after a trace or a fatal line is taken for its echo: `exiting with error`.
const ECHO_ENTRIES: usize = 8;

#[derive(Default)]
pub struct Source {
    /// Stdout and stderr each have an entry that may yet grow, so that neither splits the other's trace.
    open_stdout: Option<Entry>,
    open_stderr: Option<Entry>,
    recent: VecDeque<Entry>,
    spare: Option<Entry>,
    failure: Option<Entry>,
    entries_since_failure: usize,
    pub traces: usize,
}

impl Source {
    /// Whether the line went into the open entry of its stream.
    pub fn extend(&mut self, stderr: bool, text: &str) -> bool {
        let open = self.open(stderr).as_mut();
        open.is_some_and(|entry| entry.extend(text))
    }

    /// Closes the open entry of a stream, and gives the next one to be filled.
    pub fn begin(&mut self, stderr: bool, kinds: &mut Kinds) -> &mut Entry {
        if let Some(entry) = self.open(stderr).take() {
            self.close(entry);
        }
        if self.recent.len() > RECENT
            && let Some(mut oldest) = self.recent.pop_front()
        {
            kinds.add(&mut oldest);
            self.spare = Some(oldest);
        }
        let entry = self.spare.take().unwrap_or_default();
        self.open(stderr).insert(entry)
    }

    pub fn finish(&mut self, kinds: &mut Kinds) {
        let open = [self.open_stdout.take(), self.open_stderr.take()];
        for entry in open.into_iter().flatten() {
            self.close(entry);
        }
        for mut entry in self.recent.drain(..) {
            kinds.add_recent(&mut entry);
        }
    }

    pub fn last_failure(&self) -> Option<&Entry> {
        let open = self.open_stdout.iter().chain(&self.open_stderr);
        open.fold(self.failure.as_ref(), |known, entry| {
            if self.supersedes(entry, known) {
                Some(entry)
            } else {
                known
            }
        })
    }

    fn open(&mut self, stderr: bool) -> &mut Option<Entry> {
        if stderr {
            &mut self.open_stderr
        } else {
            &mut self.open_stdout
        }
    }

    fn close(&mut self, mut entry: Entry) {
        self.entries_since_failure += 1;
        if self.supersedes(&entry, self.failure.as_ref()) {
            self.failure = Some(entry.clone());
            self.entries_since_failure = 0;
        }
        self.traces += usize::from(entry.is_trace());
        entry.seal();
        self.recent.push_back(entry);
    }

    fn supersedes(&self, entry: &Entry, known: Option<&Entry>) -> bool {
        let Some(known) = known.filter(|_| entry.is_failure()) else {
            return entry.is_failure();
        };
        // The two streams close their entries out of turn.
        if let Some(lines_before) = known.example.order.checked_sub(entry.example.order) {
            return lines_before <= entry.lines + ECHO_ENTRIES && is_echo(known, entry);
        }
        self.entries_since_failure > ECHO_ENTRIES || !is_echo(entry, known)
    }
}

fn is_echo(later: &Entry, earlier: &Entry) -> bool {
    let is_fatal = |entry: &Entry| entry.shape.class.severity == Severity::Fatal;
    !later.is_trace() && (earlier.is_trace() || is_fatal(earlier) && !is_fatal(later))
}
