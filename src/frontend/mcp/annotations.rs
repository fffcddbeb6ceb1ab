//! The annotations of the MCP tools, such as `readOnlyHint`.
//!
//! A client may skip its own confirmation because of them. So they describe the most that a call
//! can do under the policy, including what needs the user's approval.

use serde_json::{Value, json};

use crate::frontend::tools::DOCKERIZE;
use crate::gate::{Policy, Verdict};
use crate::syntax::{Flag, ImageVerb, Invocation, ModifyVerb, OtherVerb, Route, VERBS};

/// What a command can do, from the least harmful to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Impact {
    ReadOnly,
    Additive,
    /// It can remove, replace, stop or overwrite something, or runs a program that could.
    Destructive,
}

/// The most that a tool can do.
struct WorstCase {
    impact: Impact,
    /// It can reach beyond the user's own engines.
    is_open_world: bool,
}

/// Returns all four hints, since clients differ in what they assume for a missing one.
pub fn for_tool(tool: &str, policy: &Policy) -> Value {
    let worst_case = if tool == DOCKERIZE {
        dockerize_worst_case(policy)
    } else {
        bash_worst_case(policy)
    };
    json!({
        "readOnlyHint": worst_case.impact == Impact::ReadOnly,
        "destructiveHint": worst_case.impact == Impact::Destructive,
        "idempotentHint": worst_case.impact == Impact::ReadOnly,
        "openWorldHint": worst_case.is_open_world,
    })
}

fn dockerize_worst_case(policy: &Policy) -> WorstCase {
    // If it may not build, it stops after the analysis, before it writes any file.
    if policy.verdict_on(ImageVerb::Build) == Verdict::Deny {
        return WorstCase {
            impact: Impact::ReadOnly,
            is_open_world: false,
        };
    }
    WorstCase {
        impact: Impact::Destructive,
        is_open_world: true,
    }
}

fn bash_worst_case(policy: &Policy) -> WorstCase {
    let usable_routes: Vec<Route> = VERBS
        .iter()
        .filter(|verb| verb.is_in_docker_bash())
        .map(|verb| verb.route)
        .filter(|route| policy.verdict_on(*route) != Verdict::Deny)
        .collect();
    let impacts = usable_routes.iter().map(|route| impact(*route, policy));
    WorstCase {
        impact: impacts.max().unwrap_or(Impact::ReadOnly),
        is_open_world: usable_routes.into_iter().any(is_open_world),
    }
}

/// `> FILE` needs no case of its own: it has the verdict of `cp`, which overwrites files too.
fn impact(route: Route, policy: &Policy) -> Impact {
    if is_additive(route) {
        Impact::Additive
    } else if route.is_read() && !may_write_output_file(route, policy) {
        Impact::ReadOnly
    } else {
        Impact::Destructive
    }
}

fn is_additive(route: Route) -> bool {
    use ModifyVerb::{Connect, CreateNetwork, CreateVolume};
    matches!(route, Route::Modify(CreateNetwork | CreateVolume | Connect))
}

/// Whether the verb has an `--output FILE` flag that the policy does not deny.
fn may_write_output_file(route: Route, policy: &Policy) -> bool {
    let mut command = Invocation::new(route);
    let flags = command.verb.flag_specs();
    if !flags.iter().any(|flag| flag.has_name("output")) {
        return false;
    }
    command.flags.set(Flag::Output, "file");
    !policy.denies(&command)
}

/// Whether the verb can reach a registry, the URL of a compose file, or whatever a container's
/// program connects to.
fn is_open_world(route: Route) -> bool {
    use OtherVerb::{Manifest, RemoteImage, Search};
    let queries_registry = matches!(route, Route::Other(Search | Manifest | RemoteImage));
    let stays_on_engine = route.is_read() || route.is_removal() || is_additive(route);
    !stays_on_engine || route.verb().has_project() || queries_registry
}
