//! Destroys what was permitted, and reports each object's fate.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use crate::answer::Output;
use crate::base::units::size;
use crate::base::{Error, Result, labelled, lines, when, words};
use crate::effect::{Act, Container, Lifecycle, Loss, ObjectKind, short_id};
use crate::gate::{Clearance, Cleared};
use crate::syntax::{Nature, RemoveVerb};
use crate::verbs::shared::Call;
use crate::verbs::shared::watch::{outcome, settle};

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

pub async fn remove(
    verb: RemoveVerb,
    call: &Call<'_>,
    clearance: Clearance,
    out: &mut Output,
) -> Result<i32> {
    let (mut ahead, containers) = (clearance.losses, &clearance.containers);
    let is_idle = ahead.is_empty() && clearance.misses.is_empty() && !call.is_piped;
    let is_prune = call.command.verb.nature == Nature::Prunes;
    let cache = Vec::from_iter(ahead.extract_if(.., |it| it.kind == ObjectKind::BuildCache));
    let following = Vec::from_iter(ahead.extract_if(.., |it| it.is_side_effect()));
    let (mut ahead, mut fates) = (ahead.into_iter().peekable(), Vec::new());
    while let Some(first) = ahead.next() {
        let wave = (first.kind, first.wave);
        let goes_along =
            |it: &Cleared<Loss>| wave == (ObjectKind::Container, it.wave) && it.kind == wave.0;
        let mut batch = vec![first];
        batch.extend(std::iter::from_fn(|| ahead.next_if(goes_along)));
        let earlier = obstacle(call, &fates);
        let destroy = |loss| async move { Ok(destroy(call, loss, containers, earlier).await) };
        fates.extend(call.engine.each(batch, destroy).await?);
    }
    for loss in following {
        fates.push((loss.clone(), follow(call, &loss).await));
    }
    // Only now is it known which images stay: one may go with a later name, or with its last child.
    for (loss, fate) in &mut fates {
        if matches!(fate, Fate::Untagged)
            && matches!(call.engine.image_if_any(&loss.id).await, Ok(None))
        {
            *fate = Fate::Removed;
        }
    }
    let mut failures: Vec<String> = fates.iter().filter_map(failure).collect();
    failures.extend(prune_cache(call, cache, &mut fates).await);
    out.say(match verb {
        RemoveVerb::Kill | RemoveVerb::ComposeKill if is_idle => "nothing to kill".into(),
        _ if call.is_native() && is_prune => as_docker_prunes(call, &fates),
        _ if call.is_native() => String::new(),
        _ if is_idle => "nothing to remove".into(),
        _ if call.is_piped => names(&fates),
        _ if is_prune => lines([report(&fates), balance(call, &fates)]),
        _ => report(&fates),
    });
    failures.iter().for_each(|failure| out.complain(failure));
    let spared = (clearance.spared.iter()).filter(|it| it.kind != ObjectKind::BuildCache);
    let heading = "kept, as nobody was shown them; run it again to ask:";
    let spared = labelled(heading, spared.map(Loss::title));
    out.note(&spared);
    for remark in clearance.remarks.iter().filter(|_| !call.is_piped) {
        out.say(words([remark]));
    }

    Ok((!failures.is_empty() || !spared.is_empty() && !is_prune).into())
}

/// Adds the records that went to `fates`, and says why if others did not.
async fn prune_cache(
    call: &Call<'_>,
    cleared: Vec<Cleared<Loss>>,
    fates: &mut Vec<(Loss, Fate)>,
) -> Option<String> {
    let mut kept: Vec<Loss> = cleared.iter().map(|record| Loss::clone(record)).collect();
    let mut gone = HashSet::new();
    let result = match obstacle(call, fates) {
        Some(obstacle) => Err(Error::failed(obstacle)),
        None => call.engine.destroy_build_cache(cleared, &mut gone).await,
    };
    let removed = kept.extract_if(.., |record| gone.contains(&record.id));
    fates.extend(removed.map(|record| (record, Fate::Removed)));
    let cause = result.map_or_else(|error| error.to_string(), |()| "kept by the builder".into());
    (!kept.is_empty()).then(|| format!("{} build cache record(s): {cause}", kept.len()))
}

