//! Restores files, directories and their owners by having the daemon extract tar archives.
//!
//! The daemon runs as root, so it can write files and set owners that dtool's user cannot.

use std::io::{self, Cursor};
use std::path::Path;

use hyper::Method;
use tar::EntryType;
use tokio::io::AsyncReadExt;

use crate::base::{Error, Json, Result, byte_prefix, random_id};
use crate::effect::{AssetKind, Restore};
use crate::engine::helper::{HelperContainers, HelperMount, MOUNT_POINT, TOP_DIR};
use crate::engine::{Engine, Query, path_segment};
use crate::gate::Cleared;
use crate::trash::directory::owners::Owners;
use crate::trash::directory::{FileStat, tar_member};
use crate::trash::{TarMember, gzip_member};

impl HelperContainers<'_> {
    /// Replaces a database's data directory on the host with the one in `archive`.
    ///
    /// The upload starts with an empty file of the directory's name. The daemon deletes the old
    /// directory to make way for that file, and then the file to make way for the archived directory.
    pub async fn restore_data_dir(&self, restore: Cleared<Restore>, archive: &Path) -> Result<()> {
        let path = restore.asset.path();
        let (parent, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(Error::failed("it is not a directory"))?;

        let empty_file = tar_member(EntryType::Regular, name.as_ref(), &FileStat::default());
        let prefix_tar = unterminated_tar([empty_file]).map_err(Error::failed)?;
        let prefix = gzip_member(&prefix_tar).map_err(Error::failed)?;

        let parent = parent.to_string_lossy();
        let helper = self
            .create(HelperMount::writable(AssetKind::DataDirectory, &parent))
            .await?;
        self.engine
            .extract_with_prefix(&helper, MOUNT_POINT, prefix, archive)
            .await
    }

    /// Puts one file back into its container.
    pub async fn restore_file(&self, restore: Cleared<Restore>, archive: &Path) -> Result<()> {
        let (container, path) = restore.asset.container_and_path();
        let dir = Path::new(path).parent().unwrap_or(Path::new("/"));
        let container = path_segment(container)?;
        self.engine
            .extract_archive(&container, &dir.to_string_lossy(), archive)
            .await
    }

    /// Gives files and directories below `root` the owner and mode that `owners` records for them.
    ///
    /// The daemon replaces any file that it extracts. To keep a file's content, the archive holds a
    /// temporary hard link to it, in `root`, and the daemon sets the owner through that link.
    ///
    /// Fails unless the restore covers every path.
    pub async fn set_owners(
        &self,
        restore: &Cleared<Restore>,
        root: &Path,
        owners: &Owners,
    ) -> Result<()> {
        if owners.is_empty() {
            return Ok(());
        }
        let covers_all = owners
            .keys()
            .all(|path| restore.may_touch(&root.join(path)));
        if !covers_all {
            return Err(Error::Denied("a file is not part of this undo".into()));
        }

        let mut owners = owners.clone();
        if self.engine.is_rootless().await? {
            for stat in owners.values_mut() {
                map_to_rootless(stat)?;
            }
        }
        let link_name = format!(".dtool-{}", byte_prefix(&random_id(), 6));
        let tar = owners_tar(&owners, &link_name).map_err(Error::failed)?;

        let source = root.to_string_lossy();
        let helper = self
            .create(HelperMount::writable(AssetKind::Directory, &source))
            .await?;
        let url = format!("/containers/{helper}/archive?path=/&noOverwriteDirNonDir=1");
        let uploaded = self
            .engine
            .upload(Method::PUT, &url, Cursor::new(tar))
            .await;

        let _ = std::fs::remove_file(root.join(link_name));
        uploaded.map(drop)
    }
}

impl Engine {
    /// Extracts an archive file into a directory of a container. The daemon accepts gzip as it is.
    pub(super) async fn extract_archive(
        &self,
        container: &str,
        dir: &str,
        archive: &Path,
    ) -> Result<()> {
        self.extract_with_prefix(container, dir, Vec::new(), archive)
            .await
    }

    /// Like [`Self::extract_archive`], but sends the bytes of `prefix` ahead of the file.
    async fn extract_with_prefix(
        &self,
        container: &str,
        dir: &str,
        prefix: Vec<u8>,
        archive: &Path,
    ) -> Result<()> {
        let archive = tokio::fs::File::open(archive)
            .await
            .map_err(Error::failed)?;
        let endpoint = format!("/containers/{container}/archive");
        let url = Query::default().with("path", dir).append_to(&endpoint);
        self.upload(Method::PUT, &url, Cursor::new(prefix).chain(archive))
            .await?;
        Ok(())
    }

    async fn is_rootless(&self) -> Result<bool> {
        let info = self.json("/info").await?;
        let mut options = info["SecurityOptions"].items();
        Ok(options.any(|option| option == "name=rootless"))
    }
}

/// Translates an owner for a rootless daemon, which sees its own user as root.
///
/// Fails for any other user, because dtool does not know how the daemon maps those.
fn map_to_rootless(stat: &mut FileStat) -> Result<()> {
    if stat.uid != rustix::process::geteuid().as_raw() {
        return Err(Error::failed("the engine is rootless"));
    }
    stat.uid = 0;
    stat.gid = 0;
    Ok(())
}

/// Returns an archive with an entry for each directory, and a hard link named `link_name` to each file.
fn owners_tar(owners: &Owners, link_name: &str) -> io::Result<Vec<u8>> {
    let top_dir = Path::new(TOP_DIR);
    let members = owners.iter().map(|(path, stat)| {
        if stat.is_dir() {
            return tar_member(EntryType::Directory, &top_dir.join(path), stat);
        }
        let mut link = tar_member(EntryType::Link, &top_dir.join(link_name), stat);
        link.target = top_dir.join(path);
        link
    });
    unterminated_tar(members)
}

/// Returns a tar archive without its end marker, so that another archive can follow it.
pub(super) fn unterminated_tar(
    members: impl IntoIterator<Item = TarMember>,
) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for member in members {
        member.append_to(&mut tar, io::empty())?;
    }
    Ok(tar.get_ref().clone())
}
