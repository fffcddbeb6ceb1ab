//! The terse form of `docker inspect` for a container.

use super::{published_ports, state};
use crate::base::units::format_size;
use crate::base::{join_lines, join_words, labelled, text_if, truncate};
use crate::model::{Container, ContainerConfig, Mount, short_name};
use crate::render::config::{command_line, env_line, labels_line};
use crate::render::diagnosis::health_check_line;
use crate::render::limits::{exact_memory, limits};
use crate::text::mask::Masker;

const MAX_ERROR_BYTES: usize = 400;
/// A security option can be a whole seccomp profile.
const MAX_SECURITY_OPTION_BYTES: usize = 60;

/// Describes a container in a few lines. The variables and labels that it only inherits from its
/// `image` are left out.
pub fn detail(container: &Container, image: &ContainerConfig, masker: &Masker, now: i64) -> String {
    let config = &container.config;
    let mut argv = vec![container.path.clone()];
    argv.extend_from_slice(&container.args);
    let networks = container
        .network_settings
        .networks
        .iter()
        .map(|(name, endpoint)| join_words([name, &endpoint.ip_address]));
    let own_variables = config
        .env
        .iter()
        .filter(|variable| !image.env.contains(variable));
    let compose_names = [config.labels.project(), config.labels.service()];
    join_lines([
        join_words([
            container.name(),
            short_name(&config.image),
            &state(container, now),
        ]),
        labelled("error", [truncate(&container.state.error, MAX_ERROR_BYTES)]),
        health_check_line(container, masker),
        command_line(&argv, masker),
        labelled("ports", published_ports(container)),
        labelled("mounts", container.mounts.iter().map(format_mount)),
        labelled("networks", networks),
        settings_line(container),
        env_line(own_variables, masker),
        labels_line(&config.labels, &image.labels, masker),
        labelled("compose", compose_names.into_iter().flatten()),
    ])
}

/// Formats a mount like `-v`. The source is a volume's name, a host path, or a type such as `tmpfs`.
fn format_mount(mount: &Mount) -> String {
    let source = if !mount.name.is_empty() {
        &mount.name
    } else if !mount.source.is_empty() {
        &mount.source
    } else {
        &mount.r#type
    };
    let mode = text_if(!mount.writable, ":ro");
    format!("{source}:{}{mode}", mount.destination)
}

/// Lists the options of `docker run` that are set.
fn settings_line(container: &Container) -> String {
    let config = &container.config;
    let host = &container.host_config;
    let restart_policy = &host.restart_policy.name;
    let security_options = host
        .security_opt
        .iter()
        .map(|option| truncate(option, MAX_SECURITY_OPTION_BYTES));
    let devices = host.devices.iter().map(|device| &device.path_on_host);
    let sysctls = host
        .sysctls
        .iter()
        .map(|(key, value)| format!("{key}={value}"));
    // A mode such as `container:ID` does not show among the networks.
    let shares_network = host.network_mode.contains(':');
    join_words([
        labelled("restart", [text_if(restart_policy != "no", restart_policy)]),
        text_if(
            host.memory > 0,
            format!("memory {}", exact_memory(host.memory)),
        ),
        limits(host, None),
        labelled("user", [&config.user]),
        labelled("workdir", [&config.working_dir]),
        text_if(host.auto_remove, "--rm"),
        text_if(host.readonly_rootfs, "read-only"),
        text_if(host.privileged, "privileged"),
        labelled("cap-add", &host.cap_add),
        labelled("cap-drop", &host.cap_drop),
        labelled("security-opt", security_options),
        labelled("device", devices),
        labelled("add-host", &host.extra_hosts),
        labelled("dns", &host.dns),
        labelled("sysctl", sysctls),
        labelled("pid", [&host.pid_mode]),
        text_if(shares_network, format!("network {}", host.network_mode)),
        labelled("layer", container.size_rw.map(format_size)),
    ])
}
