//! The facts that a diagnosis is based on.
//!
//! Not every fact is collected for every container. A field that was not collected is empty, and
//! the rules conclude nothing from an empty field.

mod container;

use std::collections::HashMap;

use jiff::Timestamp;

pub use container::*;

use crate::model::short_id;

/// The evidence on all containers, with indexes to look them up by name, project and network.
#[derive(Debug)]
pub struct Evidence {
    pub containers: Vec<ContainerEvidence>,
    /// The current time by the engine's clock.
    pub now: Timestamp,
    /// The engine's CPU architecture, as `uname -m` gives it.
    pub architecture: String,
    /// The containers that have each name, alias or IP address. The keys are in lower case.
    by_name: HashMap<String, Vec<usize>>,
    /// The containers in each compose project and on each network.
    by_group: HashMap<String, Vec<usize>>,
}

impl Evidence {
    /// Indexes the containers, and sets the `index` of each.
    pub fn new(
        mut containers: Vec<ContainerEvidence>,
        now: Timestamp,
        architecture: String,
    ) -> Self {
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        let mut by_group: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, container) in containers.iter_mut().enumerate() {
            container.index = index;
            for name in container.lookup_names() {
                by_name.entry(name).or_default().push(index);
            }
            for group in container.peer_groups() {
                by_group.entry(group).or_default().push(index);
            }
        }
        Self {
            containers,
            now,
            architecture,
            by_name,
            by_group,
        }
    }

    /// Returns the containers that are to be diagnosed.
    pub fn examined(&self) -> impl Iterator<Item = &ContainerEvidence> {
        self.containers
            .iter()
            .filter(|container| container.is_examined)
    }

    /// Returns the containers that have this name, alias or IP address, on any network.
    pub(super) fn containers_named(
        &self,
        name: &str,
    ) -> impl Iterator<Item = &ContainerEvidence> + use<'_> {
        self.containers_at(self.by_name.get(&name.to_lowercase()))
    }

    /// Whether any container has this name, alias or IP address.
    pub(super) fn is_known_name(&self, name: &str) -> bool {
        self.containers_named(name).next().is_some()
    }

    /// Whether `name` is a name, an alias or an IP address of `container`.
    pub(super) fn is_name_of(&self, name: &str, container: &ContainerEvidence) -> bool {
        self.containers_named(name)
            .any(|named| named.index == container.index)
    }

    /// Returns the other containers in its project or on its networks, except one-off containers.
    pub fn peers(&self, container: &ContainerEvidence) -> Vec<&ContainerEvidence> {
        let mut peers: Vec<&ContainerEvidence> = container
            .peer_groups()
            .into_iter()
            .flat_map(|group| self.containers_at(self.by_group.get(&group)))
            .filter(|peer| peer.index != container.index && !peer.labels().is_one_off())
            .collect();
        peers.sort_by_key(|peer| peer.index);
        peers.dedup_by_key(|peer| peer.index);
        peers
    }

    /// Returns the container whose network namespace `container` uses. That is the container
    /// itself, unless it runs with `--network container:NAME`.
    pub(super) fn network_owner<'a>(
        &'a self,
        container: &'a ContainerEvidence,
    ) -> &'a ContainerEvidence {
        let network_mode = &container.host_config().network_mode;
        let Some(name_or_id) = network_mode.strip_prefix("container:") else {
            return container;
        };
        self.containers_named(short_id(name_or_id))
            .chain(self.containers_named(name_or_id))
            .find(|owner| owner.inspect.id == name_or_id || owner.name() == name_or_id)
            .unwrap_or(container)
    }

    pub(super) fn seconds_since(&self, time: Timestamp) -> i64 {
        self.now.duration_since(time).as_secs()
    }

    fn containers_at<'a>(
        &'a self,
        indices: Option<&'a Vec<usize>>,
    ) -> impl Iterator<Item = &'a ContainerEvidence> {
        indices
            .into_iter()
            .flatten()
            .filter_map(|index| self.containers.get(*index))
    }
}
