//! Builds the requests that recreate a container, a volume or a network from its inspect JSON.
//!
//! The daemon mostly accepts the same fields on creation that it reports on inspection. This module
//! handles the exceptions.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::{ApiVersion, desktop, from_json};
use crate::base::Json;
use crate::model::{Container, is_built_in_network, short_id};

/// Before this version, a container can be created on only one network.
const MULTIPLE_NETWORKS_API_VERSION: ApiVersion = ApiVersion(1, 44);
/// A shorter `NetworkMode` is not taken for the start of a network's ID.
const MIN_NETWORK_ID_LENGTH: usize = 12;

const NETWORK_FIELDS: [&str; 11] = [
    "Name",
    "Driver",
    "Internal",
    "Attachable",
    "Ingress",
    "ConfigOnly",
    "EnableIPv4",
    "EnableIPv6",
    "IPAM",
    "Options",
    "Labels",
];
/// The fields of a network that takes its configuration from another, with `--config-from`.
const CONFIG_FROM_NETWORK_FIELDS: [&str; 4] = ["Name", "Driver", "Attachable", "ConfigFrom"];

/// What it takes to recreate a container.
pub struct CreateRequest {
    /// The body of `POST /containers/create`.
    pub(super) body: Value,
    /// The networks to which the container is connected after it has been created.
    pub(super) later_endpoints: Vec<Endpoint>,
}

/// A container's connection to one network.
pub(super) struct Endpoint {
    pub network: String,
    pub config: Value,
}

impl CreateRequest {
    /// Parses a container's stored inspect JSON. Returns an empty container if it is invalid.
    pub fn container_in(inspected: &Value) -> Container {
        let mut inspected = inspected.clone();
        desktop::translate_bind_sources(&mut inspected);
        from_json(inspected).unwrap_or_default()
    }

    /// Fills in a container's missing MAC addresses from the configuration of its compose project.
    ///
    /// The daemon does not report the MAC addresses of a stopped container.
    pub fn add_declared_macs(inspected: &mut Value, compose_config: &Value) {
        let labels = Self::container_in(inspected).config.labels;
        let is_in_project = compose_config["name"].as_str() == labels.project();
        let service_name = labels
            .service()
            .filter(|_| is_in_project)
            .unwrap_or_default();

        for (key, declared) in compose_config["services"][service_name]["networks"].entries() {
            let network = compose_config["networks"][key]["name"].text();
            let endpoints = inspected.pointer_mut("/NetworkSettings/Networks");
            let endpoint = endpoints.and_then(|endpoints| endpoints.get_mut(network));
            if let Some(Value::Object(endpoint)) = endpoint
                && endpoint.get("MacAddress").is_none_or(|mac| mac == "")
                && let Some(mac) = declared.get("mac_address")
            {
                endpoint.insert("MacAddress".into(), mac.clone());
            }
        }
    }

