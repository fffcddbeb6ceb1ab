//! What comes of dialing one address, by the names, networks, addresses and ports that there are.

use super::network::dialed;
use super::upstream::{dependencies, down};
use super::{Cause, Depth, Lead, Suspect, ending, ports};
use crate::base::{join_words, nearest, text_if};
use crate::diagnosis::dial::Dial;
use crate::diagnosis::reported_error::{ErrorSource, ReportedError};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::{ContainerEvidence, Listening};
use crate::render::container::state;

const HOST_NAME: &str = "host.docker.internal";
/// A server is taken to need no longer than this to start.
const START_SECONDS: i64 = 120;

/// With no `grievance`, only what surely cannot work counts.
pub fn follow(
    suspect: Suspect<'_>,
    dial: &Dial,
    grievance: Option<&ReportedError>,
) -> Option<Lead> {
    let owner = suspect.inquest.network_owner(suspect.dossier);
    let source = dial
        .variable
        .as_ref()
        .map_or(String::new(), |it| format!(" ({it})"));
    let is_said =
        grievance.is_some_and(|it| it.mouth == ErrorSource::Check || dialed(suspect, it).is_some());
    let verb = if is_said { "dials" } else { "probably calls" };
    let dialing = Dialing {
        suspect,
        owner,
        dial,
        grievance,
        opening: format!("it {verb} {dial}{source}"),
    };
    if dial.is_loopback() {
        dialing.itself()
    } else if dial.is_numeric() {
        dialing.by_number()
    } else {
        dialing.by_name()
    }
}

struct Dialing<'a> {
    suspect: Suspect<'a>,
    /// The container whose networks the suspect has.
    owner: &'a ContainerEvidence,
    dial: &'a Dial,
    grievance: Option<&'a ReportedError>,
    /// How a cause starts.
    opening: String,
}

impl<'a> Dialing<'a> {
    fn cause(&self, rest: &str, next: impl Into<String>) -> Option<Lead> {
        Cause::new(format!("{}{rest}", self.opening), next).own()
    }

