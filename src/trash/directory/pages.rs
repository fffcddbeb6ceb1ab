//! Stores a listing in the chunk store, and loads it.
//!
//! The entries are split into *pages*, each a JSON array. A page's children are the contents of its
//! regular files, in order. The root chunk has the rest of the listing as JSON, and the tree of the
//! pages as its child.

use std::io;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::FileType;

use super::content::Content;
use super::listing::Listing;
use super::stat::FileStat;
use crate::trash::StoredPath;
use crate::trash::chunks::{Chunk, ChunkId, ChunkSink, ChunkStore, Leaves, join};

/// About this many entries are on a page.
const AVERAGE_PAGE_ENTRIES: u8 = 32;

/// The path, mode, owner, group, size, mtime, ctime and inode, and the target of a symlink.
type Row<Path> = (Path, u32, u32, u32, u64, i64, i64, u64, Option<Path>);

impl Listing {
    /// Returns the ID of the root chunk. The content of every file must be in `store`.
    pub fn store(&mut self, store: &mut ChunkStore) -> io::Result<ChunkId> {
        let mut pages = Vec::new();
        let mut rows: Vec<Row<&StoredPath>> = Vec::new();
        let mut contents = Vec::new();
        for (index, (path, (stat, content))) in self.files.iter().enumerate() {
            let target = match content {
                Content::Symlink(target) => Some(target),
                _ => None,
            };
            if let Content::Chunks(id) = content {
                contents.push(*id);
            }
            rows.push(to_row(path, stat, target));
            if ends_page(path) || index + 1 == self.files.len() {
                pages.push(store.put(&contents, &serde_json::to_vec(&rows)?)?);
                rows.clear();
                contents.clear();
            }
        }
        let pages = join(store, pages)?;

        let files = std::mem::take(&mut self.files);
        let rest = serde_json::to_vec(self);
        self.files = files;
        store.put(&[pages], &rest?)
    }

    pub fn load(store: &mut ChunkStore, root: ChunkId) -> io::Result<Self> {
        let Chunk { children, data } = store.get(root)?;
        let mut entries = Vec::new();
        for pages in children {
            for page in Leaves::new(store, pages) {
                let page = page?;
                let mut contents = page.children.into_iter();
                for row in serde_json::from_slice::<Vec<Row<StoredPath>>>(&page.data)? {
                    entries.push(from_row(row, &mut contents)?);
                }
            }
        }
        Ok(Self {
            files: entries.into_iter().collect(),
            ..serde_json::from_slice(&data)?
        })
    }
}

/// This depends on the path alone, so adding or changing a file changes only its own page.
fn ends_page(path: &StoredPath) -> bool {
    let hash = blake3::hash(path.0.as_os_str().as_bytes());
    hash.as_bytes()[0].is_multiple_of(AVERAGE_PAGE_ENTRIES)
}

fn to_row<Path>(path: Path, stat: &FileStat, target: Option<Path>) -> Row<Path> {
    let FileStat {
        mode,
        uid,
        gid,
        size,
        modified,
        changed,
        inode,
    } = *stat;
    (path, mode, uid, gid, size, modified, changed, inode, target)
}

fn from_row(
    row: Row<StoredPath>,
    contents: &mut impl Iterator<Item = ChunkId>,
) -> io::Result<(StoredPath, (FileStat, Content))> {
    let (path, mode, uid, gid, size, modified, changed, inode, target) = row;
    let stat = FileStat {
        mode,
        uid,
        gid,
        size,
        modified,
        changed,
        inode,
    };
    let content = match stat.kind() {
        FileType::Directory => Some(Content::Directory),
        FileType::Symlink => target.map(Content::Symlink),
        _ => contents.next().map(Content::Chunks),
    };
    let content = content.ok_or(io::Error::other("the backup's listing is damaged"))?;
    Ok((path, (stat, content)))
}
