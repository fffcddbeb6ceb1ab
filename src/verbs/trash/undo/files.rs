//! Restores the files of one host directory, and reports what was restored and what was skipped.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::directory::DirRestore;
use crate::base::{Result, one_line, plural, run_blocking};
use crate::effect::Restore;
use crate::gate::Cleared;
use crate::output::Output;
use crate::trash::Backup;
use crate::trash::directory::{self, ContentSource, Restored, owners};
use crate::verbs::CommandContext;

/// How many paths, or failures, are listed before the rest is left out.
const MAX_EXAMPLES: usize = 5;

/// Carries out a directory's plan and prints the result. Returns a message for each failure.
///
/// `cleared` is `None` if there is nothing to restore. Skipped files are reported even then.
pub async fn restore(
    ctx: &CommandContext<'_>,
    backup: &Backup,
    dir: DirRestore,
    cleared: Option<Cleared<Restore>>,
    out: &mut Output,
) -> Result<Vec<String>> {
    let dir = Arc::new(dir);
    let mut failures = Vec::new();
    if let Some(cleared) = cleared {
        let restored = write_files(ctx, backup, &dir, cleared, &mut failures).await?;
        report_restored(&dir, &restored, out);
        for (path, error) in restored.failures.iter().take(MAX_EXAMPLES) {
            failures.push(format!("{} is not restored: {error}", path.display()));
        }
        let more = restored.failures.len().saturating_sub(MAX_EXAMPLES);
        if more > 0 {
            failures.push(format!("nor are {more} more"));
        }
    }

    let plan = &dir.plan;
    if !plan.changed_since.is_empty() {
        out.print(format!(
            "left alone {} changed since: {}; docker undo {} PATH restores one",
            plural(plan.changed_since.len(), "file"),
            list_examples(plan.changed_since.iter()),
            backup.id
        ));
    }
    if !plan.not_data.is_empty() {
        out.print(format!(
            "left alone {} changed during it: {}; docker undo {} PATH restores one",
            plural(plan.not_data.len(), "file"),
            list_examples(plan.not_data.iter()),
            backup.id
        ));
    }
    if !plan.unrestorable.is_empty() {
        failures.push(format!(
            "left alone {}: it was in use or not all readable when it was backed up, and a part would corrupt it",
            list_examples(plan.unrestorable.iter())
        ));
    }
    Ok(failures.iter().map(|failure| one_line(failure)).collect())
}

/// Writes the files of the plan.
///
/// Containers leave files that belong to other users. A helper container transfers those to this
/// user beforehand, and sets the right owners afterwards.
async fn write_files(
    ctx: &CommandContext<'_>,
    backup: &Backup,
    dir: &Arc<DirRestore>,
    cleared: Cleared<Restore>,
    failures: &mut Vec<String>,
) -> Result<Restored> {
    let mut store = ctx.state.backup.open_store().await?;
    let root = &dir.listing.root.0;
    let helpers = ctx.engine.helper_containers(&ctx.state.backup.cleanup);
    let original_owners = owners::paths_to_take_over(&dir.listing, &dir.plan);
    let temporary_owners = owners::owned_by_current_user(&original_owners);
    // If this fails, each file that depends on it fails below with an error of its own.
    let _ = helpers.set_owners(&cleared, root, &temporary_owners).await;

    let copy = backup.directory_copy(&dir.item);
    let dir = Arc::clone(dir);
    let write = move || {
        let source = ContentSource {
            store: &mut store,
            copy_dir: &copy,
        };
        let restored = directory::restore(&cleared, source, &dir.listing, &dir.plan);
        let final_owners = owners::owners_to_restore(&dir.listing, original_owners, &restored);
        (cleared, restored, final_owners)
    };
    let (cleared, restored, final_owners) = run_blocking(write).await?;

    if let Err(error) = helpers.set_owners(&cleared, root, &final_owners).await {
        let paths = list_examples(final_owners.keys());
        failures.push(format!("{paths} did not get the old owner back: {error}"));
    }
    helpers.remove_all().await;
    Ok(restored)
}

fn report_restored(dir: &DirRestore, restored: &Restored, out: &mut Output) {
    let DirRestore { listing, plan, .. } = dir;
    let written = restored.written.iter();
    let file_count = written.filter(|path| listing.is_file(path)).count();

    // Removing a file from a database or a repository is part of restoring it, and is not reported.
    let is_standalone = |path: &&PathBuf| {
        let mut items = plan.items.iter();
        items.any(|item| item.set.is_none() && item.path == **path)
    };
    let removed: Vec<&PathBuf> = restored.removed.iter().filter(is_standalone).collect();

    let has_other_results = !removed.is_empty() || !restored.failures.is_empty();
    if file_count > 0 || !has_other_results {
        let root = listing.root.0.display();
        out.print(format!("restored {} in {root}", plural(file_count, "file")));
    }
    if !removed.is_empty() {
        out.print(format!("removed {}", list_examples(removed.into_iter())));
    }

    let sets = plan.items.iter().filter_map(|item| item.set.as_ref());
    for set in sets.filter(|set| !listing.has_complete_set(set)) {
        let path = one_line(&set.path.to_string_lossy());
        out.note(format!(
            "{path} may be damaged: it was in use or not all readable when it was backed up"
        ));
    }
    if !restored.without_metadata.is_empty() {
        let paths = list_examples(restored.without_metadata.iter());
        out.note(format!(
            "not restored: the xattrs and sparseness of {paths}"
        ));
    }
}

/// Returns the first few paths, and an ellipsis if there are more.
fn list_examples(paths: impl ExactSizeIterator<Item = impl AsRef<Path>>) -> String {
    let ellipsis = if paths.len() > MAX_EXAMPLES {
        " …"
    } else {
        ""
    };
    let names: Vec<String> = paths
        .take(MAX_EXAMPLES)
        .map(|path| one_line(&path.as_ref().to_string_lossy()))
        .collect();
    names.join(" ") + ellipsis
}
