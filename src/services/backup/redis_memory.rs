//! Keeps the keys of a Redis whose container is kept.

use std::io::{self, Write};
use std::path::Path;

use tokio_util::io::SyncIoBridge;

use super::create::{BackupError, BackupObject, BackupWriter};
use super::{redis, volatile};
use crate::base::{Error, Result, optional, run_blocking};
use crate::effect::{AssetKind, Omission};
use crate::engine::CreateRequest;
use crate::model::Container;
use crate::trash::{Dump, GzipWriter, TrashItem, each_member, verify_archive};

/// Does nothing for any other object. See [`redis::RedisServer::save`] for `gets_time`.
pub(super) async fn keep(
    packing: &BackupWriter<'_>,
    specimen: &mut BackupObject,
    gets_time: bool,
) -> std::result::Result<(), BackupError> {
    let article = &mut specimen.item;
    if !article.is(AssetKind::Container) {
        return Ok(());
    }
    let container = CreateRequest::container_in(&specimen.settings);
    let Some(server) = redis::RedisServer::of(packing.call, &container) else {
        return Ok(());
    };
    if !container.state.running {
        // A hook has had it stopped since the plan.
        if article.was_running && server.saves_nothing() {
            omit(packing, &container, article);
        }
        return Ok(());
    }
    let saved = match server.save(packing.plan, gets_time).await {
        Ok(Some(dump)) => move_to_trash(packing, &server, &container, article, dump).await,
        other => other.map(drop),
    };
    match saved {
        Ok(()) => Ok(()),
        Err(error) if server.saves_nothing() || article.stays => {
            Err(BackupError(vec![article.asset.clone()], error))
        }
        Err(Error::Failed(_) | Error::NotFound(_)) if gets_time => Ok(()),
        // It has its files, and lacks only the writes since it last saved.
        Err(Error::Failed(_) | Error::NotFound(_)) => {
            omit(packing, &container, article);
            Ok(())
        }
        Err(error) => Err(error.into()),
    }
}

async fn move_to_trash(
    packing: &BackupWriter<'_>,
    server: &redis::RedisServer<'_>,
    container: &Container,
    article: &mut TrashItem,
    dump: Dump,
) -> Result<()> {
    let mut mount_points = container.tmpfs_mount_points();
    // The engine can neither read a tmpfs nor fill one before its container starts.
    let copied = if mount_points.any(|top| Path::new(&dump.path).starts_with(top)) {
        omit(packing, container, article);
        Ok(())
    } else {
        article.dumps.push(dump.clone());
        copy(packing, container, article, &dump).await
    };
    server.remove_dump(packing.plan, &dump).await?;
    copied
}

fn omit(packing: &BackupWriter<'_>, container: &Container, article: &mut TrashItem) {
    article.omissions.push(Omission::Memory);
    volatile::note(packing.call, container, vec![Omission::Memory]);
}

/// The archive holds the dump, and the file that it has displaced if there is one.
async fn copy(
    packing: &BackupWriter<'_>,
    container: &Container,
    article: &TrashItem,
    dump: &Dump,
) -> Result<()> {
    let engine = packing.call.engine;
    let file = packing.backup.memory(article);
    let packer = GzipWriter::create(&file, packing.progress.clone()).map_err(Error::failed)?;
    let mut tar = tar::Builder::new(packer);
    for path in [dump.path.clone(), redis::set_aside(dump)] {
        let part = match engine.download(&container.id, &path).await {
            part if path == dump.path => Some(part?),
            part => optional(part)?,
        };
        if let Some(part) = part.map(SyncIoBridge::new) {
            let append = move || {
                each_member(part, |member, content| member.append_to(&mut tar, content))?;
                io::Result::Ok(tar)
            };
            tar = run_blocking(append).await?.map_err(Error::failed)?;
        }
    }
    let finish = move || {
        tar.into_inner()?.flush()?;
        verify_archive(&file).map(drop)
    };
    run_blocking(finish).await?.map_err(Error::failed)
}
