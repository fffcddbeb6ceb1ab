//! A container as a row, and in detail.

use super::diagnosis;
use super::limits::{exact_memory, limits};
use crate::base::units::{since, size};
use crate::base::{join_lines, join_words, labelled, text_if, time, truncate};
use crate::model::{Container, ContainerConfig, ContainerSummary, Labels, PortBinding, short_name};
use crate::syntax::quote;
use crate::text::mask::Masker;

/// Fewer restarts than this are no loop, as when a program had to wait for its database.
const LOOP_RESTARTS: u64 = 3;
/// A container that has restarted so often, and been up for less than this, is taken to be in a loop.
const LOOP_SECONDS: i64 = 10;
/// A restarted container that has been up for less than this may be about to crash again.
const STEADY_SECONDS: i64 = 4;
/// After this long without another one, restarts are history.
const RECOVERY_SECONDS: i64 = 300;
/// The exit codes of a clean end, and of a program that ended on `docker stop`'s signal.
const CLEAN_EXITS: [i64; 2] = [0, 143];

fn uptime(container: &Container, now: i64) -> i64 {
    time::seconds(&container.state.started_at).map_or(0, |started| now.saturating_sub(started))
}

fn has_few_restarts(container: &Container) -> bool {
    (1..LOOP_RESTARTS).contains(&container.restart_count)
}

/// Whether it has just crashed, and only more time can tell a single restart from a loop.
pub fn may_begin_to_loop(container: &Container, now: i64) -> bool {
    has_few_restarts(container)
        && match container.state.status.as_str() {
            "running" => uptime(container, now) < STEADY_SECONDS,
            status => status == "restarting",
        }
}

/// Whether it runs again, with nothing against it but a restart or two.
pub fn is_up_again(container: &Container) -> bool {
    let state = &container.state;
    has_few_restarts(container)
        && state.status == "running"
        && !state.oom_killed
        && state.health.status != "unhealthy"
}

pub fn has_problem(container: &Container, now: i64) -> bool {
    let state = &container.state;
    match state.status.as_str() {
        "running" => {
            state.oom_killed
                || state.health.status == "unhealthy"
                || container.restart_count > 0 && uptime(container, now) < RECOVERY_SECONDS
        }
        "exited" | "created" | "stopped" => {
            state.oom_killed || !CLEAN_EXITS.contains(&state.exit_code) || !state.error.is_empty()
        }
        "removing" => false,
        _ => true,
    }
}

/// How likely a listed container is to be wrong, the likeliest first. The list alone can't be sure.
pub fn suspicion(summary: &ContainerSummary) -> u8 {
    let status = summary.status.as_str();
    match summary.state.as_str() {
        "running" if status.contains("unhealthy") => 0,
        "running" if status.contains("second") => 1,
        "running" => 2,
        "exited"
            if CLEAN_EXITS
                .iter()
                .any(|code| status.contains(&format!("({code})"))) =>
        {
            4
        }
        "created" => 3,
        _ => 0,
    }
}

pub fn state(container: &Container, now: i64) -> String {
    let state = &container.state;
    let (count, oom) = (container.restart_count, text_if(state.oom_killed, "OOM"));
    let (exit, restarted) = (
        format!("exit {}", state.exit_code),
        text_if(count > 0, format!("restarted x{count}")),
    );
    let up = join_words(["up", &since(&state.started_at, now)]);
    let health = match state.health.status.as_str() {
        "starting" => "health starting",
        "none" => "",
        status => status,
    };
    match state.status.as_str() {
        "running" if count >= LOOP_RESTARTS && uptime(container, now) < LOOP_SECONDS => {
            join_words([&format!("restarting x{count} ({up})"), &oom])
        }
        "running" => join_words([&up, health, &restarted, &oom]),
        "restarting" => join_words([format!("restarting x{count}"), exit, oom]),
        "exited" => join_words([
            exit,
            oom,
            restarted,
            since(&state.finished_at, now) + " ago",
        ]),
        "created" if !state.error.is_empty() => "failed to start".into(),
        status => join_words([status, &text_if(state.exit_code != 0, exit), &oom]),
    }
}

/// Published ports, as `-p` would write them. One number stands for the same port on both sides.
pub fn ports(container: &Container) -> Vec<String> {
    let show = |inside: &str, PortBinding { host_ip, host_port }: &PortBinding| {
        let inside = inside.trim_end_matches("/tcp");
        let address = text_if(
            !matches!(host_ip.as_str(), "" | "0.0.0.0" | "::"),
            format!("{host_ip}:"),
        );
        let is_same = inside.split('/').next() == Some(host_port) || host_port.is_empty();
        format!(
            "{address}{}{inside}",
            text_if(!is_same, format!("{host_port}:"))
        )
    };
    let bindings = if container.state.running {
        &container.network_settings.ports
    } else {
        &container.host_config.port_bindings
    };
    let mut ports: Vec<String> = bindings
        .iter()
        .flat_map(|(inside, bindings)| bindings.iter().map(|binding| show(inside, binding)))
        .collect();
    ports.dedup();
    ports
}

