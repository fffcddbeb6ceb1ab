//! Writes a copy in the chunk store as a tar archive, and verifies such a copy.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType};

use super::content::Content;
use super::listing::Listing;
use super::stat::FileStat;
use crate::base::time;
use crate::trash::TarMember;
use crate::trash::chunks::{ChunkStore, Leaves, TreeReader};

impl Listing {
    /// Appends the entries that `is_wanted` accepts to an archive, under the directory `top`.
    pub fn append_to_tar(
        &self,
        store: &mut ChunkStore,
        top: &Path,
        is_wanted: impl Fn(&Path) -> bool,
        tar: &mut Builder<impl Write>,
    ) -> io::Result<()> {
        let mut first_names = HashMap::<_, PathBuf>::new();
        for (path, (stat, content)) in &self.files {
            if !is_wanted(&path.0) {
                continue;
            }
            let name = top.join(&path.0);
            match content {
                Content::Directory => {
                    tar_member(EntryType::Directory, &name, stat).append_to(tar, io::empty())?;
                }
                Content::Symlink(target) => {
                    let mut link = tar_member(EntryType::Symlink, &name, stat);
                    link.target.clone_from(&target.0);
                    link.append_to(tar, io::empty())?;
                }
                Content::Chunks(id) if let Some(first) = first_names.get(&(stat.inode, *id)) => {
                    let mut link = tar_member(EntryType::Link, &name, stat);
                    link.target.clone_from(first);
                    link.append_to(tar, io::empty())?;
                }
                Content::Chunks(id) => {
                    let mut file = tar_member(EntryType::Regular, &name, stat);
                    file.header.set_size(stat.size);
                    file.append_to(tar, TreeReader::new(store, *id))?;
                    first_names.insert((stat.inode, *id), name);
                }
                Content::File { .. } => return Err(io::Error::other("it is not in the store")),
            }
        }
        Ok(())
    }

    /// Reads the content of all files. Fails if any of it is missing or damaged.
    pub fn verify(&self, store: &mut ChunkStore) -> io::Result<()> {
        for (_, content) in self.files.values() {
            if let Content::Chunks(id) = content {
                for leaf in Leaves::new(store, *id) {
                    leaf?;
                }
            }
        }
        Ok(())
    }
}

/// Returns a tar entry without content, with the owner, mode and time of `stat`.
///
/// A directory's stat has no time, so it gets the present one.
pub fn tar_member(kind: EntryType, path: &Path, stat: &FileStat) -> TarMember {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(stat.mode & 0o7777);
    header.set_uid(stat.uid.into());
    header.set_gid(stat.gid.into());
    header.set_mtime(time::now().cast_unsigned());
    header.set_size(0);
    let mut member = TarMember::new(header, path);
    if !stat.is_dir() {
        member.set_modified(stat.modified.max(0).cast_unsigned());
    }
    member
}
