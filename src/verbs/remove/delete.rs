//! Removes or signals cleared objects through the Engine API, and finds out what became of each.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use crate::base::{Error, Result, join_words, labelled};
use crate::effect::{Loss, Operation, Transition};
use crate::gate::Cleared;
use crate::model::{Container, ObjectKind, short_id};
use crate::services::watch::{self, wait_until_stable};
use crate::verbs::CommandContext;

/// How long the engine gets to remove an object by itself, as it does after `--rm`.
const AUTO_REMOVAL_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a container is watched after a signal.
const SIGNAL_WATCH_TIME: Duration = Duration::from_millis(500);
/// Parts of the errors with which the engine refuses to remove an object that is in use.
const IN_USE_ERRORS: [&str; 4] = ["in use", "is using", "being used", "active endpoints"];

/// What became of one object.
pub enum Outcome {
    Removed,
    /// The image has lost a tag, but still exists.
    Untagged,
    /// Something else removed it first.
    AlreadyGone,
    /// It is meant to stay, or the engine has yet to remove it. Holds its state in words.
    Remains(String),
    /// The removal failed or was not tried. Holds the cause.
    Failed(String),
    /// The engine gave no answer. Holds the cause.
    Unknown(String),
}

#[derive(Default)]
pub struct Results {
    pub outcomes: Vec<(Loss, Outcome)>,
    /// Describes the build cache records that were not removed. They have no outcomes of their own.
    pub cache_error: Option<String>,
}

/// Removes the objects in their order. `containers` are those of the plan, as they were before.
pub async fn delete_all(
    ctx: &CommandContext<'_>,
    mut losses: Vec<Cleared<Loss>>,
    containers: &[Container],
) -> Results {
    let is_cache = |loss: &mut Cleared<Loss>| loss.kind == ObjectKind::BuildCache;
    let cache_records: Vec<_> = losses.extract_if(.., is_cache).collect();
    let side_effects: Vec<_> = losses
        .extract_if(.., |loss| loss.is_side_effect())
        .collect();

    let mut results = Results::default();
    for batch in into_batches(losses) {
        let stop_reason = results.stop_reason(ctx);
        let delete = |loss| async move { Ok(delete_one(ctx, loss, containers, stop_reason).await) };
        let outcomes = ctx.engine.for_each_concurrently(batch, delete).await;
        // `delete` never fails.
        results.outcomes.extend(outcomes.unwrap_or_default());
    }
    for loss in side_effects {
        let outcome = wait_for_auto_removal(ctx, &loss).await;
        results.outcomes.push((loss.clone(), outcome));
    }

    // Only now is it known which images stay: one may go with a later tag, or with its last child.
    for (loss, outcome) in &mut results.outcomes {
        if matches!(outcome, Outcome::Untagged)
            && matches!(ctx.engine.image_if_any(&loss.id).await, Ok(None))
        {
            *outcome = Outcome::Removed;
        }
    }
    results.delete_build_cache(ctx, cache_records).await;
    results
}

/// Groups the losses that can be removed at the same time: containers with the same stop order.
/// Any other object is a batch of its own.
fn into_batches(losses: Vec<Cleared<Loss>>) -> Vec<Vec<Cleared<Loss>>> {
    let can_run_together = |a: &Loss, b: &Loss| {
        a.kind == ObjectKind::Container && b.kind == a.kind && b.stop_order == a.stop_order
    };
    let mut batches: Vec<Vec<Cleared<Loss>>> = Vec::new();
    for loss in losses {
        match batches.last_mut() {
            Some(batch)
                if batch
                    .first()
                    .is_some_and(|first| can_run_together(first, &loss)) =>
            {
                batch.push(loss);
            }
            _ => batches.push(vec![loss]),
        }
    }
    batches
}

