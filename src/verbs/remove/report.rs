//! Destroys what was permitted, and reports each object's fate.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use crate::base::units::size;
use crate::base::{Error, Result, join_lines, join_words, labelled, text_if};
use crate::effect::{Loss, Operation, Transition};
use crate::gate::{Cleared, ClearedActions};
use crate::model::{Container, ObjectKind, short_id};
use crate::output::Output;
use crate::services::watch::{outcome, wait_until_stable};
use crate::syntax::{RemoveVerb, VerbKind};
use crate::verbs::CommandContext;

/// How long the engine gets to finish what follows from a signal.
const AFTERMATH: Duration = Duration::from_secs(3);

enum Fate {
    Removed,
    Untagged,
    /// Something else removed it first.
    AlreadyGone,
    /// The state that a signal left.
    Signalled(String),
    Kept(String),
    Unknown(String),
}

/// Whose wording a report has.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Dtool,
    Docker,
}

pub async fn remove(
    verb: RemoveVerb,
    ctx: &CommandContext<'_>,
    actions: ClearedActions,
    format: Format,
    out: &mut Output,
) -> Result<i32> {
    let (mut ahead, containers) = (actions.losses, &actions.containers);
    let is_idle = ahead.is_empty() && actions.not_found.is_empty() && !ctx.mode.is_piped;
    let is_prune = ctx.command.verb.kind == VerbKind::Prunes;
    let cache = Vec::from_iter(ahead.extract_if(.., |it| it.kind == ObjectKind::BuildCache));
    let following = Vec::from_iter(ahead.extract_if(.., |it| it.is_side_effect()));
    let (mut ahead, mut fates) = (ahead.into_iter().peekable(), Vec::new());
    while let Some(first) = ahead.next() {
        let wave = (first.kind, first.stop_order);
        let goes_along = |it: &Cleared<Loss>| {
            wave == (ObjectKind::Container, it.stop_order) && it.kind == wave.0
        };
        let mut batch = vec![first];
        batch.extend(std::iter::from_fn(|| ahead.next_if(goes_along)));
        let earlier = obstacle(ctx, &fates);
        let destroy = |loss| async move { Ok(destroy(ctx, loss, containers, earlier).await) };
        fates.extend(ctx.engine.for_each_concurrently(batch, destroy).await?);
    }
    for loss in following {
        fates.push((loss.clone(), follow(ctx, &loss).await));
    }
    // Only now is it known which images stay: one may go with a later name, or with its last child.
    for (loss, fate) in &mut fates {
        if matches!(fate, Fate::Untagged)
            && matches!(ctx.engine.image_if_any(&loss.id).await, Ok(None))
        {
            *fate = Fate::Removed;
        }
    }
    let mut failures: Vec<String> = fates.iter().filter_map(failure).collect();
    failures.extend(prune_cache(ctx, cache, &mut fates).await);
    out.print(match verb {
        RemoveVerb::Kill | RemoveVerb::ComposeKill if is_idle => "nothing to kill".into(),
        _ if format == Format::Docker && is_prune => as_docker_prunes(ctx, &fates),
        _ if format == Format::Docker => String::new(),
        _ if is_idle => "nothing to remove".into(),
        _ if ctx.mode.is_piped => names(&fates),
        _ if is_prune => join_lines([report(&fates), balance(ctx, &fates)]),
        _ => report(&fates),
    });
    failures.iter().for_each(|failure| out.print_error(failure));
    let spared = (actions.skipped.iter()).filter(|it| it.kind != ObjectKind::BuildCache);
    let heading = "skipped, as the user was not shown them; run it again to ask:";
    let spared = labelled(heading, spared.map(Loss::title));
    out.note(&spared);
    for remark in actions.notes.iter().filter(|_| !ctx.mode.is_piped) {
        out.print(join_words([remark]));
    }

    Ok((!failures.is_empty() || !spared.is_empty() && !is_prune).into())
}

