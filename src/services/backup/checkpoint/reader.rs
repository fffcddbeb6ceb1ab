//! Finds the cheapest way to list and read the files of a volume or of a database's data directory.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tokio_util::io::SyncIoBridge;

use crate::base::{Error, Result, resolve_links, run_blocking};
use crate::effect::{Asset, AssetKind, is_mount_of};
use crate::engine::{HelperContainers, MountedVolume, Query};
use crate::model::{Container, ContainerSummary, Labels, Mount, Volume};
use crate::services::backup::BackupContext;
use crate::services::backup::data_locations::readable_host_path;
use crate::services::backup::listing_thread::on_listing_thread;
use crate::trash::directory::Scan;

/// How many images are tried for a helper, each at the cost of starting a container.
const MAX_IMAGES: usize = 3;
const READ_BUFFER_BYTES: usize = 256 << 10;

/// The ways to a volume's files, from the fastest to the slowest.
#[derive(Clone)]
pub(super) enum Access {
    /// dtool opens them itself.
    Disk(PathBuf),
    /// Programs read them in a container that is running anyway.
    Container(MountedVolume),
    /// Programs read them in a helper container, which has this image.
    Helper(MountedVolume, String),
    /// The engine sends all of them, each time.
    Archive,
}

/// A volume or data directory that exists, with the containers that are using it.
pub struct VolumeReader<'a> {
    ctx: BackupContext<'a>,
    helpers: &'a HelperContainers<'a>,
    pub asset: Asset,
    volume: Option<Volume>,
    /// The containers that mount it and are running or paused.
    users: Vec<Container>,
    /// An image that was able to read it before.
    known_image: Option<String>,
    pub(super) access: Access,
}

impl<'a> VolumeReader<'a> {
    /// Returns `None` if the asset does not exist. [`Self::first_scan`] must come next.
    ///
    /// `running` lists the engine's running containers.
    pub async fn find(
        ctx: BackupContext<'a>,
        helpers: &'a HelperContainers<'a>,
        asset: &Asset,
        running: &[ContainerSummary],
        known_image: Option<String>,
    ) -> Result<Option<Self>> {
        let volume = match asset.kind {
            AssetKind::Volume => ctx.engine.volume_if_any(&asset.id).await?,
            _ => None,
        };
        let is_existing_dir = asset.kind == AssetKind::DataDirectory && asset.path().is_dir();
        if volume.is_none() && !is_existing_dir {
            return Ok(None);
        }
        let users: Vec<&ContainerSummary> = running
            .iter()
            .filter(|listed| mounts(listed, asset))
            .collect();
        Ok(Some(Self {
            ctx,
            helpers,
            asset: asset.clone(),
            volume,
            users: ctx.engine.inspect_containers(users).await?,
            known_image,
            access: Access::Archive,
        }))
    }

    /// Returns the containers that can write to it now.
    pub fn writers(&self) -> impl Iterator<Item = &Container> {
        self.users.iter().filter(|container| {
            let mut mounts = container.mounts.iter();
            container.state.status == "running"
                && mounts.any(|mount| mount.writable && is_mount_of(mount, &self.asset))
        })
    }

    /// Picks the first way that works. Returns its scan, or `None` if only the whole archive is left.
    pub(super) async fn first_scan(&mut self) -> Result<Option<Scan>> {
        // Another user may see other owners than the engine does, as with a rootless one.
        let dir = readable_host_path(self.ctx.engine, &self.asset, self.volume.as_ref());
        let dir = dir.filter(|_| rustix::process::geteuid().is_root());
        let mut candidates: Vec<Access> = dir.into_iter().map(Access::Disk).collect();
        let mounted = self
            .users
            .iter()
            .filter_map(|user| whole_mount(user, &self.asset));
        candidates.extend(mounted.map(Access::Container));
        for access in candidates {
            if let Some(scan) = self.try_access(access).await? {
                return Ok(Some(scan));
            }
        }
        self.switch_to_helper().await
    }

    /// Picks a way that needs none of the volume's own containers. Returns as [`Self::first_scan`] does.
    pub(super) async fn switch_to_helper(&mut self) -> Result<Option<Scan>> {
        for image in self.candidate_images().await? {
            let helper = match self.helpers.start_reader(&self.asset, &image).await {
                Err(Error::Failed(_) | Error::NotFound(_)) => continue,
                result => result?,
            };
            if let Some(scan) = self.try_access(Access::Helper(helper, image)).await? {
                return Ok(Some(scan));
            }
        }
        self.access = Access::Archive;
        Ok(None)
    }

