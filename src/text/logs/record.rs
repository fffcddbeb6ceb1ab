//! A short log as a list of events, each with its stack trace boiled down to what it says.

use serde_json::Value;

use super::entry::Entry;
use super::text::{clipped, estimate_tokens, without_controls};
use super::vocabulary::Severity;
use super::{CAUSE_BYTES, Line};
use crate::base::{Json, byte_prefix};

/// An exception is shown beside its root cause if both fit in this.
const CHAIN_TOKENS: usize = 60;
/// Frames that follow no error belong to one at most so many records before them.
const ADOPTION: usize = 4;
/// How the names start of those fields of a JSON line that hold its words.
const TELLING_KEYS: [&str; 10] = [
    "msg", "message", "event", "err", "exc", "reason", "detail", "cause", "code", "stack",
];

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub time: String,
    /// One line, without the time and process number that it starts with.
    pub message: String,
    /// All that it says, less its frames.
    pub text: String,
    /// The application's innermost frame, if it has one.
    pub frame: String,
    /// Equal for records that differ only in numbers, IDs and names.
    pub kind: u64,
    pub severity: Severity,
    pub is_trace: bool,
    /// That of the HTTP request which it reports.
    pub status: Option<u16>,
    order: usize,
    is_headless: bool,
}

/// Holds every record, so it is for a log's last lines only.
#[derive(Default)]
pub struct Records {
    /// One for each stream, so that neither splits the other's trace.
    open: [Option<Entry>; 2],
    closed: Vec<Record>,
    lines: usize,
}

impl Records {
    pub fn push(&mut self, line: Line<'_>) {
        let clean = without_controls(line.text);
        let text = clean.trim_ascii_end();
        let [out, err] = &mut self.open;
        let open = if line.stderr { err } else { out };
        self.lines += 1;
        if text.is_empty() || open.as_mut().is_some_and(|entry| entry.extend(text)) {
            return;
        }
        let mut next = Entry::default();
        next.start(0, self.lines, line.time, text);
        self.closed.extend(open.replace(next).map(Record::of));
    }

    /// In the order of their first lines.
    pub fn finish(mut self) -> Vec<Record> {
        (self.closed).extend(self.open.into_iter().flatten().map(Record::of));
        self.closed.sort_by_key(|record| record.order);
        let mut joined: Vec<Record> = Vec::new();
        for record in self.closed {
            let reach = if record.is_headless { ADOPTION } else { 1 };
            let mut before = joined.iter_mut().rev().take(reach);
            let error = before.find(|it| it.severity >= Severity::Error && it.status.is_none());
            if !error.is_some_and(|error| error.absorb(&record)) {
                joined.push(record);
            }
        }
        joined
    }
}

impl Record {
    fn of(mut entry: Entry) -> Self {
        let (line, trace) = (entry.example.text.clone(), &entry.trace);
        let head = headline(&line);
        let causes = trace.causes(&head);
        let notes = Vec::from_iter(trace.elaboration().filter(|_| !trace.has_frames()));
        let message = [vec![chain(&causes).as_str()], notes].concat().join(" ");
        let text = Vec::from_iter([line.as_str()].into_iter().chain(trace.messages())).join("\n");
        let frame = trace.own_frame().unwrap_or_default().lines();
        // Go and Rust give the place on a line of its own.
        let place = frame.clone().find(|it| it.contains(['/', '\\']));
        let frame = place.or(frame.take(1).next()).unwrap_or_default();
        let (frame, is_trace) = (frame.trim().to_owned(), trace.has_frames());
        let is_headless =
            is_trace && causes == [&head] && entry.shape.class.severity < Severity::Error;
        entry.seal();
        let class = entry.shape.class;
        Self {
            time: entry.example.time,
            message: whole(&message),
            text,
            frame,
            kind: entry.shape.prose_key(),
            severity: class.severity,
            is_trace,
            status: class
                .status
                .filter(|status| class.is_request && *status >= 100),
            order: entry.example.order,
            is_headless,
        }
    }

