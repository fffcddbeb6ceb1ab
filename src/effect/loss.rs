//! An object that a command would remove, or send a signal to.
//!
//! The user approves a [`Loss`] from a preview, and the step is planned again just before it runs.
//! So this module also decides whether two losses are the same, and an approval still applies.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Owner, Recovery, StopOptions};
use crate::base::{Json, hash_key};
use crate::model::{
    Container, ContainerSummary, Labels, Network, ObjectKind, Volume, full_tag, short_id,
    short_name,
};

/// What a command does to the object of a [`Loss`]. Its serialized form is part of stored approval keys.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Operation {
    Remove {
        force: bool,
    },
    StopAndRemove(StopOptions),
    /// Removes these tags of an image. The image itself is removed with its last tag.
    Untag {
        names: Vec<String>,
        force: bool,
        keep_parents: bool,
    },
    Signal(String),
    /// Docker removes it as a side effect of the command.
    #[serde(rename = "Follows")]
    SideEffect,
    /// Reduces the number of a service's replicas.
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

/// A plain removal, without `--force`.
pub const REMOVE: Operation = Operation::Remove { force: false };

/// What the policy's `[protect]` table is matched against.
#[derive(Clone, Debug)]
pub struct ObjectIdentity {
    pub kind: ObjectKind,
    pub name: String,
    pub labels: Labels,
}