impl Results {
    /// Returns why nothing more should be sent to the engine, if there is a reason.
    fn stop_reason(&self, ctx: &CommandContext<'_>) -> Option<&'static str> {
        if ctx.caller.cancel.is_cancelled() {
            return Some("cancelled");
        }
        let mut outcomes = self.outcomes.iter();
        let lost_connection = outcomes.any(|(_, outcome)| matches!(outcome, Outcome::Unknown(_)));
        lost_connection.then_some("not tried")
    }

    async fn delete_build_cache(&mut self, ctx: &CommandContext<'_>, cleared: Vec<Cleared<Loss>>) {
        let records: Vec<Loss> = cleared.iter().map(|record| Loss::clone(record)).collect();
        let mut removed_ids = HashSet::new();
        let result = match self.stop_reason(ctx) {
            Some(reason) => Err(Error::failed(reason)),
            None => {
                ctx.engine
                    .remove_build_cache(cleared, &mut removed_ids)
                    .await
            }
        };

        let mut remaining = 0;
        for record in records {
            if removed_ids.contains(&record.id) {
                self.outcomes.push((record, Outcome::Removed));
            } else {
                remaining += 1;
            }
        }
        if remaining > 0 {
            let cause = match result {
                Ok(()) => "kept by the builder".into(),
                Err(error) => error.to_string(),
            };
            self.cache_error = Some(format!("{remaining} build cache record(s): {cause}"));
        }
    }
}

async fn delete_one(
    ctx: &CommandContext<'_>,
    cleared: Cleared<Loss>,
    containers: &[Container],
    stop_reason: Option<&str>,
) -> (Loss, Outcome) {
    let loss = cleared.clone();
    let cancelled = ctx.caller.cancel.is_cancelled().then_some("cancelled");
    if let Some(reason) = stop_reason.or(cancelled) {
        return (loss, Outcome::Failed(reason.into()));
    }

    ctx.caller.progress(|| join_words([loss.title()]));
    let outcome = match request_removal(ctx, cleared, &loss, containers).await {
        Ok(outcome) => outcome,
        Err(Error::Unreachable(cause)) => Outcome::Unknown(cause),
        Err(error) => Outcome::Failed(explain_refusal(&error.to_string(), &loss)),
    };
    (loss, outcome)
}

async fn request_removal(
    ctx: &CommandContext<'_>,
    cleared: Cleared<Loss>,
    loss: &Loss,
    containers: &[Container],
) -> Result<Outcome> {
    match ctx.engine.remove(cleared).await {
        Ok(()) => {}
        // A container that was started with --rm removes itself once it is stopped.
        Err(Error::NotFound(_)) if matches!(loss.operation, Operation::StopAndRemove(_)) => {}
        Err(Error::Failed(message)) if message.contains("already in progress") => {
            return Ok(wait_for_auto_removal(ctx, loss).await);
        }
        Err(Error::NotFound(_)) => return Ok(Outcome::AlreadyGone),
        Err(error) => return Err(error),
    }

    let before = containers.iter().find(|container| container.id == loss.id);
    match (&loss.operation, before) {
        (Operation::Signal(_), Some(before)) => {
            let mut states =
                wait_until_stable(ctx.watcher(), &[&loss.id], SIGNAL_WATCH_TIME).await?;
            let after = states.pop().flatten();
            let state = watch::describe_outcome(before, after.as_ref(), Transition::Start);
            Ok(Outcome::Remains(state))
        }
        (Operation::Untag { .. }, _) => Ok(Outcome::Untagged),
        _ => Ok(Outcome::Removed),
    }
}

/// Shortens the engine's error, with names from the plan in place of its IDs.
fn explain_refusal(message: &str, loss: &Loss) -> String {
    let is_in_use = IN_USE_ERRORS.iter().any(|part| message.contains(part));
    if is_in_use && !loss.users.is_empty() {
        labelled("in use by", &loss.users)
    } else if loss.kind == ObjectKind::Container && message.contains("running") {
        "it is running; stop it first".into()
    } else {
        message
            .replace(&loss.id, &loss.name)
            .replace(short_id(&loss.id), &loss.name)
    }
}

/// Waits for the engine to remove a container or a volume by itself.
async fn wait_for_auto_removal(ctx: &CommandContext<'_>, loss: &Loss) -> Outcome {
    let deadline = Instant::now() + AUTO_REMOVAL_TIMEOUT;
    loop {
        match exists(ctx, loss).await {
            Ok(false) => return Outcome::Removed,
            Ok(true) if Instant::now() >= deadline => {
                return Outcome::Remains("is still there".into());
            }
            Ok(true) => tokio::time::sleep(watch::POLL_INTERVAL).await,
            Err(error) => return Outcome::Unknown(error.to_string()),
        }
    }
}

async fn exists(ctx: &CommandContext<'_>, loss: &Loss) -> Result<bool> {
    if loss.is_volume() {
        Ok(ctx.engine.volume_if_any(&loss.id).await?.is_some())
    } else {
        Ok(ctx.engine.container_if_any(&loss.id).await?.is_some())
    }
}
