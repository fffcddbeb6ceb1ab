//! Checkpoints volumes and data directories.
//!
//! Those with a common writer are copied as a *group*, since a database may spread its files over
//! several. A *round* updates the copy of each one in the group.

use futures_util::future::join_all;

use super::copy::SharedStore;
use super::reader::Access;
use super::volume_copy::VolumeCopy;
use super::{pause, postgres};
use crate::base::{Error, Result};
use crate::effect::is_mount_of;
use crate::engine::Query;
use crate::model::{Container, mount_containing};
use crate::services::backup::object::BackupObject;
use crate::services::backup::redis::RedisServer;
use crate::services::backup::writer::{BackupError, BackupResult, BackupWriter};
use crate::trash::Dump;

/// After this many rounds with changes, the writers are paused.
const MAX_ROUNDS: usize = 4;

/// Gives the item of each object its tree.
pub(super) async fn copy(
    writer: &BackupWriter<'_>,
    store: &SharedStore,
    objects: Vec<&mut BackupObject>,
) -> BackupResult<()> {
    if objects.is_empty() {
        return Ok(());
    }
    let ctx = writer.ctx;
    let helpers = ctx.engine.helper_containers(&ctx.state.cleanup);
    let running = ctx.engine.containers(&Query::default()).await?;
    let mut dumps = Vec::new();

    let result = async {
        let mut copies = Vec::new();
        for object in objects {
            let asset = object.item.asset.clone();
            let found = VolumeCopy::new(writer, store, &helpers, &running, object).await;
            copies.push(found.map_err(|error| BackupError::of(&asset, error))?);
        }
        Box::pin(save_redis_keys(writer, &mut copies, &mut dumps)).await?;
        let first_scans = join_all(copies.iter_mut().map(VolumeCopy::scan_first)).await;
        first_scans.into_iter().collect::<BackupResult<()>>()?;
        for group in group_by_writers(copies) {
            let assets = group.iter().map(|copy| copy.item.asset.clone()).collect();
            let copied = Box::pin(copy_group(writer, group)).await;
            copied.map_err(|error| BackupError { assets, error })?;
        }
        Ok(())
    }
    .await;

    for (container, dump) in dumps {
        if let Some(server) = RedisServer::of(ctx, &container)
            && let Err(error) = server.remove_dump(writer.plan, &dump).await
        {
            tracing::warn!("{} stays: {error}", dump.path);
        }
    }
    helpers.remove_all().await;
    result
}

/// Has each Redis server among the writers save its keys. Adds to `dumps` those that are temporary.
async fn save_redis_keys(
    writer: &BackupWriter<'_>,
    copies: &mut [VolumeCopy<'_>],
    dumps: &mut Vec<(Container, Dump)>,
) -> BackupResult<()> {
    for container in writers_of(copies) {
        let Some(server) = RedisServer::of(writer.ctx, &container) else {
            continue;
        };
        let mut written: Vec<&mut VolumeCopy<'_>> = copies
            .iter_mut()
            .filter(|copy| copy.is_written_by(&container))
            .collect();
        let assets = written.iter().map(|copy| copy.item.asset.clone()).collect();
        let saved = server.save_if_needed(writer.plan).await;
        let (keys, dump) = saved.map_err(|error| BackupError { assets, error })?;

        for copy in &mut written {
            copy.redis_keys += keys;
            if let Some(dump) = &dump
                && let Some(mount) = mount_containing(&container.mounts, dump.path.as_ref())
                && is_mount_of(mount, &copy.item.asset)
            {
                copy.item.dumps.push(dump.clone());
            }
        }
        dumps.extend(dump.map(|dump| (container.clone(), dump)));
    }
    Ok(())
}

/// Returns the writers of any of the copies, each once.
fn writers_of(copies: &[VolumeCopy<'_>]) -> Vec<Container> {
    let mut writers: Vec<Container> = Vec::new();
    for writer in copies.iter().flat_map(|copy| copy.reader.writers()) {
        if writers.iter().all(|known| known.id != writer.id) {
            writers.push(writer.clone());
        }
    }
    writers
}

fn group_by_writers(copies: Vec<VolumeCopy<'_>>) -> Vec<Vec<VolumeCopy<'_>>> {
    let mut groups: Vec<Vec<VolumeCopy<'_>>> = Vec::new();
    for copy in copies {
        let shares_a_writer = |group: &mut Vec<VolumeCopy<'_>>| {
            let writers = writers_of(group);
            writers.iter().any(|writer| copy.is_written_by(writer))
        };
        let mut merged: Vec<_> = groups.extract_if(.., shares_a_writer).flatten().collect();
        merged.push(copy);
        groups.push(merged);
    }
    groups
}

async fn copy_group(writer: &BackupWriter<'_>, mut group: Vec<VolumeCopy<'_>>) -> Result<()> {
    let writers = writers_of(&group);
    if !copy_while_running(writer, &mut group, &writers).await? {
        // No program can be started in a paused container.
        for copy in &mut group {
            if matches!(copy.reader.access, Access::Container(_)) {
                copy.switch_to_helper().await?;
                // This catches up on the time that the helper took to start.
                copy.update(|_| true).await?;
            }
        }
        let last_round = async {
            for copy in &mut group {
                copy.update_at_rest().await?;
            }
            Ok(())
        };
        pause::while_paused(writer, &writers, Box::pin(last_round)).await?;
    }
    for copy in group {
        copy.finish().await?;
    }
    Ok(())
}

/// Returns whether the copies have become consistent without a pause.
async fn copy_while_running(
    writer: &BackupWriter<'_>,
    group: &mut [VolumeCopy<'_>],
    writers: &[Container],
) -> Result<bool> {
    for _ in 0..MAX_ROUNDS {
        let mut changes = Vec::new();
        for copy in group.iter_mut() {
            match copy.update(|_| true).await {
                Ok(paths) => changes.extend(paths),
                // A container can stop, and some `tar` programs give up on a file that shrinks.
                Err(Error::Failed(_) | Error::NotFound(_)) if copy.can_try_again() => {
                    return Ok(false);
                }
                Err(error) => return Err(error),
            }
        }
        let is_slow_to_check =
            |copy: &VolumeCopy<'_>| matches!(copy.reader.access, Access::Archive);
        if changes.is_empty() || (writers.is_empty() && group.iter().any(is_slow_to_check)) {
            return Ok(true);
        }
        if let ([copy], [server]) = (&mut *group, writers)
            && postgres::complete_with_log(writer, copy, server, &changes).await?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
