//! The settings that several kinds of object have: a command, environment variables and labels.
//!
//! Any of them can contain a secret, so all are masked.

use crate::base::{labelled, truncate};
use crate::model::Labels;
use crate::syntax::quote;
use crate::text::mask::Masker;

const MAX_VALUE_BYTES: usize = 200;
const MAX_COMMAND_BYTES: usize = 600;

pub fn command_line(argv: &[String], masker: &Masker) -> String {
    let command = quote(masker.argv(argv));
    labelled("cmd", [truncate(&command, MAX_COMMAND_BYTES)])
}

/// Formats variables that are given as `NAME=value`.
pub fn env_line<'a>(variables: impl Iterator<Item = &'a String>, masker: &Masker) -> String {
    let pairs = variables.map(|variable| {
        let (name, value) = variable.split_once('=').unwrap_or((variable, ""));
        masked_pair(name, value, masker)
    });
    labelled("env", pairs)
}

/// Formats the labels, apart from those in `omitted` and those that Docker and Compose set.
/// Docker's own output still has them all.
pub fn labels_line(labels: &Labels, omitted: &Labels, masker: &Masker) -> String {
    let shown = labels
        .0
        .iter()
        .filter(|(key, value)| !key.starts_with("com.docker.") && omitted.get(key) != Some(value));
    labelled(
        "labels",
        shown.map(|(key, value)| masked_pair(key, value, masker)),
    )
}

/// Returns `key=value`. The value is masked, shortened, and quoted if it has a space.
pub fn masked_pair(key: &str, value: &str, masker: &Masker) -> String {
    let value = truncate(&masker.pair(key, value), MAX_VALUE_BYTES);
    if value.contains(' ') {
        format!("{key}={value:?}")
    } else {
        format!("{key}={value}")
    }
}
