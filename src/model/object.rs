//! The parts of the engine's JSON that dtool reads. States are plain strings, so that one
//! unknown value, from Podman or a later Docker, shows as given instead of failing a whole list.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// Declares structs that read Go's field names and take a missing field as empty.
macro_rules! engine_json {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        $item
    )*};
}

/// Listed in the order in which objects can be removed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
pub enum ObjectKind {
    Service,
    /// Those of a swarm's service, among which the scheduler picks.
    Replica,
    Container,
    Secret,
    Config,
    Network,
    Volume,
    Image,
    #[strum(serialize = "build cache record")]
    BuildCache,
}

/// A name alone does not tell a project: compose gives the same one to all folders that are called alike.
#[derive(Clone, Debug, PartialEq)]
pub struct ProjectLocation {
    pub name: String,
    /// With its links followed.
    pub dir: PathBuf,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
pub struct Labels(pub BTreeMap<String, String>);

impl Labels {
    pub const PROJECT: &str = "com.docker.compose.project";
    /// Marks the container that dockerize made. Its value is the app's folder.
    pub const APP: &str = "dtool.app";
    pub const STACK: &str = "com.docker.stack.namespace";

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// A label that compose sets, by the end of its name.
    pub fn compose(&self, key: &str) -> Option<&str> {
        self.get(&format!("com.docker.compose.{key}"))
    }

    pub fn project(&self) -> Option<&str> {
        self.get(Self::PROJECT)
    }

    /// The folder that compose made a container from, with its links followed.
    pub fn project_dir(&self) -> Option<PathBuf> {
        crate::base::resolve_links(self.compose("project.working_dir")?.as_ref())
    }

    pub fn service(&self) -> Option<&str> {
        self.compose("service")
    }

    /// It has a service's label and is no replica: `compose run` or a hook made it.
    pub fn is_one_off(&self) -> bool {
        self.compose("oneoff") == Some("True") || self.hook().is_some()
    }

    /// Such as `pre_start hook of web`. Compose keeps the container of one that failed.
    pub fn hook(&self) -> Option<String> {
        Some(format!(
            "{} hook of {}",
            self.compose("hook")?,
            self.service()?
        ))
    }

    /// The services that this one waits for, each with the condition.
    pub fn dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        let entries = self
            .compose("depends_on")
            .unwrap_or_default()
            .split(',')
            .filter(|entry| !entry.is_empty());
        entries.map(|entry| entry.split_once(':').unwrap_or((entry, "")))
    }

    /// `key` or `key=value`, as in docker's label filter.
    pub fn satisfy(&self, selector: &str) -> bool {
        match selector.split_once('=') {
            Some((key, value)) => self.get(key) == Some(value),
            None => self.0.contains_key(selector),
        }
    }
}

