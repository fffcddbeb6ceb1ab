//! The tools' annotations. A client may skip its own question on their word, so they tell the most
//! that a call can do under the policy, with a human's yes too.

use serde_json::{Value, json};

use crate::frontend::tools::DOCKERIZE;
use crate::gate::{Policy, Verdict};
use crate::syntax::{AdjustVerb, Flag, ForeignVerb, ImageVerb, Invocation, Route, VERBS};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Impact {
    Reads,
    Adds,
    /// Can remove, replace, stop or overwrite something, or runs a program that could.
    Destroys,
}

/// All four are stated, since clients differ in what they make of a missing one.
pub fn annotations(tool: &str, policy: &Policy) -> Value {
    let (impact, is_open) = match tool {
        // Without a build it stops after the analysis, before it writes a file.
        DOCKERIZE if policy.verdict_on(ImageVerb::Build) == Verdict::Deny => (Impact::Reads, false),
        DOCKERIZE => (Impact::Destroys, true),
        _ => of_any_line(policy),
    };
    json!({
        "readOnlyHint": impact == Impact::Reads,
        "destructiveHint": impact == Impact::Destroys,
        "idempotentHint": impact == Impact::Reads,
        "openWorldHint": is_open,
    })
}

fn of_any_line(policy: &Policy) -> (Impact, bool) {
    // Only the shim runs what dtool does not know.
    let known =
        (VERBS.iter().map(|verb| verb.route)).filter(|it| *it != ForeignVerb::Unknown.into());
    let usable = Vec::from_iter(known.filter(|route| policy.verdict_on(*route) != Verdict::Deny));
    let impact = usable.iter().map(|route| impact(*route, policy)).max();
    (
        impact.unwrap_or(Impact::Reads),
        usable.into_iter().any(reaches_out),
    )
}

/// `> FILE` needs no case of its own: it has the verdict of `cp`, which overwrites too.
fn impact(route: Route, policy: &Policy) -> Impact {
    if only_adds(route) {
        Impact::Adds
    } else if route.is_read() && !saves_by_flag(route, policy) {
        Impact::Reads
    } else {
        Impact::Destroys
    }
}

fn only_adds(route: Route) -> bool {
    use AdjustVerb::{Connect, CreateNetwork, CreateVolume};
    matches!(route, Route::Adjust(CreateNetwork | CreateVolume | Connect))
}

/// Whether a flag that the policy does not deny turns this read into the writing of a file.
fn saves_by_flag(route: Route, policy: &Policy) -> bool {
    let mut command = Invocation::new(route);
    if !(command.verb.flag_specs().iter()).any(|it| it.is_called("output")) {
        return false;
    }
    command.flags.set(Flag::Output, "file");
    !policy.denies(&command)
}

/// Whether it can get beyond the user's own engines: to a registry, to the address of a
/// compose file, or wherever a container's program goes.
fn reaches_out(route: Route) -> bool {
    use ForeignVerb::{Manifest, RemoteImage, Search};
    let stays_within = route.is_read() || route.is_removal() || only_adds(route);
    !stays_within
        || route.verb().has_project()
        || matches!(route, Route::Foreign(Search | Manifest | RemoteImage))
}
