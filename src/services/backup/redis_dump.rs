//! Backs up the keys of a Redis server whose container is part of a backup.

use std::io::{self, Write};
use std::path::Path;

use tokio::io::AsyncRead;
use tokio_util::io::SyncIoBridge;

use super::object::BackupObject;
use super::redis::{RedisServer, SaveOnShutdown, displaced_file_path};
use super::volatile;
use super::writer::{BackupError, BackupResult, BackupWriter};
use crate::base::{Error, Result, none_if_not_found, run_blocking};
use crate::effect::{AssetKind, Omission};
use crate::model::Container;
use crate::trash::{Dump, GzipWriter, TrashItem, each_member, verify_archive};

/// Has a Redis server save its keys, and copies the dump if it is a temporary one.
///
/// Does nothing for any other object. If the server has persistence and is being removed, a
/// failure to save does not fail the backup.
pub(super) async fn back_up_keys(
    writer: &BackupWriter<'_>,
    object: &mut BackupObject,
    save_on_shutdown: SaveOnShutdown,
) -> BackupResult<()> {
    if !object.item.is(AssetKind::Container) {
        return Ok(());
    }
    let container = object.as_container();
    let Some(server) = RedisServer::of(writer.ctx, &container) else {
        return Ok(());
    };
    let item = &mut object.item;
    if !container.state.running {
        // A hook has stopped it since the step was planned.
        if item.was_running && server.saves_nothing() {
            record_lost_keys(writer, &container, item);
        }
        return Ok(());
    }

    let result = match server.save(writer.plan, save_on_shutdown).await {
        Ok(Some(dump)) => move_dump_to_trash(writer, &server, &container, item, dump).await,
        Ok(None) => Ok(()),
        Err(error) => Err(error),
    };
    match result {
        Ok(()) => Ok(()),
        Err(error) if server.saves_nothing() || item.object_remains => {
            Err(BackupError::of(&item.asset, error))
        }
        Err(Error::Failed(_) | Error::NotFound(_)) => {
            // The backup has the server's files, and lacks only the writes since it last saved.
            if save_on_shutdown == SaveOnShutdown::Insufficient {
                record_lost_keys(writer, &container, item);
            }
            Ok(())
        }
        Err(error) => Err(error.into()),
    }
}

/// Removes the dump from the container even if it could not be copied.
async fn move_dump_to_trash(
    writer: &BackupWriter<'_>,
    server: &RedisServer<'_>,
    container: &Container,
    item: &mut TrashItem,
    dump: Dump,
) -> Result<()> {
    let is_in_tmpfs = container
        .tmpfs_mount_points()
        .any(|mount_point| Path::new(&dump.path).starts_with(mount_point));
    // The engine can neither read a tmpfs nor fill one before its container starts.
    let result = if is_in_tmpfs {
        record_lost_keys(writer, container, item);
        Ok(())
    } else {
        item.dumps.push(dump.clone());
        copy_dump(writer, container, item, &dump).await
    };
    server.remove_dump(writer.plan, &dump).await?;
    result
}

/// Notes in the backup, and for the step's report, that the server's keys are not backed up.
fn record_lost_keys(writer: &BackupWriter<'_>, container: &Container, item: &mut TrashItem) {
    item.omissions.push(Omission::Memory);
    volatile::note(writer.ctx, container, vec![Omission::Memory]);
}

/// Writes an archive with the dump, and with the file that it has displaced if there is one.
async fn copy_dump(
    writer: &BackupWriter<'_>,
    container: &Container,
    item: &TrashItem,
    dump: &Dump,
) -> Result<()> {
    let engine = writer.ctx.engine;
    let file = writer.backup.memory(item);
    let gzip = GzipWriter::create(&file, writer.progress.clone()).map_err(Error::failed)?;
    let mut tar = tar::Builder::new(gzip);

    let download = engine.download(&container.id, &dump.path).await?;
    tar = append_members(tar, download).await?;
    let displaced_path = displaced_file_path(dump);
    if let Some(download) =
        none_if_not_found(engine.download(&container.id, &displaced_path).await)?
    {
        tar = append_members(tar, download).await?;
    }

    let finish = move || {
        tar.into_inner()?.flush()?;
        verify_archive(&file).map(drop)
    };
    run_blocking(finish).await?.map_err(Error::failed)
}

/// Appends all members of the `source` archive to `tar`.
async fn append_members(
    mut tar: tar::Builder<GzipWriter>,
    source: impl AsyncRead + Send + Unpin + 'static,
) -> Result<tar::Builder<GzipWriter>> {
    let source = SyncIoBridge::new(source);
    let append = move || {
        each_member(source, |member, content| {
            member.append_to(&mut tar, content)
        })?;
        io::Result::Ok(tar)
    };
    run_blocking(append).await?.map_err(Error::failed)
}
