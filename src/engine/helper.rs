//! Helper containers, through which backup and restore reach volumes and host directories.
//!
//! The daemon reads and writes a volume only through a container. dtool therefore creates a
//! container from an empty image, with the volume mounted, and copies archives in or out. Such a
//! helper is never started. Only a *reader* is: it has one of the user's images, whose programs list
//! the volume's files. Each helper and its image are recorded in the cleanup log before they are
//! created, so they are removed even if dtool dies.

use hyper::Method;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::cleanup::{CleanupLog, CleanupTask};
use super::{Engine, MountedVolume, Query};
use crate::base::{Error, Json, Result, byte_prefix, random_id};
use crate::effect::{Asset, AssetKind};
use crate::model::{Container, Labels};

/// The start of the name of every helper container and helper image.
const NAME_PREFIX: &str = "dtool-helper";
/// The top directory in a volume's archive.
pub const TOP_DIR: &str = "volume";
/// Where a helper has its mount.
pub(super) const MOUNT_POINT: &str = "/volume";
const EMPTY_TAR: [u8; 1024] = [0; 1024];

/// Creates the helpers of one backup or restore. They share one image.
pub struct HelperContainers<'a> {
    pub(super) engine: &'a Engine,
    pub(super) cleanup_log: &'a CleanupLog,
    /// The image's name. It is imported when the first helper is needed.
    image: OnceCell<String>,
}

/// The one mount of a helper.
pub(super) struct HelperMount<'a> {
    /// A volume is mounted by its name, and anything else is bound from the host.
    pub kind: AssetKind,
    pub source: &'a str,
    pub target: &'a str,
    pub is_read_only: bool,
}

impl<'a> HelperMount<'a> {
    pub fn read_only(kind: AssetKind, source: &'a str) -> Self {
        Self {
            kind,
            source,
            target: MOUNT_POINT,
            is_read_only: true,
        }
    }

    pub fn writable(kind: AssetKind, source: &'a str) -> Self {
        Self {
            is_read_only: false,
            ..Self::read_only(kind, source)
        }
    }

    fn to_json(&self) -> Value {
        let mut mount = json!({
            "Type": "bind",
            "Source": self.source,
            "Target": self.target,
            "ReadOnly": self.is_read_only,
        });
        if self.kind == AssetKind::Volume {
            mount["Type"] = json!("volume");
            mount["VolumeOptions"] = json!({"NoCopy": true});
        }
        mount
    }
}

impl Engine {
    pub fn helper_containers<'a>(&'a self, cleanup_log: &'a CleanupLog) -> HelperContainers<'a> {
        HelperContainers {
            engine: self,
            cleanup_log,
            image: OnceCell::new(),
        }
    }
}

impl HelperContainers<'_> {
    /// Whether a container is the helper of any dtool process, and so is about to be removed.
    pub fn is_helper(container: &Container) -> bool {
        container.name().starts_with(NAME_PREFIX)
    }

    /// Removes the helpers and their image.
    pub async fn remove_all(self) {
        let removes_helper = |task: &CleanupTask| match task {
            CleanupTask::RemoveContainer(name) | CleanupTask::RemoveImage(name) => {
                name.starts_with(NAME_PREFIX)
            }
            CleanupTask::RemoveReader(_) => true,
            CleanupTask::Unpause(_) | CleanupTask::RemoveVolume(_) => false,
        };
        self.engine
            .run_cleanup(self.cleanup_log, removes_helper)
            .await;
    }

    /// Creates a helper and returns its name.
    pub(super) async fn create(&self, mount: HelperMount<'_>) -> Result<String> {
        let image = self.image.get_or_try_init(|| self.import_image()).await?;
        let config = json!({
            "Image": image,
            "Cmd": ["never-started"],
            "HostConfig": {
                "Mounts": [mount.to_json()],
                "NetworkMode": "none",
                "LogConfig": {"Type": "none"},
            },
        });

        self.create_container(&config, CleanupTask::RemoveContainer)
            .await
    }

    /// Starts a shell that does nothing, in a container that can only read the asset.
    pub async fn start_reader(&self, asset: &Asset, image: &str) -> Result<MountedVolume> {
        let config = json!({
            "Image": image,
            "Entrypoint": ["sh"],
            "User": "0:0",
            "WorkingDir": "/",
            "OpenStdin": true,
            "Healthcheck": {"Test": ["NONE"]},
            // An image that compose has built carries the label of its project.
            "Labels": {Labels::PROJECT: NAME_PREFIX},
            "HostConfig": {
                "Mounts": [HelperMount::read_only(asset.kind, &asset.id).to_json()],
                "NetworkMode": "none",
                "LogConfig": {"Type": "none"},
                "ReadonlyRootfs": true,
                "CapDrop": ["ALL"],
                "CapAdd": ["DAC_OVERRIDE"],
            },
        });
        let container = self
            .create_container(&config, CleanupTask::RemoveReader)
            .await?;
        let path = format!("/containers/{container}/start");
        self.engine
            .send_change(Method::POST, &path, &Value::Null)
            .await?;
        Ok(MountedVolume {
            container,
            dir: MOUNT_POINT.into(),
        })
    }

    async fn create_container(
        &self,
        config: &Value,
        removal: fn(String) -> CleanupTask,
    ) -> Result<String> {
        let name = format!("{NAME_PREFIX}-{}", byte_prefix(&random_id(), 12));
        self.cleanup_log.add(self.engine, removal(name.clone()))?;

        let url = Query::default()
            .with("name", &name)
            .append_to("/containers/create");
        self.engine.send_change(Method::POST, &url, config).await?;
        Ok(name)
    }

    /// Imports an empty image and returns its name.
    async fn import_image(&self) -> Result<String> {
        let name = format!("{NAME_PREFIX}:{}", byte_prefix(&random_id(), 12));
        self.cleanup_log
            .add(self.engine, CleanupTask::RemoveImage(name.clone()))?;

        // The commit message gives the image an ID of its own.
        let url = Query::default()
            .with("fromSrc", "-")
            .with("repo", &name)
            .with("message", &name)
            .append_to("/images/create");
        let response = self
            .engine
            .upload(Method::POST, &url, &EMPTY_TAR[..])
            .await?;

        let messages = serde_json::Deserializer::from_slice(&response).into_iter::<Value>();
        for message in messages.flatten() {
            if let Some(error) = message.get("errorDetail") {
                return Err(Error::Failed(error["message"].text()));
            }
        }
        Ok(name)
    }
}
