//! The section that names what cannot be undone, for a preview that is too long to name everything.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::describe::{join_details, with_details};
use super::totals::distinct_removals;
use crate::base::plural;
use crate::effect::{Loss, Recovery};
use crate::model::ObjectKind;
use crate::text::prompt_layout::Section;

/// The limit on all names together, so that a huge prune still fits in one reply.
const MAX_NAMES_BYTES: usize = 4000;

/// Returns one line for each kind of object that cannot be restored. Volumes come first, and within
/// a line, the objects that hold data.
pub fn irreversible_section(losses: &[Loss]) -> Section {
    let mut by_kind = BTreeMap::<_, Vec<&Loss>>::new();
    for loss in distinct_removals(losses) {
        if loss.is_irreversible() && !loss.only_untags(losses) {
            let volumes_first = (!loss.is_volume(), loss.kind);
            by_kind.entry(volumes_first).or_default().push(loss);
        }
    }

    let mut bytes_left = MAX_NAMES_BYTES;
    let mut lines = Vec::new();
    for ((_, kind), mut members) in by_kind {
        members.sort_by_key(|loss| (!loss.holds_data, Reverse(loss.size)));
        let names = match kind {
            // The name of a cache record means nothing to the user.
            ObjectKind::BuildCache => Vec::new(),
            _ => names_that_fit(&members, &mut bytes_left),
        };

        let count = plural(members.iter().map(|loss| loss.count()).sum(), kind);
        let more = members.len() - names.len();
        let line = if names.is_empty() {
            count
        } else if more == 0 {
            format!("{count}: {}", names.join(", "))
        } else {
            format!("{count}: {} and {more} more", names.join(", "))
        };
        lines.push(line);
    }

    Section {
        heading: "Cannot be undone",
        lines,
        ..Section::default()
    }
}

/// Returns the first names that fit in `bytes_left`, and subtracts their length from it.
fn names_that_fit(losses: &[&Loss], bytes_left: &mut usize) -> Vec<String> {
    let mut names = Vec::new();
    for loss in losses {
        let name = with_details(loss.name.clone(), &describe_omitted_data(loss));
        let needed = name.len() + ", ".len();
        if needed > *bytes_left {
            break;
        }
        *bytes_left -= needed;
        names.push(name);
    }
    names
}

/// Lists the data that a partial backup of the object lacks.
fn describe_omitted_data(loss: &Loss) -> String {
    let omissions = loss.recovery.iter().flat_map(Recovery::omissions);
    let omitted_data: Vec<String> = omissions
        .filter(|omission| omission.is_data())
        .map(ToString::to_string)
        .collect();
    join_details(&omitted_data)
}
