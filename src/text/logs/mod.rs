//! Folds a log of any length into a short digest that keeps its rare, severe and latest lines.
//!
//! The model has four terms:
//!
//! - An *entry* is one event: a line, or a line with the stack trace under it.
//! - Its *shape* is its words and severity, without the numbers, IDs and times.
//! - A *kind* is all entries of one shape. Only their count and a few *examples* are stored.
//! - A *group* is one or more similar kinds. It gets one row in the digest, or a few.
//!
//! Each line is cleaned (`text`), joined to its entry (`source`, `entry`, `trace`), reduced to its
//! shape (`scan`, `shape`) and counted (`kinds`, `rarity`). This takes bounded memory.
//!
//! At the end, the kinds are folded into groups (`fold`, `outliers`), ranked (`rank`), selected
//! within the size limit (`select`) and written out (`rows`, `render`). If important groups do not
//! fit, `fit` does that again with each line cut down to its time and message (`shorten`,
//! `timestamp`, `header`, `abridge`). A short log skips all this and is shown as it is (`verbatim`).
//!
//! [`Records`] is a second use of entries: it lists the events of a log for diagnosis.

mod abridge;
mod entry;
mod example;
mod fit;
mod fold;
mod group;
mod hash;
mod header;
mod headline;
mod kinds;
mod outliers;
mod rank;
mod rarity;
mod record;
mod render;
mod rows;
mod scan;
mod select;
mod shape;
mod shorten;
mod source;
mod text;
mod timestamp;
mod trace;
mod verbatim;
mod vocabulary;

use kinds::KindTable;
pub use record::{Record, Records};
use render::{Layout, LogTotals};
use source::Source;
pub use text::{estimate_tokens, truncate_middle};
use verbatim::Verbatim;
pub use vocabulary::Severity;

/// A line that names a failure's cause is shown whole up to this length.
pub const MAX_CAUSE_BYTES: usize = 1000;
/// A log of up to this many lines is not folded.
const SHORT_LOG_LINES: usize = 50;
/// The same limit for a log with several stack traces, which are likely to be repeats.
const SHORT_LOG_LINES_WITH_TRACES: usize = 30;

/// One line of a log.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// An index into [`Options::sources`].
    pub source: usize,
    pub stderr: bool,
    /// Docker's fixed-width RFC 3339 timestamp in UTC, or empty.
    pub time: &'a str,
    /// The text, already masked and without its newline. It may contain `\r` and colour codes.
    pub text: &'a str,
}

/// How a [`Digest`] is laid out, and how large it may be.
#[derive(Clone, Debug)]
pub struct Options {
    /// The names of the containers or services that the lines come from.
    pub sources: Vec<String>,
    /// Whether to show the name of each line's source.
    pub prefix: bool,
    /// Whether to show Docker's timestamp on each line.
    pub timestamps: bool,
    /// The user's command without `-f`, from which the closing hint is built. If it is empty, there is no hint.
    pub command: String,
    pub max_bytes: usize,
    pub max_lines: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sources: Vec::new(),
            prefix: false,
            timestamps: false,
            command: String::new(),
            max_bytes: 8192,
            max_lines: 200,
        }
    }
}

/// Reads a log line by line, and writes its digest at the end.
pub struct Digest {
    options: Options,
    sources: Vec<Source>,
    kinds: KindTable,
    verbatim: Verbatim,
    totals: LogTotals,
}

impl Digest {
    pub fn new(options: Options) -> Self {
        // The extra source takes the lines whose index has no name in the options.
        let sources = (0..=options.sources.len()).map(|_| Source::default());
        Self {
            sources: sources.collect(),
            options,
            kinds: KindTable::default(),
            verbatim: Verbatim::default(),
            totals: LogTotals::default(),
        }
    }

    /// Adds a line. The lines of one source must come in order, but sources may be interleaved in
    /// any way.
    pub fn push(&mut self, line: Line<'_>) {
        let clean = text::without_controls(line.text);
        let text = clean.trim_matches('\r');
        if memchr::memchr(b'\r', text.as_bytes()).is_none() {
            self.push_clean(Line { text, ..line });
            return;
        }
        // Each state of a progress bar counts as a line.
        for text in text.split('\r').filter(|state| !state.trim().is_empty()) {
            self.push_clean(Line { text, ..line });
        }
    }

    /// Adds a line that has no control characters other than tabs.
    fn push_clean(&mut self, line: Line<'_>) {
        let source_index = line.source.min(self.options.sources.len());
        self.totals.add_line(line.time);
        self.verbatim.add(source_index, line.time, line.text);

        let text = line.text.trim_ascii_end();
        let Some(source) = self.sources.get_mut(source_index) else {
            return;
        };
        if text.is_empty() || source.try_append(line.stderr, text) {
            return;
        }
        let entry = source.next_entry(line.stderr, &mut self.kinds);
        entry.start(source_index, self.totals.lines, line.time, line.text);
    }

    /// Returns the digest, within the limits of the options. Each of its lines ends with a newline.
    pub fn finish(mut self) -> String {
        for source in &mut self.sources {
            source.finish(&mut self.kinds);
        }
        let layout = Layout::new(&self.options);
        let whole_log = self.verbatim.render_whole(&layout);
        if self.is_short() {
            if let Some(text) = whole_log {
                return text;
            }
            if let Some(text) = self.verbatim.render_clipped(&layout) {
                return text;
            }
        }
        let digest = layout.render_digest(&self.kinds, &self.totals);
        match whole_log {
            // A saving of a quarter or less is not worth a lost line.
            Some(text) if text.len() * 3 <= digest.len() * 4 => text,
            _ => digest,
        }
    }

    fn is_short(&self) -> bool {
        let has_several_traces = self.sources.iter().any(|source| source.trace_count > 1);
        let max_lines = if has_several_traces {
            SHORT_LOG_LINES_WITH_TRACES
        } else {
            SHORT_LOG_LINES
        };
        self.totals.lines <= max_lines
    }
}

#[cfg(test)]
mod tests;
