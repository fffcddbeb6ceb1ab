//! Makes kept objects again. One that cannot be given all of its files is taken away, even if dtool dies.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::Path;

use hyper::Method;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::blueprint::{self, Blueprint};
use super::chores::Chore;
use super::salvage::{MOUNT_POINT, Porter};
use super::{Engine, Query, parse, segment};
use crate::base::{Error, Json, Result};
use crate::effect::{Asset, AssetKind, Revival};
use crate::gate::Cleared;
use crate::trash::folder::Stamp;
use crate::trash::{TarMember, in_one_member};

impl Porter<'_> {
    /// Returns whether it has the addresses that it had.
    pub async fn revive_network(&self, revival: Cleared<Revival>) -> Result<bool> {
        let (engine, mut create) = (self.engine, blueprint::network(&revival.settings));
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

    pub async fn revive_volume(
        &self,
        revival: Cleared<Revival>,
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
                    &blueprint::volume(&revival.settings),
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
                .discharge(self.chores, |it| {
                    *it == Chore::RemoveContainer(helper.clone())
                })
                .await;
            put
        };
        self.whole_or_not(Chore::RemoveVolume(name.clone()), work)
            .await
    }

    /// The engine deletes a folder to make way for a file, and that file to make way for the folder in the archive.
    pub async fn revive_data_folder(
        &self,
        revival: Cleared<Revival>,
        content: &Path,
    ) -> Result<()> {
        let path = revival.asset.path();
        let (parent, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(Error::failed("it is no folder"))?;
        let file = Stamp {
            mode: 0o600,
            ..Stamp::default()
        };
        let clearing = empty_members([(name.as_ref(), file)])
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

    /// Only root can give folders back to their owner, and the engine is root. The paths are from `root`.
    pub async fn reclaim(
        &self,
        _: &Cleared<Revival>,
        root: &Path,
        folders: &[(&Path, Stamp)],
    ) -> Result<()> {
        let placed = Vec::from_iter(
            folders
                .iter()
                .map(|(path, it)| (Path::new(&MOUNT_POINT[1..]).join(path), *it)),
        );
        let tar = empty_members(placed.iter().map(|(path, it)| (path.as_path(), *it)))
            .map_err(Error::failed)?;
        let helper = self
            .helper(
                AssetKind::Folder,
                &root.to_string_lossy(),
                MOUNT_POINT,
                false,
            )
            .await?;
        let path = format!("/containers/{helper}/archive?path=/&noOverwriteDirNonDir=1");
        self.engine
            .upload(Method::PUT, &path, Cursor::new(tar))
            .await
            .map(drop)
    }

    /// See [`Blueprint::of`] for `names`.
    pub async fn revive_container(
        &self,
        revival: &Cleared<Revival>,
        names: &BTreeMap<String, String>,
        content: Option<&Path>,
    ) -> Result<()> {
        let (
            engine,
            Blueprint {
                create,
                connections,
            },
        ) = (self.engine, Blueprint::of(&revival.settings, names));
        let path = Query::default()
            .with("name", &revival.asset.name)
            .on("/containers/create");
        let id = parse(&engine.order(Method::POST, &path, &create).await?)?["Id"].text();
        let work = async {
            for (network, endpoint) in connections {
                engine.connect(&id, &network, endpoint).await?;
            }
            match content {
                Some(content) => engine.put(&id, "/", Vec::new(), content).await,
                None => Ok(()),
            }
        };
        self.whole_or_not(Chore::RemoveContainer(id.clone()), work)
            .await
    }

    async fn whole_or_not(
        &self,
        removal: Chore,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        self.chores.add(self.engine, removal.clone())?;
        let result = work.await;
        match result {
            Ok(()) => self.chores.strike(&removal)?,
            Err(_) => {
                self.engine
                    .discharge(self.chores, |it| *it == removal)
                    .await;
            }
        }
        result
    }
}

impl Engine {
    pub async fn start_revived(&self, revival: Cleared<Revival>) -> Result<()> {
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
                    blueprint::endpoint(&old, &network.name),
                )
                .await?;
            }
        }
        Ok(())
    }
}

/// The start of a tar, with folders and empty files.
fn empty_members<'a>(
    members: impl IntoIterator<Item = (&'a Path, Stamp)>,
) -> std::io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, stamp) in members {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(if stamp.is_folder() {
            tar::EntryType::Directory
        } else {
            tar::EntryType::Regular
        });
        header.set_mode(stamp.mode & 0o7777);
        header.set_uid(stamp.uid.into());
        header.set_gid(stamp.gid.into());
        header.set_mtime(crate::base::time::now().cast_unsigned());
        header.set_size(0);
        TarMember::new(header, path).append_to(&mut tar, std::io::empty())?;
    }
    Ok(tar.get_ref().clone())
}