    fn peers(&self) -> Vec<&'a ContainerEvidence> {
        self.suspect.inquest.peers(self.owner)
    }

    /// The peer that was probably meant, since it has the port, with the port that it listens on.
    fn server(&self) -> Option<(&'a ContainerEvidence, u16)> {
        let (port, peers) = (self.dial.port?, self.peers());
        let serving = peers
            .iter()
            .filter(|it| it.serves(port))
            .max_by_key(|it| it.is_up());
        let publishes = |peer: &&'a ContainerEvidence| {
            Some((*peer, peer.published().iter().find(|it| it.1 == port)?.0))
        };
        serving
            .map(|it| (*it, port))
            .or_else(|| peers.iter().find_map(publishes))
    }

    fn use_instead(&self, (peer, port): (&ContainerEvidence, u16)) -> String {
        let network = text_if(
            !self.owner.shares_named_network(peer),
            ", on a network that both are on",
        );
        format!("use {}:{port}{network}", peer.host_name())
    }

    fn itself(&self) -> Option<Lead> {
        let (dossier, port) = (self.suspect.dossier, self.dial.port);
        let is_refused = self.grievance.is_some_and(|it| it.has(&[Symptom::Refused]));
        let shares = |it: &&ContainerEvidence| {
            self.suspect.inquest.network_owner(it).index == self.owner.index
        };
        let mut sharers = self.peers().into_iter().chain([self.owner]).filter(shares);
        if let Some(server) =
            sharers.find(|it| it.listeners().is_some() && port.is_some_and(|port| it.serves(port)))
        {
            let family = wrong_family(server, self.dial, port?)
                .filter(|_| is_refused && self.dial.host == "::1");
            return family.map(Lead::Own);
        } else if self.owner.container.host_config.network_mode == "host" {
            let text = format!(" on the host's network, where nothing answers on {}", port?);
            return self
                .cause(
                    &text,
                    self.server()
                        .map(|it| format!("publish port {} of {}", it.1, it.0.name()))
                        .unwrap_or_default(),
                )
                .filter(|_| is_refused);
        }
        // An address for a browser is rightly localhost.
        let variable = self
            .dial
            .variable
            .as_ref()
            .and_then(|it| dossier.variable(it));
        let is_for_browser =
            variable.is_some_and(|it| it.starts_with("http") || it.starts_with("ws"));
        if self.grievance.is_none() && (is_for_browser || dossier.listeners().is_none()) {
            return None;
        }
        match self.server() {
            Some(server @ (peer, port)) => {
                let listens = if peer.listeners().is_some() {
                    "listens on"
                } else {
                    "has port"
                };
                self.cause(
                    &format!(
                        ", which is this container itself; {} {listens} {port}",
                        peer.name()
                    ),
                    self.use_instead(server),
                )
            }
            None if is_refused => {
                let seen = match port.and_then(|it| dossier.listening(it)) {
                    Some(Listening::Elsewhere(ports)) => {
                        format!(", and it listens only on {ports}")
                    }
                    _ => String::new(),
                };
                let next = format!("name the service that it needs, or {HOST_NAME} for the host");
                self.cause(&format!(", which is this container itself{seen}"), next)
            }
            None => None,
        }
    }

    fn by_number(&self) -> Option<Lead> {
        let is_near = |it: &&ContainerEvidence| {
            it.container.state.running
                && it
                    .networks()
                    .any(|own| self.owner.networks().any(|it| it == own))
        };
        let holder = self.suspect.inquest.called(&self.dial.host).find(is_near);
        if let Some(holder) = holder.filter(|it| self.dial.port.is_none_or(|port| it.serves(port)))
        {
            return self.reach(holder);
        }
        self.grievance?;
        let server = self
            .server()
            .filter(|(it, port)| it.is_up() && Some(*port) == self.dial.port);
        let peers = self.peers();
        let is_candidate =
            |it: &&ContainerEvidence| !it.is_up() && it.finished() > self.suspect.dossier.created();
        let is_failed = |it: &&ContainerEvidence| {
            !Suspect {
                dossier: it,
                ..self.suspect
            }
            .is_at_rest()
                || ending::was_stopped(it)
        };
        let mut gone = dependencies(self.suspect)
            .into_iter()
            .chain(peers)
            .filter(is_candidate)
            .filter(is_failed);
        let is_private = self
            .dial
            .host
            .parse()
            .is_ok_and(|it: std::net::Ipv4Addr| it.is_private());
        match (holder, server) {
            (None, _) if !is_private => None,
            (None, _) if let Some(gone) = gone.next() => down(self.suspect, gone),
            (_, Some(server @ (peer, _)))
                if holder.is_none_or(|it| {
                    !dependencies(self.suspect)
                        .iter()
                        .any(|own| own.index == it.index)
                }) =>
            {
                let attachments = peer.container.network_settings.networks.values();
                let now = join_words(attachments.map(|it| &it.ip_address).take(1));
                let holder = holder.map_or("no container", ContainerEvidence::name);
                let rest = format!(
                    ", probably an old address of {}, which is now {now}; {holder} has that one",
                    peer.name()
                );
                let next = match self.dial.variable {
                    Some(_) => self.use_instead(server),
                    None => format!(
                        "docker restart {}, and have it look up the name for each connection",
                        self.suspect.dossier.name()
                    ),
                };
                self.cause(&rest, next)
            }
            (Some(holder), _) => self.reach(holder),
            (None, _) => self.cause(
                ", an address that no container on its networks has",
                "use a name, since addresses change",
            ),
        }
    }

    fn by_name(&self) -> Option<Lead> {
        let (owner, host) = (self.owner, self.dial.host.as_str());
        let is_given = |entries: &[String]| {
            entries
                .iter()
                .any(|it| it.split([':', '=', '/']).any(|it| it == host))
        };
        let named = || self.suspect.inquest.called(host);
        let is_near = |it: &&ContainerEvidence| {
            owner.shares_named_network(it) || is_given(&owner.container.host_config.links)
        };
        if is_given(&owner.container.host_config.extra_hosts) {
            let mut entries = owner.container.host_config.extra_hosts.iter();
            let entry = entries
                .find(|it| it.starts_with(host) && host != HOST_NAME && self.grievance.is_some())?;
            return self.cause(
                &format!(", which its extra host {entry} pins to an address that does not answer"),
                "correct or drop that entry",
            );
        }
        let near = Vec::from_iter(named().filter(is_near));
        if let Some(target) = near.iter().max_by_key(|it| {
            (
                it.is_up(),
                self.dial.port.is_some_and(|port| !it.serves(port)),
            )
        }) {
            return self.reach(target);
        }
        let is_unresolved = self
            .grievance
            .is_some_and(|it| it.has(&[Symptom::Unresolved, Symptom::Waits]));
        let is_meant = |it: &&ContainerEvidence| {
            it.shares_project(owner) || is_unresolved && it.name() == host
        };
        if let Some(target) = named().find(is_meant) {
            let (own, other) = (join_words(owner.networks()), join_words(target.networks()));
            return match own == other {
                true => self.cause(
                    &format!(", but on the {own} network containers have no names"),
                    "put both on a network of their own",
                ),
                false => self.cause(
                    &format!(
                        ", but shares no network with {}: it is on {own}, and that on {other}",
                        target.name()
                    ),
                    "put both on one network",
                ),
            };
        }
        let peers = self.peers();
        let is_cut_off = owner.networks().all(|it| it == "none");
        let is_wanted = self
            .suspect
            .dossier
            .container
            .config
            .labels
            .dependencies()
            .any(|it| it.0 == host);
        let alike = nearest(host, peers.iter().map(|it| it.host_name()))
            .and_then(|name| peers.iter().find(|it| it.host_name() == name));
        match self.server() {
            _ if !is_unresolved => None,
            _ if is_cut_off => self.cause(", but it is on no network", "put it on one"),
            _ if host == HOST_NAME => self.cause(
                ", a name that only Docker Desktop gives by itself",
                format!("add the extra host {HOST_NAME}:host-gateway"),
            ),
            _ if host.contains('.') => {
                let closed = owner
                    .closed_networks
                    .first()
                    .filter(|_| owner.closed_networks.len() == owner.networks().count())?;
                self.cause(
                    &format!(", but its network {closed} is internal, with no way out"),
                    "add a network that is not internal",
                )
            }
            _ if let Some(profiles) = self
                .suspect
                .dossier
                .drift
                .services
                .get(host)
                .filter(|it| !it.is_empty()) =>
            {
                self.cause(
                    &format!(
                        ", but that service has no container: it is in the profile {profiles}"
                    ),
                    format!("docker compose up -d {host}"),
                )
            }
            _ if is_wanted || self.suspect.dossier.drift.services.contains_key(host) => self.cause(
                &format!(", but the service {host} has no container"),
                format!("docker compose up -d {host}"),
            ),
            Some(server @ (peer, port)) => self.cause(
                &format!(
                    ", but no container on its networks has that name; {} has port {port}",
                    peer.name()
                ),
                format!("probably {}", self.use_instead(server)),
            ),
            None => {
                let others = alike.map_or_else(
                    || join_words(peers.iter().take(6).map(|it| it.host_name())),
                    |it| it.host_name().into(),
                );
                let others = text_if(!others.is_empty(), format!("; there is {others}"));
                self.cause(
                    &format!(", but no container on its networks has that name{others}"),
                    "correct the name, or start that service",
                )
            }
        }
    }

    /// The address leads to `target`.
    fn reach(&self, target: &ContainerEvidence) -> Option<Lead> {
        let dossier = self.suspect.dossier;
        if target.index == dossier.index {
            return None;
        } else if !target.is_up() {
            return down(self.suspect, target);
        }
        let listeners = target.listeners();
        let only_port = listeners
            .and_then(|all| all.iter().min_by_key(|it| it.is_loopback))
            .map(|it| it.port);
        let port = self.dial.port.or(only_port).unwrap_or_default();
        match target.listening(port) {
            Some(Listening::Loopback) => ports::loopback_only(port, dossier.name()).of(target),
            Some(Listening::Elsewhere(ports)) => {
                let inside = target.published().into_iter().find(|it| it.1 == port);
                let whose = text_if(
                    inside.is_some(),
                    format!("; {port} is only its port on the host"),
                );
                let next = format!(
                    "use {}:{}",
                    target.host_name(),
                    inside.map(|it| it.0).or(only_port)?
                );
                self.cause(
                    &format!(
                        ", but {} listens on {ports}, not {port}{whose}",
                        target.name()
                    ),
                    next,
                )
            }
            Some(Listening::Nowhere) => {
                let text = format!(
                    "it listens on no port, and {} calls {}",
                    dossier.name(),
                    self.dial
                );
                let evidence = vec![ending::last_line(target)];
                self.grievance.and(
                    Cause {
                        evidence,
                        ..Cause::new(text, "").at(Depth::Surface)
                    }
                    .of(target),
                )
            }
            None if self.dial.port.is_some() && !target.serves(port) => {
                let declared = target
                    .container
                    .config
                    .exposed_ports
                    .keys()
                    .next()?
                    .trim_end_matches("/tcp");
                let rest = format!(", but {} probably listens on {declared}", target.name());
                self.grievance
                    .and(self.cause(&rest, format!("use {}:{declared}", target.host_name())))
            }
            _ => {
                let grievance = self.grievance?;
                was_away(target, grievance).then(|| self.too_early(target, port))?
            }
        }
    }

    /// The target answers now, and did not then.
    fn too_early(&self, target: &ContainerEvidence, port: u16) -> Option<Lead> {
        let Suspect { inquest, dossier } = self.suspect;
        let is_stuck = ports::unserved(self.suspect).is_some()
            || dossier.container.state.health.status == "unhealthy";
        if dossier.container.state.running && !is_stuck {
            return Some(Lead::Mended);
        }
        let was_restarted = target.finished() > dossier.started();
        let (when_, next) = match was_restarted {
            true => (
                format!("while {} was restarting", target.name()),
                "have it reconnect",
            ),
            false => (
                format!(
                    "{}before {} was ready",
                    text_if(
                        target.log.ready.is_none() || self.opening.contains("probably"),
                        "probably "
                    ),
                    target.name()
                ),
                "have it retry, or wait with a health check and depends_on condition: service_healthy",
            ),
        };
        let now = match target.listeners() {
            Some(_) => format!("listens on {port} now"),
            None => format!(
                "is {} now",
                state(&target.container, inquest.now.as_second())
            ),
        };
        let text = format!("it called {} {when_}; that {now}", self.dial);
        Cause::new(text, format!("docker restart {}; {next}", dossier.name())).own()
    }
}

