//! Copies the settings and files of objects into the trash, and verifies the archives.
//!
//! The writers are paused only for the copy. The verification runs after they have resumed.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::io::AsyncRead;
use tokio_util::io::SyncIoBridge;

use super::container_files;
use super::data_locations::readable_host_path;
use super::object::BackupObject;
use super::quiesce::Quiesce;
use super::writer::{BackupError, BackupResult, BackupWriter};
use crate::base::units::format_size;
use crate::base::{Error, Result, run_blocking};
use crate::effect::{AssetKind, Omission};
use crate::engine::{Engine, HelperContainers};
use crate::gate::ClearedActions;
use crate::model::Volume;
use crate::services::sizing::sizes_of;
use crate::trash::{
    CopyProgress, FileMetadata, GzipWriter, TrashItem, verify_archive, write_durably,
};

const READ_BUFFER_BYTES: usize = 256 << 10;

/// What was found out while an object was copied.
#[derive(Default)]
struct CopyReport {
    /// For a container, how many files of its image it has deleted.
    deleted_image_files: usize,
    /// The files may have extended attributes or holes that the backup lacks.
    lacks_metadata: bool,
}

/// Copies all objects, and records the results in their items.
///
/// If several fail, the error has all their assets and the cause of the first.
pub(super) async fn copy_objects(
    writer: &BackupWriter<'_>,
    objects: &mut [BackupObject],
    actions: &ClearedActions,
    quiesce: &mut Quiesce<'_>,
) -> BackupResult<()> {
    let engine = writer.ctx.engine;
    Box::pin(quiesce.stop_writes(writer, actions, objects)).await?;

    let helpers = engine.helper_containers(&writer.ctx.state.cleanup);
    // The inner result lets the other copies continue after one has failed.
    let copies = engine.for_each_concurrently(objects.iter(), |object| async {
        Ok(copy_object(writer, object, &helpers).await)
    });
    let (reports, sizes) = tokio::join!(copies, measure_sizes(engine, objects));

    quiesce.resume(actions).await?;
    helpers.remove_all().await;

    let mut failure: Option<BackupError> = None;
    for (BackupObject { item, .. }, report) in objects.iter_mut().zip(reports?) {
        let expected_size = sizes.get(&item.asset.id).copied();
        if let Err(error) = record_and_verify(writer, item, report, expected_size).await {
            let failure = failure.get_or_insert(error.into());
            failure.assets.push(item.asset.clone());
        }
    }
    failure.map_or(Ok(()), Err)
}

/// Returns the sizes of the volumes that can be measured, by name.
async fn measure_sizes(engine: &Engine, objects: &[BackupObject]) -> HashMap<String, i64> {
    let volumes: Vec<Volume> = objects
        .iter()
        .filter_map(BackupObject::volume_with_files)
        .collect();
    sizes_of(engine, volumes.iter()).await
}

async fn copy_object(
    writer: &BackupWriter<'_>,
    object: &BackupObject,
    helpers: &HelperContainers<'_>,
) -> Result<CopyReport> {
    let item = &object.item;
    let settings_file = writer.backup.settings(item);
    let settings = object.settings.to_string();
    run_blocking(move || write_durably(&settings_file, settings.as_bytes()))
        .await?
        .map_err(Error::failed)?;

    let volume = object.volume_with_files();
    match item.asset.kind {
        AssetKind::Container => {
            let copied = container_files::back_up(writer, item, &object.as_container()).await?;
            Ok(CopyReport {
                deleted_image_files: copied.deleted_image_files,
                lacks_metadata: copied.has_own_files,
            })
        }
        AssetKind::Network => Ok(CopyReport::default()),
        AssetKind::Volume if volume.is_none() => Ok(CopyReport::default()),
        _ => {
            let files = async {
                let tar = helpers.download(writer.plan, &item.asset).await?;
                write_archive(tar, writer.backup.content(item), writer.progress.clone()).await
            };
            let dir = readable_host_path(writer.ctx.engine, &item.asset, volume.as_ref());
            let metadata = copy_metadata(dir, writer.backup.metadata_file(item));
            let ((), report) = tokio::try_join!(files, metadata)?;
            Ok(report)
        }
    }
}

async fn write_archive(
    tar: impl AsyncRead + Send + Unpin + 'static,
    file: PathBuf,
    progress: Arc<CopyProgress>,
) -> Result<()> {
    let mut tar = io::BufReader::with_capacity(READ_BUFFER_BYTES, SyncIoBridge::new(tar));
    let compress = move || {
        let mut gzip = GzipWriter::create(&file, progress)?;
        io::copy(&mut tar, &mut gzip)?;
        gzip.flush()
    };
    run_blocking(compress).await?.map_err(Error::failed)
}

/// Writes the extended attributes and sparseness of the files in `dir` to `file`, if they have any.
///
/// Without a `dir` there is nothing to report, since the plan already has that omission.
async fn copy_metadata(dir: Option<PathBuf>, file: PathBuf) -> Result<CopyReport> {
    let Some(dir) = dir else {
        return Ok(CopyReport::default());
    };
    let copy = move || {
        let Ok(metadata) = FileMetadata::read_tree(&dir) else {
            return Ok(CopyReport {
                lacks_metadata: true,
                ..CopyReport::default()
            });
        };
        if !metadata.is_empty() {
            write_durably(&file, &serde_json::to_vec(&metadata)?)?;
        }
        io::Result::Ok(CopyReport::default())
    };
    run_blocking(copy).await?.map_err(Error::failed)
}

/// Updates an item from the result of its copy. Fails if the copy did, or if its archive is bad.
async fn record_and_verify(
    writer: &BackupWriter<'_>,
    item: &mut TrashItem,
    report: Result<CopyReport>,
    expected_size: Option<i64>,
) -> Result<()> {
    let archive = writer.backup.content(item);
    item.has_files = archive.exists();

    let report = report?;
    item.deleted_image_files = report.deleted_image_files;
    if report.lacks_metadata && !item.omissions.contains(&Omission::FileMetadata) {
        item.omissions.push(Omission::FileMetadata);
    }

    if item.has_files {
        verify(archive, expected_size).await?;
    }
    Ok(())
}

/// Also compares the size, since the engine silently skips a file that it cannot read.
async fn verify(archive: PathBuf, expected_size: Option<i64>) -> Result<()> {
    let actual_size = run_blocking(move || verify_archive(&archive))
        .await?
        .map_err(Error::failed)?;
    let missing = expected_size.map_or(0, |expected| expected.saturating_sub_unsigned(actual_size));
    if missing > 0 {
        return Err(Error::Failed(format!(
            "the engine left out {} of its files",
            format_size(missing)
        )));
    }
    Ok(())
}
