//! Checks a connection to `localhost`, which in a container is the container itself.

use super::{Connection, DOCKER_HOST_NAME};
use crate::diagnosis::endpoint::Endpoint;
use crate::diagnosis::rules::Cause;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::{ContainerEvidence, Listening};

impl<'a> Connection<'a> {
    pub(super) fn check_loopback(&self) -> Option<Cause> {
        let container = self.subject.container;
        let is_refused = self.has_symptom(Symptom::Refused);
        if let Some(port) = self.endpoint.port
            && let Some(server) = self.find_listener_in_namespace(port)
        {
            if is_refused && self.endpoint.host == "::1" {
                return check_ipv4_only(server, self.endpoint, port);
            }
            return None;
        }
        if self.network_owner.uses_host_network() {
            return self.check_host_loopback();
        }
        if self.error.is_none() && (self.may_be_for_browser() || container.listeners().is_none()) {
            return None;
        }

        if let Some(server) = self.find_intended_server() {
            let peer = server.container;
            let verb = if peer.listeners().is_some() {
                "listens on"
            } else {
                "has port"
            };
            let suffix = format!(
                ", which is this container itself; {} {verb} {}",
                peer.name(),
                server.port
            );
            return Some(self.cause(&suffix, self.advise_using(server)));
        }
        if !is_refused {
            return None;
        }
        let own_ports = match self
            .endpoint
            .port
            .and_then(|port| container.listening(port))
        {
            Some(Listening::Elsewhere(ports)) => format!(", and it listens only on {ports}"),
            _ => String::new(),
        };
        Some(self.cause(
            &format!(", which is this container itself{own_ports}"),
            format!("name the service that it needs, or {DOCKER_HOST_NAME} for the host"),
        ))
    }

    /// Returns a container in the subject's network namespace that is seen to listen on `port`.
    fn find_listener_in_namespace(&self, port: u16) -> Option<&'a ContainerEvidence> {
        let evidence = self.subject.evidence;
        self.peers()
            .into_iter()
            .chain([self.network_owner])
            .filter(|other| evidence.network_owner(other).index == self.network_owner.index)
            .find(|other| other.listeners().is_some() && other.serves(port))
    }

    /// With `--network host`, `localhost` is the host, where only published ports answer.
    fn check_host_loopback(&self) -> Option<Cause> {
        let port = self.endpoint.port?;
        if !self.has_symptom(Symptom::Refused) {
            return None;
        }
        let next_step = match self.find_intended_server() {
            Some(server) => format!(
                "publish port {} of {}",
                server.port,
                server.container.name()
            ),
            None => String::new(),
        };
        let suffix = format!(" on the host's network, where nothing answers on {port}");
        Some(self.cause(&suffix, next_step))
    }

    /// In a URL that is meant for the user's browser, `localhost` is correct.
    fn may_be_for_browser(&self) -> bool {
        let variable = self.endpoint.variable.as_ref();
        let value = variable.and_then(|name| self.subject.container.variable(name));
        value.is_some_and(|url| url.starts_with("http") || url.starts_with("ws"))
    }
}

/// Checks whether `server` listens on `port` for IPv4 only, while the client may be using IPv6.
///
/// `localhost` is tried as `::1` first, and some clients try nothing else.
pub fn check_ipv4_only(
    server: &ContainerEvidence,
    endpoint: &Endpoint,
    port: u16,
) -> Option<Cause> {
    let listeners = server.listeners().unwrap_or_default();
    let listens_on_ipv6 = listeners
        .iter()
        .any(|listener| listener.port == port && listener.is_ipv6);
    if listens_on_ipv6 || endpoint.host == "127.0.0.1" {
        return None;
    }
    Some(Cause::new(
        format!("localhost resolves to ::1, but it listens on port {port} for IPv4 only"),
        "dial 127.0.0.1",
    ))
}
