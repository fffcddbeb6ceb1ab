//! Where a container keeps its data.

use std::path::{Path, PathBuf};

use super::BackupContext;
use crate::base::{Result, resolve_links};
use crate::effect::{Asset, AssetKind, AtRisk};
use crate::engine::Engine;
use crate::model::{Container, Mount, Volume, is_database_server};
use crate::services::sizing::is_for_data;

/// Its volumes, and for a server the folders that it has in their place, or else the container itself.
pub async fn data_of(ctx: BackupContext<'_>, container: &Container) -> Result<Vec<AtRisk>> {
    let volumes = container.mounts.iter().filter(|it| is_for_data(it));
    let mut assets = Vec::from_iter(volumes.map(|it| Asset::volume(&it.name)));
    if is_database_server(container) {
        let data_paths = data_paths(ctx, container).await?;
        let holds_data = |mount: &&Mount| {
            mount.is_bind() && mount.writable && overlaps(&mount.destination, &data_paths)
        };
        let folders = container
            .mounts
            .iter()
            .filter(holds_data)
            .filter_map(|it| resolve_links(it.source.as_ref()));
        // Putting one back whole takes all that is in it, so a root never counts.
        let is_root = |path: &Path| {
            ctx.sandbox
                .roots
                .dirs()
                .iter()
                .any(|root| root.starts_with(path))
        };
        let folders = folders.filter(|it| !it.is_file() && !is_root(it));
        assets.extend(folders.map(|it| Asset::at_path(AssetKind::DataFolder, &it)));
        if assets.is_empty() || has_data_in_tmpfs(ctx, container).await? {
            assets.push(Asset::container(container));
        }
    }
    Ok(assets.into_iter().map(Asset::content_at_risk).collect())
}

/// Whether it is a server whose files are in memory.
pub(super) async fn has_data_in_tmpfs(
    ctx: BackupContext<'_>,
    container: &Container,
) -> Result<bool> {
    if !is_database_server(container) || container.tmpfs_mount_points().next().is_none() {
        return Ok(false);
    }
    let data_paths = data_paths(ctx, container).await?;
    let mut mount_points = container.tmpfs_mount_points();
    Ok(mount_points.any(|mount_point| overlaps(mount_point, &data_paths)))
}

/// Where in its container a server has its files.
async fn data_paths(ctx: BackupContext<'_>, container: &Container) -> Result<Vec<PathBuf>> {
    let image = ctx.engine.image_if_any(&container.image).await?;
    let config = image
        .as_ref()
        .map_or(&container.config, |image| &image.config);
    let declared = config.volumes.keys().map(String::as_str);
    let variables = container.config.env.iter();
    let moved = variables.filter_map(|variable| variable.strip_prefix("PGDATA="));
    Ok(declared.chain(moved).map(PathBuf::from).collect())
}

fn overlaps(mount_point: &str, paths: &[PathBuf]) -> bool {
    let mount_point = Path::new(mount_point);
    let mut paths = paths.iter();
    paths.any(|path| path.starts_with(mount_point) || mount_point.starts_with(path))
}

/// The folder with the files of a volume or data folder, where this user can look into it.
pub fn folder_in_sight(engine: &Engine, asset: &Asset, volume: Option<&Volume>) -> Option<PathBuf> {
    let folder = match asset.kind {
        AssetKind::Volume => Path::new(&volume?.mountpoint),
        AssetKind::DataFolder => asset.path(),
        _ => return None,
    };
    let is_in_sight = engine.address().socket().is_some() && folder.read_dir().is_ok();
    is_in_sight.then(|| folder.into())
}
