//! Starting and stopping, answered with the state that results.

mod wait;

use std::time::Duration;

use futures_util::FutureExt;

use super::shared::attached::{Begins, attach, conclude, keeps_running};
use super::shared::containers::{find_containers, self_removing};
use super::shared::keep::volatile;
use super::shared::transcript::explain;
use super::shared::watch::{outcome, report_trouble, settle};
use super::shared::{Call, Deed, Transcript, Work};
use crate::answer::Output;
use crate::base::{Result, when, words};
use crate::effect::{Container, HOOKS, Lifecycle, Locator, Plan, Stopping, Switch, hook_wants};
use crate::engine::Ended;
use crate::gate::Clearance;
use crate::syntax::{Flag, LifecycleVerb};
use crate::verbs::shared::{attached, exposure, project, stale};

/// Long enough for a program to fail on its configuration.
const START_WATCH: Duration = Duration::from_millis(800);

struct Switching(Lifecycle);
/// `start --attach`
struct Attaching;

pub async fn plan(verb: LifecycleVerb, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    use LifecycleVerb::*;
    let to = match verb {
        Wait => return Ok(Work::read(|call, out| wait::wait(call, out).boxed())),
        Start | ComposeStart => Lifecycle::Start,
        Stop | ComposeStop => Lifecycle::Stop,
        Restart | ComposeRestart => Lifecycle::Restart,
        Pause | ComposePause => Lifecycle::Pause,
        Unpause | ComposeUnpause => Lifecycle::Unpause,
    };
    let (mut command, is_compose) = (call.command.clone(), call.command.verb.is_compose());
    let mut names = command.operands.clone();
    if is_compose {
        let hooks: &[&str] = match to {
            Lifecycle::Pause | Lifecycle::Unpause => &[],
            _ => &HOOKS,
        };
        project::services(call, plan, |it, name| hook_wants(it.service(name), hooks)).await?;
    }
    if verb == ComposeStart && !names.is_empty() {
        names = Vec::from_iter(call.project().await?.select(&names, true)?);
    }
    find_containers(call, &names, plan).await?;
    match to {
        Lifecycle::Start | Lifecycle::Restart => {
            exposure::stored(call, &started_along(call, to, plan).await?, plan).await?
        }
        Lifecycle::Stop => self_removing(call, plan).await?,
        Lifecycle::Pause | Lifecycle::Unpause => {}
    }
    if matches!(to, Lifecycle::Stop | Lifecycle::Restart) {
        Box::pin(volatile::plan_stop(call, plan)).await?;
    }
    if command.flags.has(Flag::Attach) && !plan.containers.is_empty() {
        command.operands = plan.containers.iter().map(|it| it.id.clone()).collect();
        plan.actions.cli = attached::cli(call, command).await?;
        return Ok(Attaching.into());
    }
    if is_compose {
        plan.actions.cli = call.long_cli(&command).await?;
    } else {
        let stopping = Stopping::of(&command)?;
        let switch = |container: &Container| Switch {
            container: Locator::Name(container.id.clone()),
            to,
            stopping: stopping.of_container(container),
        };
        plan.actions.switches = plan.containers.iter().map(switch).collect();
    }
    Ok(Switching(to).into())
}

/// Compose also starts what a service depends on, and restarts dependents that ask for it.
async fn started_along(call: &Call<'_>, to: Lifecycle, plan: &Plan) -> Result<Vec<Container>> {
    let command = call.command;
    if !command.verb.is_compose() || command.operands.is_empty() || command.flags.has(Flag::NoDeps)
    {
        return Ok(Vec::new());
    }
    let project = call.project().await?;
    let mut others = call.engine.project_containers(&project.name).await?;
    others.retain(|it| {
        !it.labels.is_one_off() && plan.containers.iter().all(|named| named.id != it.id)
    });
    let mut ahead = Vec::from_iter(plan.containers.iter().map(|it| it.config.labels.clone()));
    let mut along = Vec::new();
    while let Some(labels) = ahead.pop() {
        for other in others.extract_if(.., |other| match to {
            Lifecycle::Start => labels
                .dependencies()
                .any(|(service, _)| other.labels.service() == Some(service)),
            _ => other.labels.dependencies().any(|(service, condition)| {
                labels.service() == Some(service) && condition.ends_with(":true")
            }),
        }) {
            ahead.push(other.labels.clone());
            along.push(other);
        }
    }
    call.engine.details(&along).await
}

impl Deed for Attaching {
    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        let cli = clearance.cli()?;
        let id = cli.command.operand(0).to_owned();
        let ended = attach(call, cli, Begins::AtOnce, out).await?;
        let left = match call.engine.container_if_any(&id).await? {
            Some(container) if container.state.running => keeps_running(&container),
            _ => when(ended != Ended::Unwanted, "the container has ended"),
        };
        Ok(conclude(ended, &left, out))
    }
}

impl Deed for Switching {
    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        let (Self(to), is_compose) = (self, call.command.verb.is_compose());
        let is_idle = clearance.containers.is_empty() && clearance.misses.is_empty();
        let (mut status, switched) = if is_compose {
            let transcript = Transcript::of(call, &mut clearance, out).await?;
            let status = transcript.report_failure(call, out).await;
            if status.is_none() && !transcript.was_shown {
                transcript.report_warnings(call, out);
            }
            (status.unwrap_or(0), clearance.containers)
        } else {
            through_api(call, clearance, to, out).await?
        };
        let starts = matches!(to, Lifecycle::Start | Lifecycle::Restart);
        let is_news = to == Lifecycle::Restart || switched.iter().any(|it| !it.state.running);
        let ids = Vec::from_iter(switched.iter().map(|container| container.id.as_str()));
        let watch = START_WATCH * u32::from(starts && is_news);
        let started = if starts { switched.as_slice() } else { &[] };
        let stale = Box::pin(stale::settings(call, started));
        let (states, stale) = tokio::try_join!(settle(call, &ids, watch), stale)?;
        let failed = report_trouble(call, states.iter().flatten().filter(|_| starts), out).await?;
        for (before, after) in switched.iter().zip(&states) {
            match after {
                Some(now) if failed.contains(&now.id.as_str()) => status = 1,
                _ if call.is_piped && is_compose => {}
                _ if call.is_piped => out.say(before.name()),
                _ => out.say(words([before.name(), &outcome(before, after.as_ref(), to)])),
            }
        }
        out.note(stale);
        if is_idle && status == 0 {
            out.say("no containers");
        }
        Ok(status)
    }
}

/// The status, and the containers that were switched.
async fn through_api(
    call: &Call<'_>,
    clearance: Clearance,
    to: Lifecycle,
    out: &mut Output,
) -> Result<(i32, Vec<Container>)> {
    let (mut status, mut switched) = (0, Vec::new());
    let mut ahead = clearance.containers.into_iter().zip(clearance.switches);
    let switch =
        |(container, cleared)| async move { Ok((container, call.engine.switch(cleared).await)) };
    // Only stops go at once: the order in which containers are named may matter when they start.
    let width = if to == Lifecycle::Stop { usize::MAX } else { 1 };
    while ahead.len() > 0 {
        let batch: Vec<(Container, _)> = ahead.by_ref().take(width).collect();
        for (container, result) in call.engine.each(batch, switch).await? {
            if let Err(error) = result {
                let complaint = error.to_string().replace(&container.id, container.name());
                let cause = explain(call, &complaint).await;
                out.complain(format!("{}: {cause}", container.name()));
                status = 1;
            } else {
                switched.push(container);
            }
        }
    }
    Ok((status, switched))
}
