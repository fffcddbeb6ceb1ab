//! What a container's mounts have to do with the host's files, and with memory.

use std::path::{Path, PathBuf};

use super::{Container, Mount};

impl Mount {
    pub fn is_bind(&self) -> bool {
        self.r#type == "bind"
    }
}

/// The innermost mount that holds a path of the container.
pub fn mount_containing<'a>(mounts: &'a [Mount], path: &Path) -> Option<&'a Mount> {
    let holding = mounts
        .iter()
        .filter(|mount| path.starts_with(&mount.destination));
    holding.max_by_key(|mount| mount.destination.len())
}

/// Where on the host a path of the container is, if it lies in a bind.
pub fn path_on_host(mounts: &[Mount], path: &Path) -> Option<PathBuf> {
    let bind = mount_containing(mounts, path).filter(|mount| mount.is_bind())?;
    let rest = path.strip_prefix(&bind.destination).ok()?;
    Some(Path::new(&bind.source).iter().chain(rest).collect())
}

/// The host's files and folders that mounts are attached to: each bind's source, and each mount point within a bind.
pub fn attachment_points(mounts: &[Mount]) -> Vec<PathBuf> {
    let binds = mounts.iter().filter(|mount| mount.is_bind());
    let sources = binds.map(|bind| PathBuf::from(&bind.source));
    let mount_point = |mount: &Mount| {
        let destination = Path::new(&mount.destination);
        let folder = path_on_host(mounts, destination.parent()?)?;
        Some(folder.join(destination.file_name()?))
    };
    sources
        .chain(mounts.iter().filter_map(mount_point))
        .collect()
}

impl Container {
    pub fn tmpfs_mount_points(&self) -> impl Iterator<Item = &str> {
        let mounts = self.mounts.iter().filter(|mount| mount.r#type == "tmpfs");
        let destinations = mounts.map(|mount| &mount.destination);
        let all = destinations.chain(self.host_config.tmpfs.keys());
        all.map(String::as_str)
    }
}
