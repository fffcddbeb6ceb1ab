//! All that was kept for one step: `record.json`, and beside it the files of each article.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::TreeMetadata;
use crate::base::byte_prefix;
use crate::effect::{Asset, AssetKind, AtRisk, Omission};

const VERSION: u64 = 1;
const RECORD: &str = "record.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    #[serde(skip)]
    pub id: u64,
    #[serde(skip)]
    pub folder: PathBuf,
    version: u64,
    /// Unix seconds, as is `until`.
    pub time: i64,
    pub until: i64,
    /// Its address.
    pub engine: String,
    pub cwd: String,
    /// Masked.
    pub command: String,
    pub is_undone: bool,
    pub articles: Vec<TrashItem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrashItem {
    #[serde(flatten)]
    pub asset: Asset,
    /// How the names of its files start.
    pub stem: String,
    /// See [`AtRisk::stays`].
    pub stays: bool,
    /// Its content is in an archive.
    pub has_files: bool,
    pub was_running: bool,
    /// How many files of its image a container had deleted.
    pub deleted: usize,
    /// The parts of it that are not in the copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omissions: Vec<Omission>,
    /// Those among its files that were made only for the copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dumps: Vec<Dump>,
}

/// A file with the memory of a server that otherwise saves none. It is removed once the server has loaded it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dump {
    /// The server's name.
    pub container: String,
    pub path: String,
}

impl TrashItem {
    /// `number` tells it from the others of its bundle.
    pub fn new(
        number: usize,
        AtRisk {
            asset,
            object_remains: stays,
        }: AtRisk,
    ) -> Self {
        let name = asset.name.rsplit('/').next().unwrap_or_default();
        let stem = format!("{number}-{}-{}", asset.kind, byte_prefix(name, 100));
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
        Self {
            stem: stem.replace(is_odd, "-"),
            asset,
            stays,
            has_files: false,
            was_running: false,
            deleted: 0,
            omissions: Vec::new(),
            dumps: Vec::new(),
        }
    }

    pub fn is(&self, kind: AssetKind) -> bool {
        self.asset.kind == kind
    }
}

impl Backup {
    pub(super) fn new(id: u64, folder: PathBuf) -> Self {
        Self {
            id,
            folder,
            version: VERSION,
            ..Self::default()
        }
    }

    pub(super) fn read(id: u64, folder: PathBuf) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        let file = folder.join(RECORD);
        if read_json::<Head>(&file)?.version != VERSION {
            return Err(io::Error::other("a later release of dtool made it"));
        }
        Ok(Self {
            id,
            folder,
            ..read_json(&file)?
        })
    }

    /// What the engine said of it.
    pub fn settings(&self, article: &TrashItem) -> PathBuf {
        self.file(article, ".json")
    }

    pub fn content(&self, article: &TrashItem) -> PathBuf {
        self.file(article, ".tar.gz")
    }

    pub fn log(&self, article: &TrashItem) -> PathBuf {
        self.file(article, ".log")
    }

    /// A container's dump, under its bare name.
    pub fn memory(&self, article: &TrashItem) -> PathBuf {
        self.file(article, ".memory.tar.gz")
    }

    /// Exists only where some file has extended attributes or holes.
    pub fn metadata(&self, article: &TrashItem) -> PathBuf {
        self.file(article, ".metadata.json")
    }

    pub fn read_metadata(&self, article: &TrashItem) -> io::Result<TreeMetadata> {
        match read_json(&self.metadata(article)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(TreeMetadata::new()),
            other => other,
        }
    }

    /// The copy of a folder.
    pub fn tree(&self, article: &TrashItem) -> PathBuf {
        self.file(article, "")
    }

    fn file(&self, article: &TrashItem, ending: &str) -> PathBuf {
        self.folder.join(format!("{}{ending}", article.stem))
    }

    pub fn read_settings(&self, article: &TrashItem) -> io::Result<serde_json::Value> {
        read_json(&self.settings(article))
    }

    /// From here on the bundle counts, even if the power fails.
    pub fn save(&self) -> io::Result<()> {
        write_durably(&self.folder.join(RECORD), &serde_json::to_vec(self)?)?;
        let mut folders = self.folder.ancestors().take(2);
        folders.try_for_each(|folder| File::open(folder)?.sync_all())
    }

    /// Keeps only these articles, and is gone if there are none.
    pub fn narrow(&mut self, articles: Vec<TrashItem>) -> io::Result<()> {
        let all = std::mem::replace(&mut self.articles, articles);
        if self.articles.is_empty() {
            return Self::discard(&self.folder);
        } else if self.articles != all {
            self.save()?;
        }
        for spare in all.iter().filter(|it| !self.articles.contains(it)) {
            // Not every article has each of them.
            let files = [
                self.settings(spare),
                self.content(spare),
                self.log(spare),
                self.memory(spare),
                self.metadata(spare),
            ];
            let _ = (
                files.map(fs::remove_file),
                fs::remove_dir_all(self.tree(spare)),
            );
        }
        Ok(())
    }

    /// The record goes first, so that no half of a bundle passes for a whole.
    pub(super) fn discard(folder: &Path) -> io::Result<()> {
        let _ = fs::remove_file(folder.join(RECORD));
        fs::remove_dir_all(folder)
    }
}

pub(super) fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(file)?)?)
}

/// Whole or not at all, private, and on the disk when this returns.
pub fn write_durably(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    draft.persist(file)?;
    Ok(())
}
