//! Extracts the message from the first line of a log entry, whether that is JSON or plain text.

use serde_json::Value;

use crate::base::Json;

/// A JSON field holds a message if its name starts with one of these. They are read in this order.
const MESSAGE_KEY_PREFIXES: [&str; 10] = [
    "msg", "message", "event", "err", "exc", "reason", "detail", "cause", "code", "stack",
];

/// Returns the message fields of a JSON line, joined by colons. Any other line is returned without
/// its timestamp, process ID and request context.
pub fn headline(line: &str) -> String {
    if let Ok(object @ Value::Object(_)) = serde_json::from_str(line) {
        let mut messages = Vec::new();
        collect_messages(&object, &mut messages);
        if !messages.is_empty() {
            return messages.join(": ");
        }
    }
    // In order: Redis's `1:M ` or logfmt's `time=`, a date in digits or as `04 Mar 2025`, the time
    // of day with its fraction and zone, and a process ID or Redis's `#`.
    let timestamp = pattern!(
        r#"(?x) ^(?: [0-9]+:[A-Z]\ | time= )? ["\[]?
        (?: [0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T\ ]\ ? | [0-9]{2}\ [A-Z][a-z]{2}\ [0-9]{4}\ )
        [0-9]{1,2}:[0-9]{2}:[0-9]{2} (?:[.,][0-9]+)? (?: Z | \ ?[-+][0-9]{2}:?[0-9]{2} | \ UTC )? ["\]]? \ +
        (?: \[[0-9]+\]\ | [0-9]+\ | \#\ )?"#
    );
    // nginx's `[error] 7#7: *3 `: the level, which is kept, then the worker and the connection.
    let worker = pattern!(r"^(\[[a-z]+\] )[0-9]+#[0-9]+: (?:\*[0-9]+ )?");
    // Three or more pairs such as `, client: 10.0.0.1`, which a server appends to its messages.
    let request_context = pattern!(r#"(?:, [a-z]+: (?:"[^"]*"|[^ ,]*)){3,}$"#);

    let line = timestamp.replace(line, "");
    let line = worker.replace(&line, "$1");
    request_context.replace(&line, "")
}

/// Adds the text of each message field of `object`, and of the objects nested in such fields.
fn collect_messages(object: &Value, messages: &mut Vec<String>) {
    for prefix in MESSAGE_KEY_PREFIXES {
        for (key, value) in object.entries() {
            if !key.to_lowercase().starts_with(prefix) {
                continue;
            }
            match value {
                Value::String(text) => add_distinct(messages, summary_line(text)),
                Value::Object(_) => collect_messages(value, messages),
                _ => {}
            }
        }
    }
}

/// Returns the first line of `text`, or the last if it is a Python traceback.
fn summary_line(text: &str) -> &str {
    let line = if text.starts_with("Traceback") {
        text.lines().next_back()
    } else {
        text.lines().next()
    };
    line.unwrap_or_default()
}

/// Adds `new` unless another message contains it, and removes the messages that it contains.
fn add_distinct(messages: &mut Vec<String>, new: &str) {
    if new.is_empty() || messages.iter().any(|message| message.contains(new)) {
        return;
    }
    messages.retain(|message| !new.contains(message.as_str()));
    messages.push(new.into());
}
