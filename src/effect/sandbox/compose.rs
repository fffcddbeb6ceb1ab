//! The access requests of a compose service.
//!
//! `config` is always the project's resolved configuration, as `compose config` prints it in JSON,
//! and `service` is one entry of its `services`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{AccessRequest, Privilege, cache_from_request, cache_to_request, context_request};
use crate::base::Json;

/// The keys of a service's lifecycle hooks.
pub const HOOKS: [&str; 3] = ["pre_start", "post_start", "pre_stop"];

/// Each kind of namespace, with the key that sets its mode.
const NAMESPACE_KEYS: [(&str, &str); 5] = [
    ("pid", "pid"),
    ("ipc", "ipc"),
    ("uts", "uts"),
    ("userns", "userns_mode"),
    ("cgroupns", "cgroup"),
];

/// Returns the text of a value in a resolved configuration, in which compose doubles each `$`.
pub fn unescape_dollars(value: &Value) -> String {
    value.text().replace("$$", "$")
}

/// Returns the text of each item of a list, as [`unescape_dollars`] does.
fn list_items(list: &Value) -> impl Iterator<Item = String> {
    list.items().map(unescape_dollars)
}

/// Returns what the service's containers ask of the host. For its build, see [`build_requests`].
pub fn service_requests(config: &Value, service: &Value) -> Vec<AccessRequest> {
    let mut requests = Vec::new();
    add_privileges(&mut requests, service);
    add_devices(&mut requests, service);
    add_namespaces(&mut requests, service);
    add_networks(&mut requests, config, service);
    add_mounts(&mut requests, config, service);
    add_secrets_and_configs(&mut requests, config, service);
    requests.extend(hook_requests(service, &HOOKS));
    add_model_flags(&mut requests, config);
    requests
}

fn add_privileges(requests: &mut Vec<AccessRequest>, service: &Value) {
    if service["privileged"] == true {
        requests.push(AccessRequest::Privilege(Privilege::All));
    }
    if service["use_api_socket"] == true {
        requests.push(AccessRequest::Socket);
    }
    requests.extend(list_items(&service["cap_add"]).map(AccessRequest::Capability));
    for key in ["runtime", "cgroup_parent", "annotations", "credential_spec"] {
        if let Some(value) = service.get(key) {
            requests.push(AccessRequest::privileged_setting(key, value.text()));
        }
    }
    requests.extend(list_items(&service["security_opt"]).map(AccessRequest::SecurityOption));
}

fn add_devices(requests: &mut Vec<AccessRequest>, service: &Value) {
    for device in service["devices"].items() {
        let source = device.get("source").unwrap_or(device);
        requests.push(AccessRequest::Device(unescape_dollars(source)));
    }
    requests.extend(list_items(&service["device_cgroup_rules"]).map(AccessRequest::Device));

    let reserved_devices = service.pointer("/deploy/resources/reservations/devices");
    if service.get("gpus").is_some() || reserved_devices.is_some() {
        requests.push(AccessRequest::Device("GPU".into()));
    }
}

fn add_namespaces(requests: &mut Vec<AccessRequest>, service: &Value) {
    for (kind, key) in NAMESPACE_KEYS {
        let mode = unescape_dollars(&service[key]);
        requests.push(AccessRequest::Namespace { kind, mode });
    }
}

fn add_networks(requests: &mut Vec<AccessRequest>, config: &Value, service: &Value) {
    if let Some(mode) = service.get("network_mode") {
        requests.push(AccessRequest::Network(unescape_dollars(mode)));
    }
    for (key, _) in service["networks"].entries() {
        let network = &config["networks"][key];
        requests.push(AccessRequest::Network(unescape_dollars(&network["name"])));
        requests.push(AccessRequest::NetworkDriver(unescape_dollars(
            &network["driver"],
        )));
    }
}

fn add_mounts(requests: &mut Vec<AccessRequest>, config: &Value, service: &Value) {
    requests.extend(list_items(&service["volumes_from"]).map(AccessRequest::VolumesFrom));
    if let Some(driver) = service.get("volume_driver") {
        requests.push(AccessRequest::VolumeBacking {
            driver: unescape_dollars(driver),
            options: BTreeMap::new(),
        });
    }

    for mount in service["volumes"].items() {
        let Some(source) = mount.get("source") else {
            continue;
        };
        match mount["type"].text().as_str() {
            "tmpfs" | "image" => {}
            "volume" => add_volume(requests, config, source),
            _ => requests.push(AccessRequest::Bind {
                source: unescape_dollars(source).into(),
                writable: mount["read_only"] != true,
            }),
        }
    }
}

