//! What is backed up before a step, and what an undo restores.
//!
//! An [`Asset`] names something that can be backed up to the trash. A step lists the assets that it
//! puts [`AtRisk`], and those that get a backup form its [`BackupPlan`].

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Loss;
use crate::base::resolve_links;
use crate::model::{Container, Mount, ObjectKind, is_generated_name, short_id};

/// The variants are listed in the order in which they are restored. Their serialized names are
/// stored in the trash.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum AssetKind {
    /// A host directory inside a root. Its files are restored one by one.
    #[serde(rename = "folder")]
    #[strum(serialize = "directory")]
    Directory,
    Network,
    Volume,
    /// A host directory that a database uses in place of a volume. It is restored as a whole.
    #[serde(rename = "data-folder")]
    #[strum(serialize = "data directory")]
    DataDirectory,
    Container,
    /// One file in a container or in its volume.
    File,
}

/// Something that can be backed up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Asset {
    pub kind: AssetKind,
    /// A container's or network's ID, a volume's full name, a directory's path with symlinks
    /// resolved, or a file's `CONTAINER:PATH`.
    pub id: String,
    pub name: String,
}

impl Asset {
    pub fn new(kind: AssetKind, id: &str, name: &str) -> Self {
        Self {
            kind,
            id: id.into(),
            name: name.into(),
        }
    }

    pub fn volume(name: &str) -> Self {
        Self::new(AssetKind::Volume, name, name)
    }

    pub fn container(container: &Container) -> Self {
        Self::new(AssetKind::Container, &container.id, container.name())
    }

    pub fn file(container: &Container, path: &str) -> Self {
        let id = format!("{}:{path}", container.name());
        Self::new(AssetKind::File, &id, &id)
    }

    /// For a file, returns the name of its container and its path there.
    pub fn container_and_path(&self) -> (&str, &str) {
        self.id.split_once(':').unwrap_or_default()
    }

    /// Returns a directory on the host as an asset.
    pub fn at_path(kind: AssetKind, path: &Path) -> Self {
        let path = path.to_string_lossy();
        Self::new(kind, &path, &path)
    }

    /// Returns `None` for a kind of object that is never backed up, such as an image.
    pub fn from_loss(loss: &Loss) -> Option<Self> {
        let kind = match loss.kind {
            ObjectKind::Container => AssetKind::Container,
            ObjectKind::Network => AssetKind::Network,
            ObjectKind::Volume => AssetKind::Volume,
            _ => return None,
        };
        Some(Self::new(kind, &loss.id, &loss.name))
    }

    /// Whether the asset is called `name`. For a volume the ID counts too, since earlier releases
    /// stored only the start of an anonymous volume's name.
    pub fn has_name(&self, name: &str) -> bool {
        self.name == name
            || self.short_name() == name
            || (self.kind == AssetKind::Volume && self.id == name)
    }

    /// Returns the name, or only its start for an anonymous volume.
    pub fn short_name(&self) -> &str {
        if is_generated_name(&self.name) {
            return short_id(&self.name);
        }
        &self.name
    }

    /// For a directory, returns its path on the host.
    pub fn path(&self) -> &Path {
        Path::new(&self.id)
    }

    /// Returns the kind and the name, such as `volume shop_data`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }
}

/// An asset that a step could damage or remove.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AtRisk {
    pub asset: Asset,
    /// The object itself remains, and only its content may be lost.
    pub object_remains: bool,
}

impl Asset {
    /// Marks the asset as one that the step may write to, but does not remove.
    pub fn content_at_risk(self) -> AtRisk {
        AtRisk {
            asset: self,
            object_remains: true,
        }
    }

    /// Marks the asset as one that the step may remove.
    pub fn object_at_risk(self) -> AtRisk {
        AtRisk {
            asset: self,
            object_remains: false,
        }
    }
}

impl AtRisk {
    /// Whether its backup is a checkpoint in the chunk store, and not an archive of its own.
    pub fn gets_checkpoint(&self) -> bool {
        use AssetKind::{DataDirectory, Directory, Volume};
        self.object_remains && matches!(self.asset.kind, Directory | Volume | DataDirectory)
    }
}

/// Why the data that a step can write to is backed up. The serialized names are stored in the trash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackupPurpose {
    /// The step is meant to destroy or replace data, or the user has asked for the backup.
    #[default]
    Loss,
    /// The step runs code, which may do anything. The backup is mentioned only if data is lost, and
    /// may be given up early.
    Precaution,
    /// The step is an undo that goes back to a checkpoint. An undo without an ID does not revert it.
    Rollback,
}

/// Everything that must be backed up before a step may run.
#[derive(Debug, Default)]
pub struct BackupPlan {
    pub targets: Vec<AtRisk>,
    pub purpose: BackupPurpose,
    /// The step runs without approval only because of this backup, so all of it must be consistent.
    pub replaces_approval: bool,
}

impl BackupPlan {
    pub fn includes(&self, asset: &Asset) -> bool {
        self.targets.iter().any(|target| target.asset == *asset)
    }

    /// Whether a container is one of the targets, or has one of them mounted.
    pub fn involves(&self, container: &Container) -> bool {
        self.targets.iter().any(|AtRisk { asset, .. }| {
            let is_target = asset.kind == AssetKind::Container && asset.id == container.id;
            is_target
                || container
                    .mounts
                    .iter()
                    .any(|mount| is_mount_of(mount, asset) || exposes(mount, asset))
        })
    }
}

/// Whether a mount is of this volume, or of this data directory or a part of it.
pub fn is_mount_of(mount: &Mount, asset: &Asset) -> bool {
    match asset.kind {
        AssetKind::Volume => mount.name == asset.id,
        AssetKind::DataDirectory => {
            mount.is_bind()
                && resolve_links(mount.source.as_ref())
                    .is_some_and(|source| source.starts_with(asset.path()))
        }
        _ => false,
    }
}

/// Whether a mount is a bind mount at, above or below this host directory.
pub fn exposes(mount: &Mount, asset: &Asset) -> bool {
    let is_directory = matches!(asset.kind, AssetKind::Directory | AssetKind::DataDirectory);
    let overlaps =
        |source: PathBuf| source.starts_with(asset.path()) || asset.path().starts_with(source);
    is_directory && mount.is_bind() && resolve_links(mount.source.as_ref()).is_some_and(overlaps)
}

/// Restores one asset from a backup.
#[derive(Debug)]
pub struct Restore {
    pub asset: Asset,
    /// The object's inspect output at the time of the backup.
    pub settings: Value,
    /// The asset is a container, and is started once it is restored.
    pub starts: bool,
}

impl Restore {
    /// Whether restoring a directory may touch `path`: something inside it, or a directory above it.
    pub fn may_touch(&self, path: &Path) -> bool {
        let dir = self.asset.path();
        self.asset.kind == AssetKind::Directory && (path.starts_with(dir) || dir.starts_with(path))
    }
}
