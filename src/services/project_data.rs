//! Finds the data of the current project, which is checkpointed before a step runs code in it.

use std::collections::BTreeSet;

use super::backup::data_locations::data_of;
use super::backup::{BackupContext, dirs_at_risk};
use super::compose::ProjectContext;
use super::sizing::holds_dependencies;
use crate::base::Result;
use crate::effect::{Asset, AssetKind, AtRisk, container_requests};
use crate::engine::Query;
use crate::model::{Container, Labels};
use crate::syntax::RunVerb;

#[derive(Clone, Copy)]
pub struct ProjectData<'a> {
    pub backup: BackupContext<'a>,
    pub compose: ProjectContext<'a>,
}

impl ProjectData<'_> {
    pub fn is_current(self, container: &Container) -> bool {
        self.compose.approval_scope(container).is_current_project
    }

    /// Returns the data of each current project that has one of `containers` or is the command's own.
    pub async fn around(self, containers: &[Container]) -> Result<Vec<AtRisk>> {
        let loaded = self.compose.project.get();
        let loaded =
            loaded.filter(|project| self.compose.is_current_project(&project.location().dir));
        let mut names: BTreeSet<&str> =
            loaded.iter().map(|project| project.name.as_str()).collect();

        let mut data = Vec::new();
        for container in containers
            .iter()
            .filter(|container| self.is_current(container))
        {
            match container.config.labels.project() {
                Some(name) => {
                    names.insert(name);
                }
                None => data.extend(self.of_container(container).await?),
            }
        }
        for name in names {
            data.extend(self.of_compose_project(name).await?);
        }
        Ok(data)
    }

    /// Returns the data of all current projects that have a container.
    pub async fn here(self) -> Result<Vec<AtRisk>> {
        let engine = self.backup.engine;
        let mut listed = engine.containers(&Query::all()).await?;
        listed.retain(|container| {
            let app_dir = container.labels.get(Labels::APP).map(Into::into);
            let dir = container.labels.project_dir().or(app_dir);
            dir.is_some_and(|dir| self.compose.is_current_project(&dir))
        });
        self.around(&engine.inspect_containers(&listed).await?)
            .await
    }

    /// Returns a project's volumes, and the data of its containers. Volumes of installed packages are
    /// left out, since they are large and can be made again.
    async fn of_compose_project(self, name: &str) -> Result<Vec<AtRisk>> {
        let engine = self.backup.engine;
        let in_project = Query::default().label(Labels::PROJECT, name);
        let command = self.backup.command;
        // An exec starts no container, so it cannot reach what only a stopped one mounts.
        let (listed, volumes) = if command.is(RunVerb::Exec) || command.is(RunVerb::ComposeExec) {
            (engine.containers(&in_project).await?, Vec::new())
        } else {
            tokio::try_join!(engine.project_containers(name), engine.volumes(&in_project))?
        };
        let containers = engine.inspect_containers(&listed).await?;

        let mut data: Vec<AtRisk> = volumes
            .iter()
            .map(|volume| Asset::volume(&volume.name).content_at_risk())
            .collect();
        for container in containers
            .iter()
            .filter(|container| self.is_current(container))
        {
            data.extend(self.of_container(container).await?);
        }
        let mounts = containers.iter().flat_map(|container| &container.mounts);
        let packages: Vec<Asset> = mounts
            .filter(|mount| holds_dependencies(mount))
            .map(|mount| Asset::volume(&mount.name))
            .collect();
        data.retain(|target| !packages.contains(&target.asset));
        Ok(data)
    }

    /// Returns a container's data, and the host directories that it can write to while it runs.
    async fn of_container(self, container: &Container) -> Result<Vec<AtRisk>> {
        let mut data = data_of(self.backup, container).await?;
        if container.state.running {
            let requests = container_requests(container);
            data.extend(dirs_at_risk(self.backup.sandbox, &requests));
        } else {
            // Nothing can reach the own files of a stopped database.
            data.retain(|target| target.asset.kind != AssetKind::Container);
        }
        Ok(data)
    }
}
