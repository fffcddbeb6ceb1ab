//! The part of an undo that restores a folder's files, and its report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::choice::DirRestore;
use crate::base::{Result, one_line, plural, resolve_links, run_blocking};
use crate::effect::Restore;
use crate::gate::Cleared;
use crate::output::Output;
use crate::trash::Backup;
use crate::trash::directory::owners::{as_own, to_borrow, to_give_back};
use crate::trash::directory::{Comparison, Listing, RestorePlan, Restored, Scan, restore};
use crate::verbs::CommandContext;

const EXAMPLES: usize = 5;

/// Compares the folder again, since a container that has stopped may have written to it.
pub async fn refresh(ctx: &CommandContext<'_>, mut mending: DirRestore) -> Result<DirRestore> {
    let state = resolve_links(&ctx.state.dir).unwrap_or_default();
    run_blocking(move || {
        let scan = Scan::of(
            &mending.listing.root.0,
            mending.article.asset.path(),
            &state,
        );
        mending.repair = mending
            .repair
            .updated(&Comparison::of(&mending.listing, &scan));
        mending
    })
    .await
}

/// `cleared` is `None` where there is nothing to restore. Returns the failures, in words.
pub async fn mend(
    ctx: &CommandContext<'_>,
    bundle: &Backup,
    mending: DirRestore,
    cleared: Option<Cleared<Restore>>,
    out: &mut Output,
) -> Result<Vec<String>> {
    let mending = Arc::new(mending);
    let mut failures = Vec::new();
    if let Some(cleared) = cleared {
        let restored = write(ctx, bundle, &mending, cleared, &mut failures).await?;
        report(&mending.listing, &mending.repair, &restored, out);
        for (path, error) in restored.failures.iter().take(EXAMPLES) {
            failures.push(format!("{} is not restored: {error}", path.display()));
        }
        if let more @ 1.. = restored.failures.len().saturating_sub(EXAMPLES) {
            failures.push(format!("nor are {more} more"));
        }
    }
    let RestorePlan {
        changed_since,
        unrestorable,
        ..
    } = &mending.repair;
    if !changed_since.is_empty() {
        out.print(format!(
            "left alone {} changed since: {}; docker undo {} PATH restores one",
            plural(changed_since.len(), "file"),
            examples(changed_since.iter()),
            bundle.id
        ));
    }
    if !unrestorable.is_empty() {
        failures.push(format!(
            "left alone {}: it was in use or not all readable when it was backed up, and a part would corrupt it",
            examples(unrestorable.iter())
        ));
    }
    Ok(failures.iter().map(|failure| one_line(failure)).collect())
}

async fn write(
    ctx: &CommandContext<'_>,
    bundle: &Backup,
    mending: &Arc<DirRestore>,
    cleared: Cleared<Restore>,
    failures: &mut Vec<String>,
) -> Result<Restored> {
    let root = &mending.listing.root.0;
    let helpers = ctx.engine.helper_containers(&ctx.state.backup.cleanup);
    let borrowed = to_borrow(&mending.listing, &mending.repair);
    // If it fails, so does each file that needed it, with its own cause.
    let _ = helpers.set_owners(&cleared, root, &as_own(&borrowed)).await;
    let copy = bundle.tree(&mending.article);
    let shared = mending.clone();
    let work = move || {
        let restored = restore(&cleared, &copy, &shared.listing, &shared.repair);
        let owners = to_give_back(&shared.listing, borrowed, &restored);
        (cleared, restored, owners)
    };
    let (cleared, restored, owners) = run_blocking(work).await?;
    if let Err(error) = helpers.set_owners(&cleared, root, &owners).await {
        let paths = examples(owners.keys());
        failures.push(format!("{paths} did not get the old owner back: {error}"));
    }
    helpers.remove_all().await;
    Ok(restored)
}

fn report(listing: &Listing, repair: &RestorePlan, restored: &Restored, out: &mut Output) {
    let count = restored
        .written
        .iter()
        .filter(|path| listing.is_file(path))
        .count();
    // What goes from a set is part of restoring it.
    let is_alone = |path: &&PathBuf| {
        repair
            .items
            .iter()
            .any(|item| item.set.is_none() && item.path == **path)
    };
    let removed = Vec::from_iter(restored.removed.iter().filter(is_alone));
    if count > 0 || removed.is_empty() && restored.failures.is_empty() {
        let root = listing.root.0.display();
        out.print(format!("restored {} in {root}", plural(count, "file")));
    }
    if !removed.is_empty() {
        out.print(format!("removed {}", examples(removed.into_iter())));
    }
    let sets = repair.items.iter().filter_map(|item| item.set.as_ref());
    for set in sets.filter(|set| !listing.has_whole(set)) {
        let path = one_line(&set.path.to_string_lossy());
        out.note(format!(
            "{path} may be damaged: it was in use or not all readable when it was backed up"
        ));
    }
    if !restored.without_metadata.is_empty() {
        let paths = examples(restored.without_metadata.iter());
        out.note(format!(
            "not restored: the xattrs and sparseness of {paths}"
        ));
    }
}

/// The first few, and an ellipsis if there are more.
fn examples(paths: impl ExactSizeIterator<Item = impl AsRef<Path>>) -> String {
    let more = if paths.len() > EXAMPLES { " …" } else { "" };
    let names = paths
        .take(EXAMPLES)
        .map(|path| one_line(&path.as_ref().to_string_lossy()));
    Vec::from_iter(names).join(" ") + more
}
