//! Selects those items of a backup that an undo restores. Without an ID, [`super::search`] picks the backup.

use std::io;
use std::path::PathBuf;

use super::directory::{Confidence, DirPlanner, DirRequest, DirRestore};
use crate::base::{Error, Result, normalize_path, resolve_links};
use crate::effect::{Asset, AssetKind, BackupPurpose};
use crate::services::backup::checkpoint::compare::{VolumeComparer, volume_trees};
use crate::trash::directory::{Item, ObservedChanges, RestorePlan};
use crate::trash::{Backup, Outcome, TrashItem};
use crate::verbs::CommandContext;
use crate::verbs::trash::{find_backup, unreadable_backup};

/// A backup, and what is to be restored from it.
pub struct Selection {
    pub backup: Backup,
    pub objects: Vec<TrashItem>,
    pub directories: Vec<DirRestore>,
    /// The command did not narrow the undo to some names.
    pub is_whole_backup: bool,
    /// Another backup that an undo without an ID may have meant.
    pub alternative: Option<Backup>,
}

/// After this many comparisons of volumes, the search for changes that nobody observed ends.
const MAX_COMPARISONS: usize = 32;

/// Why a backup may be the one that the user means, from the weakest reason to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Evidence {
    None,
    /// Something differs, although the step was seen to change nothing, or a person may have done it.
    Guess,
    /// A volume differs, and a container or a program on the host may have changed it unobserved.
    UnobservedChange,
    /// The step's program was seen to change data.
    Change,
    Loss,
}

impl Selection {
    /// Returns the volumes and data directories to rewrite from their checkpoints.
    pub fn volumes(&self) -> impl Iterator<Item = &Asset> {
        let items = self.objects.iter().filter(|item| item.tree.is_some());
        items.map(|item| &item.asset)
    }

    /// If this goes back to a checkpoint of data, leaves out the other files that it would replace, and
    /// returns true. Those may be a person's work, and would make the data wait for an approval.
    pub fn narrow_to_rollback(&mut self) -> bool {
        let is_known_database = |directory: &DirRestore| {
            directory.confidence != Confidence::Guess
                && directory.plan.replacements().any(Item::is_database)
        };
        let has_databases = self.is_whole_backup && self.directories.iter().any(is_known_database);
        let has_data = has_databases || self.volumes().next().is_some();
        let names_files = !self.is_whole_backup
            && self
                .directories
                .iter()
                .any(|directory| !directory.plan.is_empty());
        if !self.backup.is_checkpoint() || !has_data || names_files {
            return false;
        }
        for directory in &mut self.directories {
            directory.plan.keep_other_content();
        }
        true
    }

    /// Returns, for each directory, the part of its plan that only restores missing files.
    ///
    /// Returns `None` unless there are both such files and others that need approval. Also returns
    /// `None` if a later run of the same command might not select the rest.
    pub fn plans_for_missing_files(&self) -> Option<Vec<RestorePlan>> {
        let is_rest_selected_again = self.objects.is_empty()
            && self.directories.iter().all(|directory| {
                directory.confidence == Confidence::Known || directory.plan.is_empty()
            });
        let needs_approval = self
            .directories
            .iter()
            .any(|directory| directory.plan.replacements().next().is_some());

        let plans: Vec<RestorePlan> = self
            .directories
            .iter()
            .map(|directory| directory.plan.only_missing())
            .collect();
        let has_missing_files = plans.iter().any(|plan| !plan.is_empty());

        (is_rest_selected_again && needs_approval && has_missing_files).then_some(plans)
    }

    /// Returns the evidence from all but the volumes that have checkpoints.
    pub(super) fn evidence(&self) -> Evidence {
        let lost_nothing =
            self.backup.purpose == BackupPurpose::Precaution && self.backup.outcome < Outcome::Lost;
        let mut evidence = Evidence::None;
        if self.objects.iter().any(|item| item.tree.is_none()) {
            evidence = Evidence::Loss;
        }
        for directory in self
            .directories
            .iter()
            .filter(|directory| !directory.plan.is_empty())
        {
            evidence = evidence.max(match directory.confidence {
                Confidence::Guess => Evidence::Guess,
                Confidence::Known if lost_nothing => Evidence::Change,
                Confidence::Known | Confidence::Likely => Evidence::Loss,
            });
        }
        evidence
    }