/// Its name, and what it is where that is a random one.
pub fn title(container: &Container) -> String {
    let hook = container.config.labels.hook();
    join_words([
        container.name(),
        &join_words(hook.map(|it| format!("({it})"))),
    ])
}

/// Name, image, state and, while it runs, ports. An empty `image` is left out.
pub fn row(container: &Container, image: &str, now: i64) -> String {
    let ports = text_if(container.state.running, join_words(ports(container)));
    join_words([
        &title(container),
        short_name(image),
        &state(container, now),
        &ports,
    ])
}

/// For a container that was not looked at closely.
pub fn listed_row(summary: &ContainerSummary) -> String {
    join_words([
        summary.name(),
        short_name(&summary.image),
        &summary.status.to_lowercase(),
    ])
}

pub fn variables<'a>(variables: impl Iterator<Item = &'a String>, masker: &Masker) -> String {
    let pairs = variables.map(|it| it.split_once('=').unwrap_or((it, "")));
    labelled("env", pairs.map(|(key, value)| pair(key, value, masker)))
}

/// Compose's own labels are left to the long form.
pub fn labels(labels: &Labels, inherited: &Labels, masker: &Masker) -> String {
    let own = labels.0.iter().filter(|(key, value)| {
        !key.starts_with("com.docker.") && inherited.get(key) != Some(value)
    });
    labelled("labels", own.map(|(key, value)| pair(key, value, masker)))
}

pub fn pair(key: &str, value: &str, masker: &Masker) -> String {
    let value = truncate(&masker.pair(key, value), 200);
    if value.contains(' ') {
        format!("{key}={value:?}")
    } else {
        format!("{key}={value}")
    }
}

pub fn command<'a>(argv: impl Iterator<Item = &'a String>, masker: &Masker) -> String {
    let argv = masker.argv(&Vec::from_iter(argv.cloned()));
    labelled("cmd", [truncate(&quote(argv), 600)])
}

/// What is particular to the container. What it only inherits from `image` is left to the long form.
pub fn detail(container: &Container, image: &ContainerConfig, masker: &Masker, now: i64) -> String {
    let (config, host) = (&container.config, &container.host_config);
    let mounts = container.mounts.iter().map(|mount| {
        let source = [mount.name.as_str(), &mount.source, &mount.r#type]
            .into_iter()
            .find(|source| !source.is_empty())
            .unwrap_or_default();
        let mode = text_if(!mount.writable, ":ro");
        format!("{source}:{}{mode}", mount.destination)
    });
    let networks = container.network_settings.networks.iter();
    let networks = networks.map(|(name, network)| join_words([name, &network.ip_address]));
    let (restart, own) = (&host.restart_policy.name, &config.labels);
    let options = host.security_opt.iter().map(|it| truncate(it, 60));
    let sysctls = host.sysctls.iter().map(|(key, it)| format!("{key}={it}"));
    let env = config.env.iter().filter(|it| !image.env.contains(it));
    let settings = [
        labelled("restart", [text_if(restart != "no", restart)]),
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
        labelled("security-opt", options),
        labelled("device", host.devices.iter().map(|it| &it.path_on_host)),
        labelled("add-host", &host.extra_hosts),
        labelled("dns", &host.dns),
        labelled("sysctl", sysctls),
        labelled("pid", [&host.pid_mode]),
        text_if(
            host.network_mode.contains(':'),
            format!("network {}", host.network_mode),
        ),
        labelled("layer", container.size_rw.map(size)),
    ];
    join_lines([
        join_words([
            container.name(),
            short_name(&config.image),
            &state(container, now),
        ]),
        labelled("error", [truncate(&container.state.error, 400)]),
        diagnosis::health(container, masker),
        command([&container.path].into_iter().chain(&container.args), masker),
        labelled("ports", ports(container)),
        labelled("mounts", mounts),
        labelled("networks", networks),
        join_words(settings),
        variables(env, masker),
        labels(own, &image.labels, masker),
        labelled("compose", own.project().into_iter().chain(own.service())),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_700_000_000;

    fn restarted(count: u64, seconds_up: i64) -> Container {
        let mut container = Container {
            restart_count: count,
            ..Container::default()
        };
        container.state.status = "running".into();
        container.state.started_at = jiff::Timestamp::from_second(NOW - seconds_up)
            .unwrap()
            .to_string();
        container
    }

    #[test]
    fn a_loop_caught_in_its_second_up_does_not_look_fine() {
        assert_eq!(state(&restarted(12, 1), NOW), "restarting x12 (up 1s)");
        assert!(has_problem(&restarted(12, 1), NOW));
    }

    #[test]
    fn one_restart_is_counted_and_is_no_loop() {
        assert_eq!(state(&restarted(1, 4), NOW), "up 4s restarted x1");
    }

    #[test]
    fn old_restarts_show_but_are_not_blamed() {
        assert_eq!(state(&restarted(2, 7200), NOW), "up 2h restarted x2");
        assert!(!has_problem(&restarted(2, 7200), NOW));
    }
}
