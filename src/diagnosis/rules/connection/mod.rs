//! Works out what happens when a container connects to one endpoint.
//!
//! The first question is where the host leads: `loopback`, `ip_address` and `host_name` each handle
//! one form of host. If it leads to a container, `target` checks that container's state and ports.

mod host_name;
mod ip_address;
mod loopback;
mod target;

pub use loopback::check_ipv4_only;

use super::network::find_endpoint_in_error;
use super::{Cause, Finding, Subject};
use crate::base::text_if;
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::endpoint::Endpoint;
use crate::diagnosis::reported_error::{ErrorSource, ReportedError};
use crate::diagnosis::symptom::Symptom;

/// The name under which a container can reach the Docker host.
const DOCKER_HOST_NAME: &str = "host.docker.internal";

/// Explains why the subject's connection to `endpoint` fails with `error`.
///
/// Without an error, it reports only a connection that certainly cannot work.
pub fn check_connection(
    subject: Subject<'_>,
    endpoint: &Endpoint,
    error: Option<&ReportedError>,
) -> Option<Finding> {
    let is_endpoint_certain = error.is_some_and(|error| {
        error.source == ErrorSource::HealthCheck || find_endpoint_in_error(subject, error).is_some()
    });
    let connection = Connection {
        subject,
        network_owner: subject.evidence.network_owner(subject.container),
        endpoint,
        error,
        is_endpoint_certain,
    };
    if endpoint.is_loopback() {
        connection.check_loopback().map(Finding::Own)
    } else if endpoint.is_ip_address() {
        connection.check_ip_address()
    } else {
        connection.check_host_name()
    }
}

/// A connection from the subject to an endpoint.
struct Connection<'a> {
    subject: Subject<'a>,
    /// The container whose network namespace the subject uses, which is usually the subject itself.
    network_owner: &'a ContainerEvidence,
    endpoint: &'a Endpoint,
    error: Option<&'a ReportedError>,
    /// False if no error names an endpoint, so that this one is a guess from the configuration.
    is_endpoint_certain: bool,
}

/// A peer, and a port of the container on which it can be reached.
#[derive(Clone, Copy)]
struct Server<'a> {
    container: &'a ContainerEvidence,
    port: u16,
}

impl<'a> Connection<'a> {
    /// Returns a cause whose text is `it dials db:5432 (DATABASE_URL)` or the like, then `suffix`.
    fn cause(&self, suffix: &str, next_step: impl Into<String>) -> Cause {
        let verb = if self.is_endpoint_certain {
            "dials"
        } else {
            "probably calls"
        };
        let variable = match &self.endpoint.variable {
            Some(name) => format!(" ({name})"),
            None => String::new(),
        };
        Cause::new(
            format!("it {verb} {}{variable}{suffix}", self.endpoint),
            next_step,
        )
    }

    fn has_symptom(&self, symptom: Symptom) -> bool {
        self.error.is_some_and(|error| error.has(symptom))
    }

    fn peers(&self) -> Vec<&'a ContainerEvidence> {
        self.subject.evidence.peers(self.network_owner)
    }

    /// Returns the peer that was probably meant, because it serves or publishes the endpoint's port.
    fn find_intended_server(&self) -> Option<Server<'a>> {
        let port = self.endpoint.port?;
        let peers = self.peers();
        let serving = peers.iter().copied().filter(|peer| peer.serves(port));
        if let Some(container) = serving.max_by_key(|peer| peer.is_up()) {
            return Some(Server { container, port });
        }
        peers.into_iter().find_map(|container| {
            let port = container.port_published_as(port)?;
            Some(Server { container, port })
        })
    }

    /// Returns the advice to connect to `server` instead.
    fn advise_using(&self, server: Server<'_>) -> String {
        let needs_network = !self.network_owner.shares_named_network(server.container);
        let network = text_if(needs_network, ", on a network that both are on");
        format!(
            "use {}:{}{network}",
            server.container.host_name(),
            server.port
        )
    }
}
