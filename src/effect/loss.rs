//! An object that a command would destroy, and how it is told apart from any other.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Recovery, StopOptions};
use crate::base::{Json, hash_key};
use crate::model::{
    Container, ContainerSummary, Labels, Network, ObjectKind, Volume, short_id, short_name,
};

/// What a command does to the object of a [`Loss`]. Its serialized form is part of stored approval keys.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Operation {
    Remove {
        force: bool,
    },
    StopAndRemove(StopOptions),
    /// Removes each name of an image. The image goes with its last one.
    Untag {
        names: Vec<String>,
        force: bool,
        keep_parents: bool,
    },
    Signal(String),
    /// Docker removes it as a side effect of the command.
    #[serde(rename = "Follows")]
    SideEffect,
    /// A service keeps only so many of its replicas.
    #[serde(rename = "Shrink")]
    ScaleDown {
        from: u64,
        to: u64,
    },
}

impl Operation {
    pub fn untag(names: Vec<String>) -> Self {
        Self::Untag {
            names,
            force: false,
            keep_parents: false,
        }
    }
}

pub const REMOVE: Operation = Operation::Remove { force: false };

/// What a policy's protection goes by.
#[derive(Clone, Debug)]
pub struct ObjectIdentity {
    pub kind: ObjectKind,
    pub name: String,
    pub labels: Labels,
}

impl ObjectIdentity {
    pub fn new(kind: ObjectKind, name: &str, labels: &Labels) -> Self {
        let (name, labels) = (name.into(), labels.clone());
        Self { kind, name, labels }
    }

    pub fn container(container: &Container) -> Self {
        Self::new(
            ObjectKind::Container,
            container.name(),
            &container.config.labels,
        )
    }

    pub fn volume(volume: &Volume) -> Self {
        Self::new(ObjectKind::Volume, &volume.name, &volume.labels)
    }
}

#[derive(Clone, Debug)]
pub struct Loss {
    pub kind: ObjectKind,
    /// The full ID. A volume has only its name.
    pub id: String,
    pub name: String,
    pub operation: Operation,
    /// A volume's creation time, as the engine gives it.
    pub created: String,
    /// How many names an image has, where this loss takes only some of them.
    pub total_tags: Option<usize>,
    /// The IDs of the containers that keep a volume from being replaced.
    pub holders: Vec<String>,
    pub project: Option<String>,
    /// The folder of that project, where it is known, with its links followed.
    pub project_dir: Option<PathBuf>,
    pub size: Option<i64>,
    pub identities: Vec<ObjectIdentity>,
    /// The containers that use it.
    pub users: Vec<String>,
    /// What else the human should know about it.
    pub notes: Vec<String>,
    /// It holds data that nothing makes anew.
    pub holds_data: bool,
    /// `None` for a signal, which removes nothing.
    pub recovery: Option<Recovery>,
    /// Containers of one wave go together, and after those of earlier waves.
    pub stop_order: usize,
}

impl Loss {
    pub fn new(kind: ObjectKind, id: &str, name: &str, labels: &Labels, act: Operation) -> Self {
        let shown_name = match kind {
            _ if name.is_empty() => short_id(id),
            ObjectKind::Image => short_name(name),
            _ => name,
        };
        Self {
            kind,
            id: id.into(),
            name: shown_name.into(),
            operation: act,
            created: String::new(),
            total_tags: None,
            holders: Vec::new(),
            project: labels
                .project()
                .or(labels.get(Labels::STACK))
                .map(str::to_owned),
            project_dir: labels.project_dir(),
            size: None,
            identities: vec![ObjectIdentity::new(kind, name, labels)],
            users: Vec::new(),
            notes: Vec::new(),
            holds_data: false,
            recovery: None,
            stop_order: 0,
        }
    }

    pub fn container(container: &Container, act: Operation) -> Self {
        let (name, labels, state) = (container.name(), &container.config.labels, &container.state);
        Self {
            notes: Vec::from_iter(state.running.then(|| state.status.clone())),
            ..Self::new(ObjectKind::Container, &container.id, name, labels, act)
        }
    }

    pub fn volume(volume: &Volume, containers: &[ContainerSummary], act: Operation) -> Self {
        let holders: Vec<_> = containers
            .iter()
            .filter(|container| container.volumes().any(|name| name == volume.name))
            .collect();
        let (name, labels) = (&volume.name, &volume.labels);
        let mut loss = Self::new(ObjectKind::Volume, name, name, labels, act).used_by(&holders);
        // An anonymous volume has no labels, but its container has.
        loss.project = loss
            .project
            .or_else(|| Some(holders.first()?.labels.project()?.into()));
        Self {
            project_dir: holders
                .iter()
                .find_map(|holder| holder.labels.project_dir()),
            created: volume.created_at.clone(),
            holders: holders.iter().map(|holder| holder.id.clone()).collect(),
            holds_data: true,
            ..loss
        }
    }

