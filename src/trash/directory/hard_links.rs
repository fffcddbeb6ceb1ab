//! Finds the files that a restore should recreate as hard links to each other.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::content::Content;
use super::listing::{Listing, keeps_inode};
use super::restore_plan::RestorePlan;
use super::stat::FileStat;

/// Returns the paths to restore as hard links, each with the path to link it to.
///
/// That other path is either intact or is restored from the backup first. `planned` has all paths to
/// restore, each with what is there now.
pub(super) fn plan_hard_links<'a>(
    listing: &'a Listing,
    plan: &RestorePlan,
    planned: &HashMap<&Path, Option<FileStat>>,
) -> HashMap<&'a Path, &'a Path> {
    // A set must not depend on a file outside it, so its files are never linked.
    let paths_in_sets: HashSet<&Path> = plan
        .items
        .iter()
        .filter(|item| item.set.is_some())
        .flat_map(|item| &item.changes)
        .map(|(path, _)| path.as_path())
        .collect();

    let mut links = HashMap::new();
    for mut paths in paths_sharing_an_inode(listing) {
        paths.retain(|path| !paths_in_sets.contains(path));
        let (to_restore, others): (Vec<&Path>, Vec<&Path>) =
            paths.iter().partition(|path| planned.contains_key(*path));

        let intact = others.into_iter().find(|path| listing.is_intact(path));
        let restored_in_place = to_restore.iter().copied().find(|path| {
            let current = planned.get(path).copied().flatten();
            keeps_inode(listing, path, current)
        });
        let Some(source) = intact.or(restored_in_place).or(to_restore.first().copied()) else {
            continue;
        };

        for path in to_restore {
            if path != source {
                links.insert(path, source);
            }
        }
    }
    links
}

/// Returns each group of paths that were hard links to one file when they were copied.
fn paths_sharing_an_inode(listing: &Listing) -> impl Iterator<Item = Vec<&Path>> {
    let mut by_file = HashMap::<_, Vec<&Path>>::new();
    for (path, (stat, content)) in &listing.files {
        if matches!(content, Content::Chunks(_) | Content::File { .. }) {
            let identity = (stat.inode, stat.changed, content);
            by_file.entry(identity).or_default().push(&path.0);
        }
    }
    by_file.into_values().filter(|paths| paths.len() > 1)
}