    pub(super) fn skips_damaged_files(&self) -> bool {
        self.directories.iter().any(DirRestore::skips_damaged_files)
    }
}

/// Returns what the command's operands select.
///
/// Fails if the backup is another engine's or lacks a name, or if there is nothing to undo.
pub async fn select(ctx: &CommandContext<'_>) -> Result<Selection> {
    let trash = &ctx.state.backup.trash;
    let mut selector = Selector {
        ctx,
        dir_planner: DirPlanner::new(&ctx.state.dir),
        comparer: VolumeComparer::new(ctx.backup()),
        comparison_count: 0,
    };

    if let Some((id, names)) = ctx.command.operands.split_first() {
        let backup = find_backup(trash, id)?;
        if backup.engine != ctx.engine.address().identity() {
            return Err(Error::Failed(format!(
                "{id} was backed up from the engine at {}",
                backup.engine
            )));
        }
        return Ok(selector.select_from(backup, names).await?.0);
    }

    let first_pass_backup = *ctx.state.unfinished_undo.lock();
    if let Some(id) = first_pass_backup {
        let backup = find_backup(trash, &id.to_string())?;
        return Ok(selector.select_from(backup, &[]).await?.0);
    }

    selector.select_latest().await
}

pub(super) struct Selector<'a> {
    pub(super) ctx: &'a CommandContext<'a>,
    dir_planner: DirPlanner<'a>,
    pub(super) comparer: VolumeComparer<'a>,
    comparison_count: usize,
}

impl Selector<'_> {
    /// Selects the volumes and data directories of a backup that are to go back to their checkpoints.
    async fn select_volumes(&mut self, backup: &Backup) -> Result<(Vec<TrashItem>, Evidence)> {
        let is_search = self.ctx.command.operands.is_empty();
        let has_no_lead = backup.is_checkpoint() && backup.outcome == Outcome::Unchanged;
        if is_search && has_no_lead && self.comparison_count >= MAX_COMPARISONS {
            return Ok((Vec::new(), Evidence::None));
        }
        self.comparison_count += 1;
        let differences = Box::pin(self.comparer.compare(backup)).await;
        let differences = differences.map_err(|error| match error {
            Error::Failed(cause) => unreadable_backup(backup.id, io::Error::other(cause)),
            error => error,
        })?;

        // Where all that the step did is known, the other volumes have changed for other reasons.
        let did_something =
            backup.outcome > Outcome::Unchanged || backup.trees().count() < backup.items.len();
        let only_observed = backup.is_complete_step && did_something;
        let is_snapshot =
            backup.purpose == BackupPurpose::Loss && !backup.is_complete_step && !did_something;

        let mut items = Vec::new();
        let mut evidence = Evidence::None;
        for ((item, tree), (_, difference)) in volume_trees(backup).zip(differences) {
            // The keys of a Redis without persistence leave no trace in its files.
            let may_differ =
                difference.outcome > Outcome::Unchanged || (!is_search && !item.dumps.is_empty());
            if !is_snapshot && !tree.was_changed && (only_observed || !may_differ) {
                continue;
            }
            items.push(item.clone());
            let is_loss = backup.purpose == BackupPurpose::Loss
                || backup.outcome.max(difference.outcome) == Outcome::Lost;
            evidence = evidence.max(if is_loss {
                Evidence::Loss
            } else if !backup.is_complete_step {
                Evidence::UnobservedChange
            } else if tree.was_changed {
                Evidence::Change
            } else {
                Evidence::Guess
            });
        }
        Ok((items, evidence))
    }

    /// Selects the items of one backup that need restoring.
    ///
    /// Each of `names` is an object's name or a path. If there are none, all items are considered.
    pub(super) async fn select_from(
        &mut self,
        backup: Backup,
        names: &[String],
    ) -> Result<(Selection, Evidence)> {
        let paths = named_paths(self.ctx, &backup, names)?;
        let is_whole_backup = names.is_empty();

        let (mut objects, volume_evidence) = if is_whole_backup {
            self.select_volumes(&backup).await?
        } else {
            (Vec::new(), Evidence::None)
        };
        for item in objects_in(&backup) {
            let is_named = names.iter().any(|name| item.asset.has_name(name));
            let is_wanted = is_named || (is_whole_backup && item.tree.is_none());
            if is_wanted && needs_restoring(self.ctx, item).await? {
                objects.push(item.clone());
            }
        }
        let has_other_loss = volume_evidence > Evidence::UnobservedChange
            || objects.iter().any(|item| item.tree.is_none());

        let mut directories = Vec::new();
        for item in directories_in(&backup) {
            let request = if !is_whole_backup {
                DirRequest::Paths(paths.clone())
            } else if !has_other_loss {
                // A guess is made only if the step has lost nothing else.
                DirRequest::DamageOrGuess
            } else {
                DirRequest::Damage
            };
            directories.extend(self.dir_planner.plan(&backup, item, request).await?);
        }

        let mut selection = Selection {
            backup,
            objects,
            directories,
            is_whole_backup,
            alternative: None,
        };
        let other_evidence = selection.evidence();
        // An undo that is meant for lost files must not also take a database back on a mere suspicion.
        let restores_files_only = other_evidence == Evidence::Loss && !has_other_loss;
        if restores_files_only && is_whole_backup {
            selection.objects.clear();
        }
        Ok((selection, volume_evidence.max(other_evidence)))
    }

    /// Selects the severely damaged directories of a backup that has been restored before.
    /// A container that still runs after an undo can erase the same directory again.
    pub(super) async fn select_repeated_loss(&mut self, backup: Backup) -> Result<Selection> {
        let mut directories = Vec::new();
        for item in directories_in(&backup) {
            let observed = ObservedChanges::read(&backup.directory_copy(item));
            let may_still_be_written = observed.is_ok_and(|observed| !observed.is_final);
            if !may_still_be_written {
                continue;
            }
            let planned = self.dir_planner.plan(&backup, item, DirRequest::Damage);
            if let Some(directory) = planned.await?
                && directory.plan.is_serious(&directory.listing)
            {
                directories.push(directory);
            }
        }

        Ok(Selection {
            backup,
            objects: Vec::new(),
            directories,
            is_whole_backup: true,
            alternative: None,
        })
    }
}

