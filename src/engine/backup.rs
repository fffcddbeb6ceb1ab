//! Gets at data in order to keep it. The engine reads and writes a volume only through a container,
//! so dtool makes one from an empty image, and never starts it.

use std::path::Path;

use hyper::Method;
use serde_json::{Value, json};
use tokio::io::AsyncRead;

use super::cleanup::{CleanupLog, CleanupTask};
use super::{Engine, Query, segment};
use crate::base::{Error, Json, Result, byte_prefix, random_id};
use crate::effect::{Asset, AssetKind, BackupPlan, Loss};
use crate::gate::Cleared;
use crate::model::Container;

const HELPER: &str = "dtool-helper";
/// Where a helper has its mount, and so the top folder of a volume's archive.
pub(super) const MOUNT_POINT: &str = "/volume";
const EMPTY_TAR: [u8; 1024] = [0; 1024];

/// Makes the helpers of one piece of work from one image.
pub struct HelperContainers<'a> {
    pub(super) engine: &'a Engine,
    pub(super) chores: &'a CleanupLog,
    image: tokio::sync::OnceCell<String>,
}

impl Engine {
    pub fn helper_containers<'a>(&'a self, chores: &'a CleanupLog) -> HelperContainers<'a> {
        HelperContainers {
            engine: self,
            chores,
            image: Default::default(),
        }
    }

    /// All that the engine says of an object.
    pub async fn inspect_json(&self, asset: &Asset) -> Result<Value> {
        let id = segment(&asset.id);
        match asset.kind {
            AssetKind::Container => self.json(&format!("/containers/{}/json", id?)).await,
            AssetKind::Network => self.json(&format!("/networks/{}", id?)).await,
            AssetKind::Volume => self.json(&format!("/volumes/{}", id?)).await,
            AssetKind::Folder | AssetKind::DataFolder | AssetKind::File => Ok(Value::Null),
        }
    }

    /// Why what this engine hands out cannot be put back as it was, if so.
    pub async fn backup_obstacle(&self) -> Result<Option<&'static str>> {
        let info = self.json("/info").await?;
        Ok(
            if info["SecurityOptions"]
                .items()
                .any(|it| it == "name=userns")
            {
                // An archive then has other owners coming out than it may have going in.
                Some("the engine remaps users")
            } else {
                // It lays out an archive in its own way, and writes to no volume of a container that has not started.
                info.get("BuildahVersion").map(|_| "the engine is Podman")
            },
        )
    }

    /// Pauses a container until the chore is discharged, or dtool is gone.
    ///
    /// Fails unless the backup involves the container.
    pub async fn pause_for_backup(
        &self,
        backup: &Cleared<BackupPlan>,
        container: &Container,
        chores: &CleanupLog,
    ) -> Result<()> {
        let id = involved_id(backup, container)?;
        chores.add(self, CleanupTask::Unpause(id.into()))?;
        self.await_lull(id).await?;
        let path = format!("/containers/{id}/pause");
        self.order(Method::POST, &path, &Value::Null)
            .await
            .map(drop)
    }

    /// For a container that was stopped for a removal which then did not happen.
    pub async fn cancel_stop(&self, removal: &Cleared<Loss>) -> Result<()> {
        let path = format!("/containers/{}/start", removal.id);
        self.order(Method::POST, &path, &Value::Null)
            .await
            .map(drop)
    }

    /// Runs one of dtool's own commands that get a server's memory into a file. Returns what it printed.
    ///
    /// Fails unless the backup involves the container.
    pub async fn exec_for_backup(
        &self,
        backup: &Cleared<BackupPlan>,
        container: &Container,
        argv: &[&str],
        env: &[String],
    ) -> Result<String> {
        let id = involved_id(backup, container)?;
        self.printed_inside(id, argv, env).await
    }
}

impl HelperContainers<'_> {
    /// A volume, a data folder or a file as a tar, whose one top entry is `volume` or has the name of that folder or file.
    pub async fn download(
        &self,
        backup: &Cleared<BackupPlan>,
        asset: &Asset,
    ) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        if !backup.includes(asset) {
            return Err(not_in_backup(&asset.name));
        }
        if asset.kind == AssetKind::File {
            let (container, path) = asset.container_and_path();
            return self.engine.download(container, path).await;
        }
        let target = match asset.kind {
            AssetKind::Volume => MOUNT_POINT.into(),
            _ => Path::new(MOUNT_POINT).join(asset.path().file_name().unwrap_or_default()),
        };
        let target = target.to_string_lossy();
        let helper = self.helper(asset.kind, &asset.id, &target, true).await?;
        self.engine.download(&helper, &target).await
    }

    /// Whether a container is the helper of some dtool, and so is about to go.
    pub fn is_helper(container: &crate::model::Container) -> bool {
        container.name().starts_with(HELPER)
    }

    /// Removes the helpers and their image.
    pub async fn remove_all(self) {
        let is_own = |chore: &CleanupTask| matches!(chore, CleanupTask::RemoveContainer(name) | CleanupTask::RemoveImage(name) if name.starts_with(HELPER));
        self.engine.run_cleanup(self.chores, is_own).await;
    }

    pub(super) async fn helper(
        &self,
        kind: AssetKind,
        source: &str,
        target: &str,
        is_read_only: bool,
    ) -> Result<String> {
        let image = self.image.get_or_try_init(|| self.import()).await?;
        let mut mount =
            json!({"Type": "bind", "Source": source, "Target": target, "ReadOnly": is_read_only});
        if kind == AssetKind::Volume {
            (mount["Type"], mount["VolumeOptions"]) = (json!("volume"), json!({"NoCopy": true}));
        }
        let host = json!({"Mounts": [mount], "NetworkMode": "none", "LogConfig": {"Type": "none"}});
        let config = json!({"Image": image, "Cmd": ["never-started"], "HostConfig": host});
        let name = format!("{HELPER}-{}", byte_prefix(&random_id(), 12));
        self.chores
            .add(self.engine, CleanupTask::RemoveContainer(name.clone()))?;
        let path = Query::default()
            .with("name", &name)
            .on("/containers/create");
        self.engine.order(Method::POST, &path, &config).await?;
        Ok(name)
    }

    async fn import(&self) -> Result<String> {
        let name = format!("{HELPER}:{}", byte_prefix(&random_id(), 12));
        self.chores
            .add(self.engine, CleanupTask::RemoveImage(name.clone()))?;
        // The message gives it an ID of its own.
        let query = Query::default()
            .with("fromSrc", "-")
            .with("repo", &name)
            .with("message", &name);
        let path = query.on("/images/create");
        let said = self
            .engine
            .upload(Method::POST, &path, &EMPTY_TAR[..])
            .await?;
        let mut messages = serde_json::Deserializer::from_slice(&said)
            .into_iter::<Value>()
            .flatten();
        match messages.find(|it| it.get("errorDetail").is_some()) {
            Some(failure) => Err(Error::Failed(failure["errorDetail"]["message"].text())),
            None => Ok(name),
        }
    }
}

fn involved_id<'a>(backup: &BackupPlan, container: &'a Container) -> Result<&'a str> {
    if !backup.involves(container) {
        return Err(not_in_backup(container.name()));
    }
    Ok(&container.id)
}

fn not_in_backup(name: &str) -> Error {
    Error::Denied(format!("{name} is no part of this backup"))
}
