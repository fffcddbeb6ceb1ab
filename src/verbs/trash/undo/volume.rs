//! Restores a volume or a data directory from its checkpoint, in place.
//!
//! Each entry at its top is replaced as a whole if anything in it differs, and else stays.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::io::SyncIoBridge;

use crate::base::{Error, Result, run_blocking};
use crate::effect::{AssetKind, Restore};
use crate::engine::{HelperContainers, Query, Rewrite, TOP_DIR};
use crate::gate::Cleared;
use crate::services::backup::checkpoint::reader::VolumeReader;
use crate::trash::directory::{FileStat, Listing, Scan, is_unchanged};
use crate::trash::{StoredTree, TreeMetadata};
use crate::verbs::CommandContext;

const PIPE_BYTES: usize = 256 << 10;

/// Returns the metadata that the engine could not restore.
///
/// A volume that is gone is created for the project in `project_dir`. Fails if a running container can
/// write to the asset.
pub async fn restore(
    ctx: &CommandContext<'_>,
    helpers: &HelperContainers<'_>,
    cleared: &Cleared<Restore>,
    tree: &StoredTree,
    project_dir: Option<PathBuf>,
) -> Result<TreeMetadata> {
    let running = ctx.engine.containers(&Query::default()).await?;
    let image = tree.image.clone();
    let reader = VolumeReader::find(ctx.backup(), helpers, &cleared.asset, &running, image).await?;
    let is_new_volume = reader.is_none() && cleared.asset.kind == AssetKind::Volume;
    let current = match reader {
        Some(mut reader) => {
            if let Some(writer) = reader.writers().next() {
                return Err(Error::Failed(format!("{} is using it", writer.name())));
            }
            reader.list().await?
        }
        None => Scan::default(),
    };

    let trash = ctx.state.backup.trash.clone();
    let root = tree.root;
    let load = move || {
        let mut store = trash.open_store()?;
        let listing = Arc::new(Listing::load(&mut store, root)?);
        io::Result::Ok((store, listing))
    };
    let (mut store, listing) = run_blocking(load).await?.map_err(Error::failed)?;
    let differing = differing_top_entries(&listing, &current);
    let (replaced, obsolete): (Vec<PathBuf>, Vec<PathBuf>) = differing
        .iter()
        .cloned()
        .partition(|name| listing.get(name).is_some());

    let (pipe_reader, pipe_writer) = tokio::io::duplex(PIPE_BYTES);
    let pipe_writer = BufWriter::with_capacity(PIPE_BYTES, SyncIoBridge::new(pipe_writer));
    let to_write = listing.clone();
    let write_tar = move || {
        let is_wanted = |path: &Path| top_entry(path).is_none_or(|top| differing.contains(top));
        let mut tar = tar::Builder::new(pipe_writer);
        to_write.append_to_tar(&mut store, TOP_DIR.as_ref(), is_wanted, &mut tar)?;
        tar.into_inner()?.flush()
    };
    let rewrite = Rewrite {
        obsolete,
        replaced,
        tar: pipe_reader,
    };
    let (rewritten, written) =
        tokio::join!(helpers.rewrite(cleared, rewrite), run_blocking(write_tar));
    rewritten?;
    if let Some(dir) = project_dir.filter(|_| is_new_volume) {
        // Without the record, the next `compose up` asks once.
        let _ = ctx
            .volume_owners()
            .record_restored(&cleared.asset.id, dir)
            .await;
    }
    match written? {
        // The engine need not read beyond the first block of the archive's end.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::failed(error)),
        _ => Ok(listing.metadata.clone()),
    }
}

/// Returns `None` for the volume's own directory.
fn top_entry(path: &Path) -> Option<&Path> {
    path.iter().next().map(Path::new)
}

fn differing_top_entries(listing: &Listing, current: &Scan) -> BTreeSet<PathBuf> {
    let mut unmatched: HashMap<&Path, &FileStat> = current.entries().collect();
    let mut differing = Vec::new();
    for (path, copied) in listing.entries() {
        let found = unmatched.remove(path);
        if !found.is_some_and(|found| is_unchanged(path, copied, found)) {
            differing.push(path);
        }
    }
    differing.extend(unmatched.into_keys());
    let tops = differing.into_iter().filter_map(top_entry);
    tops.map(Path::to_owned).collect()
}
