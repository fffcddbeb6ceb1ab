//! One step's backup: a directory with `record.json` and the files of each item.
//!
//! [`Backup`] is the content of the record. The names of an item's files all start with its
//! `file_prefix`. The record stores that prefix, so reading a backup never has to compute it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::TreeMetadata;
use super::chunks::{ChunkId, ChunkStore};
use super::directory::{Listing, fingerprint_in};
use super::files::{read_json, read_json_or_default, write_durably};
use crate::base::byte_prefix;
use crate::effect::{Asset, AssetKind, AtRisk, BackupPurpose, Omission};
use crate::model::AgentSession;

/// Version 1 had no checkpoints. Its records are read as they are.
const FORMAT_VERSION: u64 = 2;
const RECORD_FILE: &str = "record.json";
/// How much of an asset's name goes into its file names.
const MAX_NAME_BYTES: usize = 100;

/// Everything that was backed up for one step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    #[serde(skip)]
    pub id: u64,
    #[serde(skip)]
    pub dir: PathBuf,
    version: u64,
    /// When it was made, in Unix seconds.
    #[serde(rename = "time")]
    pub time: i64,
    /// When it expires, in Unix seconds.
    #[serde(rename = "until")]
    pub expires: i64,
    /// The address of the engine that the step ran on.
    pub engine: String,
    pub cwd: String,
    /// The step's command line, with secrets masked.
    pub command: String,
    pub is_undone: bool,
    #[serde(rename = "articles")]
    pub items: Vec<TrashItem>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub purpose: BackupPurpose,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    /// The step ran a program or a copy to its end, so [`Self::outcome`] is all that it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_complete_step: bool,
    /// Who ran the step. `None` for an automatic checkpoint, and in the records of earlier releases.
    #[serde(default, rename = "by", skip_serializing_if = "is_default")]
    pub session: Option<AgentSession>,
}

/// What a step was seen to do to the volumes and directories in its backup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Unchanged,
    Changed,
    /// Data was deleted or has shrunk.
    Lost,
}

/// The files of a volume or directory in the chunk store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredTree {
    /// The ID of its [`Listing`].
    pub root: ChunkId,
    /// The store's generation when it was made.
    pub generation: String,
    /// That of a scan which shows exactly these files, if there was one.
    pub fingerprint: Option<String>,
    /// An image whose programs could list the files, for when no container mounts them any more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// How many keys without an expiry the Redis servers had that store their data here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redis_keys: u64,
    /// The step was seen to change the data.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_changed: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One object, directory or file in a backup.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrashItem {
    #[serde(flatten)]
    pub asset: Asset,
    /// The start of the names of its files, such as `2-volume-shop_pg`.
    #[serde(rename = "stem")]
    file_prefix: String,
    /// The step leaves the object itself in place, and puts only its content at risk.
    #[serde(rename = "stays")]
    pub object_remains: bool,
    /// The backup has an archive of its files.
    pub has_files: bool,
    pub was_running: bool,
    /// For a container, how many files of its image it had deleted.
    #[serde(rename = "deleted")]
    pub deleted_image_files: usize,
    /// The parts of it that the backup lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omissions: Vec<Omission>,
    /// Those of its files that were written only for the backup.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dumps: Vec<Dump>,
    /// Its files, if they are in the chunk store and not in an archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<StoredTree>,
}

/// A temporary file with the data of a server that otherwise holds it only in memory.
///
/// After a restore, the file is removed as soon as the server has loaded it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dump {
    /// The name of the server's container.
    pub container: String,
    /// The file's path in that container.
    pub path: String,
}

impl TrashItem {
    /// `number` must be unique within the backup, since it makes the item's file names unique.
    pub fn new(number: usize, target: AtRisk) -> Self {
        Self {
            file_prefix: file_prefix(number, &target.asset),
            asset: target.asset,
            object_remains: target.object_remains,
            has_files: false,
            was_running: false,
            deleted_image_files: 0,
            omissions: Vec::new(),
            dumps: Vec::new(),
            tree: None,
        }
    }

