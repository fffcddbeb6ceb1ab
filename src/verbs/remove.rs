//! Destroys what was permitted, and reports each object's fate.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::Work;
use super::lifecycle::{outcome, settle};
use super::transcript::Transcript;
use crate::answer::Output;
use crate::base::units::size;
use crate::base::{Error, Result, labelled, lines, when, words};
use crate::call::Call;
use crate::confirm::Permit;
use crate::engine::model::{Container, short_id};
use crate::plan::{Act, Target, stop_hooks};
use crate::syntax::{Invocation, Lifecycle, ObjectKind, Route};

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

pub async fn remove(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let Work {
        call,
        plan,
        cleared,
    } = work;
    if let Some(status) = run_stop_hooks(work, out).await? {
        out.note("nothing was removed");
        return Ok(status);
    }
    let (cache, permits): (Vec<&Permit>, Vec<&Permit>) = cleared
        .permits()
        .iter()
        .partition(|permit| permit.target().kind == ObjectKind::BuildCache);
    let (following, direct): (Vec<&Permit>, Vec<&Permit>) = permits
        .into_iter()
        .partition(|permit| permit.target().act == Act::Follows);
    let mut fates: Vec<(&Target, Fate)> = Vec::new();
    let goes_with = |a: &&Permit, b: &&Permit| {
        [a, b]
            .iter()
            .all(|permit| permit.target().kind == ObjectKind::Container)
            && a.target().wave == b.target().wave
    };
    for batch in direct.chunk_by(goes_with) {
        let earlier = obstacle(call, &fates);
        fates.extend(
            call.engine
                .each(batch, |permit| async move {
                    Ok((permit.target(), destroy(work, permit, earlier).await))
                })
                .await?,
        );
    }
    for permit in following {
        fates.push((permit.target(), follow(call, permit.target()).await));
    }
    // Only now is it known which images stay: one may go with a later name, or with its last child.
    for (target, fate) in &mut fates {
        if matches!(fate, Fate::Untagged)
            && matches!(call.engine.image_if_any(&target.id).await, Ok(None))
        {
            *fate = Fate::Removed;
        }
    }
    let mut failures: Vec<String> = fates.iter().filter_map(failure).collect();
    failures.extend(prune_cache(call, &cache, &mut fates).await);
    let report = if call.is_piped {
        names(&fates)
    } else {
        report(&fates)
    };
    let is_idle = cleared.permits().is_empty() && plan.misses.is_empty() && !call.is_piped;
    out.say(match call.command.route() {
        Route::Kill if is_idle => "nothing to kill",
        _ if is_idle => "nothing to remove",
        _ => &report,
    });
    failures.iter().for_each(|failure| out.complain(failure));
    let spared = cleared
        .spared()
        .iter()
        .filter(|target| target.kind != ObjectKind::BuildCache);
    let spared = labelled(
        "kept, as nobody was shown them; run it again to ask:",
        spared.map(Target::title),
    );
    out.note(&spared);
    if !call.is_piped {
        plan.remarks
            .iter()
            .for_each(|remark| out.say(words([remark])));
    }
    let is_prune = matches!(call.command.route(), Route::Prune(_));
    Ok(i32::from(
        !failures.is_empty() || !spared.is_empty() && !is_prune,
    ))
}

/// Only compose runs a `pre_stop` hook, which may be what saves the data. Returns the status of a failure.
async fn run_stop_hooks(work: Work<'_>, out: &mut Output) -> Result<Option<i32>> {
    let Work { call, plan, .. } = work;
    let is_stopped = |container: &&Container| {
        let mut targets = work.cleared.permits().iter().map(Permit::target);
        targets.any(|it| it.id == container.id && matches!(it.act, Act::StopAndRemove(_)))
    };
    let stopped: Vec<&Container> = plan.containers.iter().filter(is_stopped).collect();
    if stopped.iter().all(|it| stop_hooks(call, it).is_empty()) {
        return Ok(None);
    }
    let project = call.project().await?;
    let mut stop =
        Invocation::parse(&["docker-compose".into(), "stop".into()]).map_err(Error::Failed)?;
    stop.compose = call.command.compose.clone();
    if let Some(seconds) = call.command.flags.value("timeout") {
        stop.flags.set("timeout", seconds);
    }
    let services = stopped.iter().filter_map(|it| it.config.labels.service());
    let declared = services.filter(|name| !project.service(name).is_null());
    stop.operands = declared.map(String::from).collect();
    let transcript = Transcript::of(work, &stop, out).await?;
    Ok(transcript.report_failure(call, out).await)
}

