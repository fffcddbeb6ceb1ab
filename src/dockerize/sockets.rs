//! Where a container listens, from the kernel's tables.

use std::fs;

/// The kernel hands out ports from here up to programs that ask for none.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    pub port: u16,
    pub is_loopback: bool,
}

impl Listener {
    /// Runtimes open such sockets for their own use.
    pub fn is_internal(&self) -> bool {
        self.is_loopback && self.port >= FIRST_EPHEMERAL_PORT
    }
}

/// The tables of a container that runs on this very kernel. This needs no program in the image.
pub fn tables_on_this_machine(container_id: &str) -> Option<String> {
    let mut processes = fs::read_dir("/proc").ok()?.flatten().map(|it| it.path());
    let process = processes.find(|process| {
        // Podman's monitor has the ID in its group's name too, but lives outside the container.
        fs::read_to_string(process.join("cgroup"))
            .is_ok_and(|groups| groups.contains(container_id) && !groups.contains("conmon"))
    })?;
    let table = |name| fs::read_to_string(process.join("net").join(name)).ok();
    Some(table("tcp")? + &table("tcp6").unwrap_or_default())
}

/// The listening sockets in the text of `/proc/net/tcp` and `tcp6`.
pub fn listeners(table: &str) -> Vec<Listener> {
    const LISTEN: &str = "0A";
    const DOCKER_DNS: &str = "0B00007F";
    let listener = |row: &str| {
        let [_, local, _, LISTEN, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let (address, port) = local
            .split_once(':')
            .filter(|(address, _)| *address != DOCKER_DNS)?;
        let is_loopback =
            address.ends_with("00007F") || address == "00000000000000000000000001000000";
        Some(Listener {
            port: u16::from_str_radix(port, 16).ok()?,
            is_loopback,
        })
    };
    let mut listeners: Vec<Listener> = table.lines().filter_map(listener).collect();
    listeners.sort();
    listeners.dedup();
    listeners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_apps_listening_sockets_count() {
        let table = "sl local_address rem_address st
            0: 0100007F:1388 00000000:0000 0A
            1: 0B00007F:A001 00000000:0000 0A
            2: 020011AC:0050 010011AC:C000 01
            3: 00000000000000000000000000000000:0BB8 00000000000000000000000000000000:0000 0A
            4: 00000000000000000000000001000000:1F90 00000000000000000000000000000000:0000 0A";
        let found = listeners(table);
        let found: Vec<_> = found.iter().map(|it| (it.port, it.is_loopback)).collect();
        assert_eq!(found, [(3000, false), (5000, true), (8080, true)]);
    }
}
