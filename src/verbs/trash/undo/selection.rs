//! Picks the backup that an undo restores, and those of its items that need restoring.
//!
//! With an ID, that is the backup named. Without one, it is the first of these on the current engine:
//!
//! 1. the newest backup with a loss that is known or likely;
//! 2. the newest backup with a loss that is only guessed;
//! 3. the newest backup whose step damaged files that an undo must skip, so that it can say so.

use std::path::PathBuf;

use super::directory::{Confidence, DirPlanner, DirRequest, DirRestore};
use crate::base::{Error, Result, normalize_path, resolve_links};
use crate::effect::AssetKind;
use crate::trash::directory::{ObservedChanges, RestorePlan};
use crate::trash::{Backup, TrashItem};
use crate::verbs::CommandContext;
use crate::verbs::trash::find_backup;

/// A backup, and what is to be restored from it.
pub struct Selection {
    pub backup: Backup,
    pub objects: Vec<TrashItem>,
    pub directories: Vec<DirRestore>,
    /// The command did not narrow the undo to some names.
    pub is_whole_backup: bool,
}

impl Selection {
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

    fn is_empty(&self) -> bool {
        let mut directories = self.directories.iter();
        self.objects.is_empty() && directories.all(|directory| directory.plan.is_empty())
    }

    fn has_known_or_likely_loss(&self) -> bool {
        !self.objects.is_empty()
            || self.directories.iter().any(|directory| {
                directory.confidence != Confidence::Guess && !directory.plan.is_empty()
            })
    }

    fn skips_damaged_files(&self) -> bool {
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
    };

    if let Some((id, names)) = ctx.command.operands.split_first() {
        let backup = find_backup(trash, id)?;
        if backup.engine != ctx.engine.address().identity() {
            return Err(Error::Failed(format!(
                "{id} was backed up from the engine at {}",
                backup.engine
            )));
        }
        return selector.select_from(backup, names).await;
    }

    let first_pass_backup = *ctx.state.unfinished_undo.lock();
    if let Some(id) = first_pass_backup {
        let backup = find_backup(trash, &id.to_string())?;
        return selector.select_from(backup, &[]).await;
    }

    selector.select_latest().await
}

struct Selector<'a> {
    ctx: &'a CommandContext<'a>,
    dir_planner: DirPlanner<'a>,
}

impl Selector<'_> {
    /// Searches the trash in the order of preference that the module's head gives.
    async fn select_latest(&mut self) -> Result<Selection> {
        let trash = &self.ctx.state.backup.trash;
        let engine = self.ctx.engine.address().identity();
        let mut guessed = None;
        let mut skipped = None;

        for id in trash.ids() {
            let backup = match trash.backup(id) {
                Ok(backup) if backup.engine == engine => backup,
                _ => continue,
            };
            let selection = if backup.is_undone {
                self.select_repeated_loss(backup).await?
            } else {
                self.select_from(backup, &[]).await?
            };

            if selection.has_known_or_likely_loss() {
                return Ok(selection);
            }
            if !selection.is_empty() {
                guessed.get_or_insert(selection);
            } else if selection.skips_damaged_files() {
                skipped.get_or_insert(selection);
            }
        }
        guessed.or(skipped).ok_or(Error::NotFound(
            "nothing to undo; docker trash lists the backups".into(),
        ))
    }

    /// Selects the items of one backup that need restoring.
    ///
    /// Each of `names` is an object's name or a path. If there are none, all items are considered.
    async fn select_from(&mut self, backup: Backup, names: &[String]) -> Result<Selection> {
        let paths = named_paths(self.ctx, &backup, names)?;
        let is_whole_backup = names.is_empty();

        let mut objects = Vec::new();
        for item in objects_in(&backup) {
            let is_wanted = is_whole_backup || names.iter().any(|name| item.asset.has_name(name));
            if is_wanted && needs_restoring(self.ctx, item).await? {
                objects.push(item.clone());
            }
        }

        let mut directories = Vec::new();
        for item in directories_in(&backup) {
            let request = if !is_whole_backup {
                DirRequest::Paths(paths.clone())
            } else if objects.is_empty() {
                // A guess is made only if the step has lost nothing else.
                DirRequest::DamageOrGuess
            } else {
                DirRequest::Damage
            };
            directories.extend(self.dir_planner.plan(&backup, item, request).await?);
        }

        Ok(Selection {
            backup,
            objects,
            directories,
            is_whole_backup,
        })
    }

    /// Selects the severely damaged directories of a backup that has been restored before.
    /// A container that still runs after an undo can erase the same directory again.
    async fn select_repeated_loss(&mut self, backup: Backup) -> Result<Selection> {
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