/// `key` refers to an entry of the top-level `volumes`.
fn add_volume(requests: &mut Vec<AccessRequest>, config: &Value, key: &Value) {
    let volume = &config["volumes"][key.text()];
    let options = volume["driver_opts"]
        .entries()
        .map(|(name, value)| (name.clone(), unescape_dollars(value)))
        .collect();
    requests.push(AccessRequest::VolumeBacking {
        driver: unescape_dollars(&volume["driver"]),
        options,
    });

    // Write access is judged separately, against the volume's known writers.
    requests.push(AccessRequest::Volume {
        name: unescape_dollars(volume.get("name").unwrap_or(key)),
        writable: false,
    });
}

fn add_secrets_and_configs(requests: &mut Vec<AccessRequest>, config: &Value, service: &Value) {
    let mount_read_only = |path: String| AccessRequest::Bind {
        source: path.into(),
        writable: false,
    };
    for section in ["secrets", "configs"] {
        for reference in service[section].items() {
            requests.extend(secret_request(&config[section], reference, mount_read_only));
        }
    }
}

/// Returns the request for the secret or config that `reference` names among `definitions`.
///
/// Its content comes from a variable that is set in dtool's environment, or else from a file, whose
/// path is passed to `file_request`.
fn secret_request(
    definitions: &Value,
    reference: &Value,
    file_request: impl Fn(String) -> AccessRequest,
) -> Option<AccessRequest> {
    let key = reference.get("source").unwrap_or(reference).text();
    let secret = &definitions[key];

    if let Some(variable) = secret.get("environment").map(unescape_dollars)
        && !variable.contains(['\0', '='])
        && std::env::var_os(&variable).is_some()
    {
        return Some(AccessRequest::caller_variable(variable));
    }
    secret.get("file").map(unescape_dollars).map(file_request)
}

/// Compose sets up every model of the project, and passes their flags to a program on the host.
fn add_model_flags(requests: &mut Vec<AccessRequest>, config: &Value) {
    for (name, model) in config["models"].entries() {
        if let Some(flags) = model.get("runtime_flags") {
            requests.push(AccessRequest::Privilege(Privilege::ModelFlags {
                model: name.to_string(),
                flags: flags.to_string(),
            }));
        }
    }
}

/// Returns a request for each of the service's hooks on these `events`. A hook needs one because it
/// can run any program in an existing container, as `exec` does.
pub fn hook_requests(service: &Value, events: &[&str]) -> Vec<AccessRequest> {
    let mut requests = Vec::new();
    for event in events {
        for hook in service[event].items() {
            requests.push(AccessRequest::Privilege(Privilege::Hook {
                event: event.to_string(),
                hook: hook.to_string(),
            }));
        }
    }
    requests
}

/// Returns what building the service's image asks of the host. It is empty without a `build` section.
pub fn build_requests(config: &Value, service: &Value) -> Vec<AccessRequest> {
    let mut requests = Vec::new();
    let Some(build) = service.get("build") else {
        return requests;
    };
    add_build_contexts(&mut requests, build);

    if build.get("ssh").is_some() {
        requests.push(AccessRequest::SshAgent);
    }
    if build["privileged"] == true {
        requests.push(AccessRequest::Privilege(Privilege::AllDuringBuild));
    }
    for name in list_items(&build["entitlements"]) {
        requests.push(AccessRequest::Privilege(Privilege::Entitlement(name)));
    }
    if let Some(network) = build.get("network") {
        requests.push(AccessRequest::Network(unescape_dollars(network)));
    }

    for cache in list_items(&build["cache_from"]) {
        requests.extend(cache_from_request(&cache));
    }
    for cache in list_items(&build["cache_to"]) {
        requests.extend(cache_to_request(&cache));
    }

    let read_file = |path: String| AccessRequest::Read(path.into());
    for reference in build["secrets"].items() {
        requests.extend(secret_request(&config["secrets"], reference, read_file));
    }
    requests
}

fn add_build_contexts(requests: &mut Vec<AccessRequest>, build: &Value) {
    let context = unescape_dollars(&build["context"]);
    let main_request = context_request(&context);
    let is_local = matches!(main_request, Some(AccessRequest::Read(_)));
    requests.extend(main_request);

    if is_local && let Some(dockerfile) = build.get("dockerfile") {
        let path = Path::new(&context).join(unescape_dollars(dockerfile));
        requests.push(AccessRequest::Read(path));
    }
    for (_name, context) in build["additional_contexts"].entries() {
        requests.extend(context_request(&unescape_dollars(context)));
    }
}
