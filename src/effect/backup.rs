//! What is put in the trash before a step, and what an undo takes out of it.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Loss;
use crate::base::resolve_links;
use crate::model::{Container, Mount, ObjectKind};

/// Listed in the order in which they are restored.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum AssetKind {
    /// In a root. Its files come back one by one.
    #[strum(serialize = "directory")]
    Folder,
    Network,
    Volume,
    /// A folder that a database has in place of a volume. It comes back whole.
    #[strum(serialize = "data directory")]
    DataFolder,
    Container,
    /// One file in a container or in its volume.
    File,
}

/// Something that the trash can hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Asset {
    pub kind: AssetKind,
    /// A volume's full name, a folder's path with its links followed, or a file's `CONTAINER:PATH`.
    pub id: String,
    pub name: String,
}

impl Asset {
    pub fn new(kind: AssetKind, id: &str, name: &str) -> Self {
        let (id, name) = (id.into(), name.into());
        Self { kind, id, name }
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

    /// The name of a file's container, and its path there.
    pub fn container_and_path(&self) -> (&str, &str) {
        self.id.split_once(':').unwrap_or_default()
    }

    pub fn at_path(kind: AssetKind, path: &Path) -> Self {
        let path = path.to_string_lossy();
        Self::new(kind, &path, &path)
    }

    pub fn from_loss(loss: &Loss) -> Option<Self> {
        let kind = match loss.kind {
            ObjectKind::Container => AssetKind::Container,
            ObjectKind::Network => AssetKind::Network,
            ObjectKind::Volume => AssetKind::Volume,
            _ => return None,
        };
        Some(Self::new(kind, &loss.id, &loss.name))
    }

    /// Earlier releases stored only the start of an anonymous volume's name as `name`.
    pub fn has_name(&self, name: &str) -> bool {
        self.name == name || self.kind == AssetKind::Volume && self.id == name
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.id)
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }
}

/// What a step puts at risk.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AtRisk {
    pub asset: Asset,
    /// The object itself remains, and only its content may go.
    pub object_remains: bool,
}

impl Asset {
    pub fn content_at_risk(self) -> AtRisk {
        let (asset, stays) = (self, true);
        AtRisk {
            asset,
            object_remains: stays,
        }
    }

    pub fn object_at_risk(self) -> AtRisk {
        let (asset, stays) = (self, false);
        AtRisk {
            asset,
            object_remains: stays,
        }
    }
}

/// All that must be in the trash before a step may go on.
#[derive(Debug, Default)]
pub struct BackupPlan {
    pub targets: Vec<AtRisk>,
}

impl BackupPlan {
    pub fn includes(&self, asset: &Asset) -> bool {
        self.targets.iter().any(|target| target.asset == *asset)
    }

    /// Whether a container is one of the targets, or has one of them mounted.
    pub fn involves(&self, container: &Container) -> bool {
        self.targets.iter().any(|AtRisk { asset, .. }| {
            let is_itself = asset.kind == AssetKind::Container && asset.id == container.id;
            is_itself || container.mounts.iter().any(|mount| is_in(mount, asset))
        })
    }
}

/// Whether a mount is of this volume, or of this data folder or a part of it.
pub fn is_in(mount: &Mount, asset: &Asset) -> bool {
    match asset.kind {
        AssetKind::Volume => mount.name == asset.id,
        AssetKind::DataFolder => {
            mount.r#type == "bind"
                && resolve_links(mount.source.as_ref())
                    .is_some_and(|it| it.starts_with(asset.path()))
        }
        _ => false,
    }
}

/// One thing that an undo brings back.
#[derive(Debug)]
pub struct Restore {
    pub asset: Asset,
    /// As the engine described it.
    pub settings: Value,
    /// A container that is to run again.
    pub starts: bool,
}

impl Restore {
    /// Whether restoring a directory may touch `path`: something inside it, or a directory above it.
    pub fn may_touch(&self, path: &Path) -> bool {
        let dir = self.asset.path();
        self.asset.kind == AssetKind::Folder && (path.starts_with(dir) || dir.starts_with(path))
    }
}
