//! The secrets of one host's containers, so that they are masked wherever they turn up again.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::{Engine, Query};
use crate::base::{Error, Json, Result, optional};
use crate::model::{ContainerSummary, ObjectKind};
use crate::text::mask::{Masker, Secrets};

#[derive(Default)]
pub struct KnownSecrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    secrets: Secrets,
    masker: Arc<Masker>,
    /// A container's environment never changes, so each is read once.
    containers: HashMap<String, (Origin, Vec<PathBuf>)>,
    focus: Option<SecretScope>,
}

/// What a command is about. A process that serves one command learns only from these containers and
/// from those that share a network with them, since any list takes the engine longer for each container it has.
#[derive(Clone, Default)]
pub struct SecretScope {
    /// Words that may name a container.
    pub names: Vec<String>,
    pub networks: Vec<String>,
    /// The key and the value of a label that they have.
    pub label: Option<(String, String)>,
}

/// Where a container says that it has secrets from, outside the engine.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// Its compose project's folder.
    pub folder: Option<PathBuf>,
    pub compose_files: Vec<PathBuf>,
    pub env_files: Vec<PathBuf>,
}

impl Origin {
    fn of(container: &Value) -> Self {
        let label = |name| {
            container["Config"]["Labels"][format!("com.docker.compose.project.{name}")].as_str()
        };
        let paths = |name| {
            label(name)
                .unwrap_or_default()
                .split(',')
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
                .collect()
        };
        Self {
            folder: label("working_dir").map(PathBuf::from),
            compose_files: paths("config_files"),
            env_files: paths("environment_file"),
        }
    }
}

/// The host's files that a container has as secrets.
fn secret_mounts(container: &Value) -> Vec<PathBuf> {
    let is_secret = |mount: &&Value| {
        mount["Type"] == "bind" && mount["Destination"].text().starts_with("/run/secrets")
    };
    container["Mounts"]
        .items()
        .filter(is_secret)
        .map(|mount| mount["Source"].text().into())
        .collect()
}

impl Engine {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.vault.0.lock()
    }

    pub fn masker(&self) -> Arc<Masker> {
        self.known().masker.clone()
    }

    pub fn learn(&self, teach: impl FnOnce(&mut Secrets)) {
        let mut known = self.known();
        let before = known.secrets.extent();
        teach(&mut known.secrets);
        if known.secrets.extent() != before {
            known.masker = Arc::new(Masker::new(&known.secrets));
        }
    }

    /// Learns from `NAME=value` lines.
    pub fn learn_variables(&self, variables: &[impl serde::Serialize]) {
        self.learn(|secrets| secrets.learn_json(&serde_json::json!({ "Env": variables })));
    }

    /// Learns the secrets of every container, and the names that those could hide.
    pub async fn learn_containers(&self) -> Result<()> {
        self.learn_container_secrets().await?;
        if self.known().focus.is_some() {
            return Ok(());
        }
        self.learn_names(&[ObjectKind::Volume, ObjectKind::Network, ObjectKind::Image])
            .await
    }

    /// Learns from every container that has not been seen yet, with the names of all that it uses.
    pub async fn learn_container_secrets(&self) -> Result<()> {
        let focus = self.known().focus.clone();
        let listed = match focus {
            Some(focus) => Box::pin(self.neighbours(focus)).await?,
            None => self.members(&Query::all()).await?,
        };
        let unseen: Vec<&String> = {
            let mut known = self.known();
            known.containers.retain(|id, _| listed.contains(id));
            listed
                .iter()
                .filter(|id| !known.containers.contains_key(*id))
                .collect()
        };
        // In batches, so that a thousand containers' JSON is never held at once.
        for batch in unseen.chunks(64) {
            let paths = Vec::from_iter(batch.iter().map(|id| format!("/containers/{id}/json")));
            let inspect = |path: String| async move {
                match optional(self.json(&path).await)? {
                    Some(container) => self.with_own_paths(container).await.map(Some),
                    None => Ok(None),
                }
            };
            let details = self.for_each_concurrently(paths, inspect).await?;
            let details = || details.iter().flatten();
            self.learn(|secrets| details().for_each(|detail| secrets.learn_json(detail)));
            self.known().containers.extend(details().map(|detail| {
                (
                    detail["Id"].text(),
                    (Origin::of(detail), secret_mounts(detail)),
                )
            }));
        }
        Ok(())
    }

    pub fn limit_secrets_to(&self, focus: SecretScope) {
        self.known().focus = Some(focus);
    }

    /// A container can be renamed, so each list may have news.
    pub(super) fn learn_listed(&self, listed: &[ContainerSummary]) {
        self.learn(|secrets| listed.iter().for_each(|it| secrets.learn_name(it.name())));
    }

    async fn members(&self, query: &Query) -> Result<HashSet<String>> {
        let listed = self.containers(query).await?;
        Ok(listed.into_iter().map(|summary| summary.id).collect())
    }

    async fn neighbours(&self, mut focus: SecretScope) -> Result<HashSet<String>> {
        let mut ids = HashSet::new();
        let named = self
            .for_each_concurrently(&focus.names, |name| self.container_if_any(name))
            .await?;
        for container in named.into_iter().flatten() {
            focus
                .networks
                .extend(container.network_settings.networks.into_keys());
            ids.insert(container.id);
        }
        // Every container is on one of these, and none can call another by name there.
        focus
            .networks
            .retain(|it| !["bridge", "default", "host", "none"].contains(&it.as_str()));
        for name in BTreeSet::from_iter(focus.networks) {
            let network = self.network_if_any(&name).await?;
            ids.extend(network.into_iter().flat_map(|it| it.containers.into_keys()));
        }
        if let Some((key, value)) = focus.label {
            ids.extend(self.members(&Query::all().label(&key, &value)).await?);
        }
        Ok(ids)
    }

    /// Lists these kinds of object for their names, unless no known secret could be part of one.
    pub async fn learn_names(&self, kinds: &[ObjectKind]) -> Result<()> {
        if !self.known().secrets.may_hide_names() {
            return Ok(());
        }
        let paths = Vec::from_iter(kinds.iter().map(|kind| match kind {
            ObjectKind::Volume => "/volumes".to_owned(),
            ObjectKind::Network => "/networks".to_owned(),
            ObjectKind::Image => "/images/json".to_owned(),
            _ => Query::all().on("/containers/json"),
        }));
        // A proxy in front of the engine may refuse a list that the command itself does not need.
        let list = |path: String| async move {
            match self.json(&path).await {
                Err(error @ Error::Unreachable(_)) => Err(error),
                listed => Ok(listed.unwrap_or_default()),
            }
        };
        let lists = self.for_each_concurrently(paths, list).await?;
        self.learn(|secrets| lists.into_iter().for_each(|list| secrets.learn_json(&list)));
        Ok(())
    }

    /// The projects and the mounted secrets of the containers that have been seen.
    pub fn origins(&self) -> (BTreeSet<Origin>, BTreeSet<PathBuf>) {
        let known = self.known();
        let (projects, mounts): (_, Vec<_>) = known.containers.values().cloned().unzip();
        (projects, mounts.into_iter().flatten().collect())
    }
}