engine_json! {
    /// A row of the container list.
    pub struct ContainerSummary {
        pub id: String,
        pub names: Vec<String>,
        pub image: String,
        #[serde(rename = "ImageID")]
        pub image_id: String,
        pub created: i64,
        pub state: String,
        pub status: String,
        pub labels: Labels,
        pub ports: Vec<Port>,
        pub mounts: Vec<Mount>,
        pub size_rw: Option<i64>,
        pub network_settings: NetworkSettings,
        pub host_config: HostConfigSummary,
    }

    pub struct HostConfigSummary {
        pub network_mode: String,
    }

    pub struct Port {
        #[serde(rename = "IP")]
        pub ip: String,
        pub private_port: u16,
        pub public_port: u16,
        pub r#type: String,
    }

    pub struct Mount {
        pub r#type: String,
        pub name: String,
        pub source: String,
        pub destination: String,
        #[serde(rename = "RW")]
        pub writable: bool,
    }

    pub struct Container {
        pub id: String,
        pub name: String,
        pub created: String,
        pub path: String,
        pub args: Vec<String>,
        pub image: String,
        pub image_manifest_descriptor: BTreeMap<String, serde_json::Value>,
        pub restart_count: u64,
        pub state: ContainerState,
        pub config: ContainerConfig,
        pub host_config: HostConfig,
        pub mounts: Vec<Mount>,
        pub network_settings: NetworkSettings,
        pub size_rw: Option<i64>,
    }

    pub struct ContainerState {
        pub status: String,
        pub running: bool,
        #[serde(rename = "OOMKilled")]
        pub oom_killed: bool,
        pub exit_code: i64,
        pub error: String,
        pub started_at: String,
        pub finished_at: String,
        pub health: Health,
    }

    pub struct Health {
        pub status: String,
        pub failing_streak: u64,
        pub log: Vec<HealthcheckResult>,
    }

    pub struct HealthcheckResult {
        pub start: String,
        pub end: String,
        pub exit_code: i64,
        pub output: String,
    }

    pub struct ContainerConfig {
        pub image: String,
        pub user: String,
        pub working_dir: String,
        pub hostname: String,
        pub tty: bool,
        pub env: Vec<String>,
        #[serde(deserialize_with = "words")]
        pub entrypoint: Vec<String>,
        #[serde(deserialize_with = "words")]
        pub cmd: Vec<String>,
        pub labels: Labels,
        pub exposed_ports: BTreeMap<String, IgnoredAny>,
        pub volumes: BTreeMap<String, IgnoredAny>,
        pub healthcheck: Healthcheck,
        pub stop_timeout: Option<i64>,
    }

    pub struct Healthcheck {
        pub test: Vec<String>,
    }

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

    pub struct MountSpec {
        pub r#type: String,
        pub source: String,
        pub target: String,
        pub read_only: bool,
        pub tmpfs_options: TmpfsOptions,
    }

    pub struct TmpfsOptions {
        pub size_bytes: u64,
    }

    pub struct Ulimit {
        pub name: String,
        pub soft: i64,
        pub hard: i64,
    }

    pub struct Throttle {
        pub path: String,
        pub rate: u64,
    }

    pub struct PortBinding {
        pub host_ip: String,
        pub host_port: String,
    }

    pub struct NetworkSettings {
        pub ports: BTreeMap<String, Vec<PortBinding>>,
        pub networks: BTreeMap<String, EndpointSettings>,
    }

    pub struct EndpointSettings {
        #[serde(rename = "IPAddress")]
        pub ip_address: String,
        #[serde(rename = "NetworkID")]
        pub network_id: String,
        pub aliases: Vec<String>,
    }

    /// A changed path in a container's writable layer.
    pub struct FileChange {
        pub path: String,
        pub kind: u8,
    }

    pub struct ImageSummary {
        pub id: String,
        pub parent_id: String,
        pub repo_tags: Vec<String>,
        pub repo_digests: Vec<String>,
        pub created: i64,
        pub size: i64,
        pub labels: Labels,
    }

    pub struct Image {
        pub id: String,
        pub repo_tags: Vec<String>,
        pub repo_digests: Vec<String>,
        pub created: String,
        pub size: i64,
        pub os: String,
        pub architecture: String,
        pub config: ContainerConfig,
        pub metadata: ImageMetadata,
        /// Only the containerd store has these: one for each platform, and attestations.
        pub manifests: Vec<ImageManifest>,
        pub identity: ImageIdentity,
    }

    pub struct ImageManifest {
        #[serde(rename = "ID")]
        pub id: String,
        pub kind: String,
        pub available: bool,
        pub size: ManifestSize,
    }

    pub struct ManifestSize {
        pub total: i64,
    }

    /// Where an image came from, since API 1.53.
    pub struct ImageIdentity {
        pub pull: Vec<IgnoredAny>,
        pub build: Vec<IgnoredAny>,
    }

    pub struct ImageMetadata {
        pub last_tag_time: String,
    }

    pub struct HistoryEntry {
        pub created: i64,
        pub created_by: String,
        pub comment: String,
        pub size: i64,
    }

    pub struct Volume {
        pub name: String,
        pub driver: String,
        pub mountpoint: String,
        pub created_at: String,
        pub labels: Labels,
        pub options: BTreeMap<String, String>,
    }

    pub struct Network {
        pub id: String,
        pub name: String,
        pub driver: String,
        pub scope: String,
        pub created: String,
        pub internal: bool,
        pub ingress: bool,
        pub config_only: bool,
        #[serde(rename = "IPAM")]
        pub ipam: Ipam,
        pub containers: BTreeMap<String, NetworkContainer>,
        pub labels: Labels,
    }

    pub struct Ipam {
        pub config: Vec<Subnet>,
    }

    pub struct Subnet {
        pub subnet: String,
        pub gateway: String,
    }

    pub struct NetworkContainer {
        pub name: String,
        #[serde(rename = "IPv4Address")]
        pub address: String,
    }
}

