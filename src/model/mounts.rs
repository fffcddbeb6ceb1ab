//! A container's mounts: its volumes, its tmpfs mounts, and where its bind mounts are on the host.

use std::path::{Path, PathBuf};

use super::{Container, ContainerSummary, is_generated_name};

engine_json! {
    /// A mount that the engine has set up for a container.
    pub struct Mount {
        pub r#type: String,
        pub name: String,
        pub source: String,
        pub destination: String,
        #[serde(rename = "RW")]
        pub writable: bool,
    }
}

impl Mount {
    pub fn is_bind(&self) -> bool {
        self.r#type == "bind"
    }
}

/// Returns the innermost mount that contains a path in the container.
pub fn mount_containing<'a>(mounts: &'a [Mount], path: &Path) -> Option<&'a Mount> {
    mounts
        .iter()
        .filter(|mount| path.starts_with(&mount.destination))
        .max_by_key(|mount| mount.destination.len())
}

/// Translates a path in the container to the host. Returns `None` unless it is in a bind mount.
pub fn path_on_host(mounts: &[Mount], path: &Path) -> Option<PathBuf> {
    let bind = mount_containing(mounts, path).filter(|mount| mount.is_bind())?;
    let relative = path.strip_prefix(&bind.destination).ok()?;
    Some(Path::new(&bind.source).iter().chain(relative).collect())
}

/// Returns the host paths that mounts are attached to: the source of each bind mount, and each mount
/// point that is inside a bind mount.
pub fn attachment_points(mounts: &[Mount]) -> Vec<PathBuf> {
    let binds = mounts.iter().filter(|mount| mount.is_bind());
    let mut paths: Vec<PathBuf> = binds.map(|bind| PathBuf::from(&bind.source)).collect();
    for mount in mounts {
        paths.extend(mount_point_on_host(mounts, mount));
    }
    paths
}

fn mount_point_on_host(mounts: &[Mount], mount: &Mount) -> Option<PathBuf> {
    let destination = Path::new(&mount.destination);
    let parent_on_host = path_on_host(mounts, destination.parent()?)?;
    Some(parent_on_host.join(destination.file_name()?))
}

fn volume_names(mounts: &[Mount]) -> impl Iterator<Item = &str> {
    mounts
        .iter()
        .filter(|mount| mount.r#type == "volume")
        .map(|mount| mount.name.as_str())
}

impl ContainerSummary {
    /// Returns the names of the mounted volumes.
    pub fn volumes(&self) -> impl Iterator<Item = &str> {
        volume_names(&self.mounts)
    }
}

impl Container {
    /// Returns the names of the mounted volumes.
    pub fn volumes(&self) -> impl Iterator<Item = &str> {
        volume_names(&self.mounts)
    }

    /// Returns the volumes that were not requested by name, which `rm -v` and `--rm` delete.
    pub fn anonymous_volumes(&self) -> impl Iterator<Item = &str> {
        self.volumes()
            .filter(|name| is_generated_name(name) && !self.requested_volume_by_name(name))
    }

    fn requested_volume_by_name(&self, name: &str) -> bool {
        // Podman lists every volume in `Binds`, with mount options of its own.
        let mut binds = self.host_config.binds.iter();
        if binds.any(|bind| bind.split(':').next() == Some(name) && !bind.ends_with(",rbind")) {
            return true;
        }

        // Compose passes a recreated container its anonymous volumes by name.
        let is_from_compose = self.config.labels.service().is_some();
        let mut requested_mounts = self.host_config.mounts.iter();
        !is_from_compose && requested_mounts.any(|mount| mount.source == name)
    }

    /// Returns the paths of the tmpfs mounts, from both `--mount` and `--tmpfs`.
    pub fn tmpfs_mount_points(&self) -> impl Iterator<Item = &str> {
        let mounts = self.mounts.iter().filter(|mount| mount.r#type == "tmpfs");
        let from_mount_flag = mounts.map(|mount| &mount.destination);
        let from_tmpfs_flag = self.host_config.tmpfs.keys();
        from_mount_flag.chain(from_tmpfs_flag).map(String::as_str)
    }
}
