//! What an existing container was given.

use super::{Want, volume_want};
use crate::effect::Container;

pub fn stored_wants(container: &Container) -> Vec<Want> {
    let host = &container.host_config;
    let privileged = || Want::Privilege("all privileges".into());
    let mut wants = Vec::from_iter(host.privileged.then(privileged));
    wants.extend(host.cap_add.iter().cloned().map(Want::Capability));
    wants.extend(host.security_opt.iter().cloned().map(Want::SecurityOption));
    let paths = host.devices.iter().map(|device| &device.path_on_host);
    let devices = paths.chain(&host.device_cgroup_rules).map(String::as_str);
    let devices = devices.chain(host.device_requests.iter().map(|_| "GPU"));
    wants.extend(devices.map(|device| Want::Device(device.into())));
    // The cgroup namespace is left out: on cgroup v1 the engine records "host" for every container.
    let modes = [
        ("pid", &host.pid_mode),
        ("ipc", &host.ipc_mode),
        ("uts", &host.uts_mode),
        ("userns", &host.userns_mode),
    ];
    wants.extend(modes.map(|(kind, mode)| Want::Namespace {
        kind,
        mode: mode.clone(),
    }));
    wants.push(Want::Network(host.network_mode.clone()));
    wants.extend(host.volumes_from.iter().cloned().map(Want::VolumesFrom));
    let mounted = host.binds.iter().filter_map(|spec| volume_want(spec));
    wants.extend(mounted.filter(|want| matches!(want, Want::Bind { .. })));
    let binds = host
        .mounts
        .iter()
        .filter(|mount| matches!(mount.r#type.as_str(), "bind" | "npipe"));
    wants.extend(binds.map(|mount| Want::Bind {
        source: mount.source.clone().into(),
        writable: !mount.read_only,
    }));
    // Its own volumes are its to write; they count only when they are binds in disguise.
    wants.extend(container.volumes().map(|name| Want::Volume {
        name: name.into(),
        writable: false,
    }));
    wants
}