impl ObjectIdentity {
    pub fn new(kind: ObjectKind, name: &str, labels: &Labels) -> Self {
        Self {
            kind,
            name: name.into(),
            labels: labels.clone(),
        }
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

/// One object, and the operation that removes or signals it.
#[derive(Clone, Debug)]
pub struct Loss {
    pub kind: ObjectKind,
    /// The full ID. For a volume, which has none, its name.
    pub id: String,
    /// The name to show. For an image, it may be several tags with spaces between them.
    pub name: String,
    pub operation: Operation,
    /// A volume's creation time, as the engine reports it.
    pub created: String,
    /// How many tags an image has, if this loss removes only some of them.
    pub total_tags: Option<usize>,
    /// The IDs of the containers that mount a volume. It cannot be replaced while one of them exists.
    pub user_ids: Vec<String>,
    /// The compose project or swarm stack that the object belongs to.
    pub project: Option<String>,
    /// That project's directory, if it is known, with symlinks resolved.
    pub project_dir: Option<PathBuf>,
    /// In bytes, or `None` if it was not measured.
    pub size: Option<i64>,
    /// The object is protected if the policy protects any of these.
    pub identities: Vec<ObjectIdentity>,
    /// The names of the containers that use the object.
    pub users: Vec<String>,
    /// Further facts for the preview.
    pub notes: Vec<String>,
    /// The object holds data that cannot be recreated.
    pub holds_data: bool,
    /// `None` for a signal, which removes nothing.
    pub recovery: Option<Recovery>,
    /// Containers with the same number are stopped together, after those with lower numbers.
    pub stop_order: usize,
    pub owner: Owner,
    /// When the session that runs the step has created the object, if it has.
    pub created_by_session_at: Option<Timestamp>,
}

impl Loss {
    pub fn new(
        kind: ObjectKind,
        id: &str,
        name: &str,
        labels: &Labels,
        operation: Operation,
    ) -> Self {
        let shown_name = if name.is_empty() {
            short_id(id)
        } else if kind == ObjectKind::Image {
            short_name(name)
        } else {
            name
        };
        let project = labels.project().or(labels.get(Labels::STACK));
        Self {
            kind,
            id: id.into(),
            name: shown_name.into(),
            operation,
            created: String::new(),
            total_tags: None,
            user_ids: Vec::new(),
            project: project.map(str::to_owned),
            project_dir: labels.project_dir(),
            size: None,
            identities: vec![ObjectIdentity::new(kind, name, labels)],
            users: Vec::new(),
            notes: Vec::new(),
            holds_data: false,
            recovery: None,
            stop_order: 0,
            owner: Owner::Other,
            created_by_session_at: None,
        }
    }

    /// Returns the loss of a container, with a note if it is still running.
    pub fn container(container: &Container, operation: Operation) -> Self {
        let name = container.name();
        let labels = &container.config.labels;
        let mut loss = Self::new(
            ObjectKind::Container,
            &container.id,
            name,
            labels,
            operation,
        );
        if container.state.running {
            loss.notes.push(container.state.status.clone());
        }
        loss
    }

    /// Returns the loss of a volume. Its users are looked up in `containers`.
    pub fn volume(volume: &Volume, containers: &[ContainerSummary], operation: Operation) -> Self {
        let name = &volume.name;
        let users: Vec<&ContainerSummary> = containers
            .iter()
            .filter(|container| container.volumes().any(|mounted| mounted == name))
            .collect();

        let mut loss = Self::new(ObjectKind::Volume, name, name, &volume.labels, operation);
        // An anonymous volume has no labels, but its container does.
        if loss.project.is_none()
            && let Some(user) = users.first()
        {
            loss.project = user.labels.project().map(str::to_owned);
        }
        loss.project_dir = users.iter().find_map(|user| user.labels.project_dir());
        loss.created = volume.created_at.clone();
        loss.user_ids = users.iter().map(|user| user.id.clone()).collect();
        loss.holds_data = true;
        loss.used_by(&users)
    }

    pub fn network(network: &Network) -> Self {
        Self::new(
            ObjectKind::Network,
            &network.id,
            &network.name,
            &network.labels,
            REMOVE,
        )
    }

    /// Returns the loss of a swarm object, from its inspect output.
    ///
    /// A service is protected by its own labels, and by those that it gives its containers.
    pub fn in_swarm(kind: ObjectKind, object: &Value, operation: Operation) -> Self {
        let labels_of = |spec: &Value| Labels::deserialize(&spec["Labels"]).unwrap_or_default();
        let spec = &object["Spec"];
        let name = spec["Name"].text();
        let mut loss = Self::new(
            kind,
            &object["ID"].text(),
            &name,
            &labels_of(spec),
            operation,
        );

        let container_labels = labels_of(&spec["TaskTemplate"]["ContainerSpec"]);
        let container_identity = ObjectIdentity::new(kind, &name, &container_labels);
        loss.identities.push(container_identity);
        loss.holds_data = kind == ObjectKind::Secret;
        loss
    }

    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn used_by(self, users: &[&ContainerSummary]) -> Self {
        let users = users.iter().map(|user| user.name().into()).collect();
        Self { users, ..self }
    }

    /// Returns how many objects are lost. That is one, unless a service is scaled down.
    pub fn count(&self) -> usize {
        match self.operation {
            Operation::ScaleDown { from, to } => {
                from.saturating_sub(to).try_into().unwrap_or(usize::MAX)
            }
            _ => 1,
        }
    }

    /// Whether the loss follows from the step's command, so that the step cannot run without it.
    pub fn is_side_effect(&self) -> bool {
        matches!(
            self.operation,
            Operation::SideEffect | Operation::ScaleDown { .. }
        )
    }

    /// Whether the object only gets a signal, and is not removed.
    pub fn is_signal(&self) -> bool {
        matches!(self.operation, Operation::Signal(_))
    }

    /// Returns the kind and the name, such as `volume shop_data`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    /// Whether no data is lost. A volume counts as empty only once it has been measured.
    pub fn is_empty(&self) -> bool {
        !self.holds_data || (self.is_volume() && self.size == Some(0))
    }

    pub fn is_backed_up(&self) -> bool {
        self.recovery.as_ref().is_some_and(Recovery::is_backed_up)
    }

    /// Whether any part of the object is permanently lost.
    pub fn is_irreversible(&self) -> bool {
        self.recovery
            .as_ref()
            .is_some_and(Recovery::is_irreversible)
    }

    pub fn is_volume(&self) -> bool {
        self.kind == ObjectKind::Volume
    }

    /// Returns the tags that an image loses, in their full form.
    pub fn removed_tags(&self) -> Vec<String> {
        let is_tag = |name: &&str| *name != short_id(&self.id) && !name.contains('@');
        self.name.split(' ').filter(is_tag).map(full_tag).collect()
    }

    /// Whether this is an image that still has a tag after all of `all_losses`, which includes this one.
    pub fn only_untags(&self, all_losses: &[Loss]) -> bool {
        let Some(total_tags) = self.total_tags else {
            return false;
        };
        let mut removed_tags = 0;
        for loss in all_losses.iter().filter(|loss| loss.id == self.id) {
            match &loss.operation {
                Operation::Untag { names, .. } if loss.total_tags.is_some() => {
                    removed_tags += names.len();
                }
                // This loss removes the whole image.
                _ => return false,
            }
        }
        removed_tags < total_tags
    }

    /// Whether this is the object that was `shown`, and not a new one with the same name.
    ///
    /// A volume has no ID, so its creation time is compared instead. Some engines update that time
    /// whenever the volume's top directory changes. But a volume that the same container has mounted
    /// all along cannot have been replaced.
    pub fn is_same_object_as(&self, shown: &Loss) -> bool {
        if self.kind != shown.kind || self.id != shown.id {
            return false;
        }
        self.created == shown.created || self.user_ids.iter().any(|id| shown.user_ids.contains(id))
    }

    /// Whether this is the same operation on the same object as `shown`. For an image, every tag
    /// must have been shown too.
    pub fn is_same_as(&self, shown: &Loss) -> bool {
        let was_shown = |tag| shown.name.split(' ').any(|shown_tag| shown_tag == tag);
        self.is_same_object_as(shown)
            && self.operation == shown.operation
            && (self.kind != ObjectKind::Image || self.name.split(' ').all(was_shown))
    }

    /// Returns a hash of what [`Self::is_same_as`] compares, for an approval from another process.
    ///
    /// That approval may be used long after the preview. So the hash also changes with whether the
    /// object is empty, and whether it can be backed up.
    pub fn fingerprint(&self) -> String {
        let instance = self.user_ids.iter().min().unwrap_or(&self.created);
        let state = (self.is_empty(), self.is_backed_up());
        hash_key(&(
            self.kind,
            &self.id,
            instance,
            self.image_tags(),
            state,
            &self.operation,
        ))
    }

    /// Returns a hash of the object's ID and the operation. Unlike [`Self::fingerprint`], it does
    /// not change with the object's contents or its backup.
    pub fn operation_key(&self) -> String {
        hash_key(&(self.kind, &self.id, self.image_tags(), &self.operation))
    }

    /// For an image, returns the tags that are removed and how many it has in all.
    fn image_tags(&self) -> Option<(&str, Option<usize>)> {
        (self.kind == ObjectKind::Image).then_some((&self.name, self.total_tags))
    }
}

/// Finds losses by their ID without a linear search, since a prune can have tens of thousands.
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