/// Why nothing more should be sent to the engine.
fn obstacle(call: &Call<'_>, fates: &[(Loss, Fate)]) -> Option<&'static str> {
    if call.caller.cancel.is_cancelled() {
        return Some("cancelled");
    }
    let is_cut_off = fates
        .iter()
        .any(|(_, fate)| matches!(fate, Fate::Unknown(_)));
    is_cut_off.then_some("not tried")
}

async fn destroy(
    call: &Call<'_>,
    cleared: Cleared<Loss>,
    containers: &[Container],
    earlier: Option<&str>,
) -> (Loss, Fate) {
    let loss = cleared.clone();
    if let Some(obstacle) = earlier.or(obstacle(call, &[])) {
        return (loss, Fate::Kept(obstacle.into()));
    }
    call.caller.progress(|| words([loss.title()]));
    let before = containers.iter().find(|it| it.id == loss.id);
    let fate = async {
        match call.engine.destroy(cleared).await {
            // A container that was started with --rm removes itself once it is stopped.
            Err(Error::Failed(message)) if message.contains("already in progress") => {
                return Ok(follow(call, &loss).await);
            }
            Err(Error::NotFound(_)) if !matches!(loss.act, Act::StopAndRemove(_)) => {
                return Ok(Fate::AlreadyGone);
            }
            Ok(()) | Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(match (&loss.act, before) {
            (Act::Signal(_), Some(before)) => {
                let mut after = settle(call, &[&loss.id], Duration::from_millis(500)).await?;
                let after = after.pop().flatten();
                Fate::Signalled(outcome(before, after.as_ref(), Lifecycle::Start))
            }
            (Act::Untag { .. }, _) => Fate::Untagged,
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
async fn follow(call: &Call<'_>, loss: &Loss) -> Fate {
    let deadline = tokio::time::Instant::now() + AFTERMATH;
    loop {
        let (engine, id) = (call.engine, &loss.id);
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
    lines(
        fates
            .iter()
            .filter(|fate| failure(fate).is_none())
            .map(|(loss, _)| words([&loss.name])),
    )
}

/// In the form that scripts expect.
fn as_docker_prunes(call: &Call<'_>, fates: &[(Loss, Fate)]) -> String {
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
        let rows = lines(gone().filter(|it| it.kind == kind).map(|loss| match kind {
            Network => loss.name.clone(),
            Image => format!("deleted: {}", loss.id),
            _ => loss.id.clone(),
        }));
        text += &when(!rows.is_empty(), format!("Deleted {heading}:\n{rows}\n\n"));
    }
    text + "Total reclaimed space: " + &size(freed(call, fates))
}

/// What went, less what its copies take.
fn freed(call: &Call<'_>, fates: &[(Loss, Fate)]) -> i64 {
    let gone = fates.iter().filter(|it| matches!(it.1, Fate::Removed));
    let sizes = gone.filter_map(|(loss, _)| loss.size);
    (sizes.fold(0, i64::saturating_add)).saturating_sub_unsigned(call.safe.bytes_kept())
}

/// A prune is run for the space, and what is in the trash still takes it.
fn balance(call: &Call<'_>, fates: &[(Loss, Fate)]) -> String {
    if call.safe.bundle().is_none() {
        return String::new();
    }
    let is_weighed = |(loss, _): &(Loss, Fate)| {
        loss.size.is_some() || !matches!(loss.kind, ObjectKind::Image | ObjectKind::Volume)
    };
    let freed = when(
        fates.iter().all(is_weighed),
        format!("freed {}; ", size(freed(call, fates))),
    );
    format!(
        "{freed}the trash holds {}",
        size(call.safe.trash.held().cast_signed())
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
                states.push(words([&loss.name, state]));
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
            words(losses.iter().map(|loss| &loss.name))
        };
        let freed = when(freed > 0, format!("({})", size(freed)));
        words([verb, &kind.to_string(), &names, &freed])
    });
    lines(states.into_iter().chain(groups))
}

fn failure((loss, fate): &(Loss, Fate)) -> Option<String> {
    match fate {
        Fate::Kept(cause) => Some(words([&loss.title(), "kept:", cause])),
        Fate::Unknown(cause) => Some(words([&format!("{}:", loss.title()), cause])),
        _ => None,
    }
}
