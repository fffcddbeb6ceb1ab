//! Turns the lines of one container into entries, and hands these to the table of kinds.
//!
//! An entry is *open* while more lines may be appended to it. After that it waits in a short queue,
//! so that the last entries are still known when the log ends. Then it is counted, and its buffers
//! are reused for the next entry.

use std::collections::VecDeque;

use super::entry::Entry;
use super::kinds::KindTable;

/// How many finished entries are held back, to be shown as the latest.
const RECENT_ENTRIES: usize = 10;

#[derive(Default)]
pub struct Source {
    // Each stream has its own open entry, so that neither splits the other's trace.
    open_stdout: Option<Entry>,
    open_stderr: Option<Entry>,
    recent: VecDeque<Entry>,
    /// How many of the finished entries have a trace.
    pub trace_count: usize,
}

impl Source {
    /// Appends a line to the open entry of its stream if it belongs there. Returns whether it did.
    pub fn try_append(&mut self, stderr: bool, text: &str) -> bool {
        match self.open_entry(stderr) {
            Some(entry) => entry.try_append(text),
            None => false,
        }
    }

    /// Finishes the open entry of a stream and returns the next one. That may hold old content, so
    /// the caller must call [`Entry::start`] on it.
    pub fn next_entry(&mut self, stderr: bool, kinds: &mut KindTable) -> &mut Entry {
        self.finish_open_entry(stderr);
        if self.recent.len() > RECENT_ENTRIES
            && let Some(mut oldest) = self.recent.pop_front()
        {
            kinds.add(&mut oldest);
            return self.open_entry(stderr).insert(oldest);
        }
        self.open_entry(stderr).insert(Entry::default())
    }

    /// Counts all remaining entries at the end of the log.
    pub fn finish(&mut self, kinds: &mut KindTable) {
        for stderr in [false, true] {
            self.finish_open_entry(stderr);
        }
        for mut entry in self.recent.drain(..) {
            kinds.add_recent(&mut entry);
        }
    }

    fn open_entry(&mut self, stderr: bool) -> &mut Option<Entry> {
        if stderr {
            &mut self.open_stderr
        } else {
            &mut self.open_stdout
        }
    }

    fn finish_open_entry(&mut self, stderr: bool) {
        let Some(mut entry) = self.open_entry(stderr).take() else {
            return;
        };
        if entry.is_trace() {
            self.trace_count += 1;
        }
        entry.finish();
        self.recent.push_back(entry);
    }
}
