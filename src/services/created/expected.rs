//! Looks up the objects that a step may create, before it runs and afterwards.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use jiff::Timestamp;

use super::RecordKind;
use crate::base::{Json, Result, read_file};
use crate::effect::Creations;
use crate::engine::{Engine, Project, Query};
use crate::model::{Labels, full_tag, tagged_names};
use crate::syntax::{Flag, ImageVerb, Invocation};

/// A step, with what its plan says that it may create.
pub struct Expected<'a> {
    pub engine: &'a Engine,
    pub command: &'a Invocation,
    pub project: Option<&'a Project>,
    pub creations: Creations,
}

/// The objects that existed as the step began, as far as they could be taken for its own.
#[derive(Default)]
pub struct Before {
    pub time: Timestamp,
    /// The ID behind each name of a container or a network, and the image behind each tag.
    pub ids: HashMap<(RecordKind, String), String>,
    pub volumes: HashSet<String>,
    /// `None` if the step creates no image.
    pub images: Option<HashSet<String>>,
}

impl Expected<'_> {
    pub async fn snapshot(&self) -> Result<Before> {
        let engine = self.engine;
        let creations = &self.creations;
        let mut before = Before {
            time: Timestamp::now(),
            ..Before::default()
        };

        for (kind, name, id) in self.named_objects().await? {
            before.ids.insert((kind, name), id);
        }
        if creations.container.is_some()
            || creations.services.is_some()
            || creations.volume.is_some()
        {
            let volumes = engine.volumes(&Query::default()).await?;
            before.volumes = volumes.into_iter().map(|volume| volume.name).collect();
        }

        let mut lacks_image = false;
        for name in &creations.image_names {
            match engine.image_if_any(name).await? {
                Some(image) => {
                    let key = (RecordKind::Tag, full_tag(name));
                    before.ids.insert(key, image.id);
                }
                None => lacks_image = true,
            }
        }
        if self.may_create_image(lacks_image) {
            let mut ids = HashSet::new();
            for image in engine.images(&Query::all()).await? {
                for tag in tagged_names(&image.repo_tags) {
                    let key = (RecordKind::Tag, full_tag(tag));
                    before.ids.insert(key, image.id.clone());
                }
                ids.insert(image.id);
            }
            before.images = Some(ids);
        }
        Ok(before)
    }

    /// Listing the images is slow on a large host, so it is left out where it can be.
    fn may_create_image(&self, lacks_image: bool) -> bool {
        use ImageVerb::*;
        let command = self.command;
        let always_may = [Build, Pull, Commit, Import, Load, ComposeBuild, ComposePull];
        if always_may.into_iter().any(|verb| command.is(verb)) {
            return true;
        }
        if command.is(Tag) || self.creations.image_names.is_empty() {
            return false;
        }
        let mut services = self.project.into_iter().flat_map(Project::services);
        lacks_image
            || command.flags.has_any(&[Flag::Build, Flag::Pull])
            || services.any(|(_, service)| service.get("pull_policy").is_some())
    }

    /// Returns the kind, the name and the ID of each existing container of the step's services, and
    /// of each network that the step may create.
    pub async fn named_objects(&self) -> Result<Vec<(RecordKind, String, String)>> {
        let engine = self.engine;
        let mut objects = Vec::new();
        let mut networks = Vec::new();
        if let Some(name) = &self.creations.network {
            networks = engine
                .networks(&Query::default().filter("name", name))
                .await?;
            networks.retain(|network| network.name == *name);
        }

        if let Some(project) = self.project
            && let Some(services) = &self.creations.services
        {
            let in_project = Query::default().label(Labels::PROJECT, &project.name);
            networks.extend(engine.networks(&in_project).await?);
            for container in engine.project_containers(&project.name).await? {
                let service = container.labels.service().unwrap_or_default();
                if !container.labels.is_one_off() && services.iter().any(|name| name == service) {
                    let name = container.name().to_owned();
                    objects.push((RecordKind::Container, name, container.id));
                }
            }
        }
        for network in networks {
            objects.push((RecordKind::Network, network.name, network.id));
        }
        Ok(objects)
    }

    /// Returns references to the images whose names the command does not give.
    pub async fn unnamed_images(&self, since: Timestamp) -> Result<Vec<String>> {
        if let Some(file) = &self.creations.image_id_file {
            let id = read_file(file).unwrap_or_default();
            return Ok(vec![id.trim().into()]);
        }
        let action = if self.command.is(ImageVerb::Load) {
            "load"
        } else if self.command.is(ImageVerb::Import) && self.creations.image_names.is_empty() {
            "import"
        } else {
            return Ok(Vec::new());
        };

        let mut references = Vec::new();
        let query = Query::default()
            .filter("type", "image")
            .filter("event", action);
        let collect = |event: serde_json::Value| {
            references.push(event["Actor"]["ID"].text());
            ControlFlow::Continue(())
        };
        self.engine.past_events(since, query, collect).await;
        Ok(references)
    }
}
