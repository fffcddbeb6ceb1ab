//! The access requests in the settings of an existing container.

use super::{AccessRequest, Privilege, volume_request};
use crate::model::{Container, HostConfig};

/// Returns what the container was given when it was created.
pub fn container_requests(container: &Container) -> Vec<AccessRequest> {
    let host_config = &container.host_config;
    let mut requests = Vec::new();
    add_privileges(&mut requests, host_config);
    add_devices(&mut requests, host_config);
    add_namespaces(&mut requests, host_config);
    add_mounts(&mut requests, container);
    requests
}

fn add_privileges(requests: &mut Vec<AccessRequest>, host_config: &HostConfig) {
    if host_config.privileged {
        requests.push(AccessRequest::Privilege(Privilege::All));
    }
    for capability in &host_config.cap_add {
        requests.push(AccessRequest::Capability(capability.clone()));
    }
    for option in &host_config.security_opt {
        requests.push(AccessRequest::SecurityOption(option.clone()));
    }
}

fn add_devices(requests: &mut Vec<AccessRequest>, host_config: &HostConfig) {
    for device in &host_config.devices {
        requests.push(AccessRequest::Device(device.path_on_host.clone()));
    }
    for rule in &host_config.device_cgroup_rules {
        requests.push(AccessRequest::Device(rule.clone()));
    }
    for _ in &host_config.device_requests {
        requests.push(AccessRequest::Device("GPU".into()));
    }
}

fn add_namespaces(requests: &mut Vec<AccessRequest>, host_config: &HostConfig) {
    // The cgroup namespace is left out: on cgroup v1 the engine records "host" for every container.
    let modes = [
        ("pid", &host_config.pid_mode),
        ("ipc", &host_config.ipc_mode),
        ("uts", &host_config.uts_mode),
        ("userns", &host_config.userns_mode),
    ];
    for (kind, mode) in modes {
        let mode = mode.clone();
        requests.push(AccessRequest::Namespace { kind, mode });
    }
    requests.push(AccessRequest::Network(host_config.network_mode.clone()));
}

fn add_mounts(requests: &mut Vec<AccessRequest>, container: &Container) {
    let host_config = &container.host_config;
    for source in &host_config.volumes_from {
        requests.push(AccessRequest::VolumesFrom(source.clone()));
    }
    for spec in &host_config.binds {
        if let Some(bind @ AccessRequest::Bind { .. }) = volume_request(spec) {
            requests.push(bind);
        }
    }
    for mount in &host_config.mounts {
        if matches!(mount.r#type.as_str(), "bind" | "npipe") {
            requests.push(AccessRequest::Bind {
                source: mount.source.clone().into(),
                writable: !mount.read_only,
            });
        }
    }

    // A container may write to its own volumes, so they are listed as read-only. They then count
    // only if they are really bind mounts.
    for name in container.volumes() {
        requests.push(AccessRequest::Volume {
            name: name.into(),
            writable: false,
        });
    }
}
