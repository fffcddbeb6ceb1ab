//! Formats one object of a preview as `name (detail; detail)`.

use crate::base::units::format_size;
use crate::base::{labelled, truncate};
use crate::effect::{Loss, Owner};

const MAX_NAME_BYTES: usize = 400;
const MAX_NOTE_BYTES: usize = 300;

/// Returns the object's name, followed by its size, `extra_details`, its users and its notes.
pub fn describe_loss(loss: &Loss, extra_details: &[&str]) -> String {
    let mut details = Vec::new();
    details.extend(loss.size.map(format_size));
    details.extend(extra_details.iter().map(ToString::to_string));
    details.push(truncate(
        &labelled("in use by", &loss.users),
        MAX_NOTE_BYTES,
    ));
    if loss.owner == Owner::Session {
        details.push("created by this session".into());
    }
    for note in &loss.notes {
        details.push(truncate(note, MAX_NOTE_BYTES));
    }

    // An image may lose many tags. Each is truncated by itself, so that all of them are shown.
    let names = loss.name.split(' ');
    let names: Vec<String> = names.map(|name| truncate(name, MAX_NAME_BYTES)).collect();
    with_details(names.join(" "), &join_details(&details))
}

/// Joins the details that are not empty with semicolons.
pub fn join_details(details: &[impl AsRef<str>]) -> String {
    let details: Vec<&str> = details
        .iter()
        .map(AsRef::as_ref)
        .filter(|detail| !detail.is_empty())
        .collect();
    details.join("; ")
}

/// Appends `details` in parentheses, unless it is empty.
pub fn with_details(text: String, details: &str) -> String {
    if details.is_empty() {
        text
    } else {
        format!("{text} ({details})")
    }
}