    pub fn network(network: &Network) -> Self {
        let Network {
            id, name, labels, ..
        } = network;
        Self::new(ObjectKind::Network, id, name, labels, REMOVE)
    }

    /// A service is protected by its own labels, and by those that it gives its containers.
    pub fn in_swarm(kind: ObjectKind, object: &Value, act: Operation) -> Self {
        let (spec, name) = (&object["Spec"], object["Spec"]["Name"].text());
        let labels = |spec: &Value| Labels::deserialize(&spec["Labels"]).unwrap_or_default();
        let mut loss = Self::new(kind, &object["ID"].text(), &name, &labels(spec), act);
        let given = labels(&spec["TaskTemplate"]["ContainerSpec"]);
        loss.identities
            .push(ObjectIdentity::new(kind, &name, &given));
        loss.holds_data = kind == ObjectKind::Secret;
        loss
    }

    pub fn with_note(mut self, fact: impl Into<String>) -> Self {
        self.notes.push(fact.into());
        self
    }

    pub fn used_by(self, users: &[&ContainerSummary]) -> Self {
        let users = users.iter().map(|user| user.name().into()).collect();
        Self { users, ..self }
    }

    /// How many objects it stands for.
    pub fn count(&self) -> usize {
        match self.operation {
            Operation::ScaleDown { from, to } => {
                from.saturating_sub(to).try_into().unwrap_or(usize::MAX)
            }
            _ => 1,
        }
    }

    /// It comes with the step's command, and cannot be left out of it.
    pub fn is_side_effect(&self) -> bool {
        matches!(
            self.operation,
            Operation::SideEffect | Operation::ScaleDown { .. }
        )
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    /// Whether no data goes with it, once it has been weighed.
    pub fn is_empty(&self) -> bool {
        !self.holds_data || self.is_volume() && self.size == Some(0)
    }

    pub fn is_backed_up(&self) -> bool {
        self.recovery.as_ref().is_some_and(Recovery::is_backed_up)
    }

    /// Whether some of it is lost for good.
    pub fn is_irreversible(&self) -> bool {
        self.recovery
            .as_ref()
            .is_some_and(Recovery::is_irreversible)
    }

    pub fn is_volume(&self) -> bool {
        self.kind == ObjectKind::Volume
    }

    /// Whether this is an image that still has a name once all of `together` are done.
    pub fn only_untags(&self, together: &[Loss]) -> bool {
        let names_taken = || {
            let of_image = together.iter().filter(|other| other.id == self.id);
            let counts = of_image.map(|other| match (&other.operation, other.total_tags) {
                (Operation::Untag { names, .. }, Some(_)) => names.len(),
                _ => usize::MAX,
            });
            counts.fold(0, usize::saturating_add)
        };
        self.total_tags.is_some_and(|all| names_taken() < all)
    }

    /// A volume has no ID, so its creation time stands in. Some engines move that time whenever the
    /// volume's top folder changes; but a volume that one container has held throughout cannot have been replaced.
    pub fn is_same_object_as(&self, shown: &Loss) -> bool {
        (self.kind, &self.id) == (shown.kind, &shown.id)
            && (self.created == shown.created
                || self.holders.iter().any(|id| shown.holders.contains(id)))
    }

    /// Whether this is the same act on the same object as `shown`, and on no further name of an image.
    pub fn is_same_as(&self, shown: &Loss) -> bool {
        let was_named = |name| shown.name.split(' ').any(|shown| shown == name);
        self.is_same_object_as(shown)
            && self.operation == shown.operation
            && (self.kind != ObjectKind::Image || self.name.split(' ').all(was_named))
    }

    /// The same test as text, for an approval that is given in another process. That may be long
    /// after the preview, so an object that was shown as empty, or as one that can be kept, must still be.
    pub fn identity(&self) -> String {
        let age = self.holders.iter().min().unwrap_or(&self.created);
        let names = (self.kind == ObjectKind::Image).then_some((&self.name, self.total_tags));
        let worth = (self.is_empty(), self.is_backed_up());
        hash_key(&(self.kind, &self.id, age, names, worth, &self.operation))
    }
}

/// Losses by their ID, since a prune can have tens of thousands.
pub struct LossIndex<'a>(HashMap<&'a str, Vec<&'a Loss>>);

impl<'a> LossIndex<'a> {
    pub fn new(losses: &'a [Loss]) -> Self {
        let mut index: HashMap<&str, Vec<&Loss>> = HashMap::new();
        for loss in losses {
            index.entry(&loss.id).or_default().push(loss);
        }
        Self(index)
    }

    pub fn with_same_id(&self, loss: &Loss) -> impl Iterator<Item = &'a Loss> + use<'a, '_> {
        self.0.get(loss.id.as_str()).into_iter().flatten().copied()
    }
}
