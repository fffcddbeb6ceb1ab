//! `docker undo [ID [NAME…]]`: restores what one step removed or overwrote.
//!
//! A backup holds two kinds of items. *Objects* (networks, volumes, data directories, containers
//! and single files in containers) are restored whole, through the engine. A volume that has a
//! checkpoint is rewritten in place. *Directories* on the host are compared with their backup and
//! restored file by file.
//!
//! An undo is a change like any other. What it replaces is shown for approval and is backed up
//! first, so an undo can itself be undone.
//!
//! | Stage | Module | Job |
//! |---|---|---|
//! | plan | [`search`] | Picks the backup, if the command names none |
//! | plan | [`selection`] | Picks its items that need restoring |
//! | plan | [`directory`] | Picks the files to restore in one directory |
//! | plan | [`conflicts`] | Finds what must be removed or overwritten to make room |
//! | plan | [`restarts`] | Finds the containers that need a restart to see the restored files |
//! | execute | [`execute`] | Orders the work and reports on it |
//! | execute | [`files`] | Restores the files of a directory |
//! | execute | [`volume`] | Rewrites a volume from its checkpoint |
//! | execute | [`objects`] | Recreates the objects and starts the containers |
//!
//! Restoring a file that is merely missing needs no approval. If other files do need it, the undo
//! runs in two passes: the first restores the missing files and sets `unfinished_undo`, which has
//! the step planned again for the rest.

mod conflicts;
mod directory;
mod execute;
mod files;
mod objects;
mod restarts;
mod search;
mod selection;
mod volume;

use std::mem;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::unreadable_backup;
use crate::base::{Error, Result, one_line, resolve_links, truncate};
use crate::effect::{Asset, AssetKind, BackupPurpose, Effect, PlanBuilder, Replacement, Restore};
use crate::engine::{CreateRequest, Query};
use crate::model::{Container, short_name};
use crate::services::exposure;
use crate::trash::Backup;
use crate::verbs::{CommandContext, Executor};
use execute::Undo;
use selection::Selection;

/// How much of a step's command is quoted to identify its backup.
const MAX_COMMAND_BYTES: usize = 60;

