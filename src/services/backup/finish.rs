//! After a step, finds what it actually lost, and removes the rest from its backup.

use std::io;

use super::directory_damage::{Writers, record_damage};
use super::{BackupContext, SavedBackup, volatile};
use crate::base::run_blocking;
use crate::effect::AssetKind;
use crate::engine::cleanup::CleanupTask;
use crate::syntax::{Route, RunVerb};
use crate::trash::directory::{ObservedChanges, fingerprint_in};
use crate::trash::{Backup, Trash, TrashItem};

/// The exit statuses of a command that timed out or was interrupted. Its work may still go on.
const UNFINISHED_STATUSES: [i32; 2] = [124, 130];

/// What a step lost.
#[derive(Default)]
pub struct StepDamage {
    /// The ID of its backup, if there is anything to undo.
    pub id: Option<u64>,
    /// What the step's own output does not show: damage to directories, and lost volatile data.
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
    let (directories, objects): (Vec<_>, Vec<_>) = saved
        .backup
        .items
        .iter()
        .partition(|item| item.is(AssetKind::Directory));

    let mut retained = Vec::new();
    let mut messages = Vec::new();
    for (item, fingerprint) in directories.into_iter().zip(&saved.fingerprints) {
        let copy_dir = saved.backup.directory_copy(item);
        match record_damage(ctx, &item.asset, copy_dir, fingerprint, writers).await {
            Ok(None) if writers == Writers::Exited => continue,
            Ok(message) => messages.extend(message),
            // A directory that cannot be checked stays in the backup, as if the step still ran.
            Err(_) => {}
        }
        retained.push(item.clone());
    }

    // Unless the step is certain to be over, any object may yet be removed.
    let lost_objects = if has_ended && !saved.has_auto_remove {
        without_survivors(ctx, objects).await
    } else {
        objects
    };
    messages.extend(describe_lost_keys(ctx, &lost_objects));
    let has_damage = !lost_objects.is_empty() || !messages.is_empty();
    retained.extend(lost_objects.into_iter().cloned());

    let mut backup = saved.backup;
    let damage = StepDamage {
        id: has_damage.then_some(backup.id),
        description: messages,
    };
    let trash = ctx.state.trash.clone();
    let trim = move || {
        backup.retain_only(retained)?;
        if !has_damage && !backup.items.is_empty() {
            discard_identical_predecessor(&trash, &backup)?;
        }
        io::Result::Ok(())
    };
    if let Ok(Err(error)) = run_blocking(trim).await {
        tracing::warn!("the trash holds more than was lost: {error}");
    }
    damage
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

/// Removes the previous backup if it holds exactly the same, as after each `compose up` of an
/// unchanged project.
fn discard_identical_predecessor(trash: &Trash, backup: &Backup) -> io::Result<()> {
    let Some(previous) = trash.backups().find(|other| other.id < backup.id) else {
        return Ok(());
    };
    let is_redundant = |item: &TrashItem| {
        let previous_copy = previous.directory_copy(item);
        let fingerprint = fingerprint_in(&previous_copy);
        fingerprint.is_some()
            && fingerprint == fingerprint_in(&backup.directory_copy(item))
            && ObservedChanges::read(&previous_copy)
                .is_ok_and(|observed| observed.damage.is_empty())
    };

    if previous.items == backup.items
        && previous.engine == backup.engine
        && backup.items.iter().all(is_redundant)
    {
        trash.discard(previous.id)?;
    }
    Ok(())
}
