//! Recreates networks, volumes and containers from a backup. Files are restored in [`files`].
//!
//! A volume or container that cannot be restored completely is removed again, even if dtool dies
//! halfway.

mod files;
mod in_place;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hyper::Method;
use serde_json::{Value, json};

use super::api::parse_json;
use super::archive::is_missing;
use super::cleanup::CleanupTask;
use super::create_request::{CreateRequest, Endpoint, network_body, volume_body};
use super::helper::{HelperContainers, HelperMount};
use super::{Engine, Query, path_segment};
use crate::base::{Error, Json, Result};
use crate::effect::{Asset, AssetKind, Restore, is_mount_of};
use crate::gate::Cleared;
use crate::model::Container;
pub use in_place::Rewrite;

impl HelperContainers<'_> {
    /// Recreates a network and reconnects its containers. Returns whether it got its old subnets.
    pub async fn restore_network(&self, restore: Cleared<Restore>) -> Result<bool> {
        let engine = self.engine;
        let mut body = network_body(&restore.settings);
        let mut created = engine
            .send_change(Method::POST, "/networks/create", &body)
            .await;

        // The subnet may have gone to another network. In that case, let the daemon pick one.
        let needs_new_subnet = matches!(created, Err(Error::Failed(_))) && body["IPAM"].is_object();
        if needs_new_subnet {
            body["IPAM"]["Config"] = Value::Null;
            created = engine
                .send_change(Method::POST, "/networks/create", &body)
                .await;
        }

        let new_id = parse_json(&created?)?["Id"].text();
        engine.reconnect_containers(&restore.asset, &new_id).await?;
        Ok(!needs_new_subnet)
    }

    /// Recreates a volume, and extracts `archive` into it. Fails if a volume of that name exists.
    pub async fn restore_volume(
        &self,
        restore: Cleared<Restore>,
        archive: Option<&Path>,
    ) -> Result<()> {
        let engine = self.engine;
        let name = &restore.asset.id;
        // The daemon would not refuse the name, but return the existing volume.
        if engine.volume_if_any(name).await?.is_some() {
            return Err(Error::failed("its name is taken"));
        }

        let create_and_fill = async {
            let body = volume_body(&restore.settings);
            engine
                .send_change(Method::POST, "/volumes/create", &body)
                .await?;
            match archive {
                Some(archive) => self.fill_volume(name, archive).await,
                None => Ok(()),
            }
        };
        self.with_rollback(CleanupTask::RemoveVolume(name.clone()), create_and_fill)
            .await
    }

    async fn fill_volume(&self, name: &str, archive: &Path) -> Result<()> {
        let helper = self
            .create(HelperMount::writable(AssetKind::Volume, name))
            .await?;
        // Extract at `/`, or the volume's own directory would not get its owner and mode.
        let result = self.engine.extract_archive(&helper, "/", archive).await;

        // A volume cannot be removed while a helper uses it, so the helper goes before any rollback.
        self.run_cleanup_task(&CleanupTask::RemoveContainer(helper))
            .await;
        result
    }

    /// Recreates a container without starting it.
    ///
    /// `names_by_id` maps the old ID of each recreated container to its name. Each of the `archives`
    /// is a directory in the container, and the archive to extract there.
    pub async fn restore_container(
        &self,
        restore: &Cleared<Restore>,
        names_by_id: &BTreeMap<String, String>,
        archives: &[(PathBuf, PathBuf)],
    ) -> Result<()> {
        let engine = self.engine;
        let sets_up_mounts = restore.starts || !archives.is_empty();
        if sets_up_mounts {
            self.check_bind_sources(&CreateRequest::container_in(&restore.settings))
                .await?;
        }

        let api_version = engine.api_version().await?;
        let request = CreateRequest::new(&restore.settings, names_by_id, api_version);
        let url = Query::default()
            .with("name", &restore.asset.name)
            .append_to("/containers/create");
        let response = engine
            .send_change(Method::POST, &url, &request.body)
            .await?;
        let id = parse_json(&response)?["Id"].text();

        let connect_and_fill = async {
            for endpoint in request.later_endpoints {
                engine.connect_network(&id, endpoint).await?;
            }
            for (dir, archive) in archives {
                engine
                    .extract_archive(&id, &dir.to_string_lossy(), archive)
                    .await?;
            }
            Ok(())
        };
        self.with_rollback(CleanupTask::RemoveContainer(id.clone()), connect_and_fill)
            .await
    }

    /// Fails if the source of a bind mount is missing.
    ///
    /// The daemon would create an empty directory there, even where the source was a file.
    async fn check_bind_sources(&self, container: &Container) -> Result<()> {
        for mount in &container.mounts {
            if !mount.is_bind() || !is_missing(mount.source.as_ref()) {
                continue;
            }
            // The daemon may see paths that dtool does not. If it lacks this one too, it refuses
            // to create a helper for it.
            let helper = self
                .create(HelperMount::read_only(AssetKind::Directory, &mount.source))
                .await;
            if let Err(Error::Failed(_)) = helper {
                return Err(Error::Failed(format!(
                    "it mounts {}, which is gone; put that back, and undo again",
                    mount.source
                )));
            }
        }
        Ok(())
    }

    /// Runs `work`. If it fails, or if dtool dies before it is done, `rollback` is run.
    async fn with_rollback(
        &self,
        rollback: CleanupTask,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        self.cleanup_log.add(self.engine, rollback.clone())?;
        let result = work.await;
        if result.is_ok() {
            self.cleanup_log.mark_done(&rollback)?;
        } else {
            self.run_cleanup_task(&rollback).await;
        }
        result
    }

    async fn run_cleanup_task(&self, task: &CleanupTask) {
        self.engine
            .run_cleanup(self.cleanup_log, |pending| pending == task)
            .await;
    }
}