    pub fn is(&self, kind: AssetKind) -> bool {
        self.asset.kind == kind
    }
}

/// Returns `NUMBER-KIND-NAME`, with only characters that are safe in a file name.
fn file_prefix(number: usize, asset: &Asset) -> String {
    let kind = kind_in_file_name(asset.kind);
    let base_name = asset.name.rsplit('/').next().unwrap_or_default();
    let prefix = format!("{number}-{kind}-{}", byte_prefix(base_name, MAX_NAME_BYTES));

    let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
    prefix.replace(is_unsafe, "-")
}

/// These words are part of the stored format. The kind's `Display` is for messages and may change.
fn kind_in_file_name(kind: AssetKind) -> &'static str {
    match kind {
        AssetKind::Directory => "folder",
        AssetKind::Network => "network",
        AssetKind::Volume => "volume",
        AssetKind::DataDirectory => "data-folder",
        AssetKind::Container => "container",
        AssetKind::File => "file",
    }
}

impl Backup {
    /// Whether the step was meant to destroy data, or was seen to change some.
    pub fn has_lost_or_changed(&self) -> bool {
        self.purpose == BackupPurpose::Loss || self.outcome > Outcome::Unchanged
    }

    pub(super) fn new(id: u64, dir: PathBuf) -> Self {
        Self {
            id,
            dir,
            version: FORMAT_VERSION,
            ..Self::default()
        }
    }