    /// Takes a later record that only goes on with this one.
    fn absorb(&mut self, later: &Self) -> bool {
        let detail =
            pattern!(r"^(?:\S+ )?((?:DETAIL|Detail|REASON|Reason):.*)").first(&later.message);
        let is_announced = self.message.ends_with(':') && !later.is_trace;
        if let Some(rest) = detail.or(is_announced.then_some(&later.message)) {
            self.message = whole(&format!("{} {rest}", self.message));
        } else if later.is_headless && !self.is_trace {
            (self.is_trace, self.frame) = (true, later.frame.clone());
        } else {
            return false;
        }
        self.text = format!(
            "{}\n{}",
            byte_prefix(&self.text, 4 * CAUSE_BYTES),
            later.text
        );
        true
    }
}

/// Uncut, unless it is so long that it is a dump and no message.
fn whole(message: &str) -> String {
    let limit = if message.len() > CAUSE_BYTES {
        300
    } else {
        CAUSE_BYTES
    };
    clipped(message.trim(), limit)
}

/// The root cause, with the exception that came of it where that adds something short.
fn chain(causes: &[&str]) -> String {
    let bare = |cause: &str| pattern!(r"^(?:Caused by: |\[cause\]: |---> )").replace(cause, "");
    let ends = [causes.first(), causes.last()].map(|it| bare(it.copied().unwrap_or_default()));
    let [root, outer] = ends;
    let gist = root.rsplit([':', ']']).next().unwrap_or_default().trim();
    let both = match outer.contains(gist) {
        true => outer,
        false => format!("{} <- {root}", outer.trim_end_matches(':')),
    };
    if estimate_tokens(&both) <= CHAIN_TOKENS {
        both
    } else {
        root
    }
}

fn headline(line: &str) -> String {
    if let Ok(fields @ Value::Object(_)) = serde_json::from_str(line) {
        let mut said = Vec::new();
        telling(&fields, &mut said);
        if !said.is_empty() {
            return said.join(": ");
        }
    }
    let stamp = pattern!(
        r#"(?x) ^(?: [0-9]+:[A-Z]\ | time= )? ["\[]?
        (?: [0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T\ ]\ ? | [0-9]{2}\ [A-Z][a-z]{2}\ [0-9]{4}\ )
        [0-9]{1,2}:[0-9]{2}:[0-9]{2} (?:[.,][0-9]+)? (?: Z | \ ?[-+][0-9]{2}:?[0-9]{2} | \ UTC )? ["\]]? \ +
        (?: \[[0-9]+\]\ | [0-9]+\ | \#\ )?"#
    );
    let worker = pattern!(r"^(\[[a-z]+\] )[0-9]+#[0-9]+: (?:\*[0-9]+ )?");
    // A server appends its whole context to a message as pairs.
    let context = pattern!(r#"(?:, [a-z]+: (?:"[^"]*"|[^ ,]*)){3,}$"#);
    context.replace(&worker.replace(&stamp.replace(line, ""), "$1"), "")
}

fn telling(fields: &Value, said: &mut Vec<String>) {
    let starting = |start| {
        fields
            .entries()
            .filter(move |it| it.0.to_lowercase().starts_with(start))
    };
    for (_, value) in TELLING_KEYS.into_iter().flat_map(starting) {
        match value {
            Value::String(text) => {
                let (first, last) = (text.lines().next(), text.lines().next_back());
                let is_python = first.is_some_and(|it| it.starts_with("Traceback"));
                let text = if is_python { last } else { first }.unwrap_or_default();
                if !text.is_empty() && !said.iter().any(|it| it.contains(text)) {
                    said.retain(|it| !text.contains(it.as_str()));
                    said.push(text.into());
                }
            }
            inner if inner.entries().next().is_some() => telling(inner, said),
            _ => {}
        }
    }
}
