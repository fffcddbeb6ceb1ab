//! A container's name, state and ports, and its row in a list.

mod detail;
mod problems;

use crate::base::units::format_age_of;
use crate::base::{join_words, text_if};
use crate::model::{Container, ContainerSummary, PortBinding, short_name};
pub use detail::detail;
use problems::is_in_crash_loop;
pub use problems::{has_problem, has_recovered, may_be_crash_looping, problem_rank};

/// Returns the name, the image, the state and, while the container runs, its ports.
/// An empty `image` is left out.
pub fn row(container: &Container, image: &str, now: i64) -> String {
    let ports = text_if(
        container.state.running,
        join_words(published_ports(container)),
    );
    join_words([
        &title(container),
        short_name(image),
        &state(container, now),
        &ports,
    ])
}

/// Returns the row of a container that was only listed, and not inspected.
pub fn summary_row(summary: &ContainerSummary) -> String {
    join_words([
        summary.name(),
        short_name(&summary.image),
        &summary.status.to_lowercase(),
    ])
}

/// Returns the container's name. That of a Compose hook is random, so the hook is named after it.
pub fn title(container: &Container) -> String {
    let hook = match container.config.labels.hook() {
        Some(hook) => format!("({hook})"),
        None => String::new(),
    };
    join_words([container.name(), &hook])
}

/// Describes the state in a few words, such as `up 2h healthy` or `exit 137 OOM 5m ago`.
pub fn state(container: &Container, now: i64) -> String {
    let state = &container.state;
    let restarts = container.restart_count;
    let oom = text_if(state.oom_killed, "OOM");
    let exit = format!("exit {}", state.exit_code);
    let restarted = text_if(restarts > 0, format!("restarted x{restarts}"));
    let up = join_words(["up", &format_age_of(&state.started_at, now)]);
    let health = match state.health.status.as_str() {
        "starting" => "health starting",
        "none" => "",
        status => status,
    };
    match state.status.as_str() {
        "running" if is_in_crash_loop(container, now) => {
            join_words([format!("restarting x{restarts} ({up})"), oom])
        }
        "running" => join_words([&up, health, &restarted, &oom]),
        "restarting" => join_words([format!("restarting x{restarts}"), exit, oom]),
        "exited" => {
            let ago = format!("{} ago", format_age_of(&state.finished_at, now));
            join_words([exit, oom, restarted, ago])
        }
        "created" if !state.error.is_empty() => "failed to start".into(),
        status => join_words([status, &text_if(state.exit_code != 0, exit), &oom]),
    }
}

/// Returns the ports that are published, or that would be if the container ran.
fn published_ports(container: &Container) -> Vec<String> {
    let bindings_by_port = if container.state.running {
        &container.network_settings.ports
    } else {
        &container.host_config.port_bindings
    };
    let mut ports = Vec::new();
    for (container_port, bindings) in bindings_by_port {
        for binding in bindings {
            ports.push(format_port(container_port, binding));
        }
    }
    // A port's bindings for IPv4 and for IPv6 read the same.
    ports.dedup();
    ports
}

/// Formats a binding like `-p`, except that one number stands for the same port on both sides.
fn format_port(container_port: &str, binding: &PortBinding) -> String {
    let PortBinding { host_ip, host_port } = binding;
    let container_port = container_port.trim_end_matches("/tcp");
    let is_on_all_addresses = matches!(host_ip.as_str(), "" | "0.0.0.0" | "::");
    let is_same_port = container_port.split('/').next() == Some(host_port);
    let ip_prefix = text_if(!is_on_all_addresses, format!("{host_ip}:"));
    let port_prefix = text_if(
        !is_same_port && !host_port.is_empty(),
        format!("{host_port}:"),
    );
    format!("{ip_prefix}{port_prefix}{container_port}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_700_000_000;

    fn restarted_container(count: u64, seconds_up: i64) -> Container {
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
    fn a_crash_loop_shows_even_while_the_container_is_up() {
        assert_eq!(
            state(&restarted_container(12, 1), NOW),
            "restarting x12 (up 1s)"
        );
        assert!(has_problem(&restarted_container(12, 1), NOW));
    }

    #[test]
    fn one_restart_is_counted_and_is_not_a_crash_loop() {
        assert_eq!(state(&restarted_container(1, 4), NOW), "up 4s restarted x1");
    }

    #[test]
    fn old_restarts_show_but_are_not_a_problem() {
        assert_eq!(
            state(&restarted_container(2, 7200), NOW),
            "up 2h restarted x2"
        );
        assert!(!has_problem(&restarted_container(2, 7200), NOW));
    }
}
