//! Checks a connection to a host name: which container it resolves to, or why it resolves to none.

use super::{Connection, DOCKER_HOST_NAME};
use crate::base::{closest_match, join_words, text_if};
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::rules::{Cause, Finding};
use crate::diagnosis::symptom::Symptom;

const MAX_SUGGESTED_NAMES: usize = 6;

impl<'a> Connection<'a> {
    pub(super) fn check_host_name(&self) -> Option<Finding> {
        let host = self.endpoint.host.as_str();
        let owner = self.network_owner;
        if mentions_host(&owner.host_config().extra_hosts, host) {
            return self.check_extra_host().map(Finding::Own);
        }
        if let Some(target) = self.resolve_host() {
            return self.check_target(target);
        }

        let is_unresolved =
            self.has_symptom(Symptom::Unresolved) || self.has_symptom(Symptom::Waiting);
        let mut named = self.subject.evidence.containers_named(host);
        let intended = named
            .find(|other| other.shares_project(owner) || (is_unresolved && other.name() == host));
        match intended {
            Some(target) => Some(Finding::Own(self.no_shared_network_cause(target))),
            None if is_unresolved => self.explain_unknown_name().map(Finding::Own),
            None => None,
        }
    }

    /// Returns the container that the name resolves to. Of several, it prefers one that is up, and
    /// then one that does not serve the port, since that one would explain a failure.
    fn resolve_host(&self) -> Option<&'a ContainerEvidence> {
        let host = &self.endpoint.host;
        let is_linked = mentions_host(&self.network_owner.host_config().links, host);
        self.subject
            .evidence
            .containers_named(host)
            .filter(|target| is_linked || self.network_owner.shares_named_network(target))
            .max_by_key(|target| {
                let lacks_port = self.endpoint.port.is_some_and(|port| !target.serves(port));
                (target.is_up(), lacks_port)
            })
    }

    /// An `--add-host` entry takes precedence over any container with that name.
    fn check_extra_host(&self) -> Option<Cause> {
        let host = &self.endpoint.host;
        if self.error.is_none() || host == DOCKER_HOST_NAME {
            return None;
        }
        let entries = &self.network_owner.host_config().extra_hosts;
        // An entry is `HOST:ADDRESS` or `HOST=ADDRESS`.
        let entry = entries
            .iter()
            .find(|entry| entry.split([':', '=']).next() == Some(host))?;
        Some(self.cause(
            &format!(", which its extra host {entry} pins to an address that does not answer"),
            "correct or drop that entry",
        ))
    }

    /// `target` has the name, but is on no user-defined network that the subject is on.
    fn no_shared_network_cause(&self, target: &ContainerEvidence) -> Cause {
        let own_networks = join_words(self.network_owner.networks());
        let target_networks = join_words(target.networks());
        if own_networks == target_networks {
            return self.cause(
                &format!(", but on the {own_networks} network containers have no names"),
                "put both on a network of their own",
            );
        }
        let suffix = format!(
            ", but shares no network with {}: it is on {own_networks}, and that on {target_networks}",
            target.name()
        );
        self.cause(&suffix, "put both on one network")
    }

    fn explain_unknown_name(&self) -> Option<Cause> {
        let host = &self.endpoint.host;
        if self
            .network_owner
            .networks()
            .all(|network| network == "none")
        {
            return Some(self.cause(", but it is on no network", "put it on one"));
        }
        if host == DOCKER_HOST_NAME {
            return Some(self.cause(
                ", a name that only Docker Desktop gives by itself",
                format!("add the extra host {DOCKER_HOST_NAME}:host-gateway"),
            ));
        }
        // A name with a dot is taken to be outside Docker.
        if host.contains('.') {
            return self.check_internal_networks();
        }
        let cause = self
            .check_missing_service()
            .unwrap_or_else(|| self.wrong_name_cause());
        Some(cause)
    }

    /// Applies if all of the subject's networks are internal.
    fn check_internal_networks(&self) -> Option<Cause> {
        let internal = &self.network_owner.internal_networks;
        if internal.len() != self.network_owner.networks().count() {
            return None;
        }
        Some(self.cause(
            &format!(
                ", but its network {} is internal, with no way out",
                internal.first()?
            ),
            "add a network that is not internal",
        ))
    }

    /// Applies if the name is that of a compose service, which then has no container.
    fn check_missing_service(&self) -> Option<Cause> {
        let host = self.endpoint.host.as_str();
        let container = self.subject.container;
        let is_dependency = container
            .labels()
            .dependencies()
            .any(|(service, _)| service == host);
        let suffix = match container.drift.service_profiles.get(host) {
            Some(profiles) if !profiles.is_empty() => {
                format!(", but that service has no container: it is in the profile {profiles}")
            }
            None if !is_dependency => return None,
            _ => format!(", but the service {host} has no container"),
        };
        Some(self.cause(&suffix, format!("docker compose up -d {host}")))
    }

    /// Suggests the peer that has the port, or else one with a similar name, or else the first peers.
    fn wrong_name_cause(&self) -> Cause {
        if let Some(server) = self.find_intended_server() {
            let suffix = format!(
                ", but no container on its networks has that name; {} has port {}",
                server.container.name(),
                server.port
            );
            return self.cause(&suffix, format!("probably {}", self.advise_using(server)));
        }
        let peers = self.peers();
        let peer_names = peers.iter().map(|peer| peer.host_name());
        let candidates = match closest_match(&self.endpoint.host, peer_names.clone()) {
            Some(similar) => similar.to_owned(),
            None => join_words(peer_names.take(MAX_SUGGESTED_NAMES)),
        };
        let suggestion = text_if(!candidates.is_empty(), format!("; there is {candidates}"));
        self.cause(
            &format!(", but no container on its networks has that name{suggestion}"),
            "correct the name, or start that service",
        )
    }
}

/// Whether `host` is part of an extra host (`db:10.0.0.2`, `db=10.0.0.2`) or a link (`/db:/web/db`).
fn mentions_host(entries: &[String], host: &str) -> bool {
    entries
        .iter()
        .any(|entry| entry.split([':', '=', '/']).any(|part| part == host))
}