    /// Reads the record in `dir`. Fails if it has a later format version.
    pub(super) fn read(id: u64, dir: PathBuf) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }

        let file = dir.join(RECORD_FILE);
        if read_json::<Head>(&file)?.version > FORMAT_VERSION {
            return Err(io::Error::other("a later release of dtool made it"));
        }
        Ok(Self {
            id,
            dir,
            ..read_json(&file)?
        })
    }

    /// Returns the path of the item's `inspect` output.
    pub fn settings(&self, item: &TrashItem) -> PathBuf {
        self.item_path(item, ".json")
    }

    /// Returns the path of the archive of the item's files.
    pub fn content(&self, item: &TrashItem) -> PathBuf {
        self.item_path(item, ".tar.gz")
    }

    /// Returns the path of the file with a container's last log lines.
    pub fn log(&self, item: &TrashItem) -> PathBuf {
        self.item_path(item, ".log")
    }

    /// Returns the path of the archive that holds a container's [`Dump`] under its base name.
    pub fn memory(&self, item: &TrashItem) -> PathBuf {
        self.item_path(item, ".memory.tar.gz")
    }

    /// Returns the path of the item's [`TreeMetadata`].
    ///
    /// It exists only if one of the item's files is sparse or has extended attributes.
    pub fn metadata_file(&self, item: &TrashItem) -> PathBuf {
        self.item_path(item, ".metadata.json")
    }

    /// Returns the path of the directory with what the step changed in a host directory.
    ///
    /// In a backup of version 1, it also holds the copy of that directory.
    pub fn directory_copy(&self, item: &TrashItem) -> PathBuf {
        self.item_path(item, "")
    }

    fn item_path(&self, item: &TrashItem, suffix: &str) -> PathBuf {
        self.dir.join(format!("{}{suffix}", item.file_prefix))
    }

    /// Returns the items that are in the chunk store.
    pub fn trees(&self) -> impl Iterator<Item = (&TrashItem, &StoredTree)> {
        let items = self.items.iter();
        items.filter_map(|item| Some((item, item.tree.as_ref()?)))
    }

    /// Whether it was made only as a precaution, and holds nothing that was removed.
    pub fn is_checkpoint(&self) -> bool {
        self.purpose != BackupPurpose::Loss && self.trees().count() == self.items.len()
    }

    /// Returns the files of a directory, or of a volume that is in the chunk store.
    pub fn read_listing(&self, item: &TrashItem, store: &mut ChunkStore) -> io::Result<Listing> {
        match &item.tree {
            Some(tree) => Listing::load(store, tree.root),
            None => Listing::read(&self.directory_copy(item)),
        }
    }

    /// Returns the fingerprint of a scan that shows exactly the files of [`Self::read_listing`].
    pub fn fingerprint(&self, item: &TrashItem) -> Option<String> {
        match &item.tree {
            Some(tree) => tree.fingerprint.clone(),
            None => fingerprint_in(&self.directory_copy(item)),
        }
    }

    pub fn read_metadata(&self, item: &TrashItem) -> io::Result<TreeMetadata> {
        read_json_or_default(&self.metadata_file(item))
    }

    pub fn read_settings(&self, item: &TrashItem) -> io::Result<serde_json::Value> {
        read_json(&self.settings(item))
    }

    /// Writes the record, which completes the backup. Once this returns, it survives a power loss.
    pub fn save(&self) -> io::Result<()> {
        write_durably(&self.dir.join(RECORD_FILE), &serde_json::to_vec(self)?)?;

        // The record is an entry of the backup's directory, which is an entry of the trash.
        for dir in self.dir.ancestors().take(2) {
            File::open(dir)?.sync_all()?;
        }
        Ok(())
    }

    /// Saves the record with only these items, and removes the files of the others.
    ///
    /// Removes the whole backup if none is left.
    pub fn retain_only(&mut self, items: Vec<TrashItem>) -> io::Result<()> {
        let previous = std::mem::replace(&mut self.items, items);
        if self.items.is_empty() {
            return Self::remove_dir(&self.dir);
        }

        self.save()?;
        for item in &previous {
            if self.items.iter().all(|kept| kept.asset != item.asset) {
                self.remove_files_of(item);
            }
        }
        Ok(())
    }

    /// Ignores errors, since no item has all of these files.
    fn remove_files_of(&self, item: &TrashItem) {
        let files = [
            self.settings(item),
            self.content(item),
            self.log(item),
            self.memory(item),
            self.metadata_file(item),
        ];
        for file in files {
            let _ = fs::remove_file(file);
        }
        let _ = fs::remove_dir_all(self.directory_copy(item));
    }

    /// Removes the record first, so that a partly removed backup never looks complete.
    pub(super) fn remove_dir(dir: &Path) -> io::Result<()> {
        let _ = fs::remove_file(dir.join(RECORD_FILE));
        fs::remove_dir_all(dir)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefix_of(kind: AssetKind, name: &str) -> String {
        let asset = Asset::new(kind, "id", name);
        TrashItem::new(3, asset.content_at_risk()).file_prefix
    }

    #[test]
    fn each_kind_has_its_stored_word_in_file_names() {
        let cases = [
            (AssetKind::Directory, "/srv/shop", "3-folder-shop"),
            (AssetKind::Network, "shop_net", "3-network-shop_net"),
            (AssetKind::Volume, "shop_pg", "3-volume-shop_pg"),
            (AssetKind::DataDirectory, "/srv/data", "3-data-folder-data"),
            (AssetKind::Container, "shop-db-1", "3-container-shop-db-1"),
            (AssetKind::File, "web:/etc/app.conf", "3-file-app.conf"),
        ];
        for (kind, name, expected) in cases {
            assert_eq!(prefix_of(kind, name), expected);
        }
    }

    #[test]
    fn file_names_are_short_and_have_only_safe_characters() {
        let unusual = prefix_of(AssetKind::Directory, "/srv/my café");
        assert_eq!(unusual, "3-folder-my-caf-");

        let long = prefix_of(AssetKind::Volume, &"a".repeat(300));
        assert_eq!(long, format!("3-volume-{}", "a".repeat(100)));
    }
}
