//! The daemon's part in a backup: reads settings and data, and holds containers still meanwhile.
//!
//! A method that takes a cleared [`BackupPlan`] refuses any object that the plan does not cover.

use std::path::Path;

use hyper::Method;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::either::Either;

use super::cleanup::{CleanupLog, CleanupTask};
use super::helper::{HelperContainers, HelperMount, MOUNT_POINT};
use super::{Engine, path_segment};
use crate::base::{Error, Json, Result};
use crate::effect::{Asset, AssetKind, BackupPlan, Loss};
use crate::gate::Cleared;
use crate::model::Container;

impl Engine {
    /// Returns the inspect JSON of a container, network or volume, and null for any other asset.
    pub async fn inspect_json(&self, asset: &Asset) -> Result<Value> {
        let id = path_segment(&asset.id);
        let path = match asset.kind {
            AssetKind::Container => format!("/containers/{}/json", id?),
            AssetKind::Network => format!("/networks/{}", id?),
            AssetKind::Volume => format!("/volumes/{}", id?),
            AssetKind::Directory | AssetKind::DataDirectory | AssetKind::File => {
                return Ok(Value::Null);
            }
        };
        self.json(&path).await
    }

    /// Returns the reason why this daemon's archives cannot be restored faithfully, if there is one.
    pub async fn why_cannot_back_up(&self) -> Result<Option<&'static str>> {
        let info = self.json("/info").await?;

        // With user namespaces, a downloaded archive has other owners than an uploaded one may have.
        if info["SecurityOptions"]
            .items()
            .any(|option| option == "name=userns")
        {
            return Ok(Some("the engine remaps users"));
        }
        // Podman lays out archives differently, and does not write to the volumes of a container
        // that has never started.
        if info.get("BuildahVersion").is_some() {
            return Ok(Some("the engine is Podman"));
        }
        Ok(None)
    }

    /// Pauses a container until its task in the cleanup log is run, or until dtool dies.
    ///
    /// Fails unless the backup involves the container.
    pub async fn pause_for_backup(
        &self,
        backup: &Cleared<BackupPlan>,
        container: &Container,
        cleanup_log: &CleanupLog,
    ) -> Result<()> {
        check_involved(backup, container)?;
        let id = &container.id;
        cleanup_log.add(self, CleanupTask::Unpause(id.clone()))?;

        self.wait_until_safe_to_pause(id).await?;
        let path = format!("/containers/{id}/pause");
        self.send_change(Method::POST, &path, &Value::Null).await?;
        Ok(())
    }

    /// Starts a container again that was stopped for a removal which then did not happen.
    pub async fn cancel_stop(&self, removal: &Cleared<Loss>) -> Result<()> {
        let path = format!("/containers/{}/start", removal.id);
        self.send_change(Method::POST, &path, &Value::Null).await?;
        Ok(())
    }

    /// Runs one of dtool's own commands that make a server save its memory to a file. Returns the
    /// command's output.
    ///
    /// Fails unless the backup involves the container.
    pub async fn exec_for_backup(
        &self,
        backup: &Cleared<BackupPlan>,
        container: &Container,
        argv: &[&str],
        env: &[String],
    ) -> Result<String> {
        check_involved(backup, container)?;
        self.exec_output(&container.id, argv, env).await
    }

    /// Has a Redis client, whose argv starts with `client`, send `INFO`. That changes nothing.
    pub async fn redis_info(
        &self,
        container: &Container,
        client: &[&str],
        env: &[String],
    ) -> Result<String> {
        let argv = [client, &["INFO"]].concat();
        self.exec_output(&container.id, &argv, env).await
    }
}

impl HelperContainers<'_> {
    /// Streams a volume, a data directory or a file as a tar archive.
    ///
    /// The archive has one top-level entry: `volume`, or the name of the directory or file. Fails
    /// unless the backup includes the asset.
    pub async fn download(
        &self,
        backup: &Cleared<BackupPlan>,
        asset: &Asset,
    ) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        if !backup.includes(asset) {
            return Err(not_in_backup_error(&asset.name));
        }
        if asset.kind == AssetKind::File {
            let (container, path) = asset.container_and_path();
            return Ok(Either::Left(self.engine.download(container, path).await?));
        }

        Ok(Either::Right(self.download_directory(asset).await?))
    }

    /// Like [`Self::download`], for a volume or data directory that is only to be looked at.
    pub async fn download_directory(
        &self,
        asset: &Asset,
    ) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let target = match asset.kind {
            AssetKind::Volume => MOUNT_POINT.into(),
            _ => Path::new(MOUNT_POINT).join(asset.path().file_name().unwrap_or_default()),
        };
        let target = target.to_string_lossy();
        let mount = HelperMount {
            target: &target,
            ..HelperMount::read_only(asset.kind, &asset.id)
        };
        let helper = self.create(mount).await?;
        self.engine.download(&helper, &target).await
    }
}

fn check_involved(backup: &BackupPlan, container: &Container) -> Result<()> {
    if !backup.involves(container) {
        return Err(not_in_backup_error(container.name()));
    }
    Ok(())
}

fn not_in_backup_error(name: &str) -> Error {
    Error::Denied(format!("{name} is not part of this backup"))
}
