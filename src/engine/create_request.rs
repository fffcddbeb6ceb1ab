//! The requests that make an object again, from what the engine said of it. What it says is
//! mostly what it takes; this module holds the exceptions.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::ApiVersion;
use crate::base::Json;
use crate::model::{Container, short_id};

/// Before this, a container is created on one network only.
const SEVERAL_NETWORKS_API: ApiVersion = ApiVersion(1, 44);

pub struct CreateRequest {
    pub(super) create: Value,
    /// The networks that it is connected to once it exists.
    pub(super) connections: Vec<(String, Value)>,
}

impl CreateRequest {
    /// The parts of a description that dtool reads.
    pub fn container_in(settings: &Value) -> Container {
        let mut settings = settings.clone();
        super::desktop::restore_sources(&mut settings);
        super::from_json(settings).unwrap_or_default()
    }

    /// The engine does not tell the MAC addresses of a container that has stopped, but its compose configuration does.
    pub fn add_declared_macs(settings: &mut Value, config: &Value) {
        let labels = Self::container_in(settings).config.labels;
        let service = labels
            .service()
            .filter(|_| config["name"].as_str() == labels.project());
        for (key, declared) in config["services"][service.unwrap_or_default()]["networks"].entries()
        {
            let network = config["networks"][key]["name"].text();
            let endpoints = settings.pointer_mut("/NetworkSettings/Networks");
            let endpoint = endpoints.and_then(|all| all.get_mut(network));
            if let Some(Value::Object(endpoint)) = endpoint
                && endpoint.get("MacAddress").is_none_or(|mac| mac == "")
                && let Some(mac) = declared.get("mac_address")
            {
                endpoint.insert("MacAddress".into(), mac.clone());
            }
        }
    }

    /// `names` has the name for the ID of each container that is made anew.
    pub(super) fn of(old: &Value, names: &BTreeMap<String, String>, api: ApiVersion) -> Self {
        let mut create = old["Config"].as_object().cloned().unwrap_or_default();
        let mut host = old["HostConfig"].as_object().cloned().unwrap_or_default();
        let renamed = |text: &Value| {
            let parts = text.as_str().unwrap_or_default().split(':');
            json!(
                Vec::from_iter(parts.map(|it| names.get(it).map_or(it, String::as_str))).join(":")
            )
        };
        for (key, value) in &mut host {
            match (key.as_str(), value) {
                ("NetworkMode" | "PidMode" | "IpcMode", mode) => *mode = renamed(mode),
                ("VolumesFrom", Value::Array(sources)) => {
                    sources.iter_mut().for_each(|it| *it = renamed(it))
                }
                _ => {}
            }
        }
        let mode = old["HostConfig"]["NetworkMode"].text();
        if mode.starts_with("container:") {
            create.remove("ExposedPorts");
        }
        if mode.starts_with("container:") || old["HostConfig"]["UTSMode"] == "host" {
            create.retain(|key, _| key != "Hostname" && key != "Domainname");
        }
        host.insert("Mounts".into(), mounts(old).into());

        let networks = &old["NetworkSettings"]["Networks"];
        let is_first = |name: &str| {
            name == mode
                || name == "bridge" && mode == "default"
                || networks[name]["NetworkID"].text().starts_with(&mode) && mode.len() >= 12
        };
        let all = networks
            .entries()
            .map(|(name, _)| (name.clone(), endpoint(old, name)));
        let (first, mut connections): (Vec<_>, Vec<_>) = all.partition(|(name, _)| is_first(name));
        // A network that is made anew has another ID.
        if let Some((name, _)) = first.first().filter(|_| mode != "default") {
            host.insert("NetworkMode".into(), json!(name));
        }
        let mut first = Map::from_iter(first.into_iter().filter(|_| mode != "default"));
        // A connection that is made later loses its MAC address when the container starts.
        if api >= SEVERAL_NETWORKS_API && !first.is_empty() {
            first.extend(connections.drain(..));
        }
        create.insert("NetworkingConfig".into(), json!({"EndpointsConfig": first}));
        create.insert("HostConfig".into(), host.into());
        let create = create.into();
        Self {
            create,
            connections,
        }
    }
}

/// With each anonymous volume by its name, since the engine would make an empty one.
fn mounts(old: &Value) -> Vec<Value> {
    let host = &old["HostConfig"];
    let mut mounts = Vec::from_iter(host["Mounts"].items().cloned());
    let is_at = |path: &str, volume: &Value| {
        std::path::Path::new(path) == std::path::Path::new(&volume["Destination"].text())
    };
    for volume in old["Mounts"].items().filter(|it| it["Type"] == "volume") {
        let is_bound = |bind: &Value| {
            bind.text()
                .split(':')
                .nth(1)
                .is_some_and(|it| is_at(it, volume))
        };
        match mounts
            .iter_mut()
            .find(|it| is_at(&it["Target"].text(), volume))
        {
            Some(Value::Object(given)) => {
                drop(given.insert("Source".into(), volume["Name"].clone()))
            }
            _ if host["Binds"].items().any(is_bound) => {}
            _ => mounts.push(json!({
                "Type": "volume",
                "Source": volume["Name"],
                "Target": volume["Destination"],
                "ReadOnly": volume["RW"] == false,
            })),
        }
    }
    mounts
}

/// What was asked for on one network, without what the engine assigned.
pub(super) fn endpoint(container: &Value, network: &str) -> Value {
    let old = &container["NetworkSettings"]["Networks"][network];
    let mut endpoint = picked(old, &["IPAMConfig", "Links", "DriverOpts", "GwPriority"]);
    let own_id = container["Id"].text();
    let aliases = old["Aliases"].items().filter(|it| *it != short_id(&own_id));
    if !crate::model::is_built_in_network(network) {
        endpoint["Aliases"] = aliases.cloned().collect();
    }
    let mac = old["MacAddress"].text();
    if !mac.is_empty() && (mac != derived_mac(old) || container["Config"]["MacAddress"] == mac) {
        endpoint["MacAddress"] = json!(mac);
    }
    endpoint
}

/// Before Docker 28 the engine derives an address from the IP address, which another container may have by now.
fn derived_mac(endpoint: &Value) -> String {
    let ip = endpoint["IPAddress"].text().parse::<std::net::Ipv4Addr>();
    let octets = ip.into_iter().flat_map(|ip| ip.octets());
    octets.fold("02:42".into(), |mac, octet| format!("{mac}:{octet:02x}"))
}

pub(super) fn volume(old: &Value) -> Value {
    let mut create = picked(old, &["Name", "Driver", "Labels"]);
    create["DriverOpts"] = old["Options"].clone();
    create
}

pub(super) fn network(old: &Value) -> Value {
    let mut create = match old["ConfigFrom"]["Network"].text().is_empty() {
        true => picked(
            old,
            &[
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
            ],
        ),
        false => picked(old, &["Name", "Driver", "Attachable", "ConfigFrom"]),
    };
    create["CheckDuplicate"] = json!(true);
    create
}

fn picked(from: &Value, keys: &[&str]) -> Value {
    let entries = from
        .entries()
        .filter(|(key, _)| keys.contains(&key.as_str()));
    Value::Object(entries.map(|(key, it)| (key.clone(), it.clone())).collect())
}