fn objects_in(backup: &Backup) -> impl Iterator<Item = &TrashItem> {
    let items = backup.items.iter();
    items.filter(|item| !item.is(AssetKind::Directory))
}

fn directories_in(backup: &Backup) -> impl Iterator<Item = &TrashItem> {
    let items = backup.items.iter();
    items.filter(|item| item.is(AssetKind::Directory))
}

/// Returns the `names` that are not those of the backup's objects, as absolute paths.
///
/// Fails if such a path is neither in nor above one of the backup's directories.
fn named_paths(
    ctx: &CommandContext<'_>,
    backup: &Backup,
    names: &[String],
) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for name in names {
        if objects_in(backup).any(|item| item.asset.has_name(name)) {
            continue;
        }
        // The last component is not resolved, since it may be a link that is to be restored.
        let cwd = resolve_links(ctx.sandbox.cwd).unwrap_or_default();
        let absolute = normalize_path(&cwd.join(name));
        let parent = absolute
            .parent()
            .and_then(resolve_links)
            .unwrap_or_default();
        let path = parent.join(absolute.file_name().unwrap_or_default());

        let is_in_backup = directories_in(backup)
            .map(|item| item.asset.path())
            .any(|dir| path.starts_with(dir) || dir.starts_with(&path));
        if !is_in_backup {
            return Err(Error::NotFound(format!(
                "{0} holds no {name}; docker trash {0} lists its contents",
                backup.id
            )));
        }
        paths.push(path);
    }
    Ok(paths)
}

async fn needs_restoring(ctx: &CommandContext<'_>, item: &TrashItem) -> Result<bool> {
    let engine = ctx.engine;
    let asset = &item.asset;
    Ok(match asset.kind {
        // A network of the same name serves as well, and other containers may be using it.
        AssetKind::Network => {
            let network = engine.network_if_any(&asset.name).await?;
            network.is_none_or(|network| network.name != asset.name)
        }
        // A container that was backed up for its content is restored although it still exists.
        AssetKind::Container => {
            item.object_remains || engine.container_if_any(&asset.id).await?.is_none()
        }
        // A file can only be restored into its container.
        AssetKind::File => {
            let (container, _) = asset.container_and_path();
            engine.container_if_any(container).await?.is_some()
        }
        AssetKind::Volume | AssetKind::DataDirectory | AssetKind::Directory => true,
    })
}
