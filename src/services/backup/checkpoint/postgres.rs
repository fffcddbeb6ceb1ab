//! Completes the copy of a busy PostgreSQL server without pausing it.
//!
//! After a crash, the server replays its write-ahead log from the position in `global/pg_control`.
//! That log has the whole of each page that changed since. So the other files may be copied at any
//! time, provided that `pg_control` stays the same throughout, and the log is copied after them. This
//! is how PostgreSQL's own base backups work.

use std::path::{Path, PathBuf};

use super::reader::Access;
use super::volume_copy::VolumeCopy;
use crate::base::{Error, Result};
use crate::effect::is_mount_of;
use crate::model::{Container, mount_containing};
use crate::services::backup::writer::BackupWriter;

const CONTROL_FILE: &str = "global/pg_control";
const LOG_DIR: &str = "pg_wal";

/// Call this after a round with these `changes`. Returns whether the copy is now consistent.
pub(super) async fn complete_with_log(
    writer: &BackupWriter<'_>,
    copy: &mut VolumeCopy<'_>,
    server: &Container,
    changes: &[PathBuf],
) -> Result<bool> {
    let changes_control_file =
        |changes: &[PathBuf]| changes.iter().any(|path| is_control_file(path));
    let has_log = copy.has_path(is_log_segment) && copy.has_path(is_control_file);
    let has_tablespace =
        copy.has_path(|path| path.parent().is_some_and(|dir| dir.ends_with("pg_tblspc")));
    if !has_log
        || has_tablespace
        || changes_control_file(changes)
        || matches!(copy.reader.access, Access::Archive)
        || !logs_whole_pages(writer, copy, server).await?
    {
        return Ok(false);
    }
    copy.update(is_log_segment).await?;
    // The server recycles its log only after it has rewritten this file.
    let later_changes = copy.update(is_control_file).await?;
    Ok(!changes_control_file(&later_changes))
}

fn is_control_file(path: &Path) -> bool {
    path.ends_with(CONTROL_FILE)
}

fn is_log_segment(path: &Path) -> bool {
    path.parent().is_some_and(|dir| dir.ends_with(LOG_DIR))
}

/// Whether the server has its data in this volume, and runs with settings under which its log suffices.
async fn logs_whole_pages(
    writer: &BackupWriter<'_>,
    copy: &VolumeCopy<'_>,
    server: &Container,
) -> Result<bool> {
    let mut variables = server.config.env.iter();
    let data_dir = variables.find_map(|variable| variable.strip_prefix("PGDATA="));
    let data_mount = data_dir.and_then(|dir| mount_containing(&server.mounts, dir.as_ref()));
    if !data_mount.is_some_and(|mount| is_mount_of(mount, &copy.reader.asset)) {
        return Ok(false);
    }

    let engine = writer.ctx.engine;
    let env = ["LC_ALL=C".into()];
    let report = match engine
        .exec_for_backup(writer.plan, server, &["pg_controldata"], &env)
        .await
    {
        Err(Error::Failed(_) | Error::NotFound(_)) => return Ok(false),
        result => result?,
    };
    let value = |name: &str| {
        report
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::trim)
    };
    Ok(value("Database cluster state:") == Some("in production")
        && value("Latest checkpoint's full_page_writes:") == Some("on")
        && matches!(value("wal_level setting:"), Some("replica" | "logical")))
}
