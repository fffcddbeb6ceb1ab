//! Finds and scans the host directories that a step can write to.
//!
//! Only what lies in a root, a directory that the agent may work in, is backed up.

use std::path::{Path, PathBuf};

use super::BackupContext;
use crate::base::{Result, resolve_links};
use crate::effect::{AccessRequest, Asset, AssetKind, AtRisk, Sandbox};
use crate::services::backup::listing_thread::on_listing_thread;
use crate::trash::directory::Scan;

/// Returns the parts of the roots that a container with this access can write to.
pub fn dirs_at_risk(sandbox: Sandbox<'_>, requests: &[AccessRequest]) -> Vec<AtRisk> {
    requests
        .iter()
        .filter_map(|request| writable_host_path(sandbox, request))
        .filter(|path| sandbox.is_this_machine && path.is_absolute())
        .flat_map(|path| sandbox.roots.exposed_by(&path))
        .map(|path| Asset::at_path(AssetKind::Directory, &path).content_at_risk())
        .collect()
}

fn writable_host_path(sandbox: Sandbox<'_>, request: &AccessRequest) -> Option<PathBuf> {
    match request {
        AccessRequest::Bind {
            source,
            writable: true,
        } => Some(sandbox.cwd.join(source)),
        AccessRequest::VolumeBacking { options, .. } => options.get("device").map(PathBuf::from),
        _ => None,
    }
}

/// Returns what the docker CLI could overwrite in the roots by writing to `path`.
pub fn files_at_risk(sandbox: Sandbox<'_>, path: &Path) -> Vec<AtRisk> {
    let in_roots = sandbox.roots.exposed_by(&sandbox.cwd.join(path));
    in_roots
        .into_iter()
        .filter(|path| path.exists())
        .map(|path| Asset::at_path(AssetKind::Directory, &path).content_at_risk())
        .collect()
}

pub(super) async fn scan_directory(ctx: BackupContext<'_>, directory: &Asset) -> Result<Scan> {
    let path = directory.path().to_owned();
    let root = ctx.sandbox.roots.root_of(&path).unwrap_or(&path).to_owned();
    let state_dir = resolve_links(&ctx.state.state_dir).unwrap_or_default();
    on_listing_thread(move || Scan::of(&root, &path, &state_dir)).await
}

/// Scans the planned directories again.
///
/// A step must call this if it may have changed them between planning and creating its backup.
pub async fn rescan(ctx: BackupContext<'_>) -> Result<()> {
    let mut directories = std::mem::take(&mut ctx.state.survey.lock().directories);
    for directory in &mut directories {
        let asset = Asset::at_path(AssetKind::Directory, &directory.scan.top);
        directory.scan = scan_directory(ctx, &asset).await?.into();
    }
    ctx.state.survey.lock().directories = directories;
    Ok(())
}