pub async fn plan(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Executor> {
    let mut selection = Box::pin(selection::select(ctx)).await?;
    let hold = ctx.state.backup.trash.hold(&selection.backup);
    if is_from_this_project(ctx, &selection.backup) && selection.narrow_to_rollback() {
        plan.backup_purpose = BackupPurpose::Rollback;
    }
    if let Some(other) = &selection.alternative {
        let other = describe_backup(other);
        plan.notes
            .push(format!("[if another step was meant: docker undo {other}]"));
    }
    let needs_second_pass = narrow_to_missing_files(ctx, &mut selection).await?;
    let mut restores = plan_objects(ctx, &mut selection, plan).await?;

    let affected = Box::pin(conflicts::plan(ctx, &selection, plan)).await?;
    for container in &affected.recreated {
        let restore = Restore {
            asset: Asset::container(container),
            settings: ctx
                .engine
                .inspect_json(&Asset::container(container))
                .await?,
            starts: container.state.running,
        };
        restores.push(resolve_image(ctx, restore, plan).await?);
    }
    Box::pin(plan_containers(ctx, &restores, &affected.restarted, plan)).await?;

    for directory in &selection.directories {
        if !directory.plan.is_empty() {
            restores.push(Restore {
                asset: directory.item.asset.clone(),
                settings: Value::Null,
                starts: false,
            });
        }
    }
    if !restores.is_empty() {
        let effect = other_project_effect(ctx, &selection.backup);
        plan.findings.extend(effect);
    }

    // Oldest first, since a container can only share the volumes or namespaces of an older one.
    restores.sort_by_key(|restore| (restore.asset.kind, creation_time(restore)));
    plan.actions.restores = restores;

    let recreated = &affected.recreated;
    Box::pin(conflicts::plan_backup(ctx, &selection, recreated, plan)).await?;

    let undo = Undo {
        selection,
        needs_second_pass,
        pending_starts: Vec::new(),
        _hold: hold,
    };
    Ok(undo.into())
}

/// Narrows the selection to its missing files, so that they do not wait for the approval that its
/// other files need. Returns whether it did, which leaves the rest to a second pass.
async fn narrow_to_missing_files(
    ctx: &CommandContext<'_>,
    selection: &mut Selection,
) -> Result<bool> {
    let is_second_pass = ctx.state.unfinished_undo.lock().is_some();
    let can_run_twice = !is_second_pass && ctx.step.file.is_none();
    if !can_run_twice {
        return Ok(false);
    }
    let Some(narrow_plans) = selection.plans_for_missing_files() else {
        return Ok(false);
    };

    let mut full_plans = Vec::new();
    for (directory, narrow_plan) in selection.directories.iter_mut().zip(narrow_plans) {
        full_plans.push(mem::replace(&mut directory.plan, narrow_plan));
    }

    // One pass must do if the first would restart a container, so that none is restarted twice.
    let running = ctx.engine.containers(&Query::default()).await?;
    let restarts_containers = running
        .iter()
        .any(|container| restarts::is_needed(container, selection));
    if restarts_containers {
        for (directory, full_plan) in selection.directories.iter_mut().zip(full_plans) {
            directory.plan = full_plan;
        }
        return Ok(false);
    }
    Ok(true)
}

/// Returns a restore for each selected object. A container for which there is no image is dropped
/// from the selection, and is reported as not found.
async fn plan_objects(
    ctx: &CommandContext<'_>,
    selection: &mut Selection,
    plan: &mut PlanBuilder,
) -> Result<Vec<Restore>> {
    let backup = &selection.backup;
    let mut restores = Vec::new();
    for item in mem::take(&mut selection.objects) {
        let settings = backup
            .read_settings(&item)
            .map_err(|error| unreadable_backup(backup.id, error))?;
        let restore = Restore {
            asset: item.asset.clone(),
            settings,
            starts: item.was_running,
        };
        let resolved = resolve_image(ctx, restore, plan).await;
        if let Some(restore) = plan.found_or_record(resolved, false)? {
            restores.push(restore);
            selection.objects.push(item);
        }
    }
    Ok(restores)
}

/// Gives a container the very image that it had: by name if the name still refers to that image,
/// and otherwise by ID. Other objects are returned unchanged.
///
/// If that image is gone, the container gets the one that has the name now. Fails with
/// [`Error::NotFound`] if there is none.
async fn resolve_image(
    ctx: &CommandContext<'_>,
    mut restore: Restore,
    plan: &mut PlanBuilder,
) -> Result<Restore> {
    if restore.asset.kind != AssetKind::Container {
        return Ok(restore);
    }
    let container = CreateRequest::container_in(&restore.settings);
    let name = &container.config.image;
    let by_name = ctx.engine.image_if_any(name).await?;
    let by_id = ctx.engine.image_if_any(&container.image).await?;

    match (by_name, by_id) {
        (Some(image), _) if image.id == container.image => {}
        (_, Some(original)) => {
            if let Some(reference) = restore.settings.pointer_mut("/Config/Image") {
                *reference = original.id.into();
            }
        }
        (Some(_), None) => plan.notes.push(format!(
            "{} gets the current {name}, since its own image is gone",
            restore.asset.name
        )),
        (None, None) => {
            let name = short_name(name);
            return Err(Error::NotFound(format!(
                "{} needs the image {name}; pull or build that, and undo again",
                restore.asset.name
            )));
        }
    }
    Ok(restore)
}

/// Adds to the plan what follows from creating the containers among `restores`, and from
/// restarting the `restarted` ones.
async fn plan_containers(
    ctx: &CommandContext<'_>,
    restores: &[Restore],
    restarted: &[Container],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let mut started = Vec::new();
    for restore in restores {
        if restore.asset.kind != AssetKind::Container {
            continue;
        }
        let container = CreateRequest::container_in(&restore.settings);
        ctx.engine.learn_variables(&container.config.env);
        note_missing_volumes(ctx, &container, restores, plan).await?;
        if restore.starts {
            started.push(container);
        }
    }

    // Starting these containers needs the same approvals as `docker start` would.
    let mut start_plan = PlanBuilder {
        containers: restarted.to_vec(),
        ..PlanBuilder::default()
    };
    exposure::check_containers(ctx.exposure(), &started, &mut start_plan).await?;

    restarts::plan(ctx, restarted, plan).await?;
    plan.findings.extend(start_plan.findings);
    plan.at_risk.extend(start_plan.at_risk);
    Ok(())
}

/// Adds a note for each volume of the container that neither exists nor is among the `restores`.
async fn note_missing_volumes(
    ctx: &CommandContext<'_>,
    container: &Container,
    restores: &[Restore],
    plan: &mut PlanBuilder,
) -> Result<()> {
    for volume in container.volumes() {
        let is_restored = restores.iter().any(|restore| restore.asset.id == volume);
        if !is_restored && ctx.engine.volume_if_any(volume).await?.is_none() {
            plan.notes.push(format!(
                "the volume {} is gone, so {} gets an empty one",
                volume,
                container.name()
            ));
        }
    }
    Ok(())
}

/// Returns an effect to approve if `docker undo` without an ID has picked another project's backup.
///
/// An agent means its own latest loss, but the latest backup on the engine can be anyone's.
fn other_project_effect(ctx: &CommandContext<'_>, backup: &Backup) -> Option<Effect> {
    let has_id = !ctx.command.operands.is_empty();
    if is_from_this_project(ctx, backup) || has_id {
        return None;
    }
    Some(Effect::Replaces(Replacement::OtherProjectStep {
        backup_id: backup.id,
        origin: describe_backup(backup),
        dir: backup.cwd.clone(),
    }))
}

fn is_from_this_project(ctx: &CommandContext<'_>, backup: &Backup) -> bool {
    let backup_cwd = Path::new(&backup.cwd);
    let cwd = resolve_links(ctx.sandbox.cwd).unwrap_or_default();
    ctx.sandbox.roots.contains(backup_cwd)
        || backup_cwd.starts_with(&cwd)
        || cwd.starts_with(backup_cwd)
}

fn creation_time(restore: &Restore) -> Option<Timestamp> {
    restore.settings["Created"].as_str()?.parse().ok()
}

/// Returns a backup's ID, with the command and the time of its step.
fn describe_backup(backup: &Backup) -> String {
    let time = Timestamp::from_second(backup.time).unwrap_or_default();
    let at = time
        .to_zoned_datetime(TimeZone::system())
        .strftime("%b %-d %H:%M");
    one_line(&format!(
        "{}, `{}` of {at}",
        backup.id,
        truncate(&backup.command, MAX_COMMAND_BYTES)
    ))
}
