//! Plans the backup of a host directory.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::BackupPlanner;
use crate::base::{Result, plural, resolve_links};
use crate::effect::{Asset, Omission, Recovery};
use crate::engine::Query;
use crate::services::backup::host_dirs::scan_directory;
use crate::services::backup::{BackupContext, PlannedDirectory};
use crate::syntax::Flag;
use crate::trash::directory::{FileSet, FileSets, LatestCopy, Scan};

impl BackupPlanner<'_> {
    /// Returns a recovery for each part of the directory: what does not fit into the trash, what is
    /// not readable, and what is backed up. Returns none if there is nothing to back up.
    pub(super) async fn plan_directory(&mut self, asset: &Asset) -> Result<Vec<Recovery>> {
        if let Some(recovery) = self.recent_failure(asset) {
            return Ok(vec![recovery]);
        }
        let scan = scan_directory(self.ctx, asset).await?;
        let is_absent = scan.files.is_empty() && scan.unreadable.is_empty();
        if is_absent || is_private_to_a_service(self.ctx, &scan) {
            return Ok(Vec::new());
        }
        if scan.is_truncated {
            return Ok(vec![Recovery::CannotBackUp("too many files".into())]);
        }

        let mut excluded = BTreeSet::<PathBuf>::new();
        let mut exclusion_cause = None;
        let latest_copy = LatestCopy::of(&self.ctx.state.trash, &scan);
        if !latest_copy.matches(&scan) {
            let space = self.space().await?;
            for (bytes, path) in latest_copy.bytes_needed(&scan) {
                if let Err(cause) = space.reserve(bytes) {
                    exclusion_cause = Some(cause);
                    excluded.insert(path.into());
                }
            }
        }

        let mut recoveries = Vec::new();
        if let Some(cause) = exclusion_cause {
            recoveries.push(cannot_back_up(&excluded, cause));
        }
        if !scan.unreadable.is_empty() {
            recoveries.push(cannot_back_up(&scan.unreadable, "not readable"));
        }
        if excluded.is_empty() || excluded.len() < scan.files.len() {
            let mut recovery = Recovery::Full(self.retention_days);
            for database in databases_in_use(self.ctx, &scan).await? {
                recovery.omit(Omission::BusyDatabase(database));
            }
            recoveries.push(recovery);
            self.survey
                .directories
                .push(PlannedDirectory { scan, excluded });
        }
        Ok(recoveries)
    }
}

/// Whether the user cannot even open the directory, and the command does not mount it by a flag.
///
/// It then holds a service's own data, as a volume does.
fn is_private_to_a_service(ctx: BackupContext<'_>, scan: &Scan) -> bool {
    let has_mount_flag = ctx.command.flags.has_any(&[Flag::Volume, Flag::Mount]);
    scan.files.len() <= 1 && !scan.unreadable.is_empty() && !has_mount_flag
}

/// Returns the paths of the scanned databases that a running container can write to.
///
/// Nothing is paused while a directory is copied, so their copies may be inconsistent.
async fn databases_in_use(ctx: BackupContext<'_>, scan: &Scan) -> Result<Vec<String>> {
    let sets = FileSets::find(scan.entries());
    let mut databases: Vec<&FileSet> = sets.iter().filter(|set| set.is_database()).collect();
    if databases.is_empty() {
        return Ok(Vec::new());
    }

    let running = ctx.engine.containers(&Query::default()).await?;
    let writable_dirs: Vec<PathBuf> = running
        .iter()
        .flat_map(|container| &container.mounts)
        .filter(|mount| mount.is_bind() && mount.writable)
        .filter_map(|mount| resolve_links(mount.source.as_ref()))
        .collect();
    databases.retain(|database| {
        let path = scan.root.join(&database.path);
        writable_dirs.iter().any(|dir| path.starts_with(dir))
    });

    let paths = databases.iter().map(|database| database.path.display());
    Ok(paths.map(|path| path.to_string()).collect())
}

/// Returns a recovery that names the first of these paths and counts the rest.
fn cannot_back_up(paths: &BTreeSet<PathBuf>, cause: &str) -> Recovery {
    let first = paths
        .first()
        .map(|path| path.display().to_string())
        .unwrap_or_default();
    let message = match paths.len().saturating_sub(1) {
        0 => format!("{cause}, for {first}"),
        more => format!("{cause}, for {first} and {}", plural(more, "other")),
    };
    Recovery::CannotBackUp(message)
}
