//! Makes kept objects again. One that cannot be given all of its files is taken away, even if dtool dies.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use hyper::Method;
use serde_json::{Value, json};
use tar::EntryType;
use tokio::io::AsyncReadExt;

use super::archive::is_gone;
use super::backup::{HelperContainers, MOUNT_POINT};
use super::cleanup::CleanupTask;
use super::create_request::CreateRequest;
use super::{Engine, Query, create_request, parse, segment};
use crate::base::{Error, Json, Result, byte_prefix, random_id};
use crate::effect::{Asset, AssetKind, Restore};
use crate::gate::Cleared;
use crate::model::Container;
use crate::trash::directory::FileStat;
use crate::trash::directory::owners::Owners;
use crate::trash::{TarMember, in_one_member};

impl HelperContainers<'_> {
    /// Returns whether it has the addresses that it had.
    pub async fn restore_network(&self, revival: Cleared<Restore>) -> Result<bool> {
        let (engine, mut create) = (self.engine, create_request::network(&revival.settings));
        let mut has_addresses = true;
        let made = match engine
            .order(Method::POST, "/networks/create", &create)
            .await
        {
            // Another network may have been given its subnet.
            Err(Error::Failed(_)) if create["IPAM"].is_object() => {
                (create["IPAM"]["Config"], has_addresses) = (Value::Null, false);
                engine
                    .order(Method::POST, "/networks/create", &create)
                    .await
            }
            made => made,
        };
        engine
            .rejoin(&revival.asset, &parse(&made?)?["Id"].text())
            .await?;
        Ok(has_addresses)
    }

    pub async fn restore_volume(
        &self,
        revival: Cleared<Restore>,
        content: Option<&Path>,
    ) -> Result<()> {
        let (engine, name) = (self.engine, &revival.asset.id);
        // The engine would hand back the one that exists.
        if engine.volume_if_any(name).await?.is_some() {
            return Err(Error::failed("its name is taken"));
        }
        let work = async {
            engine
                .order(
                    Method::POST,
                    "/volumes/create",
                    &create_request::volume(&revival.settings),
                )
                .await?;
            let Some(content) = content else {
                return Ok(());
            };
            let helper = self
                .helper(AssetKind::Volume, name, MOUNT_POINT, false)
                .await?;
            // At the top, or the volume's own folder would not get its owner and mode.
            let put = engine.put(&helper, "/", Vec::new(), content).await;
            engine
                .run_cleanup(self.chores, |it| {
                    *it == CleanupTask::RemoveContainer(helper.clone())
                })
                .await;
            put
        };
        self.whole_or_not(CleanupTask::RemoveVolume(name.clone()), work)
            .await
    }

    /// The engine deletes a folder to make way for a file, and that file to make way for the folder in the archive.
    pub async fn restore_data_dir(&self, revival: Cleared<Restore>, content: &Path) -> Result<()> {
        let path = revival.asset.path();
        let (parent, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(Error::failed("it is not a directory"))?;
        let file = empty_member(EntryType::Regular, name.as_ref(), &FileStat::default());
        let clearing = archive_of([file])
            .and_then(|it| in_one_member(&it))
            .map_err(Error::failed)?;
        let helper = self
            .helper(
                AssetKind::DataFolder,
                &parent.to_string_lossy(),
                MOUNT_POINT,
                false,
            )
            .await?;
        self.engine
            .put(&helper, MOUNT_POINT, clearing, content)
            .await
    }

    pub async fn restore_file(&self, revival: Cleared<Restore>, content: &Path) -> Result<()> {
        let (container, path) = revival.asset.container_and_path();
        let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
        let container = segment(container)?;
        self.engine
            .put(&container, &folder.to_string_lossy(), Vec::new(), content)
            .await
    }

    /// Gives files and folders below `root` the owner and mode of their stamps, which only root can, and the engine is root.
    /// The engine replaces any file that it unpacks, so a file gets its owner through a passing hard link in `root`.
    pub async fn set_owners(
        &self,
        restore: &Cleared<Restore>,
        root: &Path,
        owners: &Owners,
    ) -> Result<()> {
        if owners.is_empty() {
            return Ok(());
        }
        if !owners
            .keys()
            .all(|path| restore.may_touch(&root.join(path)))
        {
            return Err(Error::Denied("a file is no part of this undo".into()));
        }
        let mut owners = owners.clone();
        if self.engine.is_rootless().await? {
            owners.values_mut().try_for_each(map_to_rootless)?;
        }
        let link = format!(".dtool-{}", byte_prefix(&random_id(), 6));
        let tar = owners_archive(&owners, &link).map_err(Error::failed)?;
        let source = root.to_string_lossy();
        let helper = self
            .helper(AssetKind::Folder, &source, MOUNT_POINT, false)
            .await?;
        let path = format!("/containers/{helper}/archive?path=/&noOverwriteDirNonDir=1");
        let uploaded = self
            .engine
            .upload(Method::PUT, &path, Cursor::new(tar))
            .await;
        let _ = std::fs::remove_file(root.join(link));
        uploaded.map(drop)
    }

    /// See [`CreateRequest::of`] for `names`. `archives` are unpacked in it, each in its folder.
    pub async fn restore_container(
        &self,
        revival: &Cleared<Restore>,
        names: &BTreeMap<String, String>,
        archives: &[(PathBuf, PathBuf)],
    ) -> Result<()> {
        let engine = self.engine;
        if revival.starts || !archives.is_empty() {
            self.check_sources(&CreateRequest::container_in(&revival.settings))
                .await?;
        }
        let blueprint = CreateRequest::of(&revival.settings, names, engine.api_version().await?);
        let path = Query::default()
            .with("name", &revival.asset.name)
            .on("/containers/create");
        let id = parse(&engine.order(Method::POST, &path, &blueprint.create).await?)?["Id"].text();
        let work = async {
            for (network, endpoint) in blueprint.connections {
                engine.connect(&id, &network, endpoint).await?;
            }
            for (folder, archive) in archives {
                engine
                    .put(&id, &folder.to_string_lossy(), Vec::new(), archive)
                    .await?;
            }
            Ok(())
        };
        self.whole_or_not(CleanupTask::RemoveContainer(id.clone()), work)
            .await
    }

    /// The engine would make an empty folder for a bind's source that is gone, also in the place of a file.
    async fn check_sources(&self, container: &Container) -> Result<()> {
        let binds = container.mounts.iter().filter(|mount| mount.is_bind());
        for bind in binds.filter(|bind| is_gone(bind.source.as_ref())) {
            // The engine may see paths that dtool does not, and makes no helper for one that it lacks too.
            let probe = self.helper(AssetKind::Folder, &bind.source, MOUNT_POINT, true);
            if let Err(Error::Failed(_)) = probe.await {
                return Err(Error::Failed(format!(
                    "it mounts {}, which is gone; put that back, and undo again",
                    bind.source
                )));
            }
        }
        Ok(())
    }

    async fn whole_or_not(
        &self,
        removal: CleanupTask,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        self.chores.add(self.engine, removal.clone())?;
        let result = work.await;
        match result {
            Ok(()) => self.chores.strike(&removal)?,
            Err(_) => {
                self.engine
                    .run_cleanup(self.chores, |it| *it == removal)
                    .await;
            }
        }
        result
    }
}

