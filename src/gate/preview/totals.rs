//! Sums up a command line's losses: how many objects, and how much data.

use std::collections::{BTreeMap, HashSet};

use super::describe::with_details;
use crate::base::units::format_size;
use crate::base::{one_line, plural, truncate};
use crate::effect::{Loss, Operation};
use crate::model::ObjectKind;

/// How many losses a one-line reason names.
const MAX_LOSSES_IN_REASON: usize = 3;
const MAX_REASON_BYTES: usize = 300;

/// Returns one sentence that counts the removals and the signals. It is empty if there are none.
pub fn describe_totals(losses: &[Loss]) -> String {
    let removals: Vec<&Loss> = distinct_removals(losses).collect();
    let signal_count = losses.iter().filter(|loss| loss.is_signal()).count();

    let mut clauses = Vec::new();
    if !removals.is_empty() {
        clauses.push(format!("removes {}", count_by_kind(&removals)));
    }
    if signal_count > 0 {
        clauses.push(format!("sends {}", plural(signal_count, "signal")));
    }
    if clauses.is_empty() {
        return String::new();
    }
    format!("In all it {}", clauses.join(" and "))
}

/// Says in one line why approval is needed: the worst few losses, or else the first concern.
///
/// `concerns` must be masked already. The losses are passed through `mask`.
pub fn one_line_reason(
    losses: &[Loss],
    concerns: &[String],
    mask: impl Fn(&str) -> String,
) -> String {
    let mut worst_first: Vec<&Loss> = losses.iter().collect();
    worst_first.sort_by_key(|loss| (!loss.holds_data, !loss.is_irreversible()));
    worst_first.truncate(MAX_LOSSES_IN_REASON);
    let examples: Vec<String> = worst_first.into_iter().map(describe_operation).collect();

    let more = losses.len() - examples.len();
    let reason = if examples.is_empty() {
        concerns.first().cloned().unwrap_or_default()
    } else if more == 0 {
        format!("it {}", mask(&examples.join(", ")))
    } else {
        format!("it {} and {more} more", mask(&examples.join(", ")))
    };
    truncate(&one_line(&reason), MAX_REASON_BYTES)
}

fn describe_operation(loss: &Loss) -> String {
    match &loss.operation {
        Operation::Signal(signal) => format!("sends {signal} to {}", loss.name),
        _ => format!("removes {}", loss.title()),
    }
}

/// Returns each removed object once, even if several steps of the command line remove it.
pub(super) fn distinct_removals(losses: &[Loss]) -> impl Iterator<Item = &Loss> {
    let mut seen = HashSet::new();
    losses
        .iter()
        .filter(move |loss| !loss.is_signal() && seen.insert((&loss.id, &loss.name)))
}

/// Returns a count such as `2 containers, 1 volume (3MB of data)`.
pub(super) fn count_by_kind(losses: &[&Loss]) -> String {
    let mut counts = BTreeMap::<ObjectKind, usize>::new();
    for loss in losses {
        *counts.entry(loss.kind).or_default() += loss.count();
    }
    let counts: Vec<String> = counts
        .into_iter()
        .map(|(kind, count)| plural(count, kind))
        .collect();

    let data = describe_data_size(losses).map(|amount| format!("{amount} of data"));
    with_details(counts.join(", "), &data.unwrap_or_default())
}

/// Returns the size of the objects that hold data, or `None` if none does.
///
/// An object that was not measured is never counted as empty.
pub(super) fn describe_data_size(losses: &[&Loss]) -> Option<String> {
    let mut with_data = losses.to_vec();
    with_data.retain(|loss| loss.holds_data);
    if with_data.is_empty() {
        return None;
    }

    let unmeasured = with_data.iter().filter(|loss| loss.size.is_none()).count();
    let amount = if unmeasured == 0 {
        format_size(total_bytes(&with_data))
    } else if unmeasured == with_data.len() {
        "an unknown amount".into()
    } else {
        format!("at least {}", format_size(total_bytes(&with_data)))
    };
    Some(amount)
}

/// Adds up the sizes that are known.
pub(super) fn total_bytes(losses: &[&Loss]) -> i64 {
    let sizes = losses.iter().filter_map(|loss| loss.size);
    sizes.fold(0, i64::saturating_add)
}
