//! The resource limits that are set on a container, each with the number that was configured.

use crate::base::{join_words, labelled, text_if};
use crate::model::{HostConfig, Throttle, Ulimit};

const DEFAULT_SHM_BYTES: u64 = 64 << 20;
const DEFAULT_CPU_PERIOD_MICROSECONDS: i64 = 100_000;

/// Formats a size in the largest unit of which it is a whole or half number, such as `1.5GiB`.
pub fn exact_memory(bytes: u64) -> String {
    for (unit, unit_bytes) in [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)] {
        if bytes >= unit_bytes && bytes.is_multiple_of(unit_bytes / 2) {
            return format!("{}{unit}", bytes as f64 / unit_bytes as f64);
        }
    }
    format!("{}B", bytes as f64)
}

/// Returns how many CPUs a container may use, from `--cpus` or `--cpu-quota`. 0 means no limit.
pub fn cpus(host: &HostConfig) -> f64 {
    let period = if host.cpu_period > 0 {
        host.cpu_period
    } else {
        DEFAULT_CPU_PERIOD_MICROSECONDS
    };
    let cpus = if host.nano_cpus == 0 {
        host.cpu_quota.max(0) as f64 / period as f64
    } else {
        host.nano_cpus as f64 / 1e9
    };
    // Six decimals are enough, even for a quotient such as a third.
    (cpus * 1e6).round() / 1e6
}

/// Lists all limits but `--memory`, which each caller shows in a place of its own.
/// If `running_processes` is given, it is shown against the limit on processes.
pub fn limits(host: &HostConfig, running_processes: Option<u64>) -> String {
    let cpus = cpus(host);
    let storage_options = host
        .storage_opt
        .iter()
        .map(|(key, value)| format!("{key}={value}"));
    join_words([
        size_limit("memory-reservation", host.memory_reservation),
        swap_limit(host),
        text_if(cpus > 0.0, format!("cpus {cpus}")),
        labelled("cpuset", [&host.cpuset_cpus]),
        labelled("cpuset-mems", [&host.cpuset_mems]),
        number_limit("cpu-shares", host.cpu_shares),
        process_limit(host.pids_limit, running_processes),
        labelled("ulimit", host.ulimits.iter().map(format_ulimit)),
        text_if(
            host.shm_size != DEFAULT_SHM_BYTES,
            size_limit("shm", host.shm_size),
        ),
        labelled("tmpfs", tmpfs_mounts(host)),
        labelled("storage", storage_options),
        number_limit("blkio-weight", host.blkio_weight),
        rate_limits("read-bps", &host.blkio_device_read_bps),
        rate_limits("write-bps", &host.blkio_device_write_bps),
        rate_limits("read-iops", &host.blkio_device_read_iops),
        rate_limits("write-iops", &host.blkio_device_write_iops),
    ])
}

fn size_limit(label: &str, bytes: u64) -> String {
    text_if(bytes > 0, format!("{label} {}", exact_memory(bytes)))
}

fn number_limit(label: &str, number: i64) -> String {
    text_if(number > 0, format!("{label} {number}"))
}

/// Nothing is shown for unlimited swap, which is -1, or for the default of twice the memory limit.
fn swap_limit(host: &HostConfig) -> String {
    match u64::try_from(host.memory_swap) {
        Ok(bytes) if bytes != host.memory.saturating_mul(2) => size_limit("memory-swap", bytes),
        _ => String::new(),
    }
}

fn process_limit(limit: i64, running: Option<u64>) -> String {
    if limit <= 0 {
        return String::new();
    }
    match running {
        Some(running) => format!("pids {running}/{limit}"),
        None => format!("pids {limit}"),
    }
}

fn format_ulimit(limit: &Ulimit) -> String {
    let hard = text_if(limit.hard != limit.soft, format!(":{}", limit.hard));
    format!("{}={}{hard}", limit.name, limit.soft)
}

/// Returns each mount from `--tmpfs`, and each from `--mount` that has a size.
fn tmpfs_mounts(host: &HostConfig) -> Vec<String> {
    let mut mounts = Vec::new();
    for (path, options) in &host.tmpfs {
        let separator = if options.is_empty() { "" } else { ":" };
        mounts.push(format!("{path}{separator}{options}"));
    }
    for mount in &host.mounts {
        let bytes = mount.tmpfs_options.size_bytes;
        if bytes > 0 {
            mounts.push(format!("{}:size={}", mount.target, exact_memory(bytes)));
        }
    }
    mounts
}

fn rate_limits(label: &str, throttles: &[Throttle]) -> String {
    let rates = throttles
        .iter()
        .map(|throttle| format!("{}:{}", throttle.path, throttle.rate));
    labelled(label, rates)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_never_rounded() {
        assert_eq!(
            [512 << 20, 1536 << 20, 1100 << 20, 100_000_000].map(exact_memory),
            ["512MiB", "1.5GiB", "1100MiB", "100000000B"]
        );
        let host = HostConfig {
            cpu_quota: 1250,
            cpu_period: 50_000,
            pids_limit: -1,
            shm_size: DEFAULT_SHM_BYTES,
            ..HostConfig::default()
        };
        assert_eq!(limits(&host, None), "cpus 0.025");
    }
}
