//! Checkpoints: copies in the chunk store of the volumes and directories that a step can write to.
//!
//! A checkpoint reads only the files whose stat differs from the last one. It is repeated until
//! nothing has changed, which proves that the copy shows one moment. Writers are paused only if they
//! leave no such moment.
//!
//! | Module | Job |
//! |---|---|
//! | [`reader`] | Finds a way to list and read a volume's files |
//! | [`copy`] | One copy in progress, and the store that all share |
//! | [`volume_copy`] | One round of the copy of a volume |
//! | [`volumes`], [`directories`] | Repeat the copy until it is consistent |
//! | [`postgres`], [`pause`] | What to do about a program that keeps writing |
//! | [`compare`] | Finds whether a volume has changed since its checkpoint |

pub mod compare;
mod copy;
mod directories;
mod pause;
mod postgres;
pub mod reader;
mod volume_copy;
mod volumes;

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::object::BackupObject;
use super::writer::{BackupError, BackupResult, BackupWriter};
use super::{BackupContext, PlannedDirectory};
use crate::base::{Error, Result, run_blocking};
use crate::effect::{Asset, AssetKind};
use crate::trash::StoredTree;
use crate::trash::chunks::ChunkStore;
use copy::SharedStore;

/// Above this many percent of its limit, the store is shrunk to [`SHRUNK_PERCENT`] before it is used.
const NEARLY_FULL_PERCENT: u64 = 90;
const SHRUNK_PERCENT: u64 = 70;

/// The locked store. Until the backup's record is saved, only this lock protects its new chunks.
pub(super) struct StoreLock {
    _store: SharedStore,
    pub bytes_added: u64,
}

/// Checkpoints the objects, and gives each of their items its tree.
pub(super) async fn create(
    writer: &BackupWriter<'_>,
    objects: &mut [BackupObject],
    directories: &[PlannedDirectory],
) -> BackupResult<StoreLock> {
    let store = open_store(writer.ctx, objects, NEARLY_FULL_PERCENT, SHRUNK_PERCENT).await?;
    let first_attempt = Box::pin(copy_all(writer, objects, directories, store.clone())).await;
    if first_attempt.is_ok() || !store.may_work_if_reopened() {
        return first_attempt;
    }
    // Opening the store again repairs it, and discards all the checkpoints that may go.
    let shrunk_percent = if store.is_full() { 0 } else { SHRUNK_PERCENT };
    drop(store);
    let store = open_store(writer.ctx, objects, shrunk_percent, shrunk_percent).await?;
    Box::pin(copy_all(writer, objects, directories, store)).await
}

async fn copy_all(
    writer: &BackupWriter<'_>,
    objects: &mut [BackupObject],
    planned: &[PlannedDirectory],
    store: SharedStore,
) -> BackupResult<StoreLock> {
    let size_before = store.size();
    let assets = assets_of(objects);
    let (dirs, volumes): (Vec<_>, Vec<_>) = objects
        .iter_mut()
        .partition(|object| object.item.is(AssetKind::Directory));
    for BackupObject { item, .. } in dirs {
        let copied = Box::pin(directories::copy(writer, &store, &item.asset, planned)).await;
        item.tree = Some(copied.map_err(|error| BackupError::of(&item.asset, error))?);
    }
    Box::pin(volumes::copy(writer, &store, volumes)).await?;

    let committed = store.run(ChunkStore::commit).await;
    committed.map_err(|error| BackupError { assets, error })?;
    Ok(StoreLock {
        bytes_added: store.size().saturating_sub(size_before),
        _store: store,
    })
}

/// Waits for the store. If it holds more than `full_percent` of its limit, old checkpoints make room.
async fn open_store(
    ctx: BackupContext<'_>,
    objects: &[BackupObject],
    full_percent: u64,
    shrunk_percent: u64,
) -> BackupResult<SharedStore> {
    let trash = ctx.state.trash.clone();
    let policy = ctx.policy.clone();
    let open = move || {
        let mut store = trash.open_store()?;
        let limit = trash.checkpoints_limit(&policy);
        if store.size() > limit / 100 * full_percent {
            trash.shrink_store(&mut store, limit / 100 * shrunk_percent)?;
        }
        store.set_max_size(limit);
        io::Result::Ok(SharedStore::new(Arc::new(Mutex::new(store)), limit))
    };
    let opened = ctx
        .caller
        .cancel
        .run_until_cancelled(run_blocking(open))
        .await;
    let opened: Result<_> = opened.ok_or(Error::failed("cancelled"))?;
    opened?.map_err(|error| BackupError {
        assets: assets_of(objects),
        error: Error::failed(error),
    })
}

fn assets_of(objects: &[BackupObject]) -> Vec<Asset> {
    let items = objects.iter().map(|object| &object.item);
    items.map(|item| item.asset.clone()).collect()
}

/// Returns the newest checkpoint of an asset.
pub(super) fn latest_tree(ctx: BackupContext<'_>, asset: &Asset) -> Option<StoredTree> {
    let mut backups = ctx.state.trash.backups_of(ctx.engine.address().identity());
    backups.find_map(|backup| {
        let (_, tree) = backup.trees().find(|(item, _)| item.asset == *asset)?;
        Some(tree.clone())
    })
}
