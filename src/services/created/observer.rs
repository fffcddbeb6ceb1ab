//! Records the objects that one step creates.
//!
//! Other sessions and the user create objects at the same time. So an object counts only if the step
//! was [expected](Creations) to create it, and it did not exist just before. One that takes the
//! name of an earlier object stays with that object's owner.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use super::expected::{Before, Expected};
use super::{CreatedObjects, Record, RecordKind, is_default_stack};
use crate::base::{Result, resolve_links};
use crate::effect::{Creations, NewVolume, Sandbox};
use crate::engine::{Project, Query};
use crate::model::{Labels, Volume, full_tag, is_generated_name, short_id, tagged_names};
use crate::syntax::{ImageVerb, Invocation};

/// A script may use a container as soon as it has started, while its `docker run` still runs.
const CONTAINER_POLL_INTERVAL: Duration = Duration::from_millis(20);
const STACK_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// What a step creates later than this is recorded only when it ends.
const MAX_POLL_TIME: Duration = Duration::from_mins(30);

/// Watches one step.
pub struct Observer<'a> {
    created: CreatedObjects<'a>,
    expected: Expected<'a>,
    /// See [`Record::dir`].
    dir: PathBuf,
    is_default_stack: bool,
    before: Before,
    /// By kind and name. Each name is recorded once, since a later object of that name is not the step's.
    recorded: HashMap<(RecordKind, String), Record>,
}

impl<'a> Observer<'a> {
    pub fn new(
        created: CreatedObjects<'a>,
        command: &'a Invocation,
        project: Option<&'a Project>,
        sandbox: Sandbox<'_>,
        creations: Creations,
    ) -> Self {
        let dir = match project {
            Some(project) => project.location().dir,
            None => resolve_links(sandbox.cwd).unwrap_or_default(),
        };
        Self {
            created,
            expected: Expected {
                engine: created.engine,
                command,
                project,
                creations,
            },
            dir,
            is_default_stack: project
                .is_some_and(|project| is_default_stack(command, project, sandbox)),
            before: Before::default(),
            recorded: HashMap::new(),
        }
    }

    /// Runs the step, and records what it creates. A failure to do so does not affect the step.
    pub async fn watch<T>(mut self, step: impl Future<Output = T>) -> T {
        match self.expected.snapshot().await {
            Ok(before) => self.before = before,
            Err(error) => {
                tracing::warn!("what the step creates is not recorded: {error}");
                return step.await;
            }
        }

        let mut step = std::pin::pin!(step);
        let polling = tokio::time::timeout(MAX_POLL_TIME, self.poll());
        let early_result = tokio::select! {
            result = &mut step => Some(result),
            _ = polling => None,
        };
        let result = match early_result {
            Some(result) => result,
            None => step.await,
        };

        if let Err(error) = self.finish().await {
            tracing::warn!("not all that the step has created is recorded: {error}");
        }
        result
    }

    /// Records containers while the step runs, so that they are known even if it never ends.
    async fn poll(&mut self) {
        // On a remote host, a request beside the step's own costs a login.
        if self.created.engine.is_remote() && !self.expected.command.runs_attached() {
            return;
        }
        if self.expected.creations.services.is_some() {
            loop {
                tokio::time::sleep(STACK_POLL_INTERVAL).await;
                let _ = self.record_new_objects().await;
            }
        }
        if let Some(container) = &self.expected.creations.container {
            while container.name().is_empty() {
                tokio::time::sleep(CONTAINER_POLL_INTERVAL).await;
            }
            let _ = self.record_new_objects().await;
        }
    }

    async fn finish(&mut self) -> Result<()> {
        self.record_new_objects().await?;
        self.record_created_volume().await?;
        for name in self.expected.unnamed_images(self.before.time).await? {
            self.record_image_with_tags(&name).await?;
        }

        // `--rm` has removed the container by now, with its anonymous volumes.
        if self.expected.command.runs_attached() {
            for record in self.recorded.values() {
                self.created.forget_if_gone(record).await;
            }
        }
        Ok(())
    }

    async fn record_new_objects(&mut self) -> Result<()> {
        let known_ids: HashSet<String> = self.before.ids.values().cloned().collect();
        for (kind, name, id) in self.expected.named_objects().await? {
            if known_ids.contains(&id) || self.is_recorded(kind, &name) {
                continue;
            }
            if kind == RecordKind::Container {
                self.record_container(&id).await?;
            } else {
                self.record(kind, &id, &name, "");
            }
        }
        if let Some(container) = &self.expected.creations.container {
            self.record_container(&container.name()).await?;
        }

        if let Some(project) = self.expected.project
            && self.expected.creations.services.is_some()
        {
            let in_project = Query::default().label(Labels::PROJECT, &project.name);
            for volume in self.created.engine.volumes(&in_project).await? {
                self.record_volume(&volume);
            }
        }
        if self.before.images.is_some() || self.expected.command.is(ImageVerb::Tag) {
            for name in self.expected.creations.image_names.clone() {
                if let Some(image) = self.created.engine.image_if_any(&name).await? {
                    self.record_image(&image.id);
                    self.record_tag(&name, &image.id);
                }
            }
        }
        Ok(())
    }