/// Adds the records that went to `fates`, and says why if others did not.
async fn prune_cache(
    ctx: &CommandContext<'_>,
    cleared: Vec<Cleared<Loss>>,
    fates: &mut Vec<(Loss, Fate)>,
) -> Option<String> {
    let mut kept: Vec<Loss> = cleared.iter().map(|record| Loss::clone(record)).collect();
    let mut gone = HashSet::new();
    let result = match obstacle(ctx, fates) {
        Some(obstacle) => Err(Error::failed(obstacle)),
        None => ctx.engine.remove_build_cache(cleared, &mut gone).await,
    };
    let removed = kept.extract_if(.., |record| gone.contains(&record.id));
    fates.extend(removed.map(|record| (record, Fate::Removed)));
    let cause = result.map_or_else(|error| error.to_string(), |()| "kept by the builder".into());
    (!kept.is_empty()).then(|| format!("{} build cache record(s): {cause}", kept.len()))
}

/// Why nothing more should be sent to the engine.
fn obstacle(ctx: &CommandContext<'_>, fates: &[(Loss, Fate)]) -> Option<&'static str> {
    if ctx.caller.cancel.is_cancelled() {
        return Some("cancelled");
    }
    let is_cut_off = fates
        .iter()
        .any(|(_, fate)| matches!(fate, Fate::Unknown(_)));
    is_cut_off.then_some("not tried")
}

async fn destroy(
    ctx: &CommandContext<'_>,
    cleared: Cleared<Loss>,
    containers: &[Container],
    earlier: Option<&str>,
) -> (Loss, Fate) {
    let loss = cleared.clone();
    if let Some(obstacle) = earlier.or(obstacle(ctx, &[])) {
        return (loss, Fate::Kept(obstacle.into()));
    }
    ctx.caller.progress(|| join_words([loss.title()]));
    let before = containers.iter().find(|it| it.id == loss.id);
    let fate = async {
        match ctx.engine.remove(cleared).await {
            // A container that was started with --rm removes itself once it is stopped.
            Err(Error::Failed(message)) if message.contains("already in progress") => {
                return Ok(follow(ctx, &loss).await);
            }
            Err(Error::NotFound(_)) if !matches!(loss.operation, Operation::StopAndRemove(_)) => {
                return Ok(Fate::AlreadyGone);
            }
            Ok(()) | Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(match (&loss.operation, before) {
            (Operation::Signal(_), Some(before)) => {
                let mut after =
                    wait_until_stable(ctx.watcher(), &[&loss.id], Duration::from_millis(500))
                        .await?;
                let after = after.pop().flatten();
                Fate::Signalled(outcome(before, after.as_ref(), Transition::Start))
            }
            (Operation::Untag { .. }, _) => Fate::Untagged,
            _ => Fate::Removed,
        })
    };
    let fate = fate.await.unwrap_or_else(|error| match error {
        Error::Unreachable(message) => Fate::Unknown(message),
        error => Fate::Kept(with_names(&error.to_string(), &loss)),
    });
    (loss, fate)
}

/// The engine's messages are full of IDs. The plan knows the names.
fn with_names(message: &str, loss: &Loss) -> String {
    let mut in_use = ["in use", "is using", "being used", "active endpoints"].iter();
    if !loss.users.is_empty() && in_use.any(|words| message.contains(words)) {
        labelled("in use by", &loss.users)
    } else if loss.kind == ObjectKind::Container && message.contains("running") {
        "it is running; stop it first".into()
    } else {
        let message = message.replace(&loss.id, &loss.name);
        message.replace(short_id(&loss.id), &loss.name)
    }
}

/// Waits to see whether the engine took an object along.
async fn follow(ctx: &CommandContext<'_>, loss: &Loss) -> Fate {
    let deadline = tokio::time::Instant::now() + AFTERMATH;
    loop {
        let (engine, id) = (ctx.engine, &loss.id);
        let exists = match loss.kind {
            ObjectKind::Volume => engine.volume_if_any(id).await.map(|it| it.is_some()),
            _ => engine.container_if_any(id).await.map(|it| it.is_some()),
        };
        match exists {
            Ok(false) => return Fate::Removed,
            Ok(true) if tokio::time::Instant::now() >= deadline => {
                return Fate::Signalled("is still there".into());
            }
            Ok(true) => tokio::time::sleep(Duration::from_millis(100)).await,
            Err(error) => return Fate::Unknown(error.to_string()),
        }
    }
}

fn names(fates: &[(Loss, Fate)]) -> String {
    join_lines(
        fates
            .iter()
            .filter(|fate| failure(fate).is_none())
            .map(|(loss, _)| join_words([&loss.name])),
    )
}

/// In the form that scripts expect.
fn as_docker_prunes(ctx: &CommandContext<'_>, fates: &[(Loss, Fate)]) -> String {
    use ObjectKind::*;
    let gone = || {
        fates
            .iter()
            .filter(|it| failure(it).is_none())
            .map(|(loss, _)| loss)
    };
    let mut text = String::new();
    for (kind, heading) in [
        (Container, "Containers"),
        (Network, "Networks"),
        (Volume, "Volumes"),
        (Image, "Images"),
        (BuildCache, "build cache objects"),
    ] {
        let rows = join_lines(gone().filter(|it| it.kind == kind).map(|loss| match kind {
            Network => loss.name.clone(),
            Image => format!("deleted: {}", loss.id),
            _ => loss.id.clone(),
        }));
        text += &text_if(!rows.is_empty(), format!("Deleted {heading}:\n{rows}\n\n"));
    }
    text + "Total reclaimed space: " + &size(freed(ctx, fates))
}

/// What went, less what its copies take.
fn freed(ctx: &CommandContext<'_>, fates: &[(Loss, Fate)]) -> i64 {
    let gone = fates.iter().filter(|it| matches!(it.1, Fate::Removed));
    let sizes = gone.filter_map(|(loss, _)| loss.size);
    (sizes.fold(0, i64::saturating_add)).saturating_sub_unsigned(ctx.state.backup.bytes_written())
}

/// A prune is run for the space, and what is in the trash still takes it.
fn balance(ctx: &CommandContext<'_>, fates: &[(Loss, Fate)]) -> String {
    if ctx.state.backup.backup().is_none() {
        return String::new();
    }
    let is_weighed = |(loss, _): &(Loss, Fate)| {
        loss.size.is_some() || !matches!(loss.kind, ObjectKind::Image | ObjectKind::Volume)
    };
    let freed = text_if(
        fates.iter().all(is_weighed),
        format!("freed {}; ", size(freed(ctx, fates))),
    );
    format!(
        "{freed}the trash holds {}",
        size(ctx.state.backup.trash.size().cast_signed())
    )
}

fn report(fates: &[(Loss, Fate)]) -> String {
    let mut groups: BTreeMap<(&str, ObjectKind), Vec<&Loss>> = BTreeMap::new();
    let mut states = Vec::new();
    for (loss, fate) in fates {
        let verb = match fate {
            Fate::Removed => "removed",
            Fate::Untagged => "untagged",
            Fate::AlreadyGone => "already gone:",
            Fate::Signalled(state) => {
                states.push(join_words([&loss.name, state]));
                continue;
            }
            Fate::Kept(_) | Fate::Unknown(_) => continue,
        };
        groups.entry((verb, loss.kind)).or_default().push(loss);
    }
    let groups = groups.into_iter().map(|((verb, kind), losses)| {
        // An image that stays keeps the layers that it shares with those that went.
        let is_known = kind != ObjectKind::Image || fates.iter().all(|it| failure(it).is_none());
        let freed: i64 = losses
            .iter()
            .filter(|_| is_known && verb == "removed")
            .filter_map(|loss| loss.size)
            .sum();
        let names = if kind == ObjectKind::BuildCache {
            format!("x{}", losses.len())
        } else {
            join_words(losses.iter().map(|loss| &loss.name))
        };
        let freed = text_if(freed > 0, format!("({})", size(freed)));
        join_words([verb, &kind.to_string(), &names, &freed])
    });
    join_lines(states.into_iter().chain(groups))
}

fn failure((loss, fate): &(Loss, Fate)) -> Option<String> {
    match fate {
        Fate::Kept(cause) => Some(join_words([&loss.title(), "kept:", cause])),
        Fate::Unknown(cause) => Some(join_words([&format!("{}:", loss.title()), cause])),
        _ => None,
    }
}
