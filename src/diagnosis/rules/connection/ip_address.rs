//! Checks a connection to an IP address, which a container may lose whenever it is restarted.

use std::net::Ipv4Addr;

use super::{Connection, Server};
use crate::base::join_words;
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::rules::{Cause, Finding, upstream, was_stopped};

impl<'a> Connection<'a> {
    pub(super) fn check_ip_address(&self) -> Option<Finding> {
        let holder = self.find_address_holder();
        if let Some(holder) = holder
            && self.endpoint.port.is_none_or(|port| holder.serves(port))
        {
            return self.check_target(holder);
        }
        // The rest is guesswork, which only an error justifies.
        self.error?;

        let intended_server = self
            .find_intended_server()
            .filter(|server| server.container.is_up() && Some(server.port) == self.endpoint.port);
        let Some(holder) = holder else {
            return self.check_unassigned_address(intended_server);
        };
        let dependencies = upstream::dependencies(self.subject);
        let is_dependency = dependencies
            .iter()
            .any(|dependency| dependency.index == holder.index);
        match intended_server {
            Some(server) if !is_dependency => Some(Finding::Own(
                self.stale_address_cause(server, holder.name()),
            )),
            _ => self.check_target(holder),
        }
    }

    /// Returns the running container that has the address and shares a network with the subject.
    fn find_address_holder(&self) -> Option<&'a ContainerEvidence> {
        let mut candidates = self.subject.evidence.containers_named(&self.endpoint.host);
        candidates.find(|candidate| {
            candidate.state().running
                && candidate
                    .networks()
                    .any(|network| self.network_owner.is_on_network(network))
        })
    }

    fn check_unassigned_address(&self, intended_server: Option<Server<'_>>) -> Option<Finding> {
        let address: Ipv4Addr = self.endpoint.host.parse().ok()?;
        if !address.is_private() {
            return None;
        }
        if let Some(former_holder) = self.find_stopped_neighbour() {
            return Some(upstream::blame_for_being_down(self.subject, former_holder));
        }
        let cause = match intended_server {
            Some(server) => self.stale_address_cause(server, "no container"),
            None => self.cause(
                ", an address that no container on its networks has",
                "use a name, since addresses change",
            ),
        };
        Some(Finding::Own(cause))
    }

    /// Returns a dependency or a peer that has failed or was stopped since the subject was created.
    /// Such a container has given up its address.
    fn find_stopped_neighbour(&self) -> Option<&'a ContainerEvidence> {
        let subject = self.subject;
        upstream::dependencies(subject)
            .into_iter()
            .chain(self.peers())
            .filter(|other| !other.is_up() && other.finished_at() > subject.container.created_at())
            .find(|other| !subject.with_container(other).is_cleanly_stopped() || was_stopped(other))
    }

    /// The address probably belonged to `server`. `holder_name` says who has it instead.
    fn stale_address_cause(&self, server: Server<'_>, holder_name: &str) -> Cause {
        let mut attachments = server.container.inspect.network_settings.networks.values();
        let new_address = join_words(attachments.next().map(|attachment| &attachment.ip_address));
        let suffix = format!(
            ", probably an old address of {}, which is now {new_address}; {holder_name} has that one",
            server.container.name()
        );
        let next_step = match self.endpoint.variable {
            Some(_) => self.advise_using(server),
            None => format!(
                "docker restart {}, and have it look up the name for each connection",
                self.subject.container.name()
            ),
        };
        self.cause(&suffix, next_step)
    }
}
