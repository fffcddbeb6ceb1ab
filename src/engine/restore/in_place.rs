//! Rewrites the files of a volume or a data directory, which stays the same object.
//!
//! The daemon has no request that deletes a file. But before it extracts an entry of an archive, it
//! deletes whatever has that path, unless both are directories. So this needs no program in an image.

use std::io::{self, Cursor};
use std::path::{Path, PathBuf};

use hyper::Method;
use tar::EntryType;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::files::unterminated_tar;
use crate::base::{Error, Result, random_id};
use crate::effect::{AssetKind, Restore};
use crate::engine::cleanup::CleanupTask;
use crate::engine::create_request::volume_body;
use crate::engine::helper::{HelperContainers, HelperMount, TOP_DIR};
use crate::gate::Cleared;
use crate::trash::directory::{FileStat, tar_member};

/// The changes to the entries at the top of a volume.
pub struct Rewrite<Tar> {
    /// The entries to delete.
    pub obsolete: Vec<PathBuf>,
    /// The entries that `tar` has anew, with all that is below them.
    pub replaced: Vec<PathBuf>,
    /// Has its entries below [`TOP_DIR`].
    pub tar: Tar,
}

impl HelperContainers<'_> {
    /// No running container may mount the asset. If it is gone, it is created first.
    pub async fn rewrite(
        &self,
        restore: &Cleared<Restore>,
        rewrite: Rewrite<impl AsyncRead + Send + Sync + 'static>,
    ) -> Result<()> {
        let asset = &restore.asset;
        if asset.kind == AssetKind::DataDirectory {
            std::fs::create_dir_all(asset.path()).map_err(Error::failed)?;
        } else if self.engine.volume_if_any(&asset.id).await?.is_none() {
            let create_and_fill = async {
                let body = volume_body(&restore.settings);
                self.engine
                    .send_change(Method::POST, "/volumes/create", &body)
                    .await?;
                self.rewrite_existing(restore, rewrite).await
            };
            let rollback = CleanupTask::RemoveVolume(asset.id.clone());
            return self.with_rollback(rollback, create_and_fill).await;
        }
        self.rewrite_existing(restore, rewrite).await
    }

    async fn rewrite_existing(
        &self,
        restore: &Cleared<Restore>,
        rewrite: Rewrite<impl AsyncRead + Send + Sync + 'static>,
    ) -> Result<()> {
        let asset = &restore.asset;
        let helper = self
            .create(HelperMount::writable(asset.kind, &asset.id))
            .await?;
        let result = async {
            for name in &rewrite.obsolete {
                self.delete(&helper, name).await?;
            }
            // An empty file takes the place of each old directory, and so takes its content along.
            let placeholders = rewrite.replaced.iter().map(|name| {
                let path = Path::new(TOP_DIR).join(name);
                tar_member(EntryType::Regular, &path, &FileStat::default())
            });
            let prefix = unterminated_tar(placeholders).map_err(Error::failed)?;
            self.extract(&helper, Cursor::new(prefix).chain(rewrite.tar))
                .await
        }
        .await;
        self.run_cleanup_task(&CleanupTask::RemoveContainer(helper))
            .await;
        result
    }

    /// Sends a hard link to a file that does not exist. The daemon deletes the entry, and then fails.
    async fn delete(&self, helper: &str, name: &Path) -> Result<()> {
        let path = Path::new(TOP_DIR).join(name);
        let mut link = tar_member(EntryType::Link, &path, &FileStat::default());
        link.target = Path::new(TOP_DIR).join(random_id());
        let mut tar = tar::Builder::new(Vec::new());
        link.append_to(&mut tar, io::empty())
            .map_err(Error::failed)?;
        let tar = tar.into_inner().map_err(Error::failed)?;
        if let Err(error @ Error::Unreachable(_)) = self.extract(helper, Cursor::new(tar)).await {
            return Err(error);
        }

        let absolute = Path::new("/").join(path);
        match self
            .engine
            .stat(helper, &absolute.to_string_lossy())
            .await?
        {
            None => Ok(()),
            Some(_) => Err(Error::Failed(format!(
                "the engine did not delete {}",
                name.display()
            ))),
        }
    }

    async fn extract(
        &self,
        helper: &str,
        tar: impl AsyncRead + Send + Sync + 'static,
    ) -> Result<()> {
        let url = format!("/containers/{helper}/archive?path=/");
        self.engine.upload(Method::PUT, &url, tar).await.map(drop)
    }
}
