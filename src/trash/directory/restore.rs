//! The entry point for restoring a directory, which checks the plan against the gate's clearance.

use std::io;

use super::listing::Listing;
use super::restore_plan::RestorePlan;
use super::restorer::{ContentSource, Restored, write_back};
use crate::effect::Restore;
use crate::gate::Cleared;

/// Writes the planned files from a backup back into their directory.
///
/// Writes nothing if the plan has a path that `cleared` does not cover.
pub fn restore(
    cleared: &Cleared<Restore>,
    source: ContentSource<'_>,
    listing: &Listing,
    plan: &RestorePlan,
) -> Restored {
    for (path, _) in plan.changes() {
        if !cleared.may_touch(&listing.full_path(path)) {
            let error = io::Error::other("it is not part of this undo");
            return Restored {
                failures: [(path.clone(), error)].into(),
                ..Restored::default()
            };
        }
    }
    write_back(source, listing, plan)
}