/// Adds the records that went to `fates`, and says why if others did not.
async fn prune_cache<'a>(
    call: &Call<'_>,
    permits: &[&'a Permit],
    fates: &mut Vec<(&'a Target, Fate)>,
) -> Option<String> {
    let mut gone = HashSet::new();
    let result = match obstacle(call, fates) {
        Some(obstacle) => Err(Error::failed(obstacle)),
        None => call.engine.destroy_build_cache(permits, &mut gone).await,
    };
    let records = permits.iter().map(|permit| permit.target());
    let (removed, kept): (Vec<_>, Vec<_>) = records.partition(|record| gone.contains(&record.id));
    fates.extend(removed.into_iter().map(|record| (record, Fate::Removed)));
    let cause = result.map_or_else(|error| error.to_string(), |()| "kept by the builder".into());
    (!kept.is_empty()).then(|| format!("{} build cache record(s): {cause}", kept.len()))
}

/// Why nothing more should be sent to the engine.
fn obstacle(call: &Call<'_>, fates: &[(&Target, Fate)]) -> Option<&'static str> {
    if call.caller.cancel.is_cancelled() {
        return Some("cancelled");
    }
    let is_cut_off = fates
        .iter()
        .any(|(_, fate)| matches!(fate, Fate::Unknown(_)));
    is_cut_off.then_some("not tried")
}

async fn destroy(work: Work<'_>, permit: &Permit, earlier: Option<&str>) -> Fate {
    let (call, target) = (work.call, permit.target());
    if let Some(obstacle) = earlier.or(obstacle(call, &[])) {
        return Fate::Kept(obstacle.into());
    }
    call.caller
        .progress(|| words([target.kind.noun(), &target.name]));
    let fate = async {
        match call.engine.destroy(permit).await {
            // A container that was started with --rm removes itself once it is stopped.
            Err(Error::Failed(message)) if message.contains("already in progress") => {
                return Ok(follow(call, target).await);
            }
            Err(Error::NotFound(_)) if !matches!(target.act, Act::StopAndRemove(_)) => {
                return Ok(Fate::AlreadyGone);
            }
            Ok(()) | Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(
            match (
                &target.act,
                work.plan
                    .containers
                    .iter()
                    .find(|container| container.id == target.id),
            ) {
                (Act::Signal(_), Some(before)) => {
                    let after = settle(call, &[&target.id], Duration::from_millis(500))
                        .await?
                        .pop()
                        .flatten();
                    Fate::Signalled(outcome(before, after.as_ref(), Lifecycle::Start))
                }
                (Act::Untag { .. }, _) => Fate::Untagged,
                _ => Fate::Removed,
            },
        )
    };
    fate.await.unwrap_or_else(|error| match error {
        Error::Unreachable(message) => Fate::Unknown(message),
        error => Fate::Kept(with_names(&error.to_string(), target)),
    })
}

/// The engine's messages are full of IDs. The plan knows the names.
fn with_names(message: &str, target: &Target) -> String {
    match target.users().filter(|_| {
        message.contains("in use")
            || message.contains("is using")
            || message.contains("being used")
            || message.contains("active endpoints")
    }) {
        Some(users) => users.clone(),
        None if target.kind == ObjectKind::Container && message.contains("running") => {
            "it is running; stop it first, or use rm -f".into()
        }
        None => message
            .replace(&target.id, &target.name)
            .replace(short_id(&target.id), &target.name),
    }
}

/// Waits to see whether the engine took an object along.
async fn follow(call: &Call<'_>, target: &Target) -> Fate {
    let deadline = tokio::time::Instant::now() + AFTERMATH;
    loop {
        let exists = match target.kind {
            ObjectKind::Volume => call
                .engine
                .volume_if_any(&target.id)
                .await
                .map(|found| found.is_some()),
            _ => call
                .engine
                .container_if_any(&target.id)
                .await
                .map(|found| found.is_some()),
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

fn names(fates: &[(&Target, Fate)]) -> String {
    lines(
        fates
            .iter()
            .filter(|fate| failure(fate).is_none())
            .map(|(target, _)| words([&target.name])),
    )
}

fn report(fates: &[(&Target, Fate)]) -> String {
    let mut groups: BTreeMap<(&str, ObjectKind), Vec<&Target>> = BTreeMap::new();
    let mut states = Vec::new();
    for (target, fate) in fates {
        match fate {
            Fate::Removed => groups
                .entry(("removed", target.kind))
                .or_default()
                .push(target),
            Fate::Untagged => groups
                .entry(("untagged", target.kind))
                .or_default()
                .push(target),
            Fate::AlreadyGone => groups
                .entry(("already gone:", target.kind))
                .or_default()
                .push(target),
            Fate::Signalled(state) => states.push(words([&target.name, state])),
            Fate::Kept(_) | Fate::Unknown(_) => {}
        }
    }
    let groups = groups.into_iter().map(|((verb, kind), targets)| {
        // An image that stays keeps the layers that it shares with those that went.
        let is_known = kind != ObjectKind::Image || fates.iter().all(|it| failure(it).is_none());
        let freed: i64 = targets
            .iter()
            .filter(|_| is_known && verb == "removed")
            .filter_map(|target| target.size)
            .sum();
        let names = if kind == ObjectKind::BuildCache {
            format!("x{}", targets.len())
        } else {
            words(targets.iter().map(|target| &target.name))
        };
        words([
            verb,
            kind.noun(),
            &names,
            &when(freed > 0, format!("({})", size(freed))),
        ])
    });
    lines(states.into_iter().chain(groups))
}

fn failure((target, fate): &(&Target, Fate)) -> Option<String> {
    match fate {
        Fate::Kept(cause) => Some(words([target.kind.noun(), &target.name, "kept:", cause])),
        Fate::Unknown(cause) => Some(words([
            target.kind.noun(),
            &format!("{}:", target.name),
            cause,
        ])),
        _ => None,
    }
}
