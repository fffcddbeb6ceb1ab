//! What a service of a resolved compose configuration wants from the host.

use std::path::Path;

use serde_json::Value;

use super::{AccessRequest, cache_from_request, cache_to_request, context_request};
use crate::base::Json;
use crate::effect::Privilege;

/// Compose doubles each `$` in a resolved configuration.
pub fn literal(value: &Value) -> String {
    value.text().replace("$$", "$")
}

pub fn service_requests(config: &Value, service: &Value) -> Vec<AccessRequest> {
    let each = |key: &str| service[key].items().map(literal).collect::<Vec<_>>();
    let privileged = || AccessRequest::Privilege(Privilege::All);
    let mut wants = Vec::from_iter((service["privileged"] == true).then(privileged));
    wants.extend((service["use_api_socket"] == true).then_some(AccessRequest::Socket));
    wants.extend(each("cap_add").into_iter().map(AccessRequest::Capability));
    for key in ["runtime", "cgroup_parent", "annotations", "credential_spec"] {
        let privilege = |value: &Value| AccessRequest::privileged_setting(key, value.text());
        wants.extend(service.get(key).map(privilege));
    }
    wants.extend(
        each("security_opt")
            .into_iter()
            .map(AccessRequest::SecurityOption),
    );
    let device = |it: &Value| AccessRequest::Device(literal(it.get("source").unwrap_or(it)));
    wants.extend(service["devices"].items().map(device));
    wants.extend(
        each("device_cgroup_rules")
            .into_iter()
            .map(AccessRequest::Device),
    );
    let gpus = service
        .get("gpus")
        .or(service.pointer("/deploy/resources/reservations/devices"));
    wants.extend(gpus.map(|_| AccessRequest::Device("GPU".into())));
    for (kind, key) in [
        ("pid", "pid"),
        ("ipc", "ipc"),
        ("uts", "uts"),
        ("userns", "userns_mode"),
        ("cgroupns", "cgroup"),
    ] {
        let mode = literal(&service[key]);
        wants.push(AccessRequest::Namespace { kind, mode });
    }
    wants.extend(
        service
            .get("network_mode")
            .map(literal)
            .map(AccessRequest::Network),
    );
    for (key, _) in service["networks"].entries() {
        let network = &config["networks"][key];
        wants.extend([
            AccessRequest::Network(literal(&network["name"])),
            AccessRequest::NetworkDriver(literal(&network["driver"])),
        ]);
    }
    wants.extend(
        each("volumes_from")
            .into_iter()
            .map(AccessRequest::VolumesFrom),
    );
    if let Some(driver) = service.get("volume_driver").map(literal) {
        let options = Default::default();
        wants.push(AccessRequest::VolumeBacking { driver, options });
    }
    let mounts = service["volumes"].items();
    wants.extend(mounts.flat_map(|mount| mount_wants(config, mount)));
    for section in ["secrets", "configs"] {
        let file = |path: String| AccessRequest::Bind {
            source: path.into(),
            writable: false,
        };
        let used = service[section].items();
        wants.extend(used.filter_map(|used| secret_want(&config[section], used, file)));
    }
    wants.extend(hook_requests(service, &HOOKS));
    // Compose sets up every model of the project, and their flags go to a program on the host.
    let flags = config["models"]
        .entries()
        .filter_map(|(name, it)| Some((name, it.get("runtime_flags")?)));
    wants.extend(flags.map(|(name, flags)| {
        AccessRequest::Privilege(Privilege::ModelFlags {
            model: name.to_string(),
            flags: flags.to_string(),
        })
    }));
    wants
}

pub const HOOKS: [&str; 3] = ["pre_start", "post_start", "pre_stop"];

/// A hook runs any program in an existing container, as exec does.
pub fn hook_requests(service: &Value, kinds: &[&str]) -> Vec<AccessRequest> {
    let hooks = kinds
        .iter()
        .flat_map(|key| service[key].items().map(move |hook| (key, hook)));
    hooks
        .map(|(key, hook)| {
            AccessRequest::Privilege(Privilege::Hook {
                event: key.to_string(),
                hook: hook.to_string(),
            })
        })
        .collect()
}

fn mount_wants(config: &Value, mount: &Value) -> Vec<AccessRequest> {
    let writable = mount["read_only"] != true;
    match (mount["type"].text().as_str(), mount.get("source")) {
        ("tmpfs" | "image", _) | (_, None) => Vec::new(),
        ("volume", Some(key)) => {
            let volume = &config["volumes"][key.text()];
            let options = volume["driver_opts"]
                .entries()
                .map(|(key, value)| (key.clone(), literal(value)))
                .collect();
            vec![
                AccessRequest::VolumeBacking {
                    driver: literal(&volume["driver"]),
                    options,
                },
                // Who may write to it is judged by its known writers.
                AccessRequest::Volume {
                    name: literal(volume.get("name").unwrap_or(key)),
                    writable: false,
                },
            ]
        }
        (_, Some(source)) => vec![AccessRequest::Bind {
            source: literal(source).into(),
            writable,
        }],
    }
}

fn secret_want(
    declared: &Value,
    used: &Value,
    file: impl Fn(String) -> AccessRequest,
) -> Option<AccessRequest> {
    let secret = &declared[used.get("source").unwrap_or(used).text()];
    let variable = secret
        .get("environment")
        .map(literal)
        .filter(|name| !name.contains(['\0', '=']) && std::env::var_os(name).is_some());
    variable
        .map(AccessRequest::caller_variable)
        .or(secret.get("file").map(literal).map(file))
}

pub fn build_requests(config: &Value, service: &Value) -> Vec<AccessRequest> {
    let Some(build) = service.get("build") else {
        return Vec::new();
    };
    let each = |key: &str| build[key].items().map(literal).collect::<Vec<_>>();
    let context = literal(&build["context"]);
    let mut wants = Vec::from_iter(context_request(&context));
    if let ([AccessRequest::Read(_)], Some(file)) = (wants.as_slice(), build.get("dockerfile")) {
        wants.push(AccessRequest::Read(Path::new(&context).join(literal(file))));
    }
    let contexts = build["additional_contexts"].entries();
    wants.extend(contexts.filter_map(|(_, context)| context_request(&literal(context))));
    wants.extend(build.get("ssh").map(|_| AccessRequest::SshAgent));
    let privileged = || AccessRequest::Privilege(Privilege::AllDuringBuild);
    wants.extend((build["privileged"] == true).then(privileged));
    wants.extend(
        each("entitlements")
            .into_iter()
            .map(|name| AccessRequest::Privilege(Privilege::Entitlement(name))),
    );
    wants.extend(
        build
            .get("network")
            .map(literal)
            .map(AccessRequest::Network),
    );
    wants.extend(
        each("cache_from")
            .iter()
            .flat_map(|it| cache_from_request(it)),
    );
    wants.extend(each("cache_to").iter().flat_map(|it| cache_to_request(it)));
    let secret = |used| {
        secret_want(&config["secrets"], used, |path| {
            AccessRequest::Read(path.into())
        })
    };
    wants.extend(build["secrets"].items().filter_map(secret));
    wants
}
