//! An object that a command would destroy, and how it is told apart from any other.

use crate::command::ObjectKind;
use crate::engine::Stopping;
use crate::engine::model::{Container, Labels, Network, Summary, Volume, short_id, short_name};
use crate::time;

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    Remove {
        force: bool,
    },
    StopAndRemove(Stopping),
    /// Removes each name of an image. The image goes with its last one.
    Untag {
        names: Vec<String>,
        force: bool,
        keep_parents: bool,
    },
    Signal(String),
    /// Docker removes it as a side effect of the command.
    Follows,
}

pub const REMOVE: Act = Act::Remove { force: false };

#[derive(Clone, Debug)]
pub struct Target {
    pub kind: ObjectKind,
    /// The full ID. A volume has only its name.
    pub id: String,
    pub name: String,
    pub act: Act,
    /// In Unix seconds.
    pub created: Option<i64>,
    /// The IDs of the containers that keep a volume from being replaced.
    pub holders: Vec<String>,
    pub project: Option<String>,
    pub size: Option<i64>,
    /// What the human should know about it.
    pub facts: Vec<String>,
    /// It holds data that cannot be got back.
    pub holds_data: bool,
    /// Containers of one wave go together, and after those of earlier waves.
    pub wave: usize,
}

impl Target {
    pub fn new(kind: ObjectKind, id: &str, name: &str, labels: &Labels, act: Act) -> Self {
        Self {
            kind,
            id: id.into(),
            name: short_name(if name.is_empty() { short_id(id) } else { name }).into(),
            act,
            created: None,
            holders: Vec::new(),
            project: labels
                .project()
                .or(labels.get(Labels::STACK))
                .map(str::to_owned),
            size: None,
            facts: Vec::new(),
            holds_data: false,
            wave: 0,
        }
    }

    pub fn container(container: &Container, act: Act) -> Self {
        let target = Self::new(
            ObjectKind::Container,
            &container.id,
            container.name(),
            &container.config.labels,
            act,
        );
        let facts = Vec::from_iter(
            container
                .state
                .running
                .then(|| container.state.status.clone()),
        );
        Self {
            created: time::seconds(&container.created),
            facts,
            ..target
        }
    }

    pub fn volume(volume: &Volume, containers: &[Summary], act: Act) -> Self {
        let holders: Vec<_> = containers
            .iter()
            .filter(|container| container.volumes().any(|name| name == volume.name))
            .collect();
        let mut target = Self::new(
            ObjectKind::Volume,
            &volume.name,
            &volume.name,
            &volume.labels,
            act,
        )
        .used_by(&holders);
        // An anonymous volume has no labels, but its container has.
        target.project = target
            .project
            .or_else(|| Some(holders.first()?.labels.project()?.into()));
        Self {
            created: time::seconds(&volume.created_at),
            holders: holders.iter().map(|holder| holder.id.clone()).collect(),
            holds_data: true,
            ..target
        }
    }

    pub fn network(network: &Network) -> Self {
        Self {
            created: time::seconds(&network.created),
            ..Self::new(
                ObjectKind::Network,
                &network.id,
                &network.name,
                &network.labels,
                REMOVE,
            )
        }
    }

    pub fn with_fact(mut self, fact: impl Into<String>) -> Self {
        self.facts.push(fact.into());
        self
    }

    pub fn used_by(self, users: &[&Summary]) -> Self {
        match users {
            [] => self,
            _ => self.with_fact(format!(
                "used by {}",
                users
                    .iter()
                    .map(|user| user.name())
                    .collect::<Vec<_>>()
                    .join(" ")
            )),
        }
    }

    /// Whether this is the same act on the same object as `shown`.
    ///
    /// A volume has no ID, so its creation time stands in. Some engines move that time whenever the
    /// volume's top folder changes; but a volume that one container has held throughout cannot have been replaced.
    pub fn is_same_as(&self, shown: &Target) -> bool {
        let is_original = self.created == shown.created
            || self
                .holders
                .iter()
                .any(|holder| shown.holders.contains(holder));
        (self.kind, &self.id, &self.act) == (shown.kind, &shown.id, &shown.act)
            && (self.kind != ObjectKind::Volume || is_original)
    }

    /// The same test as text, for an approval that is given in another process.
    pub fn identity(&self) -> String {
        let age = match self.holders.iter().min() {
            Some(holder) => holder.clone(),
            None => self.created.unwrap_or_default().to_string(),
        };
        format!("{:?} {} {age} {:?}", self.kind, self.id, self.act)
    }
}
