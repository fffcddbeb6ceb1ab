//! Compares a host directory with its backup, and picks the files that an undo restores.
//!
//! dtool cannot tell who has changed a file. It records what a step did while the step ran, but a
//! container can outlast its step and do damage that nobody observes. So each plan comes with a
//! [`Confidence`] that the step, and not a person, has caused the differences.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::{Result, resolve_links, run_blocking};
use crate::trash::directory::{
    Comparison, FileSet, Listing, ObservedChanges, RestorePlan, RestoreScope, Scan,
};
use crate::trash::{Backup, StoredPath, Trash, TrashItem};
use crate::verbs::CommandContext;
use crate::verbs::trash::unreadable_backup;

/// After this many comparisons, the search for damage that nobody observed ends.
const MAX_COMPARISONS: usize = 32;

/// What an undo restores in one directory.
pub struct DirRestore {
    pub item: TrashItem,
    /// The files in the backup.
    pub listing: Listing,
    pub plan: RestorePlan,
    pub confidence: Confidence,
    /// The step was observed to delete or change files in the directory.
    has_observed_damage: bool,
}

/// How sure dtool is that the files of a plan should be restored.
#[derive(Clone, Copy, PartialEq)]
pub enum Confidence {
    /// The command names the files, or a program that ran to its end was observed to damage them.
    Known,
    /// A server was observed to delete files as it started, or the damage is too severe to be
    /// someone's ordinary work.
    Likely,
    /// A person may just as well have made the changes.
    Guess,
}

/// Which differences from the backup are wanted.
pub enum DirRequest {
    /// All at or below these absolute paths.
    Paths(Vec<PathBuf>),
    /// Those that the step is known or likely to have caused.
    Damage,
    /// The same, or else those that it may have caused.
    DamageOrGuess,
}

impl DirRestore {
    /// Whether the step damaged the directory, and the plan leaves some differences as they are.
    pub fn skips_damaged_files(&self) -> bool {
        let skips_files = !self.plan.changed_since.is_empty() || !self.plan.unrestorable.is_empty();
        self.has_observed_damage && skips_files
    }

    /// Updates the plan from a new scan. A container may have written to the directory as it stopped.
    pub async fn compare_again(mut self, ctx: &CommandContext<'_>) -> Result<Self> {
        let state_dir = resolve_links(&ctx.state.dir).unwrap_or_default();
        run_blocking(move || {
            let scan = Scan::of(&self.listing.root.0, self.item.asset.path(), &state_dir);
            self.plan = self.plan.updated(&Comparison::of(&self.listing, &scan));
            self
        })
        .await
    }
}

/// Plans directories for any number of backups, and reuses its scan of each directory.
pub struct DirPlanner<'a> {
    /// dtool's own directory, which scans leave out.
    state_dir: &'a Path,
    scans: HashMap<PathBuf, Arc<Scan>>,
    comparison_count: usize,
}

impl<'a> DirPlanner<'a> {
    pub fn new(state_dir: &'a Path) -> Self {
        Self {
            state_dir,
            scans: HashMap::new(),
            comparison_count: 0,
        }
    }

