//! The limits that were set on a container, each with its true number.

use crate::base::{join_words, labelled, text_if};
use crate::model::{HostConfig, Throttle};

const DEFAULT_SHM: u64 = 64 << 20;
const DEFAULT_CPU_PERIOD: i64 = 100_000;

/// In the largest unit that loses nothing.
pub fn exact_memory(bytes: u64) -> String {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    let fitting = units
        .into_iter()
        .find(|(_, unit)| bytes >= *unit && bytes.is_multiple_of(unit / 2));
    let (name, unit) = fitting.unwrap_or(("B", 1));
    format!("{}{name}", bytes as f64 / unit as f64)
}

/// 0 for no limit.
pub fn cpus(host: &HostConfig) -> f64 {
    let period = Some(host.cpu_period).filter(|period| *period > 0);
    let cpus = match host.nano_cpus {
        0 => host.cpu_quota.max(0) as f64 / period.unwrap_or(DEFAULT_CPU_PERIOD) as f64,
        nanos => nanos as f64 / 1e9,
    };
    (cpus * 1e6).round() / 1e6
}

/// All but that on memory, which each view has a place for. `processes` is how many run now.
pub fn limits(host: &HostConfig, processes: Option<u64>) -> String {
    let amount =
        |label: &str, bytes: u64| text_if(bytes > 0, join_words([label, &exact_memory(bytes)]));
    let count = |label: &str, count: i64| text_if(count > 0, format!("{label} {count}"));
    let cpus = cpus(host);
    let swap = match u64::try_from(host.memory_swap) {
        Ok(bytes) if bytes == host.memory.saturating_mul(2) => String::new(),
        Ok(bytes) => amount("memory-swap", bytes),
        Err(_) => String::new(),
    };
    let in_use = processes.map_or(String::new(), |now| format!("{now}/"));
    let ulimits = host.ulimits.iter().map(|limit| {
        let hard = text_if(limit.hard != limit.soft, format!(":{}", limit.hard));
        format!("{}={}{hard}", limit.name, limit.soft)
    });
    let rates = |label: &str, throttles: &[Throttle]| {
        let rate = |it: &Throttle| format!("{}:{}", it.path, it.rate);
        labelled(label, throttles.iter().map(rate))
    };
    let sized_mounts = host.mounts.iter().filter_map(|mount| {
        let bytes = Some(mount.tmpfs_options.size_bytes).filter(|bytes| *bytes > 0)?;
        Some(format!("{}:size={}", mount.target, exact_memory(bytes)))
    });
    let tmpfs = host
        .tmpfs
        .iter()
        .map(|(path, options)| format!("{path}{}", text_if(!options.is_empty(), ":") + options));
    let storage = host.storage_opt.iter();
    join_words([
        amount("memory-reservation", host.memory_reservation),
        swap,
        text_if(cpus > 0.0, format!("cpus {cpus}")),
        labelled("cpuset", [&host.cpuset_cpus]),
        labelled("cpuset-mems", [&host.cpuset_mems]),
        count("cpu-shares", host.cpu_shares),
        text_if(
            host.pids_limit > 0,
            format!("pids {in_use}{}", host.pids_limit),
        ),
        labelled("ulimit", ulimits),
        text_if(host.shm_size != DEFAULT_SHM, amount("shm", host.shm_size)),
        labelled("tmpfs", tmpfs.chain(sized_mounts)),
        labelled("storage", storage.map(|(key, it)| format!("{key}={it}"))),
        count("blkio-weight", host.blkio_weight),
        rates("read-bps", &host.blkio_device_read_bps),
        rates("write-bps", &host.blkio_device_write_bps),
        rates("read-iops", &host.blkio_device_read_iops),
        rates("write-iops", &host.blkio_device_write_iops),
    ])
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
            shm_size: DEFAULT_SHM,
            ..HostConfig::default()
        };
        assert_eq!(limits(&host, None), "cpus 0.025");
    }
}
