//! Finds where a container stores its data.

use std::path::{Path, PathBuf};

use super::BackupContext;
use crate::base::{Result, resolve_links};
use crate::effect::{Asset, AssetKind, AtRisk};
use crate::engine::Engine;
use crate::model::{Container, Volume, is_database_server};
use crate::services::sizing::is_data_volume;

/// Returns what must be backed up to preserve a container's data.
///
/// That is its data volumes. For a database server, it is also the host directories that hold its
/// data, and the container itself if it has neither or has its data in a tmpfs.
pub async fn data_of(ctx: BackupContext<'_>, container: &Container) -> Result<Vec<AtRisk>> {
    let mut assets: Vec<Asset> = container
        .mounts
        .iter()
        .filter(|mount| is_data_volume(mount))
        .map(|mount| Asset::volume(&mount.name))
        .collect();

    if is_database_server(container) {
        assets.extend(data_directories(ctx, container).await?);
        if assets.is_empty() || has_data_in_tmpfs(ctx, container).await? {
            assets.push(Asset::container(container));
        }
    }
    Ok(assets.into_iter().map(Asset::content_at_risk).collect())
}

/// Returns the host directories that a database server has bind-mounted for its data.
async fn data_directories(ctx: BackupContext<'_>, container: &Container) -> Result<Vec<Asset>> {
    let data_paths = data_paths(ctx, container).await?;
    // A restore replaces everything in a data directory, so one that contains a root never counts.
    let roots = ctx.sandbox.roots.dirs();
    let contains_root = |dir: &Path| roots.iter().any(|root| root.starts_with(dir));

    let data_mounts = container.mounts.iter().filter(|mount| {
        mount.is_bind() && mount.writable && overlaps(&mount.destination, &data_paths)
    });
    Ok(data_mounts
        .filter_map(|mount| resolve_links(mount.source.as_ref()))
        .filter(|source| !source.is_file() && !contains_root(source))
        .map(|source| Asset::at_path(AssetKind::DataDirectory, &source))
        .collect())
}

/// Whether a container is a database server with its files in a tmpfs.
pub(super) async fn has_data_in_tmpfs(
    ctx: BackupContext<'_>,
    container: &Container,
) -> Result<bool> {
    if !is_database_server(container) || container.tmpfs_mount_points().next().is_none() {
        return Ok(false);
    }
    let data_paths = data_paths(ctx, container).await?;
    Ok(container
        .tmpfs_mount_points()
        .any(|mount_point| overlaps(mount_point, &data_paths)))
}

/// Returns where in its container a server has its files: the image's `VOLUME`s, and `PGDATA`.
async fn data_paths(ctx: BackupContext<'_>, container: &Container) -> Result<Vec<PathBuf>> {
    let image = ctx.engine.image_if_any(&container.image).await?;
    let config = image
        .as_ref()
        .map_or(&container.config, |image| &image.config);
    let declared = config.volumes.keys().map(String::as_str);

    let variables = container.config.env.iter();
    let pgdata = variables.filter_map(|variable| variable.strip_prefix("PGDATA="));
    Ok(declared.chain(pgdata).map(PathBuf::from).collect())
}

/// Whether a mount point is at, above or below one of the paths.
fn overlaps(mount_point: &str, paths: &[PathBuf]) -> bool {
    let mount_point = Path::new(mount_point);
    paths
        .iter()
        .any(|path| path.starts_with(mount_point) || mount_point.starts_with(path))
}

/// Whether a volume's files are on a `device`, such as a host path or an NFS share.
///
/// They outlive the volume, so removing it loses only its settings.
pub(super) fn has_external_storage(volume: &Volume) -> bool {
    volume.options.contains_key("device")
}

/// Returns the host path of a volume or data directory, if this user can read it directly.
pub fn readable_host_path(
    engine: &Engine,
    asset: &Asset,
    volume: Option<&Volume>,
) -> Option<PathBuf> {
    let dir = match asset.kind {
        AssetKind::Volume => Path::new(&volume?.mountpoint),
        AssetKind::DataDirectory => asset.path(),
        _ => return None,
    };
    let is_readable = engine.address().socket().is_some() && dir.read_dir().is_ok();
    is_readable.then(|| dir.into())
}