    async fn try_access(&mut self, access: Access) -> Result<Option<Scan>> {
        self.access = access;
        match self.scan().await {
            Err(Error::Failed(_) | Error::NotFound(_)) => Ok(None),
            result => result,
        }
    }

    /// Returns the images of the containers that use the asset, and then those of their project.
    async fn candidate_images(&self) -> Result<Vec<String>> {
        let all = self.ctx.engine.containers(&Query::all()).await?;
        let users: Vec<&ContainerSummary> = all
            .iter()
            .filter(|listed| mounts(listed, &self.asset))
            .collect();
        let volume_project = self
            .volume
            .as_ref()
            .and_then(|volume| volume.labels.project());
        let project = volume_project.or(users.iter().find_map(|user| user.labels.project()));
        let siblings = all
            .iter()
            .filter(|listed| project.is_some() && listed.labels.get(Labels::PROJECT) == project);

        let mut candidates: Vec<String> = self.known_image.iter().cloned().collect();
        let containers = users.into_iter().chain(siblings);
        candidates.extend(containers.map(|listed| listed.image_id.clone()));
        if let Some(project) = self.ctx.project {
            candidates.extend(project.services().map(|(name, _)| project.image(name)));
        }

        let mut images = Vec::new();
        for image in candidates {
            if !images.contains(&image) && images.len() < MAX_IMAGES {
                images.push(image);
            }
        }
        Ok(images)
    }

    /// Returns an image that can read the asset, if one is known.
    pub(super) fn image(&self) -> Option<String> {
        match &self.access {
            Access::Helper(_, image) => Some(image.clone()),
            Access::Container(mounted) => {
                let user = self.users.iter().find(|user| user.id == mounted.container);
                user.map(|user| user.image.clone())
            }
            Access::Disk(_) | Access::Archive => None,
        }
    }

    /// Returns `None` where listing the files costs as much as reading them.
    pub(super) async fn scan(&self) -> Result<Option<Scan>> {
        let scan = match &self.access {
            Access::Disk(dir) => {
                let dir = dir.clone();
                on_listing_thread(move || Scan::of_volume(&dir)).await?
            }
            Access::Container(mounted) | Access::Helper(mounted, _) => {
                self.ctx.engine.scan_volume(mounted).await?
            }
            Access::Archive => return Ok(None),
        };
        if let Some(path) = scan.unreadable.first() {
            return Err(Error::Failed(format!("cannot read {}", path.display())));
        }
        Ok(Some(scan))
    }

    /// Lists the files in any way that works, however slow.
    pub async fn list(&mut self) -> Result<Scan> {
        if let Some(scan) = self.first_scan().await? {
            return Ok(scan);
        }
        let tar = self.whole_archive().await?;
        run_blocking(move || Scan::from_tar(tar))
            .await?
            .map_err(Error::failed)
    }

    /// Streams everything as a tar archive with one top directory. Reading it blocks.
    pub(super) async fn whole_archive(&self) -> Result<impl Read + Send + use<>> {
        let tar = SyncIoBridge::new(self.helpers.download_directory(&self.asset).await?);
        Ok(io::BufReader::with_capacity(READ_BUFFER_BYTES, tar))
    }
}

fn mounts(container: &ContainerSummary, asset: &Asset) -> bool {
    let mut mounts = container.mounts.iter();
    mounts.any(|mount| is_mount_of(mount, asset))
}

/// Returns where a running container shows all of the asset, with no other mount inside it.
fn whole_mount(container: &Container, asset: &Asset) -> Option<MountedVolume> {
    let shows_all = |mount: &&Mount| {
        let mut requested = container.host_config.mounts.iter();
        let is_part = if mount.is_bind() {
            resolve_links(mount.source.as_ref()).as_deref() != Some(asset.path())
        } else {
            requested
                .any(|spec| spec.source == mount.name && !spec.volume_options.subpath.is_empty())
        };
        is_mount_of(mount, asset) && !is_part
    };
    let dir = &container.mounts.iter().find(shows_all)?.destination;

    let other_mounts = container
        .mounts
        .iter()
        .map(|mount| mount.destination.as_str());
    let mut mount_points = other_mounts.chain(container.tmpfs_mount_points());
    let hides_a_part = mount_points.any(|point| point != dir && Path::new(point).starts_with(dir));
    (container.state.status == "running" && !hides_a_part).then(|| MountedVolume {
        container: container.id.clone(),
        dir: dir.clone(),
    })
}
