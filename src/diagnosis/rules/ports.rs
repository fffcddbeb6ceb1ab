//! Rules that compare the ports a container listens on with its published ports and its health check.

use super::{Cause, Finding, Subject, connection, exit};
use crate::base::{labelled, text_if};
use crate::diagnosis::endpoint::Endpoint;
use crate::diagnosis::log::ErrorStatus;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::{ContainerEvidence, Listening};

/// A container that is younger than this may not have opened its port yet.
const STARTUP_SECONDS: i64 = 30;

/// `client` names who cannot reach the port.
pub fn loopback_only_cause(port: u16, client: &str) -> Cause {
    Cause::new(
        format!("it listens on loopback only (127.0.0.1:{port}), so {client} cannot reach it"),
        "bind it to 0.0.0.0",
    )
}

/// Applies if the container listens, but not where its published ports lead.
pub fn check_published_ports(container: &ContainerEvidence) -> Option<Cause> {
    let mut ports = Vec::new();
    for published in container.published_ports() {
        let port = published.container_port;
        ports.push((port, container.listening(port)?));
    }
    if let Some((port, _)) = ports
        .iter()
        .find(|(_, listening)| *listening == Listening::Loopback)
    {
        return Some(loopback_only_cause(*port, "its published port"));
    }
    // A spare port beside one that works is no fault.
    if ports
        .iter()
        .any(|(_, listening)| *listening == Listening::OnPort)
    {
        return None;
    }
    let (port, Listening::Elsewhere(actual_ports)) = ports.first()? else {
        return None;
    };
    Some(Cause::new(
        format!("it listens on {actual_ports}, not {port}, which is published"),
        "publish the port that it listens on",
    ))
}

/// Applies if the container publishes a port and listens on none.
pub fn check_nothing_listens(subject: Subject<'_>) -> Option<Cause> {
    let Subject {
        evidence,
        container,
    } = subject;
    let port = container.published_ports().first()?.container_port;
    if container.listening(port)? != Listening::Nowhere {
        return None;
    }
    let has_just_started = evidence.seconds_since(container.started_at()) < STARTUP_SECONDS;
    let text = format!(
        "nothing listens on port {port}, which is published{}",
        text_if(has_just_started, "; it may still be starting")
    );
    Some(Cause::surface(text).with_detail(exit::describe_last_log_line(container)))
}

/// Looks for a fault in the health check itself.
///
/// Returns `None` if the check is right to fail, which leaves it to the rules for logged errors.
pub fn explain_failed_health_check(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    if let Some(cause) = explain_missing_check_program(subject.container, error) {
        return Some(Finding::Own(cause));
    }
    let endpoint = find_health_check_endpoint(subject, error)?;
    if endpoint.is_loopback() {
        return explain_local_health_check(subject.container, error, &endpoint).map(Finding::Own);
    }
    connection::check_connection(subject, &endpoint, Some(error))
        .filter(|finding| !finding.is_resolved())
}

fn explain_missing_check_program(
    container: &ContainerEvidence,
    error: &ReportedError,
) -> Option<Cause> {
    let not_found = pattern!(
        r#"([A-Za-z0-9_./-]+)"?: (?:(?:command )?not found|executable file not found|stat [^ ]+ no such file)"#
    );
    let program = not_found.first_capture(&error.message)?;
    let next_step = if program == "/bin/sh" {
        "give the check as a list that starts with CMD, which needs no shell"
    } else if container.health_check.contains(program) {
        "install it, or check with a program that the image has"
    } else {
        return None;
    };
    let app_ports = match container.describe_listening_ports() {
        Some(ports) => format!("; the app itself listens on {ports}"),
        None => String::new(),
    };
    let text =
        format!("its health check runs {program}, which is missing from the image{app_ports}");
    Some(Cause::new(text, next_step))
}

/// Prefers the host in the check's output, and the port in its command.
fn find_health_check_endpoint(subject: Subject<'_>, error: &ReportedError) -> Option<Endpoint> {
    let is_unresolved = error.has(Symptom::Unresolved);
    let is_known = |name: &str| subject.evidence.is_known_name(name);
    let in_output = Endpoint::find_in_text(&error.message, is_unresolved, is_known);
    let in_command =
        Endpoint::find_in_text(&subject.container.health_check, is_unresolved, is_known);
    let command_port = in_command.as_ref().and_then(|endpoint| endpoint.port);
    let mut endpoint = in_output.or(in_command)?;
    endpoint.port = command_port.or(endpoint.port);
    Some(endpoint)
}

/// Explains a failed check that connects to the container itself.
fn explain_local_health_check(
    container: &ContainerEvidence,
    error: &ReportedError,
    endpoint: &Endpoint,
) -> Option<Cause> {
    let port = endpoint.port?;
    match container.listening(port)? {
        Listening::Elsewhere(ports) => {
            let note = text_if(
                container.port_published_as(port).is_some(),
                ", the host's port",
            );
            Some(Cause::new(
                format!("its health check calls port {port}{note}, but it listens on {ports}"),
                "correct the check's port",
            ))
        }
        Listening::Nowhere => {
            if !error.is_active() || container.log.has_error_with_status(ErrorStatus::Active) {
                return None;
            }
            let text = format!("nothing listens on port {port}, which its health check calls");
            Some(Cause::surface(text).with_detail(exit::describe_last_log_line(container)))
        }
        Listening::OnPort | Listening::Loopback if error.has(Symptom::Refused) => {
            connection::check_ipv4_only(container, endpoint, port)
        }
        Listening::OnPort | Listening::Loopback => explain_rejected_request(container, error),
    }
}

/// The exit code with which `curl -sf` reports an HTTP error.
const CURL_HTTP_ERROR: i64 = 22;

fn explain_rejected_request(container: &ContainerEvidence, error: &ReportedError) -> Option<Cause> {
    let last_check = container.inspect.state.health.log.last();
    let is_silent_http_error = last_check
        .is_some_and(|check| check.exit_code == CURL_HTTP_ERROR && check.output.trim().is_empty());
    let names_client_error = pattern!(r"(?-u)\b40[0-5]\b").is_match(&error.message);
    let is_rejected = is_silent_http_error || names_client_error;
    if !is_rejected || !error.is_active() || !container.log.errors.is_empty() {
        return None;
    }
    let last_record = container.log.last_record.as_ref();
    let failed_request = last_record
        .filter(|record| record.status >= Some(400))
        .map(|record| &record.message);
    let cause = Cause::new(
        "the app answers, but rejects its health check's request",
        "check a path that the app serves to anyone",
    );
    Some(cause.with_detail(labelled("last request:", failed_request)))
}