    async fn record_container(&mut self, reference: &str) -> Result<()> {
        let engine = self.created.engine;
        let Some(container) = engine.container_if_any(reference).await? else {
            return Ok(());
        };
        // Compose creates a replacement under a temporary name, and then renames it.
        let labels = &container.config.labels;
        let temporary_prefix = container.name().split_once('_').map(|(prefix, _)| prefix);
        let mut replaced_ids = self.before.ids.values();
        let has_temporary_name =
            temporary_prefix.is_some_and(|prefix| replaced_ids.any(|id| short_id(id) == prefix));
        // A project in another directory may have the same name.
        let is_from_other_dir =
            self.expected.project.is_some() && labels.project_dir() != Some(self.dir.clone());
        if has_temporary_name || is_from_other_dir {
            return Ok(());
        }

        let mut volumes = Vec::new();
        for name in container.volumes() {
            if !self.before.volumes.contains(name) {
                volumes.extend(engine.volume_if_any(name).await?);
            }
        }
        for volume in &volumes {
            self.record_volume(volume);
        }
        self.record(RecordKind::Container, &container.id, container.name(), "");
        Ok(())
    }

    /// Records the volume of a `volume create`.
    async fn record_created_volume(&mut self) -> Result<()> {
        let Some(expected) = &self.expected.creations.volume else {
            return Ok(());
        };
        let mut volumes = self.created.engine.volumes(&Query::default()).await?;
        volumes.retain(|volume| !self.before.volumes.contains(&volume.name));
        volumes.retain(|volume| match expected {
            NewVolume::Named(name) => volume.name == *name,
            NewVolume::Anonymous => is_generated_name(&volume.name),
        });
        // Of several new anonymous volumes, nothing tells which one is the step's.
        if let [volume] = volumes.as_slice() {
            self.record_volume(volume);
        }
        Ok(())
    }

    fn record_volume(&mut self, volume: &Volume) {
        if !self.before.volumes.contains(&volume.name) {
            let name = &volume.name;
            self.record(RecordKind::Volume, name, name, &volume.created_at);
        }
    }

    async fn record_image_with_tags(&mut self, reference: &str) -> Result<()> {
        if let Some(image) = self.created.engine.image_if_any(reference).await? {
            self.record_image(&image.id);
            if self.expected.command.is(ImageVerb::Load) {
                for tag in tagged_names(&image.repo_tags) {
                    self.record_tag(tag, &image.id);
                }
            }
        }
        Ok(())
    }

    fn record_image(&mut self, id: &str) {
        let before = self.before.images.as_ref();
        if before.is_some_and(|ids| !ids.contains(id)) {
            self.record(RecordKind::Image, id, id, "");
        }
    }

    fn record_tag(&mut self, name: &str, image_id: &str) {
        let tag = full_tag(name);
        let image_before = self.before.ids.get(&(RecordKind::Tag, tag.clone()));
        let is_digest = name.contains('@');
        if !is_digest && image_before.is_none_or(|id| id != image_id) {
            self.record(RecordKind::Tag, &tag, &tag, image_id);
        }
    }

    fn is_recorded(&self, kind: RecordKind, name: &str) -> bool {
        self.recorded.contains_key(&(kind, name.to_owned()))
    }

    fn record(&mut self, kind: RecordKind, id: &str, name: &str, instance: &str) {
        let created = self.created;
        // Of two sessions that see the same new container or network, the first has created it.
        let has_unique_id = matches!(kind, RecordKind::Container | RecordKind::Network);
        if self.is_recorded(kind, name) || (has_unique_id && created.record(kind, id).is_some()) {
            return;
        }

        let mut record = created.new_record(kind, id, name, &self.dir);
        record.instance = instance.into();
        let key = (kind, name.to_owned());
        if let Some(replaced_id) = self.before.ids.get(&key) {
            let replaced = match kind {
                RecordKind::Tag => created.tag_record(id, replaced_id),
                _ => created.record(kind, replaced_id),
            };
            match replaced {
                Some(replaced) if replaced.is_own && !created.is_from_session(&replaced) => {
                    record.session = replaced.session;
                }
                Some(replaced) => record.is_own = replaced.is_own,
                None => record.is_own = false,
            }
        } else if kind == RecordKind::Volume {
            record.is_own = !self.is_default_stack || is_generated_name(name);
        } else {
            record.is_own = !created.has_removed_name(kind, name);
        }
        created.save(&record);
        self.recorded.insert(key, record);
    }
}
