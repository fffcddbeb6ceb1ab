//! A container's `HostConfig`: its limits, privileges, devices and requested mounts.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::PortBinding;

engine_json! {
    pub struct HostConfig {
        pub auto_remove: bool,
        pub restart_policy: RestartPolicy,
        pub memory: u64,
        pub memory_reservation: u64,
        pub memory_swap: i64,
        pub nano_cpus: u64,
        pub cpu_quota: i64,
        pub cpu_period: i64,
        pub cpu_shares: i64,
        pub cpuset_cpus: String,
        pub cpuset_mems: String,
        pub pids_limit: i64,
        pub ulimits: Vec<Ulimit>,
        pub shm_size: u64,
        pub tmpfs: BTreeMap<String, String>,
        pub storage_opt: BTreeMap<String, String>,
        pub blkio_weight: i64,
        pub blkio_device_read_bps: Vec<Throttle>,
        pub blkio_device_write_bps: Vec<Throttle>,
        #[serde(rename = "BlkioDeviceReadIOps")]
        pub blkio_device_read_iops: Vec<Throttle>,
        #[serde(rename = "BlkioDeviceWriteIOps")]
        pub blkio_device_write_iops: Vec<Throttle>,
        pub extra_hosts: Vec<String>,
        pub links: Vec<String>,
        pub dns: Vec<String>,
        pub sysctls: BTreeMap<String, String>,
        pub cap_drop: Vec<String>,
        pub readonly_rootfs: bool,
        pub port_bindings: BTreeMap<String, Vec<PortBinding>>,
        pub privileged: bool,
        pub cap_add: Vec<String>,
        pub security_opt: Vec<String>,
        pub devices: Vec<Device>,
        pub device_cgroup_rules: Vec<String>,
        pub device_requests: Vec<IgnoredAny>,
        pub network_mode: String,
        pub pid_mode: String,
        pub ipc_mode: String,
        #[serde(rename = "UTSMode")]
        pub uts_mode: String,
        pub userns_mode: String,
        pub binds: Vec<String>,
        pub mounts: Vec<MountSpec>,
        pub volumes_from: Vec<String>,
    }

    pub struct RestartPolicy {
        pub name: String,
    }

    pub struct Device {
        pub path_on_host: String,
    }

    /// A mount as it was requested, such as with `--mount`. [`super::Mount`] is the result.
    pub struct MountSpec {
        pub r#type: String,
        pub source: String,
        pub target: String,
        pub read_only: bool,
        pub tmpfs_options: TmpfsOptions,
        pub volume_options: VolumeOptions,
    }

    pub struct VolumeOptions {
        pub subpath: String,
    }

    pub struct TmpfsOptions {
        pub size_bytes: u64,
    }

    pub struct Ulimit {
        pub name: String,
        pub soft: i64,
        pub hard: i64,
    }

    /// A limit on the reads or writes of one block device.
    pub struct Throttle {
        pub path: String,
        pub rate: u64,
    }
}
