//! Rules for network errors. They decide which endpoint an error is about, which `connection` then
//! checks. They also cover an HTTP proxy and a shared network namespace.

use super::connection::check_connection;
use super::upstream::blame_for_being_down;
use super::{Cause, Finding, Subject};
use crate::diagnosis::endpoint::Endpoint;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::symptom::{NETWORK_SYMPTOMS, Symptom};
use crate::diagnosis::{ContainerEvidence, Evidence, Variable};

/// Returns the endpoint that an error names, completed from the variable that configures it.
pub fn find_endpoint_in_error(subject: Subject<'_>, error: &ReportedError) -> Option<Endpoint> {
    let Subject {
        evidence,
        container,
    } = subject;
    let configured = container.configured_endpoints();
    let is_known = |name: &str| {
        configured.iter().any(|endpoint| endpoint.host == name)
            || evidence
                .containers_named(name)
                .any(|other| other.index != container.index)
    };
    let text = format!("{}\n{}", error.message, error.text);
    let reported = Endpoint::find_in_text(&text, error.has(Symptom::Unresolved), is_known)?;

    let Some(setting) = configured
        .into_iter()
        .find(|setting| is_same_endpoint(evidence, setting, &reported))
    else {
        return Some(reported);
    };
    // An error that gives ::1 for localhost says more than the variable does.
    let host = if reported.is_loopback() {
        reported.host
    } else {
        setting.host
    };
    Some(Endpoint {
        host,
        port: reported.port.or(setting.port),
        variable: setting.variable,
    })
}

/// Whether both hosts lead to the same place. The ports must be equal too, if both are known.
fn is_same_endpoint(evidence: &Evidence, first: &Endpoint, second: &Endpoint) -> bool {
    let is_same_host = first.host == second.host
        || (first.is_loopback() && second.is_loopback())
        || evidence
            .containers_named(&first.host)
            .any(|container| evidence.is_name_of(&second.host, container));
    let may_be_same_port =
        first.port == second.port || first.port.is_none() || second.port.is_none();
    is_same_host && may_be_same_port
}

/// Returns `None` for an error that has no network symptom.
pub fn explain_error(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    if !error.has_any(&NETWORK_SYMPTOMS) {
        return None;
    }
    if let Some(endpoint) = find_endpoint_in_error(subject, error) {
        return check_connection(subject, &endpoint, Some(error));
    }

    // The error names no endpoint, so any in the container's variables or command may be the one.
    let Subject {
        evidence,
        container,
    } = subject;
    let mut endpoints = container.configured_endpoints();
    let in_command = Endpoint::find_in_text(&container.argv.join(" "), false, |name| {
        evidence.is_known_name(name)
    });
    endpoints.extend(in_command.filter(|endpoint| !endpoint.is_loopback()));
    // The other symptoms are too vague to prove that a connection has failed.
    let connection_error = error
        .has_any(&[Symptom::Refused, Symptom::Unresolved])
        .then_some(error);
    // The first fault wins. The result is `Resolved` only if no endpoint has a fault.
    endpoints
        .iter()
        .filter_map(|endpoint| check_connection(subject, endpoint, connection_error))
        .min_by_key(Finding::is_resolved)
}

/// Finds an endpoint in the variables that cannot work, although no error has been reported.
pub fn check_configured_endpoints(subject: Subject<'_>) -> Option<Finding> {
    subject
        .container
        .configured_endpoints()
        .iter()
        .filter_map(|endpoint| check_connection(subject, endpoint, None))
        .find(|finding| !finding.is_resolved())
}

/// With `--network container:NAME`, a container stays in the namespace that it joined at its start.
/// That namespace is cut off when its owner stops, even if the owner is started again.
pub fn check_shared_namespace(subject: Subject<'_>) -> Option<Finding> {
    let container = subject.container;
    let owner = subject.evidence.network_owner(container);
    if owner.index == container.index || !container.is_up() {
        return None;
    }
    if !owner.state().running {
        return Some(blame_for_being_down(subject, owner));
    }
    if owner.finished_at() <= container.started_at() {
        return None;
    }
    let text = format!(
        "it shares the network of {}, which was restarted since; it is left in the old, dead one",
        owner.name()
    );
    Some(Finding::Own(Cause::new(
        text,
        format!("docker restart {}", container.name()),
    )))
}

/// Applies if `http_proxy` sends a request to a proxy that is meant for another container.
pub fn explain_proxy(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    let Subject {
        evidence,
        container,
    } = subject;
    let proxy = find_proxy_variable(container, "http_proxy")?;
    if !pattern!(r"(?i-u)http|proxy|url").is_match(&error.text) {
        return None;
    }
    let no_proxy =
        find_proxy_variable(container, "no_proxy").map_or("", |variable| &variable.value);
    let is_exempt = |host: &str| {
        no_proxy
            .split(',')
            .map(str::trim)
            .any(|entry| entry == "*" || entry == host)
    };
    let is_http_url = |endpoint: &Endpoint| {
        let value = endpoint
            .variable
            .as_ref()
            .and_then(|name| container.variable(name));
        value.is_some_and(|url| url.starts_with("http:"))
    };
    let endpoint = container
        .configured_endpoints()
        .into_iter()
        .filter(is_http_url)
        .chain(find_endpoint_in_error(subject, error))
        .find(|endpoint| evidence.is_known_name(&endpoint.host) && !is_exempt(&endpoint.host))?;

    let host = &endpoint.host;
    let text = format!(
        "its calls to {endpoint} probably go through the proxy in {}, since no_proxy does not list {host}",
        proxy.name
    );
    Some(Finding::Own(Cause::new(
        text,
        format!("add {host} to no_proxy"),
    )))
}

/// Returns a variable that has this name, in upper or lower case, and is not empty.
fn find_proxy_variable<'a>(container: &'a ContainerEvidence, name: &str) -> Option<&'a Variable> {
    let mut variables = container.variables.iter();
    variables
        .find(|variable| variable.name.eq_ignore_ascii_case(name) && !variable.value.is_empty())
}
