//! After a step, finds what it actually lost, and removes the rest from its backup.

use std::io;

use super::checkpoint::compare::{Difference, VolumeComparer, volume_trees};
use super::directory_damage::{Writers, record_damage};
use super::{BackupContext, SavedBackup, volatile};
use crate::base::run_blocking;
use crate::effect::{Asset, AssetKind, BackupPurpose};
use crate::engine::cleanup::CleanupTask;
use crate::syntax::{Route, RunVerb, TrashVerb};
use crate::trash::{Backup, Outcome, Trash, TrashItem};

/// The exit statuses of a command that timed out or was interrupted. Its work may still go on.
const UNFINISHED_STATUSES: [i32; 2] = [124, 130];

/// What a step lost.
#[derive(Default)]
pub struct StepDamage {
    /// The ID of its backup, if there is anything to undo.
    pub id: Option<u64>,
    /// What the step's own output does not show: damage to volumes and directories, and lost volatile data.
    pub description: Vec<String>,
}

/// Trims the step's backup, if it has one, and returns what to tell the user.
///
/// `status` is the step's exit status, or `None` if it ended with an error.
pub async fn finish(ctx: BackupContext<'_>, status: Option<i32>) -> StepDamage {
    let saved = ctx.state.saved.lock().take();
    let mut damage = match saved {
        Some(saved) => Box::pin(finish_backup(ctx, saved, status)).await,
        None => StepDamage::default(),
    };
    damage
        .description
        .extend(Box::pin(volatile::describe_losses(ctx)).await);
    damage
}

async fn finish_backup(
    ctx: BackupContext<'_>,
    saved: SavedBackup,
    status: Option<i32>,
) -> StepDamage {
    // A container that was left paused for its removal may still be there.
    let is_unpause = |task: &CleanupTask| matches!(task, CleanupTask::Unpause(_));
    ctx.engine.run_cleanup(&ctx.state.cleanup, is_unpause).await;

    let has_ended = status.is_some_and(|status| !UNFINISHED_STATUSES.contains(&status))
        && !ctx.caller.cancel.is_cancelled();
    let writers = if has_ended && leaves_no_writer(ctx) {
        Writers::Exited
    } else {
        Writers::MayBeRunning
    };
    let mut backup = saved.backup;
    let is_job = ctx.command.runs_attached() || matches!(ctx.command.route(), Route::Modify(_));
    backup.is_complete_step = has_ended && is_job;
    let mut retained: Vec<TrashItem> = backup.trees().map(|(item, _)| item.clone()).collect();
    let mut messages = Vec::new();
    // Nothing has run since a snapshot.
    if !ctx.command.is(TrashVerb::Snapshot) {
        for (asset, difference) in Box::pin(compare_trees(ctx, &backup, writers)).await {
            record_change(&mut retained, &asset, difference.outcome);
            backup.outcome = backup.outcome.max(difference.outcome);
            messages.extend(difference.loss);
        }
    }

    // Unless the step is certain to be over, any object may yet be removed.
    let objects = backup
        .items
        .iter()
        .filter(|item| item.tree.is_none())
        .collect();
    let lost_objects = if has_ended && !saved.has_auto_remove {
        without_survivors(ctx, objects).await
    } else {
        objects
    };
    messages.extend(describe_lost_keys(ctx, &lost_objects));
    let was_expected_to_lose =
        backup.purpose != BackupPurpose::Precaution && volume_trees(&backup).next().is_some();
    let has_damage = was_expected_to_lose || !lost_objects.is_empty() || !messages.is_empty();
    retained.extend(lost_objects.into_iter().cloned());

    let damage = StepDamage {
        id: has_damage.then_some(backup.id),
        description: messages,
    };
    let trash = ctx.state.trash.clone();
    let trim = move || {
        // Nothing was lost, so nobody is told of the backup, and it need not stay for its whole time.
        if !has_damage {
            backup.purpose = BackupPurpose::Precaution;
            discard_identical_predecessor(&trash, &mut backup)?;
        }
        backup.retain_only(retained)
    };
    if let Ok(Err(error)) = run_blocking(trim).await {
        tracing::warn!("the trash holds more than was lost: {error}");
    }
    damage
}

