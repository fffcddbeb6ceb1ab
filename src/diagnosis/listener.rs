//! Where a container listens, from the kernel's tables.

use std::net::Ipv4Addr;

use crate::base::labelled;

/// The kernel hands out ports from here up to programs that ask for none.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    pub port: u16,
    pub is_loopback: bool,
    pub is_ipv6: bool,
}

/// A container's TCP sockets.
#[derive(Clone, Debug, Default)]
pub struct Sockets {
    pub listeners: Vec<Listener>,
    /// For each connection that it has accepted, where that is from.
    pub callers: Vec<Ipv4Addr>,
}

impl Sockets {
    /// Those in the text of `/proc/net/tcp` and `tcp6`. `None` if it is no such table.
    pub fn listed(table: &str) -> Option<Self> {
        const DOCKER_DNS: &str = "0B00007F";
        let row = pattern!(
            r"(?m)^ *[0-9]+: ([0-9A-F]+):([0-9A-F]+) [0-9A-F]*([0-9A-F]{8}):[0-9A-F]+ (0A|01)"
        );
        let (mut sockets, mut connections) = (Self::default(), Vec::new());
        for [address, port, remote, state] in row.groups(table).filter(|it| it[0] != DOCKER_DNS) {
            let port = u16::from_str_radix(port, 16).ok()?;
            match state {
                "0A" => sockets.listeners.push(Listener {
                    port,
                    is_loopback: address.ends_with("00007F")
                        || address == "00000000000000000000000001000000",
                    is_ipv6: address.len() > DOCKER_DNS.len(),
                }),
                _ => connections.push((port, u32::from_str_radix(remote, 16).ok()?.swap_bytes())),
            }
        }
        sockets.listeners.sort();
        sockets.listeners.dedup();
        connections.retain(|(port, _)| sockets.listeners.iter().any(|it| it.port == *port));
        sockets.callers = connections.into_iter().map(|it| it.1.into()).collect();
        table.contains("local_address").then_some(sockets)
    }
}

impl Listener {
    /// Runtimes open such sockets for their own use.
    fn is_internal(&self) -> bool {
        self.is_loopback && self.port >= FIRST_EPHEMERAL_PORT
    }
}

/// Where a container listens, against one port on which it should.
#[derive(Debug, PartialEq)]
pub enum Listening {
    Right,
    Loopback,
    /// Holds the ports in words.
    Elsewhere(String),
    Nowhere,
}

impl Listening {
    pub fn of(listeners: &[Listener], port: u16) -> Self {
        let is_closed = |port| {
            let on_port = listeners.iter().filter(|it| it.port == port);
            on_port.map(|it| it.is_loopback).min()
        };
        let mut others = Vec::from_iter(
            listeners
                .iter()
                .filter(|it| !it.is_internal())
                .map(|it| it.port),
        );
        others.dedup();
        let others = others.into_iter().map(|port| match is_closed(port) {
            Some(true) => format!("{port} (loopback only)"),
            _ => port.to_string(),
        });
        match (is_closed(port), labelled("port", others)) {
            (Some(false), _) => Self::Right,
            (Some(true), _) => Self::Loopback,
            (None, ports) if ports.is_empty() => Self::Nowhere,
            (None, ports) => Self::Elsewhere(ports),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_apps_listening_sockets_count() {
        let table = "sl local_address rem_address st
            0: 0100007F:1388 00000000:0000 0A
            1: 0B00007F:A001 00000000:0000 0A
            2: 020011AC:0BB8 010011AC:C000 01
            2: 020011AC:C001 070011AC:0050 01
            3: 00000000000000000000000000000000:0BB8 00000000000000000000000000000000:0000 0A
            4: 00000000000000000000000001000000:1F90 00000000000000000000000000000000:0000 0A";
        let Sockets {
            listeners: found,
            callers,
        } = Sockets::listed(table).unwrap();
        assert_eq!(callers, [Ipv4Addr::new(172, 17, 0, 1)]);
        let found: Vec<_> = found.iter().map(|it| (it.port, it.is_loopback)).collect();
        assert_eq!(found, [(3000, false), (5000, true), (8080, true)]);
        assert!(Sockets::listed("cat: not found").is_none());
    }
}