/// Whether the error is from before the target was ready. A name resolves from the start, and a port later.
fn was_away(target: &ContainerEvidence, grievance: &ReportedError) -> bool {
    let since = |moment| grievance.at.map(|it| it.duration_since(moment).as_secs());
    let is_early = match target.log.ready {
        _ if grievance.has(&[Symptom::Unresolved]) => {
            grievance.at.is_some_and(|it| it < target.started())
        }
        _ if !grievance.has(&[Symptom::Refused]) && target.finished() < target.created() => false,
        Some(ready) => since(ready).is_some_and(|it| it < 1),
        None => since(target.started()).is_some_and(|it| it < START_SECONDS),
    };
    is_early && !grievance.has(&[Symptom::Login])
}

/// `localhost` is tried as IPv6 first, and some clients try nothing else.
pub fn wrong_family(server: &ContainerEvidence, dial: &Dial, port: u16) -> Option<Cause> {
    let mut on_port = server
        .listeners()
        .into_iter()
        .flatten()
        .filter(|it| it.port == port);
    let text = format!("localhost resolves to ::1, but it listens on port {port} for IPv4 only");
    (dial.host != "127.0.0.1" && on_port.all(|it| !it.is_ipv6))
        .then(|| Cause::new(text, "dial 127.0.0.1"))
}