    /// Returns what to restore from one directory of a backup.
    ///
    /// Returns `None` without a comparison if an earlier scan shows that nothing has changed, or if
    /// only unobserved damage could be found and [`MAX_COMPARISONS`] is reached.
    pub async fn plan(
        &mut self,
        backup: &Backup,
        item: &TrashItem,
        request: DirRequest,
    ) -> Result<Option<DirRestore>> {
        let unreadable = |error| unreadable_backup(backup.id, error);
        let copy = backup.directory_copy(item);
        let observed = ObservedChanges::read(&copy).map_err(unreadable)?;
        let earlier_scan = self.scans.get(item.asset.path()).cloned();

        let is_unchanged = earlier_scan
            .as_ref()
            .is_some_and(|scan| backup.fingerprint(item).as_ref() == Some(&scan.fingerprint));
        let is_speculative = !matches!(request, DirRequest::Paths(_)) && observed.damage.is_empty();
        if is_unchanged || (is_speculative && self.comparison_count >= MAX_COMPARISONS) {
            return Ok(None);
        }
        self.comparison_count += 1;

        let item = item.clone();
        let owner = backup.clone();
        let trash = Trash::in_state_dir(self.state_dir);
        let state_dir = resolve_links(self.state_dir).unwrap_or_default();
        let compare = move || -> io::Result<_> {
            let listing = owner.read_listing(&item, &mut trash.open_store()?)?;
            let root = &listing.root.0;
            let scan = match earlier_scan {
                Some(scan) if scan.root == *root => scan,
                _ => Arc::new(Scan::of(root, item.asset.path(), &state_dir)),
            };
            let (plan, confidence) = choose_plan(&listing, &observed, &scan, &request);
            let directory = DirRestore {
                item,
                listing,
                plan,
                confidence,
                has_observed_damage: !observed.damage.is_empty(),
            };
            Ok((scan, directory))
        };
        let (scan, directory) = run_blocking(compare).await?.map_err(unreadable)?;

        self.scans.insert(scan.top.clone(), scan);
        Ok(Some(directory))
    }
}

fn choose_plan(
    listing: &Listing,
    observed: &ObservedChanges,
    scan: &Scan,
    request: &DirRequest,
) -> (RestorePlan, Confidence) {
    let comparison = Comparison::of(listing, scan);
    let plan_for = |extent| RestorePlan::plan(listing, observed, &comparison, extent);
    if let DirRequest::Paths(paths) = request {
        let paths = relative_to_root(paths, &listing.root.0);
        let plan = RestorePlan::plan(listing, observed, &comparison, RestoreScope::Named(&paths));
        return (plan, Confidence::Known);
    }

    let seen = plan_for(RestoreScope::Seen);
    // A database in use has always changed since. If the step lost nothing else, it is what is meant.
    let mut databases = seen.changed_since.clone();
    databases.retain(|path| comparison.sets.of(path).is_some_and(FileSet::is_database));
    let is_in_database = |path: &StoredPath| {
        comparison
            .sets
            .of(&path.0)
            .is_some_and(FileSet::is_database)
    };
    let mut other_damage = observed
        .damage
        .iter()
        .filter(|(path, _)| !is_in_database(path));
    let deleted_other_files = other_damage.any(|(_, current)| current.is_none());
    if observed.was_job && !deleted_other_files && seen.is_empty() && !databases.is_empty() {
        let plan = RestorePlan::plan(
            listing,
            observed,
            &comparison,
            RestoreScope::Named(&databases),
        );
        return (plan, Confidence::Known);
    }
    if observed.is_final {
        return (seen, Confidence::Known);
    }

    // A container has outlasted the step, and may have done more than was observed.
    let suspected = plan_for(RestoreScope::Suspected);
    let may_guess = matches!(request, DirRequest::DamageOrGuess);
    if suspected.is_serious(listing) {
        (suspected, Confidence::Likely)
    } else if may_guess && seen.is_empty() {
        (suspected, Confidence::Guess)
    } else if observed.was_job {
        (seen, Confidence::Known)
    } else if may_guess && seen.missing().next().is_none() {
        // Nothing was deleted, and a server may well rewrite a file of its own as it starts.
        (seen, Confidence::Guess)
    } else {
        (seen, Confidence::Likely)
    }
}

/// Makes absolute paths relative to `root`. A path above the root becomes the empty path, which
/// covers everything. Unrelated paths are dropped.
fn relative_to_root(paths: &[PathBuf], root: &Path) -> Vec<PathBuf> {
    let mut relative_paths = Vec::new();
    for path in paths {
        if let Ok(relative) = path.strip_prefix(root) {
            relative_paths.push(relative.to_owned());
        } else if root.starts_with(path) {
            relative_paths.push(PathBuf::new());
        }
    }
    relative_paths
}