impl Engine {
    /// Runs one of dtool's own commands in a container that is back. Returns what it printed.
    pub async fn exec_in_restored(
        &self,
        revival: &Cleared<Restore>,
        argv: &[&str],
    ) -> Result<String> {
        self.printed_inside(&segment(&revival.asset.name)?, argv, &[])
            .await
    }

    async fn is_rootless(&self) -> Result<bool> {
        let info = self.json("/info").await?;
        Ok(info["SecurityOptions"]
            .items()
            .any(|option| option == "name=rootless"))
    }

    pub async fn start_restored(&self, revival: &Cleared<Restore>) -> Result<()> {
        let path = format!("/containers/{}/start", segment(&revival.asset.name)?);
        self.order(Method::POST, &path, &Value::Null)
            .await
            .map(drop)
    }

    /// Sends `before` and then the file. The engine takes a tar under gzip as it is.
    async fn put(
        &self,
        container: &str,
        folder: &str,
        before: Vec<u8>,
        content: &Path,
    ) -> Result<()> {
        let content = tokio::fs::File::open(content)
            .await
            .map_err(Error::failed)?;
        let path = Query::default()
            .with("path", folder)
            .on(&format!("/containers/{container}/archive"));
        self.upload(Method::PUT, &path, Cursor::new(before).chain(content))
            .await
            .map(drop)
    }

    async fn connect(&self, container: &str, network: &str, endpoint: Value) -> Result<()> {
        let path = format!("/networks/{}/connect", segment(network)?);
        let request = json!({"Container": container, "EndpointConfig": endpoint});
        self.order(Method::POST, &path, &request).await.map(drop)
    }

    /// A stopped container knows its network by the old ID, and would not start.
    async fn rejoin(&self, network: &Asset, new_id: &str) -> Result<()> {
        for member in self.containers(&Query::all()).await? {
            let attachment = member.network_settings.networks.get(&network.name);
            if attachment.is_some_and(|it| it.network_id == network.id) {
                let old = self
                    .json(&format!("/containers/{}/json", member.id))
                    .await?;
                let (path, request) = (
                    format!("/networks/{new_id}/disconnect"),
                    json!({"Container": member.id}),
                );
                self.order(Method::POST, &path, &request).await?;
                self.connect(
                    &member.id,
                    &network.name,
                    create_request::endpoint(&old, &network.name),
                )
                .await?;
            }
        }
        Ok(())
    }
}

/// To a rootless engine, its user is root. dtool does not know how it maps the other users.
fn map_to_rootless(stamp: &mut FileStat) -> Result<()> {
    if stamp.uid != rustix::process::geteuid().as_raw() {
        return Err(Error::failed("the engine is rootless"));
    }
    stamp.uid = 0;
    stamp.gid = 0;
    Ok(())
}

fn owners_archive(owners: &Owners, link: &str) -> std::io::Result<Vec<u8>> {
    let top = Path::new(MOUNT_POINT.trim_start_matches('/'));
    archive_of(owners.iter().map(|(path, stamp)| {
        if stamp.is_folder() {
            return empty_member(EntryType::Directory, &top.join(path), stamp);
        }
        let mut member = empty_member(EntryType::Link, &top.join(link), stamp);
        member.target = top.join(path);
        member.set_modified(stamp.modified.max(0).cast_unsigned());
        member
    }))
}

fn empty_member(kind: EntryType, path: &Path, stamp: &FileStat) -> TarMember {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(stamp.mode & 0o7777);
    header.set_uid(stamp.uid.into());
    header.set_gid(stamp.gid.into());
    header.set_mtime(crate::base::time::now().cast_unsigned());
    header.set_size(0);
    TarMember::new(header, path)
}

/// Without a tar's end, so that another archive can follow.
fn archive_of(members: impl IntoIterator<Item = TarMember>) -> std::io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for member in members {
        member.append_to(&mut tar, std::io::empty())?;
    }
    Ok(tar.get_ref().clone())
}