/// A path in a container. Where the engine gives no details, it passes for a file of unknown size.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct PathStat {
    pub size: Option<u64>,
    /// Go's `FileMode`.
    mode: u32,
}

impl PathStat {
    pub fn is_dir(self) -> bool {
        self.mode & 1 << 31 != 0
    }

    pub fn is_regular_file(self) -> bool {
        let is_link = self.mode & 1 << 27 != 0;
        !(self.is_dir() || self.is_special() || is_link)
    }

    /// A socket, a pipe or a device.
    pub fn is_special(self) -> bool {
        self.mode & 0b111 << 24 != 0
    }
}

/// Go's `StrSlice`: a list, or a single string.
fn words<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    use crate::base::Json;
    Ok(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(word) => {
            Vec::from_iter(Some(word).filter(|word| !word.is_empty()))
        }
        list => list.items().map(Json::text).collect(),
    })
}

fn volume_names(mounts: &[Mount]) -> impl Iterator<Item = &str> {
    mounts
        .iter()
        .filter(|mount| mount.r#type == "volume")
        .map(|mount| mount.name.as_str())
}

impl FileChange {
    /// Any other kind means modified.
    pub const ADDED: u8 = 1;
    pub const DELETED: u8 = 2;
}

impl ContainerConfig {
    pub fn argv(&self) -> Vec<String> {
        [self.entrypoint.as_slice(), &self.cmd].concat()
    }
}

impl ContainerSummary {
    /// A link gives a container further names, with a slash inside.
    pub fn name(&self) -> &str {
        let mut names = self.names.iter().map(|name| name.trim_start_matches('/'));
        names
            .find(|name| !name.contains('/'))
            .unwrap_or(short_id(&self.id))
    }

    /// Paused and restarting containers count as running, as they do for the engine.
    pub fn is_running(&self) -> bool {
        matches!(self.state.as_str(), "running" | "paused" | "restarting")
    }

    pub fn volumes(&self) -> impl Iterator<Item = &str> {
        volume_names(&self.mounts)
    }
}

impl Container {
    pub fn name(&self) -> &str {
        self.name.trim_start_matches('/')
    }

    pub fn volumes(&self) -> impl Iterator<Item = &str> {
        volume_names(&self.mounts)
    }

    /// The volumes that were not asked for by name, which `rm -v` and `--rm` delete.
    pub fn anonymous_volumes(&self) -> impl Iterator<Item = &str> {
        let host = &self.host_config;
        self.volumes().filter(|name| {
            is_generated_name(name)
                // Podman lists every volume there, with mount options of its own.
                && !host.binds.iter().any(|bind| bind.split(':').next() == Some(name) && !bind.ends_with(",rbind"))
                // Compose hands a recreated container its anonymous volumes by name.
                && (self.config.labels.service().is_some() || !host.mounts.iter().any(|mount| mount.source == *name))
        })
    }
}

/// Such a network has no names for its members.
pub fn is_built_in_network(name: &str) -> bool {
    matches!(name, "bridge" | "host" | "none")
}

pub fn short_id(id: &str) -> &str {
    crate::base::byte_prefix(id.trim_start_matches("sha256:"), 12)
}

pub fn is_generated_name(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A name, or the short form of an ID that stands in its place. Not for a volume: docker takes no
/// part of a volume's name, and `-v` would make a new volume of it.
pub fn short_name(name: &str) -> &str {
    if is_generated_name(name.trim_start_matches("sha256:")) {
        short_id(name)
    } else {
        name
    }
}
