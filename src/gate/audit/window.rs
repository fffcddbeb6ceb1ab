//! The sliding window within which the log's entries are joined.
//!
//! Only the latest [`WINDOW_BYTES`] of the log are held in memory. A long-running command's result
//! can be further from its intent than that, so a first pass collects those as [`LateResults`].

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::{Entry, Event, Outcome};

/// About 2,000 entries.
pub const WINDOW_BYTES: u64 = 512 << 10;

pub struct LogLine {
    /// Where the line is in the file.
    pub bytes: Range<u64>,
    /// The entry, or the line's number if it cannot be parsed.
    pub entry: Result<Entry, u64>,
}

/// Whether a line that ends at `line_end` is still in the window when reading reaches `position`.
pub fn is_in_window(line_end: u64, position: u64) -> bool {
    position.saturating_sub(line_end) <= WINDOW_BYTES
}

/// Returns a key that an intent shares with its result. The ID alone is so short that it repeats in
/// a long log.
pub fn pair_key(entry: &Entry) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&entry.id, &entry.host, &entry.cwd, &entry.command).hash(&mut hasher);
    hasher.finish()
}

/// Finds the results that have no intent in the window before them.
#[derive(Default)]
pub struct LateResults {
    /// The intents in the window that have no result yet, oldest first.
    open_intents: VecDeque<OpenIntent>,
    outcomes: HashMap<u64, Outcome>,
}

struct OpenIntent {
    line_end: u64,
    key: u64,
}

impl LateResults {
    pub fn add_line(&mut self, line: LogLine) {
        let Ok(entry) = line.entry else { return };
        while let Some(oldest) = self.open_intents.front()
            && !is_in_window(oldest.line_end, line.bytes.start)
        {
            self.open_intents.pop_front();
        }

        let key = pair_key(&entry);
        match entry.event {
            Event::Intent => {
                let line_end = line.bytes.end;
                self.open_intents.push_back(OpenIntent { line_end, key });
            }
            Event::Result => {
                let mut intents = self.open_intents.iter();
                if let Some(index) = intents.rposition(|intent| intent.key == key) {
                    self.open_intents.remove(index);
                } else {
                    self.outcomes.insert(key, Outcome::of(&entry));
                }
            }
            Event::Refused | Event::Approved => {}
        }
    }

    /// Returns the outcome of each late result, by its [`pair_key`].
    pub fn into_outcomes(self) -> HashMap<u64, Outcome> {
        self.outcomes
    }
}
