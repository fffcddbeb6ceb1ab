//! Finds the ports that a container listens on, in the kernel's TCP socket tables.

use std::net::Ipv4Addr;

use crate::base::labelled;

/// The kernel assigns ports from here up to programs that ask for no particular one.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

// The tables give an address in hexadecimal, with the bytes of each 32-bit word reversed.
/// 127.0.0.11, where Docker's DNS server listens inside the container's network namespace.
const DOCKER_DNS: &str = "0B00007F";
/// How 127.0.0.x ends, as an IPv4 address or mapped to IPv6.
const IPV4_LOOPBACK_SUFFIX: &str = "00007F";
const IPV6_LOOPBACK: &str = "00000000000000000000000001000000";
const IPV4_DIGITS: usize = 8;
const STATE_LISTEN: &str = "0A";

/// A listening TCP socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    pub port: u16,
    pub is_loopback: bool,
    pub is_ipv6: bool,
}

impl Listener {
    /// Language runtimes open such sockets for their own use.
    fn is_internal(&self) -> bool {
        self.is_loopback && self.port >= FIRST_EPHEMERAL_PORT
    }
}

/// A container's TCP sockets.
#[derive(Clone, Debug, Default)]
pub struct Sockets {
    /// Sorted by port.
    pub listeners: Vec<Listener>,
    /// The remote address of each open connection that the container has accepted.
    pub clients: Vec<Ipv4Addr>,
}

impl Sockets {
    /// Parses the text of `/proc/net/tcp` and `tcp6`. Returns `None` if it is no such table.
    pub fn parse(table: &str) -> Option<Self> {
        if !table.contains("local_address") {
            return None;
        }
        // The groups are the local address, the local port, the last 32 bits of the remote
        // address, and the state, which is listening (0A) or established (01).
        let row = pattern!(
            r"(?m)^ *[0-9]+: ([0-9A-F]+):([0-9A-F]+) [0-9A-F]*([0-9A-F]{8}):[0-9A-F]+ (0A|01)"
        );
        let mut listeners = Vec::new();
        let mut connections = Vec::new();
        for [address, port, remote, state] in row.groups(table) {
            if address == DOCKER_DNS {
                continue;
            }
            let port = u16::from_str_radix(port, 16).ok()?;
            if state == STATE_LISTEN {
                listeners.push(Listener {
                    port,
                    is_loopback: address.ends_with(IPV4_LOOPBACK_SUFFIX)
                        || address == IPV6_LOOPBACK,
                    is_ipv6: address.len() > IPV4_DIGITS,
                });
            } else {
                let remote = u32::from_str_radix(remote, 16).ok()?.swap_bytes();
                connections.push((port, Ipv4Addr::from(remote)));
            }
        }
        listeners.sort();
        listeners.dedup();

        // A connection on any other local port is one that the container has made itself.
        let clients = connections
            .into_iter()
            .filter(|(port, _)| listeners.iter().any(|listener| listener.port == *port))
            .map(|(_, remote)| remote)
            .collect();
        Some(Self { listeners, clients })
    }
}

/// How a container's listeners compare with one port that it is expected to listen on.
#[derive(Debug, PartialEq)]
pub enum Listening {
    /// It listens on the port, and can be reached there from outside.
    OnPort,
    /// It listens on the port, but only on a loopback address.
    Loopback,
    /// It listens only on other ports. Holds them as text, such as `port 80 443`.
    Elsewhere(String),
    /// It listens on no port at all.
    Nowhere,
}

impl Listening {
    /// Compares `listeners`, which must be sorted by port, with the expected `port`.
    pub fn of(listeners: &[Listener], port: u16) -> Self {
        let is_reachable = |port: u16| {
            listeners
                .iter()
                .any(|listener| listener.port == port && !listener.is_loopback)
        };
        if is_reachable(port) {
            return Self::OnPort;
        }
        if listeners.iter().any(|listener| listener.port == port) {
            return Self::Loopback;
        }

        let mut other_ports: Vec<u16> = listeners
            .iter()
            .filter(|listener| !listener.is_internal())
            .map(|listener| listener.port)
            .collect();
        other_ports.dedup();
        if other_ports.is_empty() {
            return Self::Nowhere;
        }
        let describe = |port: u16| {
            if is_reachable(port) {
                port.to_string()
            } else {
                format!("{port} (loopback only)")
            }
        };
        Self::Elsewhere(labelled("port", other_ports.into_iter().map(describe)))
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
            clients,
        } = Sockets::parse(table).unwrap();
        assert_eq!(clients, [Ipv4Addr::new(172, 17, 0, 1)]);
        let found: Vec<_> = found
            .iter()
            .map(|listener| (listener.port, listener.is_loopback))
            .collect();
        assert_eq!(found, [(3000, false), (5000, true), (8080, true)]);
        assert!(Sockets::parse("cat: not found").is_none());
    }
}
