//! All that was seen. A field that was not looked at is empty, and a rule then concludes nothing from it.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::dial::Dial;
use super::{Listener, Listening, LogReview, Sockets};
use crate::engine::FileInfo;
use crate::engine::kernel::Disk;
use crate::model::{Container, Image, Mount, is_built_in_network, is_database_server, short_id};

#[derive(Debug)]
pub struct Evidence {
    pub containers: Vec<ContainerEvidence>,
    /// By the engine's clock.
    pub now: Timestamp,
    /// The engine's, as `uname -m` gives it.
    pub architecture: String,
    by_name: HashMap<String, Vec<usize>>,
    /// By project and by network.
    by_group: HashMap<String, Vec<usize>>,
}

/// The evidence on one container.
#[derive(Debug, Default)]
pub struct ContainerEvidence {
    /// Its place in the [`Evidence`].
    pub index: usize,
    pub container: Container,
    /// Any other is there only to be dialed.
    pub is_examined: bool,
    /// Masked, so that any part may be shown.
    pub variables: Vec<(String, String)>,
    pub argv: Vec<String>,
    pub check: String,
    /// What its health check said, if that failed last time.
    pub check_output: Option<String>,
    pub log: LogReview,
    pub past: RecentEvents,
    pub sockets: Option<Sockets>,
    pub strain: ResourceUsage,
    pub image: Option<Image>,
    /// What its image's tag stands for now, if that is another.
    pub newer_image: Option<Image>,
    /// By path. `None` is a path at which there is nothing.
    pub files: BTreeMap<String, Option<FileInfo>>,
    /// The sources of its binds on this machine, by their destinations.
    pub sources: BTreeMap<String, BindSource>,
    /// The destinations of binds whose source has been deleted.
    pub severed_mounts: Vec<String>,
    pub disks: Vec<Disk>,
    pub processes: Vec<ContainerProcess>,
    /// Those of its networks that have no way out.
    pub closed_networks: Vec<String>,
    pub drift: Drift,
    /// What could not be looked at, with the cause.
    pub unchecked: Vec<String>,
}

/// What the engine's latest events tell.
#[derive(Debug, Default)]
pub struct RecentEvents {
    /// How its last run ended. A restart clears that from its state.
    pub ending: Option<ContainerExit>,
    /// When a process of the present run was last killed for memory.
    pub oom_kill: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
pub struct ContainerExit {
    pub exit_code: i64,
    pub is_oom: bool,
    /// A `stop` or a `kill` came first.
    pub was_ordered: bool,
}

/// Use of what is limited.
#[derive(Debug, Default)]
pub struct ResourceUsage {
    /// 100 is one CPU.
    pub cpu_percent: f64,
    pub periods: u64,
    pub throttled_periods: u64,
    /// Less what the kernel can drop.
    pub memory: u64,
    pub processes: u64,
    /// A process's count and limit.
    pub open_files: Option<(u64, u64)>,
}

#[derive(Debug)]
pub struct BindSource {
    pub is_file: bool,
    pub is_empty_folder: bool,
    pub modified: Timestamp,
}

/// A process in a container.
#[derive(Clone, Copy, Debug)]
pub struct ContainerProcess {
    pub uid: u64,
    pub gid: u64,
    pub age_seconds: i64,
}

/// How the project's files differ from what a container was made of.
#[derive(Debug, Default)]
pub struct Drift {
    /// They were edited since, and could not be read.
    pub is_unread: bool,
    /// The files that were edited since, if compose would now make it otherwise.
    pub edited: Vec<String>,
    /// The settings that differ, in words.
    pub differences: Vec<String>,
    /// A source file that is newer than the image's copy of it.
    pub unbuilt: Option<String>,
    /// The variables that compose finds no value for.
    pub unset: Vec<String>,
    /// The names that `.env` sets.
    pub dotenv: Vec<String>,
    /// The project's services, each with its profiles in words.
    pub services: BTreeMap<String, String>,
}

impl Evidence {
    pub fn new(mut dossiers: Vec<ContainerEvidence>, now: Timestamp, architecture: String) -> Self {
        let (mut by_name, mut by_group) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for (index, dossier) in dossiers.iter_mut().enumerate() {
            dossier.index = index;
            for name in dossier.names() {
                by_name.entry(name).or_default().push(index);
            }
            for group in dossier.groups() {
                by_group.entry(group).or_default().push(index);
            }
        }
        Self {
            containers: dossiers,
            now,
            architecture,
            by_name,
            by_group,
        }
    }

    fn at<'a>(
        &'a self,
        indices: Option<&'a Vec<usize>>,
    ) -> impl Iterator<Item = &'a ContainerEvidence> {
        (indices.into_iter().flatten()).filter_map(|index| self.containers.get(*index))
    }

    /// All that go by this name or have this address, on whatever network.
    pub(super) fn called(&self, name: &str) -> impl Iterator<Item = &ContainerEvidence> + use<'_> {
        self.at(self.by_name.get(&name.to_lowercase()))
    }

    /// The others of its project and of its networks.
    pub fn peers(&self, dossier: &ContainerEvidence) -> Vec<&ContainerEvidence> {
        let groups = dossier.groups().into_iter();
        let mut peers = Vec::from_iter(groups.flat_map(|it| self.at(self.by_group.get(&it))));
        peers.retain(|it| it.index != dossier.index && !it.container.config.labels.is_one_off());
        peers.sort_by_key(|it| it.index);
        peers.dedup_by_key(|it| it.index);
        peers
    }

    /// The container whose networks it has.
    pub(super) fn network_owner<'a>(
        &'a self,
        dossier: &'a ContainerEvidence,
    ) -> &'a ContainerEvidence {
        let mode = &dossier.container.host_config.network_mode;
        let owner = mode.strip_prefix("container:");
        let find = |name: &str| {
            let mut named = self.called(short_id(name)).chain(self.called(name));
            named.find(|it| it.container.id == name || it.name() == name)
        };
        owner.and_then(find).unwrap_or(dossier)
    }

    pub(super) fn age(&self, time: Timestamp) -> i64 {
        self.now.duration_since(time).as_secs()
    }
}

