//! Creates the planned backup. If any part of it fails, the step does not run.

use std::convert::Infallible;
use std::time::Duration;

use super::BackupContext;
use super::quiesce::Quiesce;
use super::writer::{BackupError, BackupWriter};
use crate::base::units::format_size;
use crate::base::{Error, Result, labelled, run_blocking, truncate};
use crate::effect::{Asset, BackupPlan, BackupPurpose};
use crate::gate::{Clearance, Cleared, ClearedActions};
use crate::output::Output;
use crate::trash::CopyProgress;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const MAX_CAUSE_BYTES: usize = 160;

/// Makes the backup that a clearance calls for, if any, and returns the actions that may now run.
///
/// Fails with [`Error::NotRun`] if any part cannot be backed up. Containers that were stopped or
/// paused for it then run again.
pub async fn create(
    ctx: BackupContext<'_>,
    clearance: Clearance,
    out: &mut Output,
) -> Result<ClearedActions> {
    let handled = match clearance.backup() {
        Some(plan) => Box::pin(back_up(ctx, plan, clearance.actions(), out)).await?,
        None => Vec::new(),
    };
    clearance.release(&handled)
}

/// Returns the targets that are now in the trash, or were found to need no backup.
async fn back_up(
    ctx: BackupContext<'_>,
    plan: &Cleared<BackupPlan>,
    actions: &ClearedActions,
    out: &mut Output,
) -> Result<Vec<Asset>> {
    let survey = std::mem::take(&mut *ctx.state.survey.lock());
    let trash = ctx.state.trash.clone();
    let (backup, lock) = run_blocking(move || trash.begin())
        .await?
        .map_err(|error| {
            let cause = format!("the trash cannot be written: {error}");
            if plan.purpose != BackupPurpose::Precaution {
                return Error::NotRun(cause);
            }
            record_failure(ctx, plan, BackupError::of_all(plan, Error::Failed(cause)))
        })?;
    let backup_id = backup.id;

    let progress = CopyProgress::new(survey.space.map_or(u64::MAX, |space| space.free));
    let mut quiesce = Quiesce::new(ctx, plan);
    let writer = BackupWriter {
        ctx,
        plan,
        backup,
        progress: progress.clone(),
    };
    let result = tokio::select! {
        result = Box::pin(writer.write(actions, survey, &mut quiesce, lock)) => result,
        never = report_progress(ctx, &progress) => match never {},
    };

    match result {
        Ok(saved) => {
            let items = saved.backup.items.iter();
            let mut handled: Vec<Asset> = items.map(|item| item.asset.clone()).collect();
            handled.extend_from_slice(&saved.not_needed);
            *ctx.state.saved.lock() = Some(saved);
            note_unhealthy(ctx, actions, out);
            Ok(handled)
        }
        Err(error) => {
            progress.cancel();
            quiesce.roll_back(actions, out).await;
            let _ = ctx.state.trash.discard(backup_id);
            Err(record_failure(ctx, plan, error))
        }
    }
}

/// Docker counts a container as unhealthy from a pause until its next health check.
fn note_unhealthy(ctx: BackupContext<'_>, actions: &ClearedActions, out: &mut Output) {
    let mut names = std::mem::take(&mut *ctx.state.paused.lock());
    names.retain(|name| actions.losses.iter().all(|loss| loss.name != *name));
    out.note(labelled(
        "paused for a backup, so unhealthy until the next check:",
        names,
    ));
}

/// Returns the error for the step.
///
/// A failure that is likely to recur is also recorded, so that the next plan asks the user whether to
/// continue without a backup. For a precaution that holds only for this step, so the next one tries again.
fn record_failure(ctx: BackupContext<'_>, plan: &BackupPlan, failure: BackupError) -> Error {
    let BackupError { assets, error } = failure;
    let is_likely_to_recur =
        matches!(error, Error::Failed(_) | Error::NotFound(_)) && !ctx.caller.cancel.is_cancelled();
    let first = match assets.first() {
        Some(first) if is_likely_to_recur => first,
        _ => {
            return Error::NotRun(format!(
                "what it would lose could not be backed up: {error}"
            ));
        }
    };

    let message = error.to_string();
    let cause = truncate(&ctx.engine.masker().text(&message), MAX_CAUSE_BYTES);
    if plan.purpose == BackupPurpose::Precaution {
        let failures = assets.iter().map(|asset| (asset.clone(), cause.clone()));
        ctx.state.failures.lock().extend(failures);
    } else {
        for asset in &assets {
            ctx.state
                .trash
                .record_failure(&ctx.engine.key, asset, &cause);
        }
    }
    Error::NotRun(format!(
        "the {} could not be backed up: {cause}. Run it again to ask whether to continue without a backup.",
        first.title()
    ))
}

/// Reports progress to the caller, and passes a cancellation on to the copying threads.
async fn report_progress(ctx: BackupContext<'_>, progress: &CopyProgress) -> Infallible {
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        if ctx.caller.cancel.is_cancelled() {
            progress.cancel();
        } else {
            let message = || {
                format!(
                    "backing up: {}",
                    format_size(progress.bytes_read().cast_signed())
                )
            };
            ctx.caller.progress(message);
        }
    }
}
