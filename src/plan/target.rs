//! An object that a command would destroy, and how it is told apart from any other.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::engine::Stopping;
use crate::engine::model::{Container, Labels, Network, Summary, Volume, short_id, short_name};
use crate::syntax::ObjectKind;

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

impl Act {
    pub fn untag(names: Vec<String>) -> Self {
        Self::Untag {
            names,
            force: false,
            keep_parents: false,
        }
    }
}

pub const REMOVE: Act = Act::Remove { force: false };
const IN_USE: &str = "in use by";

#[derive(Clone, Debug)]
pub struct Target {
    pub kind: ObjectKind,
    /// The full ID. A volume has only its name.
    pub id: String,
    pub name: String,
    pub act: Act,
    /// A volume's creation time, as the engine gives it.
    pub created: String,
    /// How many names an image has, where this target takes only some of them.
    pub names_in_all: Option<usize>,
    /// The IDs of the containers that keep a volume from being replaced.
    pub holders: Vec<String>,
    pub project: Option<String>,
    /// The folder of that project, where it is known, with its links followed.
    pub folder: Option<PathBuf>,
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
            created: String::new(),
            names_in_all: None,
            holders: Vec::new(),
            project: labels
                .project()
                .or(labels.get(Labels::STACK))
                .map(str::to_owned),
            folder: labels.folder(),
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
        Self { facts, ..target }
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
            folder: holders.iter().find_map(|holder| holder.labels.folder()),
            created: volume.created_at.clone(),
            holders: holders.iter().map(|holder| holder.id.clone()).collect(),
            holds_data: true,
            ..target
        }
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

    pub fn with_fact(mut self, fact: impl Into<String>) -> Self {
        self.facts.push(fact.into());
        self
    }

    pub fn used_by(self, users: &[&Summary]) -> Self {
        match users {
            [] => self,
            _ => self.with_fact(format!(
                "{IN_USE} {}",
                users
                    .iter()
                    .map(|user| user.name())
                    .collect::<Vec<_>>()
                    .join(" ")
            )),
        }
    }

    /// The fact that [`Target::used_by`] added.
    pub fn users(&self) -> Option<&String> {
        self.facts.iter().find(|fact| fact.starts_with(IN_USE))
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.kind.noun(), self.name)
    }

    /// Whether no data goes with it, once it has been weighed.
    pub fn is_empty(&self) -> bool {
        !self.holds_data || self.is_volume() && self.size == Some(0)
    }

    pub fn is_volume(&self) -> bool {
        self.kind == ObjectKind::Volume
    }

    /// Whether this is an image that still has a name once all of `together` are done.
    pub fn only_untags(&self, together: &[Target]) -> bool {
        let names_taken = || {
            let of_image = together.iter().filter(|other| other.id == self.id);
            let counts = of_image.map(|other| match (&other.act, other.names_in_all) {
                (Act::Untag { names, .. }, Some(_)) => names.len(),
                _ => usize::MAX,
            });
            counts.fold(0, usize::saturating_add)
        };
        self.names_in_all.is_some_and(|all| names_taken() < all)
    }

    /// A volume has no ID, so its creation time stands in. Some engines move that time whenever the
    /// volume's top folder changes; but a volume that one container has held throughout cannot have been replaced.
    pub fn is_same_object_as(&self, shown: &Target) -> bool {
        (self.kind, &self.id) == (shown.kind, &shown.id)
            && (self.created == shown.created
                || self.holders.iter().any(|id| shown.holders.contains(id)))
    }

    /// Whether this is the same act on the same object as `shown`, and on no further name of an image.
    pub fn is_same_as(&self, shown: &Target) -> bool {
        let was_named = |name| shown.name.split(' ').any(|shown| shown == name);
        self.is_same_object_as(shown)
            && self.act == shown.act
            && (self.kind != ObjectKind::Image || self.name.split(' ').all(was_named))
    }

    /// The same test as text, for an approval that is given in another process. That may be long
    /// after the preview, so an object that was shown as empty must still be.
    pub fn identity(&self) -> String {
        let age = self.holders.iter().min().unwrap_or(&self.created);
        let names = (self.kind == ObjectKind::Image).then_some((&self.name, self.names_in_all));
        format!(
            "{:?}",
            (self.kind, &self.id, age, names, self.is_empty(), &self.act)
        )
    }
}

/// Targets by their ID, since a prune can have tens of thousands.
pub struct ById<'a>(HashMap<&'a str, Vec<&'a Target>>);

impl<'a> ById<'a> {
    pub fn new(targets: &'a [Target]) -> Self {
        let mut index: HashMap<&str, Vec<&Target>> = HashMap::new();
        for target in targets {
            index.entry(&target.id).or_default().push(target);
        }
        Self(index)
    }

    pub fn sharing_id(&self, target: &Target) -> impl Iterator<Item = &'a Target> + use<'a, '_> {
        self.0
            .get(target.id.as_str())
            .into_iter()
            .flatten()
            .copied()
    }
}
