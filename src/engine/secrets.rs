//! Collects the secrets of one host's containers, so that they are masked wherever they appear.
//!
//! The names of objects are learned too. A secret may by chance be part of a name, and the masker
//! needs to know the names to leave them readable.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Engine, Query};
use crate::base::{Error, Json, Result, none_if_not_found};
use crate::model::{ContainerSummary, ObjectKind};
use crate::text::mask::{Masker, Secrets};

/// Containers are inspected in batches, so that the JSON of a thousand is never held at once.
const INSPECT_BATCH_SIZE: usize = 64;
/// Any container may be on one of these, and none can reach another by name there.
const BUILT_IN_NETWORKS: [&str; 4] = ["bridge", "default", "host", "none"];

#[derive(Default)]
pub(super) struct KnownSecrets {
    secrets: Secrets,
    /// Rebuilt whenever `secrets` grows.
    masker: Arc<Masker>,
    /// The containers that have been inspected, by ID. A container's environment never changes, so
    /// each is inspected only once.
    containers: HashMap<String, SecretFiles>,
    scope: Option<SecretScope>,
}

/// The containers that a command is about.
///
/// A process that serves only one command learns from these and from the containers that share a
/// network with them. Listing all containers would take the daemon longer for each one that it has.
#[derive(Clone, Default)]
pub struct SecretScope {
    /// Words that may name a container.
    pub names: Vec<String>,
    /// All containers on these networks are in scope.
    pub networks: Vec<String>,
    /// The key and value of a label. All containers with that label are in scope.
    pub label: Option<(String, String)>,
}

/// The files on the host in which a container may have further secrets.
struct SecretFiles {
    project: ProjectFiles,
    /// The sources of its bind mounts under `/run/secrets`.
    mounted: Vec<PathBuf>,
}

/// The files of a container's compose project, according to the container's labels.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProjectFiles {
    /// The project directory.
    pub dir: Option<PathBuf>,
    pub compose_files: Vec<PathBuf>,
    pub env_files: Vec<PathBuf>,
}

impl ProjectFiles {
    fn from_labels(labels: &Value) -> Self {
        let label = |name| labels[format!("com.docker.compose.project.{name}")].as_str();
        let absolute_paths = |name| {
            label(name)
                .unwrap_or_default()
                .split(',')
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
                .collect()
        };
        Self {
            dir: label("working_dir").map(PathBuf::from),
            compose_files: absolute_paths("config_files"),
            env_files: absolute_paths("environment_file"),
        }
    }
}

impl SecretFiles {
    fn from_container(container: &Value) -> Self {
        let mounted = container["Mounts"]
            .items()
            .filter(|mount| mount["Type"] == "bind")
            .filter(|mount| mount["Destination"].text().starts_with("/run/secrets"))
            .map(|mount| mount["Source"].text().into())
            .collect();
        Self {
            project: ProjectFiles::from_labels(&container["Config"]["Labels"]),
            mounted,
        }
    }
}

impl Engine {
    /// Returns a masker for the secrets that are known so far.
    pub fn masker(&self) -> Arc<Masker> {
        self.known_secrets.lock().masker.clone()
    }

    /// Lets `add_secrets` add to the known secrets, and rebuilds the masker if it did.
    pub fn learn(&self, add_secrets: impl FnOnce(&mut Secrets)) {
        let mut known = self.known_secrets.lock();
        let extent_before = known.secrets.learned_count();
        add_secrets(&mut known.secrets);
        if known.secrets.learned_count() != extent_before {
            known.masker = Arc::new(Masker::new(&known.secrets));
        }
    }

    /// Learns the secrets among `NAME=value` strings.
    pub fn learn_variables(&self, variables: &[impl serde::Serialize]) {
        self.learn(|secrets| secrets.learn_json(&json!({ "Env": variables })));
    }

    /// From now on, learns only from the containers in `scope`.
    pub fn limit_secrets_to(&self, scope: SecretScope) {
        self.known_secrets.lock().scope = Some(scope);
    }

    /// Learns the containers' secrets. Without a scope, also learns the names of all volumes,
    /// networks and images.
    pub async fn learn_containers(&self) -> Result<()> {
        self.learn_container_secrets().await?;
        if self.known_secrets.lock().scope.is_some() {
            return Ok(());
        }
        self.learn_names(&[ObjectKind::Volume, ObjectKind::Network, ObjectKind::Image])
            .await
    }