impl ContainerEvidence {
    pub fn name(&self) -> &str {
        self.container.name()
    }

    /// The name by which its peers had best dial it.
    pub(super) fn host_name(&self) -> &str {
        (self.container.config.labels.service()).unwrap_or(self.name())
    }

    pub fn is_up(&self) -> bool {
        self.container.state.status == "running"
    }

    pub fn started(&self) -> Timestamp {
        self.container.state.started_at.parse().unwrap_or_default()
    }

    pub(super) fn finished(&self) -> Timestamp {
        self.container.state.finished_at.parse().unwrap_or_default()
    }

    pub fn created(&self) -> Timestamp {
        self.container.created.parse().unwrap_or_default()
    }

    pub(super) fn networks(&self) -> impl Iterator<Item = &str> {
        self.container
            .network_settings
            .networks
            .keys()
            .map(String::as_str)
    }

    pub(super) fn shares_project(&self, other: &Self) -> bool {
        let project = self.container.config.labels.project();
        project.is_some() && project == other.container.config.labels.project()
    }

    /// Whether each can find the other by name.
    pub(super) fn shares_named_network(&self, other: &Self) -> bool {
        (self.networks())
            .any(|own| !is_built_in_network(own) && other.networks().any(|it| it == own))
    }

    fn groups(&self) -> Vec<String> {
        let project = self.container.config.labels.project();
        // Strangers meet on the default bridge, but so do a user's containers that belong to no project.
        let networks = (self.networks())
            .filter(|it| !is_built_in_network(it) || *it == "bridge" && project.is_none());
        let project = project.map(|it| format!("project {it}"));
        networks.map(String::from).chain(project).collect()
    }

    fn names(&self) -> Vec<String> {
        let container = &self.container;
        let attachments = container.network_settings.networks.values();
        let attached = attachments.flat_map(|it| it.aliases.iter().chain([&it.ip_address]));
        let own = [
            self.name(),
            self.host_name(),
            short_id(&container.id),
            &container.config.hostname,
        ];
        let all = attached.map(String::as_str).chain(own);
        let mut names = Vec::from_iter(all.filter(|it| !it.is_empty()).map(str::to_lowercase));
        names.sort();
        names.dedup();
        names
    }

    pub fn listeners(&self) -> Option<&[Listener]> {
        Some(&self.sockets.as_ref()?.listeners)
    }

    pub(super) fn listening(&self, port: u16) -> Option<Listening> {
        Some(Listening::of(self.listeners()?, port))
    }

    /// A database's image also serves to run its client.
    pub(super) fn is_database(&self) -> bool {
        let listens = self
            .listeners()
            .map_or_else(|| self.dials().is_empty(), |it| !it.is_empty());
        is_database_server(&self.container) && listens
    }

    /// Where nothing was seen, what it declares stands in.
    pub(super) fn serves(&self, port: u16) -> bool {
        match self.listening(port) {
            Some(listening) => matches!(listening, Listening::Right | Listening::Loopback),
            None => (self.container.config.exposed_ports).contains_key(&format!("{port}/tcp")),
        }
    }

    /// Its published TCP ports, each as the container's and the host's.
    pub fn published(&self) -> Vec<(u16, u16)> {
        let ports = self.container.network_settings.ports.iter();
        let pairs = ports.filter_map(|(inside, bindings)| {
            let outside = bindings.first()?.host_port.parse().ok()?;
            Some((inside.strip_suffix("/tcp")?.parse().ok()?, outside))
        });
        pairs.collect()
    }

    pub(super) fn variable(&self, key: &str) -> Option<&str> {
        let found = self.variables.iter().find(|it| it.0 == key);
        found.map(|it| it.1.as_str())
    }

    /// The addresses in its variables.
    pub(super) fn dials(&self) -> Vec<Dial> {
        Dial::in_variables(&self.variables)
    }

    /// The innermost mount that holds a path.
    pub fn mount_of(&self, path: &str) -> Option<&Mount> {
        let mounts = self.container.mounts.iter();
        let holders = mounts.filter(|it| std::path::Path::new(path).starts_with(&it.destination));
        holders.max_by_key(|it| it.destination.len())
    }

    /// The mount points of its file systems in memory, which the engine cannot look into.
    pub fn memory_mounts(&self) -> impl Iterator<Item = &str> {
        let mounts = self
            .container
            .mounts
            .iter()
            .filter(|it| it.r#type == "tmpfs");
        let flags = self.container.host_config.tmpfs.keys();
        (flags
            .chain(mounts.map(|it| &it.destination))
            .map(String::as_str))
        .chain(["/dev/shm"])
    }
}
