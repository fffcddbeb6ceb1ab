//! The evidence on one container.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;

use crate::diagnosis::endpoint::Endpoint;
use crate::diagnosis::listener::{Listener, Listening, Sockets};
use crate::diagnosis::log::LogReview;
use crate::engine::FileInfo;
use crate::engine::kernel::Disk;
use crate::model::{
    Container, ContainerConfig, ContainerState, HostConfig, Image, Labels, Mount,
    is_built_in_network, is_database_server, mount_containing, short_id,
};

#[derive(Debug, Default)]
pub struct ContainerEvidence {
    /// Its position in `Evidence::containers`.
    pub index: usize,
    /// What `docker inspect` returns for it. Secrets in here are not masked.
    pub inspect: Container,
    /// Whether it is to be diagnosed. Any other is included only because it may be connected to.
    pub is_examined: bool,
    /// Its environment. Secrets in this and the next three fields are masked, so all may be shown.
    pub variables: Vec<Variable>,
    pub argv: Vec<String>,
    /// The command of its health check if that failed last time, and otherwise empty.
    pub health_check: String,
    /// The output of its health check, if that failed last time.
    pub health_check_output: Option<String>,
    pub log: LogReview,
    pub events: RecentEvents,
    /// `None` if the socket tables were not read.
    pub sockets: Option<Sockets>,
    pub usage: ResourceUsage,
    pub image: Option<Image>,
    /// The image that its tag refers to, if that is not the image that it runs.
    pub newer_image: Option<Image>,
    /// The paths that were looked up in the container. `None` means that nothing exists there.
    pub files: BTreeMap<String, Option<FileInfo>>,
    /// The sources of its bind mounts that are on this machine, by mount destination.
    pub bind_sources: BTreeMap<String, BindSource>,
    /// The destinations of bind mounts whose source has been deleted.
    pub stale_mounts: Vec<String>,
    pub disks: Vec<Disk>,
    pub processes: Vec<ContainerProcess>,
    /// Those of its networks that have no route to the outside.
    pub internal_networks: Vec<String>,
    pub drift: Drift,
    /// What could not be checked, each with the reason.
    pub unchecked: Vec<String>,
}

/// An environment variable.
#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

/// What the engine's latest events say about a container.
#[derive(Debug, Default)]
pub struct RecentEvents {
    /// How its last run ended. A restart clears that from its state.
    pub last_exit: Option<ContainerExit>,
    /// When the OOM killer last killed a process of the current run.
    pub oom_kill: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
pub struct ContainerExit {
    pub exit_code: i64,
    pub is_oom: bool,
    /// A `stop` or a `kill` came shortly before it.
    pub was_requested: bool,
}

/// A container's use of the resources that can be limited.
#[derive(Debug, Default)]
pub struct ResourceUsage {
    /// 100 is one CPU.
    pub cpu_percent: f64,
    /// The number of CPU scheduling periods so far.
    pub periods: u64,
    pub throttled_periods: u64,
    /// In bytes, without the caches that the kernel can drop.
    pub memory: u64,
    pub processes: u64,
    pub open_files: Option<OpenFiles>,
}

/// The open files of one process.
#[derive(Clone, Copy, Debug)]
pub struct OpenFiles {
    pub count: u64,
    pub limit: u64,
}

/// The file or directory on the host that a bind mount refers to.
#[derive(Debug)]
pub struct BindSource {
    pub is_file: bool,
    pub is_empty_dir: bool,
    pub modified: Timestamp,
}

#[derive(Clone, Copy, Debug)]
pub struct ContainerProcess {
    pub uid: u64,
    pub gid: u64,
    pub age_seconds: i64,
}

/// How a compose project's files differ from what a container was created from.
#[derive(Debug, Default)]
pub struct Drift {
    /// The files were edited after the container was created, and could not be read.
    pub is_unreadable: bool,
    /// The files that were edited after it was created, if compose would recreate it.
    pub edited_files: Vec<String>,
    /// A description of each setting that differs.
    pub differences: Vec<String>,
    /// A source file that is newer than the image's copy of it.
    pub unbuilt_source: Option<String>,
    /// The variables that compose finds no value for.
    pub unset_variables: Vec<String>,
    /// The variables that `.env` sets.
    pub dotenv_names: Vec<String>,
    /// Every service of the project, with its profiles separated by spaces.
    pub service_profiles: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug)]
pub struct PublishedPort {
    pub container_port: u16,
    pub host_port: u16,
}

impl ContainerEvidence {
    pub fn name(&self) -> &str {
        self.inspect.name()
    }

    pub fn state(&self) -> &ContainerState {
        &self.inspect.state
    }

    pub fn config(&self) -> &ContainerConfig {
        &self.inspect.config
    }

    pub fn host_config(&self) -> &HostConfig {
        &self.inspect.host_config
    }

    pub fn labels(&self) -> &Labels {
        &self.inspect.config.labels
    }

    pub fn mounts(&self) -> &[Mount] {
        &self.inspect.mounts
    }

    /// Returns the name that its peers should connect to: that of its service, or else its own.
    pub fn host_name(&self) -> &str {
        self.labels().service().unwrap_or(self.name())
    }

    /// Unlike `state().running`, this is false for a container that is paused or restarting.
    pub fn is_up(&self) -> bool {
        self.state().status == "running"
    }

    pub fn is_unhealthy(&self) -> bool {
        self.state().health.status == "unhealthy"
    }

    pub fn started_at(&self) -> Timestamp {
        self.state().started_at.parse().unwrap_or_default()
    }

    pub fn finished_at(&self) -> Timestamp {
        self.state().finished_at.parse().unwrap_or_default()
    }

    pub fn created_at(&self) -> Timestamp {
        self.inspect.created.parse().unwrap_or_default()
    }