    /// Builds the request from a container's inspect JSON.
    ///
    /// `names_by_id` maps the old ID of each recreated container to its name. References to those
    /// containers are changed to the name, since the ID will be another.
    pub(super) fn new(
        inspected: &Value,
        names_by_id: &BTreeMap<String, String>,
        api_version: ApiVersion,
    ) -> Self {
        let mut body = container_config(inspected);
        let mut host_config = inspected["HostConfig"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        replace_container_ids(&mut host_config, names_by_id);
        host_config.insert("Mounts".into(), mounts(inspected).into());

        let network_mode = inspected["HostConfig"]["NetworkMode"].text();
        let mut initial_endpoints = Map::new();
        let mut later_endpoints = Vec::new();
        for (name, settings) in inspected["NetworkSettings"]["Networks"].entries() {
            let endpoint = Endpoint::new(inspected, name);
            if !is_primary_network(name, settings, &network_mode) {
                later_endpoints.push(endpoint);
            } else if network_mode != "default" {
                initial_endpoints.insert(endpoint.network, endpoint.config);
            }
        }

        if let Some(primary_network) = initial_endpoints.keys().next() {
            // The mode may be the network's ID, and a recreated network has another.
            host_config.insert("NetworkMode".into(), json!(primary_network));
            // An endpoint that is connected later loses its MAC address when the container starts.
            if api_version >= MULTIPLE_NETWORKS_API_VERSION {
                for endpoint in later_endpoints.drain(..) {
                    initial_endpoints.insert(endpoint.network, endpoint.config);
                }
            }
        }

        body.insert(
            "NetworkingConfig".into(),
            json!({"EndpointsConfig": initial_endpoints}),
        );
        body.insert("HostConfig".into(), host_config.into());
        Self {
            body: body.into(),
            later_endpoints,
        }
    }
}

/// Returns a container's `Config`, without the settings that conflict with a shared namespace.
fn container_config(inspected: &Value) -> Map<String, Value> {
    let host_config = &inspected["HostConfig"];
    let shares_network = host_config["NetworkMode"].text().starts_with("container:");

    let mut config = inspected["Config"].as_object().cloned().unwrap_or_default();
    if shares_network {
        config.remove("ExposedPorts");
    }
    if shares_network || host_config["UTSMode"] == "host" {
        config.retain(|key, _| key != "Hostname" && key != "Domainname");
    }
    config
}

fn replace_container_ids(
    host_config: &mut Map<String, Value>,
    names_by_id: &BTreeMap<String, String>,
) {
    // A reference has a form such as `container:ID` or `ID:ro`.
    let replace_in = |reference: &mut Value| {
        let parts: Vec<&str> = reference
            .as_str()
            .unwrap_or_default()
            .split(':')
            .map(|part| names_by_id.get(part).map_or(part, String::as_str))
            .collect();
        *reference = parts.join(":").into();
    };

    for (key, value) in host_config {
        match (key.as_str(), value) {
            ("NetworkMode" | "PidMode" | "IpcMode", mode) => replace_in(mode),
            ("VolumesFrom", Value::Array(sources)) => {
                for source in sources {
                    replace_in(source);
                }
            }
            _ => {}
        }
    }
}

/// Whether `network_mode` refers to this network: by its name, by its ID, or as the default.
fn is_primary_network(name: &str, settings: &Value, network_mode: &str) -> bool {
    let is_default_bridge = name == "bridge" && network_mode == "default";
    let matches_id = network_mode.len() >= MIN_NETWORK_ID_LENGTH
        && settings["NetworkID"].text().starts_with(network_mode);
    name == network_mode || is_default_bridge || matches_id
}

/// Returns `HostConfig.Mounts` with every anonymous volume mounted by its name.
///
/// Otherwise the daemon would create a new, empty volume in its place.
fn mounts(inspected: &Value) -> Vec<Value> {
    let host_config = &inspected["HostConfig"];
    let mut mounts: Vec<Value> = host_config["Mounts"].items().cloned().collect();

    let volumes = inspected["Mounts"]
        .items()
        .filter(|mount| mount["Type"] == "volume");
    for volume in volumes {
        let destination = volume["Destination"].text();
        let is_destination = |path: &str| Path::new(path) == Path::new(&destination);
        let is_in_binds = host_config["Binds"]
            .items()
            .any(|bind| bind.text().split(':').nth(1).is_some_and(is_destination));
        let declared = mounts
            .iter_mut()
            .find(|mount| is_destination(&mount["Target"].text()));

        if let Some(Value::Object(declared)) = declared {
            declared.insert("Source".into(), volume["Name"].clone());
        } else if !is_in_binds {
            mounts.push(json!({
                "Type": "volume",
                "Source": volume["Name"],
                "Target": volume["Destination"],
                "ReadOnly": volume["RW"] == false,
            }));
        }
    }
    mounts
}

impl Endpoint {
    /// Returns what the user configured for a container on a network, without what the daemon assigned.
    pub fn new(container: &Value, network: &str) -> Self {
        let settings = &container["NetworkSettings"]["Networks"][network];
        let mut config = pick_fields(
            settings,
            &["IPAMConfig", "Links", "DriverOpts", "GwPriority"],
        );

        if !is_built_in_network(network) {
            let container_id = container["Id"].text();
            config["Aliases"] = settings["Aliases"]
                .items()
                .filter(|alias| *alias != short_id(&container_id))
                .cloned()
                .collect();
        }

        let mac = settings["MacAddress"].text();
        let is_assigned = mac == derived_mac(settings) && container["Config"]["MacAddress"] != mac;
        if !mac.is_empty() && !is_assigned {
            config["MacAddress"] = json!(mac);
        }

        Self {
            network: network.into(),
            config,
        }
    }
}

/// Returns the MAC address that a daemon before Docker 28 derives from an endpoint's IP address.
///
/// Such an address must not be reused, because another container may have that IP address by now.
fn derived_mac(settings: &Value) -> String {
    let mut mac = String::from("02:42");
    if let Ok(ip) = settings["IPAddress"].text().parse::<Ipv4Addr>() {
        for octet in ip.octets() {
            mac = format!("{mac}:{octet:02x}");
        }
    }
    mac
}

/// Returns the body of `POST /volumes/create`.
pub(super) fn volume_body(inspected: &Value) -> Value {
    let mut body = pick_fields(inspected, &["Name", "Driver", "Labels"]);
    body["DriverOpts"] = inspected["Options"].clone();
    body
}

/// Returns the body of `POST /networks/create`.
pub(super) fn network_body(inspected: &Value) -> Value {
    let mut body = if inspected["ConfigFrom"]["Network"].text().is_empty() {
        pick_fields(inspected, &NETWORK_FIELDS)
    } else {
        pick_fields(inspected, &CONFIG_FROM_NETWORK_FIELDS)
    };
    body["CheckDuplicate"] = json!(true);
    body
}

fn pick_fields(object: &Value, keys: &[&str]) -> Value {
    let fields = object
        .entries()
        .filter(|(key, _)| keys.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()));
    Value::Object(fields.collect())
}
