//! A network, and a container's connections to its networks.

use std::collections::BTreeMap;

use super::Labels;

engine_json! {
    pub struct Network {
        pub id: String,
        pub name: String,
        pub driver: String,
        pub scope: String,
        pub created: String,
        pub internal: bool,
        pub ingress: bool,
        pub config_only: bool,
        #[serde(rename = "IPAM")]
        pub ipam: Ipam,
        pub containers: BTreeMap<String, NetworkContainer>,
        pub labels: Labels,
    }

    /// A network's IP address management.
    pub struct Ipam {
        pub config: Vec<Subnet>,
    }

    pub struct Subnet {
        pub subnet: String,
        pub gateway: String,
    }

    /// A container that is connected to a network.
    pub struct NetworkContainer {
        pub name: String,
        #[serde(rename = "IPv4Address")]
        pub address: String,
    }

    /// A container's published ports, and its networks by name.
    pub struct NetworkSettings {
        pub ports: BTreeMap<String, Vec<PortBinding>>,
        pub networks: BTreeMap<String, EndpointSettings>,
    }

    /// A container's connection to one network.
    pub struct EndpointSettings {
        #[serde(rename = "IPAddress")]
        pub ip_address: String,
        #[serde(rename = "NetworkID")]
        pub network_id: String,
        pub aliases: Vec<String>,
    }

    pub struct PortBinding {
        pub host_ip: String,
        pub host_port: String,
    }
}

/// Whether this is one of the engine's predefined networks, on which container names do not resolve.
pub fn is_built_in_network(name: &str) -> bool {
    matches!(name, "bridge" | "host" | "none")
}