    /// Learns the secrets of each container that is new, and the names of the objects that it uses.
    pub async fn learn_container_secrets(&self) -> Result<()> {
        let scope = self.known_secrets.lock().scope.clone();
        let ids = match scope {
            Some(scope) => Box::pin(self.container_ids_in_scope(scope)).await?,
            None => self.container_ids(&Query::all()).await?,
        };
        let new_ids: Vec<&String> = {
            let mut known = self.known_secrets.lock();
            known.containers.retain(|id, _| ids.contains(id));
            ids.iter()
                .filter(|id| !known.containers.contains_key(*id))
                .collect()
        };

        for batch in new_ids.chunks(INSPECT_BATCH_SIZE) {
            let paths: Vec<String> = batch
                .iter()
                .map(|id| format!("/containers/{id}/json"))
                .collect();
            let inspect = |path: String| async move {
                match none_if_not_found(self.json(&path).await)? {
                    Some(container) => self.with_host_paths(container).await.map(Some),
                    None => Ok(None),
                }
            };
            let inspected = self.for_each_concurrently(paths, inspect).await?;
            let containers: Vec<Value> = inspected.into_iter().flatten().collect();
            self.learn_documents(&containers);
            self.record_secret_files(&containers);
        }
        Ok(())
    }

    /// Lists these kinds of object to learn their names, unless no known secret could be part of one.
    pub async fn learn_names(&self, kinds: &[ObjectKind]) -> Result<()> {
        if !self.known_secrets.lock().secrets.may_hide_names() {
            return Ok(());
        }

        let paths: Vec<String> = kinds.iter().map(|kind| list_path(*kind)).collect();
        let list = |path: String| async move {
            match self.json(&path).await {
                Err(error @ Error::Unreachable(_)) => Err(error),
                // A proxy in front of the daemon may refuse a list that the command does not need.
                result => Ok(result.unwrap_or_default()),
            }
        };
        let lists = self.for_each_concurrently(paths, list).await?;
        self.learn_documents(&lists);
        Ok(())
    }

    /// Learns the names in a list of containers. Any list may have new ones, after a rename.
    pub(super) fn learn_container_names(&self, containers: &[ContainerSummary]) {
        self.learn(|secrets| {
            for container in containers {
                secrets.learn_name(container.name());
            }
        });
    }

    /// Returns the compose projects and the mounted secret files of the containers seen so far.
    pub fn secret_sources(&self) -> (BTreeSet<ProjectFiles>, BTreeSet<PathBuf>) {
        let mut projects = BTreeSet::new();
        let mut mounted = BTreeSet::new();
        for files in self.known_secrets.lock().containers.values() {
            projects.insert(files.project.clone());
            mounted.extend(files.mounted.iter().cloned());
        }
        (projects, mounted)
    }

    fn learn_documents(&self, documents: &[Value]) {
        self.learn(|secrets| {
            for document in documents {
                secrets.learn_json(document);
            }
        });
    }

    fn record_secret_files(&self, containers: &[Value]) {
        let mut known = self.known_secrets.lock();
        for container in containers {
            let files = SecretFiles::from_container(container);
            known.containers.insert(container["Id"].text(), files);
        }
    }

    async fn container_ids(&self, query: &Query) -> Result<HashSet<String>> {
        let containers = self.containers(query).await?;
        Ok(containers.into_iter().map(|summary| summary.id).collect())
    }

    async fn container_ids_in_scope(&self, scope: SecretScope) -> Result<HashSet<String>> {
        let mut ids = HashSet::new();
        let mut networks: BTreeSet<String> = scope.networks.into_iter().collect();

        let named_containers = self
            .for_each_concurrently(&scope.names, |name| self.container_if_any(name))
            .await?;
        for container in named_containers.into_iter().flatten() {
            networks.extend(container.network_settings.networks.into_keys());
            ids.insert(container.id);
        }

        networks.retain(|name| !BUILT_IN_NETWORKS.contains(&name.as_str()));
        for name in networks {
            if let Some(network) = self.network_if_any(&name).await? {
                ids.extend(network.containers.into_keys());
            }
        }

        if let Some((key, value)) = scope.label {
            ids.extend(
                self.container_ids(&Query::all().label(&key, &value))
                    .await?,
            );
        }
        Ok(ids)
    }
}

fn list_path(kind: ObjectKind) -> String {
    match kind {
        ObjectKind::Volume => "/volumes".to_owned(),
        ObjectKind::Network => "/networks".to_owned(),
        ObjectKind::Image => "/images/json".to_owned(),
        _ => Query::all().append_to("/containers/json"),
    }
}
