//! Checks the container that a connection leads to: whether it is up, listens on the port, and was
//! ready in time.

use super::Connection;
use crate::base::text_if;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::rules::{Cause, Finding, exit, ports, upstream};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::{ContainerEvidence, Listening};
use crate::render::container::state;

/// A server that does not log when it is ready is assumed to be so after this long.
const MAX_STARTUP_SECONDS: i64 = 120;

impl Connection<'_> {
    pub(super) fn check_target(&self, target: &ContainerEvidence) -> Option<Finding> {
        let client = self.subject.container;
        if target.index == client.index {
            return None;
        }
        if !target.is_up() {
            return Some(upstream::blame_for_being_down(self.subject, target));
        }
        let port = self.endpoint.port.or(main_port(target)).unwrap_or_default();
        match target.listening(port) {
            Some(Listening::Loopback) => {
                Some(ports::loopback_only_cause(port, client.name()).blame_on(target))
            }
            Some(Listening::Elsewhere(actual_ports)) => self
                .wrong_port_cause(target, port, &actual_ports)
                .map(Finding::Own),
            // The remaining cases are faults only if there is an error.
            _ if self.error.is_none() => None,
            Some(Listening::Nowhere) => {
                let text = format!(
                    "it listens on no port, and {} calls {}",
                    client.name(),
                    self.endpoint
                );
                let cause = Cause::surface(text).with_detail(exit::describe_last_log_line(target));
                Some(cause.blame_on(target))
            }
            None if self.endpoint.port.is_some() && !target.serves(port) => {
                self.unexposed_port_cause(target).map(Finding::Own)
            }
            Some(Listening::OnPort) | None => self.check_connected_too_early(target, port),
        }
    }

    fn wrong_port_cause(
        &self,
        target: &ContainerEvidence,
        port: u16,
        actual_ports: &str,
    ) -> Option<Cause> {
        let container_port = target.port_published_as(port);
        let correct_port = container_port.or(main_port(target))?;
        let host_port_note = text_if(
            container_port.is_some(),
            format!("; {port} is only its port on the host"),
        );
        Some(self.cause(
            &format!(
                ", but {} listens on {actual_ports}, not {port}{host_port_note}",
                target.name()
            ),
            format!("use {}:{correct_port}", target.host_name()),
        ))
    }

    /// The target's sockets are unknown, so this goes by the first port that it exposes.
    fn unexposed_port_cause(&self, target: &ContainerEvidence) -> Option<Cause> {
        let exposed = target.config().exposed_ports.keys().next()?;
        let exposed = exposed.trim_end_matches("/tcp");
        Some(self.cause(
            &format!(", but {} probably listens on {exposed}", target.name()),
            format!("use {}:{exposed}", target.host_name()),
        ))
    }

    /// Applies if the target answers by now, but was not ready at the time of the error.
    fn check_connected_too_early(&self, target: &ContainerEvidence, port: u16) -> Option<Finding> {
        if !is_error_before_ready(self.error?, target) {
            return None;
        }
        let client = self.subject.container;
        let is_stuck =
            ports::check_nothing_listens(self.subject).is_some() || client.is_unhealthy();
        if client.state().running && !is_stuck {
            return Some(Finding::Resolved);
        }

        let was_target_restarted = target.finished_at() > client.started_at();
        let (when, advice) = if was_target_restarted {
            (
                format!("while {} was restarting", target.name()),
                "have it reconnect",
            )
        } else {
            let is_guess = target.log.ready_at.is_none() || !self.is_endpoint_certain;
            (
                format!(
                    "{}before {} was ready",
                    text_if(is_guess, "probably "),
                    target.name()
                ),
                "have it retry, or wait with a health check and depends_on condition: service_healthy",
            )
        };
        let target_state = match target.listeners() {
            Some(_) => format!("listens on {port} now"),
            None => format!(
                "is {} now",
                state(&target.inspect, self.subject.evidence.now.as_second())
            ),
        };
        Some(Finding::Own(Cause::new(
            format!("it called {} {when}; that {target_state}", self.endpoint),
            format!("docker restart {}; {advice}", client.name()),
        )))
    }
}

/// Returns the lowest port that a container listens on, preferring one that is not on loopback.
fn main_port(container: &ContainerEvidence) -> Option<u16> {
    let listeners = container.listeners()?.iter();
    Some(listeners.min_by_key(|listener| listener.is_loopback)?.port)
}

/// Whether the error was logged before `target` could have accepted the connection.
fn is_error_before_ready(error: &ReportedError, target: &ContainerEvidence) -> bool {
    let Some(logged_at) = error.last_logged_at else {
        return false;
    };
    if error.has(Symptom::LoginFailed) {
        return false;
    }
    // A name resolves as soon as its container starts, whereas a port opens later.
    if error.has(Symptom::Unresolved) {
        return logged_at < target.started_at();
    }
    // A server that is starting refuses connections. Only a restart explains any other symptom.
    let is_first_run = target.finished_at() < target.created_at();
    if is_first_run && !error.has(Symptom::Refused) {
        return false;
    }
    match target.log.ready_at {
        Some(ready_at) => logged_at.duration_since(ready_at).as_secs() < 1,
        None => logged_at.duration_since(target.started_at()).as_secs() < MAX_STARTUP_SECONDS,
    }
}