    pub fn networks(&self) -> impl Iterator<Item = &str> {
        self.inspect
            .network_settings
            .networks
            .keys()
            .map(String::as_str)
    }

    pub fn is_on_network(&self, name: &str) -> bool {
        self.inspect.network_settings.networks.contains_key(name)
    }

    pub fn uses_host_network(&self) -> bool {
        self.host_config().network_mode == "host"
    }

    pub fn shares_project(&self, other: &Self) -> bool {
        let project = self.labels().project();
        project.is_some() && project == other.labels().project()
    }

    /// Whether the two share a user-defined network, on which each can resolve the other's name.
    pub fn shares_named_network(&self, other: &Self) -> bool {
        self.networks()
            .any(|network| !is_built_in_network(network) && other.is_on_network(network))
    }

    /// Returns a key for its project and for each of its networks. Peers share one of these keys.
    pub(super) fn peer_groups(&self) -> Vec<String> {
        let project = self.labels().project();
        // Unrelated containers share the default bridge, but so do related ones without a project.
        let mut groups: Vec<String> = self
            .networks()
            .filter(|network| {
                !is_built_in_network(network) || (*network == "bridge" && project.is_none())
            })
            .map(String::from)
            .collect();
        if let Some(project) = project {
            groups.push(format!("project {project}"));
        }
        groups
    }

    /// Returns all of its names, aliases and IP addresses, in lower case.
    pub(super) fn lookup_names(&self) -> Vec<String> {
        let attachments = self.inspect.network_settings.networks.values();
        let network_names = attachments
            .flat_map(|attachment| attachment.aliases.iter().chain([&attachment.ip_address]))
            .map(String::as_str);
        let own_names = [
            self.name(),
            self.host_name(),
            short_id(&self.inspect.id),
            &self.config().hostname,
        ];
        let mut names: Vec<String> = network_names
            .chain(own_names)
            .filter(|name| !name.is_empty())
            .map(str::to_lowercase)
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// Returns `None` if its sockets are unknown.
    pub fn listeners(&self) -> Option<&[Listener]> {
        Some(&self.sockets.as_ref()?.listeners)
    }

    /// Compares its listeners with `port`. Returns `None` if its sockets are unknown.
    pub fn listening(&self, port: u16) -> Option<Listening> {
        Some(Listening::of(self.listeners()?, port))
    }

    /// Returns the ports that it listens on as text, or `None` if there are none or they are unknown.
    pub fn describe_listening_ports(&self) -> Option<String> {
        // Nothing listens on port 0, so every port is another one.
        match self.listening(0)? {
            Listening::Elsewhere(ports) => Some(ports),
            _ => None,
        }
    }

    /// Whether it is a database server. The image does not prove that, since it also has the client.
    pub fn is_database(&self) -> bool {
        if !is_database_server(&self.inspect) {
            return false;
        }
        match self.listeners() {
            Some(listeners) => !listeners.is_empty(),
            None => self.configured_endpoints().is_empty(),
        }
    }

    /// Whether it listens on `port`. If its sockets are unknown, whether it exposes that port.
    pub fn serves(&self, port: u16) -> bool {
        match self.listening(port) {
            Some(listening) => matches!(listening, Listening::OnPort | Listening::Loopback),
            None => self
                .config()
                .exposed_ports
                .contains_key(&format!("{port}/tcp")),
        }
    }

    /// Returns its published TCP ports.
    pub fn published_ports(&self) -> Vec<PublishedPort> {
        let ports = self.inspect.network_settings.ports.iter();
        ports
            .filter_map(|(port, bindings)| {
                Some(PublishedPort {
                    container_port: port.strip_suffix("/tcp")?.parse().ok()?,
                    host_port: bindings.first()?.host_port.parse().ok()?,
                })
            })
            .collect()
    }

    /// Returns the port that it publishes as `host_port`, if there is one.
    pub fn port_published_as(&self, host_port: u16) -> Option<u16> {
        self.published_ports()
            .into_iter()
            .find(|port| port.host_port == host_port)
            .map(|port| port.container_port)
    }

    /// Returns the masked value of an environment variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let variable = self
            .variables
            .iter()
            .find(|variable| variable.name == name)?;
        Some(&variable.value)
    }

    /// Returns the endpoints that its environment variables name.
    pub fn configured_endpoints(&self) -> Vec<Endpoint> {
        Endpoint::find_in_variables(&self.variables)
    }

    /// Returns the file or directory at `path`, if that was looked up and exists.
    pub fn file(&self, path: &str) -> Option<&FileInfo> {
        self.files.get(path)?.as_ref()
    }

    /// Whether `path` was looked up and does not exist.
    pub fn lacks_file(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(Option::is_none)
    }

    /// Returns the innermost mount that contains `path`.
    pub fn mount_containing(&self, path: &str) -> Option<&Mount> {
        mount_containing(self.mounts(), Path::new(path))
    }

    /// Returns the mount points of its in-memory file systems, which the engine cannot read from.
    /// The last is always `/dev/shm`.
    pub fn memory_mounts(&self) -> impl Iterator<Item = &str> {
        let from_tmpfs_flags = self.host_config().tmpfs.keys();
        let from_mounts = self
            .mounts()
            .iter()
            .filter(|mount| mount.r#type == "tmpfs")
            .map(|mount| &mount.destination);
        from_tmpfs_flags
            .chain(from_mounts)
            .map(String::as_str)
            .chain(["/dev/shm"])
    }

    /// Returns its limit on processes and threads, if it has one.
    pub fn pids_limit(&self) -> Option<u64> {
        u64::try_from(self.host_config().pids_limit)
            .ok()
            .filter(|limit| *limit > 0)
    }
}
