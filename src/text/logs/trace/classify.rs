//! Decides whether a line continues a stack trace, and which role it has there.

use super::{CAUSE_LIST_HEADING, PYTHON_FRAME_START, PYTHON_HEADING, Part, Role, Trace};

/// More indented lines than this in a row are output of their own.
const MAX_CONSECUTIVE_NOTES: usize = 12;

/// How Java, Node.js and .NET introduce an inner exception.
const CAUSE_STARTS: &[&str] = &["Caused by", "[cause]", "---> "];

/// The unindented headings and remarks that runtimes print within a trace.
const NOTE_STARTS: &[&str] = &[
    "During handling of the above exception",
    "The above exception was the direct cause",
    "[signal ",
    "stack backtrace:",
    "Stack backtrace:",
    "Stack trace:",
    "note: run with",
    "note: Some details",
];

/// A frame that starts with one of these is in a runtime or framework.
const LIBRARY_PREFIXES: &[&str] = &[
    "... ",
    "java.",
    "javax.",
    "jakarta.",
    "jdk.",
    "org.springframework",
    "org.apache",
    "org.hibernate",
    "System.",
    "Microsoft.",
];

/// A frame that contains one of these anywhere is in a runtime or framework.
const LIBRARY_SUBSTRINGS: &[&str] = &[
    "-packages/",
    "/lib/python",
    "<frozen",
    "node_modules",
    "node:internal",
    "sun.reflect",
    "/rustc/",
    "core::",
    "std::",
    "rust_begin_unwind",
    "/go/src/",
    "/pkg/mod/",
    "/gems/",
    "/vendor/",
];

impl Trace {
    /// Returns the role of `line` as the trace's next line, or `None` if it starts a new entry.
    /// `is_failure` says whether the entry so far is an error or has frames.
    pub fn classify(&self, line: &str, is_failure: bool) -> Option<Role> {
        let is_indented = is_indented(line);
        if !is_indented && !is_failure && self.is_empty() && !self.awaits_cause {
            // The usual case: one ordinary line after another.
            return is_goroutine_heading(line).then_some(Role::Note);
        }
        let text = line.trim_ascii_start();
        if starts_with_any(text, CAUSE_STARTS) {
            return Some(Role::Cause);
        }
        if is_indented {
            self.classify_indented(text, is_failure)
        } else {
            self.classify_unindented(line)
        }
    }

    /// `text` is the line without its indentation.
    fn classify_indented(&self, text: &str, is_failure: bool) -> Option<Role> {
        if text.starts_with(PYTHON_FRAME_START) {
            return Some(Role::Frame);
        }
        if self.is_frame_detail(text) {
            return Some(Role::FrameDetail);
        }
        if starts_with_any(text, &["at ", "from /"]) {
            return Some(Role::Frame);
        }
        if (!is_failure && self.is_empty()) || starts_like_log_entry(text) {
            return None;
        }
        if self.parts.last().is_some_and(is_in_cause_list) {
            return Some(Role::Cause);
        }
        if text.starts_with("... ") || is_numbered(text) {
            return Some(Role::Frame);
        }
        let last_parts = self.parts.iter().rev();
        let notes = last_parts
            .take_while(|part| part.role == Role::Note)
            .count();
        (notes < MAX_CONSECUTIVE_NOTES).then_some(Role::Note)
    }

    /// Matches the line under a frame: the file in Go and Rust, and the source code in Python.
    fn is_frame_detail(&self, text: &str) -> bool {
        let Some(frame) = self.parts.last().filter(|part| part.is_frame()) else {
            return false;
        };
        self.is_go || self.awaits_cause || (text.starts_with("at ") && is_numbered(&frame.text))
    }

    fn classify_unindented(&self, line: &str) -> Option<Role> {
        let is_python_heading = line.starts_with(PYTHON_HEADING);
        if self.awaits_cause && !is_python_heading {
            return Some(Role::Cause);
        }
        let is_go_frame = self.is_go && (is_go_call(line) || is_goroutine_heading(line));
        if is_go_frame || is_php_frame(line) {
            return Some(Role::Frame);
        }
        let is_note = starts_with_any(line, NOTE_STARTS)
            || is_goroutine_heading(line)
            || (is_python_heading && self.parts.last().is_some_and(announces_chained_traceback))
            // Node.js prints an error's properties in braces after its frames.
            || (self.has_frames && line == "}");
        is_note.then_some(Role::Note)
    }
}

/// Returns whether a frame is in a runtime or framework, which seldom holds the fault.
pub fn is_library_frame(frame: &str) -> bool {
    let text = frame.trim_ascii_start();
    let location = text.strip_prefix("at ").unwrap_or(text);
    starts_with_any(location, LIBRARY_PREFIXES)
        || LIBRARY_SUBSTRINGS
            .iter()
            .any(|substring| location.contains(substring))
}

/// Matches `goroutine 1 [running]:`.
pub fn is_goroutine_heading(line: &str) -> bool {
    line.starts_with("goroutine ") && line.ends_with("]:")
}

fn is_indented(line: &str) -> bool {
    // In a failed assertion, Rust aligns `right:` under `left:` with a single space.
    line.starts_with('\t') || line.starts_with("  ") || line.starts_with(" right: ")
}

/// Matches `0: text`, as Rust numbers its frames and causes.
fn is_numbered(line: &str) -> bool {
    let text = line.trim_ascii_start();
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    after_digits.len() < text.len() && after_digits.starts_with(": ")
}

/// Matches the heading or an item of a list of causes.
fn is_in_cause_list(part: &Part) -> bool {
    part.is_cause() && (part.text == CAUSE_LIST_HEADING || is_numbered(&part.text))
}

/// Matches the sentences that Python prints between two tracebacks.
fn announces_chained_traceback(part: &Part) -> bool {
    part.text.ends_with(" exception:") || part.text.ends_with(" exception occurred:")
}

/// Matches `main.run(0x1)` and `created by main.main`.
fn is_go_call(line: &str) -> bool {
    if line.starts_with("created by ") {
        return true;
    }
    line.ends_with(')')
        && line
            .split_once('(')
            .is_some_and(|(name, _)| !name.contains(' '))
}

/// Matches `#0 /app/index.php(3): run()`.
fn is_php_frame(line: &str) -> bool {
    let numbered = line.strip_prefix('#').and_then(|rest| rest.split_once(' '));
    numbered.is_some_and(|(number, location)| {
        number.parse::<u16>().is_ok() && starts_with_any(location, &["/", "{main}", "[internal"])
    })
}

/// Matches text that starts with a date or a level. Some loggers indent every entry.
fn starts_like_log_entry(text: &str) -> bool {
    let starts_with_date = matches!(
        text.as_bytes(),
        [b'1' | b'2', _, _, b'0'..=b'9', b'-' | b'/', b'0' | b'1', ..]
    );
    starts_with_date || starts_with_any(text, &["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"])
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
