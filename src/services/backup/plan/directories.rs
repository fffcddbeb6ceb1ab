//! Plans the backup of a host directory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::BackupPlanner;
use crate::base::{Result, plural};
use crate::effect::{Asset, Recovery};
use crate::services::backup::host_dirs::scan_directory;
use crate::services::backup::{BackupContext, PlannedDirectory};
use crate::syntax::Flag;
use crate::trash::directory::Scan;

impl BackupPlanner<'_> {
    /// Returns a recovery for each part of the directory: what does not fit into the trash, what is
    /// not readable, and what is backed up. Returns none if there is nothing to back up.
    ///
    /// The `data_directories` are left out, since they have checkpoints of their own.
    pub(super) async fn plan_directory(
        &mut self,
        asset: &Asset,
        data_directories: &[PathBuf],
    ) -> Result<Vec<Recovery>> {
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

        let relative = |dir: &PathBuf| Some(dir.strip_prefix(&scan.root).ok()?.to_owned());
        let mut excluded: BTreeSet<PathBuf> =
            data_directories.iter().filter_map(relative).collect();
        let is_included = |path: &Path| !excluded.iter().any(|dir| path.starts_with(dir));
        let too_large = files_that_do_not_fit(&scan, is_included, self.checkpoints_limit());
        let mut unreadable = scan.unreadable.clone();
        unreadable.retain(|path| is_included(path));

        let mut recoveries = Vec::new();
        if !too_large.is_empty() {
            recoveries.push(cannot_back_up(&too_large, "too large for the trash"));
        }
        if !unreadable.is_empty() {
            recoveries.push(cannot_back_up(&unreadable, "not readable"));
        }
        if too_large.len() < scan.files.len() {
            recoveries.push(Recovery::Full(self.retention_days));
            excluded.extend(too_large);
            let scan = scan.into();
            self.survey
                .directories
                .push(PlannedDirectory { scan, excluded });
        }
        Ok(recoveries)
    }
}

/// Returns the largest files, as many as must be left out for the rest to fit into `limit`.
fn files_that_do_not_fit(
    scan: &Scan,
    is_included: impl Fn(&Path) -> bool,
    limit: u64,
) -> BTreeSet<PathBuf> {
    if scan.size() <= limit {
        return BTreeSet::new();
    }
    let mut files: Vec<_> = scan
        .entries()
        .filter(|(path, _)| is_included(path))
        .collect();
    files.sort_by_key(|(_, stat)| stat.size);
    let mut total = 0_u64;
    let too_large = files.into_iter().filter(|(_, stat)| {
        total = total.saturating_add(stat.size);
        total > limit
    });
    too_large.map(|(path, _)| path.to_owned()).collect()
}

/// Whether the user cannot even open the directory, and the command does not mount it by a flag.
///
/// It then holds a service's own data, as a volume does.
fn is_private_to_a_service(ctx: BackupContext<'_>, scan: &Scan) -> bool {
    let has_mount_flag = ctx.command.flags.has_any(&[Flag::Volume, Flag::Mount]);
    scan.files.len() <= 1 && !scan.unreadable.is_empty() && !has_mount_flag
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
