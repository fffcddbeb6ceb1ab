//! What an existing container was given.

use super::{AccessRequest, volume_request};
use crate::effect::Privilege;
use crate::model::Container;

pub fn container_requests(container: &Container) -> Vec<AccessRequest> {
    let host = &container.host_config;
    let privileged = || AccessRequest::Privilege(Privilege::All);
    let mut wants = Vec::from_iter(host.privileged.then(privileged));
    wants.extend(host.cap_add.iter().cloned().map(AccessRequest::Capability));
    wants.extend(
        host.security_opt
            .iter()
            .cloned()
            .map(AccessRequest::SecurityOption),
    );
    let paths = host.devices.iter().map(|device| &device.path_on_host);
    let devices = paths.chain(&host.device_cgroup_rules).map(String::as_str);
    let devices = devices.chain(host.device_requests.iter().map(|_| "GPU"));
    wants.extend(devices.map(|device| AccessRequest::Device(device.into())));
    // The cgroup namespace is left out: on cgroup v1 the engine records "host" for every container.
    let modes = [
        ("pid", &host.pid_mode),
        ("ipc", &host.ipc_mode),
        ("uts", &host.uts_mode),
        ("userns", &host.userns_mode),
    ];
    wants.extend(modes.map(|(kind, mode)| AccessRequest::Namespace {
        kind,
        mode: mode.clone(),
    }));
    wants.push(AccessRequest::Network(host.network_mode.clone()));
    wants.extend(
        host.volumes_from
            .iter()
            .cloned()
            .map(AccessRequest::VolumesFrom),
    );
    let mounted = host.binds.iter().filter_map(|spec| volume_request(spec));
    wants.extend(mounted.filter(|want| matches!(want, AccessRequest::Bind { .. })));
    let binds = host
        .mounts
        .iter()
        .filter(|mount| matches!(mount.r#type.as_str(), "bind" | "npipe"));
    wants.extend(binds.map(|mount| AccessRequest::Bind {
        source: mount.source.clone().into(),
        writable: !mount.read_only,
    }));
    // Its own volumes are its to write; they count only when they are binds in disguise.
    wants.extend(container.volumes().map(|name| AccessRequest::Volume {
        name: name.into(),
        writable: false,
    }));
    wants
}