/// Returns how each volume and directory differs from its checkpoint.
///
/// Volumes that cannot be checked count as changed. Such a directory stays as if the step still ran.
async fn compare_trees(
    ctx: BackupContext<'_>,
    backup: &Backup,
    writers: Writers,
) -> Vec<(Asset, Difference)> {
    let directories = async {
        let mut differences = Vec::new();
        for item in backup
            .items
            .iter()
            .filter(|item| item.is(AssetKind::Directory))
        {
            if let Ok(difference) = record_damage(ctx, backup, item, writers).await {
                differences.push((item.asset.clone(), difference));
            }
        }
        differences
    };
    let mut comparer = VolumeComparer::new(ctx);
    let (mut differences, volumes) = tokio::join!(directories, comparer.compare(backup));

    let changed = || Difference {
        outcome: Outcome::Changed,
        ..Difference::default()
    };
    let mut volumes = volumes.unwrap_or_else(|_| {
        let assets = volume_trees(backup).map(|(item, _)| item.asset.clone());
        assets.map(|asset| (asset, changed())).collect()
    });
    // An undo is meant to replace what is there, so that is no loss.
    if ctx.command.is(TrashVerb::Undo) {
        for (_, difference) in &mut volumes {
            *difference = changed();
        }
        for (_, difference) in &mut differences {
            difference.outcome = difference.outcome.min(Outcome::Changed);
        }
    }
    differences.extend(volumes);
    differences
}

fn record_change(items: &mut [TrashItem], asset: &Asset, outcome: Outcome) {
    let item = items.iter_mut().find(|item| item.asset == *asset);
    if let Some(tree) = item.and_then(|item| item.tree.as_mut()) {
        tree.was_changed = outcome > Outcome::Unchanged;
    }
}

/// Whether nothing that the command started can write to a directory once it has ended.
fn leaves_no_writer(ctx: BackupContext<'_>) -> bool {
    match ctx.command.route() {
        Route::Run(RunVerb::Create) => false,
        Route::Run(_) | Route::Lifecycle(_) => ctx.command.runs_attached(),
        Route::Modify(_) | Route::Image(_) => true,
        _ => false,
    }
}

/// Leaves out the objects that the step was going to remove, but that still exist.
async fn without_survivors<'a>(
    ctx: BackupContext<'_>,
    objects: Vec<&'a TrashItem>,
) -> Vec<&'a TrashItem> {
    let checked = ctx
        .engine
        .for_each_concurrently(objects.iter().copied(), |item| async move {
            let has_survived = !item.object_remains && still_exists(ctx, item).await;
            Ok((!has_survived).then_some(item))
        })
        .await;
    match checked {
        Ok(lost) => lost.into_iter().flatten().collect(),
        Err(_) => objects,
    }
}

async fn still_exists(ctx: BackupContext<'_>, item: &TrashItem) -> bool {
    let Ok(current) = ctx.engine.inspect_json(&item.asset).await else {
        return false;
    };
    // A volume has no ID, and any command but a removal may have created another with its name.
    let may_be_recreated = item.is(AssetKind::Volume) && !ctx.command.route().is_removal();
    let is_being_removed = matches!(
        current["State"]["Status"].as_str(),
        Some("removing" | "dead")
    );
    !may_be_recreated && !is_being_removed
}

/// Returns a message for each Redis server without persistence that the step has stopped.
fn describe_lost_keys(ctx: BackupContext<'_>, lost_objects: &[&TrashItem]) -> Vec<String> {
    // Among these verbs, only a stop puts a server's data at risk and leaves the server in place.
    if !matches!(ctx.command.route(), Route::Lifecycle(_) | Route::Remove(_)) {
        return Vec::new();
    }
    lost_objects
        .iter()
        .filter(|item| item.object_remains && !item.dumps.is_empty())
        .map(|item| format!("{} lost its keys", item.asset.name))
        .collect()
}

/// Removes the previous checkpoint of the same data if this one holds exactly the same.
fn discard_identical_predecessor(trash: &Trash, backup: &mut Backup) -> io::Result<()> {
    let root_of = |asset: &Asset| {
        let (_, tree) = backup.trees().find(|(item, _)| item.asset == *asset)?;
        Some(tree.root)
    };
    let shares_data = |other: &Backup| {
        other
            .trees()
            .any(|(item, _)| root_of(&item.asset).is_some())
    };
    let mut earlier = trash.backups_of(backup.engine.clone());
    let Some(previous) = earlier.find(|other| other.id < backup.id && shares_data(other)) else {
        return Ok(());
    };
    let is_redundant = previous.is_checkpoint()
        && previous.purpose == BackupPurpose::Precaution
        && previous.outcome == Outcome::Unchanged
        && previous
            .trees()
            .all(|(item, tree)| root_of(&item.asset) == Some(tree.root));
    if is_redundant && trash.is_unlocked(previous.id) {
        trash.discard(previous.id)?;
        // What the earlier step started may still change the data, and this checkpoint now stands for it.
        if backup.outcome == Outcome::Unchanged {
            backup.is_complete_step &= previous.is_complete_step;
        }
    }
    Ok(())
}