impl Engine {
    pub async fn start_restored(&self, restore: &Cleared<Restore>) -> Result<()> {
        let path = format!("/containers/{}/start", path_segment(&restore.asset.name)?);
        self.send_change(Method::POST, &path, &Value::Null).await?;
        Ok(())
    }

    /// Runs one of dtool's own commands in a container, and returns its output.
    ///
    /// Fails unless `restore` is of that container, or of data that it mounts.
    pub async fn exec_in_restored(
        &self,
        restore: &Cleared<Restore>,
        container: &Container,
        argv: &[&str],
    ) -> Result<String> {
        let name = container.name();
        let mut mounts = container.mounts.iter();
        if restore.asset.id != container.id
            && !mounts.any(|mount| is_mount_of(mount, &restore.asset))
        {
            return Err(Error::Denied(format!("{name} is not part of this undo")));
        }
        self.exec_output(&path_segment(name)?, argv, &[]).await
    }

    async fn connect_network(&self, container_id: &str, endpoint: Endpoint) -> Result<()> {
        let path = format!("/networks/{}/connect", path_segment(&endpoint.network)?);
        let body = json!({"Container": container_id, "EndpointConfig": endpoint.config});
        self.send_change(Method::POST, &path, &body).await?;
        Ok(())
    }

    /// Moves the containers of a removed network to the recreated one.
    ///
    /// A stopped container still refers to the network's old ID, and would not start.
    async fn reconnect_containers(&self, old_network: &Asset, new_id: &str) -> Result<()> {
        for container in self.containers(&Query::all()).await? {
            let attachment = container.network_settings.networks.get(&old_network.name);
            if attachment.is_none_or(|attachment| attachment.network_id != old_network.id) {
                continue;
            }
            let inspected = self
                .json(&format!("/containers/{}/json", container.id))
                .await?;

            let path = format!("/networks/{new_id}/disconnect");
            let body = json!({"Container": container.id});
            self.send_change(Method::POST, &path, &body).await?;

            let endpoint = Endpoint::new(&inspected, &old_network.name);
            self.connect_network(&container.id, endpoint).await?;
        }
        Ok(())
    }
}
