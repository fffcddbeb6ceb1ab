//! Turns a short log into a list of events for diagnosis, each with a one-line message.
//!
//! A record is an entry whose stack trace is reduced to its cause and one frame. An entry that only
//! continues an earlier error, such as PostgreSQL's `DETAIL:`, is merged into that error's record.

use super::entry::Entry;
use super::headline::headline;
use super::text::{estimate_tokens, truncate_middle, without_controls};
use super::trace::Trace;
use super::vocabulary::Severity;
use super::{Line, MAX_CAUSE_BYTES};
use crate::base::byte_prefix;

/// The outermost exception is shown beside its root cause if both fit in this.
const MAX_CAUSE_CHAIN_TOKENS: usize = 60;
/// Frames without an error of their own belong to an error at most this many records before them.
const MAX_ORPHAN_DISTANCE: usize = 4;
/// A message longer than [`MAX_CAUSE_BYTES`] is a dump of data, and is cut to this.
const DUMP_BYTES: usize = 300;
/// A record's text is cut to this before that of another is appended.
const MAX_TEXT_BYTES: usize = 4 * MAX_CAUSE_BYTES;

/// One event in a log.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Docker's timestamp, or empty.
    pub time: String,
    /// What happened, in one line and without the leading time and process ID.
    pub message: String,
    /// All of the text except the stack frames.
    pub text: String,
    /// The innermost frame in the application's own code, or empty.
    pub frame: String,
    /// A hash that is equal for records that differ only in numbers, IDs and names.
    pub kind: u64,
    pub severity: Severity,
    /// Whether it has stack frames.
    pub is_trace: bool,
    /// The HTTP status, if the record reports a request.
    pub status: Option<u16>,
    line_number: usize,
    /// Whether it has stack frames but states no error.
    is_orphan_trace: bool,
}

/// Collects the records of a log. It keeps them all in memory, so give it the last lines only.
#[derive(Default)]
pub struct Records {
    // Each stream has its own unfinished entry, so that neither splits the other's trace.
    open_stdout: Option<Entry>,
    open_stderr: Option<Entry>,
    finished: Vec<Record>,
    line_count: usize,
}

impl Records {
    pub fn push(&mut self, line: Line<'_>) {
        self.line_count += 1;
        let clean = without_controls(line.text);
        let text = clean.trim_ascii_end();
        if text.is_empty() {
            return;
        }
        let open = if line.stderr {
            &mut self.open_stderr
        } else {
            &mut self.open_stdout
        };
        if let Some(entry) = open
            && entry.try_append(text)
        {
            return;
        }
        let mut next = Entry::default();
        next.start(0, self.line_count, line.time, text);
        if let Some(previous) = open.replace(next) {
            self.finished.push(Record::from_entry(previous));
        }
    }

    /// Returns the records in the order of their first lines.
    pub fn finish(self) -> Vec<Record> {
        let mut records = self.finished;
        let open_entries = [self.open_stdout, self.open_stderr].into_iter().flatten();
        records.extend(open_entries.map(Record::from_entry));
        records.sort_by_key(|record| record.line_number);

        let mut merged: Vec<Record> = Vec::new();
        for record in records {
            let max_distance = if record.is_orphan_trace {
                MAX_ORPHAN_DISTANCE
            } else {
                1
            };
            let mut preceding = merged.iter_mut().rev().take(max_distance);
            if let Some(error) = preceding.find(|earlier| earlier.can_be_continued())
                && error.try_merge(&record)
            {
                continue;
            }
            merged.push(record);
        }
        merged
    }
}

impl Record {
    fn from_entry(mut entry: Entry) -> Self {
        let first_line = entry.example.text.as_str();
        let trace = &entry.trace;
        let headline = headline(first_line);
        let causes = trace.causes(&headline);
        let is_trace = trace.has_frames();

        let mut message = describe_causes(&causes);
        if !is_trace {
            for note in trace.notes_after_last_cause() {
                message.push(' ');
                message.push_str(note);
            }
        }
        let mut text = first_line.to_owned();
        for line in trace.messages() {
            text.push('\n');
            text.push_str(line);
        }
        let frame = application_frame_line(trace).to_owned();
        let is_orphan_trace =
            is_trace && causes == [&headline] && entry.shape.class.severity < Severity::Error;

        entry.finish();
        let class = entry.shape.class;
        let status = match class.status {
            Some(status @ 100..) if class.is_request => Some(status),
            _ => None,
        };
        Self {
            time: entry.example.time,
            message: clip_if_dump(&message),
            text,
            frame,
            kind: entry.shape.message_key(),
            severity: class.severity,
            is_trace,
            status,
            line_number: entry.example.line_number,
            is_orphan_trace,
        }
    }

    /// Only an error can be continued, and not one that just reports a request.
    fn can_be_continued(&self) -> bool {
        self.severity >= Severity::Error && self.status.is_none()
    }

    /// Merges a later record into this one if it only continues it, and returns whether it did.
    fn try_merge(&mut self, later: &Self) -> bool {
        if let Some(continuation) = self.message_continuation(later) {
            self.message = clip_if_dump(&format!("{} {continuation}", self.message));
        } else if later.is_orphan_trace && !self.is_trace {
            self.is_trace = true;
            self.frame = later.frame.clone();
        } else {
            return false;
        }
        let own_text = byte_prefix(&self.text, MAX_TEXT_BYTES);
        self.text = format!("{own_text}\n{}", later.text);
        true
    }

    /// Returns the text of `later` that continues this record's message, if it has any.
    fn message_continuation<'a>(&self, later: &'a Self) -> Option<&'a str> {
        // A labelled detail, which may follow one word such as `user@database`.
        let detail = pattern!(r"^(?:\S+ )?((?:DETAIL|Detail|REASON|Reason):.*)");
        if let Some(text) = detail.first_capture(&later.message) {
            return Some(text);
        }
        if self.message.ends_with(':') && !later.is_trace {
            return Some(&later.message);
        }
        None
    }
}

/// Returns one line of the innermost frame in the application's own code, or an empty string.
fn application_frame_line(trace: &Trace) -> &str {
    let frame = trace.application_frame().unwrap_or_default();
    // Go and Rust give the file on a line of its own.
    let with_path = frame.lines().find(|line| line.contains(['/', '\\']));
    let line = with_path.or_else(|| frame.lines().next());
    line.unwrap_or_default().trim()
}

/// Trims a message. It is cut only if it is so long that it must be a dump of data.
fn clip_if_dump(message: &str) -> String {
    let max_bytes = if message.len() > MAX_CAUSE_BYTES {
        DUMP_BYTES
    } else {
        MAX_CAUSE_BYTES
    };
    truncate_middle(message.trim(), max_bytes)
}

/// Names the root cause, which is the first of `causes`. The outermost exception, which is the last,
/// is named too if the result stays short.
fn describe_causes(causes: &[&str]) -> String {
    let root = without_cause_label(causes.first().copied().unwrap_or_default());
    let outermost = without_cause_label(causes.last().copied().unwrap_or_default());
    let root_message = root.rsplit([':', ']']).next().unwrap_or_default().trim();
    let both = if outermost.contains(root_message) {
        outermost
    } else {
        format!("{} <- {root}", outermost.trim_end_matches(':'))
    };
    if estimate_tokens(&both) <= MAX_CAUSE_CHAIN_TOKENS {
        both
    } else {
        root
    }
}

/// Removes the label that Java, Node.js or .NET puts before an inner exception.
fn without_cause_label(cause: &str) -> String {
    pattern!(r"^(?:Caused by: |\[cause\]: |---> )").replace(cause, "")
}
